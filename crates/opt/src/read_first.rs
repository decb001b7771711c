//! Reads an array before a scatter overwrites it, so that the scatter can be in place and cost only its updates.
//!
//! A scatter moves down past the other readers of its destination, unless they need its result. If it reads that
//! destination itself, or that of a scatter which it follows, what it makes of those reads is stored by a map that
//! comes first. A branch keeps the old form for the sizes at which a copy of the destination is cheaper than that.

use crate::emit::Emit;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{
    Block, Graph, If, Load, Merge, Nest, Op, Storage, Store, Type, Types, Value, last_uses, rename,
};
use warpfold_ir::{BinaryOp, CompareOp, ScalarType};

pub(crate) fn run(graph: &mut Graph) {
    list(&mut graph.body.ops, graph.body.token, &mut graph.types);
}

fn list(ops: &mut Vec<Op>, token: Value, types: &mut Types) {
    let uses: Vec<_> = ops.iter().map(Op::free_values).collect();
    let last_use = last_uses(&uses);
    // The scatters that are moving down, their results, and the last position at which one's destination is used.
    let (mut group, mut made, mut until) = (Vec::new(), FxHashSet::default(), 0);
    for (position, (mut op, mut needs)) in std::mem::take(ops).into_iter().zip(uses).enumerate() {
        let only_scatters =
            matches!(&op, Op::Nest(nest) if !nest.scatters.is_empty() && nest.fold.is_none() && nest.stores.is_empty());
        match &op {
            Op::Nest(nest) if only_scatters => needs = nest.reads(),
            Op::Nest(_) => {}
            _ => op.each_list(|inner| list(inner, token, types)),
        }
        if position > until || needs.iter().any(|value| made.contains(value)) {
            add_group(std::mem::take(&mut group), token, types, ops);
            (made, until) = Default::default();
        }
        made.extend(if only_scatters { op.results() } else { Vec::new() });
        match op {
            Op::Nest(nest) if only_scatters => {
                until = nest.destinations().map(|array| last_use[&array]).fold(until, usize::max);
                group.push(*nest);
            }
            _ => ops.push(op),
        }
    }
    add_group(group, token, types, ops);
}

/// Adds scatters of which none reads another's result.
fn add_group(group: Vec<Nest>, token: Value, types: &mut Types, out: &mut Vec<Op>) {
    let (mut overwritten, mut maps, mut scatters, mut condition) = (FxHashSet::default(), Vec::new(), Vec::new(), None);
    for nest in &group {
        overwritten.extend(nest.destinations());
        let Some((map, scatter)) = split(nest, &overwritten, types) else {
            scatters.push(nest.clone());
            continue;
        };
        let emit = &mut Emit { types, ops: out };
        let stored = bytes(&map.extents, map.stores.iter().map(|store| store.result), emit);
        let copied = bytes(&nest.scatters[0].shape, nest.destinations(), emit);
        let pays = emit.scalar(CompareOp::Le, &[stored, copied]);
        condition = Some(condition.map_or(pays, |earlier| emit.scalar(BinaryOp::And, &[earlier, pays])));
        maps.push(map);
        scatters.push(scatter);
    }
    let as_ops = |nests: Vec<Nest>| nests.into_iter().map(|nest| Op::Nest(Box::new(nest))).collect::<Vec<_>>();
    let Some(condition) = condition else { return out.extend(as_ops(group)) };
    let origin = group[0].origins.last().expect("a traced nest has one").clone();
    maps.append(&mut scatters);
    let arms = [as_ops(maps), as_ops(group)];
    let results: Vec<_> = arms[1].iter().flat_map(Op::results).collect();
    let [(then, split_names), (otherwise, whole_names)] = arms.map(|mut ops| {
        let mut names = FxHashMap::default();
        ops.iter_mut().for_each(|op| rename(op, &mut names, types));
        (Block { token: types.scalar(ScalarType::Bool), ops }, names)
    });
    let merge = |result| Merge { then: split_names[&result], otherwise: whole_names[&result], result };
    let merges = results.into_iter().map(merge).collect();
    out.push(Op::If(Box::new(If { origin, token, condition, then, otherwise, merges })));
}

/// A map that stores what `nest` makes of the `overwritten` arrays, and `nest` reading that in their place.
fn split(nest: &Nest, overwritten: &FxHashSet<Value>, types: &mut Types) -> Option<(Nest, Nest)> {
    let (mut derived, mut scatter) = (FxHashSet::default(), nest.clone());
    scatter.body.ops.retain(|op| {
        let is_derived = op.free_values().iter().any(|value| overwritten.contains(value) || derived.contains(value));
        derived.extend(if is_derived { op.results() } else { Vec::new() });
        !is_derived
    });
    let sunk =
        nest.scatters.iter().flat_map(|scatter| scatter.index.iter().chain(&scatter.values).chain([&scatter.token]));
    let store = |&value: &Value| Store {
        result: types.add(Type::Array(types.element(value))),
        index: nest.index.clone(),
        value,
    };
    let stores: Vec<_> = sunk.filter(|value| derived.remove(value)).map(store).collect();
    scatter.body.ops.extend(stores.iter().map(|store| {
        let (token, shape, index) = (nest.body.token, nest.extents.clone(), nest.index.clone());
        Op::Load(Load { result: store.value, token, array: store.result, shape, index })
    }));
    // A combiner's reads cannot come first.
    let helps = !stores.is_empty() && !scatter.reads().iter().any(|value| overwritten.contains(value));
    helps.then(|| (Nest { stores, scatters: Vec::new(), storage: Storage::ReadFirst, ..nest.clone() }, scatter))
}

/// The size of `arrays` that have `shape`.
fn bytes(shape: &[Value], arrays: impl Iterator<Item = Value>, emit: &mut Emit) -> Value {
    let each: usize = arrays.map(|array| emit.types.element(array).size()).sum();
    let each = emit.constant(each as i64);
    emit.size(&[&[each], shape].concat())
}
