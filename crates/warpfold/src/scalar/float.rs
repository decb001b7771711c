//! The methods of floats. Those that are no operation of the Graph are written here as a user could write them.

use super::power;
use crate::trace::Site;
use crate::{Float, Integer, Number, Operand, Val, lit, val};
use warpfold_ir::{MathFn, ScalarOp, UnaryOp};

macro_rules! operations {
    ($($(#[$doc:meta])* $method:ident($($other:ident),*) = $op:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self $(, $other: impl Operand<T>)*) -> Self {
            Self::apply(Site::here(stringify!($method)), $op, &[self $(, $other.lift())*])
        }
    )*};
}

/// Rounding, `sqrt`, `mul_add` and whatever works on the bits give the same bits on every device. The other functions
/// are within 4 ulp over the whole range.
///
/// ```
/// # use warpfold::prelude::*;
/// let polar = Device::auto()?.compile(|x: Val<f32>, y: Val<f32>| (x.hypot(y), y.atan2(x).to_degrees().round()))?;
/// assert_eq!(polar.run(0.0, 2.0)?, (2.0, 90.0));
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Float> Val<T> {
    operations! {
        /// The greatest integer that is not above this.
        floor() = UnaryOp::Floor;
        /// The least integer that is not below this.
        ceil() = UnaryOp::Ceil;
        /// The integer part.
        trunc() = UnaryOp::Trunc;
        /// The nearest integer, with halves going away from zero.
        round() = UnaryOp::Round;
        /// The nearest integer, with halves going to the even one.
        round_ties_even() = UnaryOp::RoundTiesEven;
        /// `self * factor + addend`, rounded once; for a half, to an `f32` first.
        mul_add(factor, addend) = ScalarOp::Fma;
        /// The square root.
        sqrt() = UnaryOp::Sqrt;
        /// One over the square root. A device may treat a subnormal operand as zero.
        rsqrt() = MathFn::Rsqrt;
        /// The cube root.
        cbrt() = MathFn::Cbrt;
        /// `sqrt(self² + other²)`, with no overflow on the way.
        hypot(other) = MathFn::Hypot;
        /// This to the power of `exponent`.
        powf(exponent) = MathFn::Pow;
        /// e to the power of this.
        exp() = MathFn::Exp;
        /// 2 to the power of this.
        exp2() = MathFn::Exp2;
        /// `exp(self) - 1`, accurate near zero.
        exp_m1() = MathFn::Expm1;
        /// The natural logarithm.
        ln() = MathFn::Log;
        /// `ln(1 + self)`, accurate near zero.
        ln_1p() = MathFn::Log1p;
        /// The logarithm to base 2.
        log2() = MathFn::Log2;
        /// The logarithm to base 10.
        log10() = MathFn::Log10;
        /// The sine of an angle in radians.
        sin() = MathFn::Sin;
        /// The cosine of an angle in radians.
        cos() = MathFn::Cos;
        /// The tangent of an angle in radians.
        tan() = MathFn::Tan;
        /// The arcsine, in radians.
        asin() = MathFn::Asin;
        /// The arccosine, in radians.
        acos() = MathFn::Acos;
        /// The arctangent, in radians.
        atan() = MathFn::Atan;
        /// The angle of the point `(x, self)`, in radians from -π to π.
        atan2(x) = MathFn::Atan2;
        /// The hyperbolic sine.
        sinh() = MathFn::Sinh;
        /// The hyperbolic cosine.
        cosh() = MathFn::Cosh;
        /// The hyperbolic tangent.
        tanh() = MathFn::Tanh;
        /// The inverse hyperbolic sine.
        asinh() = MathFn::Asinh;
        /// The inverse hyperbolic cosine.
        acosh() = MathFn::Acosh;
        /// The inverse hyperbolic tangent.
        atanh() = MathFn::Atanh;
        /// The error function.
        erf() = MathFn::Erf;
    }

    /// The sine and the cosine.
    #[track_caller]
    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// The logarithm to `base`.
    #[track_caller]
    pub fn log(self, base: impl Operand<T>) -> Self {
        self.ln() / base.lift().ln()
    }

    /// This to an integer power. A literal exponent from -2 to 4 costs only multiplications and a division.
    #[track_caller]
    pub fn powi(self, exponent: impl Operand<i32>) -> Self {
        const EXACT_IN_F32: u32 = 1 << f32::MANTISSA_DIGITS;
        let exponent = exponent.lift();
        match exponent.known() {
            _ if T::HALF.is_some() => self.cast::<f32>().powi(exponent).cast(),
            // Longer chains of products would round by more than 4 ulp.
            Some(known @ 0..=4) => power(val(T::ONE), self, val(known.unsigned_abs())),
            Some(known @ -2..0) => power(val(T::ONE), self.recip(), val(known.unsigned_abs())),
            Some(known) if known.unsigned_abs() <= EXACT_IN_F32 => self.powf(exponent.cast::<T>()),
            _ => self.cast::<f64>().powf(exponent.cast::<f64>()).cast(),
        }
    }

    /// One over this.
    #[track_caller]
    pub fn recip(self) -> Self {
        val(T::ONE) / self
    }

    /// The fractional part, `self - self.trunc()`.
    #[track_caller]
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    /// Converts radians to degrees.
    #[track_caller]
    pub fn to_degrees(self) -> Self {
        self * lit(1f64.to_degrees())
    }

    /// Converts degrees to radians.
    #[track_caller]
    pub fn to_radians(self) -> Self {
        self * lit(1f64.to_radians())
    }

    /// The IEEE 754 representation.
    #[track_caller]
    pub fn to_bits(self) -> Val<T::Bits> {
        Self::apply(Site::here("to_bits"), ScalarOp::Bitcast(T::TYPE.unsigned()), &[self])
    }

    /// The float with this IEEE 754 representation.
    #[track_caller]
    pub fn from_bits(bits: Val<T::Bits>) -> Self {
        Val::apply(Site::here("from_bits"), ScalarOp::Bitcast(T::TYPE), &[bits])
    }

    fn sign_bit() -> Val<T::Bits> {
        lit((1u64 << (T::Bits::BITS - 1)) as f64)
    }

    /// This magnitude with the sign of `sign`.
    #[track_caller]
    pub fn copysign(self, sign: impl Operand<T>) -> Self {
        Self::from_bits(self.abs().to_bits() | (sign.lift().to_bits() & Self::sign_bit()))
    }

    /// Whether the sign bit is set, as it is in -0.
    #[track_caller]
    pub fn is_sign_negative(self) -> Val<bool> {
        self.to_bits().ge(Self::sign_bit())
    }

    /// Whether the sign bit is clear, as it is in +0.
    #[track_caller]
    pub fn is_sign_positive(self) -> Val<bool> {
        self.to_bits().lt(Self::sign_bit())
    }

    /// Whether this is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Val<bool> {
        self.ne(self)
    }

    /// Whether this is either infinity.
    #[track_caller]
    pub fn is_infinite(self) -> Val<bool> {
        self.abs().eq(T::INFINITY)
    }

    /// Whether this is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(self) -> Val<bool> {
        self.abs().lt(T::INFINITY)
    }

    /// Whether this is finite, and neither zero nor subnormal.
    #[track_caller]
    pub fn is_normal(self) -> Val<bool> {
        self.is_finite() & self.abs().ge(T::MIN_POSITIVE)
    }

    /// Whether this is not zero, but smaller in magnitude than [`Float::MIN_POSITIVE`].
    #[track_caller]
    pub fn is_subnormal(self) -> Val<bool> {
        self.ne(T::ZERO) & self.abs().lt(T::MIN_POSITIVE)
    }

    /// The least float above this one. NaN and positive infinity stay as they are.
    #[track_caller]
    pub fn next_up(self) -> Self {
        let one = T::Bits::ONE;
        let bits = self.lt(T::ZERO).select(self.to_bits() - one, self.abs().to_bits() + one);
        self.lt(T::INFINITY).select(Self::from_bits(bits), self)
    }

    /// The greatest float below this one. NaN and negative infinity stay as they are.
    #[track_caller]
    pub fn next_down(self) -> Self {
        -(-self).next_up()
    }

    /// Compares in IEEE 754's total order, from negative NaN to positive NaN with -0 below +0. Gives -1, 0 or 1, as
    /// Rust's `Ordering` does when cast.
    #[track_caller]
    pub fn total_cmp(self, other: impl Operand<T>) -> Val<i8> {
        let (left, right) = (self.total_order_key(), other.lift().total_order_key());
        left.gt(right).cast::<i8>() - left.lt(right).cast::<i8>()
    }

    #[track_caller]
    fn total_order_key(self) -> Val<T::Bits> {
        let bits = self.to_bits();
        self.is_sign_negative().select(!bits, bits | Self::sign_bit())
    }
}
