//! Sorts by radix. After one kernel has made the records, each pass takes two: every thread counts the digits of its
//! share, and then moves its share to where those counts say. Digits in which no keys differ get no pass.

use crate::Task;
use crate::walk::Walker;
use warpfold_ir::ScalarType::{I64, U32, U64};
use warpfold_ir::graph::Value;
use warpfold_ir::kernel::{Length, Special};
use warpfold_kernel::{Array, Val};
use warpfold_lower::sort::{Columns, DIGITS, Survey};
use warpfold_plan::{Buffer, HostVal, Unsupported};

const LINE_BYTES: usize = 64;

pub(crate) fn schedule<'h>(task: &Task<'h>, keys: &'h [Value]) -> Result<(), Unsupported> {
    let sort = |position| by_radix(task, &Columns::new(task.step, keys, task.host, task.tuning, position));
    task.host.branch(task.size.le(task.tuning.get("sort.narrow_len", u32::MAX.into())), || sort(U32), || sort(U64))
}

fn by_radix<'h>(task: &Task<'h>, columns: &Columns<'h>) -> Result<(), Unsupported> {
    let host = task.host;
    let mut is_needed = stage(task, columns)?;
    is_needed[0] = host.constant(true);
    let pass = Pass { columns, number: host.declare_size(), counts: host.declare(I64) };
    let count = task.kernel("sort_count", |walker| pass.count(walker))?;
    let place = task.kernel("sort_place", |walker| pass.place(walker))?;
    let shares = task.size.div_ceil(task.tuning.count("cpu.chunk", 1 << 15) as i64).min(place.resident);
    host.allocate(pass.counts, shares * i64::from(DIGITS));
    for (number, is_needed) in (0i64..).zip(is_needed) {
        host.when(is_needed, || {
            host.assign(pass.number, host.constant(number));
            count.launch(shares);
            columns.pass(|| place.launch(shares));
        });
    }
    if columns.must_gather() {
        let gather = task.kernel("sort_gather", |walker| {
            walker.positions(walker.share(walker.job.size), |position| columns.gather(walker.job, position));
        })?;
        gather.launch(shares);
    }
    Ok(())
}

/// Makes the records, and tells which passes they need.
fn stage<'h>(task: &Task<'h>, columns: &Columns<'h>) -> Result<Vec<HostVal<'h>>, Unsupported> {
    let (chunk, survey) = (task.chunk(), Survey::allocate(task.host, &columns.records));
    let kernel = task.kernel("sort_stage", |walker| {
        let (job, seen) = (walker.job, survey.start(walker.job));
        walker.chunks(job.scalar(chunk), |_, span| {
            walker.walk(&job.nest.body, span, 1, |visit| {
                seen.add(&columns.records.keys(job, &columns.stage(job, &visit.elements())[0]));
            });
        });
        survey.report(job, seen, walker.lanes as u32, walker.k.constant(true));
    })?;
    columns.allocate();
    kernel.launch(task.size.div_ceil(chunk).min(kernel.resident));
    Ok(survey.read())
}

struct Pass<'c, 'h> {
    columns: &'c Columns<'h>,
    number: HostVal<'h>,
    /// How often each share holds each digit.
    counts: Buffer,
}

impl Pass<'_, '_> {
    /// Shows `visit` each record of this thread's share with its entry in `table`, by digit, and counts that entry on.
    fn tally<'k>(&self, walker: &Walker<'_, '_, 'k>, table: Array<'k>, visit: impl FnOnce(Val<'k>, &[Val<'k>])) {
        let (job, share) = (walker.job, walker.share(walker.job.size));
        let number = job.scalar(self.number).cast(U32);
        walker.k.for_unrolled(share.start, share.end, 1, 4, |position| {
            let record = self.columns.load(job, position);
            let digit = self.columns.records.digit(job, &record, number);
            let entry = table.load(digit);
            table.store(digit, entry + 1);
            visit(entry, &record);
        });
    }

    fn count(&self, walker: &Walker) {
        let (k, digits) = (walker.k, walker.k.int(I64, DIGITS));
        let (table, first) = (k.shared(I64, Length::Fixed(DIGITS)), k.special(Special::Block, I64) * DIGITS);
        k.for_loop(0, digits, 1, |digit| table.store(digit, 0));
        self.tally(walker, table, |_, _| {});
        k.for_loop(0, digits, 1, |digit| walker.job.buffer(self.counts).store(first + digit, table.load(digit)));
    }

    fn place(&self, walker: &Walker) {
        let (k, job) = (walker.k, walker.job);
        let (places, before) = (k.shared(I64, Length::Fixed(DIGITS)), k.variables(&k.zeros(&[I64])));
        k.for_loop(0, k.int(I64, DIGITS), 1, |digit| {
            k.for_loop(0, k.special(Special::GridSize, I64), 1, |share| {
                k.when(share.eq(k.special(Special::Block, I64)), || places.store(digit, before.get()[0]));
                before.set(&[before.get()[0] + job.buffer(self.counts).load(share * DIGITS + digit)]);
            });
        });
        self.tally(walker, places, |place, record| {
            self.columns.store(job, place, record);
            // The processor's own prefetcher cannot follow so many runs at once.
            self.columns.next(job).into_iter().for_each(|run| run.prefetch(place + LINE_BYTES / run.element().size()));
        });
    }
}
