//! Finds the total of all earlier tiles through a fixed tree of radix 32, so floats give the same bits on every run.
//!
//! Level 0 holds each tile's own total, and a node one level up that of 32 nodes. At each level a tile reads its earlier
//! siblings, a lane each. The tile that ends a group publishes the group's total before it waits on that level, so no
//! wait is longer than the tree is high.
//!
//! A node is written once, as words that each hold 4 bytes of the total and a tag, so it needs no fence at any width.
//! Each has a cache line to itself: packed densely, the polling of neighbours slows a scan by a tenth.

use warpfold_ir::ScalarType::{self, Bool, I64, U32, U64};
use warpfold_ir::kernel::{Access, Special, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, Partial};
use warpfold_plan::{HostVal, Step};

const TAG: u64 = 1 << 32;
const WORDS_PER_LINE: usize = 16;

fn words_of(types: impl IntoIterator<Item = ScalarType>) -> usize {
    types.into_iter().map(|ty| ty.size().div_ceil(4)).sum()
}

/// The zeroed words that `tiles` need.
pub(super) fn words<'h>(step: &Step, tiles: HostVal<'h>) -> HostVal<'h> {
    let items = step.nest.fold.iter().flat_map(|fold| &fold.items);
    let stride = words_of(items.map(|&item| step.types.element(item))).next_multiple_of(WORDS_PER_LINE);
    // Only whole groups have a node above them, and the last tile publishes nothing.
    (tiles - 1 + tiles / i64::from(WARP - 1)) * stride as i64
}

pub(super) struct LookBack<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    lane: Val<'k>,
    nodes: Array<'k>,
    types: Vec<ScalarType>,
}

impl<'j, 'h, 'k> LookBack<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, lane: Val<'k>, nodes: Array<'k>) -> Self {
        Self { job, lane, nodes, types: job.operator().types() }
    }

    /// For one whole warp: publishes `total`, and gives what comes before `tile`, the initial value included.
    /// The last tile stores the total of the whole scan instead.
    pub fn prefix(&self, tile: Val<'k>, total: &Partial<'k>) -> Partial<'k> {
        let (k, operator, lane) = (self.job.k, self.job.operator(), self.lane);
        let last = k.special(Special::GridSize, U32) - 1;
        let earlier = operator.accumulator(operator.empty());
        // This tile's node and whether it is the last tile under it; the level's first node and its number of nodes.
        let level = k.variables(&[tile, tile.lt(last), tile.like(0), last]);
        k.when(lane.eq(0) & tile.lt(last), || self.publish(tile, &total.values));
        k.while_loop(
            || level.get()[0].gt(0),
            || {
                let [node, ends, first, count] = level.get()[..] else { unreachable!() };
                let siblings = node % WARP;
                let sibling =
                    operator.make_if(lane.lt(siblings), || Partial::of(self.wait_for(first + node - siblings + lane)));
                let of_siblings = operator.fold_lanes(lane, WARP, sibling);
                let ends_parent = ends & siblings.eq(WARP - 1);
                k.when(lane.eq(0), || {
                    let within_parent = operator.combine(&of_siblings, &earlier.get());
                    earlier.set(&within_parent);
                    k.when(ends_parent, || {
                        self.publish(first + count + node / WARP, &operator.combine(&within_parent, total).values)
                    });
                });
                level.set(&[node / WARP, ends_parent, first + count, count / WARP]);
            },
        );
        let prefix = operator.combine(&operator.initial(), &earlier.get().moved(|values| k.broadcast(values, 0)));
        k.when(lane.eq(0) & tile.eq(last), || operator.store_total(&operator.combine(&prefix, total)));
        prefix
    }

    fn start_of(&self, node: Val<'k>) -> Val<'k> {
        node.cast(I64) * words_of(self.types.iter().copied()).next_multiple_of(WORDS_PER_LINE)
    }

    fn publish(&self, node: Val<'k>, values: &[Val<'k>]) {
        let words = values.iter().flat_map(|&value| {
            let bits = if value.ty() == Bool { value } else { value.bitcast(value.ty().unsigned()) }.cast(U64);
            [(bits & u32::MAX) | TAG, (bits >> 32) | TAG].into_iter().take(words_of([value.ty()]))
        });
        let start = self.start_of(node);
        for (pair, words) in words.collect::<Vec<_>>().chunks(2).enumerate() {
            self.nodes.store_pack(start + 2 * pair, words, Access::Relaxed);
        }
    }

    fn wait_for(&self, node: Val<'k>) -> Vec<Val<'k>> {
        let (k, start, count) = (self.job.k, self.start_of(node), words_of(self.types.iter().copied()));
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
            if ty == Bool { bits.cast(Bool) } else { bits.cast(ty.unsigned()).bitcast(ty) }
        };
        self.types.iter().map(field).collect()
    }
}
