//! Plans how a row that is held in registers goes through its nests, which are its *stages*.
//!
//! A thread has the same places in every stage. So what one stage loads, or computes from that, at its own place is kept
//! for any later stage that would load or compute it again; and an array that is only read at the place where it was
//! stored is never in memory. Each stage is up to three passes: its first loads, its body, and what follows its scan.

use crate::sweep::ACCESS_BYTES;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Block, Flow, Load, Nest, Op, Value};
use warpfold_ir::{BinaryOp, Scalar, ScalarOp};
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

/// What makes two operations give the same result at one place.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Const(Scalar),
    Scalar(ScalarOp, Vec<Value>),
    Load(Vec<Value>),
    Check(Vec<Value>),
    Place(Value),
}

struct Planner<'h> {
    step: &'h Step<'h>,
    known: FxHashMap<Key, Value>,
    /// For each value of a stage, the first that equals it.
    first: FxHashMap<Value, Value>,
    /// The values that are worth keeping, because they depend on a load, with the pass that makes each.
    makers: FxHashMap<Value, usize>,
    /// The arrays that stay in registers.
    forwarded: FxHashSet<Value>,
    passes: Vec<Pass<'h>>,
    /// Whether each load that moves with the place is a stream.
    only_streams: bool,
}

impl<'h> Passes<'h> {
    /// If all the arrays of a row come from vector stages, outside any branch or loop, whose lengths the host knows.
    pub fn of(step: &'h Step<'h>) -> Option<Self> {
        let (outer, mut nests) = (step.nest, Vec::new());
        let is_on_host = |value| step.input(value).is_some_and(|input| input.is_on_host());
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
        let (known, first, makers, passes) = Default::default();
        let only_streams = stores().all(|(nest, store)| store.index == nest.index);
        let mut planner = Planner { step, known, first, makers, forwarded, passes, only_streams };
        for (number, nest) in nests.iter().enumerate() {
            if number > 0 && !implies(step, nest.token, nests[number - 1].token) {
                planner.known.clear();
            }
            planner.stage(nest);
        }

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
        op.walk(&mut |op| loads.extend(if let Op::Load(load) = op { Some(load) } else { None }));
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

/// Whether `earlier` is true whenever `later` is. The host has seen to it that its own tokens are.
fn implies(step: &Step, later: Value, earlier: Value) -> bool {
    let mut implied: FxHashSet<_> = [later, step.nest.body.token].into_iter().collect();
    for op in step.nest.body.ops.iter().rev() {
        match op {
            Op::Check { result, token, .. } if implied.contains(result) => _ = implied.insert(*token),
            Op::Scalar { result, op: ScalarOp::Binary(BinaryOp::And), operands, .. } if implied.contains(result) => {
                implied.extend(operands)
            }
            _ => {}
        }
    }
    implied.contains(&earlier) || step.input(earlier).is_some_and(|input| input.is_on_host())
}

impl<'h> Planner<'h> {
    fn first(&self, value: Value) -> Value {
        self.first.get(&value).copied().unwrap_or(value)
    }

    fn name(&mut self, value: Value, key: Key) {
        self.first.insert(value, *self.known.entry(key).or_insert(value));
    }

    fn stage(&mut self, nest: &'h Nest) {
        self.name(nest.index[0], Key::Place(nest.extents[0]));
        let (mut fetch, mut late) = (Vec::new(), FxHashSet::default());
        for op in &nest.body.ops {
            let is_early = !op.free_values().iter().any(|value| late.contains(value));
            match op {
                Op::Const { .. } | Op::Scalar { .. } | Op::Check { .. } if is_early => fetch.push(op),
                // What all rows read is in the cache, and not worth registers.
                Op::Load(load) if is_early && self.step.input(load.array).is_some() => {
                    let is_common = |at: &Value| *at == nest.index[0] || self.step.input(*at).is_some();
                    fetch.extend((!load.index.iter().all(is_common)).then_some(op));
                    late.insert(load.result);
                }
                _ => late.extend(op.results()),
            }
        }
        self.pass(nest, &nest.body, fetch, &[]);
        let stored: Vec<_> =
            nest.stores.iter().flat_map(|store| store.index.iter().chain([&store.value])).copied().collect();
        let items = nest.fold.iter().flat_map(|fold| fold.items.iter().copied());
        let sunk: Vec<_> = items.chain(stored.iter().copied().filter(|_| nest.scan().is_none())).collect();
        self.pass(nest, &nest.body, nest.body.ops.iter().collect(), &sunk);
        if let Some(scan) = nest.scan() {
            self.makers.extend(scan.prefixes.iter().map(|&prefix| (prefix, self.passes.len())));
            self.pass(nest, &scan.after, scan.after.ops.iter().collect(), &stored);
        }
        self.makers.extend(nest.stores.iter().map(|store| (store.result, self.passes.len() - 1)));
    }

    /// Adds a pass that runs those of `ops` that no earlier one has, and that has the values that are `sunk`.
    fn pass(&mut self, nest: &'h Nest, block: &'h Block, ops: Vec<&'h Op>, sunk: &[Value]) {
        let (number, mut pass) =
            (self.passes.len(), Pass { token: block.token, ops: vec![], streams: vec![], given: vec![], kept: vec![] });
        self.first.insert(block.token, self.step.nest.body.token);
        let (own, mut earlier) = (FxHashSet::from_iter(block.ops.iter().flat_map(Op::results)), FxHashSet::default());
        for op in ops {
            let firsts = |values: &[Value]| values.iter().map(|&value| self.first(value)).collect::<Vec<_>>();
            match op {
                Op::Const { result, value } => self.name(*result, Key::Const(*value)),
                Op::Scalar { result, op, operands, .. } => self.name(*result, Key::Scalar(*op, firsts(operands))),
                Op::Check { result, token, holds, .. } => self.name(*result, Key::Check(firsts(&[*token, *holds]))),
                Op::Load(load) if self.forwarded.contains(&load.array) => {
                    _ = self.first.insert(load.result, load.array)
                }
                Op::Load(Load { result, token, array, shape, index }) => {
                    self.name(*result, Key::Load(firsts(&[&[*token, *array], &shape[..], index].concat())))
                }
                _ => {}
            }
            let results = op.results();
            if results
                .first()
                .is_some_and(|&result| self.makers.get(&self.first(result)).is_some_and(|&by| by < number))
            {
                earlier.extend(results);
                continue;
            }
            let is_worth = !matches!(op, Op::Const { .. } | Op::Scalar { .. } | Op::Check { .. })
                || op.free_values().iter().any(|&value| self.makers.contains_key(&self.first(value)));
            self.makers.extend(results.into_iter().filter(|_| is_worth).map(|result| (result, number)));
            pass.ops.push(op);
            match op {
                Op::Load(load) if self.is_stream(nest, block, &own, load) => pass.streams.push(load),
                Op::Load(load) => {
                    self.only_streams &= !load.index.iter().any(|at| own.contains(at) || *at == nest.index[0])
                }
                _ => {}
            }
        }
        for value in pass.ops.iter().flat_map(|op| op.free_values()).chain(sunk.iter().copied()) {
            if earlier.remove(&value) {
                let name = self.first(value);
                pass.given.push((value, name));
                let stores = || self.step.nest.body.ops.iter().filter_map(stage_of).flat_map(|stage| &stage.stores);
                let source = stores().find(|store| store.result == name).map_or(name, |store| store.value);
                let kept = &mut self.passes[self.makers[&name]].kept;
                kept.extend((!kept.contains(&(source, name))).then_some((source, name)));
            }
        }
        self.passes.push(pass);
    }

    fn is_stream(&self, nest: &Nest, block: &Block, own: &FxHashSet<Value>, load: &Load) -> bool {
        let Some((&last, outer)) = load.index.split_last() else { return false };
        let is_on_host = |&value: &Value| self.step.input(value).is_some_and(|input| input.is_on_host());
        let is_fixed =
            !outer.iter().any(|at| own.contains(at) || *at == last) && load.shape[1..].iter().all(is_on_host);
        load.token == block.token && last == nest.index[0] && is_fixed && self.step.input(load.array).is_some()
    }

    /// For each pass, the bytes that are kept for each place when it ends.
    fn bytes_held(&self) -> Vec<usize> {
        let given =
            self.passes.iter().enumerate().flat_map(|(number, pass)| pass.given.iter().map(move |it| (it.1, number)));
        let mut held = vec![0; self.passes.len()];
        for (name, last) in given.collect::<FxHashMap<_, _>>() {
            held[self.makers[&name]..last]
                .iter_mut()
                .for_each(|bytes| *bytes += self.step.types.element(name).size().max(4));
        }
        held
    }
}

fn stage_of(op: &Op) -> Option<&Nest> {
    if let Op::Nest(nest) = op { Some(nest) } else { None }
}
