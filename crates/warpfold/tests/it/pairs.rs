//! Maps whose elements all reduce over the same data, and the scatters of rows that may ride on them.

use crate::trial::{Trial, affine, compose, numbers, sample};
use crate::{Outcome, kinds, open};
use rand::Rng;
use std::sync::LazyLock;
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error, IntoProgram};

/// A GPU's block takes 64 elements and stages 16 items, and up to three blocks of elements share out their items.
const SMALL: &[(&str, i64)] = &[
    ("pairs.block", 32),
    ("pairs.elements", 2),
    ("pairs.items", 2),
    ("pairs.tile_bytes", 1),
    ("pairs.rows_bytes", 2000),
    ("pairs.register_width", 4),
    ("pairs.blocks", 3),
    ("pairs.share_cost", 50),
    ("pairs.min_blocks", 0),
    ("pairs.min_len", 1),
    ("scatter.block", 32),
    ("scatter.column_block", 32),
    ("cpu.chunk", 1000),
];

/// Counts of elements and of items: too few, just enough, ragged, shared out, and several tiles of each.
const SIZES: [(usize, usize); 7] = [(0, 3), (5, 3), (64, 1), (65, 17), (70, 101), (203, 2), (1100, 99)];

#[track_caller]
fn small<S>(program: impl IntoProgram<S>) -> Trial<S> {
    static DEVICES: LazyLock<Vec<Device>> =
        LazyLock::new(|| kinds().into_iter().map(|kind| open(kind, SMALL)).collect());
    Trial::on(&DEVICES, program)
}

/// The same, and on a GPU also with the usual four items abreast, rows in registers, and no items shared out.
#[track_caller]
fn small_and_wide<S>(program: impl IntoProgram<S>) -> Trial<S> {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let wide = [SMALL, &[("pairs.items", 4), ("pairs.register_width", 16), ("pairs.share_cost", 1 << 40)]].concat();
        let gpus = kinds().into_iter().filter(|&kind| kind != DeviceKind::Cpu);
        kinds().into_iter().map(|kind| open(kind, SMALL)).chain(gpus.map(|kind| open(kind, &wide))).collect()
    });
    Trial::on(&DEVICES, program)
}

/// Their sums and products are exact, however they are grouped.
fn whole_floats(seed: u64, len: usize) -> Vec<f32> {
    numbers(seed, len, -4..5).into_iter().map(|number| number as f32).collect()
}

fn nearest(points: Matrix<f32>, centres: Matrix<f32>) -> Vector<i64> {
    points.rows().map(|p| centres.rows().map(|c| 0.5 * (c * c).sum() - (p * c).sum()).argmin())
}

#[test]
fn items_are_combined_in_order_for_each_line_of_elements() {
    let trial = small(|xs: Matrix<u8>, maps: Matrix<(i32, i32)>, start: Val<i32>| {
        xs.enumerate().map(|([line, _], x)| {
            let shifted = maps.row(line).map(|(a, b)| (a, b / 3 + x.cast::<i32>()));
            (shifted.reduce((1, start), compose), x.gt(100))
        })
    });
    let trial = (
        trial,
        small(|xs: Vector<i32>, maps: Vector<(i32, i32)>| xs.map(|x| maps.map(|(a, b)| (a, b + x)).reduce1(compose))),
    );
    for (count, len) in SIZES.into_iter().chain([(70, 0)]) {
        let (xs, maps) = (sample(1, 2 * count, |rng| rng.random::<u8>()), affine(2, 2 * len));
        trial.0.agree((count, len), |f| f.run((&xs, [2, count]), (&maps, [2, len]), 7)?.to_vec());
        if len > 0 {
            trial.1.agree((count, len), |f| f.run(numbers(3, count, -9..9), &maps[..len])?.to_vec());
        }
    }
    trial.1.forced(&["pairs", "pairs_merge"], &["pairs", "pairs_merge"]);
}

#[test]
fn a_reduction_may_need_the_total_of_another() {
    let trial = small(|xs: Vector<f64>, ys: Vector<(u8, i64)>| {
        xs.map(|x| {
            let gaps = ys.map(|(y, _)| (x - y.cast::<f64>()).abs());
            let least = gaps.min();
            (gaps.zip(ys).map(|(gap, (_, weight))| (gap - least) * weight.cast::<f64>()).sum(), least)
        })
    });
    for (count, len) in SIZES {
        let xs = sample(1, count, |rng| f64::from(rng.random_range(0..300)));
        let ys = sample(2, len, |rng| (rng.random::<u8>(), rng.random_range(-9..9i64)));
        trial.agree((count, len), |f| f.run(&xs, &ys)?.to_vec());
    }
    trial.forced(&["pairs"], &["pairs"]);
}

#[test]
fn float_sums_have_the_same_bits_on_every_run() -> Outcome {
    let xs = sample(1, 600, |rng| rng.random::<f32>());
    let plain: f64 = xs.iter().map(|&y| f64::from((y - xs[599]) * y)).sum();
    Trial::new(|xs: Vector<f32>, ys: Vector<f32>| xs.map(|x| ys.map(|y| (y - x) * y).sum())).each(|function| {
        let sums = function.run(&xs, &xs)?.to_vec()?;
        assert!((f64::from(sums[599]) - plain).abs() < 0.01);
        assert_eq!(function.run(&xs, &xs)?.to_vec()?, sums);
        Ok(())
    })
}

#[test]
fn the_best_position_is_the_first_and_skips_nans() {
    let trial = small_and_wide(|xs: Vector<f32>, ys: Vector<f32>| xs.map(|x| ys.map(|y| x * y).argmin()));
    let greatest = small_and_wide(|xs: Vector<f32>, ys: Vector<f32>| xs.map(|x| ys.map(|y| x - y).argmax()));
    let of_integers =
        small(|xs: Vector<i32>, ys: Vector<i32>| xs.map(|x| (ys.map(|y| x.min(y)).argmax(), ys.map(|y| x ^ y).sum())));
    let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1.0, -2.0];
    for (count, len) in SIZES {
        let xs = sample(1, count, |rng| odd[rng.random_range(0..7)]);
        for kinds in [1, 2, 7] {
            let mostly_nans = |at: i32| odd[if at < kinds { at as usize } else { 0 }];
            let ys: Vec<_> = numbers(2, len, 0..20).into_iter().map(mostly_nans).collect();
            trial.agree((count, len, kinds), |f| f.run(&xs, &ys)?.to_vec());
        }
        greatest.agree((count, len), |f| f.run(&xs, whole_floats(5, len))?.to_vec());
        let xs: Vec<_> = numbers(3, count, 0..9).into_iter().map(|x| if x == 0 { i32::MIN } else { x }).collect();
        of_integers.agree((count, len), |f| f.run(&xs, numbers(4, len, 0..9))?.to_vec());
    }
    trial.forced(&["pairs", "pairs_merge"], &["pairs", "pairs_merge"]);
}

#[test]
fn rows_of_any_width_lie_in_registers_or_are_staged() {
    let trial = small(nearest);
    for (width, (count, len)) in [1, 3, 4, 0, 3, 5, 4].into_iter().zip(SIZES).chain([(40, (70, 19)), (7, (130, 40))]) {
        let (points, centres) = (whole_floats(1, count * width), whole_floats(2, len * width));
        trial.agree((count, len, width), |f| f.run((&points, [count, width]), (&centres, [len, width]))?.to_vec());
    }
    trial.forced(&["pairs_rows", "pairs_staged_rows", "pairs_long_rows"], &["pairs"]);
}

#[test]
fn a_row_may_be_a_loop_over_gathered_and_weighted_values() {
    let trial = small(|picks: Vector<u8>, rows: Matrix<i32>, weights: Vector<i32>| {
        picks.map(|pick| {
            let own = Vector::generate(weights.len(), |j| rows.get([pick.cast(), j]));
            let (scaled, top) = (own * weights, own.max());
            let hash = |row: Vector<i32>| row.zip(scaled).fold(top, |hash, (a, b)| hash * 31 + (a + 1) * (b - top));
            rows.rows().map(hash).max()
        })
    });
    for (count, len, width) in [(65, 17, 3), (130, 21, 6)] {
        let (picks, rows) = (sample(1, count, |rng| rng.random_range(0..len as u8)), numbers(2, len * width, -9..9));
        trial.agree(width, |f| f.run(&picks, (&rows, [len, width]), numbers(3, width, -9..9))?.to_vec());
    }
    trial.forced(&["pairs_rows", "pairs_staged_rows"], &["pairs"]);
}

#[test]
fn a_window_slides_either_way() {
    let correlate = Trial::new(|xs: Vector<f32>, taps: Vector<f32>| {
        xs.map(|x| x + 1.0).windows(taps.len()).rows().map(|window| (window * taps).sum())
    });
    for (count, len) in [(511, 8), (513, 23), (1030, 37)] {
        let (xs, taps) = (whole_floats(1, count + len - 1), whole_floats(2, len));
        correlate.agree((count, len), |f| f.run(&xs, &taps)?.to_vec());
    }
    correlate.forced(&["pairs"], &["pairs"]);
    let backwards = small(|xs: Vector<i32>, taps: Vector<i32>| {
        let products = |at: &dyn Fn(Val<i64>) -> Val<i64>| {
            taps.enumerate().map(|(j, tap)| tap * xs.get(at(j).max(0).min(xs.len() - 1)))
        };
        Vector::generate(xs.len(), |i| {
            let sum = products(&|j| i + 2 - j).sum();
            products(&|j| i + j).map(|product| product ^ sum).argmax()
        })
    });
    for (count, len) in SIZES {
        backwards.agree((count, len), |f| f.run(numbers(1, count, -9..9), numbers(2, len, -9..9))?.to_vec());
    }
    backwards.forced(&["pairs"], &["pairs"]);
}

#[test]
fn only_real_pairs_fail() -> Outcome {
    let trial = small(|xs: Vector<i32>, picks: Vector<i32>, table: Vector<i32>| {
        xs.map(|x| table.gather(picks).map(|y| 1000 / (x * y)).sum())
    });
    let (xs, picks) = (numbers(1, 70, 1..9), numbers(2, 21, 0..3));
    trial.agree((), |f| f.run(&xs, &picks, &[1, 2, 3])?.to_vec());
    trial.forced(&["pairs"], &["pairs"]);
    trial.each(|function| {
        let failure = |xs: &[i32], picks: &[i32]| function.run(xs, picks, &[1, 2, 3]).and_then(|sums| sums.wait());
        assert!(matches!(failure(&[&xs[..], &[0]].concat(), &picks), Err(Error::DivisionByZero { .. })));
        assert!(matches!(failure(&xs, &[&picks[..], &[3]].concat()), Err(Error::OutOfBounds { .. })));
        Ok(())
    })
}

fn add_rows(bins: Matrix<f32>, labels: Vector<i64>, rows: Matrix<f32>) -> Matrix<f32> {
    let places = Matrix::generate(rows.shape(), |[i, j]| labels.get(i).ge(0).then_some([labels.get(i), j]));
    bins.scatter_with(places, rows, |a, b| a + b)
}

#[test]
fn rows_are_scattered_into_few_bins() -> Outcome {
    let trial = small(add_rows);
    let labels = |count| numbers(1, count, -1..3).into_iter().map(i64::from).collect::<Vec<_>>();
    for (count, width, spare) in [(0, 3, 0), (700, 1, 0), (500, 5, 2), (150, 16, 0), (70, 45, 0)] {
        let (bins, rows) = (whole_floats(2, 3 * (width + spare)), whole_floats(3, count * width));
        trial.agree(width, |f| f.run((&bins, [3, width + spare]), labels(count), (&rows, [count, width]))?.to_vec());
    }
    trial.forced(&["scatter_columns"], &["scatter_private"]);
    trial.each(|function| {
        for shape in [[2, 5], [3, 4]] {
            let sums = function.run((&vec![0.0; shape[0] * shape[1]], shape), labels(500), (&[1.0; 2500], [500, 5]));
            assert!(matches!(sums.and_then(|sums| sums.wait()), Err(Error::OutOfBounds { .. })));
        }
        Ok(())
    })
}

#[test]
fn scatters_ride_on_the_map_that_labels_their_rows() {
    let trial = small(|points: Matrix<f32>, centres: Matrix<f32>| {
        let labels = nearest(points, centres);
        let bins = Matrix::fill([centres.shape()[0], points.shape()[1]], 1.0);
        let places = Matrix::generate(points.shape(), |[i, j]| labels.get(i).ne(1).then_some([labels.get(i), j]));
        (bins.scatter_with(places, points, |a, b| a + b), labels.histogram(centres.shape()[0]), labels)
    });
    for (count, len, width) in [(70, 19, 3), (333, 19, 3), (4200, 2, 3), (333, 5, 5)] {
        let (points, centres) = (whole_floats(1, count * width), whole_floats(2, len * width));
        trial.agree((count, len, width), |function| {
            let (sums, sizes, labels) = function.run((&points, [count, width]), (&centres, [len, width]))?;
            Ok((sums.to_vec()?, sizes.to_vec()?, labels.to_vec()?))
        });
    }
    trial.forced(&["fills", "pairs_scatter", "pairs_rows", "scatter_columns"], &["pairs"]);
}

#[test]
fn a_rider_finds_each_bin_once_and_reports_a_stray_one() -> Outcome {
    let trial = small_and_wide(|points: Matrix<f32>, centres: Matrix<f32>, bins: Val<i64>| {
        let labels = nearest(points, centres);
        let places = Matrix::generate(points.shape(), |[i, j]| labels.get(i).ne(1).then_some([labels.get(i), j]));
        Matrix::fill([bins, points.shape()[1]], 1.0).scatter_with(places, points, |a, b| a + b)
    });
    let (points, centres) = (whole_floats(1, 333 * 16), whole_floats(2, 7 * 16));
    let (points, centres) = ((&points, [333, 16]), (&centres, [7, 16]));
    trial.agree((), |f| f.run(points, centres, 7)?.to_vec());
    trial.forced(&["pairs_scatter"], &[]);
    trial.each(|f| {
        assert!(matches!(f.run(points, centres, 6).and_then(|sums| sums.wait()), Err(Error::OutOfBounds { .. })));
        Ok(())
    })
}

#[test]
fn each_warp_makes_its_own_updates_whichever_results_are_kept() {
    let tuning = [SMALL, &[("pairs.block", 96), ("pairs.share_cost", 1 << 40)]].concat();
    let devices: Vec<_> = kinds().into_iter().map(|kind| open(kind, &tuning)).collect();
    let trial = Trial::on(&devices, |points: Matrix<f32>, centres: Matrix<f32>| {
        let (labels, kinds) = points.rows().map(|p| {
            let label = centres.rows().map(|c| (p * c).sum()).argmax();
            (label, (label % 3).cast::<i16>())
        });
        let corners = Vector::generate(labels.len(), |i| [0, 1, 0, 1, 1].map(|j| points.get([i, val(j)])));
        let summed = Vector::fill(7, [0.0; 5]).scatter_with(labels, corners, |a, b| a.plus(b));
        (add_rows(Matrix::fill([val(7), points.shape()[1]], 1.0), labels, points), summed, kinds)
    });
    // The last tile moves back by nothing, by part of a warp's run, or by more than two runs.
    for (count, width) in [(384, 3), (370, 4), (1000, 3), (193, 2)] {
        let (points, centres) = (whole_floats(1, count * width), whole_floats(2, 7 * width));
        trial.agree((count, width), |function| {
            let (rows, summed, kinds) = function.run((&points, [count, width]), (&centres, [7, width]))?;
            Ok((rows.to_vec()?, summed.to_vec()?, kinds.to_vec()?))
        });
    }
    trial.forced(&["pairs_scatter"], &[]);
}

#[test]
fn like_fields_are_scattered_as_a_row() -> Outcome {
    let trial = small(|points: Vector<[f32; 5]>, marks: Vector<f32>, bins: Val<i64>| {
        let labels = points.map(|point| marks.map(|mark| (point[0] - mark).abs()).argmin());
        let weighed = points.map(|point| (point, point[1].cast::<i8>()));
        Vector::fill(bins, ([1.0; 5], 0)).scatter_with(labels, weighed, |a, b| (a.0.plus(b.0), a.1.max(b.1)))
    });
    let (numbers, marks) = (whole_floats(1, 5 * 333), [-3.0, 0.0, 1.0, 4.0]);
    let points = numbers.as_chunks().0;
    for count in [20, 333] {
        trial.agree(count, |f| f.run(&points[..count], &marks, 4)?.to_vec());
    }
    trial.forced(&["pairs_scatter", "scatter_columns"], &["pairs"]);
    trial.each(|function| {
        assert!(matches!(function.run(points, &marks, 3).and_then(|sums| sums.wait()), Err(Error::OutOfBounds { .. })));
        Ok(())
    })
}

#[test]
fn a_rider_may_have_no_columns() {
    let trial = small(|points: Matrix<f32>, centres: Matrix<f32>| {
        let (labels, shape) = (nearest(points, centres), [points.shape()[0], val(0)]);
        let places = Matrix::generate(shape, |[i, j]| [labels.get(i), j]);
        (Matrix::fill([3, 0], 0.0f32).scatter_with(places, Matrix::fill(shape, 1.0), |a, b| a + b), labels)
    });
    trial.agree((), |f| f.run((&whole_floats(1, 210), [70, 3]), (&whole_floats(2, 9), [3, 3]))?.1.to_vec());
}
