//! The same elements in another order.

use super::replaced;
use crate::index::saturate;
use crate::trace::Site;
use crate::{AnyInteger, Element, Tensor};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The tensor with its axes in the opposite order, so that a matrix's rows become its columns.
    ///
    /// Like every rearrangement, it is fused into what reads it. Where it must be stored, it is copied in tiles.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let transpose = Device::auto()?.compile(|m: Matrix<i32>| m.transpose())?;
    /// let turned = transpose.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?;
    /// assert_eq!((turned.shape(), turned.to_vec()?), ([3, 2], vec![1, 4, 2, 5, 3, 6]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn transpose(self) -> Self {
        self.permute_at(Site::here("transpose"), std::array::from_fn(|axis| D - 1 - axis))
    }

    /// The tensor whose axis `k` is this one's axis `axes[k]`.
    ///
    /// An axis that does not exist, or is named twice, is an [`Error::InvalidAxis`](crate::Error::InvalidAxis).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let planes = Device::auto()?.compile(|pixels: Volume<u8>| pixels.permute_axes([2, 0, 1]))?;
    /// let split = planes.run((&[1, 2, 3, 4, 5, 6], [1, 2, 3]))?;
    /// assert_eq!((split.shape(), split.to_vec()?), ([3, 1, 2], vec![1, 4, 2, 5, 3, 6]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn permute_axes(self, axes: [usize; D]) -> Self {
        self.permute_at(Site::here("permute_axes"), axes)
    }

    /// The entries of the first axis, last to first.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let flips = Device::auto()?.compile(|m: Matrix<i32>| (m.reverse(), m.reverse_axis(1)))?;
    /// let (upside_down, mirrored) = flips.run((&[1, 2, 3, 4], [2, 2]))?;
    /// assert_eq!((upside_down.to_vec()?, mirrored.to_vec()?), (vec![3, 4, 1, 2], vec![2, 1, 4, 3]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn reverse(self) -> Self {
        self.reverse_at(Site::here("reverse"), 0)
    }

    /// [`reverse`](Self::reverse) on any axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let mirror = Device::auto()?.compile(|m: Matrix<i32>| m.reverse_axis(1))?;
    /// assert_eq!(mirror.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [3, 2, 1, 6, 5, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn reverse_axis(self, axis: usize) -> Self {
        self.reverse_at(Site::here("reverse_axis"), axis)
    }

    /// Turns the first axis so that entry `count` comes first, as `slice::rotate_left` does.
    ///
    /// Any count is allowed: a negative one turns to the right, and a large one goes round several times.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let rotate = Device::auto()?.compile(|xs: Vector<i32>, count: Val<i64>| xs.rotate(count))?;
    /// assert_eq!(rotate.run(&[1, 2, 3], 1)?.to_vec()?, [2, 3, 1]);
    /// assert_eq!(rotate.run(&[1, 2, 3], -4)?.to_vec()?, [3, 1, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn rotate(self, count: impl AnyInteger) -> Self {
        self.rotate_at(Site::here("rotate"), 0, count)
    }

    /// [`rotate`](Self::rotate) on any axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let scroll = Device::auto()?.compile(|m: Matrix<i32>| m.rotate_axis(1, 1))?;
    /// assert_eq!(scroll.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?.to_vec()?, [2, 3, 1, 5, 6, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn rotate_axis(self, axis: usize, count: impl AnyInteger) -> Self {
        self.rotate_at(Site::here("rotate_axis"), axis, count)
    }

    pub(crate) fn permute_at(self, site: Site, axes: [usize; D]) -> Self {
        if !site.admit_axes(&axes, D) {
            return self;
        }
        let shape = self.extents(site);
        self.view(site, axes.map(|axis| shape[axis]), |index| {
            axes.into_iter().zip(index).fold(index, |source, (axis, at)| replaced(source, axis, at))
        })
    }

    pub(crate) fn reverse_at(self, site: Site, axis: usize) -> Self {
        if !site.admit_axes(&[axis], D) {
            return self;
        }
        let shape = self.extents(site);
        self.view(site, shape, |index| replaced(index, axis, shape[axis] - 1 - index[axis]))
    }

    fn rotate_at(self, site: Site, axis: usize, count: impl AnyInteger) -> Self {
        if !site.admit_axes(&[axis], D) {
            return self;
        }
        let shape = self.extents(site);
        let (extent, period) = (shape[axis], shape[axis].max(1));
        // A `u64` may not fit an `i64`, so what is not negative is reduced as a `u64`.
        let (signed, unsigned) = (saturate(site, count), AnyInteger::staged(count).cast::<u64>());
        let first = signed.lt(0).select(signed.rem_euclid(period), (unsigned % period.cast::<u64>()).cast::<i64>());
        self.view(site, shape, |index| {
            let at = first + index[axis];
            replaced(index, axis, at.lt(extent).select(at, at - extent))
        })
    }
}
