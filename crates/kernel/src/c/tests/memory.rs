//! Loads, stores and atomics, with and without masks.

use super::harness::{buffer, on_every_machine, pack, random, scalar, thread, unpack};
use warpfold_ir::ScalarType::{Bool, F32, I16, I32, I64, U8, U32};
use warpfold_ir::kernel::{Access, Length, Scope, Special};
use warpfold_ir::{BinaryOp, Scalar};

const N: usize = 256;

#[test]
fn strided_accesses_stop_at_the_mask() {
    const LEN: usize = 101;
    const STRIDES: [i64; 5] = [1, -1, 2, -3, 0];
    on_every_machine(
        |k| {
            let (three, len) = (k.scalar_param(I64), k.scalar_param(I64));
            let (xs, loaded, stored) = (k.buffer_param(I16), k.buffer_param(I16), k.buffer_param(I16));
            let i = thread(k);
            k.when(i.lt(len), || {
                for (row, stride) in STRIDES.into_iter().enumerate() {
                    let index = if stride == -3 { -(i * three) } else { i * stride } + 3 * LEN;
                    loaded.store(i + row * N, xs.load(index));
                    stored.store(index + row * 6 * LEN, i.cast(I16));
                }
            });
        },
        |compiled, lanes| {
            let mut xs: Vec<i16> = (0..6 * LEN as i16).collect();
            let (mut loaded, mut stored) = (vec![-1i16; 5 * N], vec![-1i16; 30 * LEN]);
            let mut expected = (loaded.clone(), stored.clone());
            for (row, i) in (0..5).flat_map(|row| (0..LEN).map(move |i| (row, i))) {
                let index = (i as i64 * STRIDES[row] + 3 * LEN as i64) as usize;
                (expected.0[i + row * N], expected.1[index + row * 6 * LEN]) = (xs[index], i as i16);
            }
            let arguments =
                [scalar(3i64), scalar(LEN as i64), buffer(&mut xs), buffer(&mut loaded), buffer(&mut stored)];
            compiled.run(N as u32 / lanes, &arguments);
            assert_eq!((loaded, stored), expected, "with {lanes} lanes");
        },
    );
}

#[test]
fn a_ragged_mask_guards_neighbours_of_every_size() {
    for (ty, backwards) in [(Bool, false), (U8, true), (F32, true), (I64, false)] {
        on_every_machine(
            |k| {
                let (chosen, xs, ys) = (k.buffer_param(Bool), k.buffer_param(ty), k.buffer_param(ty));
                let index = if backwards { -thread(k) + (N - 1) } else { thread(k) };
                k.when(chosen.load(index), || ys.store(index, xs.load(index)));
            },
            |compiled, lanes| {
                let mut chosen: Vec<_> = random(N, 0..3).into_iter().map(|x| x > 0).collect();
                let xs: Vec<_> = random(N, 1..100).into_iter().map(|x| Scalar::from_int(ty, x.into())).collect();
                let mut ys = pack(ty, &[Scalar::zero(ty); N]);
                compiled.run(N as u32 / lanes, &[buffer(&mut chosen), buffer(&mut pack(ty, &xs)), buffer(&mut ys)]);
                (0..N).for_each(|i| assert_eq!(unpack(ty, &ys, i), if chosen[i] { xs[i] } else { Scalar::zero(ty) }));
            },
        );
    }
}

#[test]
fn a_narrow_index_wraps_between_lanes() {
    on_every_machine(
        |k| {
            let (xs, ys) = (k.buffer_param(I32), k.buffer_param(I32));
            let i = thread(k).cast(U8);
            ys.store(i + 3, xs.load(-i) + xs.load(i + 5));
        },
        |compiled, lanes| {
            let (mut xs, mut ys) = (random(N, 0..1000), vec![0; N]);
            compiled.run(N as u32 / lanes, &[buffer(&mut xs), buffer(&mut ys)]);
            (0..N).for_each(|i| assert_eq!(ys[(i + 3) % N], xs[(N - i) % N] + xs[(i + 5) % N]));
        },
    );
}

#[test]
fn a_histogram_and_a_gather_skip_wild_indices() {
    on_every_machine(
        |k| {
            let (keys, table, counts, found) =
                (k.buffer_param(I32), k.buffer_param(I32), k.buffer_param(I32), k.buffer_param(I32));
            let key = keys.load(thread(k));
            let value = k.update_if(key.cast(U32).lt(16), &[key], || {
                k.each_lane(|| counts.store(key, counts.load(key) + 1));
                vec![table.load(key)]
            });
            found.store_pack(thread(k), &value, Access::Streaming);
        },
        |compiled, lanes| {
            let wild = |key: i32| if key < 0 { key << 29 } else { key };
            let mut keys: Vec<_> = random(N, -2..16).into_iter().map(wild).collect();
            keys[..32].fill(i32::MAX);
            keys[32..64].fill(7);
            let (mut table, mut counts, mut found) = (random(16, 0..1000), vec![0; 16], vec![0; N + 16]);
            for skew in [0, 1].map(|skew| found.as_ptr().align_offset(64) + skew) {
                counts.fill(0);
                let found = &mut found[skew..];
                compiled.run(
                    N as u32 / lanes,
                    &[buffer(&mut keys), buffer(&mut table), buffer(&mut counts), buffer(found)],
                );
                (0..N).for_each(|i| assert_eq!(found[i], *table.get(keys[i] as usize).unwrap_or(&keys[i])));
                (0..16).for_each(|bin| {
                    assert_eq!(counts[bin], keys.iter().filter(|&&key| key == bin as i32).count() as i32)
                });
            }
        },
    );
}

#[test]
fn atomics_run_once_for_each_active_lane_unless_they_are_uniform() {
    use BinaryOp::*;
    on_every_machine(
        |k| {
            let (xs, cells, sum, tickets) =
                (k.buffer_param(I32), k.buffer_param(I32), k.buffer_param(F32), k.buffer_param(I32));
            let x = xs.load(thread(k));
            cells.atomic_combine(Add, 6, 1);
            k.each_lane(|| cells.store(7, cells.load(7) + 1));
            k.when(x.ne(0), || {
                tickets.store(thread(k), cells.atomic_combine(Add, 0, x));
                for (cell, op) in [(1, Min), (2, Max), (3, And), (4, Or), (5, Xor)] {
                    cells.atomic_combine(op, cell, x);
                }
                sum.atomic_combine(Add, 0, x.cast(F32));
                k.each_lane(|| {
                    k.while_loop(|| cells.compare_exchange(8, 0, 1).ne(0), || k.pause());
                    k.fence(Scope::Grid);
                    cells.store_relaxed(9, cells.load_relaxed(9) + x);
                    k.fence(Scope::Grid);
                    cells.exchange(8, 0);
                });
            });
        },
        |compiled, lanes| {
            let (mut xs, mut cells, mut sum, mut tickets) = (random(N, -3..5), [0; 10], [0f32], vec![0; N]);
            cells[3] = -1;
            compiled
                .run(N as u32 / lanes, &[buffer(&mut xs), buffer(&mut cells), buffer(&mut sum), buffer(&mut tickets)]);
            let (total, xor, blocks) = (xs.iter().sum(), xs.iter().fold(0, |a, b| a ^ b), (N as u32 / lanes) as i32);
            assert_eq!((cells, sum), ([total, -3, 4, 0, -1, xor, blocks, blocks, 0, total], [total as f32]));
            (0..N).for_each(|i| assert_eq!(tickets[i], if xs[i] == 0 { 0 } else { xs[..i].iter().sum() }));
        },
    );
}

#[test]
fn shared_arrays_do_not_overlap() {
    on_every_machine(
        |k| {
            let (len, out) = (k.scalar_param(U32), k.buffer_param(I32));
            let arrays =
                [k.shared_sized_by(I32, len), k.shared(I32, Length::Fixed(100)), k.shared(I32, Length::PerWarp(100))];
            let (lane, lanes) = (k.special(Special::Thread, U32), k.special(Special::BlockSize, U32));
            k.for_loop(lane, len, lanes, |i| (0..3).for_each(|n| arrays[n].store(i, (i << (8 * n)).cast(I32))));
            k.barrier(Scope::Block);
            k.for_loop(lane, len, lanes, |i| {
                out.prefetch(i * 1000);
                out.store(i, arrays[0].load(i) + arrays[1].load_relaxed(i) + arrays[2].load(i));
            });
        },
        |compiled, _| {
            let mut out = [0; 100];
            compiled.run(1, &[scalar(99u32), buffer(&mut out)]);
            assert_eq!(out, std::array::from_fn(|i| i as i32 % 99 * 0x10101));
        },
    );
}
