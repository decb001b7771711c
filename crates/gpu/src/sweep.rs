//! Visits every element once, in no particular order, with coalesced and wide loads.
//!
//! Blocks take tiles in turn. In a whole tile each thread takes a few packs of neighbours, and issues all their loads
//! before it uses any. The last, partial tile goes a pack at a time, and what is left goes singly.

use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Block, Load, Op, Value};
use warpfold_ir::kernel::{Scope, Special};
use warpfold_kernel::Val;
use warpfold_lower::{Element, Job, Traits, streams};
use warpfold_plan::Step;

/// The cost that all the copies of a block in one tile may have together; more only slows the compiler.
const UNROLLED_COST: usize = 800;

pub(crate) const ACCESS_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Sweep {
    pack: usize,
    packs: usize,
}

/// The bytes of each array that `block` reads or writes at the nest's own position.
fn streamed_sizes<'a>(step: &'a Step<'a>, block: &'a Block) -> impl Iterator<Item = usize> {
    let stored =
        step.nest.stores.iter().filter(|_| block.token == step.nest.sink_block().token).map(|store| store.value);
    streams(step.nest, block).map(|load| load.result).chain(stored).map(|value| step.types.element(value).size())
}

/// How many neighbours a thread should take at once in `block`: those that make its widest array's access 16 bytes.
pub(crate) fn pack_for(step: &Step, block: &Block) -> usize {
    let nest = step.nest;
    let streamed: Vec<_> = streams(nest, block).map(|load| load.result).collect();
    let is_fixed_in_row =
        |at: &Value| nest.index[..nest.index.len().max(1) - 1].contains(at) || step.input(*at).is_some();
    let is_elsewhere = |load: &Load| !streamed.contains(&load.result) && !load.index.iter().all(is_fixed_in_row);
    let loads_elsewhere = block.ops.iter().any(|op| op.any(|op| matches!(op, Op::Load(load) if is_elsewhere(load))));
    let writes_elsewhere = !nest.scatters.is_empty() || nest.stores.iter().any(|store| store.index != nest.index);
    // Accesses at shifted indices coalesce only if neighbouring lanes take neighbouring elements.
    if Traits::of(nest, block).uses_index
        && (loads_elsewhere || writes_elsewhere && block.token == nest.sink_block().token)
    {
        return 1;
    }
    ACCESS_BYTES / streamed_sizes(step, block).max().unwrap_or(4)
}

/// The most copies of code with these traits that are worth making, up to `wanted`: a power of two.
pub(crate) fn copies(traits: Traits, wanted: usize) -> usize {
    1 << (UNROLLED_COST / traits.cost).clamp(1, wanted).ilog2()
}

impl Sweep {
    /// One element a thread.
    pub const SINGLE: Self = Self { pack: 1, packs: 1 };

    /// Each thread takes about `elements` from a tile, or more if it takes that to have a whole access of each array.
    pub fn new(step: &Step, elements: usize) -> Self {
        let (traits, pack) = (Traits::with_combiners(step.nest, &step.nest.body), pack_for(step, &step.nest.body));
        let narrowest = streamed_sizes(step, &step.nest.body).min().unwrap_or(4);
        let elements =
            if step.nest.extents.is_empty() { 1 } else { copies(traits, elements.max(ACCESS_BYTES / narrowest)) };
        Self { pack: pack.min(elements), packs: (elements / pack).max(1) }
    }

    pub fn per_thread(self) -> i64 {
        (self.pack * self.packs) as i64
    }

    /// Has the blocks take tiles in turn, for a grid of any size.
    pub fn run<'k>(self, job: &Job<'_, 'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        let tile = self.tile(job);
        let (start, step) = (job.k.special(Special::Block, I64) * tile, job.k.special(Special::GridSize, I64) * tile);
        job.k.for_unrolled(start, job.size, step, 1, |start| {
            self.visit_tile(job, start, visit);
            // Lanes that parted in a loop would otherwise go through the next tiles one by one.
            job.k.barrier(Scope::Warp);
        });
    }

    /// For a grid that has a block for every tile.
    pub fn run_once<'k>(self, job: &Job<'_, 'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        self.visit_tile(job, job.k.special(Special::Block, I64) * self.tile(job), visit);
    }

    fn tile<'k>(self, job: &Job<'_, 'k>) -> Val<'k> {
        job.k.special(Special::BlockSize, I64) * self.per_thread()
    }

    fn visit_tile<'k>(self, job: &Job<'_, 'k>, start: Val<'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        let (k, body) = (job.k, &job.nest.body);
        let (thread, threads) = (k.special(Special::Thread, I64), k.special(Special::BlockSize, I64));
        let single = |position| visit(&[vec![job.element(position)]]);
        if self.per_thread() == 1 {
            return k.when((start + thread).lt(job.size), || single(start + thread));
        }
        let pack = |pack: usize| job.pack(body, start + (thread + threads * pack) * self.pack, self.pack);
        let whole = || visit(&(0..self.packs).map(pack).collect::<Vec<_>>());
        let (first, end) = (start + thread * self.pack, job.size - job.size % self.pack);
        let is_partial = (start + self.tile(job)).gt(job.size);
        if self.packs == 1 {
            k.when(first.lt(end), whole);
        } else {
            let one_pack = |position| visit(&[job.pack(body, position, self.pack)]);
            k.branch(is_partial, || k.for_unrolled(first, end, threads * self.pack, 1, one_pack), whole);
        }
        k.when(k.constant(self.pack > 1) & is_partial & (end + thread).lt(job.size), || single(end + thread));
    }
}
