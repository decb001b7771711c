//! What `for` walks. Ranges and tensors make a staged loop, and the host walks any other iterator.

use super::mode::{Host, Mode, ModeOf, Staged};
use super::{Loop, Stage};
use crate::index::saturate;
use crate::message::{Message, check};
use crate::trace::{Id, Site};
use crate::{AnyInteger, Element, Exp, Integer, Lines, Tensor, Val, Vector, val};
use std::ops::{Range, RangeFrom, RangeInclusive};

/// Has `for` in [`staged`](macro@crate::staged) code repeat its body for each item while tracing, so that the item is a
/// host value. A range by itself makes one loop of the program.
///
/// ```
/// # use warpfold::prelude::*;
/// let weights = vec![1, 10, 100];
/// let weigh = Device::auto()?.compile(stage!(|digits: Vector<i32>| {
///     let mut number = 0;
///     for k in unroll(0..weights.len()) {
///         number += weights[k] * digits[k];
///     }
///     number
/// }))?;
/// assert_eq!(weigh.run(&[3, 2, 1])?, 123);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub fn unroll<I: IntoIterator>(items: I) -> impl Iterator<Item = I::Item> {
    items.into_iter()
}

pub trait Steps: Sized {
    type Item;

    /// How many items there are, and the one at an index below that.
    fn walk(self, site: Site) -> (Val<i64>, impl Fn(Val<i64>) -> Self::Item);
}

impl<T: Element> Steps for Vector<T> {
    type Item = Exp<T>;

    fn walk(self, site: Site) -> (Val<i64>, impl Fn(Val<i64>) -> Exp<T>) {
        (self.extents(site)[0], move |index| Tensor::read(self, site, [index]))
    }
}

impl<T: Element> Steps for Lines<T, 2, 1> {
    type Item = Vector<T>;

    fn walk(self, site: Site) -> (Val<i64>, impl Fn(Val<i64>) -> Vector<T>) {
        (self.others(site)[0], move |index| self.line(site, [index]))
    }
}

impl<T: Integer> Steps for Range<Val<T>> {
    type Item = Val<T>;

    fn walk(self, site: Site) -> (Val<i64>, impl Fn(Val<i64>) -> Val<T>) {
        Counter::between(site, self.start, self.end, End::Excluded).walk(site)
    }
}

/// Evenly spaced integers.
#[derive(Clone, Copy)]
pub struct Counter<T> {
    first: Val<T>,
    step: Val<i64>,
    /// None are taken if this is negative.
    count: Val<i64>,
}

#[derive(Clone, Copy)]
enum End {
    Excluded,
    Included,
}

impl<T: Integer> Counter<T> {
    fn between(site: Site, first: Val<T>, end: Val<T>, kind: End) -> Self {
        let distance = match (first.literal_value().map(|first| first.int()), kind) {
            (Some(0), End::Excluded) => saturate(site, end),
            // Where it cannot overflow, a plain difference lets the bounds of indices be proved.
            _ if T::BITS < 64 => end.cast::<i64>() - first.cast::<i64>(),
            (Some(0..), _) if T::TYPE.is_signed() => (end.max(first - T::ONE) - first).cast(),
            _ => end.lt(first).select(-1i64, saturate(site, end.abs_diff(first))),
        };
        let count = if let End::Included = kind { distance.min(i64::MAX - 1) + 1 } else { distance };
        Self { first, step: val(1), count }
    }

    fn at(self, index: Val<i64>) -> Val<T> {
        let offset = if self.step.known() == Some(1) { index } else { index * self.step }.cast::<T>();
        if self.first.known() == Some(T::ZERO) { offset } else { self.first + offset }
    }

    pub fn rev(self) -> Self {
        Self { first: self.at(self.count - 1), step: -self.step, count: self.count }
    }

    #[track_caller]
    pub fn step_by(self, step: impl AnyInteger) -> Self {
        let step = saturate(Site::here("step_by"), step);
        check(step.gt(0), Message::new(format_args!("`step_by` needs a positive step")));
        Self { first: self.first, step: self.step * step, count: self.count.max(0).div_ceil(step.max(1)) }
    }
}

impl<T: Integer> Steps for Counter<T> {
    type Item = Val<T>;

    fn walk(self, _: Site) -> (Val<i64>, impl Fn(Val<i64>) -> Val<T>) {
        (self.count, move |index| self.at(index))
    }
}

/// The bounds of a range that `for` walks. It counts in their type if they share an element's, and else in `i64`; the
/// host walks a range of anything but integers.
pub struct Bounds<A, B>(pub Site, pub A, pub B);

impl<T: Integer, A: Stage<Staged = Val<T>>, B: Stage<Staged = Val<T>>> Bounds<A, B> {
    pub fn until(self) -> Counter<T> {
        Counter::between(self.0, A::stage(self.1), B::stage(self.2), End::Excluded)
    }

    pub fn through(self) -> Counter<T> {
        Counter::between(self.0, A::stage(self.1), B::stage(self.2), End::Included)
    }

    pub fn onwards(self) -> Counter<T> {
        Counter { first: A::stage(self.1), step: val(1), count: val(i64::MAX) }
    }
}

pub trait MixedBounds: Sized {
    fn widened(self) -> Bounds<Val<i64>, Val<i64>>;

    fn until(self) -> Counter<i64> {
        self.widened().until()
    }

    fn through(self) -> Counter<i64> {
        self.widened().through()
    }

    fn onwards(self) -> Counter<i64> {
        self.widened().onwards()
    }
}

impl<A: AnyInteger, B: AnyInteger> MixedBounds for Bounds<A, B> {
    fn widened(self) -> Bounds<Val<i64>, Val<i64>> {
        Bounds(self.0, saturate(self.0, self.1), saturate(self.0, self.2))
    }
}

pub trait HostBounds<A> {
    fn until(&self) -> Range<A>;
    fn through(&self) -> RangeInclusive<A>;
    fn onwards(&self) -> RangeFrom<A>;
}

impl<A: Clone> HostBounds<A> for Bounds<A, A> {
    fn until(&self) -> Range<A> {
        self.1.clone()..self.2.clone()
    }

    fn through(&self) -> RangeInclusive<A> {
        self.1.clone()..=self.2.clone()
    }

    fn onwards(&self) -> RangeFrom<A> {
        self.1.clone()..
    }
}

/// What follows `in`. Its own `items` applies if the loop is staged, and otherwise that of [`HostSource`].
pub struct Source<S>(pub Site, pub S);

pub struct Items<M, Next>(ModeOf<M>, Next);

impl<S: Steps> Source<S> {
    pub fn items(self) -> Items<Staged, impl FnMut(&mut Loop) -> Option<S::Item>> {
        let (count, item) = self.1.walk(self.0);
        let count: Id = self.0.flatten(count)[0];
        Items(ModeOf::INFERRED, move |repeated: &mut Loop| repeated.count(count).map(&item))
    }
}

pub trait HostSource<S> {
    fn items(self) -> Items<Host, impl FnMut(&mut Loop) -> Option<S::Item>>
    where
        S: IntoIterator;
}

impl<S> HostSource<S> for Source<S> {
    fn items(self) -> Items<Host, impl FnMut(&mut Loop) -> Option<S::Item>>
    where
        S: IntoIterator,
    {
        let mut items = self.1.into_iter();
        Items(ModeOf::INFERRED, move |_: &mut Loop| items.next())
    }
}

impl<M: Mode, T, Next: FnMut(&mut Loop) -> Option<T>> Items<M, Next> {
    pub fn mode(&self) -> ModeOf<M> {
        self.0
    }

    pub fn next(&mut self, repeated: &mut Loop) -> Option<T> {
        self.1(repeated)
    }
}
