//! Each error gives its values and the user's line, and the next call works.

use crate::{Outcome, devices, on_every_device};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error};

/// Asserts that `$result` failed as the variant, with these fields, and blames the line of this file marked `$mark`.
macro_rules! assert_fails {
    ($result:expr, $mark:literal, $variant:ident { $($field:ident: $expected:expr),* }) => {{
        let Err(error) = $result else { panic!("no error at [{}]", $mark) };
        let Error::$variant { $($field,)* .. } = &error else { panic!("the wrong error: {error}") };
        $(assert_eq!($field.to_owned(), $expected, "{error}");)*
        assert_blames(&error, $mark);
    }};
}

fn assert_blames(error: &Error, mark: &str) {
    let at = error.location().expect("the error has a location");
    assert_eq!(at.file(), file!(), "{error}");
    let line = include_str!("errors.rs").lines().nth(at.line() as usize - 1).unwrap();
    assert!(line.ends_with(&format!("// [{mark}]")), "{error}");
    assert!(error.to_string().starts_with(&format!("{at}: ")), "{error}");
}

/// An error comes from the call or, if the device has not got that far, from reading its result.
fn read<T: Element, const D: usize>(result: Result<Buffer<T, D>, Error>) -> Result<Vec<T>, Error> {
    result?.to_vec()
}

#[test]
fn an_index_out_of_bounds() -> Outcome {
    on_every_device(|device| {
        let get = device.compile(|m: Matrix<i32>, i: Val<i8>, j: Val<u64>| m.get((i, j)))?; // [get]
        let m = device.upload((&[1, 2, 3, 4, 5, 6], [2, 3]))?;
        assert_fails!(get.run(&m, 0, 3), "get", OutOfBounds { operation: "get".into(), index: [0, 3], shape: [2, 3] });
        assert_fails!(get.run(&m, -1, u64::MAX), "get", OutOfBounds { index: [-1, u64::MAX.into()] });
        assert_eq!(get.run(&m, 1, 2)?, 6);

        let gather = device.compile(|xs: Vector<i32>, at: Vector<u8>| xs.gather(at))?; // [gather]
        assert_fails!(read(gather.run(&[7, 8], &[1, 2])), "gather", OutOfBounds { index: [2], shape: [2] });
        assert_eq!(read(gather.run(&[7, 8], &[1, 0]))?, [8, 7]);

        let count = device.compile(|keys: Vector<i32>| keys.histogram(3))?; // [histogram]
        assert_fails!(
            count.run(&[0, -1]).and_then(|bins| bins.wait()),
            "histogram",
            OutOfBounds { index: [-1], shape: [3] }
        );
        assert_eq!(read(count.run(&[0, 2]))?, [1, 0, 1]);
        Ok(())
    })
}

#[test]
fn a_division_by_zero() -> Outcome {
    on_every_device(|device| {
        let divide = device.compile(|xs: Vector<i32>, ys: Vector<i32>| {
            let remainders = xs.zip(ys).map(|(x, y)| x.rem_euclid(y - 1)); // [rem_euclid]
            remainders + xs / ys // [divide]
        })?;
        assert_fails!(
            read(divide.run(&[6, -7], &[2, 0])),
            "divide",
            DivisionByZero { operation: "/".into(), dividend: -7 }
        );
        assert_fails!(read(divide.run(&[6], &[1])), "rem_euclid", DivisionByZero { operation: "rem_euclid".into() });
        assert_eq!(read(divide.run(&[7], &[3]))?, [3]);
        Ok(())
    })
}

#[test]
fn unequal_shapes() -> Outcome {
    on_every_device(|device| {
        let add = device.compile(|a: Matrix<u8>, b: Matrix<u8>| a + b)?; // [add]
        let (wide, tall) = ((&[1, 2], [1, 2]), (&[1, 2], [2, 1]));
        assert_fails!(
            read(add.run(wide, tall)),
            "add",
            ShapeMismatch { operation: "+".into(), left: [1, 2], right: [2, 1] }
        );
        assert_eq!(read(add.run(wide, wide))?, [2, 4]);

        let unused = device.compile(|xs: Vector<u8>, at: Vector<u8>| xs.scatter(at, xs).len())?; // [unused]
        assert_fails!(unused.run(&[1, 2], &[0]), "unused", ShapeMismatch { left: [1], right: [2] });
        Ok(())
    })
}

#[test]
fn shapes_that_no_array_can_have() -> Outcome {
    on_every_device(|device| {
        let size = device.compile(|m: Val<i64>, n: Val<i64>| Matrix::fill([m, n], 0u8).len())?; // [fill]
        assert_fails!(size.run(2, -3), "fill", InvalidShape { shape: [2, -3] });
        assert_fails!(size.run(1i64 << 32, 1i64 << 32), "fill", InvalidShape { shape: [1 << 32, 1 << 32] });
        assert_eq!(size.run(2, 3)?, 6);

        let pairs = device.compile(|xs: Vector<u8>| xs.reshape((xs.len() / 2, 2)))?; // [reshape]
        assert_fails!(read(pairs.run(&[1, 2, 3])), "reshape", SizeMismatch { from: [3], to: [1, 2] });
        assert_eq!(read(pairs.run(&[1, 2]))?, [1, 2]);
        Ok(())
    })
}

#[test]
fn the_least_of_nothing() -> Outcome {
    on_every_device(|device| {
        let least = device.compile(|m: Matrix<f32>| m.min())?; // [min]
        assert_fails!(least.run((&[], [3, 0])), "min", Empty { operation: "min".into(), shape: [3, 0] });
        assert_eq!(least.run((&[f32::NAN, 2.0], [1, 2]))?, 2.0);
        Ok(())
    })
}

#[test]
fn host_data_must_fit_its_shape() -> Outcome {
    let device = Device::interpreter()?;
    let short = device.compile(|m: Matrix<u8>| m)?.run((&[1, 2, 3], [2, 2])); // [run]
    assert_fails!(short, "run", SizeMismatch { operation: "run".into(), from: [3], to: [2, 2] });
    let wrapping = device.upload((&[0u8; 0], [1 << 32, 1 << 32])); // [upload]
    assert_fails!(wrapping, "upload", InvalidShape { shape: [1 << 32, 1 << 32] });
    Ok(())
}

#[test]
fn a_buffer_stays_on_its_device() -> Outcome {
    let interpreter = Device::interpreter()?;
    let total = interpreter.compile(|xs: Vector<i32>| xs.sum())?;
    for device in devices().iter().filter(|device| device.name() != interpreter.name()) {
        let foreign = total.run(device.upload(&[1, 2])?); // [foreign]
        assert_fails!(foreign, "foreign", WrongDevice {});
    }
    assert_eq!(total.run(interpreter.upload(&[1, 2])?)?, 3);
    Ok(())
}

#[test]
fn a_handle_cannot_leave_its_closure() {
    let scalar = Program::trace(|xs: Vector<i32>| {
        let mut leaked = val(0);
        let _ = xs.map(|x| leaked = x);
        xs * leaked // [scalar]
    });
    assert_fails!(scalar, "scalar", Escaped { operation: "*".into() });

    let tensor = Program::trace(|xs: Vector<i32>, test: Val<bool>| {
        let mut leaked = xs;
        cond(test, || leaked = xs.reshape(4), || ());
        leaked.scan_from(0, |a, b| a + b) // [tensor]
    });
    assert_fails!(tensor, "tensor", Escaped { operation: "scan_from".into() });
}

#[test]
fn a_handle_cannot_leave_its_program() -> Outcome {
    let leaked = Cell::new(None);
    Program::trace(|xs: Vector<i32>| leaked.set(Some(xs)))?;
    let xs = leaked.get().unwrap();
    let later = Program::trace(|_: Vector<i32>| xs); // [later]
    assert_fails!(later, "later", Escaped {});

    let outer = Device::interpreter()?.compile(|x: Val<i32>| {
        let inner = Program::trace(|y: Val<i32>| x + y); // [inner]
        assert_fails!(inner, "inner", Escaped {});
        x + 1
    })?;
    assert_eq!(outer.run(1)?, 2);

    let panic = catch_unwind(|| xs.sum()).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(message.starts_with(file!()) && message.contains("`sum` is staged"), "{message}");
    Ok(())
}

#[test]
fn library_code_passes_its_callers_line_down() -> Outcome {
    let leaked = Cell::new(None);
    Program::trace(|n: Val<u32>, x: Val<f32>, maybe: Exp<Option<u32>>, xs: Vector<u32>| {
        leaked.set(Some((n, x, maybe, xs)));
    })?;
    let (n, x, maybe, xs) = leaked.get().unwrap();
    macro_rules! blames_this_file {
        ($($misuse:expr),* $(,)?) => {$(
            let error = Program::trace(|| _ = $misuse).unwrap_err();
            assert_eq!(error.location().map(|at| at.file()), Some(file!()), "{error}");
        )*};
    }
    blames_this_file!(1 + n, val(1u8) << n, n.pow(5), val(2u32).pow(n), n.swap_bytes(), n.clamp(1, 2), n.div_ceil(3));
    blames_this_file!(x.powi(-2), x.total_cmp(0.0), x.next_down(), x.sin_cos(), Val::from_u32(n), n.to_tensor());
    blames_this_file!(maybe.map(|n| n), maybe.filter(|_| val(true)), maybe.or(None::<u32>), maybe.is_none());
    blames_this_file!(for_loop(span(n, 9), (), |_, ()| ()), Vector::range(n..n), Vector::fill(3, x), 2 * xs, -xs);
    blames_this_file!(xs.get_linear(0), xs.backpermute(1, |i| i), xs.enumerate(), xs.is_empty(), xs.histogram(4));
    blames_this_file!(xs.fold((), |(), _| ()), xs.max(), Vector::fill(1, 0u32).rscan_from(n, |a, _| a));
    Ok(())
}

#[test]
fn a_panic_while_tracing_leaves_the_thread_usable() -> Outcome {
    let give_up = |xs: Vector<i32>| xs.map(|_| -> Val<i32> { panic!("on purpose") });
    assert!(catch_unwind(|| Program::trace(give_up).is_ok()).is_err());
    let recovers = Device::interpreter()?.compile(|xs: Vector<i32>| {
        assert!(catch_unwind(AssertUnwindSafe(|| give_up(xs))).is_err());
        xs.sum()
    })?;
    assert_eq!(recovers.run(&[1, 2])?, 3);
    Ok(())
}

#[test]
fn nesting_is_bounded() -> Outcome {
    fn nested(depth: u32, x: Val<i32>) -> Val<i32> {
        if depth == 0 { x } else { cond(x.gt(0), || nested(depth - 1, x - 1), || x) } // [nested]
    }
    fn fibonacci(n: Val<i32>) -> Val<i32> {
        cond(n.lt(2), || n, || fibonacci(n - 1) + fibonacci(n - 2)) // [recursion]
    }
    assert_fails!(Program::trace(|x: Val<i32>| nested(65, x)), "nested", TooDeep { limit: 64 });
    assert_fails!(Program::trace(fibonacci), "recursion", TooDeep {});
    on_every_device(|device| {
        let deepest = device.compile(|xs: Vector<i32>| xs.map(|x| nested(63, x)))?;
        assert_eq!(deepest.run(&[100, 5])?.to_vec()?, [37, 0]);
        Ok(())
    })
}

#[test]
fn an_unknown_device_is_named_beside_the_known_ones() {
    for name in ["gpu", "cuda:", "cuda:-1", "cpu:0"] {
        let message = name.parse::<DeviceKind>().unwrap_err().to_string();
        assert!(message.contains(&format!("{name:?}")) && message.contains("cuda:N, cpu"), "{message}");
    }
}
