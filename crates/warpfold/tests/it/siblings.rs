//! Operations over one index space that make one pass, and those that must not.

use crate::trial::{SHRUNKEN, Trial, affine, compose, numbers, with_shape};
use crate::{Outcome, devices, kinds, open};
use std::sync::LazyLock;
use warpfold::prelude::*;
use warpfold::{Config, DeviceKind, Error, IntoProgram};

/// Asserts that `program` takes this many steps, and gives its trial, with small tiles but room for private tables.
#[track_caller]
pub fn in_steps<S>(steps: usize, program: impl IntoProgram<S>) -> Trial<S> {
    static SMALL: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let roomy = [("scatter.private_bytes", 4000), ("filter.count_above", i64::MAX), ("patch.min_size", 0)];
        kinds().into_iter().map(|kind| open(kind, &[SHRUNKEN, &roomy].concat())).collect()
    });
    let program = Program::trace(program).unwrap();
    assert_steps(steps, &program);
    Trial::on(&SMALL, &program)
}

/// The same for a program that is rewritten for the usual skeletons. One device is enough, and no compiler need see it.
#[track_caller]
pub fn rewritten<S>(steps: usize, program: impl IntoProgram<S>) -> Trial<S> {
    let program = Program::trace(program).unwrap();
    assert_steps(steps, &program);
    Trial::on(&gpus(SHRUNKEN), &program)
}

/// The devices under test other than the CPU. The simulator does not show its kernels to NVRTC.
pub fn gpus(tuning: &[(&str, i64)]) -> Vec<Device> {
    let config =
        |kind| tuning.iter().fold(Config::new(kind).no_cache(), |config, &(name, value)| config.tuning(name, value));
    kinds()
        .into_iter()
        .filter(|&kind| kind != DeviceKind::Cpu)
        .map(|kind| Device::open(&config(kind)).unwrap())
        .collect()
}

#[track_caller]
pub fn assert_steps<S>(steps: usize, program: impl IntoProgram<S>) -> String {
    let explanation = devices()[0].compile(program).unwrap().explain();
    assert_eq!(explanation.lines().filter(|line| line.starts_with("step ")).count(), steps, "{explanation}");
    explanation
}

const LENS: [usize; 4] = [1, 63, 700, 4500];

#[test]
fn reductions_of_one_array_make_one_pass() -> Outcome {
    let summary = rewritten(1, |xs: Vector<i32>| {
        (xs.reduce(5, |a, b| a + b), xs.min(), xs.map(|x| x.cast::<u8>()).max(), xs.argmax(), xs.any(|x| x.eq(7)))
    });
    for len in LENS {
        summary.agree(len, |f| f.run(numbers(1, len, -999..999)));
    }
    summary.forced(&["reduce"], &[]);
    summary.each(|f| {
        let error = f.run(&[0; 0]).unwrap_err();
        assert!(matches!(&error, Error::Empty { operation, .. } if &**operation == "min"), "{error}");
        Ok(())
    })
}

#[test]
fn reductions_in_order_keep_it() {
    let both = rewritten(1, |xs: Vector<(i32, i32)>| {
        (xs.reduce((3, 4), compose), xs.map(|x| x.1).sum(), xs.reduce1(|a, b| compose(b, a)))
    });
    for len in LENS {
        both.agree(len, |f| f.run(affine(2, len)));
    }
    assert_steps(2, |xs: Vector<(i32, i32)>, ys: Vector<i32>| {
        (xs.zip(ys).map(|(x, y)| x.0 * y).sum(), xs.reduce((1, 0), compose))
    });
}

#[test]
fn reductions_of_lines_make_one_pass() {
    let ranges = rewritten(1, |m: Matrix<i32>| (m.rows().min(), m.rows().max() - m.rows().sum(), m.rows().argmin()));
    let cosines = rewritten(1, |m: Matrix<i32>, v: Vector<i32>| {
        m.rows().map(|row| (v * row).sum() * 3 - (row * row).sum() + row.max())
    });
    for shape in [[0, 5], [130, 3], [3, 700]] {
        let (m, v) = (numbers(3, shape[0] * shape[1], -99..99), numbers(4, shape[1], -9..9));
        ranges.agree(shape, |f| {
            let (least, rest, places) = f.run((&m, shape))?;
            Ok((least.to_vec()?, rest.to_vec()?, places.to_vec()?))
        });
        cosines.agree(shape, |f| with_shape(f.run((&m, shape), &v)?));
    }
    cosines.forced(&["reduce_long_rows"], &[]);
    assert_steps(2, |xs: Vector<i32>| {
        let square = xs.reshape([64, 64]);
        (square.rows().sum(), square.columns().sum())
    });
}

#[test]
fn reductions_of_segments_make_one_pass() {
    let both = rewritten(1, |xs: Vector<i32>, offsets: Vector<i64>| {
        let segments = xs.segments_at(offsets);
        (segments.sum(), segments.max())
    });
    let xs = numbers(9, 700, -99..99);
    both.agree((), |f| f.run(&xs, &[2, 3, 7, 600, 690]).and_then(|(sums, tops)| Ok((sums.to_vec()?, tops.to_vec()?))));
    both.forced(&["reduce_segments"], &[]);
}

#[test]
fn maps_are_stored_beside_reductions_of_them() {
    let relaxed = in_steps(1, |m: Matrix<i32>| {
        let next = m.stencil(Boundary::Clamp, |at| at.get([-1, 0]) + at.get([0, 1]) - at.centre());
        (next, m.map(|x| x.cast::<u8>()), (next - m).map(|x| x.abs()).max(), next.sum())
    });
    for shape in [[1, 1], [9, 7], [11, 260]] {
        let m = numbers(6, shape[0] * shape[1], -999..999);
        relaxed.agree(shape, |f| f.run((&m, shape)).and_then(|(a, b, c, d)| Ok((a.to_vec()?, b.to_vec()?, c, d))));
    }
    relaxed.forced(&["reduce", "reduce_patches"], &["reduce"]);
}

#[test]
fn a_costly_producer_of_siblings_is_not_stored() {
    let costly = |xs: Vector<u32>| xs.map(|x| for_loop(x & 3, x, |_, x| x * 5 + 1));
    let explanation = assert_steps(1, |xs: Vector<u32>| {
        let ys = costly(xs);
        (ys.sum(), (ys * ys).sum(), ys.min())
    });
    assert!(!explanation.contains("stores"), "{explanation}");
    assert_steps(1, |xs: Vector<u32>| {
        let ys = costly(xs);
        (ys.filter(|y| y.gt(9)), ys.max())
    });
    assert_steps(1, |xs: Vector<u32>| {
        let ys = costly(xs);
        (ys + 1, ys * xs)
    });
}

#[test]
fn scans_take_scans_reductions_and_maps() {
    let all = in_steps(1, |xs: Vector<(i32, i32)>| {
        let (ys, sums) = (xs.map(|x| x.0 ^ 5), xs.map(|x| x.1.cast::<i64>()).scan(|a, b| a + b));
        let both = xs.scan(compose).zip(sums).map(|(map, sum)| sum - map.1.cast::<i64>());
        (both, ys, xs.map(|x| x.1).argmin(), xs.map(|x| x.0).reduce(9, |a, b| a ^ b))
    });
    for len in [1, 31, 32 * 33 + 5] {
        all.agree(len, |f| f.run(affine(7, len)).and_then(|(a, b, c, d)| Ok((a.to_vec()?, b.to_vec()?, c, d))));
    }
    assert_steps(1, |xs: Vector<f32>| {
        let ys = xs * 2.0;
        (ys, ys.scan(|a, b| a + b))
    });
    assert_steps(2, |xs: Vector<i32>| (xs.scan(|a, b| a + b), xs.scan_exclusive(0, |a, b| a + b)));
}

#[test]
fn histograms_make_one_pass_if_their_tables_fit() -> Outcome {
    // The two other steps fill the bins.
    let tallies = in_steps(3, |xs: Vector<i32>, bins: Val<i64>| {
        let tops = Vector::fill(5, -1).scatter_with(xs.map(|x| x.gt(9).then_some(x % 5)), xs, |a, b| a.max(b));
        (xs.histogram(bins), tops, xs * 3, xs.sum())
    });
    for (len, bins) in [(0, 3), (700, 20), (700, 2000)] {
        let xs = numbers(8, len, 0..bins);
        tallies.agree((len, bins), |f| {
            let (counts, tops, triples, total) = f.run(&xs, i64::from(bins))?;
            Ok((counts.to_vec()?, tops.to_vec()?, triples.to_vec()?, total))
        });
    }
    tallies.forced(&["scatter_private", "scatter_atomic", "reduce"], &["scatter_private", "scatter_owned", "reduce"]);
    tallies.each(|f| {
        let error = f.run(numbers(8, 700, 0..21), 20).and_then(|results| results.0.to_vec()).unwrap_err();
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
        Ok(())
    })
}

#[test]
fn a_histogram_rides_on_a_scan_if_its_table_fits() {
    let all = in_steps(2, |xs: Vector<i32>, bins: Val<i64>| {
        (xs.histogram(bins), xs + 1, xs.scan(|a, b| a + b) * 2, xs.sum())
    });
    for (len, bins) in [(0, 3), (1100, 20), (700, 2000)] {
        let xs = numbers(9, len, 0..bins);
        all.agree((len, bins), |f| {
            let (counts, next, sums, total) = f.run(&xs, i64::from(bins))?;
            Ok((counts.to_vec()?, next.to_vec()?, sums.to_vec()?, total))
        });
    }
    all.forced(&["scan", "scatter_atomic"], &["scan", "merge_tables", "scatter_owned"]);
}

#[test]
fn what_needs_a_total_or_shares_nothing_stays_apart() {
    assert_steps(2, |xs: Vector<i32>| (xs - xs.sum() / 3).max());
    assert_steps(2, |xs: Vector<i32>, ys: Vector<i32>| {
        let (xs, ys) = xs.zip(ys).unzip();
        (xs.sum(), ys.sum())
    });
    let spin = |xs: Vector<u32>, factor: u32| xs.map(|x| for_loop(x & 15, x, |_, x| x * factor + 1)).sum();
    assert_steps(2, |xs: Vector<u32>| (spin(xs, 3), spin(xs, 5)));

    // The first and the third make one pass, although the third needs the second.
    let crossed = rewritten(2, |xs: Vector<i32>, ys: Vector<i32>| {
        let (total, top) = (xs.sum() * 2, ys.max());
        (total, xs.map(|x| x ^ top).sum())
    });
    crossed.agree((), |f| f.run(numbers(5, 99, 0..99), &[3, 4]));
}
