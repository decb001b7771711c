//! Maps that read across the rows that they write. A thread turns one block in scratch space that stays in its cache.
//!
//! Reading the columns in place would be slower: rows whose length is a power of two all fall in one set of the cache.

use super::{Version, by_access};
use crate::Task;
use crate::walk::Span;
use warpfold_ir::kernel::{Access, Length};
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Crossing, Side, Traits, extents};
use warpfold_plan::Unsupported;

/// Shorter rows have no room for vectors, and smaller planes stay in the cache as they are.
const MIN_ROW: i64 = 16;
const MIN_PLANE: i64 = 1024;
/// Runs of this length are read from memory: shorter ones end before the prefetcher has caught up.
const READ_BYTES: usize = 1024;
const ROWS_AHEAD: usize = 8;

pub(super) fn schedule(task: &Task, crossing: &Crossing, general: Version) -> Result<(), Unsupported> {
    let (host, extents) = (task.host, extents(task.step, task.host));
    let (across, last) = (crossing.axis, extents.len() - 1);
    let in_blocks = |access| {
        let most_read = task.tuning.count("cpu.transpose_read", (READ_BYTES / crossing.bytes()).max(16)) as i64;
        let least_written = task.tuning.count("cpu.transpose_written", 64) as i64;
        let slots = (most_read + 1) * least_written;
        let read = extents[across].min(most_read).max(1);
        let pitch = read + 1;
        let mut sides = vec![Side::Fixed(1); last + 1];
        sides[across] = Side::Chosen(read);
        sides[last] = Side::Chosen(host.constant(slots / least_written) / pitch * least_written);
        let cells = Cells::new(task.step, host, sides);
        task.in_cells("transpose", &cells, |walker, origin| {
            let (k, job) = (walker.k, walker.job);
            let block: Vec<_> = crossing.types.iter().map(|&ty| k.shared(ty, Length::Fixed(slots as u32))).collect();
            let each = |outer: usize, inner: usize, visit: &dyn Fn(Vec<_>, _)| {
                k.for_loop(0, cells.len(job, &origin, outer), 1, |row| {
                    walker.positions(Span { start: row.like(0), end: cells.len(job, &origin, inner) }, |column| {
                        let mut index: Vec<Val> = origin.clone();
                        (index[outer], index[inner]) = (origin[outer] + row, origin[inner] + column);
                        let (read, written) = if inner == across { (column, row) } else { (row, column) };
                        visit(index, written * job.scalar(pitch) + read);
                    });
                });
            };
            each(last, across, &|index, slot| {
                block.iter().zip(crossing.stage(job, index)).for_each(|(field, value)| field.store(slot, value));
            });
            each(across, last, &|index, slot| {
                if access == Access::Plain {
                    // Each row starts on lines that the processor has no reason to expect.
                    let mut later = index.clone();
                    later[across] = later[across] + ROWS_AHEAD;
                    let position = job.element_at(later).position;
                    job.nest.stores.iter().for_each(|store| job.output(store.result).prefetch(position));
                }
                job.sink(&[vec![crossing.resume(job, index, block.iter().map(|field| field.load(slot)))]], access);
            });
        })
    };
    let is_large =
        host.constant(MIN_ROW).le(extents[last]) & host.constant(MIN_PLANE).le(extents[across] * extents[last]);
    let cost = Traits::of(task.step.nest, &task.step.nest.body).cost;
    host.branch(is_large, || by_access(task, cost, &in_blocks), || task.by_output_size(general))
}
