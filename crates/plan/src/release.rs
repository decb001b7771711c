//! Releases each buffer after its last use, in the innermost list of instructions that holds all its uses.

use crate::{Argument, Buffer, Instr, Plan, Slot};
use std::collections::BTreeMap;

pub(crate) fn insert(plan: &mut Plan) {
    let mut totals = vec![0; plan.buffers.len()];
    count(&plan.code, &mut totals);
    // One use that no list holds keeps a result for the caller, and a parameter until the outermost list.
    for slot in plan.results.iter().chain(&plan.params) {
        if let Slot::Buffer(buffer) = slot {
            totals[buffer.0] += 1;
        }
    }
    let params = plan.params.iter().filter_map(|slot| match slot {
        Slot::Buffer(buffer) => Some(*buffer),
        Slot::Register(_) => None,
    });
    place(&mut plan.code, &totals, params);
}

fn direct_uses(instr: &Instr) -> Vec<Buffer> {
    match instr {
        Instr::Allocate { buffer, .. } | Instr::Constant { buffer, .. } | Instr::Read { buffer, .. } => vec![*buffer],
        Instr::TryAllocate { buffer, .. } | Instr::Truncate { buffer, .. } => vec![*buffer],
        Instr::Own(buffer) | Instr::Release(buffer) => vec![*buffer],
        Instr::Share { buffer, source } | Instr::Move { buffer, source } => vec![*buffer, *source],
        Instr::Launch { arguments, .. } => arguments
            .iter()
            .filter_map(|argument| if let Argument::Buffer(buffer) = argument { Some(*buffer) } else { None })
            .collect(),
        Instr::Const { .. } | Instr::Compute { .. } | Instr::Copy { .. } | Instr::Check { .. } => vec![],
        Instr::If { .. } | Instr::Repeat { .. } | Instr::Fit { .. } => vec![],
    }
}

fn count(code: &[Instr], totals: &mut [usize]) {
    for instr in code {
        direct_uses(instr).iter().for_each(|buffer| totals[buffer.0] += 1);
        match instr {
            Instr::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|inner| count(inner, totals)),
            Instr::Repeat { body, .. } => count(body, totals),
            _ => {}
        }
    }
}

/// Releases the buffers whose uses all lie in `code`, counting `entering` as used at its start.
/// Gives the uses that it saw of the others.
fn place(code: &mut Vec<Instr>, totals: &[usize], entering: impl Iterator<Item = Buffer>) -> BTreeMap<Buffer, usize> {
    let mut seen = BTreeMap::new();
    let mut note = |code: &mut Vec<Instr>, buffer: Buffer, uses: usize| {
        *seen.entry(buffer).or_insert(0) += uses;
        if seen[&buffer] == totals[buffer.0] {
            seen.remove(&buffer);
            code.push(Instr::Release(buffer));
        }
    };
    let original = std::mem::take(code);
    entering.for_each(|buffer| note(code, buffer, 1));
    for mut instr in original {
        let mut uses: Vec<_> = direct_uses(&instr).into_iter().map(|buffer| (buffer, 1)).collect();
        let mut inside = |inner: &mut Vec<Instr>| uses.extend(place(inner, totals, Vec::new().into_iter()));
        match &mut instr {
            Instr::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(inside),
            Instr::Repeat { body, .. } => inside(body),
            _ => {}
        }
        code.push(instr);
        uses.into_iter().for_each(|(buffer, uses)| note(code, buffer, uses));
    }
    seen
}
