//! The hot float functions as kernel arithmetic, which vectorises where a call to the C library would not.
//!
//! Each reduces its operand to a small range, evaluates a polynomial there, and patches the edge cases with selections.
//! They use only operations that are defined to the bit, so scalar code and vector lanes agree. All are within 4 ulp
//! for every operand.

mod coefficients;
mod exp;
mod float;
mod log;
#[cfg(test)]
mod tests;
mod trig;

use crate::Val;
use warpfold_ir::MathFn;

/// `function` of `operands`: as arithmetic, or as the plain operation if it is a rare one or has an instruction.
pub fn inline<'k>(function: MathFn, operands: &[Val<'k>]) -> Val<'k> {
    use MathFn::*;
    let x = operands[0];
    match function {
        Exp => exp::exp(x, None),
        Exp2 => exp::exp2(x),
        Tanh => exp::tanh(x),
        Erf => exp::erf(x),
        Log => log::log(x),
        Log2 => log::log2(x),
        Log10 => log::log10(x),
        Pow => log::pow(x, operands[1]),
        Sin => trig::sin(x),
        Cos => trig::cos(x),
        Rsqrt | Expm1 | Log1p | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh | Cbrt | Atan2
        | Hypot => x.builder().compute(function, operands),
    }
}
