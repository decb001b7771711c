//! Loops that each element leaves in its own time end where plain Rust's do, however many steps are taken at once.

use crate::trial::{Trial, both_tunings};
use crate::{Outcome, open};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error};

fn escape_time(cx: Val<f32>, cy: Val<f32>, limit: Val<i32>) -> Val<i32> {
    while_loop(
        (val(0.0f32), val(0.0f32), val(0)),
        |(x, y, n)| n.lt(limit).and_then(|| (x * x + y * y).le(4.0)),
        |(x, y, n)| (x * x - y * y + cx, 2.0 * x * y + cy, n + 1),
    )
    .2
}

fn plain_escape_time(cx: f32, cy: f32, limit: i32) -> i32 {
    let (mut x, mut y, mut n) = (0.0f32, 0.0f32, 0);
    while n < limit && x * x + y * y <= 4.0 {
        (x, y, n) = (x * x - y * y + cx, (2.0 * x).mul_add(y, cy), n + 1);
    }
    n
}

fn pictures(re: Vector<f32>, im: Vector<f32>, limit: Val<i32>) -> Volume<i32> {
    Volume::generate((2, im.len(), re.len()), |(k, i, j)| escape_time(re.get(j), im.get(i), limit + k.cast::<i32>()))
}

#[test]
fn tiles_cover_a_picture_of_any_shape() {
    let trial = Trial::tuned(pictures);
    let axis = |len: usize, start: f32| Vec::from_iter((0..len).map(|at| start + 2.5 * at as f32 / len as f32));
    for (rows, columns, limit) in [(16, 32, 47), (19, 43, 100), (3, 50, 64), (40, 0, 9), (17, 33, -1)] {
        let (re, im) = (axis(columns, -2.0), axis(rows, -1.0));
        let mut expected = Vec::new();
        for (limit, &cy) in [limit, limit + 1].into_iter().flat_map(|limit| im.iter().map(move |cy| (limit, cy))) {
            expected.extend(re.iter().map(|&cx| plain_escape_time(cx, cy, limit)));
        }
        assert_eq!(trial.agree((rows, columns), |f| f.run(&re, &im, limit)?.to_vec()), expected);
    }
}

#[test]
fn a_gpu_tiles_a_picture() -> Outcome {
    assert!(open(DeviceKind::Simulator, &[]).compile(pictures)?.explain().contains("map_tiles"));
    Ok(())
}

/// The steps that a counter takes before it fails `test`, or they reach 300.
fn steps<T: Integer>(start: Val<T>, by: T, test: impl FnOnce(Val<T>) -> Val<bool>) -> Val<i32> {
    while_loop((start, val(0)), |(i, n)| test(i) & n.ne(300), |(i, n)| (i + by, n + 1)).1
}

#[test]
fn counters_may_wrap_and_go_either_way() {
    let trial = Trial::tuned(|starts: Vector<i8>, limit: Val<i8>| {
        starts.map(|start| {
            let (unsigned, bound) = (start.cast::<u8>(), limit.cast::<u8>());
            [
                steps(start, 1, |i| i.le(limit)),
                steps(start, 3, |i| (i + 5).lt(limit)),
                steps(start, -1, |i| i.lt(limit)),
                steps(start, -2, |i| !(i - 1).le(limit)),
                steps(start, 64, |i| i.ge(limit)),
                steps(unsigned, 1, |i| i.gt(bound)),
                steps(unsigned, 255, |i| !(i.ge(bound) | limit.eq(0))),
            ]
        })
    });
    let starts = Vec::from_iter((i8::MIN..=i8::MAX).step_by(5));
    for limit in [i8::MIN, -1, 0, 60, 126, i8::MAX] {
        trial.agree(limit, |f| f.run(&starts, limit)?.to_vec());
    }
}

#[test]
fn a_flag_ends_a_loop_at_the_step_that_clears_it() {
    let trial = Trial::tuned(|starts: Vector<u32>, limit: Val<i32>| {
        starts.map(|start| {
            let collatz = |x: Val<u32>| cond((x & 1).eq(0), || x >> 1, || 3 * x + 1);
            let broken = while_loop(
                (val(0), val(true), start, val(-1)),
                |(i, live, ..)| live & i.lt(limit),
                |(i, live, x, found)| {
                    let (live, found) = cond(x.eq(1), || (val(false), i), || (live, found));
                    let rest = || (collatz(x), collatz(x).ne(40));
                    let (x, live) = cond(live, rest, || (x, live));
                    (i + 1, live, x, found)
                },
            );
            let late = while_loop(
                (start, start.eq(7), val(false)),
                |(_, done, _)| !done,
                |(x, _, was_small)| (collatz(x), was_small, x.lt(5)),
            );
            let once = while_loop((start, val(true)), |(_, first)| first, |(x, first)| (x + 1, !first));
            (broken, late, once)
        })
    });
    for limit in [0, 50, 1000] {
        trial.agree(limit, |f| f.run(Vec::from_iter(1..100), limit)?.to_vec());
    }
}

#[test]
fn each_element_keeps_the_state_that_it_left_with() {
    let trial = Trial::tuned(|table: Vector<u32>, keys: Vector<i32>| {
        keys.map(|key| {
            let (start, step) = (table.get(key), |(x, peak): Exp<(u32, u32)>| (x / 2 + x / 3, peak.max(x ^ 5)));
            let (last, peak) = while_loop((start, val(0)), |(x, _)| x.gt(6), step);
            (table.get(last) + start, peak)
        })
    });
    let table = Vec::from_iter((0..97u32).map(|i| i.pow(4)));
    for len in [0, 7, 24, 49, 1000] {
        trial.agree(len, |f| f.run(&table, Vec::from_iter((0..len).map(|i| i * 31 % 97)))?.to_vec());
    }
}

#[test]
fn a_counter_with_a_spoilt_limit_or_none_stops() -> Outcome {
    for device in both_tunings() {
        let count = device.compile(|table: Vector<i64>, keys: Vector<i32>| {
            table.gather(keys).map(|x| {
                let far = (2 - x) << 60;
                let spin = |i, test: &dyn Fn(Val<i64>) -> Val<bool>| {
                    while_loop((i, x), |(i, _)| test(i), |(i, y)| (i + 1, y * y + 1)).1
                };
                spin(val(0), &|i| i.lt(far)) + spin(-far, &|i| i.lt(0)) + spin(val(0), &|i| i.le(i64::MAX) & x.eq(0))
            })
        })?;
        assert!(matches!(count.run(&[2], &[0, 9]).and_then(|xs| xs.wait()), Err(Error::OutOfBounds { .. })));
    }
    Ok(())
}
