//! Scans and filters, in two passes: one sums up each chunk, and one writes it, knowing what came before.

use crate::flat::CHUNK;
use crate::pool::Output;
use rayon::prelude::*;

/// What comes before each of the chunks that `totals` sum up.
fn carries<Total, Carry: Copy + Default>(totals: &[Total], absorb: impl Fn(Carry, &Total) -> Carry) -> Vec<Carry> {
    let step = |carry: &mut Carry, total| Some(std::mem::replace(carry, absorb(*carry, total)));
    totals.iter().scan(Carry::default(), step).collect()
}

pub fn prefix_sums(xs: &[i32]) -> Output<i32> {
    let totals: Vec<i32> = xs.par_chunks(CHUNK).map(|xs| xs.iter().copied().fold(0, i32::wrapping_add)).collect();
    let carries = carries(&totals, |carry: i32, &total| carry.wrapping_add(total));
    let mut out = Output::unfilled(xs.len());
    (out.par_chunks_mut(CHUNK), xs.par_chunks(CHUNK), carries).into_par_iter().for_each(|(out, xs, mut sum)| {
        for (out, &x) in out.iter_mut().zip(xs) {
            sum = sum.wrapping_add(x);
            *out = sum;
        }
    });
    out
}

pub fn recurrence(factors: &[f32], terms: &[f32]) -> Output<f32> {
    // The product of many more factors would be subnormal, which is slow.
    const CHUNK: usize = 4096;
    let chunks = || factors.par_chunks(CHUNK).zip(terms.par_chunks(CHUNK));
    let compose = |(factor, term): (f32, f32), (&a, &b): (&f32, &f32)| (a * factor, a.mul_add(term, b));
    let totals: Vec<_> = chunks().map(|(factors, terms)| factors.iter().zip(terms).fold((1.0, 0.0), compose)).collect();
    let carries = carries(&totals, |y: f32, (factor, term)| factor * y + term);
    let mut out = Output::unfilled(terms.len());
    (out.par_chunks_mut(CHUNK), chunks(), carries).into_par_iter().for_each(|(out, (factors, terms), mut y)| {
        for ((out, a), &b) in out.iter_mut().zip(factors).zip(terms) {
            y = a.mul_add(y, b);
            *out = y;
        }
    });
    out
}

fn split_by_lengths(mut rest: &mut [f32], lengths: impl Iterator<Item = usize>) -> Vec<&mut [f32]> {
    lengths.map(|length| rest.split_off_mut(..length).expect("the lengths add up to the whole")).collect()
}

/// Fills `out`, which has room for just the values that pass. It does not branch on `keep`, which is unpredictable.
fn pack(out: &mut [f32], values: impl Iterator<Item = f32>, keep: impl Fn(f32) -> bool) {
    let mut count = 0;
    for value in values {
        let Some(slot) = out.get_mut(count) else { break };
        *slot = value;
        count += usize::from(keep(value));
    }
}

/// rayon's own `filter` and `collect` would branch, grow a vector for each task, and join those on one thread.
pub fn above_half(xs: &[f32]) -> Output<f32> {
    let keep = |x: f32| x > 0.5;
    let counts: Vec<usize> = xs.par_chunks(CHUNK).map(|xs| xs.iter().filter(|&&x| keep(x)).count()).collect();
    let mut out = Output::unfilled(counts.iter().sum());
    let parts = split_by_lengths(&mut out, counts.into_iter());
    parts.into_par_iter().zip(xs.par_chunks(CHUNK)).for_each(|(out, xs)| pack(out, xs.iter().copied(), keep));
    out
}

pub struct Pipeline {
    pub running_sums: Output<f32>,
    pub min: f32,
    pub max: f32,
    pub mean: f32,
}

struct Summary {
    kept: usize,
    kept_sum: f32,
    sum: f32,
    min: f32,
    max: f32,
}

pub fn pipeline(xs: &[f32]) -> Pipeline {
    let signed_square = |x: &f32| (2.0 * x - 1.0) * (2.0 * x - 1.0).abs();
    let keep = |y: f32| y.abs() > 0.25;
    let summarise = |xs: &[f32]| {
        let mut ys = ndarray::aview1(xs).map(signed_square);
        let (min, max) = (ys.fold(f32::INFINITY, |min, &y| min.min(y)), ys.fold(-f32::INFINITY, |max, &y| max.max(y)));
        let (kept, sum) = (ys.fold(0, |kept, &y| kept + usize::from(keep(y))), ys.sum());
        ys.mapv_inplace(|y| if keep(y) { y } else { 0.0 });
        Summary { kept, kept_sum: ys.sum(), sum, min, max }
    };
    let summaries: Vec<Summary> = xs.par_chunks(CHUNK).map(summarise).collect();
    let carries = carries(&summaries, |sum: f32, chunk| sum + chunk.kept_sum);
    let mut running_sums = Output::unfilled(summaries.iter().map(|chunk| chunk.kept).sum());
    let parts = split_by_lengths(&mut running_sums, summaries.iter().map(|chunk| chunk.kept));
    (parts, xs.par_chunks(CHUNK), carries).into_par_iter().for_each(|(out, xs, mut sum)| {
        pack(out, xs.iter().map(signed_square), keep);
        for y in out {
            sum += *y;
            *y = sum;
        }
    });
    Pipeline {
        running_sums,
        min: summaries.iter().map(|chunk| chunk.min).fold(f32::INFINITY, f32::min),
        max: summaries.iter().map(|chunk| chunk.max).fold(-f32::INFINITY, f32::max),
        mean: summaries.iter().map(|chunk| chunk.sum).sum::<f32>() / xs.len() as f32,
    }
}
