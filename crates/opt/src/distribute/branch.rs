//! Opens a branch that holds reductions, so that each can be a step. Both arms then run, each under a token of its own.

use super::rows::Rows;
use crate::emit::Emit;
use warpfold_ir::graph::{If, Op};
use warpfold_ir::{BinaryOp, ScalarOp, UnaryOp};

/// Whether a branch holds nests, all of which only reduce.
pub(super) fn may_open(branch: &If) -> bool {
    let ops = || branch.then.ops.iter().chain(&branch.otherwise.ops);
    let is_other = |op: &Op| matches!(op, Op::Nest(nest) if !nest.is_reduction());
    ops().any(|op| op.any(|op| matches!(op, Op::Nest(_)))) && !ops().any(|op| op.any(is_other))
}

impl Rows<'_> {
    pub fn open(&mut self, branch: &If) -> Option<()> {
        let mut ops = Vec::new();
        let opposite = Emit { types: self.types, ops: &mut ops }.scalar(UnaryOp::Not, &[branch.condition]);
        for (block, is_taken) in [(&branch.then, branch.condition), (&branch.otherwise, opposite)] {
            let operands = vec![branch.token, is_taken];
            ops.push(Op::Scalar { result: block.token, op: BinaryOp::And.into(), operands, token: None });
            ops.extend(block.ops.iter().cloned());
        }
        for merge in &branch.merges {
            if self.types.is_array(merge.result) {
                return None;
            }
            let operands = vec![branch.condition, merge.then, merge.otherwise];
            ops.push(Op::Scalar { result: merge.result, op: ScalarOp::Select, operands, token: None });
        }
        self.list(&ops)
    }
}
