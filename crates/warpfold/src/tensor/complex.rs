//! Arithmetic on tensors of complex numbers.
//!
//! No operand is real, and `sum` is a trait's, because either would keep Rust from inferring the element type of a
//! tensor of real numbers from its use.

use crate::seal::Seal;
use crate::trace::Site;
use crate::{ComplexExp, Lift, Number, Tensor, val};
use num_complex::Complex;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The sum of a tensor of complex numbers. This trait is sealed.
pub trait ComplexSum<T: Number>: Copy {
    #[doc(hidden)]
    const SEAL: Seal;

    /// [`Tensor::sum`] of the real parts and of the imaginary parts, in one pass.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let energy = Device::auto()?.compile(|zs: Vector<Complex<f32>>| (zs * zs.map(|z| z.conj())).sum())?;
    /// assert_eq!(energy.run(&[Complex::new(3.0, 4.0), Complex::I])?, Complex::new(26.0, 0.0));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn sum(self) -> ComplexExp<T>;
}

impl<T: Number, const D: usize> ComplexSum<T> for Tensor<Complex<T>, D> {
    const SEAL: Seal = Seal;

    fn sum(self) -> ComplexExp<T> {
        let site = Site::here("sum");
        if T::HALF.is_some() {
            return self.map_at::<Complex<f32>>(site, ComplexExp::cast).sum().cast();
        }
        self.reduce_with(site, Some(val(Complex::new(T::ZERO, T::ZERO))), true, |a, b| a + b)
    }
}

macro_rules! arithmetic {
    ($($symbol:literal, $Op:ident $method:ident;)*) => {$(
        impl<T: Number, const D: usize> $Op for Tensor<Complex<T>, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                let site = Site::here($symbol);
                self.zip_at(site, other).map_at(site, |(left, right)| $Op::$method(left, right))
            }
        }

        impl<T: Number, R: Lift<Element = Complex<T>>, const D: usize> $Op<R> for Tensor<Complex<T>, D> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                self.map_at(Site::here($symbol), |left| $Op::$method(left, other.lift()))
            }
        }

        arithmetic!(@scalar_on_the_left $symbol, $Op $method: ComplexExp<T>, Complex<T>);
    )*};
    (@scalar_on_the_left $symbol:literal, $Op:ident $method:ident: $($Scalar:ty),*) => {$(
        impl<T: Number, const D: usize> $Op<Tensor<Complex<T>, D>> for $Scalar {
            type Output = Tensor<Complex<T>, D>;

            #[track_caller]
            fn $method(self, other: Self::Output) -> Self::Output {
                other.map_at(Site::here($symbol), |right| $Op::$method(self, right))
            }
        }
    )*};
}

arithmetic! {
    "+", Add add;
    "-", Sub sub;
    "*", Mul mul;
    "/", Div div;
}

impl<T: Number, const D: usize> Neg for Tensor<Complex<T>, D> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.map_at(Site::here("-"), Neg::neg)
    }
}
