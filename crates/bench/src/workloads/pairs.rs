//! Maps whose elements all reduce over the same data: n-body, k-means, nearest neighbours and correlation.

use super::{Workload, checksum};
use crate::data::{centred, generate, hash, uniform, weighted};
use crate::measure::{Bench, Outcome};
use warpfold::Error;
use warpfold::prelude::*;

pub const WORKLOADS: &[Workload] =
    &[("nbody", |bench| on_bodies(bench, nbody)), ("kmeans", |bench| on_points(bench, kmeans))];

pub const PROBES: &[Workload] = &[
    ("nbody_tuples", |bench| on_bodies(bench, nbody_tuples)),
    ("nbody_sums", |bench| on_bodies(bench, nbody_sums)),
    ("kmeans_distances", |bench| on_points(bench, kmeans_distances)),
    ("kmeans_arrays", kmeans_of_arrays),
    ("nearest_3", |bench| nearest(bench, 3)),
    ("nearest_21", |bench| nearest(bench, 21)),
    ("nearest_100", |bench| nearest(bench, 100)),
    ("correlate", correlate),
];

const SOFTENING: f32 = 0.001;
pub const CENTRES: usize = 64;
pub const WIDTH: usize = 16;
pub const ITERATIONS: i32 = 10;

#[derive(Clone, Copy, Element)]
struct Body {
    pos: [f32; 3],
    mass: f32,
}

fn nbody(bodies: Vector<Body>) -> Vector<[f32; 3]> {
    bodies.map(|body| {
        let pulls = bodies.map(|other| {
            let offset = other.pos.minus(body.pos);
            offset * (other.mass * (offset.dot(offset) + SOFTENING).rsqrt().powi(3))
        });
        pulls.reduce([0.0; 3], |a, b| a.plus(b))
    })
}

fn pulls(bodies: Vector<Body>, [x, y, z]: Exp<[f32; 3]>) -> Vector<(f32, f32, f32)> {
    bodies.map(|other| {
        let (dx, dy, dz) = (other.pos[0] - x, other.pos[1] - y, other.pos[2] - z);
        let nearness = (SOFTENING + dx * dx + dy * dy + dz * dz).rsqrt();
        let strength = other.mass * nearness * nearness * nearness;
        (dx * strength, dy * strength, dz * strength)
    })
}

fn nbody_tuples(bodies: Vector<Body>) -> Vector<[f32; 3]> {
    bodies.map(|body| {
        let (x, y, z) = pulls(bodies, body.pos).reduce((0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
        [x, y, z]
    })
}

fn nbody_sums(bodies: Vector<Body>) -> Vector<[f32; 3]> {
    bodies.map(|body| {
        let pulls = pulls(bodies, body.pos);
        [pulls.map(|pull| pull.0).sum(), pulls.map(|pull| pull.1).sum(), pulls.map(|pull| pull.2).sum()]
    })
}

fn on_bodies(bench: &Bench, program: fn(Vector<Body>) -> Vector<[f32; 3]>) -> Outcome {
    let len = bench.pick(65536, 16384, 1003);
    let (places, masses) = ([1, 2, 3].map(|stream| centred(len, stream)), uniform(len, 4, 0.0, 1.0));
    let bodies = generate(len, |at| Body { pos: [0, 1, 2].map(|axis| places[axis][at]), mass: masses[at] });
    let plain = |body: Body| {
        let pull = |other: &Body| {
            let offset = [0, 1, 2].map(|axis| f64::from(other.pos[axis] - body.pos[axis]));
            let square = offset.iter().map(|x| x * x).sum::<f64>() + f64::from(SOFTENING);
            offset[0] * f64::from(other.mass) / square.powf(1.5)
        };
        bodies.iter().map(pull).sum::<f64>()
    };
    bench.measure(
        |device| device.upload(&bodies),
        |device| device.compile(program),
        |program, bodies| program.run(bodies),
        |pulls| {
            let pulls = pulls.to_vec()?;
            for at in [0, len / 2, len - 1] {
                assert!((f64::from(pulls[at][0]) - plain(bodies[at])).abs() < 1e-4 * len as f64, "body {at} is wrong");
            }
            Ok((0..3).map(|axis| weighted(&pulls, axis as u32, |pull| pull[axis].into())).sum())
        },
    )
}

/// Moves each centre to the mean of its points. One that has none stays put.
#[staged]
fn means(points: Matrix<f32>, labels: Vector<i64>, centres: Matrix<f32>) -> Matrix<f32> {
    let places = Matrix::generate(points.shape(), |[i, j]| [labels[i], j]);
    let sums = Matrix::fill(centres.shape(), 0.0).scatter_with(places, points, |a, b| a + b);
    let sizes = labels.histogram(centres.shape()[0]);
    sums.enumerate().map(|([c, j], sum)| if sizes[c] > 0 { sum / sizes[c] as f32 } else { centres[[c, j]] })
}

#[staged]
pub fn kmeans(points: Matrix<f32>, k: Val<i64>) -> Matrix<f32> {
    let mut centres = points.take(k);
    for _ in 0..ITERATIONS {
        let labels = points.rows().map(|p| centres.rows().map(|c| 0.5 * (c * c).sum() - (p * c).sum()).argmin());
        centres = means(points, labels, centres);
    }
    centres
}

fn nearest_centres(points: Matrix<f32>, centres: Matrix<f32>) -> Vector<i64> {
    points.rows().map(|p| centres.rows().map(|c| (p - c).map(|x| x * x).sum()).argmin())
}

#[staged]
fn kmeans_distances(points: Matrix<f32>, k: Val<i64>) -> Matrix<f32> {
    let mut centres = points.take(k);
    for _ in 0..ITERATIONS {
        centres = means(points, nearest_centres(points, centres), centres);
    }
    centres
}

#[staged]
fn kmeans_arrays(points: Vector<[f32; WIDTH]>, k: Val<i64>) -> Vector<[f32; WIDTH]> {
    let mut centres = points.take(k);
    for _ in 0..ITERATIONS {
        let labels = points.map(|p| centres.map(|c| 0.5 * c.dot(c) - p.dot(c)).argmin());
        let sums = Vector::fill(k, [0.0; WIDTH]).scatter_with(labels, points, |a, b| a.plus(b));
        let clusters = sums.zip(labels.histogram(k)).zip(centres);
        centres = clusters.map(|((sum, size), centre)| if size > 0 { sum / size as f32 } else { centre });
    }
    centres
}

pub fn clustered(count: usize, width: usize) -> Vec<f32> {
    let (seeds, noise) = (centred(CENTRES * width, 3), centred(count * width, 1));
    generate(count * width, |at| seeds[hash(at / width, 2) as usize % CENTRES * width + at % width] + 0.25 * noise[at])
}

/// The same bench, for results whose rounding depends on the order in which a scatter's values arrive.
///
/// In k-means a last bit can give a point to another centre. At `cpu` scale that moves the checksum by more than this
/// in about one call in twelve, so such a failure needs a second run.
fn unordered<'a>(bench: &Bench<'a>) -> Bench<'a> {
    Bench { drift: 2e-3, ..*bench }
}

fn point_count(bench: &Bench) -> usize {
    bench.pick(1 << 22, 1 << 18, 5003)
}

fn on_points(bench: &Bench, program: fn(Matrix<f32>, Val<i64>) -> Matrix<f32>) -> Outcome {
    let points = clustered(point_count(bench), WIDTH);
    unordered(bench).measure(
        |device| device.upload((&points, [point_count(bench), WIDTH])),
        |device| device.compile(program),
        |program, points| program.run(points, CENTRES as i64),
        checksum,
    )
}

fn kmeans_of_arrays(bench: &Bench) -> Outcome {
    let points = clustered(point_count(bench), WIDTH);
    unordered(bench).measure(
        |device| device.upload(points.as_chunks::<WIDTH>().0),
        |device| device.compile(kmeans_arrays),
        |program, points| program.run(points, CENTRES as i64),
        |centres| Ok(weighted(centres.to_vec()?.as_flattened(), 0, f64::from)),
    )
}

/// The checksum of a result of which `is_right` holds at some positions from end to end.
fn sampled<T: Copy + Sync>(
    got: &[T],
    to_float: fn(T) -> f64,
    is_right: impl Fn(usize, T) -> bool,
) -> Result<f64, Error> {
    let wrong = (0..=100).map(|step| step * (got.len() - 1) / 100).find(|&at| !is_right(at, got[at]));
    assert_eq!(wrong, None, "an element is wrong");
    Ok(weighted(got, 0, to_float))
}

fn nearest(bench: &Bench, width: usize) -> Outcome {
    let (count, others) = bench.pick((1 << 18, 1000), (1 << 14, 1000), (601, 23));
    let (points, centres) = (centred(count * width, 1), centred(others * width, 2));
    let gap = |point: usize, centre: usize| {
        (0..width).map(|at| (points[point * width + at] - centres[centre * width + at]).powi(2)).sum::<f32>()
    };
    let is_nearest = |point, label| (0..others).all(|other| gap(point, label as usize) <= gap(point, other) * 1.0001);
    bench.measure(
        |device| Ok((device.upload((&points, [count, width]))?, device.upload((&centres, [others, width]))?)),
        |device| device.compile(nearest_centres),
        |program, (points, centres)| program.run(points, centres),
        |labels| sampled(&labels.to_vec()?, |label| label as f64, is_nearest),
    )
}

fn correlate(bench: &Bench) -> Outcome {
    let (signal, taps) = (centred(bench.pick(1 << 26, 1 << 22, 2003), 1), centred(63, 2));
    let plain = |at: usize| signal[at..].iter().zip(&taps).map(|(x, tap)| x * tap).sum::<f32>();
    let program =
        |signal: Vector<f32>, taps: Vector<f32>| signal.windows(taps.len()).rows().map(|window| (window * taps).sum());
    bench.measure(
        |device| Ok((device.upload(&signal)?, device.upload(&taps)?)),
        |device| device.compile(program),
        |program, (signal, taps)| program.run(signal, taps),
        |sums| sampled(&sums.to_vec()?, f64::from, |at, sum| (sum - plain(at)).abs() < 1e-4),
    )
}
