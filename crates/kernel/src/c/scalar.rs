//! Scalar operations as C expressions. Each is a primary or cast expression, or in parentheses, so they nest freely.

use crate::foreign;
use warpfold_ir::foreign::Language;
use warpfold_ir::{BinaryOp, CompareOp, MathFn, Scalar, ScalarOp, ScalarType, UnaryOp};

pub fn c_type(ty: ScalarType) -> ScalarType {
    if ty == ScalarType::Bool { ScalarType::U8 } else { ty }
}

pub fn literal(value: Scalar) -> String {
    let ty = value.ty();
    match ty {
        _ if ty.is_float() && !value.float().is_finite() => {
            format!("bitcast_{}_{ty}({:#x}u)", ty.unsigned(), value.bits())
        }
        ScalarType::F32 => format!("({value}f)"),
        ScalarType::F64 => format!("({value})"),
        _ if i32::try_from(value.int()).is_ok() => format!("({}){}", c_type(ty), value.int()),
        _ => format!("({ty}){:#x}u", value.bits()),
    }
}

/// The C operator for `op`, where C's meaning is ours as long as integers are unsigned.
pub fn operator(op: BinaryOp, ty: ScalarType) -> Option<&'static str> {
    match op {
        BinaryOp::Add => Some("+"),
        BinaryOp::Sub => Some("-"),
        BinaryOp::Mul => Some("*"),
        BinaryOp::Div => ty.is_float().then_some("/"),
        BinaryOp::And => Some("&"),
        BinaryOp::Or => Some("|"),
        BinaryOp::Xor => Some("^"),
        BinaryOp::Rem | BinaryOp::Min | BinaryOp::Max | BinaryOp::Shl | BinaryOp::Shr => None,
    }
}

/// The C operator for `op`, and the type in which to compare operands of type `ty`.
pub fn comparison(op: CompareOp, ty: ScalarType) -> (&'static str, ScalarType) {
    match op {
        CompareOp::Eq => ("==", ty),
        CompareOp::Ne => ("!=", ty),
        CompareOp::Lt => ("<", ty),
        CompareOp::Le => ("<=", ty),
        CompareOp::InRange => ("<", ty.unsigned()),
    }
}

/// `op` applied to `operands`, of which the first has type `ty`.
pub fn compute(op: ScalarOp, ty: ScalarType, operands: &[String]) -> String {
    let (a, b, all) = (&operands[0], &operands[operands.len() - 1], operands.join(", "));
    let (c_ty, suffix) = (c_type(ty), if ty == ScalarType::F32 { "f" } else { "" });
    // C promotes anything narrower to a signed `int`, whose overflow is undefined.
    let wrapping = if ty.size() == 8 { "u64" } else { "u32" };
    let library = || format!("{op}_{ty}({all})");
    match op {
        ScalarOp::Unary(UnaryOp::Not) if ty == ScalarType::Bool => format!("({a} ^ 1)"),
        ScalarOp::Unary(UnaryOp::Not) => format!("({ty})~{a}"),
        ScalarOp::Unary(UnaryOp::Neg) if ty.is_float() => format!("(-{a})"),
        ScalarOp::Unary(UnaryOp::Neg) => format!("({ty})-({wrapping}){a}"),
        ScalarOp::Unary(_) => library(),
        ScalarOp::Binary(op) => match operator(op, ty) {
            Some(operator) if ty.is_float() => format!("({a} {operator} {b})"),
            Some(operator) => format!("({c_ty})(({wrapping}){a} {operator} ({wrapping}){b})"),
            None => library(),
        },
        ScalarOp::Compare(op) => {
            let (operator, ty) = comparison(op, c_ty);
            format!("(({ty}){a} {operator} ({ty}){b})")
        }
        ScalarOp::Math(MathFn::Rsqrt) => library(),
        ScalarOp::Math(function) => format!("__builtin_{}{suffix}({all})", function.name()),
        ScalarOp::Cast(ScalarType::Bool) => format!("({a} != 0)"),
        ScalarOp::Cast(to) if ty.is_float() && to.is_integer() => format!("saturate_{ty}_{to}({a})"),
        ScalarOp::Cast(to) => format!("({to}){a}"),
        ScalarOp::Bitcast(to) => format!("bitcast_{ty}_{to}({a})"),
        ScalarOp::Widen(half) => format!("widen_{}({a})", half.name()),
        ScalarOp::Narrow(half) => format!("narrow_{}({a})", half.name()),
        ScalarOp::Select => format!("({a} ? {} : {b})", operands[1]),
        ScalarOp::Fma => format!("__builtin_fma{suffix}({all})"),
        ScalarOp::Foreign(applied) => foreign::call(applied, Language::C, operands),
    }
}
