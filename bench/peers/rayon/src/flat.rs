//! Maps, reductions and the sort of a vector.
//!
//! Rust may not reorder a sum of floats, so `Iterator::sum` is not vectorised. ndarray's `sum` and `dot` are.

use crate::pool::Output;
use ndarray::aview1;
use rayon::prelude::*;

/// The elements of one task.
pub const CHUNK: usize = 1 << 14;

pub fn copy<T: Copy + Default + Send + Sync>(xs: &[T]) -> Output<T> {
    let mut out = Output::unfilled(xs.len());
    out.par_chunks_mut(CHUNK).zip(xs.par_chunks(CHUNK)).for_each(|(out, xs)| out.copy_from_slice(xs));
    out
}

/// In chunks, since rayon's `collect` is not vectorised.
pub fn saxpy(alpha: f32, xs: &[f32], ys: &[f32]) -> Output<f32> {
    let mut out = Output::unfilled(xs.len());
    let chunks = (out.par_chunks_mut(CHUNK), xs.par_chunks(CHUNK), ys.par_chunks(CHUNK));
    chunks.into_par_iter().for_each(|(out, xs, ys)| {
        for ((out, x), y) in out.iter_mut().zip(xs).zip(ys) {
            *out = alpha * x + y;
        }
    });
    out
}

pub fn serial_dot(xs: &[f32], ys: &[f32]) -> f32 {
    aview1(xs).dot(&aview1(ys))
}

pub fn dot(xs: &[f32], ys: &[f32]) -> f32 {
    xs.par_chunks(CHUNK).zip(ys.par_chunks(CHUNK)).map(|(xs, ys)| serial_dot(xs, ys)).sum()
}

fn cumulative_normal(d: f32) -> f32 {
    let q = 1.0 / (1.0 + 0.231_641_9 * d.abs());
    let polynomial =
        q * (0.319_381_54 + q * (-0.356_563_78 + q * (1.781_477_9 + q * (-1.821_255_9 + q * 1.330_274_5))));
    let tail = 0.398_942_3 * (-0.5 * d * d).exp() * polynomial;
    if d > 0.0 { 1.0 - tail } else { tail }
}

/// The prices of the calls and of the puts.
pub fn black_scholes(spots: &[f32], strikes: &[f32], years: &[f32]) -> (Vec<f32>, Vec<f32>) {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let prices = |(&spot, &strike, &years): (&f32, &f32, &f32)| {
        let spread = VOLATILITY * years.sqrt();
        let d1 = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
        let (n1, n2) = (cumulative_normal(d1), cumulative_normal(d1 - spread));
        let discounted = strike * (-RATE * years).exp();
        (spot * n1 - discounted * n2, discounted * (1.0 - n2) - spot * (1.0 - n1))
    };
    (spots, strikes, years).into_par_iter().map(prices).unzip()
}

/// The largest sums of a run's prefixes, suffixes and segments, and its total.
#[derive(Default)]
struct Sums {
    prefix: i32,
    suffix: i32,
    segment: i32,
    total: i32,
}

impl Sums {
    fn of(xs: &[i32]) -> Self {
        xs.iter().fold(Self::default(), |sums, x| {
            let (total, suffix) = (sums.total + x, (sums.suffix + x).max(0));
            Self { prefix: sums.prefix.max(total), suffix, segment: sums.segment.max(suffix), total }
        })
    }

    fn then(self, later: Self) -> Self {
        Self {
            prefix: self.prefix.max(self.total + later.prefix),
            suffix: later.suffix.max(self.suffix + later.total),
            segment: self.segment.max(later.segment).max(self.suffix + later.prefix),
            total: self.total + later.total,
        }
    }
}

pub fn maximum_segment_sum(xs: &[i32]) -> i32 {
    xs.par_chunks(CHUNK).map(Sums::of).reduce(Sums::default, Sums::then).segment
}

pub fn sort(keys: &[u32]) -> Output<u32> {
    let mut out = copy(keys);
    out.par_sort_unstable();
    out
}
