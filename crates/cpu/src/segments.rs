//! Reduces consecutive segments of any lengths: threads take shares of them, and fold each segment's part in turn.

use crate::Task;
use crate::range::{fold_range, suits_parts};
use warpfold_lower::Segments;
use warpfold_plan::Unsupported;

const MAX_SHARES: i64 = 256;

pub(crate) fn schedule<'h>(task: &Task<'h>, segments: &Segments<'h>) -> Result<(), Unsupported> {
    let (nested, least) = (segments.nested, task.worthwhile(segments.nested.traits()));
    let shares = segments.path.div_ceil(least).min(MAX_SHARES);
    segments.allocate(task.host, shares);
    // A vector gathers one lane at a time, and at the end of a segment for its idle lanes too.
    let lanes = if nested.gathers() && suits_parts(nested.traits()) { 1 } else { usize::MAX };
    let kernel = task.kernel_within("reduce_segments", lanes, |walker| {
        let (k, job, operator) = (walker.k, walker.job, nested.operator(walker.job));
        walker.chunks_of(job.scalar(shares), job.size.like(1), |number, _| {
            let search = |number| segments.search(job, number, (k.constant(0i64), 1), |flag| flag);
            let share = segments.share(job, number, search(number), search(number + 1));
            let tail = operator.accumulator(operator.empty());
            k.for_loop(share.segments.start, (share.segments.end + 1).min(job.size), 1, |number| {
                let segment = segments.enter(job, number);
                let part = fold_range(walker, nested, segments.within(job, &share));
                k.branch(
                    number.lt(share.segments.end),
                    || segments.end_segment(job, &share, &segment, &part),
                    || tail.set(&part),
                );
            });
            segments.end_share(job, &share, &tail.get());
        });
    })?;
    let grid = shares.min(kernel.resident);
    kernel.launch(grid);
    let kernel = task.kernel_within("finish_segments", 1, |walker| {
        let (k, job, operator) = (walker.k, walker.job, nested.operator(walker.job));
        k.for_loop(0, job.scalar(shares), 1, |number| {
            segments.finish_deferred(job, number, k.constant(true), |tails, range| {
                let total = operator.accumulator(operator.empty());
                k.for_loop(range.start, range.end, 1, |share| _ = total.add(tails.load(share)));
                total.get()
            });
        });
    })?;
    kernel.launch(shares.min(1));
    Ok(())
}
