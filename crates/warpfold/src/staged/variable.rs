//! What a staged branch or loop passes through itself: the user's mutable variables, and its exits.

use crate::trace::{Id, Site, Slot, Trace};
use crate::{Val, Value, val};
use std::any::Any;

/// A construct's variables. Those of one that the host decides are all `None`.
pub type Variables<'a, 'v> = &'a mut [Option<&'v mut dyn Variable>];

pub trait Variable {
    fn keep(&mut self, trace: &mut Trace) -> Box<dyn Any>;
    fn put_back(&mut self, kept: &dyn Any);
    fn ids(&self, trace: &mut Trace) -> Vec<Id>;
    fn set(&mut self, trace: &mut Trace, ids: &[Id]);
}

impl<V: Value> Variable for V {
    fn keep(&mut self, _: &mut Trace) -> Box<dyn Any> {
        Box::new(*self)
    }

    fn put_back(&mut self, kept: &dyn Any) {
        *self = *kept.downcast_ref().expect("a construct lists the same variables each time");
    }

    fn ids(&self, trace: &mut Trace) -> Vec<Id> {
        trace.flatten(*self)
    }

    fn set(&mut self, trace: &mut Trace, ids: &[Id]) {
        *self = trace.assemble(ids);
    }
}

/// A `break`, a `continue` or a `return`: whether it has been taken, and with what.
pub struct Exit<R> {
    taken: Val<bool>,
    value: Option<R>,
}

impl<R> Exit<R> {
    pub fn untaken() -> Self {
        Self { taken: val(false), value: None }
    }

    pub fn take(&mut self, value: R) {
        *self = Self { taken: val(true), value: Some(value) };
    }

    pub fn taken(&self) -> Val<bool> {
        self.taken
    }

    pub fn is_certain(&self) -> bool {
        self.taken.known() == Some(true)
    }

    /// For code that runs only if it has not been taken.
    pub fn rule_out(&mut self) {
        self.taken = val(false);
    }

    /// Nothing, if no path can have taken it.
    pub fn value(self) -> Option<R> {
        self.value
    }
}

impl<R: Value> Variable for Exit<R> {
    fn keep(&mut self, trace: &mut Trace) -> Box<dyn Any> {
        let value = *self.value.get_or_insert_with(|| {
            let blanks: Vec<_> = Slot::of::<R>().into_iter().map(|slot| trace.blank(slot.ty())).collect();
            trace.assemble(&blanks)
        });
        Box::new((self.taken, value))
    }

    fn put_back(&mut self, kept: &dyn Any) {
        let &(taken, value) = kept.downcast_ref().expect("a construct lists the same variables each time");
        *self = Self { taken, value: Some(value) };
    }

    fn ids(&self, trace: &mut Trace) -> Vec<Id> {
        trace.flatten((self.taken, self.value.expect("it was kept first")))
    }

    fn set(&mut self, trace: &mut Trace, ids: &[Id]) {
        let (taken, value) = trace.assemble(ids);
        *self = Self { taken, value: Some(value) };
    }
}

/// Whether none of these exits has been taken. The host knows that if it knows each.
pub fn none_taken(site: Site, flags: &[Val<bool>]) -> Val<bool> {
    if flags.iter().any(|flag| flag.known() == Some(true)) {
        return val(false);
    }
    let any = flags.iter().copied().filter(|flag| flag.known().is_none()).reduce(|a, b| a | b);
    any.map_or(val(true), |any| Val::apply(site, warpfold_ir::UnaryOp::Not, &[any]))
}

/// The variables as a construct found them.
pub(super) struct Snapshot {
    kept: Vec<(Box<dyn Any>, usize)>,
    pub ids: Vec<Id>,
}

impl Snapshot {
    pub fn of(trace: &mut Trace, variables: Variables) -> Self {
        let mut snapshot = Self { kept: Vec::new(), ids: Vec::new() };
        for variable in variables.iter_mut().flatten() {
            let (kept, ids) = (variable.keep(trace), variable.ids(trace));
            snapshot.kept.push((kept, ids.len()));
            snapshot.ids.extend(ids);
        }
        snapshot
    }

    /// Gives the variables these values. One that is as it was stays valid wherever it was.
    pub fn update(&self, trace: &mut Trace, variables: Variables, ids: &[Id]) {
        let mut start = 0;
        for (variable, (kept, len)) in variables.iter_mut().flatten().zip(&self.kept) {
            let own = start..start + len;
            match ids[own.clone()] == self.ids[own.clone()] {
                true => variable.put_back(&**kept),
                false => variable.set(trace, &ids[own]),
            }
            start += len;
        }
    }
}

pub(super) fn ids_of(trace: &mut Trace, variables: Variables) -> Vec<Id> {
    variables.iter().flatten().flat_map(|variable| variable.ids(trace)).collect()
}

/// Lends a `mut` variable, or what a `&mut` one points to.
pub trait Reborrow {
    fn __warpfold_reborrow(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Reborrow for T {}
