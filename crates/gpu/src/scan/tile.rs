//! A scan's tile in shared memory, and the passes over it. They move packs, but for the last few elements.

use super::side::Side;
use super::staging::Staging;
use crate::sweep::{ACCESS_BYTES, copies, pack_for};
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::{Block, Value};
use warpfold_ir::kernel::{Access, Length, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Element, Job, Partial, Traits};

/// The elements that a thread has in flight in a partial tile, for which the whole launch waits.
const PARTIAL_ITEMS: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub threads: u32,
    /// How many blocks a multiprocessor must have registers for.
    pub resident: u32,
    /// Elements a thread: `pack` times an odd number, so that the threads' runs start in different banks.
    run: usize,
    pack: usize,
}

impl Layout {
    pub fn new(task: &Task, staging: &Staging) -> Self {
        let (nest, bytes) = (task.step.nest, staging.bytes().max(1));
        let budget =
            task.tuning.count("scan.tile_bytes", 44 << 10).min(task.limits.shared_bytes_per_block as usize * 3 / 4);
        let most_threads = task.tuning.count("scan.block", 256).min(1024).next_multiple_of(WARP as usize);
        let threads = (budget / bytes / WARP as usize * WARP as usize).clamp(WARP as usize, most_threads);
        let sizes = || staging.slots.iter().map(|slot| slot.size());
        let pack = match (sizes().min(), sizes().max()) {
            (Some(8), _) => 2,
            (_, widest) => (ACCESS_BYTES / widest.unwrap_or(4)).max(4),
        };
        let room = (budget / bytes / threads).clamp(1, task.tuning.count("scan.items", 11 * pack.max(4)));
        let pack = [pack, pack.min(4)].into_iter().find(|&pack| room >= 3 * pack || room == pack).unwrap_or(1);
        let run = pack * ((room / pack - 1) | 1);
        let state: usize = task.step.item_sizes().sum();
        // A wide state or a large body would spill under the bound that keeps four tiles in flight.
        let is_light = state <= 32
            && [&nest.body, nest.sink_block()].iter().all(|block| copies(Traits::with_combiners(nest, block), 4) == 4);
        let blocks = if is_light {
            (task.tuning.count("scan.resident", 4) as u32).min(task.limits.threads / threads as u32)
        } else {
            1
        };
        Self { threads: threads as u32, resident: blocks, run, pack }
    }

    pub fn elements(self) -> usize {
        self.threads as usize * self.run
    }
}

pub(super) struct Tile<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    staging: &'j Staging<'h>,
    layout: Layout,
    slots: Vec<Array<'k>>,
    /// The position of its first element, and how many it has, as a `u32`.
    start: Val<'k>,
    len: Val<'k>,
}

impl<'j, 'h, 'k> Tile<'j, 'h, 'k> {
    pub fn new(
        job: &'j Job<'h, 'k>,
        thread: Thread<'k>,
        staging: &'j Staging<'h>,
        layout: Layout,
        number: Val<'k>,
    ) -> Self {
        let slots = staging.slots.iter().map(|&ty| job.k.shared(ty, Length::Fixed(layout.elements() as u32))).collect();
        let start = number * layout.elements();
        Self { job, thread, staging, layout, slots, start, len: (job.size - start).min(layout.elements()).cast(U32) }
    }

    /// Visits the `run` elements from `first` whose packs lie `spread` packs apart, given each pack's offset in the
    /// tile, its position and its length.
    fn each_pack(
        &self,
        block: &Block,
        first: impl Fn(usize) -> Val<'k>,
        spread: usize,
        pack: usize,
        visit: impl Fn(Val<'k>, Val<'k>, usize),
    ) {
        let (k, run, visit) = (self.job.k, self.layout.run, &visit);
        let most = copies(Traits::with_combiners(self.job.nest, block), 64);
        let pack = pack.min(self.layout.pack).min(most);
        let whole = || {
            let (first, unroll) = (first(pack), (most.min(run) / pack) as u32);
            let position = self.start + first.cast(I64);
            k.for_unrolled(0, k.int(U32, (run * spread) as u64), pack * spread, unroll, |offset| {
                visit(first + offset, position + offset.cast(I64), pack)
            });
        };
        let partial = || {
            let at = |count| move |offset: Val<'k>| visit(offset, self.start + offset.cast(I64), count);
            let (first, last, step) = (first(pack), self.len - self.len % pack, pack * spread);
            let unroll = if spread > 1 { (most.min(PARTIAL_ITEMS) / pack).max(1) as u32 } else { 1 };
            k.for_unrolled(first, (first + run * spread).min(last), step, unroll, at(pack));
            let has_rest = k.constant(pack > 1) & (last - first).lt(run * spread) & ((last - first) % step).eq(0);
            k.when(has_rest, || k.for_unrolled(last, self.len, 1, 1, at(1)));
        };
        k.branch(self.len.eq(self.layout.elements()), whole, partial);
    }

    /// Visits the warp's part so that neighbouring lanes take neighbouring packs.
    fn striped(&self, block: &Block, visit: impl Fn(Val<'k>, Vec<Element<'k>>)) {
        let first = |pack: usize| self.thread.warp * (self.layout.run * WARP as usize) + self.thread.lane * pack;
        self.each_pack(block, first, WARP as usize, pack_for(self.job.step, block), |offset, position, count| {
            visit(offset, self.job.pack(block, position, count));
        });
    }

    /// Visits the items of the thread's own run, in order.
    fn blocked(&self, visit: impl Fn(Val<'k>, Vec<Partial<'k>>)) {
        let (job, fold) = (self.job, self.job.nest.fold.as_ref().expect("it is a scan"));
        self.each_pack(
            &fold.combiner.block,
            |_| self.thread.id * self.layout.run,
            1,
            self.layout.pack,
            |offset, position, count| {
                let mut elements = job.neighbours(position, count);
                self.staging
                    .inputs
                    .iter()
                    .enumerate()
                    .for_each(|(slot, &input)| self.give(slot, offset, input, &mut elements));
                let item = |element| {
                    job.run_ops(job.nest.body.token, self.staging.repeated.iter().copied(), element);
                    Partial::of(job.get_all(&fold.items))
                };
                visit(offset, elements.iter().map(item).collect());
            },
        );
    }

    /// Gives each of `elements` its `value`, from a slot.
    fn give(&self, slot: usize, offset: Val<'k>, value: Value, elements: &mut [Element<'k>]) {
        let (ty, loaded) =
            (self.job.step.types.element(value), self.slots[slot].load_pack(offset, elements.len(), Access::Plain));
        elements.iter_mut().zip(loaded).for_each(|(element, bits)| element.given.push((value, bits.bitcast(ty))));
    }

    fn keep(&self, slot: usize, offset: Val<'k>, values: impl Iterator<Item = Val<'k>>) {
        let bits: Vec<_> = values.map(|value| value.bitcast(self.staging.slots[slot])).collect();
        self.slots[slot].store_pack(offset, &bits, Access::Plain);
    }

    pub fn stage(&self, side: Option<&Side<'_, 'h, 'k>>) {
        let (job, body) = (self.job, &self.job.nest.body);
        self.striped(body, |offset, elements| {
            let inputs = |element| {
                job.run_ops(body.token, self.staging.once.iter().copied(), element);
                if let Some(side) = side {
                    job.run_ops(body.token, self.staging.repeated.iter().copied(), element);
                    side.add_item();
                }
                job.get_all(&self.staging.inputs)
            };
            let staged: Vec<_> = elements.iter().map(inputs).collect();
            (0..self.staging.inputs.len())
                .for_each(|slot| self.keep(slot, offset, staged.iter().map(|inputs| inputs[slot])));
        });
    }

    pub fn fold_run(&self) -> Partial<'k> {
        let operator = self.job.operator();
        let total = operator.accumulator(operator.empty());
        self.blocked(|_, items| items.into_iter().for_each(|item| _ = total.add(item)));
        total.get()
    }

    pub fn scan_run(&self, prefix: Partial<'k>) {
        let exclusive = self.job.nest.scan().is_some_and(|scan| scan.exclusive);
        let running = self.job.operator().accumulator(prefix);
        self.blocked(|offset, items| {
            let step = |item| {
                let (before, after) = (running.get(), running.add(item));
                if exclusive { before } else { after }.values
            };
            let prefixes: Vec<_> = items.into_iter().map(step).collect();
            for &(field, _, slot) in &self.staging.outputs {
                self.keep(slot, offset, prefixes.iter().map(|prefix| prefix[field]));
            }
        });
    }

    pub fn sink(&self, sink: impl Fn(&[Vec<Element<'k>>])) {
        self.striped(self.job.nest.sink_block(), |offset, mut elements| {
            self.staging.outputs.iter().for_each(|&(_, prefix, slot)| self.give(slot, offset, prefix, &mut elements));
            sink(&[elements]);
        });
    }
}
