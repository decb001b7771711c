//! Computes several of a scatter's updates at once, with no branch between them.

use crate::{Element, Job, Update};
use rustc_hash::FxHashSet;
use std::cell::OnceCell;
use warpfold_ir::graph::{Nest, Op, Scatter, Value};
use warpfold_kernel::{Val, Variables};

/// Whether `scatter` sends each value of a matrix to the column that it came from, so that columns never collide.
pub fn keeps_columns(nest: &Nest, scatter: &Scatter) -> bool {
    nest.index.len() == 2 && scatter.index.last() == nest.index.last()
}

/// The values that depend on the second index.
fn of_column(nest: &Nest) -> FxHashSet<Value> {
    let mut varying: FxHashSet<_> = nest.index.iter().copied().skip(1).collect();
    for op in &nest.body.ops {
        // What a check would report does not decide it.
        let operands = if let Op::Check { token, holds, .. } = op { vec![*token, *holds] } else { op.free_values() };
        if operands.iter().any(|value| varying.contains(value)) {
            varying.extend(op.results());
        }
    }
    varying
}

/// A nest that only scatters. It need not be the step's own, if the step has its inputs and its outputs.
pub struct Updates<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    nest: &'j Nest,
    of_column: OnceCell<FxHashSet<Value>>,
    /// A report is a branch, which no load is moved across. So straight code only notes that a check has failed.
    has_failed: Option<Variables<'k>>,
}

impl<'j, 'h, 'k> Updates<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, nest: &'j Nest) -> Self {
        let is_straight = nest.body.ops.iter().all(|op| op.count() == 1);
        let has_failed = is_straight.then(|| job.k.variables(&[job.k.constant(false)]));
        Self { job, nest, of_column: OnceCell::new(), has_failed }
    }

    fn is_of_column(&self, value: Value) -> bool {
        self.of_column.get_or_init(|| of_column(self.nest)).contains(&value)
    }

    fn enter(&self, index: &[Val<'k>]) {
        let Self { job, nest, .. } = *self;
        let given = nest.index.iter().copied().zip(index.iter().copied()).collect();
        let element = Element { position: job.row_major(&job.get_all(&nest.extents), index), index: vec![], given };
        job.run_ops(nest.body.token, [], &element);
    }

    /// Each scatter's update at `index`. If it [`keeps_columns`], its position is that of the row.
    pub fn at(&self, index: &[Val<'k>]) -> Vec<Update<'k>> {
        self.enter(index);
        self.lower(|_| false, |_| true)
    }

    /// Whether it is straight code over a matrix, and only the row decides where each update goes, and if it does.
    pub fn has_row_bins(&self) -> bool {
        let suits = |scatter: &Scatter| {
            let mut decisive = scatter.index.iter().rev().skip(1).chain([&scatter.token]);
            keeps_columns(self.nest, scatter) && !decisive.any(|&value| self.is_of_column(value))
        };
        self.has_failed.is_some() && self.nest.scatters.iter().all(suits)
    }

    /// Each scatter's values at `index`. The checks that only the row decides are left to [`Updates::at`].
    pub fn values_at(&self, index: &[Val<'k>]) -> Vec<Vec<Val<'k>>> {
        self.enter(index);
        self.lower(|_| false, |check| self.is_of_column(check)).into_iter().map(|update| update.values).collect()
    }

    /// [`Updates::at`] for an element of the step's own nest.
    pub fn of(&self, element: &Element<'k>) -> Vec<Update<'k>> {
        self.job.run_ops(self.nest.body.token, [], element);
        self.lower(|op| element.given.iter().any(|given| op.results() == [given.0]), |_| true)
    }

    fn lower(&self, is_given: impl Fn(&Op) -> bool, is_noted: impl Fn(Value) -> bool) -> Vec<Update<'k>> {
        let Self { job, nest, .. } = *self;
        for op in nest.body.ops.iter().filter(|op| !is_given(op)) {
            match (op, &self.has_failed) {
                (Op::Check { result, token, holds, .. }, Some(has_failed)) => {
                    if is_noted(*result) {
                        has_failed.set(&[has_failed.get()[0] | job.get(*token) & !job.get(*holds)]);
                    }
                    job.bind(&[*result], &[job.get(*token) & job.get(*holds)]);
                }
                _ => job.op(op),
            }
        }
        let update = |scatter: &Scatter| {
            let axes = scatter.index.len() - usize::from(keeps_columns(nest, scatter));
            Update { position: job.position_of(&scatter.shape[..axes], &scatter.index[..axes]), ..job.update(scatter) }
        };
        nest.scatters.iter().map(update).collect()
    }

    /// Reports a failure, if there was one. `revisit` must show its argument each index again.
    pub fn report(&self, revisit: impl FnOnce(&dyn Fn(&[Val<'k>]))) {
        let Some(has_failed) = &self.has_failed else { return };
        self.job.k.when(has_failed.get()[0], || {
            revisit(&|index| {
                self.enter(index);
                self.nest.body.ops.iter().for_each(|op| self.job.op(op));
            });
        });
    }
}
