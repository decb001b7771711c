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
use warpfold_ir::graph::{Flow, Fold};
use warpfold_ir::kernel::{Length, Scope, Special, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Job, Operator, Partial, PartialArrays};
use warpfold_plan::HostVal;

const NODE_WORDS: usize = 8;
/// The bits of a tile's number that name its node among its siblings.
const DIGIT: u32 = WARP.ilog2();
const MAX_LEVELS: u32 = u32::BITS.div_ceil(DIGIT);

/// The memory of the tree.
pub(super) struct Tree(Nodes);

impl Tree {
    pub fn declare(task: &Task) -> Self {
        Self::of(task, task.step.nest.fold.as_ref().expect("the nest folds"))
    }

    pub fn of(task: &Task, fold: &Fold) -> Self {
        Self(Nodes::declare(task.step, task.host, fold, NODE_WORDS))
    }

    pub fn allocate<'h>(&self, task: &Task<'h>, tiles: HostVal<'h>) {
        // Only whole groups have a node above them, and the last tile publishes nothing.
        self.0.allocate(task.host, tiles - 1 + tiles / i64::from(WARP - 1));
    }
}

pub(super) struct LookBack<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    operator: Operator<'j, 'h, 'k>,
    /// Whether a total may hold nothing. Its first field is then a count, and tells.
    may_be_empty: bool,
    nodes: &'j Nodes,
    tile: Val<'k>,
    last_tile: Val<'k>,
    /// How many levels hold earlier siblings, and the total of those at each.
    levels: Val<'k>,
    siblings: PartialArrays<'k>,
}

impl<'j, 'h, 'k> LookBack<'j, 'h, 'k> {
    /// For the nest's own fold.
    pub fn new(job: &'j Job<'h, 'k>, thread: Thread<'k>, tree: &'j Tree, tile: Val<'k>) -> Self {
        let may_be_empty = matches!(job.nest.flow, Flow::Filter { .. }) && !job.operator().has_identity();
        Self { may_be_empty, ..Self::with(job, job.operator(), thread, tree, tile) }
    }

    pub fn with(
        job: &'j Job<'h, 'k>,
        operator: Operator<'j, 'h, 'k>,
        thread: Thread<'k>,
        tree: &'j Tree,
        tile: Val<'k>,
    ) -> Self {
        let (last_tile, siblings) =
            (job.k.special(Special::GridSize, U32) - 1, operator.shared(Length::Fixed(MAX_LEVELS)));
        let levels = (tile.like(u32::BITS) - tile.apply(UnaryOp::LeadingZeros)).div_ceil(DIGIT);
        Self { job, thread, operator, may_be_empty: false, nodes: &tree.0, tile, last_tile, levels, siblings }
    }

    fn publish(&self, node: Val<'k>, total: &Partial<'k>) {
        let mut values = total.values.clone();
        if self.may_be_empty {
            values[0] = total.present.select(values[0], 0);
        }
        self.nodes.publish(self.job, node, &values);
    }

    fn wait_for(&self, node: Val<'k>) -> Partial<'k> {
        let total = Partial::of(self.nodes.wait_for(self.job, node));
        if self.may_be_empty { Partial { present: total.values[0].ne(0), ..total } } else { total }
    }

    /// For the whole block, if no tile needs its prefix: then only one that ends a group, or the fold, has to wait.
    pub fn reduce(&self, warps: u32, total: &Partial<'k>) {
        let (k, is_first_thread) = (self.job.k, self.thread.id.eq(0));
        let pass_on = || {
            self.gather(warps, total);
            k.barrier(Scope::Block);
            k.when(is_first_thread, || self.conclude(&self.prefix(), total));
        };
        let ends = (self.tile % WARP).eq(WARP - 1) | self.tile.eq(self.last_tile);
        k.branch(ends, pass_on, || k.when(is_first_thread, || self.publish(self.tile, total)));
    }

    /// For the whole block, up to a barrier: publishes the tile's `total`, which thread 0 has, and reads every level.
    pub fn gather(&self, warps: u32, total: &Partial<'k>) {
        let (k, operator, Thread { id, lane, warp, .. }) = (self.job.k, &self.operator, self.thread);
        k.when(id.eq(0) & self.tile.lt(self.last_tile), || self.publish(self.tile, total));
        k.for_unrolled(warp, self.levels, warps, 1, |level| {
            let (own, earlier) = (self.node_at(level), (self.tile >> (level * DIGIT)) % WARP);
            let sibling = operator.make_if(lane.lt(earlier), || self.wait_for(own - earlier + lane));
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
        let prefix = self.operator.accumulator(self.operator.initial());
        self.job.k.for_unrolled(0, self.levels, 1, 1, |below_top| {
            _ = prefix.add(self.siblings.load(self.levels - 1 - below_top))
        });
        prefix.get()
    }

    /// For thread 0: publishes the higher groups that the tile ends or, if it is the last, the total of the whole scan.
    pub fn conclude(&self, prefix: &Partial<'k>, total: &Partial<'k>) {
        let (k, operator) = (self.job.k, &self.operator);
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
        self.job.k.when(ends, || self.publish(self.node_at(level + 1), &total()));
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
