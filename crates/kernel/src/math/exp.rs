//! Exponentials, and the functions made of them. `exp(x)` is `2^n exp(r)`, where `r = x - n ln(2)` is small.

use super::coefficients::{ERF, EXP};
use super::float::{Whole, abs, at_most, bias, by_type, flip_sign, fraction_bits, nearest_whole, sign_bit, split};
use crate::Val;
use std::f64::consts::{LN_2, LOG2_E};

/// `ln(2)` as the sum of two floats.
pub const LN_2_PARTS: (f64, f64) = (LN_2, 2.3190468138462996e-17);

/// `n`, with `offset` added to its bits, and `r`.
fn reduce(x: Val, offset: i32) -> (Whole, Val) {
    let (n, (high, low)) = (nearest_whole(x, LOG2_E, offset), split(x, LN_2_PARTS));
    let r = n.value.fma(-low, n.value.fma(-high, x));
    (n, r)
}

/// `2^n exp(r)`, where the bits of `n` hold twice the bias. Two factors reach subnormals and infinity, rounding once.
fn scaled<'k>(n: Whole<'k>, r: Val<'k>) -> Val<'k> {
    let half = n.bits >> 1;
    let [first, second] = [half, n.bits - half].map(|exponent| (exponent << fraction_bits(r)).bitcast(r.ty()));
    EXP.at(r).fma(r, 1.0).fma(r, 1.0) * first * second
}

/// `power(x)`, which doubles when `x` grows by `octave`, given one that is right only near the range of floats.
fn over_all_floats<'k>(x: Val<'k>, octave: f64, power: impl FnOnce(Val<'k>) -> Val<'k>) -> Val<'k> {
    // Results that vanish are common, and some processors are a hundred times slower when a product underflows.
    let vanishes = x.lt(-f64::from(bias(x) + fraction_bits(x) + 1) * octave);
    let tame = vanishes.select(x.like(0.0), at_most(x, f64::from(bias(x) + 2) * octave));
    vanishes.select(x.like(0.0), power(tame))
}

/// `exp(x + correction)`, for a correction of about an ulp of `x`.
pub fn exp<'k>(x: Val<'k>, correction: Option<Val<'k>>) -> Val<'k> {
    over_all_floats(x, LN_2, |tame| {
        let (n, r) = reduce(tame, 2 * bias(x));
        scaled(n, correction.map_or(r, |correction| r + tame.eq(x).select(correction, 0.0)))
    })
}

pub fn exp2(x: Val) -> Val {
    over_all_floats(x, 1.0, |x| {
        let n = nearest_whole(x, 1.0, 2 * bias(x));
        let r = (x - n.value) * LN_2;
        scaled(n, r)
    })
}

/// `exp(x) - 1`, where `exp(x)` is a normal float. A zero may lose its sign.
fn moderate_expm1(x: Val) -> Val {
    let (n, r) = reduce(x, bias(x));
    let scale = (n.bits << fraction_bits(x)).bitcast(x.ty());
    scale.fma((EXP.at(r) * r).fma(r, r), scale - 1.0)
}

pub fn tanh(x: Val) -> Val {
    let grown = moderate_expm1(at_most(abs(x), 20.0) * 2.0);
    flip_sign(grown / (grown + 2.0), sign_bit(x))
}

/// Uses `erf(x) = 1 - exp(ln(erfc(x)))`: that logarithm is smooth enough for one polynomial to cover the whole range.
pub fn erf(x: Val) -> Val {
    let size = at_most(abs(x), by_type(x, 4.0, 6.0));
    flip_sign(abs(moderate_expm1(-ERF.at(size).fma(size, size))), sign_bit(x))
}
