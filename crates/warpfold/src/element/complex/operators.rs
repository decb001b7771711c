//! Operators on complex numbers. A real operand is not made complex, which would cost products and spread NaNs.

use super::ComplexExp;
use crate::{Lift, Number, Val, bf16, f16};
use num_complex::Complex;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

/// One impl, whose body sees both operands staged.
macro_rules! operator {
    ([$($generics:tt)*] $T:ty: $Op:ident $method:ident, |$a:ident: $A:ty, $b:ident: $B:ty| $body:expr) => {
        impl<$($generics)*> $Op<$B> for $A {
            type Output = ComplexExp<$T>;

            #[track_caller]
            #[allow(clippy::suspicious_arithmetic_impl, reason = "a complex quotient takes products")]
            fn $method(self, other: $B) -> ComplexExp<$T> {
                let ($a, $b) = (self.lift(), other.lift());
                $body
            }
        }
    };
}

/// The bodies are for two complex operands, for a real one on the right, and for a real one on the left.
macro_rules! arithmetic {
    ($(
        $Op:ident $method:ident, $Assign:ident $assign:ident: |$a:ident, $b:ident| $both:expr, $right:expr, $left:expr;
    )*) => {$(
        operator!([T: Number] T: $Op $method, |$a: ComplexExp<T>, $b: ComplexExp<T>| $both);
        operator!([T: Number] T: $Op $method, |$a: ComplexExp<T>, $b: Val<T>| $right);
        operator!([T: Number] T: $Op $method, |$a: Val<T>, $b: ComplexExp<T>| $left);
        operator!([T: Number] T: $Op $method, |a: ComplexExp<T>, b: T| $Op::$method(a, b));
        operator!([T: Number] T: $Op $method, |a: Complex<T>, b: Val<T>| $Op::$method(a, b));
        arithmetic!(@lifted $Op $method: ComplexExp<T>, Complex<L>; Complex<L>, ComplexExp<T>; Val<T>, Complex<L>;);
        arithmetic!(@host_on_the_left $Op $method: i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64);

        impl<T: Number, R> $Assign<R> for ComplexExp<T>
        where
            Self: $Op<R, Output = Self>,
        {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = $Op::$method(*self, other);
            }
        }
    )*};
    (@lifted $Op:ident $method:ident: $($A:ty, $B:ty;)*) => {
        $(operator!([T: Number, L: Lift<Element = T>] T: $Op $method, |a: $A, b: $B| $Op::$method(a, b));)*
    };
    (@host_on_the_left $Op:ident $method:ident: $($T:ty)*) => {
        $(operator!([] $T: $Op $method, |a: $T, b: ComplexExp<$T>| $Op::$method(a, b));)*
    };
}

arithmetic! {
    Add add, AddAssign add_assign: |a, b|
        ComplexExp::new(a.re + b.re, a.im + b.im),
        ComplexExp::new(a.re + b, a.im),
        ComplexExp::new(a + b.re, b.im);
    Sub sub, SubAssign sub_assign: |a, b|
        ComplexExp::new(a.re - b.re, a.im - b.im),
        ComplexExp::new(a.re - b, a.im),
        ComplexExp::new(a - b.re, -b.im);
    Mul mul, MulAssign mul_assign: |a, b|
        ComplexExp::new(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re),
        a.scale(b),
        b.scale(a);
    Div div, DivAssign div_assign: |a, b|
        (a * b.conj()).unscale(b.norm_sqr()),
        a.unscale(b),
        b.conj().scale(a).unscale(b.norm_sqr());
}

impl<T: Number> Neg for ComplexExp<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}
