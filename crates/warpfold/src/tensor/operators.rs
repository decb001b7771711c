//! Arithmetic on tensors, element by element, with a scalar allowed on either side.

use crate::trace::Site;
use crate::{Element, Lift, Number, Tensor, Val, bf16, f16, val};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};
use warpfold_ir::{BinaryOp, UnaryOp};

macro_rules! arithmetic {
    ($($symbol:literal, $Op:ident $method:ident, $Assign:ident $assign:ident;)*) => {$(
        impl<T: Number, const D: usize> $Op for Tensor<T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                let site = Site::here($symbol);
                self.zip_at(site, other).map_at(site, |(left, right)| left.binary(site, BinaryOp::$Op, right))
            }
        }

        impl<T: Number, R: Lift<Element = T>, const D: usize> $Op<R> for Tensor<T, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                let site = Site::here($symbol);
                self.map_at(site, |left| left.binary(site, BinaryOp::$Op, other.lift()))
            }
        }

        impl<T: Number, const D: usize> $Op<Tensor<T, D>> for Val<T> {
            type Output = Tensor<T, D>;

            #[track_caller]
            fn $method(self, other: Tensor<T, D>) -> Tensor<T, D> {
                let site = Site::here($symbol);
                other.map_at(site, |right| self.binary(site, BinaryOp::$Op, right))
            }
        }

        impl<T: Element, R, const D: usize> $Assign<R> for Tensor<T, D>
        where
            Self: $Op<R, Output = Self>,
        {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = $Op::$method(*self, other);
            }
        }

        host_on_the_left!($Op $method: i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64);
    )*};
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

arithmetic! {
    "+", Add add, AddAssign add_assign;
    "-", Sub sub, SubAssign sub_assign;
    "*", Mul mul, MulAssign mul_assign;
    "/", Div div, DivAssign div_assign;
    "%", Rem rem, RemAssign rem_assign;
}

impl<T: Number, const D: usize> Neg for Tensor<T, D> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        let site = Site::here("-");
        self.map_at(site, |element| Val::apply::<T>(site, UnaryOp::Neg, &[element]))
    }
}
