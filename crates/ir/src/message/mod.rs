//! A message as plain data: text, with holes for the scalars that a device sees. The host fills them as Rust would.

mod log;

pub use log::{Log, MAX_LINES, capture};

use crate::{Half, Origin, Scalar, ScalarOp, ScalarType};
use std::fmt::{self, Debug, Display, LowerExp, UpperExp};
use std::sync::Arc;

/// The most scalars that one message may show.
pub const MAX_SHOWN: usize = 64;

/// What a program prints, with scalars named by `V`.
#[derive(Clone, Debug, PartialEq)]
pub struct Line<V> {
    pub origin: Origin,
    pub template: Arc<Template>,
    pub values: Vec<V>,
}

impl<V> Line<V> {
    pub fn map<U>(&self, convert: impl FnMut(&V) -> U) -> Line<U> {
        let values = self.values.iter().map(convert).collect();
        Line { origin: self.origin.clone(), template: self.template.clone(), values }
    }
}

/// Its pieces name values by their places in a list that goes with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Hole {
        value: usize,
        meaning: Meaning,
        style: Style,
    },
    /// The arm whose position is the value of `tag`, or nothing if there is none.
    Choice {
        tag: usize,
        arms: Vec<Template>,
    },
}

/// What a scalar stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Itself,
    Char,
    Half(Half),
}

/// Named after Rust's formatting traits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Display,
    Debug,
    LowerExp,
    UpperExp,
    LowerHex,
    UpperHex,
    Octal,
    Binary,
}

impl Notation {
    /// What `#` puts before the digits, if this shows an integer's bits.
    pub fn radix_prefix(self) -> Option<&'static str> {
        match self {
            Self::LowerHex | Self::UpperHex => Some("0x"),
            Self::Octal => Some("0o"),
            Self::Binary => Some("0b"),
            Self::Display | Self::Debug | Self::LowerExp | Self::UpperExp => None,
        }
    }
}

/// What follows the colon in one of Rust's placeholders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    pub notation: Notation,
    pub fill: char,
    pub align: Option<fmt::Alignment>,
    pub plus: bool,
    pub alternate: bool,
    pub zeros: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Template {
    pub fn render(&self, values: &[Scalar]) -> String {
        let render = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Hole { value, meaning, style } => style.show(values[*value], *meaning),
            Piece::Choice { tag, arms } => {
                arms.get(values[*tag].bits() as usize).map(|arm| arm.render(values)).unwrap_or_default()
            }
        };
        self.0.iter().map(render).collect()
    }
}

impl Style {
    fn show(self, value: Scalar, meaning: Meaning) -> String {
        let bits = value.bits();
        let number = match (meaning, value.ty(), self.notation) {
            (Meaning::Char, ..) => {
                let letter = char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                // A `char`'s `Debug` heeds no width.
                return match self.notation {
                    Notation::Debug => format!("{letter:?}"),
                    _ => self.pad(self.bare(letter), fmt::Alignment::Left),
                };
            }
            (Meaning::Half(half), ..) => return self.show(ScalarOp::Widen(half).eval(&[value]), Meaning::Itself),
            (_, ScalarType::Bool, _) => return self.pad(self.bare(value.is_true()), fmt::Alignment::Left),
            (_, ScalarType::F32, _) => self.decimal(value.float() as f32),
            (_, ScalarType::F64, _) => self.decimal(value.float()),
            (.., Notation::LowerHex) => self.bare(fmt::from_fn(|f| fmt::LowerHex::fmt(&bits, f))),
            (.., Notation::UpperHex) => self.bare(fmt::from_fn(|f| fmt::UpperHex::fmt(&bits, f))),
            (.., Notation::Octal) => self.bare(fmt::from_fn(|f| fmt::Octal::fmt(&bits, f))),
            (.., Notation::Binary) => self.bare(fmt::from_fn(|f| fmt::Binary::fmt(&bits, f))),
            _ => self.decimal(value.int()),
        };
        let (sign, digits) = number.split_at(usize::from(number.starts_with(['+', '-'])));
        let prefix = self.notation.radix_prefix().filter(|_| self.alternate).unwrap_or_default();
        let zeros = if self.zeros { self.width.saturating_sub(number.len() + prefix.len()) } else { 0 };
        self.pad(format!("{sign}{prefix}{}{digits}", "0".repeat(zeros)), fmt::Alignment::Right)
    }

    fn decimal(self, number: impl Display + Debug + LowerExp + UpperExp) -> String {
        self.bare(fmt::from_fn(|f| match self.notation {
            Notation::Debug => Debug::fmt(&number, f),
            Notation::LowerExp => LowerExp::fmt(&number, f),
            Notation::UpperExp => UpperExp::fmt(&number, f),
            _ => Display::fmt(&number, f),
        }))
    }

    /// With the sign and the precision alone, since Rust takes no fill or alignment at run time.
    fn bare(self, value: impl Display) -> String {
        match (self.plus, self.precision) {
            (false, None) => format!("{value}"),
            (true, None) => format!("{value:+}"),
            (false, Some(precision)) => format!("{value:.precision$}"),
            (true, Some(precision)) => format!("{value:+.precision$}"),
        }
    }

    fn pad(self, text: String, default: fmt::Alignment) -> String {
        let room = self.width.saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(default) {
            fmt::Alignment::Left => 0,
            fmt::Alignment::Center => room / 2,
            fmt::Alignment::Right => room,
        };
        let fill = self.fill.to_string();
        format!("{}{text}{}", fill.repeat(before), fill.repeat(room - before))
    }
}
