//! Filters in one pass over memory. A thread packs what it keeps of a chunk into scratch space that stays in its cache,
//! waits its turn to pass the count on, and copies the scratch out. A scan of what is kept works on the scratch.
//!
//! A vector is packed by one permutation, which a table gives for each pattern of flags.

use crate::walk::{Span, Visit, Walker};
use crate::{Task, carry::Carry, scan::Scanner, tally::Tally};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::UnaryOp;
use warpfold_ir::graph::Value;
use warpfold_ir::kernel::{Access, Length, Special};
use warpfold_kernel::{Array, Val};
use warpfold_lower::Kept;
use warpfold_plan::Unsupported;

const SCRATCH_BYTES: usize = 128 << 10;
/// An entry of the table has four bits for each.
const MAX_LANES: usize = 8;

pub(crate) fn schedule(task: &Task, keep: Value) -> Result<(), Unsupported> {
    task.by_output_size(|access| version(task, keep, access))
}

fn version(task: &Task, keep: Value, access: Access) -> Result<(), Unsupported> {
    let (step, kept, carry) = (task.step, Kept::of(task.step.nest), Carry::new(task));
    let prefix_types = kept.prefixes.iter().map(|prefix| step.types.element(prefix.1));
    let types: Vec<_> = kept.types(step).into_iter().chain(prefix_types).collect();
    let bytes: usize = types.iter().map(|ty| ty.size()).chain(step.item_sizes().skip(1)).sum();
    let chunk = task.tuning.count("cpu.chunk", SCRATCH_BYTES / bytes.max(1)).min(1 << 20).next_multiple_of(64);
    let kernel = task.kernel_within("filter", MAX_LANES, |walker| {
        let (k, job, table) = (walker.k, walker.job, permutations(walker));
        let scratch: Vec<_> = types.iter().map(|&ty| k.shared(ty, Length::Fixed((chunk + MAX_LANES) as u32))).collect();
        let (fields, prefixes) = scratch.split_at(kept.fields.len());
        let scanner = kept.operator(job).map(|operator| Scanner::new(walker, operator, chunk));
        Carry::start(job);
        walker.chunks(job.size.like(chunk), |number, span| {
            let (count, side) = (k.variables(&[number.like(0)]), job.side_operator().map(|side| Tally::new(side, 1)));
            walker.walk(&job.nest.body, span, 1, |visit| {
                job.run(&job.nest.body, visit.first());
                side.iter().for_each(|side| side.add_item(&visit, 0));
                let values = fields.iter().copied().zip(job.get_all(&kept.fields));
                count.set(&[pack(walker, table, &visit, job.get(keep), values, count.get()[0])]);
            });
            let packed = Span { start: number.like(0), end: count.get()[0] };
            let total = scanner.as_ref().map(|scanner| {
                scanner.scan(packed, |group, take| {
                    let item = |offset| kept.item(job, |field| fields[field].load(offset));
                    walker.walk_positions(group, |visit| take(&visit, item(visit.first().position)));
                })
            });
            let (total, side) = (Kept::counted(packed.end, total), side.as_ref().map(|side| side.total(walker)));
            let (place, prefix) = Kept::uncounted(&carry.pass(walker, (number, span), total, side));
            if let Some(scanner) = &scanner {
                scanner.apply(packed, prefix, |group, prefix_at| {
                    walker.positions(group, |offset| {
                        let prefix = prefix_at(offset);
                        prefixes.iter().zip(&kept.prefixes).for_each(|(array, own)| array.store(offset, prefix[own.0]));
                    });
                });
            }
            let aligned = (-place & (walker.lanes - 1)).min(packed.end);
            for (start, end, access) in [(packed.start, aligned, Access::Plain), (aligned, packed.end, access)] {
                walker.positions(Span { start, end }, |offset| {
                    let sunk = fields[..kept.sunk.len()].iter().chain(prefixes);
                    kept.sink(job, place + offset, &sunk.map(|array| array.load(offset)).collect::<Vec<_>>(), access);
                });
            }
        });
    })?;
    let grid = task.size.div_ceil(chunk as i64).min(kernel.resident).max(1);
    kernel.launch(grid);
    Ok(())
}

/// Appends the `values` of the lanes that `keep` to their arrays, which hold `count`, and gives the new count.
fn pack<'k>(
    walker: &Walker<'_, '_, 'k>,
    table: Array<'k>,
    visit: &Visit<'k>,
    keep: Val<'k>,
    values: impl Iterator<Item = (Array<'k>, Val<'k>)>,
    count: Val<'k>,
) -> Val<'k> {
    let (k, (arrays, mut values)): (_, (Vec<_>, Vec<_>)) = (walker.k, values.unzip());
    let (mut kept, mut place) = (keep.cast(U32), count);
    if matches!(visit, Visit::Vectors(_)) {
        let flags = k.ballot(keep, U32);
        values = k.shuffle_from(&values, table.load(flags) >> (walker.lane.cast(U32) * 4));
        (kept, place) = (flags.apply(UnaryOp::CountOnes), place + k.special(Special::Thread, I64));
    }
    // What is not kept lands past the end, where the next write covers it.
    arrays.iter().zip(values).for_each(|(array, value)| array.store(place, value));
    count + kept.cast(I64)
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
