//! Scans in one pass over memory. A thread scans a chunk on its own into scratch space that stays in its cache, waits
//! its turn to pass the carry on, and then applies the carry as it runs the sinks.
//!
//! Chunks are taken in order, so the one that a thread waits for is always in another's hands.

use crate::Task;
use crate::walk::{Span, Visit, Walker};
use warpfold_ir::ScalarType::U32;
use warpfold_ir::kernel::{Access, Length, Scope};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Partial, PartialArrays, PartialBuffers};
use warpfold_plan::Unsupported;

/// Large enough that passing the carry between cores is rare, and small enough for any L2 cache.
const SCRATCH_BYTES: usize = 192 << 10;
/// The first pass starts afresh this often. A running product, as in a recurrence that decays, would otherwise sink into
/// subnormals and stay there, and those are many times slower.
const GROUP: usize = 128;
/// How often a thread looks for its turn before it starts to give up the core, which is slow to get back.
const EAGER_POLLS: i64 = 2000;

pub(crate) fn schedule(task: &Task) -> Result<(), Unsupported> {
    let bytes: usize = task.step.item_sizes().sum();
    let chunk = task.tuning.count("cpu.chunk", SCRATCH_BYTES / bytes).min(1 << 20).next_multiple_of(64);
    task.by_output_size(|access| {
        let carry = PartialBuffers::declare(task.step, task.host);
        let kernel = task.kernel("scan", |walker| {
            let (k, job, operator) = (walker.k, walker.job, walker.job.operator());
            let scratch: Vec<_> =
                operator.types().into_iter().map(|ty| k.shared(ty, Length::Fixed(chunk as u32))).collect();
            k.when(job.size.eq(0), || operator.store_total(&operator.initial()));
            walker.chunks(job.size.like(chunk), |number, span| {
                let total = scan_alone(walker, span, &scratch);
                let prefix = pass_carry(walker, number, span, &total, &operator.global(&carry));
                sink(walker, span, &scratch, prefix, access);
            });
        })?;
        carry.allocate(task.host, task.host.constant(1i64));
        let grid = task.size.div_ceil(chunk as i64).min(kernel.resident).max(1);
        kernel.launch(grid);
        Ok(())
    })
}

/// Visits the groups of a chunk, in order.
fn each_group<'k>(walker: &Walker<'_, '_, 'k>, chunk: Span<'k>, visit: impl FnOnce(Span<'k>)) {
    let len = GROUP.max(8 * walker.lanes);
    walker.k.for_loop(chunk.start, chunk.end, len, |start| visit(Span { start, end: (start + len).min(chunk.end) }));
}

/// Fills `scratch` with the inclusive scan of each group of a chunk, and gives the chunk's total.
fn scan_alone<'k>(walker: &Walker<'_, '_, 'k>, chunk: Span<'k>, scratch: &[Array<'k>]) -> Partial<'k> {
    let (job, operator) = (walker.job, walker.job.operator());
    let total = operator.accumulator(operator.empty());
    each_group(walker, chunk, |group| {
        let running = operator.accumulator(operator.empty());
        walker.walk(&job.nest.body, group, 1, |visit| {
            let lanes = if matches!(visit, Visit::Vectors(_)) { walker.lanes as u32 } else { 1 };
            let element = &visit.elements()[0];
            let prefixes = operator
                .combine(&running.get(), &operator.scan_lanes(walker.lane, lanes, Partial::of(job.item(element))));
            scratch
                .iter()
                .zip(&prefixes.values)
                .for_each(|(field, &value)| field.store(element.position - chunk.start, value));
            running.set(&prefixes.moved(|values| walker.k.broadcast(values, lanes - 1)));
        });
        total.add(Partial::of(running.get().values));
    });
    Partial::of(total.get().values)
}

/// Gives the total of all that comes before a chunk, and leaves the next chunk's in `carry`.
pub(crate) fn pass_carry<'k>(
    walker: &Walker<'_, '_, 'k>,
    number: Val<'k>,
    span: Span<'k>,
    total: &Partial<'k>,
    carry: &PartialArrays<'k>,
) -> Partial<'k> {
    let (k, operator, counters) = (walker.k, walker.job.operator(), walker.job.counters());
    let prefix = operator.accumulator(operator.initial());
    k.when(number.gt(0), || {
        let polls = k.variables(&[number.like(0)]);
        k.while_loop(
            || counters.load_relaxed(1).ne(number.cast(U32)),
            || {
                k.branch(polls.get()[0].lt(EAGER_POLLS), || polls.set(&[polls.get()[0] + 1]), || k.pause());
            },
        );
        k.fence(Scope::Grid);
        prefix.set(&Partial::of(carry.load(0).values));
    });
    let through = operator.combine(&prefix.get(), total);
    carry.store(0, &through);
    k.fence(Scope::Grid);
    counters.store_relaxed(1, number.cast(U32) + 1);
    k.when(span.end.eq(walker.job.size), || operator.store_total(&through));
    prefix.get()
}

fn sink<'k>(walker: &Walker<'_, '_, 'k>, chunk: Span<'k>, scratch: &[Array<'k>], prefix: Partial<'k>, access: Access) {
    let (k, job, operator) = (walker.k, walker.job, walker.job.operator());
    let (scan, running) = (job.nest.scan().expect("it is a scan"), operator.accumulator(prefix));
    let within_group =
        |position: Val<'k>| Partial::of(scratch.iter().map(|field| field.load(position - chunk.start)).collect());
    each_group(walker, chunk, |group| {
        let prefix = running.get();
        let through = |position| operator.combine(&prefix, &within_group(position)).values;
        walker.walk(&scan.after, group, 1, |visit| {
            let mut elements = visit.elements();
            let position = elements[0].position;
            let values = match scan.exclusive {
                true => k.update_if(position.gt(group.start), &prefix.values, || through(position - 1)),
                false => through(position),
            };
            elements[0].given.extend(scan.prefixes.iter().copied().zip(values));
            job.sink(&[elements], access);
        });
        running.add(within_group(group.end - 1));
    });
}
