//! Closures that give arrays, and the sequential scan.

use crate::trial::{Trial, numbers, with_shape};
use crate::{Outcome, kinds, on_every_device, open};
use warpfold::Error;
use warpfold::prelude::*;

#[test]
fn stacks_vectors_that_are_computed_scanned_scattered_or_borrowed() {
    let trial = Trial::new(|m: Matrix<i32>, xs: Vector<i32>| {
        m.rows().map(|row| {
            let running = row.scan_from(1, |a, b| a + b);
            [row - row.sum(), running, running, row.map(|x| x & 3).histogram(4).map(Val::cast), xs]
        })
    });
    for shape in [[0, 3], [3, 0], [1, 1], [70, 9]] {
        let data = numbers(1, shape[0] * shape[1], -99..99);
        let got = trial.agree(shape, |f| {
            f.run((&data, shape), &[7, 8])?.into_iter().map(with_shape).collect::<Result<Vec<_>, _>>()
        });
        assert_eq!((got[1].0, &got[4].1), ([shape[0], shape[1] + 1], &[7, 8].repeat(shape[0])));
    }
}

#[test]
fn stacks_nest_and_lines_keep_their_axis() -> Outcome {
    on_every_device(|device| {
        let cube = device
            .compile(|n: Val<i64>| stack(2, |i| stack((n, 1), |(j, _)| Vector::range(n - 1) + 10 * j + 100 * i)))?;
        assert_eq!(with_shape(cube.run(3)?)?, ([2, 3, 1, 2], vec![0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121]));
        let running =
            device.compile(|m: Matrix<i32>| m.columns().map(|column| (column.scan_from(0, |a, b| a + b), 5)))?;
        let (sums, fives) = running.run((&[1, 2, 3, 4, 5, 6], [2, 3]))?;
        assert_eq!((with_shape(sums)?, fives.to_vec()?), (([3, 3], vec![0, 0, 0, 1, 2, 3, 5, 7, 9]), vec![5; 3]));
        Ok(())
    })
}

#[test]
fn a_shape_that_may_differ_is_refused_and_a_bad_one_is_reported() -> Outcome {
    on_every_device(|device| {
        let (error, line) = (device.compile(|n: Val<i64>| stack(n, Vector::range)).unwrap_err(), line!());
        assert!(matches!(&error, Error::Unsupported { at, .. } if at.line() == line), "{error}");
        let picked = device.compile(|m: Matrix<i32>| {
            m.rows().map(|row| row.slice(span(2, 4)) / row.get(0)).flatten().scan(|a, b| a + b)
        })?;
        let error = |data: &[i32], shape| picked.run((data, shape)).and_then(|sums| sums.to_vec()).unwrap_err();
        assert!(matches!(error(&[1, 2, 3], [1, 3]), Error::InvalidSlice { .. }));
        assert!(matches!(error(&[1, 2, 3, 4, 0, 2, 3, 4], [2, 4]), Error::DivisionByZero { .. }));
        assert_eq!(picked.run((&[], [0, 1]))?.len(), 0);
        Ok(())
    })
}

#[test]
fn fold_map_is_the_sequential_scan() {
    let step = |(sum, last): (Val<i32>, Val<i32>), x: Val<i32>| ((sum * 3 + x, x), (sum, x - last));
    let trial = Trial::new(|m: Matrix<i32>| {
        (m.fold_map((val(1), val(0)), step), m.rows().map(|row| row.fold_map((val(1), val(0)), step)))
    });
    for shape in [[0, 2], [2, 0], [50, 7]] {
        let data = numbers(2, shape[0] * shape[1], -99..99);
        let (state, given, ..) = trial.agree(shape, |f| {
            let ((state, given), ((sums, _), each)) = f.run((&data, shape))?;
            Ok((state, with_shape(given)?, sums.to_vec()?, with_shape(each)?))
        });
        let mut expected = (1i32, 0);
        let steps = data.iter().map(|&x| {
            let (sum, last) = expected;
            expected = (sum.wrapping_mul(3).wrapping_add(x), x);
            (sum, x - last)
        });
        assert_eq!(given, (shape, steps.collect()));
        assert_eq!(state, expected);
    }
}

#[test]
fn fold_map_carries_arrays_that_change_shape() -> Outcome {
    on_every_device(|device| {
        let sieve = device.compile(|limits: Vector<i32>, xs: Vector<i32>| {
            limits.fold_map((xs, val(0)), |(xs, steps), limit| ((xs.filter(|x| x.gt(limit)), steps + 1), xs.sum()))
        })?;
        let ((rest, steps), sums) = sieve.run(&[1, 3, 0], &[1, 2, 3, 4])?;
        assert_eq!((rest.to_vec()?, steps, sums.to_vec()?), (vec![4], 3, vec![10, 9, 4]));
        let tally = device.compile(|limits: Vector<i32>, xs: Vector<i32>| {
            limits.fold_map(val(0), |total, limit| (total + limit, xs.map(|x| x.min(total)).sum()))
        })?;
        let (total, sums) = tally.run(&[1, 2, 3], &[1, 2, 9])?;
        assert_eq!((total, sums.to_vec()?), (6, vec![0, 3, 6]));
        Ok(())
    })
}

#[test]
fn fold_map_over_scalars_is_one_kernel() -> Outcome {
    for device in kinds().into_iter().map(|kind| open(kind, &[])) {
        let sums = device.compile(|xs: Vector<i32>| (xs * 2).fold_map(val(0), |sum, x| (sum + x, sum)).1)?;
        assert_eq!(sums.run(vec![1; 1000])?.to_vec()?[999], 1998);
        assert_eq!(device.statistics().launches, 1, "{}", sums.explain());
    }
    Ok(())
}

#[test]
fn empty_results_cost_nothing_however_many_rows_they_have() -> Outcome {
    on_every_device(|device| {
        let centred = device.compile(|m: Matrix<i32>| m.rows().map(|row| row - row.sum()))?;
        assert_eq!(with_shape(centred.run((&[], [1 << 40, 0]))?)?, ([1 << 40, 0], vec![]));
        Ok(())
    })
}

#[test]
fn a_slice_of_one_length_stacks_wherever_it_starts() -> Outcome {
    on_every_device(|device| {
        let frames = device
            .compile(|xs: Vector<i32>, len: Val<i64>| stack(2, |i| xs.slice(span(2 * i + 1, 2 * i + 1 + len))))?;
        assert_eq!(with_shape(frames.run(&[0, 1, 2, 3, 4, 5], 3)?)?, ([2, 3], vec![1, 2, 3, 3, 4, 5]));
        let error = frames.run(&[0, 1, 2, 3, 4], 3).and_then(|frames| frames.to_vec()).unwrap_err();
        assert!(matches!(error, Error::InvalidSlice { .. }), "{error}");
        Ok(())
    })
}
