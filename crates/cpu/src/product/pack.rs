//! One side's operands for a slab, laid out in scratch space in the order that register tiles read them.
//!
//! The lanes go along whichever way memory is contiguous. The last operand is repeated to fill the last register tile.

use crate::walk::Walker;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::kernel::{Length, Special};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Element, Factor, Product};

pub(super) struct Packed<'w, 'h, 'k> {
    walker: &'w Walker<'w, 'h, 'k>,
    product: &'w Product<'h>,
    factor: &'w Factor<'h>,
    fields: Vec<Array<'k>>,
    /// So many neighbours on the axis lie together for each place: one, or whole vectors.
    together: usize,
    /// From one such panel to the next.
    pitch: usize,
}

impl<'w, 'h, 'k> Packed<'w, 'h, 'k> {
    /// With room for `len` operands at each of `depth` places.
    pub fn new(
        walker: &'w Walker<'w, 'h, 'k>,
        product: &'w Product<'h>,
        side: usize,
        [len, depth]: [usize; 2],
        together: usize,
    ) -> Self {
        // The gap keeps panels out of each other's cache sets.
        let (factor, pitch) = (&product.factors[side], depth * together + 16);
        let room = Length::Fixed((len.div_ceil(together) * pitch) as u32);
        let fields = factor.types.iter().map(|&ty| walker.k.shared(ty, room)).collect();
        Self { walker, product, factor, fields, together, pitch }
    }

    pub fn slot(&self, at: Val<'k>, step: Val<'k>) -> Val<'k> {
        (at >> self.together.ilog2()) * self.pitch + (at & (self.together - 1)) + step * self.together
    }

    /// How far apart neighbours on the axis lie, within a register tile.
    fn stride(&self) -> usize {
        if self.together == 1 { self.pitch } else { 1 }
    }

    /// The fields of the operand that lies so much `further` along the axis than `slot`.
    pub fn read(&self, slot: Val<'k>, further: Val<'k>) -> Vec<Val<'k>> {
        self.fields.iter().map(|field| field.load(slot + further * self.stride())).collect()
    }

    /// Packs `len` operands from `origin`, and repeats up to a multiple of `unit`, for `steps` places from `first`.
    pub fn fill(&self, origin: &[Val<'k>], len: Val<'k>, unit: usize, [first, steps]: [Val<'k>; 2]) {
        let (&Walker { job, k, lanes, .. }, axis) = (self.walker, self.factor.axis);
        let (lane, padded) = (k.special(Special::Thread, I64), len.div_ceil(unit) * unit);
        let enter = |at: Val<'k>| {
            let mut index = origin.to_vec();
            index[axis] = index[axis] + at;
            self.product.enter(job, index)
        };
        let put = |element: &Element<'k>, step: Val<'k>, slot: Val<'k>| {
            let produced = self.factor.produce(job, &self.factor.fetch(job, &[(element, first + step)]));
            self.fields.iter().zip(produced).for_each(|(field, value)| field.store(slot, value[0]));
        };
        if self.factor.runs_along_fold {
            let has_vectors = k.constant(self.product.has_one_index());
            let whole = has_vectors.select(steps - (steps & (lanes - 1)), 0);
            return k.for_loop(0, padded, 1, |at| {
                let element = enter(at.min(len - 1));
                let put_vector = |step: Val<'k>| put(&element, step + lane, self.slot(at, step + lane));
                k.when(has_vectors, || k.for_loop(0, whole, lanes, put_vector));
                k.for_loop(whole, steps, 1, |step| put(&element, step, self.slot(at, step)));
            });
        }
        let whole = len - (len & (lanes - 1));
        k.for_loop(0, steps, 1, |step| {
            k.for_loop(0, whole, lanes, |at| put(&enter(at + lane), step, self.slot(at, step) + lane * self.stride()));
            k.for_loop(whole, padded, 1, |at| put(&enter(at.min(len - 1)), step, self.slot(at, step)));
        });
    }
}
