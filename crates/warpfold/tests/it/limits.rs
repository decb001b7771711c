//! Very large programs work, and those past a limit are refused.

use crate::trial::Trial;
use crate::{Outcome, devices};
use std::array::from_fn;
use warpfold::{Error, prelude::*};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, words: &str) {
    let error = outcome.err().expect("it is refused");
    assert!(error.to_string().contains(words) && error.location().unwrap().file() == file!(), "{error}");
}

#[test]
fn a_chain_of_ten_thousand_operations() {
    let chain = Trial::new(|xs: Vector<u32>| xs.map(|x| (0..5000).fold(x, |y, k| (y + k) ^ x)));
    let expected = [3, 77].map(|x| (0..5000).fold(x, |y: u32, k| y.wrapping_add(k) ^ x));
    assert_eq!(chain.agree((), |f| f.run(&[3, 77])?.to_vec()), expected);
}

#[test]
fn a_sum_of_thousands_of_arguments() {
    let sum = Trial::new(|all: [Vector<i32>; 2000]| all.into_iter().reduce(|sum, xs| sum + xs).unwrap());
    let all: [[i32; 2]; 2000] = from_fn(|k| [k as i32, 1]);
    assert_eq!(sum.agree((), |f| f.run(all.each_ref())?.to_vec()), [1_999_000, 2000]);
}

macro_rules! wide {
    ($($field:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Element)]
        struct Wide { $($field: i32),* }

        fn numbered(mut number: i32, step: i32) -> Wide {
            Wide { $($field: { number += step; number }),* }
        }

        fn add(left: WideExp, right: WideExp) -> WideExp {
            WideExp { $($field: left.$field + right.$field),* }
        }
    };
}

wide! {
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
    d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9
    g0 g1 g2 g3 g4 g5 g6 g7 g8 g9 h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 i0 i1 i2 i3 i4 i5 i6 i7 i8 i9
    j0 j1 j2 j3 j4 j5 j6 j7 j8 j9 k0 k1 k2 k3 k4 k5 k6 k7 k8 k9 l0 l1 l2 l3 l4 l5 l6 l7 l8 l9
    m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 n0 n1 n2 n3 n4 n5 n6 n7 n8 n9 o0 o1 o2 o3 o4 o5 o6 o7 o8 o9
    p0 p1 p2 p3 p4 p5 p6 p7 p8 p9 q0 q1 q2 q3 q4 q5 q6 q7 q8 q9 r0 r1 r2 r3 r4 r5 r6 r7 r8 r9
    s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 t0 t1 t2 t3 t4 t5 t6 t7 t8 t9
}

#[test]
fn a_struct_of_two_hundred_fields() {
    let total = Trial::new(|xs: Vector<Wide>| xs.reduce1(add));
    let xs: Vec<_> = (0..70).map(|start| numbered(start, 1)).collect();
    assert_eq!(total.agree((), |f| f.run(&xs)), numbered(69 * 35, 70));
}

fn nest(depth: u32, xs: Vector<i32>, x: Val<i32>) -> Val<i32> {
    match depth % 3 {
        _ if depth == 0 => x,
        0 => xs.map(|y| nest(depth - 1, xs, x + y)).sum(),
        1 => for_loop(xs.len(), x, |_, x| nest(depth - 1, xs, x + 1)),
        _ => cond(x.gt(0), || nest(depth - 1, xs, x), || x),
    }
}

#[test]
fn closures_nest_sixty_deep() {
    let deep = Trial::new(|xs: Vector<i32>| nest(60, xs, val(0)));
    assert_eq!(deep.agree((), |f| f.run(&[2])), 60);
}

#[test]
#[expect(clippy::infinite_iter, reason = "the limit ends it")]
fn a_loop_that_never_stops_tracing_is_refused() -> Outcome {
    let endless = Program::trace(|xs: Vector<i32>| xs.map(|x| std::iter::repeat(x).fold(x, |y, x| y + x)));
    assert_refused(endless, "longer than 4194304 operations");
    assert_eq!(Device::interpreter()?.eval(2, |x: Val<i32>| x + 1)?, 3);
    Ok(())
}

#[test]
fn what_is_too_wide_is_refused() {
    assert_refused(Program::trace(|xs: Vector<i32>| xs.map(|x| [x; 2001])), "2001 fields, and 2000 are the most");
    for gpu in devices().iter().filter(|device| device.name() != "cpu") {
        let read_all = |xs: Vector<i32>| {
            let tables: Vec<_> = (0..4100).map(|k| Vector::constant(&[k, 1])).collect();
            xs.map(|x| tables.iter().fold(x, |sum, table| sum + table.get(x)))
        };
        assert_refused(gpu.compile(read_all), "a GPU allows 4095");
    }
}

#[test]
fn a_long_closure_stores_none_of_its_maps_that_are_read_once() -> Outcome {
    let device = Device::open(&warpfold::Config::new(warpfold::DeviceKind::Simulator))?;
    let sums = |xs: Vector<i32>| xs.map(|x| (0..520).fold(x, |x, k| xs.map(|y| y ^ (x + k)).sum()));
    let step = |x: i32, k| (5 ^ x.wrapping_add(k)).wrapping_add(9 ^ x.wrapping_add(k));
    assert_eq!(device.eval(&[5, 9], sums)?.to_vec()?, [5, 9].map(|x| (0..520).fold(x, step)));
    assert!(device.statistics().peak_bytes < 100, "{:?}", device.statistics());
    Ok(())
}
