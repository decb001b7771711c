//! Folds one range of items with all the lanes of a vector, and hands out numbered pieces of work.

use crate::walk::Walker;
use std::ops::Range;
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I32, I64};
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{Job, Nested, Operator, Partial};

/// Independent totals that a long range keeps, each over its own part: that hides the operator's latency, and memory's.
const PARTS: usize = 4;

/// Takes the numbers below `count`, `batch` at a time, until none is left.
pub(crate) fn each_ticket<'k>(job: &Job<'_, 'k>, count: Val<'k>, batch: Val<'k>, visit: impl FnOnce(Val<'k>)) {
    let first = job.k.variables(&[count]);
    let take = || {
        first.set(&[job.counters().atomic_combine(BinaryOp::Add, 0, 1).cast(I64) * batch]);
        first.get()[0].lt(count)
    };
    job.k.while_loop(take, || job.k.for_loop(first.get()[0], (first.get()[0] + batch).min(count), 1, visit));
}

/// The total of the items at `range`, as a scalar.
pub(crate) fn fold_range<'h, 'k>(
    walker: &Walker<'_, 'h, 'k>,
    nested: Nested<'h>,
    range: Range<Val<'k>>,
) -> Partial<'k> {
    let (k, operator, lanes) = (walker.k, nested.operator(walker.job), walker.lanes);
    let (item, lane) = (|place| nested.item(walker.job, place), k.special(Special::Thread, I64));
    let (len, rest) = (range.end - range.start, k.variables(&[range.start]));
    let total = operator.accumulator(operator.empty());
    if !nested.fold().combiner.may_reorder() || lanes == 1 {
        // Each lane walks a contiguous run.
        k.when(len.ge(4 * lanes) & k.constant(lanes > 1), || {
            let (run, first) = (len / lanes, range.start + lane * (len / lanes));
            let of_lanes = operator.accumulator(item(first));
            k.for_loop(1, run, 1, |offset| _ = of_lanes.add(item(first + offset)));
            total.set(&fold_lanes(walker, &operator, of_lanes.get()));
            rest.set(&[range.start + run * lanes]);
        });
        k.for_loop(rest.get()[0], range.end, 1, |place| _ = total.add(item(place)));
        return total.get();
    }
    k.when(len.ge(64 * lanes) & k.constant(nested.traits().cost <= 32), || {
        let part = len / (PARTS * lanes) * lanes;
        let parts = [(); PARTS].map(|()| operator.accumulator(operator.empty()));
        k.for_loop(range.start, range.start + part, lanes, |first| {
            parts.iter().enumerate().for_each(|(number, total)| _ = total.add(item(first + part * number + lane)));
        });
        total.set(&operator.total(parts.iter().map(|total| total.get())));
        rest.set(&[range.start + part * PARTS]);
    });
    let streams = nested.streams(walker.job);
    let whole_end = range.end - ((range.end - rest.get()[0]) & (lanes - 1));
    k.for_loop(rest.get()[0], whole_end, lanes, |first| {
        // Short ranges keep the processor from looking far ahead by itself.
        streams.iter().for_each(|stream| walker.prefetch(stream.array, stream.start + first));
        total.add(item(first + lane));
    });
    // Masking the lane makes it a plain vector, which compares in one step.
    let is_left = (walker.lane & (lanes - 1)).lt((range.end - whole_end).cast(I32));
    total.add(operator.make_if(is_left, || item(whole_end + lane)));
    fold_lanes(walker, &operator, total.get())
}

/// The total of all lanes, in order, as a scalar.
fn fold_lanes<'k>(walker: &Walker<'_, '_, 'k>, operator: &Operator<'_, '_, 'k>, partial: Partial<'k>) -> Partial<'k> {
    operator.fold_lanes(walker.lane, walker.lanes, partial).moved(|values| walker.k.broadcast(values, 0))
}
