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
    ("skew_counts", |bench| skew(bench, 1 << 20, false)),
    ("skew_sums", |bench| skew(bench, 1 << 20, true)),
    ("skew_counts_huge", |bench| skew(bench, 1 << 24, false)),
    ("skew_sums_huge", |bench| skew(bench, 1 << 24, true)),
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
    let knob = |name: &str, default: u32| std::env::var(name).map_or(default, |v| v.parse().unwrap());
    let bins = knob("BINS", bins);
    // The device repeats a sample, so that plain Rust need only add up that.
    let (len, repeats) = (bench.len(knob("LEN", 23)), bench.pick(knob("REPEATS", 32), 32, 1));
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
        if let Ok(dir) = std::env::var("DUMP") {
            for (tag, sources) in [("c", count.sources()), ("s", add.sources())] {
                for (n, source) in sources.into_iter().enumerate() { std::fs::write(format!("{dir}/{tag}{n}-{}.cu", source.name), source.text)?; }
            }
            return Ok(json!({}));
        }
        let (mut figures, bins) = (json!({}), i64::from(bins));
        std::mem::forget(device.clone());
        {
            let (keys, weights) = repeat.run(&samples[0].1, &weights, 1i64)?;
            if is_weighted { add.run(&keys, &weights, bins)?; } else { count.run(&keys, bins)?; }
            device.synchronize()?;
        }
        device.clear_caches();
        let lock = std::fs::File::create("/tmp/hist.lock")?;
        lock.lock()?;
        for ((name, keys), sums) in samples.iter().zip(&sums) {
            let (keys, weights) = repeat.run(keys, &weights, i64::from(if *name == "sorted" { repeats } else { 1 }))?;
            device.synchronize()?;
            let start = std::time::Instant::now();
            device.start_profiling();
            if is_weighted { add.run(&keys, &weights, bins)?; } else { count.run(&keys, bins)?; }
            let profile = device.take_profile()?;
            device.pause_profiling();
            let kernels: Vec<_> = profile.entries().iter().filter(|e| e.name.starts_with("scatter")).map(|e| format!("{}{}", &e.name[8..10], e.total.as_micros())).collect();
            if start.elapsed().as_millis() > 30 && *name != "uniform" {
                figures[name] = format!("SLOW {}", kernels.join("+")).into();
                continue;
            }
            let bench = Bench { calls: 7, ..*bench };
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
                eprintln!("WRONG: with {name} keys, bin {bin} does not hold {}", sums[bin]);
            }
            figures[name] = format!("{ms:.3} {}", kernels.join("+")).into();
        }
        device.clear_caches();
        Ok(figures)
    })
}
