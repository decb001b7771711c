//! Releases each buffer after its last use, in the innermost list of instructions that holds all its uses.
//!
//! If that use is inside a branch, so is the release: a scatter there may then take the buffer over.

use crate::{Buffer, Instr, Plan, Slot};
use std::collections::{BTreeMap, BTreeSet};

type Counts = BTreeMap<Buffer, usize>;

pub(crate) fn insert(plan: &mut Plan) {
    let mut totals = count(&plan.code);
    // One use that no list holds keeps a result for the caller, and a parameter until the outermost list.
    Slot::buffers(&plan.results)
        .chain(Slot::buffers(&plan.params))
        .for_each(|buffer| *totals.entry(buffer).or_default() += 1);
    let results: BTreeSet<_> = Slot::buffers(&plan.results).collect();
    place(&mut plan.code, &totals, Slot::buffers(&plan.params).filter(|param| !results.contains(param)).collect());
}

fn count(code: &[Instr]) -> Counts {
    let mut counts = Counts::new();
    Instr::walk(code, &mut |instr| {
        instr.buffers().into_iter().for_each(|buffer| *counts.entry(buffer).or_default() += 1)
    });
    counts
}

/// The buffers whose uses all lie in `code`.
fn local_to(code: &[Instr], totals: &Counts) -> BTreeSet<Buffer> {
    count(code).into_iter().filter(|(buffer, uses)| totals[buffer] == *uses).map(|(buffer, _)| buffer).collect()
}

/// Releases in `code` its local buffers, and those of `dying`, which nothing uses after it.
fn place(code: &mut Vec<Instr>, totals: &Counts, mut dying: BTreeSet<Buffer>) {
    dying.append(&mut local_to(code, totals));
    let mut reversed = Vec::new();
    while let Some(mut instr) = code.pop() {
        let mut last: BTreeSet<_> =
            count(std::slice::from_ref(&instr)).into_keys().filter(|buffer| dying.remove(buffer)).collect();
        instr.lists().flat_map(|inner| local_to(inner, totals)).for_each(|buffer| _ = last.remove(&buffer));
        let in_branches = if matches!(instr, Instr::If { .. }) { std::mem::take(&mut last) } else { BTreeSet::new() };
        instr.lists_mut().for_each(|inner| place(inner, totals, in_branches.clone()));
        reversed.extend(last.into_iter().map(Instr::Release).chain([instr]));
    }
    code.extend(dying.into_iter().map(Instr::Release).chain(reversed.into_iter().rev()));
}
