//! Fills several small arrays in one launch, such as the destinations of a few histograms.

use crate::{Task, place_in_grid};
use warpfold_plan::{Step, Unsupported};

/// So many elements take no longer than a launch, even when they are stored singly.
const MAX_LEN: i64 = 1 << 16;

/// `task` has the inputs and outputs of all the `fills`, and the size of the longest.
pub(crate) fn schedule(
    task: &Task,
    fills: &[Step],
    apart: impl FnOnce() -> Result<(), Unsupported>,
) -> Result<(), Unsupported> {
    let together = || {
        let kernel = task.kernel("fills", task.blocks("map.block", 256), |job| {
            let position = place_in_grid(job.k);
            for fill in fills {
                job.k.when(position.lt(job.scalar(task.host.value(fill.size))), || {
                    fill.nest
                        .stores
                        .iter()
                        .for_each(|store| job.output(store.result).store(position, job.get(store.value)))
                });
            }
        })?;
        kernel.launch(task.size.div_ceil(kernel.block));
        Ok(())
    };
    task.host.branch(task.size.le(MAX_LEN), together, apart)
}
