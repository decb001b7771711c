//! Computes a scatter's updates in vectors, a batch at a time, so that a tight scalar loop can apply them.

use crate::walk::{Span, Walker};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::Length;
use warpfold_kernel::{Array, Val};
use warpfold_lower::Update;

const BATCH: u32 = 512;

/// Updates that wait in scratch memory.
pub(super) struct Batch<'k> {
    slots: Array<'k>,
    fields: Vec<Field<'k>>,
    pub len: Val<'k>,
}

enum Field<'k> {
    Varies(Array<'k>),
    Always(Val<'k>),
}

impl<'k> Batch<'k> {
    /// Has `apply` take the updates from `span` in batches, with the `u32` slot that `slot_of` gives each.
    pub fn each(
        walker: &Walker<'_, '_, 'k>,
        scatter: &Scatter,
        span: Span<'k>,
        slot_of: impl Fn(&Update<'k>) -> Val<'k>,
        apply: impl FnOnce(&Self),
    ) {
        let (k, job) = (walker.k, walker.job);
        let scratch = |ty| k.shared(ty, Length::Fixed(BATCH));
        let field = |&value| {
            if job.step.input(value).is_some() {
                Field::Always(job.get(value))
            } else {
                Field::Varies(scratch(job.step.types.element(value)))
            }
        };
        let (slots, fields): (_, Vec<_>) = (scratch(U32), scatter.values.iter().map(field).collect());
        k.for_loop(span.start, span.end, BATCH, |start| {
            let end = (start + BATCH).min(span.end);
            walker.walk(&job.nest.body, Span { start, end }, 1, |visit| {
                let element = &visit.elements()[0];
                job.run(&job.nest.body, element);
                let (update, place) = (job.update(scatter), element.position - start);
                slots.store(place, slot_of(&update));
                for (field, value) in fields.iter().zip(update.values) {
                    if let Field::Varies(array) = field {
                        array.store(place, value);
                    }
                }
            });
            apply(&Self { slots, fields, len: end - start });
        });
    }

    /// The `i64` slot and the values of one update.
    pub fn get(&self, place: Val<'k>) -> (Val<'k>, Vec<Val<'k>>) {
        let value = |field: &Field<'k>| match *field {
            Field::Varies(array) => array.load(place),
            Field::Always(value) => value,
        };
        (self.slots.load(place).cast(I64), self.fields.iter().map(value).collect())
    }

    /// Has `apply` make the updates whose slot is not `dropped`. Listing those first takes no branch to mispredict.
    pub fn apply_except(&self, dropped: Val<'k>, apply: impl FnOnce(Val<'k>, &[Val<'k>])) {
        let k = dropped.builder();
        let (kept, count) = (k.shared(U32, Length::Fixed(BATCH)), k.variables(&[self.len.like(0)]));
        k.for_unrolled(0, self.len, 1, 4, |place| {
            kept.store(count.get()[0], place.cast(U32));
            count.set(&[count.get()[0] + self.slots.load(place).ne(dropped).cast(I64)]);
        });
        k.for_loop(0, count.get()[0], 1, |number| {
            let (slot, values) = self.get(kept.load(number));
            apply(slot, &values);
        });
    }
}
