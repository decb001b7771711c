//! Gives each warp a compact tile of the last two axes, for a map whose elements loop for as long as each needs.
//!
//! A warp takes as long as its slowest lane, and elements that lie close together tend to take equally long.

use crate::Task;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::{Op, Repeat};
use warpfold_ir::kernel::{Access, BlockShape, Special, WARP};
use warpfold_lower::{Cells, Side, Traits, extents};
use warpfold_plan::{Step, Unsupported};

/// Fewer rows or columns would leave many lanes at the edges idle.
const MIN_ROWS: i64 = 16;
const MIN_COLUMNS: i64 = 32;

pub(super) fn suits(step: &Step) -> bool {
    let is_uneven = |op: &Op| match op {
        Op::Loop(repeated) => !matches!(repeated.repeat, Repeat::Count { count, .. } if step.input(count).is_some()),
        _ => false,
    };
    let nest = step.nest;
    let has_plane = nest.extents.len() > 1 && !nest.stores.is_empty();
    has_plane && nest.body.ops.iter().any(|op| op.any(is_uneven)) && !Traits::of(nest, &nest.body).needs_workspace
}

pub(super) fn schedule(task: &Task, general: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    let (&Task { step, host, tuning, .. }, extents) = (task, extents(task.step, task.host));
    let (down, across) = (extents.len() - 2, extents.len() - 1);
    let threads = tuning.count("tile.block", 128).min(1024).next_multiple_of(WARP as usize);
    let width = 1 << tuning.count("tile.width", 8).min(WARP as usize).ilog2();
    let in_tiles = || {
        let sides = [vec![Side::Fixed(1); down], vec![Side::Fixed(threads / width), Side::Fixed(width)]].concat();
        let cells = Cells::new(step, host, sides);
        let kernel = task.kernel("map_tiles", BlockShape { sizes: vec![threads as u32], resident: None }, |job| {
            let (k, extents) = (job.k, job.get_all(&job.nest.extents));
            let (mut index, thread) =
                (cells.origin(job, k.special(Special::Block, I64)), k.special(Special::Thread, U32));
            index[down] = index[down] + (thread / width).cast(I64);
            index[across] = index[across] + (thread % width).cast(I64);
            let is_inside = index[down].lt(extents[down]) & index[across].lt(extents[across]);
            k.when(is_inside, || job.sink(&[vec![job.element_at(index)]], Access::Plain));
        })?;
        kernel.launch(cells.count);
        Ok(())
    };
    let fits = host.constant(MIN_ROWS).le(extents[down]) & host.constant(MIN_COLUMNS).le(extents[across]);
    host.branch(fits, in_tiles, general)
}
