//! Computes a scatter's updates in vectors, a batch at a time, so that a tight scalar loop can apply them.

use crate::walk::{Span, Visit, Walker};
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::Length;
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, Update};

const BATCH: u32 = 512;

/// The updates of one scatter that wait in scratch memory.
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
    /// Has `apply` take the updates from `span`, in a batch for each of the nest's scatters. `slot_of` gives the `u32`
    /// slot of an update, from the number of its scatter. `lower` lowers the sink block for a visit.
    pub fn each(
        walker: &Walker<'_, '_, 'k>,
        span: Span<'k>,
        slot_of: impl Fn(usize, &Update<'k>) -> Val<'k>,
        lower: impl Fn(&Visit<'k>),
        apply: impl FnOnce(&[Self]),
    ) {
        let (k, job, scatters) = (walker.k, walker.job, &walker.job.nest.scatters);
        k.for_loop(span.start, span.end, BATCH, |start| {
            let end = (start + BATCH).min(span.end);
            let batches: Vec<_> = scatters.iter().map(|scatter| Self::new(job, scatter, end - start)).collect();
            walker.walk(job.nest.sink_block(), Span { start, end }, 1, |visit| {
                lower(&visit);
                for (number, (batch, scatter)) in batches.iter().zip(scatters).enumerate() {
                    let update = job.update(scatter);
                    batch.set(visit.first().position - start, slot_of(number, &update), update.values);
                }
            });
            apply(&batches);
        });
    }

    fn new(job: &Job<'_, 'k>, scatter: &Scatter, len: Val<'k>) -> Self {
        let scratch = |ty| job.k.shared(ty, Length::Fixed(BATCH));
        let field = |&value| match job.step.input(value) {
            Some(_) => Field::Always(job.get(value)),
            None => Field::Varies(scratch(job.step.types.element(value))),
        };
        Self { slots: scratch(U32), fields: scatter.values.iter().map(field).collect(), len }
    }

    fn set(&self, place: Val<'k>, slot: Val<'k>, values: Vec<Val<'k>>) {
        self.slots.store(place, slot);
        for (field, value) in self.fields.iter().zip(values) {
            if let Field::Varies(array) = field {
                array.store(place, value);
            }
        }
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
