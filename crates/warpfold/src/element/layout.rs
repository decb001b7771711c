//! How an element's fields nest, and what they are called.

use warpfold_ir::ScalarType;

/// The structure of an element. It flattens to its primitives in the order in which they stand here.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub enum Layout {
    /// `name` is Rust's, such as `char`.
    Primitive {
        name: &'static str,
        stored: ScalarType,
    },
    Tuple(Vec<Layout>),
    Array(Box<Layout>, usize),
    Struct(Record),
    /// The variant's position, as a `tag`, and then the fields of every variant in turn. Those of the other variants
    /// mean nothing.
    Enum {
        tag: ScalarType,
        variants: Vec<Record>,
    },
}

/// A struct or a variant. Fields with no names are called `0`, `1` and so on.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Record {
    pub name: &'static str,
    pub fields: Vec<(&'static str, Layout)>,
}

impl Layout {
    /// How many primitives it flattens to.
    pub(crate) fn width(&self) -> usize {
        match self {
            Self::Primitive { .. } => 1,
            Self::Tuple(members) => members.iter().map(Self::width).sum(),
            Self::Array(item, len) => item.width() * len,
            Self::Struct(record) => record.width(),
            Self::Enum { variants, .. } => 1 + variants.iter().map(Record::width).sum::<usize>(),
        }
    }
}

impl Record {
    pub(crate) fn width(&self) -> usize {
        self.fields.iter().map(|(_, field)| field.width()).sum()
    }
}
