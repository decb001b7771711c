//! One tensor from two.

use super::replaced;
use crate::control::branch;
use crate::tensor::nest;
use crate::trace::Site;
use crate::{Element, Tensor};

impl<T: Element, const D: usize> Tensor<T, D> {
    /// This tensor followed by `other`, on the first axis.
    ///
    /// The other axes must be equal. If not, that is an [`Error::ShapeMismatch`](crate::Error::ShapeMismatch), which
    /// lists just those axes.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let join = Device::auto()?.compile(|a: Matrix<i32>, b: Matrix<i32>| (a.concat(b), a.concat_axis(1, b)))?;
    /// let (below, beside) = join.run((&[1, 2], [2, 1]), (&[3, 4], [2, 1]))?;
    /// assert_eq!((below.to_vec()?, beside.to_vec()?), (vec![1, 2, 3, 4], vec![1, 3, 2, 4]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn concat(self, other: Self) -> Self {
        self.concat_at(Site::here("concat"), 0, other)
    }

    /// [`concat`](Self::concat) on any axis.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let widen = Device::auto()?.compile(|m: Matrix<i32>| m.concat_axis(1, Matrix::fill([2, 1], 0)))?;
    /// assert_eq!(widen.run((&[1, 2, 3, 4], [2, 2]))?.to_vec()?, [1, 2, 0, 3, 4, 0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn concat_axis(self, axis: usize, other: Self) -> Self {
        self.concat_at(Site::here("concat_axis"), axis, other)
    }

    /// Like [`zip`](Self::zip), but cuts each axis to the shorter of the two.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let steps = Device::auto()?.compile(|xs: Vector<i32>| xs.zip_truncated(xs.skip(1)).map(|(a, b)| b - a))?;
    /// assert_eq!(steps.run(&[1, 4, 9])?.to_vec()?, [3, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_truncated<U: Element>(self, other: Tensor<U, D>) -> Tensor<(T, U), D> {
        let site = Site::here("zip_truncated");
        let shape = self.intersection(site, other);
        Tensor::<(T, U), D>::from_fn(site, shape, |index| (self.read(site, index), other.read(site, index)))
    }

    fn concat_at(self, site: Site, axis: usize, other: Self) -> Self {
        if !site.admit_axes(&[axis], D) {
            return self;
        }
        let (first, second) = (self.extents(site), other.extents(site));
        let mut rests = [first, second].map(|shape| site.flatten(shape));
        rests.iter_mut().for_each(|shape| _ = shape.remove(axis));
        site.record(|trace| trace.builder.check_same_shape(&rests[0], &rests[1], site.origin()));
        let shape = nest::checked_shape(site, replaced(first, axis, first[axis] + second[axis]));
        Self::from_fn(site, site.assemble(&shape), |index| {
            let later = || other.read(site, replaced(index, axis, index[axis] - first[axis]));
            branch(site, index[axis].lt(first[axis]), || self.read(site, index), later)
        })
    }
}
