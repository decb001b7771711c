//! The workloads, written as a user would write them.

use warpfold::prelude::*;

pub fn copy(xs: Vector<f32>) -> Vector<f32> {
    xs.map(|x| x)
}

pub fn saxpy(a: Val<f32>, xs: Vector<f32>, ys: Vector<f32>) -> Vector<f32> {
    xs.zip(ys).map(|(x, y)| a * x + y)
}

pub fn dot(xs: Vector<f32>, ys: Vector<f32>) -> Tensor<f32, 0> {
    (xs * ys).sum().to_tensor()
}

/// The normal distribution function, by a polynomial.
#[allow(clippy::excessive_precision, reason = "the coefficients are spelt as the peers spell them")]
fn normal_below(d: Val<f32>) -> Val<f32> {
    let q = 1.0 / (1.0 + 0.2316419 * d.abs());
    let polynomial = q * (0.31938153 + q * (-0.356563782 + q * (1.781477937 + q * (-1.821255978 + q * 1.330274429))));
    let tail = 0.3989422804 * (-0.5 * d * d).exp() * polynomial;
    d.gt(0.0).select(1.0 - tail, tail)
}

/// The prices of European calls and puts.
pub fn black_scholes(spots: Vector<f32>, strikes: Vector<f32>, years: Vector<f32>) -> (Vector<f32>, Vector<f32>) {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let prices = spots.zip(strikes).zip(years).map(|((spot, strike), years)| {
        let spread = VOLATILITY * years.sqrt();
        let d1 = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
        let (n1, n2) = (normal_below(d1), normal_below(d1 - spread));
        let discounted = strike * (-RATE * years).exp();
        (spot * n1 - discounted * n2, discounted * (1.0 - n2) - spot * (1.0 - n1))
    });
    prices.unzip()
}

pub fn prefix_sums(xs: Vector<i32>) -> Vector<i32> {
    xs.scan(|a, b| a + b)
}

/// `y[i] = a[i] * y[i - 1] + b[i]`, by composing the affine maps.
pub fn recurrence(a: Vector<f32>, b: Vector<f32>) -> Vector<f32> {
    a.zip(b).scan(|(a1, b1), (a2, b2)| (a1 * a2, a2 * b1 + b2)).map(|(_, y)| y)
}

/// The largest sum of a segment. Each piece carries its best sum, best prefix, best suffix and total.
pub fn max_segment_sum(xs: Vector<i32>) -> Tensor<i32, 0> {
    let pieces = xs.map(|x| (x.max(0), x.max(0), x.max(0), x));
    let (best, ..) =
        pieces.reduce((0, 0, 0, 0), |(best1, prefix1, suffix1, total1), (best2, prefix2, suffix2, total2)| {
            (
                best1.max(best2).max(suffix1 + prefix2),
                prefix1.max(total1 + prefix2),
                suffix2.max(suffix1 + total2),
                total1 + total2,
            )
        });
    best.to_tensor()
}

/// Counts numbers from 0 to 1 in equal bins.
pub fn histogram(xs: Vector<f32>, bins: Val<i64>) -> Vector<i64> {
    xs.map(|x| (x * bins.cast::<f32>()).cast::<i32>()).histogram(bins)
}

/// How many steps the orbit of a point takes to leave the circle of radius 2, up to `limit`.
#[staged]
pub fn escape_time(cx: Exp<f32>, cy: Exp<f32>, limit: Exp<i32>) -> Exp<i32> {
    let (mut x, mut y, mut n) = (0.0f32, 0.0f32, 0);
    while n < limit && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        n += 1;
    }
    n
}

/// The same with `for` and `break`.
#[staged]
pub fn escape_time_by_break(cx: Exp<f32>, cy: Exp<f32>, limit: Exp<i32>) -> Exp<i32> {
    let (mut x, mut y, mut n) = (0.0f32, 0.0f32, limit);
    for i in 0..limit {
        if x * x + y * y > 4.0 {
            n = i;
            break;
        }
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
    }
    n
}
