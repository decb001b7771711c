//! Turns each constant whose register is set nowhere else into that register's first value, which costs a call nothing.

use crate::{Instr, Plan, Register};

pub(crate) fn extract(plan: &mut Plan) {
    let mut writers = vec![0; plan.registers.len()];
    Instr::walk(&plan.code, &mut |instr| instr.written().for_each(|register| writers[register.0] += 1));
    retain(&mut plan.code, &mut |instr| match *instr {
        Instr::Const { result: Register(result), value } if writers[result] == 1 => {
            plan.registers[result] = value;
            false
        }
        _ => true,
    });
}

fn retain(code: &mut Vec<Instr>, keep: &mut dyn FnMut(&Instr) -> bool) {
    code.retain_mut(|instr| {
        instr.lists_mut().for_each(|inner| retain(inner, keep));
        keep(instr)
    });
}
