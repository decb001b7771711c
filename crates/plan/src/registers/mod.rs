//! Shortens the host's arithmetic, which is most of what a small call costs.
//!
//! Each version of a step works out its sizes as if it were alone, and before the branch that picks among them.

mod common;
pub(crate) mod presets;
mod sink;
#[cfg(test)]
mod tests;

use crate::{Instr, Plan, Register, Slot};
use rustc_hash::FxHashMap;

/// The plan's constants must have become presets.
pub(crate) fn tidy(plan: &mut Plan) {
    let roles = roles(plan);
    common::share(plan, &roles);
    sink::into_branches(&mut plan.code, &roles);
    renumber(plan);
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It keeps its preset.
    Constant,
    /// One `Compute` sets it, and only what follows that in its list reads it.
    Local,
    Other,
}

fn roles(plan: &mut Plan) -> Vec<Role> {
    fn survey(code: &mut [Instr], roles: &mut [Role], in_scope: &mut [bool], strays: &mut Vec<Register>) {
        for instr in &mut *code {
            // A loop's test counts as read before its body, and so stays where it is.
            instr.each_read(&mut |register| strays.extend((!in_scope[register.0]).then_some(*register)));
            instr.lists_mut().for_each(|inner| survey(inner, roles, in_scope, strays));
            for Register(number) in instr.written() {
                let is_local = roles[number] == Role::Constant && matches!(instr, Instr::Compute { .. });
                (roles[number], in_scope[number]) = (if is_local { Role::Local } else { Role::Other }, true);
            }
        }
        code.iter().flat_map(Instr::written).for_each(|register| in_scope[register.0] = false);
    }
    let (mut roles, mut strays) = (vec![Role::Constant; plan.registers.len()], Vec::new());
    survey(&mut plan.code, &mut roles, &mut vec![false; plan.registers.len()], &mut strays);
    for Register(number) in strays {
        if roles[number] == Role::Local {
            roles[number] = Role::Other;
        }
    }
    each_outside(plan, &mut |register| roles[register.0] = Role::Other);
    roles
}

/// The registers that the plan names outside its code.
fn each_outside(plan: &mut Plan, see: &mut dyn FnMut(&mut Register)) {
    plan.params.iter_mut().chain(&mut plan.results).filter_map(Slot::register).for_each(&mut *see);
    plan.tunables.iter_mut().for_each(|tunable| see(&mut tunable.register));
    plan.efforts.iter_mut().for_each(|effort| see(&mut effort.size));
}

/// Drops the registers that nothing names, since each call copies them all.
fn renumber(plan: &mut Plan) {
    let (old, mut kept, mut numbers) = (std::mem::take(&mut plan.registers), Vec::new(), FxHashMap::default());
    let mut rename = |register: &mut Register| {
        *register = *numbers.entry(*register).or_insert_with(|| {
            kept.push(old[register.0]);
            Register(kept.len() - 1)
        })
    };
    each_outside(plan, &mut rename);
    Instr::walk_mut(&mut plan.code, &mut |instr| {
        instr.each_read(&mut rename);
        instr.each_written(&mut rename);
    });
    plan.registers = kept;
}
