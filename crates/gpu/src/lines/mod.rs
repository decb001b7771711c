//! Reductions and scans of many lines: the rows or columns of a matrix, or the reductions inside a map.
//!
//! Lanes go along a line or across lines, whichever reads neighbouring addresses. Where lines are few, each is cut into
//! groups, whose totals a second kernel folds in order. The grouping depends only on the shape and the device.

mod across;
mod along;
mod scan;
pub(crate) mod team;

use crate::{MAX_GRID, Task, Thread};
use team::{Pace, Team, team_for};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::UnaryOp;
use warpfold_ir::kernel::{BlockShape, Special};
use warpfold_kernel::Val;
use warpfold_lower::{Job, Line, Lines, Partial, PartialArrays, PartialBuffers};
use warpfold_plan::{HostVal, Unsupported};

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

/// Gives each line a team of `size` lanes, and finishes it with what `fold` makes of its number, if it is live.
fn by_teams<'h>(
    task: &Task<'h>,
    name: &str,
    lines: Lines<'h>,
    size: HostVal<'h>,
    pace: Pace,
    fold: impl for<'k> FnOnce(&Job<'h, 'k>, &Team<'_, '_, 'h, 'k>, Val<'k>, Val<'k>) -> Partial<'k>,
) -> Result<(), Unsupported> {
    let blocks = (lines.count * size).div_ceil(i64::from(BLOCK));
    let kernel = task.kernel(name, shape(), |job| {
        let (thread, operator, count) = (Thread::new(job.k), lines.operator(job), job.scalar(lines.count));
        let size = job.scalar(size).cast(U32);
        let team = Team { operator: &operator, size, lane: thread.id & (size - 1), pace };
        each_block(job, job.scalar(blocks), |block| {
            let wanted = (block * BLOCK + thread.id.cast(I64)) >> size.apply(UnaryOp::TrailingZeros).cast(I64);
            // Lanes past the last line stay, for the shuffles.
            let (number, exists) = (wanted.min(count - 1), wanted.lt(count));
            let line = lines.enter(job, &lines.locate(job, number), number.like(0));
            let total = fold(job, &team, number, line.is_live & exists);
            job.k.when(team.lane.eq(0) & exists, || lines.finish(job, &line, &total));
        });
    })?;
    kernel.launch(blocks.min(MAX_GRID));
    Ok(())
}

/// A total for each group of each line, if lines have more than one group.
struct Partials<'h> {
    lines: Lines<'h>,
    groups: HostVal<'h>,
    buffers: PartialBuffers,
}

impl<'h> Partials<'h> {
    fn declare(task: &Task<'h>, lines: Lines<'h>) -> Self {
        Self { lines, groups: task.host.declare_size(), buffers: lines.declare_partials(task.host) }
    }

    fn allocate(&self, task: &Task<'h>, groups: HostVal<'h>) {
        task.host.assign(self.groups, groups);
        self.buffers.allocate(task.host, groups.le(1).select(0, groups * self.lines.count));
    }

    fn arrays<'k>(&self, job: &Job<'h, 'k>) -> PartialArrays<'k> {
        self.lines.operator(job).global(&self.buffers)
    }

    fn place<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>, group: Val<'k>) -> Val<'k> {
        group * job.scalar(self.lines.count) + number
    }

    /// Keeps a group's total, or finishes the line with it if it has no other.
    fn deliver<'k>(&self, job: &Job<'h, 'k>, line: &Line<'k>, number: Val<'k>, group: Val<'k>, total: &Partial<'k>) {
        job.k.branch(
            job.scalar(self.groups).eq(1),
            || self.lines.finish(job, line, total),
            || self.arrays(job).store(self.place(job, number, group), total),
        );
    }
}

fn finish_partials<'h>(task: &Task<'h>, partials: &Partials<'h>) -> Result<(), Unsupported> {
    let finish = || {
        let size = team_for(task.host, partials.groups, Pace::PARTIALS.items());
        by_teams(task, "reduce_groups", partials.lines, size, Pace::PARTIALS, |job, team, number, is_live| {
            let (groups, totals) = (job.scalar(partials.groups), partials.arrays(job));
            team.fold_partials(groups.like(0)..groups, is_live, |group| totals.load(partials.place(job, number, group)))
        })
    };
    task.host.branch(partials.groups.le(1), || Ok(()), finish)
}
