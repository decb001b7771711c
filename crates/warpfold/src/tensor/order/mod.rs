//! Sorting, searching and selecting by order.

mod extremes;
mod key;
mod search;
mod sort;
mod top;

pub use key::SortKey;
