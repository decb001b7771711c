//! Logarithms and powers. With `x = 2^e (1 + f)` and `s = f / (2 + f)`, `ln(x)` is `e ln(2) + 2 atanh(s)`.

use super::coefficients::{LOG, PRECISE_LOG};
use super::exp::{LN_2_PARTS, exp};
use super::float::{abs, bias, bits, flip_sign, fraction_bits, sign_bit, split};
use crate::Val;
use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E, LOG10_2, LOG10_E};
use warpfold_ir::UnaryOp;

/// `e` and `f` for a positive finite `x`, with `1 + f` within a factor of `sqrt(2)` of 1.
fn decompose(x: Val) -> (Val, Val) {
    let (width, bias) = (fraction_bits(x), bias(x));
    let is_subnormal = x.lt(2f64.powi(1 - bias));
    let normal = is_subnormal.select(x * 2f64.powi(width), x);
    let least = bits(x.like(FRAC_1_SQRT_2));
    let carried = bits(normal) + (bits(x.like(1.0)) - least);
    let mantissa = ((carried & ((1u64 << width) - 1)) + least).bitcast(x.ty());
    // Makes the exponent's field the fraction of a float whose ulp is 1: few machines convert 64-bit integers quickly.
    let shifter = 2f64.powi(width);
    let shifted = ((carried >> width) | bits(x.like(shifter))).bitcast(x.ty());
    let excess = shifter + f64::from(bias);
    (shifted - is_subnormal.select(x.like(excess + f64::from(width)), excess), mantissa - 1.0)
}

/// `logarithm` where `x` is positive and finite, and elsewhere what all logarithms give.
fn with_edges<'k>(x: Val<'k>, logarithm: Val<'k>) -> Val<'k> {
    let not_positive = x.eq(0.0).select(x.like(f64::NEG_INFINITY), f64::NAN);
    x.gt(0.0).select(x.lt(f64::INFINITY).select(logarithm, x), not_positive)
}

/// `e` and `ln(1 + f)`.
fn parts(x: Val) -> (Val, Val) {
    let (e, f) = decompose(x);
    let s = f / (f + 2.0);
    let square = s * s;
    // `2 s` is `f - s f`, and `f` is exact, so the division's error reaches only the smaller term.
    (e, s.fma(LOG.at(square).fma(square, -f), f))
}

pub fn log(x: Val) -> Val {
    let ((e, rest), (high, low)) = (parts(x), split(x, LN_2_PARTS));
    with_edges(x, e.fma(high, e.fma(low, rest)))
}

pub fn log2(x: Val) -> Val {
    let (e, rest) = parts(x);
    with_edges(x, rest.fma(LOG2_E, e))
}

pub fn log10(x: Val) -> Val {
    let ((e, rest), (high, low)) = (parts(x), split(x, (LOG10_2, -2.8037281277851704e-18)));
    with_edges(x, e.fma(high, rest.fma(LOG10_E, e * low)))
}

/// `a * b` and its rounding error.
fn exact_product<'k>(a: Val<'k>, b: Val<'k>) -> (Val<'k>, Val<'k>) {
    let product = a * b;
    (product, a.fma(b, -product))
}

/// `larger + smaller` and its rounding error. `larger` may also be zero.
fn exact_sum<'k>(larger: Val<'k>, smaller: Val<'k>) -> (Val<'k>, Val<'k>) {
    let sum = larger + smaller;
    (sum, larger - sum + smaller)
}

/// `ln(x)` as the sum of two floats, since a power magnifies its error as many times as the result has octaves.
fn precise_log(x: Val) -> (Val, Val) {
    let (e, f) = decompose(x);
    let inverse = x.like(1.0) / (f + 2.0);
    let s = f * inverse;
    let s_error = s.fma(-f, s.fma(-2.0, f)) * inverse;
    let (square, square_error) = exact_product(s, s);
    let (cube, cube_error) = exact_product(square, s);
    let (two_thirds, two_thirds_error) = split(x, (2.0 / 3.0, 3.700743415417188e-17));
    let (cubic, cubic_error) = exact_product(cube, x.like(two_thirds));
    let (ln_2, ln_2_error) = split(x, LN_2_PARTS);
    let (octaves, octaves_error) = exact_product(e, x.like(ln_2));

    let (series, series_error) = exact_sum(s + s, cubic);
    let (sum, sum_error) = exact_sum(octaves, series);
    let errors = e.fma(ln_2_error, octaves_error) + sum_error + series_error + cubic_error;
    let errors = square_error.fma(s, cube_error).fma(two_thirds, errors);
    // The slope of `2 atanh(s)` is about `2 + 2 s^2`.
    let errors = square.fma(2.0, 2.0).fma(s_error, errors);
    exact_sum(sum, PRECISE_LOG.at(square).fma(square, two_thirds_error).fma(cube, errors))
}

pub fn pow<'k>(x: Val<'k>, y: Val<'k>) -> Val<'k> {
    let size = abs(x);
    let (log, log_error) = precise_log(size);
    let (product, product_error) = exact_product(y, with_edges(size, log));
    let power = exp(product, Some(y.fma(log_error, product_error)));
    let power = (y.eq(0.0) | size.eq(1.0)).select(x.like(1.0), power);

    let is_whole = |value: Val<'k>| value.apply(UnaryOp::Trunc).eq(value);
    let (y_is_whole, half_is_whole) = (is_whole(y), is_whole(y * 0.5));
    let signed = (y_is_whole & !half_is_whole).select(flip_sign(power, sign_bit(x)), power);
    (x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !y_is_whole).select(x.like(f64::NAN), signed)
}
