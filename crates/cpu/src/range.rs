//! Folds one range of items with all the lanes of a vector.

use crate::walk::Walker;
use std::ops::Range;
use warpfold_ir::ScalarType::{I32, I64};
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{Nested, Operator, Partial, Stream, Traits};

/// Independent totals that a long range keeps, each over its own part: that hides the operator's latency, and memory's.
pub(crate) const PARTS: usize = 4;

pub(crate) fn suits_parts(traits: Traits) -> bool {
    traits.cost <= 32
}

/// The total of the items at `range`, as a scalar.
pub(crate) fn fold_range<'h, 'k>(
    walker: &Walker<'_, 'h, 'k>,
    nested: Nested<'h>,
    range: Range<Val<'k>>,
) -> Partial<'k> {
    let item = |place| nested.item(walker.job, place);
    fold_items(walker, &nested.operator(walker.job), nested.traits(), range, || nested.streams(walker.job), item)
}

/// The same for any items, which read `streams` in order.
pub(crate) fn fold_items<'k>(
    walker: &Walker<'_, '_, 'k>,
    operator: &Operator<'_, '_, 'k>,
    traits: Traits,
    range: Range<Val<'k>>,
    streams: impl FnOnce() -> Vec<Stream<'k>>,
    item: impl Fn(Val<'k>) -> Partial<'k>,
) -> Partial<'k> {
    let (k, lanes, lane) = (walker.k, walker.lanes, walker.k.special(Special::Thread, I64));
    if !operator.commutes() || lanes == 1 {
        return fold_runs(walker, operator, range, item);
    }
    let (len, rest) = (range.end - range.start, k.variables(&[range.start]));
    let total = operator.accumulator(operator.empty());
    k.when(len.ge(64 * lanes) & k.constant(suits_parts(traits)), || {
        let part = len / (PARTS * lanes) * lanes;
        let parts = [(); PARTS].map(|()| operator.accumulator(operator.empty()));
        k.for_loop(range.start, range.start + part, lanes, |first| {
            parts.iter().enumerate().for_each(|(number, total)| _ = total.add(item(first + part * number + lane)));
        });
        total.set(&operator.total(parts.iter().map(|total| total.get())));
        rest.set(&[range.start + part * PARTS]);
    });
    let streams = streams();
    let whole_end = range.end - ((range.end - rest.get()[0]) & (lanes - 1));
    k.for_loop(rest.get()[0], whole_end, lanes, |first| {
        // Short ranges keep the processor from looking far ahead by itself.
        streams.iter().for_each(|stream| walker.prefetch(stream.array, stream.start + first));
        total.add(item(first + lane));
    });
    // Masking the lane makes it a plain vector, which compares in one step.
    let is_left = (walker.lane & (lanes - 1)).lt((range.end - whole_end).cast(I32));
    total.add(operator.make_if(is_left, || item(whole_end + lane)));
    fold_lanes(walker, operator, total.get())
}

/// The total of the items at `range`, in order: each lane walks a contiguous run of them.
pub(crate) fn fold_runs<'k>(
    walker: &Walker<'_, '_, 'k>,
    operator: &Operator<'_, '_, 'k>,
    range: Range<Val<'k>>,
    item: impl Fn(Val<'k>) -> Partial<'k>,
) -> Partial<'k> {
    let (k, total) = (walker.k, operator.accumulator(operator.empty()));
    let run = (range.end - range.start) / walker.lanes;
    // Shorter runs would not pay for folding the lanes.
    let run = (run.ge(4) & k.constant(walker.lanes > 1)).select(run, 0);
    k.when(run.gt(0), || {
        let first = range.start + k.special(Special::Thread, I64) * run;
        let of_lanes = operator.accumulator(item(first));
        k.for_loop(1, run, 1, |offset| _ = of_lanes.add(item(first + offset)));
        total.set(&fold_lanes(walker, operator, of_lanes.get()));
    });
    k.for_loop(range.start + run * walker.lanes, range.end, 1, |place| _ = total.add(item(place)));
    total.get()
}

/// The total of all lanes, in order, as a scalar.
pub(crate) fn fold_lanes<'k>(
    walker: &Walker<'_, '_, 'k>,
    operator: &Operator<'_, '_, 'k>,
    partial: Partial<'k>,
) -> Partial<'k> {
    operator.fold_lanes(walker.lane, walker.lanes, partial).moved(|values| walker.k.broadcast(values, 0))
}
