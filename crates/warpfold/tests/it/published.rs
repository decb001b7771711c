//! Four programs from Futhark's benchmarks, checked against the outputs that were published with them.
//!
//! `WARPFOLD_TEST_DATA` names a folder that holds `futhark/NAME.in` and `futhark/NAME.out` for each.

use crate::{Outcome, on_every_device};
use std::path::Path;
use warpfold::prelude::*;
use warpfold_values::{Reader, Value};

/// The least cost of a path from the top row to each cell of the bottom one, stepping down or diagonally.
fn pathfinder(columns: Val<i64>, rows: Val<i64>) -> Vector<i32> {
    let costs = |row: Val<i64>| {
        Vector::generate(columns, |column| {
            let n = (row * columns + column + 1).cast::<u32>();
            (((n ^ (n >> 1)).reverse_bits() >> 2) % 10).cast::<i32>()
        })
    };
    for_loop(span(1, rows), costs(val(0)), |row, totals| {
        costs(row) + totals.stencil(Boundary::Clamp, |at| at.get(-1).min(at.centre()).min(at.get(1)))
    })
}

/// The fewest edges from vertex 0 to each vertex, or -1.
fn bfs(start: Vector<i32>, degree: Vector<i32>, target: Vector<i32>) -> Vector<i32> {
    let (depths, ..) = while_loop(
        (Vector::fill(start.len(), -1), Vector::constant(&[0]), val(0)),
        |(_, frontier, _)| !frontier.is_empty(),
        |(depths, frontier, depth)| {
            let depths = depths.scatter(frontier, Vector::fill(frontier.len(), depth));
            let reached = frontier.expand(|v| degree.get(v), |v, edge| target.get(start.get(v).cast::<i64>() + edge));
            (depths, reached.filter(|v| depths.get(v).lt(0)).unique(), depth + 1)
        },
    );
    depths
}

/// The centres, and the number of steps after the first.
fn kmeans(k: Val<i32>, points: Matrix<f32>) -> (Matrix<f32>, Val<i32>) {
    let step = |centres: Matrix<f32>| {
        let nearest = points.rows().map(|point| {
            let distances = centres.rows().map(|centre| ((centre - point) * (centre - point)).sum());
            distances.len() - 1 - distances.reverse().argmin()
        });
        let places = points.enumerate().map(|([point, axis], _)| [nearest.get(point), axis]);
        let (sums, counts) =
            (Matrix::fill(centres.shape(), 0.0).scatter_with(places, points, |a, b| a + b), nearest.histogram(k));
        sums.enumerate().map(|([centre, _], sum)| sum / counts.get(centre).cast::<f32>())
    };
    let first = points.take_axis(0, k);
    let (_, centres, steps) = while_loop(
        (first, step(first), val(0)),
        |(old, new, _)| (new - old).any(|change| change.abs().gt(0.01)),
        |(_, centres, steps)| (centres, step(centres), steps + 1),
    );
    (centres, steps)
}

/// Solves one tridiagonal system for each row.
fn tridiag(a: Matrix<f32>, b: Matrix<f32>, c: Matrix<f32>, y: Matrix<f32>) -> Matrix<f32> {
    stack(y.shape()[0], |system| {
        let equations = a.zip(b).zip(c.zip(y)).row(system);
        let (_, reduced) = equations.fold_map(val((0.0, 0.0)), |(c_above, y_above), ((a, b), (c, y))| {
            let pivot = b - a * c_above;
            let scaled = (c / pivot, (y - a * y_above) / pivot);
            (scaled, scaled)
        });
        let (_, backwards) = reduced.reverse().fold_map(val(0.0), |x_below, (c, y)| (y - c * x_below, y - c * x_below));
        backwards.reverse()
    })
}

/// The arguments and the results of the benchmark `name`, or `None` if there is no folder to read them from.
fn published<const ARGUMENTS: usize, const RESULTS: usize>(
    name: &str,
) -> Option<([Value; ARGUMENTS], [Value; RESULTS])> {
    let Some(folder) = std::env::var_os("WARPFOLD_TEST_DATA") else {
        eprintln!("skipped: WARPFOLD_TEST_DATA does not name the folder that holds futhark/{name}.in");
        return None;
    };
    let path = Path::new(&folder).join("futhark").join(name);
    Some((read(&path.with_extension("in")), read(&path.with_extension("out"))))
}

fn read<const COUNT: usize>(path: &Path) -> [Value; COUNT] {
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let values = Reader::new(&bytes).read_all().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    values.try_into().unwrap_or_else(|_| panic!("{} should hold {COUNT} values", path.display()))
}

fn integers(value: &Value) -> Vec<i32> {
    value.data.iter().map(|scalar| scalar.int().try_into().unwrap()).collect()
}

fn matrix(value: &Value) -> (Vec<f32>, [usize; 2]) {
    (value.data.iter().map(|scalar| scalar.float() as f32).collect(), value.shape[..].try_into().unwrap())
}

#[track_caller]
fn assert_within(tolerance: f32, got: &[f32], expected: &[f32]) {
    for (got, expected) in got.iter().zip(expected) {
        assert!((got - expected).abs() <= tolerance, "{got} is not within {tolerance} of {expected}");
    }
}

#[test]
fn pathfinder_gives_its_published_output() -> Outcome {
    let Some(([columns, rows], [totals])) = published("pathfinder") else { return Ok(()) };
    on_every_device(|device| {
        let got = device.compile(pathfinder)?.run(integers(&columns)[0], integers(&rows)[0])?;
        assert!(got.to_vec()? == integers(&totals));
        Ok(())
    })
}

#[test]
fn bfs_gives_its_published_output() -> Outcome {
    let Some(([start, degree, target], [depths])) = published("bfs") else { return Ok(()) };
    on_every_device(|device| {
        let got = device.compile(bfs)?.run(integers(&start), integers(&degree), integers(&target))?;
        assert!(got.to_vec()? == integers(&depths));
        Ok(())
    })
}

#[test]
fn kmeans_gives_its_published_output() -> Outcome {
    let Some(([k, points], [centres, steps])) = published("kmeans") else { return Ok(()) };
    let (expected, shape) = matrix(&centres);
    on_every_device(|device| {
        let (got, taken) = device.compile(kmeans)?.run(integers(&k)[0], matrix(&points))?;
        assert_eq!((got.shape(), taken), (shape, integers(&steps)[0]));
        assert_within(1e-6, &got.to_vec()?, &expected);
        Ok(())
    })
}

#[test]
fn tridiag_gives_its_published_output() -> Outcome {
    let Some(([a, b, c, y], [x])) = published("tridiag") else { return Ok(()) };
    let (expected, shape) = matrix(&x);
    on_every_device(|device| {
        let got = device.compile(tridiag)?.run(matrix(&a), matrix(&b), matrix(&c), matrix(&y))?;
        assert_eq!(got.shape(), shape);
        // The systems are badly conditioned, so each is judged against its largest unknown.
        for (got, expected) in got.to_vec()?.chunks(shape[1]).zip(expected.chunks(shape[1])) {
            assert_within(2e-3 * expected.iter().fold(0f32, |largest, x| largest.max(x.abs())), got, expected);
        }
        Ok(())
    })
}
