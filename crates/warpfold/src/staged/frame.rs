//! One call of a staged function or closure: where it began tells what its panics and its closures may do.

use super::Like;
use crate::message::{Message, check};
use crate::trace::{Depth, Id, Site};
use crate::{Val, Value, val};

#[derive(Clone, Copy)]
pub struct Frame(Depth);

impl Frame {
    pub fn enter() -> Self {
        Self(Depth::now())
    }

    /// `assert!`: Rust's own, unless it depends on a staged value or stands under a staged condition.
    #[track_caller]
    pub fn assert(self, holds: Val<bool>, message: impl FnOnce() -> Message) {
        match holds.known() {
            Some(true) => {}
            Some(false) if Depth::now().blocks == self.0.blocks => panic!("{}", message().while_tracing()),
            _ => check(holds, message()),
        }
    }

    #[track_caller]
    pub fn panic(self, message: impl FnOnce() -> Message) {
        self.assert(val(false), message);
    }

    /// For the end of a closure that may have changed the variable `name`. Only a staged one has contents to compare.
    pub fn forbid_change(site: Site, name: &str, is_lent: bool, [before, after]: [Option<Vec<Id>>; 2]) {
        let (verb, way_out) = match before {
            None if is_lent => ("may change", "if it only reads it, declare it with `#[host]`"),
            _ if before != after => ("changes", "give the value as its result, or use `for` or `if`"),
            _ => return,
        };
        let reason = format!(
            "{verb} `{name}`, which is declared outside it; it is traced once and runs for many elements, or for none, \
             so {way_out}"
        );
        site.record(|trace| trace.refuse(reason));
    }

    /// Whether a closure of this frame has been called by an operation, such as `map`, rather than by plain Rust.
    pub fn is_in_operation(self) -> bool {
        Depth::now().closures > self.0.closures
    }
}

impl<V: Value> Like<V> {
    pub fn contents(self, site: Site, variable: &V) -> Option<Vec<Id>> {
        Some(site.record(|trace| trace.peek(*variable)))
    }
}

pub trait HostContents<T: ?Sized>: Sized {
    fn contents(self, _: Site, _: &T) -> Option<Vec<Id>> {
        None
    }
}

impl<T: ?Sized> HostContents<T> for Like<T> {}

/// Calls the body of a `stage!` closure. Being `Fn`, it cannot change the variables outside, which the macro cannot see.
pub fn sealed<A, R>(arguments: A, body: impl Fn(A) -> R) -> R {
    body(arguments)
}

/// For a place that needs a value, when every path to it panics.
#[track_caller]
pub fn no_value() -> ! {
    panic!("every path through this staged code panics")
}
