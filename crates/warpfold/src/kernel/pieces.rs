//! A pull array cut into pieces. No element is left out, so the pieces may differ in length.

use super::join::{Cut, Measure, Order, join};
use super::len::{Len, calculate};
use super::{IntoPush, Level, Local, Pull, Push, Within};
use crate::index::saturate;
use crate::trace::Site;
use crate::{AnyInteger, Element, Lift, Val, Value, val};
use warpfold_ir::BinaryOp::{Div, Rem, Sub};
use warpfold_ir::{CompareOp, FaultKind};

/// The pieces of a [`Pull`] array, from [`chunks`](Pull::chunks) or [`deal`](Pull::deal).
///
/// What is made of each piece must have one length, or the length of its piece if it goes back where that came from.
///
/// ```
/// # use warpfold::{kernel::*, prelude::*};
/// let mirrored = Device::auto()?.compile(|xs: Vector<i32>| {
///     Grid::new().launch(xs.pull().chunks(3).concat(|block: &mut Block, chunk| chunk.compute(block).reverse()))
/// })?;
/// assert_eq!(mirrored.run(&[1, 2, 3, 4, 5])?.to_vec()?, [3, 2, 1, 5, 4]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Pieces<T> {
    source: Pull<T>,
    cut: Cut,
}

impl<T: Element> Pull<T> {
    /// Runs of `size` neighbours. The last may be shorter, so their length is only bounded, unless `size` is known to
    /// divide this array's. A `size` that is not positive is an error.
    #[track_caller]
    pub fn chunks(self, size: impl AnyInteger) -> Pieces<T> {
        let site = Site::here("chunks");
        let size = positive(site, size).0;
        Pieces {
            source: self,
            cut: Cut { order: Order::Runs, count: self.len.div_ceil(site, size), size, total: self.len },
        }
    }

    /// Deals the elements out to `count` pieces, like cards. Threads that each take one then read neighbours together,
    /// which a GPU does fastest. A `count` that is not positive is an error.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let sums = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     Grid::new().launch(xs.pull().deal(2).map(|hand| hand.fold(val(0), |sum, x| sum + x)))
    /// })?;
    /// assert_eq!(sums.run(&[1, 10, 2, 20, 3])?.to_vec()?, [6, 30]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn deal(self, count: impl AnyInteger) -> Pieces<T> {
        let site = Site::here("deal");
        Pieces {
            source: self,
            cut: Cut { order: Order::Turns, count: positive(site, count), size: val(1), total: self.len },
        }
    }
}

fn positive(site: Site, number: impl AnyInteger) -> Len {
    let number = Len::checked(site, number);
    match number.known() {
        Some(0) => site.record(|trace| trace.refuse("needs a positive number")),
        Some(_) => return number,
        None => site.check(Val::apply(site, CompareOp::Lt, &[val(0), number.0]), FaultKind::InvalidShape, number.0, ()),
    }
    number.max(site, Len(val(1)))
}

impl<T: Element> Pieces<T> {
    /// How many there are.
    pub fn count(self) -> Val<i64> {
        self.cut.count.0
    }

    /// The piece with this number. One that is out of bounds is an error.
    #[track_caller]
    pub fn get(self, number: impl AnyInteger) -> Pull<T> {
        let (site, count) = (Site::here("get"), self.cut.count.0);
        let number = saturate(site, number);
        site.check(Val::apply(site, CompareOp::InRange, &[number, count]), FaultKind::SliceOutOfBounds, number, count);
        match number.known().zip(count.known()) {
            Some((number, count)) if !(0..count).contains(&number) => self.source.take(0),
            _ => self.piece(site, number),
        }
    }

    fn piece(self, site: Site, number: Val<i64>) -> Pull<T> {
        let Cut { order, count, size, total } = self.cut;
        let (start, step) = self.cut.place(site, number);
        let divides = |by: Val<i64>| total.known().zip(by.known()).is_some_and(|(total, by)| total % by == 0);
        let len = match order {
            Order::Runs if divides(size) => Len(size),
            Order::Runs => total.minus(site, start).min(site, Len(size)),
            Order::Turns if divides(count.0) => total.div_ceil(site, count.0),
            Order::Turns => {
                total.over(site, count.0, calculate(site, calculate(site, count.0, Sub, val(1)), Sub, number))
            }
        };
        self.source.stepped(site, len, start, step)
    }

    /// The array that has an element for each piece.
    #[track_caller]
    pub fn map<U: Lift>(self, f: impl Fn(Pull<T>) -> U + 'static) -> Pull<U::Element> {
        Pull::from_reader(Site::here("map"), self.cut.count, move |site, number| {
            site.flatten(f(self.piece(site, number)).lift())
        })
    }

    /// The arrays that `f` makes of the pieces, laid end to end and still not stored.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let swapped = Device::auto()?.compile(|xs: Vector<i32>| Grid::new().launch(xs.pull().chunks(2).flat_map(Pull::reverse)))?;
    /// assert_eq!(swapped.run(&[1, 2, 3, 4, 5])?.to_vec()?, [2, 1, 4, 3, 5]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map<U: Element>(self, f: impl Fn(Pull<T>) -> Pull<U> + 'static) -> Pull<U> {
        let own = Site::here("flat_map");
        let measure = Measure::trial(own, |number| {
            let piece = self.piece(own, number);
            (f(piece).len, Some(piece.len))
        });
        let cut = measure.cut(own, Order::Runs, self.cut.count, Some(self.cut));
        Pull::from_reader(own, cut.total, move |site, index| {
            // Never literals, so that the piece is measured as it was on trial.
            let [number, within] = [Div, Rem].map(|op| Val::apply(own, op, &[index, cut.size]));
            let mut fields = Vec::new();
            measure.confirm(own, || {
                let piece = self.piece(own, number);
                let result = f(piece);
                fields = result.fields(site, within);
                (result.len, Some(piece.len))
            });
            fields
        })
    }

    /// Lays end to end the arrays that `f` makes of the pieces. Units of a lower level take them side by side, and `L`
    /// itself takes them in turn.
    #[track_caller]
    pub fn concat<L: Level, K: Within<L>, R: IntoPush<K>>(
        self,
        f: impl Fn(&mut K, Pull<T>) -> R + 'static,
    ) -> Push<L, R::Element> {
        self.join(Site::here("concat"), Order::Runs, (), move |level, (), piece| ((), f(level, piece)))
    }

    /// A [`concat`](Self::concat) in which the results take turns, which undoes [`deal`](Pull::deal).
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let transposed = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     Grid::new().launch(xs.pull().chunks(3).interleave(|_: &mut Warp, row| row.pad(3, 0)))
    /// })?;
    /// assert_eq!(transposed.run(&[1, 2, 3, 4, 5])?.to_vec()?, [1, 4, 2, 5, 3, 0]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn interleave<L: Level, K: Within<L>, R: IntoPush<K>>(
        self,
        f: impl Fn(&mut K, Pull<T>) -> R + 'static,
    ) -> Push<L, R::Element> {
        self.join(Site::here("interleave"), Order::Turns, (), move |level, (), piece| ((), f(level, piece)))
    }

    /// A [`concat`](Self::concat) in which one unit takes the pieces in turn, and passes a state from each to the next.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let carried = Device::auto()?.compile(|xs: Vector<i32>| {
    ///     Grid::new().launch(xs.pull().chunks(1024).concat(|_: &mut Block, all| {
    ///         all.chunks(2).scan(val(0), |_, before, pair| (pair.get(0), pair.map(move |x| x + before)))
    ///     }))
    /// })?;
    /// assert_eq!(carried.run(&[10, 1, 20, 2, 30])?.to_vec()?, [10, 1, 30, 12, 50]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn scan<L: Local, S: Value, R: IntoPush<L>>(
        self,
        init: S,
        f: impl Fn(&mut L, S, Pull<T>) -> (S, R) + 'static,
    ) -> Push<L, R::Element> {
        self.join(Site::here("scan"), Order::Runs, init, f)
    }

    fn join<L: Level, K: Local, S: Value, R: IntoPush<K>>(
        self,
        site: Site,
        order: Order,
        init: S,
        f: impl Fn(&mut K, S, Pull<T>) -> (S, R) + 'static,
    ) -> Push<L, R::Element> {
        join(site, (order, self.cut.count, Some(self.cut)), init, move |level, state, number| {
            let piece = self.piece(site, number);
            let (state, result) = f(level, state, piece);
            (state, R::into_push(result, site), Some(piece.len))
        })
    }
}
