//! Takes the steps of a cheap `while` loop in leaps of many, with one branch and one test of each counter.
//!
//! A leap assumes the facts of a steady step, and is kept only if their premises held. The loop is nothing but
//! arithmetic, so a leap that is thrown away does no harm; the ordinary loop then takes the last few steps. It takes
//! the first ones too, so that a loop that is soon over wastes nothing, and any other at most half its work.

use super::{Limit, Steady};
use crate::{Job, Style};
use warpfold_ir::graph::{Block, Op, Value};
use warpfold_kernel::Val;
use warpfold_plan::Tuning;

/// What the steps of a leap may cost together, in additions.
const MAX_COST: usize = 400;
/// Fewer steps would save less than the test for keeping them costs.
const MIN_STEPS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The most steps in a leap.
    pub leap: usize,
    /// The ordinary steps that come first.
    pub run_up: usize,
}

impl Pace {
    pub fn new(style: Style, tuning: &Tuning) -> Self {
        let leap = tuning.count("loop.leap", if style == Style::Gpu { 16 } else { 1 }).min(64);
        Self { leap, run_up: tuning.count("loop.run_up", leap).min(1 << 20) }
    }
}

/// What a loop's blocks cost, if they are nothing but arithmetic, which may run when it is not wanted.
pub(crate) fn arithmetic_cost(blocks: [&Block; 2]) -> Option<usize> {
    let is_impure = |op: &Op| !matches!(op, Op::Const { .. } | Op::Scalar { .. } | Op::If(_));
    blocks.iter().flat_map(|block| &block.ops).map(|op| (!op.any(is_impure)).then(|| op.cost())).sum()
}

impl Steady<'_> {
    /// How many steps a leap takes, if the loop suits leaps.
    pub fn leap_len(&self, pace: Pace) -> Option<usize> {
        if self.repeated.carried.iter().any(|field| self.step.types.is_array(field.state)) {
            return None;
        }
        let steps = pace.leap.min(MAX_COST / arithmetic_cost([self.test, &self.repeated.body])?.max(1));
        (steps >= MIN_STEPS).then_some(steps)
    }

    /// The state after so many `steps`, and whether it is right.
    pub fn leap<'k>(&self, job: &Job<'_, 'k>, mut state: Vec<Val<'k>>, steps: usize) -> (Vec<Val<'k>>, Val<'k>) {
        // Over less than half of its type's range, a counter's two ends tell whether it has wrapped.
        let spans_little = |limit: &Limit| {
            limit.increment.abs() * (steps as i128) < self.step.types.element(limit.bound).signed().range().1
        };
        let limits: Vec<_> = self.limits().filter(spans_little).collect();
        let fields: Vec<_> = self.repeated.carried.iter().map(|field| field.state).collect();
        let (once, each_step): (Vec<Value>, Vec<Value>) = (self.premises.iter())
            .filter(|&&premise| limits.iter().all(|limit| limit.premise != premise))
            .partition(|premise| fields.contains(premise) || !self.own.contains(premise));

        job.bind(&fields, &state);
        let tests = once.iter().map(|&premise| self.as_known(premise, job.get(premise)));
        let tests = tests.chain(limits.iter().map(|limit| self.holds_throughout(job, limit, steps)));
        let mut held = tests.fold(job.k.constant(true), |all, more| all & more);
        for _ in 0..steps {
            job.bind(&fields, &state);
            fields.iter().for_each(|&field| self.assume(job, field));
            for block in [self.test, &self.repeated.body] {
                self.block(job, block, &each_step, &mut held);
            }
            state = self.repeated.carried.iter().map(|field| job.get(field.next)).collect();
        }
        (state, held)
    }

    /// Whether `actual` is what `value` is known to be.
    fn as_known<'k>(&self, value: Value, actual: Val<'k>) -> Val<'k> {
        if self.known[&value] { actual } else { !actual }
    }

    fn assume(&self, job: &Job, value: Value) {
        self.known.get(&value).into_iter().for_each(|&truth| job.bind(&[value], &[job.k.constant(truth)]));
    }

    fn holds_throughout<'k>(&self, job: &Job<'_, 'k>, limit: &Limit, steps: usize) -> Val<'k> {
        let (counter, bound) = (job.get(limit.counter.state), job.get(limit.bound));
        let at = |step: usize| counter + job.k.int(counter.ty(), limit.offset + limit.increment * step as i128);
        let (first, last) = (at(0), at(steps - 1));
        let (low, high) = if limit.increment < 0 { (last, first) } else { (first, last) };
        let nearest = if limit.is_left == self.known[&limit.premise] { high } else { low };
        let compared = if limit.is_left { nearest.with(limit.op, bound) } else { bound.with(limit.op, nearest) };
        low.le(high) & self.as_known(limit.premise, compared)
    }

    /// Lowers a block of a steady step, and adds to `held` those of its values that are among `premises`.
    fn block<'k>(&self, job: &Job<'_, 'k>, block: &Block, premises: &[Value], held: &mut Val<'k>) {
        job.bind(&[block.token], &[job.k.constant(true)]);
        for op in &block.ops {
            match op {
                Op::If(branch)
                    if self.tokens.contains(&branch.token)
                        && let Some(&taken) = self.known.get(&branch.condition) =>
                {
                    self.block(job, if taken { &branch.then } else { &branch.otherwise }, premises, held);
                    for merge in &branch.merges {
                        job.bind(&[merge.result], &[job.get(if taken { merge.then } else { merge.otherwise })]);
                    }
                }
                _ => job.op(op),
            }
            for result in op.results() {
                if premises.contains(&result) {
                    *held = *held & self.as_known(result, job.get(result));
                }
                self.assume(job, result);
            }
        }
    }
}
