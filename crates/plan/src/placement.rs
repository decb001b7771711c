//! Finds the scalars that the host must know: those that decide shapes and control, the results, and all they need.

use warpfold_ir::graph::{Graph, Op, Part, Types};

/// Whether a branch or loop is run by the host, because it holds parallel work or passes arrays on.
pub(crate) fn steers_arrays(op: &Op, types: &Types) -> bool {
    matches!(op, Op::If(_) | Op::Loop(_))
        && op.any(|inner| matches!(inner, Op::Nest(_)) || inner.results().iter().any(|&result| types.is_array(result)))
}

/// Whether `op` holds a loop that reads arrays: the host would have to wait for the device at every step.
pub(crate) fn walks_arrays(op: &Op) -> bool {
    op.any(|inner| matches!(inner, Op::Loop(_))) && op.any(|inner| matches!(inner, Op::Load(_)))
}

/// Whether `op` is or holds a check that must run even if no result needs it.
pub(crate) fn always_fires(op: &Op) -> bool {
    op.any(|inner| matches!(inner, Op::Check { fault, .. } if fault.kind.always_fires()))
}

/// For each value, whether the host needs it.
pub(crate) fn wanted_on_host(graph: &Graph) -> Vec<bool> {
    let mut wanted = vec![false; graph.types.count()];
    graph.results.iter().for_each(|result| wanted[result.index()] = true);
    mark(&graph.body.ops, &graph.types, &mut wanted);
    wanted
}

fn mark(ops: &[Op], types: &Types, wanted: &mut [bool]) {
    for op in ops.iter().rev() {
        if let Op::Nest(nest) = op {
            let sizes = nest.extents.iter().copied().chain(nest.result_extents()).chain(nest.workspace_extents());
            sizes.chain([nest.token]).for_each(|value| wanted[value.index()] = true);
        } else if steers_arrays(op, types) {
            let mut blocks = Vec::new();
            op.parts(&mut |part| match part {
                Part::Use(value) => wanted[value.index()] = true,
                Part::Ops(ops) => blocks.push(ops),
                Part::Open | Part::Bind(_) | Part::Close | Part::Define(_) => {}
            });
            blocks.into_iter().rev().for_each(|ops| mark(ops, types, wanted));
        } else if !walks_arrays(op) && (always_fires(op) || op.results().iter().any(|result| wanted[result.index()])) {
            op.free_values().iter().for_each(|value| wanted[value.index()] = true);
            op.walk(&mut |inner| inner.results().iter().for_each(|result| wanted[result.index()] = true));
        }
    }
}
