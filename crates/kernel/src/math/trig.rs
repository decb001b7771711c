//! Sine and cosine. Each is `sin(r)` or its negation, where `r` is the distance to the function's nearest zero.

use super::coefficients::SIN;
use super::float::{Whole, abs, by_type, flip_sign, nearest_whole, sign_bit, split};
use crate::Val;
use std::f64::consts::{FRAC_1_PI, PI};
use warpfold_ir::MathFn;

/// Pi as the sum of three `f64`s.
const PI_PARTS: [f64; 3] = [PI, 1.2246467991473532e-16, -2.9947698097183397e-33];

pub fn sin(x: Val) -> Val {
    let n = nearest_whole(abs(x), FRAC_1_PI, 0);
    let near = flip_sign(sine_from(abs(x), n.value), odd_as_sign(&n) ^ sign_bit(x));
    unless_huge(MathFn::Sin, x, near)
}

pub fn cos(x: Val) -> Val {
    let n = nearest_whole(abs(x).fma(FRAC_1_PI, 0.5), 1.0, 0);
    unless_huge(MathFn::Cos, x, flip_sign(sine_from(abs(x), n.value - 0.5), odd_as_sign(&n)))
}

fn odd_as_sign<'k>(n: &Whole<'k>) -> Val<'k> {
    n.bits << (n.bits.ty().bits() - 1)
}

/// `sin(x - half_turns * pi)`, for a difference of little more than a quarter turn.
fn sine_from<'k>(x: Val<'k>, half_turns: Val<'k>) -> Val<'k> {
    let (high, rest) = split(x, (PI_PARTS[0], 0.0));
    let (middle, low) = by_type(x, split(x, (rest, PI_PARTS[1])), (PI_PARTS[1], PI_PARTS[2]));
    let r = [high, middle, low].into_iter().fold(x, |r, part| half_turns.fma(-part, r));
    let square = r * r;
    (SIN.at(square) * square).fma(r, r)
}

/// `near`, except where three floats' worth of pi is too little: there, the C library's answer.
fn unless_huge<'k>(function: MathFn, x: Val<'k>, near: Val<'k>) -> Val<'k> {
    let is_huge = abs(x).gt(2f64.powi(by_type(x, 18, 36)));
    x.builder().update_if(is_huge, &[near], || vec![x.apply(function)])[0]
}
