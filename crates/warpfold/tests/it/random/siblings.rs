//! Random operations that read one array side by side, or what a filter keeps of it.

use super::{Generator, Numbers, last_odd};
use warpfold::prelude::*;

impl Generator {
    fn perhaps_mapped(&mut self, xs: Numbers) -> Numbers {
        match self.choose(6) {
            0 => xs.map(|x| self.element(&[x])),
            1 => xs * 3 + self.scalar(),
            2 => xs.filter(|x| (x & 3).ne(self.small())),
            _ => xs,
        }
    }

    pub(super) fn total(&mut self, xs: Numbers) -> Val<i64> {
        let xs = self.perhaps_mapped(xs);
        match self.choose(12) {
            0 => [Numbers::max, Numbers::argmin, |xs: Numbers| xs.reduce1(last_odd)][self.choose(3)](xs),
            1 | 2 => xs.reduce(self.scalar(), last_odd),
            3 | 4 => xs.reduce_commutative(self.scalar(), |a, b| a + b + a * b),
            5 => xs.len(),
            _ => xs.sum(),
        }
    }

    fn sibling(&mut self, xs: Numbers) -> Numbers {
        let xs = self.perhaps_mapped(xs);
        match self.choose(8) {
            0 => xs.scan(last_odd),
            1 => xs.scan(|a, b| a + b) - xs,
            2 => xs.scan_exclusive(self.scalar(), |a, b| a + b).0,
            3 => xs.map(|x| x & 3).histogram(4),
            4 => xs.enumerate().map(|(i, x)| x - i),
            5 => [xs.windows(2).rows().sum(), xs.windows(2).rows().max()][self.choose(2)],
            _ => self.perhaps_mapped(xs),
        }
    }

    /// All that a few siblings give, end to end.
    pub(super) fn siblings(&mut self, xs: Numbers) -> Numbers {
        let xs = if self.choose(3) == 0 { xs.filter(|x| (x & 1).eq(0)) } else { self.perhaps_mapped(xs) };
        let (mut arrays, mut totals) = (Vec::new(), val(0));
        for _ in 0..=self.choose(4) {
            if self.choose(2) == 0 {
                arrays.push(self.sibling(xs));
            } else {
                let total = self.total(xs);
                self.scalars.push(total);
                totals = totals * 3 + total;
            }
        }
        // A branch needs the arrays whole, as the results of a program are.
        let is_whole = self.scalars[0].ge(0);
        arrays.into_iter().fold(Vector::fill(1, totals), |all, ys| all.concat(cond(is_whole, || ys, || all)))
    }
}
