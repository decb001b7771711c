//! Each block fills its own table in shared memory, and merges it into the destination at the end.
//!
//! Where there is room, each bin has up to 32 copies, one for each lane, so that a warp's updates never conflict.

use super::{atomic, grid, sweep};
use crate::{Task, Thread, reduce::fold_grid};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::{ALIGNMENT, Access, Scope, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, PartialBuffers, PrivateField, private_fields};
use warpfold_plan::{HostVal, Unsupported};

/// The shared memory that copies may fill.
const COPIES_BYTES: i64 = 32 << 10;

pub(super) struct Table<'h> {
    scatter: &'h Scatter,
    fields: Vec<PrivateField>,
    bins: HostVal<'h>,
}

impl<'h> Table<'h> {
    pub fn new(task: &Task<'h>, scatter: &'h Scatter) -> Self {
        let fields = private_fields(task.step, scatter).expect("its combiner has an identity");
        Self { scatter, fields, bins: task.step.size_of(&scatter.shape, task.host) }
    }

    fn bytes(&self) -> HostVal<'h> {
        self.bins * self.fields.iter().map(|field| field.identity.ty().size() as i64).sum::<i64>()
    }
}

fn bytes<'h>(tables: &[Table<'h>]) -> HostVal<'h> {
    tables.iter().map(Table::bytes).reduce(|left, right| left + right).expect("there is a scatter")
}

/// The most shared memory that the padding of the tables and a reduction of the block take.
fn reserved(task: &Task, tables: &[Table]) -> i64 {
    let arrays: usize = tables.iter().map(|table| table.fields.len()).sum();
    let folded: usize = task.step.item_sizes().map(|size| 2 * (size * WARP as usize + 2 * ALIGNMENT as usize)).sum();
    (arrays * ALIGNMENT as usize + folded) as i64
}

/// Whether the tables fit, and there are enough updates to pay for clearing and merging them on each multiprocessor.
pub(super) fn suits<'h>(task: &Task<'h>, tables: &[Table<'h>]) -> HostVal<'h> {
    let room = task.limits.shared_bytes_per_block as i64 - reserved(task, tables);
    let fits = bytes(tables).le(task.tuning.get("scatter.private_bytes", room).min(room));
    let most_bins = (task.size / i64::from(task.limits.multiprocessors)).max(1024);
    tables.iter().fold(fits, |suits, table| suits & table.bins.le(most_bins))
}

pub(super) fn schedule<'h>(task: &Task<'h>, tables: &[Table<'h>]) -> Result<(), Unsupported> {
    let twice = bytes(tables) * 2;
    let copies = (0..WARP.ilog2())
        .fold(task.host.constant(1i64), |copies, _| (twice * copies).le(COPIES_BYTES).select(copies * 2, copies));
    let partials = task.step.nest.fold.as_ref().map(|fold| PartialBuffers::of(fold, task.step, task.host));
    let kernel = task.kernel("scatter_private", task.blocks("scatter.block", 256), |job| {
        let (k, thread) = (job.k, Thread::new(job.k));
        let tables: Vec<_> = tables.iter().map(|table| Shared::cleared(job, thread, table, copies)).collect();
        k.barrier(Scope::Block);
        let total = partials.as_ref().map(|_| job.operator().accumulator(job.operator().empty()));
        sweep(task).run(job, |packs| {
            job.store(packs, Access::Plain, || {
                tables.iter().for_each(Shared::update);
                total.iter().for_each(|total| total.add_item());
            });
        });
        k.barrier(Scope::Block);
        tables.iter().for_each(Shared::merge);
        if let Some((total, partials)) = total.zip(partials.as_ref()) {
            let of_warp = job.operator().fold_lanes(thread.lane, WARP, total.get());
            fold_grid(job, thread, &of_warp, &job.operator().global(partials));
        }
    })?;
    // Even an empty reduction has a total.
    let grid = grid(task, &kernel).max(task.size.div_ceil(PrivateField::CAPACITY)).max(i64::from(partials.is_some()));
    partials.iter().for_each(|partials| partials.allocate(task.host, grid));
    kernel.launch(grid);
    Ok(())
}

/// A block's own table.
struct Shared<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    table: &'j Table<'h>,
    arrays: Vec<(PrivateField, Array<'k>)>,
    /// How many slots each bin has, as a `u32`.
    copies: Val<'k>,
}

impl<'j, 'h, 'k> Shared<'j, 'h, 'k> {
    fn cleared(job: &'j Job<'h, 'k>, thread: Thread<'k>, table: &'j Table<'h>, copies: HostVal<'h>) -> Self {
        let (k, slots) = (job.k, job.scalar(table.bins * copies));
        let arrays: Vec<_> =
            table.fields.iter().map(|&field| (field, k.shared_sized_by(field.identity.ty(), slots))).collect();
        k.for_unrolled(thread.id, slots.cast(U32), thread.block_size, 1, |slot| {
            arrays.iter().for_each(|(field, array)| array.store(slot, k.constant(field.identity)));
        });
        Self { job, thread, table, arrays, copies: job.scalar(copies).cast(U32) }
    }

    /// Takes in the element that was lowered last.
    fn update(&self) {
        let update = self.job.update(self.table.scatter);
        self.job.k.when(update.wanted, || {
            let slot = update.position.cast(U32) * self.copies + (self.thread.lane & (self.copies - 1));
            for (&(field, array), value) in self.arrays.iter().zip(&update.values) {
                atomic::combine(field.op, array, slot, value.cast(array.element()));
            }
        });
    }

    fn merge(&self) {
        let Self { job, thread, copies, .. } = *self;
        let k = job.k;
        k.for_unrolled(thread.id, job.scalar(self.table.bins).cast(U32), thread.block_size, 1, |bin| {
            for (&(field, array), destination) in self.arrays.iter().zip(job.destinations(self.table.scatter)) {
                let total = k.variables(&[k.constant(field.identity)]);
                // Each lane starts at a different copy, and so in a different bank.
                k.for_unrolled(0, copies, 1, 1, |copy| {
                    total.set(&[
                        total.get()[0].with(field.op, array.load(bin * copies + ((copy + bin) & (copies - 1))))
                    ]);
                });
                let total = total.get()[0];
                let matters =
                    if total.ty().is_float() { k.constant(true) } else { total.ne(k.constant(field.identity)) };
                k.when(matters, || {
                    atomic::combine(field.op, destination, bin.cast(I64), total.cast(destination.element()))
                });
            }
        });
    }
}
