//! Visits the parts of an operation in the order of its scopes, so that passes need not know every operation.

use super::{
    Block, Carried, Combiner, Effect, Flow, Fold, If, Launch, Load, Loop, Merge, Nest, Op, Output, Placed, Repeat,
    Scan, Scatter, Stack, Store, Value,
};
use crate::foreign;
use crate::{Fault, message::Line};

/// One part of an operation. `V` and `L` refer to a value and to a list of operations.
pub enum Part<V, L> {
    Use(V),
    /// Starts a scope, which the matching `Close` ends.
    Open,
    /// A value that the open scope provides: an index, a state, an operand or a token.
    Bind(V),
    Ops(L),
    Close,
    /// A result of the operation.
    Define(V),
}

macro_rules! parts {
    ($name:ident $(, $mutable:tt)?) => {
        /// Shows each direct part to `see`. Every value is bound or defined before it is used.
        pub fn $name<'a>(&'a $($mutable)? self, see: &mut dyn FnMut(Part<&'a $($mutable)? Value, &'a $($mutable)? Vec<Op>>)) {
            macro_rules! all {
                ($part:ident, $values:expr) => {
                    for value in $values {
                        see(Part::$part(value));
                    }
                };
            }
            macro_rules! block {
                ($block:expr) => {{
                    let Block { token, ops } = $block;
                    see(Part::Bind(token));
                    see(Part::Ops(ops));
                }};
            }
            macro_rules! combiner {
                ($combiner:expr) => {{
                    let Combiner { left, right, block, results, commutes: _ } = $combiner;
                    see(Part::Open);
                    all!(Bind, left);
                    all!(Bind, right);
                    block!(block);
                    all!(Use, results);
                    see(Part::Close);
                }};
            }
            // Parts that the data structure lists earlier than the scopes need them.
            let (mut later, mut last, mut results) = (Vec::new(), Vec::new(), Vec::new());
            match self {
                Op::Const { result, value: _ } | Op::ConstArray { result, data: _ } => return see(Part::Define(result)),
                Op::Scalar { result, op: _, operands, token } => {
                    all!(Use, operands);
                    if let Some(token) = token {
                        see(Part::Use(token));
                    }
                    return see(Part::Define(result));
                }
                Op::Check { result, token, holds, fault } => {
                    let Fault { kind: _, origin: _, values, against } = &$($mutable)? **fault;
                    all!(Use, [token, holds].into_iter().chain(values).chain(against));
                    return see(Part::Define(result));
                }
                Op::Print { token, line } => {
                    let Line { origin: _, template: _, values } = &$($mutable)? **line;
                    return all!(Use, [token].into_iter().chain(values));
                }
                Op::Load(Load { result, token, array, shape, index }) => {
                    all!(Use, [token, array].into_iter().chain(shape).chain(index));
                    return see(Part::Define(result));
                }
                Op::Effect(effect) => {
                    let Effect { origin: _, token, action: _, operands, result } = &$($mutable)? **effect;
                    all!(Use, [token].into_iter().chain(operands));
                    results.extend(result);
                }
                Op::Foreign(call) => {
                    let foreign::Call { origin: _, token, routine: _, inputs, outputs } = &$($mutable)? **call;
                    see(Part::Use(token));
                    for foreign::Input { value, shape } in inputs {
                        all!(Use, [value].into_iter().chain(shape));
                    }
                    for foreign::Output { result, shape, fallback } in outputs {
                        all!(Use, shape.into_iter().chain(fallback));
                        results.push(result);
                    }
                }
                Op::If(branch) => {
                    let If { origin: _, token, condition, then, otherwise, merges } = &$($mutable)? **branch;
                    for Merge { then, otherwise, result } in merges {
                        later.push(then);
                        last.push(otherwise);
                        results.push(result);
                    }
                    all!(Use, [token, condition]);
                    for (block, given) in [(then, later), (otherwise, last)] {
                        see(Part::Open);
                        block!(block);
                        all!(Use, given);
                        see(Part::Close);
                    }
                }
                Op::Loop(repeated) => {
                    let Loop { origin: _, token, carried, repeat, body } = &$($mutable)? **repeated;
                    see(Part::Use(token));
                    for Carried { initial, state, next, result } in carried {
                        see(Part::Use(initial));
                        later.push(state);
                        last.push(next);
                        results.push(result);
                    }
                    match repeat {
                        Repeat::Count { count, index } => {
                            see(Part::Use(count));
                            see(Part::Open);
                            all!(Bind, later.into_iter().chain([index]));
                        }
                        Repeat::While { test, condition } => {
                            see(Part::Open);
                            all!(Bind, later);
                            block!(test);
                            see(Part::Use(condition));
                        }
                    }
                    block!(body);
                    all!(Use, last);
                    see(Part::Close);
                }
                Op::Nest(nest) => {
                    let Nest { origins: _, token, extents, index, body, fold, side, stores, scatters, stacks, flow, storage: _ } =
                        &$($mutable)? **nest;
                    all!(Use, [token].into_iter().chain(extents));
                    let mut scanned = None;
                    let folds = [fold, side].map(Option::<&$($mutable)? Fold>::from);
                    for Fold { items, initial, combiner, totals, scan } in folds.into_iter().flatten() {
                        all!(Use, Option::from(initial).into_iter().flat_map(|values: &$($mutable)? Vec<Value>| values));
                        combiner!(combiner);
                        later.extend(items);
                        results.extend(totals);
                        scanned = scanned.or(Option::<&$($mutable)? Scan>::from(scan));
                    }
                    for Store { result, index, value } in stores {
                        last.extend(index.into_iter().chain([value]));
                        results.push(result);
                    }
                    for Scatter { destinations, shape, token, index, values, combiner, results: made } in scatters {
                        all!(Use, destinations.into_iter().chain(shape));
                        if let Some(combiner) = combiner {
                            combiner!(combiner);
                        }
                        last.extend([token].into_iter().chain(index).chain(values));
                        results.extend(made);
                    }
                    for Stack { result, total, token, array, start, len } in stacks {
                        see(Part::Use(total));
                        last.extend([token, array, start, len]);
                        results.push(result);
                    }
                    let (mut states, filters) = (Vec::new(), matches!(flow, Flow::Filter { .. }));
                    match flow {
                        Flow::Parallel | Flow::Visit | Flow::Placed(Placed { launch: None, .. }) => {}
                        Flow::Placed(Placed { launch: Some(Launch { outputs, .. }), .. }) => {
                            for Output { initial, len, memory, result } in outputs {
                                all!(Use, [len].into_iter().chain(initial));
                                states.push(memory);
                                results.push(result);
                            }
                        }
                        Flow::Filter { keep } => later.push(keep),
                        Flow::Sort { keys } => later.extend(keys),
                        Flow::Sequential { carried } => {
                            for Carried { initial, state, next, result } in carried {
                                see(Part::Use(initial));
                                states.push(state);
                                later.push(next);
                                results.push(result);
                            }
                        }
                        Flow::Segments { start, end, len } => {
                            see(Part::Use(len));
                            later.extend([start, end]);
                        }
                    }
                    see(Part::Open);
                    all!(Bind, index.into_iter().chain(states));
                    see(Part::Open);
                    block!(body);
                    all!(Use, later);
                    if let Some(Scan { exclusive: _, axis: _, prefixes, after }) = scanned {
                        if !filters {
                            see(Part::Close);
                            see(Part::Open);
                        }
                        all!(Bind, prefixes);
                        block!(after);
                    }
                    all!(Use, last);
                    see(Part::Close);
                    see(Part::Close);
                }
            }
            all!(Define, results);
        }
    };
}

#[allow(clippy::into_iter_on_ref, reason = "one text serves shared and mutable references")]
impl Op {
    parts!(parts);
    parts!(parts_mut, mut);
}
