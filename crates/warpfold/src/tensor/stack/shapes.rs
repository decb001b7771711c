//! Works out, before a nest, the shapes that its body gives.

use crate::trace::{Id, Parts, Trace};
use std::collections::{HashMap, HashSet};
use warpfold_ir::affine::Affine;
use warpfold_ir::graph::{Nest, Op};
use warpfold_ir::{BinaryOp, ScalarType};

/// Repeats the arithmetic that gives the shapes of `parts`, unless they need more than that.
pub(super) fn lift(trace: &mut Trace, nest: &Nest, parts: &[Parts]) -> Option<Vec<Vec<Id>>> {
    let (forms, mut arithmetic) = (sums(trace, nest), Vec::new());
    let mut needed: HashSet<_> = parts.iter().flat_map(|part| &part.shape).copied().collect();
    for op in nest.body.ops.iter().rev() {
        if let Op::Const { result, .. } | Op::Scalar { result, .. } = op
            && needed.remove(result)
        {
            match (forms.get(result), op) {
                (Some(form), _) => needed.extend(form.terms().iter().map(|term| term.0)),
                (None, Op::Scalar { operands, .. }) => needed.extend(operands),
                (None, _) => {}
            }
            arithmetic.push((*result, op));
        }
    }
    if nest.body.ops.iter().flat_map(Op::results).chain(nest.index.iter().copied()).any(|value| needed.contains(&value))
    {
        return None;
    }
    let mut names = HashMap::new();
    for (result, op) in arithmetic.into_iter().rev() {
        let name = |value: &Id| *names.get(value).unwrap_or(value);
        let copy = match (forms.get(&result), op) {
            (Some(form), _) => form.terms().iter().fold(trace.literal(form.offset() as i64), |sum, (value, factor)| {
                let factor = trace.literal(*factor as i64);
                let term = trace.builder.scalar(BinaryOp::Mul, &[name(value), factor]);
                trace.builder.scalar(BinaryOp::Add, &[sum, term])
            }),
            (None, Op::Scalar { op, operands, .. }) => {
                trace.builder.scalar(*op, &operands.iter().map(name).collect::<Vec<_>>())
            }
            (None, Op::Const { value, .. }) => trace.literal(*value),
            (None, _) => unreachable!("it is arithmetic"),
        };
        names.insert(result, copy);
    }
    // A negative extent is reported by its own check, inside.
    let zero = trace.literal(0i64);
    let mut lift =
        |extent: &Id| names.get(extent).map_or(*extent, |&copy| trace.builder.scalar(BinaryOp::Max, &[copy, zero]));
    Some(parts.iter().map(|part| part.shape.iter().map(&mut lift).collect()).collect())
}

/// The body's `i64` sums as forms, in which the index of `(i + n) - i` cancels. They wrap just as the sums do.
fn sums(trace: &Trace, nest: &Nest) -> HashMap<Id, Affine> {
    let is_wide = |value: &Id| trace.builder.types.element(*value) == ScalarType::I64;
    let own = nest
        .body
        .ops
        .iter()
        .filter_map(|op| if let Op::Const { result, value } = op { Some((*result, *value)) } else { None });
    let constants = trace.literals().chain(own).filter(|(id, _)| is_wide(id));
    let mut forms: HashMap<_, _> = constants.map(|(id, value)| (id, Affine::constant(value.int()))).collect();
    for op in &nest.body.ops {
        if let Op::Scalar { result, op, operands, .. } = op
            && let [a, b] = operands[..]
            && is_wide(result)
        {
            let form = |value| forms.get(&value).cloned().unwrap_or_else(|| Affine::atom(value));
            let sum = Affine::apply(*op, &form(a), &form(b));
            forms.extend(sum.map(|sum| (*result, sum)));
        }
    }
    forms
}
