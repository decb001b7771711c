//! Maps and plain scatters: one sweep, by a grid that covers the array.
//!
//! That is measurably faster than looping over resident blocks, so the grid is capped only when blocks cost memory.
//! A map that reads around its own index goes in patches instead, and one that reads across its rows in tiles. So
//! does one whose elements loop for as long as each needs. Rows that a thread walks in order go a chunk at a time.

pub(crate) mod fills;
mod tiles;
mod transpose;
mod turns;

use crate::patches::{self, Patches};
use crate::{MAX_GRID, Task, sweep::Sweep};
use warpfold_ir::kernel::Access;
use warpfold_lower::{Crossing, Traits, Turns};
use warpfold_plan::Unsupported;

pub(crate) fn schedule(task: &Task) -> Result<(), Unsupported> {
    let sweep = Sweep::new(task.step, task.tuning.count("map.items", 4));
    if let Some(crossing) = Crossing::of(task.step) {
        return transpose::schedule(task, &crossing, || by_sweep(task, sweep));
    }
    if let Some(turns) = Turns::of(task.step) {
        return turns::schedule(task, &turns, || by_sweep(task, sweep));
    }
    if tiles::suits(task.step) {
        return tiles::schedule(task, || by_sweep(task, sweep));
    }
    let general = |is_small| by_sweep(task, if is_small { Sweep::SINGLE } else { sweep });
    patches::versions(task, &|patches| by_patches(task, patches), &general)
}

fn by_sweep(task: &Task, sweep: Sweep) -> Result<(), Unsupported> {
    let nest = task.step.nest;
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

pub(crate) fn visit(task: &Task) -> Result<(), Unsupported> {
    if task.step.nest.extents.is_empty() { task.run_alone() } else { by_sweep(task, Sweep::SINGLE) }
}

fn by_patches<'h>(task: &Task<'h>, patches: &Patches<'_, 'h>) -> Result<(), Unsupported> {
    let kernel = task.kernel("map_patches", Patches::blocks(task), |job| {
        patches.run_once(job, |packs| job.sink(packs, Access::Plain));
    })?;
    let grid = patches.count().div_ceil(kernel.block);
    kernel.launch(grid);
    Ok(())
}
