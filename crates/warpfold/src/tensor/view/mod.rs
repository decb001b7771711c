//! Operations that only move elements. Each checks its shapes once and is then a map whose loads are known to be in
//! bounds, so it fuses into whatever reads it and costs no check for each element.

mod axes;
mod join;
mod ranges;
mod repeat;
mod slice;

pub(crate) use ranges::Cut;
pub use ranges::{AxisRange, AxisSlice, Slices, Strided, strided};

use super::{Tensor, nest::Axes};
use crate::trace::Site;
use crate::{Element, Val};

/// `axes`, with `value` on `axis`.
fn replaced<const D: usize>(mut axes: Axes<D>, axis: usize, value: Val<i64>) -> Axes<D> {
    axes[axis] = value;
    axes
}

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The tensor of a valid `shape` whose elements come from `source(index)`, which must be in bounds.
    fn view<const E: usize>(self, site: Site, shape: Axes<E>, source: impl FnOnce(Axes<E>) -> Axes<D>) -> Tensor<T, E> {
        Tensor::from_fn(site, shape, |index| self.read(site, source(index)))
    }

    /// The shape of the indices that both tensors have.
    pub(super) fn intersection<U: Element>(self, site: Site, other: Tensor<U, D>) -> Axes<D> {
        let (own, other) = (self.extents(site), other.extents(site));
        std::array::from_fn(|axis| own[axis].min(other[axis]))
    }
}
