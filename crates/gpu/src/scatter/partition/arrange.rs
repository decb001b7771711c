//! Sorts the updates of one tile by bucket. The block counts them, scans the counts, and hands out places.
//!
//! Updates that are not wanted go to a bucket past the last, so that no branch parts one atomic from the next.

use super::{HALF_WORD, Layout, Partition};
use crate::sweep::{ACCESS_BYTES, copies, pack_for};
use crate::{Thread, sum_through};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I64, U16, U32};
use warpfold_ir::kernel::{Access, Length, Scope, Special, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Element, Job, Traits, Updates};
use warpfold_plan::HostVal;

/// How many counters there are for each thread.
pub(super) const COUNTERS: u32 = 4;
/// So many neighbours stay together in shared memory.
const GROUP: u32 = 8;

/// Each bucket has a counter for each of so many `lanes`.
pub(super) fn write<'k>(partition: &Partition, job: &Job<'_, 'k>, lanes: HostVal) {
    let (k, thread, layout) = (job.k, Thread::new(job.k), partition.layout);
    let (lanes, buckets) = (job.scalar(lanes).cast(U32), job.scalar(partition.buckets).cast(U32));
    let counters = k.shared(U32, Length::Fixed(COUNTERS * layout.threads));
    counters.store_pack(thread.id * COUNTERS, &k.zeros(&[U32; COUNTERS as usize]), Access::Plain);
    k.barrier(Scope::Block);
    // The last tile may be partial, and so slow. It starts first.
    let tile = job.scalar(partition.batch.tiles) - 1 - k.special(Special::Block, I64);
    let updates = load(partition, job, (job.scalar(partition.batch.first_tile) + tile) * layout.tile());
    let updates = || updates.chunks(partition.updates.len());
    let count = |position: Val<'k>| {
        counters.atomic_combine(BinaryOp::Add, (position >> layout.bin_bits) * lanes + (thread.lane & (lanes - 1)), 1)
    };
    updates().for_each(|update| _ = count(update[0]));
    scan(counters, thread, layout);

    let scratch: Vec<_> = partition.updates.iter().map(|&buffer| job.buffer(buffer)).collect();
    let arranged: Vec<_> =
        scratch.iter().map(|field| k.shared(field.element(), Length::Fixed(layout.tile()))).collect();
    for update in updates() {
        // Keeping each counter's address since the count would take twice the registers.
        let position = k.conceal(update[0]);
        let place = swizzled(count(position));
        arranged[0].store(place, (position & ((1u32 << layout.bin_bits) - 1)).cast(U16));
        arranged.iter().zip(update).skip(1).for_each(|(field, &value)| field.store(place, value));
    }
    k.barrier(Scope::Block);

    let end_of = |bucket: Val<'k>| counters.load((bucket + 1) * lanes - 1);
    let padded = end_of(buckets - 1).div_ceil(GROUP) * GROUP;
    k.when(thread.id.lt(buckets), || {
        let (start, end) = (thread.id.ne(0).select(end_of(thread.id.max(1) - 1), 0), end_of(thread.id));
        job.buffer(partition.runs).store(tile.cast(U32) * buckets + thread.id, start | end << HALF_WORD);
        let total = job.scalar(partition.batch.number) * buckets.cast(I64) + thread.id.cast(I64);
        k.when(start.ne(end), || _ = job.buffer(partition.totals).atomic_combine(BinaryOp::Add, total, end - start));
    });
    for (from, to) in arranged.iter().zip(scratch) {
        let pack = (ACCESS_BYTES / to.element().size()).min(GROUP as usize);
        for first in (0..layout.tile()).step_by(pack * layout.threads as usize) {
            let place = thread.id * pack + first;
            k.when(place.lt(padded), || {
                let values = from.load_pack(swizzled(place), pack, Access::Plain);
                to.store_pack(tile.cast(U32) * layout.tile() + place, &values, Access::Plain);
            });
        }
    }
}

/// If most updates go to one bucket, the lanes' places lie a power of two apart. This spreads them over the banks.
fn swizzled(place: Val) -> Val {
    place ^ ((place >> 3 ^ place >> 6 ^ place >> 9) & (7 * GROUP))
}

/// The thread's updates from the tile at `start`, end to end: each is a `u32` position and the varying values.
fn load<'k>(partition: &Partition, job: &Job<'_, 'k>, start: Val<'k>) -> Vec<Val<'k>> {
    let (k, body, Layout { threads, items, bin_bits, .. }) = (job.k, &job.nest.body, partition.layout);
    let (updates, dropped) = (Updates::new(job, job.nest), job.scalar(partition.buckets).cast(U32) << bin_bits);
    let lower = |element: &Element<'k>| {
        let update = &updates.of(element)[0];
        [vec![update.wanted.select(update.position.cast(U32), dropped)], job.get_all(&partition.varying)].concat()
    };
    let types: Vec<_> = partition.varying.iter().map(|&value| job.step.types.element(value)).collect();
    let nothing = [vec![dropped], k.zeros(&types)].concat();
    // Registers cannot be indexed, so in a loop each step's updates push the earlier ones along.
    let in_steps = |each: usize, step: &dyn Fn(Val<'k>) -> Vec<Val<'k>>| {
        if each == items as usize {
            return step(start);
        }
        let held = k.variables(&nothing.repeat(items as usize));
        k.for_unrolled(start, start + threads * items, threads as usize * each, 1, |start| {
            let new = step(start);
            held.set(&[&held.get()[new.len()..], &new].concat());
        });
        held.get()
    };
    let (thread, each) = (k.special(Special::Thread, I64), copies(Traits::of(job.nest, body), items as usize));
    let pack = pack_for(job.step, body).min(each);
    let whole = |start: Val<'k>| {
        let load = |number: usize| job.pack(body, start + (thread + number * threads as usize) * pack, pack);
        (0..each / pack).flat_map(load).collect::<Vec<_>>().iter().flat_map(lower).collect()
    };
    let single =
        |start: Val<'k>| k.update_if((start + thread).lt(job.size), &nothing, || lower(&job.element(start + thread)));
    let is_whole = (start + threads * items).le(job.size);
    let held = k.if_else(is_whole, || in_steps(each, &whole), || in_steps(1, &single));
    updates.report(|visit| {
        let pack = is_whole.select(start.like(pack), 1);
        k.for_unrolled(0, start.like(items), 1, 1, |item| {
            let position = start + (item / pack * threads + thread) * pack + item % pack;
            k.when(position.lt(job.size), || visit(&job.element(position).index));
        });
    });
    held
}

/// For the whole block: replaces each counter by the sum of those before it.
fn scan<'k>(counters: Array<'k>, Thread { id, lane, warp, .. }: Thread<'k>, layout: Layout) {
    let (k, warps) = (id.builder(), layout.threads / WARP);
    k.barrier(Scope::Block);
    let own = counters.load_pack(id * COUNTERS, COUNTERS as usize, Access::Plain);
    let total = own.iter().fold(id.like(0), |sum, &count| sum + count);
    let (within_warp, of_warps) = (sum_through(lane, total), k.shared(U32, Length::Fixed(warps)));
    k.when(lane.eq(WARP - 1), || of_warps.store(warp, within_warp));
    k.barrier(Scope::Block);
    let of_warp = of_warps.load(lane % warps);
    let mut sum = k.broadcast(&[sum_through(lane, of_warp) - of_warp], warp)[0] + within_warp - total;
    let mut before = |&count: &Val<'k>| {
        let through = sum + count;
        std::mem::replace(&mut sum, through)
    };
    counters.store_pack(id * COUNTERS, &own.iter().map(&mut before).collect::<Vec<_>>(), Access::Plain);
    k.barrier(Scope::Block);
}
