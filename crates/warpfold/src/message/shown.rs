//! How a staged element is written into a message: as a derived `Debug` would write it, with a hole for each primitive.

use super::{Message, edit, refuse};
use crate::element::{Layout, Record};
use crate::trace::Id;
use crate::{Element, Lift, Val, Value};
use std::{fmt, marker::PhantomData, mem};
use warpfold_ir::message::{Meaning, Notation, Piece, Style, Template};
use warpfold_ir::{Half, ScalarType};

/// An argument of a message. Its own `in_message` applies if it is staged, and otherwise that of [`FromHost`].
pub struct Shown<'a, T: ?Sized, Depth>(&'a T, PhantomData<Depth>);

impl<'a, T: ?Sized, Depth> Shown<'a, T, Depth> {
    /// Wraps an argument, whatever it is.
    pub fn new(argument: &'a T) -> Self {
        Self(argument, PhantomData)
    }
}

impl<T: Staged<Depth>, Depth> Shown<'_, T, Depth> {
    /// What leaves holes in the argument's place.
    pub fn in_message(self) -> Holes<T::Exp> {
        Holes(self.0.get())
    }
}

/// What [`Shown`] falls back on.
pub trait FromHost<'a, T: ?Sized> {
    /// The argument as it is.
    fn in_message(self) -> &'a T;
}

impl<'a, T: ?Sized> FromHost<'a, T> for Shown<'a, T, ()> {
    fn in_message(self) -> &'a T {
        self.0
    }
}

/// A staged element behind as many references as `Depth` has parentheses.
pub trait Staged<Depth> {
    type Exp: Value + Lift;

    fn get(&self) -> Self::Exp;
}

impl<V: Value + Lift> Staged<()> for V {
    type Exp = V;

    fn get(&self) -> V {
        *self
    }
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<T: Staged<Depth>, Depth> Staged<(Depth,)> for $reference {
            type Exp = T::Exp;

            fn get(&self) -> T::Exp {
                T::get(self)
            }
        }
    )*};
}

references!(&T, &mut T);

/// Takes any placeholder, since generic code could not prove that one suits; `compile` refuses those that do not.
pub struct Holes<V>(V);

macro_rules! notations {
    ($($notation:ident),*) => {$(
        impl<V: Value + Lift> fmt::$notation for Holes<V> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write(self.0, Notation::$notation, f).unwrap_or(Err(fmt::Error))
            }
        }
    )*};
}

notations!(Display, Debug, LowerExp, UpperExp, LowerHex, UpperHex, Octal, Binary);

/// For the `Debug` of a staged element, which a host value such as a `Vec` may hold. `None` outside a message.
pub fn debug<V: Value + Lift>(value: V, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
    write(value, Notation::Debug, f)
}

fn write<V: Value + Lift>(value: V, notation: Notation, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
    let ids = edit(|draft| draft.site)?.flatten(value);
    Some(Part { layout: &V::Element::layout(), ids: &ids }.write(notation, f))
}

/// Adds what `write` does to the message, to be shown only if `flag` is true.
pub(super) fn when(
    flag: Val<bool>,
    f: &mut fmt::Formatter<'_>,
    write: impl FnOnce(&mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    let tag = edit(|draft| draft.site).ok_or(fmt::Error)?.flatten(flag)[0];
    let arms = vec![Template::default(), aside(|| write(f))?];
    add(|draft| Piece::Choice { tag: draft.place(tag), arms });
    Ok(())
}

struct Part<'a> {
    layout: &'a Layout,
    ids: &'a [Id],
}

impl fmt::Debug for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(Notation::Debug, f)
    }
}

impl<'a> Part<'a> {
    /// Takes a part from the start of `ids`.
    fn next(layout: &'a Layout, ids: &mut &'a [Id]) -> Self {
        Self { layout, ids: ids.split_off(..layout.width()).expect("a layout has the fields of its element") }
    }

    fn write(&self, notation: Notation, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids = &mut { self.ids };
        match self.layout {
            &Layout::Primitive { name, stored } => return hole(ids[0], name, stored, notation, f),
            _ if notation != Notation::Debug => refuse("can show a staged element with fields only by `{:?}`"),
            Layout::Tuple(members) if members.is_empty() => f.pad("()")?,
            Layout::Tuple(members) => tuple("", members, ids, f)?,
            Layout::Array(item, len) => f.debug_list().entries((0..*len).map(|_| Self::next(item, ids))).finish()?,
            Layout::Struct(fields) => record(fields, ids, f)?,
            Layout::Enum { variants, .. } => {
                let tag = *ids.split_off_first().expect("an enum has a tag");
                reach_draft(f)?;
                let arm = |variant| aside(|| record(variant, ids, f));
                let arms = variants.iter().map(arm).collect::<Result<_, _>>()?;
                add(|draft| Piece::Choice { tag: draft.place(tag), arms });
            }
        }
        Ok(())
    }
}

fn tuple<'a>(
    name: &str,
    members: impl IntoIterator<Item = &'a Layout>,
    ids: &mut &'a [Id],
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    members.into_iter().fold(&mut f.debug_tuple(name), |out, member| out.field(&Part::next(member, ids))).finish()
}

fn record<'a>(Record { name, fields }: &'a Record, ids: &mut &'a [Id], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if matches!(fields.first(), Some(("0", _))) {
        return tuple(name, fields.iter().map(|field| &field.1), ids, f);
    }
    fields.iter().fold(&mut f.debug_struct(name), |out, field| out.field(field.0, &Part::next(&field.1, ids))).finish()
}

fn hole(id: Id, name: &str, stored: ScalarType, mut notation: Notation, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let meaning = match name {
        "char" => Meaning::Char,
        "f16" => Meaning::Half(Half::F16),
        "bf16" => Meaning::Half(Half::Bf16),
        _ => Meaning::Itself,
    };
    let is_integer = meaning == Meaning::Itself && stored.is_integer();
    let suits = match notation {
        Notation::Display | Notation::Debug => true,
        Notation::LowerExp | Notation::UpperExp => meaning != Meaning::Char && stored != ScalarType::Bool,
        Notation::LowerHex | Notation::UpperHex | Notation::Octal | Notation::Binary => is_integer,
    };
    if !suits {
        refuse(&format!("cannot show a staged `{name}` as `{notation:?}`; use `{{}}` or `{{:?}}`"));
    }
    reach_draft(f)?;
    if is_integer && notation == Notation::Debug {
        // Only its output tells whether a formatter stands for `{:x?}`.
        let sample = aside(|| fmt::Debug::fmt(&0xab, f))?.render(&[]);
        let spellings = [("ab", Notation::LowerHex), ("AB", Notation::UpperHex)];
        notation = spellings.iter().find(|spelling| sample.contains(spelling.0)).map_or(notation, |found| found.1);
    }
    let style = Style {
        notation,
        fill: f.fill(),
        align: f.align(),
        plus: f.sign_plus(),
        alternate: f.alternate(),
        zeros: f.sign_aware_zero_pad(),
        width: f.width().unwrap_or(0),
        precision: f.precision(),
    };
    add(|draft| Piece::Hole { value: draft.place(id), meaning, style });
    Ok(())
}

fn add(piece: impl FnOnce(&mut Message) -> Piece) {
    edit(|draft| {
        let piece = piece(draft);
        draft.template.0.push(piece);
    });
}

/// Has `f` write the indentation that `{:#?}` owes, and makes sure that it writes straight to the draft.
fn reach_draft(f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let written = aside(|| f.write_str("_"))?.render(&[]);
    match written.strip_suffix('_') {
        Some(indentation) => _ = edit(|draft| draft.text().push_str(indentation)),
        None => refuse("has an argument that formats a staged value into a string of its own; show the value itself"),
    }
    Ok(())
}

/// What `write` adds, kept out of the draft.
fn aside(write: impl FnOnce() -> fmt::Result) -> Result<Template, fmt::Error> {
    let earlier = edit(|draft| mem::take(&mut draft.template)).unwrap_or_default();
    let written = write();
    written.and(edit(|draft| mem::replace(&mut draft.template, earlier)).ok_or(fmt::Error))
}
