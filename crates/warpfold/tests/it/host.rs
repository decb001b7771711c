//! Working from the host: `eval`, `update`, `ready` and `prepare`.

use crate::trial::numbers;
use crate::{Outcome, devices, kinds, on_every_device, open};
use pollster::block_on;
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpfold::prelude::*;
use warpfold::{Error, ndarray::array};

#[derive(Clone, Copy, Value)]
struct Log {
    entries: Vector<i32>,
    count: Val<i64>,
}

fn record(log: Log, entry: Val<i32>) -> Log {
    Log { entries: log.entries.with(log.count, entry), count: log.count + 1 }
}

fn built(device: &Device) -> u64 {
    device.statistics().compilations + device.statistics().cache_hits
}

#[test]
fn eval_needs_no_types_and_tells_traces_apart() -> Outcome {
    on_every_device(|device| {
        let (xs, m) = (device.upload(&[1.0f32, 4.0])?, array![[1i64, 2], [3, 4]]);
        let log = LogData { entries: device.upload(&[7])?, count: 5 };
        assert_eq!(device.eval((&xs, &[2.0, 3.0], 0.5), |(xs, ys, k)| (xs * ys).sum() * k)?, 7.0);
        assert_eq!(device.eval((&m, 3usize, &log), |(m, n, log)| m.len() * n + log.count)?, 17);
        assert_eq!(device.eval(3, |n: Val<i32>| n * n)?, 9);
        for k in [0.0f32, -0.0, 2.0, 0.0] {
            assert_eq!(xs.eval(|xs| xs.len().cast::<f32>() * k)?.to_bits(), (2.0 * k).to_bits());
        }
        for table in [[1, 2], [1, 3], [1, 2]] {
            assert_eq!(device.eval((), |()| Vector::constant(&table))?.to_vec()?, table);
        }
        let ratios: [fn(Val<i64>) -> Val<i64>; 2] = [|n| 1 / n, |n| 1 / n];
        let [first, second] = ratios.map(|ratio| device.eval(0i64, ratio).unwrap_err().location().cloned());
        assert_ne!(first, second);
        let (total, single) = (xs.eval(|xs| xs.sum().to_tensor())?, |x: Val<f32>| x + 1.0);
        assert_eq!((device.eval(&total, single)?, device.compile(single)?.run(total)?), (6.0, 6.0));
        Ok(())
    })
}

#[test]
fn eval_remembers_what_it_compiled_lately() -> Outcome {
    for kind in kinds() {
        let device = open(kind, &[]);
        let xs = device.upload(&[3, 9, 4])?;
        // A kernel is built again, and a constant freed, only if no program holds it.
        let largest = || xs.eval(|xs| (xs + Vector::constant(&[0, 0, 0])).max());
        assert_eq!(largest()?, 9);
        let (kernels, bytes) = (built(&device), device.statistics().live_bytes);
        let flood = |numbers: std::ops::Range<i64>| numbers.map(|k| xs.eval(|xs| xs.len() + k)).all(|sum| sum.is_ok());
        for round in 0..3 {
            assert!(flood(100 * round..100 * round + 100));
            assert_eq!((device.statistics().live_bytes, largest()?, built(&device)), (bytes, 9, kernels));
        }
        assert!(flood(-128..0));
        assert!(device.statistics().live_bytes < bytes);
    }
    Ok(())
}

#[test]
fn eval_warns_once_of_a_line_that_keeps_compiling() -> Outcome {
    const CHILD: &str = "WARPFOLD_TEST_CHILD";
    let line = line!() + 4;
    if std::env::var_os(CHILD).is_some() {
        let xs = Device::interpreter()?.upload(&[1.0])?;
        for k in (0..20).map(f64::from) {
            assert_eq!(xs.eval(|xs| xs.sum() * k)?, k);
            assert_eq!(xs.eval(|xs| xs.sum() * (k % 2.0))?, k % 2.0);
        }
        return Ok(());
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", std::thread::current().name().unwrap()]).env(CHILD, "").output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && report.lines().count() == 1, "{report}");
    assert!(report.starts_with(&format!("warpfold: {}:{line}:", file!())), "{report}");
    Ok(())
}

#[test]
fn update_steps_a_state_in_place_and_spares_its_clones() -> Outcome {
    const LEN: usize = 50_000;
    for device in kinds().into_iter().map(|kind| open(kind, &[])).chain([Device::interpreter()?]) {
        let step = device.compile(record)?;
        let mut log = LogData { entries: device.upload(vec![0; LEN])?, count: 0 };
        (1..4).try_for_each(|entry| step.update(&mut log, entry))?;
        assert!(device.statistics().peak_bytes < 6 * LEN as u64, "{:?}", device.statistics());
        let earlier = log.clone();
        step.update(&mut log, 4)?;
        assert_eq!((&log.entries.to_vec()?[..5], log.count), (&[1, 2, 3, 4, 0][..], 4));
        assert_eq!((&earlier.entries.to_vec()?[..5], earlier.count), (&[1, 2, 3, 0, 0][..], 3));

        let mut entries = log.entries;
        device.compile(|xs: Vector<i32>| xs.take(2))?.update(&mut entries)?;
        assert_eq!(entries.to_vec()?, [1, 2]);
    }
    Ok(())
}

#[test]
fn a_refused_argument_leaves_the_state_and_a_failure_marks_it() -> Outcome {
    on_every_device(|device| {
        let divide = device.compile(|xs: Vector<i32>, by: Vector<i32>| xs / by)?;
        let mut xs = device.upload(&[8, 6])?;
        assert!(matches!(divide.update(&mut xs, (&[1, 1], [3])), Err(Error::SizeMismatch { .. })));
        divide.update(&mut xs, &[2, 3])?;
        assert_eq!(xs.to_vec()?, [4, 2]);

        // Only a GPU leaves this failure for later.
        let outcome = divide.update(&mut xs, &[1, 0]).and_then(|()| xs.wait());
        let mut copy = [0; 2];
        let later = [xs.copy_to(&mut copy), block_on(xs.ready()), xs.eval(|xs| xs).and_then(|xs| xs.wait())];
        for outcome in later.into_iter().chain([outcome]) {
            assert!(matches!(outcome, Err(Error::DivisionByZero { dividend: 2, .. })), "{outcome:?}");
        }
        assert_eq!((xs.shape(), copy), ([2], [0; 2]));
        assert!(xs.to_string().starts_with("<failed: ") && xs.to_string().contains("divided 2 by zero"), "{xs}");

        let step =
            device.compile(|log: Log| Log { entries: log.entries.reshape([log.count]), count: log.count + 1 })?;
        let mut log = LogData { entries: device.upload(&[1])?, count: 5 };
        for outcome in [step.update(&mut log), step.update(&mut log), log.entries.wait()] {
            assert!(matches!(outcome, Err(Error::SizeMismatch { .. })), "{outcome:?}");
        }
        assert_eq!(log.count, 5);
        Ok(())
    })
}

#[test]
fn an_argument_that_panics_leaves_the_state() -> Outcome {
    struct Unready;
    impl AsRef<[i32]> for Unready {
        fn as_ref(&self) -> &[i32] {
            std::panic::resume_unwind(Box::new(()))
        }
    }
    on_every_device(|device| {
        let choose = device.compile(|_: Vector<i32>, xs: Vector<i32>, _: Vector<i32>| xs)?;
        let mut state = device.upload(&[1])?;
        assert!(catch_unwind(AssertUnwindSafe(|| choose.update(&mut state, &[2], (Unready, [0])))).is_err());
        assert_eq!(state.to_vec()?, [1]);
        Ok(())
    })
}

#[test]
fn futures_outlive_their_buffers_and_resolve_on_any_thread() -> Outcome {
    on_every_device(|device| {
        let divide = device.compile(|xs: Vector<i32>, by: Vector<i32>| xs / by)?;
        let futures: Vec<_> = (0..40).map(|n| divide.run(&[6], &[n % 2]).map(|ratio| ratio.ready())).collect();
        drop(divide.run(&[6], &[1])?.ready());
        let outcomes = std::thread::spawn(|| Vec::from_iter(futures.into_iter().map(|ready| block_on(ready?))));
        for (n, outcome) in outcomes.join().unwrap().into_iter().enumerate() {
            assert!(matches!((n % 2, &outcome), (0, Err(Error::DivisionByZero { .. })) | (1, Ok(()))), "{outcome:?}");
        }
        Ok(())
    })
}

#[test]
fn nothing_is_built_after_prepare() -> Outcome {
    for kind in kinds() {
        let device = open(kind, &[]);
        let divide = device.compile(|xs: Vector<i32>, by: Vector<i32>| xs / by)?;
        let sums =
            device.compile(|xs: Vector<i32>, rows: Val<i64>| xs.reshape([rows, xs.len() / rows]).rows().sum())?;
        divide.prepare()?;
        sums.prepare()?;
        let (kernels, xs) = (built(&device), numbers(1, 6000, 1..9));
        assert!(kernels > 2 || kind == warpfold::DeviceKind::Simulator, "{kernels}");
        // Two arguments that may each have failed need one of the runtime's own kernels.
        let ones = divide.run(divide.run(&xs, &xs)?, divide.run(&xs, &xs)?)?;
        for rows in [1, 3, 100, 3000] {
            assert_eq!(sums.run(&ones, rows)?.to_vec()?, vec![6000 / rows; rows as usize]);
        }
        assert_eq!(built(&device), kernels, "on {kind}");
    }
    Device::interpreter()?.compile(record)?.prepare()
}

#[test]
fn explain_names_each_kernel_of_a_sort_once() -> Outcome {
    for device in devices() {
        let explanation = device.compile(|xs: Vector<u64>| xs.sort())?.explain();
        let names = explanation.lines().find_map(|line| line.strip_prefix("step 1: kernel ")).unwrap().split(" or ");
        assert_eq!(names.clone().count(), std::collections::BTreeSet::from_iter(names).len(), "{explanation}");
    }
    Ok(())
}

#[test]
fn a_first_call_compiles_only_its_own_branch() -> Outcome {
    for device in kinds().into_iter().map(|kind| open(kind, &[])) {
        let function = device.compile(|xs: Vector<i32>, sorts: Val<bool>| {
            cond(sorts, || xs.sort(), || xs.scan(|a, b| a + b).reverse().scan(|a, b| a.max(b)))
        })?;
        assert_eq!(function.run(&[1, -2, 4], false)?.to_vec()?, [3; 3]);
        let built = device.statistics().compilations + device.statistics().cache_hits;
        assert!(function.compiled_kernels().len() >= 2 && built <= function.compiled_kernels().len() as u64);
    }
    Ok(())
}
