//! Staged primitives, and what all of them can do: compare, convert and choose.

mod ascii;
mod float;
mod half;
mod integer;
mod number;
mod operators;

pub(crate) use number::power;

use crate::control::branch;
use crate::host::Results;
use crate::trace::{Handle, Id, Site, Slot, Trace};
use crate::value::Stage;
use crate::{Exp, Lift, Number, Operand, OptionExp, Primitive, Value, val};
use std::{fmt, marker::PhantomData};
use warpfold_ir::signature::ValueType;
use warpfold_ir::{CompareOp, Scalar, ScalarOp};

/// A staged `bool`, `char`, integer or float: a value that the program will compute when it runs.
///
/// It has Rust's operators, with a literal allowed on either side, and most methods of the type that it stands for.
/// Comparisons are methods, such as [`lt`](Self::lt), because Rust's must give a `bool` at once. Integers wrap, shift
/// counts are taken modulo the width, and an integer division by zero is an [`Error`](crate::Error) of the call.
///
/// A value belongs to the closure that made it, and to the closures inside that one. Using it in any other is an
/// [`Error::Escaped`](crate::Error::Escaped), and computing with it where no program is being traced panics.
///
/// ```
/// # use warpfold::prelude::*;
/// let collatz = Device::auto()?.compile(|n: Val<u32>| (n % 2).eq(0).select(n / 2, 3 * n + 1))?;
/// assert_eq!((collatz.run(6)?, collatz.run(3)?), (3, 10));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
// Rust quotes the line of `struct` when it refuses a comparison, and lets us add nothing else to that error.
#[rustfmt::skip]
pub struct Val<T> { // `<` and `==` need `#[staged]` on the function, or `stage!` around the closure
    handle: Handle,
    /// The pointer keeps the handle on the thread whose trace it names.
    element: PhantomData<*const T>,
}

/// [`#[staged]`](macro@crate::staged) code writes these as `as`, `==`, `<` and so on.
///
/// ```
/// # use warpfold::prelude::*;
/// let facts = Device::auto()?.compile(|x: Val<f32>| (x.cast::<u8>(), x.lt(0.0), x.ne(x)))?;
/// assert_eq!(facts.run(300.5)?, (255, false, false));
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Primitive> Val<T> {
    pub(crate) fn literal(value: Scalar) -> Self {
        Self { handle: Handle::Literal(value), element: PhantomData }
    }

    pub(crate) fn from_id(trace: &Trace, id: Id) -> Self {
        Self { handle: trace.handle(id), element: PhantomData }
    }

    pub(crate) fn id(self, trace: &mut Trace) -> Id {
        trace.resolve(self.handle, T::TYPE)
    }

    /// The value, if it is known while tracing.
    pub(crate) fn known(self) -> Option<T> {
        self.literal_value().map(T::from_scalar)
    }

    pub(crate) fn literal_value(self) -> Option<Scalar> {
        if let Handle::Literal(value) = self.handle { Some(value) } else { None }
    }

    pub(crate) fn apply<U: Primitive>(site: Site, op: impl Into<ScalarOp>, operands: &[Self]) -> Val<U> {
        match T::HALF {
            Some(half) => Self::apply_to_halves(half, site, op.into(), operands),
            None => Self::record(site, op.into(), operands),
        }
    }

    /// Applies `op` to the operands as they are stored. It needs no trace if they are literals.
    fn fold<U: Primitive>(site: Site, op: impl Into<ScalarOp>, operands: &[Self]) -> Val<U> {
        match operands.iter().map(|operand| operand.literal_value()).collect::<Option<Vec<_>>>() {
            Some(known) => Val::literal(op.into().eval(&known)),
            None => Self::record(site, op.into(), operands),
        }
    }

    fn record<U: Primitive>(site: Site, op: ScalarOp, operands: &[Self]) -> Val<U> {
        site.record(|trace| {
            let operands: Vec<_> = operands.iter().map(|operand| operand.id(trace)).collect();
            let result = trace.builder.scalar(op, &operands);
            Val::from_id(trace, result)
        })
    }

    /// `self as U`, for any two primitives. The caller answers for a `char` being valid.
    pub(crate) fn convert<U: Primitive>(self, site: Site) -> Val<U> {
        if T::HALF.is_some() || U::HALF.is_some() {
            self.convert_halves(site)
        } else if T::TYPE == U::TYPE {
            self.relabel()
        } else {
            Self::fold(site, ScalarOp::Cast(U::TYPE), &[self])
        }
    }

    /// The same bits, as a primitive that is stored alike.
    fn relabel<U>(self) -> Val<U> {
        Val { handle: self.handle, element: PhantomData }
    }

    /// `self as U`. An integer keeps its low bits, and a float becomes an integer by truncating and saturating, with
    /// NaN giving 0.
    #[track_caller]
    pub fn cast<U: Number>(self) -> Val<U> {
        self.convert(Site::here("cast"))
    }

    /// `self == other`.
    #[track_caller]
    pub fn eq(self, other: impl Operand<T>) -> Val<bool> {
        Self::apply(Site::here("eq"), CompareOp::Eq, &[self, other.lift()])
    }

    /// `self != other`.
    #[track_caller]
    pub fn ne(self, other: impl Operand<T>) -> Val<bool> {
        Self::apply(Site::here("ne"), CompareOp::Ne, &[self, other.lift()])
    }

    /// `self < other`.
    #[track_caller]
    pub fn lt(self, other: impl Operand<T>) -> Val<bool> {
        Self::apply(Site::here("lt"), CompareOp::Lt, &[self, other.lift()])
    }

    /// `self <= other`.
    #[track_caller]
    pub fn le(self, other: impl Operand<T>) -> Val<bool> {
        Self::apply(Site::here("le"), CompareOp::Le, &[self, other.lift()])
    }

    /// `self > other`.
    #[track_caller]
    pub fn gt(self, other: impl Operand<T>) -> Val<bool> {
        Self::apply(Site::here("gt"), CompareOp::Lt, &[other.lift(), self])
    }

    /// `self >= other`.
    #[track_caller]
    pub fn ge(self, other: impl Operand<T>) -> Val<bool> {
        Self::apply(Site::here("ge"), CompareOp::Le, &[other.lift(), self])
    }
}

impl Val<bool> {
    /// `then` if this is true, and `otherwise` if not, for any element.
    ///
    /// Both are evaluated, so this guards neither an index nor a division: [`cond`](crate::cond) does.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let sign = Device::auto()?.compile(|x: Val<i32>| x.lt(0).select('-', '+'))?;
    /// assert_eq!((sign.run(-3)?, sign.run(3)?), ('-', '+'));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn select<U: Lift>(self, then: U, otherwise: impl Operand<U::Element>) -> Exp<U::Element> {
        let (then, otherwise) = (then.lift(), otherwise.lift());
        Site::here("select").record(|trace| {
            let condition = self.id(trace);
            let pairs = trace.flatten(then).into_iter().zip(trace.flatten(otherwise));
            let fields: Vec<_> =
                pairs.map(|(a, b)| trace.builder.scalar(ScalarOp::Select, &[condition, a, b])).collect();
            trace.assemble(&fields)
        })
    }

    /// `self && other()`: unlike with `&`, `other` is evaluated only if this is true.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let divides_12 = Device::auto()?.compile(|n: Val<i32>| n.ne(0).and_then(|| (12 % n).eq(0)))?;
    /// assert_eq!((divides_12.run(4)?, divides_12.run(0)?), (true, false));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn and_then(self, other: impl FnOnce() -> Self) -> Self {
        branch(Site::here("and_then"), self, other, || val(false))
    }

    /// `self || other()`: unlike with `|`, `other` is evaluated only if this is false.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let is_blank = Device::auto()?.compile(|line: Vector<u8>| line.is_empty().or_else(|| line.get(0).eq(b'#')))?;
    /// assert_eq!((is_blank.run(b"")?, is_blank.run(b"x")?), (true, false));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        branch(Site::here("or_else"), self, || val(true), other)
    }
}

impl Val<char> {
    /// The character with this code, or `None` for a surrogate or a code above `char::MAX`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let decode = Device::auto()?.compile(|code: Val<u32>| Val::from_u32(code))?;
    /// assert_eq!((decode.run(97)?, decode.run(0xd800)?), (Some('a'), None));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn from_u32(code: Val<u32>) -> OptionExp<char> {
        let valid = code.lt(0xD800) | (code.gt(0xDFFF) & code.le(u32::from(char::MAX)));
        // Even the payload of a `None` is downloaded as a `char`.
        valid.then_some(valid.select(code, 0).convert::<char>(Site::here("from_u32")))
    }
}

impl From<Val<u8>> for Val<char> {
    #[track_caller]
    fn from(byte: Val<u8>) -> Self {
        byte.convert(Site::here("from"))
    }
}

impl<T: Primitive> fmt::Debug for Val<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::message::debug(*self, f).unwrap_or_else(|| write!(f, "Val<{}>", std::any::type_name::<T>()))
    }
}

impl<T: Primitive> Lift for Val<T> {
    type Element = T;

    fn lift(self) -> Self {
        self
    }
}

impl<T: Primitive> Stage for Val<T> {
    type Staged = Self;

    fn stage(value: Self) -> Self {
        value
    }
}

impl<T: Primitive> Value for Val<T> {
    type Output = T;

    fn value_type() -> ValueType {
        T::layout().value_type()
    }

    fn push_slots(slots: &mut Vec<Slot>) {
        slots.push(Slot::Scalar(T::TYPE));
    }

    fn push_ids(value: Self, trace: &mut Trace, ids: &mut Vec<Id>) {
        ids.push(value.id(trace));
    }

    fn take_ids(trace: &mut Trace, ids: &mut &[Id]) -> Self {
        Self::from_id(trace, *ids.split_off_first().expect("there is a value for each slot"))
    }

    fn take_output(results: &mut Results) -> T {
        T::from_scalar(results.scalar())
    }
}
