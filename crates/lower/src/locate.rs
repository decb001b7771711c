//! From a row-major position to an index, and back. An index costs nothing unless something uses it.

use crate::{Element, Job, Style};
use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I64, U32, U64};
use warpfold_ir::graph::Value;
use warpfold_kernel::Val;
use warpfold_plan::{HostVal, Input};

/// A positive `i64` that many positions are divided by.
#[derive(Clone, Copy)]
pub struct Divisor<'k> {
    value: Val<'k>,
    /// `i64::MAX / value`, on a GPU: its division is a long routine with branches, which loads cannot be moved across.
    reciprocal: Option<Val<'k>>,
}

impl<'k> Divisor<'k> {
    /// The quotient and the remainder of an `i64` from 0 to 2^60.
    pub fn div_rem(self, dividend: Val<'k>) -> (Val<'k>, Val<'k>) {
        let Some(reciprocal) = self.reciprocal else {
            let quotient = (dividend.cast(U64) / self.value.cast(U64)).cast(I64);
            return (quotient, dividend - quotient * self.value);
        };
        let halves = |number: Val<'k>| [number >> 32, number].map(|half| half.cast(U32).cast(U64));
        let ([a, b], [c, d]) = (halves(dividend), halves(reciprocal));
        // The product without its low 63 bits is the quotient, or one less.
        let estimate = (((a * c) << 1) + ((a * d + b * c + ((b * d) >> 32)) >> 31)).cast(I64);
        let rest = dividend - estimate * self.value;
        let is_short = rest.ge(self.value);
        (estimate + is_short.cast(I64), is_short.select(rest - self.value, rest))
    }
}

impl<'k> Job<'_, 'k> {
    pub fn divisor(&self, value: HostVal) -> Divisor<'k> {
        let reciprocal = || self.scalar(self.host.compute(BinaryOp::Div, &[self.host.constant(i64::MAX), value]));
        Divisor { value: self.scalar(value), reciprocal: (self.style == Style::Gpu).then(reciprocal) }
    }

    fn extent_divisor(&self, extent: Value) -> Divisor<'k> {
        let Some(Input::Register(register)) = self.step.input(extent) else {
            return Divisor { value: self.get(extent), reciprocal: None };
        };
        *self.divisors.borrow_mut().entry(extent).or_insert_with(|| self.divisor(self.host.value(register)))
    }

    /// The element at an `i64` position.
    pub fn element(&self, position: Val<'k>) -> Element<'k> {
        Element { position, index: self.index_at(&self.nest.extents, position), given: Vec::new() }
    }

    pub(crate) fn index_at(&self, extents: &[Value], position: Val<'k>) -> Vec<Val<'k>> {
        let mut index = vec![position; extents.len()];
        for axis in (1..index.len()).rev() {
            (index[axis - 1], index[axis]) = self.extent_divisor(extents[axis]).div_rem(index[axis]);
        }
        index
    }

    /// The `count` elements from an `i64` position. Only the first costs divisions; the others count on from it.
    pub fn neighbours(&self, position: Val<'k>, count: usize) -> Vec<Element<'k>> {
        let mut elements = vec![self.element(position)];
        for offset in 1..count {
            let (position, before) = (position + offset, &elements[offset - 1].index);
            let index = if before.len() == 1 { vec![position] } else { self.successor(before) };
            elements.push(Element { position, index, given: Vec::new() });
        }
        elements
    }

    /// The index after `index`, on the nest's first axes. The very first never wraps.
    pub fn successor(&self, index: &[Val<'k>]) -> Vec<Val<'k>> {
        let (mut index, mut carries) = (index.to_vec(), self.k.constant(true));
        for (axis, at) in index.iter_mut().enumerate().rev() {
            *at = *at + carries.cast(I64);
            if axis > 0 {
                carries = at.eq(self.get(self.nest.extents[axis]));
                *at = (!carries).select(*at, 0);
            }
        }
        index
    }

    /// The element at an index of `i64`s.
    pub fn element_at(&self, index: Vec<Val<'k>>) -> Element<'k> {
        Element { position: self.row_major(&self.get_all(&self.nest.extents), &index), index, given: Vec::new() }
    }

    pub fn position_of(&self, shape: &[Value], index: &[Value]) -> Val<'k> {
        self.row_major(&self.get_all(shape), &self.get_all(index))
    }

    pub(crate) fn row_major(&self, shape: &[Val<'k>], index: &[Val<'k>]) -> Val<'k> {
        shape.iter().zip(index).fold(self.k.constant(0i64), |position, (&extent, &at)| position * extent + at)
    }
}
