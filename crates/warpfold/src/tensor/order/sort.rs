//! Stable sorts by a key, each of which is one nest.

use super::key::{SortKey, precedes, words};
use crate::tensor::nest;
use crate::trace::{Id, Site};
use crate::{Element, Exp, Val, Vector};
use warpfold_ir::graph::{Flow, Nest};

impl<T: Element> Vector<T> {
    /// The elements in ascending order, as [`SortKey`] defines it: Rust's order, with floats by `total_cmp`.
    ///
    /// It is a radix sort, so its time grows with the length and with the bytes of an element.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let sort = Device::auto()?.compile(|xs: Vector<f32>| xs.sort())?;
    /// assert_eq!(sort.run(&[2.5, -1.0, 0.0])?.to_vec()?, [-1.0, 0.0, 2.5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn sort(self) -> Self
    where
        Exp<T>: SortKey,
    {
        self.sort_at(Site::here("sort"), |element| element)
    }

    /// The elements in the ascending order of their keys. It is stable: those with equal keys stay in their order.
    ///
    /// The key is computed once for each element. [`Reverse`](std::cmp::Reverse) makes it, or a part of it, descend.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::auto()?;
    /// let by_size = device.compile(|xs: Vector<i32>| xs.sort_by_key(|x| x.abs()))?;
    /// assert_eq!(by_size.run(&[2, -3, -2, 1])?.to_vec()?, [1, 2, -2, -3]);
    /// let descending = device.compile(|xs: Vector<i32>| xs.sort_by_key(std::cmp::Reverse))?;
    /// assert_eq!(descending.run(&[2, -3, -2, 1])?.to_vec()?, [2, 1, -2, -3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key<K: SortKey>(self, key: impl FnOnce(Exp<T>) -> K) -> Self {
        self.sort_at(Site::here("sort_by_key"), key)
    }

    /// The indices at which to [`gather`](Self::gather) the elements of [`sort`](Self::sort). Those of equal elements
    /// ascend.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let order = Device::auto()?.compile(|xs: Vector<char>| xs.argsort())?;
    /// assert_eq!(order.run(&['b', 'c', 'a', 'b'])?.to_vec()?, [2, 0, 3, 1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn argsort(self) -> Vector<i64>
    where
        Exp<T>: SortKey,
    {
        self.arrange(Site::here("argsort"), |index, element| (element, index))
    }

    /// The indices at which to [`gather`](Self::gather) the elements of [`sort_by_key`](Self::sort_by_key).
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let ranking = Device::auto()?.compile(|scores: Vector<i32>| scores.argsort_by_key(std::cmp::Reverse))?;
    /// assert_eq!(ranking.run(&[5, 9, 7])?.to_vec()?, [1, 2, 0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn argsort_by_key<K: SortKey>(self, key: impl FnOnce(Exp<T>) -> K) -> Vector<i64> {
        self.arrange(Site::here("argsort_by_key"), |index, element| (key(element), index))
    }

    /// The elements of [`sort`](Self::sort), each only once. Floats count as equal only if their bits are.
    ///
    /// The call waits for their number. [`chunk_by`](Self::chunk_by) after a sort also counts each.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let distinct = Device::auto()?.compile(|xs: Vector<i32>| xs.unique())?;
    /// assert_eq!(distinct.run(&[3, 1, 3, 2, 1])?.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn unique(self) -> Self
    where
        Exp<T>: SortKey,
    {
        let site = Site::here("unique");
        let sorted = self.sort_at(site, |element| element);
        let firsts = Vector::<Option<T>>::from_fn(site, sorted.extents(site), |[index]| {
            let [previous, element] = [(index - 1).max(0), index].map(|at| sorted.read(site, [at]));
            (index.eq(0) | precedes(site, &words(site, previous), &words(site, element))).then_some(element)
        });
        firsts.filter_at(site, |first| first)
    }

    pub(super) fn sort_at<K: SortKey>(self, site: Site, key: impl FnOnce(Exp<T>) -> K) -> Self {
        self.arrange(site, |_, element| (key(element), element))
    }

    /// Orders the values that `entry` makes of each index and element, by the keys that it makes beside them.
    fn arrange<K: SortKey, U: Element>(
        self,
        site: Site,
        entry: impl FnOnce(Val<i64>, Exp<T>) -> (K, Exp<U>),
    ) -> Vector<U> {
        let (source, mut keys) = (site.record(|trace| self.parts(trace)), Vec::new());
        let (nest, values) = nest::over(site, &source.shape, |index| {
            site.call(|| {
                let (key, value) = entry(site.assemble(index), nest::load::<T>(site, &source, index));
                keys = words(site, key);
                value
            })
        });
        store_sorted(site, nest, keys, &values)
    }
}

/// Finishes `nest` by storing `values` in the order of the words `keys`.
pub(super) fn store_sorted<T: Element>(site: Site, nest: Nest, keys: Vec<Id>, values: &[Id]) -> Vector<T> {
    let (index, flow) = (nest.index.clone(), if keys.is_empty() { Flow::Parallel } else { Flow::Sort { keys } });
    nest::store(site, Nest { flow, ..nest }, &index, values)
}
