//! Scans in one pass. Each block takes one big tile, by ticket, so that every tile it waits for has started.
//!
//! 1. Each warp stages its contiguous part of the tile in shared memory, with coalesced loads.
//! 2. Each thread folds its contiguous run; shuffles give it the total of the runs before it in its warp.
//! 3. Warp 0 does the same for the warps, and the block looks back for the total of the tiles before this one.
//! 4. Each thread scans its run again from its prefix, in place.
//! 5. Each warp reads its part back and runs the sinks, with coalesced stores.

pub(crate) mod filter;
mod look_back;
mod side;
mod staging;
mod tile;

use crate::scatter::{Private, Shared};
use crate::{Task, Thread};
use look_back::{LookBack, Tree};
use side::Side;
use staging::Staging;
use tile::{Layout, Tile};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Access, BlockShape, Length, Scope, Special, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, Partial};
use warpfold_plan::Unsupported;

/// The scan's histograms, if it has any, go to `private` tables.
pub(crate) fn schedule<'h>(task: &Task<'h>, private: Option<&Private<'h>>) -> Result<(), Unsupported> {
    let staging = Staging::new(task.step);
    let layout = Layout::new(task, &staging);
    let (tree, side_tree) = (Tree::declare(task), task.step.nest.side.as_ref().map(|side| Tree::of(task, side)));
    let shape = BlockShape { sizes: vec![layout.threads], resident: Some(layout.resident) };
    let kernel = task.kernel("scan", shape, |job| {
        let thread = Thread::new(job.k);
        let number = take_ticket(job, thread);
        let tile = Tile::new(job, thread, &staging, layout, number.cast(I64));
        let side = side_tree.as_ref().map(|tree| Side::new(job, thread, tree, layout.threads / WARP));
        tile.stage(side.as_ref());
        prefetch(
            task,
            job,
            &inputs(job),
            number.cast(I64) * layout.elements(),
            layout.elements(),
            layout.threads as usize,
        );
        side.iter().for_each(Side::fold_warp);
        let tables = private.map(|private| private.cleared(task, job));
        job.k.barrier(Scope::Warp);
        let of_run = tile.fold_run();
        tile.scan_run(prefix_of_run(
            job,
            thread,
            layout.threads / WARP,
            of_run,
            &LookBack::new(job, thread, &tree, number),
        ));
        job.k.barrier(Scope::Warp);
        match tables {
            None => tile.sink(|packs| job.sink(packs, Access::Plain)),
            Some(tables) => {
                tile.sink(|packs| job.store(packs, Access::Plain, || tables.iter().for_each(Shared::update)));
                job.k.barrier(Scope::Block);
                tables.iter().for_each(Shared::merge);
            }
        }
        side.iter().for_each(|side| side.finish(number));
    })?;
    // Even an empty scan has a total.
    let tiles = task.size.div_ceil(layout.elements() as i64).max(1);
    side_tree.iter().chain([&tree]).for_each(|tree| tree.allocate(task, tiles));
    kernel.launch(tiles);
    Ok(())
}

/// The block's number, in the order in which blocks start.
pub(crate) fn take_ticket<'k>(job: &Job<'_, 'k>, thread: Thread<'k>) -> Val<'k> {
    let (k, ticket) = (job.k, job.k.shared(U32, Length::Fixed(1)));
    k.when(thread.id.eq(0), || {
        let number = job.counters().atomic_combine(BinaryOp::Add, 0, 1);
        k.when(number.eq(k.special(Special::GridSize, U32) - 1), || job.counters().store_relaxed(0, 0));
        ticket.store(0, number);
    });
    k.barrier(Scope::Block);
    ticket.load(0)
}

/// The arrays that the body reads in order.
fn inputs<'k>(job: &Job<'_, 'k>) -> Vec<Array<'k>> {
    job.streams(&job.nest.body).into_iter().map(|stream| stream.1).collect()
}

/// Brings a later tile's input into the L2 cache, which keeps the memory busy while this block waits for earlier ones.
pub(crate) fn prefetch<'k>(
    task: &Task,
    job: &Job<'_, 'k>,
    arrays: &[Array<'k>],
    start: Val<'k>,
    elements: usize,
    threads: usize,
) {
    const LINE_BYTES: usize = 128;
    let (k, thread) = (job.k, Thread::new(job.k));
    let tile_bytes = elements * arrays.iter().map(|array| array.element().size()).sum::<usize>();
    let distance = task.tuning.get("scan.prefetch_bytes", 4 << 20).max(0) as usize;
    let Some(tiles @ 1..) = distance.checked_div(tile_bytes) else { return };
    let ahead = start + tiles * elements;
    k.when((ahead + elements).le(job.size), || {
        for array in arrays {
            let line = LINE_BYTES / array.element().size();
            k.for_unrolled(thread.id * line, thread.id.like(elements), threads * line, 1, |offset| {
                array.prefetch(ahead + offset.cast(I64));
            });
        }
    });
}

/// The total of all that comes before a thread's run.
fn prefix_of_run<'k>(
    job: &Job<'_, 'k>,
    thread: Thread<'k>,
    warps: u32,
    of_run: Partial<'k>,
    look_back: &LookBack<'_, '_, 'k>,
) -> Partial<'k> {
    let (k, operator, lane) = (job.k, job.operator(), thread.lane);
    let before = |inclusive: &Partial<'k>| {
        operator.only_if(lane.ge(1), &inclusive.moved(|values| k.shuffle_from_lower(values, 1)))
    };
    let of_warps = operator.shared(Length::Fixed(warps));
    let within_warp = operator.scan_lanes(lane, WARP, of_run);
    k.when(lane.eq(WARP - 1), || of_warps.store(thread.warp, &within_warp));
    let earlier_lanes = before(&within_warp);
    k.barrier(Scope::Block);
    let total = operator.make_if(thread.warp.eq(0), || {
        let within_tile = operator.scan_lanes(lane, warps, operator.make_if(lane.lt(warps), || of_warps.load(lane)));
        let earlier_warps = before(&within_tile);
        k.when(lane.lt(warps), || of_warps.store(lane, &earlier_warps));
        within_tile.moved(|values| k.broadcast(values, warps - 1))
    });
    look_back.gather(warps, &total);
    k.barrier(Scope::Block);
    let earlier_tiles = look_back.prefix();
    k.when(thread.id.eq(0), || look_back.conclude(&earlier_tiles, &total));
    operator.combine(&earlier_tiles, &operator.combine(&of_warps.load(thread.warp), &earlier_lanes))
}
