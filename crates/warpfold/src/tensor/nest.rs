//! The pieces from which each array operation builds its one nest.
//!
//! A body first loads its inputs, at the nest's own index and with the nest's own extents as their shape, and only
//! then calls the user's closure. That is the form that fusion recognises.

use super::Tensor;
use crate::trace::{Id, Parts, Site, Trace};
use crate::{Coordinates, Element, Exp};
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Combiner, Nest, Op, Storage, Store, Type};

/// A shape that the user gave, checked and as `i64`s.
pub(super) fn checked_shape<const D: usize>(site: Site, shape: impl Coordinates<D>) -> Vec<Id> {
    site.record(|trace| {
        let shape = Coordinates::axis_ids(shape, trace);
        trace.builder.check_shape(&shape, site.origin())
    })
}

/// A nest that has no fold and no sinks yet, and what `body` gave for its index.
pub(super) fn over<R>(site: Site, extents: &[Id], body: impl FnOnce(&[Id]) -> R) -> (Nest, R) {
    let (token, index) = site.record(|trace| {
        let index: Vec<_> = extents.iter().map(|_| trace.builder.types.scalar(ScalarType::I64)).collect();
        (trace.builder.token(), index)
    });
    let (body, result) = site.block(|| body(&index));
    (Nest::new(vec![site.origin()], token, extents.to_vec(), index, body), result)
}

/// Loads at an index that is known to be in bounds.
pub(super) fn load<T: Element>(site: Site, source: &Parts, index: &[Id]) -> Exp<T> {
    site.record(|trace| load_under::<T>(trace, source, index, trace.builder.token()))
}

pub(super) fn load_under<T: Element>(trace: &mut Trace, source: &Parts, index: &[Id], token: Id) -> Exp<T> {
    let load = |&array| trace.builder.load(array, &source.shape, index, token);
    let fields: Vec<_> = source.fields.iter().map(load).collect();
    trace.assemble(&fields)
}

/// Traces `op` in a block of its own. The nest's body must be closed, or not yet open.
pub(super) fn combiner<T: Element>(site: Site, commutes: bool, op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>) -> Combiner {
    let (left, right) = site.record(|trace| (trace.declare::<Exp<T>>(), trace.declare::<Exp<T>>()));
    let (block, results) = site.block(|| site.call(|| op(site.assemble(&left), site.assemble(&right))));
    Combiner { left, right, block, results, commutes }
}

/// Finishes `nest` by storing `values` at `index`.
pub(super) fn store<T: Element, const D: usize>(
    site: Site,
    mut nest: Nest,
    index: &[Id],
    values: &[Id],
) -> Tensor<T, D> {
    site.record(|trace| {
        let types = &mut trace.builder.types;
        let store =
            |&value| Store { result: types.add(Type::Array(types.element(value))), index: index.to_vec(), value };
        nest.stores = values.iter().map(store).collect();
        let parts =
            Parts { shape: nest.extents.clone(), fields: nest.stores.iter().map(|store| store.result).collect() };
        trace.builder.push(Op::Nest(Box::new(nest)));
        Tensor::from_parts(trace, parts)
    })
}

/// The tensor that holds `element` at each index below `extents`.
pub(super) fn tabulate<T: Element, const D: usize>(
    site: Site,
    extents: &[Id],
    storage: Storage,
    element: impl FnOnce(&[Id]) -> Exp<T>,
) -> Tensor<T, D> {
    let (nest, values) = over(site, extents, |index| site.call(|| element(index)));
    let index = nest.index.clone();
    store(site, Nest { storage, ..nest }, &index, &values)
}
