//! Filters in one pass over memory. A thread packs what it keeps of a chunk into scratch space that stays in its cache,
//! waits its turn to pass the count on, and copies the scratch out.
//!
//! A vector is packed by one permutation, which a table gives for each pattern of flags.

use crate::Task;
use crate::scan::pass_carry;
use crate::walk::{Span, Visit, Walker};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::UnaryOp;
use warpfold_ir::graph::Value;
use warpfold_ir::kernel::{Access, Length, Special};
use warpfold_kernel::Array;
use warpfold_lower::{Partial, PartialBuffers};
use warpfold_plan::Unsupported;

const SCRATCH_BYTES: usize = 128 << 10;
/// An entry of the table has four bits for each.
const MAX_LANES: usize = 8;

pub(crate) fn schedule(task: &Task, keep: Value) -> Result<(), Unsupported> {
    task.by_output_size(|access| version(task, keep, access))
}

fn version(task: &Task, keep: Value, access: Access) -> Result<(), Unsupported> {
    let (stores, carry) = (&task.step.nest.stores, PartialBuffers::declare(task.step, task.host));
    let types: Vec<_> = stores.iter().map(|store| task.step.types.element(store.value)).collect();
    let bytes: usize = types.iter().map(|ty| ty.size()).sum();
    let chunk = task.tuning.count("cpu.chunk", SCRATCH_BYTES / bytes).min(1 << 20).next_multiple_of(64);
    let kernel = task.kernel_within("filter", MAX_LANES, |walker| {
        let (k, job, operator, table) = (walker.k, walker.job, walker.job.operator(), permutations(walker));
        let scratch: Vec<_> = types.iter().map(|&ty| k.shared(ty, Length::Fixed((chunk + MAX_LANES) as u32))).collect();
        k.when(job.size.eq(0), || operator.store_total(&operator.initial()));
        walker.chunks(job.size.like(chunk), |number, span| {
            let count = k.variables(&[number.like(0)]);
            walker.walk(&job.nest.body, span, 1, |visit| {
                let is_vector = matches!(visit, Visit::Vectors(_));
                job.run(&job.nest.body, &visit.elements()[0]);
                let (mut values, mut place) =
                    (stores.iter().map(|store| job.get(store.value)).collect::<Vec<_>>(), count.get()[0]);
                let mut kept = job.get(keep).cast(U32);
                if is_vector {
                    let flags = k.ballot(job.get(keep), U32);
                    values = k.shuffle_from(&values, table.load(flags) >> (walker.lane.cast(U32) * 4));
                    (kept, place) = (flags.apply(UnaryOp::CountOnes), place + k.special(Special::Thread, I64));
                }
                // What is not kept lands past the end, where the next write covers it.
                scratch.iter().zip(values).for_each(|(field, value)| field.store(place, value));
                count.set(&[count.get()[0] + kept.cast(I64)]);
            });
            let place = pass_carry(walker, number, span, &Partial::of(count.get()), &operator.global(&carry)).values[0];
            let (end, aligned) = (count.get()[0], (-place & (walker.lanes - 1)).min(count.get()[0]));
            for (start, end, access) in [(place.like(0), aligned, Access::Plain), (aligned, end, access)] {
                walker.positions(Span { start, end }, |offset| {
                    for (store, field) in stores.iter().zip(&scratch) {
                        job.output(store.result).store_pack(place + offset, &[field.load(offset)], access);
                    }
                });
            }
        });
    })?;
    carry.allocate(task.host, task.host.constant(1i64));
    let grid = task.size.div_ceil(chunk as i64).min(kernel.resident).max(1);
    kernel.launch(grid);
    Ok(())
}

/// For each pattern of flags, the lanes whose flags are set, from the lowest bits up.
fn permutations<'k>(walker: &Walker<'_, '_, 'k>) -> Array<'k> {
    let (k, table) = (walker.k, walker.k.shared(U32, Length::Fixed(1 << MAX_LANES)));
    table.store(0, 0);
    k.for_loop(1, k.int(U32, 1u32 << walker.lanes.min(MAX_LANES)), 1, |flags| {
        table.store(flags, (table.load(flags & (flags - 1)) << 4) | flags.apply(UnaryOp::TrailingZeros));
    });
    table
}
