//! A register of the kernel being built, with Rust's operators.

use super::Builder;
use warpfold_ir::kernel::Reg;
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp, ScalarType, UnaryOp};

#[derive(Clone, Copy)]
pub struct Val<'k> {
    pub(super) builder: &'k Builder,
    pub(super) reg: Reg,
    pub(super) ty: ScalarType,
}

/// A [`Val`], or a number that takes the type of what it meets.
pub trait Operand<'k>: Copy {
    /// Itself if it is a [`Val`], or else a constant of type `ty`.
    fn to_val(self, builder: &'k Builder, ty: ScalarType) -> Val<'k>;
}

impl<'k> Operand<'k> for Val<'k> {
    fn to_val(self, _: &'k Builder, _: ScalarType) -> Val<'k> {
        self
    }
}

impl<'k> Operand<'k> for f64 {
    fn to_val(self, builder: &'k Builder, ty: ScalarType) -> Val<'k> {
        builder.constant(Scalar::from_float(ty, self))
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl<'k> Operand<'k> for $integer {
            fn to_val(self, builder: &'k Builder, ty: ScalarType) -> Val<'k> {
                builder.int(ty, self as i128)
            }
        }
    )*};
}

integer_operands!(i32, i64, u32, u64, usize);

macro_rules! methods {
    ($($name:ident => $op:expr),*) => {$(
        pub fn $name(self, other: impl Operand<'k>) -> Self {
            self.with($op, other)
        }
    )*};
}

impl<'k> Val<'k> {
    pub fn builder(self) -> &'k Builder {
        self.builder
    }

    pub fn ty(self) -> ScalarType {
        self.ty
    }

    pub fn as_constant(self) -> Option<Scalar> {
        self.builder.state.borrow().constants.get(&self.reg).copied()
    }

    /// The same integer, as it was before any cast that only widened it.
    pub fn narrowest(self) -> Self {
        let state = self.builder.state.borrow();
        state.widened.get(&self.reg).map_or(self, |&reg| Self { reg, ty: state.kernel.type_of(reg), ..self })
    }

    /// A constant of this value's type.
    pub fn like(self, number: impl Operand<'k>) -> Self {
        number.to_val(self.builder, self.ty)
    }

    pub fn apply(self, op: impl Into<ScalarOp>) -> Self {
        self.builder.compute(op, &[self])
    }

    pub fn with(self, op: impl Into<ScalarOp>, other: impl Operand<'k>) -> Self {
        self.builder.compute(op, &[self, self.like(other)])
    }

    pub fn cast(self, to: ScalarType) -> Self {
        self.apply(ScalarOp::Cast(to))
    }

    /// The same bytes as another type of their size. A `Bool` is the byte 0 or 1.
    pub fn bitcast(self, to: ScalarType) -> Self {
        if to == self.ty || [to, self.ty].contains(&ScalarType::Bool) {
            self.cast(to)
        } else {
            self.apply(ScalarOp::Bitcast(to))
        }
    }

    /// `then` if this is true, or else `otherwise`.
    pub fn select(self, then: Self, otherwise: impl Operand<'k>) -> Self {
        self.builder.compute(ScalarOp::Select, &[self, then, then.like(otherwise)])
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'k>, addend: impl Operand<'k>) -> Self {
        self.builder.compute(ScalarOp::Fma, &[self, self.like(factor), self.like(addend)])
    }

    /// For integers that are not negative, and that stay in range when `divisor` is added.
    pub fn div_ceil(self, divisor: impl Operand<'k>) -> Self {
        (self + (self.like(divisor) - 1)) / divisor
    }

    pub fn gt(self, other: impl Operand<'k>) -> Self {
        self.like(other).lt(self)
    }

    pub fn ge(self, other: impl Operand<'k>) -> Self {
        self.like(other).le(self)
    }

    methods!(eq => CompareOp::Eq, ne => CompareOp::Ne, lt => CompareOp::Lt, le => CompareOp::Le);
    methods!(min => BinaryOp::Min, max => BinaryOp::Max);
}

macro_rules! operators {
    ($($trait:ident $method:ident => $op:ident),*) => {$(
        impl<'k, O: Operand<'k>> std::ops::$trait<O> for Val<'k> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.with(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add => Add, Sub sub => Sub, Mul mul => Mul, Div div => Div, Rem rem => Rem);
operators!(BitAnd bitand => And, BitOr bitor => Or, BitXor bitxor => Xor, Shl shl => Shl, Shr shr => Shr);

impl std::ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(UnaryOp::Not)
    }
}

impl std::ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(UnaryOp::Neg)
    }
}
