//! The Graph: a program as pure, typed SSA with nested blocks, and with tuples flattened into their fields.
//!
//! **Arrays** are flat sequences of one scalar type. Shapes are `i64` values that each load and nest names for itself,
//! so reshaping and zipping need no operation.
//!
//! **Tokens** are `Bool` values that mean "it is safe to go on". Each block binds one, and a check gives one. Whatever
//! could go wrong consumes one, and does nothing when it is false: a load gives zero, a check stays silent, and a
//! branch, loop or nest is skipped. So any operation but a print or an effect may move to wherever its operands are
//! defined.

mod build;
mod check;
mod contract;
mod nest;
mod parts;
mod placed;
mod print;
mod thresholds;
mod walk;

pub use build::Builder;
pub use check::check;
pub use contract::contract;
pub use nest::{Combiner, Flow, Fold, Nest, Scan, Scatter, Stack, Storage, Store};
pub use parts::Part;
pub use placed::{Action, Effect, Launch, Level, Output, Placed, Space};
pub use thresholds::Thresholds;
pub use walk::{last_uses, rename};

use crate::{ArrayData, Fault, Origin, Scalar, ScalarOp, ScalarType, message::Line};

/// Names a scalar or an array of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// A dense number for side tables, below [`Types::count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(ScalarType),
    Array(ScalarType),
}

/// The type of every value, and the source of new ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Types(Vec<Type>);

impl Types {
    pub fn add(&mut self, ty: Type) -> Value {
        self.0.push(ty);
        Value(self.0.len() as u32 - 1)
    }

    pub fn scalar(&mut self, ty: ScalarType) -> Value {
        self.add(Type::Scalar(ty))
    }

    /// A new value of the type that `model` has.
    pub fn like(&mut self, model: Value) -> Value {
        self.add(self.of(model))
    }

    pub fn of(&self, value: Value) -> Type {
        self.0[value.index()]
    }

    /// The type of a scalar, or of an array's elements.
    pub fn element(&self, value: Value) -> ScalarType {
        let (Type::Scalar(ty) | Type::Array(ty)) = self.of(value);
        ty
    }

    pub fn is_array(&self, value: Value) -> bool {
        matches!(self.of(value), Type::Array(_))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub types: Types,
    pub params: Vec<Value>,
    /// The parameters that are extents of arrays, and so lie in `0..=MAX_ELEMENTS`.
    pub extents: Vec<Value>,
    pub body: Block,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// True, but defined only where the block runs.
    pub token: Value,
    pub ops: Vec<Op>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Const {
        result: Value,
        value: Scalar,
    },
    ConstArray {
        result: Value,
        data: ArrayData,
    },
    /// It may hold the token of a check, such as an integer division's, which then lives as long as the result does.
    Scalar {
        result: Value,
        op: ScalarOp,
        operands: Vec<Value>,
        token: Option<Value>,
    },
    /// Reports `fault` if `token` is true and `holds` is not. The result is a token: both were true.
    Check {
        result: Value,
        token: Value,
        holds: Value,
        fault: Box<Fault<Value>>,
    },
    /// Prints if `token` is true. Unlike all else it has an effect, so it stays where it is, as does whatever holds it.
    Print {
        token: Value,
        line: Box<Line<Value>>,
    },
    Load(Load),
    If(Box<If>),
    Loop(Box<Loop>),
    Nest(Box<Nest>),
    Foreign(Box<crate::foreign::Call>),
    /// Only in a user kernel.
    Effect(Box<Effect>),
}

/// Reads `array`, seen as row-major with `shape`. The index is in bounds whenever `token` is true.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub result: Value,
    pub token: Value,
    pub array: Value,
    pub shape: Vec<Value>,
    pub index: Vec<Value>,
}

/// Runs one of two blocks. When skipped, it gives zeros and empty arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct If {
    pub origin: Origin,
    pub token: Value,
    pub condition: Value,
    pub then: Block,
    pub otherwise: Block,
    pub merges: Vec<Merge>,
}

/// One result of an [`If`], and the value that each branch gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    pub then: Value,
    pub otherwise: Value,
    pub result: Value,
}

/// A sequential loop. When skipped, it gives its initial state.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub origin: Origin,
    pub token: Value,
    pub carried: Vec<Carried>,
    pub repeat: Repeat,
    pub body: Block,
}

/// One field of a loop's state. All fields take their `next` at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Carried {
    pub initial: Value,
    pub state: Value,
    pub next: Value,
    pub result: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Repeat {
    /// For `index` in `0..count`.
    Count { count: Value, index: Value },
    /// Tests before each step. The body may use the values of `test`.
    While { test: Block, condition: Value },
}
