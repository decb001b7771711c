//! Canny's edges, against integers, angles and a flood fill.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/canny.rs"]
mod example;

use crate::{Outcome, Shell, on_each_device};
use image::{GrayImage, Luma};

fn edges(picture: &GrayImage, low: i32, high: i32) -> Vec<u8> {
    let (width, height) = (picture.width() as i32, picture.height() as i32);
    let cells = || (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
    let place = |x, y| (x >= 0 && x < width && y >= 0 && y < height).then_some((y * width + x) as usize);
    let convolve = |levels: &[i32], weights: &[i32], (dx, dy): (i32, i32)| -> Vec<i32> {
        let at = |x: i32, y: i32| levels[(y.clamp(0, height - 1) * width + x.clamp(0, width - 1)) as usize];
        let taps: Vec<_> = (-(weights.len() as i32 / 2)..).zip(weights).collect();
        cells().map(|(x, y)| taps.iter().map(|&(k, weight)| weight * at(x + k * dx, y + k * dy)).sum()).collect()
    };
    let separable = |levels: &[i32], across, down| convolve(&convolve(levels, across, (1, 0)), down, (0, 1));
    let levels: Vec<_> = picture.iter().map(|&level| i32::from(level)).collect();
    let smooth = separable(&levels, &[1, 4, 6, 4, 1], &[1, 4, 6, 4, 1]);
    let (gx, gy) = (separable(&smooth, &[-1, 0, 1], &[1, 2, 1]), separable(&smooth, &[1, 2, 1], &[-1, 0, 1]));
    let steepness = |x, y| place(x, y).map_or(0, |at| gx[at].abs() + gy[at].abs());
    let is_ridge = |x, y, at: usize| {
        let eighths = (f64::from(gy[at]).atan2(gx[at].into()).to_degrees() / 45.0).round();
        let (dx, dy) = [(1, 0), (1, 1), (0, 1), (-1, 1)][eighths.rem_euclid(4.0) as usize];
        steepness(x, y) > steepness(x - dx, y - dy) && steepness(x, y) >= steepness(x + dx, y + dy)
    };

    let mut edges = vec![0; levels.len()];
    let mut pending: Vec<_> = cells().filter(|&(x, y)| steepness(x, y) >= 256 * high).collect();
    while let Some((x, y)) = pending.pop() {
        if let Some(at) = place(x, y).filter(|&at| edges[at] == 0 && steepness(x, y) >= 256 * low && is_ridge(x, y, at))
        {
            edges[at] = 255;
            pending.extend((0..9).map(|k| (x + k % 3 - 1, y + k / 3 - 1)));
        }
    }
    edges
}

fn check(shell: &Shell<example::Options>, name: &str) -> Outcome {
    let picture = image::open(shell.path(name))?.into_luma8();
    shell.run(&format!("{name} out.png --low 40 --high 100"))?;
    assert!(image::open(shell.path("out.png"))?.into_bytes() == edges(&picture, 40, 100), "{name} differs");
    Ok(())
}

#[test]
fn a_fading_ring_is_followed_from_its_strong_side() -> Outcome {
    let level = |x: u32, y: u32| if x.abs_diff(11).pow(2) + y.abs_diff(9).pow(2) < 45 { 3 * x as u8 } else { 0 };
    let ring = GrayImage::from_fn(23, 19, |x, y| Luma([level(x, y)]));
    assert!(edges(&ring, 40, 100) != edges(&ring, 100, 100));
    on_each_device(example::run, |shell| {
        ring.save(shell.path("ring.png"))?;
        check(shell, "ring.png")?;
        shell.write("text.png", "no picture")?;
        shell.refuses("text.png out.png", "text.png as a PNG");
        shell.refuses("absent.png out.png", "cannot read");
        shell.refuses("ring.png ring.png", "is an input");
        shell.refuses("ring.png out.npy", "ends in .png");
        shell.refuses("ring.png absent/out.png", "cannot write");
        shell.refuses("ring.png out.png --low 101", "may not exceed --high");
        Ok(())
    })
}

#[test]
fn a_photograph_matches_plain_rust() -> Outcome {
    on_each_device(example::run, |shell| if shell.fetch("coffee.png")? { check(shell, "coffee.png") } else { Ok(()) })
}
