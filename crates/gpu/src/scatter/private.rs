//! Each block fills its own table in shared memory, and merges it into the destination at the end.
//!
//! Where there is room, each bin has up to 32 copies, one for each lane, so that a warp's updates never conflict.

use super::{Scattering, atomic};
use crate::Thread;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Scope, WARP};
use warpfold_lower::PrivateField;
use warpfold_plan::{HostVal, Unsupported};

/// The shared memory that copies may fill.
const COPIES_BYTES: i64 = 32 << 10;

fn bytes(fields: &[PrivateField]) -> i64 {
    fields.iter().map(|field| field.identity.ty().size() as i64).sum()
}

/// Whether a table fits, and there are enough updates to pay for clearing and merging one on each multiprocessor.
pub(super) fn suits<'h>(scattering: &Scattering<'_, 'h>, fields: &[PrivateField]) -> HostVal<'h> {
    let Scattering { task, bins, .. } = *scattering;
    let room = task.limits.shared_bytes_per_block as i64 - fields.len() as i64 * warpfold_ir::kernel::ALIGNMENT as i64;
    let most_bins = task.tuning.get("scatter.private_bytes", room).min(room) / bytes(fields);
    bins.le(most_bins) & bins.le((task.size / i64::from(task.limits.multiprocessors)).max(1024))
}

pub(super) fn schedule(scattering: &Scattering, fields: &[PrivateField]) -> Result<(), Unsupported> {
    let Scattering { task, scatter, bins, .. } = *scattering;
    let copies = (0..WARP.ilog2()).fold(task.host.constant(1i64), |copies, _| {
        (bins * copies * (2 * bytes(fields))).le(COPIES_BYTES).select(copies * 2, copies)
    });
    let slots = bins * copies;
    let kernel = task.kernel("scatter_private", task.blocks("scatter.block", 256), |job| {
        let (k, thread) = (job.k, Thread::new(job.k));
        let tables: Vec<_> =
            fields.iter().map(|field| (field, k.shared_sized_by(field.identity.ty(), job.scalar(slots)))).collect();
        let [bins, copies, slots] = [bins, copies, slots].map(|size| job.scalar(size).cast(U32));
        k.for_unrolled(thread.id, slots, thread.block_size, 1, |slot| {
            tables.iter().for_each(|(field, table)| table.store(slot, k.constant(field.identity)));
        });
        k.barrier(Scope::Block);
        let own_copy = thread.lane & (copies - 1);
        scattering.each_update(job, |update| {
            let slot = update.position.cast(U32) * copies + own_copy;
            for (&(field, table), value) in tables.iter().zip(&update.values) {
                atomic::combine(field.op, table, slot, value.cast(table.element()));
            }
        });
        k.barrier(Scope::Block);
        k.for_unrolled(thread.id, bins, thread.block_size, 1, |bin| {
            for (&(field, table), destination) in tables.iter().zip(job.destinations(scatter)) {
                let total = k.variables(&[k.constant(field.identity)]);
                // Each lane starts at a different copy, and so in a different bank.
                k.for_unrolled(0, copies, 1, 1, |copy| {
                    total.set(&[
                        total.get()[0].with(field.op, table.load(bin * copies + ((copy + bin) & (copies - 1))))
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
    })?;
    let grid = scattering.grid(&kernel).max(task.size.div_ceil(PrivateField::CAPACITY));
    kernel.launch(grid);
    Ok(())
}
