//! Sorts.

use super::{Workload, checksum};
use crate::data::{centred, generate, hash, weighted};
use crate::measure::{Bench, Outcome};
use rayon::prelude::*;
use warpfold::prelude::*;

pub const WORKLOADS: &[Workload] = &[("sort", sort)];

pub const PROBES: &[Workload] = &[
    ("sort_short", |bench| sort_floats(bench, 4000)),
    ("sort_floats", |bench| sort_floats(bench, bench.len(26))),
    ("sort_pairs", sort_pairs),
    ("sort_long_keys", sort_long_keys),
    ("sort_records", sort_records),
    ("sort_by", sort_by),
    ("argsort", argsort),
    ("top_k", top_k),
];

fn keys(len: usize) -> Vec<u32> {
    generate(len, |position| hash(position, 1))
}

fn sorted_by_key<T: Copy + Send, K: Ord>(items: &[T], key: impl Fn(&T) -> K + Sync) -> Vec<T> {
    let mut sorted = items.to_vec();
    sorted.par_sort_by_key(key);
    sorted
}

fn sorted_floats(items: &[f32]) -> Vec<f32> {
    let mut sorted = items.to_vec();
    sorted.par_sort_by(f32::total_cmp);
    sorted
}

/// Times `program`, which must give `expected`. Its checksum is that of the `summary` of each element.
fn probe<T: Element, U: Element + PartialEq>(
    bench: &Bench,
    input: &[T],
    program: fn(Vector<T>) -> Vector<U>,
    expected: &[U],
    summary: fn(U) -> f64,
) -> Outcome {
    bench.measure(
        |device| device.upload(input),
        |device| device.compile(program),
        |function, input| function.run(input),
        |output| {
            let output = output.to_vec()?;
            assert!(output == expected, "{} differs from plain Rust", bench.name);
            Ok(weighted(&output, 0, summary))
        },
    )
}

fn sort(bench: &Bench) -> Outcome {
    let xs = keys(bench.len(26));
    bench.measure(
        |device| device.upload(&xs),
        |device| device.compile(|xs: Vector<u32>| xs.sort()),
        |sort, xs| sort.run(xs),
        checksum,
    )
}

fn sort_floats(bench: &Bench, len: usize) -> Outcome {
    let xs = centred(len, 1);
    probe(bench, &xs, |xs| xs.sort(), &sorted_floats(&xs), f64::from)
}

fn sort_pairs(bench: &Bench) -> Outcome {
    let pairs = generate(bench.len(26), |position| (hash(position, 1), hash(position, 2)));
    probe(
        bench,
        &pairs,
        |pairs| pairs.sort_by_key(|pair| pair.0),
        &sorted_by_key(&pairs, |pair| pair.0),
        |pair| pair.1.into(),
    )
}

fn sort_long_keys(bench: &Bench) -> Outcome {
    let xs = generate(bench.len(26), |position| u64::from(hash(position, 1)) << 32 | u64::from(hash(position, 2)));
    probe(bench, &xs, |xs| xs.sort(), &sorted_by_key(&xs, |&x| x), |x| x as f64)
}

fn sort_records(bench: &Bench) -> Outcome {
    let records = generate(bench.len(24), |position| [1, 2, 3, 4, 5, 6, 7, 8].map(|stream| hash(position, stream)));
    let expected = sorted_by_key(&records, |record| record[0]);
    probe(bench, &records, |records| records.sort_by_key(|record| record[0]), &expected, |record| record[7].into())
}

fn sort_by(bench: &Bench) -> Outcome {
    let xs = centred(bench.len(24), 1);
    probe(bench, &xs, |xs| xs.sort_by(|a, b| a.lt(b)), &sorted_floats(&xs), f64::from)
}

fn argsort(bench: &Bench) -> Outcome {
    let xs = keys(bench.len(26));
    let expected = sorted_by_key(&generate(xs.len(), |index| index as i64), |&index| xs[index as usize]);
    probe(bench, &xs, |xs| xs.argsort(), &expected, |index| index as f64)
}

fn top_k(bench: &Bench) -> Outcome {
    const K: usize = 100;
    let xs = centred(bench.len(26), 1);
    let expected: Vec<_> = sorted_floats(&xs).into_iter().rev().take(K).collect();
    probe(bench, &xs, |xs| xs.top_k(K), &expected, f64::from)
}
