//! Maps and plain scatters: threads take chunks as they come free, so uneven elements balance out.

use crate::Task;
use warpfold_plan::Unsupported;

pub(crate) fn schedule(task: &Task) -> Result<(), Unsupported> {
    let chunk = task.chunk();
    task.by_output_size(|access| {
        let kernel = task.kernel("map", |walker| {
            let job = walker.job;
            walker.chunks(job.scalar(chunk), |_, span| {
                walker.walk(&job.nest.body, span, 1, |visit| job.sink(&[visit.elements()], access))
            });
        })?;
        let grid = task.size.div_ceil(chunk).min(kernel.resident);
        kernel.launch(grid);
        Ok(())
    })
}
