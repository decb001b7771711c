//! Pictures from and to PNG files.

use super::Result;
use image::{DynamicImage, ImageFormat, ImageReader, RgbImage};
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use warpfold::Buffer;

/// The size of a picture to draw.
#[derive(clap::Args)]
pub struct Size {
    /// In pixels
    #[arg(long, default_value_t = 960, value_parser = clap::value_parser!(i64).range(1..=16384))]
    pub width: i64,
    /// In pixels
    #[arg(long, default_value_t = 540, value_parser = clap::value_parser!(i64).range(1..=16384))]
    pub height: i64,
}

pub fn read(path: &Path) -> Result<DynamicImage> {
    let picture = ImageReader::open(path).map_err(Into::into).and_then(|mut reader| {
        reader.set_format(ImageFormat::Png);
        reader.decode()
    });
    Ok(picture.map_err(|error| format!("cannot read {} as a PNG: {error}", path.display()))?)
}

/// Writes beside `path` and then renames, so that a failure leaves what was there.
pub fn write(picture: &DynamicImage, path: &Path) -> Result<()> {
    let replace = || -> Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::Builder::new().make_in(path.with_file_name(""), |path| File::create_new(path))?;
        let mut writer = BufWriter::new(file.as_file_mut());
        picture.write_to(&mut writer, ImageFormat::Png)?;
        writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    Ok(replace().map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

pub fn write_rgb(pixels: &Buffer<[u8; 3], 2>, path: &Path) -> Result<()> {
    let [height, width] = pixels.shape().map(u32::try_from);
    let picture = RgbImage::from_raw(width?, height?, pixels.to_vec()?.into_flattened());
    write(&picture.ok_or("the picture is too large")?.into(), path)
}
