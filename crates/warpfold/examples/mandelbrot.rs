//! Draws the Mandelbrot set: a loop with an early `return` for each pixel, on complex numbers.
//!
//! ```text
//! cargo run --release --example mandelbrot -- OUT.png
//! cargo run --release --example mandelbrot -- OUT.png --re -0.7453 --im 0.1127 --span 0.003
//! ```

mod support;

use std::path::PathBuf;
use support::png;
use warpfold::prelude::*;

/// How many steps of `z² + c` take `z` far from 0, with a fraction that keeps the colours free of bands.
#[staged]
fn escape_time(c: Exp<Complex<f64>>, limit: Val<u32>) -> Exp<Option<f32>> {
    let mut z = c;
    for step in 0..limit {
        if z.norm_sqr() > 65536.0 {
            return Some(step as f32 + 5.0 - (z.norm_sqr() as f32).log2().log2());
        }
        z = z * z + c;
    }
    None
}

#[staged]
fn colour(time: Exp<Option<f32>>) -> Exp<[u8; 3]> {
    let Some(time) = time else { return [0, 0, 0] };
    let angle = 0.8 * time.max(0.0).sqrt();
    [1.2, 1.7, 2.3].map(|phase: f32| (127.5 + 127.5 * (angle + phase).cos()) as u8)
}

#[staged]
fn mandelbrot(shape: [Val<i64>; 2], centre: Exp<Complex<f64>>, span: Val<f64>, limit: Val<u32>) -> Matrix<[u8; 3]> {
    let [height, width] = shape.map(|extent| extent as f64);
    Matrix::generate(shape, |[row, column]| {
        let offset = ComplexExp::new(column as f64 + 0.5 - width / 2.0, height / 2.0 - row as f64 - 0.5);
        colour(escape_time(centre + offset * (span / width), limit))
    })
}

/// Draws the Mandelbrot set.
#[derive(clap::Parser)]
pub struct Options {
    /// The PNG to write
    output: PathBuf,
    #[command(flatten)]
    size: png::Size,
    /// The real part of the picture's centre
    #[arg(long, default_value_t = -0.6, value_parser = support::finite, allow_hyphen_values = true)]
    re: f64,
    /// Its imaginary part
    #[arg(long, default_value_t = 0.0, value_parser = support::finite, allow_hyphen_values = true)]
    im: f64,
    /// How much of the real axis to show
    #[arg(long, default_value_t = 4.4, value_parser = support::positive)]
    span: f64,
    /// The steps after which a point counts as inside the set
    #[arg(long, default_value_t = 1000)]
    limit: u32,
}

pub fn run(device: &Device, Options { output, size, re, im, span, limit }: Options) -> support::Result<String> {
    support::check_output(&output, "png", &[])?;
    let pixels = device.compile(mandelbrot)?.run([size.height, size.width], Complex::new(re, im), span, limit)?;
    png::write_rgb(&pixels, &output)?;
    Ok(format!("{}: {} x {}, drawn on {}", output.display(), size.width, size.height, device.name()))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
