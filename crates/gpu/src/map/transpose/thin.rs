//! Tiles that the host shapes to fit thin or small planes, over a third axis too.

use super::{Outcome, Place, Tiling, in_batches};
use crate::Thread;
use warpfold_ir::ScalarType::{I64, U32, U64};
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Job, Side, extents};

pub(super) fn schedule(tiling: &Tiling, general: impl FnOnce() -> Outcome) -> Outcome {
    let &Tiling { task, crossing, side, last } = tiling;
    let (host, extents) = (task.host, extents(task.step, task.host));
    let (slots, batch) = (host.constant((side * side) as i64), (0..last).rfind(|&axis| axis != crossing.axis));
    // The side, up to `most`, that cuts an axis into equal parts.
    let even = |axis: usize, most| extents[axis].div_ceil(extents[axis].div_ceil(most)).max(1);
    let written = even(last, slots / extents[crossing.axis].min(side as i64).max(1));
    let read = even(crossing.axis, slots / written);
    let mut sides = vec![Side::Fixed(1); extents.len()];
    (sides[crossing.axis], sides[last]) = (Side::Chosen(read), Side::Chosen(written));
    batch.into_iter().for_each(|axis| sides[axis] = Side::Chosen(even(axis, slots / (read * written))));
    let used = host.product(sides.iter().map(|side| side.on_host(host)));
    let pays = task.tuned("transpose.min_row", 12).le(extents[last]) & (slots / 4).le(used);
    host.branch(pays, || launch(tiling, &Cells::new(task.step, host, sides), batch), general)
}

fn launch<'h>(tiling: &Tiling<'_, 'h>, cells: &Cells<'h>, batch: Option<usize>) -> Outcome {
    let (host, slots, threads) = (tiling.task.host, tiling.side * tiling.side, tiling.threads());
    tiling.launch("transpose_thin", cells, |job| {
        let origin = cells.origin(job, job.k.special(Special::Block, I64));
        let lens = (0..origin.len()).map(|axis| cells.len(job, &origin, axis).cast(U32)).collect();
        let reciprocal = |side: &Side<'h>| job.scalar(host.constant(1i64 << 31).div_ceil(side.on_host(host))).cast(U32);
        let reciprocals = cells.sides.iter().map(reciprocal).collect();
        let tile = Thin { tiling, job, sides: &cells.sides, batch, reciprocals, origin, lens };
        // An odd pitch spreads a column over the banks. At worst it makes rows of two into rows of three.
        tiling.turn(job, slots * 3 / 2, |phase, visit| {
            let place = |round| tile.place(Thread::new(job.k).id + round * threads, tiling.axes(phase));
            in_batches(job, [slots / threads, 8], &place, visit)
        })
    })
}

struct Thin<'t, 'h, 'k> {
    tiling: &'t Tiling<'t, 'h>,
    job: &'t Job<'h, 'k>,
    sides: &'t [Side<'h>],
    /// The innermost of the other axes.
    batch: Option<usize>,
    /// For each side, 2^31 over it, rounded up.
    reciprocals: Vec<Val<'k>>,
    origin: Vec<Val<'k>>,
    /// How much of each side lies within the nest, as a `u32`.
    lens: Vec<Val<'k>>,
}

impl<'k> Thin<'_, '_, 'k> {
    /// The element with this number, counting along the first of `axes`, then the second, then the batch.
    fn place(&self, number: Val<'k>, axes: [usize; 2]) -> Place<'k> {
        let (mut within, mut rest) = (vec![number.like(0); self.origin.len()], number);
        for axis in axes {
            // The numbers are so small that one multiplication divides exactly.
            let quotient = (((rest * 2).cast(U64) * self.reciprocals[axis].cast(U64)) >> 32).cast(U32);
            (within[axis], rest) = (rest - quotient * self.side(axis), quotient);
        }
        let (mut index, mut exists) = (self.origin.clone(), self.job.k.constant(true));
        match self.batch {
            Some(axis) => within[axis] = rest,
            None => exists = rest.eq(0),
        }
        for axis in axes.into_iter().chain(self.batch) {
            exists = exists & within[axis].lt(self.lens[axis]);
            index[axis] = index[axis] + within[axis].min(self.lens[axis] - 1).cast(I64);
        }
        Place { index, slot: self.slot(&within), exists }
    }

    fn side(&self, axis: usize) -> Val<'k> {
        self.sides[axis].in_kernel(self.job).cast(U32)
    }

    fn slot(&self, within: &[Val<'k>]) -> Val<'k> {
        let &Tiling { crossing, last, .. } = self.tiling;
        let planes = self.batch.map_or(within[last].like(0), |axis| within[axis]);
        (planes * self.side(crossing.axis) + within[crossing.axis]) * (self.side(last) | 1) + within[last]
    }
}
