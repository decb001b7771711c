//! Divergent branches and loops, shuffles, and linear values.

use super::harness::{buffer, kernel, on_every_machine, random, scalar, thread};
use crate::c::{print, widest_vector_element};
use crate::{Builder, Val};
use warpfold_ir::ScalarType::{Bool, F32, I8, I32, I64, U8, U64};
use warpfold_ir::kernel::Special;
use warpfold_ir::{CompareOp, Scalar, ScalarOp};

const N: usize = 256;

/// Checks a kernel that maps one `i32` to another against a Rust function.
fn check_map(build: impl for<'k> Fn(&'k Builder, Val<'k>) -> Val<'k>, expected: impl Fn(i32) -> i32) {
    on_every_machine(
        |k| {
            let (xs, ys) = (k.buffer_param(I32), k.buffer_param(I32));
            ys.store(thread(k), build(k, xs.load(thread(k))));
        },
        |compiled, lanes| {
            let (mut xs, mut ys) = (random(N, 1..100), vec![0; N]);
            compiled.run(N as u32 / lanes, &[buffer(&mut xs), buffer(&mut ys)]);
            assert_eq!(ys, xs.into_iter().map(&expected).collect::<Vec<_>>(), "with {lanes} lanes");
        },
    );
}

#[test]
fn lanes_leave_a_while_loop_one_by_one() {
    check_map(
        |k, x| {
            let (value, steps) = (k.variables(&[x]), k.variables(&[x.like(0)]));
            k.while_loop(
                || {
                    steps.set(&[steps.get()[0] + 1]);
                    value.get()[0].ne(1)
                },
                || {
                    let x = value.get()[0];
                    k.branch((x % 2).eq(0), || value.set(&[x / 2]), || value.set(&[x * 3 + 1]));
                },
            );
            steps.get()[0]
        },
        |x| {
            std::iter::successors(Some(x), |&x| (x != 1).then_some(if x % 2 == 0 { x / 2 } else { x * 3 + 1 })).count()
                as i32
        },
    );
}

#[test]
fn a_counter_that_dies_with_its_loop_stays_a_scalar() {
    fn root<'k>(k: &'k Builder, x: Val<'k>) -> Val<'k> {
        let (counter, last) = (k.variables(&[k.constant(0i64)]), k.variables(&[x.like(0)]));
        let narrow = || counter.get()[0].cast(I32);
        k.while_loop(
            || (narrow() * narrow()).le(x),
            || {
                last.set(&[narrow()]);
                counter.set(&[counter.get()[0] + 1]);
            },
        );
        last.get()[0]
    }
    check_map(root, i32::isqrt);
    let built = kernel(8, |k| {
        let xs = k.buffer_param(I32);
        xs.store(thread(k), root(k, xs.load(thread(k))));
    });
    assert_eq!(widest_vector_element(&built), 4);
}

#[test]
fn counted_loops_nest_with_any_bounds() {
    check_map(
        |k, x| {
            let total = k.variables(&[x.like(0)]);
            k.when(x.lt(70), || {
                k.for_loop(0, x, 3, |i| {
                    let inner = k.variables(&[i]);
                    k.for_unrolled(0, x.like(4), 1, 2, |j| inner.set(&[inner.get()[0] + j]));
                    k.for_loop(x, x.like(80), x % 5 + 1, |j| total.set(&[total.get()[0] + j * inner.get()[0]]));
                });
            });
            total.get()[0]
        },
        |x| {
            let inner: i32 = (x..80).step_by(x as usize % 5 + 1).sum();
            if x < 70 { (0..x).step_by(3).map(|i| (i + 6) * inner).sum() } else { 0 }
        },
    );
}

#[test]
fn a_variable_turns_varying_on_a_later_trip() {
    check_map(
        |k, x| {
            let state = k.variables(&[x.like(1), x.like(2), x.like(3), k.constant(false)]);
            k.for_loop(0, x.like(4), 1, |_| {
                let old = state.get();
                let flag = k.update_if(old[0].lt(50), &[old[3]], || vec![!old[3]])[0];
                state.set(&[old[1], old[2], x, flag]);
            });
            state.get()[0] * 2 + state.get()[3].cast(I32)
        },
        |x| x * 2 + i32::from(x >= 50),
    );
}

#[test]
fn shuffles_scan_a_vector() {
    on_every_machine(
        |k| {
            let (xs, sums, next, flags) =
                (k.buffer_param(I32), k.buffer_param(I32), k.buffer_param(I32), k.buffer_param(Bool));
            let (lane, lanes) = (k.special(Special::Thread, I64), k.special(Special::BlockSize, I64));
            let carry = k.variables(&k.zeros(&[I32]));
            k.for_loop(0, lane.like(N), lanes, |start| {
                let x = xs.load(start + lane);
                let mut sum = vec![x];
                for distance in [1, 2, 4, 8] {
                    let lower = k.shuffle_from_lower(&sum, distance)[0];
                    sum = k.update_if(lane.ge(distance), &sum, || vec![lower + sum[0]]);
                }
                let sum = carry.get()[0] + sum[0];
                carry.set(&k.broadcast(&[sum], lanes - 1));
                sums.store(start + lane, sum);
                let higher = k.shuffle_from_higher(&[x, x.lt(0)], 1);
                next.store(start + lane, k.broadcast(&higher[..1], 64)[0]);
                flags.store(start + lane, higher[1]);
            });
        },
        |compiled, lanes| {
            let (mut xs, mut sums, mut next, mut flags) = (random(N, -50..50), vec![0; N], vec![0; N], vec![false; N]);
            compiled.run(1, &[buffer(&mut xs), buffer(&mut sums), buffer(&mut next), buffer(&mut flags)]);
            for i in 0..N {
                let higher = xs[i + usize::from((i + 1) % lanes as usize != 0)];
                assert_eq!((sums[i], next[i], flags[i]), (xs[..=i].iter().sum(), higher, higher < 0), "at {i}");
            }
        },
    );
}

#[test]
fn lanes_vote_and_name_their_own_sources() {
    on_every_machine(
        |k| {
            let [xs, moved, votes] = [I32; 3].map(|ty| k.buffer_param(ty));
            let x = xs.load(thread(k));
            let fetched = k.shuffle_from(&[x, x.lt(0), x.cast(I8), x.cast(F32)], x);
            moved.store(thread(k), fetched.into_iter().fold(x.like(0), |sum, value| sum + value.cast(I32)));
            let everyone = k.ballot(k.special(Special::Block, I32).ne(1), U64);
            votes.store(thread(k), (k.ballot(x.lt(0), U64) ^ everyone).cast(I32));
        },
        |compiled, lanes| {
            let (mut xs, mut moved, mut votes) = (random(N, -50..50), vec![0; N], vec![0; N]);
            compiled.run(N as u32 / lanes, &[buffer(&mut xs), buffer(&mut moved), buffer(&mut votes)]);
            for i in 0..N {
                let (block, own) = (i / lanes as usize, xs.chunks(lanes as usize).nth(i / lanes as usize).unwrap());
                let source = own[xs[i].rem_euclid(lanes as i32) as usize];
                let bits = own.iter().rev().fold(0, |bits, &x| bits << 1 | i32::from((x < 0) != (block != 1)));
                assert_eq!((moved[i], votes[i]), (3 * source + i32::from(source < 0), bits), "at {i}");
            }
        },
    );
}

#[test]
fn linear_values_compare_and_convert_exactly_where_they_wrap() {
    use CompareOp::*;
    const OPS: [CompareOp; 5] = [Eq, Ne, Lt, Le, InRange];
    for ty in [I8, I64, U64] {
        let build = |k: &Builder| {
            let (first, bound) = (k.scalar_param(ty), k.scalar_param(ty));
            let (tests, floats, wide) = (k.buffer_param(Bool), k.buffer_param(F32), k.buffer_param(I32));
            let lane = k.special(Special::Thread, ty);
            for (direction, value) in [first + lane, first - lane].into_iter().enumerate() {
                let row = thread(k) + direction * 64;
                floats.store(row, value.cast(F32));
                wide.store(row, value.cast(I32));
                let results = OPS.into_iter().flat_map(|op| [value.with(op, bound), bound.with(op, value)]);
                results.enumerate().for_each(|(number, result)| tests.store(row + number * 128, result));
            }
        };
        assert_eq!(widest_vector_element(&kernel(8, build)), 4);
        on_every_machine(build, |compiled, lanes| {
            let near = [0, ty.signed().range().1].into_iter().flat_map(|end| (-9..10).map(move |offset| end + offset));
            for (first, bound) in near.clone().flat_map(|first| near.clone().map(move |bound| (first, bound))) {
                let (mut tests, mut floats, mut wide) = ([false; 1280], [0f32; 128], [0i32; 128]);
                let [start, bound] = [first, bound].map(|value| Scalar::from_int(ty, value));
                compiled.run(
                    1,
                    &[scalar(start), scalar(bound), buffer(&mut tests), buffer(&mut floats), buffer(&mut wide)],
                );
                for (row, offset) in
                    (0..lanes as usize).flat_map(|lane| [(lane, lane as i128), (64 + lane, -(lane as i128))])
                {
                    let value = Scalar::from_int(ty, first + offset);
                    assert_eq!(Scalar::from(floats[row]), ScalarOp::Cast(F32).eval(&[value]));
                    assert_eq!(Scalar::from(wide[row]), ScalarOp::Cast(I32).eval(&[value]));
                    let cases = OPS.into_iter().flat_map(|op| [(op, [value, bound]), (op, [bound, value])]);
                    for (number, (op, operands)) in cases.enumerate() {
                        let expected = ScalarOp::from(op).eval(&operands).is_true();
                        assert_eq!(tests[row + number * 128], expected, "{op:?} {operands:?}");
                    }
                }
            }
        });
    }
}

#[test]
fn a_kernel_that_ignores_its_lane_has_no_vector() {
    let scalar = kernel(8, |k| k.buffer_param(I64).store(k.special(Special::Block, U8), 1));
    assert_eq!(widest_vector_element(&scalar), 1);
    assert!(!print(&scalar).contains("vector_size"));
}
