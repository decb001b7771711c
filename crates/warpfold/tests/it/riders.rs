//! What rides on a filter: scans, reductions, maps and filters of what it keeps, and reductions of its input.

use crate::siblings::{assert_steps, in_steps, rewritten};
use crate::trial::{Trial, affine, compose, join, numbers, sample};
use crate::{Outcome, devices};
use rand::Rng;
use warpfold::Error;
use warpfold::prelude::*;

/// Lengths, up to more than 32 small tiles, each with the share of elements in 100 that is kept.
const CASES: [(usize, i32); 7] = [(0, 50), (1, 0), (1, 100), (255, 50), (700, 0), (700, 100), (8500, 1)];

#[test]
fn a_pipeline_is_one_kernel_and_gives_the_same_bits() -> Outcome {
    let program = Program::trace(|xs: Vector<f32>| {
        let ys = xs.map(|x| x * x.abs());
        (ys.filter(|y| y.abs().gt(0.25)).scan(|a, b| a + b), ys.min(), ys.max(), ys.sum())
    })?;
    let xs = sample(1, 20_000, |rng| rng.random_range(-1.0..1.0f32));
    let (sums, least, most, total) = Device::interpreter()?.compile(&program)?.run(&xs)?;
    for device in devices() {
        let function = device.compile(&program)?;
        let run = || function.run(&xs).and_then(|(sums, a, b, c)| Ok((sums.to_vec()?, a, b, c)));
        let got = run()?;
        assert_eq!((function.compiled_kernels(), got.0.len(), got.1, got.2), (vec!["filter"], sums.len(), least, most));
        assert!(
            got.0.iter().chain([&got.3]).zip(sums.to_vec()?.iter().chain([&total])).all(|(a, b)| (a - b).abs() < 0.01)
        );
        assert!(got == run()?, "the bits differ on {}", device.name());
    }
    Ok(())
}

#[test]
fn a_scan_sees_only_what_is_kept_and_in_order() {
    let trial = in_steps(1, |xs: Vector<(i32, i32, i32)>, limit: Val<i32>| {
        let kept = xs.filter(|x| x.0.lt(limit));
        let spans = kept.map(|x| (x.1, x.2)).scan(join);
        let marked = spans.zip(kept).enumerate().map(|(i, (span, x))| (span, i * x.0.cast::<i64>(), x.0.cast::<u8>()));
        (marked, kept.map(|x| x.0).sum(), xs.map(|x| x.0.cast::<i64>()).reduce_commutative(7, |a, b| a + b + a * b))
    });
    for (len, limit) in CASES {
        let mut rank = -1;
        let ranked = |x| {
            rank += i32::from(x < limit);
            if x < limit { (x, rank, rank) } else { (x, -5, -5) }
        };
        let xs: Vec<_> = numbers(2, len, 0..100).into_iter().map(ranked).collect();
        let (marked, ..) =
            trial.agree((len, limit), |f| f.run(&xs, limit).and_then(|(a, b, c)| Ok((a.to_vec()?, b, c))));
        assert!(marked.iter().map(|marked| marked.0).eq((0..=rank).map(|rank| (0, rank))));
    }
}

#[test]
fn an_exclusive_scan_gives_its_total_with_or_without_counting_first() {
    let program = Program::trace(|xs: Vector<(i32, i32)>, limit: Val<i32>| {
        xs.filter(|x| x.1.rem_euclid(100).lt(limit)).scan_exclusive((3, 4), compose)
    });
    assert_steps(1, program.as_ref().unwrap());
    let trial = Trial::on(&crate::trial::both_tunings()[devices().len()..], program.as_ref().unwrap());
    for (len, limit) in CASES {
        trial.agree((len, limit), |f| f.run(affine(3, len), limit).and_then(|(all, total)| Ok((all.to_vec()?, total))));
    }
    trial.forced(&["filter", "reduce"], &["filter", "reduce"]);
}

#[test]
fn reductions_of_what_is_kept_store_nothing() -> Outcome {
    let program = Program::trace(|xs: Vector<(i32, i32)>, limit: Val<i32>| {
        let kept = xs.filter(|x| x.1.rem_euclid(100).lt(limit) & x.1.ne(0));
        (kept.reduce((3, 4), compose), kept.len(), kept.map(|x| x.0 / x.1).max())
    })?;
    let explanation = assert_steps(1, &program);
    assert!(!explanation.contains("stores"), "{explanation}");
    let trial = rewritten(1, &program);
    for len in [300, 2000] {
        let mut xs = affine(4, len);
        xs[17].1 = 0;
        trial.agree(len, |f| f.run(&xs, 30));
    }
    trial.each(|f| {
        assert!(matches!(f.run(affine(4, 99), 0), Err(Error::Empty { .. })));
        Ok(())
    })?;
    let rows = rewritten(1, |m: Matrix<i32>| m.rows().map(|row| row.filter(|x| x.gt(0)).sum()));
    rows.agree((), |f| f.run((&numbers(5, 1400, -9..9), [2, 700]))?.to_vec());
    rows.forced(&["reduce_long_rows"], &[]);
    Ok(())
}

#[test]
fn filters_and_maps_follow_and_invent_no_error() -> Outcome {
    let trial = in_steps(1, |xs: Vector<i32>, table: Vector<i32>| {
        let first = xs.filter(|x| x.ne(0));
        let second = first.map(|x| 1000 / x).filter(|x| x.gt(20));
        (second.map(|x| table.get(x)), second + 1, first.len())
    });
    let table = numbers(6, 1001, 0..99);
    for len in [0, 700] {
        let xs = numbers(7, len, -5..99);
        trial.agree(len, |f| f.run(&xs, &table).and_then(|(a, b, count)| Ok((a.to_vec()?, b.to_vec()?, count))));
    }
    trial.each(|f| {
        let error = f.run(&[0, 99, 2], &table[..500]).and_then(|results| results.0.to_vec()).unwrap_err();
        assert!(matches!(error, Error::OutOfBounds { .. }), "{error}");
        Ok(())
    })
}

#[test]
fn a_histogram_of_what_is_kept_needs_no_filter() {
    let trial = rewritten(2, |xs: Vector<i32>| xs.filter(|x| x.ge(0)).histogram(9));
    trial.agree((), |f| f.run(numbers(8, 700, -9..9))?.to_vec());
}

#[test]
fn what_needs_the_count_waits_for_it() {
    assert_steps(2, |xs: Vector<i64>| {
        let kept = xs.filter(|x| x.gt(0));
        kept.map(|x| x * kept.len())
    });
    assert_steps(2, |xs: Vector<i64>| xs.filter(|x| x.gt(0)).rscan(|a, b| a + b));
    assert_steps(2, |xs: Vector<i64>| xs.filter(|x| x.gt(0)).argmax());
}
