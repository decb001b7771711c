//! Lays the arrays that a nest's indices make end to end. Where it can, an array is made in its final place.

use crate::Job;
use crate::job::Binding;
use warpfold_ir::graph::{Nest, Op, Stack, Value};
use warpfold_kernel::Val;

impl<'k> Job<'_, 'k> {
    /// Lets [`Job::write`] reach these results of the step.
    pub(crate) fn bind_outputs(&self, results: impl Iterator<Item = Value>) {
        for result in results {
            let array = Binding::Array(self.output(result));
            self.bindings.borrow_mut().insert(result, array);
        }
    }

    /// Finds the arrays that the body makes for itself once it knows where they go.
    pub(crate) fn start_stacks(&self, nest: &Nest) {
        let place = |value| nest.body.ops.iter().position(|op| op.results().contains(&value));
        for stack in nest.stacks.iter().filter(|stack| !self.passing.has(stack.array)) {
            if let Some(maker) = place(stack.array).filter(|&maker| place(stack.start).max(place(stack.len)) < Some(maker))
                // A filter needs room for all that it might keep.
                && matches!(&nest.body.ops[maker], Op::Nest(inner) if inner.fold.is_none() || inner.scan().is_some())
            {
                self.in_place.borrow_mut().entry(stack.array).or_insert_with(|| stack.clone());
            }
        }
    }

    /// The place in its stack of an array that is to be made there.
    pub(crate) fn place_in_stack(&self, array: Value) -> bool {
        let Some(stack) = self.in_place.borrow().get(&array).cloned() else { return false };
        let start = self.get(stack.start);
        let stride = match self.bindings.borrow()[&stack.result] {
            Binding::Workspace { stride, .. } => stride,
            Binding::Array(_) | Binding::Scalar(_) => start.like(1),
        };
        let (whole, start) = self.locate(stack.result, start);
        self.bindings.borrow_mut().insert(array, Binding::Workspace { array: whole, start, stride });
        true
    }

    /// Whether each array that `nest` stores in a stack is as long as its place there. If not, a check will fail.
    pub(crate) fn fits_stacks(&self, nest: &Nest) -> Val<'k> {
        let size = self.get_all(&nest.extents).into_iter().fold(self.k.constant(1i64), |size, extent| size * extent);
        let in_place = self.in_place.borrow();
        let stacks = nest.stores.iter().filter_map(|store| in_place.get(&store.result));
        stacks.fold(self.k.constant(true), |fits, stack| fits & size.eq(self.get(stack.len)))
    }

    pub(crate) fn is_made(&self, stack: &Stack) -> Val<'k> {
        // A loop whose length the data decides does not start once the call has failed.
        let has_stopped = self.halted.as_ref().map_or(self.k.constant(false), |_| self.agreed(self.has_failed()));
        self.get(stack.token) & !has_stopped
    }

    /// After the body: copies the other arrays, and writes zeros in place of any that a failure left unmade.
    pub(crate) fn finish_stacks(&self, nest: &Nest) {
        for stack in &nest.stacks {
            let is_in_place = self.in_place.borrow().get(&stack.array).is_some_and(|own| own.result == stack.result);
            let (is_made, start) = (self.is_made(stack), self.get(stack.start));
            self.k.when(!(is_made & self.k.constant(is_in_place)), || {
                self.fill(self.get(stack.len), &|offset| {
                    let value =
                        self.k.update_if(is_made & self.k.constant(!is_in_place), &self.zeros(&[stack.array]), || {
                            vec![self.read(stack.array, offset)]
                        });
                    self.write(stack.result, start + offset, value[0]);
                });
            });
        }
    }
}
