//! Which nests are better off as one.
//!
//! Kernels join if they read the same elements, or are so small that a launch is all they cost. Others stay apart, and
//! may run on different streams. Reductions inside a nest always join, since a skeleton spreads one over many lanes.

use crate::MAX_KERNEL_OPS;
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Flow, Nest, Op, Part, Storage, Types, Value};

/// The most elements in a nest that costs no more than its launch.
const TINY: i64 = 4096;
/// The most bytes of running totals, and the most arrays written, beyond which registers and write buffers run out.
const MAX_STATE_BYTES: usize = 128;
const MAX_STORES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Map,
    /// A map whose elements are reductions.
    Lines,
    Reduction,
}

impl Kind {
    pub fn of(nest: &Nest) -> Option<Self> {
        if nest.storage == Storage::Requested || nest.extents.is_empty() || !matches!(nest.flow, Flow::Parallel) {
            return None;
        }
        match nest.is_map() {
            true if nest.holds_reduction() => Some(Self::Lines),
            true => Some(Self::Map),
            false => nest.is_reduction().then_some(Self::Reduction),
        }
    }
}

/// An array, and for each axis of a load the position of the index that it takes, among those of the nests around it.
type Read = (Value, Vec<Option<usize>>);

/// What the rules need to know of a nest.
pub(super) struct Profile {
    pub kind: Kind,
    rank: usize,
    reads: FxHashSet<Read>,
    ops: usize,
    loops: bool,
    is_ordered: bool,
    state: Vec<Value>,
    stores: usize,
}

impl Profile {
    pub fn of(kind: Kind, nest: &Nest) -> Self {
        let mut reads = FxHashSet::default();
        nest.ops().for_each(|op| note_reads(op, &mut nest.index.clone(), &mut reads));
        Self {
            kind,
            rank: nest.index.len(),
            reads,
            ops: nest.ops().map(Op::count).sum(),
            loops: nest.ops().any(|op| op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_)))),
            is_ordered: nest.fold.iter().any(|fold| !fold.combiner.may_reorder()),
            state: nest.totals().collect(),
            stores: nest.stores.len(),
        }
    }
}

fn note_reads(op: &Op, indices: &mut Vec<Value>, reads: &mut FxHashSet<Read>) {
    let known = indices.len();
    match op {
        Op::Load(load) => {
            let axis = |at: &Value| indices.iter().position(|index| index == at);
            reads.insert((load.array, load.index.iter().map(axis).collect()));
        }
        Op::Nest(nest) => indices.extend(&nest.index),
        _ => {}
    }
    op.parts(&mut |part| {
        if let Part::Ops(ops) = part {
            ops.iter().for_each(|op| note_reads(op, indices, reads));
        }
    });
    indices.truncate(known);
}

pub(super) fn inner_nests(nest: &Nest) -> usize {
    nest.body.ops.iter().filter(|op| op.any(|op| matches!(op, Op::Nest(_)))).count()
}

/// Whether two nests over one index space, of `size` elements if that is known, should be one.
pub(super) fn pays(a: &Profile, b: &Profile, inside: bool, types: &Types, size: Option<i64>) -> bool {
    let state: usize = a.state.iter().chain(&b.state).map(|&field| types.element(field).size()).sum();
    let fits = a.ops + b.ops <= MAX_KERNEL_OPS && state <= MAX_STATE_BYTES && a.stores + b.stores <= MAX_STORES;
    // Reading in order is slower, so a reduction that commutes joins one that does not only for free.
    let keeps_pace =
        |one: &Profile, other: &Profile| one.is_ordered || !other.is_ordered || one.reads.is_subset(&other.reads);
    if !fits || a.kind != b.kind || !keeps_pace(a, b) || !keeps_pace(b, a) {
        return false;
    }
    let mut shared = a.reads.intersection(&b.reads);
    match a.kind {
        _ if inside => true,
        // Only an array in which each line has elements of its own is worth sharing.
        Kind::Lines => shared.any(|(_, axes)| (0..=a.rank).all(|axis| axes.contains(&Some(axis)))),
        // Loops wait for arithmetic, not for memory, and on a small grid two kernels overlap theirs.
        _ if a.loops && b.loops || a.kind == Kind::Map && (a.loops || b.loops) => false,
        Kind::Map | Kind::Reduction => shared.next().is_some() || size.is_some_and(|size| size <= TINY),
    }
}
