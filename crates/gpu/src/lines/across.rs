//! Reduces or scans lines that lie side by side: neighbouring lanes take neighbouring lines.
//!
//! If there are enough lines, a thread takes a whole one. If not, a block takes a few lines, with several threads for
//! each, and several blocks may take the same lines. A scan then reads its input twice: for the totals of the parts,
//! and again to scan each part from its prefix.

use super::{BLOCK, Partials, each_block, finish_partials, shape};
use crate::sweep::copies;
use crate::{MAX_GRID, Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Length, Scope, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Job, Line, Lines, Partial, PartialArrays, PartialBuffers, Ready};
use warpfold_plan::{HostVal, Unsupported};

struct Across<'h> {
    lines: Lines<'h>,
    partials: Partials<'h>,
    /// How many items a thread reads at once.
    batch: usize,
    /// A block takes `width` lines with `slots` threads each, and `tiles` blocks cover the lines once.
    width: HostVal<'h>,
    slots: HostVal<'h>,
    tiles: HostVal<'h>,
}

/// A thread's part of a line.
struct Part<'k> {
    line: Line<'k>,
    number: Val<'k>,
    group: Val<'k>,
    /// Its place among the block's threads for this line, as a `u32`.
    slot: Val<'k>,
    exists: Val<'k>,
    /// Its place among all threads.
    thread: Val<'k>,
}

pub(super) fn schedule<'h>(task: &Task<'h>, lines: Lines<'h>) -> Result<(), Unsupported> {
    let (host, batch) = (task.host, copies(lines.traits(), task.tuning.count("lines.items", 16)));
    let threads = i64::from(task.limits.multiprocessors * task.limits.threads);
    // Cutting lines costs a scan a second pass, so it makes do with fewer threads.
    let enough = task.tuning.get("lines.enough", if lines.is_scan() { threads / 8 } else { threads });
    let wanted = host.constant(threads * task.tuning.count("lines.waves", 4) as i64).div_ceil(lines.count.max(1));
    let most = lines.len / task.tuning.count("lines.thread_len", 4 * batch) as i64;
    let parts = lines.count.le(enough).select(wanted.min(most), 1).max(1);
    let widest = task.tuning.count("lines.width", 64).min(BLOCK as usize) as i64;
    let width = parts.le(1).select(i64::from(BLOCK), lines.count.min(widest).max(1));
    let (slots, tiles) = (host.constant(i64::from(BLOCK)) / width, lines.count.div_ceil(width));
    let across = Across { lines, partials: Partials::declare(task, lines), batch, width, slots, tiles };
    across.partials.allocate(task, parts.div_ceil(slots));
    if lines.is_scan() { across.scan(task, parts.le(1)) } else { across.reduce(task) }
}

impl<'h> Across<'h> {
    fn reduce(&self, task: &Task<'h>) -> Result<(), Unsupported> {
        self.launch(task.kernel("reduce_columns", shape(), |job| {
            let totals = self.lines.operator(job).shared(Length::Fixed(BLOCK));
            self.each_part(job, |part| _ = self.fold_group(job, part, &totals));
        })?);
        finish_partials(task, &self.partials)
    }

    fn scan(&self, task: &Task<'h>, is_whole: HostVal<'h>) -> Result<(), Unsupported> {
        let (host, within_group) = (task.host, self.lines.declare_partials(task.host));
        within_group.allocate(host, is_whole.select(0, self.blocks() * i64::from(BLOCK)));
        host.branch(is_whole, || Ok(()), || self.find_prefixes(task, &within_group))?;
        self.launch(task.kernel("scan_columns", shape(), |job| {
            let operator = self.lines.operator(job);
            self.each_part(job, |part| {
                job.k.when(part.exists, || {
                    let place = self.partials.place(job, part.number, part.group - 1);
                    let of_groups = operator.make_if(part.group.gt(0), || self.partials.arrays(job).load(place));
                    let of_slots =
                        operator.make_if(part.slot.gt(0), || operator.global(&within_group).load(part.thread));
                    self.walk(job, part, operator.total([operator.initial(), of_groups, of_slots]), true);
                });
            });
        })?);
        Ok(())
    }

    /// Leaves each part's prefix within its group in `within_group`, and the running totals of the groups in `partials`.
    fn find_prefixes(&self, task: &Task<'h>, within_group: &PartialBuffers) -> Result<(), Unsupported> {
        self.launch(task.kernel("reduce_columns", shape(), |job| {
            let operator = self.lines.operator(job);
            let totals = operator.shared(Length::Fixed(BLOCK));
            self.each_part(job, |part| {
                operator.global(within_group).store(part.thread, &self.fold_group(job, part, &totals))
            });
        })?);
        let kernel = task.kernel("scan_groups", shape(), |job| {
            let (k, thread, operator) = (job.k, Thread::new(job.k), self.lines.operator(job));
            let (groups, totals) = (job.scalar(self.partials.groups), self.partials.arrays(job));
            each_block(job, job.scalar(self.lines.count).div_ceil(BLOCK / WARP), |block| {
                let (number, carry) =
                    (block * (BLOCK / WARP) + thread.warp.cast(I64), operator.accumulator(operator.empty()));
                k.for_unrolled(0, number.lt(job.scalar(self.lines.count)).select(groups, 0), WARP, 1, |first| {
                    let group = first + thread.lane.cast(I64);
                    let place = self.partials.place(job, number, group);
                    let own = operator.make_if(group.lt(groups), || totals.load(place));
                    let through = operator.combine(&carry.get(), &operator.scan_lanes(thread.lane, WARP, own));
                    k.when(group.lt(groups), || totals.store(place, &through));
                    carry.set(&through.moved(|values| k.broadcast(values, WARP - 1)));
                });
            });
        })?;
        kernel.launch(self.partials.groups.le(1).select(0, self.lines.count.div_ceil(i64::from(BLOCK / WARP))));
        Ok(())
    }

    fn blocks(&self) -> HostVal<'h> {
        self.tiles * self.partials.groups
    }

    fn launch(&self, kernel: Ready<'h>) {
        kernel.launch(self.blocks().min(MAX_GRID));
    }

    fn each_part<'k>(&self, job: &Job<'h, 'k>, visit: impl FnOnce(&Part<'k>)) {
        let (id, count, tiles) = (Thread::new(job.k).id, job.scalar(self.lines.count), job.scalar(self.tiles));
        let width = job.scalar(self.width);
        let (slot, column) = (id / width.cast(U32), id % width.cast(U32));
        each_block(job, tiles * job.scalar(self.partials.groups), |block| {
            let wanted = block % tiles * width + column.cast(I64);
            let (number, exists) =
                (wanted.min(count - 1), wanted.lt(count) & slot.lt(job.scalar(self.slots).cast(U32)));
            let line = self.lines.enter(job, &self.lines.locate(job, number), number.like(0));
            visit(&Part { line, number, group: block / tiles, slot, exists, thread: block * BLOCK + id.cast(I64) });
        });
    }

    /// Combines a part's items in after `before`.
    fn walk<'k>(&self, job: &Job<'h, 'k>, part: &Part<'k>, before: Partial<'k>, sinks: bool) -> Partial<'k> {
        let (k, len, slots) = (job.k, job.scalar(self.lines.len), job.scalar(self.slots));
        let (number, parts) = (part.group * slots + part.slot.cast(I64), job.scalar(self.partials.groups) * slots);
        // Parts that take turns read whole rows together, however few the lines.
        let (start, end, step) = if !self.lines.is_scan() && self.lines.fold().combiner.may_reorder() {
            (number, len, parts)
        } else {
            let span = len.div_ceil(parts);
            (number * span, (number * span + span).min(len), len.like(1))
        };
        let (total, next) = (self.lines.operator(job).accumulator(before), k.variables(&[start]));
        for batch in [self.batch, 1].into_iter().take(self.batch) {
            let last = end - step * (batch - 1);
            k.while_loop(
                || next.get()[0].lt(last),
                || {
                    let places: Vec<_> = (0..=batch)
                        .scan(next.get()[0], |place, _| Some(std::mem::replace(place, *place + step)))
                        .collect();
                    total.set(&self.lines.advance(job, &part.line, &places[..batch], total.get(), sinks));
                    next.set(&places[batch..]);
                },
            );
        }
        total.get()
    }

    /// Delivers the total of the block's parts of each line, and gives each part the total of those before it.
    fn fold_group<'k>(&self, job: &Job<'h, 'k>, part: &Part<'k>, shared: &PartialArrays<'k>) -> Partial<'k> {
        let (k, operator, id) = (job.k, self.lines.operator(job), Thread::new(job.k).id);
        let (slots, width) = (job.scalar(self.slots).cast(U32), job.scalar(self.width).cast(U32));
        let own = operator.make_if(part.exists & part.line.is_live, || self.walk(job, part, operator.empty(), false));
        let (through, distance) = (operator.accumulator(own), k.variables(&[id.like(1)]));
        let earlier = |distance: Val<'k>| {
            shared.store(id, &through.get());
            k.barrier(Scope::Block);
            let earlier = operator.make_if(part.slot.ge(distance), || shared.load(id - distance * width));
            k.barrier(Scope::Block);
            earlier
        };
        k.while_loop(
            || distance.get()[0].lt(slots),
            || {
                through.set(&operator.combine(&earlier(distance.get()[0]), &through.get()));
                distance.set(&[distance.get()[0] * 2]);
            },
        );
        k.when(part.exists & part.slot.eq(slots - 1), || {
            self.partials.deliver(job, &part.line, part.number, part.group, &through.get());
        });
        if self.lines.is_scan() { earlier(id.like(1)) } else { operator.empty() }
    }
}
