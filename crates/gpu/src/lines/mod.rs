//! Reductions and scans of many lines: the rows or columns of a matrix, or the reductions inside a map.
//!
//! Lanes go along a line or across lines, whichever reads neighbouring addresses. Where lines are few, each is cut into
//! groups, whose totals the last block to finish folds in order. The grouping depends only on the shape and the device.

mod across;
mod along;
mod scan;
pub(crate) mod team;

use crate::{Task, Thread};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{Bool, I64, U32};
use warpfold_ir::kernel::{BlockShape, Length, Scope, Special};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, Lines, Partial, PartialArrays, PartialBuffers};
use warpfold_plan::{Buffer, COUNTERS, HostVal, Unsupported};

const BLOCK: u32 = 256;

pub(crate) fn schedule<'h>(task: &Task<'h>, lines: Lines<'h>) -> Result<(), Unsupported> {
    match lines.best_along() {
        Some(nested) => along::schedule(task, lines, nested),
        None if lines.is_scan() => scan::schedule(task, lines),
        None => across::reduce(task, lines),
    }
}

fn shape() -> BlockShape {
    BlockShape { sizes: vec![BLOCK], resident: None }
}

/// Visits the numbers below `count`, one block for each unless the grid is too small for that.
fn each_block<'k>(job: &Job<'_, 'k>, count: Val<'k>, visit: impl FnOnce(Val<'k>)) {
    job.k.for_unrolled(job.k.special(Special::Block, I64), count, job.k.special(Special::GridSize, I64), 1, visit);
}

/// A total for each group of each line, if lines have more than one group.
struct Partials<'h> {
    lines: Lines<'h>,
    groups: HostVal<'h>,
    totals: PartialBuffers,
    /// For each tile of lines that blocks take together, how many of its groups are done. If the tiles are few, the
    /// launch's own counters serve, which need no clearing.
    done: Buffer,
    tiles: HostVal<'h>,
}

impl<'h> Partials<'h> {
    fn declare(task: &Task<'h>, lines: Lines<'h>) -> Self {
        let host = task.host;
        Self {
            lines,
            groups: host.declare_size(),
            totals: lines.declare_partials(host),
            done: host.declare(U32),
            tiles: host.declare_size(),
        }
    }

    fn allocate(&self, task: &Task<'h>, groups: HostVal<'h>, tiles: HostVal<'h>) {
        task.host.assign(self.groups, groups);
        self.totals.allocate(task.host, groups.le(1).select(0, groups * self.lines.count));
        task.host.assign(self.tiles, tiles);
        task.host.allocate_zeros(self.done, groups.le(1).select(0, tiles.le(COUNTERS as i64).select(0, tiles)));
    }

    fn place<'k>(&self, job: &Job<'h, 'k>, line: Val<'k>, group: Val<'k>) -> (PartialArrays<'k>, Val<'k>) {
        (self.lines.operator(job).global(&self.totals), group * job.scalar(self.lines.count) + line)
    }

    fn load<'k>(&self, job: &Job<'h, 'k>, line: Val<'k>, group: Val<'k>) -> Partial<'k> {
        let (totals, place) = self.place(job, line, group);
        totals.load(place)
    }

    /// For the whole block, in which the thread that `leads` a line has its group's `total`: gives that thread the
    /// line's total, and whether this is the block that has it. `fold` makes it from those of all the groups.
    fn gather<'k>(
        &self,
        job: &Job<'h, 'k>,
        [tile, line, group]: [Val<'k>; 3],
        leads: Val<'k>,
        total: Partial<'k>,
        fold: impl FnOnce() -> Partial<'k>,
    ) -> (Val<'k>, Partial<'k>) {
        let (k, groups) = (job.k, job.scalar(self.groups));
        let (is_last, flag) = (k.variables(&[groups.eq(1)]), k.shared(Bool, Length::Fixed(1)));
        let total = self.lines.operator(job).update_if(groups.gt(1), &total, || {
            let (totals, place) = self.place(job, line, group);
            k.when(leads, || totals.store(place, &total));
            k.barrier(Scope::Block);
            k.when(Thread::new(k).id.eq(0), || {
                k.fence(Scope::Grid);
                let count = |done: Array<'k>| {
                    let is_last = done.atomic_combine(BinaryOp::Add, tile, 1).cast(I64).eq(groups - 1);
                    k.when(is_last, || done.store_relaxed(tile, 0));
                    flag.store(0, is_last);
                };
                k.branch(
                    job.scalar(self.tiles).le(COUNTERS),
                    || count(job.counters()),
                    || count(job.buffer(self.done)),
                );
                k.fence(Scope::Grid);
            });
            k.barrier(Scope::Block);
            is_last.set(&[flag.load(0)]);
            self.lines.operator(job).update_if(is_last.get()[0], &total, fold)
        });
        (is_last.get()[0], total)
    }
}
