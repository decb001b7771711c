//! Runs the `while` loops of several elements as one, so that a processor overlaps their chains of arithmetic.
//!
//! It serves a body whose one loop is cheap, and nothing but arithmetic. An element that has finished goes on taking
//! steps, which does no harm, and its results are kept aside; so no step waits for the test before it.

use crate::steady::{Steady, arithmetic_cost};
use crate::{Element, Job};
use warpfold_ir::ScalarType::U64;
use warpfold_ir::graph::{Block, Carried, Loop, Op, Repeat, Value};
use warpfold_kernel::{Val, Variables};
use warpfold_plan::Step;

/// A costlier step has enough work of its own to overlap.
const MAX_COST: usize = 32;

#[derive(Clone, Copy)]
pub struct Abreast<'h> {
    before: &'h [Op],
    repeated: &'h Loop,
    test: &'h Block,
    condition: Value,
}

/// One element's part in the loop.
struct Runner<'k> {
    state: Variables<'k>,
    results: Variables<'k>,
    is_running: Variables<'k>,
}

impl<'h> Abreast<'h> {
    pub fn of(step: &Step<'h>) -> Option<Self> {
        let (ops, repeats) = (&step.nest.body.ops, |op: &Op| op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_))));
        let (before, [Op::Loop(repeated), after @ ..]) = ops.split_at(ops.iter().position(repeats)?) else {
            return None;
        };
        let Repeat::While { test, condition } = &repeated.repeat else { return None };
        let is_scalar = |op: &Op| op.results().iter().all(|&result| !step.types.is_array(result));
        let suits = arithmetic_cost([test, &repeated.body])? <= MAX_COST && !after.iter().any(repeats);
        (suits && !step.nest.extents.is_empty() && ops.iter().all(is_scalar) && !ops.iter().any(Op::prints))
            .then_some(Self { before, repeated, test, condition: *condition })
    }

    /// Runs the elements to the end of their loops, and adds all that this gave to what they are given.
    pub fn run<'k>(&self, job: &Job<'_, 'k>, elements: &mut [Element<'k>]) {
        let (k, token) = (job.k, job.nest.body.token);
        let fields = |pick: fn(&Carried) -> Value| self.repeated.carried.iter().map(pick).collect::<Vec<_>>();
        let start = |element: &mut Element<'k>| {
            job.run_ops(token, self.before, element);
            element.given.extend(self.before.iter().flat_map(Op::results).map(|value| (value, job.get(value))));
            let initial = job.get_all(&fields(|field| field.initial));
            let is_running = k.variables(&[job.get(self.repeated.token)]);
            Runner { state: k.variables(&initial), results: k.variables(&initial), is_running }
        };
        let runners: Vec<_> = elements.iter_mut().map(start).collect();
        let step = |(element, runner): (&Element<'k>, &Runner<'k>)| {
            job.run_ops(token, [], element);
            job.bind(&fields(|field| field.state), &runner.state.get());
            job.block(self.test);
            let goes_on = runner.is_running.get()[0] & job.get(self.condition);
            job.block(&self.repeated.body);
            let next = job.get_all(&fields(|field| field.next));
            let keep = |(&next, kept): (&Val<'k>, Val<'k>)| goes_on.select(next, kept);
            runner.results.set(&next.iter().zip(runner.results.get()).map(keep).collect::<Vec<_>>());
            runner.state.set(&next);
            runner.is_running.set(&[goes_on]);
            goes_on
        };
        let may_run = job.may_run(Steady::of(job.step, self.repeated).as_ref());
        let any = || elements.iter().zip(&runners).map(step).fold(k.constant(false), |any, more| any | more);
        k.while_loop(|| k.ballot(any(), U64).ne(0) & may_run(), || ());
        for (element, runner) in elements.iter_mut().zip(runners) {
            element.given.extend(fields(|field| field.result).into_iter().zip(runner.results.get()));
        }
    }
}
