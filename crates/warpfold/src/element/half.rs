//! `f16` and `bf16` as primitives, stored as their bits.

use super::primitive::Stored;
use super::{FieldSource, Float, Number, Primitive};
use crate::Error;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfBitsVecExt;
use half::{bf16, f16};
use warpfold_ir::{Half, Scalar, ScalarType};

macro_rules! half {
    ($rust:ident, $half:ident) => {
        impl Stored for $rust {
            const TYPE: ScalarType = ScalarType::U16;
            const HALF: Option<Half> = Some(Half::$half);
            const NAME: &str = stringify!($rust);
            const ZEROED: Self = $rust::ZERO;

            fn to_scalar(value: Self) -> Scalar {
                value.to_bits().into()
            }

            fn from_scalar(scalar: Scalar) -> Self {
                $rust::from_bits(u16::from_scalar(scalar))
            }

            fn bytes_of(items: &[Self]) -> &[u8] {
                u16::bytes_of(items.reinterpret_cast())
            }

            fn bytes_of_mut(items: &mut [Self]) -> Option<&mut [u8]> {
                u16::bytes_of_mut(items.reinterpret_cast_mut())
            }

            fn read_items(len: usize, source: &mut FieldSource) -> Result<Vec<Self>, Error> {
                Ok(u16::read_items(len, source)?.reinterpret_into())
            }
        }

        impl Primitive for $rust {}

        impl Number for $rust {
            const ZERO: Self = $rust::ZERO;
            const ONE: Self = $rust::ONE;
            const MIN: Self = $rust::MIN;
            const MAX: Self = $rust::MAX;
        }

        impl Float for $rust {
            type Bits = u16;

            const INFINITY: Self = $rust::INFINITY;
            const NEG_INFINITY: Self = $rust::NEG_INFINITY;
            const NAN: Self = $rust::NAN;
            const EPSILON: Self = $rust::EPSILON;
            const MIN_POSITIVE: Self = $rust::MIN_POSITIVE;
            const PI: Self = $rust::PI;
            const TAU: Self = $rust::from_f32_const(std::f32::consts::TAU);
            const E: Self = $rust::E;
            const SQRT_2: Self = $rust::SQRT_2;
            const LN_2: Self = $rust::LN_2;
            const LN_10: Self = $rust::LN_10;
        }
    };
}

half!(f16, F16);
half!(bf16, Bf16);
