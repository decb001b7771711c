//! Finds the loops of a row that all lanes run alike, and the arrays that they walk.

use crate::sequential::room_for;
use crate::stride::{Stride, strides};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use warpfold_ir::ScalarType::{self, I64};
use warpfold_ir::affine::Affine;
use warpfold_ir::graph::{Flow, Nest, Op, Repeat, Value};
use warpfold_plan::{Host, HostVal, Input, Step};

/// The most bytes that a warp's tiles hold for each lane and step, which lets them fit in any GPU.
const MAX_BYTES: usize = 44;

#[derive(Clone)]
pub struct Turns {
    /// By their indices.
    pub(super) loops: FxHashMap<Value, Vec<Walk>>,
    counts: Vec<Value>,
}

/// An array that a loop reaches at `[outer.., first + step * index]` of `shape`.
#[derive(Clone)]
pub(super) struct Walk {
    pub way: Way,
    pub array: Value,
    pub shape: Vec<Value>,
    pub outer: Vec<Value>,
    pub first: Affine,
    pub step: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// For the load with this result.
    Read(Value),
    Write,
}

impl Turns {
    /// If a thread for each element of a map would walk rows that lie far apart.
    pub fn of(step: &Step) -> Option<Self> {
        let (nest, is_known) = (step.nest, |value| step.is_on_host(value));
        let stores_plainly = nest.stores_in_order() && nest.scatters.is_empty();
        if nest.flow != Flow::Parallel || !stores_plainly || !nest.stacks.iter().all(|stack| is_known(stack.len)) {
            return None;
        }
        let (across, is_alike) =
            (strides(&nest.body.ops, *nest.index.last()?), |token| token == nest.body.token || is_known(token));
        let (mut loops, mut counts) = (FxHashMap::default(), Vec::from_iter(nest.stacks.iter().map(|stack| stack.len)));
        for op in &nest.body.ops {
            let Some((_, count, index)) = as_loop(op).filter(|&(token, count, _)| is_alike(token) && is_known(count))
            else {
                continue;
            };
            let is_wanted = |walk: &Walk| match walk.way {
                Way::Read(load) => across[&load] == Stride::Far && step.input(walk.array).is_some(),
                Way::Write => is_only_stacked(nest, walk.array, count, is_alike),
            };
            let (mut walks, mut bytes): (Vec<_>, _) =
                (walks(op, index, step).into_iter().filter(is_wanted).collect(), 0);
            walks.retain(|walk| {
                bytes += step.types.element(walk.array).size() * walk.tiles() as usize;
                bytes <= MAX_BYTES
            });
            if !walks.is_empty() {
                loops.insert(index, walks);
                counts.push(count);
            }
        }
        Some(Self { loops, counts }).filter(|turns| (1..=MAX_BYTES).contains(&turns.bytes(step)))
    }

    /// What a warp's tiles hold for each lane and step.
    pub fn bytes(&self, step: &Step) -> usize {
        self.tiles(step).into_iter().map(|(ty, count)| ty.size() * count as usize).sum()
    }

    /// Whether some loop takes `shortest` steps or more, and each array that is read has an element.
    pub fn fit<'h>(&self, step: &Step, host: &'h Host, shortest: i64) -> HostVal<'h> {
        let lens = self.counts.iter().filter_map(|&count| room_for(&[count], step, host));
        let is_long = host.constant(shortest).le(lens.reduce(HostVal::max).expect("there is a loop"));
        let read = self.loops.values().flatten().filter(|walk| walk.way != Way::Write);
        read.fold(is_long, |all, walk| all & host.constant(1i64).le(length(step, host, walk.array)))
    }

    pub(super) fn writes_directly(&self, array: Value) -> bool {
        self.loops.values().flatten().any(|walk| walk.way == Way::Write && walk.array == array)
    }

    /// How many tiles of each type a warp needs. Loops that follow one another use the same ones.
    pub(super) fn tiles(&self, step: &Step) -> BTreeMap<ScalarType, u32> {
        let type_of = |array| step.types.element(array);
        let mut tiles: BTreeMap<_, _> = step.nest.stacks.iter().map(|stack| (type_of(stack.array), 1)).collect();
        for walks in self.loops.values() {
            for ty in walks.iter().map(|walk| type_of(walk.array)) {
                let count = walks.iter().filter(|walk| type_of(walk.array) == ty).map(Walk::tiles).sum();
                tiles.insert(ty, tiles.get(&ty).map_or(count, |&most| most.max(count)));
            }
        }
        tiles
    }
}

impl Walk {
    pub fn tiles(&self) -> u32 {
        if self.way == Way::Write { 1 } else { 2 }
    }
}

/// That of an array among the step's inputs.
pub(super) fn length<'h>(step: &Step, host: &'h Host, array: Value) -> HostVal<'h> {
    let Some(Input::Array(buffer)) = step.input(array) else { unreachable!("{array} is an input") };
    host.length(buffer)
}

/// The token, the count and the index of an operation that one lane runs as a single loop.
fn as_loop(op: &Op) -> Option<(Value, Value, Value)> {
    match op {
        Op::Loop(repeated) => match repeated.repeat {
            Repeat::Count { count, index } => Some((repeated.token, count, index)),
            Repeat::While { .. } => None,
        },
        Op::Nest(nest) if nest.index.len() == 1 && !matches!(nest.flow, Flow::Sort { .. } | Flow::Filter { .. }) => {
            Some((nest.token, nest.extents[0], nest.index[0]))
        }
        _ => None,
    }
}

/// Whether an array of `len` elements is sure to be made, and goes nowhere but to one stack.
fn is_only_stacked(nest: &Nest, array: Value, len: Value, is_alike: impl Fn(Value) -> bool) -> bool {
    let stacks: Vec<_> = nest.stacks.iter().filter(|stack| stack.array == array).collect();
    let place = |value| nest.body.ops.iter().position(|op| op.results().contains(&value));
    matches!(stacks[..], [stack] if is_alike(stack.token) && stack.len == len && place(stack.start) < place(array))
        && !nest.body.ops.iter().any(|op| op.free_values().contains(&array))
}

/// The stores and the loads of a loop that move by one element at each step.
fn walks(op: &Op, index: Value, step: &Step) -> Vec<Walk> {
    let outside: FxHashSet<_> = op.free_values().into_iter().collect();
    let mut forms = FxHashMap::default();
    op.walk(&mut |op| {
        let form = |value: Value| match step.input(value) {
            Some(Input::Constant(constant)) if constant.ty() == I64 => Affine::constant(constant.int()),
            _ => forms.get(&value).cloned().unwrap_or_else(|| Affine::atom(value)),
        };
        if let Op::Scalar { result, op, operands, .. } = op
            && step.types.element(*result) == I64
        {
            let sum = Affine::apply(*op, &form(operands[0]), &form(operands[operands.len() - 1]));
            forms.extend(sum.map(|sum| (*result, sum)));
        }
    });
    let walk = |way, array, shape: &[Value], at: &[Value]| {
        let (last, outer) = at.split_last()?;
        let form = forms.get(last).cloned().unwrap_or_else(|| Affine::atom(*last));
        let (step, first) = (form.coefficient(index), form.replace(index, &Affine::default())?);
        let mut fixed = first.terms().iter().map(|term| &term.0).chain(outer).chain(shape);
        let suits = step.abs() == 1 && fixed.all(|value| outside.contains(value));
        suits.then(|| Walk { way, array, shape: shape.to_vec(), outer: outer.to_vec(), first, step: step as i64 })
    };
    let mut walks = Vec::new();
    if let Op::Nest(nest) = op
        && !(nest.fold.is_some() && nest.scan().is_none())
    {
        walks
            .extend(nest.stores.iter().filter_map(|store| walk(Way::Write, store.result, &nest.extents, &store.index)));
    }
    op.walk(&mut |op| {
        if let Op::Load(load) = op {
            walks.extend(walk(Way::Read(load.result), load.array, &load.shape, &load.index));
        }
    });
    walks
}
