//! One thread's piece of a product: a band of rows in a strip of columns, over one part of the fold.

use super::{Cut, pack::Packed, tile};
use crate::walk::{Span, Walker};
use warpfold_ir::kernel::Length;
use warpfold_kernel::{Array, Val};

pub(super) struct Piece<'w, 'h, 'k> {
    pub cut: &'w Cut<'w, 'h>,
    pub walker: &'w Walker<'w, 'h, 'k>,
    part: Val<'k>,
    origin: Vec<Val<'k>>,
    /// How many rows and columns it has.
    pub sides: [Val<'k>; 2],
    pub operands: [Packed<'w, 'h, 'k>; 2],
    /// The fields of the running totals, in rows of `pitch`.
    totals: Vec<Array<'k>>,
    pitch: usize,
}

/// A block of rows, with the slab that is packed for it.
pub(super) struct Block<'k> {
    pub origin: Vec<Val<'k>>,
    pub rows: Val<'k>,
    /// Where its totals start.
    slot: Val<'k>,
    pub first: Val<'k>,
    pub steps: Val<'k>,
    /// Whether it has no totals yet.
    pub is_fresh: Val<'k>,
}

impl<'w, 'h, 'k> Piece<'w, 'h, 'k> {
    pub fn new(cut: &'w Cut<'w, 'h>, walker: &'w Walker<'w, 'h, 'k>, number: Val<'k>) -> Self {
        let (job, product, [down, across]) =
            (walker.job, cut.product, cut.product.factors.each_ref().map(|factor| factor.axis));
        let (rest, strip) = job.divisor(cut.strips.count).div_rem(number);
        let ((band, part), height) = (job.divisor(cut.parts.count).div_rem(rest), job.scalar(cut.height));
        let mut origin = cut.strips.origin(job, strip);
        origin[down] = band * height;
        let sides = [(job.scalar(product.sides[0]) - origin[down]).min(height), cut.strips.len(job, &origin, across)];
        let columns = cut.each[1] * walker.lanes;
        let operands = [
            Packed::new(walker, product, 0, [cut.block, cut.depth], 1),
            Packed::new(walker, product, 1, [cut.width, cut.depth], columns),
        ];
        let pitch = cut.width.next_multiple_of(columns) + 16;
        let room = Length::Fixed((cut.blocks * cut.block * pitch) as u32);
        let totals = product.total_types().into_iter().map(|ty| walker.k.shared(ty, room)).collect();
        Self { cut, walker, part, origin, sides, operands, totals, pitch }
    }

    pub fn multiply(&self) {
        let (&Self { cut, walker, .. }, k) = (self, self.walker.k);
        let ([start, end], [rows, columns]) =
            (cut.parts.places(walker.job, self.part), [cut.each[0], cut.each[1] * walker.lanes]);
        k.for_loop(start, end, cut.depth, |first| {
            let (steps, is_last) = ((end - first).min(cut.depth), (end - first).le(cut.depth));
            self.operands[1].fill(&self.origin, self.sides[1], columns, [first, steps]);
            k.for_loop(0, self.sides[0], cut.block, |top| {
                let is_fresh = first.eq(start);
                let block = Block {
                    origin: self.moved(&self.origin, [top, top.like(0)]),
                    rows: (self.sides[0] - top).min(cut.block),
                    // Totals that no later slab needs stay in the cache, in the place of the first block's.
                    slot: (!(is_fresh & is_last)).select(top * self.pitch, 0),
                    first,
                    steps,
                    is_fresh,
                };
                self.operands[0].fill(&block.origin, block.rows, rows, [first, steps]);
                k.for_loop(0, self.sides[1], columns, |column| {
                    k.for_loop(0, block.rows, rows, |row| tile::multiply(self, &block, [row, column]));
                });
                k.when(is_last, || self.deliver(&block));
            });
        });
    }

    pub fn moved(&self, index: &[Val<'k>], by: [Val<'k>; 2]) -> Vec<Val<'k>> {
        let mut index = index.to_vec();
        self.cut.product.factors.iter().zip(by).for_each(|(factor, by)| index[factor.axis] = index[factor.axis] + by);
        index
    }

    /// The running total at a row and a column of the block.
    pub fn total(&self, block: &Block<'k>, [row, column]: [Val<'k>; 2]) -> Vec<Val<'k>> {
        self.totals.iter().map(|field| field.load(block.slot + row * self.pitch + column)).collect()
    }

    pub fn set_total(&self, block: &Block<'k>, [row, column]: [Val<'k>; 2], total: &[Val<'k>]) {
        let slot = block.slot + row * self.pitch + column;
        self.totals.iter().zip(total).for_each(|(field, &value)| field.store(slot, value));
    }

    /// Finishes the block's elements, or keeps their totals if there are other parts.
    fn deliver(&self, block: &Block<'k>) {
        let (&Walker { job, k, .. }, Cut { product, parts, .. }) = (self.walker, self.cut);
        k.for_loop(0, block.rows, 1, |row| {
            self.walker.positions(Span { start: row.like(0), end: self.sides[1] }, |column| {
                let (index, total) = (self.moved(&block.origin, [row, column]), self.total(block, [row, column]));
                let finish = || product.finish(job, vec![(index.clone(), total.clone())]);
                k.branch(parts.are_several(job), || parts.keep(job, self.part, index.clone(), &total), finish);
            });
        });
    }
}
