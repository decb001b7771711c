//! Cuts stages into passes, and finds the values that an earlier pass has made already.

use super::Pass;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Block, Load, Nest, Op, Value};
use warpfold_ir::{BinaryOp, Scalar, ScalarOp};
use warpfold_plan::Step;

/// What makes two operations give the same result at one place.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Const(Scalar),
    Scalar(ScalarOp, Vec<Value>),
    Load(Vec<Value>),
    Check(Vec<Value>),
    Place(Value),
}

pub(super) struct Planner<'h> {
    step: &'h Step<'h>,
    known: FxHashMap<Key, Value>,
    /// For each value of a stage, the first that equals it.
    first: FxHashMap<Value, Value>,
    /// The values that are worth keeping, because they depend on a load, with the pass that makes each.
    makers: FxHashMap<Value, usize>,
    /// The arrays that stay in registers.
    forwarded: FxHashSet<Value>,
    pub passes: Vec<Pass<'h>>,
    /// Whether each load that moves with the place is a stream.
    pub only_streams: bool,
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
    implied.contains(&earlier) || step.is_on_host(earlier)
}

impl<'h> Planner<'h> {
    pub fn run(step: &'h Step<'h>, nests: &[&'h Nest], forwarded: FxHashSet<Value>) -> Self {
        let (known, first, makers, passes) = Default::default();
        let only_streams = nests.iter().all(|nest| nest.stores_in_order());
        let mut planner = Self { step, known, first, makers, forwarded, passes, only_streams };
        for (number, nest) in nests.iter().enumerate() {
            if number > 0 && !implies(step, nest.token, nests[number - 1].token) {
                planner.known.clear();
            }
            planner.stage(nest);
        }
        planner
    }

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
        let place = nest.index[0];
        let is_along = self.step.reads_along(load, place, |at| own.contains(at) || *at == place);
        load.token == block.token && is_along && self.step.input(load.array).is_some()
    }

    /// For each pass, the bytes that are kept for each place when it ends.
    pub fn bytes_held(&self) -> Vec<usize> {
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
