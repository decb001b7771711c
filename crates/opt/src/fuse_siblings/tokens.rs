//! Whether two nests run under the same conditions, over the same extents.
//!
//! A token is false if a check has failed, and the call with it, or else if one of its *conditions* is: the tests that
//! hoisting and fusion put in. Nests whose conditions agree may wait for each other's checks.

use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Flow, Nest, Op, Part, Repeat, Value};
use warpfold_ir::{BinaryOp, CompareOp, FaultKind, Scalar, ScalarOp};

/// A conjunction of more is one condition.
const MAX_CONDITIONS: usize = 16;
/// The most steps in which a token is taken apart.
const MAX_PARTS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    True(Value),
    Positive(Value),
}

/// Where a token comes from.
enum Maker {
    Both([Value; 2]),
    /// A check that `shape` has elements.
    Filled {
        shape: Vec<Value>,
        before: Value,
    },
}

#[derive(Default)]
pub(super) struct Tokens {
    conditions: FxHashMap<Value, Vec<Condition>>,
    constants: FxHashMap<Value, Scalar>,
    makers: FxHashMap<Value, Maker>,
    /// What holds wherever the current block runs.
    known: Vec<Condition>,
    /// For two sizes, the lesser first, the tokens of the checks that they are equal; and those pairs, in order.
    equal: FxHashMap<[Value; 2], Vec<Value>>,
    compared: Vec<[Value; 2]>,
}

/// How much was known at some point.
pub(super) struct Scope {
    known: usize,
    compared: usize,
}

impl Tokens {
    pub fn new(outermost: Value) -> Self {
        Self { conditions: [(outermost, Vec::new())].into_iter().collect(), ..Self::default() }
    }

    pub fn scope(&self) -> Scope {
        Scope { known: self.known.len(), compared: self.compared.len() }
    }

    /// Learns what holds in the blocks of `op`.
    pub fn enter(&mut self, op: &Op) -> Scope {
        let scope = self.scope();
        let (token, counts) = match op {
            Op::Nest(nest) => (nest.token, &nest.extents[..]),
            Op::If(branch) => (branch.token, &[][..]),
            Op::Loop(repeated) => match &repeated.repeat {
                Repeat::Count { count, .. } => (repeated.token, std::slice::from_ref(count)),
                Repeat::While { .. } => (repeated.token, &[][..]),
            },
            _ => return scope,
        };
        self.known.extend(self.of(token).into_iter().chain(counts.iter().map(|&count| Condition::Positive(count))));
        let mut last_bound = token;
        op.parts(&mut |part| match part {
            Part::Bind(&value) => last_bound = value,
            Part::Ops(_) => _ = self.conditions.insert(last_bound, Vec::new()),
            Part::Use(_) | Part::Open | Part::Close | Part::Define(_) => {}
        });
        scope
    }

    pub fn leave(&mut self, scope: Scope) {
        self.known.truncate(scope.known);
        self.compared.drain(scope.compared..).for_each(|pair| _ = self.equal.entry(pair).or_default().pop());
    }

    /// Takes in the next operation of the current block.
    pub fn pass(&mut self, op: &Op) {
        let (result, conditions) = match op {
            Op::Const { result, value } => {
                self.constants.insert(*result, *value);
                if *value != true.into() {
                    return;
                }
                (result, Vec::new())
            }
            Op::Check { result, token, fault, .. } => {
                if fault.kind == FaultKind::ShapeMismatch {
                    for pair in fault.values.iter().zip(&fault.against).map(|(&a, &b)| [a.min(b), a.max(b)]) {
                        self.equal.entry(pair).or_default().push(*result);
                        self.compared.push(pair);
                    }
                }
                if fault.kind == FaultKind::Empty {
                    self.makers.insert(*result, Maker::Filled { shape: fault.values.clone(), before: *token });
                }
                (result, self.of(*token))
            }
            Op::Scalar { result, op: ScalarOp::Binary(BinaryOp::And), operands, .. } => {
                self.makers.insert(*result, Maker::Both([operands[0], operands[1]]));
                let (mut both, more) = (self.of(operands[0]), self.of(operands[1]));
                both.retain(|condition| !more.contains(condition));
                (result, [both, more].concat())
            }
            Op::Scalar { result, op: ScalarOp::Compare(CompareOp::Lt), operands, .. }
                if self.constants.get(&operands[0]) == Some(&0i64.into()) =>
            {
                (result, vec![Condition::Positive(operands[1])])
            }
            _ => return,
        };
        if conditions.len() <= MAX_CONDITIONS {
            self.conditions.insert(*result, conditions);
        }
    }

    fn of(&self, token: Value) -> Vec<Condition> {
        self.conditions.get(&token).cloned().unwrap_or_else(|| vec![Condition::True(token)])
    }

    /// The conditions of `token` that may be false at an index below `extents`.
    fn open(&self, token: Value, extents: &[Value]) -> Vec<Condition> {
        let mut conditions = self.of(token);
        conditions.retain(|condition| {
            !self.known.contains(condition) && !extents.iter().any(|&extent| *condition == Condition::Positive(extent))
        });
        conditions
    }

    /// The token of a recent check, which has run, that two sizes are equal.
    fn equality(&self, a: Value, b: Value) -> Option<Value> {
        let mut recent = self.equal.get(&[a.min(b), a.max(b)])?.iter().rev().take(MAX_CONDITIONS).copied();
        recent.find(|&check| self.open(check, &[]).is_empty())
    }

    /// The tokens that one nest needs if it is to stand for both.
    pub fn common(&self, first: &Nest, second: &Nest) -> Option<Vec<Value>> {
        if first.extents.len() != second.extents.len() {
            return None;
        }
        let unequal = first.extents.iter().zip(&second.extents).filter(|(a, b)| a != b);
        let checks: Option<Vec<_>> = unequal.map(|(&a, &b)| self.equality(a, b)).collect();
        Some([self.alike(first, second)?, checks?].concat())
    }

    /// The same for nests that need not have the same extents.
    pub fn alike(&self, first: &Nest, second: &Nest) -> Option<Vec<Value>> {
        let extents = [&first.extents[..], &second.extents].concat();
        let [a, b] = [first, second].map(|nest| self.open(nest.token, &extents));
        let own = match (&first.flow, first.totals().next()) {
            (Flow::Filter { .. }, Some(count)) => self.past_empty_checks(second.token, [&[count], &second.extents]),
            _ => vec![second.token],
        };
        (a.len() == b.len() && a.iter().all(|condition| b.contains(condition)))
            .then(|| [own, vec![first.token]].concat())
    }

    /// The parts of `token` without its last checks that one of `shapes` has elements. A filter cannot wait for a check
    /// that it keeps something, and what rides on it needs none.
    fn past_empty_checks(&self, token: Value, shapes: [&[Value]; 2]) -> Vec<Value> {
        let (mut pending, mut seen, mut parts) = (vec![token], FxHashSet::default(), Vec::new());
        while let Some(token) = pending.pop() {
            match self.makers.get(&token).filter(|_| seen.len() < MAX_PARTS) {
                _ if !seen.insert(token) => {}
                Some(Maker::Both(operands)) => pending.extend(operands),
                Some(Maker::Filled { shape, before }) if shapes.contains(&&shape[..]) => pending.push(*before),
                _ => parts.push(token),
            }
        }
        parts
    }

    pub fn constant_size(&self, extents: &[Value]) -> Option<i64> {
        extents.iter().try_fold(1i64, |size, extent| size.checked_mul(self.constants.get(extent)?.int() as i64))
    }
}
