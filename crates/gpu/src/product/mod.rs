//! Products: a block makes one tile of the result, and each of its threads a smaller one, in registers.
//!
//! The operands pass through shared memory a slab at a time, in two buffers: the next slab is on its way while this one
//! is multiplied. The host picks among four sizes of tile, by an estimate of how long each would take, and cuts long
//! reductions into parts if the tiles are too few. A fold that is shorter than a slab has a version of its own.

mod fold;
mod shape;
mod slab;
mod tile;

use crate::{Task, place_in_grid};
use shape::Shape;
use warpfold_ir::kernel::BlockShape;
use warpfold_ir::{BinaryOp, CompareOp};
use warpfold_lower::{Cells, Parts, Product, Side};
use warpfold_plan::{HostVal, Unsupported};

/// The longest side of a thread's tile, unless a tuning says otherwise.
const REGISTER_TILE: usize = 8;

/// One size of tile, and how it would cover the product.
struct Version<'p, 'h> {
    product: &'p Product<'h>,
    shape: Shape,
    cells: Cells<'h>,
    parts: Parts<'p, 'h>,
}

pub(crate) fn schedule(task: &Task, general: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    let (host, Some(product)) = (task.host, Product::of(task.step, task.host)) else { return general() };
    let is_deep = |shallow: Shape| host.constant(shallow.depth as i64).le(product.len);
    let in_tiles = |register_tile| {
        let (shapes, shallow) = Shape::all(&product, task.tuning, register_tile);
        let in_one_slab = || Version::new(task, &product, shallow).schedule(task);
        host.branch(is_deep(shallow), || in_slabs(task, &product, shapes), in_one_slab)
    };
    let (is_ready, shallow) =
        (product.is_ready(host, task.tuning, 4, 128), Shape::all(&product, task.tuning, REGISTER_TILE).1);
    let half_fills = |side: usize| host.constant(shallow.side(side) as i64 / 2).le(product.sides[side]);
    let tiled = || task.tuning.versions(host, "product.register_tile", REGISTER_TILE as i64, in_tiles);
    host.branch(is_ready & is_deep(shallow).with(BinaryOp::Or, half_fills(0) & half_fills(1)), tiled, general)
}

fn in_slabs<'h>(task: &Task<'h>, product: &Product<'h>, shapes: [Shape; 4]) -> Result<(), Unsupported> {
    let (host, longest) = (task.host, task.tuned("product.tile", 0));
    let versions = shapes.map(|shape| Version::new(task, product, shape));
    let rank = |(number, version): (i64, &Version<'_, 'h>)| {
        // A tuning asks for the largest tile that is within its side, or else the smallest.
        let (time, side) = (version.time(task), version.shape.side(0).max(version.shape.side(1)) as i64);
        let tuned = longest.le(side - 1).select(2 * shapes.len() as i64 - number, number);
        longest.le(0).with(BinaryOp::Or, time.with(CompareOp::Eq, i64::MAX)).select(time, tuned)
    };
    let ranks: Vec<_> = (0..).zip(&versions).map(rank).collect();
    let (mut best, mut least) = (host.constant(0i64), ranks[0]);
    for (number, &rank) in (0..).zip(&ranks).skip(1) {
        (best, least) = (least.le(rank).select(best, number), least.min(rank));
    }
    (0..).zip(&versions).try_for_each(|(number, version)| {
        host.branch(best.with(CompareOp::Eq, number), || version.schedule(task), || Ok(()))
    })
}

impl<'p, 'h> Version<'p, 'h> {
    fn new(task: &Task<'h>, product: &'p Product<'h>, shape: Shape) -> Self {
        let mut sides = vec![Side::Fixed(1); task.step.nest.extents.len()];
        (0..2).for_each(|side| sides[product.factors[side].axis] = Side::Fixed(shape.side(side)));
        let cells = Cells::new(task.step, task.host, sides);
        let resident = task.limits.multiprocessors * shape.resident;
        let most = product.len / task.tuned("product.part_len", 256);
        let wanted = (task.host.constant(i64::from(resident)) / cells.count).min(most);
        Self { product, shape, cells, parts: Parts::new(product, task.host, wanted, shape.depth) }
    }

    /// In proportion to the work of the busiest multiprocessor; or as long as can be, if the tile does not fit.
    fn time(&self, task: &Task<'h>) -> HostVal<'h> {
        let (host, shape, parts) = (task.host, self.shape, self.parts.count);
        let blocks = (self.cells.count * parts).div_ceil(i64::from(task.limits.multiprocessors));
        // Few warps cannot hide one another's waits, and parts have totals to store and fold.
        let warps = (blocks * shape.warps() as i64).max(8) + 1;
        let steps = self.product.len / parts + parts.le(1).select(32, 128);
        let time = warps
            .saturating_mul(steps * (shape.each[0] * shape.each[1]) as i64)
            .saturating_mul(host.constant(shape.cost));
        let fits = |side: usize| host.constant(shape.side(side) as i64).le(self.product.sides[side]);
        if shape.may_stick_out { time.min(i64::MAX - 1) } else { (fits(0) & fits(1)).select(time, i64::MAX) }
    }

    fn schedule(&self, task: &Task<'h>) -> Result<(), Unsupported> {
        let (host, Self { product, shape, parts, .. }) = (task.host, self);
        parts.allocate(host);
        if shape.may_stick_out && !shape.is_shallow {
            self.launch(task, shape.name, false)?;
        } else {
            let packed = product.factors.iter().filter(|_| !shape.may_stick_out);
            let widths = packed.flat_map(|factor| factor.widths(task.step, host));
            let all = widths.fold(product.sides[1], |all, width| all.with(BinaryOp::Or, width));
            let ragged = || self.launch(task, &format!("{}_ragged", shape.name), false);
            host.branch((all & (shape::PACK as i64 - 1)).le(0), || self.launch(task, shape.name, true), ragged)?;
        }
        if shape.is_shallow { Ok(()) } else { host.branch(parts.count.le(1), || Ok(()), || self.fold_parts(task)) }
    }

    fn launch(&self, task: &Task<'h>, name: &str, is_aligned: bool) -> Result<(), Unsupported> {
        let blocks = BlockShape { sizes: vec![self.shape.threads() as u32], resident: Some(self.shape.resident) };
        let kernel = task.kernel(name, blocks, |job| tile::multiply(task, self, job, is_aligned))?;
        kernel.launch(self.cells.count * self.parts.count);
        Ok(())
    }

    fn fold_parts(&self, task: &Task<'h>) -> Result<(), Unsupported> {
        let kernel = task.kernel("product_parts", task.blocks("map.block", 64), |job| {
            let position = place_in_grid(job.k);
            job.k.when(position.lt(job.size), || self.parts.fold(job, job.element(position)));
        })?;
        kernel.launch(task.size.div_ceil(kernel.block));
        Ok(())
    }
}
