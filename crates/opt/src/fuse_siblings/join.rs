//! Puts the blocks, folds and sinks of two nests into one.

use super::code::{Code, Names, pairs, substituted};
use super::{Joined, folds};
use warpfold_ir::graph::{Nest, Value};

/// One nest that runs under all of `tokens`, and does for each index what `first` and then `second` does.
pub(super) fn siblings(mut first: Nest, second: Nest, tokens: &[Value], mut before: Code) -> Option<Joined> {
    let own = pairs(&second.index, &first.index).chain(pairs(&second.extents, &first.extents));
    let names: Names = own.chain([(second.body.token, first.body.token)]).collect();
    let (second, mut after) = (substituted(second, &names), Vec::new());
    first.token = before.all(tokens[0], &tokens[1..]);
    first.fold = match (first.fold.take(), second.fold) {
        (Some(fold), Some(other)) => Some(folds::join(&first, [fold, other], &mut before, &mut after)?),
        (fold, other) => fold.or(other),
    };
    first.body.ops.extend(second.body.ops);
    first.stores.extend(second.stores);
    let new_origins: Vec<_> = second.origins.into_iter().filter(|origin| !first.origins.contains(origin)).collect();
    first.origins.extend(new_origins);
    Some(Joined { before: before.ops, nest: first, after })
}
