//! Sorts by a comparison: a loop of passes, each of which merges neighbouring runs into ones twice as long.
//!
//! A pass is shared out by results. Each lane searches for how many of the results before its share come from the left
//! run, and merges on from there. Every index stays within the two runs, whatever the comparison answers.

use super::bit_length;
use super::search::bisect;
use crate::control::counted;
use crate::tensor::stack::{assemble, stack_parts};
use crate::trace::Site;
use crate::{Element, Exp, Matrix, Val, Vector};

/// How many results a lane merges for each search.
const SHARE: i64 = 16;

impl<T: Element> Vector<T> {
    /// The elements in the order in which `is_less(a, b)` says that `a` comes strictly before `b`. It is stable.
    ///
    /// It is a merge sort, much slower than [`sort_by_key`](Self::sort_by_key); inside another operation's
    /// closure it compares every pair. `is_less` is traced twice, and may be given one element on both sides. If it is
    /// no strict weak order, as `lt` is not among NaNs, the result may repeat some elements and leave others out.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let fractions = Device::auto()?.compile(|xs: Vector<(i32, i32)>| {
    ///     xs.sort_by(|(a, b), (c, d)| (a * d).lt(c * b))
    /// })?;
    /// assert_eq!(fractions.run(&[(2, 4), (2, 3), (1, 2), (1, 3)])?.to_vec()?, [(1, 3), (2, 4), (1, 2), (2, 3)]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by(self, is_less: impl Fn(Exp<T>, Exp<T>) -> Val<bool>) -> Self {
        let (site, len) = (Site::here("sort_by"), self.len());
        if site.record(|trace| trace.nests > 0) {
            // There, no loop can pass an array on.
            return self
                .sort_at(site, |element| self.map_at::<i64>(site, |other| is_less(other, element).cast()).sum());
        }
        let passes = bit_length((len - 1).max(0));
        let padded = counted(site, site.flatten(passes)[0], self, |pass, runs| {
            runs.merge_runs(site, len, 1 << site.assemble::<Val<i64>>(&[pass]), &is_less)
        });
        padded.head(site, len)
    }

    /// Merges the sorted runs of `width` among the first `len` elements. The result is padded to whole shares.
    fn merge_runs(
        self,
        site: Site,
        len: Val<i64>,
        width: Val<i64>,
        is_less: impl Fn(Exp<T>, Exp<T>) -> Val<bool>,
    ) -> Self {
        let share = (2 * width).min(SHARE);
        let shares = stack_parts::<Self, 1>(site, &site.flatten(len.div_ceil(share)), |number| {
            let first = site.assemble::<Val<i64>>(number) * share;
            let start = first & -(2 * width);
            let [middle, end] = [start + width, start + 2 * width].map(|bound| bound.min(len));
            let at = |position: Val<i64>| self.read(site, [position.min(end - 1)]);
            // Each result takes one element, so the place in one run tells the place in the other.
            let right_of = |left: Val<i64>, position: Val<i64>| middle + position - left;

            let (lowest, highest) = ((first - (end - middle)).max(start), first.min(middle));
            let is_taken = |left| !is_less(at(right_of(left, first) - 1), at(left));
            let left = lowest + bisect(site, highest - lowest, |offset| is_taken(lowest + offset));

            let positions = Vector::<i64>::from_fn(site, [share], |[offset]| first + offset);
            let (_, merged) = positions.fold_map(left, |left, position| {
                let right = right_of(left, position);
                let takes_right = left.ge(middle) | (right.lt(end) & is_less(at(right), at(left)));
                // A CPU's compiler would turn a `select` into a branch, which is mispredicted half the time.
                let takes_left = (!takes_right).cast::<i64>();
                (left + takes_left, at(right + ((left - right) & -takes_left)))
            });
            merged
        });
        assemble::<Matrix<T>>(site, &shares).flatten()
    }
}
