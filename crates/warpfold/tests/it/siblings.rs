//! Operations over one index space that make one pass, and those that must not.

use crate::trial::{Trial, affine, compose, numbers, with_shape};
use crate::{Outcome, devices};
use warpfold::prelude::*;
use warpfold::{Error, IntoProgram};

/// Asserts that `program` takes this many steps on every device, and gives its trial.
#[track_caller]
pub fn in_steps<S>(steps: usize, program: impl IntoProgram<S>) -> Trial<S> {
    let program = Program::trace(program).unwrap();
    assert_steps(steps, &program);
    Trial::tuned(&program)
}

#[track_caller]
pub fn assert_steps<S>(steps: usize, program: impl IntoProgram<S>) {
    let explanation = devices()[0].compile(program).unwrap().explain();
    assert_eq!(explanation.lines().filter(|line| line.starts_with("step ")).count(), steps, "{explanation}");
}

const LENS: [usize; 4] = [1, 63, 700, 20_011];

#[test]
fn reductions_of_one_array_make_one_pass() -> Outcome {
    let summary = in_steps(1, |xs: Vector<i32>| {
        (xs.reduce(5, |a, b| a + b), xs.min(), xs.map(|x| x.cast::<u8>()).max(), xs.argmax(), xs.any(|x| x.eq(7)))
    });
    for len in LENS {
        summary.agree(len, |f| f.run(numbers(1, len, -999..999)));
    }
    summary.forced(&["reduce"], &["reduce"]);
    summary.each(|f| {
        let error = f.run(&[0; 0]).unwrap_err();
        assert!(matches!(&error, Error::Empty { operation, .. } if &**operation == "min"), "{error}");
        Ok(())
    })
}

#[test]
fn reductions_in_order_keep_it() {
    let both = in_steps(1, |xs: Vector<(i32, i32)>| {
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
    let ranges = in_steps(1, |m: Matrix<i32>| (m.rows().min(), m.rows().max() - m.rows().sum(), m.rows().argmin()));
    let cosines = in_steps(1, |m: Matrix<i32>, v: Vector<i32>| {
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
fn what_needs_a_total_or_shares_nothing_stays_apart() {
    assert_steps(2, |xs: Vector<i32>| (xs - xs.sum() / 3).max());
    assert_steps(2, |xs: Vector<i32>, ys: Vector<i32>| {
        let (xs, ys) = xs.zip(ys).unzip();
        (xs.sum(), ys.sum())
    });
    let spin = |xs: Vector<u32>, factor: u32| xs.map(|x| for_loop(x & 15, x, |_, x| x * factor + 1)).sum();
    assert_steps(2, |xs: Vector<u32>| (spin(xs, 3), spin(xs, 5)));

    // The first and the third make one pass, although the third needs the second.
    let crossed = in_steps(2, |xs: Vector<i32>, ys: Vector<i32>| {
        let (total, top) = (xs.sum() * 2, ys.max());
        (total, xs.map(|x| x ^ top).sum())
    });
    crossed.agree((), |f| f.run(numbers(5, 99, 0..99), &[3, 4]));
}
