//! Scatters whose elements may collide, with no atomics: a core would pay more for one than for the update itself.
//!
//! - **Private tables**, if there are more updates than the tables have slots. Each thread takes a share of the source,
//!   and a second kernel merges the tables into the destination.
//! - **Ownership**, otherwise. Each thread walks the whole source, and makes the updates to its share of the destination.

mod batch;

use crate::Task;
use crate::walk::{Span, Walker};
use batch::Batch;
use warpfold_ir::CompareOp;
use warpfold_ir::ScalarType::{Bool, I64, U32};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{PrivateField, Update, private_fields};
use warpfold_plan::{Buffer, HostVal, Unsupported};

/// The most destinations that one thread looks after, so that a `u32` names each, with some to spare.
const MAX_SLOTS: i64 = 1 << 31;
/// Tables lie this many slots apart, so that no core's prefetcher takes lines that another is writing.
const TABLE_GAP: i64 = 1024;

pub(crate) fn schedule(task: &Task, scatter: &Scatter) -> Result<(), Unsupported> {
    let bins = task.step.size_of(&scatter.shape, task.host);
    let chunks = task.size.div_ceil(task.chunk());
    if scatter.combiner.is_none() {
        return by_ownership(task, scatter, bins, chunks);
    }
    let most_tables = bins.le(MAX_SLOTS).select((task.size / bins.max(1)).min(chunks), 0);
    task.host.branch(
        most_tables.le(1),
        || by_ownership(task, scatter, bins, chunks),
        || by_tables(task, scatter, bins, most_tables),
    )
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
            scatter,
            Span { start: job.size.like(0), end: job.size },
            |update| slot_within(update, own, dropped),
            |batch| {
                batch.apply_except(dropped, |slot, values| {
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

fn by_tables<'h>(
    task: &Task<'h>,
    scatter: &Scatter,
    bins: HostVal<'h>,
    most_tables: HostVal<'h>,
) -> Result<(), Unsupported> {
    let (host, start) = (
        task.host,
        private_fields(task.step, scatter).map_or_else(|| Start::Flagged(task.host.declare(Bool)), Start::Identities),
    );
    let fields = match &start {
        Start::Identities(fields) => fields.iter().map(|field| host.declare(field.identity.ty())).collect(),
        Start::Flagged(_) => scatter.values.iter().map(|&value| host.declare(task.step.types.element(value))).collect(),
    };
    let tables = Tables { bins, stride: bins + TABLE_GAP, fields, start };
    let fill = task.kernel("scatter_private", |walker| tables.fill(walker, scatter))?;
    let count = most_tables.min(fill.resident).max(task.size.div_ceil(PrivateField::CAPACITY));
    tables.fields.iter().chain(&tables.flags()).for_each(|&buffer| host.allocate(buffer, count * tables.stride));
    fill.launch(count);
    let merge = task.kernel("merge_tables", |walker| tables.merge(walker, scatter, count))?;
    let grid = (count * bins).div_ceil(task.chunk()).min(merge.resident);
    merge.launch(grid);
    Ok(())
}

impl Tables<'_> {
    fn flags(&self) -> Option<Buffer> {
        if let Start::Flagged(flags) = self.start { Some(flags) } else { None }
    }

    fn fill<'k>(&self, walker: &Walker<'_, '_, 'k>, scatter: &Scatter) {
        let (k, job) = (walker.k, walker.job);
        let (table, bins): (Vec<_>, _) =
            (self.fields.iter().map(|&buffer| job.buffer(buffer)).collect(), job.scalar(self.bins));
        let (first, spare) = (k.special(Special::Block, I64) * job.scalar(self.stride), bins.cast(U32));
        walker.positions(Span { start: first, end: first + bins + 1 }, |slot| match &self.start {
            Start::Identities(fields) => {
                fields.iter().zip(&table).for_each(|(field, array)| array.store(slot, k.constant(field.identity)))
            }
            Start::Flagged(flags) => job.buffer(*flags).store(slot, k.constant(false)),
        });
        let slot_of = |update: &Update<'k>| update.wanted.select(update.position.cast(U32), spare);
        Batch::each(walker, scatter, walker.share(job.size), slot_of, |batch| match &self.start {
            // Plain arithmetic does no harm, so dropped updates simply pile up in a spare slot.
            Start::Identities(fields) => k.for_unrolled(0, batch.len, 1, 8, |place| {
                let (slot, values) = batch.get(place);
                for ((field, array), value) in fields.iter().zip(&table).zip(values) {
                    array.store(first + slot, array.load(first + slot).with(field.op, value.cast(array.element())));
                }
            }),
            Start::Flagged(flags) => batch.apply_except(spare, |slot, values| {
                job.collide_in(scatter, &table, first + slot, job.buffer(*flags).load(first + slot), values);
                job.buffer(*flags).store(first + slot, k.constant(true));
            }),
        });
    }

    fn merge(&self, walker: &Walker, scatter: &Scatter, count: HostVal) {
        let (k, job) = (walker.k, walker.job);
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
