//! The functions of complex floats.

use super::ComplexExp;
use crate::{Float, Operand, Val, lit};
use num_complex::Complex;

/// Logarithms, roots and powers take their principal values, with the cut along the negative real axis.
///
/// ```
/// # use warpfold::prelude::*;
/// let root = Device::auto()?.compile(|z: Exp<Complex<f64>>| (z.sqrt(), z.norm()))?;
/// assert_eq!(root.run(Complex::new(-4.0, 0.0))?, (Complex::new(0.0, 2.0), 4.0));
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Float> ComplexExp<T> {
    /// The point on the unit circle at this angle, in radians.
    #[track_caller]
    pub fn cis(angle: impl Operand<T>) -> Self {
        let (sin, cos) = angle.lift().sin_cos();
        Self::new(cos, sin)
    }

    /// The number with this [`norm`](Self::norm) and this [`arg`](Self::arg).
    #[track_caller]
    pub fn from_polar(norm: impl Operand<T>, angle: impl Operand<T>) -> Self {
        Self::cis(angle).scale(norm)
    }

    /// The [`norm`](Self::norm) and the [`arg`](Self::arg).
    #[track_caller]
    pub fn to_polar(self) -> (Val<T>, Val<T>) {
        (self.norm(), self.arg())
    }

    /// The distance from zero, with no overflow on the way.
    #[track_caller]
    pub fn norm(self) -> Val<T> {
        self.re.hypot(self.im)
    }

    /// The angle from the positive real axis, in radians from -π to π.
    #[track_caller]
    pub fn arg(self) -> Val<T> {
        self.im.atan2(self.re)
    }

    /// e to the power of this.
    #[track_caller]
    pub fn exp(self) -> Self {
        // An infinite norm must not spoil a real number, nor an undefined angle a norm of zero.
        let is_zero = self.re.eq(T::NEG_INFINITY) & !self.im.is_finite();
        let turned = Self::from_polar(self.re.exp(), is_zero.select(T::ZERO, self.im));
        Self::new(turned.re, self.im.eq(T::ZERO).select(self.im, turned.im))
    }

    /// The natural logarithm.
    #[track_caller]
    pub fn ln(self) -> Self {
        Self::new(self.norm().ln(), self.arg())
    }

    /// The square root whose real part is not negative.
    #[track_caller]
    pub fn sqrt(self) -> Self {
        // The larger part comes from a sum that cannot cancel, and the smaller from their product.
        let larger = self.re.abs().midpoint(self.norm()).sqrt();
        let smaller = larger.eq(T::ZERO).select(larger, self.im.abs() / larger * lit(0.5));
        let (re, im) = self.re.lt(T::ZERO).select((smaller, larger), (larger, smaller));
        self.im.is_infinite().select(Self::new(T::INFINITY, self.im), Self::new(re, im.copysign(self.im)))
    }

    /// This to a real power.
    #[track_caller]
    pub fn powf(self, exponent: impl Operand<T>) -> Self {
        Self::from_polar(self.norm().powf(exponent), self.arg() * exponent)
    }

    /// This to a complex power.
    #[track_caller]
    pub fn powc(self, exponent: impl Operand<Complex<T>>) -> Self {
        let exponent = exponent.lift();
        let is_zero = exponent.eq(Complex::new(T::ZERO, T::ZERO));
        is_zero.select(Complex::new(T::ONE, T::ZERO), (exponent * self.ln()).exp())
    }

    /// The sine.
    #[track_caller]
    pub fn sin(self) -> Self {
        Self::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
    }

    /// The cosine.
    #[track_caller]
    pub fn cos(self) -> Self {
        Self::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
    }

    /// The hyperbolic sine.
    #[track_caller]
    pub fn sinh(self) -> Self {
        Self::new(self.re.sinh() * self.im.cos(), self.re.cosh() * self.im.sin())
    }

    /// The hyperbolic cosine.
    #[track_caller]
    pub fn cosh(self) -> Self {
        Self::new(self.re.cosh() * self.im.cos(), self.re.sinh() * self.im.sin())
    }

    /// Whether either part is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Val<bool> {
        self.re.is_nan() | self.im.is_nan()
    }

    /// Whether a part is infinite, and neither is NaN.
    #[track_caller]
    pub fn is_infinite(self) -> Val<bool> {
        !(self.is_nan() | self.is_finite())
    }

    /// Whether both parts are finite.
    #[track_caller]
    pub fn is_finite(self) -> Val<bool> {
        self.re.is_finite() & self.im.is_finite()
    }
}
