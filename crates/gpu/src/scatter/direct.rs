//! Scatters by the hardware's atomics in global memory.
//!
//! Those serve one element at a time, so each block keeps a small [`Tally`] in front of them. Each of its slots belongs
//! to the first destination that hashes to it, which is likely a popular one. Very wide elements go without.

use super::{Scattering, atomic, grid, sweep, tally::Tally};
use crate::Thread;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Length, Scope};
use warpfold_lower::{PrivateField, Update};
use warpfold_plan::Unsupported;

const TABLE_BYTES: usize = 16 << 10;
const UNOWNED: i64 = -1;

pub(super) fn schedule(scattering: &Scattering, fields: &[PrivateField]) -> Result<(), Unsupported> {
    let Scattering { task, scatter, .. } = *scattering;
    let room = TABLE_BYTES.saturating_sub(Tally::extra_bytes(fields)) / (Tally::slot_bytes(fields) + I64.size());
    // An odd number, so that destinations a power of two apart get different slots.
    let slots = (room > 0).then(|| task.tuning.count("scatter.cache_slots", room).min(room) as u32 | 1);
    let kernel = task.kernel("scatter_atomic", task.blocks("scatter.block", 256), |job| {
        let (k, thread, destinations) = (job.k, Thread::new(job.k), job.destinations(scatter));
        let table = slots.map(|slots| {
            let owners = k.shared(I64, Length::Fixed(slots));
            k.for_unrolled(thread.id, thread.id.like(slots), thread.block_size, 1, |slot| owners.store(slot, UNOWNED));
            (slots, owners, Tally::cleared(job, fields, task.host.constant(i64::from(slots))))
        });
        k.barrier(Scope::Block);
        sweep(task).run(job, |packs| {
            for element in packs.iter().flatten() {
                job.run(&job.nest.body, element);
                let Update { wanted, position, values } = job.update(scatter);
                let send = || {
                    for ((field, &array), &value) in fields.iter().zip(&destinations).zip(&values) {
                        atomic::combine(field.op, array, position, value);
                    }
                };
                k.when(wanted, || {
                    let Some((slots, owners, tally)) = &table else { return send() };
                    let slot = position.cast(U32) % *slots;
                    let seen = owners.load_relaxed(slot);
                    let claim = || vec![owners.compare_exchange(slot, UNOWNED, position)];
                    let owner = k.update_if(seen.eq(UNOWNED), &[seen], claim)[0];
                    k.branch(owner.eq(position), || tally.add_if(k.constant(true), slot, &values), send);
                });
            }
        });
        table.iter().for_each(|(_, owners, tally)| tally.drain(&destinations, |slot| owners.load(slot)));
    })?;
    kernel.launch(grid(task, &kernel).max(task.size.div_ceil(PrivateField::CAPACITY)));
    Ok(())
}
