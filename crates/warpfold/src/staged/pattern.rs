//! Descriptions of patterns, and how a staged element is matched against one by its [`Layout`].

use super::{Like, Literal};
use crate::element::{Layout, Record};
use crate::trace::{Id, Trace};
use crate::{Element, val};
use std::ops::Bound;
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp, ScalarType};

pub enum Pattern {
    Any,
    /// Also gives the whole to the binding with this number.
    Bind(usize, Box<Pattern>),
    Or(Vec<Pattern>),
    Equal(Constant),
    Range(Bound<Constant>, Bound<Constant>),
    /// A variant or a struct that has no fields.
    Unit(&'static str),
    /// A struct or a variant, by name; or, with no name, a tuple or an array.
    Members(&'static str, Vec<Member>),
}

pub enum Member {
    Named(&'static str, Pattern),
    Next(Pattern),
    /// `..`, which may be bound.
    Rest(Pattern),
}

pub enum Constant {
    Literal(Literal),
    Element(Flatten),
}

type Flatten = Box<dyn Fn(&mut Trace) -> Vec<Id>>;

impl<T: Element> Like<T> {
    pub fn constant(self, value: T) -> Constant {
        Constant::Element(Box::new(move |trace| trace.flatten(val(value))))
    }
}

pub trait HostConstant<T>: Sized {
    fn constant(self, _: T) -> Constant {
        unreachable!("only an element can be part of a staged value's pattern")
    }
}

impl<T> HostConstant<T> for Like<T> {}

/// Records tests. One that is `None` always holds.
pub(super) struct Matcher<'a> {
    pub trace: &'a mut Trace,
    pub bindings: &'a mut Vec<Vec<Id>>,
}

impl Matcher<'_> {
    pub fn test(&mut self, pattern: &Pattern, layout: &Layout, ids: &[Id]) -> Option<Id> {
        match pattern {
            Pattern::Any => None,
            Pattern::Bind(number, inner) => {
                self.bindings.resize(self.bindings.len().max(number + 1), Vec::new());
                self.bindings[*number] = ids.to_vec();
                self.test(inner, layout, ids)
            }
            Pattern::Or(alternatives) => self.any(alternatives, layout, ids),
            Pattern::Equal(constant) => {
                let constant = self.constant(constant, layout);
                self.equal(layout, ids, &constant)
            }
            Pattern::Range(low, high) => {
                let tests = [(low, false), (high, true)].map(|(bound, is_high)| {
                    let (op, constant) = match bound {
                        Bound::Included(constant) => (CompareOp::Le, constant),
                        Bound::Excluded(constant) => (CompareOp::Lt, constant),
                        Bound::Unbounded => return None,
                    };
                    let limit = self.constant(constant, layout)[0];
                    Some(self.trace.builder.scalar(op, &if is_high { [ids[0], limit] } else { [limit, ids[0]] }))
                });
                self.all(tests)
            }
            Pattern::Unit(name) => {
                if layout.width() > 0 && !matches!(layout, Layout::Enum { .. }) {
                    self.trace.refuse(format!("takes `{name}` for a variant; name a constant in capitals"));
                }
                self.members(name, &[], layout, ids)
            }
            Pattern::Members(name, members) => self.members(name, members, layout, ids),
        }
    }

    fn all(&mut self, tests: impl IntoIterator<Item = Option<Id>>) -> Option<Id> {
        tests.into_iter().flatten().reduce(|a, b| self.trace.builder.scalar(BinaryOp::And, &[a, b]))
    }

    /// The bindings are those of the first alternative that matches.
    fn any(&mut self, alternatives: &[Pattern], layout: &Layout, ids: &[Id]) -> Option<Id> {
        let (last, earlier) = alternatives.split_last()?;
        let mut any = self.test(last, layout, ids);
        for alternative in earlier.iter().rev() {
            let later = self.bindings.clone();
            let Some(test) = self.test(alternative, layout, ids) else {
                any = None;
                continue;
            };
            for (own, &later) in self.bindings.iter_mut().flatten().zip(later.iter().flatten()) {
                if *own != later {
                    *own = self.trace.builder.scalar(ScalarOp::Select, &[test, *own, later]);
                }
            }
            any = any.map(|any| self.trace.builder.scalar(BinaryOp::Or, &[test, any]));
        }
        any
    }

    fn constant(&mut self, constant: &Constant, layout: &Layout) -> Vec<Id> {
        let scalar = match (constant, layout) {
            (Constant::Element(flatten), _) => return flatten(self.trace),
            (&Constant::Literal(Literal::Float(single, _)), Layout::Primitive { stored: ScalarType::F32, .. }) => {
                single.into()
            }
            (&Constant::Literal(Literal::Float(_, double)), _) => double.into(),
            (&Constant::Literal(Literal::Integer(number)), &Layout::Primitive { stored, .. }) => {
                Scalar::from_int(stored, number)
            }
            _ => unreachable!("Rust has checked the pattern's type"),
        };
        vec![self.trace.literal(scalar)]
    }

    /// Only the fields of the variant that an enum is count.
    fn equal(&mut self, layout: &Layout, a: &[Id], b: &[Id]) -> Option<Id> {
        let mut tests = Vec::new();
        if let Layout::Primitive { .. } | Layout::Enum { .. } = layout {
            tests.push(Some(self.trace.builder.scalar(CompareOp::Eq, &[a[0], b[0]])));
        }
        for (position, variant) in layout.variants().into_iter().enumerate() {
            let fields: Vec<_> =
                variant.into_iter().map(|(_, field, own)| self.equal(field, &a[own.clone()], &b[own])).collect();
            tests.push(match (self.all(fields), self.is_variant(layout, a, position)) {
                (Some(same), Some(is_it)) => {
                    let yes = self.trace.literal(true);
                    Some(self.trace.builder.scalar(ScalarOp::Select, &[is_it, same, yes]))
                }
                (same, _) => same,
            });
        }
        self.all(tests)
    }

    fn is_variant(&mut self, layout: &Layout, ids: &[Id], position: usize) -> Option<Id> {
        let &Layout::Enum { tag, .. } = layout else { return None };
        let wanted = self.trace.literal(Scalar::from_int(tag, position as i128));
        Some(self.trace.builder.scalar(CompareOp::Eq, &[ids[0], wanted]))
    }

    fn members(&mut self, name: &str, members: &[Member], layout: &Layout, ids: &[Id]) -> Option<Id> {
        let position = variant_named(self.trace, layout, name)?;
        let (fields, mut tests) =
            (layout.variants().swap_remove(position), vec![self.is_variant(layout, ids, position)]);
        let mut next = 0;
        for member in members {
            let (taken, pattern) = match member {
                Member::Named(name, pattern) => {
                    next = fields.iter().position(|(own, ..)| own == name).expect("Rust has checked the field's name");
                    (1, pattern)
                }
                Member::Next(pattern) => (1, pattern),
                Member::Rest(pattern) => (fields.len() + 1 - members.len(), pattern),
            };
            let own: Vec<_> =
                fields[next..next + taken].iter().flat_map(|(.., own)| &ids[own.clone()]).copied().collect();
            tests.push(self.test(pattern, fields.get(next).map_or(layout, |field| field.1), &own));
            next += taken;
        }
        self.all(tests)
    }
}

/// The position of an enum's variant, or 0 for what has only one form.
pub(super) fn variant_named(trace: &mut Trace, layout: &Layout, name: &str) -> Option<usize> {
    let Layout::Enum { variants, .. } = layout else { return Some(0) };
    let position = variants.iter().position(|&Record { name: own, .. }| own == name);
    if position.is_none() {
        trace.refuse(format!(
            "names `{name}`, which is no variant of this enum; use the name that it was declared with"
        ));
    }
    position
}
