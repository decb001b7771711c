//! Reduces in one launch: each chunk gives a total, and the last thread to finish folds those in order.
//!
//! If the operator commutes, the lanes take neighbours. If not, each lane walks its own contiguous run of the chunk.

use crate::range::{PARTS, fold_runs, suits_parts};
use crate::walk::{Span, Walker};
use crate::{Task, tally::Tally};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::U32;
use warpfold_ir::graph::Fold;
use warpfold_ir::kernel::{Access, Scope, Special};
use warpfold_kernel::Val;
use warpfold_lower::{Job, Partial, PartialBuffers, Traits};
use warpfold_plan::Unsupported;

pub(crate) fn schedule(task: &Task, fold: &Fold) -> Result<(), Unsupported> {
    task.by_output_size(|access| version(task, fold, access))
}

fn version(task: &Task, fold: &Fold, access: Access) -> Result<(), Unsupported> {
    let (chunk, partials) = (task.chunk(), PartialBuffers::declare(task.step, task.host));
    let (chunks, commutes) = (task.size.div_ceil(chunk), fold.combiner.may_reorder());
    let kernel = task.kernel(if commutes { "reduce" } else { "reduce_in_order" }, |walker| {
        let (k, job, operator) = (walker.k, walker.job, walker.job.operator());
        walker.chunks(job.scalar(chunk), |number, span| {
            let item = |position| Partial::of(job.item(&job.element(position)));
            let in_order = || fold_runs(walker, &operator, span.start..span.end, item);
            operator
                .global(&partials)
                .store(number, &if commutes { fold_across(walker, span, access) } else { in_order() });
        });
        k.fence(Scope::Grid);
        k.when(job.counters().atomic_combine(BinaryOp::Add, 1, 1).eq(k.special(Special::GridSize, U32) - 1), || {
            k.fence(Scope::Grid);
            conclude(job, &partials, job.scalar(chunks));
        });
    })?;
    partials.allocate(task.host, chunks);
    let grid = chunks.min(kernel.resident).max(1);
    kernel.launch(grid);
    Ok(())
}

/// Folds `count` partial results in order, and stores the total.
pub(crate) fn conclude<'k>(job: &Job<'_, 'k>, partials: &PartialBuffers, count: Val<'k>) {
    let operator = job.operator();
    let (total, partials) = (operator.accumulator(operator.initial()), operator.global(partials));
    job.k.for_loop(0, count, 1, |number| _ = total.add(partials.load(number)));
    operator.store_total(&total.get());
}

fn fold_across<'k>(walker: &Walker<'_, '_, 'k>, span: Span<'k>, access: Access) -> Partial<'k> {
    let (job, nest) = (walker.job, walker.job.nest);
    // Stores to several parts at once would crowd the write buffers.
    let parts = if suits_parts(Traits::with_combiners(nest, &nest.body)) && nest.stores.is_empty() { PARTS } else { 1 };
    let tally = Tally::new(job.operator(), parts);
    walker.walk(&nest.body, span, parts, |visit| {
        for (part, element) in visit.clone().elements().into_iter().enumerate() {
            job.store(&[vec![element]], access, || tally.add_item(&visit, part));
        }
    });
    tally.total(walker)
}
