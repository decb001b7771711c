//! Tensors in which an element may appear several times.

use super::Axes;
use crate::index::saturate;
use crate::tensor::nest;
use crate::trace::Site;
use crate::{AnyInteger, Coordinates, Element, Tensor};
use std::array::from_fn;

impl<T: Element, const D: usize> Tensor<T, D> {
    /// This tensor repeated to fill `shape`, by NumPy's rule: its axes match the last ones of `shape`, and each either
    /// has that extent already or has the extent 1.
    ///
    /// Anything else is an [`Error::ShapeMismatch`](crate::Error::ShapeMismatch). A lower rank does not compile.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shift = Device::auto()?.compile(|m: Matrix<i32>, bias: Vector<i32>| m + bias.broadcast(m.shape()))?;
    /// assert_eq!(shift.run((&[1, 2, 3, 4], [2, 2]), &[10, 20])?.to_vec()?, [11, 22, 13, 24]);
    /// assert_eq!(shift.run((&[1, 2, 3, 4], [2, 2]), &[10])?.to_vec()?, [11, 12, 13, 14]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast<const E: usize>(self, shape: impl Coordinates<E>) -> Tensor<T, E> {
        const { assert!(D <= E, "`broadcast` cannot lower the rank") };
        let site = Site::here("broadcast");
        let (own, ids) = (self.extents(site), nest::checked_shape(site, shape));
        let shape: Axes<E> = site.assemble(&ids);
        let stretched: Axes<D> = from_fn(|axis| own[axis].eq(1).select(shape[E - D + axis], own[axis]));
        let stretched = site.flatten(stretched);
        site.record(|trace| trace.builder.check_same_shape(&stretched, &ids[E - D..], site.origin()));
        self.view(site, shape, |index| from_fn(|axis| index[E - D + axis] * own[axis].ne(1).cast::<i64>()))
    }

    /// `E` is `D + 1`.
    fn replicate_at<const E: usize>(self, site: Site, axis: usize, count: impl AnyInteger) -> Tensor<T, E> {
        let axis = if site.admit_axes(&[axis], E) { axis } else { 0 };
        let mut shape = self.extents(site).to_vec();
        shape.insert(axis, saturate(site, count));
        let shape = nest::checked_shape::<E>(site, from_fn::<_, E, _>(|axis| shape[axis]));
        self.view(site, site.assemble(&shape), |index| from_fn(|own| index[own + usize::from(own >= axis)]))
    }

    /// `E` is `2 * D`.
    fn windows_at<const E: usize>(self, site: Site, window: impl Coordinates<D>) -> Tensor<T, E> {
        let (own, window): (_, Axes<D>) = (self.extents(site), site.assemble(&nest::checked_shape(site, window)));
        let shape: Axes<E> =
            from_fn(|axis| if axis < D { (own[axis] - window[axis] + 1).max(0) } else { window[axis - D] });
        let shape = nest::checked_shape(site, shape);
        self.view(site, site.assemble(&shape), |index: Axes<E>| from_fn(|axis| index[axis] + index[D + axis]))
    }
}

macro_rules! replicate {
    ($($(#[$doc:meta])* $rank:literal => $more:literal;)*) => {$(
        impl<T: Element> Tensor<T, $rank> {
            /// `count` copies of this tensor, along a new axis that gets the number `axis`.
            ///
            /// A negative count is an [`Error::InvalidShape`](crate::Error::InvalidShape).
            $(#[$doc])*
            #[track_caller]
            pub fn replicate(self, axis: usize, count: impl AnyInteger) -> Tensor<T, $more> {
                self.replicate_at(Site::here("replicate"), axis, count)
            }
        }
    )*};
}

replicate! {
    0 => 1;
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let copies = Device::auto()?.compile(|xs: Vector<i32>| (xs.replicate(0, 2), xs.replicate(1, 2)))?;
    /// let (as_rows, as_columns) = copies.run(&[7, 8])?;
    /// assert_eq!((as_rows.to_vec()?, as_columns.to_vec()?), (vec![7, 8, 7, 8], vec![7, 7, 8, 8]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    1 => 2;
    2 => 3;
    3 => 4;
    4 => 5;
    5 => 6;
}

macro_rules! windows {
    ($($(#[$doc:meta])* $rank:literal => $twice:literal;)*) => {$(
        impl<T: Element> Tensor<T, $rank> {
            /// Every part of the shape `window` that fits: the first axes say where it starts, and the last ones index
            /// into it. A window larger than the tensor fits nowhere, so the result is empty.
            $(#[$doc])*
            #[track_caller]
            pub fn windows(self, window: impl Coordinates<$rank>) -> Tensor<T, $twice> {
                self.windows_at(Site::here("windows"), window)
            }
        }
    )*};
}

windows! {
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let triples = Device::auto()?.compile(|xs: Vector<i32>| xs.windows(3))?.run(&[1, 2, 3, 4])?;
    /// assert_eq!((triples.shape(), triples.to_vec()?), ([2, 3], vec![1, 2, 3, 2, 3, 4]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    1 => 2;
    2 => 4;
    3 => 6;
}
