//! Branches and loops that the host runs.

use super::{Outcome, Planner};
use crate::{HostVal, Input, Instr, Slot, Unsupported};
use warpfold_ir::graph::{Block, If, Loop, Repeat, Value};
use warpfold_ir::{CompareOp, Scalar};

impl<'a> Planner<'a> {
    /// Takes the instructions that `write` adds, for a piece of code that may not run.
    fn conditional(&mut self, write: impl FnOnce(&mut Self) -> Outcome) -> Result<Vec<Instr>, Unsupported> {
        let (host, fetched) = (self.host, self.fetched.len());
        let (code, outcome) = host.nested(|| write(self));
        for (value, buffer) in self.fetched.split_off(fetched) {
            self.settle(value, Input::Cell(buffer));
        }
        outcome.map(|()| code)
    }

    /// Copies each value to its slot. The slots are no value's home yet, so the order does not matter.
    fn give(&mut self, slots: &[Slot], values: impl Iterator<Item = Value>) {
        for (&slot, value) in slots.iter().zip(values) {
            let instr = match slot {
                Slot::Register(result) => Instr::Copy { result, source: self.on_host(value).register },
                Slot::Buffer(buffer) => Instr::Share { buffer, source: self.buffer(value) },
            };
            self.host.push(instr);
        }
    }

    /// Moves the contents of `slots` to new homes for `values`, and gives those.
    fn take(&mut self, values: impl Iterator<Item = Value>, slots: &[Slot]) -> Vec<Slot> {
        let take = |(value, &slot)| {
            let home = self.bind(value);
            self.host.push(match (home, slot) {
                (Slot::Register(result), Slot::Register(source)) => Instr::Copy { result, source },
                (Slot::Buffer(buffer), Slot::Buffer(source)) => Instr::Move { buffer, source },
                _ => unreachable!("a loop's state keeps its type"),
            });
            home
        };
        values.zip(slots).map(take).collect()
    }

    pub(super) fn branch(&mut self, branch: &'a If) -> Outcome {
        let slots: Vec<_> = branch.merges.iter().map(|merge| self.bind(merge.result)).collect();
        let (token, condition) = (self.on_host(branch.token).register, self.on_host(branch.condition).register);
        let mut arm = |block: &'a Block, taken: bool| {
            self.conditional(|planner| {
                planner.block(block)?;
                planner
                    .give(&slots, branch.merges.iter().map(|merge| if taken { merge.then } else { merge.otherwise }));
                Ok(())
            })
        };
        let chosen = Instr::If { condition, then: arm(&branch.then, true)?, otherwise: arm(&branch.otherwise, false)? };
        if self.is_true(branch.token) {
            self.host.push(chosen);
            return Ok(());
        }
        let clear = |&slot: &Slot| match slot {
            Slot::Register(result) => {
                self.host.push(Instr::Const { result, value: Scalar::zero(self.host.type_of(result)) })
            }
            Slot::Buffer(buffer) => self.host.allocate(buffer, 0),
        };
        let otherwise = self.host.nested(|| slots.iter().for_each(clear)).0;
        self.host.push(Instr::If { condition: token, then: vec![chosen], otherwise });
        Ok(())
    }

    /// The state moves from slot to slot rather than being shared, so that a scatter into it can be in place.
    pub(super) fn repeat(&mut self, repeated: &'a Loop) -> Outcome {
        let (host, fields) = (self.host, || repeated.carried.iter());
        let between: Vec<_> = fields().map(|field| self.new_slot(field.result)).collect();
        self.give(&between, fields().map(|field| field.initial));
        let (token, step, again) = (self.on_host(repeated.token), host.constant(0i64), host.constant(false));
        let body = self.conditional(|planner| {
            let state = planner.take(fields().map(|field| field.state), &between);
            host.assign(again, planner.test(&repeated.repeat, step)?);
            let then = planner.conditional(|planner| {
                planner.take(fields().map(|field| field.state), &state);
                planner.block(&repeated.body)?;
                planner.give(&between, fields().map(|field| field.next));
                host.assign(step, step + 1);
                Ok(())
            })?;
            let leave = |(&slot, &state)| match (slot, state) {
                (Slot::Buffer(buffer), Slot::Buffer(source)) => Some(Instr::Move { buffer, source }),
                _ => None,
            };
            let otherwise = between.iter().zip(&state).filter_map(leave).collect();
            host.push(Instr::If { condition: again.register, then, otherwise });
            Ok(())
        })?;
        let then = vec![Instr::Repeat { body, again: again.register }];
        host.push(Instr::If { condition: token.register, then, otherwise: vec![] });
        self.take(fields().map(|field| field.result), &between);
        Ok(())
    }

    /// Whether the loop takes the step numbered `step`.
    fn test(&mut self, repeat: &'a Repeat, step: HostVal<'a>) -> Result<HostVal<'a>, Unsupported> {
        Ok(match repeat {
            Repeat::Count { count, index } => {
                self.settle(*index, Input::Register(step.register));
                step.with(CompareOp::Lt, self.on_host(*count))
            }
            Repeat::While { test, condition } => {
                self.block(test)?;
                self.on_host(*condition)
            }
        })
    }
}
