//! Equalises a picture's histogram with a scatter, a scan and a gather.
//!
//! ```text
//! cargo run --release --example equalize -- IN.png OUT.png
//! ```
//!
//! With no arguments it draws a dull picture of its own. Colour channels share one curve, so greys stay grey; alpha
//! and 16-bit depth are kept. All the arithmetic is on integers, so every device writes the same bytes.

mod support;

use image::{DynamicImage, ImageBuffer, Pixel, Rgb};
use std::path::{Path, PathBuf};
use support::png;
use warpfold::prelude::*;

/// Spreads the colour samples over all the levels of `T`. Each row of `pixels` has `colours` of them, then any alpha.
fn equalize<T: Integer>(pixels: Matrix<T>, colours: Val<i64>) -> Matrix<T> {
    let white = val(T::MAX).cast::<i64>();
    let samples = pixels.enumerate().map(|([_, channel], level)| channel.lt(colours).then_some(level));
    let at_or_below = samples.histogram(white + 1).scan(|a, b| a + b);

    // The darkest level in use becomes black, and the others rise with the share of samples that they cover.
    let total = at_or_below.get(white);
    let darkest = at_or_below.map(|count| count.gt(0).select(count, total)).min();
    let spread = total - darkest;
    let curve = at_or_below.enumerate().map(|(level, count)| {
        let stretched = || ((count - darkest).max(0) * white + spread / 2) / spread;
        // A flat picture has nothing to spread.
        cond(spread.gt(0), stretched, || level).cast::<T>()
    });

    samples.zip(pixels).map(|(sample, alpha)| sample.map_or(alpha, |level| curve.get(level)))
}

fn equalize_picture<P: Pixel<Subpixel: Integer>>(
    device: &Device,
    picture: &mut ImageBuffer<P, Vec<P::Subpixel>>,
) -> Result<(), warpfold::Error> {
    let channels = usize::from(P::CHANNEL_COUNT);
    let colours = if channels < 3 { 1 } else { 3 };
    let pixels = (picture.as_raw(), [picture.len() / channels, channels]);
    let equalized = device.compile(equalize::<P::Subpixel>)?.run(pixels, colours)?.to_vec()?;
    picture.copy_from_slice(&equalized);
    Ok(())
}

fn equalize_file(device: &Device, input: &Path, output: &Path) -> support::Result<String> {
    support::check_output(output, "png", &[input])?;
    let mut picture = png::read(input)?;
    match &mut picture {
        DynamicImage::ImageLuma8(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageLumaA8(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageRgb8(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageRgba8(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageLuma16(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageLumaA16(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageRgb16(picture) => equalize_picture(device, picture)?,
        DynamicImage::ImageRgba16(picture) => equalize_picture(device, picture)?,
        other => return Err(format!("{} has {:?} pixels, not integers", input.display(), other.color()).into()),
    }
    png::write(&picture, output)?;
    let (width, height) = (picture.width(), picture.height());
    Ok(format!("{} -> {}: {width} x {height}, on {}", input.display(), output.display(), device.name()))
}

/// Rings on a gradient, in a narrow band of levels.
fn dull_picture() -> DynamicImage {
    let pixel = |x: u32, y: u32| {
        let ring = ((x.abs_diff(320).pow(2) + y.abs_diff(240).pow(2)).isqrt() % 48).abs_diff(24);
        Rgb([100 + ring + x / 40, 104 + ring + y / 60, 116 + ring - x / 40].map(|level| level as u8))
    };
    ImageBuffer::from_fn(640, 480, pixel).into()
}

/// Equalises a picture's histogram. With no paths, it draws a picture of its own.
#[derive(clap::Parser)]
pub struct Options {
    /// A PNG
    #[arg(requires = "output")]
    input: Option<PathBuf>,
    /// The PNG to write
    output: Option<PathBuf>,
}

pub fn run(device: &Device, options: Options) -> support::Result<String> {
    if let Some((input, output)) = options.input.zip(options.output) {
        return equalize_file(device, &input, &output);
    }
    // Beside the executable, which Cargo keeps under `target/`.
    let input = std::env::current_exe()?.with_file_name("dull.png");
    png::write(&dull_picture(), &input)?;
    equalize_file(device, &input, &input.with_file_name("equalized.png"))
}

fn main() -> std::process::ExitCode {
    support::main(run)
}
