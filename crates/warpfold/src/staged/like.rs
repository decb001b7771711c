//! Brings an operand into line with its neighbour, if that is staged: literals, assigned values, and range bounds.
//!
//! Throughout, a type's own method applies to staged values, and a trait's method of the same name leaves host values as
//! they are. Rust tries the first before the second.

use super::Stage;
use super::mode::{Host, ModeOf, Staged};
use crate::index::saturate;
use crate::trace::Site;
use crate::{AnyInteger, Float, Number, Tensor, Val, Value, val};
use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};
use warpfold_ir::ScalarType;

/// A literal as each type would read it.
#[derive(Clone, Copy)]
pub enum Literal {
    Integer(i128),
    Float(f32, f64),
}

impl Literal {
    #[track_caller]
    pub(super) fn stage<T: Number>(self) -> Val<T> {
        match self {
            Self::Float(single, _) if T::TYPE == ScalarType::F32 => val(single).cast(),
            Self::Float(_, double) => val(double).cast(),
            Self::Integer(number) => {
                let staged = if number < 0 { val(number as i64).cast::<T>() } else { val(number as u64).cast() };
                let is_integer = val(0.5).cast::<T>().known() == Some(T::ZERO);
                if is_integer && staged.literal_value().is_some_and(|kept| kept.int() != number) {
                    let reason = format!("does not fit in `{}`", std::any::type_name::<T>());
                    Site::here("literal").record(|trace| trace.refuse(format!("{number} {reason}")));
                }
                staged
            }
        }
    }
}

/// Stands for the type `T`.
pub struct Like<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Clone for Like<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Like<T> {}

impl<T: ?Sized> Like<T> {
    pub const TYPE: Self = Self(PhantomData);

    pub fn of(_: &T) -> Self {
        Self::TYPE
    }
}

impl<T> Like<T> {
    pub fn beside(value: T) -> (T, Self) {
        (value, Self::TYPE)
    }
}

/// What arithmetic takes a number beside.
pub trait Numeric {
    type Number: Number;
}

impl<T: Number> Numeric for Val<T> {
    type Number = T;
}

impl<T: Number, const D: usize> Numeric for Tensor<T, D> {
    type Number = T;
}

#[diagnostic::on_unimplemented(
    message = "a float literal cannot be used with a staged `{T}`",
    note = "convert one side with `as`"
)]
pub trait FloatLiteral<T> {}

#[diagnostic::do_not_recommend]
impl<T: Float, L> FloatLiteral<T> for L {}

impl<N: Numeric> Like<N> {
    #[track_caller]
    pub fn integer(self, _: i128, exact: Literal) -> Val<N::Number> {
        exact.stage()
    }

    pub fn float(self, _: impl FloatLiteral<N::Number>, exact: Literal) -> Val<N::Number> {
        exact.stage()
    }

    /// The left side of a shift by this, whose type is its own.
    pub fn shifted<A: Stage>(self, bits: A) -> A::Staged {
        A::stage(bits)
    }
}

pub trait HostNeighbour: Sized {
    fn integer<L>(self, literal: L, _: Literal) -> L {
        literal
    }

    fn float<L>(self, literal: L, _: Literal) -> L {
        literal
    }

    fn shifted<A>(self, bits: A) -> A {
        bits
    }

    fn mode(self) -> ModeOf<Host> {
        ModeOf::INFERRED
    }
}

impl<T: ?Sized> HostNeighbour for Like<T> {}

impl<V: Value> Like<V> {
    pub fn mode(self) -> ModeOf<Staged> {
        ModeOf::INFERRED
    }

    pub fn convert<A: Stage<Staged = V>>(self, value: A) -> V {
        A::stage(value)
    }
}

impl<A: Stage> Like<A> {
    /// The first value of a `mut` variable.
    pub fn variable(self, value: A) -> A::Staged {
        A::stage(value)
    }
}

pub trait HostValue<T>: Sized {
    fn convert(self, value: T) -> T {
        value
    }

    fn variable(self, value: T) -> T {
        value
    }
}

impl<T> HostValue<T> for Like<T> {}

/// A value that `let` gave the type `T`, which may be that of the plain Rust.
pub struct Ascribed<T, A>(pub Like<T>, pub A);

impl<T> Ascribed<T, T> {
    pub fn value(self) -> T {
        self.1
    }
}

pub trait StagedAscribed<T, A> {
    fn value(self) -> T::Staged
    where
        T: Stage,
        A: Stage<Staged = T::Staged>;
}

impl<T, A> StagedAscribed<T, A> for Ascribed<T, A> {
    fn value(self) -> T::Staged
    where
        T: Stage,
        A: Stage<Staged = T::Staged>,
    {
        A::stage(self.1)
    }
}

/// The ends of a range that is a value. If their types differ, both become `i64`s.
pub struct Ends<A, B>(pub Site, pub A, pub B);

impl<A> Ends<A, A> {
    pub fn until(self) -> Range<A> {
        self.1..self.2
    }

    pub fn through(self) -> RangeInclusive<A> {
        self.1..=self.2
    }
}

pub trait MixedEnds {
    fn until(self) -> Range<Val<i64>>;
    fn through(self) -> RangeInclusive<Val<i64>>;
}

impl<A: AnyInteger, B: AnyInteger> MixedEnds for Ends<A, B> {
    fn until(self) -> Range<Val<i64>> {
        saturate(self.0, self.1)..saturate(self.0, self.2)
    }

    fn through(self) -> RangeInclusive<Val<i64>> {
        saturate(self.0, self.1)..=saturate(self.0, self.2)
    }
}
