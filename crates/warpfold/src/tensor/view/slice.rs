//! Parts of a tensor.

use super::{Cut, Slices};
use crate::index::saturate;
use crate::trace::Site;
use crate::{AnyInteger, Element, Matrix, Tensor, Val, Vector, val};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The part that `slices` names: a range for each axis that stays, and an integer for each that is dropped.
    ///
    /// Ranges are written as in Rust, or with [`span`](crate::span) or [`strided`](crate::strided). One that goes
    /// backwards or past the end is an [`Error::InvalidSlice`](crate::Error::InvalidSlice), and an integer outside its
    /// axis an [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let parts = Device::auto()?.compile(|m: Matrix<i32>, k: Val<i64>| (m.slice((k + 1.., ..2)), m.slice((0, 1..))))?;
    /// let (block, row_end) = parts.run((&[1, 2, 3, 4, 5, 6], [2, 3]), 0)?;
    /// assert_eq!((block.shape(), block.to_vec()?), ([1, 2], vec![4, 5]));
    /// assert_eq!((row_end.shape(), row_end.to_vec()?), ([2], vec![2, 3]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn slice<const E: usize>(self, slices: impl Slices<D, E>) -> Tensor<T, E> {
        self.slice_at(Site::here("slice"), slices)
    }

    /// The first `count` entries of the first axis: all if there are fewer, and none if `count` is negative.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let split = Device::auto()?.compile(|xs: Vector<i32>, n: Val<i64>| (xs.take(n), xs.skip(n)))?;
    /// let (front, back) = split.run(&[1, 2, 3], 2)?;
    /// assert_eq!((front.to_vec()?, back.to_vec()?), (vec![1, 2], vec![3]));
    /// assert_eq!(split.run(&[1, 2, 3], 9)?.0.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn take(self, count: impl AnyInteger) -> Self {
        self.split_axis(Site::here("take"), 0, count, front)
    }

    /// What [`take`](Self::take) leaves.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let tail = Device::auto()?.compile(|xs: Vector<i32>| xs.skip(1))?;
    /// assert_eq!(tail.run(&[1, 2, 3])?.to_vec()?, [2, 3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn skip(self, count: impl AnyInteger) -> Self {
        self.split_axis(Site::here("skip"), 0, count, back)
    }

    /// [`take`](Self::take) on any axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let left = Device::auto()?.compile(|m: Matrix<i32>| m.take_axis(1, 2))?;
    /// assert_eq!(left.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [1, 2, 4, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn take_axis(self, axis: usize, count: impl AnyInteger) -> Self {
        self.split_axis(Site::here("take_axis"), axis, count, front)
    }

    /// [`skip`](Self::skip) on any axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let right = Device::auto()?.compile(|m: Matrix<i32>| m.skip_axis(1, 2))?;
    /// assert_eq!(right.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [3, 6]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn skip_axis(self, axis: usize, count: impl AnyInteger) -> Self {
        self.split_axis(Site::here("skip_axis"), axis, count, back)
    }

    pub(crate) fn slice_at<const E: usize>(self, site: Site, slices: impl Slices<D, E>) -> Tensor<T, E> {
        self.cut(site, Slices::cuts(slices, site, self.extents(site)))
    }

    fn cut<const E: usize>(self, site: Site, cuts: [Cut; D]) -> Tensor<T, E> {
        self.view(site, Cut::shape(&cuts), |index| Cut::locate(&cuts, &index))
    }

    /// The `part` of `axis` before or after its first `count` entries.
    fn split_axis(self, site: Site, axis: usize, count: impl AnyInteger, part: fn(Val<i64>, Val<i64>) -> Cut) -> Self {
        if !site.admit_axes(&[axis], D) {
            return self;
        }
        let shape = self.extents(site);
        let mut cuts = shape.map(|extent| Cut::run(val(0), extent));
        cuts[axis] = part(saturate(site, count).max(0).min(shape[axis]), shape[axis]);
        self.cut(site, cuts)
    }
}

fn front(count: Val<i64>, _extent: Val<i64>) -> Cut {
    Cut::run(val(0), count)
}

fn back(count: Val<i64>, extent: Val<i64>) -> Cut {
    Cut::run(count, extent - count)
}

impl<T: Element> Matrix<T> {
    /// One row. An index past the last is an [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let product = Device::auto()?.compile(|a: Matrix<i32>, b: Matrix<i32>| {
    ///     Matrix::generate([a.shape()[0], b.shape()[1]], |[i, j]| (a.row(i) * b.column(j)).sum())
    /// })?;
    /// assert_eq!(product.run((&[1, 2, 3, 4], [2, 2]), (&[5, 6], [2, 1]))?.to_vec()?, [17, 39]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn row(self, index: impl AnyInteger) -> Vector<T> {
        self.slice_at(Site::here("row"), (index, ..))
    }

    /// One column. An index past the last is an [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let second = Device::auto()?.compile(|m: Matrix<i32>| m.column(1))?;
    /// assert_eq!(second.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [2, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn column(self, index: impl AnyInteger) -> Vector<T> {
        self.slice_at(Site::here("column"), (.., index))
    }
}
