//! The host's arithmetic. Nearly all of it works out sizes, and is most of what a small call costs.

use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp, ScalarType};
use warpfold_plan::Register;

/// [`ScalarOp::eval`], with short cuts for the usual operations on `i64`s and `bool`s.
#[inline]
pub(crate) fn compute(op: ScalarOp, operands: &[Register], registers: &[Scalar]) -> Scalar {
    let (first, last) = (&registers[operands[0].0], &registers[operands[operands.len() - 1].0]);
    let (a, b) = (first.bits() as i64, last.bits() as i64);
    match (op, first.ty()) {
        (ScalarOp::Binary(BinaryOp::Add), ScalarType::I64) => a.wrapping_add(b).into(),
        (ScalarOp::Binary(BinaryOp::Sub), ScalarType::I64) => a.wrapping_sub(b).into(),
        (ScalarOp::Binary(BinaryOp::Mul), ScalarType::I64) => a.wrapping_mul(b).into(),
        (ScalarOp::Binary(BinaryOp::Div), ScalarType::I64) if b > 0 => (a / b).into(),
        (ScalarOp::Binary(BinaryOp::Min), ScalarType::I64) => a.min(b).into(),
        (ScalarOp::Binary(BinaryOp::Max), ScalarType::I64) => a.max(b).into(),
        (ScalarOp::Compare(CompareOp::Lt), ScalarType::I64) => (a < b).into(),
        (ScalarOp::Compare(CompareOp::Le), ScalarType::I64) => (a <= b).into(),
        (ScalarOp::Compare(CompareOp::Eq), ScalarType::I64) => (a == b).into(),
        (ScalarOp::Binary(BinaryOp::And), ScalarType::Bool) => (a & b != 0).into(),
        (ScalarOp::Binary(BinaryOp::Or), ScalarType::Bool) => (a | b != 0).into(),
        (ScalarOp::Select, _) => registers[operands[if a != 0 { 1 } else { 2 }].0],
        _ => op.eval(&[*first, operands.get(1).map_or(*last, |second| registers[second.0]), *last]),
    }
}
