//! Where the lines that a call prints go: to standard error, up to a limit.

use super::Line;
use crate::Scalar;
use std::cell::RefCell;

/// The most lines that one call shows.
pub const MAX_LINES: usize = 1000;

thread_local! {
    static CAPTURED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// The output of one call. When it ends, however it does, this tells how many lines were left out.
#[derive(Default)]
pub struct Log {
    shown: usize,
    dropped: u64,
}

impl Log {
    /// How many more lines it will show.
    pub fn room(&self) -> usize {
        MAX_LINES - self.shown
    }

    /// Shows `line` with the values that `read` gives, if there is room.
    pub fn print<V>(&mut self, line: &Line<V>, read: impl FnMut(&V) -> Scalar) {
        if self.room() == 0 {
            return self.skip(1);
        }
        self.shown += 1;
        let values: Vec<_> = line.values.iter().map(read).collect();
        emit(format!("[{}] {}", line.origin.at, line.template.render(&values)));
    }

    /// Counts lines that there was no room for.
    pub fn skip(&mut self, lines: u64) {
        self.dropped += lines;
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.dropped > 0 {
            emit(format!("[warpfold] a call prints at most {MAX_LINES} lines; this one dropped {}", self.dropped));
        }
    }
}

fn emit(text: String) {
    CAPTURED.with_borrow_mut(|captured| match captured {
        Some(lines) => lines.push(text),
        None => eprintln!("{text}"),
    });
}

/// For tests: gives the lines that the calls in `run` print, instead of showing them.
pub fn capture<R>(run: impl FnOnce() -> R) -> (R, Vec<String>) {
    let outer = CAPTURED.replace(Some(Vec::new()));
    let result = run();
    (result, CAPTURED.replace(outer).unwrap_or_default())
}
