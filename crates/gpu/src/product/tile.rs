//! The kernel of a product: where one block's tile lies, and its stores.
//!
//! Nothing is padded: a tile at an edge repeats elements that exist, and stores only its own.

use super::{Version, fold::Folder, shape::Shape, slab::Slabs};
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::Special;
use warpfold_kernel::{Val, Variables};
use warpfold_lower::{Job, Product};

/// Roughly the most operations that a loop is unrolled to.
pub(super) const UNROLLED_COST: usize = 2048;

pub(super) struct Tile<'j, 'h, 'k> {
    pub job: &'j Job<'h, 'k>,
    pub product: &'j Product<'h>,
    pub shape: Shape,
    /// The first index that this block stores, and the first that it computes.
    owned: Vec<Val<'k>>,
    origin: Vec<Val<'k>>,
    /// The thread's first row and column within the tile, as `u32`s.
    pub first: [Val<'k>; 2],
}

/// Something for each element of each row that a thread holds.
pub(super) type Rows<T> = Vec<Vec<T>>;

pub(super) fn multiply<'h>(task: &Task, version: &Version<'_, 'h>, job: &Job<'h, '_>, is_aligned: bool) {
    let (k, &Version { product, mut shape, ref cells, ref parts }) = (job.k, version);
    if shape.is_shallow && !is_aligned {
        // Stores are most of the work, so neighbouring lanes make neighbouring ones.
        shape.group[1] = 1;
    }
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
    let folder = Folder { tile: &tile, slabs };
    let totals = match shape.is_shallow {
        true => folder.fold_one_slab(job.scalar(product.len)),
        false => folder.fold(parts.places(job, part)),
    };
    product.spread(&totals.iter().flatten().collect::<Vec<_>>(), shape.each[1]);
    let keep =
        |pack: Vec<(_, Vec<_>)>| pack.into_iter().for_each(|(index, total)| parts.keep(job, part, index, &total));
    let pack = if is_aligned { shape.group[1] } else { 1 };
    k.branch(
        k.constant(!shape.is_shallow) & parts.are_several(job),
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
    pub fn along(&self, side: usize, at: Val<'k>) -> Val<'k> {
        self.origin[self.product.factors[side].axis] + at.cast(I64)
    }

    /// The nearest that exists.
    pub fn within(&self, side: usize, at: Val<'k>) -> Val<'k> {
        if self.shape.may_stick_out { at.min(self.job.scalar(self.product.sides[side]) - 1) } else { at }
    }

    fn is_own(&self, side: usize, at: Val<'k>) -> Val<'k> {
        match self.shape.may_stick_out {
            true => at.lt(self.job.scalar(self.product.sides[side])),
            false => at.ge(self.owned[self.product.factors[side].axis]),
        }
    }

    pub fn index(&self, at: [Val<'k>; 2]) -> Vec<Val<'k>> {
        let mut index = self.origin.clone();
        self.product.factors.iter().zip(at).for_each(|(factor, at)| index[factor.axis] = at);
        index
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
