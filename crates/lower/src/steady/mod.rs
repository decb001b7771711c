//! What must be true of a step of a `while` loop if the loop is to go on after it.
//!
//! The test holds, and so do its conjuncts. If one is a flag in the state, as `break` makes, the step leaves it as it
//! was, which settles the branches that would clear it. Each fact is necessary, so where one fails the loop is ending.

mod leap;

pub(crate) use leap::{Pace, arithmetic_cost};

use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Block, Carried, Loop, Op, Part, Repeat, Value};
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp, UnaryOp};
use warpfold_plan::{Input, Step};

pub(crate) struct Steady<'a> {
    step: &'a Step<'a>,
    repeated: &'a Loop,
    test: &'a Block,
    sources: FxHashMap<Value, Source<'a>>,
    /// All that the loop binds or defines.
    own: FxHashSet<Value>,
    /// Tokens of the loop's blocks.
    tokens: FxHashSet<Value>,
    known: FxHashMap<Value, bool>,
    /// The facts from which the others follow.
    premises: Vec<Value>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Constant(Scalar),
    Scalar(ScalarOp, &'a [Value]),
    /// A select, or one result of a branch: the condition, and what it gives if that is true and if it is not.
    Choice(Value, [Value; 2]),
    State(&'a Carried),
}

/// A premise that compares a counter with a value that does not change.
struct Limit<'a> {
    premise: Value,
    op: CompareOp,
    /// Whether the counter is the left operand.
    is_left: bool,
    bound: Value,
    counter: &'a Carried,
    /// What is added to the counter before it is compared, and what each step adds to it.
    offset: i128,
    increment: i128,
}

impl<'a> Steady<'a> {
    /// `None` for a counted loop, and for one whose facts contradict each other.
    pub fn of(step: &'a Step, repeated: &'a Loop) -> Option<Self> {
        let Repeat::While { test, condition } = &repeated.repeat else { return None };
        let sources = repeated.carried.iter().map(|field| (field.state, Source::State(field))).collect();
        let own = repeated.carried.iter().map(|field| field.state).collect();
        let (tokens, known, premises) = Default::default();
        let mut steady = Self { step, repeated, test, sources, own, tokens, known, premises };
        [test, &repeated.body].into_iter().for_each(|block| steady.survey(block));
        let mut facts = vec![(*condition, true)];
        while let Some((value, truth)) = facts.pop() {
            match steady.known.insert(value, truth) {
                None => facts.extend(steady.consequences(value, truth)),
                Some(earlier) if earlier != truth => return None,
                Some(_) => {}
            }
        }
        Some(steady)
    }

    fn survey(&mut self, block: &'a Block) {
        self.tokens.insert(block.token);
        self.own.insert(block.token);
        for op in &block.ops {
            op.parts(&mut |part| self.own.extend(if let Part::Define(&value) = part { Some(value) } else { None }));
            match op {
                Op::Const { result, value } => _ = self.sources.insert(*result, Source::Constant(*value)),
                Op::Scalar { result, op: ScalarOp::Select, operands, .. } => {
                    self.sources.insert(*result, Source::Choice(operands[0], [operands[1], operands[2]]));
                }
                Op::Scalar { result, op, operands, .. } => {
                    _ = self.sources.insert(*result, Source::Scalar(*op, operands))
                }
                Op::If(branch) if self.tokens.contains(&branch.token) => {
                    [&branch.then, &branch.otherwise].into_iter().for_each(|arm| self.survey(arm));
                    for merge in &branch.merges {
                        self.sources
                            .insert(merge.result, Source::Choice(branch.condition, [merge.then, merge.otherwise]));
                    }
                }
                _ => {}
            }
        }
    }

    fn constant(&self, value: Value) -> Option<Scalar> {
        match (self.sources.get(&value), self.step.input(value)) {
            (Some(&Source::Constant(constant)), _) | (_, Some(Input::Constant(constant))) => Some(constant),
            _ => None,
        }
    }

    /// What follows from a fact. If that does not imply the fact in turn, it becomes a premise.
    fn consequences(&mut self, value: Value, truth: bool) -> Vec<(Value, bool)> {
        match self.sources.get(&value).copied() {
            Some(Source::Scalar(ScalarOp::Unary(UnaryOp::Not), operands)) => return vec![(operands[0], !truth)],
            Some(Source::Scalar(ScalarOp::Binary(op), operands))
                if op == if truth { BinaryOp::And } else { BinaryOp::Or } =>
            {
                return operands.iter().map(|&operand| (operand, truth)).collect();
            }
            Some(Source::Choice(condition, [then, otherwise])) => {
                for (taken, given, other) in [(true, then, otherwise), (false, otherwise, then)] {
                    let other_gives = match other == condition {
                        true => Some(!taken),
                        false => self.constant(other).map(Scalar::is_true),
                    };
                    if other_gives == Some(!truth) || self.known.get(&condition) == Some(&taken) {
                        return vec![(given, truth), (condition, taken)];
                    }
                }
            }
            Some(Source::State(field)) => {
                self.premises.push(value);
                return vec![(field.next, truth)];
            }
            _ => {}
        }
        self.premises.push(value);
        Vec::new()
    }

    /// An integer as a field of the state plus a constant.
    fn shifted_state(&self, mut value: Value) -> Option<(&'a Carried, i128)> {
        let mut offset = 0;
        while self.step.types.element(value).is_integer() {
            value = match *self.sources.get(&value)? {
                Source::State(field) => return Some((field, offset)),
                Source::Choice(condition, given) => given[usize::from(!self.known.get(&condition)?)],
                Source::Scalar(ScalarOp::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[left, right]) => {
                    offset += self.constant(right)?.int() * if op == BinaryOp::Add { 1 } else { -1 };
                    left
                }
                Source::Constant(_) | Source::Scalar(..) => return None,
            };
        }
        None
    }

    fn limits(&self) -> impl Iterator<Item = Limit<'a>> {
        self.premises.iter().filter_map(|&premise| {
            let &Source::Scalar(ScalarOp::Compare(op @ (CompareOp::Lt | CompareOp::Le)), &[left, right]) =
                self.sources.get(&premise)?
            else {
                return None;
            };
            let is_left = self.own.contains(&left);
            let (moving, bound) = if is_left { (left, right) } else { (right, left) };
            let (counter, offset) = self.shifted_state(moving).filter(|_| !self.own.contains(&bound))?;
            let (_, increment) = self.shifted_state(counter.next).filter(|next| next.0.state == counter.state)?;
            Some(Limit { premise, op, is_left, bound, counter, offset, increment })
        })
    }

    /// Whether a counter goes by ones from a number that the host knows, and stops short of another.
    pub fn is_bounded(&self) -> bool {
        let is_from_host = |value| self.step.input(value).is_some_and(Input::is_on_host);
        self.limits().any(|limit| {
            let holds = self.known[&limit.premise];
            let (is_strict, is_ceiling) = ((limit.op == CompareOp::Lt) == holds, limit.is_left == holds);
            let approaches = limit.increment == if is_ceiling { 1 } else { -1 };
            is_strict && approaches && is_from_host(limit.bound) && is_from_host(limit.counter.initial)
        })
    }
}
