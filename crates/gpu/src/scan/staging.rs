//! Chooses what a scan keeps of each element in shared memory. The fewer bytes, the more elements a tile holds.
//!
//! It keeps the items, unless cheap arithmetic makes them from something smaller: then it keeps that, and repeats the
//! arithmetic in both passes. The prefixes that the sinks need then take over the same slots where the sizes match.

use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Op, Value};
use warpfold_plan::Step;

/// The cost of the arithmetic that is worth repeating.
const REPEATED_COST: usize = 24;

pub(super) struct Staging<'h> {
    /// The operations of the body that run once, and those that run in each pass.
    pub once: Vec<&'h Op>,
    pub repeated: Vec<&'h Op>,
    /// The value that each of the first slots holds at the start.
    pub inputs: Vec<Value>,
    /// The prefixes that the sinks need: each one's field, its value and its slot.
    pub outputs: Vec<(usize, Value, usize)>,
    /// An unsigned type for each slot.
    pub slots: Vec<ScalarType>,
}

impl<'h> Staging<'h> {
    pub fn new(step: &'h Step) -> Self {
        let (plain, lean) = (Self::repeating(step, &[]), Self::repeating(step, &final_arithmetic(&step.nest.body.ops)));
        let is_cheap = lean.repeated.iter().map(|op| op.cost()).sum::<usize>() <= REPEATED_COST;
        if is_cheap && lean.bytes() < plain.bytes() { lean } else { plain }
    }

    pub fn bytes(&self) -> usize {
        self.slots.iter().map(|slot| slot.size()).sum()
    }

    /// `repeats` says which of the body's operations are repeated; those past its end are not.
    fn repeating(step: &'h Step, repeats: &[bool]) -> Self {
        let nest = step.nest;
        let (fold, scan) = (nest.fold.as_ref().expect("it is a scan"), nest.scan().expect("it is a scan"));
        let those = |wanted| {
            nest.body
                .ops
                .iter()
                .enumerate()
                .filter(move |op| (repeats.get(op.0) == Some(&true)) == wanted)
                .map(|op| op.1)
        };
        let (once, repeated): (Vec<_>, Vec<_>) = (those(false).collect(), those(true).collect());
        let needed: Vec<_> = repeated.iter().flat_map(|op| operands(op)).chain(&fold.items).collect();
        let inputs: Vec<_> =
            once.iter().flat_map(|op| op.results()).filter(|result| needed.contains(&result)).collect();
        let slot_for = |value| step.types.element(value).unsigned();
        let mut slots: Vec<_> = inputs.iter().map(|&input| slot_for(input)).collect();

        let sunk = nest.stores.iter().map(|store| store.value);
        let scattered = nest
            .scatters
            .iter()
            .flat_map(|scatter| scatter.values.iter().chain(&scatter.index).chain([&scatter.token]));
        let used: Vec<_> =
            scan.after.ops.iter().flat_map(Op::free_values).chain(sunk).chain(scattered.copied()).collect();
        let mut outputs: Vec<(usize, Value, usize)> = Vec::new();
        for (field, &prefix) in scan.prefixes.iter().enumerate().filter(|(_, prefix)| used.contains(prefix)) {
            let is_free =
                |&slot: &usize| slots[slot] == slot_for(prefix) && outputs.iter().all(|output| output.2 != slot);
            let slot = (0..slots.len()).find(is_free).unwrap_or(slots.len());
            slots.extend((slot == slots.len()).then(|| slot_for(prefix)));
            outputs.push((field, prefix, slot));
        }
        Self { once, repeated, inputs, outputs, slots }
    }
}

fn operands(op: &Op) -> &[Value] {
    if let Op::Scalar { operands, .. } = op { operands } else { &[] }
}

/// For each operation, whether it is plain arithmetic on which only more of the same depends.
fn final_arithmetic(ops: &[Op]) -> Vec<bool> {
    let (mut is_final, mut needed_early) = (vec![false; ops.len()], std::collections::BTreeSet::new());
    for (position, op) in ops.iter().enumerate().rev() {
        is_final[position] =
            matches!(op, Op::Const { result, .. } | Op::Scalar { result, .. } if !needed_early.contains(result));
        if !is_final[position] {
            needed_early.extend(op.free_values());
        }
    }
    is_final
}
