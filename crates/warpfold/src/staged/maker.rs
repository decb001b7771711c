//! Struct expressions and tuple constructors. An element is made by its plain name: Rust builds a blank one, which gives
//! the variant and checks the fields, and the staged fields are then put in their places.

use super::mode::{Host, ModeOf, Staged};
use super::{Like, Stage};
use crate::element::Layout;
use crate::trace::{Id, Site};
use crate::{Element, Exp, Lift, Value, val};

/// Stands for any expression, in a closure that only shows a type.
pub fn anything<T>() -> T {
    unreachable!("the closure is never called")
}

/// The type that an expression makes.
pub struct Made<S>(Site, Like<S>);

impl<S> Made<S> {
    pub fn by(site: Site, _: impl FnOnce() -> S) -> Self {
        Self(site, Like::TYPE)
    }
}

impl<S: Element> Made<S> {
    pub fn maker(self) -> ElementMaker {
        ElementMaker { site: self.0, fields: Vec::new(), base: None }
    }
}

pub trait MadeValue: Sized {
    fn maker(self) -> ValueMaker {
        ValueMaker
    }
}

impl<S: Value> MadeValue for Made<S> {}

pub trait MadeOnHost {
    fn maker(&self) -> HostMaker {
        HostMaker
    }
}

impl<S> MadeOnHost for Made<S> {}

type Flatten = Box<dyn FnOnce() -> Vec<Id>>;

pub struct ElementMaker {
    site: Site,
    fields: Vec<(&'static str, Flatten)>,
    base: Option<Flatten>,
}

impl ElementMaker {
    pub fn mode(&self) -> ModeOf<Staged> {
        ModeOf::INFERRED
    }

    fn later<L: Lift>(&self, value: L) -> Flatten {
        let (site, value) = (self.site, value.lift());
        Box::new(move || site.flatten(value))
    }

    pub fn field<F: Element>(&mut self, name: &'static str, value: impl Lift<Element = F>) -> F {
        self.fields.push((name, self.later(value)));
        F::BLANK
    }

    pub fn base<S: Element>(&mut self, value: impl Lift<Element = S>) -> S {
        self.base = Some(self.later(value));
        S::BLANK
    }

    pub fn finish<S: Element>(self, variant: &str, blank: S) -> Exp<S> {
        let (site, layout): (_, Layout) = (self.site, S::layout());
        let mut ids = self.base.map_or_else(|| site.flatten(val(blank)), |base| base());
        if let Some(position) = site.record(|trace| super::pattern::variant_named(trace, &layout, variant)) {
            let places = layout.variants().swap_remove(position);
            for (name, value) in self.fields {
                match places.iter().find(|(own, ..)| *own == name) {
                    Some((.., own)) => _ = ids.splice(own.clone(), value()),
                    None => {
                        site.record(|trace| trace.refuse("is named like a constructor, but is none; mark it `#[host]`"))
                    }
                }
            }
        }
        site.assemble(&ids)
    }
}

/// Stages the fields of a struct that holds staged values.
pub struct ValueMaker;

impl ValueMaker {
    pub fn mode(&self) -> ModeOf<Staged> {
        ModeOf::INFERRED
    }

    pub fn field<A: Stage>(&mut self, _: &str, value: A) -> A::Staged {
        A::stage(value)
    }

    pub fn base<A: Stage>(&mut self, value: A) -> A::Staged {
        A::stage(value)
    }

    pub fn finish<S>(self, _: &str, made: S) -> S {
        made
    }
}

pub struct HostMaker;

impl HostMaker {
    pub fn mode(&self) -> ModeOf<Host> {
        ModeOf::INFERRED
    }

    pub fn field<F>(&mut self, _: &str, value: F) -> F {
        value
    }

    pub fn base<S>(&mut self, value: S) -> S {
        value
    }

    pub fn finish<S>(self, _: &str, made: S) -> S {
        made
    }
}
