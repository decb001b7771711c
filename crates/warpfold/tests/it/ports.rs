//! Three whole programs, written as a newcomer to the API would write them, against plain Rust.

use crate::{Outcome, on_every_device};
use std::{array, cmp::Reverse, collections::HashMap};
use warpfold::ndarray::{Array1, Array2, Axis};
use warpfold::prelude::*;

#[track_caller]
fn assert_close<'a>(got: &[f32], expected: impl ExactSizeIterator<Item = &'a f32>) {
    assert_eq!(got.len(), expected.len());
    got.iter().zip(expected).for_each(|(got, expected)| assert!((got - expected).abs() < 1e-4, "{got} {expected}"));
}

const DIRECTIONS: [[i32; 2]; 9] = [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];
const WEIGHTS: [f32; 9] = [4. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 36., 1. / 36., 1. / 36., 1. / 36.];
const OPPOSITE: [usize; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];

/// One text serves for staged numbers and for plain ones.
macro_rules! collide {
    ($f:ident, $omega:ident: $Number:ty) => {{
        let density: $Number = $f.iter().sum();
        let speed = |axis: usize| (0..9).map(|k| $f[k] * DIRECTIONS[k][axis] as f32).sum::<$Number>() / density;
        let (uy, ux) = (speed(0), speed(1) + 0.05);
        array::from_fn::<_, 9, _>(|k| {
            let along = 3.0 * (uy * DIRECTIONS[k][0] as f32 + ux * DIRECTIONS[k][1] as f32);
            let settled = density * WEIGHTS[k] * (1.0 + along + 0.5 * along.powi(2) - 1.5 * (ux * ux + uy * uy));
            $f[k] + $omega * (settled - $f[k])
        })
    }};
}

/// A D2Q9 lattice-Boltzmann flow past a disc: the density of each cell, and its mean over the fluid.
#[staged]
fn flow(n: Val<i64>, omega: Val<f32>, steps: Val<i64>) -> (Matrix<f32>, Val<f32>) {
    let disc = Matrix::generate([n, 2 * n], |[y, x]| (y - n / 2).pow(2) + (x - n / 2).pow(2) < 3);
    let solid = disc | Matrix::generate(disc.shape(), |[y, _]| y == 0 || y == n - 1);
    let mut cells = Matrix::fill(solid.shape(), WEIGHTS);
    for _ in 0..steps {
        let streamed =
            cells.stencil(Boundary::Wrap, |at| array::from_fn::<_, 9, _>(|k| at.get(DIRECTIONS[OPPOSITE[k]])[k]));
        cells =
            streamed.zip(solid).map(|(f, is_solid)| if is_solid { OPPOSITE.map(|k| f[k]) } else { relax(f, omega) });
    }
    let density = cells.map(|f| f.sum());
    (density, density.zip(!solid).filter_map(|(density, is_fluid)| is_fluid.then_some(density)).mean())
}

fn relax(f: [Val<f32>; 9], omega: Val<f32>) -> [Val<f32>; 9] {
    collide!(f, omega: Val<f32>)
}

#[test]
fn a_fluid_flows_past_a_disc() -> Outcome {
    let (n, omega, steps) = (8, 1.2f32, 4);
    let solid = Array2::from_shape_fn((n, 2 * n), |(y, x)| {
        y.abs_diff(n / 2).pow(2) + x.abs_diff(n / 2).pow(2) < 3 || y == 0 || y == n - 1
    });
    let mut cells = solid.map(|_| WEIGHTS);
    for _ in 0..steps {
        cells = Array2::from_shape_fn(solid.dim(), |(y, x)| {
            let back = |at: usize, by: i32, len: usize| (at as i32 - by).rem_euclid(len as i32) as usize;
            let f: [f32; 9] =
                array::from_fn(|k| cells[[back(y, DIRECTIONS[k][0], n), back(x, DIRECTIONS[k][1], 2 * n)]][k]);
            if solid[[y, x]] { OPPOSITE.map(|k| f[k]) } else { collide!(f, omega: f32) }
        });
    }
    let density = cells.map(|f| f.iter().sum::<f32>());
    let fluid = Array1::from_iter(density.iter().zip(&solid).filter(|cell| !cell.1).map(|cell| *cell.0));
    assert!(fluid.std(0.0) > 0.01, "the disc disturbs the flow");
    on_every_device(|device| {
        let (got, mean) = device.compile(flow)?.run(n, omega, steps)?;
        assert_close(&got.to_vec()?, density.iter());
        assert_close(&[mean], fluid.mean().iter());
        Ok(())
    })
}

#[derive(Clone, Copy, Value)]
struct Net {
    hidden: Matrix<f32>,
    bias: Vector<f32>,
    output: Matrix<f32>,
}

/// Gradient descent on a classifier with one hidden layer. It also counts the samples that come out right.
#[staged]
fn train(mut net: Net, x: Matrix<f32>, labels: Vector<i32>, epochs: Val<i32>) -> (Net, Val<i64>) {
    let forward = |net: Net| {
        let z = x.matmul(net.hidden);
        let h = (z + net.bias.broadcast(z.shape())).map(|z| z.tanh());
        let softmax = |row: Vector<f32>| {
            let e = (row - row.max()).map(|z| z.exp());
            e / e.sum()
        };
        (h, h.matmul(net.output).rows().map(softmax))
    };
    for _ in 0..epochs {
        let (h, p) = forward(net);
        let dz = (p - Matrix::generate(p.shape(), |[i, j]| labels[i] == j).cast::<f32>()) / labels.len() as f32;
        let dh = dz.matmul(net.output.transpose()) * (1.0 - h * h);
        net.output -= h.transpose().matmul(dz);
        net.hidden -= x.transpose().matmul(dh);
        net.bias -= dh.columns().sum();
    }
    (net, forward(net).1.rows().argmax().zip(labels).count_where(|(guess, label)| guess == label))
}

#[test]
fn a_network_learns_three_classes() -> Outcome {
    let wave = |shape, k: f32| Array2::from_shape_fn(shape, |(i, j)| (k * ((i + 1) * (j + 2)) as f32).sin());
    let (x, epochs) = (wave((24, 2), 0.9), 12);
    let labels = x.map_axis(Axis(1), |point| point.iter().filter(|&&x| x > 0.0).count() as i32);
    let start = (wave((2, 5), 1.3), Array1::<f32>::zeros(5), wave((5, 3), 0.7));
    let (mut hidden, mut bias, mut output) = start.clone();
    for _ in 0..epochs {
        let h = (x.dot(&hidden) + &bias).mapv(f32::tanh);
        let e = h.dot(&output).mapv(f32::exp);
        let wanted = Array2::from_shape_fn(e.dim(), |(i, j)| f32::from(labels[i] == j as i32));
        let dz = (&e / &e.sum_axis(Axis(1)).insert_axis(Axis(1)) - wanted) / 24.0;
        let dh = dz.dot(&output.t()) * (1.0 - &h * &h);
        output -= &h.t().dot(&dz);
        hidden -= &x.t().dot(&dh);
        bias -= &dh.sum_axis(Axis(0));
    }
    let scores = (x.dot(&hidden) + &bias).mapv(f32::tanh).dot(&output);
    let is_right = |&i: &usize| scores.row(i).iter().all(|&score| score <= scores[[i, labels[i] as usize]]);
    let right = (0..24).filter(is_right).count() as i64;
    assert!(right > 16, "only {right} are right");
    on_every_device(|device| {
        let (first, second) = (device.upload(&start.0)?, device.upload(&start.2)?);
        let net = NetData { hidden: first, bias: device.upload(&start.1)?, output: second };
        let (net, got) = device.compile(train)?.run(net, &x, &labels, epochs)?;
        assert_close(&net.hidden.to_vec()?, hidden.iter());
        assert_close(&net.bias.to_vec()?, bias.iter());
        assert_close(&net.output.to_vec()?, output.iter());
        assert_eq!(got, right);
        Ok(())
    })
}

const FNV_START: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// The hashes of the `k` commonest words with their counts, and how the words would fill a table of 8 buckets.
#[staged]
fn commonest(text: Vector<u8>, k: Val<i64>) -> (Vector<(u64, i64)>, Vector<i64>) {
    let words = text.map(|c| c.to_ascii_lowercase()).split(|c| !c.is_ascii_alphabetic());
    let hash = |word: Vector<u8>| word.fold(val(FNV_START), |hash, c| (hash ^ c as u64) * FNV_PRIME);
    let hashes = words.map(|word| (word.len() > 0).then_some(hash(word))).filter_map(|hash| hash);
    let (distinct, counts) = hashes.sort().chunk_by(|hash| hash).map(|run| (run[0], run.len()));
    (distinct.zip(counts).top_k_by_key(k, |(_, count)| count), ((hashes >> 32 ^ hashes) & 7).histogram(8))
}

#[test]
fn words_are_counted_in_any_case() -> Outcome {
    let text =
        "It was the best of times, it was the worst of times;\nIT was the age of wisdom -- it was, it... WAS it?";
    let (mut counts, mut buckets) = (HashMap::new(), vec![0; 8]);
    for word in text.to_lowercase().split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let hash = word.bytes().fold(FNV_START, |hash, c| (hash ^ u64::from(c)).wrapping_mul(FNV_PRIME));
        *counts.entry(hash).or_insert(0) += 1;
        buckets[((hash >> 32 ^ hash) & 7) as usize] += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(hash, count)| (Reverse(count), hash));
    on_every_device(|device| {
        let (top, got) = device.compile(commonest)?.run(text.as_bytes(), 4)?;
        assert_eq!((&top.to_vec()?[..], &got.to_vec()?), (&counts[..4], &buckets));
        Ok(())
    })
}
