//! Sums of products. They are the nests that a user would write, and the compiler tiles them as it does any other.

use crate::trace::Site;
use crate::{Matrix, Number, Val, Vector};
use warpfold_ir::{BinaryOp, FaultKind};

impl<T: Number> Vector<T> {
    /// `(self * other).sum()`. Unequal lengths are an [`Error::ShapeMismatch`](crate::Error::ShapeMismatch).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let apply = Device::auto()?.compile(|m: Matrix<i32>, xs: Vector<i32>| m.rows().map(|row| row.dot(xs)))?;
    /// assert_eq!(apply.run((&[1, 2, 3, 4], [2, 2]), &[10, 1])?.to_vec()?, [12, 34]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn dot(self, other: Self) -> Val<T> {
        self.dot_at(Site::here("dot"), other)
    }

    fn dot_at(self, site: Site, other: Self) -> Val<T> {
        let products = self.zip_at(site, other).map_at::<T>(site, |(a, b)| a.binary(site, BinaryOp::Mul, b));
        products.reduce_by(site, Some(T::ZERO), BinaryOp::Add, |product| product)
    }
}

impl<T: Number> Matrix<T> {
    /// The matrix product: the [`dot`](Vector::dot) of each row of this with each column of `other`.
    ///
    /// Unless this has as many columns as `other` has rows, it is an
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch). With other operators, write it with
    /// [`generate`](Self::generate), [`row`](Self::row) and [`column`](Self::column), which is as fast.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let gram = Device::auto()?.compile(|m: Matrix<f32>| m.matmul(m.transpose()))?;
    /// assert_eq!(gram.run((&[1.0, 2.0, 3.0, 4.0], [2, 2]))?.to_vec()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul(self, other: Self) -> Self {
        let site = Site::here("matmul");
        let (left, right) = (self.extents(site), other.extents(site));
        // `dot` checks this too, but only if the product has an element.
        site.check(left[1].eq(right[0]), FaultKind::ShapeMismatch, left[1], right[0]);
        Self::generate_at(site, [left[0], right[1]], |[i, j]| {
            self.slice_at::<1>(site, (i, ..)).dot_at(site, other.slice_at(site, (.., j)))
        })
    }
}
