//! What lets one function serve both `f32` and `f64`: the layout of each, and tricks with their bits.

use crate::{Operand, Val};
use warpfold_ir::{Scalar, ScalarType, UnaryOp};

/// The most terms to evaluate one after another: a longer chain leaves the processor waiting.
const LONGEST_CHAIN: usize = 12;

/// A function fitted once for each precision.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

impl Polynomial {
    pub fn at<'k>(&self, x: Val<'k>) -> Val<'k> {
        let coefficients: Vec<_> = by_type(x, self.single, self.double).iter().map(|&term| x.like(term)).collect();
        if coefficients.len() <= LONGEST_CHAIN {
            return horner(coefficients, x);
        }
        // The high terms matter least, so they can bear the extra rounding of being taken in pairs.
        let (low, high) = coefficients.split_at(LONGEST_CHAIN / 2);
        let pairs = high.chunks(2).map(|pair| horner(pair.to_vec(), x)).collect();
        horner([low, &[horner(pairs, x * x)]].concat(), x)
    }
}

fn horner<'k>(coefficients: Vec<Val<'k>>, x: Val<'k>) -> Val<'k> {
    coefficients.into_iter().rev().reduce(|sum, term| sum.fma(x, term)).expect("a polynomial has a term")
}

/// `single` if `x` is an `f32`, or else `double`.
pub fn by_type<T>(x: Val, single: T, double: T) -> T {
    if x.ty() == ScalarType::F32 { single } else { double }
}

/// The bits of the fraction in the type of `x`.
pub fn fraction_bits(x: Val) -> i32 {
    by_type(x, 23, 52)
}

/// What the exponent's field holds for 1 in the type of `x`.
pub fn bias(x: Val) -> i32 {
    by_type(x, 127, 1023)
}

pub fn bits(x: Val) -> Val {
    x.bitcast(x.ty().unsigned())
}

pub fn abs(x: Val) -> Val {
    x.apply(UnaryOp::Abs)
}

/// The sign of `x`, in place in an integer.
pub fn sign_bit(x: Val) -> Val {
    bits(x) & bits(x.like(-0.0))
}

/// `x`, negated if the top bit of `sign` is set. Its other bits must be clear.
pub fn flip_sign<'k>(x: Val<'k>, sign: Val<'k>) -> Val<'k> {
    (bits(x) ^ sign).bitcast(x.ty())
}

/// `x`, or `limit` if that is less. Unlike `min`, it keeps a NaN.
pub fn at_most(x: Val, limit: f64) -> Val {
    x.gt(limit).select(x.like(limit), x)
}

/// The constant `high + low` as the nearest float of the type of `x`, and what that leaves over.
pub fn split(x: Val, (high, low): (f64, f64)) -> (f64, f64) {
    let rounded = Scalar::from_float(x.ty(), high).float();
    (rounded, high - rounded + low)
}

/// A float that was rounded to a whole number.
pub struct Whole<'k> {
    pub value: Val<'k>,
    /// An integer whose low bits are the number plus the offset that was asked for.
    pub bits: Val<'k>,
}

/// Rounds `x * factor`, which must be below 2^21 (2^50 for `f64`), by adding a number whose ulp is 1.
pub fn nearest_whole<'k>(x: Val<'k>, factor: impl Operand<'k>, offset: i32) -> Whole<'k> {
    let shifter = 1.5 * 2f64.powi(fraction_bits(x)) + f64::from(offset);
    let shifted = x.fma(factor, shifter);
    Whole { value: shifted - shifter, bits: bits(shifted) }
}
