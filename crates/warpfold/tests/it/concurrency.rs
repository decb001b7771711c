//! Streams, transfers and threads. The simulator fails any command that events do not order with those it depends on.

use crate::trial::{Trial, around, numbers};
use crate::{Outcome, devices, gpus, kinds, open};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error};

/// Work whose length the runtime cannot foresee, and so gives a stream of its own.
fn churn(xs: Vector<i32>, rounds: Val<i64>) -> Vector<i32> {
    xs.map(|x| for_loop(rounds, x, |_, x| x * 5 + 1)).materialize()
}

fn churned(xs: &[i32], rounds: i32) -> Vec<i32> {
    xs.iter().map(|&x| (0..rounds).fold(x, |x, _| x.wrapping_mul(5).wrapping_add(1))).collect()
}

/// How many streams one call takes on the simulator, where nothing finishes until it is waited for.
fn streams_used(program: fn(Vector<i32>, Val<i64>) -> Vector<i32>) -> Result<u64, Error> {
    let xs = numbers(1, 300, -99..99);
    Trial::new(program).agree((), |f| f.run(&xs, 14)?.to_vec());
    let device = open(DeviceKind::Simulator, &[]);
    let _result = device.compile(program)?.run(&xs, 14)?;
    Ok(device.statistics().streams)
}

#[test]
fn only_independent_work_takes_further_streams() -> Outcome {
    assert_eq!(streams_used(|xs, n| churn(churn(xs, n).scan(|a, b| a + b), n))?, 1);
    let fork = |xs: Vector<i32>, n| {
        let shared = xs.materialize();
        churn(shared, n).scan(|a, b| a ^ b) + churn(shared + 1, n) + churn(shared + 2, n).sum()
    };
    assert_eq!(streams_used(fork)?, 3);
    assert_eq!(streams_used(|xs, n| for_loop(n, xs, |_, xs| xs * 3) + for_loop(n, xs, |_, xs| xs.reverse() + 1))?, 2);
    Ok(())
}

#[test]
fn the_host_starts_every_branch_before_it_waits_for_one() -> Outcome {
    let device = open(DeviceKind::Simulator, &[]);
    let means = device
        .compile(|xs: Vector<i32>, n: Val<i64>| [n, n + 1].map(|n| churn(xs, n).sum() / xs.len().cast::<i32>()))?;
    assert_eq!((means.run(&[1, 3], 1)?, device.statistics().streams), ([11, 56], 2));
    Ok(())
}

#[test]
fn a_branch_reports_its_failure_through_every_result() -> Outcome {
    let trial = Trial::new(|xs: Vector<i32>, ys: Vector<i32>, n: Val<i64>| [xs, ys].map(|zs| churn(6 / zs, n)));
    trial.each(|f| {
        for (xs, ys) in [([1, 0], [1, 2]), ([1, 2], [0, 2])] {
            for side in 0..2 {
                let outcome = f.run(&xs, &ys, 3).and_then(|results| results[side].to_vec());
                assert!(matches!(outcome, Err(Error::DivisionByZero { dividend: 6, .. })), "{outcome:?}");
            }
        }
        Ok(())
    })
}

/// Calls, uploads, downloads and drops at random, beside plain Rust. Blocks are of one size, so they are soon reused.
fn shuffle_work(device: &Device, seed: u64, functions: &[Function<Step>; 4]) -> Outcome {
    let mut rng = SmallRng::seed_from_u64(seed);
    let fresh = |seed| Ok::<_, Error>((device.upload(numbers(seed, 70, 1..99))?, numbers(seed, 70, 1..99)));
    let mut held = (0..5).map(fresh).collect::<Result<Vec<_>, _>>()?;
    for _ in 0..150 {
        let (buffer, mut xs) = held.swap_remove(rng.random_range(0..held.len()));
        let (other, ys) = &held[rng.random_range(0..held.len())];
        let (choice, rounds) = (rng.random_range(0..6), rng.random_range(0..4));
        match choice {
            0 => xs = churned(ys, rounds),
            1 => xs.iter_mut().zip(ys).for_each(|(x, y)| *x = x.wrapping_add(*y)),
            2 => xs[rounds as usize] = ys.iter().fold(0, |sum, y| y.wrapping_add(sum)),
            3 => xs.iter_mut().zip(ys).for_each(|(x, y)| *x = (0..rounds).fold(*x, |x, _| x.wrapping_sub(*y))),
            4 => assert_eq!(buffer.to_vec()?, xs),
            _ => {}
        }
        held.push(match functions.get(choice) {
            Some(function) => (function.run(buffer, other, rounds)?, xs),
            None => fresh(rng.random_range(0..999))?,
        });
    }
    held.iter().try_for_each(|(buffer, xs)| buffer.to_vec().map(|got| assert_eq!(got, *xs)))
}

type Step = fn(Vector<i32>, Vector<i32>, Val<i64>) -> Vector<i32>;

#[test]
fn calls_from_many_threads_are_ordered_by_their_buffers() -> Outcome {
    let steps: [Step; 4] = [
        |_, ys, n| churn(ys.gather(Vector::range(70)), n),
        |xs, ys, _| xs + ys,
        |xs, ys, n| xs.with(n, ys.sum()),
        |xs, ys, n| for_loop(n, xs, |_, xs| xs - ys),
    ];
    for kind in kinds() {
        let device = open(kind, &[]);
        let functions = steps.map(|step| device.compile(step).unwrap());
        shuffle_work(&device, 0, &functions)?;
        std::thread::scope(|scope| {
            let (device, functions) = (&device, &functions);
            (1..4).for_each(|seed| _ = scope.spawn(move || shuffle_work(device, seed, functions).unwrap()));
        });
        assert_eq!(device.statistics().live_bytes, 0);
    }
    Ok(())
}

#[test]
fn transfers_of_any_length_are_done_with_the_hosts_data() -> Outcome {
    for (kind, device) in kinds().into_iter().zip(devices()) {
        // More chunks than the pool of pinned memory holds.
        let (chunk, many) = match kind {
            DeviceKind::Simulator => (16 << 10, 20),
            DeviceKind::Cpu => (2 << 20, 20),
            _ => (8 << 20, 12),
        };
        for len in [0, 1, 10_000, chunk / 8 + 1, many * chunk + 5].into_iter().chain(around(chunk)) {
            let expected: Vec<_> = (0..len).map(|position| (position % 251) as u8).collect();
            let mut data = expected.clone();
            let buffer = device.upload(&data)?;
            data.iter_mut().rev().for_each(|byte| *byte = 255);
            assert!(buffer.to_vec()? == expected, "{len} bytes on {kind}");
        }
        let mut ones = vec![1i32; 10_000];
        let buffer = device.upload(&ones)?;
        ones[9999] = 2;
        assert!(buffer.to_vec()? == [1; 10_000] && ones[9999] == 2);
    }
    Ok(())
}

#[test]
fn a_short_call_that_is_repeated_goes_as_a_graph_and_keeps_its_own_failure() -> Outcome {
    for device in gpus(&[]) {
        let count = device.compile(|keys: Vector<i32>, bins: Val<i64>| keys.histogram(bins))?;
        let keys = device.upload(&[0, 5, 5, 2])?;
        let bins = [6, 7, 9, 5, 6, 300, 3, 8];
        let results = bins.into_iter().map(|bins| count.run(&keys, bins)).collect::<Result<Vec<_>, _>>()?;
        // The first call shows that it is short, and each stream's first after that which commands it has.
        assert!((4..=6).contains(&device.statistics().replays), "{:?}", device.statistics());
        for (bins, counts) in bins.into_iter().zip(results) {
            match counts.to_vec() {
                Ok(counts) => assert_eq!(counts, [vec![1, 0, 1, 0, 0, 2], vec![0; bins as usize - 6]].concat()),
                Err(error) => assert!(bins < 6 && matches!(error, Error::OutOfBounds { .. }), "{error}"),
            }
        }
    }
    Ok(())
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn rayons_tasks_may_upload_run_and_download() -> Outcome {
    for (kind, device) in kinds().into_iter().zip(devices()) {
        let len = if kind == DeviceKind::Simulator { 5000 } else { 600_000 };
        let sums = device.compile(|xs: Vector<i32>| xs.scan(|a, b| a + b))?;
        let task = |x| {
            sums.run(vec![x; len])?.to_vec().map(|got| assert!(got.into_iter().eq((1..=len as i32).map(|n| n * x))))
        };
        [1, 3]
            .into_iter()
            .try_for_each(|threads| pool(threads).install(|| (0..4).into_par_iter().try_for_each(task)))?;
    }
    Ok(())
}

/// Each thread has a table of its own, so the memory tells how many there were.
#[test]
fn the_cpu_takes_the_threads_of_each_calls_own_pool() -> Outcome {
    let device = open(DeviceKind::Cpu, &[]);
    let count =
        device.compile(|keys: Vector<i32>| Vector::fill(100, 0).scatter_with(keys, keys.map(|_| 1), |a, b| a + b))?;
    let keys = device.upload(vec![7; 1 << 20])?;
    let peak = |threads| {
        assert_eq!(pool(threads).install(|| count.run(&keys)?.to_vec())?[7], 1 << 20);
        Ok::<_, Error>(device.statistics().peak_bytes)
    };
    assert!(peak(1)? < peak(4)?);
    Ok(())
}
