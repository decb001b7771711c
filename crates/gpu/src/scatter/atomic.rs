//! Changing an element that other threads may be changing: by a hardware atomic, by compare-and-swap, or under a lock.

use warpfold_ir::ScalarType::{self, F32};
use warpfold_ir::kernel::Scope;
use warpfold_ir::{BinaryOp, UnaryOp};
use warpfold_kernel::{Array, Val};

/// The hardware's `f32` addition in global memory flushes subnormals. Beside this much, they vanish in rounding anyway.
const SAFE_ADDEND: f64 = 1e-30;

pub(super) fn is_native(op: BinaryOp, ty: ScalarType) -> bool {
    ty.size() >= 4 && (op == BinaryOp::Add || ty.is_integer() && op != BinaryOp::Mul)
}

pub(super) fn combine<'k>(op: BinaryOp, array: Array<'k>, index: Val<'k>, value: Val<'k>) {
    let k = value.builder();
    let is_exact = if value.ty() == F32 && !array.is_shared() {
        k.constant(is_native(op, F32)) & value.apply(UnaryOp::Abs).ge(SAFE_ADDEND)
    } else {
        k.constant(is_native(op, value.ty()))
    };
    k.branch(
        is_exact,
        || _ = array.atomic_combine(op, index, value),
        || swap_in(array, index, |old| old.with(op, value)),
    );
}

/// Replaces an element by `change` of it, trying again for as long as another thread gets there first.
pub(super) fn swap_in<'k>(array: Array<'k>, index: Val<'k>, change: impl FnOnce(Val<'k>) -> Val<'k>) {
    let k = index.builder();
    let differs = |a: Val<'k>, b: Val<'k>| a.bitcast(a.ty().unsigned()).ne(b.bitcast(b.ty().unsigned()));
    let seen = k.variables(&[array.load_relaxed(index)]);
    let was_overtaken = || {
        let old = seen.get()[0];
        let new = change(old);
        let found = k.update_if(differs(old, new), &[old], || vec![array.compare_exchange(index, old, new)]);
        seen.set(&found);
        differs(old, found[0])
    };
    k.while_loop(was_overtaken, || ());
}

/// Runs `section` while holding a lock in global memory, which is zero when free.
pub(super) fn locked<'k>(locks: Array<'k>, index: Val<'k>, section: impl FnOnce()) {
    let k = index.builder();
    // The section is inside the loop, so that its lane need not wait for the lanes that are still spinning.
    let is_waiting = || {
        let is_held = locks.exchange(index, 1).ne(0);
        k.when(!is_held, || {
            k.fence(Scope::Grid);
            section();
            k.fence(Scope::Grid);
            locks.store_relaxed(index, 0);
        });
        is_held
    };
    k.while_loop(is_waiting, || k.pause());
}
