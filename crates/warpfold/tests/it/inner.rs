//! Arrays that an element's closure makes for itself, and the workspaces that hold them.

use crate::trial::{Trial, numbers};
use crate::{Outcome, kinds, open};
use warpfold::Error;
use warpfold::prelude::*;

/// The last running total of `n` copies of `x`, by way of an array that must be stored.
fn stored_product(n: Val<i64>, x: Val<i64>) -> Val<i64> {
    Vector::fill(n, x).scan(|a, b| a + b).get(n - 1)
}

#[test]
fn an_inner_array_may_be_read_at_the_outer_index() {
    let diagonal = |xs: Vector<i32>| xs.enumerate().map(|(i, x)| xs.map(|y| x * y).scan(|a, b| a + b).get(i));
    let trial = Trial::new(|xs: Vector<i32>| (diagonal(xs), diagonal(xs).sum(), diagonal(xs).scan(|a, b| a + b)));
    let run = |xs: &[i32]| trial.agree(xs, |f| f.run(xs).and_then(|(a, b, c)| Ok((a.to_vec()?, b, c.to_vec()?))));
    assert_eq!(run(&[1, 2, 3]), (vec![1, 6, 18], 25, vec![1, 7, 25]));
    run(&numbers(1, 70, -9..9));
}

#[test]
fn an_inner_size_may_come_from_a_guarded_division() -> Outcome {
    let trial = Trial::new(|xs: Vector<i64>, n: Val<i64>, k: Val<i64>| {
        xs.map(|x| cond(x.gt(0), || stored_product(n / k + 1, x), || x))
    });
    trial.each(|function| {
        assert_eq!(function.run(&[5, -1], 7, 2)?.to_vec()?, [20, -1]);
        assert_eq!(function.run(&[-1], 7, 0)?.to_vec()?, [-1]);
        assert!(matches!(function.run(&[5], 7, 0).and_then(|ys| ys.wait()), Err(Error::DivisionByZero { .. })));
        Ok(())
    })
}

#[test]
fn an_inner_size_may_be_a_total() {
    let trial = Trial::new(|xs: Vector<i64>| {
        let n = xs.sum();
        xs.map(|x| cond(x.gt(0), || stored_product(n, x), || x))
    });
    assert_eq!(trial.agree((), |f| f.run(&[5, -1])?.to_vec()), [20, -1]);
}

#[test]
fn a_scan_cannot_grow_past_the_largest_shape() -> Outcome {
    let trial = Trial::new(|xs: Vector<i64>, n: Val<i64>| {
        xs.map(|x| Vector::fill(n, x).scan_from(0, |a, b| a + b).get(x)).sum()
    });
    trial.each(|function| {
        assert_eq!(function.run(&[2], 3)?, 4);
        // The interpreter stores the copies first, and finds no room.
        assert!(matches!(function.run(&[2], 1i64 << 48), Err(Error::InvalidShape { .. } | Error::OutOfMemory { .. })));
        Ok(())
    })
}

#[test]
fn an_empty_inner_array_takes_no_time_however_many_rows_it_has() {
    let trial = Trial::new(|xs: Vector<i64>, rows: Val<i64>| {
        xs.map(|x| Matrix::generate([rows, x], |[i, j]| i + j).sum() + 1).sum()
    });
    assert_eq!(trial.agree((), |f| f.run(&[0, 0], 1i64 << 47)), 2);
}

#[test]
fn fewer_blocks_run_when_their_workspaces_are_large() -> Outcome {
    const BUDGET: u64 = 1 << 18;
    for kind in kinds() {
        let device = open(kind, &[("workspace_bytes", BUDGET as i64), ("map.block", 32)]);
        let function = device.compile(|n: Val<i64>, len: Val<i64>| {
            Vector::range(n).map(|x| cond((x % 1000).eq(1), || stored_product(len, x), || val(0)))
        })?;
        assert_eq!(function.run(2000, 512)?.to_vec()?.iter().sum::<i64>(), 512 * (1 + 1001));
        assert!(device.statistics().peak_bytes < 2 * BUDGET, "{:?}", device.statistics());
    }
    Ok(())
}
