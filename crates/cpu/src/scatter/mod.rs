//! Scatters whose elements may collide, with no atomics: a core would pay more for one than for the update itself.
//!
//! - **Private tables**, if there are more updates than the tables have slots. Each thread takes a share of the source,
//!   and a second kernel merges the tables into the destination.
//! - **Ownership**, otherwise. Each thread walks the whole source, and makes the updates to its share of the destination.
//!
//! Several histograms, and what rides on them, make one pass if all of them take private tables.
//!
//! Both ways keep the order of the source. For the same bits with any number of threads, the tables need only be as many.

mod batch;
mod columns;

use crate::walk::{Span, Visit, Walker};
use crate::{Task, reduce::conclude, scan, tally::Tally};
use batch::Batch;
use warpfold_ir::ScalarType::{self, Bool, F32, F64, I64, U32};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::{Access, Special};
use warpfold_ir::{BinaryOp, CompareOp};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{
    Job, PartialBuffers, PrivateField, Ready, Traits, Update, extents, keeps_columns, private_fields,
};
use warpfold_plan::{Buffer, HostVal, Unsupported, Work};

/// The most destinations that one thread looks after, so that a `u32` names each, with some to spare.
const MAX_SLOTS: i64 = 1 << 31;
/// Tables lie this many slots apart, so that no core's prefetcher takes lines that another is writing.
const TABLE_GAP: i64 = 1024;
/// The most tables, if their number is fixed.
const FIXED_TABLES: i64 = 64;
/// An `f32` sum of like terms stops growing after so many, so the tables of a longer source add in `f64`.
const F32_TERMS: i64 = 1 << 24;

pub(crate) fn schedule(task: &Task, scatter: &Scatter) -> Result<(), Unsupported> {
    let bins = task.step.size_of(&scatter.shape, task.host);
    let chunks = task.size.div_ceil(task.chunk());
    if scatter.combiner.is_none() {
        return by_ownership(task, scatter, bins, chunks);
    }
    together(task, || by_ownership(task, scatter, bins, chunks))
}

/// Runs all of a step in one pass with private tables, if they suit it, and `otherwise` if not.
pub(crate) fn together(task: &Task, otherwise: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    // Timing decides which thread takes which chunk of a scan, and workspaces may not fit a fixed number of blocks.
    let nest = task.step.nest;
    if has_fixed_tables(task) && (nest.scan().is_some() || Traits::with_combiners(nest, &nest.body).needs_workspace) {
        return otherwise();
    }
    let most = nest.scatters.iter().fold(task.size.div_ceil(task.chunk()), |most, scatter| {
        let bins = task.step.size_of(&scatter.shape, task.host);
        most.min(bins.le(MAX_SLOTS).select(task.size / bins.max(1), 0))
    });
    let run = |sums: ScalarType| {
        let private =
            Private { all: nest.scatters.iter().map(|scatter| Tables::new(task, scatter, sums)).collect(), most };
        if nest.scan().is_some() { scan::schedule(task, Some(&private)) } else { by_tables(task, &private) }
    };
    // One thread may take every chunk of a scan.
    let most = if nest.scan().is_some() { task.size.le(PrivateField::CAPACITY).select(most, 0) } else { most };
    task.host.branch(most.le(1), otherwise, || match longest_f32_sum(task) {
        Some(terms) => {
            task.host.branch(terms.le(task.tuning.get("cpu.f32_terms", F32_TERMS)), || run(F32), || run(F64))
        }
        None => run(F32),
    })
}

fn is_f32_sum(field: &PrivateField) -> bool {
    field.op == BinaryOp::Add && field.identity.ty() == F32
}

/// The most terms that one `f32` sum in a table could get, if there is such a sum.
fn longest_f32_sum<'h>(task: &Task<'h>) -> Option<HostVal<'h>> {
    let Task { step, host, size, .. } = *task;
    let sums = |scatter: &&Scatter| private_fields(step, scatter).is_some_and(|fields| fields.iter().any(is_f32_sum));
    let terms = |scatter| if keeps_columns(step.nest, scatter) { extents(step, host)[0] } else { size };
    step.nest.scatters.iter().filter(sums).map(terms).reduce(HostVal::max)
}

/// Whether the number of tables must not depend on that of the threads. A reduction has a partial total for each.
fn has_fixed_tables(task: &Task) -> bool {
    let nest = task.step.nest;
    task.tuning.get("deterministic", 0) != 0 || nest.fold.is_some() && nest.scan().is_none()
}

fn by_ownership<'h>(
    task: &Task<'h>,
    scatter: &Scatter,
    bins: HostVal<'h>,
    chunks: HostVal<'h>,
) -> Result<(), Unsupported> {
    let kernel = task.kernel("scatter_owned", |walker| {
        let (k, job) = (walker.k, walker.job);
        let (own, destinations, dropped) =
            (walker.share(job.scalar(bins)), job.destinations(scatter), k.constant(u32::MAX));
        Batch::each(
            walker,
            Span { start: job.size.like(0), end: job.size },
            |_, update| slot_within(update, own, dropped),
            |visit| job.run(&job.nest.body, visit.first()),
            |batches| {
                batches[0].apply_except(dropped, |slot, values| {
                    job.collide_in(scatter, &destinations, own.start + slot, k.constant(true), values)
                });
            },
        );
    })?;
    let grid = chunks.min(kernel.resident).max(bins.div_ceil(MAX_SLOTS));
    kernel.launch(grid);
    Ok(())
}

fn slot_within<'k>(update: &Update<'k>, own: Span<'k>, dropped: Val<'k>) -> Val<'k> {
    let is_below = |limit| update.position.with(CompareOp::InRange, limit);
    (update.wanted & is_below(own.end) & !is_below(own.start))
        .select(update.position.cast(U32) - own.start.cast(U32), dropped)
}

/// One table for each thread, end to end.
struct Tables<'h> {
    scatter: &'h Scatter,
    bins: HostVal<'h>,
    stride: HostVal<'h>,
    fields: Vec<Buffer>,
    start: Start,
}

/// How a table's slots start out.
enum Start {
    Identities(Vec<PrivateField>),
    /// Empty, as a flag for each says.
    Flagged(Buffer),
}

fn by_tables<'h>(task: &Task<'h>, private: &Private<'h>) -> Result<(), Unsupported> {
    let partials = task.step.nest.fold.as_ref().map(|fold| PartialBuffers::of(fold, task.step, task.host));
    let fill = task.kernel("scatter_private", |walker| {
        let (job, tally) = (walker.job, partials.as_ref().map(|_| Tally::new(walker.job.operator(), 1)));
        let own = private.clear_own(walker);
        if let [Tables { scatter, start: Start::Identities(fields), .. }] = &private.all[..]
            && matches!(task.step.work(), Work::Scatter(_))
            && keeps_columns(job.nest, scatter)
        {
            return columns::fill(walker, scatter, fields, &own[0].arrays, own[0].first);
        }
        private.fill(walker, &own, walker.share(job.size), |visit| {
            job.store(&[vec![visit.first().clone()]], Access::Plain, || {
                tally.iter().for_each(|tally| tally.add_item(visit, 0))
            })
        });
        if let Some((tally, partials)) = tally.zip(partials.as_ref()) {
            job.operator().global(partials).store(walker.k.special(Special::Block, I64), &tally.total(walker));
        }
    })?;
    private.launch(task, &fill, partials.as_ref())
}

/// The tables of all of a step's scatters.
pub(crate) struct Private<'h> {
    all: Vec<Tables<'h>>,
    /// The most threads for which there are enough updates.
    most: HostVal<'h>,
}

impl<'h> Private<'h> {
    pub fn clear_own<'k>(&self, walker: &Walker<'_, '_, 'k>) -> Vec<Own<'k>> {
        self.all.iter().map(|tables| tables.clear_own(walker)).collect()
    }

    /// Makes the updates from `span` in the thread's `own` tables. `lower` lowers the sink block for a visit.
    pub fn fill<'k>(&self, walker: &Walker<'_, '_, 'k>, own: &[Own<'k>], span: Span<'k>, lower: impl Fn(&Visit<'k>)) {
        let slot_of =
            |number: usize, update: &Update<'k>| update.wanted.select(update.position.cast(U32), own[number].spare);
        Batch::each(walker, span, slot_of, lower, |batches| {
            self.all
                .iter()
                .zip(own)
                .zip(batches)
                .for_each(|((tables, own), batch)| tables.apply(walker.job, own, batch))
        });
    }

    /// Launches the kernel that fills the tables, and one that merges them, and its threads' `partials` if it has any.
    pub fn launch(
        &self,
        task: &Task<'h>,
        fill: &Ready<'h>,
        partials: Option<&PartialBuffers>,
    ) -> Result<(), Unsupported> {
        let wanted = match has_fixed_tables(task) {
            // With few threads, a table for every few updates would cost more to merge than to fill.
            true => (self.most / 8).max(2).min(FIXED_TABLES),
            false => fill.resident,
        };
        let (host, count) = (task.host, self.most.min(wanted).max(task.size.div_ceil(PrivateField::CAPACITY)));
        for tables in &self.all {
            tables
                .fields
                .iter()
                .chain(&tables.flags())
                .for_each(|&buffer| host.allocate(buffer, count * tables.stride));
        }
        partials.iter().for_each(|partials| partials.allocate(host, count));
        fill.launch(count);
        let merge = task.kernel("merge_tables", |walker| {
            let (k, job) = (walker.k, walker.job);
            self.all.iter().for_each(|tables| tables.merge(walker, count));
            if let Some(partials) = partials {
                k.when(k.special(Special::Block, I64).eq(0), || conclude(job, partials, job.scalar(count)));
            }
        })?;
        let bins = self.all.iter().fold(host.constant(1i64), |bins, tables| bins.max(tables.bins));
        merge.launch((count * bins).div_ceil(task.chunk()).min(merge.resident));
        Ok(())
    }
}

/// One thread's table: where it starts, and the `u32` slot that takes dropped updates.
pub(crate) struct Own<'k> {
    arrays: Vec<Array<'k>>,
    first: Val<'k>,
    spare: Val<'k>,
}

impl<'h> Tables<'h> {
    /// Sums of `f32`s are kept in the type `sums`.
    fn new(task: &Task<'h>, scatter: &'h Scatter, sums: ScalarType) -> Self {
        let (step, host, bins) = (task.step, task.host, task.step.size_of(&scatter.shape, task.host));
        let mut forms = private_fields(step, scatter);
        for field in forms.iter_mut().flatten().filter(|field| is_f32_sum(field)) {
            field.identity = field.op.identity(sums).expect("a sum has one");
        }
        let start = forms.map_or_else(|| Start::Flagged(host.declare(Bool)), Start::Identities);
        let fields = match &start {
            Start::Identities(fields) => fields.iter().map(|field| host.declare(field.identity.ty())).collect(),
            Start::Flagged(_) => scatter.values.iter().map(|&value| host.declare(step.types.element(value))).collect(),
        };
        Self { scatter, bins, stride: bins + TABLE_GAP, fields, start }
    }

    fn flags(&self) -> Option<Buffer> {
        if let Start::Flagged(flags) = self.start { Some(flags) } else { None }
    }

    fn clear_own<'k>(&self, walker: &Walker<'_, '_, 'k>) -> Own<'k> {
        let (k, job) = (walker.k, walker.job);
        let (arrays, bins): (Vec<_>, _) =
            (self.fields.iter().map(|&buffer| job.buffer(buffer)).collect(), job.scalar(self.bins));
        let first = k.special(Special::Block, I64) * job.scalar(self.stride);
        walker.positions(Span { start: first, end: first + bins + 1 }, |slot| match &self.start {
            Start::Identities(fields) => {
                fields.iter().zip(&arrays).for_each(|(field, array)| array.store(slot, k.constant(field.identity)))
            }
            Start::Flagged(flags) => job.buffer(*flags).store(slot, k.constant(false)),
        });
        Own { arrays, first, spare: bins.cast(U32) }
    }

    fn apply<'k>(&self, job: &Job<'_, 'k>, own: &Own<'k>, batch: &Batch<'k>) {
        let (k, &Own { ref arrays, first, spare }) = (job.k, own);
        match &self.start {
            // Plain arithmetic does no harm, so dropped updates simply pile up in a spare slot.
            Start::Identities(fields) => {
                // The tables of many fields would evict one another from the cache, so they go a few at a time.
                for few in fields.iter().zip(arrays).enumerate().collect::<Vec<_>>().chunks(4) {
                    k.for_unrolled(0, batch.len, 1, 8 / few.len() as u32, |place| {
                        let (slot, values) = batch.get(place);
                        for &(number, (field, array)) in few {
                            let value = values[number].cast(array.element());
                            array.store(first + slot, array.load(first + slot).with(field.op, value));
                        }
                    });
                }
            }
            Start::Flagged(flags) => batch.apply_except(spare, |slot, values| {
                job.collide_in(self.scatter, arrays, first + slot, job.buffer(*flags).load(first + slot), values);
                job.buffer(*flags).store(first + slot, k.constant(true));
            }),
        }
    }

    fn merge(&self, walker: &Walker, count: HostVal) {
        let (k, job, scatter) = (walker.k, walker.job, self.scatter);
        let (own, destinations) = (walker.share(job.scalar(self.bins)), job.destinations(scatter));
        k.for_loop(0, job.scalar(count), 1, |table| {
            let merge = |bin| {
                let slot = table * job.scalar(self.stride) + bin;
                k.when(self.flags().map_or(k.constant(true), |flags| job.buffer(flags).load(slot)), || {
                    let fields = self.fields.iter().zip(&destinations);
                    let values: Vec<_> =
                        fields.map(|(&buffer, to)| job.buffer(buffer).load(slot).cast(to.element())).collect();
                    job.collide_in(scatter, &destinations, bin, k.constant(true), &values);
                });
            };
            walker.positions(own, merge);
        });
    }
}
