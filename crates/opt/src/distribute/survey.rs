//! Finds the nests of a closure, and how they read memory.

use super::{branch, repeat, wide};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Nest, Op, Value};

/// The values that a nest takes from outside.
pub(super) fn outside_of(nest: &Nest) -> FxHashSet<Value> {
    nest.reads().into_iter().collect()
}

/// The nests of a closure that would become steps.
pub(super) fn inner_nests<'a>(ops: &'a [Op], outside: &FxHashSet<Value>) -> Vec<&'a Nest> {
    let mut nests = Vec::new();
    for op in ops {
        match op {
            Op::Nest(nest) if nest.is_reduction() || wide::may_widen(nest) => nests.push(&**nest),
            Op::Loop(repeated) if repeat::may_move(repeated, outside) => {
                nests.extend(inner_nests(&repeated.body.ops, outside))
            }
            Op::If(branch) if branch::may_open(branch) => {
                nests.extend([&branch.then, &branch.otherwise].iter().flat_map(|arm| inner_nests(&arm.ops, outside)))
            }
            _ => {}
        }
    }
    nests
}

/// How the loads inside an inner nest move through memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Reads {
    /// Those that are contiguous along a row, and those that are from one row to the next.
    pub along: usize,
    pub across: usize,
    /// Those that move with the inner indices, and are the same for neighbouring rows.
    pub shared: usize,
    /// Those that move with the inner indices and with just one of the last two axes, as a product's two sides do.
    pub sides: [usize; 2],
}

/// By the token of each inner nest's body.
pub(super) fn reads(nest: &Nest) -> FxHashMap<Value, Reads> {
    const ROW: u8 = 1;
    const INNER: u8 = 2;
    const ABOVE: u8 = 4;
    let mut sources: FxHashMap<_, _> = nest.index.iter().rev().copied().zip([ROW, ABOVE]).collect();
    let (mut owners, mut all) = (FxHashMap::default(), FxHashMap::<Value, Reads>::default());
    let outside = outside_of(nest);
    let steps = inner_nests(&nest.body.ops, &outside);
    for step in &steps {
        step.ops().for_each(|op| {
            op.walk(&mut |op| owners.extend(op.results().pop().map(|result| (result, step.body.token))))
        });
    }
    let mut see = |op: &Op| {
        let of =
            |values: &[Value]| values.iter().filter_map(|value| sources.get(value)).fold(0, |all, more| all | more);
        match op {
            Op::Nest(inner) => sources.extend(inner.index.iter().map(|&index| (index, INNER))),
            Op::Scalar { result, operands, .. } => _ = sources.insert(*result, of(operands)),
            Op::Load(load) => {
                let (outer, last) = load.index.split_at(load.index.len().saturating_sub(1));
                let (whole, outer, last) = (of(&load.index), of(outer), of(last));
                if let Some(&owner) = owners.get(&load.result).filter(|_| outside.contains(&load.array)) {
                    let reads = all.entry(owner).or_default();
                    reads.along += usize::from(last & INNER != 0 && whole & ROW != 0);
                    reads.across += usize::from(last & !ABOVE == ROW && outer & !ABOVE == INNER);
                    reads.shared += usize::from(whole & !ABOVE == INNER);
                    reads.sides[0] += usize::from(whole == INNER | ABOVE);
                    reads.sides[1] += usize::from(whole == INNER | ROW);
                }
                sources.insert(load.result, whole);
            }
            _ => {}
        }
    };
    nest.body.ops.iter().for_each(|op| op.walk(&mut see));
    all
}

/// Whether the rows are best kept side by side, as the columns of a matrix are.
pub(super) fn lie_across(nest: &Nest) -> bool {
    let is_line = |inner: &&Nest| {
        inner.is_reduction() || inner.extents.len() == 1 && inner.stacks.is_empty() && !inner.holds_reduction()
    };
    let (along, across) =
        reads(nest).values().fold((0, 0), |(along, across), reads| (along + reads.along, across + reads.across));
    across > along && inner_nests(&nest.body.ops, &outside_of(nest)).iter().all(is_line)
}
