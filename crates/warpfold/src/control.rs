//! Branches and sequential loops, over any [`Value`].

use crate::trace::{Id, Site};
use crate::{Operand, Span, Val, Value};
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Block, Carried, If, Loop, Merge, Op, Repeat};

/// `if test { then() } else { otherwise() }`, decided when the program runs.
///
/// Both closures are traced, but only the branch taken is evaluated, so the test can guard an index or a division.
/// Tensors that the branches give may differ in shape.
///
/// ```
/// # use warpfold::prelude::*;
/// let first = Device::auto()?.compile(|xs: Vector<i32>| cond(xs.len().gt(0), || xs.get(0), || val(-1)))?;
/// assert_eq!((first.run(&[7, 8])?, first.run(&[])?), (7, -1));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[track_caller]
pub fn cond<V: Value>(test: impl Operand<bool>, then: impl FnOnce() -> V, otherwise: impl FnOnce() -> V) -> V {
    branch(Site::here("cond"), test.lift(), then, otherwise)
}

/// Replaces `state` with `step(state)` for as long as `test(state)` holds, which may be never.
///
/// The new state is computed wholly from the old one. Tensors in it may change shape from step to step. Each
/// state's memory is reused once it is replaced, and a scatter or a [`with`](crate::Tensor::with) changes it in place.
///
/// ```
/// # use warpfold::prelude::*;
/// let gcd = Device::auto()?.compile(|a: Val<u32>, b: Val<u32>| {
///     while_loop((a, b), |(_, b)| b.ne(0), |(a, b)| (b, a % b)).0
/// })?;
/// assert_eq!(gcd.run(84, 36)?, 12);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[track_caller]
pub fn while_loop<S: Value>(state: S, test: impl FnOnce(S) -> Val<bool>, step: impl FnOnce(S) -> S) -> S {
    let site = Site::here("while_loop");
    repeat(site, state, |state| {
        let (test, condition) = site.repeated_block(|| site.call(|| test(site.assemble(state)))[0]);
        let (body, next) = site.repeated_block(|| site.call(|| step(site.assemble(state))));
        (Repeat::While { test, condition }, body, next)
    })
}

/// Replaces `state` with `step(i, state)` for each `i` of `span` in turn.
///
/// An empty range, or a count that is not positive, leaves the state as it is. The state is treated as in
/// [`while_loop`], but there is no test for the host to wait for, so short steps on a GPU cost several times less.
///
/// ```
/// # use warpfold::prelude::*;
/// let factorial = Device::auto()?.compile(|n: Val<i64>| for_loop(span(1, n + 1), val(1), |i, product| product * i))?;
/// assert_eq!((factorial.run(5)?, factorial.run(0)?), (120, 1));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[track_caller]
pub fn for_loop<S: Value>(span: impl Span, state: S, step: impl FnOnce(Val<i64>, S) -> S) -> S {
    let site = Site::here("for_loop");
    let (start, count) = Span::start_and_count(span);
    counted(site, site.flatten(count)[0], state, |index, state| {
        let index: Val<i64> = site.assemble(&[index]);
        step(start.map_or(index, |start| start + index), state)
    })
}

pub(crate) fn branch<V: Value>(
    site: Site,
    test: Val<bool>,
    then: impl FnOnce() -> V,
    otherwise: impl FnOnce() -> V,
) -> V {
    let (token, condition) = site.record(|trace| (trace.builder.token(), test.id(trace)));
    let (then, then_ids) = site.block(|| site.call(then));
    let (otherwise, otherwise_ids) = site.block(|| site.call(otherwise));
    site.record(|trace| {
        let results = trace.declare::<V>();
        let merge = |i: usize| Merge { then: then_ids[i], otherwise: otherwise_ids[i], result: results[i] };
        let merges = (0..results.len()).map(merge).collect();
        trace.builder.push(Op::If(Box::new(If { origin: site.origin(), token, condition, then, otherwise, merges })));
        trace.assemble(&unless_equal(&results, [&then_ids, &otherwise_ids], &then_ids))
    })
}

/// A loop over the indices below `count`.
pub(crate) fn counted<S: Value>(site: Site, count: Id, state: S, step: impl FnOnce(Id, S) -> S) -> S {
    repeat(site, state, |state| {
        let index = site.record(|trace| trace.builder.types.scalar(ScalarType::I64));
        let (body, next) = site.repeated_block(|| site.call(|| step(index, site.assemble(state))));
        (Repeat::Count { count, index }, body, next)
    })
}

/// A loop whose blocks, and next state, `trace_blocks` makes from the current state.
fn repeat<S: Value>(site: Site, initial: S, trace_blocks: impl FnOnce(&[Id]) -> (Repeat, Block, Vec<Id>)) -> S {
    let (token, initial, state) =
        site.record(|trace| (trace.builder.token(), trace.flatten(initial), trace.declare::<S>()));
    let (repeat, body, next) = trace_blocks(&state);
    site.record(|trace| {
        let results = trace.declare::<S>();
        let field = |i: usize| Carried { initial: initial[i], state: state[i], next: next[i], result: results[i] };
        let carried = (0..results.len()).map(field).collect();
        trace.builder.push(Op::Loop(Box::new(Loop { origin: site.origin(), token, carried, repeat, body })));
        trace.assemble(&unless_equal(&results, [&state, &next], &initial))
    })
}

/// `results`, but `unchanged` wherever the two lists agree, so that a shape that stays the same is seen to.
fn unless_equal(results: &[Id], [a, b]: [&[Id]; 2], unchanged: &[Id]) -> Vec<Id> {
    (0..results.len()).map(|i| if a[i] == b[i] { unchanged[i] } else { results[i] }).collect()
}
