//! Finds the total of all earlier tiles through a fixed tree of radix 32, so floats give the same bits on every run.
//!
//! Level 0 holds each tile's own total, and a node one level up that of 32 nodes. A tile needs its earlier siblings at
//! every level: a warp reads each level, a lane for each sibling, so all levels cost one trip to memory. The tile that
//! ends a group publishes the group's total. At level 0 it does so before it waits for any other level, or each group
//! would wait for the one before; higher groups end too far apart for that to matter.
//!
//! Nodes lie apart: packed densely, the polling of neighbours slows a scan by a tenth.

use crate::{Task, Thread, nodes::Nodes};
use warpfold_ir::ScalarType::U32;
use warpfold_ir::UnaryOp;
use warpfold_ir::kernel::{Length, Scope, Special, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Job, Partial, PartialArrays};
use warpfold_plan::HostVal;

const NODE_WORDS: usize = 8;
/// The bits of a tile's number that name its node among its siblings.
const DIGIT: u32 = WARP.ilog2();
const MAX_LEVELS: u32 = u32::BITS.div_ceil(DIGIT);

/// The memory of the tree.
pub(super) struct Tree(Nodes);

impl Tree {
    pub fn declare(task: &Task) -> Self {
        Self(Nodes::declare(task.step, task.host, task.step.nest.fold.as_ref().expect("the nest folds"), NODE_WORDS))
    }

    pub fn allocate<'h>(&self, task: &Task<'h>, tiles: HostVal<'h>) {
        // Only whole groups have a node above them, and the last tile publishes nothing.
        self.0.allocate(task.host, tiles - 1 + tiles / i64::from(WARP - 1));
    }
}

pub(super) struct LookBack<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    nodes: &'j Nodes,
    tile: Val<'k>,
    last_tile: Val<'k>,
    /// How many levels hold earlier siblings, and the total of those at each.
    levels: Val<'k>,
    siblings: PartialArrays<'k>,
}

impl<'j, 'h, 'k> LookBack<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, thread: Thread<'k>, tree: &'j Tree, tile: Val<'k>) -> Self {
        let (operator, last_tile) = (job.operator(), job.k.special(Special::GridSize, U32) - 1);
        let levels = (tile.like(u32::BITS) - tile.apply(UnaryOp::LeadingZeros)).div_ceil(DIGIT);
        Self {
            job,
            thread,
            nodes: &tree.0,
            tile,
            last_tile,
            levels,
            siblings: operator.shared(Length::Fixed(MAX_LEVELS)),
        }
    }

    /// For the whole block, up to a barrier: publishes the tile's `total`, which thread 0 has, and reads every level.
    pub fn gather(&self, warps: u32, total: &Partial<'k>) {
        let (k, operator, Thread { id, lane, warp, .. }) = (self.job.k, self.job.operator(), self.thread);
        k.when(id.eq(0) & self.tile.lt(self.last_tile), || self.nodes.publish(self.job, self.tile, &total.values));
        k.for_unrolled(warp, self.levels, warps, 1, |level| {
            let (own, earlier) = (self.node_at(level), (self.tile >> (level * DIGIT)) % WARP);
            let sibling =
                operator.make_if(lane.lt(earlier), || Partial::of(self.nodes.wait_for(self.job, own - earlier + lane)));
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
        self.job.k.when(ends, || self.nodes.publish(self.job, self.node_at(level + 1), &total().values));
    }

    /// The number of the node that lies over this tile at `level`.
    fn node_at(&self, level: Val<'k>) -> Val<'k> {
        let node = self.job.k.variables(&[self.tile >> (level * DIGIT)]);
        self.job
            .k
            .for_unrolled(0, level, 1, 1, |below| node.set(&[node.get()[0] + (self.last_tile >> (below * DIGIT))]));
        node.get()[0]
    }
}
