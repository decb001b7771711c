//! What kernels compute, and how the seed orders them.

use super::*;
use crate::simulate::arithmetic::Arithmetic;
use std::collections::HashSet;
use warpfold_ir::ScalarType::{F32, I32};
use warpfold_ir::kernel::{Length, Scope};
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp, ScalarType, UnaryOp};

#[test]
fn values_outlive_the_loops_and_branches_that_use_them() {
    let kernel = simulation(|k| {
        let (out, factor, total) = (k.buffer_param(U32), thread(k) + 2, k.variables(&[k.int(U32, 0)]));
        k.for_loop(-2, thread(k).cast(I32) - 3, 3, |index| {
            let rest = k.variables(&[(index + 2).cast(U32) * factor]);
            let halve = || {
                let (value, sum) = (rest.get()[0], total.get()[0]);
                total.set(&k.if_else((value & 1).eq(1), || vec![sum + value], || vec![sum ^ factor]));
                rest.set(&[value / 2]);
            };
            k.while_loop(|| rest.get()[0].ne(0), halve);
        });
        k.each_lane(|| out.store(thread(k), total.get()[0]));
    });
    let expected = |thread: u32| {
        let (factor, mut total) = (thread + 2, 0);
        for index in (0..thread.saturating_sub(1)).step_by(3) {
            let mut rest = index * factor;
            while rest != 0 {
                total = if rest & 1 == 1 { total + rest } else { total ^ factor };
                rest /= 2;
            }
        }
        total
    };
    assert_gives(&kernel, 1, 64, &[unwritten(64)], &Vec::from_iter((0..64).map(expected)));
}

#[test]
fn a_long_chain_needs_few_slots_and_no_code_for_constants() {
    let kernel = simulation(|k| k.buffer_param(U32).store(thread(k), (1..=1000).fold(thread(k), |sum, n| sum + n)));
    assert!(kernel.program.slots.private <= 2 && kernel.program.code.len() < 1010);
    assert_gives(&kernel, 1, 32, &[unwritten(32)], &Vec::from_iter(500_500..500_532));
}

#[test]
fn shuffles_stay_within_their_warp() {
    let kernel = simulation(|k| {
        let own = [thread(k)];
        let (lower, higher) = (k.shuffle_from_lower(&own, 3)[0], k.shuffle_from_higher(&own, 5)[0]);
        k.buffer_param(U32).store(thread(k), lower | (higher << 8) | (k.broadcast(&own, 9)[0] << 16));
    });
    let expected = |own: u32| {
        let (lower, higher) = (if own % 32 >= 3 { own - 3 } else { own }, if own % 32 < 27 { own + 5 } else { own });
        lower | (higher << 8) | ((own / 32 * 32 + 9) << 16)
    };
    assert_gives(&kernel, 1, 64, &[unwritten(64)], &Vec::from_iter((0..64).map(expected)));
}

#[test]
fn each_lane_can_name_its_own_source() {
    let kernel = simulation(|k| k.buffer_param(U32).store(thread(k), k.shuffle_from(&[thread(k)], thread(k) * 5)[0]));
    assert_gives(&kernel, 1, 64, &[unwritten(64)], &Vec::from_iter((0..64).map(|own| own / 32 * 32 + own * 5 % 32)));
}

#[test]
fn a_ballot_has_a_bit_for_each_lane_of_the_warp() {
    let kernel = simulation(|k| k.buffer_param(U32).store(thread(k), k.ballot((thread(k) % 3).eq(0), U32)));
    assert_gives(&kernel, 1, 64, &[unwritten(64)], &[[0x4924_9249; 32], [0x9249_2492; 32]].concat());
}

#[test]
fn peers_share_their_lowest_byte() {
    let kernel = simulation(|k| k.buffer_param(U32).store(thread(k), k.peers(k.conceal(thread(k) * 128))));
    assert_gives(&kernel, 1, 32, &[unwritten(32)], &[0x5555_5555, 0xAAAA_AAAA].repeat(16));
}

#[test]
fn a_scalar_argument_can_size_a_shared_array() {
    let kernel = simulation(|k| k.shared_sized_by(U32, k.scalar_param(U32)).store(thread(k), 0));
    let launch =
        |len: u32| kernel.run(2, 32, &[Argument::Scalar(len.into())], &mut [], 0).map_err(|report| report.kind);
    assert_eq!([launch(32), launch(31)], [Ok(()), Err(ReportKind::OutOfBounds)]);
}

#[test]
fn only_global_float_atomics_flush_subnormals() {
    let (tiny, least) = (f64::from(f32::from_bits(1)), f32::MIN_POSITIVE);
    let kernel = simulation(|k| {
        let (out, cell) = (k.buffer_param(F32), k.shared(F32, Length::Fixed(1)));
        k.when(thread(k).eq(0), || cell.store(0, 0.0));
        k.barrier(Scope::Block);
        cell.atomic_combine(BinaryOp::Add, 0, tiny);
        out.atomic_combine(BinaryOp::Add, 0, tiny);
        k.barrier(Scope::Block);
        k.when(thread(k).eq(0), || {
            out.atomic_combine(BinaryOp::Add, 1, f64::from(-1.5 * least));
            out.store(2, cell.load(0));
        });
    });
    let buffers = [words([least.to_bits(), least.to_bits(), 0])];
    assert_gives(&kernel, 1, 32, &buffers, &[least.to_bits(), (-0f32).to_bits(), 32]);
}

#[test]
fn the_seed_alone_decides_the_order() {
    let kernel = simulation(|k| {
        let ticket = k.buffer_param(U32).atomic_combine(BinaryOp::Add, 0, 1);
        k.buffer_param(U32).store(ticket, block(k) * 32 + thread(k));
    });
    let order = |seed| run(&kernel, 4, 32, &[zeros(1), unwritten(128)], seed).unwrap();
    assert_eq!(order(1), order(1));
    let orders: HashSet<_> = (0..SEEDS).map(order).collect();
    assert_eq!(orders.len() as u64, SEEDS);
    assert_eq!(orders.iter().map(|order| order[0] / 32).collect::<HashSet<_>>().len(), 4, "any block may start first");
    assert_eq!(run(&kernel, 0, 32, &[zeros(1), zeros(1)], 0), Ok(vec![0]), "an empty grid does nothing");
}

#[test]
fn a_simulation_runs_on_any_host_thread() {
    let (kernel, buffers) = (simulation(|k| k.buffer_param(U32).store(thread(k), 1)), [zeros(32)]);
    let results = std::thread::scope(|scope| scope.spawn(|| run(&kernel, 1, 32, &buffers, 0)).join());
    assert_eq!(results.unwrap(), Ok(vec![1; 32]));
}

#[test]
fn shortcuts_agree_with_the_definition_of_each_operation() {
    use BinaryOp::*;
    use CompareOp::*;
    let binary = [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr].map(ScalarOp::Binary);
    let compare = [Eq, Ne, Lt, Le, InRange].map(ScalarOp::Compare);
    let casts = ScalarType::ALL.into_iter().flat_map(|to| [ScalarOp::Cast(to), ScalarOp::Bitcast(to)]);
    let others = [ScalarOp::Select, ScalarOp::Fma, UnaryOp::Not.into(), UnaryOp::Neg.into()];
    for op in casts.chain(binary).chain(compare).chain(others) {
        for ty in ScalarType::ALL {
            let first = if op == ScalarOp::Select { ScalarType::Bool } else { ty };
            if (1..=3).all(|arity| op.result_type(&[first, ty, ty][..arity]).is_none()) {
                continue;
            }
            let top = 1 << (ty.bits() - 1);
            let edges = [0, 1, 2, 7, 33, 100, top - 1, top, top + 1, u64::MAX - 6, u64::MAX];
            for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
                let operands = [Scalar::from_bits(first, a), Scalar::from_bits(ty, b), Scalar::from_int(ty, 5)];
                let [a, b, c] = operands.map(Scalar::bits);
                assert_eq!(Arithmetic::new(op, first).apply(a, b, c), op.eval(&operands).bits(), "{op} {operands:?}");
            }
        }
    }
}
