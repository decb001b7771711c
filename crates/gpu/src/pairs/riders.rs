//! Scatters that ride on the map which gives them their indices, as k-means sums each point into its nearest centre.
//!
//! Once a block has stored a tile of elements, it makes those elements' updates, in tables of its own. Their operands
//! are still in the cache, and the arithmetic of other blocks hides the rest.

use super::{Block, Outcome, Version, first_that_suits, versions};
use crate::scatter::columns::Tables;
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Scope, Special};
use warpfold_lower::{Pairs, extents};
use warpfold_plan::Step;

/// `task` is for the map, with the inputs and outputs of its `riders` too.
pub(crate) fn schedule<'h>(task: &Task<'h>, riders: &'h [Step<'h>], apart: impl FnOnce() -> Outcome) -> Outcome {
    let (host, Some(pairs)) = (task.host, Pairs::of(task.step)) else { return apart() };
    let mut versions = versions(task, &pairs);
    let threads = versions[0].threads;
    let tables: Option<Vec<_>> = riders.iter().map(|rider| Tables::of(task, rider, threads)).collect();
    let Some(tables) = tables else { return apart() };
    let widths = riders.iter().filter_map(|rider| extents(rider, host).get(1).copied());
    let are_narrow = widths.map(|width| width.le(threads as i64));
    let fit = tables.iter().map(|tables| tables.suits).chain(are_narrow).reduce(|all, more| all & more);
    let fit = fit.expect("there is a rider");
    // Staged rows leave too little shared memory.
    versions.retain(|version| version.tiling.width.is_some());
    for version in &mut versions {
        let is_whole = version.shares_wanted(&version.cells()).le(1);
        let bins = riders.iter().map(|rider| rider.nest.scatters.len() * version.elements() * U32.size());
        let bytes =
            tables.iter().fold(version.shared_bytes() + bins.sum::<usize>() as i64, |sum, tables| sum + tables.bytes);
        version.suits = version.suits & fit & is_whole & bytes.le(task.limits.shared_bytes_per_block as i64 / 2);
    }
    first_that_suits(&versions, &|version| carry(version, &tables), apart)
}

fn carry<'h>(version: &Version<'_, 'h>, tables: &[Tables<'h>]) -> Outcome {
    let Version { task, pairs, tiling, threads, .. } = *version;
    let kernel = task.kernel("pairs_scatter", version.shape(), |job| {
        let (k, step) = (job.k, version.elements());
        let [first, stride] = [Special::Block, Special::GridSize].map(|which| k.special(which, I64) * step);
        let block = Block { thread: Thread::new(k).id, threads };
        let tiles = pairs.tiles(job, &block, tiling, None);
        let tables: Vec<_> = tables.iter().map(|tables| tables.open(job, job.size.like(0))).collect();
        k.for_unrolled(first, job.size, stride, 1, |first| {
            tiles.run(vec![first], first.like(0));
            k.barrier(Scope::Block);
            tables.iter().for_each(|tables| tables.add(first, (job.size - first).min(step).cast(U32), Some(step)));
        });
        tables.into_iter().for_each(|tables| tables.close());
    })?;
    kernel.launch(task.size.div_ceil(version.elements() as i64).min(kernel.resident));
    Ok(())
}
