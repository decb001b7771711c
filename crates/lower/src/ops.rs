//! Lowers scalar operations, checks, loads, branches and loops.
//!
//! A lane that fails a check records the failure, if it is the first, and carries on with zeros. So it still meets
//! every barrier, and whatever goes wrong as a result comes second and is never reported. Only a loop could turn such
//! values into a hang, so loops stop once the call has failed.

use crate::job::Binding;
use crate::{Job, Style, placed::Placing, steady::Steady};
use std::cell::Cell;
use warpfold_ir::graph::{Block, If, Load, Loop, Op, Repeat, Value};
use warpfold_ir::{Origin, ScalarOp};
use warpfold_kernel::{Array, Val, Variables, math};
use warpfold_plan::Unsupported;

impl<'h, 'k> Job<'h, 'k> {
    pub(crate) fn block(&self, block: &Block) {
        self.bind(&[block.token], &[self.k.constant(true)]);
        block.ops.iter().for_each(|op| self.op(op));
        self.placing.get().into_iter().for_each(|placing| placing.close(block));
    }

    pub(crate) fn op(&self, op: &Op) {
        match op {
            Op::Const { result, value } => self.bind(&[*result], &[self.k.constant(*value)]),
            Op::ConstArray { .. } => unreachable!("constant arrays are hoisted out of every kernel"),
            Op::Foreign(_) => unreachable!("a callback inside a nest has become its fallback"),
            Op::Scalar { result, op, operands, token: _ } => {
                self.bind(&[*result], &[self.compute(*op, &self.get_all(operands))]);
            }
            Op::Check { result, token, holds, fault } => {
                let (token, holds) = (self.get(*token), self.get(*holds));
                self.k.when(token & !holds, || self.report(fault));
                self.bind(&[*result], &[token & holds]);
            }
            Op::Print { token, line } => {
                let leads = self.placing.get().map_or(self.k.constant(true), Placing::leads);
                self.k.when(self.get(*token) & leads, || self.print(line));
            }
            Op::Effect(effect) => self.effect(effect),
            Op::Load(load) => self.load(load),
            Op::If(_) | Op::Loop(_)
                if op.results().iter().any(|&own| self.step.types.is_array(own) && !self.passing.has(own)) =>
            {
                let reason = "passes an array whose size depends on the element through a branch or a loop; give it a size \
                              that does not, or move the branch inside its `map`";
                self.refuse(op.origin().expect("it has one"), reason, &op.results());
            }
            Op::If(branch) => self.branch(branch),
            Op::Loop(repeated) => self.repeat(repeated),
            Op::Nest(nest) if nest.placed().is_some() => self.spread(nest),
            Op::Nest(nest) => self.inner_nest(nest),
        }
    }

    pub(crate) fn compute(&self, op: ScalarOp, operands: &[Val<'k>]) -> Val<'k> {
        match op {
            ScalarOp::Math(function) if self.style == Style::Cpu => math::inline(function, operands),
            _ => self.k.compute(op, operands),
        }
    }

    /// Records why the kernel cannot be built, and binds `results` to something so that lowering can finish.
    pub(crate) fn refuse(&self, origin: &Origin, reason: &'static str, results: &[Value]) {
        self.refusal.borrow_mut().get_or_insert_with(|| Unsupported { origin: origin.clone(), reason: reason.into() });
        for &result in results {
            let binding = match self.step.types.is_array(result) {
                true => Binding::Array(self.k.buffer_param(self.step.types.element(result))),
                false => Binding::Scalar(self.zeros(&[result])[0]),
            };
            self.bindings.borrow_mut().insert(result, binding);
        }
    }

    pub(crate) fn zeros(&self, like: &[Value]) -> Vec<Val<'k>> {
        self.k.zeros(&like.iter().map(|&value| self.step.types.element(value)).collect::<Vec<_>>())
    }

    /// The memory and the index of the element at `position` of an array.
    pub(crate) fn locate(&self, array: Value, position: Val<'k>) -> (Array<'k>, Val<'k>) {
        self.bindings.borrow()[&array].locate(position)
    }

    fn load(&self, load: &Load) {
        if let Some(&value) = self.turned.borrow().get(&load.result) {
            return self.bind(&[load.result], &[value]);
        }
        let value = self.k.update_if(self.get(load.token), &self.zeros(&[load.result]), || {
            let own = self.position.get().filter(|_| !load.index.is_empty() && self.nest.is_positional(load));
            let position = own.unwrap_or_else(|| self.position_of(&load.shape, &load.index));
            self.announce(load, position);
            vec![self.read(load.array, position)]
        });
        self.bind(&[load.result], &value);
    }

    fn branch(&self, branch: &If) {
        let results: Vec<_> = branch.merges.iter().map(|merge| merge.result).collect();
        let places = self.places(&results);
        let arm = |block: &Block, taken: bool| {
            self.block(block);
            let given = branch.merges.iter().map(|merge| if taken { merge.then } else { merge.otherwise });
            self.send(&given.collect::<Vec<_>>(), &places)
        };
        let chosen =
            || self.k.if_else(self.get(branch.condition), || arm(&branch.then, true), || arm(&branch.otherwise, false));
        self.receive(&results, &places, &self.k.update_if(self.get(branch.token), &self.blanks(&results), chosen));
    }

    fn repeat(&self, repeated: &Loop) {
        let fields =
            |pick: fn(&warpfold_ir::graph::Carried) -> Value| repeated.carried.iter().map(pick).collect::<Vec<_>>();
        let places = self.places(&fields(|field| field.state));
        let state = self.k.variables(&self.send(&fields(|field| field.initial), &places));
        let enter = || self.receive(&fields(|field| field.state), &places, &state.get());
        let step = || {
            self.block(&repeated.body);
            state.set(&self.send(&fields(|field| field.next), &places));
        };
        self.k.when(self.get(repeated.token), || match &repeated.repeat {
            Repeat::Count { count, index } => self.count(*count, *index, || {
                enter();
                step();
            }),
            Repeat::While { test, condition } => {
                let test = || {
                    enter();
                    self.block(test);
                    self.get(*condition)
                };
                self.repeat_while(Steady::of(self.step, repeated), &state, test, step);
            }
        });
        self.receive(&fields(|field| field.result), &places, &state.get());
    }

    /// What a `while` loop tests beside its own condition.
    pub(crate) fn may_run<'j>(&'j self, steady: Option<&Steady>) -> impl Fn() -> Val<'k> + use<'j, 'h, 'k> {
        let is_bounded = steady.is_some_and(Steady::is_bounded);
        move || if is_bounded { self.k.constant(true) } else { !self.must_stop() }
    }

    fn repeat_while(&self, steady: Option<Steady>, state: &Variables<'k>, test: impl Fn() -> Val<'k>, step: impl Fn()) {
        let (k, may_run) = (self.k, self.may_run(steady.as_ref()));
        let finish = || k.while_loop(|| test() & may_run(), &step);
        let Some((steps, steady)) = steady.and_then(|steady| Some((steady.leap_len(self.pace)?, steady))) else {
            return finish();
        };
        let left = k.variables(&[k.constant(self.pace.run_up as u32)]);
        k.while_loop(
            || test() & left.get()[0].ne(0) & may_run(),
            || {
                step();
                left.set(&[left.get()[0] - 1]);
            },
        );
        k.when(test(), || {
            let reached = Cell::new(Vec::new());
            let leap = || {
                let (values, is_right) = steady.leap(self, state.get(), steps);
                reached.set(values);
                is_right & may_run()
            };
            k.while_loop(leap, || state.set(&reached.take()));
            finish();
        });
    }

    /// Runs `body` with `index` bound to each number below `count`.
    pub(crate) fn count(&self, count: Value, index: Value, body: impl FnOnce()) {
        if let Some(turning) = self.turning.borrow().as_ref().filter(|turning| turning.takes(index)) {
            return turning.count(self, count, index, body);
        }
        let run = || {
            self.k.for_loop(0, self.get(count), 1, |at| {
                self.bind(&[index], &[at]);
                body();
            });
        };
        if self.step.is_on_host(count) { run() } else { self.k.when(!self.must_stop(), run) }
    }

    /// Whether the step has a loop whose length a spoilt value could decide.
    pub(crate) fn may_run_long(&self) -> bool {
        self.nest.ops().any(|op| {
            op.any(|op| match op {
                Op::Loop(repeated) => match repeated.repeat {
                    Repeat::Count { count, .. } => !self.step.is_on_host(count),
                    Repeat::While { .. } => !Steady::of(self.step, repeated).is_some_and(|steady| steady.is_bounded()),
                },
                Op::Nest(inner) => !inner.extents.iter().all(|&extent| self.step.is_on_host(extent)),
                _ => false,
            })
        })
    }

    /// A CPU reads the record from its cache for next to nothing; a GPU's lane avoids the trip where it can.
    pub(crate) fn must_stop(&self) -> Val<'k> {
        match (&self.halted, self.placing.get()) {
            (_, Some(placing)) if placing.is_in_group() => placing.any(&|| self.has_failed()),
            (Some(halted), _) if !self.sees_others.get() => halted.get()[0],
            _ => self.agreed(self.has_failed()),
        }
    }
}
