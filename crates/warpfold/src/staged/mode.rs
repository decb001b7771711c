//! Whether a construct is decided on the host or on the device, as a type, so that what a staged one cannot do is a
//! compile error, while the same source on host values is ordinary Rust.

use super::variable::{Exit, Variable};
use super::{Branch, Literal};
use crate::trace::{Id, Site};
use crate::value::Stage;
use crate::{Element, Number, OptionExp, Val, Value, val};
use std::marker::PhantomData;

pub struct Host;
pub struct Staged;

pub trait Mode {
    const IS_STAGED: bool;
    /// Staged if either is.
    type Or<M: Mode>: Mode;
    /// What is left of a borrow: all of it if staged, so that the borrow checker refuses changes, and else nothing.
    type Held<T>;

    fn hold<T>(borrow: T) -> Self::Held<T>;
}

impl Mode for Host {
    const IS_STAGED: bool = false;
    type Or<M: Mode> = M;
    type Held<T> = ();

    fn hold<T>(_: T) {}
}

impl Mode for Staged {
    const IS_STAGED: bool = true;
    type Or<M: Mode> = Self;
    type Held<T> = T;

    fn hold<T>(borrow: T) -> T {
        borrow
    }
}

#[diagnostic::on_unimplemented(
    message = "a condition must be a `bool` or a `Val<bool>`, but this is a `{Self}`",
    note = "compare a number, as in `n != 0`, and reduce a tensor with `any` or `all`"
)]
pub trait Condition {
    type Mode: Mode;

    fn test(condition: Self) -> Val<bool>;
}

#[diagnostic::do_not_recommend]
impl Condition for bool {
    type Mode = Host;

    fn test(condition: Self) -> Val<bool> {
        val(condition)
    }
}

#[diagnostic::do_not_recommend]
impl Condition for Val<bool> {
    type Mode = Staged;

    fn test(condition: Self) -> Self {
        condition
    }
}

#[diagnostic::on_unimplemented(
    message = "a staged branch or loop may change this `{V}`, which is not a staged value",
    label = "its body is traced once, however often it runs",
    note = "if it only reads the variable, or is meant to change it once, declare it with `#[host]`",
    note = "otherwise use a staged type, such as `i64` for `usize`, or loop over `unroll(..)`"
)]
pub trait Threads<V: ?Sized> {
    fn variable(variable: &mut V) -> Option<&mut dyn Variable>;
}

#[diagnostic::do_not_recommend]
impl<V: ?Sized> Threads<V> for Host {
    fn variable(_: &mut V) -> Option<&mut dyn Variable> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<V: Variable> Threads<V> for Staged {
    fn variable(variable: &mut V) -> Option<&mut dyn Variable> {
        Some(variable)
    }
}

#[diagnostic::on_unimplemented(
    message = "a staged branch or loop cannot give a `{A}`",
    note = "it can give elements, tensors, and tuples, arrays and derived structs of them"
)]
pub trait Yields<A> {
    type Output;

    fn output(value: A) -> Self::Output;
    fn ids(value: &A, site: Site) -> Vec<Id>;
    fn merged(branch: &Branch) -> Option<Self::Output>;
}

#[diagnostic::do_not_recommend]
impl<A> Yields<A> for Host {
    type Output = A;

    fn output(value: A) -> A {
        value
    }

    fn ids(_: &A, _: Site) -> Vec<Id> {
        unreachable!("the host decides its branches")
    }

    fn merged(_: &Branch) -> Option<A> {
        unreachable!("the host decides its branches")
    }
}

#[diagnostic::do_not_recommend]
impl<A: Stage + Copy> Yields<A> for Staged {
    type Output = A::Staged;

    fn output(value: A) -> A::Staged {
        A::stage(value)
    }

    fn ids(value: &A, site: Site) -> Vec<Id> {
        site.flatten(A::stage(*value))
    }

    fn merged(branch: &Branch) -> Option<A::Staged> {
        branch.merged()
    }
}

/// How a bare `None` is written. An `Option` of an unknown type could not be staged, as it might hold staged values.
pub trait Nothing<T> {
    type Output;

    fn none() -> Self::Output;
}

impl<T> Nothing<T> for Host {
    type Output = Option<T>;

    fn none() -> Option<T> {
        None
    }
}

impl<T: Element> Nothing<T> for Staged {
    type Output = OptionExp<T>;

    fn none() -> OptionExp<T> {
        val(None::<T>)
    }
}

/// How a literal `L` is written in generic code, where it may have to stand for a `T`.
pub trait Adapts<L, T> {
    type Output;

    fn adapt(literal: L, exact: Literal) -> Self::Output;
}

impl<L> Adapts<L, L> for Host {
    type Output = L;

    fn adapt(literal: L, _: Literal) -> L {
        literal
    }
}

impl<L, T: Number> Adapts<L, T> for Staged {
    type Output = Val<T>;

    #[track_caller]
    fn adapt(_: L, exact: Literal) -> Val<T> {
        exact.stage()
    }
}

#[diagnostic::on_unimplemented(
    message = "this would print once, while tracing, whether or not the program comes this way",
    note = "`debug_print!` prints when the program runs"
)]
pub trait Prints {}

#[diagnostic::do_not_recommend]
impl Prints for Host {}

/// Names a mode, which is inferred from the construct's condition. It may be used before that is met.
pub struct ModeOf<M>(PhantomData<M>);

impl<M> Clone for ModeOf<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for ModeOf<M> {}

impl<M: Mode> ModeOf<M> {
    pub const INFERRED: Self = Self(PhantomData);

    pub fn or<N: Mode>(self, _: ModeOf<N>) -> ModeOf<M::Or<N>> {
        ModeOf::INFERRED
    }

    pub fn same_as(self, _: Self) {}

    pub fn condition<C: Condition<Mode = M>>(self, condition: C) -> Val<bool> {
        C::test(condition)
    }

    pub fn thread<V: ?Sized>(self, variable: &mut V) -> Option<&mut dyn Variable>
    where
        M: Threads<V>,
    {
        M::variable(variable)
    }

    pub fn thread_exit<R>(self, exit: &mut Exit<R>) -> Option<&mut dyn Variable>
    where
        M: Leaves<R>,
    {
        M::exit(exit)
    }

    pub fn hold<T>(self, borrow: T) -> M::Held<T> {
        M::hold(borrow)
    }

    pub fn output<A>(self, value: A) -> <M as Yields<A>>::Output
    where
        M: Yields<A>,
    {
        M::output(value)
    }

    pub fn none<T>(self) -> <M as Nothing<T>>::Output
    where
        M: Nothing<T>,
    {
        M::none()
    }

    #[track_caller]
    pub fn literal<L, T>(self, literal: L, exact: Literal) -> <M as Adapts<L, T>>::Output
    where
        M: Adapts<L, T>,
    {
        M::adapt(literal, exact)
    }

    pub fn prints(self)
    where
        M: Prints,
    {
    }
}

#[diagnostic::on_unimplemented(
    message = "this `return` or `break` depends on a staged condition, so it cannot give a `{R}`",
    note = "it can give only a staged value, such as a `Val`, an `Exp` or a tensor",
    note = "to fail, use `assert!` or `panic!`, or give an `Exp<Option<T>>`"
)]
pub trait Leaves<R> {
    fn exit(exit: &mut Exit<R>) -> Option<&mut dyn Variable>;
}

#[diagnostic::do_not_recommend]
impl<R> Leaves<R> for Host {
    fn exit(_: &mut Exit<R>) -> Option<&mut dyn Variable> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<R: Value> Leaves<R> for Staged {
    fn exit(exit: &mut Exit<R>) -> Option<&mut dyn Variable> {
        Some(exit)
    }
}

/// Ends what [`ModeOf::hold`] began.
pub fn release<T>(_: T) {}
