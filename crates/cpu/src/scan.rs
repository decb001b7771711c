//! Scans in one pass over memory. A thread scans a chunk on its own into scratch space that stays in its cache, waits
//! its turn to pass the carry on, and then applies the carry as it runs the sinks.

use crate::walk::{Span, Visit, Walker};
use crate::{Task, carry::Carry, scatter::Private, tally::Tally};
use warpfold_ir::graph::Scan;
use warpfold_ir::kernel::Length;
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Element, Operator, Partial};
use warpfold_plan::Unsupported;

/// Large enough that passing the carry between cores is rare, and small enough for any L2 cache.
const SCRATCH_BYTES: usize = 192 << 10;
/// The first pass starts afresh this often. A running product, as in a recurrence that decays, would otherwise sink into
/// subnormals and stay there, and those are many times slower.
const GROUP: usize = 128;

/// The scan's histograms, if it has any, go to `private` tables.
pub(crate) fn schedule<'h>(task: &Task<'h>, private: Option<&Private<'h>>) -> Result<(), Unsupported> {
    let bytes: usize = task.step.item_sizes().sum();
    let chunk = task.tuning.count("cpu.chunk", SCRATCH_BYTES / bytes).min(1 << 20).next_multiple_of(64);
    task.by_output_size(|access| {
        let carry = Carry::new(task);
        let kernel =
            task.kernel("scan", |walker| {
                let (job, scan) = (walker.job, walker.job.nest.scan().expect("it is a scan"));
                let scanner = Scanner::new(walker, job.operator(), chunk);
                let tables = private.map(|private| (private, private.clear_own(walker)));
                Carry::start(job);
                walker.chunks(job.size.like(chunk), |number, span| {
                    let side = job.side_operator().map(|operator| Tally::new(operator, 1));
                    let total = scanner.scan(span, |group, take| {
                        walker.walk(&job.nest.body, group, 1, |visit| {
                            job.run(&job.nest.body, visit.first());
                            side.iter().for_each(|side| side.add_item(&visit, 0));
                            take(&visit, job.operator().item());
                        });
                    });
                    let side = side.as_ref().map(|side| side.total(walker));
                    scanner.apply(span, carry.pass(walker, (number, span), total, side), |group, prefix_at| {
                        match &tables {
                            Some((private, own)) => private.fill(walker, own, group, |visit| {
                                job.store(&with_prefix(scan, visit, prefix_at), access, || ())
                            }),
                            None => walker.walk(&scan.after, group, 1, |visit| {
                                job.sink(&with_prefix(scan, &visit, prefix_at), access)
                            }),
                        }
                    });
                });
            })?;
        if let Some(private) = private {
            return private.launch(task, &kernel, None);
        }
        let grid = task.size.div_ceil(chunk as i64).min(kernel.resident).max(1);
        kernel.launch(grid);
        Ok(())
    })
}

fn with_prefix<'k>(
    scan: &Scan,
    visit: &Visit<'k>,
    prefix_at: &dyn Fn(Val<'k>) -> Vec<Val<'k>>,
) -> [Vec<Element<'k>>; 1] {
    let mut element = visit.first().clone();
    element.given.extend(scan.prefixes.iter().copied().zip(prefix_at(element.position)));
    [vec![element]]
}

/// Scans a chunk in two passes, a group at a time.
pub(crate) struct Scanner<'j, 'h, 'k> {
    walker: &'j Walker<'j, 'h, 'k>,
    operator: Operator<'j, 'h, 'k>,
    /// The inclusive scan of each group.
    scratch: Vec<Array<'k>>,
}

impl<'j, 'h, 'k> Scanner<'j, 'h, 'k> {
    pub fn new(walker: &'j Walker<'j, 'h, 'k>, operator: Operator<'j, 'h, 'k>, chunk: usize) -> Self {
        let scratch = operator.types().into_iter().map(|ty| walker.k.shared(ty, Length::Fixed(chunk as u32))).collect();
        Self { walker, operator, scratch }
    }

    fn each_group(&self, chunk: Span<'k>, visit: impl FnOnce(Span<'k>)) {
        let (k, len) = (self.walker.k, GROUP.max(8 * self.walker.lanes));
        k.for_loop(chunk.start, chunk.end, len, |start| visit(Span { start, end: (start + len).min(chunk.end) }));
    }

    /// Gives the total of a chunk. `walk` goes through a group in order, and hands over the items of each visit.
    pub fn scan(&self, chunk: Span<'k>, walk: impl FnOnce(Span<'k>, &dyn Fn(&Visit<'k>, Partial<'k>))) -> Partial<'k> {
        let Self { walker, operator, scratch } = self;
        let total = operator.accumulator(operator.empty());
        self.each_group(chunk, |group| {
            let running = operator.accumulator(operator.empty());
            walk(group, &|visit, items| {
                let lanes = if matches!(visit, Visit::Vectors(_)) { walker.lanes as u32 } else { 1 };
                let prefixes = operator.combine(&running.get(), &operator.scan_lanes(walker.lane, lanes, items));
                let offset = visit.first().position - chunk.start;
                scratch.iter().zip(&prefixes.values).for_each(|(field, &value)| field.store(offset, value));
                running.set(&prefixes.moved(|values| walker.k.broadcast(values, lanes - 1)));
            });
            total.add(Partial::of(running.get().values));
        });
        total.get()
    }

    /// Shows `walk` each group again, with a way to get the prefix at a position, given that of the chunk.
    pub fn apply(
        &self,
        chunk: Span<'k>,
        prefix: Partial<'k>,
        walk: impl FnOnce(Span<'k>, &dyn Fn(Val<'k>) -> Vec<Val<'k>>),
    ) {
        let Self { walker, operator, scratch } = self;
        let (running, exclusive) =
            (operator.accumulator(prefix), walker.job.nest.scan().is_some_and(|scan| scan.exclusive));
        let within_group =
            |position: Val<'k>| Partial::of(scratch.iter().map(|field| field.load(position - chunk.start)).collect());
        self.each_group(chunk, |group| {
            let prefix = running.get();
            let through = |position| operator.combine(&prefix, &within_group(position)).values;
            walk(group, &|position| match exclusive {
                true => walker.k.update_if(position.gt(group.start), &prefix.values, || through(position - 1)),
                false => through(position),
            });
            running.add(within_group(group.end - 1));
        });
    }
}
