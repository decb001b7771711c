//! Turns the nests inside a map's closure into steps of their own, each over all of the map's indices: its *rows*.
//!
//! A closure whose nests only make what it stacks is always *flattened* in this way. Any other keeps its whole version
//! too, and a branch on the sizes picks one. Only maps that the host starts are taken apart, and each only once, so
//! versions do not multiply.

mod branch;
mod choice;
mod estimates;
mod known;
mod repeat;
mod rows;
mod scan;
mod stage;
mod survey;
mod wide;

pub(crate) use scan::restart_at_flags;

use crate::emit::Emit;
use choice::Limits;
use known::Known;
use rows::Rows;
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Block, Flow, Graph, If, Merge, Nest, Op, Part, Thresholds, Types, Value, rename};
use warpfold_ir::{BinaryOp, CompareOp, Fault, FaultKind, ScalarType, UnaryOp};

/// Tells whether there was anything to flatten.
pub(crate) fn flatten(graph: &mut Graph) -> bool {
    Distributor::run(graph, None)
}

/// Tells whether any map got a second version.
pub(crate) fn add_versions(graph: &mut Graph, thresholds: Thresholds, tunable: [Value; 3]) -> bool {
    Distributor::run(graph, Some(Limits { thresholds, tunable }))
}

struct Distributor<'a> {
    types: &'a mut Types,
    /// Absent when flattening.
    limits: Option<Limits>,
    known: Known,
    replaced: FxHashMap<Value, Value>,
    has_changed: bool,
}

/// Operations that do a nest's work, and what stands for each of its results.
struct Version {
    ops: Vec<Op>,
    results: Vec<(Value, Value)>,
}

/// The two versions of a map, while the operations after it may still join them.
struct Choice {
    whole: Nest,
    condition: Value,
    /// That of the distributed version's block, and that of its steps.
    block_token: Value,
    token: Value,
    distributed: Version,
}

impl Distributor<'_> {
    fn run(graph: &mut Graph, limits: Option<Limits>) -> bool {
        let (types, known, replaced) = (&mut graph.types, Known::default(), FxHashMap::default());
        let mut distributor = Distributor { types, limits, known, replaced, has_changed: false };
        distributor.list(&mut graph.body.ops);
        graph.results.iter_mut().for_each(|result| *result = distributor.resolve(*result));
        distributor.has_changed
    }

    fn resolve(&self, value: Value) -> Value {
        self.replaced.get(&value).copied().unwrap_or(value)
    }

    fn list(&mut self, ops: &mut Vec<Op>) {
        let (mut open, mut tokens) = (None::<Choice>, Vec::new());
        for mut op in std::mem::take(ops) {
            let own_token = if let Op::Nest(nest) = &op { Some(nest.token) } else { None };
            match own_token {
                Some(_) => op.substitute(&mut |value| self.resolve(value)),
                None => op.parts_mut(&mut |part| match part {
                    Part::Use(value) => *value = self.resolve(*value),
                    Part::Ops(ops) => self.list(ops),
                    Part::Open | Part::Close | Part::Bind(_) | Part::Define(_) => {}
                }),
            }
            self.known.learn(&op);
            // Arithmetic cannot read the arrays of an open choice, so it may come first.
            if let Some(choice) = open.take_if(|_| !op.is_arithmetic()) {
                let reader = choice.is_read_by(&op).then_some(&op);
                ops.push(self.branch(choice, reader));
                if reader.is_some() {
                    continue;
                }
            }
            match (&op, self.limits) {
                (Op::Nest(nest), None) if is_map(nest) && choice::only_stacks(nest, &self.known) => {
                    if let Some(token) = self.flatten(nest, ops) {
                        self.replaced.extend(own_token.map(|own| (own, token)));
                        tokens.extend(own_token);
                        continue;
                    }
                }
                (Op::Nest(nest), Some(limits)) if is_map(nest) => open = self.choice(nest, limits, ops),
                _ => {}
            }
            if open.is_none() || own_token.is_none() {
                ops.push(op);
            }
        }
        ops.extend(open.map(|choice| self.branch(choice, None)));
        tokens.iter().for_each(|token| _ = self.replaced.remove(token));
    }

    /// Gives the token that all later operations must take in place of the nest's.
    fn flatten(&mut self, nest: &Nest, out: &mut Vec<Op>) -> Option<Value> {
        let mut ops = Vec::new();
        let token = after_hoisted_checks(nest, Emit { types: self.types, ops: &mut ops });
        let version = Rows::distribute(nest, token, self.types, &self.known)?;
        out.extend(ops.into_iter().chain(version.ops));
        self.replaced.extend(version.results);
        self.has_changed = true;
        Some(token)
    }

    fn choice(&mut self, nest: &Nest, limits: Limits, out: &mut Vec<Op>) -> Option<Choice> {
        let (mut test, mut first) = (Vec::new(), Vec::new());
        let condition = choice::condition(nest, &self.known, limits, Emit { types: self.types, ops: &mut test })?;
        let block_token = self.types.scalar(ScalarType::Bool);
        // A step that held only the block's token could be hoisted to where its size has passed no test.
        let token = Emit { types: self.types, ops: &mut first }.all(&[block_token, condition]);
        let mut distributed = Rows::distribute(nest, token, self.types, &self.known)?;
        distributed.ops.splice(..0, first);
        out.append(&mut test);
        self.has_changed = true;
        Some(Choice { whole: nest.clone(), condition, block_token, token, distributed })
    }

    /// Both versions get a copy of `reader`, so that it can fuse with the last of the distributed steps.
    fn branch(&mut self, choice: Choice, reader: Option<&Op>) -> Op {
        let Choice { whole, condition, block_token, token: step_token, distributed } = choice;
        let (token, origin) = (whole.token, whole.origins[whole.origins.len() - 1].clone());
        let (whole, own_token) = (Op::Nest(Box::new(whole)), self.types.scalar(ScalarType::Bool));
        let results: Vec<_> = whole.results().into_iter().chain(reader.into_iter().flat_map(Op::results)).collect();
        let mut copy = |op: &Op, names: &mut FxHashMap<_, _>| {
            let mut copy = op.clone();
            rename(&mut copy, names, self.types);
            copy
        };
        let mut names: FxHashMap<_, _> = distributed.results.into_iter().chain([(token, step_token)]).collect();
        let ops = distributed.ops.into_iter().chain(reader.map(|reader| copy(reader, &mut names))).collect();
        let then = Block { token: block_token, ops };
        let mut own_names = FxHashMap::from_iter([(token, own_token)]);
        let ops = [&whole].into_iter().chain(reader).map(|op| copy(op, &mut own_names)).collect();
        let merge = |result| Merge { then: names[&result], otherwise: own_names[&result], result };
        let (otherwise, merges) = (Block { token: own_token, ops }, results.into_iter().map(merge).collect());
        Op::If(Box::new(If { origin, token, condition, then, otherwise, merges }))
    }
}

impl Choice {
    /// Whether `op` is a simple map of what is stacked, such as the one that puts the columns of a matrix back.
    fn is_read_by(&self, op: &Op) -> bool {
        let Op::Nest(reader) = op else { return false };
        let is_simple = reader.is_map() && !reader.ops().any(|op| op.any(|op| matches!(op, Op::Nest(_))));
        let reads = reader.reads();
        is_simple
            && reader.token == self.whole.token
            && self.whole.stacks.iter().any(|stack| reads.contains(&stack.result))
    }
}

/// Whether the nest only stores at its own index, and stacks arrays of one length.
fn is_map(nest: &Nest) -> bool {
    let suits = match nest.flow {
        Flow::Parallel => true,
        Flow::Segments { .. } => nest.stacks.is_empty(),
        Flow::Filter { .. } | Flow::Sort { .. } | Flow::Sequential { .. } | Flow::Visit | Flow::Placed(_) => false,
    };
    let only_stores = nest.fold.is_none() && nest.scatters.is_empty();
    suits && only_stores && !nest.origins.is_empty() && nest.stores_in_order()
}

/// A token that stands on the checks that were hoisted out of the closure. Whatever the flat nests are fused into
/// relies on those. The new check never fails, since they come first.
fn after_hoisted_checks(nest: &Nest, mut emit: Emit) -> Value {
    let outside = nest.reads();
    let tokens: Vec<_> = nest.stacks.iter().map(|stack| stack.token).filter(|token| outside.contains(token)).collect();
    if tokens.is_empty() {
        return nest.token;
    }
    let (passed, has_rows) = (emit.all(&tokens), emit.zero_is(CompareOp::Lt, &nest.extents));
    let is_empty = emit.scalar(UnaryOp::Not, &[has_rows]);
    let (holds, result) = (emit.scalar(BinaryOp::Or, &[passed, is_empty]), emit.types.scalar(ScalarType::Bool));
    let origin = nest.origins[nest.origins.len() - 1].clone();
    let fault = Fault { kind: FaultKind::InvalidShape, origin, values: nest.extents.clone(), against: vec![] };
    emit.ops.push(Op::Check { result, token: nest.token, holds, fault: Box::new(fault) });
    result
}
