//! One scalar as text: `true`, `-1_000i64`, `0x1F`, `0b101u8`, `2.5`, `1e-9f32`, `f32.nan` or `-f64.inf`.

use crate::error::quote;
use crate::{Problem, element_type};
use std::num::IntErrorKind::PosOverflow;
use warpfold_ir::Scalar;
use warpfold_ir::ScalarType::{self, Bool, F32, F64, I32};

/// Why a literal is not a value of some type.
enum Misfit {
    Form,
    Range,
}

/// The value of `word`, which must be of the `expected` type if there is one.
pub(crate) fn parse(word: &str, expected: Option<ScalarType>) -> Result<Scalar, Problem> {
    let (is_negative, unsigned) = word.strip_prefix('-').map_or((false, word), |rest| (true, rest));
    let (radix, rest) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        _ => (10, unsigned),
    };
    let is_number = rest.starts_with(|first: char| first.is_digit(radix));
    let (magnitude, written) = match rest.split_once('.') {
        _ if matches!(word, "true" | "false") => (word, Some(Bool)),
        Some((name, special @ ("inf" | "nan"))) if radix == 10 && name.starts_with('f') => {
            (special, Some(element_type(name)?))
        }
        _ if is_number => split_suffix(rest, radix)?,
        _ => return Err(Problem::Unexpected { expected: "a value", found: quote(word) }),
    };
    let is_decimal = radix == 10 && magnitude.contains(['.', 'e', 'E']);
    let element = expected.or(written).unwrap_or(if is_decimal { F64 } else { I32 });
    let magnitude = magnitude.replace('_', "");
    let value = match element {
        _ if written.is_some_and(|written| written != element) => Err(Misfit::Form),
        Bool => magnitude.parse::<bool>().map(Scalar::from).or(Err(Misfit::Form)),
        F32 | F64 if radix == 10 => float(&magnitude, is_negative, element),
        _ => integer(&magnitude, radix, is_negative, element),
    };
    value.map_err(|misfit| match misfit {
        Misfit::Form => Problem::BadLiteral { literal: quote(word), element },
        Misfit::Range => Problem::OutOfRange { literal: quote(word), element },
    })
}

fn split_suffix(number: &str, radix: u32) -> Result<(&str, Option<ScalarType>), Problem> {
    let starts_suffix = |letter: char| "iuf".contains(letter) && !letter.is_digit(radix);
    let Some(start) = number.find(starts_suffix) else { return Ok((number, None)) };
    Ok((&number[..start], Some(element_type(&number[start..])?)))
}

/// Rounds once, straight to `element`.
fn float(magnitude: &str, is_negative: bool, element: ScalarType) -> Result<Scalar, Misfit> {
    let parsed = if element == F32 {
        magnitude.parse::<f32>().map(Scalar::from)
    } else {
        magnitude.parse::<f64>().map(Scalar::from)
    };
    let value = parsed.or(Err(Misfit::Form))?;
    if value.float().is_infinite() && magnitude != "inf" {
        return Err(Misfit::Range);
    }
    Ok(Scalar::from_bits(element, value.bits() | u64::from(is_negative) << (element.bits() - 1)))
}

fn integer(digits: &str, radix: u32, is_negative: bool, element: ScalarType) -> Result<Scalar, Misfit> {
    let magnitude = u64::from_str_radix(digits, radix)
        .map_err(|error| if *error.kind() == PosOverflow { Misfit::Range } else { Misfit::Form })?;
    let value = if is_negative { -i128::from(magnitude) } else { magnitude.into() };
    let fits = element.is_float() || (element.range().0..=element.range().1).contains(&value);
    if fits { Ok(Scalar::from_int(element, value)) } else { Err(Misfit::Range) }
}
