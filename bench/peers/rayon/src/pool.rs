//! Warm memory for outputs. Safe Rust has no `np.empty`, and zeroing an output first would cost a pass that the other
//! peers do not make, so an output that `collect` cannot build reuses an earlier one's vector.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

thread_local! {
    static FREE: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// A vector that goes back to the pool.
pub struct Output<T: 'static>(Vec<T>);

impl<T: Clone + Default> Output<T> {
    /// Holds zeros, or whatever an earlier output left.
    pub fn unfilled(len: usize) -> Self {
        let reused = FREE.with_borrow_mut(|free| {
            let fits = free.iter().position(|any| any.downcast_ref::<Vec<T>>().is_some_and(|old| old.len() == len))?;
            free.swap_remove(fits).downcast().ok()
        });
        Self(reused.map_or_else(|| vec![T::default(); len], |old| *old))
    }
}

impl<T> Drop for Output<T> {
    fn drop(&mut self) {
        FREE.with_borrow_mut(|free| free.push(Box::new(std::mem::take(&mut self.0))));
    }
}

impl<T> Deref for Output<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Output<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

pub fn clear() {
    FREE.with_borrow_mut(Vec::clear);
}

/// Has `malloc` keep what is freed, as `cpu.py` does, so that no timed call faults pages in.
pub fn keep_freed_pages() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these only set thresholds of the allocator, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_MMAP_MAX, 0);
    }
}
