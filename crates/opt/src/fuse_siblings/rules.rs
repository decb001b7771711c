//! Which nests are better off as one.
//!
//! Kernels join if they read the same elements, or are so small that a launch is all they cost. Others stay apart, and
//! may run on different streams. Reductions inside a nest always join, since a skeleton spreads one over many lanes.

use crate::MAX_KERNEL_OPS;
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Combiner, Flow, Nest, Op, Scatter, Storage, Types, Value};

/// The most elements in a nest that costs no more than its launch.
const TINY: i64 = 4096;
/// The most bytes of running totals, and the most arrays written, beyond which registers and write buffers run out.
const MAX_STATE_BYTES: usize = 128;
const MAX_SINKS: usize = 16;
/// A wider scan gets smaller tiles, and a wider histogram has skeletons of its own.
const MAX_SCAN_BYTES: usize = 32;
const MAX_BIN_FIELDS: usize = 4;
/// A stencil with more loads needs the patches of a plain map.
const MAX_STENCIL_LOADS: usize = 12;
/// The cost up to which a body is run again for the sinks of a scan.
const CHEAP: usize = 24;
/// The cost up to which the reader of a filter runs in its kernel. Any loop costs more.
const MAX_RIDER_COST: usize = 400;

/// The hardest part of a nest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Map,
    Reduction,
    Histogram,
    Scan,
    Filter,
    /// A map whose elements are reductions.
    Lines,
}

impl Kind {
    pub fn of(nest: &Nest) -> Option<Self> {
        let counts = |scatter: &Scatter| {
            scatter.values.len() <= MAX_BIN_FIELDS && scatter.combiner.as_ref().and_then(Combiner::fieldwise).is_some()
        };
        if matches!(nest.storage, Storage::Requested | Storage::KernelFull)
            || nest.extents.is_empty()
            || !nest.stacks.is_empty()
        {
            return None;
        }
        match nest.flow {
            Flow::Filter { .. } => Some(Self::Filter),
            Flow::Segments { .. } if nest.holds_reduction() => Some(Self::Lines),
            Flow::Parallel if !nest.scatters.iter().all(counts) => None,
            Flow::Parallel if nest.scan().is_some() => Some(Self::Scan),
            Flow::Parallel if !nest.scatters.is_empty() => Some(Self::Histogram),
            Flow::Parallel if nest.fold.is_some() => Some(Self::Reduction),
            Flow::Parallel if nest.is_map() => Some(if nest.holds_reduction() { Self::Lines } else { Self::Map }),
            _ => None,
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
    stores: Vec<Value>,
    sinks: usize,
    ops: usize,
    cost: usize,
    loads: usize,
    loops: bool,
    is_ordered: bool,
    has_segments: bool,
    /// Whether a scan is exclusive, and its axis.
    scan: Option<(bool, Option<usize>)>,
    state_bytes: usize,
}

impl Profile {
    pub fn of(kind: Kind, nest: &Nest, types: &Types) -> Self {
        let (mut reads, mut loads) = (FxHashSet::default(), 0);
        for op in nest.ops() {
            note_reads(op, &mut nest.index.clone(), &mut reads);
            op.walk(&mut |op| loads += usize::from(matches!(op, Op::Load(_))));
        }
        Self {
            kind,
            rank: nest.index.len(),
            reads,
            stores: nest.stores.iter().map(|store| store.result).collect(),
            sinks: nest.stores.len() + nest.destinations().count(),
            ops: nest.ops().map(Op::count).sum(),
            cost: nest.ops().map(Op::cost).sum(),
            loads,
            loops: nest.ops().any(|op| op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_)))),
            is_ordered: kind == Kind::Reduction && nest.combiners().any(|combiner| !combiner.may_reorder()),
            has_segments: matches!(nest.flow, Flow::Segments { .. }),
            scan: nest.scan().map(|scan| (scan.exclusive, scan.axis)),
            state_bytes: nest.totals().map(|total| types.element(total).size()).sum(),
        }
    }

    fn reads_from(&self, maker: &Self) -> bool {
        self.reads.iter().any(|read| maker.stores.contains(&read.0))
    }

    /// Whether its stores need no skeleton of their own: they come from no transpose, wide stencil or loop.
    fn is_plain(&self) -> bool {
        let crosses =
            |(_, axes): &Read| axes.iter().rev().skip(1).any(|&axis| self.rank > 1 && axis == Some(self.rank - 1));
        self.stores.is_empty() || !self.loops && self.loads <= MAX_STENCIL_LOADS && !self.reads.iter().any(crosses)
    }

    /// Whether it only reads at its own index.
    fn is_streamed(&self) -> bool {
        self.reads.iter().all(|(_, axes)| axes.iter().copied().eq((0..self.rank).map(Some)))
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
    op.lists().into_iter().flatten().for_each(|op| note_reads(op, indices, reads));
    indices.truncate(known);
}

pub(super) fn inner_nests(nest: &Nest) -> usize {
    nest.body.ops.iter().filter(|op| op.any(|op| matches!(op, Op::Nest(_)))).count()
}

fn fit(a: &Profile, b: &Profile) -> bool {
    a.ops + b.ops <= MAX_KERNEL_OPS
        && a.state_bytes + b.state_bytes <= MAX_STATE_BYTES
        && a.sinks + b.sinks <= MAX_SINKS
}

pub(super) fn may_ride(filter: &Profile, reader: &Profile, inside: bool) -> bool {
    let has_room = reader.kind < Kind::Filter || reader.kind == Kind::Filter && reader.scan.is_none();
    // Long work is what a filter packs its elements for. Inside a nest, packing would take a workspace.
    let pays = inside || reader.cost <= MAX_RIDER_COST;
    filter.kind == Kind::Filter && has_room && pays && reader.reads_from(filter) && fit(filter, reader)
}

pub(super) struct Setting {
    /// Whether a nest lies around the two.
    pub inside: bool,
    /// Whether the first is a map whose stores only the second reads.
    pub is_last_reader: bool,
    pub size: Option<i64>,
}

/// Whether two nests over one index space should be one.
pub(super) fn may_join(first: &Profile, second: &Profile, setting: Setting) -> bool {
    if !fit(first, second) || (first.kind == Kind::Lines) != (second.kind == Kind::Lines) {
        return false;
    }
    let (follows, mut shared) = (second.reads_from(first), first.reads.intersection(&second.reads));
    if setting.is_last_reader {
        return follows;
    }
    let (guest, host) = if first.kind <= second.kind { (first, second) } else { (second, first) };
    // Reading in order is slower, so a reduction that commutes joins one that does not only for free.
    let keeps_pace = |one: &Profile, other: &Profile| {
        one.is_ordered || !other.is_ordered || one.sinks == 0 && one.reads.is_subset(&other.reads)
    };
    let suits = match (guest.kind, host.kind) {
        (Kind::Lines, _) if host.has_segments => return shared.next().is_some(),
        // Only an array in which each line has elements of its own is worth sharing.
        (Kind::Lines, _) => return shared.any(|(_, axes)| (0..=host.rank).all(|axis| axes.contains(&Some(axis)))),
        (Kind::Map, Kind::Map) => follows || !guest.loops && !host.loops,
        (Kind::Map | Kind::Reduction | Kind::Histogram, Kind::Reduction | Kind::Histogram) => {
            keeps_pace(guest, host) && keeps_pace(host, guest) && guest.is_plain() && host.is_plain()
        }
        (Kind::Map, Kind::Scan) => guest.is_streamed() && !guest.loops && (!follows || guest.cost <= CHEAP),
        (Kind::Reduction | Kind::Histogram, Kind::Scan | Kind::Filter) => {
            let can_sink = guest.sinks == 0 || host.kind == Kind::Scan && guest.is_streamed() && guest.cost <= CHEAP;
            can_sink && !guest.is_ordered && !guest.loops && host.scan.is_none_or(|(_, axis)| axis.is_none())
        }
        (Kind::Scan, Kind::Scan) => guest.scan == host.scan && guest.state_bytes + host.state_bytes <= MAX_SCAN_BYTES,
        _ => false,
    };
    if setting.inside {
        return suits && host.kind == Kind::Reduction;
    }
    let gains = shared.next().is_some() || setting.size.is_some_and(|size| size <= TINY);
    // Loops wait for arithmetic, not for memory, and on a small grid two kernels overlap theirs.
    suits && (follows || gains && !(guest.loops && host.loops))
}
