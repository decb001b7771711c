//! A block's table in shared memory that stays fast when many updates want one slot.
//!
//! Shared memory has atomics only for 32-bit integers, to which narrower ones are widened. A loop of compare-and-swap
//! would serve a popular slot once in each round trip. So for other fields a thread tries just once. If it loses, the
//! slot is likely popular, and the thread keeps the update in registers, where later ones for that slot join it.

use super::atomic;
use crate::Thread;
use warpfold_ir::ScalarType::{self, I32, U32};
use warpfold_ir::kernel::{ALIGNMENT, Scope, WARP};
use warpfold_kernel::{Array, Builder, Val, Variables};
use warpfold_lower::{Job, PrivateField};
use warpfold_plan::HostVal;

const NO_SLOT: u32 = u32::MAX;
/// The updates that a thread keeps. With one, two popular slots in a table would push each other out.
const KEPT: usize = 3;

pub(super) struct Tally<'k> {
    k: &'k Builder,
    columns: Vec<Column<'k>>,
    /// The number of slots, as a `u32`. A spare one for each lane follows them.
    len: Val<'k>,
}

/// One field of every slot.
struct Column<'k> {
    field: PrivateField,
    /// If the hardware cannot combine them at all, it holds the values' bits.
    array: Array<'k>,
    /// The identity, as the array holds it.
    empty: Val<'k>,
    /// Without a fast atomic, the updates that this thread keeps: a slot, a total, and how often it was joined lately.
    kept: Vec<Variables<'k>>,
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

    /// What the spare slots and the arrays' alignment take.
    pub fn extra_bytes(fields: &[PrivateField]) -> usize {
        WARP as usize * Self::slot_bytes(fields) + fields.len() * ALIGNMENT as usize
    }

    /// For the whole block, which may use it after a barrier.
    pub fn cleared(job: &Job<'_, 'k>, fields: &[PrivateField], len: HostVal) -> Self {
        let (k, with_spares) = (job.k, job.scalar(len + i64::from(WARP)));
        let kept = KEPT.div_ceil(fields.len());
        let column = |field: PrivateField| {
            let ty = field.identity.ty();
            let has_atomic = ty.size() == 4 && ty.is_integer() && atomic::is_native(field.op, ty);
            let kept = (0..if has_atomic { 0 } else { kept }).map(|_| k.variables(&nothing_kept(k, field))).collect();
            let empty = k.constant(field.identity);
            let empty =
                if has_atomic || ty.is_float() && atomic::is_native(field.op, ty) { empty } else { bits(empty) };
            Column { field, array: k.shared_sized_by(empty.ty(), with_spares), empty, kept }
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
            if column.kept.is_empty() {
                // A branch would cost more than an atomic on the spare slot.
                let spare = self.len + Thread::new(self.k).lane;
                column.array.atomic_combine(column.field.op, wanted.select(slot, spare), value);
            } else {
                self.k.when(wanted, || column.add(slot, value));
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

    fn add(&self, slot: Val<'k>, value: Val<'k>) {
        let (k, op) = (slot.builder(), self.field.op);
        let mut is_kept = k.constant(false);
        for kept in &self.kept {
            let [own, total, hits] = fields(kept);
            let is_hit = own.eq(slot);
            k.when(is_hit, || kept.set(&[own, total.with(op, value), hits + 1]));
            is_kept = is_kept | is_hit;
        }
        k.when(!is_kept, || {
            let old = self.array.load_relaxed(slot);
            let found = self.array.compare_exchange(slot, old, self.combined(old, value));
            k.when(bits(found).ne(bits(old)), || self.keep(slot, value));
        });
    }

    /// Keeps an update in place of one that has not been joined lately, or else insists on it.
    fn keep(&self, slot: Val<'k>, value: Val<'k>) {
        let (mut leaving, mut is_placed) = ([slot, value], slot.builder().constant(false));
        for kept in &self.kept {
            let [own, total, hits] = fields(kept);
            let yields = hits.eq(0) & !is_placed;
            kept.set(&[yields.select(slot, own), yields.select(value, total), yields.select(hits.like(1), hits / 2)]);
            (leaving, is_placed) =
                ([yields.select(own, leaving[0]), yields.select(total, leaving[1])], is_placed | yields);
        }
        self.insist(leaving[0], leaving[1]);
    }

    /// Gives up what the thread keeps.
    fn release(&self) {
        for kept in &self.kept {
            let [slot, total, _] = fields(kept);
            self.insist(slot, total);
            kept.set(&nothing_kept(slot.builder(), self.field));
        }
    }

    /// Adds `value` to a slot, however many others want it. That of `NO_SLOT` is the identity.
    fn insist(&self, slot: Val<'k>, value: Val<'k>) {
        let k = slot.builder();
        if self.array.element().is_float() {
            return k.when(slot.ne(NO_SLOT), || atomic::combine(self.field.op, self.array, slot, value));
        }
        // The thread takes what the slot holds, and puts back more. If that displaces another thread's total, it goes
        // on with that one. So rivals merge their totals, and no work is lost.
        let rest = k.variables(&[value.bitcast(self.array.element())]);
        k.while_loop(
            || rest.get()[0].ne(self.empty),
            || {
                let more = self.combined(self.array.exchange(slot, self.empty), rest.get()[0].bitcast(self.ty()));
                rest.set(&[self.array.exchange(slot, more)]);
            },
        );
    }
}

fn nothing_kept(k: &Builder, field: PrivateField) -> [Val<'_>; 3] {
    [k.constant(NO_SLOT), k.constant(field.identity), k.constant(0u32)]
}

fn fields<'k>(kept: &Variables<'k>) -> [Val<'k>; 3] {
    let kept = kept.get();
    [kept[0], kept[1], kept[2]]
}

fn bits(value: Val) -> Val {
    value.bitcast(value.ty().unsigned())
}
