//! The elements that have one field, and the traits by which generic code names them.

use super::{Element, Exp, FieldSink, FieldSource, Layout, Lift};
use crate::value::Stage;
use crate::{Error, Val};
use std::fmt::Debug;
use warpfold_ir::{Half, Scalar, ScalarType};

mod sealed {
    use super::*;

    /// How a primitive lies in memory.
    pub trait Stored: Sized {
        const TYPE: ScalarType;
        /// Set if `TYPE` only holds the bits of a float.
        const HALF: Option<Half> = None;
        const IS_FLOAT: bool = Self::TYPE.is_float() || Self::HALF.is_some();
        const NAME: &str;
        const ZEROED: Self;

        fn to_scalar(value: Self) -> Scalar;
        fn from_scalar(scalar: Scalar) -> Self;
        fn bytes_of(items: &[Self]) -> &[u8];
        fn read_items(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error>;

        /// `None` if some bits are no value.
        fn bytes_of_mut(_items: &mut [Self]) -> Option<&mut [u8]> {
            None
        }
    }
}

pub(super) use sealed::Stored;

/// An element with one field, staged as a [`Val`]: `bool`, `char` or a [`Number`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a primitive element",
    note = "those are `bool`, `char`, floats, and sized integers such as `i64` (not `usize`)",
    note = "other elements are options, tuples and arrays of these, and types with `#[derive(Clone, Copy, Element)]`"
)]
pub trait Primitive: Element<Exp = Val<Self>> + Stored + PartialOrd + Debug {}

/// An [`Integer`] or a [`Float`]. This trait is sealed.
pub trait Number: Primitive {
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;
}

/// `i8` to `i64`, and `u8` to `u64`. Arithmetic on them wraps. This trait is sealed.
pub trait Integer: Number {
    /// The unsigned type of the same width.
    type Unsigned: Integer;

    /// The width in bits.
    const BITS: u32;
}

/// `f32` and `f64`, and the halves [`f16`](struct@crate::f16) and [`bf16`](crate::bf16). This trait is sealed.
///
/// Each operation on halves is done in `f32` and then rounded to the nearest half, as in the `half` crate, and no
/// product is fused with a sum. A `cast` to a half rounds once, from any type. `sum` and `product` keep their running
/// total in `f32`. Write a literal with [`lit`](crate::lit).
///
/// ```
/// # use warpfold::prelude::*;
/// let total = Device::auto()?.compile(|xs: Vector<f16>| (xs * lit(2)).sum().cast::<f32>())?;
/// assert_eq!(total.run(&[f16::ONE; 5000])?, 10_000.0);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub trait Float: Number {
    /// The unsigned integer type of the same width.
    type Bits: Integer;

    /// Positive infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
    /// The distance from 1 to the next value.
    const EPSILON: Self;
    /// The least positive normal value.
    const MIN_POSITIVE: Self;
    /// π.
    const PI: Self;
    /// 2π.
    const TAU: Self;
    /// Euler's number.
    const E: Self;
    /// √2.
    const SQRT_2: Self;
    /// The natural logarithm of 2.
    const LN_2: Self;
    /// The natural logarithm of 10.
    const LN_10: Self;
}

// One impl for all primitives, rather than one each, lets `Exp<_>` be known before a literal's type is.
#[diagnostic::do_not_recommend]
impl<T: Primitive> Element for T {
    type Exp = Val<T>;

    const BLANK: Self = T::ZEROED;

    fn layout() -> Layout {
        Layout::Primitive { name: T::NAME, stored: T::TYPE }
    }

    fn split_fields(items: &[Self], sink: &mut FieldSink) -> Result<(), Error> {
        sink(T::TYPE, T::bytes_of(items))
    }

    fn join_fields(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error> {
        T::read_items(len, source)
    }

    fn sole_field(items: &[Self]) -> Option<(ScalarType, &[u8])> {
        Some((T::TYPE, T::bytes_of(items)))
    }

    fn sole_field_mut(items: &mut [Self]) -> Option<&mut [u8]> {
        T::bytes_of_mut(items)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Primitive> Lift for T {
    type Element = T;

    fn lift(self) -> Exp<T> {
        Val::literal(T::to_scalar(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Primitive> Stage for T {
    type Staged = Val<T>;

    fn stage(value: T) -> Val<T> {
        value.lift()
    }
}

macro_rules! number {
    ($rust:ident, $ty:ident, $from_bits:expr) => {
        impl Stored for $rust {
            const TYPE: ScalarType = ScalarType::$ty;
            const NAME: &str = stringify!($rust);
            const ZEROED: Self = 0 as $rust;

            fn to_scalar(value: Self) -> Scalar {
                value.into()
            }

            fn from_scalar(scalar: Scalar) -> Self {
                $from_bits(scalar.bits() as _)
            }

            fn bytes_of(items: &[Self]) -> &[u8] {
                bytemuck::cast_slice(items)
            }

            fn read_items(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error> {
                let mut items = vec![Self::ZEROED; len];
                source(bytemuck::cast_slice_mut(&mut items))?;
                Ok(items)
            }

            fn bytes_of_mut(items: &mut [Self]) -> Option<&mut [u8]> {
                Some(bytemuck::cast_slice_mut(items))
            }
        }

        impl Primitive for $rust {}

        impl Number for $rust {
            const ZERO: Self = 0 as $rust;
            const ONE: Self = 1 as $rust;
            const MIN: Self = $rust::MIN;
            const MAX: Self = $rust::MAX;
        }
    };
}

macro_rules! integers {
    ($($rust:ident $ty:ident $unsigned:ident),*) => {$(
        number!($rust, $ty, std::convert::identity::<$rust>);

        impl Integer for $rust {
            type Unsigned = $unsigned;

            const BITS: u32 = $rust::BITS;
        }
    )*};
}

macro_rules! floats {
    ($($rust:ident $ty:ident $bits:ident),*) => {$(
        number!($rust, $ty, $rust::from_bits);

        impl Float for $rust {
            type Bits = $bits;

            const INFINITY: Self = $rust::INFINITY;
            const NEG_INFINITY: Self = $rust::NEG_INFINITY;
            const NAN: Self = $rust::NAN;
            const EPSILON: Self = $rust::EPSILON;
            const MIN_POSITIVE: Self = $rust::MIN_POSITIVE;
            const PI: Self = std::$rust::consts::PI;
            const TAU: Self = std::$rust::consts::TAU;
            const E: Self = std::$rust::consts::E;
            const SQRT_2: Self = std::$rust::consts::SQRT_2;
            const LN_2: Self = std::$rust::consts::LN_2;
            const LN_10: Self = std::$rust::consts::LN_10;
        }
    )*};
}

integers!(i8 I8 u8, i16 I16 u16, i32 I32 u32, i64 I64 u64, u8 U8 u8, u16 U16 u16, u32 U32 u32, u64 U64 u64);
floats!(f32 F32 u32, f64 F64 u64);

/// A primitive that not all bits are valid for, and so is read as `$bits` and then decoded in place.
macro_rules! encoded {
    ($rust:ident, $ty:ident, $bits:ident, $zero:expr, $decode:expr) => {
        impl Stored for $rust {
            const TYPE: ScalarType = ScalarType::$ty;
            const NAME: &str = stringify!($rust);
            const ZEROED: Self = $zero;

            fn to_scalar(value: Self) -> Scalar {
                Scalar::from_bits(Self::TYPE, value.into())
            }

            fn from_scalar(scalar: Scalar) -> Self {
                $decode(scalar.bits() as $bits)
            }

            fn bytes_of(items: &[Self]) -> &[u8] {
                bytemuck::cast_slice(items)
            }

            fn read_items(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error> {
                Ok($bits::read_items(len, source)?.into_iter().map($decode).collect())
            }
        }

        impl Primitive for $rust {}
    };
}

encoded!(bool, Bool, u8, false, |byte| byte != 0);
encoded!(char, U32, u32, '\0', |code| char::from_u32(code).expect("no staged operation makes an invalid char"));
