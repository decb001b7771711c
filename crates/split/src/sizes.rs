//! Which numbers grow with the rows of the large arguments, and so which arrays are large.
//!
//! A wrong guess costs memory or a refusal, and never changes a result: an array that is taken for small is fetched
//! whole, and one that is taken for large is split.

use crate::Tensor;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::affine::Affine;
use warpfold_ir::graph::{Flow, Graph, Nest, Op, Repeat, Storage, Types, Value};
use warpfold_ir::{BinaryOp, Fault, FaultKind, Scalar, ScalarOp, ScalarType, UnaryOp};

#[derive(Default)]
pub(crate) struct Sizes {
    /// Integers that grow, and large arrays.
    marked: FxHashSet<Value>,
    pub constants: FxHashMap<Value, Scalar>,
    /// In these the rows of `n - (n - 10)` cancel.
    forms: FxHashMap<Value, Affine>,
    products: FxHashMap<Value, [Value; 2]>,
}

impl Sizes {
    pub fn of(graph: &Graph, large: &[Tensor]) -> Self {
        let slots = large.iter().flat_map(|tensor| tensor.fields.clone().chain([tensor.extents.start]));
        let mut sizes = Self { marked: slots.map(|slot| graph.params[slot]).collect(), ..Self::default() };
        // Loops and checks pass marks backwards.
        let mut count = 0;
        while std::mem::replace(&mut count, sizes.marked.len()) < count {
            sizes.list(&graph.body.ops, &graph.types, false);
        }
        sizes
    }

    /// Whether an integer grows, or an array is large.
    pub fn grows(&self, value: Value) -> bool {
        self.marked.contains(&value)
    }

    /// Whether a nest that is in no other has to be run in chunks.
    pub fn is_split(&self, nest: &Nest) -> bool {
        nest.extents.first().is_some_and(|&rows| self.grows(rows))
    }

    /// Whether an operation that is in no nest makes, reads or goes through a large array.
    pub fn touches(&self, op: &Op, types: &Types) -> bool {
        let found = match op {
            Op::Nest(nest) => self.is_split(nest),
            _ => op.lists().into_iter().flatten().any(|inner| self.touches(inner, types)),
        };
        found || op.free_values().into_iter().any(|value| types.is_array(value) && self.grows(value))
    }

    /// Whether two lists of extents are known to have one product.
    pub fn same_size(&self, left: &[Value], right: &[Value]) -> bool {
        let factors = |extents: &[Value]| {
            let (mut pending, mut unknown, mut known) = (extents.to_vec(), Vec::new(), 1i64);
            while let Some(factor) = pending.pop() {
                match (self.constants.get(&factor), self.products.get(&factor)) {
                    (Some(constant), _) => known = known.wrapping_mul(constant.int() as i64),
                    (None, Some(pair)) if pending.len() + unknown.len() < 16 => pending.extend(pair),
                    (None, _) => unknown.push(factor),
                }
            }
            unknown.sort();
            (unknown, known)
        };
        factors(left) == factors(right)
    }

    /// Has the small maps that read large arrays stored.
    pub fn hold_slices(&self, ops: &mut Vec<Op>) {
        for op in ops {
            let reads_large = op.any(|op| matches!(op, Op::Load(load) if self.grows(load.array)));
            match op {
                Op::Nest(nest) if reads_large && !nest.extents.iter().any(|&extent| self.grows(extent)) => {
                    nest.storage = if nest.is_map() { Storage::Requested } else { nest.storage };
                }
                Op::Nest(_) => {}
                _ => op.each_list(|inner| self.hold_slices(inner)),
            }
        }
    }

    pub fn mark(&mut self, value: Value) {
        // One constant may serve as many unrelated sizes.
        self.marked.extend((!self.constants.contains_key(&value)).then_some(value));
    }

    fn pass_on(&mut self, from: &[Value], to: &[Value]) {
        if from.iter().any(|&value| self.grows(value)) {
            to.iter().for_each(|&value| self.mark(value));
        }
    }

    fn list(&mut self, ops: &[Op], types: &Types, is_in_nest: bool) {
        for op in ops {
            match op {
                Op::Const { result, value } => _ = self.constants.insert(*result, *value),
                Op::Scalar { result, op, operands, .. } if types.element(*result).is_integer() => {
                    self.arithmetic(*result, *op, operands, types)
                }
                Op::Check { fault, .. } if !is_in_nest => self.check(fault),
                Op::Loop(repeated) => {
                    if let Repeat::Count { count, index } = repeated.repeat {
                        self.pass_on(&[count], &[index]);
                    }
                    for field in &repeated.carried {
                        self.pass_on(&[field.initial, field.next], &[field.state, field.result]);
                    }
                }
                Op::Nest(nest) => self.nest(nest, is_in_nest),
                _ => {}
            }
            for ops in op.lists() {
                self.list(ops, types, is_in_nest || matches!(op, Op::Nest(_)));
            }
            if let Op::If(branch) = op {
                branch.merges.iter().for_each(|merge| self.pass_on(&[merge.then, merge.otherwise], &[merge.result]));
            }
        }
    }

    fn nest(&mut self, nest: &Nest, is_in_nest: bool) {
        nest.extents.iter().zip(&nest.index).for_each(|(&extent, &index)| self.pass_on(&[extent], &[index]));
        if !is_in_nest && self.is_split(nest) {
            let arrays = nest.stores.iter().map(|store| store.result).chain(nest.stacks.iter().map(|own| own.result));
            let count = nest.totals().next().filter(|_| matches!(nest.flow, Flow::Filter { .. }));
            self.marked.extend(arrays.chain(count));
        }
    }

    fn check(&mut self, Fault { kind, values, against, .. }: &Fault<Value>) {
        match kind {
            FaultKind::ShapeMismatch => {
                values.iter().zip(against).for_each(|(&left, &right)| self.pass_on(&[left, right], &[left, right]))
            }
            FaultKind::SizeMismatch if !values.iter().any(|&extent| self.grows(extent)) => {
                self.pass_on(against, &values[..values.len().min(1)])
            }
            _ => {}
        }
    }

    fn form(&self, value: Value) -> Affine {
        let constant = self.constants.get(&value).map(|constant| Affine::constant(constant.int()));
        constant.or_else(|| self.forms.get(&value).cloned()).unwrap_or_else(|| Affine::atom(value))
    }

    fn arithmetic(&mut self, result: Value, op: ScalarOp, operands: &[Value], types: &Types) {
        if let (&[a, b], ScalarType::I64) = (operands, types.element(result)) {
            self.products.extend((op == BinaryOp::Mul.into()).then_some((result, [a, b])));
            if let Some(form) = Affine::apply(op, &self.form(a), &self.form(b)) {
                self.pass_on(&form.terms().iter().map(|term| term.0).collect::<Vec<_>>(), &[result]);
                self.forms.insert(result, form);
                return;
            }
        }
        let sources = match op {
            ScalarOp::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Max) => operands,
            ScalarOp::Cast(_) | ScalarOp::Unary(UnaryOp::Neg | UnaryOp::Abs) => operands,
            ScalarOp::Binary(BinaryOp::Div | BinaryOp::Shl | BinaryOp::Shr) if !self.grows(operands[1]) => operands,
            ScalarOp::Binary(BinaryOp::Min) if operands.iter().all(|&operand| self.grows(operand)) => operands,
            ScalarOp::Select => &operands[1..],
            _ => &[],
        };
        self.pass_on(sources, &[result]);
    }
}
