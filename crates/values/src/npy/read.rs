//! Reads a file whose items hold the wanted element, in either order of axes.

use super::column::{Column, locate, size};
use super::{Element, Error, Leaf, element::describe, header};
use npyz::{NpyHeader, Order};
use std::{borrow::Cow, io::Read};
use warpfold_ir::ScalarType;

/// What may stand for a wanted leaf.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    Exact,
    /// Any number or `bool` becomes any number, as by `as`.
    Cast,
}

impl Conversion {
    pub(super) fn allows(self, found: Leaf, wanted: Leaf) -> bool {
        let can_cast = found != Leaf::Char && !matches!(wanted, Leaf::Char | Leaf::Scalar(ScalarType::Bool));
        found == wanted || self == Self::Cast && can_cast
    }
}

/// A file's data, and where the wanted fields lie in it.
pub struct Contents {
    /// The extent and the stride in bytes of each axis.
    axes: Vec<(usize, usize)>,
    order: Order,
    columns: Vec<Column>,
    data: Vec<u8>,
}

/// Reads one array with `rank` axes. As NumPy does, it leaves whatever follows in `input`.
pub fn read(input: &mut dyn Read, wanted: &Element, rank: usize, conversion: Conversion) -> Result<Contents, Error> {
    let header = header::read(input)?;
    if header.uses_pickled_array() {
        return Err(Error::Pickled);
    }
    let item = size(&header.dtype());
    // An overflow here belongs to a file that is about to be found too short, or that is empty.
    let strides: Vec<_> = header.strides().iter().map(|&stride| (stride as usize).saturating_mul(item)).collect();
    let columns = |conversion| find_columns(&header, &strides, wanted, rank, conversion);
    let columns = columns(conversion).ok_or_else(|| Error::Mismatch {
        found: describe(&header.dtype()),
        shape: header.shape().into(),
        wanted: wanted.clone(),
        rank,
        can_cast: columns(Conversion::Cast).is_some(),
    })?;
    let (promised, mut data) = (header.len().saturating_mul(item as u64), Vec::new());
    let held = input.take(promised).read_to_end(&mut data)?;
    if (held as u64) < promised {
        return Err(Error::Truncated { promised, held });
    }
    let axes = header.shape()[..rank].iter().map(|&extent| extent as usize).zip(strides).collect();
    Ok(Contents { axes, order: header.order(), columns, data })
}

fn find_columns(
    header: &NpyHeader,
    strides: &[usize],
    wanted: &Element,
    rank: usize,
    conversion: Conversion,
) -> Option<Vec<Column>> {
    let (lengths, inner) = wanted.peel();
    if header.shape().get(rank..)? != lengths {
        return None;
    }
    let mut columns = locate(inner, &header.dtype(), 0, conversion)?;
    for (&len, &stride) in lengths.iter().zip(&strides[rank..]).rev() {
        let before = std::mem::take(&mut columns);
        for position in 0..len as usize {
            columns.extend(before.iter().map(|column| column.shifted(position.saturating_mul(stride))));
        }
    }
    Some(columns)
}

impl Contents {
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.0).collect()
    }

    /// The values of each leaf in turn, in row-major order.
    pub fn columns(&self) -> impl Iterator<Item = Result<(ScalarType, Cow<'_, [u8]>), Error>> {
        self.columns.iter().map(|column| Ok((column.wanted.stored(), column.decode(self.gather(column))?)))
    }

    fn gather(&self, column: &Column) -> Cow<'_, [u8]> {
        let width = column.found.stored().size();
        let bytes = self.shape().iter().product::<usize>() * width;
        if bytes == self.data.len() && (bytes == 0 || self.order == Order::C) {
            return Cow::Borrowed(&self.data);
        }
        let mut values = Vec::with_capacity(bytes);
        let copy = match width {
            1 => copy::<1>,
            2 => copy::<2>,
            4 => copy::<4>,
            _ => copy::<8>,
        };
        copy(&self.data[column.offset..], &self.axes, &mut values);
        values.into()
    }
}

/// Appends the values of `WIDTH` bytes that `axes` reach from the start of `data`.
fn copy<const WIDTH: usize>(data: &[u8], axes: &[(usize, usize)], values: &mut Vec<u8>) {
    match *axes {
        [] => values.extend_from_slice(&data[..WIDTH]),
        [(extent, stride)] => (0..extent).for_each(|at| values.extend_from_slice(&data[at * stride..][..WIDTH])),
        [(extent, stride), ref inner @ ..] => {
            (0..extent).for_each(|at| copy::<WIDTH>(&data[at * stride..], inner, values))
        }
    }
}
