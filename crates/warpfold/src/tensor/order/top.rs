//! The greatest few elements, for little more than one read of the vector.
//!
//! The vector is cut into groups, and each group is judged by its best key. Whatever lies in a group that `k` others
//! beat is itself beaten `k` times. So only the best `k` groups, and the tail that fills no group, need to be sorted.
//! Every size follows from the length and `k`, so nothing waits for the device, and no input is a bad case.

use super::key::{SortKey, precedes, words};
use crate::tensor::nest;
use crate::trace::{Id, Parts, Site};
use crate::{AnyInteger, Element, Exp, Val, Vector, cond};
use std::cmp::Reverse;
use warpfold_ir::graph::{Combiner, Flow, Fold, Nest, Op, Storage, Store, Type};
use warpfold_ir::{BinaryOp, ScalarOp};

/// With less than this many elements for each that is wanted, grouping saves too little.
const LEAST_SURPLUS: i64 = 16;

impl<T: Element> Vector<T> {
    /// The `k` greatest elements, the greatest first, in the order that [`SortKey`] defines.
    ///
    /// It gives all of them if there are fewer, and a negative `k` is an
    /// [`Error::InvalidShape`](crate::Error::InvalidShape). For a small `k` it is much cheaper than a sort.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let podium = Device::auto()?.compile(|scores: Vector<i32>| scores.top_k(3))?;
    /// assert_eq!(podium.run(&[4, 9, 1, 7, 4])?.to_vec()?, [9, 7, 4]);
    /// assert_eq!(podium.run(&[4])?.to_vec()?, [4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn top_k(self, k: impl AnyInteger) -> Self
    where
        Exp<T>: SortKey,
    {
        self.first_k(Site::here("top_k"), k, Reverse)
    }

    /// Like [`top_k`](Self::top_k), for the elements with the greatest keys. Of equal keys the earlier comes first.
    ///
    /// `key` is traced twice. [`Reverse`] asks for the least, and [`enumerate`](Self::enumerate) for the indices.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let nearest = Device::auto()?.compile(|xs: Vector<f32>, to: Val<f32>| {
    ///     xs.enumerate().top_k_by_key(2, |(_, x)| std::cmp::Reverse((x - to).abs()))
    /// })?;
    /// assert_eq!(nearest.run(&[9.0, 4.0, 0.5, 2.5], 3.0)?.to_vec()?, [(3, 2.5), (1, 4.0)]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn top_k_by_key<K: SortKey>(self, k: impl AnyInteger, key: impl Fn(Exp<T>) -> K) -> Self {
        self.first_k(Site::here("top_k_by_key"), k, |element| Reverse(key(element)))
    }

    /// The first `k` elements in the stable, ascending order of `key`.
    fn first_k<K: SortKey>(self, site: Site, k: impl AnyInteger, key: impl Fn(Exp<T>) -> K) -> Self {
        let (len, source) = (self.len(), site.record(|trace| self.parts(trace)));
        let k = site.assemble::<Val<i64>>(&nest::checked_shape(site, k)).min(len);
        // This makes the two sorts equally long.
        let surplus = len.cast::<f64>() / k.max(1).cast::<f64>();
        let width = surplus.ge(LEAST_SURPLUS as f64).select(surplus.sqrt().cast::<i64>(), len + 1).max(1);
        let groups = len / width;
        let at = |source: &Parts, position: Val<i64>| nest::load::<T>(site, source, &site.flatten(position));

        let ranking = rank_groups(site, groups, width, |position| words(site, key(at(&source, position))));
        let chosen = head(site, ranking, k.min(groups)).sort_at(site, |group| group);
        let (grouped, tail) = (chosen.len() * width, groups * width);
        let candidates = tabulate::<T>(site, grouped + len - tail, |place| {
            let in_group = || chosen.get_at(site, place / width) * width + place % width;
            self.get_at(site, cond(place.lt(grouped), in_group, || tail + place - grouped))
        });
        head(site, candidates.sort_at(site, &key), k)
    }
}

fn tabulate<T: Element>(site: Site, len: Val<i64>, element: impl FnOnce(Val<i64>) -> Exp<T>) -> Vector<T> {
    nest::tabulate(site, &site.flatten(len), Storage::Undecided, |index| element(site.assemble(index)))
}

/// The first `len` elements, which there must be.
fn head<T: Element>(site: Site, vector: Vector<T>, len: Val<i64>) -> Vector<T> {
    let source = site.record(|trace| vector.parts(trace));
    tabulate::<T>(site, len, |index| nest::load::<T>(site, &source, &site.flatten(index)))
}

/// The numbers of the groups, in the stable order of the least key in each.
fn rank_groups(site: Site, groups: Val<i64>, width: Val<i64>, key: impl FnOnce(Val<i64>) -> Vec<Id>) -> Vector<i64> {
    let (shape, index) = (site.flatten(groups), |ids: &[Id]| site.assemble::<Val<i64>>(ids));
    let (each_group, least) = nest::over(site, &shape, |group| {
        let (members, items) =
            nest::over(site, &site.flatten(width), |member| key(index(group) * width + index(member)));
        least_of(site, members, items)
    });
    let arrays: Vec<_> = site.record(|trace| {
        let types = &mut trace.builder.types;
        let store = |value| Store {
            result: types.add(Type::Array(types.element(value))),
            index: each_group.index.clone(),
            value,
        };
        let stores: Vec<_> = least.into_iter().map(store).collect();
        let arrays = stores.iter().map(|store| store.result).collect();
        trace.builder.push(Op::Nest(Box::new(Nest { stores, ..each_group })));
        arrays
    });
    let (mut sort, keys) = nest::over(site, &shape, |group| {
        site.record(|trace| {
            arrays.iter().map(|&array| trace.builder.load(array, &shape, group, trace.builder.token())).collect()
        })
    });
    let group = sort.index.clone();
    if !arrays.is_empty() {
        sort.flow = Flow::Sort { keys };
    }
    nest::store(site, sort, &group, &group)
}

/// Finishes `nest` as the reduction to the least of the keys with the words `items`.
fn least_of(site: Site, mut nest: Nest, items: Vec<Id>) -> Vec<Id> {
    let fresh = || site.record(|trace| items.iter().map(|&item| trace.builder.types.like(item)).collect::<Vec<_>>());
    let (left, right, totals) = (fresh(), fresh(), fresh());
    let (block, results) = site.block(|| {
        if let ([a], [b]) = (&left[..], &right[..]) {
            return vec![site.record(|trace| trace.builder.scalar(BinaryOp::Min, &[*a, *b]))];
        }
        let is_less = site.flatten(precedes(site, &left, &right))[0];
        let pick = |(&a, &b)| site.record(|trace| trace.builder.scalar(ScalarOp::Select, &[is_less, a, b]));
        left.iter().zip(&right).map(pick).collect()
    });
    let combiner = Combiner { left, right, block, results, commutes: true };
    nest.fold = Some(Fold { items, initial: None, combiner, totals: totals.clone(), scan: None });
    site.record(|trace| trace.builder.push(Op::Nest(Box::new(nest))));
    totals
}
