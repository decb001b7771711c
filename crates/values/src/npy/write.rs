//! Writes columns as a row-major, little-endian file.

use super::header::{LONGEST_HEADER, check_shape};
use super::{Element, Error};
use npyz::{WriteOptions, WriterBuilder};
use std::io::{BufWriter, Write};
use warpfold_ir::ArrayData;

/// Room in a header for all but its dtype.
const FRAME: usize = 400;

/// There is a column for each leaf of `element`, with as many values as `shape` says.
pub fn write(output: &mut dyn Write, element: &Element, shape: &[usize], columns: &[ArrayData]) -> Result<(), Error> {
    let (lengths, inner) = element.peel();
    let (extents, dtype) = (shape.iter().map(|&extent| extent as u64).chain(lengths), inner.dtype());
    check_shape(extents.clone())?;
    if dtype.descr().len() + FRAME > LONGEST_HEADER {
        return Err(Error::HeaderTooLarge);
    }
    let header = WriteOptions::new_header_only().dtype(dtype).shape(&extents.collect::<Vec<_>>());
    let mut output = header.writer(BufWriter::new(output)).write_header_only()?;
    if let [only] = columns {
        output.write_all(only.bytes())?;
    } else {
        for position in 0..columns.first().map_or(0, ArrayData::len) {
            for column in columns {
                let width = column.element().size();
                output.write_all(&column.bytes()[position * width..][..width])?;
            }
        }
    }
    Ok(output.flush()?)
}
