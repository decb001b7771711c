//! Makes one fold of two, with the fields of both.

use super::code::{Code, Names, pairs, substitute};
use warpfold_ir::graph::{Block, Fold, Nest, Op, Value, rename};
use warpfold_ir::{CompareOp, ScalarType};

/// Joins two folds of `nest`, adding to the operations that come before it and `after` it.
///
/// If only one has an initial value, the other starts from its identity; or, if it has none, the first one's is applied
/// afterwards. That cannot be done for a scan.
pub(super) fn join(nest: &Nest, mut folds: [Fold; 2], before: &mut Code, after: &mut Vec<Op>) -> Option<Fold> {
    if folds[0].initial.is_some() != folds[1].initial.is_some() {
        let [first, second] = &mut folds;
        let (with, without) = if first.initial.is_some() { (first, second) } else { (second, first) };
        match identity(without, before) {
            Some(identity) => without.initial = Some(identity),
            None if with.scan.is_none() => after.extend(start_afterwards(nest, with, Code::new(before.types))),
            None => return None,
        }
    }
    let [mut fold, mut other] = folds;
    let (combiner, more) = (&mut fold.combiner, &mut other.combiner);
    combiner.commutes = combiner.may_reorder() && more.may_reorder();
    substitute(&mut more.block.ops, &Names::from_iter([(more.block.token, combiner.block.token)]));
    combiner.block.ops.append(&mut more.block.ops);
    combiner.left.append(&mut more.left);
    combiner.right.append(&mut more.right);
    combiner.results.append(&mut more.results);
    fold.items.extend(other.items);
    fold.totals.extend(other.totals);
    fold.initial.iter_mut().zip(other.initial).for_each(|(initial, more)| initial.extend(more));
    Some(fold)
}

pub(super) fn identity(fold: &Fold, code: &mut Code) -> Option<Vec<Value>> {
    let fields = fold.combiner.fieldwise()?.into_iter().zip(&fold.items);
    fields.map(|(op, &item)| op.identity(code.types.element(item)).map(|value| code.emit().constant(value))).collect()
}

/// Takes the initial value from a reduction, and gives the operations that apply it to the total.
fn start_afterwards(nest: &Nest, fold: &mut Fold, mut code: Code) -> Vec<Op> {
    let (initial, combiner) = (fold.initial.take().expect("it has one"), &fold.combiner);
    let totals = code.fresh(&fold.totals);
    let results = std::mem::replace(&mut fold.totals, totals);
    let mut block = Block { token: code.types.scalar(ScalarType::Bool), ops: combiner.block.ops.clone() };
    let operands = pairs(&combiner.left, &initial).chain(pairs(&combiner.right, &fold.totals));
    let mut names: Names = operands.chain([(combiner.block.token, block.token)]).collect();
    block.ops.iter_mut().for_each(|op| rename(op, &mut names, code.types));
    let combined: Vec<_> = combiner.results.iter().map(|result| *names.get(result).unwrap_or(result)).collect();
    let is_filled = code.emit().zero_is(CompareOp::Lt, &nest.extents);
    let has_items = code.all(nest.token, &[is_filled]);
    code.guard(&nest.origins[0], has_items, block, [&combined, &initial, &results]);
    code.ops
}
