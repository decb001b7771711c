//! The general scatter, for any combiner on any element.
//!
//! Each slot of a block's table belongs to the first destination that hashes to it, which is likely a popular one.
//! Updates for it meet there, under a lock in shared memory; the rest go straight to global memory, as the table does at
//! the end. There one field is swapped in, and several are written under a lock, so that they never mix.

use super::{Scattering, atomic};
use crate::Thread;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Length, Scope};
use warpfold_plan::Unsupported;

const TABLE_BYTES: usize = 24 << 10;
/// A power of two, small enough to stay in the L2 cache.
const MAX_LOCKS: i64 = 1 << 20;
const UNOWNED: i64 = -1;

pub(super) fn schedule(scattering: &Scattering) -> Result<(), Unsupported> {
    let Scattering { task, scatter, bins, .. } = *scattering;
    // The code for an update is long, so it is not unrolled.
    let scattering = &Scattering { sweep: crate::sweep::Sweep::SINGLE, ..*scattering };
    let types: Vec<_> = scatter.values.iter().map(|&value| task.step.types.element(value)).collect();
    let slot_bytes = types.iter().chain(&[I64, U32]).map(|ty| ty.size()).sum::<usize>();
    // An odd number, so that destinations a power of two apart get different slots.
    let slots =
        task.tuning.count("scatter.cache_slots", TABLE_BYTES / slot_bytes).min(TABLE_BYTES / slot_bytes) as u32 | 1;
    let locks = (types.len() > 1).then(|| task.host.declare(U32));
    let kernel = task.kernel("scatter_cached", task.blocks("scatter.block", 256), |job| {
        let (k, thread, destinations) = (job.k, Thread::new(job.k), job.destinations(scatter));
        let [owners, slot_locks] = [I64, U32].map(|ty| k.shared(ty, Length::Fixed(slots)));
        let table: Vec<_> = types.iter().map(|&ty| k.shared(ty, Length::Fixed(slots))).collect();
        let each_slot =
            |visit: &dyn Fn(_)| k.for_unrolled(thread.id, thread.id.like(slots), thread.block_size, 1, visit);
        let send = |position, values: &[_]| match locks {
            None => atomic::swap_in(destinations[0], position, |old| job.collide(scatter, &[old], values)[0]),
            Some(locks) => atomic::locked(job.buffer(locks), position & (MAX_LOCKS - 1), |_| {
                job.collide_in(scatter, &destinations, position, k.constant(true), values);
            }),
        };
        each_slot(&|slot| {
            owners.store(slot, UNOWNED);
            slot_locks.store(slot, 0);
        });
        k.barrier(Scope::Block);
        scattering.each_update(job, |update| {
            let slot = update.position.cast(U32) % slots;
            let seen = owners.load_relaxed(slot);
            let owner = k
                .update_if(seen.eq(UNOWNED), &[seen], || vec![owners.compare_exchange(slot, UNOWNED, update.position)])
                [0];
            k.branch(
                owner.eq(UNOWNED) | owner.eq(update.position),
                || {
                    atomic::locked(slot_locks, slot, |is_full| {
                        job.collide_in(scatter, &table, slot, is_full, &update.values)
                    })
                },
                || send(update.position, &update.values),
            );
        });
        k.barrier(Scope::Block);
        each_slot(&|slot| {
            let owner = owners.load(slot);
            k.when(owner.ne(UNOWNED), || send(owner, &table.iter().map(|field| field.load(slot)).collect::<Vec<_>>()));
        });
    })?;
    locks.into_iter().for_each(|locks| task.host.allocate_zeros(locks, bins.min(MAX_LOCKS)));
    let grid = scattering.grid(&kernel);
    kernel.launch(grid);
    Ok(())
}
