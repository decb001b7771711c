//! Reduces in one launch: each chunk gives a total, and the last thread to finish folds those in order.
//!
//! If the operator commutes, the lanes take neighbours. If not, each lane walks its own contiguous run of the chunk.

use crate::Task;
use crate::walk::{Span, Visit, Walker};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Fold;
use warpfold_ir::kernel::{Scope, Special};
use warpfold_lower::{Partial, PartialBuffers, Traits};
use warpfold_plan::Unsupported;

/// Independent totals that a cheap operator keeps, each over its own part of a chunk: that hides its latency, and memory's.
const ACCUMULATORS: usize = 4;

pub(crate) fn schedule(task: &Task, fold: &Fold) -> Result<(), Unsupported> {
    let (chunk, partials) = (task.chunk(), PartialBuffers::declare(task.step, task.host));
    let (chunks, commutes) = (task.size.div_ceil(chunk), fold.combiner.may_reorder());
    let kernel = task.kernel(if commutes { "reduce" } else { "reduce_in_order" }, |walker| {
        let (k, job, operator) = (walker.k, walker.job, walker.job.operator());
        let partials = operator.global(&partials);
        walker.chunks(job.scalar(chunk), |number, span| {
            partials.store(number, &if commutes { fold_across(walker, span) } else { fold_runs(walker, span) });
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

/// The total of all lanes, in order, as a scalar.
fn fold_lanes<'k>(walker: &Walker<'_, '_, 'k>, partial: Partial<'k>) -> Partial<'k> {
    walker
        .job
        .operator()
        .fold_lanes(walker.lane, walker.lanes as u32, partial)
        .moved(|values| walker.k.broadcast(values, 0))
}

fn fold_across<'k>(walker: &Walker<'_, '_, 'k>, span: Span<'k>) -> Partial<'k> {
    let (job, operator) = (walker.job, walker.job.operator());
    let count = if Traits::with_combiners(job.nest, &job.nest.body).cost <= 32 { ACCUMULATORS } else { 1 };
    let vectors: Vec<_> = (0..count).map(|_| operator.accumulator(operator.empty())).collect();
    let singles = operator.accumulator(operator.empty());
    walker.walk(&job.nest.body, span, count, |visit| match visit {
        Visit::Vectors(elements) => {
            elements.iter().zip(&vectors).for_each(|(element, total)| _ = total.add(Partial::of(job.item(element))))
        }
        Visit::Single(element) => _ = singles.add(Partial::of(job.item(&element))),
    });
    let of_lanes = vectors.iter().map(|total| total.get()).reduce(|left, right| operator.combine(&left, &right));
    singles.add(fold_lanes(walker, of_lanes.expect("there is an accumulator")))
}

fn fold_runs<'k>(walker: &Walker<'_, '_, 'k>, span: Span<'k>) -> Partial<'k> {
    let (k, job, operator) = (walker.k, walker.job, walker.job.operator());
    let item = |position| Partial::of(job.item(&job.element(position)));
    let (run, total) = ((span.end - span.start) / walker.lanes, operator.accumulator(operator.empty()));
    k.when(run.gt(0), || {
        let first = span.start + k.special(Special::Thread, I64) * run;
        let of_lanes = operator.accumulator(item(first));
        k.for_loop(1, run, 1, |offset| _ = of_lanes.add(item(first + offset)));
        total.set(&fold_lanes(walker, of_lanes.get()));
    });
    k.for_loop(span.start + run * walker.lanes, span.end, 1, |position| _ = total.add(item(position)));
    total.get()
}
