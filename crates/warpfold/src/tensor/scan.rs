//! Running totals. The Graph scans only from the left, so a scan from the right mirrors its loads, its stores and its
//! operator's operands.

use super::{Tensor, Vector, nest};
use crate::control::branch;
use crate::trace::{Id, Site};
use crate::{Element, Exp, Operand, Val, val};
use warpfold_ir::graph::{Fold, Scan};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Right,
}

/// How a scan treats its initial value.
#[derive(Clone, Copy)]
pub(super) enum Start<E> {
    None,
    /// It is an item of its own, so the result is one longer.
    Item(E),
    /// It comes before the first item, and each prefix leaves out its own.
    Exclusive(E),
}

impl<T: Element> Vector<T> {
    /// Returns the running totals: element `i` is elements `0..=i` combined by `op`, earlier ones on the left.
    ///
    /// Unlike `Iterator::scan` and [`fold_map`](Self::fold_map), this is parallel. `op` need not commute, but must be associative, or the result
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

    pub(super) fn scan_left(self, site: Site, op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>) -> Self {
        self.scan_at(site, Side::Left, Start::None, op).0
    }

    pub(super) fn scan_left_from(self, site: Site, init: Exp<T>, op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>) -> Self {
        self.scan_at(site, Side::Left, Start::Item(init), op).0
    }

    fn scan_at<U: Operand<T>>(
        self,
        site: Site,
        side: Side,
        start: Start<Exp<T>>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> U,
    ) -> (Self, Exp<T>) {
        let op = side.ordered(|a, b| op(a, b).lift());
        match start {
            Start::Exclusive(init) => self.running(site, side, None, Some(init), op),
            Start::None | Start::Item(_) => {
                self.starting_with(site, side, 0, start).running(site, side, None, None, op)
            }
        }
    }
}

impl Side {
    /// `op`, for operands in the order in which a scan from this side meets them.
    pub(super) fn ordered<E>(self, op: impl FnOnce(E, E) -> E) -> impl FnOnce(E, E) -> E {
        move |met, next| if self == Self::Left { op(met, next) } else { op(next, met) }
    }

    /// The index that a scan of `len` elements meets first.
    pub(super) fn first(self, len: Val<i64>) -> Val<i64> {
        if self == Self::Left { val(0) } else { len - 1 }
    }
}

impl<T: Element, const D: usize> Tensor<T, D> {
    /// Scans each line along `axis`.
    pub(super) fn scan_along(
        self,
        site: Site,
        axis: usize,
        side: Side,
        start: Start<Exp<T>>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
    ) -> Self {
        let items = self.starting_with(site, side, axis, start);
        if D == 1 || axis < D - 1 {
            return items.running(site, side, (D > 1).then_some(axis), None, side.ordered(op)).0;
        }
        // Rows of any length are one scan of the whole array, in a single pass.
        let shape = items.extents(site);
        items.scan_restarting(
            site,
            side,
            Tensor::from_fn(site, shape, |index| index[axis].eq(side.first(shape[axis]))),
            op,
        )
    }

    /// Scans along the last axis and on into the next row, starting afresh at each of `restarts`.
    pub(super) fn scan_restarting(
        self,
        site: Site,
        side: Side,
        restarts: Tensor<bool, D>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
    ) -> Self {
        let flagged = |(restarted, total): (Val<bool>, _), (restarts, item): (Val<bool>, _)| {
            (restarted | restarts, branch(site, restarts, || item, || side.ordered(op)(total, item)))
        };
        restarts.zip_at(site, self).running(site, side, None, None, flagged).0.unzip().1
    }

    /// The items whose inclusive scan along `axis` is the scan of these with `start`.
    fn starting_with(self, site: Site, side: Side, axis: usize, start: Start<Exp<T>>) -> Self {
        let (Start::Item(init) | Start::Exclusive(init)) = start else { return self };
        let mut shape = self.extents(site);
        if matches!(start, Start::Item(_)) {
            shape[axis] += 1;
            shape = site.assemble(&nest::checked_shape(site, shape));
        }
        Self::from_fn(site, shape, |mut index| {
            let element = move || {
                match (side, start) {
                    (Side::Left, _) => index[axis] -= 1,
                    (Side::Right, Start::Exclusive(_)) => index[axis] += 1,
                    (Side::Right, _) => {}
                }
                self.read(site, index)
            };
            branch(site, index[axis].eq(side.first(shape[axis])), || init, element)
        })
    }

    /// One scan nest, which is exclusive if it has an `initial` value. `op` takes its operands as it meets them.
    fn running(
        self,
        site: Site,
        side: Side,
        axis: Option<usize>,
        initial: Option<Exp<T>>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
    ) -> (Self, Exp<T>) {
        let (shape, mirrored) = (self.extents(site), axis.unwrap_or(D - 1));
        let place = |index: &[Id]| {
            let mut index: [Val<i64>; D] = site.assemble(index);
            if side == Side::Right {
                index[mirrored] = shape[mirrored] - 1 - index[mirrored];
            }
            index
        };
        let (initial, combiner) = (initial.map(|init| site.flatten(init)), nest::combiner::<T>(site, false, op));
        let (mut nest, items) =
            nest::over(site, &site.flatten(shape), |index| site.flatten(self.read(site, place(index))));
        // `after` cannot see the body's values, so it works the place out again.
        let (after, index) = site.block(|| site.flatten(place(&nest.index)));

        let (prefixes, totals) = site.record(|trace| (trace.declare::<Exp<T>>(), trace.declare::<Exp<T>>()));
        let scan = Some(Scan { exclusive: initial.is_some(), axis, prefixes: prefixes.clone(), after });
        nest.fold = Some(Fold { items, initial, combiner, totals: totals.clone(), scan });
        (nest::store(site, nest, &index, &prefixes), site.assemble(&totals))
    }
}
