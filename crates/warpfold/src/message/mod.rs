//! Messages that show staged values, and the assertions that report them.
//!
//! Rust's formatter writes a message while tracing. Each staged value that it meets adds a hole to the draft instead
//! of text, with the options in force there. So host values, and whatever holds staged ones, print as they always do.

mod print;
mod shown;

pub use print::print;
pub use shown::{FromHost, Shown, debug};

use crate::Val;
use crate::trace::{Id, Site};
use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use warpfold_ir::message::{MAX_SHOWN, Piece, Template};
use warpfold_ir::{Fault, FaultKind};

thread_local! {
    static DRAFT: RefCell<Option<Message>> = const { RefCell::new(None) };
}

/// A formatted text with holes for staged values.
pub struct Message {
    site: Site,
    template: Template,
    values: Vec<Id>,
    /// Why it cannot be shown, in words that follow the operation's name.
    mistake: Option<String>,
}

impl Message {
    /// Formats the host's values now, and leaves a hole for each staged one.
    #[track_caller]
    pub fn new(text: fmt::Arguments) -> Self {
        /// Puts back the draft that was under way, even if the user's `Display` panics.
        struct Restore(Option<Message>);
        impl Drop for Restore {
            fn drop(&mut self) {
                DRAFT.set(self.0.take());
            }
        }

        let empty = Self { site: Site::here("format"), template: Template::default(), values: vec![], mistake: None };
        let _outer = Restore(DRAFT.replace(Some(empty)));
        if fmt::write(&mut Writer, text).is_err() {
            refuse("has an argument whose formatting failed");
        }
        DRAFT.take().expect("the draft is still current")
    }

    /// The text, with a mark for each staged value.
    pub(crate) fn while_tracing(&self) -> String {
        self.template.0.iter().map(|piece| if let Piece::Text(text) = piece { text } else { "(staged)" }).collect()
    }

    /// The text since the last hole.
    fn text(&mut self) -> &mut String {
        if !matches!(self.template.0.last(), Some(Piece::Text(_))) {
            self.template.0.push(Piece::Text(String::new()));
        }
        let Some(Piece::Text(text)) = self.template.0.last_mut() else { unreachable!("it was just added") };
        text
    }

    /// The place of `value` among those shown.
    fn place(&mut self, value: Id) -> usize {
        let known = self.values.iter().take(MAX_SHOWN).position(|&known| known == value);
        known.unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }

    /// What `site` reports. A message that cannot be shown is the user's mistake.
    fn finish(self, site: Site) -> (Arc<Template>, Vec<Id>) {
        let too_many = (self.values.len() > MAX_SHOWN).then(|| {
            format!("shows {} staged numbers, but a message holds at most {MAX_SHOWN}; show fewer", self.values.len())
        });
        if let Some(reason) = self.mistake.or(too_many) {
            site.record(|trace| trace.refuse(reason));
        }
        (Arc::new(self.template), self.values)
    }
}

struct Writer;

impl fmt::Write for Writer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        edit(|draft| draft.text().push_str(text)).ok_or(fmt::Error)
    }
}

/// Lends the message that is being written, if there is one.
fn edit<R>(change: impl FnOnce(&mut Message) -> R) -> Option<R> {
    DRAFT.with_borrow_mut(|draft| draft.as_mut().map(change))
}

/// Keeps a reason why the message that is being written, if any, cannot be shown.
pub(crate) fn refuse(reason: &str) {
    edit(|draft| _ = draft.mistake.get_or_insert_with(|| reason.into()));
}

/// Ends the call with [`AssertionFailed`](crate::Error::AssertionFailed) unless `holds`.
/// What follows in the block runs only if it does.
#[track_caller]
pub fn check(holds: Val<bool>, message: Message) {
    let site = Site::here("assert");
    let (template, values) = message.finish(site);
    site.record(|trace| {
        let (holds, kind) = (holds.id(trace), FaultKind::Assertion(template));
        trace.builder.check(holds, Fault { kind, origin: site.origin(), values, against: Vec::new() });
    });
}
