//! Which variables a construct mentions, and how.
//!
//! A staged construct threads those that it may change. It holds a shared borrow of the others, so a change that the
//! syntax hides, as through a reference, is a compile error too.

use super::{Rewriter, Support, syntax};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Ident, Path};

pub(super) struct Binding {
    pub name: Ident,
    pub kind: Kind,
    pub frame: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Fixed,
    Mutable,
    /// A `&mut`.
    Borrowed,
    /// Marked `#[host]`.
    Host {
        is_mutable: bool,
    },
}

impl Kind {
    pub fn marked(self, is_host: bool) -> Self {
        if is_host { Self::Host { is_mutable: self != Self::Fixed } } else { self }
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Access {
    Read,
    /// Given to a method, a call or a macro, which may take it by `&mut`.
    Lend,
    /// A part of it is assigned, or borrowed by `&mut`.
    Change,
    /// The whole of it is.
    Replace,
}

pub(super) enum Event {
    Mention(Mention),
    Print(Span),
}

#[derive(Clone)]
pub(super) struct Mention {
    pub binding: usize,
    pub name: Ident,
    pub access: Access,
}

/// Where a construct began.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    bindings: usize,
    events: usize,
    pub jumps: usize,
}

/// What a construct does about the variables outside it.
pub(super) struct Threading {
    /// An expression that lends those that it threads.
    pub variables: TokenStream,
    /// Statements for its start and its end.
    pub hold: TokenStream,
    pub release: TokenStream,
}

impl Rewriter {
    pub(super) fn mark(&mut self) -> Mark {
        Mark { bindings: self.bindings.len(), events: self.events.len(), jumps: self.frame().jumps.len() }
    }

    pub(super) fn scoped<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let outside = self.bindings.len();
        let result = body(self);
        self.bindings.truncate(outside);
        result
    }

    pub(super) fn declare(&mut self, name: &Ident, kind: Kind) {
        self.bindings.push(Binding { name: name.clone(), kind, frame: self.frames.len() - 1 });
    }

    pub(super) fn binding(&self, name: &Ident) -> Option<&Binding> {
        self.bindings.iter().rfind(|binding| binding.name == *name)
    }

    pub(super) fn note(&mut self, path: &Path, access: Access) {
        let Some(name) = path.get_ident() else { return };
        if let Some(binding) = self.bindings.iter().rposition(|binding| binding.name == *name) {
            self.events.push(Event::Mention(Mention { binding, name: name.clone(), access }));
        }
    }

    /// For code that is not parsed, and so may do anything with what it names.
    pub(super) fn note_tokens(&mut self, tokens: TokenStream) {
        syntax::words(tokens).into_iter().for_each(|word| self.note(&word.into(), Access::Lend));
    }

    /// The strongest mention since `mark` of each variable that was in scope there, and whether that may change it.
    pub(super) fn mentions(&self, mark: Mark) -> Vec<(Mention, bool)> {
        let mut strongest = std::collections::BTreeMap::<usize, &Mention>::new();
        for event in &self.events[mark.events..] {
            if let Event::Mention(mention) = event
                && mention.binding < mark.bindings
                && strongest.get(&mention.binding).is_none_or(|known| known.access < mention.access)
            {
                strongest.insert(mention.binding, mention);
            }
        }
        let classify = |mention: &Mention| match self.bindings[mention.binding].kind {
            Kind::Host { .. } => None,
            Kind::Borrowed => Some((mention.clone(), true)),
            Kind::Mutable => Some((mention.clone(), mention.access > Access::Read)),
            Kind::Fixed => Some((mention.clone(), mention.access == Access::Change)),
        };
        strongest.into_values().filter_map(classify).collect()
    }

    /// For a construct of `mode` that began at `mark`. The exits that leave it now depend on that mode too.
    pub(super) fn threading(&mut self, span: Span, mark: Mark, mode: &Ident) -> Threading {
        let (mut variables, mut held) = (Vec::new(), Vec::new());
        for (Mention { binding, name, access }, may_change) in self.mentions(mark) {
            if !may_change {
                held.push(emit!(name.span()=> &#name));
            } else if access == Access::Replace && self.bindings[binding].kind == Kind::Mutable {
                variables.push(emit!(name.span()=> #mode.thread(&mut #name)));
            } else {
                variables.push(emit!(name.span()=> #mode.thread(#name.__warpfold_reborrow())));
            }
        }
        for (exit, span) in self.exits_since(mark) {
            let exit = located(&exit, span);
            variables.push(emit!(span=> #mode.thread_exit(&mut #exit)));
        }
        self.frame().jumps[mark.jumps..].iter_mut().for_each(|jump| jump.modes.push(mode.clone()));
        let borrows = located(&self.fresh("held"), span);
        let prints = self.events[mark.events..].iter().filter_map(|event| match event {
            Event::Print(span) => Some(emit!(*span=> #mode.prints();)),
            Event::Mention(_) => None,
        });
        Threading {
            variables: quote!(&mut [#(#variables),*]),
            hold: quote!(#(#prints)* let #borrows = #mode.hold((#(#held,)*));),
            release: quote!(#Support::release(#borrows);),
        }
    }
}

/// The same variable, to be blamed at `span`.
pub(super) fn located(name: &Ident, span: Span) -> Ident {
    Ident::new(&name.to_string(), name.span().located_at(span))
}
