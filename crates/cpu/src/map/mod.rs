//! Maps and plain scatters: threads take chunks as they come free, so uneven elements balance out.
//!
//! A map that reads around its own index goes in bands of rows instead, and one that reads across its rows in blocks.
//! One whose elements each run a cheap loop takes a few vectors abreast.

mod bands;
mod transpose;

use crate::{Task, walk::Walker};
use warpfold_ir::kernel::Access;
use warpfold_kernel::Val;
use warpfold_lower::{Abreast, Cells, Crossing, Interior, Patch, extents};
use warpfold_plan::{Step, Unsupported};

const LINE_BYTES: usize = 64;

pub(crate) fn schedule(task: &Task) -> Result<(), Unsupported> {
    let general = |access| by_chunks(task, access);
    if let Some(crossing) = Crossing::of(task.step) {
        return transpose::schedule(task, &crossing, &general);
    }
    match Interior::of(task.step).filter(|interior| Patch::suits(task.step, Some(interior))) {
        Some(interior) => bands::schedule(task, &interior, &general),
        None => task.by_output_size(general),
    }
}

/// Schedules a kernel whose stores are made this way.
type Version<'a> = &'a dyn Fn(Access) -> Result<(), Unsupported>;

/// Like [`Task::by_output_size_at`], for a version that writes parts of rows, and so streams only if rows are aligned.
fn by_access(task: &Task, cost: usize, in_parts: Version) -> Result<(), Unsupported> {
    task.by_output_size_at(cost, |access| match extents(task.step, task.host)[..] {
        [_, .., row] if access == Access::Streaming => {
            let is_aligned = (row & (line_len(task.step) as i64 - 1)).le(0);
            task.host.branch(is_aligned, || in_parts(access), || in_parts(Access::Plain))
        }
        _ => in_parts(access),
    })
}

/// How many elements fill whole cache lines of every output. A line must be streamed whole or not at all: one that is
/// also stored to in the usual way costs as much as twenty others.
fn line_len(step: &Step) -> usize {
    LINE_BYTES / step.nest.stores.iter().map(|store| step.types.element(store.value).size()).min().unwrap_or(1)
}

pub(crate) fn by_chunks(task: &Task, access: Access) -> Result<(), Unsupported> {
    let chunk = task.chunk();
    let kernel = task.kernel("map", |walker| {
        let job = walker.job;
        walker.chunks(job.scalar(chunk), |_, span| {
            let Some(abreast) = Abreast::of(task.step) else {
                return walker.walk(&job.nest.body, span, 1, |visit| job.sink(&[visit.elements()], access));
            };
            walker.walk_abreast(span, task.tuning.count("cpu.abreast", 3).min(16), |visit| {
                let mut elements = visit.elements();
                if elements.len() > 1 {
                    abreast.run(job, &mut elements);
                }
                job.sink(&elements.into_iter().map(|element| vec![element]).collect::<Vec<_>>(), access);
            });
        });
    })?;
    let grid = task.size.div_ceil(chunk).min(kernel.resident);
    kernel.launch(grid);
    Ok(())
}

impl<'h> Task<'h> {
    /// Launches a kernel that visits each of `cells`, given its first index. Threads take about a chunk at a time.
    fn in_cells(
        &self,
        name: &str,
        cells: &Cells<'h>,
        visit: impl for<'k> Fn(&Walker<'_, 'h, 'k>, Vec<Val<'k>>),
    ) -> Result<(), Unsupported> {
        let each = self.chunk().div_ceil(self.size.div_ceil(cells.count).max(1));
        let kernel = self.kernel(name, |walker| {
            let job = walker.job;
            walker.chunks_of(job.scalar(cells.count), job.scalar(each), |_, span| {
                walker.k.for_loop(span.start, span.end, 1, |number| visit(walker, cells.origin(job, number)));
            });
        })?;
        let grid = cells.count.div_ceil(each).min(kernel.resident);
        kernel.launch(grid);
        Ok(())
    }
}
