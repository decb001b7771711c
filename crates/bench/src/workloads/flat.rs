//! Maps, reductions, scans and histograms of whole vectors.

use super::{Workload, checksum, value};
use crate::data::{centred, generate, hash, uniform, weighted};
use crate::measure::{Bench, Outcome};
use crate::programs;

pub const WORKLOADS: &[Workload] = &[
    ("copy", copy),
    ("saxpy", saxpy),
    ("dot", dot),
    ("blackscholes", black_scholes),
    ("scan", scan),
    ("recurrence", recurrence),
    ("mss", max_segment_sum),
    ("histogram_small", |bench| histogram(bench, 256)),
    ("histogram_large", |bench| histogram(bench, 1 << 20)),
];

fn copy(bench: &Bench) -> Outcome {
    let xs = uniform(bench.len(28), 1, 0.0, 1.0);
    bench.measure(
        |device| device.upload(&xs),
        |device| device.compile(programs::copy),
        |copy, xs| copy.run(xs),
        checksum,
    )
}

fn saxpy(bench: &Bench) -> Outcome {
    let [xs, ys] = [1, 2].map(|stream| centred(bench.len(28), stream));
    bench.measure(
        |device| Ok((device.upload(&xs)?, device.upload(&ys)?)),
        |device| device.compile(programs::saxpy),
        |saxpy, (xs, ys)| saxpy.run(2.5, xs, ys),
        checksum,
    )
}

fn dot(bench: &Bench) -> Outcome {
    let [xs, ys] = [1, 2].map(|stream| centred(bench.len(28), stream));
    bench.measure(
        |device| Ok((device.upload(&xs)?, device.upload(&ys)?)),
        |device| device.compile(programs::dot),
        |dot, (xs, ys)| dot.run(xs, ys),
        value,
    )
}

fn black_scholes(bench: &Bench) -> Outcome {
    let len = bench.len(26);
    let (spots, strikes, years) = (uniform(len, 1, 8.0, 32.0), uniform(len, 2, 1.0, 64.0), uniform(len, 3, 0.25, 8.0));
    bench.measure(
        |device| Ok((device.upload(&spots)?, device.upload(&strikes)?, device.upload(&years)?)),
        |device| device.compile(programs::black_scholes),
        |price, (spots, strikes, years)| price.run(spots, strikes, years),
        |(calls, puts)| Ok(checksum(calls)? + weighted(&puts.to_vec()?, 1, f64::from)),
    )
}

fn scan(bench: &Bench) -> Outcome {
    let xs = generate(bench.len(28), |position| hash(position, 1).cast_signed());
    bench.measure(
        |device| device.upload(&xs),
        |device| device.compile(programs::prefix_sums),
        |scan, xs| scan.run(xs),
        checksum,
    )
}

fn recurrence(bench: &Bench) -> Outcome {
    let (a, b) = (uniform(bench.len(27), 1, 1.0, -1.0 / 64.0), centred(bench.len(27), 2));
    bench.measure(
        |device| Ok((device.upload(&a)?, device.upload(&b)?)),
        |device| device.compile(programs::recurrence),
        |solve, (a, b)| solve.run(a, b),
        checksum,
    )
}

fn max_segment_sum(bench: &Bench) -> Outcome {
    let xs = generate(bench.len(28), |position| (hash(position, 1) % 201).cast_signed() - 100);
    bench.measure(
        |device| device.upload(&xs),
        |device| device.compile(programs::max_segment_sum),
        |best, xs| best.run(xs),
        value,
    )
}

fn histogram(bench: &Bench, bins: usize) -> Outcome {
    let xs = uniform(bench.len(28), 1, 0.0, 1.0);
    bench.measure(
        |device| device.upload(&xs),
        |device| device.compile(programs::histogram),
        |count, xs| count.run(xs, bins),
        |counts| Ok(weighted(&counts.to_vec()?, 0, |count| count as f64)),
    )
}
