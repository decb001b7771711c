//! Each kind of report, with its lines and threads.

use super::*;
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I32, U8};
use warpfold_ir::kernel::{Access, Length, Scope, Stmt};

#[test]
fn a_race_names_both_threads_and_both_lines() {
    let [store, load] = lines();
    let kernel = simulation(|k| {
        let (data, out) = (k.buffer_param(U32), k.buffer_param(U32));
        k.when(block(k).eq(1) & thread(k).eq(5), || store.of(|| data.store(3, 1)));
        k.when(block(k).eq(2) & thread(k).eq(40), || out.store(0, load.of(|| data.load(3))));
    });
    let report = assert_reports(&kernel, 3, 64, &[zeros(4), zeros(1)], ReportKind::Race, &[&store, &load]);
    assert_eq!(culprits(&report), [(1, 5), (2, 40)]);
    let text = report.to_string();
    assert!(text.starts_with("kernel `test`: data race on element 3 of parameter 0 (u32)\n"), "{text}");
    assert!(text.contains(&format!("thread 5 of block 1 stores at {}:{}:", file!(), store.0.get())), "{text}");
}

#[test]
fn atomics_race_with_a_plain_load_but_not_with_each_other() {
    let [add, load] = lines();
    let kernel = simulation(|k| {
        let (count, out) = (k.buffer_param(U32), k.buffer_param(U32));
        add.of(|| count.atomic_combine(BinaryOp::Add, 0, 1));
        k.when(thread(k).eq(0), || out.store(0, load.of(|| count.load(0))));
    });
    assert_reports(&kernel, 1, 64, &[zeros(1), zeros(1)], ReportKind::Race, &[&add, &load]);
}

#[test]
fn a_shuffle_does_not_order_memory() {
    let [store, load] = lines();
    let kernel = simulation(|k| {
        let (out, tile) = (k.buffer_param(U32), k.shared(U32, Length::Fixed(32)));
        store.of(|| tile.store(thread(k), 1));
        let neighbour = k.shuffle_from_lower(&[thread(k)], 1)[0];
        out.store(thread(k), load.of(|| tile.load(neighbour)));
    });
    assert_reports(&kernel, 1, 32, &[zeros(32)], ReportKind::Race, &[&store, &load]);
}

#[test]
fn threads_at_different_barriers_diverge() {
    // Within a warp, and between warps.
    for split in [7, 32] {
        let [first, second] = lines();
        let kernel = simulation(|k| {
            k.buffer_param(U32);
            let early = || first.of(|| k.barrier(Scope::Block));
            k.branch(thread(k).lt(split), early, || second.of(|| k.barrier(Scope::Block)));
        });
        let report = assert_reports(&kernel, 1, 64, &[zeros(1)], ReportKind::Divergence, &[&first, &second]);
        assert!(matches!(culprits(&report)[..], [(0, low), (0, high)] if low < split && high >= split), "{report}");
    }
}

#[test]
fn a_thread_may_not_exit_while_others_wait() {
    let [wait] = lines();
    let barrier = simulation(|k| {
        k.buffer_param(U32);
        k.when(thread(k).lt(32), || wait.of(|| k.barrier(Scope::Block)));
    });
    assert_reports(&barrier, 1, 64, &[zeros(1)], ReportKind::Divergence, &[&wait]);
    let shuffle = simulation(|k| {
        let out = k.buffer_param(U32);
        k.when(thread(k).ne(9), || out.store(thread(k), wait.of(|| k.broadcast(&[thread(k)], 0))[0]));
    });
    let report = assert_reports(&shuffle, 1, 32, &[zeros(32)], ReportKind::Divergence, &[&wait]);
    assert!(report.to_string().contains("thread 9 of block 0 exits"), "{report}");
}

#[test]
fn a_broadcast_names_one_lane() {
    let [shuffle] = lines();
    let kernel = simulation(|k| {
        k.buffer_param(U32).store(thread(k), shuffle.of(|| k.broadcast(&[thread(k)], thread(k) / 16))[0]);
    });
    let report = assert_reports(&kernel, 1, 32, &[zeros(32)], ReportKind::Divergence, &[&shuffle, &shuffle]);
    assert_eq!(culprits(&report), [(0, 0), (0, 16)]);
}

#[test]
fn waiting_for_a_block_that_is_not_resident_is_deadlock() {
    let [poll] = lines();
    let kernel = simulation(|k| {
        let arrived = k.buffer_param(U32);
        k.when(thread(k).eq(3), || {
            arrived.atomic_combine(BinaryOp::Add, 0, 1);
            k.while_loop(|| poll.of(|| arrived.load_relaxed(0)).lt(100), || k.pause());
        });
    });
    let report = assert_reports(&kernel, 100, 32, &[zeros(1)], ReportKind::Deadlock, &[&poll]);
    assert_eq!(report.parties[0].thread, 3);
}

#[test]
fn warps_that_spin_together_can_deadlock_too() {
    let kernel = simulation(|k| {
        let flag = k.buffer_param(U32);
        let is_clear = || k.broadcast(&[flag.load_relaxed(0)], 0)[0].eq(0);
        k.while_loop(is_clear, || k.when((thread(k) % 32).eq(0), || k.pause()));
    });
    assert_eq!(run(&kernel, 8, 256, &[zeros(1)], 0).map_err(|report| report.kind), Err(ReportKind::Deadlock));
}

#[test]
fn unwritten_memory_is_not_read() {
    let [read] = lines();
    let global = simulation(|k| {
        let input = k.buffer_param(U32);
        k.buffer_param(U32).store(thread(k), read.of(|| input.load(thread(k))));
    });
    let mut all_but_a_byte = unwritten(32);
    all_but_a_byte.write(0, &[0; 127]);
    let report = assert_reports(&global, 1, 32, &[all_but_a_byte, zeros(32)], ReportKind::Unwritten, &[&read]);
    assert_eq!(culprits(&report), [(0, 31)]);

    // A block does not inherit what another left in shared memory.
    let shared = simulation(|k| {
        let (_, count) = (k.buffer_param(U32), k.shared(U32, Length::Fixed(1)));
        k.when(thread(k).eq(0) & block(k).ne(17), || count.store(0, 0));
        k.barrier(Scope::Block);
        read.of(|| count.atomic_combine(BinaryOp::Add, 0, 1));
    });
    let report = assert_reports(&shared, 40, 32, &[zeros(1)], ReportKind::Unwritten, &[&read]);
    assert_eq!(report.parties[0].block, 17);
}

#[test]
fn the_host_reads_only_written_bytes_in_bounds() {
    let mut memory = Memory::new(8);
    memory.write(2, &[1, 2, 3]);
    let mut bytes = [0; 3];
    assert_eq!((memory.read(2, &mut bytes), bytes), (Ok(()), [1, 2, 3]));
    let kinds = [3, 6, usize::MAX].map(|offset| memory.read(offset, &mut bytes).unwrap_err().kind);
    assert_eq!(kinds, [ReportKind::Unwritten, ReportKind::OutOfBounds, ReportKind::OutOfBounds]);
}

#[test]
fn indices_stay_in_bounds_except_for_prefetches() {
    for (shift, culprit) in [(-1, 0), (1, 63)] {
        let [store] = lines();
        let kernel = simulation(|k| {
            let (out, tile) = (k.buffer_param(U32), k.shared(U8, Length::PerWarp(32)));
            out.prefetch(thread(k) + 1000);
            store.of(|| tile.store(thread(k).cast(I32) + shift, 0));
        });
        let report = assert_reports(&kernel, 1, 64, &[zeros(1)], ReportKind::OutOfBounds, &[&store]);
        assert_eq!(culprits(&report), [(0, culprit)]);
    }
}

#[test]
fn a_pack_is_aligned_and_wholly_in_bounds() {
    for (index, kind) in [(2, ReportKind::BadPack), (4, ReportKind::OutOfBounds)] {
        let [store] = lines();
        let kernel = simulation(|k| {
            let out = k.buffer_param(U32);
            k.when(thread(k).eq(1), || store.of(|| out.store_pack(index, &[thread(k); 4], Access::Plain)));
        });
        assert_eq!(culprits(&assert_reports(&kernel, 1, 32, &[zeros(7)], kind, &[&store])), [(0, 1)]);
    }
}

#[test]
fn a_pack_is_a_power_of_two_and_not_too_wide() {
    for count in [3, 8] {
        let [store] = lines();
        let k = Builder::new("test", BlockShape { sizes: vec![32], resident: None });
        store.of(|| k.buffer_param(U32).store(0, 0));
        // The builder would split such a pack.
        let mut kernel = k.finish();
        let Some(Stmt::Store { values, .. }) = kernel.body.last_mut() else { panic!("the kernel ends with its store") };
        *values = vec![values[0]; count];
        assert_reports(&Simulation::new(&kernel), 1, 32, &[zeros(8)], ReportKind::BadPack, &[&store]);
    }
}

#[test]
fn a_step_does_not_wrap() {
    let [store] = lines();
    let kernel = simulation(|k| {
        let out = k.buffer_param(U32);
        k.for_loop(0, k.int(U8, 250), 100, |_| store.of(|| out.store(thread(k), 0)));
    });
    assert_reports(&kernel, 1, 32, &[zeros(32)], ReportKind::BadStep, &[&store]);
}

#[test]
fn a_launch_fits_its_kernel_and_shares_only_immutable_buffers() {
    let kernel = simulation(|k| {
        let [left, right, out] = [U32; 3].map(|ty| k.buffer_param(ty));
        out.store(thread(k), left.load(0) + right.load(0));
    });
    let launch = |block, buffers: &[usize]| {
        let arguments: Vec<_> = buffers.iter().copied().map(Argument::Buffer).collect();
        kernel.run(1, block, &arguments, &mut [&mut zeros(32), &mut zeros(32)], 0).map_err(|report| report.kind)
    };
    assert_eq!(launch(32, &[0, 0, 1]), Ok(()));
    assert_eq!(launch(32, &[0, 1, 1]), Err(ReportKind::Aliased));
    for (block, buffers) in [(33, &[0, 0, 1][..]), (96, &[0, 0, 1]), (32, &[0, 1]), (32, &[0, 0, 2])] {
        assert_eq!(launch(block, buffers), Err(ReportKind::BadLaunch));
    }
}
