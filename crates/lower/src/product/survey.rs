//! Sorts the operations of a product by the axes that they vary along.
//!
//! A token varies with a check only by a failure, which spoils the whole call. So that does not count here, and an
//! operand that waits on a check of the other side makes that check too, at any one index of the other axis.

use super::{Inner, Kind};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Fold, Nest, Op, Value};

/// A set with a bit for each axis of the nest, and these.
type Axes = u32;
const PLACE: Axes = 1 << 29;
const STATE: Axes = 1 << 30;
/// It comes of a load, a branch or costly arithmetic, so it is worth keeping.
const DEAR: Axes = 1 << 31;

pub(super) struct Survey<'h> {
    before: &'h [Op],
    inner: Inner<'h>,
    axes: FxHashMap<Value, Axes>,
}

/// The operands that vary along one axis, and the operations of the inner body that make and check them.
pub(super) struct Side<'h> {
    pub axis: usize,
    pub values: Vec<Value>,
    pub ops: Vec<&'h Op>,
}

/// Whether `op` is harmless whatever its operands are.
fn is_arithmetic(op: &Op) -> bool {
    !op.any(|op| !matches!(op, Op::Const { .. } | Op::Scalar { .. } | Op::If(_)))
}

/// What `op` takes from outside, but for a token that only a failure could clear.
fn operands(op: &Op) -> Vec<Value> {
    match op {
        Op::Scalar { operands, .. } => operands.clone(),
        Op::If(branch) => op.free_values().into_iter().filter(|&value| value != branch.token).collect(),
        _ => op.free_values(),
    }
}

impl<'h> Survey<'h> {
    pub fn new(nest: &Nest, before: &'h [Op], inner: Inner<'h>) -> Self {
        let mut axes: FxHashMap<_, _> = nest.index.iter().zip(0..).map(|(&index, axis)| (index, 1 << axis)).collect();
        axes.extend(inner.index.iter().map(|&index| (index, PLACE)).chain([(nest.body.token, 0)]));
        if let Kind::Loop(carried) = inner.kind {
            axes.extend(carried.iter().map(|field| (field.state, STATE)));
        }
        let mut survey = Self { before, inner, axes };
        for op in before.iter().chain(&inner.body.ops) {
            let own = match op {
                Op::Check { token, .. } => survey.of(&[*token]),
                Op::Const { .. } | Op::Scalar { .. } if op.cost() <= 1 => survey.of(&op.free_values()),
                _ => survey.of(&op.free_values()) | DEAR,
            };
            survey.axes.extend(op.results().into_iter().map(|result| (result, own)));
        }
        survey
    }

    fn of(&self, values: &[Value]) -> Axes {
        values.iter().filter_map(|value| self.axes.get(value)).fold(0, |all, more| all | more)
    }

    /// Whether the combiner is arithmetic, and the same for every element.
    pub fn combines_alike(&self) -> bool {
        let Kind::Reduction(Fold { combiner, .. }) = self.inner.kind else { return true };
        let mut used = combiner.block.ops.iter().flat_map(Op::free_values).chain(combiner.results.iter().copied());
        combiner.block.ops.iter().all(is_arithmetic) && !used.any(|value| self.axes.contains_key(&value))
    }

    /// What runs for each pair, and the two sides, if the product is one over these axes.
    pub fn split(&self, axes: [usize; 2]) -> Option<(Vec<&'h Op>, [Side<'h>; 2])> {
        let [down, across] = axes.map(|axis| 1 << axis);
        let is_pairwise = |varies: Axes| varies & STATE != 0 || varies & (down | across) == down | across;
        let side_of = |varies: Axes| usize::from(varies & across != 0);
        let (mut needed, mut pairwise) = (FxHashSet::from_iter(self.inner.yields()), Vec::new());
        let mut values = [Vec::new(), Vec::new()];
        for op in self.before.iter().chain(&self.inner.body.ops).rev() {
            let (results, varies) = (op.results(), self.of(&op.results()));
            if !results.iter().any(|result| needed.contains(result)) {
                continue;
            }
            // Arithmetic on one index is shared by a whole row of a register tile, or by all its steps.
            let is_slight = varies & DEAR == 0 && (varies & PLACE == 0 || varies & (down | across) == 0);
            if is_pairwise(varies) || is_slight && is_arithmetic(op) {
                needed.extend(operands(op));
                pairwise.push(op);
            } else {
                values[side_of(varies)].extend(results.into_iter().filter(|result| needed.contains(result)));
            }
        }
        pairwise.reverse();
        let mut checks = [Vec::new(), Vec::new()];
        for op in self.inner.body.ops.iter().filter(|op| op.any(|op| matches!(op, Op::Check { .. }))) {
            let varies = self.of(&op.free_values());
            (!is_pairwise(varies)).then_some(())?;
            checks[side_of(varies)].extend(op.results());
        }
        let is_reused = |side: usize| {
            let wanted = PLACE | 1 << axes[side];
            values[side].iter().any(|&value| self.of(&[value]) & wanted == wanted)
        };
        let runs_alike = self.of(&[self.inner.token]) & (down | across) == 0;
        let suits = runs_alike && is_reused(0) && is_reused(1) && pairwise.iter().copied().all(is_arithmetic);
        let side = |side: usize| Side {
            axis: axes[side],
            values: values[side].clone(),
            ops: self.slice(values[side].iter().chain(&checks[side]).copied().collect()),
        };
        suits.then(|| (pairwise, [side(0), side(1)]))
    }

    /// For each field of the total, whether it may vary along each of two axes.
    pub fn variation(&self, axes: [usize; 2]) -> Vec<[bool; 2]> {
        let are_apart = matches!(self.inner.kind, Kind::Reduction(fold) if fold.combiner.fieldwise().is_some());
        let varies = |item: Value| axes.map(|axis| !are_apart || self.of(&[item]) & 1 << axis != 0);
        self.inner.yields().into_iter().map(varies).collect()
    }

    /// The tokens of the branches among `ops` that come from inside the nest.
    pub fn tokens(&self, ops: &[&Op]) -> impl Iterator<Item = Value> {
        let tokens = ops.iter().filter_map(|op| if let Op::If(branch) = op { Some(branch.token) } else { None });
        tokens.filter(|token| self.axes.contains_key(token))
    }

    /// The operations of the inner body that `needed` comes of, and any that only assert.
    fn slice(&self, mut needed: FxHashSet<Value>) -> Vec<&'h Op> {
        let mut ops = Vec::new();
        for op in self.inner.body.ops.iter().rev() {
            if op.results().is_empty() || op.results().iter().any(|result| needed.contains(result)) {
                needed.extend(op.free_values());
                ops.push(op);
            }
        }
        ops.reverse();
        ops
    }
}
