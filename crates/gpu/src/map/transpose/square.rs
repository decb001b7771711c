//! Square tiles. Their rounds differ by constants, so addresses cost next to nothing.
//!
//! A sector that two blocks each write a part of is slow. So if rows do not start on sectors, the tile is *skewed*: it
//! reads a little further back than it needs to, and writes each row from the sector that starts there.

use super::{Outcome, Phase, Place, Tiling, in_batches};
use crate::Thread;
use warpfold_ir::BinaryOp::Or;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Job, Side, extents};

const SECTOR_BYTES: usize = 32;
/// A skewed row has one tile more, which is worth it only beside so many.
const MIN_SKEWED_TILES: usize = 8;

/// For tiles that never stick out.
pub(super) fn exact(tiling: &Tiling) -> Outcome {
    launch(tiling, "transpose", 0, true)
}

pub(super) fn ragged(tiling: &Tiling) -> Outcome {
    let (&Tiling { task, side, last, .. }, step) = (tiling, tiling.task.step);
    let narrowest = step.nest.stores.iter().map(|store| step.types.element(store.result).size()).min();
    let sector = SECTOR_BYTES / narrowest.unwrap_or(1);
    let (skew, straight) = (sector.max(tiling.threads() / side), || launch(tiling, "transpose_ragged", 0, false));
    if 4 * skew > side {
        return straight();
    }
    let width = extents(step, task.host)[last];
    let is_straight = (width & (sector as i64 - 1)).le(0).with(Or, width.le((MIN_SKEWED_TILES * side) as i64));
    task.host.branch(is_straight, straight, || launch(tiling, "transpose_skewed", skew, false))
}

fn launch(tiling: &Tiling, name: &str, skew: usize, is_exact: bool) -> Outcome {
    let (&Tiling { task, side, last, .. }, mut extents) = (tiling, extents(tiling.task.step, tiling.task.host));
    extents[last] = extents[last] + skew as i64;
    let axes = tiling.axes(Phase::Fill);
    let sides = (0..=last).map(|axis| Side::Fixed(if axes.contains(&axis) { side } else { 1 })).collect();
    let cells = Cells::covering(task.step, task.host, extents, sides);
    tiling.launch(name, &cells, |job| {
        let (k, mut origin) = (job.k, cells.origin(job, job.k.special(Special::Block, I64)));
        origin[last] = origin[last] - skew;
        let fits = |axis: usize, len: usize| (origin[axis] + len).le(job.get(job.nest.extents[axis]));
        let is_whole = origin[last].ge(0) & fits(axes[0], side) & fits(last, side + skew) | k.constant(is_exact);
        let tile = Square { tiling, job, origin, skew };
        tiling.turn(job, side * tile.pitch(), |phase, visit| {
            let rounds = (side + if phase == Phase::Fill { skew } else { 0 }) * side / tiling.threads();
            let all =
                |most, is_whole| in_batches(job, [rounds, most], &|round| tile.place(phase, round, is_whole), visit);
            k.branch(is_whole, || all(rounds, true), || all(8, false));
        })
    })
}

struct Square<'t, 'h, 'k> {
    tiling: &'t Tiling<'t, 'h>,
    job: &'t Job<'h, 'k>,
    /// The first index that it reads, which may lie before the nest.
    origin: Vec<Val<'k>>,
    /// Zero, or a power of two.
    skew: usize,
}

impl<'k> Square<'_, '_, 'k> {
    /// An odd one spreads a column over the banks.
    fn pitch(&self) -> usize {
        self.tiling.side + self.skew + 1
    }

    fn place(&self, phase: Phase, round: Val<'k>, is_whole: bool) -> Place<'k> {
        let (&Self { tiling, job, skew, .. }, [fast, slow]) = (self, self.tiling.axes(phase));
        let (id, rows) = (Thread::new(job.k).id, round * (tiling.threads() / tiling.side));
        let (mut within, mut index) = (vec![id.like(0); self.origin.len()], self.origin.clone());
        (within[fast], within[slow]) = (id % tiling.side, id / tiling.side + rows);
        index[slow] = index[slow] + (id / tiling.side).cast(I64) + rows.cast(I64);
        if phase == Phase::Empty && skew > 0 {
            within[fast] = within[fast] + ((job.element_at(index.clone()).position * -1).cast(U32) & (skew - 1));
        }
        index[fast] = index[fast] + within[fast].cast(I64);
        let mut exists = job.k.constant(true);
        for axis in [fast, slow].into_iter().filter(|_| !is_whole) {
            let nearest = index[axis].max(0).min(job.get(job.nest.extents[axis]) - 1);
            (exists, index[axis]) = (exists & nearest.eq(index[axis]), nearest);
        }
        Place { index, slot: within[tiling.crossing.axis] * self.pitch() + within[tiling.last], exists }
    }
}
