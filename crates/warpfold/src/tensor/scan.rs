//! Running totals. The Graph scans only from the left, so a scan from the right mirrors its loads, its stores and its
//! operator's operands.

use super::{Vector, nest};
use crate::control::branch;
use crate::trace::{Id, Site};
use crate::{Element, Exp, Operand, Val};
use warpfold_ir::graph::{Fold, Scan};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

/// How a scan treats its initial value.
#[derive(Clone, Copy)]
enum Start<E> {
    None,
    /// It is an item of its own, so the result is one longer.
    Item(E),
    /// It comes before the first item, and each prefix leaves out its own.
    Exclusive(E),
}

impl<T: Element> Vector<T> {
    /// Returns the running totals: element `i` is elements `0..=i` combined by `op`, earlier ones on the left.
    ///
    /// Unlike `Iterator::scan`, this is parallel. `op` need not commute, but must be associative, or the result
    /// depends on how the device groups the work. Floats may round differently between devices for the same reason,
    /// but never between runs. An empty vector gives an empty vector.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let peaks = Device::auto()?.compile(|xs: Vector<i32>| xs.scan(|a, b| a.max(b)))?;
    /// assert_eq!(peaks.run(&[3, 1, 4, 1, 5])?.to_vec()?, [3, 3, 4, 4, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn scan<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Self {
        self.scan_at(Site::here("scan"), Side::Left, Start::None, op).0
    }

    /// The [`scan`](Self::scan) of `init` followed by the elements, and so one longer. `init` need not be neutral.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let balance = Device::auto()?.compile(|xs: Vector<i32>| xs.scan_from(10, |a, b| a + b))?;
    /// assert_eq!(balance.run(&[1, 2, 3])?.to_vec()?, [10, 11, 13, 16]);
    /// assert_eq!(balance.run(&[])?.to_vec()?, [10]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn scan_from<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Self {
        self.scan_at(Site::here("scan_from"), Side::Left, Start::Item(init.lift()), op).0
    }

    /// The elements of [`scan_from`](Self::scan_from), with the last, which is the total, set apart.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let layout = Device::auto()?.compile(|sizes: Vector<i32>| sizes.scan_exclusive(0, |a, b| a + b))?;
    /// let (offsets, total) = layout.run(&[2, 0, 3])?;
    /// assert_eq!((offsets.to_vec()?, total), (vec![0, 2, 2], 5));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn scan_exclusive<U: Operand<T>>(
        self,
        init: impl Operand<T>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> U,
    ) -> (Self, Exp<T>) {
        self.scan_at(Site::here("scan_exclusive"), Side::Left, Start::Exclusive(init.lift()), op)
    }

    /// The [`scan`](Self::scan) from the right: element `i` is elements `i..` combined by `op`, earlier ones still on
    /// the left.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let next_nonzero = Device::auto()?.compile(|xs: Vector<i32>| xs.rscan(|a, b| a.ne(0).select(a, b)))?;
    /// assert_eq!(next_nonzero.run(&[0, 7, 0, 0, 9])?.to_vec()?, [7, 7, 9, 9, 9]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn rscan<U: Operand<T>>(self, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Self {
        self.scan_at(Site::here("rscan"), Side::Right, Start::None, op).0
    }

    /// The [`rscan`](Self::rscan) of the elements followed by `init`, and so one longer. `init` need not be neutral.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let remaining = Device::auto()?.compile(|xs: Vector<i32>| xs.rscan_from(10, |a, b| a + b))?;
    /// assert_eq!(remaining.run(&[1, 2, 3])?.to_vec()?, [16, 15, 13, 10]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn rscan_from<U: Operand<T>>(self, init: impl Operand<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> U) -> Self {
        self.scan_at(Site::here("rscan_from"), Side::Right, Start::Item(init.lift()), op).0
    }

    /// The elements of [`rscan_from`](Self::rscan_from), with the first, which is the total, set apart.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let later = Device::auto()?.compile(|xs: Vector<i32>| xs.rscan_exclusive(10, |a, b| a + b))?;
    /// let (sums, total) = later.run(&[1, 2, 3])?;
    /// assert_eq!((sums.to_vec()?, total), (vec![15, 13, 10], 16));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn rscan_exclusive<U: Operand<T>>(
        self,
        init: impl Operand<T>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> U,
    ) -> (Self, Exp<T>) {
        self.scan_at(Site::here("rscan_exclusive"), Side::Right, Start::Exclusive(init.lift()), op)
    }

    fn scan_at<U: Operand<T>>(
        self,
        site: Site,
        side: Side,
        start: Start<Exp<T>>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> U,
    ) -> (Self, Exp<T>) {
        let id = |value: Val<i64>| site.flatten(value);
        let source = site.record(|trace| self.parts(trace));
        let len: Val<i64> = site.assemble(&source.shape);
        let steps = match start {
            Start::Item(_) => site.assemble(&nest::checked_shape(site, len + 1)),
            Start::None | Start::Exclusive(_) => len,
        };
        let place = |index: &[Id]| match side {
            Side::Left => index.to_vec(),
            Side::Right => id(steps - 1 - site.assemble::<Val<i64>>(index)),
        };

        let initial = if let Start::Exclusive(init) = start { Some(site.flatten(init)) } else { None };
        let combiner = nest::combiner::<T>(site, false, |a, b| match side {
            Side::Left => op(a, b).lift(),
            Side::Right => op(b, a).lift(),
        });
        let (mut nest, items) = nest::over(site, &id(steps), |index| {
            let load = |at: Vec<Id>| nest::load::<T>(site, &source, &at);
            let Start::Item(init) = start else { return site.flatten(load(place(index))) };
            let step: Val<i64> = site.assemble(index);
            let element = || load(if side == Side::Left { id(step - 1) } else { place(index) });
            site.flatten(branch(site, step.eq(0), || init, element))
        });
        // `after` cannot see the body's values, so it works the place out again.
        let (after, index) = site.block(|| place(&nest.index));

        let (prefixes, totals) = site.record(|trace| (trace.declare::<Exp<T>>(), trace.declare::<Exp<T>>()));
        let scan = Some(Scan { exclusive: initial.is_some(), axis: None, prefixes: prefixes.clone(), after });
        nest.fold = Some(Fold { items, initial, combiner, totals: totals.clone(), scan });
        (nest::store(site, nest, &index, &prefixes), site.assemble(&totals))
    }
}
