//! Scalar types, values and operations, shared by the Graph, the Plan and kernels.

mod eval;
mod op;

pub use op::{BinaryOp, CompareOp, Half, MathFn, ScalarOp, UnaryOp};

use std::fmt;

/// The type of one field of an element. A `Bool` is stored as one byte, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ScalarType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl ScalarType {
    pub const ALL: [Self; 11] = {
        use ScalarType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    /// Bytes in memory.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// The unsigned integer type of the same size.
    pub const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The signed integer type of the same size.
    pub const fn signed(self) -> Self {
        match self.size() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The least and the greatest value of an integer type or of `Bool`.
    pub const fn range(self) -> (i128, i128) {
        match self {
            Self::Bool => (0, 1),
            _ if self.is_signed() => (-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }

    /// Whether both types are integers and every value of `other` is also a value of this one.
    pub const fn contains(self, other: Self) -> bool {
        self.is_integer()
            && other.is_integer()
            && self.range().0 <= other.range().0
            && other.range().1 <= self.range().1
    }

    /// The type's name in Rust.
    pub const fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"][self as usize]
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A typed value. Two are equal when their bits are, so `0.0` and `-0.0` differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    ty: ScalarType,
    /// Zero above the type's width.
    bits: u64,
}

impl Scalar {
    /// The value whose representation is the low bits of `bits`.
    #[inline]
    pub const fn from_bits(ty: ScalarType, bits: u64) -> Self {
        let width = if matches!(ty, ScalarType::Bool) { 1 } else { ty.bits() };
        Self { ty, bits: bits & (u64::MAX >> (64 - width)) }
    }

    pub const fn zero(ty: ScalarType) -> Self {
        Self { ty, bits: 0 }
    }

    /// `value as ty`.
    #[inline]
    pub fn from_int(ty: ScalarType, value: i128) -> Self {
        match ty {
            ScalarType::F32 => (value as f32).into(),
            ScalarType::F64 => (value as f64).into(),
            ScalarType::Bool => (value != 0).into(),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// `value as ty`: integers saturate, and NaN gives 0.
    #[inline]
    pub fn from_float(ty: ScalarType, value: f64) -> Self {
        match ty {
            ScalarType::F32 => (value as f32).into(),
            ScalarType::F64 => value.into(),
            ScalarType::Bool => (value != 0.0).into(),
            _ => Self::from_int(ty, (value as i128).clamp(ty.range().0, ty.range().1)),
        }
    }

    /// Reads a value from the start of `bytes`, as memory holds it.
    #[inline]
    pub fn read(ty: ScalarType, bytes: &[u8]) -> Self {
        let mut word = [0; 8];
        word[..ty.size()].copy_from_slice(&bytes[..ty.size()]);
        Self::from_bits(ty, u64::from_le_bytes(word))
    }

    /// Writes the value to the start of `bytes`, as memory holds it.
    #[inline]
    pub fn write(self, bytes: &mut [u8]) {
        bytes[..self.ty.size()].copy_from_slice(&self.bits.to_le_bytes()[..self.ty.size()]);
    }

    pub const fn ty(self) -> ScalarType {
        self.ty
    }

    pub const fn bits(self) -> u64 {
        self.bits
    }

    pub const fn is_true(self) -> bool {
        self.bits != 0
    }

    /// The exact value of an integer or a `Bool`.
    #[inline]
    pub const fn int(self) -> i128 {
        let spare = 64 - self.ty.bits();
        if self.ty.is_signed() { (((self.bits << spare) as i64) >> spare) as i128 } else { self.bits as i128 }
    }

    /// The exact value of a float.
    #[inline]
    pub const fn float(self) -> f64 {
        match self.ty {
            ScalarType::F32 => f32::from_bits(self.bits as u32) as f64,
            _ => f64::from_bits(self.bits),
        }
    }
}

macro_rules! scalar_from {
    ($($rust:ty => $ty:ident, $to_bits:expr;)*) => {$(
        impl From<$rust> for Scalar {
            #[inline]
            fn from(value: $rust) -> Self {
                Self::from_bits(ScalarType::$ty, $to_bits(value) as u64)
            }
        }
    )*};
}

scalar_from! {
    bool => Bool, u8::from;
    i8 => I8, i64::from;
    i16 => I16, i64::from;
    i32 => I32, i64::from;
    i64 => I64, i64::from;
    u8 => U8, u64::from;
    u16 => U16, u64::from;
    u32 => U32, u64::from;
    u64 => U64, u64::from;
    f32 => F32, f32::to_bits;
    f64 => F64, f64::to_bits;
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            ScalarType::Bool => write!(f, "{}", self.is_true()),
            ScalarType::F32 => write!(f, "{:?}", self.float() as f32),
            ScalarType::F64 => write!(f, "{:?}", self.float()),
            _ => write!(f, "{}", self.int()),
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ty == ScalarType::Bool { write!(f, "{self}") } else { write!(f, "{self}{}", self.ty) }
    }
}
