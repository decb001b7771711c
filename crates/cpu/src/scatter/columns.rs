//! Fills a thread's table a vector at a time, if each value keeps to its column: the lanes then never collide.

use crate::walk::Walker;
use warpfold_ir::graph::Scatter;
use warpfold_kernel::{Array, Val};
use warpfold_lower::PrivateField;

/// The table starts at `first` in each of `arrays`.
pub(super) fn fill<'k>(
    walker: &Walker<'_, '_, 'k>,
    scatter: &Scatter,
    fields: &[PrivateField],
    arrays: &[Array<'k>],
    first: Val<'k>,
) {
    let job = walker.job;
    walker.walk(&job.nest.body, walker.share(job.size), 1, |visit| {
        job.run(&job.nest.body, &visit.elements()[0]);
        let update = job.update(scatter);
        walker.k.when(update.wanted, || {
            for ((field, array), value) in fields.iter().zip(arrays).zip(update.values) {
                let slot = first + update.position;
                array.store(slot, array.load(slot).with(field.op, value.cast(array.element())));
            }
        });
    });
}
