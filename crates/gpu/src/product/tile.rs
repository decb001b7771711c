//! The kernel of a product: one block's tile, from its first slab to its stores.
//!
//! Nothing is padded. A tile at an edge repeats elements that exist, and stores only its own. The last slab ends where
//! the fold does, and its places that the slab before had too are skipped.

use super::{Version, shape::Shape, slab::Slabs};
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Scope, Special};
use warpfold_kernel::{Val, Variables};
use warpfold_lower::{Job, Pair, Product};

/// Roughly the most operations that a loop is unrolled to.
const UNROLLED_COST: usize = 2048;

struct Tile<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    product: &'j Product<'h>,
    shape: Shape,
    /// The first index that this block stores, and the first that it computes.
    owned: Vec<Val<'k>>,
    origin: Vec<Val<'k>>,
    /// The thread's first row and column within the tile, as `u32`s.
    first: [Val<'k>; 2],
}

/// Something for each element of each row that a thread holds.
type Rows<T> = Vec<Vec<T>>;

pub(super) fn multiply<'h>(task: &Task, version: &Version<'_, 'h>, job: &Job<'h, '_>, is_aligned: bool) {
    let (k, &Version { product, shape, ref cells, ref parts }) = (job.k, version);
    product.assume(job);
    let (part, number) = job.divisor(cells.count).div_rem(k.special(Special::Block, I64));
    let tile = Tile::new(job, product, shape, cells.origin(job, number));
    let slabs = [0, 1].map(|side| {
        Slabs::new(task, job, product, (shape, side), is_aligned, |at, further| {
            let mut index = tile.origin.clone();
            index[product.factors[side].axis] = tile.within(side, tile.along(side, at) + further);
            index
        })
    });
    let totals = tile.fold(&slabs, parts.places(job, part));
    let keep =
        |pack: Vec<(_, Vec<_>)>| pack.into_iter().for_each(|(index, total)| parts.keep(job, part, index, &total));
    let pack = if is_aligned { shape.group[1] } else { 1 };
    k.branch(
        parts.are_several(job),
        || tile.each_total(&totals, pack, UNROLLED_COST, keep),
        || tile.each_total(&totals, pack, 8 + product.finishing_cost(), |pack| product.finish(job, pack)),
    );
}

impl<'j, 'h, 'k> Tile<'j, 'h, 'k> {
    fn new(job: &'j Job<'h, 'k>, product: &'j Product<'h>, shape: Shape, owned: Vec<Val<'k>>) -> Self {
        let mut origin = owned.clone();
        for (side, factor) in product.factors.iter().enumerate().filter(|_| !shape.may_stick_out) {
            origin[factor.axis] = owned[factor.axis].min(job.scalar(product.sides[side]) - shape.side(side));
        }
        Self { job, product, shape, owned, origin, first: [0, 1].map(|side| shape.first(Thread::new(job.k), side)) }
    }

    /// The index on one side's axis that lies so far into the tile.
    fn along(&self, side: usize, at: Val<'k>) -> Val<'k> {
        self.origin[self.product.factors[side].axis] + at.cast(I64)
    }

    /// The nearest that exists.
    fn within(&self, side: usize, at: Val<'k>) -> Val<'k> {
        if self.shape.may_stick_out { at.min(self.job.scalar(self.product.sides[side]) - 1) } else { at }
    }

    fn is_own(&self, side: usize, at: Val<'k>) -> Val<'k> {
        match self.shape.may_stick_out {
            true => at.lt(self.job.scalar(self.product.sides[side])),
            false => at.ge(self.owned[self.product.factors[side].axis]),
        }
    }

    fn index(&self, at: [Val<'k>; 2]) -> Vec<Val<'k>> {
        let mut index = self.origin.clone();
        self.product.factors.iter().zip(at).for_each(|(factor, at)| index[factor.axis] = at);
        index
    }

    /// The totals of the pairs at `start..end`, which are at least a slab.
    fn fold(&self, slabs: &[Slabs<'_, 'h, 'k>; 2], [start, end]: [Val<'k>; 2]) -> Rows<Variables<'k>> {
        let (&Self { job, product, shape, .. }, k) = (self, self.job.k);
        let fill = |buffer: Val<'k>, first: Val<'k>, meanwhile: &dyn Fn()| {
            let fetched = slabs.each_ref().map(|slabs| slabs.fetch(buffer, first));
            meanwhile();
            slabs.iter().zip(&fetched).for_each(|(slabs, fetched)| slabs.complete(buffer, fetched));
            k.await_copies();
            k.barrier(Scope::Block);
        };
        let (zero, depth, neutral) = (k.int(U32, 0), k.int(U32, shape.depth as u64), product.neutral(job));
        fill(zero, start, &|| ());
        let blank = neutral.clone().unwrap_or_else(|| k.zeros(&product.total_types()));
        let row = |_| (0..shape.each[1]).map(|_| k.variables(&blank)).collect();
        let totals: Rows<_> = (0..shape.each[0]).map(row).collect();
        if neutral.is_none() {
            self.each_pair(slabs, [zero, zero, start], &totals, |pair, _| product.begin(job, pair, k.constant(true)));
        }
        let (buffer, last) = (k.variables(&[zero]), end - shape.depth);
        let advance = |step: Val<'k>, first: Val<'k>| {
            self.each_pair(slabs, [buffer.get()[0], step, first], &totals, |pair, total| {
                product.advance(job, pair, total)
            })
        };
        let unroll = (UNROLLED_COST / (shape.each[0] * shape.each[1] * product.cost())).clamp(1, shape.depth);
        k.for_unrolled(start, last + 1, shape.depth, 1, |first| {
            let other = buffer.get()[0] ^ 1;
            fill(other, (first + shape.depth).min(last), &|| {
                k.for_unrolled(0, depth, 1, 1 << unroll.ilog2(), |step| {
                    k.when(k.constant(neutral.is_some()) | step.gt(0) | first.gt(start), || advance(step, first));
                });
            });
            buffer.set(&[other]);
        });
        let left = ((end - start) & (shape.depth - 1)).cast(U32);
        k.for_unrolled(depth - left, depth, 1, 1, |step| advance(step, last));
        product.spread(&totals.iter().flatten().collect::<Vec<_>>(), shape.each[1]);
        totals
    }

    /// Gives each total what `update` makes of it and its pair, at one step of the slab that starts at `first`.
    fn each_pair(
        &self,
        slabs: &[Slabs<'_, 'h, 'k>; 2],
        [buffer, step, first]: [Val<'k>; 3],
        totals: &Rows<Variables<'k>>,
        update: impl Fn(&Pair<'_, 'k>, &[Val<'k>]) -> Vec<Val<'k>>,
    ) {
        let (shape, place) = (self.shape, first + step.cast(I64));
        let [left, right] = [0, 1].map(|side| {
            let starts = (0..shape.each[side]).step_by(shape.group[side]);
            let group = |number| {
                slabs[side].read(
                    buffer,
                    step,
                    self.first[side].cast(I64) + shape.offset(side, number),
                    shape.group[side],
                )
            };
            let at = |number| self.within(side, self.along(side, self.first[side]) + shape.offset(side, number));
            starts.flat_map(group).enumerate().map(|(number, operand)| (at(number), operand)).collect::<Vec<_>>()
        });
        for (row, (down, left)) in left.iter().enumerate() {
            // Going back and forth, each pair shares an operand with the one before, which spares a read of a register.
            for column in (0..right.len()).map(|number| if row % 2 == 0 { number } else { right.len() - 1 - number }) {
                let ((across, right), total) = (&right[column], &totals[row][column]);
                let pair = Pair { index: &self.index([*down, *across]), place, operands: [left, right] };
                total.set(&update(&pair, &total.get()));
            }
        }
    }

    /// Shows `visit` the block's own elements, `pack` at a time, each as its index and its total. One takes it `cost`.
    fn each_total(
        &self,
        totals: &Rows<Variables<'k>>,
        pack: usize,
        cost: usize,
        visit: impl Fn(Vec<(Vec<Val<'k>>, Vec<Val<'k>>)>),
    ) {
        let (k, shape, [rows, columns]) = (self.job.k, self.shape, self.shape.each);
        let unroll = if rows * columns * cost <= UNROLLED_COST { rows } else { 1 };
        k.for_unrolled(0, k.int(U32, rows as u64), 1, unroll as u32, |row| {
            let down = self.along(0, self.first[0] + row / shape.group[0] * shape.stride(0) + row % shape.group[0]);
            for first in (0..columns).step_by(pack) {
                let across = self.along(1, self.first[1]) + shape.offset(1, first);
                let element = |offset: usize| (self.index([down, across + offset]), totals[0][first + offset].get());
                k.when(self.is_own(0, down) & self.is_own(1, across), || visit((0..pack).map(element).collect()));
            }
            // Registers have no addresses, so the rows move up instead.
            for (upper, lower) in totals.iter().zip(&totals[1..]) {
                upper.iter().zip(lower).for_each(|(upper, lower)| upper.set(&lower.get()));
            }
        });
    }
}
