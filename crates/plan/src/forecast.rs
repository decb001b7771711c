//! Finds the kernels that a call is going to need, so that they can be compiled side by side.
//!
//! It runs the host's arithmetic and nothing else. What only the device could tell is unknown, and a branch on that is
//! passed over: its kernels are compiled if the call comes to them.

use crate::{Instr, Plan};
use std::collections::BTreeSet;
use warpfold_ir::Scalar;

impl Plan {
    /// `registers` are as the call starts.
    pub fn forecast(&self, registers: &[Scalar]) -> BTreeSet<usize> {
        let mut scout = Scout { registers: registers.iter().copied().map(Some).collect(), kernels: [].into() };
        scout.run(&self.code);
        scout.kernels
    }
}

struct Scout {
    registers: Vec<Option<Scalar>>,
    kernels: BTreeSet<usize>,
}

impl Scout {
    /// Gives nothing if a check ends the call.
    fn run(&mut self, code: &[Instr]) -> Option<()> {
        for instr in code {
            match instr {
                Instr::Const { result, value } => self.registers[result.0] = Some(*value),
                Instr::Copy { result, source } => self.registers[result.0] = self.registers[source.0],
                Instr::Compute { result, op, operands } => {
                    let known: Option<Vec<_>> = operands.iter().map(|operand| self.registers[operand.0]).collect();
                    self.registers[result.0] = known.map(|operands| op.eval(&operands));
                }
                Instr::TryAllocate { granted, .. } => self.registers[granted.0] = Some(true.into()),
                Instr::Check { holds, .. } => self.registers[holds.0].is_none_or(Scalar::is_true).then_some(())?,
                Instr::If { condition, then, otherwise } if let Some(known) = self.registers[condition.0] => {
                    self.run(if known.is_true() { then } else { otherwise })?
                }
                Instr::Repeat { body, .. } => {
                    self.run(body)?;
                    self.forget(instr);
                }
                Instr::Launch { grid, .. } if self.registers[grid.0].is_some_and(|grid| grid.bits() == 0) => {}
                Instr::Launch { kernel, .. } | Instr::Fit { kernel, .. } => {
                    self.kernels.insert(*kernel);
                    self.forget(instr);
                }
                _ => self.forget(instr),
            }
        }
        Some(())
    }

    fn forget(&mut self, instr: &Instr) {
        Instr::walk(std::slice::from_ref(instr), &mut |instr| {
            instr.written().for_each(|register| self.registers[register.0] = None);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Buffer, Register};

    #[test]
    fn it_follows_known_branches_and_passes_over_the_others() {
        let [yes, read, zero, one] = [0, 1, 2, 3].map(Register);
        let launch = |kernel, grid| Instr::Launch { kernel, arguments: vec![], grid, block: one };
        let branch = |condition, [a, b]: [usize; 2]| Instr::If {
            condition,
            then: vec![launch(a, one)],
            otherwise: vec![launch(b, one)],
        };
        let code = [
            branch(yes, [0, 1]),
            launch(2, zero),
            Instr::Repeat {
                body: vec![launch(3, one), Instr::Read { result: read, buffer: Buffer(0), position: zero }],
                again: read,
            },
            branch(read, [4, 5]),
            launch(6, one),
        ];
        let registers = [true.into(), true.into(), 0i64.into(), 1i64.into()].map(Some).into();
        let mut scout = Scout { registers, kernels: [].into() };
        scout.run(&code);
        assert_eq!(scout.kernels, [0, 3, 6].into());
    }
}
