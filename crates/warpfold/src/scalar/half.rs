//! `f16` and `bf16`. The Graph sees their bits, so each operation widens them to `f32` and narrows its result.

use crate::trace::Site;
use crate::{Primitive, Val, val};
use warpfold_ir::{BinaryOp, CompareOp, Half, ScalarOp, ScalarType, UnaryOp};

const SIGN: u16 = 1 << 15;

impl<T: Primitive> Val<T> {
    /// [`Val::apply`], where `T` is `half`.
    pub(super) fn apply_to_halves<U: Primitive>(half: Half, site: Site, op: ScalarOp, operands: &[Self]) -> Val<U> {
        let bits = operands[0].relabel::<u16>();
        match op {
            ScalarOp::Bitcast(_) => return bits.relabel(),
            // A round trip need not keep a NaN's sign.
            ScalarOp::Unary(UnaryOp::Neg) => return Val::fold(site, BinaryOp::Xor, &[bits, val(SIGN)]),
            ScalarOp::Unary(UnaryOp::Abs) => return Val::fold(site, BinaryOp::And, &[bits, val(!SIGN)]),
            _ => {}
        }
        let wide: Vec<Val<f32>> = operands.iter().map(|operand| operand.convert(site)).collect();
        if matches!(op, ScalarOp::Compare(_)) {
            return Val::apply(site, op, &wide);
        }
        Val::fold(site, ScalarOp::Narrow(half), &[Val::apply::<f32>(site, op, &wide)])
    }

    /// [`Val::convert`], where `T` or `U` is a half.
    pub(super) fn convert_halves<U: Primitive>(self, site: Site) -> Val<U> {
        match (T::HALF, U::HALF) {
            (Some(from), to) if to != Some(from) => {
                Val::fold::<f32>(site, ScalarOp::Widen(from), &[self]).convert(site)
            }
            (None, Some(to)) => Val::fold(site, ScalarOp::Narrow(to), &[self.round_to_odd(site, to)]),
            _ => self.relabel(),
        }
    }

    /// An `f32` that rounds to the same half as this does. The nearest might be a tie where this is none, so an inexact
    /// result is the neighbour whose last bit is set.
    fn round_to_odd(self, site: Site, to: Half) -> Val<f32> {
        let is_exact = T::TYPE.size() <= if T::TYPE.is_float() { 4 } else { 2 };
        // An integer that an `f32` cannot hold is far beyond an `f16`.
        if is_exact || (T::TYPE.is_integer() && to == Half::F16) {
            return self.convert(site);
        }
        let wide = self.round_to_odd_f64(site);
        let nearest: Val<f32> = wide.convert(site);
        let sizes = [wide, nearest.convert(site)].map(|value| Val::fold::<f64>(site, UnaryOp::Abs, &[value]));
        let [is_beyond, is_inexact] =
            [CompareOp::Lt, CompareOp::Ne].map(|op| Val::fold::<bool>(site, op, &sizes).convert::<u32>(site));
        let bits = Val::fold(site, ScalarOp::Bitcast(ScalarType::U32), &[nearest]);
        let truncated = Val::fold(site, BinaryOp::Sub, &[bits, is_beyond]);
        let odd: Val<u32> = Val::fold(site, BinaryOp::Or, &[truncated, is_inexact]);
        Val::fold(site, ScalarOp::Bitcast(ScalarType::F32), &[odd])
    }

    /// The same for an `f64`, which only the largest 64-bit integers do not fit.
    fn round_to_odd_f64(self, site: Site) -> Val<f64> {
        const LOW_BITS: u16 = 0xFFF;
        let nearest: Val<f64> = self.convert(site);
        if T::TYPE.is_float() || T::TYPE.size() < 8 {
            return nearest;
        }
        let size = Val::fold(site, UnaryOp::Abs, &[nearest]);
        let is_large: Val<bool> = Val::fold(site, CompareOp::Le, &[val((1u64 << f64::MANTISSA_DIGITS) as f64), size]);
        let binary = |op: BinaryOp, left, right| Self::fold::<T>(site, op, &[left, right]);
        let dropped = binary(BinaryOp::Mul, is_large.convert(site), val(LOW_BITS).convert(site));
        // This carries into the last bit that is kept, if any below it is set.
        let carried = binary(BinaryOp::Add, binary(BinaryOp::And, self, dropped), dropped);
        let kept = Self::fold(site, UnaryOp::Not, &[dropped]);
        binary(BinaryOp::And, binary(BinaryOp::Or, self, carried), kept).convert(site)
    }
}
