//! One pass of a large sort, which reads and writes each record once. Each block takes one big tile, by ticket.
//!
//! The block arranges its tile by digit in shared memory, so that it writes runs of neighbours. To learn where each
//! digit's run goes, a thread for each digit looks back over the earlier tiles. Each of those publishes first its own
//! count, and then where the next run starts; the look ends at the first start.
//!
//! The last tile is padded with copies of its last record. They rank right behind it, and are never written.

use super::rank::{Ranks, sum_of_lower_digits};
use super::{Layout, SharedRecords};
use crate::scan::{prefetch, take_ticket};
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Length, Scope, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::Job;
use warpfold_lower::sort::{Columns, DIGITS};
use warpfold_plan::{Buffer, HostVal};

/// The highest bits of a published word say what it holds. Neither is set while it holds nothing.
pub(super) const FLAG_BITS: u32 = 2;
const COUNT: u32 = 1;
const START: u32 = 2;

pub(super) struct Pass<'c, 'h> {
    pub columns: &'c Columns<'h>,
    pub layout: Layout,
    pub number: HostVal<'h>,
    /// For each pass and digit, its count over the whole array. Its type holds any position, and the flags.
    pub counts: Buffer,
    /// A row of words for what comes before the first tile, and then one for each tile.
    pub published: Buffer,
    /// The same for the next pass, which this one clears.
    pub cleared: Buffer,
}

impl Pass<'_, '_> {
    pub fn write<'k>(&self, task: &Task, job: &Job<'_, 'k>) {
        let (k, thread, Layout { threads, items, .. }) = (job.k, Thread::new(job.k), self.layout);
        let digit_of = |record: &[Val<'k>]| self.columns.records.digit(job, record, job.scalar(self.number).cast(U32));
        let (ranks, tile_len) = (Ranks::new(k, thread, threads), threads * items);
        ranks.clear();
        let tile = take_ticket(job, thread).cast(I64);
        let board = Board { words: job.buffer(self.published), own: (tile + 1) * DIGITS + thread.id.cast(I64) };
        k.when(tile.eq(0), || self.publish_starts(job, thread, &board));

        let (start, first) = (tile * tile_len, thread.warp * (items * WARP) + thread.lane);
        let len = (job.size - start).min(tile_len).cast(U32);
        let load = |position: &dyn Fn(u32) -> Val<'k>| {
            (0..items).flat_map(|item| self.columns.load(job, position(item * WARP))).collect()
        };
        let fields = k.if_else(
            len.eq(tile_len),
            || load(&|offset| start + first.cast(I64) + offset),
            || load(&|offset| start + (first + offset).min(len - 1).cast(I64)),
        );
        let records = || fields.chunks(self.columns.records.types.len());
        records().for_each(|record| ranks.count(digit_of(record)));
        let (count, first_place) = ranks.settle(|count| board.publish(board.own, COUNT, count));
        prefetch(task, job, &self.columns.current(job), start, tile_len as usize, threads as usize);
        let arranged = SharedRecords::new(k, self.columns, tile_len);
        for record in records() {
            // Keeping every digit since the count would take twice the registers.
            let record: Vec<_> = record.iter().map(|&field| k.conceal(field)).collect();
            arranged.store(ranks.place(digit_of(&record)), &record);
        }

        // From a record's place in the tile to its position in the array, for each digit.
        let shifts = k.shared(board.words.element(), Length::Fixed(DIGITS));
        k.when(thread.id.lt(DIGITS), || {
            let start = board.look_back();
            board.publish(board.own, START, start + count.cast(start.ty()));
            shifts.store(thread.id, start - first_place.cast(start.ty()));
            job.buffer(self.cleared).store(board.own, 0);
        });
        k.barrier(Scope::Block);
        let write = |place: Val<'k>| {
            let record = arranged.load(place);
            self.columns.store(job, shifts.load(digit_of(&record)) + place.cast(shifts.element()), &record);
        };
        let write_all_but_padding = || {
            let padding = len.like(tile_len) - len;
            let gap = ranks.end_of(digit_of(&self.columns.load(job, job.size - 1))) - padding;
            k.for_unrolled(thread.id, len, threads, 1, |place| write(place.ge(gap).select(place + padding, place)));
        };
        k.branch(
            len.eq(tile_len),
            || (0..items).for_each(|item| write(thread.id + item * threads)),
            write_all_but_padding,
        );
    }

    /// Publishes where each digit starts in the array, for the first tile to find.
    fn publish_starts<'k>(&self, job: &Job<'_, 'k>, thread: Thread<'k>, board: &Board<'k>) {
        let count = job.buffer(self.counts).load(job.scalar(self.number).cast(U32) * DIGITS + thread.id % DIGITS);
        let start = sum_of_lower_digits(thread, count);
        job.k.when(thread.id.lt(DIGITS), || {
            board.publish(thread.id, START, start);
            job.buffer(self.cleared).store(thread.id, 0);
        });
    }
}

/// The published words, as the thread of one digit sees them.
struct Board<'k> {
    words: Array<'k>,
    own: Val<'k>,
}

impl<'k> Board<'k> {
    fn value_bits(&self) -> u32 {
        self.words.element().bits() - FLAG_BITS
    }

    #[track_caller]
    fn publish(&self, word: Val<'k>, flag: u32, value: Val<'k>) {
        self.words.store_relaxed(word, value.cast(self.words.element()) | (u64::from(flag) << self.value_bits()));
    }

    /// Where this tile's run starts.
    fn look_back(&self) -> Val<'k> {
        let (k, mask) = (self.own.builder(), (1u64 << self.value_bits()) - 1);
        let state = k.variables(&[self.own - DIGITS, k.int(self.words.element(), 0)]);
        let flag = k.variables(&k.zeros(&[U32]));
        let goes_on = || {
            let [at, sum] = state.get()[..] else { unreachable!("there are two") };
            let word = self.words.load_relaxed(at);
            let seen = (word >> self.value_bits()).cast(U32);
            state.set(&[seen.eq(COUNT).select(at - DIGITS, at), sum + (word & mask)]);
            flag.set(&[seen]);
            seen.ne(START)
        };
        k.while_loop(goes_on, || k.when(flag.get()[0].eq(0), || k.pause()));
        state.get()[1]
    }
}
