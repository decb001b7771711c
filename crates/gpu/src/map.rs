//! Maps and plain scatters: one sweep, by a grid that covers the array.
//!
//! That is measurably faster than looping over resident blocks, so the grid is capped only when blocks cost memory.

use crate::{Task, sweep::Sweep};
use warpfold_ir::kernel::Access;
use warpfold_plan::Unsupported;

const MAX_GRID: i64 = i32::MAX as i64;

pub(crate) fn schedule(task: &Task) -> Result<(), Unsupported> {
    let sweep = Sweep::new(task.step, task.tuning.count("map.items", 4));
    let kernel = task
        .kernel("map", task.blocks("map.block", 256), |job| sweep.run(job, |packs| job.sink(packs, Access::Plain)))?;
    let tiles = task.size.div_ceil(kernel.block * sweep.per_thread());
    let grid = if kernel.has_workspace() { tiles.min(kernel.resident) } else { tiles.min(MAX_GRID) };
    kernel.launch(grid);
    Ok(())
}
