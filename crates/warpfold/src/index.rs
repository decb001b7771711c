//! The forms in which indices, shapes and ranges may be written.

use crate::seal::Seal;
use crate::trace::{Id, Site, Trace};
use crate::{Element, Exp, Integer, OptionExp, Val, Value, val};
use std::ops::Range;
use warpfold_ir::{BinaryOp, ScalarType};

/// An integer of any type, staged or not, `usize` and `isize` included. This trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer, staged or otherwise")]
pub trait AnyInteger: Copy {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The type that it is staged as.
    #[doc(hidden)]
    type Staged: Integer;

    #[doc(hidden)]
    fn staged(integer: Self) -> Val<Self::Staged>;
}

#[diagnostic::do_not_recommend]
impl<T: Integer> AnyInteger for T {
    const SEAL: Seal = Seal;

    type Staged = T;

    fn staged(integer: T) -> Val<T> {
        val(integer)
    }
}

impl<T: Integer> AnyInteger for Val<T> {
    const SEAL: Seal = Seal;

    type Staged = T;

    fn staged(integer: Self) -> Self {
        integer
    }
}

impl AnyInteger for usize {
    const SEAL: Seal = Seal;

    type Staged = u64;

    fn staged(integer: usize) -> Val<u64> {
        val(integer as u64)
    }
}

impl AnyInteger for isize {
    const SEAL: Seal = Seal;

    type Staged = i64;

    fn staged(integer: isize) -> Val<i64> {
        val(integer as i64)
    }
}

/// The integer in its own type, so that an error reports what the user wrote. A literal that fits becomes an `i64`.
fn coordinate<I: AnyInteger>(integer: I, trace: &mut Trace) -> Id {
    match literal(integer) {
        Some(known) => trace.literal(known),
        None => I::staged(integer).id(trace),
    }
}

fn literal<I: AnyInteger>(integer: I) -> Option<i64> {
    I::staged(integer).literal_value()?.int().try_into().ok()
}

/// The nearest `i64`, so that a huge count stays huge. A literal stays a literal.
pub(crate) fn saturate<I: AnyInteger>(site: Site, integer: I) -> Val<i64> {
    let staged = I::staged(integer);
    if let Some(known) = staged.literal_value() {
        return val(known.int().min(i64::MAX.into()) as i64);
    }
    site.record(|trace| {
        let id = staged.id(trace);
        let wide = saturate_id(trace, id);
        Val::from_id(trace, wide)
    })
}

pub(crate) fn saturate_id(trace: &mut Trace, mut id: Id) -> Id {
    if trace.builder.types.element(id) == ScalarType::U64 {
        let most = trace.literal(i64::MAX as u64);
        id = trace.builder.scalar(BinaryOp::Min, &[id, most]);
    }
    trace.builder.cast(id, ScalarType::I64)
}

/// An index into `D` axes, or their extents: an array or a tuple of `D` integers, or a lone integer for one axis. This
/// trait is sealed.
///
/// The integers are of any type, staged or not. A tuple can mix them, as in `m.get((i, 0))`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index or a shape of rank {D}",
    note = "give one integer for each axis, in an array or a tuple"
)]
pub trait Coordinates<const D: usize>: Copy {
    /// An index into this shape, written in the same form: `i`, `[i, j]` or `(i, j)`, of `Val<i64>`.
    type Index: Value + Coordinates<D>;

    #[doc(hidden)]
    fn axis_ids(coordinates: Self, trace: &mut Trace) -> Vec<Id>;

    /// The coordinates that are literals, and fit an `i64`.
    #[doc(hidden)]
    fn literals(coordinates: Self) -> [Option<i64>; D];
}

#[diagnostic::do_not_recommend]
impl<I: AnyInteger> Coordinates<1> for I {
    type Index = Val<i64>;

    fn axis_ids(integer: I, trace: &mut Trace) -> Vec<Id> {
        vec![coordinate(integer, trace)]
    }

    fn literals(integer: I) -> [Option<i64>; 1] {
        [literal(integer)]
    }
}

impl<I: AnyInteger, const D: usize> Coordinates<D> for [I; D] {
    type Index = [Val<i64>; D];

    fn axis_ids(integers: Self, trace: &mut Trace) -> Vec<Id> {
        integers.map(|integer| coordinate(integer, trace)).into()
    }

    fn literals(integers: Self) -> [Option<i64>; D] {
        integers.map(literal)
    }
}

macro_rules! tuple_coordinates {
    (@index $I:ident) => { Val<i64> };
    ($($rank:literal: $($I:ident $axis:tt)*;)*) => {$(
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($I: AnyInteger),*> Coordinates<$rank> for ($($I,)*) {
            type Index = ($(tuple_coordinates!(@index $I),)*);

            fn axis_ids(integers: Self, trace: &mut Trace) -> Vec<Id> {
                vec![$(coordinate(integers.$axis, trace)),*]
            }

            fn literals(integers: Self) -> [Option<i64>; $rank] {
                [$(literal(integers.$axis)),*]
            }
        }
    )*};
}

tuple_coordinates! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}

/// Where a scatter sends an element: [`Coordinates`], or an option of them, whose `None` drops the element. This trait
/// is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an index of rank {D}, nor an option of one")]
pub trait ScatterIndex<const D: usize>: Copy {
    /// The index, and the condition under which it counts.
    #[doc(hidden)]
    fn target_ids(index: Self, trace: &mut Trace) -> (Vec<Id>, Option<Id>);
}

#[diagnostic::do_not_recommend]
impl<C: Coordinates<D>, const D: usize> ScatterIndex<D> for C {
    fn target_ids(index: C, trace: &mut Trace) -> (Vec<Id>, Option<Id>) {
        (C::axis_ids(index, trace), None)
    }
}

impl<I: Element, const D: usize> ScatterIndex<D> for OptionExp<I>
where
    Exp<I>: Coordinates<D>,
{
    fn target_ids(index: Self, trace: &mut Trace) -> (Vec<Id>, Option<Id>) {
        (Coordinates::axis_ids(index.payload, trace), Some(index.is_some.id(trace)))
    }
}

/// A run of consecutive `i64`s: a range such as `1..10`, a [`span`], or a lone count `n`, which starts from 0. This
/// trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a range of integers nor a count")]
pub trait Span {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The first number, unless it is 0, and how many there are. Only a lone count can be negative.
    #[doc(hidden)]
    #[track_caller]
    fn start_and_count(span: Self) -> (Option<Val<i64>>, Val<i64>);
}

#[diagnostic::do_not_recommend]
impl<I: AnyInteger> Span for I {
    const SEAL: Seal = Seal;

    fn start_and_count(count: I) -> (Option<Val<i64>>, Val<i64>) {
        (None, saturate(Site::here("span"), count))
    }
}

impl<I: AnyInteger> Span for Range<I> {
    const SEAL: Seal = Seal;

    fn start_and_count(range: Self) -> (Option<Val<i64>>, Val<i64>) {
        let Range { start, end } = span(range.start, range.end);
        let end = end.max(start);
        if start.known() == Some(0) { (None, end) } else { (Some(start), end - start) }
    }
}

/// `start..end`, for bounds that Rust's range syntax cannot mix, such as a literal and a staged value. Both
/// become `i64`s, and a larger one counts as `i64::MAX`.
///
/// ```
/// # use warpfold::prelude::*;
/// let inner = Device::auto()?.compile(|xs: Vector<i32>| xs.slice(span(1, xs.len() - 1)))?;
/// assert_eq!(inner.run(&[1, 2, 3, 4])?.to_vec()?, [2, 3]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[track_caller]
pub fn span(start: impl AnyInteger, end: impl AnyInteger) -> Range<Val<i64>> {
    let site = Site::here("span");
    saturate(site, start)..saturate(site, end)
}
