//! Closures whose rows are long, few, ragged or sequential. All are probes.

use super::Workload;
use crate::data::{centred, generate, hash, weighted};
use crate::measure::{Bench, Outcome};
use rayon::prelude::*;
use warpfold::prelude::*;
use warpfold::{Error, IntoProgram};

pub const PROBES: &[Workload] = &[
    ("softmax_long", |bench| rows(bench, odd_rows(bench), |m: Matrix<f32>| m.rows().map(softmax), plain_softmax)),
    ("softmax_one", |bench| rows(bench, one_row(bench), |m: Matrix<f32>| m.rows().map(softmax), plain_softmax)),
    ("layernorm_long", |bench| {
        rows(
            bench,
            bench.pick([1342, 50001], [5, 838_861], [2, 50001]),
            |m: Matrix<f32>| m.rows().map(normalise),
            plain_normalise,
        )
    }),
    ("layernorm_one", |bench| rows(bench, one_row(bench), |m: Matrix<f32>| m.rows().map(normalise), plain_normalise)),
    ("softmax_columns", |bench| columns(bench, |m: Matrix<f32>| m.columns().map(softmax), plain_softmax)),
    ("attention", attention),
    ("smooth_few_rows", smooth_few_rows),
    ("ragged_slices", |bench| ragged(bench, slices, plain_sum)),
    ("ragged_variance", |bench| ragged(bench, |xs, offsets| xs.segments_at(offsets).map(spread), plain_spread)),
    ("triangular_sums", triangular_sums),
    ("fold_rows", |bench| rows(bench, walked(bench), fold_rows, plain_fold)),
    ("fold_columns", |bench| {
        columns(bench, |m: Matrix<f32>| m.columns().map(|line| line.fold(val(0f32), level)), plain_fold)
    }),
    ("fold_map_columns", |bench| columns(bench, |m: Matrix<f32>| m.columns().map(levels), plain_fold_map)),
    ("fold_map_rows", |bench| rows(bench, walked(bench), fold_map_rows, plain_fold_map)),
    ("fold_map_square", |bench| rows(bench, bench.image().map(|side| side / 2), fold_map_rows, plain_fold_map)),
    ("tridiagonal_rows", |bench| rows(bench, walked(bench), |m: Matrix<f32>| m.rows().map(solve), plain_solve)),
];

fn odd_rows(bench: &Bench) -> [usize; 2] {
    bench.pick([2048, 32769], [3, 1_398_101], [2, 32769])
}

fn one_row(bench: &Bench) -> [usize; 2] {
    [1, bench.pick(1 << 26, 1 << 22, 40_000)]
}

fn walked(bench: &Bench) -> [usize; 2] {
    bench.pick([1 << 17, 513], [1 << 13, 513], [70, 101])
}

/// Fails unless `result` is within rounding of `expected`.
fn checked(name: &str, result: &[f32], expected: &[f32]) -> f64 {
    let scale = expected.par_iter().map(|value| value.abs()).reduce(|| 0.0, f32::max);
    let is_near = result.par_iter().zip(expected).all(|(got, wanted)| (got - wanted).abs() <= 1e-3 * scale);
    assert!(is_near && result.len() == expected.len(), "{name} differs from plain Rust");
    weighted(result, 0, f64::from)
}

fn probe<const D: usize>(
    bench: &Bench,
    (data, shape): (&[f32], [usize; 2]),
    program: impl IntoProgram<fn(Matrix<f32>) -> Tensor<f32, D>>,
    expected: &[f32],
) -> Outcome {
    let program = Program::trace(program)?;
    bench.measure(
        |device| device.upload((data, shape)),
        |device| device.compile(&program),
        |function, m| function.run(m),
        |result| -> Result<f64, Error> { Ok(checked(bench.name, &result.to_vec()?, expected)) },
    )
}

/// Times a program that does to each row what `plain` does.
fn rows<const D: usize>(
    bench: &Bench,
    shape: [usize; 2],
    program: impl IntoProgram<fn(Matrix<f32>) -> Tensor<f32, D>>,
    plain: fn(&[f32]) -> Vec<f32>,
) -> Outcome {
    let data = centred(shape[0] * shape[1], 1);
    probe(bench, (&data, shape), program, &data.par_chunks(shape[1]).map(plain).collect::<Vec<_>>().concat())
}

/// The same for each column.
fn columns<const D: usize>(
    bench: &Bench,
    program: impl IntoProgram<fn(Matrix<f32>) -> Tensor<f32, D>>,
    plain: fn(&[f32]) -> Vec<f32>,
) -> Outcome {
    let [count, len] = walked(bench);
    let data = centred(len * count, 1);
    let lines = generate(count, |column| plain(&data[column..].iter().step_by(count).copied().collect::<Vec<_>>()));
    let expected = generate(count * lines[0].len(), |position| lines[position % count][position / count]);
    probe(bench, (&data, [len, count]), program, &expected)
}

fn total(values: impl Iterator<Item = f32>) -> f32 {
    values.map(f64::from).sum::<f64>() as f32
}

fn softmax(row: Vector<f32>) -> Vector<f32> {
    let top = row.max();
    let e = row.map(|x| (x - top).exp());
    e / e.sum()
}

fn plain_softmax(row: &[f32]) -> Vec<f32> {
    let sum = total(row.iter().map(|x| x.exp()));
    row.iter().map(|x| x.exp() / sum).collect()
}

fn normalise(row: Vector<f32>) -> Vector<f32> {
    let len = row.len().cast::<f32>();
    let centred = row - row.sum() / len;
    centred * ((centred * centred).sum() / len + 1e-5).rsqrt()
}

fn plain_normalise(row: &[f32]) -> Vec<f32> {
    let mean = plain_sum(row) / row.len() as f32;
    let deviation = (plain_spread(row) / row.len() as f32 + 1e-5).sqrt();
    row.iter().map(|x| (x - mean) / deviation).collect()
}

/// Each row attends to all rows.
fn attention(bench: &Bench) -> Outcome {
    let shape @ [len, width] = bench.pick([8192, 64], [1024, 64], [40, 9]);
    let data = centred(len * width, 1);
    let plain = |query: &[f32]| {
        let scores: Vec<_> = data.chunks(width).map(|key| key.iter().zip(query).map(|(a, b)| a * b).sum()).collect();
        let mut mean = vec![0.0; width];
        for (weight, row) in plain_softmax(&scores).into_iter().zip(data.chunks(width)) {
            mean.iter_mut().zip(row).for_each(|(mean, x)| *mean += weight * x);
        }
        mean
    };
    let program = |m: Matrix<f32>| {
        m.rows().map(|query| {
            let weights = softmax(m.rows().map(|key| (query * key).sum()));
            m.columns().map(|values| (weights * values).sum())
        })
    };
    probe(bench, (&data, shape), program, &data.par_chunks(width).map(plain).collect::<Vec<_>>().concat())
}

/// Ten steps of a stencil for each of four rows.
fn smooth_few_rows(bench: &Bench) -> Outcome {
    let step = |row: Vector<f32>| row.stencil(Boundary::Clamp, |near| 0.5 * (near.get(-1) + near.get(1)));
    let plain = |row: &[f32]| {
        let last = row.len() - 1;
        let step = |row: Vec<f32>, _| (0..=last).map(|at| 0.5 * (row[at.max(1) - 1] + row[last.min(at + 1)])).collect();
        (0..10).fold(row.to_vec(), step)
    };
    let program = |m: Matrix<f32>| m.rows().map(|row| for_loop(0..10, row, |_, row| step(row)));
    rows(bench, [4, bench.pick(1 << 22, 1 << 20, 1001)], program, plain)
}

fn slices(xs: Vector<f32>, offsets: Vector<i64>) -> Vector<f32> {
    Vector::generate(offsets.len() - 1, |group| xs.slice(span(offsets.get(group), offsets.get(group + 1))).sum())
}

fn plain_sum(group: &[f32]) -> f32 {
    total(group.iter().copied())
}

fn spread(group: Vector<f32>) -> Val<f32> {
    let gaps = group - group.sum() / group.len().cast::<f32>();
    (gaps * gaps).sum()
}

fn plain_spread(group: &[f32]) -> f32 {
    let mean = plain_sum(group) / group.len() as f32;
    total(group.iter().map(|x| (x - mean) * (x - mean)))
}

/// Groups of about 28 elements, many of them empty, and one that has half of all the elements.
fn ragged(bench: &Bench, program: fn(Vector<f32>, Vector<i64>) -> Vector<f32>, plain: fn(&[f32]) -> f32) -> Outcome {
    let (count, mut offsets) = (bench.pick(1 << 20, 1 << 16, 500), vec![0]);
    for group in 0..count {
        let len = if group == count / 3 { 32 * count as u32 } else { hash(group, 3) % (1 << (hash(group, 2) % 9)) };
        offsets.push(offsets[group] + i64::from(len));
    }
    let xs = centred(offsets[count] as usize, 1);
    let expected = generate(count, |group| plain(&xs[offsets[group] as usize..offsets[group + 1] as usize]));
    bench.measure(
        |device| Ok((device.upload(&xs)?, device.upload(&offsets)?)),
        |device| device.compile(program),
        |function, (xs, offsets)| function.run(xs, offsets),
        |result| Ok(checked(bench.name, &result.to_vec()?, &expected)),
    )
}

fn triangular_sums(bench: &Bench) -> Outcome {
    let program = |m: Matrix<f32>| Vector::generate(m.len(), |len| m.flatten().take(len).sum());
    let plain = |row: &[f32]| row.iter().scan(0.0, |sum, x| Some(std::mem::replace(sum, *sum + x))).collect();
    rows(bench, [1, bench.pick(1 << 15, 1 << 13, 300)], program, plain)
}

/// A level that leaks and cannot go below zero, which no associative operator gives as it stands.
fn level(level: Val<f32>, flow: Val<f32>) -> Val<f32> {
    (0.9 * level + flow).max(0.0)
}

fn fold_rows(m: Matrix<f32>) -> Vector<f32> {
    m.rows().map(|row| row.fold(val(0f32), level))
}

fn levels(flows: Vector<f32>) -> Vector<f32> {
    flows.fold_map(val(0f32), |before, flow| (level(before, flow), level(before, flow))).1
}

fn fold_map_rows(m: Matrix<f32>) -> Matrix<f32> {
    m.rows().map(levels)
}

fn plain_fold_map(row: &[f32]) -> Vec<f32> {
    let step = |level: &mut f32, flow: &f32| {
        *level = (0.9 * *level + flow).max(0.0);
        Some(*level)
    };
    row.iter().scan(0.0, step).collect()
}

fn plain_fold(row: &[f32]) -> Vec<f32> {
    plain_fold_map(row).split_off(row.len() - 1)
}

/// Solves `x[i - 1] + 4 x[i] + x[i + 1] = row[i]` by elimination and back substitution.
fn solve(row: Vector<f32>) -> Vector<f32> {
    let (_, eliminated) = row.fold_map((val(0f32), val(0f32)), |(upper, right), own| {
        let upper = 1.0 / (4.0 - upper);
        ((upper, (own - right) * upper), (upper, (own - right) * upper))
    });
    let back = |next: Val<f32>, (upper, right): Exp<(f32, f32)>| (right - upper * next, right - upper * next);
    eliminated.reverse().fold_map(val(0f32), back).1.reverse()
}

fn plain_solve(row: &[f32]) -> Vec<f32> {
    let (mut uppers, mut solution) = (vec![0.0; row.len() + 1], vec![0.0; row.len() + 2]);
    for (at, own) in row.iter().enumerate() {
        uppers[at + 1] = 1.0 / (4.0 - uppers[at]);
        solution[at + 1] = (own - solution[at]) * uppers[at + 1];
    }
    (1..=row.len()).rev().for_each(|at| solution[at] -= uppers[at] * solution[at + 1]);
    solution[1..=row.len()].to_vec()
}
