//! Plans how a row that is held in registers goes through its nests, which are its *stages*.
//!
//! A thread has the same places in every stage. So what one stage loads, or computes from that, at its own place is
//! kept for any later stage that would load or compute it again; and an array that is only read at the place where it
//! was stored is never in memory. Each stage is up to three passes: its first loads, its body, and what follows its
//! scan.

mod planner;

use crate::sweep::ACCESS_BYTES;
use planner::Planner;
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Flow, Load, Nest, Op, Value};
use warpfold_plan::Step;

pub(super) struct Passes<'h> {
    pub stages: Vec<Stage<'h>>,
    /// The row's arrays that are read at other places, and so lie in shared memory.
    pub shared: Vec<Value>,
    /// The most that a thread holds for one place at a time, in registers or in shared memory.
    pub bytes: usize,
    pub cost: usize,
    /// How many neighbours a thread can take at once, if all rows are whole packs.
    pub pack: usize,
}

pub(super) struct Stage<'h> {
    pub nest: &'h Nest,
    pub fetch: Pass<'h>,
    pub body: Pass<'h>,
    pub after: Option<Pass<'h>>,
}

impl<'h> Stage<'h> {
    pub fn streams(&self) -> impl Iterator<Item = &'h Load> {
        [&self.fetch, &self.body].into_iter().chain(&self.after).flat_map(|pass| pass.streams.iter().copied())
    }
}

pub(super) struct Pass<'h> {
    pub token: Value,
    pub ops: Vec<&'h Op>,
    /// The loads among those that run along a row of an input.
    pub streams: Vec<&'h Load>,
    /// Its values that an earlier pass has kept, and its values that are kept; each with the name under which it is.
    pub given: Vec<(Value, Value)>,
    pub kept: Vec<(Value, Value)>,
}

impl<'h> Passes<'h> {
    /// If all the arrays of a row come from vector stages, outside any branch or loop, whose lengths the host knows.
    pub fn of(step: &'h Step<'h>) -> Option<Self> {
        let (outer, mut nests) = (step.nest, Vec::new());
        let is_on_host = |value| step.is_on_host(value);
        let has_arrays = |op: &Op| op.any(|op| op.results().iter().any(|&result| step.types.is_array(result)));
        for op in &outer.body.ops {
            match op {
                Op::Nest(nest) => {
                    let is_vector = matches!(nest.extents[..], [len] if is_on_host(len)) && nest.flow == Flow::Parallel;
                    let only_stores = nest.scatters.is_empty() && nest.stacks.is_empty();
                    (is_vector && only_stores && !nest.ops().any(has_arrays)).then(|| nests.push(&**nest))?;
                }
                _ if has_arrays(op) || op.any(|op| matches!(op, Op::Nest(_))) => return None,
                _ => {}
            }
        }
        let stores = || nests.iter().flat_map(|nest| nest.stores.iter().map(move |store| (*nest, store)));
        let is_made = |array| stores().any(|(_, store)| store.result == array);
        if outer.stacks.iter().any(|stack| outer.flow != Flow::Parallel || !is_made(stack.array)) {
            return None;
        }
        let shared = read_elsewhere(outer, &nests);
        let forwarded = stores().map(|(_, store)| store.result).filter(|array| !shared.contains(array)).collect();
        let planner = Planner::run(step, &nests, forwarded);

        let size = |value| step.types.element(value).size();
        let streamed = planner.passes.iter().flat_map(|pass| &pass.streams).map(|load| load.result);
        let widest = streamed.chain(outer.stacks.iter().map(|stack| stack.array)).map(size).max();
        let pack = widest.filter(|_| planner.only_streams).map_or(1, |size| ACCESS_BYTES / size);
        let cost = planner.passes.iter().flat_map(|pass| &pass.ops).map(|op| op.cost()).sum::<usize>()
            + nests.iter().flat_map(|nest| nest.combiners()).flat_map(|it| &it.block.ops).map(Op::cost).sum::<usize>();
        let mut held = planner.bytes_held().into_iter();
        let (mut passes, mut bytes) = (planner.passes.into_iter(), 1);
        let mut next = |more: usize| {
            bytes = bytes.max(held.next().expect("each pass holds some") + more);
            passes.next().expect("each stage has its passes")
        };
        let stage = |&nest: &&'h Nest| {
            let items = nest.fold.iter().filter(|fold| fold.scan.is_some()).flat_map(|fold| &fold.items);
            let items = items.copied().map(size).sum();
            Stage { nest, fetch: next(0), body: next(items), after: nest.scan().map(|_| next(0)) }
        };
        let stages = nests.iter().map(stage).collect();
        let bytes = bytes.max(shared.iter().copied().map(size).sum());
        Some(Self { stages, shared, bytes, cost: cost.max(1), pack })
    }
}

/// The arrays of `stages` that something reads, unless that is a stage, and at the place where they were stored.
fn read_elsewhere(outer: &Nest, stages: &[&Nest]) -> Vec<Value> {
    let (mut in_place, mut loads) = (FxHashMap::default(), Vec::new());
    for stage in stages {
        for block in [&stage.body, stage.sink_block()] {
            for op in &block.ops {
                if let Op::Load(load) = op
                    && (load.token, &load.index) == (block.token, &stage.index)
                {
                    in_place.insert(load.result, stage.extents[0]);
                }
            }
        }
    }
    for op in &outer.body.ops {
        op.walk(&mut |op| loads.extend(op.as_load()));
    }
    let mut arrays = Vec::new();
    for stage in stages {
        for store in &stage.stores {
            let is_same =
                |load: &Load| store.index == stage.index && in_place.get(&load.result) == Some(&stage.extents[0]);
            arrays
                .extend(loads.iter().any(|load| load.array == store.result && !is_same(load)).then_some(store.result));
        }
    }
    arrays
}
