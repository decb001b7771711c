//! Atomics on mutable arrays.

use super::{Level, Mutable, Thread};
use crate::{AnyInteger, Integer, Number, Operand, Val, trace::Site};
use warpfold_ir::{BinaryOp, graph::Action};

/// A type that has atomics: the integers and floats of 32 and 64 bits. Floats have only
/// [`load`](Mutable::load) and [`fetch_add`](Mutable::fetch_add).
///
/// An atomic is relaxed: it orders no other access. Threads take their turns in any order, and one at a time on some
/// devices, so none may wait for another. A GPU's `f32` addition to global memory flushes subnormals to zero.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomics",
    note = "`i32`, `u32`, `i64`, `u64`, `f32` and `f64` have"
)]
pub trait Atomic: Number + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! atomic {
    ($($T:ty)*) => {$(
        impl sealed::Sealed for $T {}
        impl Atomic for $T {}
    )*};
}

atomic!(i32 u32 i64 u64 f32 f64);

macro_rules! fetch {
    ($($(#[$doc:meta])* $name:ident $action:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self, _thread: &Thread, index: impl AnyInteger, value: impl Operand<T>) -> Val<T> {
            let site = Site::here(stringify!($name));
            site.assemble(&self.checked(site, $action, index, &[value.lift()]))
        }
    )*};
}

impl<L: Level, T: Atomic> Mutable<L, T> {
    /// The element at `index`, which other threads may be changing with atomics.
    #[track_caller]
    pub fn load(self, _thread: &Thread, index: impl AnyInteger) -> Val<T> {
        let site = Site::here("load");
        site.assemble(&self.checked(site, Action::Read { is_atomic: true }, index, &[]))
    }

    fetch! {
        /// Adds `value` to the element at `index`, and gives what that was.
        fetch_add Action::Combine(BinaryOp::Add);
    }
}

impl<L: Level, T: Atomic + Integer> Mutable<L, T> {
    fetch! {
        /// Keeps the smaller of `value` and the element at `index`, and gives what that was.
        fetch_min Action::Combine(BinaryOp::Min);
        /// Keeps the larger of `value` and the element at `index`, and gives what that was.
        fetch_max Action::Combine(BinaryOp::Max);
        /// Clears the bits of the element at `index` that `value` lacks, and gives what that was.
        fetch_and Action::Combine(BinaryOp::And);
        /// Sets the bits of `value` in the element at `index`, and gives what that was.
        fetch_or Action::Combine(BinaryOp::Or);
        /// Flips the bits of `value` in the element at `index`, and gives what that was.
        fetch_xor Action::Combine(BinaryOp::Xor);
        /// Stores `value` at `index`, and gives what was there.
        swap Action::Exchange;
    }

    /// Stores `value` at `index` if `expected` is there, and gives what was there.
    #[track_caller]
    pub fn compare_exchange(
        self,
        _thread: &Thread,
        index: impl AnyInteger,
        expected: impl Operand<T>,
        value: impl Operand<T>,
    ) -> Val<T> {
        let site = Site::here("compare_exchange");
        site.assemble(&self.checked(site, Action::CompareExchange, index, &[value.lift(), expected.lift()]))
    }
}
