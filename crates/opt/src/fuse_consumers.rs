//! Moves a map or a plain scatter that reads a scan, element for element, to the end of that scan. A map
//! rides on a nest of reductions, such as row sums, in the same way.
//!
//! It acts when the reader has the scan's extents and takes nothing else from it, and nothing has read the scan in
//! between, unless the user asked for the array or the kernel is full. The scan moves down to the reader; its own
//! stores are pruned if they are then dead.

use crate::{MAX_KERNEL_OPS, sizes::Sizes};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Flow, Graph, Nest, Op, Scatter, Storage, Value};

pub(crate) fn run(graph: &mut Graph) {
    let mut sizes = Sizes::new(graph);
    list(&mut graph.body.ops, &mut sizes, true);
}

fn list(ops: &mut Vec<Op>, sizes: &mut Sizes, outermost: bool) {
    let mut out: Vec<Option<Op>> = Vec::new();
    // For each result of a scan, where the scan is in `out`; and the scans that something has read.
    let (mut scans, mut pinned) = (FxHashMap::<Value, usize>::default(), FxHashSet::default());
    for mut op in std::mem::take(ops) {
        op.each_list(|inner| list(inner, sizes, false));
        let read: Vec<usize> = op.free_values().iter().filter_map(|value| scans.get(value).copied()).collect();
        let can_follow = |&&position: &&usize| matches!(&out[position], Some(scan) if !pinned.contains(&position) && can_follow(scan, &op, sizes));
        if let Some(&position) = read.iter().find(can_follow)
            && let (Some(Op::Nest(scan)), Op::Nest(reader)) = (out[position].take(), op.clone())
        {
            op = Op::Nest(Box::new(merge(*scan, *reader)));
        }
        pinned.extend(read);
        if matches!(&op, Op::Nest(nest) if nest.scan().is_some() && nest.flow == Flow::Parallel || reduces_each(nest)) {
            scans.extend(op.results().into_iter().map(|result| (result, out.len())));
        }
        if outermost {
            sizes.pass(&op);
        }
        out.push(Some(op));
    }
    ops.extend(out.into_iter().flatten());
}

/// Whether each element of its results is made by a reduction of its own.
fn reduces_each(nest: &Nest) -> bool {
    let stores_each = nest.is_map() || matches!(nest.flow, Flow::Segments { .. }) && nest.stacks.is_empty();
    stores_each && nest.holds_reduction()
}

fn can_follow(scan_op: &Op, reader_op: &Op, sizes: &mut Sizes) -> bool {
    let (Op::Nest(scan), Op::Nest(reader)) = (scan_op, reader_op) else { return false };
    let runs_alike = scan.token == reader.token || sizes.is_sure(scan.token) && sizes.is_sure(reader.token);
    let one_order = scan.stores.iter().all(|store| store.index == scan.stores[0].index);
    let is_parallel = matches!(reader.flow, Flow::Parallel) && reader.fold.is_none() && reader.stacks.is_empty();
    let are_plain = reader.scatters.is_empty() || reader.scatters.iter().chain(&scan.scatters).all(Scatter::is_plain);
    let is_simple = match scan.scan() {
        Some(_) => is_parallel && are_plain && !reader.holds_reduction(),
        None => reader.is_map() && !reader.body.ops.iter().any(|op| op.any(|op| matches!(op, Op::Nest(_)))),
    };
    if !is_simple || !runs_alike || !one_order || !sizes.same(&scan.extents, &reader.extents) {
        return false;
    }
    let size: usize = scan.sink_block().ops.iter().chain(&reader.body.ops).map(Op::count).sum();
    if scan.storage == Storage::Requested || size > MAX_KERNEL_OPS {
        return false;
    }
    // Apart, the two can overwrite an array that they read without a copy of it.
    if reader.destinations().any(|array| scan.reads().contains(&array) || reader.reads().contains(&array)) {
        return false;
    }
    let mut rest = reader.clone();
    rest.body.ops.retain(|op| stored_value(scan, reader, op).is_none());
    let results = scan_op.results();
    !Op::Nest(rest).free_values().iter().any(|value| results.contains(value))
}

/// If `op` loads one of the scan's arrays at the reader's own index: its result, and the value that is stored there.
fn stored_value(scan: &Nest, reader: &Nest, op: &Op) -> Option<(Value, Value)> {
    let Op::Load(load) = op else { return None };
    let store = scan.stores.iter().find(|store| store.result == load.array)?;
    (load.index == reader.index && load.shape == reader.extents && load.token == reader.body.token)
        .then_some((load.result, store.value))
}

fn merge(mut scan: Nest, mut reader: Nest) -> Nest {
    let mut names: FxHashMap<_, _> = reader.body.ops.iter().filter_map(|op| stored_value(&scan, &reader, op)).collect();
    reader.body.ops.retain(|op| !matches!(op, Op::Load(load) if names.contains_key(&load.result)));
    names.extend(reader.index.iter().copied().zip(scan.stores[0].index.iter().copied()));
    names.insert(reader.body.token, scan.sink_block().token);
    let mut renamed = Op::Nest(Box::new(reader));
    renamed.substitute(&mut |value| names.get(&value).copied().unwrap_or(value));
    let Op::Nest(reader) = renamed else { unreachable!("it is still a nest") };
    let after = scan.fold.as_mut().and_then(|fold| fold.scan.as_mut()).map(|scan| &mut scan.after);
    after.unwrap_or(&mut scan.body).ops.extend(reader.body.ops);
    scan.stores.extend(reader.stores);
    scan.scatters.extend(reader.scatters);
    let new_origins: Vec<_> = reader.origins.into_iter().filter(|origin| !scan.origins.contains(origin)).collect();
    scan.origins.extend(new_origins);
    Nest { token: reader.token, storage: reader.storage, ..scan }
}
