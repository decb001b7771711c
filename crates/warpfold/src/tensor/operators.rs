//! Rust's operators on tensors, element by element, with a scalar allowed on either side.

use crate::trace::Site;
use crate::{AnyInteger, Element, Integer, Lift, Number, Tensor, Val, bf16, f16, val};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};
use std::ops::{AddAssign, DivAssign, MulAssign, RemAssign, SubAssign};
use std::ops::{BitAndAssign, BitOrAssign, BitXorAssign, ShlAssign, ShrAssign};
use warpfold_ir::{BinaryOp, UnaryOp};

/// An operator between two operands of type `$T`, of which one or both are tensors.
macro_rules! operator {
    ([$($generics:tt)*] $T:ty; $symbol:literal, $op:ident, $Op:ident $method:ident) => {
        impl<$($generics)* const D: usize> $Op for Tensor<$T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                let site = Site::here($symbol);
                self.zip_at(site, other).map_at(site, |(left, right)| left.binary(site, BinaryOp::$op, right))
            }
        }

        impl<$($generics)* R: Lift<Element = $T>, const D: usize> $Op<R> for Tensor<$T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                let site = Site::here($symbol);
                self.map_at(site, |left| left.binary(site, BinaryOp::$op, other.lift()))
            }
        }

        impl<$($generics)* const D: usize> $Op<Tensor<$T, D>> for Val<$T> {
            type Output = Tensor<$T, D>;

            #[track_caller]
            fn $method(self, other: Tensor<$T, D>) -> Tensor<$T, D> {
                let site = Site::here($symbol);
                other.map_at(site, |right| self.binary(site, BinaryOp::$op, right))
            }
        }
    };
}

macro_rules! assigning {
    ($Op:ident $method:ident, $Assign:ident $assign:ident) => {
        impl<T: Element, R, const D: usize> $Assign<R> for Tensor<T, D>
        where
            Self: $Op<R, Output = Self>,
        {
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
        impl<const D: usize> $Op<Tensor<$T, D>> for $T {
            type Output = Tensor<$T, D>;

            #[track_caller]
            fn $method(self, other: Tensor<$T, D>) -> Tensor<$T, D> {
                $Op::$method(val(self), other)
            }
        }
    )*};
}

macro_rules! arithmetic {
    ($($symbol:literal, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        operator!([T: Number,] T; $symbol, $Op, $Op $method);
        assigning!($Op $method, $Assign $assign);
        host_on_the_left!($Op $method: i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64);
    )*};
}

macro_rules! bitwise {
    ($($symbol:literal, $op:ident, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        operator!([T: Integer,] T; $symbol, $op, $Op $method);
        operator!([] bool; $symbol, $op, $Op $method);
        assigning!($Op $method, $Assign $assign);
        host_on_the_left!($Op $method: bool i8 i16 i32 i64 u8 u16 u32 u64);
    )*};
}

/// A count may be an integer of any type.
macro_rules! shifts {
    ($($symbol:literal, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        impl<T: Integer, C: Integer, const D: usize> $Op<Tensor<C, D>> for Tensor<T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, counts: Tensor<C, D>) -> Self {
                let site = Site::here($symbol);
                let shift = |(bits, count): (Val<T>, Val<C>)| bits.binary(site, BinaryOp::$Op, count.convert(site));
                self.zip_at(site, counts).map_at(site, shift)
            }
        }

        impl<T: Integer, R: AnyInteger, const D: usize> $Op<R> for Tensor<T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, count: R) -> Self {
                let site = Site::here($symbol);
                self.map_at(site, |bits| bits.binary(site, BinaryOp::$Op, R::staged(count).convert(site)))
            }
        }

        impl<T: Integer, C: Integer, const D: usize> $Op<Tensor<C, D>> for Val<T> {
            type Output = Tensor<T, D>;

            #[track_caller]
            fn $method(self, counts: Tensor<C, D>) -> Tensor<T, D> {
                let site = Site::here($symbol);
                counts.map_at(site, |count| self.binary(site, BinaryOp::$Op, count.convert(site)))
            }
        }

        assigning!($Op $method, $Assign $assign);
        host_on_the_left!($Op $method: i8 i16 i32 i64 u8 u16 u32 u64);
    )*};
}

macro_rules! unary {
    ($([$($generics:tt)*] $T:ty: $symbol:literal, $Op:ident $method:ident;)*) => {$(
        impl<$($generics)* const D: usize> $Op for Tensor<$T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self) -> Self {
                let site = Site::here($symbol);
                self.map_at(site, |element| Val::apply::<$T>(site, UnaryOp::$Op, &[element]))
            }
        }
    )*};
}

arithmetic! {
    "+", Add add, AddAssign add_assign;
    "-", Sub sub, SubAssign sub_assign;
    "*", Mul mul, MulAssign mul_assign;
    "/", Div div, DivAssign div_assign;
    "%", Rem rem, RemAssign rem_assign;
}

bitwise! {
    "&", And, BitAnd bitand, BitAndAssign bitand_assign;
    "|", Or, BitOr bitor, BitOrAssign bitor_assign;
    "^", Xor, BitXor bitxor, BitXorAssign bitxor_assign;
}

shifts! {
    "<<", Shl shl, ShlAssign shl_assign;
    ">>", Shr shr, ShrAssign shr_assign;
}

unary! {
    [T: Number,] T: "-", Neg neg;
    [T: Integer,] T: "!", Not not;
    [] bool: "!", Not not;
}
