//! A block's table in shared memory that stays fast when many updates want one slot.
//!
//! Shared memory has atomics only for 32-bit integers, to which narrower ones are widened. A loop of compare-and-swap
//! would serve a popular slot once in each round trip. So for other fields a thread tries just once. If it loses, the
//! slot is likely popular, and the thread keeps the update in registers, where later ones for that slot join it.

use super::atomic;
use crate::Thread;
use warpfold_ir::ScalarType::{self, I32, U32};
use warpfold_ir::kernel::{Scope, WARP};
use warpfold_kernel::{Array, Builder, Val, Variables};
use warpfold_lower::{Job, PrivateField};
use warpfold_plan::HostVal;

const NO_SLOT: u32 = u32::MAX;

pub(super) struct Tally<'k> {
    k: &'k Builder,
    columns: Vec<Column<'k>>,
    /// The number of slots, as a `u32`. A spare one for each lane follows them.
    len: Val<'k>,
}

/// One field of every slot.
struct Column<'k> {
    field: PrivateField,
    /// Without an atomic, it holds the values' bits.
    array: Array<'k>,
    /// The identity, as the array holds it.
    empty: Val<'k>,
    /// Without an atomic: the slot and the total that this thread keeps.
    kept: Option<Variables<'k>>,
    spins: i64,
}

fn widened(field: PrivateField) -> PrivateField {
    let ty = field.identity.ty();
    let ty = if ty.size() >= 4 {
        ty
    } else if I32.contains(ty) && !U32.contains(ty) {
        I32
    } else {
        U32
    };
    PrivateField { identity: field.op.identity(ty).expect("a narrower type has one"), ..field }
}

impl<'k> Tally<'k> {
    pub fn slot_bytes(fields: &[PrivateField]) -> usize {
        fields.iter().map(|&field| widened(field).identity.ty().size()).sum()
    }

    /// For the whole block, which may use it after a barrier.
    pub fn cleared(job: &Job<'_, 'k>, fields: &[PrivateField], len: HostVal, spins: i64) -> Self {
        let (k, with_spares) = (job.k, job.scalar(len + i64::from(WARP)));
        let column = |field: PrivateField| {
            let ty = field.identity.ty();
            let has_atomic = ty.size() == 4 && ty.is_integer() && atomic::is_native(field.op, ty);
            let kept = (!has_atomic)
                .then(|| k.variables(&[k.constant(NO_SLOT), k.constant(field.identity), k.constant(0u32)]));
            let empty =
                k.constant(field.identity).bitcast(if has_atomic || spins & 1 == 1 { ty } else { ty.unsigned() });
            Column { field, array: k.shared_sized_by(empty.ty(), with_spares), empty, kept, spins }
        };
        let tally = Self {
            k,
            columns: fields.iter().copied().map(widened).map(column).collect(),
            len: job.scalar(len).cast(U32),
        };
        tally.each_slot(with_spares.cast(U32), |slot| {
            tally.columns.iter().for_each(|column| column.array.store(slot, column.empty))
        });
        tally
    }

    fn each_slot(&self, len: Val<'k>, visit: impl FnOnce(Val<'k>)) {
        let thread = Thread::new(self.k);
        self.k.for_unrolled(thread.id, len, thread.block_size, 4, visit);
    }

    /// `slot` is a `u32`.
    pub fn add_if(&self, wanted: Val<'k>, slot: Val<'k>, values: &[Val<'k>]) {
        for (column, value) in self.columns.iter().zip(values) {
            let value = value.cast(column.ty());
            match &column.kept {
                Some(kept) => self.k.when(wanted, || column.add(kept, slot, value)),
                // A branch would cost more than an atomic on the spare slot.
                None => {
                    let spare = self.len + Thread::new(self.k).lane;
                    column.array.atomic_combine(column.field.op, wanted.select(slot, spare), value);
                }
            }
        }
    }

    /// For the whole block: merges each slot into its `position` in `destinations`, and leaves it empty.
    pub fn drain(&self, destinations: &[Array<'k>], position: impl Fn(Val<'k>) -> Val<'k>) {
        self.columns.iter().for_each(Column::release);
        self.k.barrier(Scope::Block);
        self.each_slot(self.len, |slot| {
            for (column, &destination) in self.columns.iter().zip(destinations) {
                let total = column.array.load(slot);
                self.k.when(bits(total).ne(bits(column.empty)), || {
                    column.array.store(slot, column.empty);
                    let total = total.bitcast(column.ty()).cast(destination.element());
                    atomic::combine(column.field.op, destination, position(slot), total);
                });
            }
        });
        self.k.barrier(Scope::Block);
    }
}

impl<'k> Column<'k> {
    fn ty(&self) -> ScalarType {
        self.field.identity.ty()
    }

    fn combined(&self, bits: Val<'k>, value: Val<'k>) -> Val<'k> {
        bits.bitcast(self.ty()).with(self.field.op, value).bitcast(bits.ty())
    }

    fn add(&self, kept: &Variables<'k>, slot: Val<'k>, value: Val<'k>) {
        let (k, op) = (slot.builder(), self.field.op);
        let [held, total, hits] = kept.get()[..] else { unreachable!("there are three") };
        let try_once = || {
            let old = self.array.load_relaxed(slot);
            k.when(bits(self.array.compare_exchange(slot, old, self.combined(old, value))).ne(bits(old)), || {
                let stays = hits.ne(0) & k.constant(self.spins & 2 == 2);
                self.insist(stays.select(slot, held), stays.select(value, total));
                kept.set(&[stays.select(held, slot), stays.select(total, value), hits / 2]);
            });
        };
        k.branch(held.eq(slot), || kept.set(&[held, total.with(op, value), hits + 1]), try_once);
    }

    /// Gives up what the thread keeps.
    fn release(&self) {
        let (k, Some(kept)) = (self.empty.builder(), &self.kept) else { return };
        self.insist(kept.get()[0], kept.get()[1]);
        kept.set(&[k.constant(NO_SLOT), k.constant(self.field.identity), k.constant(0u32)]);
    }

    /// Adds `value` to a slot, however many others want it. That of `NO_SLOT` is the identity.
    fn insist(&self, slot: Val<'k>, value: Val<'k>) {
        let k = slot.builder();
        if self.spins & 1 == 1 {
            return k.when(slot.ne(NO_SLOT), || atomic::combine(self.field.op, self.array, slot, value));
        }
        let rest = k.variables(&[value.bitcast(self.array.element())]);
        if self.spins & 4 == 4 {
            // A thread takes what the slot holds, or leaves its own total there. Rivals pair off, so they halve.
            let state = k.variables(&[Thread::new(k).lane * 2]);
            return k.while_loop(
                || rest.get()[0].ne(self.empty),
                || {
                    let (coins, own) = (state.get()[0], rest.get()[0]);
                    let leaves = (coins & 1).ne(0);
                    let found = self.array.exchange(slot, leaves.select(own, self.empty));
                    rest.set(&[leaves.select(found, self.combined(found, own.bitcast(self.ty())))]);
                    state.set(&[(coins >> 1 | (!coins & 1) << 5) | found.eq(self.empty).cast(U32)]);
                },
            );
        }
        // The thread takes what the slot holds, and puts back more. If that displaces another thread's total, it goes
        // on with that one. So rivals merge their totals, and no work is lost.
        k.while_loop(
            || rest.get()[0].ne(self.empty),
            || {
                let more = self.combined(self.array.exchange(slot, self.empty), rest.get()[0].bitcast(self.ty()));
                rest.set(&[self.array.exchange(slot, more)]);
            },
        );
    }
}

fn bits(value: Val) -> Val {
    value.bitcast(value.ty().unsigned())
}
