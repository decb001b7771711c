//! Closures that hold several array operations, at every level that can run a row.

use crate::trial::{Trial, affine, compose, numbers, sample, with_shape};
use crate::{Outcome, kinds, open};
use rand::Rng;
use std::sync::LazyLock;
use warpfold::prelude::*;
use warpfold::{Error, IntoProgram};

/// Rows of up to 7 go through windows, up to 256 and 512 into registers, and longer ones to a looping block.
const SMALL: &[(&str, i64)] = &[
    ("rows.short", 7),
    ("rows.unrolled", 1),
    ("rows.lane_bytes", 32),
    ("rows.held_bytes", 16),
    ("rows.held_block", 64),
    ("rows.lane_items", 4),
    ("rows.idle_warps", 4),
    ("rows.block", 64),
    ("rows.shortest", 1),
    ("distribute.stored_bytes", -1),
    ("cpu.chunk", 64),
];

/// No row is held in registers.
const LOOPING: &[(&str, i64)] = &[("rows.short", 0), ("rows.widest", 0)];

fn trial<S>(looping: bool, program: impl IntoProgram<S>) -> Trial<S> {
    static DEVICES: LazyLock<[Vec<Device>; 2]> = LazyLock::new(|| {
        [&[], LOOPING].map(|more| kinds().into_iter().map(|kind| open(kind, &[SMALL, more].concat())).collect())
    });
    Trial::on(&DEVICES[usize::from(looping)], program)
}

/// Every level, with ragged ends of teams, blocks and tiles, and with whole packs and without.
const SHAPES: &[[usize; 2]] = &[
    [0, 5],
    [3, 0],
    [300, 1],
    [131, 3],
    [37, 6],
    [70, 4],
    [19, 13],
    [9, 40],
    [5, 129],
    [3, 256],
    [5, 301],
    [2, 512],
    [2, 600],
];

#[test]
fn a_few_rows_are_spread_over_more_warps_than_they_need() {
    let trial = Trial::new(|m: Matrix<i32>| m.rows().map(|row| (row - row.max()).scan(|a, b| a + b)));
    for shape @ [rows, len] in [[1, 200], [3, 1003], [2, 4096], [9, 517]] {
        let m = numbers(1, rows * len, -99..99);
        trial.agree(shape, |f| f.run((&m, shape))?.to_vec());
    }
    trial.forced(&["held_rows"], &[]);
}

#[test]
fn stages_share_what_they_load_and_compute() {
    let trial = trial(false, |m: Matrix<i32>, gains: Vector<i32>| {
        m.rows().map(|row| {
            let centred = row - row.reduce_commutative(-7, Val::max);
            let total = (centred * centred).sum();
            (centred * gains + total, total)
        })
    });
    for &shape in SHAPES {
        let (data, gains) = (numbers(1, shape[0] * shape[1], -99..99), numbers(2, shape[1], -9..9));
        trial.agree(shape, |f| f.run((&data, shape), &gains).and_then(|(m, v)| Ok((with_shape(m)?, v.to_vec()?))));
    }
    trial.forced(&["short_rows", "held_rows", "held_long_rows", "rows_by_blocks"], &["rows"]);
}

#[test]
fn inner_scans_and_reductions_keep_their_order() {
    for looping in [false, true] {
        let trial = trial(looping, |m: Matrix<(i32, i32)>| {
            m.rows().map(|row| {
                let (before, total) = row.scan_exclusive((3, 1), compose);
                let again = before.map(|(a, b)| (a, b ^ total.1)).reduce((5, 2), compose);
                before.map(|(_, b)| b + again.1)
            })
        });
        for shape in [[3, 0], [21, 13], [3, 61], [5, 126]] {
            trial.agree(shape, |f| with_shape(f.run((&affine(1, shape[0] * shape[1]), shape))?));
        }
        trial.forced(if looping { &["rows_by_warps", "rows_by_blocks"] } else { &["held_rows"] }, &["rows"]);
    }
}

#[test]
fn a_row_may_read_its_own_arrays_anywhere() {
    let trial = trial(false, |m: Matrix<u8>| {
        m.rows().map(|row| {
            let running = row.map(Val::cast::<i64>).rscan(|a, b| a + b);
            (running.reverse() - running.get(0), running, row.scan(|a, b| a ^ b))
        })
    });
    for shape in [[40, 7], [11, 9], [3, 100], [2, 200]] {
        let data = sample(1, shape[0] * shape[1], |rng| rng.random::<u8>());
        trial.agree(shape, |f| f.run((&data, shape)).and_then(|(a, b, c)| Ok((a.to_vec()?, b.to_vec()?, c.to_vec()?))));
    }
    trial.forced(&["short_rows", "held_long_rows"], &["rows"]);
}

#[test]
fn lanes_share_the_nests_in_branches_and_loops_and_one_runs_the_rest() {
    let trial = trial(true, |m: Matrix<i32>| {
        m.rows().map(|row| {
            let halved = while_loop(row, |row| row.any(|x| x.gt(9)), |row| row.reverse().map(|x| x / 2));
            let hash = halved.fold(val(1), |hash, x| hash * 31 + x);
            let counts = halved.map(|x| x & 3).histogram(4).map(Val::cast::<i32>);
            cond((hash & 1).eq(0), || halved + counts.get(1), || row - hash)
        })
    });
    for shape in [[2, 0], [9, 33], [4, 150]] {
        trial.agree(shape, |f| with_shape(f.run((&numbers(1, shape[0] * shape[1], 0..99), shape))?));
    }
    trial.forced(&["rows_by_warps", "rows_by_blocks"], &["rows"]);
}

#[test]
fn segments_and_planes_are_rows_too() {
    let trial = trial(true, |xs: Vector<i32>, lengths: Vector<i64>, n: Val<i64>| {
        let planes = stack(3, |i| {
            let plane = Matrix::generate((n, 7), |(y, x)| i + y * x);
            plane.transpose() * plane.sum()
        });
        (xs.segments(lengths).map(|segment| segment.scan(|a, b| a + b) - segment.sum()), planes)
    });
    let (xs, lengths) = (numbers(1, 200, -99..99), [0, 150, 1, 0, 49]);
    trial.agree((), |f| f.run(&xs, &lengths, 5).and_then(|(xs, planes)| Ok((xs.to_vec()?, with_shape(planes)?))));
    trial.forced(&["rows_by_warps"], &["rows"]);
}

#[test]
fn a_failure_in_one_lane_is_reported_and_stops_the_loops_of_all() -> Outcome {
    for looping in [false, true] {
        let trial = trial(looping, |m: Matrix<i32>, table: Vector<i32>| {
            m.rows().map(|row| {
                let least = row.map(|x| table.get(x)).min();
                // The zero that a failed read gives would never get there.
                let steps = while_loop(least, |n| n.lt(100), |n| n * 2);
                row.map(|x| x / least).sum() + steps
            })
        });
        for shape in [[5, 20], [2, 200]] {
            let mut data = numbers(1, shape[0] * shape[1], 0..3);
            trial.agree(shape, |f| f.run((&data, shape), &[4, 5, 6])?.to_vec());
            data[shape[1] + 17] = 3;
            trial.each(|f| {
                let error = f.run((&data, shape), &[4, 5, 6]).and_then(|sums| sums.wait()).unwrap_err();
                assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
                Ok(())
            })?;
        }
    }
    Ok(())
}

#[test]
fn softmax_is_one_launch_with_the_same_bits_on_every_run() -> Outcome {
    let shape = [3, 1004];
    let data = sample(1, shape[0] * shape[1], |rng| rng.random_range(-8.0f32..8.0));
    for kind in kinds() {
        let device = open(kind, &[]);
        let softmax = device.compile(|m: Matrix<f32>| {
            m.rows().map(|row| {
                let top = row.max();
                let e = row.map(|x| (x - top).exp());
                e / e.sum()
            })
        })?;
        let got = softmax.run((&data, shape))?.to_vec()?;
        assert_eq!(device.statistics().launches, 1);
        assert_eq!(softmax.run((&data, shape))?.to_vec()?, got);
        for (row, got) in data.chunks(shape[1]).zip(got.chunks(shape[1])) {
            let total: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
            assert!(
                row.iter().zip(got).all(|(&x, &got)| (f64::from(got) * total / f64::from(x).exp() - 1.0).abs() < 1e-5)
            );
        }
    }
    Ok(())
}

#[test]
fn short_rows_of_a_reduction_or_a_loop_go_through_windows() {
    let sums = trial(false, |m: Volume<i32>| m.rows().sum());
    let hashes = trial(false, |m: Matrix<i64>| m.rows().map(|row| row.fold(val(1), |hash, x| hash * 31 + x)));
    for [rows, len] in [[301, 1], [50, 3], [33, 4], [129, 7]] {
        let data = numbers(1, 2 * rows * len, -99..99);
        let wide: Vec<i64> = data.iter().map(|&x| x.into()).collect();
        sums.agree(len, |f| f.run((&data, [2, rows, len]))?.to_vec());
        hashes.agree(len, |f| f.run((&wide, [2 * rows, len]))?.to_vec());
    }
    sums.forced(&["short_rows"], &[]);
    hashes.forced(&["short_rows"], &[]);
}
