//! Files of each released format, which every later version must read. Never write one again: add another.

use crate::{Outcome, configure, kinds};
use warpfold::prelude::*;
use warpfold::{Error, Module, Signature, Tuning};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved");

// A file knows an operation by its position in a list, so between them these programs use each.

#[rustfmt::skip]
fn floats(x: Val<f32>, y: Val<f64>) -> Exp<([f32; 22], [f64; 19], [bool; 4])> {
    let functions = [
        Val::exp, Val::exp2, Val::exp_m1, Val::ln, Val::log2, Val::log10, Val::ln_1p, Val::sin, Val::cos, Val::tan,
        Val::asin, Val::acos, Val::atan, Val::sinh, Val::cosh, Val::tanh, Val::asinh, Val::atanh, Val::cbrt, Val::erf,
        Val::rsqrt, Val::sqrt,
    ];
    let (wide, z) = (x.cast::<f64>(), y.abs());
    let others = [
        -y, z.acosh(), z.powf(wide), y.atan2(wide), y.hypot(wide), y.floor(), y.ceil(), y.trunc(), y.round(),
        y.round_ties_even(), y.mul_add(wide, 1.0), y + wide, y - wide, y * wide, y / wide, y.min(wide), y.max(wide),
        x.cast::<f16>().cast(), x.cast::<bf16>().cast(),
    ];
    (functions.map(|function| function(x)), others, [y.eq(z), y.ne(z), y.lt(z), y.le(z)])
}

#[rustfmt::skip]
fn integers(a: Val<i32>, b: Val<i32>) -> Exp<([i32; 10], [u32; 4], [f64; 8])> {
    fn through<T: Integer>(a: Val<i32>) -> Val<f64> {
        a.cast::<T>().cast()
    }
    let casts = [
        through::<i8>, through::<i16>, through::<i32>, through::<i64>, through::<u8>, through::<u16>, through::<u32>,
        through::<u64>,
    ];
    (
        [!a, a / b, a % b, a & b, a | b, a ^ b, a << b, a >> b, a.reverse_bits(), a.lt(b).select(a, b)],
        [a.count_ones(), a.leading_zeros(), a.trailing_zeros(), a.cast::<f32>().to_bits()],
        casts.map(|cast| cast(a)),
    )
}

fn arrays(xs: Vector<i32>, lengths: Vector<i32>) -> [Vector<i32>; 7] {
    [
        xs.segments(lengths).sum(),
        xs.segments(lengths).rscan(|a, b| a + b),
        xs.scan_exclusive(1, |a, b| a * b).0.materialize(),
        xs.scatter(lengths, lengths * 10),
        xs.scatter_with(lengths, lengths, |a, b| a.max(b)),
        stack(2, |i| xs.slice(span(i, i + 2))).flatten(),
        cond(xs.max().gt(5), || xs * xs.reverse(), || xs.reshape([2, 2]).row(lengths.get(0))),
    ]
}

/// The stored entry point `name`, and `source` as it is traced today.
fn then_and_now<S: Signature>(name: &str, source: Program<S>) -> Result<[Function<S>; 2], Error> {
    #[allow(unsafe_code, reason = "loading")]
    // SAFETY: `save` wrote it.
    let module = unsafe { Module::load(format!("{FOLDER}/vocabulary-1.wf")) }?;
    let device = Device::interpreter()?;
    Ok([device.compile(module.program::<S>(name)?)?, device.compile(source)?])
}

#[test]
fn stored_scalar_operations_keep_their_meanings() -> Outcome {
    let [then, now] = then_and_now("floats", Program::trace(floats)?)?;
    for y in [-2.5, 2.5, 3.7] {
        assert_eq!(then.run(0.3, y)?, now.run(0.3, y)?);
    }
    let [then, now] = then_and_now("integers", Program::trace(integers)?)?;
    assert_eq!(then.run(-1_234_568, 13)?, now.run(-1_234_568, 13)?);
    assert!(matches!(then.run(1, 0), Err(Error::DivisionByZero { .. })));
    Ok(())
}

#[test]
fn stored_array_operations_keep_their_meanings_and_their_errors() -> Outcome {
    let functions = then_and_now("arrays", Program::trace(arrays)?)?;
    let cases: [(&[i32], &[i32], bool); 6] = [
        (&[3, 1, 4, 9], &[1, 0, 3], true),
        (&[3, 1, 4, 2], &[1, 0, 3], true),
        (&[3, 1, 4, 2], &[3, 1], false),
        (&[3, 1, 4, 2], &[-1, 5], false),
        (&[3, 1, 4], &[1, 2], false),
        (&[3, 1, 4, 9], &[4], false),
    ];
    for (xs, lengths, succeeds) in cases {
        let [then, now] = functions.each_ref().map(|function| {
            let results = function.run(xs, lengths).and_then(|all| all.iter().map(Buffer::to_vec).collect());
            results.map_err(|error: Error| std::mem::discriminant(&error)) as Result<Vec<_>, _>
        });
        assert_eq!((then.is_ok(), &then), (succeeds, &now), "{xs:?} {lengths:?}");
    }
    Ok(())
}

#[test]
fn a_stored_tuning_with_every_name_still_opens_a_device() -> Outcome {
    let path = format!("{FOLDER}/parameters-1.tuning");
    let tuning = Tuning::load(&path)?;
    let text = std::fs::read_to_string(path).unwrap();
    let settings = Vec::from_iter(text.lines().skip(1).map(|line| line.split_once('=').unwrap()));
    assert_eq!(settings.len(), 41);
    for (name, value) in settings {
        assert_eq!(tuning.get(name), value.parse().ok(), "{name}");
    }
    for kind in kinds() {
        let device = Device::open(&configure(kind, &[]).tuned(&tuning))?;
        assert_eq!(device.eval((&[1; 300], [3, 100]), |m: Matrix<i32>| m.rows().sum())?.to_vec()?, [100; 3]);
    }
    Ok(())
}
