//! Has the host estimate what one row takes, in `f64`s, which no size can wrap.

use crate::emit::Emit;
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Nest, Op, Value};
use warpfold_ir::{BinaryOp, CompareOp};

pub(super) struct Estimates<'a> {
    pub emit: Emit<'a>,
    pub outside: FxHashSet<Value>,
}

impl Estimates<'_> {
    pub fn known(&mut self, shape: &[Value]) -> Option<Value> {
        shape.iter().all(|extent| self.outside.contains(extent)).then(|| self.emit.rough_size(shape))
    }

    pub fn at_least(&mut self, size: Value, least: i64) -> Value {
        let least = self.emit.constant(least as f64);
        self.emit.scalar(CompareOp::Le, &[least, size])
    }

    /// Whether all of `sizes` are at least `least`.
    pub fn all_at_least(&mut self, sizes: &[Value], least: i64) -> Value {
        let tests: Vec<_> = sizes.iter().map(|&size| self.at_least(size, least)).collect();
        self.emit.all(&tests)
    }

    /// The bytes of the widest scalar that it loads from memory or stores.
    pub fn widest(&self, nest: &Nest) -> usize {
        let loaded = nest.ops().filter_map(Op::as_load).map(|load| load.result);
        let values = loaded.chain(nest.stores.iter().map(|store| store.value));
        values.map(|value| self.emit.types.element(value).size()).max().unwrap_or(0)
    }

    pub fn total_work(&mut self, nests: &[&Nest]) -> Value {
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
    pub fn stored_bytes(&mut self, inner: &Nest, outer: &Nest) -> Option<Value> {
        let totals = inner.totals().map(|total| (total, &[][..]));
        let stored = inner.stores.iter().map(|store| (store.result, &inner.extents[..]));
        let scattered = inner
            .scatters
            .iter()
            .flat_map(|scatter| scatter.results.iter().map(|&result| (result, &scatter.shape[..])));
        let stacked = inner.stacks.iter().map(|stack| (stack.result, std::slice::from_ref(&stack.total)));
        let mut bytes = Vec::new();
        for (result, shape) in totals.chain(stored).chain(scattered).chain(stacked) {
            let is_steady = |token| token == outer.body.token || self.outside.contains(&token);
            let is_result = outer.stores.iter().any(|store| store.value == result)
                || outer.stacks.iter().any(|stack| stack.array == result && is_steady(stack.token));
            let size = if is_result { 0 } else { self.emit.types.element(result).size() };
            let len = self.known(shape)?;
            bytes.push(self.emit.with(BinaryOp::Mul, len, size as f64));
        }
        Some(self.emit.combine(BinaryOp::Add, &bytes, 0.0))
    }
}
