//! Works out each value once: when the plan is made if its operands are constants, or else where it first comes.

use super::Role;
use crate::{Instr, Plan, Register};
use rustc_hash::FxHashMap;
use warpfold_ir::{Scalar, ScalarOp};

/// An operation, with its operands and their versions.
type Expression = (ScalarOp, Vec<(Register, usize)>);

struct Sharer<'a> {
    roles: Vec<Role>,
    presets: &'a mut [Scalar],
    /// What is read in place of each register.
    stand_ins: Vec<Register>,
    constants: FxHashMap<Scalar, Register>,
    /// Each goes up wherever its register may have changed.
    versions: Vec<usize>,
    available: FxHashMap<Expression, Register>,
}

pub(super) fn share(plan: &mut Plan, roles: &[Role]) {
    let mut sharer = Sharer {
        roles: roles.to_vec(),
        presets: &mut plan.registers,
        stand_ins: (0..roles.len()).map(Register).collect(),
        constants: FxHashMap::default(),
        versions: vec![0; roles.len()],
        available: FxHashMap::default(),
    };
    (0..roles.len()).filter(|&number| roles[number] == Role::Constant).for_each(|number| sharer.add_constant(number));
    sharer.list(&mut plan.code);
}

impl Sharer<'_> {
    fn add_constant(&mut self, number: usize) {
        self.roles[number] = Role::Constant;
        self.stand_ins[number] = *self.constants.entry(self.presets[number]).or_insert(Register(number));
    }

    fn list(&mut self, code: &mut Vec<Instr>) {
        let mut own = Vec::new();
        code.retain_mut(|instr| {
            if let Instr::Repeat { body, .. } = instr {
                Instr::walk(body, &mut |inner| self.pass(inner));
            }
            instr.lists_mut().for_each(|inner| self.list(inner));
            instr.each_read(&mut |register| *register = self.stand_ins[register.0]);
            let is_kept = match instr {
                Instr::Compute { result, op, operands } if self.roles[result.0] == Role::Local => {
                    self.is_new(*result, *op, operands, &mut own)
                }
                _ => true,
            };
            self.pass(instr);
            is_kept
        });
        own.iter().for_each(|expression| _ = self.available.remove(expression));
    }

    fn pass(&mut self, instr: &Instr) {
        instr.written().for_each(|register| self.versions[register.0] += 1);
    }

    /// If it is, its expression joins `own`. If not, `result` gets a stand-in.
    fn is_new(&mut self, result: Register, op: ScalarOp, operands: &[Register], own: &mut Vec<Expression>) -> bool {
        if operands.iter().all(|operand| self.roles[operand.0] == Role::Constant) {
            self.presets[result.0] =
                op.eval(&operands.iter().map(|operand| self.presets[operand.0]).collect::<Vec<_>>());
            self.add_constant(result.0);
            return false;
        }
        let expression = (op, operands.iter().map(|&operand| (operand, self.versions[operand.0])).collect());
        self.stand_ins[result.0] = *self.available.entry(expression).or_insert_with_key(|new| {
            own.push(new.clone());
            result
        });
        self.stand_ins[result.0] == result
    }
}
