//! The Box-Muller transform. Its logarithm and its sine are series, since devices agree to the bit only on arithmetic.

use crate::{Float, Integer, Val, lit};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI};

/// A normal `f32` or `f64` from two random integers as wide as `T`, an unsigned and a signed one, converted to `T`.
pub(super) fn from_bits<T: Float>(radius: Val<T>, angle: Val<T>) -> Val<T> {
    let unit = lit::<T>(1.0 / (1u128 << T::Bits::BITS) as f64);
    (ln((radius + lit(0.5)) * unit) * lit(-2.0)).sqrt() * sin_pi(angle * unit)
}

/// For a positive normal number. With `x = 2^e m` and `s = (m - 1) / (m + 1)`, it is `e ln 2 + 2 atanh s`.
fn ln<T: Float>(x: Val<T>) -> Val<T> {
    let (fraction_bits, bias, terms) = if T::Bits::BITS == 32 { (23, 127, 5) } else { (52, 1023, 11) };
    let [one, least] = [1.0, FRAC_1_SQRT_2].map(|number| lit::<T>(number).to_bits());
    // The exponent steps at √½, so that `s` is small.
    let exponent = (x.to_bits() + (one - least)) >> fraction_bits;
    let m = Val::<T>::from_bits(x.to_bits() + one - (exponent << fraction_bits));
    let s = (m - T::ONE) / (m + T::ONE);
    let rest = odd_series(s, (0..terms).map(|term| 2.0 / f64::from(2 * term + 1)).collect());
    (exponent.cast::<i32>() - bias).cast::<T>().mul_add(lit::<T>(LN_2), rest)
}

/// `sin(πx)`, for `x` from -½ to ½.
fn sin_pi<T: Float>(x: Val<T>) -> Val<T> {
    let terms = if T::Bits::BITS == 32 { 7 } else { 11 };
    let coefficient = |term| (1..=term).fold(PI, |before, n| -before * PI * PI / f64::from(2 * n * (2 * n + 1)));
    odd_series(x, (0..terms).map(coefficient).collect())
}

/// The sum of `x`, `x³`, `x⁵` and so on, each times its coefficient.
fn odd_series<T: Float>(x: Val<T>, coefficients: Vec<f64>) -> Val<T> {
    let square = x * x;
    let sum = coefficients.into_iter().rev().map(lit::<T>).reduce(|sum, next| sum.mul_add(square, next));
    x * sum.expect("a series has a term")
}
