//! Gives each record of a block's tile its place in the stable order of one digit.
//!
//! Each warp owns a contiguous run of the tile, which it takes 32 neighbours at a time. It first counts its digits. The
//! counts become places, by digit and then by warp. The warp then goes over its run again and hands those places out.

use crate::{Thread, sum_through};
use warpfold_ir::ScalarType::U32;
use warpfold_ir::kernel::{Length, Scope, WARP};
use warpfold_ir::{BinaryOp, UnaryOp};
use warpfold_kernel::{Array, Builder, Val};
use warpfold_lower::sort::DIGITS;

pub(super) struct Ranks<'k> {
    k: &'k Builder,
    thread: Thread<'k>,
    warps: u32,
    /// For each warp and digit: a count at first, and then the next place.
    table: Array<'k>,
}

impl<'k> Ranks<'k> {
    /// The block has a thread for each digit, or more.
    pub fn new(k: &'k Builder, thread: Thread<'k>, threads: u32) -> Self {
        let warps = threads / WARP;
        Self { k, thread, warps, table: k.shared(U32, Length::Fixed(warps * DIGITS)) }
    }

    /// A barrier must follow before the warp counts.
    pub fn clear(&self) {
        (0..DIGITS).step_by(WARP as usize).for_each(|first| self.table.store(self.entry(self.thread.lane + first), 0));
    }

    fn entry(&self, digit: Val<'k>) -> Val<'k> {
        self.thread.warp * DIGITS + digit
    }

    pub fn count(&self, digit: Val<'k>) {
        self.table.atomic_combine(BinaryOp::Add, self.entry(digit), 1);
    }

    /// Turns the counts into places. Gives the thread of each digit its count and its first place, and shows the count
    /// to `announce` as early as it can.
    pub fn settle(&self, announce: impl FnOnce(Val<'k>)) -> (Val<'k>, Val<'k>) {
        let (k, digit) = (self.k, self.thread.id);
        let entries = || (0..self.warps).map(|warp| digit + warp * DIGITS);
        k.barrier(Scope::Block);
        let count = k.update_if(digit.lt(DIGITS), &k.zeros(&[U32]), || {
            let count = entries().fold(digit.like(0), |count, entry| count + self.table.load(entry));
            announce(count);
            vec![count]
        })[0];
        let start = sum_of_lower_digits(self.thread, count);
        k.when(digit.lt(DIGITS), || {
            entries().fold(start, |place, entry| {
                let count = self.table.load(entry);
                self.table.store(entry, place);
                place + count
            });
        });
        k.barrier(Scope::Block);
        (count, start)
    }

    /// The place of each lane's next record. All lanes take part.
    pub fn place(&self, digit: Val<'k>) -> Val<'k> {
        let (k, lane) = (self.k, self.thread.lane);
        let peers = k.peers(digit);
        let rank = (peers & ((lane.like(1) << lane) - 1)).apply(UnaryOp::CountOnes);
        let last = lane.like(WARP - 1) - peers.apply(UnaryOp::LeadingZeros);
        let claim = || vec![self.table.atomic_combine(BinaryOp::Add, self.entry(digit), rank + 1)];
        k.shuffle_from(&k.update_if(lane.eq(last), &[rank], claim), last)[0] + rank
    }

    /// After all records are placed, and a barrier: the place that follows the last with this digit.
    pub fn end_of(&self, digit: Val<'k>) -> Val<'k> {
        self.table.load(digit + (self.warps - 1) * DIGITS)
    }
}

/// Gives the thread of each digit the sum of `count` over the digits below. The whole block takes part.
pub(super) fn sum_of_lower_digits<'k>(Thread { id, lane, warp, .. }: Thread<'k>, count: Val<'k>) -> Val<'k> {
    let k = count.builder();
    let of_warps = k.shared(count.ty(), Length::Fixed(DIGITS / WARP));
    let within_warp = k.update_if(id.lt(DIGITS), &[count], || {
        let through = sum_through(lane, count);
        k.when(lane.eq(WARP - 1), || of_warps.store(warp, through));
        vec![through - count]
    })[0];
    k.barrier(Scope::Block);
    (0..DIGITS / WARP - 1).fold(within_warp, |sum, lower| sum + warp.gt(lower).select(of_warps.load(lower), 0))
}
