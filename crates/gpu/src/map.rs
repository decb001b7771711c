//! Maps and plain scatters: one sweep, by a grid that covers the array.
//!
//! That is measurably faster than looping over resident blocks, so the grid is capped only when blocks cost memory.

use crate::{Task, sweep::Sweep};
use warpfold_ir::kernel::Access;
use warpfold_lower::Traits;
use warpfold_plan::Unsupported;

const MAX_GRID: i64 = i32::MAX as i64;

pub(crate) fn schedule(task: &Task) -> Result<(), Unsupported> {
    let (nest, sweep) = (task.step.nest, Sweep::new(task.step, task.tuning.count("map.items", 4)));
    let needs_workspace = Traits::of(nest, &nest.body).needs_workspace;
    // What is stored fits in memory, and so in one grid. A scatter's source may be far longer.
    let loops = needs_workspace || nest.stores.is_empty();
    let kernel = task.kernel("map", task.blocks("map.block", 256), |job| {
        let visit = |packs: &[_]| job.sink(packs, Access::Plain);
        if loops { sweep.run(job, visit) } else { sweep.run_once(job, visit) }
    })?;
    let tiles = task.size.div_ceil(kernel.block * sweep.per_thread());
    let most = if needs_workspace { kernel.resident } else { task.host.constant(MAX_GRID) };
    kernel.launch(if loops { tiles.min(most) } else { tiles });
    Ok(())
}
