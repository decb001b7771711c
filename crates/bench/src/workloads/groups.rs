//! Work along an axis or over segments, and filters.

use super::{Workload, checksum};
use crate::data::{centred, generate, hash, uniform, weighted};
use crate::measure::{Bench, Outcome};
use warpfold::prelude::*;
use warpfold::{Error, IntoProgram};

pub const WORKLOADS: &[Workload] = &[
    ("rowsum_short", |bench| sums(bench, bench.pick([1 << 24, 16], [1 << 20, 16], [10007, 13]), 1)),
    ("rowsum_square", |bench| sums(bench, bench.image(), 1)),
    ("rowsum_long", |bench| sums(bench, bench.pick([16, 1 << 24], [16, 1 << 20], [3, 100_003]), 1)),
    ("colsum", |bench| sums(bench, bench.image(), 0)),
    ("segsum", segment_sums),
    ("spmv", sparse_product),
    ("filter", filter),
];

pub const PROBES: &[Workload] = &[
    ("colsum_narrow", |bench| sums_exactly(bench, narrow(bench), 0)),
    ("colsum_wide", |bench| sums_exactly(bench, wide(bench), 0)),
    ("rowsum_odd", |bench| sums_exactly(bench, [bench.len(28) / 13, 13], 1)),
    ("rowscan_narrow", |bench| scans(bench, narrow(bench), 1)),
    ("rowscan_wide", |bench| scans(bench, wide(bench), 1)),
    ("colscan_narrow", |bench| scans(bench, narrow(bench), 0)),
    ("colscan_square", |bench| scans(bench, bench.image(), 0)),
    ("colscan_wide", |bench| scans(bench, wide(bench), 0)),
    ("segsum_lone", lone_segment),
    ("segscan", segment_scans),
];

fn narrow(bench: &Bench) -> [usize; 2] {
    [bench.len(28) / 16, 16]
}

fn wide(bench: &Bench) -> [usize; 2] {
    [16, bench.len(28) / 16]
}

fn sums(bench: &Bench, shape: [usize; 2], axis: usize) -> Outcome {
    let m = centred(shape[0] * shape[1], 1);
    bench.measure(
        |device| device.upload((&m, shape)),
        |device| device.compile(|m: Matrix<f32>| m.along(axis).sum()),
        |sums, m| sums.run(m),
        checksum,
    )
}

fn skewed_length(segment: usize, classes: u32) -> usize {
    (hash(segment, 3) & ((1 << (hash(segment, 2) % classes)) - 1)) as usize
}

fn offsets(lengths: impl Iterator<Item = usize>, most: usize) -> Vec<i32> {
    let mut end = 0;
    let ends = lengths.map(|length| {
        end = most.min(end + length);
        end as i32
    });
    [0].into_iter().chain(ends).collect()
}

/// A fifth are empty, and five hold a fifth of the `len` elements.
fn skewed_offsets(len: usize) -> Vec<i32> {
    let count = len / 64;
    let is_huge = |segment: usize| segment.is_multiple_of(count / 5) && (1..=4).contains(&(segment / (count / 5)));
    let lengths = (0..count - 1).map(|segment| if is_huge(segment) { len / 32 } else { skewed_length(segment, 10) });
    offsets(lengths.chain([len]), len)
}

fn segment_sums(bench: &Bench) -> Outcome {
    let (xs, offsets) = (centred(bench.len(28), 1), skewed_offsets(bench.len(28)));
    bench.measure(
        |device| Ok((device.upload(&xs)?, device.upload(&offsets)?)),
        |device| device.compile(|xs: Vector<f32>, offsets: Vector<i32>| xs.segments_at(offsets).sum()),
        |sums, (xs, offsets)| sums.run(xs, offsets),
        checksum,
    )
}

fn sparse_product(bench: &Bench) -> Outcome {
    let rows = bench.pick(1 << 22, 1 << 18, 5003);
    let length = |row| if row % 65536 == 1000 { rows / 128 } else { skewed_length(row, 8) };
    let offsets = offsets((0..rows).map(length), usize::MAX);
    let columns_of = |row: usize| {
        let (start, width) = (offsets[row] as usize, rows / length(row).max(1));
        (0..length(row)).map(move |entry| (entry * width + hash(start + entry, 4) as usize % width) as i32)
    };
    let columns: Vec<_> = (0..rows).flat_map(columns_of).collect();
    let (values, x) = (centred(columns.len(), 1), centred(rows, 5));
    bench.measure(
        |device| Ok((device.upload(&offsets)?, device.upload(&columns)?, device.upload(&values)?, device.upload(&x)?)),
        |device| {
            device.compile(|offsets: Vector<i32>, columns: Vector<i32>, values: Vector<f32>, x: Vector<f32>| {
                (values * x.gather(columns)).segments_at(offsets).sum()
            })
        },
        |product, (offsets, columns, values, x)| product.run(offsets, columns, values, x),
        checksum,
    )
}

fn filter(bench: &Bench) -> Outcome {
    let xs = uniform(bench.len(28), 1, 0.0, 1.0);
    bench.measure(
        |device| device.upload(&xs),
        |device| device.compile(|xs: Vector<f32>| xs.filter(|x| x.gt(0.5))),
        |filter, xs| filter.run(xs),
        checksum,
    )
}

/// Small integers, whose sums are exact.
fn digits(len: usize) -> Vec<i32> {
    generate(len, |position| (hash(position, 1) % 7).cast_signed() - 3)
}

/// Times a program of a matrix and offsets, which must give `expected`.
fn probe(
    bench: &Bench,
    (data, shape): (&[i32], [usize; 2]),
    offsets: &[i32],
    program: impl IntoProgram<fn(Matrix<i32>, Vector<i32>) -> Vector<i32>>,
    expected: &[i32],
) -> Outcome {
    let program = Program::trace(program)?;
    bench.measure(
        |device| Ok((device.upload((data, shape))?, device.upload(offsets)?)),
        |device| device.compile(&program),
        |function, (m, offsets)| function.run(m, offsets),
        |result| -> Result<f64, Error> {
            let result = result.to_vec()?;
            assert!(result == expected, "{} differs from plain Rust", bench.name);
            Ok(weighted(&result, 0, f64::from))
        },
    )
}

fn scanned(mut data: Vec<i32>, [_, columns]: [usize; 2], axis: usize) -> Vec<i32> {
    for position in 0..data.len() {
        let earlier =
            if axis == 0 { position.checked_sub(columns) } else { (position % columns > 0).then(|| position - 1) };
        data[position] += earlier.map_or(0, |earlier| data[earlier]);
    }
    data
}

fn sums_exactly(bench: &Bench, shape @ [rows, columns]: [usize; 2], axis: usize) -> Outcome {
    let data = digits(rows * columns);
    let (first, step) = if axis == 0 { ((rows - 1) * columns, 1) } else { (columns - 1, columns) };
    let expected: Vec<_> = scanned(data.clone(), shape, axis).into_iter().skip(first).step_by(step).collect();
    probe(bench, (&data, shape), &[], |m: Matrix<i32>, _| m.along(axis).sum(), &expected)
}

fn scans(bench: &Bench, shape: [usize; 2], axis: usize) -> Outcome {
    let data = digits(shape[0] * shape[1]);
    let program = |m: Matrix<i32>, _| m.along(axis).scan(|a, b| a + b).flatten();
    probe(bench, (&data, shape), &[], program, &scanned(data.clone(), shape, axis))
}

/// One segment holds every element, among as many empty ones as `segsum` has.
fn lone_segment(bench: &Bench) -> Outcome {
    let (data, count) = (digits(bench.len(28)), bench.len(28) / 64);
    let offsets = offsets((0..count).map(|segment| if segment == count / 3 { data.len() } else { 0 }), usize::MAX);
    let mut expected = vec![0; count];
    expected[count / 3] = data.iter().sum();
    let program = |m: Matrix<i32>, offsets: Vector<i32>| m.flatten().segments_at(offsets).sum();
    probe(bench, (&data, [1, data.len()]), &offsets, program, &expected)
}

fn segment_scans(bench: &Bench) -> Outcome {
    let (data, offsets) = (digits(bench.len(28)), skewed_offsets(bench.len(28)));
    let mut expected = data.clone();
    for position in offsets.windows(2).flat_map(|ends| ends[0] as usize + 1..ends[1] as usize) {
        expected[position] += expected[position - 1];
    }
    let program = |m: Matrix<i32>, offsets: Vector<i32>| m.flatten().segments_at(offsets).scan(|a, b| a + b);
    probe(bench, (&data, [1, data.len()]), &offsets, program, &expected)
}
