//! When a closure is taken apart.

use super::known::Known;
use super::{branch, repeat, wide};
use crate::emit::Emit;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Nest, Op, Thresholds, Value};
use warpfold_ir::{BinaryOp, CompareOp};

/// Up to this many rows, a whole closure's workspaces are no smaller than the arrays between the steps.
const WORKSPACE_ROWS: f64 = 256.0;

/// Whether the closure's nests make nothing but what it stacks, so that flat ones store no more than it does.
pub(super) fn only_stacks(nest: &Nest, known: &Known) -> bool {
    let outside = nest.reads();
    let is_stacked = |array: Value, shape: &[Value]| {
        let mut stacks = nest.stacks.iter().filter(|stack| stack.array == array);
        let is_steady = |token| token == nest.body.token || outside.contains(&token);
        stacks.next().is_some_and(|stack| known.fit(stack, shape, is_steady(stack.token)).is_some())
    };
    let suits = |op: &Op| match op {
        Op::Nest(inner) => {
            inner.makes_arrays()
                && inner.scatters.is_empty()
                && inner.stores.iter().all(|store| is_stacked(store.result, &inner.extents))
                && inner.stacks.iter().all(|stack| is_stacked(stack.result, &[stack.total]))
        }
        _ => !op.any(|op| matches!(op, Op::Nest(_))),
    };
    let scans = nest.body.ops.iter().filter(|op| matches!(op, Op::Nest(inner) if inner.scan().is_some())).count();
    !nest.stacks.is_empty() && nest.body.ops.iter().all(suits) && scans <= 1
}

pub(super) fn outside_of(nest: &Nest) -> FxHashSet<Value> {
    nest.reads().into_iter().collect()
}

/// The nests of a closure that would become steps.
fn inner_nests<'a>(ops: &'a [Op], outside: &FxHashSet<Value>) -> Vec<&'a Nest> {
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
struct Reads {
    /// Those that are contiguous along a row, and those that are from one row to the next.
    along: usize,
    across: usize,
    /// Those that move with the inner indices, and are the same for neighbouring rows.
    shared: usize,
    /// Those that move with the inner indices and with just one of the last two axes, as a product's two sides do.
    sides: [usize; 2],
}

fn reads(nest: &Nest) -> FxHashMap<Value, Reads> {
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

/// Whether to run the distributed version, if a closure like this one has a use for it.
pub(super) fn condition(nest: &Nest, known: &Known, thresholds: Thresholds, emit: Emit) -> Option<Value> {
    let outside = outside_of(nest);
    let steps = inner_nests(&nest.body.ops, &outside);
    let is_line = |op: &Op| matches!(op, Op::Nest(inner) if inner.is_reduction() && inner.extents.len() == 1);
    // The skeletons of lines take one such reduction as it is.
    let first_loop = nest.body.ops.iter().find(|op| op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_))));
    if steps.is_empty() || steps.len() == 1 && nest.stacks.is_empty() && first_loop.is_some_and(is_line) {
        return None;
    }
    let mut sizes = Sizes { emit, outside };
    let rows = sizes.emit.rough_size(&nest.extents);
    let (reads, lie_across) = (reads(nest), lie_across(nest));
    let (mut reasons, mut needs, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    for &inner in &steps {
        let reads = reads.get(&inner.body.token).copied().unwrap_or_default();
        bytes.push(sizes.stored_bytes(inner, nest)?);
        let Some(len) = sizes.known(&inner.extents) else {
            // Each ragged reduction balances its load only in a step of its own.
            reasons.extend(nest.stacks.is_empty().then(|| sizes.emit.constant(true)));
            inner.is_reduction().then_some(())?;
            continue;
        };
        needs.push(
            sizes.emit.zero_is(
                CompareOp::Le,
                &inner.extents.iter().copied().chain(inner.result_extents()).collect::<Vec<_>>(),
            ),
        );
        if reads.along + reads.across > 0 || inner.makes_arrays() {
            let longest = thresholds.longest / sizes.widest(inner).div_ceil(4).max(1) as i64;
            reasons.push(sizes.at_least(len, longest.saturating_add(1)));
        }
        if lie_across || !inner.scatters.is_empty() {
            reasons.push(sizes.at_least(len, thresholds.awkward_len));
        }
        // A product is tiled only in a step of its own.
        if inner.is_reduction() && !reads.sides.contains(&0) {
            let sides = nest.extents.iter().rev().take(2).map(|&extent| {
                let side = sizes.emit.rough_size(&[extent]);
                sizes.at_least(side, thresholds.product_side)
            });
            let sides: Vec<_> = sides.collect();
            reasons.push(sizes.emit.all(&sides));
        }
        if !inner.is_reduction() && (inner.holds_reduction() || !inner.stacks.is_empty()) {
            let count = if reads.shared > 0 { rows } else { len };
            let sides = [count, len].map(|side| sizes.at_least(side, thresholds.product_side));
            reasons.extend(
                (reads.shared > 0 || inner.extents.len() > 1 || !inner.stacks.is_empty())
                    .then(|| sizes.emit.all(&sides)),
            );
        }
    }
    // Each step of a loop that moves must be worth its launches.
    for op in &nest.body.ops {
        op.walk(&mut |op| match op {
            Op::Loop(repeated) if repeat::may_move(repeated, &sizes.outside) => {
                let work = sizes.total_work(&inner_nests(&repeated.body.ops, &sizes.outside));
                needs.push(sizes.at_least(work, thresholds.much_work / 8));
            }
            _ => {}
        });
    }
    let work = sizes.total_work(&steps);
    let (is_much, emit) = (sizes.at_least(work, thresholds.much_work), &mut sizes.emit);
    let are_few = emit.with(CompareOp::Lt, rows, thresholds.few_rows as f64);
    reasons.push(emit.all(&[are_few, is_much]));

    let each = emit.combine(BinaryOp::Add, &bytes, 0.0);
    let counted = emit.with(CompareOp::Le, rows, WORKSPACE_ROWS);
    let operands = [counted, emit.constant(1.0 / WORKSPACE_ROWS), rows];
    let counted = emit.scalar(warpfold_ir::ScalarOp::Select, &operands);
    let stored = emit.scalar(BinaryOp::Mul, &[counted, each]);
    needs.extend([
        emit.with(CompareOp::Le, stored, thresholds.stored_bytes as f64),
        emit.zero_is(CompareOp::Lt, &nest.extents),
    ]);
    let full = nest.extents.iter().zip(known.full_extents(nest));
    needs.extend(full.map(|(&extent, full)| emit.scalar(CompareOp::Eq, &[extent, full])));
    needs.push(emit.combine(BinaryOp::Or, &reasons, false));
    Some(emit.all(&needs))
}

/// Works out estimates for one row, as `f64`s.
struct Sizes<'a> {
    emit: Emit<'a>,
    outside: FxHashSet<Value>,
}

impl Sizes<'_> {
    fn known(&mut self, shape: &[Value]) -> Option<Value> {
        shape.iter().all(|extent| self.outside.contains(extent)).then(|| self.emit.rough_size(shape))
    }

    fn at_least(&mut self, size: Value, least: i64) -> Value {
        let least = self.emit.constant(least as f64);
        self.emit.scalar(CompareOp::Le, &[least, size])
    }

    /// The bytes of the widest scalar that it loads from memory or stores.
    fn widest(&self, nest: &Nest) -> usize {
        let loaded = nest.ops().filter_map(|op| if let Op::Load(load) = op { Some(load.result) } else { None });
        let values = loaded.chain(nest.stores.iter().map(|store| store.value));
        values.map(|value| self.emit.types.element(value).size()).max().unwrap_or(0)
    }

    fn total_work(&mut self, nests: &[&Nest]) -> Value {
        let works: Vec<_> = nests.iter().map(|nest| self.work(nest)).collect();
        self.emit.combine(BinaryOp::Add, &works, 0.0)
    }

    fn work(&mut self, nest: &Nest) -> Value {
        let (mut parts, mut own) = (Vec::new(), 1);
        for op in nest.ops() {
            match op {
                Op::Nest(inner) => parts.push(self.work(inner)),
                _ => own += op.cost(),
            }
        }
        parts.push(self.emit.constant(own as f64));
        let factors: Vec<_> =
            self.known(&nest.extents).into_iter().chain([self.emit.combine(BinaryOp::Add, &parts, 0.0)]).collect();
        self.emit.combine(BinaryOp::Mul, &factors, 1.0)
    }

    /// What `inner` stores that `outer` would not.
    fn stored_bytes(&mut self, inner: &Nest, outer: &Nest) -> Option<Value> {
        let totals = inner.totals().map(|total| (total, &[][..]));
        let stored = inner.stores.iter().map(|store| (store.result, &inner.extents[..]));
        let scattered = inner
            .scatters
            .iter()
            .flat_map(|scatter| scatter.results.iter().map(|&result| (result, &scatter.shape[..])));
        let stacked = inner.stacks.iter().map(|stack| (stack.result, std::slice::from_ref(&stack.total)));
        let mut bytes = Vec::new();
        for (result, shape) in totals.chain(stored).chain(scattered).chain(stacked) {
            let is_result = outer.stores.iter().any(|store| store.value == result)
                || outer.stacks.iter().any(|stack| stack.array == result && self.outside.contains(&stack.token))
                || outer.stacks.iter().any(|stack| stack.array == result && stack.token == outer.body.token);
            let size = if is_result { 0 } else { self.emit.types.element(result).size() };
            let len = self.known(shape)?;
            bytes.push(self.emit.with(BinaryOp::Mul, len, size as f64));
        }
        Some(self.emit.combine(BinaryOp::Add, &bytes, 0.0))
    }
}
