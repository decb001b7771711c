//! Rewrites what only seems to depend on a nest's index, so that hoisting can take it out.
//!
//! - The check that a slice's index, which is the nest's own, lies below a bound from outside compares the extent with
//!   that bound instead. It reports the first index that is too large, which is the bound.
//! - An inner extent in which a term cancels, as in `(i + k) - i`, is worked out without that term.

use crate::emit::Emit;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::affine::Affine;
use warpfold_ir::graph::{Graph, Nest, Op, Types, Value};
use warpfold_ir::{BinaryOp, CompareOp, FaultKind, ScalarOp, ScalarType};

pub(crate) fn run(graph: &mut Graph) {
    list(&mut graph.body.ops, &mut graph.types, &mut FxHashMap::default());
}

fn list(ops: &mut [Op], types: &mut Types, forms: &mut FxHashMap<Value, Affine>) {
    for op in ops {
        op.each_list(|inner| list(inner, types, forms));
        match op {
            Op::Const { result, value } if value.ty() == ScalarType::I64 => {
                forms.insert(*result, Affine::constant(value.int()));
            }
            Op::Scalar { result, op, operands, token: None } if types.element(*result) == ScalarType::I64 => {
                let sum = Affine::apply(*op, &form(forms, operands[0]), &form(forms, operands[operands.len() - 1]));
                forms.extend(sum.map(|sum| (*result, sum)));
            }
            Op::Nest(nest) => {
                check_extents(nest, types);
                cancel_terms(nest, types, forms);
            }
            _ => {}
        }
    }
}

fn form(forms: &FxHashMap<Value, Affine>, value: Value) -> Affine {
    forms.get(&value).cloned().unwrap_or_else(|| Affine::atom(value))
}

fn check_extents(nest: &mut Nest, types: &mut Types) {
    let mut varying: FxHashSet<_> = nest.index.iter().copied().collect();
    let mut tests = FxHashMap::default();
    for mut op in std::mem::take(&mut nest.body.ops) {
        match &mut op {
            Op::Scalar { result, op: ScalarOp::Compare(CompareOp::InRange), operands, token: None } => {
                let axis = nest.index.iter().position(|&index| index == operands[0]);
                tests.extend(
                    axis.filter(|_| !varying.contains(&operands[1])).map(|axis| (*result, (axis, operands[1]))),
                );
            }
            Op::Check { token, holds, fault, .. } if fault.kind == FaultKind::SliceOutOfBounds => {
                if let Some(&(axis, bound)) = tests.get(holds)
                    && !varying.contains(token)
                    && fault.values == [nest.index[axis]]
                {
                    let mut emit = Emit { types, ops: &mut nest.body.ops };
                    (*holds, fault.values[0]) = (emit.scalar(CompareOp::Le, &[nest.extents[axis], bound]), bound);
                }
            }
            _ => {}
        }
        if op.free_values().iter().any(|value| varying.contains(value)) {
            varying.extend(op.results());
        }
        nest.body.ops.push(op);
    }
}

fn cancel_terms(nest: &mut Nest, types: &mut Types, forms: &FxHashMap<Value, Affine>) {
    let mut extents = FxHashSet::default();
    for op in &nest.body.ops {
        op.walk(&mut |op| {
            if let Op::Nest(inner) = op {
                extents.extend(inner.extents.iter().copied());
            }
        });
    }
    for mut op in std::mem::take(&mut nest.body.ops) {
        if let Op::Scalar { result, op: op @ ScalarOp::Binary(BinaryOp::Sub), operands, token: None } = &mut op
            && let Some(sum) = forms.get(result).filter(|_| extents.contains(result))
            && form(forms, operands[0]).terms().iter().any(|term| sum.coefficient(term.0) == 0)
        {
            let mut emit = Emit { types, ops: &mut nest.body.ops };
            // In this order it is the very sum that the trace makes for the length of a stack.
            let total = sum.terms().iter().fold(emit.constant(sum.offset() as i64), |total, &(value, factor)| {
                let term = emit.with(BinaryOp::Mul, value, factor as i64);
                emit.scalar(BinaryOp::Add, &[total, term])
            });
            (*op, *operands) = (ScalarOp::Cast(ScalarType::I64), vec![total]);
        }
        nest.body.ops.push(op);
    }
}
