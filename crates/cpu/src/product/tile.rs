//! A register tile: the totals of a few rows of a few vectors, while they take in one slab.

use super::piece::{Block, Piece};
use warpfold_ir::ScalarType::{I64, U64};
use warpfold_ir::kernel::Special;
use warpfold_kernel::{Val, Variables};
use warpfold_lower::Pair;

struct Tile<'t, 'h, 'k> {
    piece: &'t Piece<'t, 'h, 'k>,
    block: &'t Block<'k>,
    /// Its first row and column within the block.
    corner: [Val<'k>; 2],
    /// How far from those each of its rows lies, and each of its vectors.
    offsets: [Vec<Val<'k>>; 2],
    /// Row by row, each with its row and its columns within the block.
    totals: Vec<([Val<'k>; 2], Variables<'k>)>,
}

/// Takes the block's slab into the totals of the tile at `corner`.
pub(super) fn multiply<'k>(piece: &Piece<'_, '_, 'k>, block: &Block<'k>, corner: [Val<'k>; 2]) {
    let (k, job, cut, product) = (piece.walker.k, piece.walker.job, piece.cut, piece.cut.product);
    let tile = Tile::new(piece, block, corner, cut.each[0]);
    let exists = |[row, column]: [Val<'k>; 2]| row.lt(block.rows) & column.lt(piece.sides[1]);
    let begin = || tile.take(block.steps.like(0), |pair, at, _| product.begin(job, pair, exists(at)));
    k.branch(block.is_fresh, begin, || tile.load());
    let (from, unroll) = (block.is_fresh.cast(I64), if product.cost() <= 2 { 4 } else { 1 });
    k.for_unrolled(from, block.steps, 1, unroll, |step| {
        tile.take(step, |pair, _, total| product.hasten(job, pair, total, cut.has_fma));
    });
    product.spread(&tile.totals.iter().map(|total| &total.1).collect::<Vec<_>>(), cut.each[1]);
    tile.store();
    // Going again a row at a time, by way of memory, leaves all the registers to the loop above.
    k.when(tile.is_in_doubt(), || {
        k.for_unrolled(corner[0], corner[0] + cut.each[0], 1, 1, |row| {
            let row = Tile::new(piece, block, [row, corner[1]], 1);
            row.load();
            k.for_unrolled(from, row.is_in_doubt().select(block.steps, 0), 1, 1, |step| {
                row.take(step, |pair, _, total| product.advance(job, pair, total));
            });
            row.store();
        });
    });
}

impl<'t, 'h, 'k> Tile<'t, 'h, 'k> {
    fn new(piece: &'t Piece<'t, 'h, 'k>, block: &'t Block<'k>, corner: [Val<'k>; 2], rows: usize) -> Self {
        let (k, lanes) = (piece.walker.k, piece.walker.lanes);
        let (lane, blank) = (k.special(Special::Thread, I64), k.zeros(&piece.cut.product.total_types()));
        let down: Vec<_> = (0..rows).map(|row| lane.like(row)).collect();
        let across: Vec<_> = (0..piece.cut.each[1]).map(|vector| lane + vector * lanes).collect();
        let places =
            down.iter().flat_map(|&down| across.iter().map(move |&across| [corner[0] + down, corner[1] + across]));
        let totals = places.map(|at| (at, k.variables(&blank))).collect();
        Self { piece, block, corner, offsets: [down, across], totals }
    }

    fn load(&self) {
        self.totals.iter().for_each(|(at, total)| total.set(&self.piece.total(self.block, *at)));
    }

    fn store(&self) {
        self.totals.iter().for_each(|(at, total)| self.piece.set_total(self.block, *at, &total.get()));
    }

    /// Gives each total what `update` makes of its pair at one step of the slab, of where it lies, and of itself.
    fn take(&self, step: Val<'k>, update: impl Fn(&Pair<'_, 'k>, [Val<'k>; 2], &[Val<'k>]) -> Vec<Val<'k>>) {
        let (operands, place) = (&self.piece.operands, self.block.first + step);
        let [left, right] = [0, 1].map(|side| operands[side].slot(self.corner[side], step));
        let right: Vec<_> = self.offsets[1].iter().map(|&across| operands[1].read(right, across)).collect();
        for (&down, totals) in self.offsets[0].iter().zip(self.totals.chunks(right.len())) {
            let left = operands[0].read(left, down);
            for (right, (at, total)) in right.iter().zip(totals) {
                let index = &self.piece.moved(&self.block.origin, *at);
                total.set(&update(&Pair { index, place, operands: [&left, right] }, *at, &total.get()));
            }
        }
    }

    /// The same in all lanes.
    fn is_in_doubt(&self) -> Val<'k> {
        let (job, product) = (self.piece.walker.job, self.piece.cut.product);
        let doubts = self.totals.iter().map(|(_, total)| product.is_in_doubt(job, &total.get()));
        let doubt = doubts.fold(job.k.constant(false), |any, more| any | more);
        if doubt.as_constant().is_some() { doubt } else { job.k.ballot(doubt, U64).ne(0) }
    }
}
