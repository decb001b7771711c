//! Gives each function its inputs and its checksum, as `bench/peers/README.md` defines them.

use crate::data::{self, weighted};
use crate::measure::Bench;
use crate::numbers::{centred, generate, hash, uniform};
use crate::{flat, grids, groups, pairs, scans};
use ndarray::ArrayView2;
use std::ops::Deref;

type Workload = (&'static str, fn(&Bench));

pub const WORKLOADS: &[Workload] = &[
    ("copy", |bench| on_units(bench, flat::copy)),
    ("saxpy", saxpy),
    ("dot", |bench| dot(bench, bench.len(28), flat::dot)),
    ("blackscholes", black_scholes),
    ("scan", scan),
    ("recurrence", recurrence),
    ("mss", maximum_segment_sum),
    ("rowsum_short", |bench| on_matrix(bench, bench.pick([1 << 24, 16], [1 << 20, 16], [10007, 13]), groups::row_sums)),
    ("rowsum_square", |bench| on_matrix(bench, bench.image(), groups::row_sums)),
    ("rowsum_long", |bench| on_matrix(bench, [bench.pick(16, 16, 3), bench.len(24)], groups::row_sums)),
    ("colsum", |bench| on_matrix(bench, bench.image(), groups::column_sums)),
    ("segsum", segment_sums),
    ("softmax", softmax),
    ("filter", |bench| on_units(bench, scans::above_half)),
    ("histogram_small", |bench| on_units(bench, |xs| groups::histogram(xs, 256))),
    ("histogram_large", |bench| on_units(bench, |xs| groups::histogram(xs, 1 << 20))),
    ("sort", sort),
    ("spmv", sparse_product),
    ("stencil", |bench| on_matrix(bench, bench.image(), grids::stencil)),
    ("blur", |bench| on_matrix(bench, bench.image(), grids::blur)),
    ("transpose", |bench| on_matrix(bench, bench.image(), grids::transpose)),
    ("mandelbrot", mandelbrot),
    ("nbody", n_body),
    ("matmul", matrix_product),
    ("minplus", min_plus_product),
    ("kmeans", k_means),
    ("pipeline", pipeline),
    ("tiny", |bench| dot(bench, bench.pick(1024, 1024, 1023), flat::serial_dot)),
];

fn checksum<T: Copy + Sync + Into<f64>>(output: impl Deref<Target = [T]>) -> f64 {
    weighted(&output, 0)
}

fn checksum_of_all<const N: usize>(outputs: [Vec<f32>; N]) -> f64 {
    outputs.iter().zip(0..).map(|(values, output)| weighted(values, output)).sum()
}

fn on_units<T: Copy + Sync + Into<f64>, Out: Deref<Target = [T]>>(bench: &Bench, function: fn(&[f32]) -> Out) {
    let xs = uniform(bench.len(28), 1, 0.0, 1.0);
    bench.measure(|| function(&xs), checksum);
}

fn on_matrix<Out: Deref<Target = [f32]>>(bench: &Bench, shape: [usize; 2], function: fn(&[f32], usize) -> Out) {
    let [rows, columns] = shape;
    let matrix = centred(rows * columns, 1);
    bench.measure(|| function(&matrix, columns), checksum);
}

fn saxpy(bench: &Bench) {
    let [xs, ys] = [1, 2].map(|stream| centred(bench.len(28), stream));
    bench.measure(|| flat::saxpy(2.5, &xs, &ys), checksum);
}

fn dot(bench: &Bench, len: usize, function: fn(&[f32], &[f32]) -> f32) {
    let [xs, ys] = [1, 2].map(|stream| centred(len, stream));
    bench.measure(|| function(&xs, &ys), f64::from);
}

fn black_scholes(bench: &Bench) {
    let len = bench.len(26);
    let (spots, strikes, years) = (uniform(len, 1, 8.0, 32.0), uniform(len, 2, 1.0, 64.0), uniform(len, 3, 0.25, 8.0));
    bench.measure(|| flat::black_scholes(&spots, &strikes, &years), |(calls, puts)| checksum_of_all([calls, puts]));
}

fn scan(bench: &Bench) {
    let xs = generate(bench.len(28), |position| hash(position, 1) as i32);
    bench.measure(|| scans::prefix_sums(&xs), checksum);
}

fn recurrence(bench: &Bench) {
    let (factors, terms) = (uniform(bench.len(27), 1, 1.0, -1.0 / 64.0), centred(bench.len(27), 2));
    bench.measure(|| scans::recurrence(&factors, &terms), checksum);
}

fn maximum_segment_sum(bench: &Bench) {
    let xs = generate(bench.len(28), |position| (hash(position, 1) % 201) as i32 - 100);
    bench.measure(|| flat::maximum_segment_sum(&xs), f64::from);
}

fn segment_sums(bench: &Bench) {
    let (values, offsets) = (centred(bench.len(28), 1), data::segment_offsets(bench.len(28)));
    bench.measure(|| groups::segment_sums(&values, &offsets), checksum);
}

fn softmax(bench: &Bench) {
    let [rows, columns] = bench.pick([1 << 16, 4096], [4096, 4096], [101, 1003]);
    let matrix = uniform(rows * columns, 1, -8.0, 16.0);
    bench.measure(|| groups::softmax(&matrix, columns), checksum);
}

fn sort(bench: &Bench) {
    let keys = generate(bench.len(26), |position| hash(position, 1));
    bench.measure(|| flat::sort(&keys), checksum);
}

fn sparse_product(bench: &Bench) {
    let rows = bench.pick(1 << 22, 1 << 18, 5003);
    let (matrix, xs) = (data::sparse_matrix(rows), centred(rows, 5));
    bench.measure(|| groups::sparse_product(&matrix, &xs), checksum);
}

fn mandelbrot(bench: &Bench) {
    let shape @ [rows, columns] = bench.pick([4096; 2], [512; 2], [101, 173]);
    let axis =
        |len, from: f64, span: f64| generate(len, |position| (from + span * position as f64 / len as f64) as f32);
    let (res, ims) = (axis(columns, -2.0, 2.5), axis(rows, -1.0, 2.25));
    bench.measure(|| grids::mandelbrot(&res, &ims), |counts| data::ramp_weighted(&counts, shape));
}

fn n_body(bench: &Bench) {
    let bodies = bench.pick(65536, 16384, 1003);
    let ([xs, ys, zs], masses) = ([1, 2, 3].map(|stream| centred(bodies, stream)), uniform(bodies, 4, 0.0, 1.0));
    bench.measure(|| pairs::accelerations([&xs, &ys, &zs], &masses), checksum_of_all);
}

fn matrix_product(bench: &Bench) {
    let [rows, inner, columns] = bench.pick([4096; 3], [2048; 3], [131, 67, 203]);
    let (left, right) = (centred(rows * inner, 1), centred(inner * columns, 2));
    let [left, right] = [((rows, inner), &left), ((inner, columns), &right)]
        .map(|(shape, values)| ArrayView2::from_shape(shape, values).expect("it has that size"));
    bench.measure(|| pairs::matrix_product(left, right), checksum);
}

fn min_plus_product(bench: &Bench) {
    let sizes @ [rows, inner, columns] = bench.pick([4096; 3], [1024; 3], [131, 67, 203]);
    let (left, right) = (uniform(rows * inner, 1, 0.0, 1.0), uniform(inner * columns, 2, 0.0, 1.0));
    bench.measure(|| pairs::min_plus_product(&left, &right, sizes), checksum);
}

fn k_means(bench: &Bench) {
    let points = data::clustered_points(bench.pick(1 << 22, 1 << 18, 5003), pairs::CLUSTERS);
    bench.measure(|| pairs::k_means(&points), |centres| checksum(centres.as_flattened()));
}

fn pipeline(bench: &Bench) {
    let xs = uniform(bench.len(27), 1, 0.0, 1.0);
    let checksum = |scans::Pipeline { running_sums, min, max, mean }| {
        let statistics = f64::from(min) + 2.0 * f64::from(max) + (xs.len() as f64).sqrt() * f64::from(mean);
        weighted(&running_sums, 0) / running_sums.len() as f64 + statistics
    };
    bench.measure(|| scans::pipeline(&xs), checksum);
}
