//! Float functions as kernel arithmetic.

use crate::Val;
use warpfold_ir::MathFn;

/// `function` of `operands`, to within 4 ulp.
pub fn inline<'k>(function: MathFn, operands: &[Val<'k>]) -> Val<'k> {
    operands[0].builder().compute(function, operands)
}
