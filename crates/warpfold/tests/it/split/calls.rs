//! The typed calls: memory limits, destinations, progress and errors.

use crate::devices::configure;
use crate::trial::{affine, compose, numbers};
use crate::{Outcome, kinds, on_every_device};
use warpfold::prelude::*;
use warpfold::{Error, SplitProgress};

const LIMIT: usize = 1 << 16;

fn limited() -> impl Iterator<Item = Device> {
    kinds().into_iter().map(|kind| Device::open(&configure(kind, &[]).memory_limit(LIMIT as u64)).unwrap())
}

#[test]
fn arguments_results_and_a_loops_state_may_each_exceed_the_limit() -> Outcome {
    let blur = |xs: Vector<i32>| {
        let step = |_, xs: Vector<i32>| xs.stencil(Boundary::Wrap, |at| at.get(-1) ^ (3 * at.get(1)));
        let blurred = for_loop(2, xs, step);
        (blurred.rscan(|a, b| a + b), blurred.filter(|x| (x % 64).eq(0)))
    };
    let xs = numbers(1, LIMIT / 3, -99..99);
    let (sums, few) = Device::interpreter()?.compile(blur)?.run(&xs)?;
    for device in limited() {
        assert!(matches!(device.upload(&xs), Err(Error::OutOfMemory { .. })));
        let (function, mut written) = (device.compile_split(blur, &[0])?, vec![0; xs.len() + 1]);
        let (shape_only, kept) = function.call().output(0, &mut written[..]).run(&xs)?;
        assert_eq!((&written[..xs.len()], kept.to_vec()?), (&sums.to_vec()?[..], few.to_vec()?));
        assert!(shape_only.len() == xs.len() && shape_only.to_vec().is_err());
        drop(kept);
        assert_eq!(device.statistics().live_bytes, 0);
    }
    Ok(())
}

#[test]
fn chunks_shrink_when_whole_arguments_leave_them_little_room() -> Outcome {
    let (table, keys) = (numbers(1, LIMIT / 4 * 13 / 16, 0..99), numbers(2, LIMIT / 8, 0..999));
    let expected: Vec<_> = keys.iter().map(|&key| table[key as usize]).collect();
    for device in limited() {
        let look_up = device.compile_split(|table: Vector<i32>, keys: Vector<i32>| table.gather(keys), &[1])?;
        let mut found = vec![7];
        look_up.call().output(0, &mut found).run(&table, &keys)?;
        assert_eq!(found, expected);
        let error = look_up.run(&table, &keys).map(drop).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    }
    Ok(())
}

#[test]
fn elements_with_fields_buffers_and_strided_views_can_be_large() -> Outcome {
    let maps = affine(1, 50);
    let grid = warpfold::ndarray::Array2::from_shape_fn((2, 50), |(i, j)| (i * 50 + j) as i32);
    let program = |maps: Vector<(i32, i32)>, m: Matrix<i32>| maps.scan(compose).zip(m.rows().sum());
    let expected = Device::interpreter()?.compile(program)?.run(&maps, grid.t())?.to_vec()?;
    on_every_device(|device| {
        let (function, mut written) = (device.compile_split(program, &[0, 1])?, Vec::<((i32, i32), i32)>::new());
        function.call().chunk_rows(16).output(0, &mut written).run(&maps, grid.t())?;
        assert_eq!(written, expected);
        assert_eq!(function.call().chunk_rows(16).run(device.upload(&maps)?, grid.t())?.to_vec()?, expected);
        Ok(())
    })
}

#[test]
fn a_failed_check_reports_its_place_in_the_whole_array() -> Outcome {
    #[staged]
    fn program(xs: Vector<i32>, ys: Vector<i32>, table: Vector<i32>) -> Val<i32> {
        let _unused = xs.enumerate().map(|(i, x)| assert!(x < 9, "element {i} of {} is {x}", xs.len()));
        xs.zip(ys).map(|(x, y)| table[x] + y).sum()
    }
    let shifted = |xs: Vector<i32>| Vector::<i32>::generate(xs.len(), |i| xs.get(i + 2)).sum();
    let with = |place: usize, x| (0..40).map(|own| if own == place { x } else { 0 }).collect::<Vec<_>>();
    on_every_device(|device| {
        let function = device.compile_split(program, &[0, 1])?;
        let message =
            |xs: Vec<i32>, len| function.call().chunk_rows(7).run(xs, vec![0; len], &[5]).unwrap_err().to_string();
        for (got, expected) in [
            (message(with(30, 11), 40), "element 30 of 40 is 11"),
            (message(with(39, 2), 40), "the index [2], outside the shape [1]"),
            (message(with(0, 0), 41), "but got [40] and [41]"),
        ] {
            assert!(got.contains(expected), "{got}");
        }
        let error = device.compile_split(shifted, &[0])?.call().chunk_rows(13).run(vec![0; 40]).unwrap_err();
        assert!(error.to_string().contains("the index [40], outside the shape [40]"), "{error}");
        Ok(())
    })
}

#[test]
fn progress_counts_the_rows_of_each_pass() -> Outcome {
    let (centred, mut seen) = (|xs: Vector<i32>| (xs - xs.min()).max() + xs.get(1), Vec::new());
    let note = |&SplitProgress { pass, passes, rows_done, rows, .. }: &_| seen.push((pass, passes, rows_done, rows));
    Device::interpreter()?.compile_split(centred, &[0])?.call().chunk_rows(3).progress(note).run(&[4, 2, 8, 6, 5])?;
    assert_eq!(seen, [0, 1].map(|pass| [0, 3, 5].map(|done| (pass, Some(2), done, 5))).concat());
    Ok(())
}

#[test]
fn mistakes_in_a_call_are_named() -> Outcome {
    let (device, scale) = (Device::interpreter()?, |xs: Vector<i32>, k: Val<i32>| (k, xs * k));
    let (function, xs) = (device.compile_split(scale, &[0])?, &[1, 2, 3]);
    let [mut first, mut second] = [[0; 3]; 2];
    for (outcome, expected) in [
        (device.compile_split(scale, &[2]).map(drop), "no parameter 2 to split"),
        (device.compile_split(scale, &[1]).map(drop), "parameter 1 holds no tensor"),
        (function.call().output(1, &mut first[..]).run(xs, 2).map(drop), "only 1 tensors"),
        (
            function.call().output(0, &mut first[1..]).run(xs, 2).map(drop),
            "3 elements, but its destination has room for 2",
        ),
        (function.call().output(0, &mut [0.0f32; 3][..]).run(xs, 2).map(drop), "holds `f32`"),
        (function.call().output(0, &mut first[..]).output(0, &mut second[..]).run(xs, 2).map(drop), "has one already"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("calls.rs"), "{error}");
    }
    Ok(())
}

#[test]
fn a_call_from_rayons_only_thread_does_not_wait_for_itself() -> Outcome {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    on_every_device(|device| {
        let total = device.compile_split(|xs: Vector<i32>| xs.sum(), &[0])?;
        assert_eq!(pool.install(|| total.call().chunk_rows(2).run(&[1, 2, 3, 4, 5]))?, 15);
        Ok(())
    })
}

#[test]
fn an_element_that_two_passes_compute_prints_once() -> Outcome {
    let program = |xs: Vector<i32>| {
        let doubled = xs.enumerate().map(|(i, x)| {
            debug_print!("element {i}");
            2 * x
        });
        let least = doubled.min();
        debug_print!("least {least}");
        (doubled - least).sum()
    };
    on_every_device(|device| {
        let function = device.compile_split(program, &[0])?;
        let (total, lines) = warpfold::__private::capture(|| function.call().chunk_rows(1).run(&[4, 2, 8]));
        let ends: Vec<_> = lines.iter().filter_map(|line| line.rsplit(' ').next()).collect();
        assert_eq!((total?, ends), (16, vec!["0", "1", "2", "4"]));
        Ok(())
    })
}
