//! Passes the totals of a nest's folds from each chunk to the next.
//!
//! Chunks are taken in order, so the one that a thread waits for is always in another's hands.

use crate::Task;
use crate::walk::{Span, Walker};
use warpfold_ir::ScalarType::U32;
use warpfold_ir::kernel::Scope;
use warpfold_kernel::Val;
use warpfold_lower::{Job, Operator, Partial, PartialBuffers};

/// How often a thread looks for its turn before it starts to give up the core, which is slow to get back.
const EAGER_POLLS: i64 = 2000;

/// The buffers of the nest's own fold, and of the one beside it.
pub(crate) struct Carry(Vec<PartialBuffers>);

fn operators<'j, 'h, 'k>(job: &'j Job<'h, 'k>) -> impl Iterator<Item = Operator<'j, 'h, 'k>> {
    [job.operator()].into_iter().chain(job.side_operator())
}

impl Carry {
    pub fn new(task: &Task) -> Self {
        let buffers: Vec<_> =
            task.step.nest.folds().map(|fold| PartialBuffers::of(fold, task.step, task.host)).collect();
        buffers.iter().for_each(|buffers| buffers.allocate(task.host, task.host.constant(1i64)));
        Self(buffers)
    }

    /// Stores the totals if there is no chunk to do that.
    pub fn start(job: &Job) {
        job.k.when(job.size.eq(0), || operators(job).for_each(|operator| operator.store_total(&operator.initial())));
    }

    /// Adds a chunk's totals, and gives that of all that comes before it in the nest's own fold.
    pub fn pass<'k>(
        &self,
        walker: &Walker<'_, '_, 'k>,
        (number, span): (Val<'k>, Span<'k>),
        own: Partial<'k>,
        side: Option<Partial<'k>>,
    ) -> Partial<'k> {
        let (k, job, counters) = (walker.k, walker.job, walker.job.counters());
        k.when(number.gt(0), || {
            let polls = k.variables(&[number.like(0)]);
            k.while_loop(
                || counters.load_relaxed(1).ne(number.cast(U32)),
                || k.branch(polls.get()[0].lt(EAGER_POLLS), || polls.set(&[polls.get()[0] + 1]), || k.pause()),
            );
            k.fence(Scope::Grid);
        });
        let advance = |((operator, buffers), total): ((Operator<'_, '_, 'k>, _), Partial<'k>)| {
            let (carry, initial) = (operator.global(buffers), operator.initial());
            let prefix = operator.update_if(number.gt(0), &initial, || {
                let carried = carry.load(0);
                Partial { present: initial.present | carried.present, ..carried }
            });
            let through = operator.combine(&prefix, &total);
            carry.store(0, &through);
            k.when(span.end.eq(job.size), || operator.store_total(&through));
            prefix
        };
        let mut prefixes: Vec<_> =
            operators(job).zip(&self.0).zip([own].into_iter().chain(side)).map(advance).collect();
        k.fence(Scope::Grid);
        counters.store_relaxed(1, number.cast(U32) + 1);
        prefixes.remove(0)
    }
}
