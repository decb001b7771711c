//! Puts the blocks, folds and sinks of two nests into one. The second may read the first's stores at its own index.

use super::code::{Code, Names, pairs, substitute, substituted};
use super::{Joined, Uses, folds};
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Block, Flow, Fold, Nest, Op, Part, Scan, Store, Value, rename};

/// One nest that runs under all of `tokens`, and does for each index what `first` and then `second` does.
pub(super) fn siblings(
    mut first: Nest,
    second: Nest,
    tokens: &[Value],
    uses: &Uses,
    mut before: Code,
) -> Option<Joined> {
    let spent = uses.only_for(&second, &first);
    let own = pairs(&second.index, &first.index).chain(pairs(&second.extents, &first.extents));
    let mut names: Names = own.chain([(second.body.token, first.body.token)]).collect();
    names.extend(second.scan().zip(first.scan()).map(|(own, other)| (own.after.token, other.after.token)));
    let (mut second, mut after) = (substituted(second, &names), Vec::new());
    (first.token, second.body.token) = (before.all(tokens[0], &tokens[1..]), first.body.token);
    if !takes_side(&first) {
        let mut names = forward(&mut second.body, &first.index, &first.extents, &first.stores);
        first.stores.retain(|store| !spent.contains(&store.result));
        names.extend(sink_after_scan(&mut first, &mut second, &mut before));
        second = substituted(second, &names);
    }
    if takes_side(&first) != takes_side(&second) {
        let (host, guest) = if takes_side(&first) { (&mut first, &mut second) } else { (&mut second, &mut first) };
        sink_after_scan(guest, host, &mut before);
        guest.side = guest.fold.take();
    }
    let shared = share(&first.body, &mut second.body);
    second = substituted(second, &shared);
    if let Some((own, other)) = scan_of(&mut first).zip(scan_of(&mut second)) {
        own.prefixes.append(&mut other.prefixes);
        own.after.ops.append(&mut other.after.ops);
    }
    let mut both = |nest: &Nest, folds: [Option<Fold>; 2]| match folds {
        [Some(fold), Some(other)] => folds::join(nest, [fold, other], &mut before, &mut after).map(Some),
        [fold, other] => Some(fold.or(other)),
    };
    let (folds, sides) = ([first.fold.take(), second.fold.take()], [first.side.take(), second.side.take()]);
    (first.fold, first.side) = (both(&first, folds)?, both(&first, sides)?);
    first.body.ops.append(&mut second.body.ops);
    match (&first.flow, &second.flow) {
        (Flow::Parallel, Flow::Filter { .. }) => first.flow = second.flow.clone(),
        (Flow::Filter { .. }, Flow::Parallel) => {}
        (own, other) if own == other => {}
        _ => return None,
    }
    Some(Joined { before: before.ops, nest: with_sinks(first, second), after })
}

fn takes_side(nest: &Nest) -> bool {
    nest.scan().is_some() || matches!(nest.flow, Flow::Filter { .. })
}

pub(super) fn scan_of(nest: &mut Nest) -> Option<&mut Scan> {
    nest.fold.as_mut()?.scan.as_mut()
}

/// Takes from `block` its loads of `stores` at `index`, and gives the value that each would have had.
pub(super) fn forward(block: &mut Block, index: &[Value], shape: &[Value], stores: &[Store]) -> Names {
    let mut names = Names::default();
    block.ops.retain(|op| {
        let Op::Load(load) = op else { return true };
        let is_own = load.index == index && load.shape == shape && load.token == block.token;
        let store = stores.iter().find(|store| is_own && store.result == load.array);
        names.extend(store.map(|store| (load.result, store.value)));
        store.is_none()
    });
    names
}

/// Takes from `later` the arithmetic, loads and checks that `earlier` has too, and gives the values that stand for them.
fn share(earlier: &Block, later: &mut Block) -> Names {
    let (mut known, mut names) = (FxHashMap::<_, Vec<&Op>>::default(), Names::default());
    let is_simple = |op: &Op| matches!(op, Op::Scalar { .. } | Op::Load(_) | Op::Check { .. });
    earlier.ops.iter().filter(|op| is_simple(op)).for_each(|op| known.entry(op.free_values()).or_default().push(op));
    later.ops.retain_mut(|op| {
        substitute(std::slice::from_mut(op), &names);
        let is_twin = |other: &&&Op| {
            let mut renamed = op.clone();
            renamed.parts_mut(&mut |part| {
                if let Part::Define(result) = part {
                    *result = other.results()[0];
                }
            });
            renamed == ***other
        };
        let twin =
            known.get(&op.free_values()).filter(|_| is_simple(op)).and_then(|others| others.iter().find(is_twin));
        names.extend(twin.map(|twin| (op.results()[0], twin.results()[0])));
        twin.is_none()
    });
    names
}

/// Has a scan run the sinks of `map`, on a copy of its body, since its own sinks see nothing of that.
fn sink_after_scan(map: &mut Nest, scan: &mut Nest, code: &mut Code) -> Names {
    let Some(scan_part) = scan_of(scan).filter(|_| map.makes_arrays()) else { return Names::default() };
    let (after, mut ops) = (&mut scan_part.after, map.body.ops.clone());
    let mut copies = Names::from_iter([(map.body.token, after.token)]);
    ops.iter_mut().for_each(|op| rename(op, &mut copies, code.types));
    map.sunk_mut().for_each(|value| *value = *copies.get(value).unwrap_or(value));
    after.ops.splice(..0, ops);
    let names = forward(after, &map.index, &map.extents, &map.stores);
    scan.stores.append(&mut map.stores);
    scan.scatters.append(&mut map.scatters);
    names
}

/// `first` with the sinks and the origins of `second`.
pub(super) fn with_sinks(mut first: Nest, second: Nest) -> Nest {
    if first.stores.is_empty() {
        first.storage = second.storage;
    }
    first.stores.extend(second.stores);
    first.scatters.extend(second.scatters);
    let new_origins: Vec<_> = second.origins.into_iter().filter(|origin| !first.origins.contains(origin)).collect();
    first.origins.extend(new_origins);
    first
}
