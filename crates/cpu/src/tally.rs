//! The running total of a reduction that commutes, over whatever a walk visits.

use crate::range::fold_lanes;
use crate::walk::{Visit, Walker};
use warpfold_lower::{Accumulator, Operator, Partial};

pub(crate) struct Tally<'j, 'h, 'k> {
    operator: Operator<'j, 'h, 'k>,
    /// One for each part of the walk.
    vectors: Vec<Accumulator<'j, 'h, 'k>>,
    singles: Accumulator<'j, 'h, 'k>,
}

impl<'j, 'h, 'k> Tally<'j, 'h, 'k> {
    pub fn new(operator: Operator<'j, 'h, 'k>, parts: usize) -> Self {
        let start = || operator.accumulator(operator.empty());
        Self { vectors: (0..parts).map(|_| start()).collect(), singles: start(), operator }
    }

    /// Takes in the element whose body was lowered last, which is that of `part` in `visit`.
    pub fn add_item(&self, visit: &Visit, part: usize) {
        match visit {
            Visit::Vectors(_) => self.vectors[part].add_item(),
            Visit::Single(_) => self.singles.add_item(),
        }
    }

    pub fn total(&self, walker: &Walker<'_, '_, 'k>) -> Partial<'k> {
        let of_lanes = self.operator.total(self.vectors.iter().map(Accumulator::get));
        self.singles.add(fold_lanes(walker, &self.operator, of_lanes))
    }
}
