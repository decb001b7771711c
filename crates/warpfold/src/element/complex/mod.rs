//! `num_complex::Complex` as an element. Its methods are written here as a user could write them.

mod functions;
mod operators;

use super::{Layout, Record};
use crate::derive::support::{element, lift};
use crate::scalar::power;
use crate::{Lift, Number, Operand, Val, cond, val};
use num_complex::Complex;

/// A staged [`Complex<T>`], with the operators and the methods of that type.
///
/// The other operand of `+ - * /` may be real or complex, staged or from the host, and on either side. A `Complex` of
/// staged parts, such as `Complex::new(x, y)`, stands for one of these where an element is wanted. Tensors of complex
/// numbers have those operators too, with each other and with complex scalars, and a [`sum`](crate::ComplexSum::sum).
///
/// ```
/// # use warpfold::prelude::*;
/// let step = Device::auto()?.compile(|zs: Vector<Complex<f32>>, c: Exp<Complex<f32>>| zs.map(|z| z * z + c))?;
/// assert_eq!(step.run(&[Complex::new(1.0, 2.0)], Complex::I)?.to_vec()?, [Complex::new(-3.0, 5.0)]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[must_use]
pub struct ComplexExp<T: Number> {
    /// The real part.
    pub re: Val<T>,
    /// The imaginary part.
    pub im: Val<T>,
}

element! {
    [T: Number,] [] Complex<T> => ComplexExp<T> { re re: T = |z| z.re, im im: T = |z| z.im, }
    (re, im),
    join = Complex { re, im },
    layout = Layout::Struct(Record { name: "Complex", fields: vec![("re", T::layout()), ("im", T::layout())] })
}

lift!([T: Number, L: Lift<Element = T>,] [] Complex<L> => Complex<T>, |z| ComplexExp::new(z.re, z.im));

/// These work on integer parts too.
///
/// ```
/// # use warpfold::prelude::*;
/// let square = Device::auto()?.compile(|x: Val<i32>| ComplexExp::new(x, 1).conj().powu(2))?;
/// assert_eq!(square.run(2)?, Complex::new(3, -4));
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Number> ComplexExp<T> {
    /// The number with these parts, each staged or from the host.
    pub fn new(re: impl Operand<T>, im: impl Operand<T>) -> Self {
        Self { re: re.lift(), im: im.lift() }
    }

    /// The conjugate, `re - i im`.
    #[track_caller]
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// `re² + im²`.
    #[track_caller]
    pub fn norm_sqr(self) -> Val<T> {
        self.re * self.re + self.im * self.im
    }

    /// `|re| + |im|`.
    #[track_caller]
    pub fn l1_norm(self) -> Val<T> {
        self.re.abs() + self.im.abs()
    }

    /// Multiplies by a real number.
    #[track_caller]
    pub fn scale(self, factor: impl Operand<T>) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }

    /// Divides by a real number.
    #[track_caller]
    pub fn unscale(self, divisor: impl Operand<T>) -> Self {
        Self::new(self.re / divisor, self.im / divisor)
    }

    /// One over this. Like division, it goes through [`norm_sqr`](Self::norm_sqr), which may overflow or underflow.
    #[track_caller]
    pub fn inv(self) -> Self {
        self.conj().unscale(self.norm_sqr())
    }

    /// This to a power that is not negative, by squaring and multiplying.
    #[track_caller]
    pub fn powu(self, exponent: impl Operand<u32>) -> Self {
        power(val(Complex::new(T::ONE, T::ZERO)), self, exponent.lift())
    }

    /// This to an integer power.
    #[track_caller]
    pub fn powi(self, exponent: impl Operand<i32>) -> Self {
        let exponent = exponent.lift();
        match exponent.known() {
            Some(known) => if known < 0 { self.inv() } else { self }.powu(known.unsigned_abs()),
            None => cond(exponent.lt(0), || self.inv(), || self).powu(exponent.unsigned_abs()),
        }
    }

    /// Converts both parts, as [`Val::cast`] does.
    #[track_caller]
    pub fn cast<U: Number>(self) -> ComplexExp<U> {
        ComplexExp { re: self.re.cast(), im: self.im.cast() }
    }

    /// `self == other`.
    #[track_caller]
    pub fn eq(self, other: impl Operand<Complex<T>>) -> Val<bool> {
        let other = other.lift();
        self.re.eq(other.re) & self.im.eq(other.im)
    }

    /// `self != other`.
    #[track_caller]
    pub fn ne(self, other: impl Operand<Complex<T>>) -> Val<bool> {
        !self.eq(other)
    }
}
