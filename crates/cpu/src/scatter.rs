//! Scatters whose elements may collide, with no atomics: a core would pay more for one than for the update itself.
//!
//! - **Private tables**, if there are more updates than the tables have slots. Each thread takes a share of the source,
//!   and a second kernel merges the tables into the destination.
//! - **Ownership**, otherwise. Each thread walks the whole source, and makes the updates to its share of the destination.

use crate::Task;
use crate::walk::{Span, Visit, Walker};
use warpfold_ir::CompareOp;
use warpfold_ir::ScalarType::{Bool, I32, I64};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{PrivateField, Update, private_fields};
use warpfold_plan::{HostVal, Unsupported};

/// Tables start this many slots apart at least, so that two threads never write one cache line.
const TABLE_GAP: i64 = 128;

pub(crate) fn schedule(task: &Task, scatter: &Scatter) -> Result<(), Unsupported> {
    let bins = task.step.size_of(&scatter.shape, task.host);
    let chunks = task.size.div_ceil(task.chunk());
    if scatter.combiner.is_none() {
        return by_ownership(task, scatter, bins, chunks);
    }
    let most_tables = (task.size / bins.max(1)).min(chunks);
    task.host.branch(
        most_tables.le(1),
        || by_ownership(task, scatter, bins, chunks),
        || by_tables(task, scatter, bins, most_tables),
    )
}

/// Has `apply` perform, one at a time, each update from `span` that is not dropped and that `accepts`.
fn each_update<'k>(
    walker: &Walker<'_, '_, 'k>,
    scatter: &Scatter,
    span: Span<'k>,
    accepts: impl Fn(&Update<'k>) -> Val<'k>,
    apply: impl Fn(&Update<'k>),
) {
    let (k, job) = (walker.k, walker.job);
    walker.walk(&job.nest.body, span, 1, |visit| {
        let is_vector = matches!(visit, Visit::Vectors(_));
        job.run(&job.nest.body, &visit.elements()[0]);
        let update = job.update(scatter);
        k.when(update.wanted & accepts(&update), || {
            if !is_vector {
                return apply(&update);
            }
            // Reading the lane gives each its turn, even when all make the very same update.
            k.each_lane(|| k.when(k.special(Special::Thread, I32).ge(0), || apply(&update)));
        });
    });
}

fn by_ownership<'h>(
    task: &Task<'h>,
    scatter: &Scatter,
    bins: HostVal<'h>,
    chunks: HostVal<'h>,
) -> Result<(), Unsupported> {
    let kernel = task.kernel("scatter_owned", |walker| {
        let (k, job) = (walker.k, walker.job);
        let (own, destinations) = (walker.share(job.scalar(bins)), job.destinations(scatter));
        each_update(
            walker,
            scatter,
            Span { start: job.size.like(0), end: job.size },
            |update| {
                update.position.with(CompareOp::InRange, own.end) & !update.position.with(CompareOp::InRange, own.start)
            },
            |update| job.collide_in(scatter, &destinations, update.position, k.constant(true), &update.values),
        );
    })?;
    let grid = chunks.min(kernel.resident);
    kernel.launch(grid);
    Ok(())
}

/// With an identity for each field, tables start out holding it. Without, each slot has a flag that says it is full.
fn by_tables<'h>(
    task: &Task<'h>,
    scatter: &Scatter,
    bins: HostVal<'h>,
    most_tables: HostVal<'h>,
) -> Result<(), Unsupported> {
    let (host, fields) = (task.host, private_fields(task.step, scatter));
    let types = scatter.values.iter().enumerate().map(|(field, &value)| {
        fields.as_ref().map_or(task.step.types.element(value), |fields| fields[field].identity.ty())
    });
    let (buffers, flags): (Vec<_>, _) =
        (types.map(|ty| host.declare(ty)).collect(), fields.is_none().then(|| host.declare(Bool)));
    let stride = bins + TABLE_GAP;
    let fill = task.kernel("scatter_private", |walker| {
        let (k, job) = (walker.k, walker.job);
        let (table, flags): (Vec<_>, _) =
            (buffers.iter().map(|&buffer| job.buffer(buffer)).collect(), flags.map(|flags| job.buffer(flags)));
        let first = k.special(Special::Block, I64) * job.scalar(stride);
        k.for_loop(first, first + job.scalar(bins), 1, |slot| {
            flags.iter().for_each(|flags| flags.store(slot, k.constant(false)));
            fields
                .iter()
                .flatten()
                .zip(&table)
                .for_each(|(field, array)| array.store(slot, k.constant(field.identity)));
        });
        each_update(
            walker,
            scatter,
            walker.share(job.size),
            |_| k.constant(true),
            |update| {
                let slot = first + update.position.narrowest().cast(I64);
                if let Some(flags) = flags {
                    job.collide_in(scatter, &table, slot, flags.load(slot), &update.values);
                    flags.store(slot, k.constant(true));
                }
                for ((field, array), value) in fields.iter().flatten().zip(&table).zip(&update.values) {
                    array.store(slot, array.load(slot).with(field.op, value.cast(array.element())));
                }
            },
        );
    })?;
    let tables = most_tables.min(fill.resident).max(task.size.div_ceil(PrivateField::CAPACITY));
    buffers.iter().chain(&flags).for_each(|&buffer| host.allocate(buffer, tables * stride));
    fill.launch(tables);

    let merge = task.kernel("merge_tables", |walker| {
        let (k, job) = (walker.k, walker.job);
        let (own, destinations) = (walker.share(job.scalar(bins)), job.destinations(scatter));
        k.for_loop(0, job.scalar(tables), 1, |table| {
            k.for_loop(own.start, own.end, 1, |bin| {
                let slot = table * job.scalar(stride) + bin;
                k.when(flags.map_or(k.constant(true), |flags| job.buffer(flags).load(slot)), || {
                    let values: Vec<_> = buffers
                        .iter()
                        .zip(&destinations)
                        .map(|(&buffer, to)| job.buffer(buffer).load(slot).cast(to.element()))
                        .collect();
                    job.collide_in(scatter, &destinations, bin, k.constant(true), &values);
                });
            });
        });
    })?;
    let grid = (tables * bins).div_ceil(task.chunk()).min(merge.resident);
    merge.launch(grid);
    Ok(())
}
