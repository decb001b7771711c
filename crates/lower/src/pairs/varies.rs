//! What each value varies with, and so how seldom it can be computed.

use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Op, Value};
use warpfold_ir::{BinaryOp, ScalarOp};
use warpfold_plan::Step;

#[derive(Clone, Copy, Default)]
pub(super) struct Varies {
    pub element: bool,
    pub item: bool,
    /// It comes of a loop of the element's, so no other lane can cheaply compute it.
    pub is_private: bool,
}

impl Varies {
    pub const ITEM: Self = Self { element: false, item: true, is_private: false };
    pub const PAIR: Self = Self { element: true, ..Self::ITEM };

    pub fn or(self, other: Self) -> Self {
        let Self { element, item, is_private } = other;
        Self { element: self.element | element, item: self.item | item, is_private: self.is_private | is_private }
    }
}

/// What a walk through the map's body has found so far.
pub(super) struct Survey<'h> {
    pub step: &'h Step<'h>,
    /// The map's last index.
    pub index: Value,
    pub width: Option<Value>,
    /// The element's operations that any lane can cheaply repeat.
    pub public: Vec<&'h Op>,
    values: FxHashMap<Value, Varies>,
    /// For a sum of indices and fixed values, the coefficients of the element's index and of the item's.
    slopes: FxHashMap<Value, [i8; 2]>,
}

impl<'h> Survey<'h> {
    pub fn new(step: &'h Step<'h>, index: Value) -> Self {
        let values = [(index, Varies { element: true, ..Varies::default() })].into_iter().collect();
        let slopes = [(index, [1, 0])].into_iter().collect();
        Self { step, index, width: None, public: Vec::new(), values, slopes }
    }

    pub fn of(&self, value: Value) -> Varies {
        self.values.get(&value).copied().unwrap_or_default()
    }

    pub fn of_op(&self, op: &Op) -> Varies {
        op.free_values().into_iter().fold(Varies::default(), |all, value| all.or(self.of(value)))
    }

    pub fn set(&mut self, values: impl IntoIterator<Item = Value>, varies: Varies) {
        self.values.extend(values.into_iter().map(|value| (value, varies)));
    }

    /// Takes note of an operation that varies with its operands, and with `also`.
    pub fn note(&mut self, op: &Op, also: Varies) -> Varies {
        let varies = self.of_op(op).or(also);
        self.set(op.results(), varies);
        varies
    }

    /// Takes note of an operation of the map's own body.
    pub fn pass(&mut self, op: &'h Op) {
        let is_private = self.of_op(op).element && op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_)));
        let varies = self.note(op, Varies { is_private, ..Varies::default() });
        self.public.extend((varies.element && !varies.is_private).then_some(op));
        self.slope(op);
    }

    /// Starts on the body of a reduction.
    pub fn enter(&mut self, place: Value) {
        self.set([place], Varies::ITEM);
        self.slopes.insert(place, [0, 1]);
    }

    /// The slopes of `op`, if it takes each index once at most.
    pub fn slope(&mut self, op: &Op) -> Option<[i8; 2]> {
        let Op::Scalar { result, op: ScalarOp::Binary(op), operands, token: None } = op else { return None };
        let sign = [(BinaryOp::Add, 1), (BinaryOp::Sub, -1)].into_iter().find(|known| known.0 == *op)?.1;
        let of = |value: Value| {
            let Varies { element, item, .. } = self.of(value);
            let slope = self.slopes.get(&value).copied().unwrap_or_default();
            (slope.map(|coefficient| coefficient != 0) == [element, item]).then_some(slope)
        };
        let (a, b) = (of(operands[0])?, of(operands[1])?);
        let slope = [0, 1].map(|axis| a[axis] + sign * b[axis]);
        let is_simple = slope != [0, 0] && (0..2).all(|axis| a[axis] == 0 || b[axis] == 0);
        self.slopes.extend(is_simple.then_some((*result, slope)));
        is_simple.then_some(slope)
    }

    pub fn is_on_host(&self, value: Value) -> bool {
        self.step.is_on_host(value)
    }
}

/// Operations that run once for many pairs, and those of their values that the pairs then read.
#[derive(Default)]
pub(super) struct Apart {
    pub ops: Vec<Op>,
    pub kept: Vec<Value>,
}

/// The values that are better read back than computed again.
#[derive(Default)]
pub(super) struct Costly(FxHashSet<Value>);

impl Costly {
    /// Tells whether `op` is more than a step of arithmetic on indices, and if so, notes its results.
    pub fn admit(&mut self, op: &Op) -> bool {
        let is_cheap = matches!(op, Op::Const { .. } | Op::Scalar { .. }) && op.cost() <= 1;
        let is_costly = !is_cheap || op.free_values().iter().any(|value| self.0.contains(value));
        self.0.extend(op.results().into_iter().filter(|_| is_costly));
        is_costly
    }

    /// Those among `reads`, each once.
    pub fn among(mut self, reads: &[Value]) -> Vec<Value> {
        reads.iter().copied().filter(|value| self.0.remove(value)).collect()
    }
}
