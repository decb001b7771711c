//! Reduces in one launch: each chunk gives a total, and the last thread to finish folds those in order.
//!
//! If the operator commutes, the lanes take neighbours. If not, each lane walks its own contiguous run of the chunk.

use crate::Task;
use crate::range::{PARTS, fold_lanes, fold_runs, suits_parts};
use crate::walk::{Span, Visit, Walker};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::U32;
use warpfold_ir::graph::Fold;
use warpfold_ir::kernel::{Scope, Special};
use warpfold_lower::{Partial, PartialBuffers, Traits};
use warpfold_plan::Unsupported;

pub(crate) fn schedule(task: &Task, fold: &Fold) -> Result<(), Unsupported> {
    let (chunk, partials) = (task.chunk(), PartialBuffers::declare(task.step, task.host));
    let (chunks, commutes) = (task.size.div_ceil(chunk), fold.combiner.may_reorder());
    let kernel = task.kernel(if commutes { "reduce" } else { "reduce_in_order" }, |walker| {
        let (k, job, operator) = (walker.k, walker.job, walker.job.operator());
        let partials = operator.global(&partials);
        walker.chunks(job.scalar(chunk), |number, span| {
            let item = |position| Partial::of(job.item(&job.element(position)));
            let in_order = || fold_runs(walker, &operator, span.start..span.end, item);
            partials.store(number, &if commutes { fold_across(walker, span) } else { in_order() });
        });
        k.fence(Scope::Grid);
        k.when(job.counters().atomic_combine(BinaryOp::Add, 1, 1).eq(k.special(Special::GridSize, U32) - 1), || {
            k.fence(Scope::Grid);
            let total = operator.accumulator(operator.initial());
            k.for_loop(0, job.scalar(chunks), 1, |number| _ = total.add(partials.load(number)));
            operator.store_total(&total.get());
        });
    })?;
    partials.allocate(task.host, chunks);
    let grid = chunks.min(kernel.resident).max(1);
    kernel.launch(grid);
    Ok(())
}

fn fold_across<'k>(walker: &Walker<'_, '_, 'k>, span: Span<'k>) -> Partial<'k> {
    let (job, operator) = (walker.job, walker.job.operator());
    let count = if suits_parts(Traits::with_combiners(job.nest, &job.nest.body)) { PARTS } else { 1 };
    let vectors: Vec<_> = (0..count).map(|_| operator.accumulator(operator.empty())).collect();
    let singles = operator.accumulator(operator.empty());
    walker.walk(&job.nest.body, span, count, |visit| match visit {
        Visit::Vectors(elements) => {
            elements.iter().zip(&vectors).for_each(|(element, total)| _ = total.add(Partial::of(job.item(element))))
        }
        Visit::Single(element) => _ = singles.add(Partial::of(job.item(&element))),
    });
    singles.add(fold_lanes(walker, &operator, operator.total(vectors.iter().map(|total| total.get()))))
}
