//! Equalises a picture's histogram with a scatter, a scan and a gather.
//!
//! ```text
//! cargo run --release --example equalize -- IN.png OUT.png
//! ```
//!
//! With no arguments it draws a dull picture of its own. Colour channels share one curve, so greys stay grey; alpha
//! and 16-bit depth are kept. All the arithmetic is on integers, so every device writes the same bytes.

use image::{DynamicImage, ImageBuffer, ImageFormat, ImageReader, Pixel, Rgb};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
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

fn equalize_file(input: &Path, output: &Path) -> Result<(), Box<dyn Error>> {
    let mut picture = read(input).map_err(|error| format!("cannot read {} as a PNG: {error}", input.display()))?;
    let device = Device::auto()?;
    match &mut picture {
        DynamicImage::ImageLuma8(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageLumaA8(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageRgb8(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageRgba8(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageLuma16(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageLumaA16(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageRgb16(picture) => equalize_picture(&device, picture)?,
        DynamicImage::ImageRgba16(picture) => equalize_picture(&device, picture)?,
        other => return Err(format!("{} has {:?} pixels, not integers", input.display(), other.color()).into()),
    }
    write(&picture, output)?;
    let (width, height) = (picture.width(), picture.height());
    println!("{} -> {}: {width} x {height}, on {}", input.display(), output.display(), device.name());
    Ok(())
}

fn read(path: &Path) -> image::ImageResult<DynamicImage> {
    let mut reader = ImageReader::open(path)?;
    reader.set_format(ImageFormat::Png);
    reader.decode()
}

fn write(picture: &DynamicImage, path: &Path) -> Result<(), String> {
    picture
        .save_with_format(path, ImageFormat::Png)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Rings on a gradient, in a narrow band of levels.
fn dull_picture() -> DynamicImage {
    let pixel = |x: u32, y: u32| {
        let ring = ((x.abs_diff(320).pow(2) + y.abs_diff(240).pow(2)).isqrt() % 48).abs_diff(24);
        Rgb([100 + ring + x / 40, 104 + ring + y / 60, 116 + ring - x / 40].map(|level| level as u8))
    };
    ImageBuffer::from_fn(640, 480, pixel).into()
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match &arguments[..] {
        [input, output] => equalize_file(input, output),
        [] => {
            // Beside the executable, which Cargo keeps under `target/`.
            let input = std::env::current_exe()?.with_file_name("dull.png");
            write(&dull_picture(), &input)?;
            equalize_file(&input, &input.with_file_name("equalized.png"))
        }
        _ => Err("give two paths, IN.png OUT.png, or none for a demonstration".into()),
    }
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("equalize: {error}");
    ExitCode::FAILURE
}

#[test]
fn levels_are_spread_and_alpha_is_kept() -> Result<(), warpfold::Error> {
    let equalize = Device::auto()?.compile(equalize::<u8>)?;
    let grey_and_alpha = [100, 7, 101, 8, 101, 9, 102, 255];
    assert_eq!(equalize.run((&grey_and_alpha, [4, 2]), 1)?.to_vec()?, [0, 7, 170, 8, 170, 9, 255, 255]);
    assert_eq!(equalize.run((&[42; 6], [2, 3]), 3)?.to_vec()?, [42; 6], "a flat picture stays as it is");
    Ok(())
}

#[test]
fn photographs_match_plain_rust_on_this_device_and_on_the_cpu() -> Result<(), Box<dyn Error>> {
    let Some(data) = std::env::var_os("WARPFOLD_TEST_DATA") else {
        eprintln!("skipped: WARPFOLD_TEST_DATA names no folder of photographs");
        return Ok(());
    };
    for name in ["camera.png", "coffee.png"] {
        let picture = read(&Path::new(&data).join(name))?;
        let (samples, channels) = (picture.as_bytes(), usize::from(picture.color().channel_count()));
        let at_or_below: Vec<_> =
            (0..=255).map(|level| samples.iter().filter(|&&sample| sample <= level).count()).collect();
        let darkest = at_or_below[usize::from(*samples.iter().min().ok_or("the picture is empty")?)];
        let share = |sample: u8| (at_or_below[usize::from(sample)] - darkest) as f64 / (samples.len() - darkest) as f64;
        let expected: Vec<_> = samples.iter().map(|&sample| (255.0 * share(sample)).round() as u8).collect();
        for device in [Device::auto()?, Device::cpu()?] {
            let equalized =
                device.compile(equalize::<u8>)?.run((samples, [samples.len() / channels, channels]), channels)?;
            assert!(equalized.to_vec()? == expected, "{name} differs on {}", device.name());
        }
    }
    Ok(())
}
