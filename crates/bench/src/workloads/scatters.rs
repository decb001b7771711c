//! Scatters whose updates collide. `--tuning deterministic=1` times them with the order of the updates fixed.

use super::Workload;
use crate::data::{generate, hash, uniform};
use crate::measure::{Bench, Outcome, rounded};
use rayon::prelude::*;
use serde_json::json;
use warpfold::prelude::*;

pub const PROBES: &[Workload] = &[
    ("weighted_100", |bench| scatter(bench, 100, true)),
    ("weighted_4096", |bench| scatter(bench, 4096, true)),
    ("weighted_large", |bench| scatter(bench, 1 << 20, true)),
    ("scatter_colliding", |bench| scatter(bench, bench.len(26), false)),
    ("skew_counts", |bench| skew(bench, bench.pick(1 << 20, 1 << 20, 1 << 16), false)),
    ("skew_sums", |bench| skew(bench, bench.pick(1 << 20, 1 << 20, 1 << 16), true)),
    ("skew_counts_huge", |bench| skew(bench, bench.pick(1 << 24, 1 << 22, 1 << 17), false)),
    ("skew_sums_huge", |bench| skew(bench, bench.pick(1 << 24, 1 << 22, 1 << 17), true)),
];

/// Sends weights to random bins, where they are added up or else one wins.
fn scatter(bench: &Bench, bins: usize, adds: bool) -> Outcome {
    let weights = uniform(bench.len(26), 1, 1.0, 1.0);
    let keys = generate(weights.len(), |position| hash(position, 2) % bins as u32);
    let mut sums = vec![0.0; bins];
    keys.iter().zip(&weights).for_each(|(&key, &weight)| sums[key as usize] += f64::from(weight));
    bench.report(|device| {
        let function = device.compile(|keys: Vector<u32>, weights: Vector<f32>, bins: Val<i64>| match adds {
            true => Vector::fill(bins, 0.0f32).scatter_with(keys, weights, |a, b| a + b),
            false => Vector::fill(bins, 0.0f32).scatter(keys, weights),
        })?;
        let inputs = (device.upload(&keys)?, device.upload(&weights)?);
        let call = || function.run(&inputs.0, &inputs.1, bins);
        let (first, peak_bytes) = (call()?.to_vec()?, device.statistics().peak_bytes);
        let mut is_right: Vec<_> = match adds {
            true => first.iter().zip(&sums).map(|(&got, sum)| (f64::from(got) - sum).abs() <= sum * 1e-3).collect(),
            false => first.iter().zip(&sums).map(|(&got, &sum)| got == 0.0 && sum == 0.0).collect(),
        };
        for (&key, &weight) in keys.iter().zip(&weights).filter(|_| !adds) {
            is_right[key as usize] |= first[key as usize] == weight;
        }
        if let Some(bin) = is_right.iter().position(|is_right| !is_right) {
            return Err(format!("bin {bin} holds {}", first[bin]).into());
        }
        let (ms, repeats) = (rounded(bench.median_ms(device, call)?), call()?.to_vec()? == first);
        Ok(json!({ "ms": ms, "peak_bytes": peak_bytes, "same_bits": repeats }))
    })
}

/// A histogram of counts, or of `f32` sums, with keys of several distributions. Gives the milliseconds for each.
fn skew(bench: &Bench, bins: u32, is_weighted: bool) -> Outcome {
    // The device repeats a sample, so that plain Rust need only add up that.
    let (len, repeats) = (bench.len(23), bench.pick(32u32, 32, 1));
    let zipf = |position| (f64::from(bins).powf(f64::from(hash(position, 2)) / 2f64.powi(32)) as u32) - 1;
    let samples = [
        ("uniform", generate(len, |position| hash(position, 2) % bins)),
        ("consecutive", generate(len, |position| position as u32 % bins)),
        ("one_bin", vec![bins / 3; len]),
        ("sorted", generate(len, |position| (position as u64 * u64::from(bins) / len as u64) as u32)),
        ("zipf", generate(len, zipf)),
        ("zipf_scattered", generate(len, |position| hash(zipf(position) as usize, 3) % bins)),
    ];
    let weights = uniform(len, 1, 1.0, f32::from(u8::from(is_weighted)));
    let add_up = |(_, keys): &(&str, Vec<u32>)| {
        let mut sums = vec![0.0; bins as usize];
        keys.iter()
            .zip(&weights)
            .for_each(|(&key, &weight)| sums[key as usize] += f64::from(weight) * f64::from(repeats));
        sums
    };
    let sums: Vec<_> = samples.par_iter().map(add_up).collect();
    bench.report(|device| {
        let repeat = device.compile(|keys: Vector<u32>, weights: Vector<f32>, each: Val<i64>| {
            let len = keys.len();
            keys.zip(weights).backpermute(len * i64::from(repeats), |i| i / each % len).unzip()
        })?;
        let count = device.compile(|keys: Vector<u32>, bins: Val<i64>| keys.histogram(bins))?;
        let add = device.compile(|keys: Vector<u32>, weights: Vector<f32>, bins: Val<i64>| {
            Vector::fill(bins, 0.0f32).scatter_with(keys, weights, |a, b| a + b)
        })?;
        let (mut figures, bins) = (json!({}), i64::from(bins));
        for ((name, keys), sums) in samples.iter().zip(&sums) {
            let (keys, weights) = repeat.run(keys, &weights, i64::from(if *name == "sorted" { repeats } else { 1 }))?;
            let (ms, wrong) = if is_weighted {
                let call = || add.run(&keys, &weights, bins);
                let is_wrong = |(&got, sum): (&f32, &f64)| !(0.0..=sum * 1e-3).contains(&(f64::from(got) - sum).abs());
                (bench.median_ms(device, call)?, call()?.to_vec()?.par_iter().zip(sums).position_any(is_wrong))
            } else {
                let call = || count.run(&keys, bins);
                let is_wrong = |(&got, &sum): (&i64, &f64)| got as f64 != sum;
                (bench.median_ms(device, call)?, call()?.to_vec()?.par_iter().zip(sums).position_any(is_wrong))
            };
            if let Some(bin) = wrong {
                return Err(format!("with {name} keys, bin {bin} does not hold {}", sums[bin]).into());
            }
            figures[name] = rounded(ms).into();
        }
        Ok(figures)
    })
}
