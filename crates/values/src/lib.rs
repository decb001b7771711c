//! Reads values in Futhark's formats. A file is a run of scalars and regular arrays, each as text or in binary, with
//! white space and `--` comments between them. [`npy`] reads and writes NumPy's format.
//!
//! Time and memory are linear in the input, whatever sizes it claims, and nesting stops at [`MAX_RANK`].
//! This crate is internal to `warpfold` and has no stable API.

mod binary;
mod error;
mod literal;
pub mod npy;
mod text;

pub use error::{Error, Problem};

use std::fmt;
use warpfold_ir::{ArrayData, MAX_ELEMENTS, MAX_RANK, ScalarType};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An array in row-major order, or a scalar, which has no extents and one element.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub shape: Vec<usize>,
    pub data: ArrayData,
}

impl Value {
    pub fn ty(&self) -> Type {
        Type { element: self.data.element(), rank: self.shape.len() }
    }
}

/// It prints as Futhark writes it: `[][]f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: ScalarType,
    pub rank: usize,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", "[]".repeat(self.rank), self.element)
    }
}

/// Reads the values of one file in turn.
pub struct Reader<'a> {
    input: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input: input.strip_prefix(BYTE_ORDER_MARK).unwrap_or(input), position: 0 }
    }

    /// The next value, which must have the `expected` type if there is one.
    ///
    /// A number with no suffix takes the expected element type, or else that of its array's first element. Failing
    /// both, an integer is an `i32` and a decimal an `f64`.
    pub fn read(&mut self, expected: Option<Type>) -> Result<Value, Error> {
        self.skip_blanks();
        let start = self.position;
        let value = match self.rest() {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => return Err(self.error_at(start, Problem::Utf16)),
            [b'b', version, ..] if version.is_ascii_control() && !version.is_ascii_whitespace() => {
                self.binary().map_err(|problem| self.error_at(start, problem))?
            }
            _ => self.text(expected.map(|ty| ty.element))?,
        };
        match expected {
            Some(expected) if expected != value.ty() => {
                Err(self.error_at(start, Problem::WrongType { expected, found: value.ty() }))
            }
            _ => Ok(value),
        }
    }

    /// All the values that are left, with no type expected.
    pub fn read_all(mut self) -> Result<Vec<Value>, Error> {
        std::iter::from_fn(|| (!self.is_at_end()).then(|| self.read(None))).collect()
    }

    /// Fails if anything but white space and comments is left.
    pub fn finish(mut self) -> Result<(), Error> {
        if self.is_at_end() { Ok(()) } else { Err(self.unexpected("the end of the input")) }
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_blanks();
        self.rest().is_empty()
    }

    fn rest(&self) -> &'a [u8] {
        &self.input[self.position..]
    }

    fn skip_blanks(&mut self) {
        loop {
            self.position = self.input.len() - self.rest().trim_ascii_start().len();
            if !self.rest().starts_with(b"--") {
                return;
            }
            self.position += self.rest().iter().take_while(|byte| !b"\r\n".contains(byte)).count();
        }
    }
}

/// The type that Futhark calls `name`.
fn element_type(name: &str) -> Result<ScalarType, Problem> {
    ScalarType::ALL.into_iter().find(|ty| ty.name() == name).ok_or_else(|| Problem::UnknownType(error::quote(name)))
}

/// A shape that the input claims, if an array can have it, and its number of elements.
fn checked_shape(extents: &[u64]) -> Result<(Vec<usize>, usize), Problem> {
    if extents.len() > MAX_RANK {
        return Err(Problem::TooManyAxes);
    }
    let checked = |count: u64| {
        let fitting = usize::try_from(count).ok().filter(|_| count <= MAX_ELEMENTS as u64);
        fitting.ok_or_else(|| Problem::TooLarge(extents.to_vec()))
    };
    let size = extents.iter().fold(1, |size: u64, &extent| size.saturating_mul(extent));
    Ok((extents.iter().map(|&extent| checked(extent)).collect::<Result<_, _>>()?, checked(size)?))
}
