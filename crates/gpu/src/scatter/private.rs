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
/// The same for whole tables beside the tile of a scan, where they are cleared and merged for each tile.
const BESIDE_SCAN_BYTES: i64 = 2 << 10;

struct Table<'h> {
    scatter: &'h Scatter,
    fields: Vec<PrivateField>,
    bins: HostVal<'h>,
}

impl<'h> Table<'h> {
    fn new(task: &Task<'h>, scatter: &'h Scatter) -> Self {
        let fields = private_fields(task.step, scatter).expect("its combiner has an identity");
        Self { scatter, fields, bins: task.step.size_of(&scatter.shape, task.host) }
    }

    fn bytes(&self) -> HostVal<'h> {
        self.bins * self.fields.iter().map(|field| field.identity.ty().size() as i64).sum::<i64>()
    }
}

/// The tables of all of a step's scatters.
pub(crate) struct Private<'h> {
    tables: Vec<Table<'h>>,
    /// The shared memory that copies may fill.
    copies_bytes: i64,
}

impl<'h> Private<'h> {
    pub fn new(task: &Task<'h>) -> Self {
        let tables = task.step.nest.scatters.iter().map(|scatter| Table::new(task, scatter)).collect();
        Self { tables, copies_bytes: if task.step.nest.scan().is_some() { BESIDE_SCAN_BYTES } else { COPIES_BYTES } }
    }

    fn bytes(&self) -> HostVal<'h> {
        self.tables.iter().map(Table::bytes).reduce(|left, right| left + right).expect("there is a scatter")
    }

    /// Whether the tables fit, and there are enough updates to pay for clearing and merging them on each multiprocessor.
    pub fn suits(&self, task: &Task<'h>) -> HostVal<'h> {
        let padding = task.step.nest.destinations().count() * ALIGNMENT as usize;
        let folded: usize =
            task.step.item_sizes().map(|size| 2 * (size * WARP as usize + 2 * ALIGNMENT as usize)).sum();
        let room = match task.step.nest.scan() {
            Some(_) => BESIDE_SCAN_BYTES,
            None => task.limits.shared_bytes_per_block as i64 - (padding + folded) as i64,
        };
        let fits = self.bytes().le(task.tuned("scatter.private_bytes", room).min(room));
        let most_bins = (task.size / i64::from(task.limits.multiprocessors)).max(1024);
        self.tables.iter().fold(fits, |suits, table| suits & table.bins.le(most_bins))
    }

    /// A block's own tables, which it may use after a barrier.
    pub fn cleared<'j, 'k>(&'j self, task: &Task<'h>, job: &'j Job<'h, 'k>) -> Vec<Shared<'j, 'h, 'k>> {
        let twice = self.bytes() * 2;
        let copies = (0..WARP.ilog2()).fold(task.host.constant(1i64), |copies, _| {
            (twice * copies).le(self.copies_bytes).select(copies * 2, copies)
        });
        self.tables.iter().map(|table| Shared::cleared(job, Thread::new(job.k), table, copies)).collect()
    }
}

pub(super) fn schedule<'h>(task: &Task<'h>, private: &Private<'h>) -> Result<(), Unsupported> {
    let partials = task.step.nest.fold.as_ref().map(|fold| PartialBuffers::of(fold, task.step, task.host));
    let kernel = task.kernel("scatter_private", task.blocks("scatter.block", 256), |job| {
        let (k, thread) = (job.k, Thread::new(job.k));
        let tables = private.cleared(task, job);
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
pub(crate) struct Shared<'j, 'h, 'k> {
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
        k.for_unrolled(thread.id, slots.cast(U32), thread.block_size, 4, |slot| {
            arrays.iter().for_each(|(field, array)| array.store(slot, k.constant(field.identity)));
        });
        Self { job, thread, table, arrays, copies: job.scalar(copies).cast(U32) }
    }

    /// Takes in the element that was lowered last.
    pub fn update(&self) {
        let update = self.job.update(self.table.scatter);
        self.job.k.when(update.wanted, || {
            let slot = update.position.cast(U32) * self.copies + (self.thread.lane & (self.copies - 1));
            for (&(field, array), value) in self.arrays.iter().zip(&update.values) {
                atomic::combine(field.op, array, slot, value.cast(array.element()));
            }
        });
    }

    /// For the whole block, after a barrier.
    pub fn merge(&self) {
        let Self { job, thread, copies, .. } = *self;
        let k = job.k;
        k.for_unrolled(thread.id, job.scalar(self.table.bins).cast(U32), thread.block_size, 1, |bin| {
            for (&(field, array), destination) in self.arrays.iter().zip(job.destinations(self.table.scatter)) {
                let total = k.variables(&[k.constant(field.identity)]);
                // Each lane starts at a different copy, and so in a different bank.
                k.for_unrolled(0, copies, 1, 8, |copy| {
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
