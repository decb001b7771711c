//! Rust's operators on staged primitives, with a literal allowed on either side.

use crate::trace::Site;
use crate::{AnyInteger, Integer, Lift, Number, Primitive, Val, bf16, f16, val};
use std::iter::{Product, Sum};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};
use std::ops::{AddAssign, DivAssign, MulAssign, RemAssign, SubAssign};
use std::ops::{BitAndAssign, BitOrAssign, BitXorAssign, ShlAssign, ShrAssign};
use warpfold_ir::{BinaryOp, UnaryOp};

impl<T: Primitive> Val<T> {
    /// Applies `op`, checking the divisor if it is an integer division.
    pub(crate) fn binary(self, site: Site, op: BinaryOp, other: Self) -> Self {
        if T::IS_FLOAT || !matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            return Self::apply(site, op, &[self, other]);
        }
        site.record(|trace| {
            let (dividend, divisor) = (self.id(trace), other.id(trace));
            let result = trace.builder.divide(op, dividend, divisor, site.origin());
            Self::from_id(trace, result)
        })
    }
}

/// An operator and its assigning form on `Val<$T>`, whose right operand `$stage` turns into another `Val<$T>`.
macro_rules! operator {
    (
        [$($generics:tt)*] $T:ty, $stage:expr;
        $symbol:literal, $op:ident, $Op:ident $method:ident, $Assign:ident $assign:ident
    ) => {
        impl<$($generics)*> $Op<R> for Val<$T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                let site = Site::here($symbol);
                self.binary(site, BinaryOp::$op, $stage(other, site))
            }
        }

        impl<$($generics)*> $Assign<R> for Val<$T> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = $Op::$method(*self, other);
            }
        }
    };
}

/// The orphan rule allows no generic impl with the host value on the left.
macro_rules! host_on_the_left {
    ($Op:ident $method:ident: $($T:ty)*) => {$(
        impl $Op<Val<$T>> for $T {
            type Output = Val<$T>;

            #[track_caller]
            fn $method(self, other: Val<$T>) -> Val<$T> {
                $Op::$method(val(self), other)
            }
        }
    )*};
}

macro_rules! arithmetic {
    ($($symbol:literal, $op:ident, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        operator!(
            [T: Number, R: Lift<Element = T>] T, |other, _| R::lift(other);
            $symbol, $op, $Op $method, $Assign $assign
        );
        host_on_the_left!($Op $method: i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64);
    )*};
}

macro_rules! bitwise {
    ($($symbol:literal, $op:ident, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        operator!(
            [T: Integer, R: Lift<Element = T>] T, |other, _| R::lift(other);
            $symbol, $op, $Op $method, $Assign $assign
        );
        operator!(
            [R: Lift<Element = bool>] bool, |other, _| R::lift(other);
            $symbol, $op, $Op $method, $Assign $assign
        );
        host_on_the_left!($Op $method: bool i8 i16 i32 i64 u8 u16 u32 u64);
    )*};
}

macro_rules! shifts {
    ($($symbol:literal, $op:ident, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        operator!(
            [T: Integer, R: AnyInteger] T, |count, site| R::staged(count).convert(site);
            $symbol, $op, $Op $method, $Assign $assign
        );
        host_on_the_left!($Op $method: i8 i16 i32 i64 u8 u16 u32 u64);
    )*};
}

arithmetic! {
    "+", Add, Add add, AddAssign add_assign;
    "-", Sub, Sub sub, SubAssign sub_assign;
    "*", Mul, Mul mul, MulAssign mul_assign;
    "/", Div, Div div, DivAssign div_assign;
    "%", Rem, Rem rem, RemAssign rem_assign;
}

bitwise! {
    "&", And, BitAnd bitand, BitAndAssign bitand_assign;
    "|", Or, BitOr bitor, BitOrAssign bitor_assign;
    "^", Xor, BitXor bitxor, BitXorAssign bitxor_assign;
}

shifts! {
    "<<", Shl, Shl shl, ShlAssign shl_assign;
    ">>", Shr, Shr shr, ShrAssign shr_assign;
}

macro_rules! totals {
    ($($Total:ident $method:ident = $op:ident from $NEUTRAL:ident;)*) => {$(
        /// Combines the items from the left, while tracing.
        impl<T: Number> $Total for Val<T> {
            #[track_caller]
            fn $method<I: Iterator<Item = Self>>(items: I) -> Self {
                let site = Site::here(stringify!($method));
                items.reduce(|total, item| total.binary(site, BinaryOp::$op, item)).unwrap_or(val(T::$NEUTRAL))
            }
        }

        impl<'a, T: Number> $Total<&'a Self> for Val<T> {
            #[track_caller]
            fn $method<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                $Total::$method(items.copied())
            }
        }
    )*};
}

totals! {
    Sum sum = Add from ZERO;
    Product product = Mul from ONE;
}

impl<T: Number> Neg for Val<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::apply(Site::here("-"), UnaryOp::Neg, &[self])
    }
}

impl<T: Integer> Not for Val<T> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::apply(Site::here("!"), UnaryOp::Not, &[self])
    }
}

impl Not for Val<bool> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::apply(Site::here("!"), UnaryOp::Not, &[self])
    }
}
