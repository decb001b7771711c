//! Histogram equalisation, against counting.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/equalize.rs"]
mod example;

use crate::{Outcome, on_each_device};
use image::GrayAlphaImage;

#[test]
fn levels_are_spread_and_alpha_is_kept() -> Outcome {
    on_each_device(example::run, |shell| {
        let equalize = |samples: [u8; 8]| -> Outcome<Vec<u8>> {
            GrayAlphaImage::from_raw(2, 2, samples.into()).unwrap().save(shell.path("in.png"))?;
            shell.run("in.png out.png")?;
            Ok(image::open(shell.path("out.png"))?.into_bytes())
        };
        assert_eq!(equalize([100, 7, 101, 8, 101, 9, 102, 255])?, [0, 7, 170, 8, 170, 9, 255, 255]);
        assert_eq!(equalize([42; 8])?, [42; 8], "a flat picture stays as it is");
        shell.refuses("in.png", "<OUTPUT>");
        Ok(())
    })
}

#[test]
fn photographs_match_plain_rust() -> Outcome {
    on_each_device(example::run, |shell| {
        for name in ["camera.png", "coffee.png"] {
            if !shell.fetch(name)? {
                continue;
            }
            let samples = image::open(shell.path(name))?.into_bytes();
            let mut at_or_below = [0; 256];
            samples.iter().for_each(|&sample| at_or_below[usize::from(sample)] += 1);
            (1..256).for_each(|level| at_or_below[level] += at_or_below[level - 1]);
            let darkest = at_or_below[usize::from(*samples.iter().min().unwrap())];
            let share = |sample| (at_or_below[usize::from(sample)] - darkest) as f64 / (samples.len() - darkest) as f64;
            let expected: Vec<_> = samples.iter().map(|&sample| (255.0 * share(sample)).round() as u8).collect();
            shell.run(&format!("{name} out.png"))?;
            assert!(image::open(shell.path("out.png"))?.into_bytes() == expected, "{name} differs");
        }
        Ok(())
    })
}
