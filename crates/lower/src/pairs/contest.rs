//! `argmin` or `argmax` of floats in about two operations an item rather than three.
//!
//! Only the best of a batch is compared with the best so far. If it takes over, the batch's items are kept, and which of
//! them it was is worked out once, after the last batch.

use warpfold_ir::ScalarType::I32;
use warpfold_ir::graph::Value;
use warpfold_kernel::Val;

/// Its state is the tally's two fields, where the position is that of a batch's first item, and then its other items.
#[derive(Clone, Copy)]
pub(super) struct Contest {
    pub position: usize,
    pub value: usize,
    pub candidate: Value,
    pub is_least: bool,
}

impl Contest {
    /// Extends a tally's state for batches of `count`. Nothing equals a NaN.
    pub fn open<'k>(self, state: &[Val<'k>], count: usize) -> Vec<Val<'k>> {
        [state, &vec![state[self.value].like(f64::NAN); count - 1]].concat()
    }

    /// Takes in items whose places go down from `place`.
    pub fn add<'k>(self, state: &[Val<'k>], items: &[Val<'k>], place: Val<'k>) -> Vec<Val<'k>> {
        let better = |a: Val<'k>, b| if self.is_least { a.min(b) } else { a.max(b) };
        let best = items.iter().copied().reduce(better).expect("a batch has an item");
        let takes_over = if self.is_least { best.le(state[self.value]) } else { best.ge(state[self.value]) };
        let mut new = [&[best; 2], &items[1..]].concat();
        new[self.position] = place.cast(I32);
        new.into_iter().zip(state).map(|(new, &old)| takes_over.select(new, old)).collect()
    }

    /// The tally's own state again.
    pub fn settle<'k>(self, state: &[Val<'k>]) -> Vec<Val<'k>> {
        let mut settled = state[..2].to_vec();
        for (steps, &item) in (1..).zip(&state[2..]) {
            let ties = item.eq(state[self.value]);
            settled[self.position] = ties.select(state[self.position] - steps, settled[self.position]);
            settled[self.value] = ties.select(item, settled[self.value]);
        }
        settled
    }
}
