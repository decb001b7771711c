//! Finds the scalars that the host must know: those that decide shapes and control, the results, and all they need.
//!
//! A scalar in the state of a loop, or one that a branch gives, stays on the device if it comes from there and the host
//! has no need of it.

use warpfold_ir::graph::{Graph, Op, Repeat, Types, Value};

/// Whether a branch or loop is run by the host, because it holds parallel work or passes arrays on.
pub(crate) fn steers_arrays(op: &Op, types: &Types) -> bool {
    matches!(op, Op::If(_) | Op::Loop(_))
        && op.any(|inner| matches!(inner, Op::Nest(_)) || inner.results().iter().any(|&result| types.is_array(result)))
}

/// Whether `op` holds a loop that reads arrays: the host would have to wait for the device at every step.
pub(crate) fn walks_arrays(op: &Op) -> bool {
    op.any(|inner| matches!(inner, Op::Loop(_))) && op.any(|inner| matches!(inner, Op::Load(_)))
}

/// Whether `op` is or holds a check or a print that must run even if no result needs it.
pub(crate) fn always_fires(op: &Op) -> bool {
    op.prints() || op.any(|inner| matches!(inner, Op::Check { fault, .. } if fault.kind.always_fires()))
}

/// Three answers for each value.
pub(crate) struct Placement {
    /// Whether the host needs it.
    pub wanted: Vec<bool>,
    /// Whether it is a scalar that a loop or a branch passes on in a buffer.
    pub stays: Vec<bool>,
    /// Whether it is an array that a scatter may change in place.
    pub overwritten: Vec<bool>,
}

impl Placement {
    pub fn of(graph: &Graph) -> Self {
        let (ops, types) = (&graph.body.ops, &graph.types);
        let [mut wanted, mut remote, mut stays, mut overwritten] = [(); 4].map(|()| vec![false; types.count()]);
        graph.results.iter().for_each(|result| wanted[result.index()] = true);
        until_settled(&mut wanted, |wanted| mark(ops, types, wanted, &|wanted, field| wanted[field.index()]));
        until_settled(&mut remote, |remote| spread(ops, types, &wanted, remote));
        mark(ops, types, &mut wanted, &|_, field| !remote[field.index()]);
        each_backwards(ops, types, &mut |op| {
            if let Op::Nest(nest) = op {
                nest.destinations().for_each(|array| overwritten[array.index()] = true);
            }
            for Field { own, result, given } in fields(op) {
                [own, result].iter().for_each(|value| stays[value.index()] = remote[own.index()]);
                let is_overwritten = overwritten[own.index()] || overwritten[result.index()];
                given.iter().for_each(|value| overwritten[value.index()] |= is_overwritten);
            }
        });
        Self { wanted, stays, overwritten }
    }
}

fn until_settled(flags: &mut Vec<bool>, raise: impl Fn(&mut [bool])) {
    let mut before = Vec::new();
    while before != *flags {
        before.clone_from(flags);
        raise(flags);
    }
}

/// One field of a loop's state, or one result of a branch, with the two values that it may be given.
struct Field {
    own: Value,
    result: Value,
    given: [Value; 2],
}

fn fields(op: &Op) -> Vec<Field> {
    match op {
        Op::If(branch) => branch
            .merges
            .iter()
            .map(|merge| Field { own: merge.result, result: merge.result, given: [merge.then, merge.otherwise] })
            .collect(),
        Op::Loop(repeated) => repeated
            .carried
            .iter()
            .map(|field| Field { own: field.state, result: field.result, given: [field.initial, field.next] })
            .collect(),
        _ => Vec::new(),
    }
}

/// Shows the nests, branches and loops that the host runs, last first, and each after those inside it.
fn each_backwards(ops: &[Op], types: &Types, see: &mut dyn FnMut(&Op)) {
    for op in ops.iter().rev() {
        if steers_arrays(op, types) {
            op.lists().into_iter().for_each(|ops| each_backwards(ops, types, see));
            see(op);
        } else if matches!(op, Op::Nest(_)) {
            see(op);
        }
    }
}

/// Marks the scalars that the host would have to wait for, and does not need.
fn spread(ops: &[Op], types: &Types, wanted: &[bool], remote: &mut [bool]) {
    let raise =
        |remote: &mut [bool], value: Value| remote[value.index()] = !wanted[value.index()] && !types.is_array(value);
    for op in ops {
        if steers_arrays(op, types) {
            op.lists().into_iter().for_each(|ops| spread(ops, types, wanted, remote));
            for Field { own, result, given } in fields(op) {
                if !wanted[own.index()] && given.iter().any(|value| remote[value.index()]) {
                    [own, result].into_iter().for_each(|value| raise(remote, value));
                }
            }
        } else if op.any(|op| matches!(op, Op::Nest(_) | Op::Load(_)))
            || op.free_values().iter().any(|value| remote[value.index()])
        {
            op.results().into_iter().for_each(|value| raise(remote, value));
        }
    }
}

/// Marks what the host needs, given which fields of loops and branches it `keeps`.
fn mark(ops: &[Op], types: &Types, wanted: &mut [bool], keeps: &dyn Fn(&[bool], Value) -> bool) {
    for op in ops.iter().rev() {
        if let Op::Nest(nest) = op {
            let sizes = nest.extents.iter().copied().chain(nest.result_extents()).chain(nest.workspace_extents());
            sizes.chain([nest.token]).for_each(|value| wanted[value.index()] = true);
        } else if let Op::Foreign(_) = op {
            op.free_values().iter().for_each(|value| wanted[value.index()] = true);
        } else if steers_arrays(op, types) {
            let controls = match op {
                Op::If(branch) => [branch.token, branch.condition],
                Op::Loop(repeated) => {
                    let (Repeat::Count { count: limit, .. } | Repeat::While { condition: limit, .. }) = repeated.repeat;
                    [repeated.token, limit]
                }
                _ => unreachable!("it is a branch or a loop"),
            };
            let kept: Vec<_> = fields(op).into_iter().filter(|field| keeps(wanted, field.own)).collect();
            kept.iter().flat_map(|field| field.given).chain(controls).for_each(|value| wanted[value.index()] = true);
            op.lists().into_iter().rev().for_each(|ops| mark(ops, types, wanted, keeps));
        } else if !walks_arrays(op) && (always_fires(op) || op.results().iter().any(|result| wanted[result.index()])) {
            op.free_values().iter().for_each(|value| wanted[value.index()] = true);
            op.walk(&mut |inner| inner.results().iter().for_each(|result| wanted[result.index()] = true));
        }
    }
}
