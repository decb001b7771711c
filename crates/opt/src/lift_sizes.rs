//! Moves the arithmetic that sizes an inner array out of its kernel, so that the host can allocate the workspace.
//!
//! It acts on arithmetic that does not depend on the element, and that only the token of a check kept from being
//! hoisted, as with `n / k` in a branch. The check stays where it is; unchecked, a division by zero does no harm.

use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Graph, Op, Value};

pub(crate) fn run(graph: &mut Graph) {
    list(&mut graph.body.ops);
}

fn list(ops: &mut Vec<Op>) {
    for mut op in std::mem::take(ops) {
        if let Op::Nest(nest) = &op {
            let extents = nest.workspace_extents();
            if !extents.is_empty() {
                lift(&mut op, extents, ops);
            }
        } else {
            op.each_list(list);
        }
        ops.push(op);
    }
}

/// Moves the invariant arithmetic that `extents` come from out of `nest`, to the end of `out`.
fn lift(nest: &mut Op, extents: Vec<Value>, out: &mut Vec<Op>) {
    let outside: FxHashSet<_> = nest.free_values().into_iter().collect();
    let (mut invariant, mut arithmetic) = (outside.clone(), Vec::new());
    nest.walk(&mut |op| {
        if let Op::Scalar { result, operands, .. } = op
            && operands.iter().all(|operand| invariant.contains(operand))
        {
            invariant.insert(*result);
            arithmetic.push((*result, operands));
        }
    });
    let mut needed: FxHashSet<_> = extents.into_iter().filter(|extent| invariant.contains(extent)).collect();
    for (result, operands) in arithmetic.into_iter().rev() {
        if needed.contains(&result) {
            needed.extend(operands);
        }
    }
    nest.each_list(|ops| extract(ops, &needed, &outside, out));
}

fn extract(ops: &mut Vec<Op>, needed: &FxHashSet<Value>, outside: &FxHashSet<Value>, out: &mut Vec<Op>) {
    for mut op in std::mem::take(ops) {
        match &mut op {
            Op::Scalar { result, token, .. } if needed.contains(result) => {
                token.take_if(|token| !outside.contains(token));
                out.push(op);
            }
            _ => {
                op.each_list(|inner| extract(inner, needed, outside, out));
                ops.push(op);
            }
        }
    }
}
