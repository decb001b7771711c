//! Prints a buffer as ndarray would, having fetched little more than what it shows.

use crate::{Buffer, Element, Error};
use ndarray::ArrayD;
use std::fmt::{self, Debug, Display, Formatter};
use std::ops::Range;

/// From this many elements on, ndarray leaves out the middle of each long axis.
const MANY: usize = 500;

/// The least even extent that ndarray then finds long.
const LONG: usize = 12;

/// As an [`ndarray`] array prints, which leaves out the middle of a large one unless the format is `{:#}`. It waits as
/// [`wait`](Buffer::wait) does, and prints the error if that fails.
///
/// ```
/// # use warpfold::prelude::*;
/// let m = Device::auto()?.upload((&[0.5, 1.0, 1.5, 2.0], [2, 2]))?;
/// assert_eq!(format!("{m:.2}"), "[[0.50, 1.00],\n [1.50, 2.00]]");
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Element + Display, const D: usize> Display for Buffer<T, D> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print(f, Display::fmt)
    }
}

/// As for `Display`, followed by the shape.
impl<T: Element + Debug, const D: usize> Debug for Buffer<T, D> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print(f, Debug::fmt)?;
        write!(f, ", shape={:?}", self.shape())
    }
}

impl<T: Element, const D: usize> Buffer<T, D> {
    fn print(&self, f: &mut Formatter, print_item: fn(&T, &mut Formatter) -> fmt::Result) -> fmt::Result {
        match self.corners(f.alternate() && !self.is_empty()) {
            Ok(corners) => Display::fmt(&corners.map(|item| fmt::from_fn(|f| print_item(item, f))), f),
            Err(error) => write!(f, "<failed: {error}>"),
        }
    }

    /// The buffer without the middles of its axes, but with enough left for ndarray to print the same.
    fn corners(&self, is_whole: bool) -> Result<ArrayD<T>, Error> {
        self.wait()?;
        let cut = |most: usize| self.shape().map(|extent| if is_whole { extent } else { extent.min(most) });
        let most = (LONG..MANY).step_by(2).find(|&most| cut(most).iter().product::<usize>() >= MANY);
        let (kept, mut runs, mut items) = (cut(most.unwrap_or(MANY)), Vec::new(), Vec::new());
        if !self.is_empty() {
            push_runs(&self.shape(), &kept, 0, &mut runs);
        }
        for run in runs {
            items.append(&mut self.read(run)?);
        }
        Ok(ArrayD::from_shape_vec(&kept[..], items).expect("each kept element was read"))
    }
}

/// Lists the positions, from `start` on, that lie within half of `kept` of an end on every axis.
fn push_runs(shape: &[usize], kept: &[usize], start: usize, runs: &mut Vec<Range<usize>>) {
    if shape == kept {
        let end = start + shape.iter().product::<usize>();
        let start = runs.pop_if(|last| last.end == start).map_or(start, |last| last.start);
        return runs.push(start..end);
    }
    let (front, stride) = (kept[0] / 2, shape[1..].iter().product::<usize>());
    for index in (0..front).chain(shape[0] - (kept[0] - front)..shape[0]) {
        push_runs(&shape[1..], &kept[1..], start + index * stride, runs);
    }
}
