//! Holds each row in the registers of a team of lanes or of a block, so that it is read once for all its stages.

use super::Outcome;
use super::gang::Gang;
use super::packs::Packing;
use super::passes::{Passes, Stage};
use super::registers::Row;
use crate::lines::team::team_for;
use crate::{MAX_GRID, Task, Thread};
use warpfold_ir::BinaryOp::Or;
use warpfold_ir::CompareOp::Eq;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::UnaryOp;
use warpfold_ir::kernel::{BlockShape, Length, Special, WARP};
use warpfold_plan::HostVal;

/// The cost that all the copies of a row's passes may have together; more only slows the compiler.
const UNROLLED_COST: usize = 3200;
/// The threads in a block of teams.
const TEAMS_BLOCK: u32 = 128;

/// One size of version: each thread has room for `items`, and a block has `threads` at most.
#[derive(Clone, Copy)]
struct Capacity {
    name: &'static str,
    items: usize,
    threads: u32,
    /// Whether each row is sure to need a block.
    is_long: bool,
}

pub(super) fn schedule<'h>(task: &Task<'h>, passes: &Passes<'h>, general: &dyn Fn() -> Outcome) -> Outcome {
    let Task { step, host, tuning, limits, .. } = *task;
    let shared: usize = passes.shared.iter().map(|&array| step.types.element(array).size()).sum();
    let capacity = |name, bytes: usize, threads: usize, is_long| {
        let items = 1 << (bytes / passes.bytes.max(4)).min(UNROLLED_COST / passes.cost).max(1).ilog2();
        let room = limits.shared_bytes_per_block as usize * 3 / 4 / ((items + passes.pack.min(items)) * shared).max(1);
        Capacity { name, items, threads: (threads.min(room).min(1024) as u32 / WARP).max(1) * WARP, is_long }
    };
    if passes.bytes > tuning.get("rows.widest", 256).clamp(0, 1024) as usize {
        return general();
    }
    let (bytes, threads) = (tuning.count("rows.held_bytes", 64), tuning.count("rows.held_block", 1024));
    let small = capacity("held_rows", bytes, threads, false);
    let large = capacity("held_long_rows", 2 * bytes, threads, true);

    let on_host = |value| step.input(value).and_then(|input| host.input(input));
    let known = |value| on_host(value).expect("it is on the host");
    let tokens = passes.stages.iter().filter_map(|stage| on_host(stage.nest.token));
    let mut fits = tokens.fold(task.size.le(MAX_GRID), |fits, token| fits & token);
    for stack in &step.nest.stacks {
        let makes = |stage: &&Stage| stage.nest.stores.iter().any(|store| store.result == stack.array);
        let maker = passes.stages.iter().find(makes).expect("a stage makes it");
        fits = fits & known(maker.nest.extents[0]).with(Eq, known(stack.len));
    }
    let lens = || passes.stages.iter().map(|stage| known(stage.nest.extents[0]));
    let widths = passes.stages.iter().flat_map(Stage::streams).filter_map(|load| load.shape[1..].last().copied());
    let all = lens().chain(widths.map(known)).reduce(|all, len| all.with(Or, len)).expect("there is a stage");
    let pack = passes.pack.min(small.items);
    let is_aligned = (all & (pack as i64 - 1)).le(0);
    let longest = lens().reduce(HostVal::max).expect("there is a stage");

    let holds = |capacity: Capacity| longest.le(capacity.items as i64 * i64::from(capacity.threads));
    let version = |capacity: Capacity| {
        // A skewed row may reach into one pack more.
        let launch = |is_skewed| {
            let (extra, slots) = if is_skewed { (1, longest + (pack as i64 - 1)) } else { (0, longest) };
            launch(task, passes, slots, capacity, Packing { pack, packs: capacity.items / pack + extra, is_skewed })
        };
        if pack == 1 { launch(false) } else { host.branch(is_aligned, || launch(false), || launch(true)) }
    };
    let held = || host.branch(holds(small), || version(small), || version(large));
    host.branch(fits & holds(large).with(Or, holds(small)), held, general)
}

fn launch<'h>(
    task: &Task<'h>,
    passes: &Passes<'h>,
    slots: HostVal<'h>,
    capacity: Capacity,
    packing: Packing,
) -> Outcome {
    let Capacity { name, threads, is_long, .. } = capacity;
    let (items, warp) = (packing.pack * packing.packs, i64::from(WARP));
    // Rows that would leave the device idle take more warps than they need, which shortens each thread's work.
    let idle = task.tuning.get("rows.idle_warps", 16 * i64::from(task.limits.multiprocessors));
    let offered = (task.host.constant(idle) / task.size.max(1)).min(i64::from(threads / WARP));
    let warps = slots.div_ceil(warp * items as i64).max(offered.min(slots.div_ceil(warp * packing.pack as i64)));
    let each = task.tuned("rows.lane_items", items as i64);
    // It takes a few lanes' packs to fill whole sectors of memory.
    let least = slots.le(2 * packing.pack as i64).select(1, slots.le(8 * packing.pack as i64).select(2, 4));
    let is_team = warps.le(i64::from(!is_long));
    let size = is_team.select(team_for(task.host, slots, each.min(items as i64)).max(least), warps * warp);
    // Warps that share a row take equal parts of it, so some packs may be spare.
    let used = slots.div_ceil(size * packing.pack as i64);
    let block = is_team.select(i64::from(TEAMS_BLOCK.min(threads)), size);
    // Two blocks of long rows would leave memory idle while they compute. With larger ones, prefetching floods the
    // cache.
    let prefetches = size.le(task.tuning.get("rows.prefetch_block", 576));
    let ahead = prefetches.select(i64::from(task.limits.multiprocessors), 0);
    let shape = BlockShape { sizes: (WARP..=threads).step_by(WARP as usize).collect(), resident: Some(1024 / threads) };
    let mut kernel = task.kernel(name, shape, |job| {
        let (k, thread) = (job.k, Thread::new(job.k));
        let size_in_kernel = job.scalar(size).cast(U32);
        let gang = Gang::new(
            thread,
            if is_long { k.constant(WARP) } else { size_in_kernel.min(WARP) },
            size_in_kernel.div_ceil(WARP),
        );
        let team = gang.warps.gt(1).select(thread.id.like(0), thread.id >> gang.lanes.apply(UnaryOp::TrailingZeros));
        let wanted = k.special(Special::Block, I64) * job.scalar(block / size) + team.cast(I64);
        for &array in &passes.shared {
            let shared = k.shared(task.step.types.element(array), Length::PerWarp(WARP * items as u32));
            job.relocate(array, shared, (team * gang.lanes * items).cast(I64));
        }
        let row = Row::new(job, passes, gang, packing, job.scalar(used).cast(U32), wanted);
        row.run(is_long.then(|| job.scalar(ahead)));
    })?;
    kernel.block = block;
    kernel.launch(task.size.div_ceil(block / size));
    Ok(())
}
