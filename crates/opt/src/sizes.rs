//! Which sizes are known to be equal, because the host has checked them by this point of the program.
//!
//! Only checks of the outermost block count. Those end the call when they fail; a kernel's lane carries on.

use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Graph, Op, Value};
use warpfold_ir::{BinaryOp, FaultKind, ScalarOp};

pub(crate) struct Sizes {
    /// Points from a size towards the one that stands for its class.
    equals: FxHashMap<Value, Value>,
    constants: FxHashSet<Value>,
    /// Tokens of the outermost block that are true unless the call has failed.
    sure: FxHashSet<Value>,
}

impl Sizes {
    pub fn new(graph: &Graph) -> Self {
        Self {
            equals: FxHashMap::default(),
            constants: FxHashSet::default(),
            sure: [graph.body.token].into_iter().collect(),
        }
    }

    /// Takes in the next operation of the outermost block.
    pub fn pass(&mut self, op: &Op) {
        match op {
            Op::Const { result, .. } => _ = self.constants.insert(*result),
            Op::Check { result, token, fault, .. } if self.sure.contains(token) && fault.kind.always_fires() => {
                self.sure.insert(*result);
                if fault.kind == FaultKind::ShapeMismatch {
                    fault.values.iter().zip(&fault.against).for_each(|(&left, &right)| self.unify(left, right));
                }
            }
            Op::Scalar { result, op: ScalarOp::Binary(BinaryOp::And), operands, .. } => {
                self.sure.extend(operands.iter().all(|token| self.sure.contains(token)).then_some(*result))
            }
            _ => {}
        }
    }

    fn unify(&mut self, left: Value, right: Value) {
        let mut pair = [self.find(left), self.find(right)];
        pair.sort_by_key(|size| (!self.constants.contains(size), *size));
        if pair[0] != pair[1] {
            self.equals.insert(pair[1], pair[0]);
        }
    }

    /// The size that stands for all those equal to `size`.
    pub fn find(&mut self, size: Value) -> Value {
        let mut root = size;
        while let Some(&next) = self.equals.get(&root) {
            root = next;
        }
        let mut step = size;
        while step != root {
            step = self.equals.insert(step, root).expect("it leads to the root");
        }
        root
    }

    pub fn same(&mut self, left: &[Value], right: &[Value]) -> bool {
        left.len() == right.len() && left.iter().zip(right).all(|(&left, &right)| self.find(left) == self.find(right))
    }

    /// Whether an index means the same position in both shapes. The outermost extent plays no part in that.
    pub fn same_layout(&mut self, left: &[Value], right: &[Value]) -> bool {
        left.len() == right.len() && (left.is_empty() || self.same(&left[1..], &right[1..]))
    }

    pub fn is_sure(&self, token: Value) -> bool {
        self.sure.contains(&token)
    }
}
