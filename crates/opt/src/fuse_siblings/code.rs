//! Writes new scalar operations, and renames the values that old ones use.

use crate::emit::Emit;
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Block, If, Merge, Nest, Op, Types, Value};
use warpfold_ir::{BinaryOp, Origin, ScalarType};

pub(super) type Names = FxHashMap<Value, Value>;

pub(super) struct Code<'a> {
    pub types: &'a mut Types,
    pub ops: Vec<Op>,
}

impl<'a> Code<'a> {
    pub fn new(types: &'a mut Types) -> Self {
        Self { types, ops: Vec::new() }
    }

    pub fn emit(&mut self) -> Emit<'_> {
        Emit { types: self.types, ops: &mut self.ops }
    }

    /// Whether `first` and all of `more` are true.
    pub fn all(&mut self, first: Value, more: &[Value]) -> Value {
        more.iter()
            .filter(|&&flag| flag != first)
            .fold(first, |all, &flag| self.emit().scalar(BinaryOp::And, &[all, flag]))
    }

    pub fn fresh(&mut self, models: &[Value]) -> Vec<Value> {
        models.iter().map(|&model| self.types.like(model)).collect()
    }

    /// Runs `then` only if `condition` holds. Each of `results` is its value in `given` if so, or else in `fallback`.
    pub fn guard(&mut self, origin: &Origin, condition: Value, then: Block, [given, fallback, results]: [&[Value]; 3]) {
        let merge = |field: usize| Merge { then: given[field], otherwise: fallback[field], result: results[field] };
        let (token, merges) = (self.emit().constant(true), (0..results.len()).map(merge).collect());
        let otherwise = Block { token: self.types.scalar(ScalarType::Bool), ops: Vec::new() };
        self.ops.push(Op::If(Box::new(If { origin: origin.clone(), token, condition, then, otherwise, merges })));
    }
}

pub(super) fn pairs<'v>(old: &'v [Value], new: &'v [Value]) -> impl Iterator<Item = (Value, Value)> + use<'v> {
    old.iter().copied().zip(new.iter().copied())
}

pub(super) fn substitute(ops: &mut [Op], names: &Names) {
    ops.iter_mut().for_each(|op| op.substitute(&mut |value| names.get(&value).copied().unwrap_or(value)));
}

pub(super) fn substituted(nest: Nest, names: &Names) -> Nest {
    let mut ops = [Op::Nest(Box::new(nest))];
    substitute(&mut ops, names);
    let [Op::Nest(nest)] = ops else { unreachable!("it is still a nest") };
    *nest
}
