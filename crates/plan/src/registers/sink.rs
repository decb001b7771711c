//! Moves each piece of arithmetic into the one branch that needs it, and drops what nothing does.

use super::Role;
use crate::{Instr, Register};
use rustc_hash::FxHashMap;

/// Where in a list a register is read.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// Only in this arm of the `If` with this position.
    Arm(usize, usize),
    Anywhere,
}

pub(super) fn into_branches(code: &mut Vec<Instr>, roles: &[Role]) {
    let (mut needs, mut next_write) = (FxHashMap::default(), FxHashMap::default());
    // Both go from the end of the list to its start, and so do the positions.
    let (mut kept, mut sunk) = (Vec::<Instr>::new(), Vec::<[Vec<Instr>; 2]>::new());
    while let Some(mut instr) = code.pop() {
        let (position, mut place) = (kept.len(), Need::Anywhere);
        if let Instr::Compute { result, operands, .. } = &instr
            && roles[result.0] == Role::Local
        {
            let Some(&need) = needs.get(result) else { continue };
            let changes_before = |branch| operands.iter().any(|operand| next_write.get(operand) > Some(&branch));
            if matches!(need, Need::Arm(branch, _) if !changes_before(branch)) {
                place = need;
            }
        }
        let mut note = |register: &mut Register, need| {
            needs
                .entry(*register)
                .and_modify(|known| *known = if *known == need { need } else { Need::Anywhere })
                .or_insert(need);
        };
        instr.each_read(&mut |register| note(register, place));
        let branches = matches!(instr, Instr::If { .. });
        for (arm, inner) in instr.lists_mut().enumerate() {
            let need = if branches { Need::Arm(position, arm) } else { Need::Anywhere };
            Instr::walk_mut(inner, &mut |instr| instr.each_read(&mut |register| note(register, need)));
        }
        if let Need::Arm(branch, arm) = place {
            sunk[branch][arm].push(instr);
            continue;
        }
        Instr::walk(std::slice::from_ref(&instr), &mut |instr| {
            next_write.extend(instr.written().map(|register| (register, position)))
        });
        kept.push(instr);
        sunk.push(Default::default());
    }
    for (mut instr, sunk) in kept.into_iter().zip(sunk).rev() {
        for (inner, sunk) in instr.lists_mut().zip(sunk) {
            inner.splice(..0, sunk.into_iter().rev());
            into_branches(inner, roles);
        }
        code.push(instr);
    }
}
