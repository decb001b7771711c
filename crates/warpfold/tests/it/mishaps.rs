//! A device outlives what goes wrong around it: a lack of memory, a panic, and handles in the wrong place or order.

use crate::trial::numbers;
use crate::{Outcome, configure, kinds, on_every_device, open};
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error};

#[test]
fn memory_may_run_out_at_any_step_of_a_call() -> Outcome {
    // Each step needs more than those before it, and the loop is long enough to be held back and replayed.
    let program = Program::trace(|xs: Vector<i32>| {
        let sorted = xs.filter(|x| x.gt(0)).sort();
        for_loop(30, sorted, |_, ys| ys.concat(xs.take(40)).scan(|a, b| a ^ b).reverse())
    })?;
    let xs = numbers(1, 300, -99..99);
    let expected = Device::interpreter()?.compile(&program)?.run(&xs)?.to_vec()?;
    for kind in kinds() {
        let device = Device::open(&configure(kind, &[]).memory_limit(1 << 16))?;
        let (function, mut refusals) = (device.compile(&program)?, Vec::new());
        for room in (0..1 << 16).step_by(1 << 10) {
            // In pieces, since a large block is rounded up.
            let ballast = (room..1 << 16).step_by(1 << 10).map(|_| device.upload(&[0u8; 1 << 10]));
            let ballast = ballast.collect::<Result<Vec<_>, _>>()?;
            match function.run(&xs).and_then(|ys| ys.to_vec()) {
                Ok(ys) => {
                    assert!(ys == expected, "on {kind}");
                    break;
                }
                Err(error @ Error::OutOfMemory { requested, in_use, .. }) => {
                    let is_named = |bytes: u64| error.to_string().contains(&bytes.to_string());
                    assert!(in_use >= (1 << 16) - room && is_named(requested) && is_named(in_use), "{error}");
                    refusals.push(requested);
                }
                Err(error) => panic!("with {room} bytes on {kind}: {error}"),
            }
            assert_eq!(device.statistics().live_bytes, (ballast.len() << 10) as u64, "on {kind}");
        }
        refusals.dedup();
        assert!(refusals.len() > 5 && function.run(&xs)?.to_vec()? == expected, "{refusals:?} on {kind}");
    }
    Ok(())
}

#[test]
fn a_panic_in_a_closure_reaches_the_caller_and_spares_the_device() -> Outcome {
    on_every_device(|device| {
        let xs = device.upload(&[1, 2, 3])?;
        let give_up = |xs: Vector<i32>| for_loop(2, xs, |_, xs| xs.scan(|_, _| -> Val<i32> { panic!("on purpose") }));
        let attempts: [&dyn Fn() -> bool; 2] = [&|| device.compile(give_up).is_ok(), &|| xs.eval(give_up).is_ok()];
        for attempt in attempts {
            assert_eq!(catch_unwind(AssertUnwindSafe(attempt)).unwrap_err().downcast_ref(), Some(&"on purpose"));
            assert_eq!(xs.eval(|xs| xs.sum())?, 6);
        }
        Ok(())
    })
}

#[test]
fn buffers_and_functions_outlive_their_device() -> Outcome {
    for kind in kinds().into_iter().chain([DeviceKind::Interpreter]) {
        let device = open(kind, &[]);
        let (xs, sums) = (device.upload(&[1; 3000])?, device.compile(|xs: Vector<i32>| xs.scan(|a, b| a + b))?);
        drop(device);
        let unfinished = sums.run(sums.run(&xs)?)?;
        drop((xs, sums));
        let read = std::thread::spawn(move || Ok((unfinished.to_vec()?[2999], unfinished.eval(|xs| xs.get(1))?)));
        assert_eq!(read.join().unwrap()?, (3000 * 3001 / 2, 3), "on {kind}");
    }
    Ok(())
}

#[test]
fn a_buffer_is_refused_by_another_device_of_the_same_kind_too() -> Outcome {
    for kind in kinds() {
        let (here, there) = (open(kind, &[]), open(kind, &[]));
        let add = here.compile(|xs: Vector<i32>, ys: Vector<i32>| xs + ys)?;
        let (mut own, mut foreign) = (here.upload(&[1, 2])?, there.upload(&[10, 20])?);
        let attempts = [
            add.run(&own, &foreign).map(drop),
            add.run(foreign.clone(), &own).map(drop),
            add.update(&mut own, &foreign),
            add.update(&mut foreign, &own),
            here.eval(&foreign, |xs| xs.len()).map(drop),
            here.upload(&foreign).map(drop),
        ];
        assert!(attempts.iter().all(|result| matches!(result, Err(Error::WrongDevice { .. }))), "{attempts:?}");
        assert_eq!(add.run(own, foreign.to_vec()?)?.to_vec()?, [11, 22]);
    }
    Ok(())
}
