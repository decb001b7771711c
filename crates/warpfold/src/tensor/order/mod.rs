//! Sorting, searching and selecting by order.

mod extremes;
mod key;
mod merge;
mod search;
mod sort;
mod top;

pub use key::{Columns, SortKey};

use crate::trace::Site;
use crate::{Element, Val, Vector};

/// How many times a number that is not negative can be halved before nothing is left.
fn bit_length(number: Val<i64>) -> Val<i64> {
    (i64::BITS - number.leading_zeros()).cast()
}

impl<T: Element> Vector<T> {
    /// The first `len` elements, which there must be.
    fn head(self, site: Site, len: Val<i64>) -> Self {
        Self::from_fn(site, [len], |index| self.read(site, index))
    }
}
