//! Turns a float product and the sum that alone uses it into one fused multiply-add.
//!
//! This runs once, on the trace, before the interpreter or the optimiser sees it, and no compiler contracts later. So
//! every device rounds alike, whatever is fused. Only arithmetic counts as a use: returning a product changes nothing.
//! Equal products count as one, so that `x * x - x * x` is zero.

use super::{Graph, Op, Types, Value};
use crate::{BinaryOp, ScalarOp, UnaryOp};
use rustc_hash::FxHashMap;

type Factors = (Value, Value);

pub fn contract(graph: &mut Graph) {
    let mut products = FxHashMap::<Value, Factors>::default();
    let mut uses = FxHashMap::<Factors, usize>::default();
    for op in &graph.body.ops {
        op.walk(&mut |op| {
            let Op::Scalar { result, op, operands, .. } = op else { return };
            for factors in operands.iter().filter_map(|operand| products.get(operand)) {
                *uses.entry(*factors).or_default() += 1;
            }
            if *op == BinaryOp::Mul.into() && graph.types.element(*result).is_float() {
                products.insert(*result, (operands[0].min(operands[1]), operands[0].max(operands[1])));
            }
        });
    }
    products.retain(|_, factors| uses.get(factors) == Some(&1));
    rewrite(&mut graph.body.ops, &mut graph.types, &products);
}

fn rewrite(ops: &mut Vec<Op>, types: &mut Types, products: &FxHashMap<Value, Factors>) {
    for mut op in std::mem::take(ops) {
        op.each_list(|inner| rewrite(inner, types, products));
        if let Op::Scalar { op: sum @ ScalarOp::Binary(BinaryOp::Add | BinaryOp::Sub), operands, .. } = &mut op {
            let subtracts = *sum == BinaryOp::Sub.into();
            let mut signed = |value| {
                if !subtracts {
                    return value;
                }
                let result = types.like(value);
                ops.push(Op::Scalar { result, op: UnaryOp::Neg.into(), operands: vec![value], token: None });
                result
            };
            if let Some(&(a, b)) = products.get(&operands[0]) {
                (*sum, *operands) = (ScalarOp::Fma, vec![a, b, signed(operands[1])]);
            } else if let Some(&(a, b)) = products.get(&operands[1]) {
                (*sum, *operands) = (ScalarOp::Fma, vec![signed(a), b, operands[0]]);
            }
        }
        ops.push(op);
    }
}
