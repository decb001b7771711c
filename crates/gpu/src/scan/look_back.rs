//! Finds the total of all earlier tiles through a fixed tree of radix 32, so floats give the same bits on every run.
//!
//! Level 0 holds each tile's own total, and a node one level up that of 32 nodes. A tile needs its earlier siblings at
//! every level: a warp reads each level, a lane for each sibling, so all levels cost one trip to memory. The tile that
//! ends a group publishes the group's total. At level 0 it does so before it waits for any other level, or each group
//! would wait for the one before; higher groups end too far apart for that to matter.
//!
//! A node is written once, as words that each hold 4 bytes of the total and a tag, so it needs no fence at any width.
//! Nodes lie apart: packed densely, the polling of neighbours slows a scan by a tenth.

use crate::{Task, Thread};
use warpfold_ir::ScalarType::{self, I64, U32, U64};
use warpfold_ir::UnaryOp;
use warpfold_ir::kernel::{Access, Length, Scope, Special, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, Partial, PartialArrays};
use warpfold_plan::{Buffer, HostVal};

const TAG: u64 = 1 << 32;
const NODE_WORDS: usize = 8;
/// The bits of a tile's number that name its node among its siblings.
const DIGIT: u32 = WARP.ilog2();
const MAX_LEVELS: u32 = u32::BITS.div_ceil(DIGIT);

fn words_in(bytes: usize) -> usize {
    bytes.div_ceil(4)
}

/// The memory of the tree.
#[derive(Clone, Copy)]
pub(super) struct Tree {
    words: Buffer,
    /// In words, from one node to the next.
    stride: usize,
}

impl Tree {
    pub fn declare(task: &Task) -> Self {
        let words: usize = task.step.item_sizes().map(words_in).sum();
        Self { words: task.host.declare(U64), stride: words.next_multiple_of(NODE_WORDS) }
    }

    pub fn allocate<'h>(self, task: &Task<'h>, tiles: HostVal<'h>) {
        // Only whole groups have a node above them, and the last tile publishes nothing.
        task.host.allocate_zeros(self.words, (tiles - 1 + tiles / i64::from(WARP - 1)) * self.stride as i64);
    }
}

pub(super) struct LookBack<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    nodes: Array<'k>,
    stride: usize,
    types: Vec<ScalarType>,
    tile: Val<'k>,
    last_tile: Val<'k>,
    /// How many levels hold earlier siblings, and the total of those at each.
    levels: Val<'k>,
    siblings: PartialArrays<'k>,
}

impl<'j, 'h, 'k> LookBack<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, thread: Thread<'k>, tree: Tree, tile: Val<'k>) -> Self {
        let (operator, last_tile) = (job.operator(), job.k.special(Special::GridSize, U32) - 1);
        let levels = (tile.like(u32::BITS) - tile.apply(UnaryOp::LeadingZeros)).div_ceil(DIGIT);
        let (nodes, siblings) = (job.buffer(tree.words), operator.shared(Length::Fixed(MAX_LEVELS)));
        Self { job, thread, nodes, stride: tree.stride, types: operator.types(), tile, last_tile, levels, siblings }
    }

    /// For the whole block, up to a barrier: publishes the tile's `total`, which thread 0 has, and reads every level.
    pub fn gather(&self, warps: u32, total: &Partial<'k>) {
        let (k, operator, Thread { id, lane, warp, .. }) = (self.job.k, self.job.operator(), self.thread);
        k.when(id.eq(0) & self.tile.lt(self.last_tile), || self.publish(self.tile, &total.values));
        k.for_unrolled(warp, self.levels, warps, 1, |level| {
            let (own, earlier) = (self.node_at(level), (self.tile >> (level * DIGIT)) % WARP);
            let sibling = operator.make_if(lane.lt(earlier), || Partial::of(self.wait_for(own - earlier + lane)));
            k.barrier(Scope::Warp);
            let of_siblings = operator.fold_lanes(lane, WARP, sibling);
            k.when(lane.eq(0), || {
                self.siblings.store(level, &of_siblings);
                k.when(level.eq(0), || self.publish_group(level, || operator.combine(&of_siblings, total)));
            });
        });
    }

    /// After that barrier: the total of all that comes before the tile, the initial value included.
    pub fn prefix(&self) -> Partial<'k> {
        let operator = self.job.operator();
        let prefix = operator.accumulator(operator.initial());
        self.job.k.for_unrolled(0, self.levels, 1, 1, |below_top| {
            _ = prefix.add(self.siblings.load(self.levels - 1 - below_top))
        });
        prefix.get()
    }

    /// For thread 0: publishes the higher groups that the tile ends or, if it is the last, the total of the whole scan.
    pub fn conclude(&self, prefix: &Partial<'k>, total: &Partial<'k>) {
        let (k, operator) = (self.job.k, self.job.operator());
        k.when(self.tile.eq(self.last_tile), || operator.store_total(&operator.combine(prefix, total)));
        k.when((self.tile % (WARP * WARP)).eq(WARP * WARP - 1), || {
            let group = operator.accumulator(operator.combine(&self.siblings.load(0), total));
            k.for_unrolled(1, self.levels, 1, 1, |level| {
                group.set(&operator.combine(&self.siblings.load(level), &group.get()));
                self.publish_group(level, || group.get());
            });
        });
    }

    /// Publishes the node above `level`, if this is the last tile under it.
    fn publish_group(&self, level: Val<'k>, total: impl FnOnce() -> Partial<'k>) {
        let ends = (!self.tile).apply(UnaryOp::TrailingZeros).ge((level + 1) * DIGIT) & self.tile.lt(self.last_tile);
        self.job.k.when(ends, || self.publish(self.node_at(level + 1), &total().values));
    }

    /// The number of the node that lies over this tile at `level`.
    fn node_at(&self, level: Val<'k>) -> Val<'k> {
        let node = self.job.k.variables(&[self.tile >> (level * DIGIT)]);
        self.job
            .k
            .for_unrolled(0, level, 1, 1, |below| node.set(&[node.get()[0] + (self.last_tile >> (below * DIGIT))]));
        node.get()[0]
    }

    fn start_of(&self, node: Val<'k>) -> Val<'k> {
        node.cast(I64) * self.stride
    }

    fn publish(&self, node: Val<'k>, values: &[Val<'k>]) {
        let words = values.iter().flat_map(|&value| {
            let bits = value.bitcast(value.ty().unsigned()).cast(U64);
            [(bits & u32::MAX) | TAG, (bits >> 32) | TAG].into_iter().take(words_in(value.ty().size()))
        });
        let start = self.start_of(node);
        for (pair, words) in words.collect::<Vec<_>>().chunks(2).enumerate() {
            self.nodes.store_pack(start + 2 * pair, words, Access::Relaxed);
        }
    }

    fn wait_for(&self, node: Val<'k>) -> Vec<Val<'k>> {
        let (k, start, count) =
            (self.job.k, self.start_of(node), self.types.iter().map(|ty| words_in(ty.size())).sum());
        let seen = k.variables(&k.zeros(&vec![U64; count]));
        let is_incomplete = || {
            let pair = |word: usize| self.nodes.load_pack(start + word, (count - word).min(2), Access::Relaxed);
            let words: Vec<_> = (0..count).step_by(2).flat_map(pair).collect();
            seen.set(&words);
            (words.into_iter().reduce(|a, b| a & b).expect("a fold has a field") & TAG).eq(0)
        };
        k.while_loop(is_incomplete, || k.pause());
        let mut words = seen.get().into_iter();
        let mut next = || words.next().expect("there is a word for every 4 bytes") & u32::MAX;
        let field = |&ty: &ScalarType| {
            let bits = if ty.size() == 8 { next() | (next() << 32) } else { next() };
            bits.cast(ty.unsigned()).bitcast(ty)
        };
        self.types.iter().map(field).collect()
    }
}
