//! Scatters that ride on the map which gives them their indices, as k-means sums each point into its nearest centre.
//!
//! Once a warp has its part of a tile, it makes those elements' updates, in the block's tables. The map's results pass
//! through shared memory, the other operands are still in the cache, and the arithmetic of other warps hides the rest.

use super::{Block, Outcome, Version, first_that_suits, versions};
use crate::scatter::columns::Tables;
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Store;
use warpfold_ir::kernel::{Length, Scope, Special, WARP};
use warpfold_lower::{Pairs, extents};
use warpfold_plan::Convoy;

/// `task` is for the map, with the inputs and outputs of its riders too.
pub(crate) fn schedule<'h>(task: &Task<'h>, convoy: &'h Convoy<'h>, apart: impl FnOnce() -> Outcome) -> Outcome {
    let riders = &convoy.steps[1..];
    let (host, Some(pairs)) = (task.host, Pairs::of(task.step)) else { return apart() };
    let mut versions = versions(task, &pairs);
    let threads = versions[0].threads;
    let tables: Option<Vec<_>> = riders.iter().map(|rider| Tables::of(task, rider, threads, Scope::Warp)).collect();
    let Some(tables) = tables else { return apart() };
    let widths = riders.iter().filter_map(|rider| extents(rider, host).get(1).copied());
    let are_narrow = widths.map(|width| width.le(i64::from(WARP)));
    let fit = tables.iter().map(|tables| tables.suits).chain(are_narrow).reduce(|all, more| all & more);
    let fit = fit.expect("there is a rider");
    // Staged rows leave too little shared memory.
    versions.retain(|version| version.tiling.width.is_some());
    let bins = riders.iter().map(|rider| rider.nest.scatters.len() * U32.size());
    let results = task.step.nest.stores.iter().map(|store| task.step.types.element(store.result).size());
    let element_bytes: usize = bins.chain(results).sum();
    for version in &mut versions {
        let is_whole = version.shares_wanted(&version.cells()).le(1);
        let passed = version.shared_bytes() + (element_bytes * version.elements()) as i64;
        let bytes = tables.iter().fold(passed, |sum, tables| sum + tables.bytes);
        version.suits = version.suits & fit & is_whole & bytes.le(task.limits.shared_bytes_per_block as i64 / 2);
    }
    first_that_suits(&versions, &|version| carry(version, convoy, &tables), apart)
}

fn carry<'h>(version: &Version<'_, 'h>, convoy: &Convoy, tables: &[Tables<'h>]) -> Outcome {
    let Version { task, pairs, tiling, threads, .. } = *version;
    convoy.allocate(task.host, |array| convoy.kept.contains(array));
    let kernel = task.kernel("pairs_scatter", version.shape(), |job| {
        let (k, step) = (job.k, version.elements());
        let [first, stride] = [Special::Block, Special::GridSize].map(|which| k.special(which, I64) * step);
        let block = Block { thread: Thread::new(k).id, threads };
        let tiles = pairs.tiles(job, &block, tiling, None);
        let tables: Vec<_> = tables.iter().map(|tables| tables.open(job, job.size.like(0))).collect();
        let pass =
            |store: &Store| (store.result, k.shared(task.step.types.element(store.result), Length::Fixed(step as u32)));
        let passed: Vec<_> = job.nest.stores.iter().map(pass).collect();
        k.for_unrolled(first, job.size, stride, 1, |first| {
            let (repeated, elements) = tiles.results(first);
            let (origin, each) = (first - repeated, WARP as usize * tiling.elements);
            k.barrier(Scope::Warp);
            for (field, &(array, shared)) in passed.iter().enumerate() {
                for (slot, results) in &elements {
                    shared.store(*slot, results[field]);
                    if convoy.kept.contains(&array) {
                        k.when(slot.ge(repeated), || job.output(array).store(origin + *slot, results[field]));
                    }
                }
                job.relocate(array, shared, origin * -1);
            }
            k.barrier(Scope::Warp);
            let start = Thread::new(k).warp * each;
            let rows = [repeated.cast(U32).max(start) - start, start.like(each)];
            tables.iter().for_each(|tables| tables.add(origin + start.cast(I64), rows));
        });
        tables.into_iter().for_each(|tables| tables.close());
    })?;
    kernel.launch(task.size.div_ceil(version.elements() as i64).min(kernel.resident));
    Ok(())
}
