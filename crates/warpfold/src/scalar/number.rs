//! The methods that integers and floats share.

use crate::trace::Site;
use crate::{Element, Lift, Number, Operand, Val, Value, lit, while_loop};
use std::ops::Mul;
use warpfold_ir::{BinaryOp, UnaryOp};

/// The methods that integers and floats share.
///
/// ```
/// # use warpfold::prelude::*;
/// let facts = Device::auto()?.compile(|n: Val<i32>| (n.abs(), n.clamp(0, 9), n.rem_euclid(5)))?;
/// assert_eq!(facts.run(-7)?, (7, 0, 3));
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Number> Val<T> {
    /// The absolute value. A signed integer's `MIN` wraps to itself.
    #[track_caller]
    pub fn abs(self) -> Self {
        Self::apply(Site::here("abs"), UnaryOp::Abs, &[self])
    }

    /// The lesser of the two. For floats it skips a NaN, and puts -0 below +0.
    #[track_caller]
    pub fn min(self, other: impl Operand<T>) -> Self {
        self.binary(Site::here("min"), BinaryOp::Min, other.lift())
    }

    /// The greater of the two. For floats it skips a NaN, and puts +0 above -0.
    #[track_caller]
    pub fn max(self, other: impl Operand<T>) -> Self {
        self.binary(Site::here("max"), BinaryOp::Max, other.lift())
    }

    /// The nearest value in `min..=max`. A NaN stays a NaN. If `min > max`, where Rust panics, this gives `max`.
    #[track_caller]
    pub fn clamp(self, min: impl Operand<T>, max: impl Operand<T>) -> Self {
        if !T::IS_FLOAT {
            return self.max(min).min(max);
        }
        let raised = self.lt(min).select(min, self);
        raised.gt(max).select(max, raised)
    }

    /// The sign: -1, 0 or 1 for an integer, and -1, 1 or NaN for a float, whose zeros have signs.
    #[track_caller]
    pub fn signum(self) -> Self {
        if !T::IS_FLOAT {
            return self.gt(T::ZERO).cast::<T>() - self.lt(T::ZERO).cast::<T>();
        }
        let one = lit::<f32>(1).copysign(self.cast::<f32>());
        self.ne(self).select(self, one.cast::<T>())
    }

    /// The quotient that leaves a remainder that is not negative.
    #[track_caller]
    pub fn div_euclid(self, divisor: impl Operand<T>) -> Self {
        let (site, divisor) = (Site::here("div_euclid"), divisor.lift());
        let mut quotient = self.binary(site, BinaryOp::Div, divisor);
        if T::IS_FLOAT {
            quotient = Self::apply(site, UnaryOp::Trunc, &[quotient]);
        }
        let adjusted = divisor.gt(T::ZERO).select(quotient - T::ONE, quotient + T::ONE);
        self.binary(site, BinaryOp::Rem, divisor).lt(T::ZERO).select(adjusted, quotient)
    }

    /// The least remainder that is not negative.
    #[track_caller]
    pub fn rem_euclid(self, divisor: impl Operand<T>) -> Self {
        let divisor = divisor.lift();
        let remainder = self.binary(Site::here("rem_euclid"), BinaryOp::Rem, divisor);
        remainder.lt(T::ZERO).select(remainder + divisor.abs(), remainder)
    }

    /// The mean of the two, which cannot overflow. Integers round towards zero.
    #[track_caller]
    pub fn midpoint(self, other: impl Operand<T>) -> Self {
        let (site, other) = (Site::here("midpoint"), other.lift());
        if T::IS_FLOAT {
            let (sum, half) = (self + other, lit::<T>(0.5));
            return sum.abs().le(T::MAX).select(sum * half, self * half + other * half);
        }
        let one = lit(1);
        let differing = self.binary(site, BinaryOp::Xor, other);
        let floor = self.binary(site, BinaryOp::And, other) + differing.binary(site, BinaryOp::Shr, one);
        floor.lt(T::ZERO).select(floor + differing.binary(site, BinaryOp::And, one), floor)
    }
}

/// Squares and multiplies, with no loop if the exponent is known while tracing.
#[track_caller]
pub(crate) fn power<V: Value + Lift<Element: Element<Exp = V>> + Mul<Output = V>>(
    one: V,
    base: V,
    exponent: Val<u32>,
) -> V {
    let Some(exponent) = exponent.known() else {
        let step = |(power, base, rest): (V, V, Val<u32>)| {
            ((rest & 1).eq(1).select(power * base, power), base * base, rest >> 1)
        };
        return while_loop((one, base, exponent), |(_, _, rest)| rest.ne(0), step).0;
    };
    let Some(top_bit) = exponent.checked_ilog2() else { return one };
    let mut power = base;
    for bit in (0..top_bit).rev() {
        power = power * power;
        if (exponent >> bit) & 1 == 1 {
            power = power * base;
        }
    }
    power
}
