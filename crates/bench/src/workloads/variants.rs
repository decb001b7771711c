//! Six workloads with other elements, odd sizes and unaligned slices, as shares of their usual bandwidth.

use super::Workload;
use crate::measure::{Bench, Outcome};
use serde_json::json;
use std::array::from_fn;
use warpfold::prelude::*;

pub const PROBES: &[Workload] = &[
    ("variants_saxpy", |bench| variants(bench, Job::Saxpy)),
    ("variants_dot", |bench| variants(bench, Job::Dot)),
    ("variants_scan", |bench| variants(bench, Job::Scan)),
    ("variants_filter", |bench| variants(bench, Job::Filter)),
    ("variants_stencil", |bench| variants(bench, Job::Stencil)),
    ("variants_transpose", |bench| variants(bench, Job::Transpose)),
];

#[derive(Clone, Copy)]
enum Job {
    Saxpy,
    Dot,
    Scan,
    Filter,
    Stencil,
    Transpose,
}

#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Whole,
    Odd,
    /// Without the first element of each axis.
    Slice,
}

/// A struct is stored and compiled as the tuple of its fields.
trait Sample: Element + PartialEq {
    const BYTES: usize;

    fn of(number: Val<i32>) -> Exp<Self>;
    fn add(a: Exp<Self>, b: Exp<Self>) -> Exp<Self>;
    fn mul(a: Exp<Self>, b: Exp<Self>) -> Exp<Self>;
    fn is_kept(a: Exp<Self>) -> Val<bool>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Sample for $number {
            const BYTES: usize = size_of::<Self>();

            fn of(number: Val<i32>) -> Val<Self> {
                number.cast()
            }

            fn add(a: Val<Self>, b: Val<Self>) -> Val<Self> {
                a + b
            }

            fn mul(a: Val<Self>, b: Val<Self>) -> Val<Self> {
                a * b
            }

            fn is_kept(a: Val<Self>) -> Val<bool> {
                a.ne(Self::default())
            }
        }
    )*};
}

numbers!(u8, f32, f64);

impl<A: Sample, B: Sample, C: Sample> Sample for (A, B, C) {
    const BYTES: usize = A::BYTES + B::BYTES + C::BYTES;

    fn of(number: Val<i32>) -> Exp<Self> {
        (A::of(number), B::of(-number), C::of(2 * number))
    }

    fn add(a: Exp<Self>, b: Exp<Self>) -> Exp<Self> {
        (A::add(a.0, b.0), B::add(a.1, b.1), C::add(a.2, b.2))
    }

    fn mul(a: Exp<Self>, b: Exp<Self>) -> Exp<Self> {
        (A::mul(a.0, b.0), B::mul(a.1, b.1), C::mul(a.2, b.2))
    }

    fn is_kept(a: Exp<Self>) -> Val<bool> {
        A::is_kept(a.0)
    }
}

fn variants(bench: &Bench, job: Job) -> Outcome {
    bench.report(|device| {
        let usual = bandwidth::<f32>(bench, device, job, Cut::Whole)?;
        let share = |bandwidth: Outcome<f64>| bandwidth.map(|bandwidth| (100.0 * bandwidth / usual).round());
        Ok(json!({
            "usual_gb_per_s": usual.round(),
            "f64": share(bandwidth::<f64>(bench, device, job, Cut::Whole))?,
            "u8": share(bandwidth::<u8>(bench, device, job, Cut::Whole))?,
            "struct": share(bandwidth::<(f32, f32, f32)>(bench, device, job, Cut::Whole))?,
            "mixed_struct": share(bandwidth::<(f32, f64, u8)>(bench, device, job, Cut::Whole))?,
            "odd": share(bandwidth::<f32>(bench, device, job, Cut::Odd))?,
            "slice": share(bandwidth::<f32>(bench, device, job, Cut::Slice))?,
        }))
    })
}

/// In GB/s, counting each input and output once.
fn bandwidth<T: Sample>(bench: &Bench, device: &Device, job: Job, cut: Cut) -> Outcome<f64> {
    let star = |grid: Matrix<T>, _| {
        let offsets = [[-1, 0], [0, -1], [0, 1], [1, 0]];
        grid.stencil(Boundary::Clamp, |at| offsets.iter().fold(at.centre(), |sum, &by| T::add(sum, at.get(by))))
    };
    let saxpy = |xs: Vector<T>, ys| xs.zip::<T>(ys).map(|(x, y)| T::add(T::mul(T::of(val(3)), x), y));
    let dot = |xs: Vector<T>, ys| {
        Vector::<T>::fill(1, xs.zip::<T>(ys).map(|(x, y)| T::mul(x, y)).reduce(T::of(val(0)), T::add))
    };
    let (passes, rate) = match job {
        Job::Saxpy => (3.0, rate::<T, 1>(bench, device, cut, &saxpy)),
        Job::Dot => (2.0, rate::<T, 1>(bench, device, cut, &dot)),
        Job::Scan => (2.0, rate::<T, 1>(bench, device, cut, &|xs, _| xs.scan(T::add))),
        Job::Filter => (1.5, rate::<T, 1>(bench, device, cut, &|xs, _| xs.filter(T::is_kept))),
        Job::Stencil => (2.0, rate::<T, 2>(bench, device, cut, &star)),
        Job::Transpose => (2.0, rate::<T, 2>(bench, device, cut, &|grid, _| grid.transpose())),
    };
    Ok(passes * T::BYTES as f64 * rate?)
}

/// Elements in a nanosecond, on arrays of about the usual bytes. Smaller ones must give the interpreter's answer.
fn rate<T: Sample, const D: usize>(
    bench: &Bench,
    device: &Device,
    cut: Cut,
    program: &dyn Fn(Tensor<T, D>, Tensor<T, D>) -> Tensor<T, D>,
) -> Outcome<f64> {
    let prepare = |device: &Device, len: usize| -> Outcome<_> {
        let columns = 1 << len.ilog2().div_ceil(D as u32);
        let odd = usize::from(cut == Cut::Odd);
        let shape: [i64; D] = from_fn(|axis| (if axis + 1 == D { columns } else { len / columns } - odd) as i64);
        let make = device.compile(|shape: Exp<[i64; D]>, seed: Val<u32>| noise::<T, D>(shape, seed))?;
        let function = device.compile(|a: Tensor<T, D>, b: Tensor<T, D>, skipped: Val<i64>| {
            let slice = |all: Tensor<T, D>| (0..D).fold(all, |rest, axis| rest.skip_axis(axis, skipped));
            if cut == Cut::Slice { program(slice(a), slice(b)) } else { program(a, b) }
        })?;
        Ok((function, make.run(shape, 1)?, make.run(shape, 2)?))
    };
    let small = |device: &Device| -> Outcome<_> {
        let (function, a, b) = prepare(device, 1 << 13)?;
        Ok(function.run(&a, &b, 1)?.to_vec()?)
    };
    if small(device)? != small(&Device::interpreter()?)? {
        return Err(format!("wrong on elements of {}", std::any::type_name::<T>()).into());
    }
    let (function, a, b) = prepare(device, 1 << (bench.len(28) * 4 / T::BYTES).ilog2())?;
    Ok(a.len() as f64 / 1e6 / bench.median_ms(device, || function.run(&a, &b, 1))?)
}

/// Half are zeros, and the rest as often 1 as -1, so that sums are exact.
fn noise<T: Sample, const D: usize>(shape: Exp<[i64; D]>, seed: Val<u32>) -> Tensor<T, D> {
    let len = shape.into_iter().fold(val(1), |len, extent| len * extent);
    let bits = Vector::<u32>::generate(len, |position| {
        let x = (position.cast::<u32>() + seed * 0x9E37_79B9) * 0x85EB_CA6B;
        ((x ^ x >> 15) * 0xC2B2_AE35) >> 30
    });
    bits.map(|bits| T::of((bits & 1).cast::<i32>() - (bits >> 1).cast::<i32>())).reshape(shape)
}
