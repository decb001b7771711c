//! Asynchronous copies, which land at some time between their start and their wait.

use super::*;
use warpfold_ir::kernel::{Length, Scope};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    NoWait,
    WaitAfterBarrier,
}

/// Each thread copies a pack over an older one, and gives the first word of its neighbour's.
fn exchange(fault: Fault, [copy, load]: &[Line; 2]) -> Simulation {
    simulation(|k| {
        let (data, out, tile) = (k.buffer_param(U32), k.buffer_param(U32), k.shared(U32, Length::Fixed(256)));
        tile.store(thread(k) * 4, 7);
        copy.of(|| tile.copy_async(thread(k) * 4, data, thread(k) * 4, 4));
        k.when(k.constant(fault == Fault::None), || k.await_copies());
        k.barrier(Scope::Block);
        if fault == Fault::WaitAfterBarrier {
            k.await_copies();
        }
        out.store(thread(k), load.of(|| tile.load((thread(k) ^ 32) * 4)));
    })
}

#[test]
fn a_copy_is_seen_after_its_wait_and_a_barrier() {
    let expected: Vec<_> = (0..64).map(|thread| (thread ^ 32) * 4).collect();
    assert_gives(&exchange(Fault::None, &lines()), 1, 64, &[words(0..256), unwritten(64)], &expected);
}

#[test]
fn a_copy_that_is_not_awaited_leaves_nothing_to_read() {
    let sites = lines();
    let kernel = exchange(Fault::NoWait, &sites);
    assert_reports(&kernel, 1, 64, &[words(0..256), unwritten(64)], ReportKind::Unwritten, &[&sites[1]]);
}

#[test]
fn a_barrier_before_the_wait_orders_nothing() {
    let kernel = exchange(Fault::WaitAfterBarrier, &lines());
    for seed in 0..SEEDS {
        let report = run(&kernel, 1, 64, &[words(0..256), unwritten(64)], seed).unwrap_err();
        assert!(matches!(report.kind, ReportKind::Race | ReportKind::Unwritten), "seed {seed}: {report}");
    }
}
