//! Filters in one pass, as a scan of counts.
//!
//! Each warp packs what it keeps of its part of a tile into shared memory, as it reads. The block then looks back for
//! its place, and each warp copies its part out in stores that are aligned to the output.
//!
//! A scan of what is kept works on the packed part: each lane folds a run of it before the block looks back, and scans
//! that run afterwards.

use super::look_back::{LookBack, Tree};
use super::{inputs, prefetch, prefix_of_run, side::Side, take_ticket};
use crate::sweep::{copies, pack_for};
use crate::{Task, Thread, sum_through};
use warpfold_ir::ScalarType::{self, I64, U32};
use warpfold_ir::graph::Value;
use warpfold_ir::kernel::{Access, BlockShape, Length, Scope, WARP};
use warpfold_kernel::{Array, Val, Variables};
use warpfold_lower::{Element, Job, Kept, Operator, Partial, Traits};
use warpfold_plan::{Step, Unsupported};

/// A warp counts so many packs with one scan: a byte of a word for each, which holds 32 packs of 4.
const BATCH: usize = 4;

pub(crate) fn schedule(task: &Task, keep: Value) -> Result<(), Unsupported> {
    let (step, body) = (task.step, &task.step.nest.body);
    let slots = Slots::new(step);
    let bytes = slots.types.iter().map(|ty| ty.size()).sum::<usize>().max(1);
    let traits = Traits::with_combiners(step.nest, body);
    let budget =
        task.tuning.count("filter.tile_bytes", 32 << 10).min(task.limits.shared_bytes_per_block as usize * 3 / 4);
    let warps = (budget / bytes / WARP as usize).clamp(1, task.tuning.count("filter.warps", 8).min(32));
    let threads = warps * WARP as usize;
    let room = (budget / bytes / threads).clamp(1, task.tuning.count("filter.items", 128));
    let at_once = copies(traits, room.min(4 * BATCH));
    let pack = pack_for(step, body).min(4).min(at_once);
    let (packs, run) = ((at_once / pack).min(BATCH), room / at_once * at_once);
    let resident = (task.tuning.count("filter.resident", 6) as u32).min(task.limits.threads / threads as u32);
    let state: usize = step.nest.totals().map(|total| step.types.element(total).size()).sum();
    let is_light = bytes <= 8 && state <= 32 && at_once == 4 * BATCH;
    let shape = BlockShape { sizes: vec![threads as u32], resident: is_light.then_some(resident) };
    let (tree, side_tree) = (Tree::declare(task), step.nest.side.as_ref().map(|side| Tree::of(task, side)));
    let elements = threads * run;
    let kernel = task.kernel("filter", shape, |job| {
        let (k, thread) = (job.k, Thread::new(job.k));
        let (number, part) = (take_ticket(job, thread), thread.warp * (run * WARP as usize));
        let arrays = slots.types.iter().map(|&ty| k.shared(ty, Length::Fixed(elements as u32))).collect();
        let side = side_tree.as_ref().map(|tree| Side::new(job, thread, tree, warps as u32));
        let packer = Packer { job, thread, keep, slots: &slots, arrays, side, start: part, end: k.variables(&[part]) };
        let tile = number.cast(I64) * elements;
        let first = tile + part.cast(I64);
        let whole = || {
            let (step, unroll) = (pack * WARP as usize, (copies(traits, 64).min(run) / (packs * pack)) as u32);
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
        packer.side.iter().for_each(Side::fold_warp);
        let look_back =
            |total| prefix_of_run(job, thread, warps as u32, total, &LookBack::new(job, thread, &tree, number));
        packer.sink(match slots.kept.operator(job) {
            Some(operator) => packer.scan(&operator, look_back),
            None => {
                look_back(Partial::of(vec![thread.lane.eq(WARP - 1).select(packer.count(), 0).cast(I64)])).values[0]
            }
        });
        packer.side.iter().for_each(|side| side.finish(number));
    })?;
    // Even an empty filter has a count.
    let tiles = task.size.div_ceil(elements as i64).max(1);
    side_tree.iter().chain([&tree]).for_each(|tree| tree.allocate(task, tiles));
    kernel.launch(tiles);
    Ok(())
}

/// What a tile holds of each element that it keeps: its fields, and then its prefixes, over those that are done with.
struct Slots {
    kept: Kept,
    types: Vec<ScalarType>,
    /// The slot of each of `kept.prefixes`.
    prefixes: Vec<usize>,
}

impl Slots {
    fn new(step: &Step) -> Self {
        let kept = Kept::of(step.nest);
        let (mut types, mut prefixes) = (kept.types(step), Vec::new());
        for ty in kept.prefixes.iter().map(|prefix| step.types.element(prefix.1)) {
            let free = (kept.sunk.len()..types.len()).find(|slot| types[*slot] == ty && !prefixes.contains(slot));
            prefixes.push(free.unwrap_or(types.len()));
            types.extend(free.is_none().then_some(ty));
        }
        Self { kept, types, prefixes }
    }
}

struct Packer<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    keep: Value,
    slots: &'j Slots,
    arrays: Vec<Array<'k>>,
    side: Option<Side<'j, 'h, 'k>>,
    /// Where the warp's first element goes, and its next.
    start: Val<'k>,
    end: Variables<'k>,
}

impl<'k> Packer<'_, '_, 'k> {
    /// Appends what the warp keeps of `packs`, in each of which neighbouring lanes have neighbouring elements.
    fn pack(&self, packs: &[Vec<Element<'k>>], exists: Val<'k>) {
        let (job, k, lane) = (self.job, self.job.k, self.thread.lane);
        let wanted: Vec<_> = [&[self.keep], &self.slots.kept.fields[..]].concat();
        let blank = k.zeros(&wanted.iter().map(|&value| job.step.types.element(value)).collect::<Vec<_>>());
        let compute = |element| {
            k.update_if(exists, &blank, || {
                job.run(&job.nest.body, element);
                self.side.iter().for_each(Side::add_item);
                job.get_all(&wanted)
            })
        };
        let packs: Vec<Vec<_>> = packs.iter().map(|pack| pack.iter().map(compute).collect()).collect();
        let counted =
            packs.iter().enumerate().flat_map(|(number, pack)| pack.iter().map(move |fields| (number, fields[0])));
        let counts = counted.fold(lane.like(0), |counts, (number, kept)| counts + (kept.cast(U32) << (8 * number)));
        let through = sum_through(lane, counts);
        let (earlier, totals, mut end) = (through - counts, k.broadcast(&[through], WARP - 1)[0], self.end.get()[0]);
        for (number, pack) in packs.iter().enumerate() {
            let mut place = end + ((earlier >> (8 * number)) & 0xFF);
            for fields in pack {
                k.when(fields[0], || {
                    self.arrays.iter().zip(&fields[1..]).for_each(|(slot, &value)| slot.store(place, value))
                });
                place = place + fields[0].cast(U32);
            }
            end = end + ((totals >> (8 * number)) & 0xFF);
        }
        self.end.set(&[end]);
    }

    fn count(&self) -> Val<'k> {
        self.end.get()[0] - self.start
    }

    /// Scans what the warp has kept, and gives its place in the output. `look_back` turns a run's total into its prefix.
    fn scan(&self, operator: &Operator<'_, '_, 'k>, look_back: impl FnOnce(Partial<'k>) -> Partial<'k>) -> Val<'k> {
        let (job, k, Slots { kept, prefixes, .. }) = (self.job, self.job.k, self.slots);
        // Runs of an odd length start in different banks.
        let (run, end) = (self.count().div_ceil(WARP) | 1, self.end.get()[0]);
        let start = (self.start + self.thread.lane * run).min(end);
        let (end, item) = ((start + run).min(end), |offset| kept.item(job, |field| self.arrays[field].load(offset)));
        k.barrier(Scope::Warp);
        let total = operator.accumulator(operator.empty());
        k.for_unrolled(start, end, 1, 4, |offset| _ = total.add(item(offset)));
        let (place, prefix) = Kept::uncounted(&look_back(Kept::counted((end - start).cast(I64), Some(total.get()))));
        let (running, exclusive) = (operator.accumulator(prefix), job.nest.scan().is_some_and(|scan| scan.exclusive));
        k.for_unrolled(start, end, 1, 4, |offset| {
            let (before, after) = (running.get(), running.add(item(offset)));
            let prefix = if exclusive { before } else { after };
            for (&(field, _), &slot) in kept.prefixes.iter().zip(prefixes) {
                self.arrays[slot].store(offset, prefix.values[field]);
            }
        });
        k.barrier(Scope::Warp);
        k.broadcast(&[place], 0)[0]
    }

    fn sink(&self, place: Val<'k>) {
        let (k, skew, Slots { kept, prefixes, .. }) = (self.job.k, place.cast(U32) % WARP, self.slots);
        k.for_unrolled(self.thread.lane, self.count() + skew, WARP, 4, |offset| {
            k.when(offset.ge(skew), || {
                let slots = (0..kept.sunk.len()).chain(prefixes.iter().copied());
                let given: Vec<_> = slots.map(|slot| self.arrays[slot].load(self.start + offset - skew)).collect();
                kept.sink(self.job, place + (offset - skew).cast(I64), &given, Access::Plain);
            });
        });
    }
}
