//! Operations on linear values that never build their vector, so that 64-bit indices do not halve a kernel's lanes.

use super::printer::{Text, Value};
use super::scalar::{self, literal};
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp};

/// An operation whose result is linear, with its stride if that is a constant.
pub fn compute(op: ScalarOp, operands: &[Value], stride: Option<Scalar>) -> Text {
    let apply = |part: &dyn Fn(&Value) -> String| {
        scalar::compute(op, operands[0].ty, &operands.iter().map(part).collect::<Vec<_>>())
    };
    let scales = matches!(op, ScalarOp::Binary(BinaryOp::Mul | BinaryOp::Shl));
    let stride_of =
        |value: &Value| if scales && value.class.is_uniform() { value.name.clone() } else { value.stride() };
    Text::Linear {
        first: apply(&|value| value.name.clone()),
        stride: stride.map_or_else(|| apply(&stride_of), literal),
    }
}

/// The mask for comparing a value of stride 1 or -1 with a uniform one, if that is what the operands are.
///
/// Each such test asks whether the linear value is among `count` neighbours from `low`, on the circle of its type.
pub fn compare(op: CompareOp, left: &Value, right: &Value) -> Option<String> {
    let linear_is_left = right.class.is_uniform();
    let (linear, other) = if linear_is_left { (left, right) } else { (right, left) };
    let stride = linear.class.stride().filter(|stride| stride.abs() == 1 && other.class.is_uniform())?;
    let ty = if op == CompareOp::InRange { linear.ty.unsigned() } else { linear.ty };
    let [least, greatest] =
        [ty.range().0, ty.range().1].map(|end| format!("(u64){}", literal(Scalar::from_int(ty, end))));
    let (first, bound) = (format!("(u64){}", linear.name), format!("(u64){}", other.name));
    let (low, count) = match op {
        CompareOp::Eq | CompareOp::Ne => (bound, "1".into()),
        _ if linear_is_left != (op == CompareOp::Le) => (least.clone(), format!("({bound} - {least})")),
        _ => (format!("({bound} + 1)"), format!("({greatest} - {bound})")),
    };
    let offset = if stride == 1 { format!("{first} - {low}") } else { format!("{low} + {count} - 1 - {first}") };
    let negation = if matches!(op, CompareOp::Ne | CompareOp::Le) { "~" } else { "" };
    Some(format!("{negation}lanes_below_{}({offset}, {count})", ty.unsigned()))
}

/// The vector for casting a 64-bit value with a small constant stride to a float, if that is what `op` does.
pub fn to_float(op: ScalarOp, value: &Value) -> Option<String> {
    let stride = value.class.stride().filter(|stride| stride.abs() < 1 << 16 && value.ty.size() == 8)?;
    match op {
        ScalarOp::Cast(to) if to.is_float() => Some(format!("float_ramp_{}_{to}({}, {stride})", value.ty, value.name)),
        _ => None,
    }
}
