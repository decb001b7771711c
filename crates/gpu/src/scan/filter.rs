//! Filters in one pass, as a scan of counts.
//!
//! Each warp packs what it keeps of its part of a tile into shared memory, as it reads. The block then looks back for
//! its place, and each warp copies its part out in stores that are aligned to the output.

use super::look_back::{LookBack, Tree};
use super::{inputs, prefetch, prefix_of_run, take_ticket};
use crate::sweep::{copies, pack_for};
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::{Store, Value};
use warpfold_ir::kernel::{BlockShape, Length, WARP};
use warpfold_kernel::{Array, Val, Variables};
use warpfold_lower::{Element, Job, Partial, Traits};
use warpfold_plan::Unsupported;

/// A warp counts so many packs with one scan: a byte of a word for each, which holds 32 packs of 4.
const BATCH: usize = 4;

pub(crate) fn schedule(task: &Task, keep: Value) -> Result<(), Unsupported> {
    let (step, body) = (task.step, &task.step.nest.body);
    let bytes: usize = step.nest.stores.iter().map(|store| step.types.element(store.value).size()).sum();
    let budget =
        task.tuning.count("filter.tile_bytes", 32 << 10).min(task.limits.shared_bytes_per_block as usize * 3 / 4);
    let warps = (budget / bytes / WARP as usize).clamp(1, task.tuning.count("filter.warps", 8).min(32));
    let threads = warps * WARP as usize;
    let room = (budget / bytes / threads).clamp(1, task.tuning.count("filter.items", 128));
    let at_once = copies(Traits::of(step.nest, body), room.min(4 * BATCH));
    let pack = pack_for(step, body).min(4).min(at_once);
    let (packs, run) = ((at_once / pack).min(BATCH), room / at_once * at_once);
    let resident = (task.tuning.count("filter.resident", 6) as u32).min(task.limits.threads / threads as u32);
    let shape =
        BlockShape { sizes: vec![threads as u32], resident: (bytes <= 8 && at_once == 4 * BATCH).then_some(resident) };
    let (tree, elements) = (Tree::declare(task), threads * run);
    let kernel = task.kernel("filter", shape, |job| {
        let (k, thread) = (job.k, Thread::new(job.k));
        let (number, part) = (take_ticket(job, thread), thread.warp * (run * WARP as usize));
        let slot = |store: &Store| k.shared(step.types.element(store.value), Length::Fixed(elements as u32));
        let packer =
            Packer { job, thread, keep, slots: step.nest.stores.iter().map(slot).collect(), end: k.variables(&[part]) };
        let tile = number.cast(I64) * elements;
        let first = tile + part.cast(I64);
        let whole = || {
            let (step, unroll) =
                (pack * WARP as usize, (copies(Traits::of(job.nest, body), 64).min(run) / (packs * pack)) as u32);
            k.for_unrolled(0, part.like(run * WARP as usize), packs * step, unroll, |offset| {
                let position = first + (offset + thread.lane * pack).cast(I64);
                let loaded: Vec<_> = (0..packs).map(|number| job.pack(body, position + number * step, pack)).collect();
                packer.pack(&loaded, k.constant(true));
            });
        };
        let partial = || {
            k.for_unrolled(first, (first + run * WARP as usize).min(job.size), WARP, 1, |position| {
                let position = position + thread.lane.cast(I64);
                packer.pack(&[vec![job.element(position)]], position.lt(job.size));
            });
        };
        k.branch((tile + elements).le(job.size), whole, partial);
        prefetch(task, job, &inputs(job), tile, elements, threads);
        let count = packer.end.get()[0] - part;
        let of_lane = Partial::of(vec![thread.lane.eq(WARP - 1).select(count, 0).cast(I64)]);
        let place =
            prefix_of_run(job, thread, warps as u32, of_lane, &LookBack::new(job, thread, &tree, number)).values[0];
        let skew = place.cast(U32) % WARP;
        k.for_unrolled(thread.lane, count + skew, WARP, 4, |offset| {
            k.when(offset.ge(skew), || {
                for (store, slot) in step.nest.stores.iter().zip(&packer.slots) {
                    job.output(store.result).store(place + (offset - skew).cast(I64), slot.load(part + offset - skew));
                }
            });
        });
    })?;
    // Even an empty filter has a count.
    let tiles = task.size.div_ceil(elements as i64).max(1);
    tree.allocate(task, tiles);
    kernel.launch(tiles);
    Ok(())
}

struct Packer<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    keep: Value,
    slots: Vec<Array<'k>>,
    /// Where the warp's next element goes.
    end: Variables<'k>,
}

impl<'k> Packer<'_, '_, 'k> {
    /// Appends what the warp keeps of `packs`, in each of which neighbouring lanes have neighbouring elements.
    fn pack(&self, packs: &[Vec<Element<'k>>], exists: Val<'k>) {
        let (job, k, lane) = (self.job, self.job.k, self.thread.lane);
        let wanted: Vec<_> = [self.keep].into_iter().chain(job.nest.stores.iter().map(|store| store.value)).collect();
        let blank = k.zeros(&wanted.iter().map(|&value| job.step.types.element(value)).collect::<Vec<_>>());
        let compute = |element| {
            k.update_if(exists, &blank, || {
                job.run(&job.nest.body, element);
                job.get_all(&wanted)
            })
        };
        let packs: Vec<Vec<_>> = packs.iter().map(|pack| pack.iter().map(compute).collect()).collect();
        let counted =
            packs.iter().enumerate().flat_map(|(number, pack)| pack.iter().map(move |fields| (number, fields[0])));
        let counts = counted.fold(lane.like(0), |counts, (number, kept)| counts + (kept.cast(U32) << (8 * number)));
        let through = [1, 2, 4, 8, 16]
            .into_iter()
            .fold(counts, |sum, distance| sum + lane.ge(distance).select(k.shuffle_from_lower(&[sum], distance)[0], 0));
        let (earlier, totals, mut end) = (through - counts, k.broadcast(&[through], WARP - 1)[0], self.end.get()[0]);
        for (number, pack) in packs.iter().enumerate() {
            let mut place = end + ((earlier >> (8 * number)) & 0xFF);
            for fields in pack {
                k.when(fields[0], || {
                    self.slots.iter().zip(&fields[1..]).for_each(|(slot, &value)| slot.store(place, value))
                });
                place = place + fields[0].cast(U32);
            }
            end = end + ((totals >> (8 * number)) & 0xFF);
        }
        self.end.set(&[end]);
    }
}
