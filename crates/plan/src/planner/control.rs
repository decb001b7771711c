//! Branches and loops that the host runs.

use super::{Home, Outcome, Planner};
use crate::{HostVal, Input, Instr, Slot, Unsupported};
use warpfold_ir::graph::{Block, If, Loop, Merge, Repeat, Value};
use warpfold_ir::{CompareOp, Origin, Scalar};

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
    fn give(&mut self, origin: &Origin, slots: &[Slot], values: impl Iterator<Item = Value>) -> Outcome {
        let mut unstored = Vec::new();
        for (&slot, value) in slots.iter().zip(values) {
            match (slot, self.home(value)) {
                (Slot::Register(result), _) => {
                    self.host.push(Instr::Copy { result, source: self.on_host(value).register })
                }
                (Slot::Buffer(buffer), Home::Ready(Input::Array(source) | Input::Cell(source))) => {
                    self.host.share(buffer, source)
                }
                (Slot::Buffer(buffer), _) => unstored.push((buffer, value)),
            }
        }
        if !unstored.is_empty() {
            let (buffers, values): (Vec<_>, Vec<_>) = unstored.into_iter().unzip();
            let cells = self.store_cells(vec![origin.clone()], &[], &values)?;
            buffers.into_iter().zip(cells).for_each(|(buffer, source)| self.host.hand_over(buffer, source));
        }
        Ok(())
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
                let given = branch.merges.iter().map(|merge| if taken { merge.then } else { merge.otherwise });
                planner.give(&branch.origin, &slots, given)
            })
        };
        let chosen = Instr::If { condition, then: arm(&branch.then, true)?, otherwise: arm(&branch.otherwise, false)? };
        if self.is_true(branch.token) {
            self.host.push(chosen);
            return Ok(());
        }
        let clear = |(&slot, merge): (&Slot, &Merge)| match slot {
            Slot::Register(result) => {
                self.host.push(Instr::Const { result, value: Scalar::zero(self.host.type_of(result)) })
            }
            Slot::Buffer(buffer) => self.host.allocate_zeros(buffer, i64::from(!self.types.is_array(merge.result))),
        };
        let otherwise = self.host.nested(|| slots.iter().zip(&branch.merges).for_each(clear)).0;
        self.host.push(Instr::If { condition: token, then: vec![chosen], otherwise });
        Ok(())
    }

    /// The state moves from slot to slot rather than being shared, so that a scatter into it can be in place.
    pub(super) fn repeat(&mut self, repeated: &'a Loop) -> Outcome {
        let (host, fields) = (self.host, || repeated.carried.iter());
        let between: Vec<_> = fields().map(|field| self.new_slot(field.result)).collect();
        self.give(&repeated.origin, &between, fields().map(|field| field.initial))?;
        let (token, step, again) = (self.on_host(repeated.token), host.constant(0i64), host.constant(false));
        let body = self.conditional(|planner| {
            let state = planner.take(fields().map(|field| field.state), &between);
            host.assign(again, planner.test(&repeated.repeat, step)?);
            let then = planner.conditional(|planner| {
                planner.take(fields().map(|field| field.state), &state);
                planner.block(&repeated.body)?;
                planner.give(&repeated.origin, &between, fields().map(|field| field.next))?;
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
