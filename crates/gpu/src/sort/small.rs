//! Sorts a short array in one launch of one block, whose passes go back and forth within shared memory.
//!
//! The array is padded to a whole number of records a thread. Padding has the highest digit, so it stays at the end.

use super::SharedRecords;
use super::rank::Ranks;
use crate::{Task, Thread};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{BlockShape, Scope, WARP};
use warpfold_lower::sort::{Columns, DIGITS};
use warpfold_plan::Unsupported;

/// The block has `threads`, and the array at most `capacity` elements, which `threads` divides.
pub(super) fn schedule<'h>(
    task: &Task<'h>,
    columns: &Columns<'h>,
    threads: u32,
    capacity: u32,
) -> Result<(), Unsupported> {
    let kernel = task.kernel("sort_small", BlockShape { sizes: vec![threads], resident: Some(1) }, |job| {
        let (k, thread, len) = (job.k, Thread::new(job.k), job.size.cast(U32));
        let (ranks, records) = (Ranks::new(k, thread, threads), SharedRecords::new(k, columns, 2 * capacity));
        let half = |pass| len.like(pass) % 2 * capacity;
        k.for_unrolled(thread.id, len, threads, 1, |place| {
            records.store(place, &columns.make(job, &job.element(place.cast(I64))));
        });
        let (run, passes) = (len.div_ceil(threads) * WARP, len.like(columns.records.passes()));
        k.for_unrolled(0, passes, 1, 1, |pass| {
            let each_record = |visit: &dyn Fn(_, _, &[_])| {
                k.for_unrolled(thread.warp * run, thread.warp * run + run, WARP, 2, |first| {
                    let place = first + thread.lane;
                    let (is_real, record) = (place.lt(len), records.load(half(pass) + place.min(len - 1)));
                    visit(is_real, is_real.select(columns.records.digit(job, &record, pass), DIGITS - 1), &record);
                });
            };
            ranks.clear();
            k.barrier(Scope::Block);
            each_record(&|_, digit, _| ranks.count(digit));
            ranks.settle(|_| {});
            each_record(&|is_real, digit, record| {
                let place = ranks.place(digit);
                k.when(is_real, || records.store(half(pass + 1) + place, record));
            });
            k.barrier(Scope::Block);
        });
        k.for_loop(thread.id, len, threads, |place| columns.deliver(job, place, &records.load(half(passes) + place)));
    })?;
    columns.allocate_parked();
    kernel.launch(task.size.min(1));
    Ok(())
}
