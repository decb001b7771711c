//! The Mandelbrot set, against a loop over real numbers.

#[allow(dead_code, reason = "nothing calls its `main`")]
#[path = "../../examples/mandelbrot.rs"]
mod example;

use crate::{Outcome, on_each_device};

fn pixel(re: f64, im: f64, limit: usize) -> [u8; 3] {
    let orbit = std::iter::successors(Some((re, im)), |&(x, y)| Some((x * x - y * y + re, 2.0 * x * y + im)));
    let escape = orbit.map(|(x, y)| x.hypot(y)).take(limit).enumerate().find(|&(_, radius)| radius > 256.0);
    escape.map_or([0; 3], |(step, radius)| {
        let time = step as f64 + 4.0 - radius.log2().log2();
        [1.2, 1.7, 2.3].map(|phase| (255.0 * ((0.8 * time.sqrt() + phase) / 2.0).cos().powi(2)) as u8)
    })
}

#[test]
fn each_pixel_matches_plain_rust() -> Outcome {
    on_each_device(example::run, |shell| {
        shell.run("out.png --width 37 --height 22 --re -0.5 --im 0.3 --span 3.7 --limit 60")?;
        let picture = image::open(shell.path("out.png"))?.into_rgb8();
        assert_eq!(picture.dimensions(), (37, 22));
        for (x, y, got) in picture.enumerate_pixels() {
            let expected = pixel(-2.3 + 0.1 * f64::from(x), 1.35 - 0.1 * f64::from(y), 60);
            assert!((0..3).all(|k| got[k].abs_diff(expected[k]) <= 1), "{got:?} at {x}, {y} is not {expected:?}");
        }
        shell.refuses("out.png --width 0", "1..=16384");
        shell.refuses("out.png --re NaN", "a finite number");
        Ok(())
    })
}
