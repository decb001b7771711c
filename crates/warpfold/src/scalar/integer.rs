//! The methods of integers.

use super::power;
use crate::trace::Site;
use crate::{Integer, Operand, Val, lit, val};
use warpfold_ir::{BinaryOp, UnaryOp};

/// The methods of Rust's integers.
///
/// ```
/// # use warpfold::prelude::*;
/// let facts = Device::auto()?.compile(|n: Val<u8>| (n.count_ones(), n.div_ceil(4), n.saturating_add(250)))?;
/// assert_eq!(facts.run(13)?, (3, 4, 255));
/// # Ok::<(), warpfold::Error>(())
/// ```
impl<T: Integer> Val<T> {
    fn count(self, site: Site, op: UnaryOp) -> Val<u32> {
        Self::apply::<T>(site, op, &[self]).convert(site)
    }

    /// The number of one bits.
    #[track_caller]
    pub fn count_ones(self) -> Val<u32> {
        self.count(Site::here("count_ones"), UnaryOp::CountOnes)
    }

    /// The number of zero bits.
    #[track_caller]
    pub fn count_zeros(self) -> Val<u32> {
        (!self).count_ones()
    }

    /// The number of zeros above the highest one bit, or the width if there is none.
    #[track_caller]
    pub fn leading_zeros(self) -> Val<u32> {
        self.count(Site::here("leading_zeros"), UnaryOp::LeadingZeros)
    }

    /// The number of zeros below the lowest one bit, or the width if there is none.
    #[track_caller]
    pub fn trailing_zeros(self) -> Val<u32> {
        self.count(Site::here("trailing_zeros"), UnaryOp::TrailingZeros)
    }

    /// The number of ones above the highest zero bit, or the width if there is none.
    #[track_caller]
    pub fn leading_ones(self) -> Val<u32> {
        (!self).leading_zeros()
    }

    /// The number of ones below the lowest zero bit, or the width if there is none.
    #[track_caller]
    pub fn trailing_ones(self) -> Val<u32> {
        (!self).trailing_zeros()
    }

    /// The bits in the opposite order.
    #[track_caller]
    pub fn reverse_bits(self) -> Self {
        Self::apply(Site::here("reverse_bits"), UnaryOp::ReverseBits, &[self])
    }

    /// The bytes in the opposite order.
    #[track_caller]
    pub fn swap_bytes(self) -> Self {
        let bits = self.cast::<T::Unsigned>();
        let mut swapped = bits & lit(0xFF);
        for byte in 1..T::BITS / 8 {
            swapped = (swapped << 8) | ((bits >> (8 * byte)) & lit(0xFF));
        }
        swapped.cast()
    }

    /// Shifts left by `count`, bringing the bits that fall off back in on the right.
    #[track_caller]
    pub fn rotate_left(self, count: impl Operand<u32>) -> Self {
        let (bits, count) = (self.cast::<T::Unsigned>(), count.lift());
        ((bits << count) | (bits >> -count)).cast()
    }

    /// Shifts right by `count`, bringing the bits that fall off back in on the left.
    #[track_caller]
    pub fn rotate_right(self, count: impl Operand<u32>) -> Self {
        let (bits, count) = (self.cast::<T::Unsigned>(), count.lift());
        ((bits >> count) | (bits << -count)).cast()
    }

    /// Whether this is positive and has a single one bit.
    #[track_caller]
    pub fn is_power_of_two(self) -> Val<bool> {
        self.gt(T::ZERO) & (self & (self - T::ONE)).eq(T::ZERO)
    }

    /// This to the power of `exponent`, wrapping.
    #[track_caller]
    pub fn pow(self, exponent: impl Operand<u32>) -> Self {
        power(val(T::ONE), self, exponent.lift())
    }

    /// The quotient, rounded towards positive infinity.
    #[track_caller]
    pub fn div_ceil(self, divisor: impl Operand<T>) -> Self {
        let (site, divisor) = (Site::here("div_ceil"), divisor.lift());
        let (quotient, remainder) =
            (self.binary(site, BinaryOp::Div, divisor), self.binary(site, BinaryOp::Rem, divisor));
        quotient + (remainder.ne(T::ZERO) & (remainder ^ divisor).ge(T::ZERO)).cast::<T>()
    }

    /// The distance between the two, which cannot overflow.
    #[track_caller]
    pub fn abs_diff(self, other: impl Operand<T>) -> Val<T::Unsigned> {
        (self.max(other) - self.min(other)).cast()
    }

    /// The absolute value, which cannot overflow.
    #[track_caller]
    pub fn unsigned_abs(self) -> Val<T::Unsigned> {
        self.abs().cast()
    }

    /// The sum, held within the type's bounds.
    #[track_caller]
    pub fn saturating_add(self, other: impl Operand<T>) -> Self {
        let (sum, falls) = (self + other, other.lift().lt(T::ZERO));
        sum.lt(self).eq(falls).select(sum, falls.select(T::MIN, T::MAX))
    }

    /// The difference, held within the type's bounds.
    #[track_caller]
    pub fn saturating_sub(self, other: impl Operand<T>) -> Self {
        let (difference, rises) = (self - other, other.lift().lt(T::ZERO));
        difference.gt(self).eq(rises).select(difference, rises.select(T::MAX, T::MIN))
    }

    /// The same as `+`, for code that is shared with plain Rust.
    #[track_caller]
    pub fn wrapping_add(self, other: impl Operand<T>) -> Self {
        self + other
    }

    /// The same as `-`, for code that is shared with plain Rust.
    #[track_caller]
    pub fn wrapping_sub(self, other: impl Operand<T>) -> Self {
        self - other
    }

    /// The same as `*`, for code that is shared with plain Rust.
    #[track_caller]
    pub fn wrapping_mul(self, other: impl Operand<T>) -> Self {
        self * other
    }
}
