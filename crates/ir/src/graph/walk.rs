//! Walks over operations and those inside them: what they use, make and cost, and renaming their values.

use super::{Block, Graph, Load, Op, Part, Types, Value};
use crate::{FaultKind, Origin};
use rustc_hash::{FxHashMap, FxHashSet};

impl Op {
    pub fn results(&self) -> Vec<Value> {
        let mut results = Vec::new();
        self.parts(&mut |part| {
            if let Part::Define(&result) = part {
                results.push(result);
            }
        });
        results
    }

    pub fn as_load(&self) -> Option<&Load> {
        if let Op::Load(load) = self { Some(load) } else { None }
    }

    /// Whether it is a constant or a scalar operation.
    pub fn is_arithmetic(&self) -> bool {
        matches!(self, Op::Const { .. } | Op::Scalar { .. })
    }

    /// What the user wrote, for those operations that remember it.
    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Op::Const { .. } | Op::ConstArray { .. } | Op::Scalar { .. } | Op::Load(_) => None,
            Op::Check { fault, .. } => Some(&fault.origin),
            Op::Print { line, .. } => Some(&line.origin),
            Op::Effect(effect) => Some(&effect.origin),
            Op::Foreign(call) => Some(&call.origin),
            Op::If(branch) => Some(&branch.origin),
            Op::Loop(repeated) => Some(&repeated.origin),
            Op::Nest(nest) => nest.origins.last(),
        }
    }

    /// Roughly how many additions take as long, with any loop counted as very many.
    pub fn cost(&self) -> usize {
        let mut cost = 0;
        self.walk(&mut |op| {
            cost += match op {
                Op::Const { .. } | Op::ConstArray { .. } => 0,
                Op::Scalar { op, .. } => op.cost(),
                Op::Check { .. } | Op::Print { .. } | Op::Load(_) | Op::If(_) | Op::Effect(_) => 1,
                Op::Loop(_) | Op::Nest(_) | Op::Foreign(_) => 1000,
            }
        });
        cost
    }

    /// Shows this operation, then each one inside it.
    pub fn walk<'a>(&'a self, see: &mut dyn FnMut(&'a Op)) {
        see(self);
        if matches!(self, Op::If(_) | Op::Loop(_) | Op::Nest(_)) {
            self.parts(&mut |part| {
                if let Part::Ops(ops) = part {
                    ops.iter().for_each(|op| op.walk(see));
                }
            });
        }
    }

    /// The lists of operations directly inside this one.
    pub fn lists(&self) -> Vec<&[Op]> {
        let mut lists = Vec::new();
        self.parts(&mut |part| {
            if let Part::Ops(ops) = part {
                lists.push(&ops[..]);
            }
        });
        lists
    }

    /// Shows each value that this operation uses itself, and not only through those inside it.
    pub fn each_use(&self, mut see: impl FnMut(Value)) {
        self.parts(&mut |part| {
            if let Part::Use(&value) = part {
                see(value);
            }
        });
    }

    /// Lets `visit` change each list of operations directly inside this one.
    pub fn each_list(&mut self, mut visit: impl FnMut(&mut Vec<Op>)) {
        self.parts_mut(&mut |part| {
            if let Part::Ops(ops) = part {
                visit(ops);
            }
        });
    }

    /// How many operations this is, with those inside it.
    pub fn count(&self) -> usize {
        let mut count = 0;
        self.walk(&mut |_| count += 1);
        count
    }

    /// Whether `test` holds for this operation or for one inside it.
    pub fn any(&self, test: impl Fn(&Op) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |op| found |= test(op));
        found
    }

    /// Whether it is or holds a print.
    pub fn prints(&self) -> bool {
        self.any(|op| matches!(op, Op::Print { .. }))
    }

    /// Whether it is or holds one of the user's own checks.
    pub fn asserts(&self) -> bool {
        self.any(|op| matches!(op, Op::Check { fault, .. } if matches!(fault.kind, FaultKind::Assertion(_))))
    }

    /// The values from outside that this operation uses, each once, in the order of first use.
    pub fn free_values(&self) -> Vec<Value> {
        let (mut known, mut free) = (FxHashSet::default(), Vec::new());
        self.collect_free(&mut known, &mut free);
        free
    }

    fn collect_free(&self, known: &mut FxHashSet<Value>, free: &mut Vec<Value>) {
        self.parts(&mut |part| match part {
            Part::Use(&value) => free.extend(known.insert(value).then_some(value)),
            Part::Bind(&value) | Part::Define(&value) => _ = known.insert(value),
            Part::Ops(ops) => ops.iter().for_each(|op| op.collect_free(known, free)),
            Part::Open | Part::Close => {}
        });
    }

    /// Replaces each value that is used, at any depth.
    pub fn substitute(&mut self, replace: &mut dyn FnMut(Value) -> Value) {
        self.parts_mut(&mut |part| match part {
            Part::Use(value) => *value = replace(*value),
            Part::Ops(ops) => ops.iter_mut().for_each(|op| op.substitute(replace)),
            Part::Bind(_) | Part::Define(_) | Part::Open | Part::Close => {}
        });
    }
}

/// For each value, the last position at which `uses` holds it.
pub fn last_uses(uses: &[Vec<Value>]) -> FxHashMap<Value, usize> {
    uses.iter().enumerate().flat_map(|(position, values)| values.iter().map(move |&value| (value, position))).collect()
}

/// Gives everything that `op` defines a new name, and uses the new names.
pub fn rename(op: &mut Op, names: &mut FxHashMap<Value, Value>, types: &mut Types) {
    op.parts_mut(&mut |part| match part {
        Part::Use(value) => *value = names.get(value).copied().unwrap_or(*value),
        Part::Bind(value) | Part::Define(value) => {
            let fresh = types.like(*value);
            names.insert(std::mem::replace(value, fresh), fresh);
        }
        Part::Ops(ops) => ops.iter_mut().for_each(|op| rename(op, names, types)),
        Part::Open | Part::Close => {}
    });
}

impl Block {
    /// Removes the operations that depend on any of `values`.
    pub fn drop_readers_of(&mut self, values: impl IntoIterator<Item = Value>) {
        let mut lost: FxHashSet<_> = values.into_iter().collect();
        self.ops.retain(|op| {
            let is_lost = op.free_values().iter().any(|value| lost.contains(value));
            lost.extend(if is_lost { op.results() } else { Vec::new() });
            !is_lost
        });
    }
}

impl Graph {
    /// How often each value is an operand or a result of the graph, if it ever is.
    pub fn use_counts(&self) -> FxHashMap<Value, usize> {
        let mut counts = FxHashMap::default();
        let mut count = |value| *counts.entry(value).or_default() += 1;
        self.results.iter().copied().for_each(&mut count);
        self.body.ops.iter().for_each(|op| op.walk(&mut |op| op.each_use(&mut count)));
        counts
    }
}
