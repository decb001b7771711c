//! The greatest few elements, for little more than one read of the vector.
//!
//! The vector is cut into groups, and each group is judged by its best key. Whatever lies in a group that `k` others
//! beat is itself beaten `k` times. So only the best `k` groups, and the tail that fills no group, need to be sorted.
//! Every size follows from the length and `k`, so nothing waits for the device, and no input is a bad case.

use super::bit_length;
use super::key::{SortKey, precedes, words};
use super::sort::store_sorted;
use crate::index::saturate;
use crate::tensor::nest;
use crate::trace::{Id, Parts, Site};
use crate::{AnyInteger, Element, Exp, Matrix, Val, Vector, cond};
use std::cmp::Reverse;
use warpfold_ir::graph::{Combiner, Fold, Nest, Op};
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
        let [len] = self.extents(site);
        let k = site.assemble::<Val<i64>>(&nest::checked_shape(site, saturate(site, k).min(len)));
        // A width near the square root makes the two sorts about equally long.
        let surplus = len / k.max(1);
        let width = surplus.ge(LEAST_SURPLUS).select(1 << (bit_length(surplus) >> 1), len + 1).max(1);
        let groups = len / width;
        let tail = groups * width;
        let ranking = self.head(site, tail).with_shape(site, [groups, width]).rank_rows(site, &key);
        let chosen = ranking.head(site, k.min(groups)).sort_at(site, |group| group);
        let grouped = chosen.len() * width;
        let candidates = Self::from_fn(site, [grouped + len - tail], |[place]| {
            let in_group = || chosen.get_at(site, place / width) * width + place % width;
            self.get_at(site, cond(place.lt(grouped), in_group, || tail + place - grouped))
        });
        candidates.sort_at(site, &key).head(site, k)
    }
}

impl<T: Element> Matrix<T> {
    /// The numbers of the rows, which are not empty, in the stable order of the least key in each.
    fn rank_rows<K: SortKey>(self, site: Site, key: impl FnOnce(Exp<T>) -> K) -> Vector<i64> {
        let source = site.record(|trace| self.parts(trace));
        let (rows, columns) = source.shape.split_at(1);
        let (mut each_row, least) = nest::over(site, rows, |row| {
            let element = |column: &[Id]| nest::load::<T>(site, &source, &[row[0], column[0]]);
            let (members, items) = nest::over(site, columns, |column| words(site, key(element(column))));
            least_of(site, members, items)
        });
        let least = site.record(|trace| {
            let row = each_row.index.clone();
            let fields = nest::add_stores(trace, &mut each_row, &row, &least);
            trace.builder.push(Op::Nest(Box::new(each_row)));
            Parts { shape: rows.to_vec(), fields }
        });
        let (nest, keys) = nest::over(site, rows, |row| {
            site.record(|trace| nest::load_fields(trace, &least, row, trace.builder.token()))
        });
        let row = nest.index.clone();
        store_sorted(site, nest, keys, &row)
    }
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
