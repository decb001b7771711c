//! Has a filter do the work of a nest that reads what it keeps, element for element.
//!
//! The reader's body runs where the filter's test holds. Its reduction then takes every index of the source, and
//! nothing from those that are dropped; its scan joins the count. A map that is more than arithmetic runs once the
//! elements are packed, where it also has its index. A filter whose stores lose their last reader is a plain count.

use super::code::{Code, Names, pairs, substitute, substituted};
use super::join::{forward, scan_of, with_sinks};
use super::{Joined, Uses, folds};
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Block, Flow, Fold, Nest, Op, Scan, Value};
use warpfold_ir::{BinaryOp, Origin, Scalar, ScalarOp, ScalarType};

/// The cost up to which a map's arithmetic is done for the dropped elements too.
const CHEAP: usize = 24;

pub(super) fn ride(
    mut filter: Nest,
    mut reader: Nest,
    tokens: &[Value],
    uses: &Uses,
    mut before: Code,
) -> Option<Joined> {
    let Flow::Filter { keep } = filter.flow else { return None };
    let (spent, index, shape) = (uses.only_for(&reader, &filter), reader.index.clone(), reader.extents.clone());
    if reader.stores.iter().any(|store| store.index != index) {
        return None;
    }
    let mut names = forward(&mut reader.body, &index, &shape, &filter.stores);
    names.extend(
        scan_of(&mut reader).into_iter().flat_map(|scan| forward(&mut scan.after, &index, &shape, &filter.stores)),
    );
    let mut reader = substituted(reader, &names);
    filter.stores.retain(|store| !spent.contains(&store.result));
    filter.token = before.all(tokens[0], &tokens[1..]);
    reader.stores.iter_mut().for_each(|store| store.index.clone_from(&filter.index));

    let mut after = Vec::new();
    if !is_blind(&mut reader, &filter) || reader.is_map() && !is_arithmetic(&reader.body, CHEAP) {
        let body =
            reader.is_map().then(|| Block { token: reader.body.token, ops: std::mem::take(&mut reader.body.ops) })?;
        let reader = append_after(&mut filter, body, reader, &mut before);
        return Some(Joined { before: before.ops, nest: with_sinks(filter, reader), after });
    }
    let present = before.emit().constant(true);
    let mut body = Code::new(before.types);
    let mut reader = guard(reader, keep, present, &mut body);
    filter.body.ops.append(&mut body.ops);
    let mut reductions: Vec<_> = filter.side.take().into_iter().chain(reader.side.take()).collect();
    reductions.extend(reader.fold.take_if(|fold| fold.scan.is_none() && reader.flow == Flow::Parallel));
    let is_spent = filter.stores.is_empty() && filter.scan().is_none();
    if matches!(reader.flow, Flow::Filter { .. }) {
        reductions.push(filter.fold.take().filter(|_| is_spent)?);
        (filter.fold, filter.flow) = (reader.fold.take(), reader.flow.clone());
    } else if let Some(fold) = reader.fold.take() {
        reader = add_scan(&mut filter, fold, reader, &mut before)?;
    } else if is_spent && reader.stores.is_empty() {
        reductions.extend(filter.fold.take());
        filter.flow = Flow::Parallel;
    }
    let (mut nest, mut reductions) = (with_sinks(filter, reader), reductions.into_iter());
    if let Some(first) = reductions.next() {
        let all = reductions.try_fold(first, |all, fold| folds::join(&nest, [all, fold], &mut before, &mut after))?;
        let may_ride = all.combiner.may_reorder() || !nest.makes_arrays();
        *(if nest.fold.is_some() { &mut nest.side } else { &mut nest.fold }) = Some(may_ride.then_some(all)?);
    }
    let is_whole = nest.flow == Flow::Parallel || nest.scatters.is_empty() && !nest.stores.is_empty();
    is_whole.then_some(Joined { before: before.ops, nest, after })
}

/// Whether the reader's body can run before the elements are packed: it needs neither its index, nor a prefix.
fn is_blind(reader: &mut Nest, filter: &Nest) -> bool {
    let mut late: FxHashSet<_> = reader.index.iter().copied().collect();
    if let Some(scan) = filter.scan() {
        late.extend(scan.after.ops.iter().flat_map(Op::results).chain(scan.prefixes.iter().copied()));
    }
    let given = given(reader);
    !reader.body.ops.iter().flat_map(Op::free_values).chain(given).any(|value| late.contains(&value))
}

/// Shows the values that the folds, the sinks and the flow of `nest` take from its body, always in the same order.
fn each_given(nest: &mut Nest, mut see: impl FnMut(&mut Value)) {
    nest.fold.iter_mut().chain(&mut nest.side).flat_map(|fold| &mut fold.items).for_each(&mut see);
    if nest.scan().is_none() {
        nest.sunk_mut().for_each(&mut see);
    }
    if let Flow::Filter { keep } = &mut nest.flow {
        see(keep);
    }
}

fn given(nest: &mut Nest) -> Vec<Value> {
    let mut values = Vec::new();
    each_given(nest, |value| values.push(*value));
    values
}

fn is_arithmetic(block: &Block, most: usize) -> bool {
    let is_harmless = |op: &Op| matches!(op, Op::Const { .. } | Op::Scalar { token: None, .. });
    block.ops.iter().all(is_harmless) && block.ops.iter().map(Op::cost).sum::<usize>() <= most
}

/// Moves the body of `reader` to `code`, so that it has no effect unless `keep` is true. `present` always is.
fn guard(mut reader: Nest, keep: Value, present: Value, code: &mut Code) -> Nest {
    let block = Block { token: reader.body.token, ops: std::mem::take(&mut reader.body.ops) };
    if is_arithmetic(&block, usize::MAX) {
        code.ops.extend(block.ops);
        reader = substituted(reader, &Names::from_iter([(block.token, keep)]));
    } else {
        let given = given(&mut reader);
        let types: Vec<_> = given.iter().map(|&value| code.types.element(value)).collect();
        let zeros: Vec<_> = types.into_iter().map(|ty| code.emit().constant(Scalar::zero(ty))).collect();
        let results = code.fresh(&given);
        code.guard(&reader.origins[0], keep, block, [&given, &zeros, &results]);
        let mut results = results.into_iter();
        each_given(&mut reader, |value| *value = results.next().expect("there is one for each"));
    }
    for fold in reader.fold.iter_mut().chain(&mut reader.side).filter(|fold| fold.scan.is_none()) {
        skip_unless(fold, [keep, present], &reader.origins[0], code);
    }
    reader.scatters.iter_mut().for_each(|scatter| scatter.token = code.all(keep, &[scatter.token]));
    if let Flow::Filter { keep: own } = &mut reader.flow {
        *own = code.all(keep, &[*own]);
    }
    reader
}

/// Makes a reduction pass over its item unless `keep` is true: for its identity, or else by a flag in a further field.
fn skip_unless(fold: &mut Fold, [keep, present]: [Value; 2], origin: &Origin, code: &mut Code) {
    if let Some(identity) = folds::identity(fold, code) {
        let select = |(item, identity)| code.emit().scalar(ScalarOp::Select, &[keep, item, identity]);
        fold.items = pairs(&fold.items, &identity).map(select).collect();
        return;
    }
    let [left, right, total, token] = [(); 4].map(|()| code.types.scalar(ScalarType::Bool));
    let (combiner, mut lifted) = (&mut fold.combiner, Code::new(code.types));
    let either = |(a, b)| lifted.emit().scalar(ScalarOp::Select, &[left, a, b]);
    let either: Vec<_> = pairs(&combiner.left, &combiner.right).map(either).collect();
    let (both, results) = (lifted.all(left, &[right]), lifted.fresh(&combiner.results));
    let block = std::mem::replace(&mut combiner.block, Block { token, ops: Vec::new() });
    lifted.guard(origin, both, block, [&combiner.results, &either, &results]);
    combiner.results = [results, vec![lifted.emit().scalar(BinaryOp::Or, &[left, right])]].concat();
    combiner.block.ops = lifted.ops;
    combiner.left.push(left);
    combiner.right.push(right);
    fold.items.push(keep);
    fold.totals.push(total);
    fold.initial.iter_mut().for_each(|initial| initial.push(present));
}

/// Makes the filter scan, if it does not yet, and adds `block` of `reader` to what comes after that.
fn append_after(filter: &mut Nest, mut block: Block, reader: Nest, code: &mut Code) -> Nest {
    let fold = filter.fold.as_mut().expect("a filter counts");
    let scan = fold.scan.get_or_insert_with(|| {
        let after = Block { token: code.types.scalar(ScalarType::Bool), ops: Vec::new() };
        Scan { exclusive: false, axis: None, prefixes: code.fresh(&fold.totals), after }
    });
    let names = Names::from_iter([(block.token, scan.after.token), (reader.index[0], scan.prefixes[0])]);
    substitute(&mut block.ops, &names);
    scan.after.ops.extend(block.ops);
    substituted(reader, &names)
}

/// Puts a scan's fields beside the count, unless another's are there.
fn add_scan(filter: &mut Nest, mut fold: Fold, reader: Nest, code: &mut Code) -> Option<Nest> {
    let scan = fold.scan.take().filter(|scan| scan.axis.is_none() && reader.scatters.is_empty())?;
    let reader = append_after(filter, scan.after, reader, code);
    let mut count = filter.fold.take().filter(|count| count.items.len() == 1)?;
    count.initial.take_if(|_| fold.initial.is_none());
    let own = count.scan.as_mut().expect("it was just made");
    own.exclusive = scan.exclusive;
    own.prefixes.extend(scan.prefixes);
    filter.fold = folds::join(filter, [count, fold], code, &mut Vec::new());
    Some(reader)
}
