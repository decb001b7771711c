//! What every sort needs: which values travel, where they lie between passes, and the sort of one lane.
//!
//! A radix sort takes its keys a byte at a time, from the least significant. It runs the nest's body only once, so that
//! counting and placing cannot disagree about a key, even where a float's NaN bits differ from kernel to kernel.

mod alone;
mod columns;
mod records;
mod survey;

pub use columns::Columns;
pub use records::{DIGITS, Records};
pub use survey::Survey;
