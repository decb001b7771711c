//! Folds a tile's pairs, slab after slab.
//!
//! Nothing is padded: the last slab ends where the fold does, and its places that the slab before had too are skipped.

use super::slab::Slabs;
use super::tile::{Rows, Tile, UNROLLED_COST};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::Scope;
use warpfold_kernel::{Val, Variables};
use warpfold_lower::Pair;

pub(super) struct Folder<'j, 'h, 'k> {
    pub tile: &'j Tile<'j, 'h, 'k>,
    pub slabs: [Slabs<'j, 'h, 'k>; 2],
}

impl<'k> Folder<'_, '_, 'k> {
    /// Fills `buffer` with the slab whose steps are at `place`, for all threads to read afterwards.
    fn fill(&self, buffer: Val<'k>, place: &dyn Fn(Val<'k>) -> Val<'k>, meanwhile: impl FnOnce()) {
        let fetched = self.slabs.each_ref().map(|slabs| slabs.fetch(buffer, place));
        meanwhile();
        self.slabs.iter().zip(&fetched).for_each(|(slabs, fetched)| slabs.complete(buffer, fetched));
        self.tile.job.k.await_copies();
        self.tile.job.k.barrier(Scope::Block);
    }

    /// The totals of the first pairs of the first buffer, which are at `start`; or `neutral` ones, of no pairs.
    fn begin(&self, start: Val<'k>, neutral: Option<Vec<Val<'k>>>) -> Rows<Variables<'k>> {
        let (&Tile { job, product, shape, .. }, k) = (self.tile, self.tile.job.k);
        let (zero, blank) = (k.int(U32, 0), neutral.clone().unwrap_or_else(|| k.zeros(&product.total_types())));
        let row = |_| (0..shape.each[1]).map(|_| k.variables(&blank)).collect();
        let totals: Rows<_> = (0..shape.each[0]).map(row).collect();
        if neutral.is_none() {
            self.each_pair([zero, zero, start], &totals, |pair, _| product.begin(job, pair, k.constant(true)));
        }
        totals
    }

    fn advance(&self, at: [Val<'k>; 3], totals: &Rows<Variables<'k>>) {
        self.each_pair(at, totals, |pair, total| self.tile.product.advance(self.tile.job, pair, total));
    }

    /// The totals of `len` pairs, which are less than a slab.
    pub fn fold_one_slab(&self, len: Val<'k>) -> Rows<Variables<'k>> {
        let (k, buffer, start) = (self.tile.job.k, self.tile.job.k.int(U32, 0), len.like(0));
        self.fill(buffer, &|step| step.min(len - 1), || ());
        let totals = self.begin(start, None);
        k.for_unrolled(1, len.cast(U32), 1, 1, |step| self.advance([buffer, step, start], &totals));
        totals
    }

    /// The totals of the pairs at `start..end`, which are at least a slab.
    pub fn fold(&self, [start, end]: [Val<'k>; 2]) -> Rows<Variables<'k>> {
        let (&Tile { job, product, shape, .. }, k) = (self.tile, self.tile.job.k);
        let (zero, depth, neutral) = (k.int(U32, 0), k.int(U32, shape.depth as u64), product.neutral(job));
        self.fill(zero, &|step| start + step, || ());
        let (has_begun, totals) = (k.constant(neutral.is_none()), self.begin(start, neutral));
        let (buffer, last) = (k.variables(&[zero]), end - shape.depth);
        let advance = |step: Val<'k>, first: Val<'k>| self.advance([buffer.get()[0], step, first], &totals);
        let unroll = (UNROLLED_COST / (shape.each[0] * shape.each[1] * product.cost())).clamp(1, shape.depth);
        k.for_unrolled(start, last + 1, shape.depth, 1, |first| {
            let (other, next) = (buffer.get()[0] ^ 1, (first + shape.depth).min(last));
            let multiply = || {
                k.for_unrolled(0, depth, 1, 1 << unroll.ilog2(), |step| {
                    k.when(!has_begun | step.gt(0) | first.gt(start), || advance(step, first));
                });
            };
            self.fill(other, &|step| next + step, multiply);
            buffer.set(&[other]);
        });
        let left = ((end - start) & (shape.depth - 1)).cast(U32);
        k.for_unrolled(depth - left, depth, 1, 1, |step| advance(step, last));
        totals
    }

    /// Gives each total what `update` makes of it and its pair, at one step of the slab that starts at `first`.
    fn each_pair(
        &self,
        [buffer, step, first]: [Val<'k>; 3],
        totals: &Rows<Variables<'k>>,
        update: impl Fn(&Pair<'_, 'k>, &[Val<'k>]) -> Vec<Val<'k>>,
    ) {
        let (shape, place) = (self.tile.shape, first + step.cast(I64));
        let [left, right] = [0, 1].map(|side| {
            let (tile, group) = (self.tile, shape.group[side]);
            let slot = |number| tile.first[side].cast(I64) + shape.offset(side, number);
            let starts = (0..shape.each[side]).step_by(group);
            let operands = starts.flat_map(|number| self.slabs[side].read(buffer, step, slot(number), group));
            let at = |number| tile.within(side, tile.along(side, tile.first[side]) + shape.offset(side, number));
            operands.enumerate().map(|(number, operand)| (at(number), operand)).collect::<Vec<_>>()
        });
        for (row, (down, left)) in left.iter().enumerate() {
            // Going back and forth, each pair shares an operand with the one before, which spares a read of a register.
            for column in (0..right.len()).map(|number| if row % 2 == 0 { number } else { right.len() - 1 - number }) {
                let ((across, right), total) = (&right[column], &totals[row][column]);
                let pair = Pair { index: &self.tile.index([*down, *across]), place, operands: [left, right] };
                total.set(&update(&pair, &total.get()));
            }
        }
    }
}
