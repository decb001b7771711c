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
