//! The pieces from which each array operation builds its one nest.
//!
//! A body first loads its inputs, at the nest's own index and with the nest's own extents as their shape, and only
//! then calls the user's closure. That is the form that fusion recognises.

use super::Tensor;
use crate::trace::{Id, Parts, Site, Trace};
use crate::{Coordinates, Element, Exp, Val};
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
    site.record(|trace| trace.nests += 1);
    let (body, result) = site.repeated_block(|| body(&index));
    site.record(|trace| trace.nests -= 1);
    (Nest::new(vec![site.origin()], token, extents.to_vec(), index, body), result)
}

/// Loads at an index that is known to be in bounds.
pub(super) fn load<T: Element>(site: Site, source: &Parts, index: &[Id]) -> Exp<T> {
    site.record(|trace| load_under::<T>(trace, source, index, trace.builder.token()))
}

pub(super) fn load_under<T: Element>(trace: &mut Trace, source: &Parts, index: &[Id], token: Id) -> Exp<T> {
    let fields = load_fields(trace, source, index, token);
    trace.assemble(&fields)
}

pub(super) fn load_fields(trace: &mut Trace, source: &Parts, index: &[Id], token: Id) -> Vec<Id> {
    source.fields.iter().map(|&array| trace.builder.load(array, &source.shape, index, token)).collect()
}

/// Traces `op` in a block of its own. The nest's body must be closed, or not yet open.
pub(super) fn combiner<T: Element>(site: Site, commutes: bool, op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>) -> Combiner {
    let (left, right) = site.record(|trace| (trace.declare::<Exp<T>>(), trace.declare::<Exp<T>>()));
    let (block, results) = site.repeated_block(|| site.call(|| op(site.assemble(&left), site.assemble(&right))));
    Combiner { left, right, block, results, commutes }
}

/// Has `nest` store `values` at `index`, and gives the arrays.
pub(super) fn add_stores(trace: &mut Trace, nest: &mut Nest, index: &[Id], values: &[Id]) -> Vec<Id> {
    let types = &mut trace.builder.types;
    let store = |&value| Store { result: types.add(Type::Array(types.element(value))), index: index.to_vec(), value };
    let stores: Vec<_> = values.iter().map(store).collect();
    let results = stores.iter().map(|store| store.result).collect();
    nest.stores.extend(stores);
    results
}

/// Finishes `nest` by storing `values` at `index`.
pub(super) fn store<T: Element, const D: usize>(
    site: Site,
    mut nest: Nest,
    index: &[Id],
    values: &[Id],
) -> Tensor<T, D> {
    site.record(|trace| {
        let parts = Parts { fields: add_stores(trace, &mut nest, index, values), shape: nest.extents.clone() };
        trace.builder.push(Op::Nest(Box::new(nest)));
        Tensor::from_parts(trace, parts)
    })
}

/// The array of `shape` that holds, at each index, the element of `source` that `place` names, which is in bounds.
pub(super) fn rearrange(site: Site, source: &Parts, shape: Vec<Id>, place: impl FnOnce(&[Id]) -> Vec<Id>) -> Parts {
    let (mut nest, values) = over(site, &shape, |index| {
        let index = place(index);
        site.record(|trace| load_fields(trace, source, &index, trace.builder.token()))
    });
    site.record(|trace| {
        let index = nest.index.clone();
        let fields = add_stores(trace, &mut nest, &index, &values);
        trace.builder.push(Op::Nest(Box::new(nest)));
        Parts { shape, fields }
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

/// An index or a shape.
pub(crate) type Axes<const D: usize> = [Val<i64>; D];

impl<T: Element, const D: usize> Tensor<T, D> {
    /// The shape, with any mistake blamed on `site`.
    pub(crate) fn extents(self, site: Site) -> Axes<D> {
        site.assemble(&site.record(|trace| self.parts(trace)).shape)
    }

    /// The element at an index that is known to be in bounds.
    pub(crate) fn read(self, site: Site, index: Axes<D>) -> Exp<T> {
        load::<T>(site, &site.record(|trace| self.parts(trace)), &site.flatten(index))
    }

    /// The tensor of a valid `shape` that holds `element(index)` at each index.
    pub(crate) fn from_fn(site: Site, shape: Axes<D>, element: impl FnOnce(Axes<D>) -> Exp<T>) -> Self {
        tabulate(site, &site.flatten(shape), Storage::Undecided, |index| element(site.assemble(index)))
    }

    /// The same elements under a shape that is known to have as many.
    pub(super) fn with_shape<const E: usize>(self, site: Site, shape: [Val<i64>; E]) -> Tensor<T, E> {
        site.record(|trace| {
            let parts = Parts { shape: trace.flatten(shape), ..self.parts(trace) };
            Tensor::from_parts(trace, parts)
        })
    }
}
