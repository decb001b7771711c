//! Small calls, loops and concurrency.

use super::Workload;
use crate::data::{centred, generate, hash};
use crate::measure::{Bench, Outcome, rounded};
use serde_json::json;
use std::fmt::Debug;
use warpfold::prelude::*;

pub const WORKLOADS: &[Workload] = &[("tiny", tiny)];

pub const PROBES: &[Workload] = &[
    ("branches", |bench| branches(bench, scramble)),
    ("loop_branches", |bench| branches(bench, scramble_in_steps)),
    ("stencil_steps", stencil_steps),
    ("while_steps", while_steps),
    ("update_steps", update_steps),
    ("transfers", transfers),
    ("chained_calls", chained_calls),
];

fn expect<T: PartialEq + Debug>(got: &[T], expected: &[T]) -> Outcome {
    match (0..got.len().max(expected.len())).find(|&at| got.get(at) != expected.get(at)) {
        Some(at) => Err(format!("element {at} is {:?}, not {:?}", got.get(at), expected.get(at)).into()),
        None => Ok(()),
    }
}

fn microseconds_each(ms: f64, steps: usize) -> f64 {
    rounded(ms * 1e3 / steps as f64)
}

fn tiny(bench: &Bench) -> Outcome {
    let [xs, ys] = [1, 2].map(|stream| centred(bench.pick(1024, 1024, 1023), stream));
    Bench { calls: 1001, ..*bench }.measure(
        |device| Ok((device.upload(&xs)?, device.upload(&ys)?)),
        |device| device.compile(|xs: Vector<f32>, ys: Vector<f32>| (xs * ys).sum()),
        |dot, (xs, ys)| dot.run(xs, ys),
        |total| Ok(total.into()),
    )
}

/// Long work for few threads.
fn scramble(xs: Vector<u32>, rounds: Val<i64>, factor: u32) -> Vector<u32> {
    xs.map(|x| for_loop(rounds, x, |_, x| (x ^ (x >> 7)) * factor))
}

/// The same work as a loop of short kernels.
fn scramble_in_steps(xs: Vector<u32>, rounds: Val<i64>, factor: u32) -> Vector<u32> {
    const ROUNDS_EACH: i64 = 200;
    for_loop(rounds / ROUNDS_EACH, xs, |_, xs| scramble(xs, val(ROUNDS_EACH), factor))
}

fn scrambled_sum(xs: &[u32], rounds: usize, factor: u32) -> u32 {
    let scramble = |position| (0..rounds).fold(xs[position], |x: u32, _| (x ^ x >> 7).wrapping_mul(factor));
    generate(xs.len(), scramble).into_iter().fold(0, u32::wrapping_add)
}

/// Two branches that share a producer, each alone and then together.
fn branches(bench: &Bench, work: fn(Vector<u32>, Val<i64>, u32) -> Vector<u32>) -> Outcome {
    let (xs, rounds) = (generate(2048, |position| hash(position, 1)), bench.pick(100_000, 10_000, 400));
    let branch = |xs, rounds, factor| work(xs, rounds, factor).materialize().sum();
    let expected = [3, 5].map(|factor| scrambled_sum(&xs, rounds, factor));
    bench.report(|device| {
        let (xs, mut alone_ms) = (device.upload(&xs)?, 0.0);
        for factor in [3, 5] {
            let alone = device.compile(|xs: Vector<u32>, rounds: Val<i64>| branch(xs.materialize(), rounds, factor))?;
            alone_ms += bench.median_ms(device, || alone.run(&xs, rounds))?;
        }
        let both = device.compile(|xs: Vector<u32>, rounds: Val<i64>| {
            let shared = xs.materialize();
            [3, 5].map(|factor| branch(shared, rounds, factor))
        })?;
        expect(&both.run(&xs, rounds)?, &expected)?;
        let ms = bench.median_ms(device, || both.run(&xs, rounds))?;
        Ok(json!({ "ms": rounded(ms), "sum_alone_ms": rounded(alone_ms), "ratio": rounded(ms / alone_ms) }))
    })
}

fn stencil_steps(bench: &Bench) -> Outcome {
    const SIDE: usize = 64;
    let (start, steps) = (centred(SIDE * SIDE, 1), bench.pick(10_000, 10_000, 20));
    let relax = |m: Vec<f32>, _| {
        let at = |row: usize, column: usize| m[row.min(SIDE - 1) * SIDE + column.min(SIDE - 1)];
        let around =
            |i: usize, j: usize| at(i.saturating_sub(1), j) + at(i + 1, j) + at(i, j.saturating_sub(1)) + at(i, j + 1);
        (0..m.len()).map(|position| 0.25 * around(position / SIDE, position % SIDE)).collect()
    };
    let expected = (0..steps).fold(start.clone(), relax);
    bench.report(|device| {
        let relax = device.compile(|m: Matrix<f32>, steps: Val<i64>| {
            for_loop(steps, m, |_, m| {
                m.stencil(Boundary::Clamp, |at| {
                    0.25 * (at.get([-1, 0]) + at.get([1, 0]) + at.get([0, -1]) + at.get([0, 1]))
                })
            })
        })?;
        let start = device.upload((&start, [SIDE; 2]))?;
        expect(&relax.run(&start, steps)?.to_vec()?, &expected)?;
        let ms = bench.median_ms(device, || relax.run(&start, steps))?;
        Ok(json!({ "ms": rounded(ms), "step_us": microseconds_each(ms, steps) }))
    })
}

/// A loop whose test the host must wait for at every step.
fn while_steps(bench: &Bench) -> Outcome {
    let (start, steps) = (generate(4096, |position| position as i32 % 50 - 49), bench.pick(1000, 1000, 20));
    let expected: Vec<_> = start.iter().map(|x| x + steps).collect();
    bench.report(|device| {
        let climb =
            device.compile(|xs: Vector<i32>, top: Val<i32>| while_loop(xs, |xs| xs.max().lt(top), |xs| xs + 1))?;
        let start = device.upload(&start)?;
        expect(&climb.run(&start, steps)?.to_vec()?, &expected)?;
        let ms = bench.median_ms(device, || climb.run(&start, steps))?;
        Ok(json!({ "ms": rounded(ms), "step_us": microseconds_each(ms, steps as usize) }))
    })
}

/// Each step adds one to an element. The array is passed by value, so not even the first step copies it.
fn update_steps(bench: &Bench) -> Outcome {
    const STRIDE: usize = 7919;
    let steps = bench.pick(10_000, 10_000, 20);
    bench.report(|device| {
        let count = device.compile(|xs: Vector<i32>, steps: Val<i64>| {
            for_loop(steps, xs, |step, xs| {
                let at = step * STRIDE as i64 % xs.len();
                xs.with(at, xs.get(at) + 1)
            })
        })?;
        let step_us = |len: usize| -> Outcome<f64> {
            let mut expected = vec![0; len];
            let mut state = Some(count.run(&expected, steps)?);
            (0..steps).for_each(|step| expected[step * STRIDE % len] += 1);
            state.iter().try_for_each(|counts| expect(&counts.to_vec()?, &expected))?;
            let advance = || state.take().map(|counts| count.run(counts, steps)).transpose().map(|next| state = next);
            Ok(microseconds_each(bench.median_ms(device, advance)?, steps))
        };
        Ok(json!({ "small_step_us": step_us(1 << 10)?, "large_step_us": step_us(bench.pick(1 << 26, 1 << 26, 1 << 12))? }))
    })
}

/// An upload and a download, alone and then beside a long kernel. A download also fills the pages of a new `Vec`.
fn transfers(bench: &Bench) -> Outcome {
    let (data, rounds) = (generate(bench.len(26), |position| hash(position, 1)), bench.pick(2_000_000, 10_000, 30));
    let bench = Bench { calls: 5, ..*bench };
    bench.report(|device| {
        let (buffer, few) = (device.upload(&data)?, device.upload(&data[..1024])?);
        expect(&buffer.to_vec()?, &data)?;
        let work = device.compile(|xs: Vector<u32>, rounds: Val<i64>| scramble(xs, rounds, 3))?;
        let upload_ms = bench.median_ms(device, || device.upload(&data))?;
        let download_ms = bench.median_ms(device, || buffer.to_vec())?;
        let kernel_ms = bench.median_ms(device, || work.run(&few, rounds))?;
        let gigabytes_a_second = |ms: f64| rounded(size_of_val(&data[..]) as f64 / ms / 1e6);
        Ok(json!({
            "upload_gb_s": gigabytes_a_second(upload_ms),
            "download_gb_s": gigabytes_a_second(download_ms),
            "upload_ms": rounded(upload_ms),
            "download_ms": rounded(download_ms),
            "kernel_ms": rounded(kernel_ms),
            "kernel_and_upload_ms": rounded(bench.median_ms(device, || Ok((work.run(&few, rounds)?, device.upload(&data)?)))?),
            "kernel_and_download_ms": rounded(bench.median_ms(device, || Ok((work.run(&few, rounds)?, buffer.to_vec()?)))?),
        }))
    })
}

/// Calls of a few short kernels with no wait between them: on the same array, on each other's results, and on new shapes.
fn chained_calls(bench: &Bench) -> Outcome {
    let (keys, calls) = (generate(1000, |position| i64::from(hash(position, 1) % 50)), bench.pick(500, 500, 4));
    let count = |keys: &[i64], bins: usize| {
        generate(bins, |bin| keys.iter().filter(|&&key| key as usize % bins == bin).count() as i64)
    };
    bench.report(|device| {
        let histogram =
            device.compile(|keys: Vector<i64>, bins: Val<i64>| keys.map(|key| key % bins).histogram(bins))?;
        let (start, mut figures) = (device.upload(&keys)?, json!({}));
        for (name, is_fed_back, growth) in [("same_us", false, 0), ("fed_back_us", true, 0), ("growing_us", false, 3)] {
            let bins = |call: usize| 100 + growth * call;
            let chain = || {
                (1..calls).try_fold(histogram.run(&start, bins(0) as i64)?, |last, call| {
                    histogram.run(if is_fed_back { &last } else { &start }, bins(call) as i64)
                })
            };
            let step = |last: Vec<i64>, call| count(if is_fed_back { &last } else { &keys }, bins(call));
            expect(&chain()?.to_vec()?, &(0..calls).fold(keys.clone(), step))?;
            figures[name] = microseconds_each(bench.median_ms(device, chain)?, calls).into();
        }
        Ok(figures)
    })
}
