//! What a failed check reports, and where in the user's source it points.

use crate::{Scalar, message::Template};
use std::{fmt, sync::Arc};

/// A place in the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl From<&std::panic::Location<'_>> for Location {
    fn from(location: &std::panic::Location<'_>) -> Self {
        Self { file: location.file().into(), line: location.line(), column: location.column() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// An operation as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub operation: Arc<str>,
    pub at: Location,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.operation, self.at)
    }
}

/// Which rule a check enforces, and what the two lists of its [`Fault`] hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The index, against the shape.
    OutOfBounds,
    /// The dividend.
    DivisionByZero,
    /// One shape, against the other. Past such a check, the optimiser takes the two to be equal.
    ShapeMismatch,
    /// A shape with a negative extent, or with more than [`crate::MAX_ELEMENTS`].
    InvalidShape,
    /// The new shape, against the old one.
    SizeMismatch,
    /// The shape of an array that should have had an element.
    Empty,
    /// A range's start, end and step, against the extent of its axis.
    InvalidSlice,
    /// The index at which a slice fixes an axis, against the extent of that axis.
    SliceOutOfBounds,
    /// A segment's number, start and end, against the length of what is cut up.
    InvalidSegment,
    /// A group's number and the length that it was given.
    InvalidLength,
    /// What the user's own message shows.
    Assertion(Arc<Template>),
}

impl FaultKind {
    /// Whether the check runs even when no result depends on it. The others belong to an element, and go with it.
    pub fn always_fires(&self) -> bool {
        match self {
            Self::OutOfBounds | Self::DivisionByZero => false,
            Self::ShapeMismatch | Self::InvalidShape | Self::SizeMismatch | Self::Empty => true,
            Self::InvalidSlice | Self::SliceOutOfBounds | Self::InvalidSegment | Self::InvalidLength => true,
            Self::Assertion(_) => true,
        }
    }
}

/// The report of a check, with scalars of any type named by `V`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault<V> {
    pub kind: FaultKind,
    pub origin: Origin,
    pub values: Vec<V>,
    pub against: Vec<V>,
}

impl<V> Fault<V> {
    /// `values`, then `against`.
    pub fn operands(&self) -> impl Iterator<Item = &V> {
        self.values.iter().chain(&self.against)
    }

    /// Converts the operands, in the order of [`Fault::operands`].
    pub fn map<U>(&self, mut convert: impl FnMut(&V) -> U) -> Fault<U> {
        let values = self.values.iter().map(&mut convert).collect();
        Fault {
            kind: self.kind.clone(),
            origin: self.origin.clone(),
            values,
            against: self.against.iter().map(convert).collect(),
        }
    }
}

/// A check that failed, with the values that it saw.
pub type Failure = Fault<Scalar>;
