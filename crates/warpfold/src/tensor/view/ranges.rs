//! The forms in which a slice may be written, and the check that turns each into a run of indices.

use super::Axes;
use crate::index::saturate;
use crate::trace::Site;
use crate::{AnyInteger, Val, val};
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use warpfold_ir::{BinaryOp, CompareOp, FaultKind};

/// What a slice takes of one axis: `count` indices from `first`, `step` apart. All are in bounds.
#[derive(Clone, Copy)]
pub struct Cut {
    pub(crate) first: Val<i64>,
    pub(crate) step: Val<i64>,
    /// `None` if the axis is fixed at `first`, and dropped.
    pub(crate) count: Option<Val<i64>>,
}

impl Cut {
    pub(super) fn run(first: Val<i64>, count: Val<i64>) -> Self {
        Self { first, step: val(1), count: Some(count) }
    }

    fn checked(site: Site, (start, end): Bounds, step: Val<i64>, extent: Val<i64>) -> Self {
        let (start, end) = (start.unwrap_or(val(0)), end.unwrap_or(extent));
        let holds = start.ge(0) & start.le(end) & end.le(extent) & step.ne(0);
        site.check(holds, FaultKind::InvalidSlice, (start, end, step), extent);
        let (len, stride) = ((end - start).cast::<u64>(), step.unsigned_abs());
        let count = match step.known() {
            Some(1 | -1) => end - start,
            _ => Val::apply::<u64>(site, BinaryOp::Div, &[len + stride - 1, stride]).cast(),
        };
        Self { first: step.lt(0).select(end - 1, start), step, count: Some(count) }
    }

    /// The shape of the slice, whose rank `E` is the number of axes that are kept.
    pub(crate) fn shape<const E: usize>(cuts: &[Self]) -> Axes<E> {
        let mut counts = cuts.iter().filter_map(|cut| cut.count);
        std::array::from_fn(|_| counts.next().expect("the slice has this rank"))
    }

    /// Where the slice's element at `index` lies in the whole.
    pub(crate) fn locate<const D: usize>(cuts: &[Self; D], index: &[Val<i64>]) -> Axes<D> {
        let mut index = index.iter();
        cuts.map(|cut| match cut.count.and_then(|_| index.next()) {
            Some(&at) => cut.first + at * cut.step,
            None => cut.first,
        })
    }
}

/// A start and an end, where they are given.
type Bounds = (Option<Val<i64>>, Option<Val<i64>>);

/// A range on one axis: `a..b`, `a..=b`, `a..`, `..b`, `..=b`, `..` or a [`span`](crate::span), of any integers. This
/// trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a range of integers")]
pub trait AxisRange {
    #[doc(hidden)]
    fn bounds(range: Self, site: Site) -> Bounds;
}

/// A range with a step, as [`strided`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct Strided<R, I> {
    range: R,
    step: I,
}

/// Every `step`-th index of `range`, for a [`slice`](crate::Tensor::slice).
///
/// As in ndarray, a negative step goes through the same range backwards, from its last index. A step of zero is an
/// [`Error::InvalidSlice`](crate::Error::InvalidSlice).
///
/// ```
/// # use warpfold::prelude::*;
/// let picks = Device::auto()?.compile(|xs: Vector<i32>| (xs.slice(strided(1.., 2)), xs.slice(strided(.., -3))))?;
/// let (odd, backwards) = picks.run(&[0, 1, 2, 3, 4])?;
/// assert_eq!((odd.to_vec()?, backwards.to_vec()?), (vec![1, 3], vec![4, 1]));
/// # Ok::<(), warpfold::Error>(())
/// ```
pub fn strided<R: AxisRange, I: AnyInteger>(range: R, step: I) -> Strided<R, I> {
    Strided { range, step }
}

/// A number of axes, as a type, so that the compiler can count those that a slice keeps.
pub struct Rank<const N: usize>;

pub trait Count {
    type Next: Count;
}

macro_rules! count {
    ($($rank:literal $next:literal,)*) => {$(
        impl Count for Rank<$rank> {
            type Next = Rank<$next>;
        }
    )*};
}

// No slice has more than six parts, so the last is never counted past.
count!(0 1, 1 2, 2 3, 3 4, 4 5, 5 6, 6 6,);

pub trait Is<const N: usize> {}

impl<const N: usize> Is<N> for Rank<N> {}

/// What a slice takes of one axis: an [`AxisRange`], a [`strided`] one, or an integer, which drops the axis. This trait
/// is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither an integer nor a range of integers")]
pub trait AxisSlice {
    /// `C`, and one more if this keeps its axis.
    #[doc(hidden)]
    type Kept<C: Count>: Count;

    #[doc(hidden)]
    fn cut(slice: Self, site: Site, extent: Val<i64>) -> Cut;
}

#[diagnostic::do_not_recommend]
impl<I: AnyInteger> AxisSlice for I {
    type Kept<C: Count> = C;

    fn cut(index: I, site: Site, extent: Val<i64>) -> Cut {
        let first = saturate(site, index);
        let holds = Val::apply(site, CompareOp::InRange, &[first, extent]);
        site.check(holds, FaultKind::SliceOutOfBounds, I::staged(index), extent);
        Cut { first, step: val(1), count: None }
    }
}

impl<R: AxisRange, I: AnyInteger> AxisSlice for Strided<R, I> {
    type Kept<C: Count> = C::Next;

    fn cut(Self { range, step }: Self, site: Site, extent: Val<i64>) -> Cut {
        Cut::checked(site, R::bounds(range, site), saturate(site, step), extent)
    }
}

macro_rules! ranges {
    ($([$($I:ident)?] $Range:ty: |$range:pat_param, $wide:pat_param| $bounds:expr;)*) => {$(
        impl<$($I: AnyInteger)?> AxisRange for $Range {
            #[allow(unused_variables, reason = "the full range")]
            fn bounds($range: Self, site: Site) -> Bounds {
                $(let $wide = |bound: $I| saturate(site, bound);)?
                $bounds
            }
        }

        impl<$($I: AnyInteger)?> AxisSlice for $Range {
            type Kept<C: Count> = C::Next;

            fn cut(range: Self, site: Site, extent: Val<i64>) -> Cut {
                Cut::checked(site, Self::bounds(range, site), val(1), extent)
            }
        }
    )*};
}

ranges! {
    [I] Range<I>: |range, wide| (Some(wide(range.start)), Some(wide(range.end)));
    [I] RangeInclusive<I>: |range, wide| (Some(wide(*range.start())), Some(wide(*range.end()).saturating_add(1)));
    [I] RangeFrom<I>: |range, wide| (Some(wide(range.start)), None);
    [I] RangeTo<I>: |range, wide| (None, Some(wide(range.end)));
    [I] RangeToInclusive<I>: |range, wide| (None, Some(wide(range.end).saturating_add(1)));
    [] RangeFull: |_, _| (None, None);
}

/// A slice of `D` axes that keeps `E` of them: a tuple with an [`AxisSlice`] for each axis, an array of ranges, or a
/// lone [`AxisSlice`] for one axis. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a slice of rank {D}",
    note = "give a range or an integer for each axis, in a tuple"
)]
pub trait Slices<const D: usize, const E: usize> {
    /// Checks the slice against `shape`.
    #[doc(hidden)]
    fn cuts(slices: Self, site: Site, shape: Axes<D>) -> [Cut; D];
}

#[diagnostic::do_not_recommend]
impl<A: AxisSlice<Kept<Rank<0>>: Is<E>>, const E: usize> Slices<1, E> for A {
    fn cuts(slice: A, site: Site, [extent]: Axes<1>) -> [Cut; 1] {
        [A::cut(slice, site, extent)]
    }
}

impl<A: AxisSlice<Kept<Rank<0>> = Rank<1>>, const D: usize> Slices<D, D> for [A; D] {
    fn cuts(slices: Self, site: Site, shape: Axes<D>) -> [Cut; D] {
        let mut extents = shape.into_iter();
        slices.map(|slice| A::cut(slice, site, extents.next().expect("there is an extent for each axis")))
    }
}

macro_rules! tuple_slices {
    (@kept) => { Rank<0> };
    (@kept $A:ident $($rest:ident)*) => { $A::Kept<tuple_slices!(@kept $($rest)*)> };
    ($($rank:literal: $($A:ident $axis:tt)*;)*) => {$(
        impl<$($A: AxisSlice,)* const KEPT: usize> Slices<$rank, KEPT> for ($($A,)*)
        where
            tuple_slices!(@kept $($A)*): Is<KEPT>,
        {
            fn cuts(slices: Self, site: Site, shape: Axes<$rank>) -> [Cut; $rank] {
                [$($A::cut(slices.$axis, site, shape[$axis])),*]
            }
        }
    )*};
}

tuple_slices! {
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}
