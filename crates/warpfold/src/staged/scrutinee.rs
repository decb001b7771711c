//! `match`. Rust checks each pattern against the host's type, in a closure that gives its bindings. The
//! host runs that closure, while a staged value is matched against a description of the pattern.

use super::Like;
use super::pattern::{Matcher, Pattern};
use crate::element::Layout;
use crate::trace::{Id, Site};
use crate::{Element, Exp, Lift, Val, Value, val};

/// What is matched: `H` is the value, or a reference to it.
pub struct Scrutinee<H>(pub Site, pub H);

/// The host's type of a staged `Self`, as patterns see it.
pub trait Seen {
    type Staged: Value + Lift;
    type Host;

    fn staged(self) -> Self::Staged;
}

pub struct Owned<V>(pub V);

impl<V: Value + Lift> Seen for Owned<V> {
    type Staged = V;
    type Host = V::Element;

    fn staged(self) -> V {
        self.0
    }
}

impl<V: Value + Lift> Seen for &V {
    type Staged = V;
    type Host = &'static V::Element;

    fn staged(self) -> V {
        *self
    }
}

pub struct StagedMatch<H> {
    site: Site,
    layout: Layout,
    ids: Vec<Id>,
    host: Like<H>,
}

impl<S: Seen> Scrutinee<S> {
    pub fn begin(self) -> StagedMatch<S::Host> {
        let layout = <S::Staged as Lift>::Element::layout();
        StagedMatch { site: self.0, layout, ids: self.0.flatten(self.1.staged()), host: Like::TYPE }
    }
}

impl<H> StagedMatch<H> {
    pub fn covered_by(&self, _: impl FnOnce(H)) {}

    pub fn fork(&self) -> Self {
        Self { site: self.site, layout: self.layout.clone(), ids: self.ids.clone(), host: self.host }
    }

    /// Whether the value matches, and the bindings if it does.
    pub fn arm<B: Element>(
        &mut self,
        pattern: impl FnOnce() -> Pattern,
        _: impl FnOnce(H) -> Result<B, H>,
    ) -> (Val<bool>, Option<Exp<B>>) {
        let pattern = pattern();
        self.site.record(|trace| {
            let mut bindings = Vec::new();
            let test = Matcher { trace, bindings: &mut bindings }.test(&pattern, &self.layout, &self.ids);
            let ids = if trace.has_failed() { trace.declare::<Exp<B>>() } else { bindings.concat() };
            (test.map_or(val(true), |test| Val::from_id(trace, test)), Some(trace.assemble(&ids)))
        })
    }
}

pub struct HostMatch<H>(Option<H>);

pub trait HostScrutinee<H> {
    fn begin(self) -> HostMatch<H>;
}

impl<V> HostScrutinee<V> for Scrutinee<Owned<V>> {
    fn begin(self) -> HostMatch<V> {
        HostMatch(Some(self.1.0))
    }
}

impl<'a, V: ?Sized> HostScrutinee<&'a V> for Scrutinee<&'a V> {
    fn begin(self) -> HostMatch<&'a V> {
        HostMatch(Some(self.1))
    }
}

impl<H> HostMatch<H> {
    pub fn covered_by(&self, _: impl FnOnce(H)) {}

    pub fn arm<B>(&mut self, _: impl FnOnce() -> Pattern, bind: impl FnOnce(H) -> Result<B, H>) -> (bool, Option<B>) {
        let bindings = self.0.take().and_then(|value| bind(value).map_err(|value| self.0 = Some(value)).ok());
        (bindings.is_some(), bindings)
    }

    /// Lets the arms after one with a guard see the value too.
    pub fn fork(&self) -> Self
    where
        H: Copy,
    {
        Self(self.0)
    }
}
