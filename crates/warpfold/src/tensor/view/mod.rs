//! Operations that only move elements. Each checks its shapes once and is then a map whose loads are known to be in
//! bounds, so it fuses into whatever reads it and costs no check for each element.

mod axes;
mod join;
mod ranges;
mod repeat;
mod slice;

pub(crate) use ranges::Cut;
pub use ranges::{AxisRange, AxisSlice, Slices, Strided, strided};

use super::{Tensor, nest};
use crate::trace::Site;
use crate::{Element, Exp, Val};
use warpfold_ir::graph::Storage;

/// An index or a shape.
pub(crate) type Axes<const D: usize> = [Val<i64>; D];

/// `axes`, with `value` on `axis`.
fn replaced<const D: usize>(mut axes: Axes<D>, axis: usize, value: Val<i64>) -> Axes<D> {
    axes[axis] = value;
    axes
}

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The shape, with any mistake blamed on `site`.
    pub(crate) fn extents(self, site: Site) -> Axes<D> {
        site.assemble(&site.record(|trace| self.parts(trace)).shape)
    }

    /// The element at an index that is known to be in bounds.
    pub(crate) fn read(self, site: Site, index: Axes<D>) -> Exp<T> {
        nest::load::<T>(site, &site.record(|trace| self.parts(trace)), &site.flatten(index))
    }

    /// The tensor of a valid `shape` that holds `element(index)` at each index.
    pub(crate) fn from_fn(site: Site, shape: Axes<D>, element: impl FnOnce(Axes<D>) -> Exp<T>) -> Self {
        nest::tabulate(site, &site.flatten(shape), Storage::Undecided, |index| element(site.assemble(index)))
    }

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
