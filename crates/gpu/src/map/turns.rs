//! Gives each thread a long row to walk in order, with the warp's rows turned through shared memory.

use crate::{MAX_GRID, Task, Thread};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::kernel::{BlockShape, Special, WARP};
use warpfold_lower::{Traits, Turns};
use warpfold_plan::Unsupported;

pub(super) fn schedule(
    task: &Task,
    turns: &Turns,
    general: impl FnOnce() -> Result<(), Unsupported>,
) -> Result<(), Unsupported> {
    // A multiprocessor holds too few blocks of one warp, unless their tiles fill it first.
    let warps = if turns.bytes(task.step) <= 4 { 2 } else { 1 };
    let (nest, threads) = (task.step.nest, warps * WARP);
    let turned = || {
        let kernel = task.kernel("map_turned_rows", BlockShape { sizes: vec![threads], resident: None }, |job| {
            let [block, blocks] = [Special::Block, Special::GridSize].map(|which| job.k.special(which, I64));
            let first = block * threads + (Thread::new(job.k).warp * WARP).cast(I64);
            job.k.for_unrolled(first, job.size, blocks * threads, 1, |first| turns.run(job, first, warps));
        })?;
        let most =
            if Traits::of(nest, &nest.body).needs_workspace { kernel.resident } else { task.host.constant(MAX_GRID) };
        kernel.launch(task.size.div_ceil(i64::from(threads)).min(most));
        Ok(())
    };
    task.host.branch(turns.fit(task.step, task.host, task.tuning.get("turns.shortest", 16)), turned, general)
}
