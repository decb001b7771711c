//! Reduces groups of any lengths: threads take the elements as they come free, and then the parts of the long ones.

use crate::Task;
use crate::range::fold_range;
use crate::walk::Walker;
use warpfold_kernel::Val;
use warpfold_lower::Ragged;
use warpfold_plan::{HostVal, Unsupported};

const MAX_TICKETS: i64 = 1024;

pub(crate) fn of<'h>(task: &Task<'h>) -> Option<Ragged<'h>> {
    Ragged::of(task.step, task.host, |nested| {
        task.tuning.count("ragged.part", (task.worthwhile(nested.traits()) as usize).max(64))
    })
}

pub(crate) fn schedule<'h>(task: &Task<'h>, ragged: &Ragged<'h>) -> Result<(), Unsupported> {
    let nested = ragged.nested;
    let first = || {
        each(task, "reduce_ragged", task.size, 8, |walker, number| {
            let (k, job, operator) = (walker.k, walker.job, nested.operator(walker.job));
            let (group, total) = (ragged.enter(job, number), operator.accumulator(operator.empty()));
            let finish = || {
                k.branch(
                    group.len.lt(walker.lanes),
                    || k.for_loop(0, group.len, 1, |place| _ = total.add(nested.item(job, place))),
                    || total.set(&fold_range(walker, nested, group.len.like(0)..group.len)),
                );
                nested.finish(job, &group.element, &total.get());
            };
            k.branch(group.parts.eq(0), finish, || _ = ragged.claim(job, group.parts));
        })
    };
    ragged.schedule(task.host, first, |slots| {
        each(task, "list_ragged_parts", task.size, 1 << 14, |walker, number| {
            let (k, job, parts) = (walker.k, walker.job, ragged.enter(walker.job, number).parts);
            k.when(parts.gt(0), || {
                let first = ragged.claim(job, parts);
                k.for_loop(0, parts, 1, |rank| ragged.assign(job, number, first, rank));
            });
        })?;
        each(task, "reduce_ragged_parts", slots, 1, |walker, slot| {
            let total = fold_range(walker, nested, ragged.enter_part(walker.job, slot));
            ragged.totals(walker.job).store(slot, &total);
        })?;
        each(task, "finish_ragged", slots, 1 << 12, |walker, slot| {
            let (job, operator) = (walker.job, nested.operator(walker.job));
            ragged.at_first_slot(job, slot, |group| {
                let total = operator.accumulator(operator.empty());
                walker.k.for_loop(slot, slot + group.parts, 1, |slot| _ = total.add(ragged.totals(job).load(slot)));
                nested.finish(job, &group.element, &total.get());
            });
        })
    })
}

/// Launches a kernel that gives `visit` each number below `count`. A thread takes at `least` so many at a time.
fn each<'h>(
    task: &Task<'h>,
    name: &str,
    count: HostVal<'h>,
    least: i64,
    visit: impl for<'k> Fn(&Walker<'_, 'h, 'k>, Val<'k>),
) -> Result<(), Unsupported> {
    let batch = count.div_ceil(MAX_TICKETS).max(least);
    let kernel = task.kernel(name, |walker| {
        walker.chunks_of(walker.job.scalar(count), walker.job.scalar(batch), |_, batch| {
            walker.k.for_loop(batch.start, batch.end, 1, |number| visit(walker, number));
        });
    })?;
    kernel.launch(count.div_ceil(batch).min(kernel.resident));
    Ok(())
}
