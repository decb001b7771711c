//! Reduces lines that lie contiguously. A short line gets a team of lanes; a long one gets a block, or several if
//! the lines are too few to fill the device. Their warps take turns, or a span each if the operator does not commute.

use super::team::{Pace, Team, team_for};
use super::{BLOCK, Partials, each_block, shape};
use crate::sweep::copies;
use crate::{MAX_GRID, Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::UnaryOp;
use warpfold_ir::kernel::{Length, Scope, WARP};
use warpfold_lower::{Lines, Nested};
use warpfold_plan::Unsupported;

const WARPS: u32 = BLOCK / WARP;

pub(super) fn schedule<'h>(task: &Task<'h>, lines: Lines<'h>, nested: Nested<'h>) -> Result<(), Unsupported> {
    let items = copies(nested.traits(), task.tuning.count("lines.items", 16));
    let commutes = nested.fold().combiner.may_reorder();
    let (host, pack) = (task.host, nested.pack(task.step, 16).min(items));
    let versions = |schedule: &dyn Fn(Pace) -> Result<(), Unsupported>, has_packs: Option<_>| {
        let version = |pack: usize| schedule(Pace { pack, packs: items / pack, commutes });
        has_packs.map_or_else(|| version(pack), |has_packs| host.branch(has_packs, || version(pack), || version(1)))
    };
    let are_aligned = (pack > 1).then(|| lines.are_aligned(nested, host, pack));
    host.branch(
        lines.len.le(task.tuned("lines.team_len", 4095)),
        || versions(&|pace| short(task, lines, nested, pace), are_aligned),
        // A long line can start with its first whole pack, if that is one in all its streams.
        || {
            versions(
                &|pace| long(task, lines, nested, pace),
                are_aligned.filter(|_| !nested.streams_start_alike(task.step)),
            )
        },
    )
}

fn short<'h>(task: &Task<'h>, lines: Lines<'h>, nested: Nested<'h>, pace: Pace) -> Result<(), Unsupported> {
    let size = team_for(task.host, lines.len, task.tuned("lines.lane_items", pace.items() as i64));
    let blocks = (lines.count * size).div_ceil(i64::from(BLOCK));
    let kernel = task.kernel("reduce_short_rows", shape(), |job| {
        let (thread, operator) = (Thread::new(job.k), lines.operator(job));
        let (count, len, size) = (job.scalar(lines.count), job.scalar(lines.len), job.scalar(size).cast(U32));
        let team = Team { operator: &operator, size, lane: thread.id & (size - 1), pace };
        each_block(job, job.scalar(blocks), |block| {
            let wanted = (block * BLOCK + thread.id.cast(I64)) >> size.apply(UnaryOp::TrailingZeros).cast(I64);
            // Lanes past the last line stay, for the shuffles.
            let (number, exists) = (wanted.min(count - 1), wanted.lt(count));
            let line = lines.enter(job, &lines.locate(job, number), number.like(0));
            let items = |places: &[_], loaded: &[_]| nested.items(job, places, loaded);
            let total = team.fold(len.like(0)..len, line.is_live & exists, &nested.streams(job), items);
            job.k.when(team.lane.eq(0) & exists, || lines.finish(job, &line, &total));
        });
    })?;
    kernel.launch(blocks.min(MAX_GRID));
    Ok(())
}

fn long<'h>(task: &Task<'h>, lines: Lines<'h>, nested: Nested<'h>, pace: Pace) -> Result<(), Unsupported> {
    let (host, partials) = (task.host, Partials::declare(task, lines));
    let span = (!pace.commutes).then(|| host.declare_size());
    let kernel = task.kernel("reduce_long_rows", shape(), |job| {
        let (k, thread, operator) = (job.k, Thread::new(job.k), lines.operator(job));
        let (groups, len) = (job.scalar(partials.groups), job.scalar(lines.len));
        let span = span.map(|span| job.scalar(span));
        let of_warps = operator.shared(Length::Fixed(WARPS));
        each_block(job, job.scalar(lines.count) * groups, |block| {
            let (number, group) = (block / groups, block % groups);
            let line = lines.enter(job, &lines.locate(job, number), number.like(0));
            let (streams, spare) = (nested.streams(job), pace.pack as i64 - 1);
            let first = streams.first().map_or(len.like(0), |stream| -stream.start & spare).min(len);
            let last = len - ((len - first) & spare);
            let warp = group * WARPS + thread.warp.cast(I64);
            let team = Team { operator: &operator, size: thread.lane.like(WARP), lane: thread.lane, pace };
            let items = |places: &[_], loaded: &[_]| nested.items(job, places, loaded);
            let of_warp = if let Some(span) = span {
                let start = (first + warp * span).min(last);
                team.fold(start..(start + span).min(last), line.is_live, &streams, items)
            } else {
                // The memory is fastest if all warps move through a line together.
                let start = first + warp * (pace.items() * WARP as usize);
                team.fold_turns(start..last, groups * WARPS, line.is_live, &streams, items)
            };
            let fold_warps = |of_warp| {
                k.when(thread.lane.eq(0), || of_warps.store(thread.warp, &of_warp));
                k.barrier(Scope::Block);
                let total = operator.accumulator(of_warp);
                k.when(thread.id.eq(0), || {
                    k.for_unrolled(1, thread.id.like(WARPS), 1, 1, |warp| _ = total.add(of_warps.load(warp)))
                });
                k.barrier(Scope::Block);
                total.get()
            };
            let (has_total, total) =
                partials.gather(job, [number, number, group], thread.id.eq(0), fold_warps(of_warp), || {
                    let (each, own) = (groups.div_ceil(BLOCK), operator.accumulator(operator.empty()));
                    let first = thread.id.cast(I64) * each;
                    k.for_unrolled(first, (first + each).min(groups), 1, 4, |group| {
                        _ = own.add(partials.load(job, number, group))
                    });
                    fold_warps(operator.fold_lanes(thread.lane, WARP, own.get()))
                });
            let singly = |start, end| {
                let total = operator.accumulator(operator.empty());
                k.for_unrolled(start, line.is_live.select(end, start), 1, 1, |place| {
                    _ = total.add(nested.item(job, place))
                });
                total.get()
            };
            k.when(has_total & thread.id.eq(0), || {
                let parts = if pace.pack > 1 {
                    vec![singly(len.like(0), first), total, singly(last, len)]
                } else {
                    vec![total]
                };
                lines.finish(job, &line, &operator.total(parts));
            });
        });
    })?;
    let most = lines.len / task.tuned("lines.block_len", 16384);
    // A few blocks more than whole waves would run alone at the end. Few lines can fill a wave, and so need fewer.
    let waves =
        task.tuned("lines.waves", 16).div_ceil((lines.count * 8).le(kernel.resident).select(host.constant(8i64), 1));
    let waves = (most * lines.count / kernel.resident).max(1).min(waves);
    let groups = (kernel.resident * waves / lines.count.max(1)).min(most).max(1);
    if let Some(span) = span {
        let step = i64::from(WARP) * pace.items() as i64;
        host.assign(span, (lines.len & -(pace.pack as i64)).div_ceil(groups * i64::from(WARPS) * step) * step);
    }
    partials.allocate(task, groups, lines.count);
    kernel.launch((lines.count * groups).min(MAX_GRID));
    Ok(())
}
