//! The float functions are within 4 ulp over the whole range.
//!
//! The reference is the system's maths library in `f64`, which the interpreter does not use, or a formula where Rust's
//! std has no function or a loose one.

use crate::{Outcome, on_every_device};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_2};
use warpfold::prelude::*;

const MAX_ULPS: u64 = 4;

type Reference = fn(f64, f64) -> f64;

/// Defines `staged`, which applies every function, and `REFERENCES`, in the same order.
macro_rules! functions {
    (|$x:ident, $y:ident| $($staged:expr => $reference:expr;)*) => {
        #[allow(unused_variables, reason = "most functions take one operand")]
        const REFERENCES: &[(&str, Reference)] = &[$((stringify!($staged), |$x, $y| $reference)),*];

        fn staged<T: Float>($x: Val<T>, $y: Val<T>) -> [Val<T>; REFERENCES.len()] {
            [$($staged),*]
        }
    };
}

functions! { |x, y|
    x.exp() => x.exp();
    x.exp2() => x.exp2();
    x.exp_m1() => x.exp_m1();
    x.ln() => x.ln();
    x.ln_1p() => x.ln_1p();
    x.log2() => x.log2();
    x.log10() => x.log10();
    x.log(y) => x.log(y);
    x.sin() => x.sin();
    x.cos() => x.cos();
    x.sin_cos().0 => x.sin();
    x.sin_cos().1 => x.cos();
    x.tan() => x.tan();
    x.asin() => x.asin();
    x.acos() => x.acos();
    x.atan() => x.atan();
    x.atan2(y) => x.atan2(y);
    x.sinh() => x.sinh();
    x.cosh() => x.cosh();
    x.tanh() => x.tanh();
    x.asinh() => asinh(x.abs()).copysign(x);
    x.acosh() => acosh(x);
    x.atanh() => atanh(x.abs()).copysign(x);
    x.cbrt() => x.cbrt();
    x.hypot(y) => x.hypot(y);
    x.erf() => erf(x.abs()).copysign(x);
    x.rsqrt() => x.sqrt().recip();
    x.powf(y) => x.powf(y);
    x.powi(y.cast::<i32>()) => x.powf(f64::from(y as i32));
    x.powi(-2) => x.powf(-2.0);
    x.powi(0) => 1.0;
    x.powi(4) => x.powf(4.0);
    x.powi(-7) => x.powf(-7.0);
    x.powi(i32::MAX) => x.powf(f64::from(i32::MAX));
}

fn asinh(x: f64) -> f64 {
    if x > 1e9 { x.ln() + LN_2 } else { (x + x * x / (1.0 + x.hypot(1.0))).ln_1p() }
}

fn acosh(x: f64) -> f64 {
    match x - 1.0 {
        ..0.0 => f64::NAN,
        1e9.. => x.ln() + LN_2,
        above => (above + (above * (above + 2.0)).sqrt()).ln_1p(),
    }
}

fn atanh(x: f64) -> f64 {
    if x < 1e-9 { x } else { 0.5 * (2.0 * x / (1.0 - x)).ln_1p() }
}

/// The Taylor series, summed in pairs of `f64` because its terms reach 10^13 before they cancel.
fn erf(x: f64) -> f64 {
    type Pair = (f64, f64);
    fn add((a, a_low): Pair, (b, b_low): Pair) -> Pair {
        let sum = a + b;
        let low = (a - (sum - (sum - a))) + (b - (sum - a)) + a_low + b_low;
        (sum + low, low - ((sum + low) - sum))
    }
    fn times((a, low): Pair, b: f64) -> Pair {
        (a * b, a.mul_add(b, -(a * b)) + low * b)
    }
    fn over((a, low): Pair, b: f64) -> Pair {
        (a / b, ((a / b).mul_add(-b, a) + low) / b)
    }
    if x >= 6.0 {
        return 1.0;
    }
    let (mut power, mut sum) = ((x, 0.0), (x, 0.0));
    for n in (1..160).map(f64::from) {
        power = over(times(times(power, x), -x), n);
        sum = add(sum, over(power, 2.0 * n + 1.0));
    }
    sum.0.mul_add(FRAC_2_SQRT_PI, sum.1 * FRAC_2_SQRT_PI)
}

/// Operands for a type, given its edges and a source of its bit patterns, which covers every exponent evenly.
fn operands(edges: [f64; 4], any: impl Fn(&mut SmallRng) -> f64) -> Vec<(f64, f64)> {
    let special = [0.0, 0.5, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN].into_iter().chain(edges).flat_map(|x| [x, -x]);
    let mut pairs: Vec<_> = special.clone().flat_map(|x| special.clone().map(move |y| (x, y))).collect();
    let rng = &mut SmallRng::seed_from_u64(1);
    let draw = |rng: &mut SmallRng| match rng.random_range(0..7) {
        0 | 1 => any(rng),
        2 => rng.random_range(-1.0..1.0),
        3 => rng.random_range(-8.0..8.0),
        // Where `exp` and its kin overflow and underflow, in one type or the other.
        4 => rng.random_range(-1.0..1.0) * if rng.random() { 160.0 } else { 1100.0 },
        5 => 1.0 + rng.random_range(-1.0..1.0) * 0.5f64.powi(rng.random_range(0..50)),
        _ => FRAC_PI_2 * f64::from(rng.random_range(-100_000..100_000) >> rng.random_range(0..16)),
    };
    pairs.extend((0..3000).map(|_| (draw(rng), draw(rng))));
    pairs
}

macro_rules! accuracy_tests {
    ($($test:ident: $T:ident),*) => {$(
        #[test]
        fn $test() -> Outcome {
            let edges = [$T::from_bits(1), $T::MIN_POSITIVE, (1.0 as $T).next_down(), $T::MAX].map(f64::from);
            let operands = operands(edges, |rng| $T::from_bits(rng.random()).into());
            // Libraries differ on signalling NaNs, which Rust does not promise to keep apart.
            let narrow = |x: f64| if x.is_nan() { $T::NAN } else { x as $T };
            let operands: Vec<_> = operands.into_iter().map(|(x, y)| (narrow(x), narrow(y))).collect();
            let close = |got: $T, expected: $T| match expected.is_nan() {
                true => got.is_nan(),
                // A wrong sign, even of a zero, is a huge distance.
                false => !got.is_nan() && u64::from(got.to_bits().abs_diff(expected.to_bits())) <= MAX_ULPS,
            };
            on_every_device(|device| {
                let all = device.compile(|operands: Vector<($T, $T)>| operands.map(|(x, y)| staged(x, y)))?;
                for (&(x, y), results) in operands.iter().zip(all.run(&operands)?.to_vec()?) {
                    for (&(name, reference), got) in REFERENCES.iter().zip(results) {
                        let expected = reference(x.into(), y.into()) as $T;
                        let flushed = name == "x.rsqrt()" && x.is_subnormal() && got == $T::INFINITY.copysign(x);
                        let accurate = flushed || close(got, expected);
                        assert!(accurate, "{name} at x = {x:e}, y = {y:e}: {got:e}, not {expected:e}");
                    }
                }
                Ok(())
            })
        }
    )*};
}

accuracy_tests!(f32_functions: f32, f64_functions: f64);
