//! Gives each operation the earliest *level* of its block at which it can run.
//!
//! A level computes whole values, then makes its passes, and then runs its branches and loops over large arrays. What
//! a pass or one of those gives exists from the next level on.

use crate::join::tabulate;
use crate::nodes::Node;
use crate::refusal::{IN_TURN, Refusal, refuse};
use crate::sizes::Sizes;
use crate::{Request, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Block, Graph, If, Loop, Op, Repeat, Value};
use warpfold_ir::{BinaryOp, FaultKind, Origin, ScalarOp};
use warpfold_opt::Emit;

#[derive(Default)]
pub(crate) struct Level {
    pub whole: Vec<Op>,
    pub nodes: Vec<usize>,
    pub controls: Vec<Control>,
}

/// Each has lost its blocks' operations to the levels beside it.
pub(crate) enum Control {
    Branch(Box<If>, [Vec<Level>; 2]),
    Repetition { repeated: Box<Loop>, test: Vec<Level>, body: Vec<Level> },
}

#[derive(Default)]
pub(crate) struct Frame {
    pub levels: Vec<Level>,
    /// The level of the latest check that shapes agree. The arrays after it rely on that, with its token or without.
    pub checked: usize,
    /// The level from which a print comes after all those so far.
    pub printed: usize,
}

/// A program whose operations have left its Graph for their levels.
pub(crate) struct Order {
    pub graph: Graph,
    pub sizes: Sizes,
    pub is_shared: bool,
    pub nodes: Vec<Node>,
    /// The node that makes each large array, or the count of a filter.
    pub makers: FxHashMap<Value, usize>,
    /// The blocks that are open, and in the end the outermost.
    pub frames: Vec<Frame>,
    /// For each value but the parameters, the depth of its block and the level from which it exists.
    pub homes: FxHashMap<Value, (usize, usize)>,
    /// Tokens that are true unless the call has ended.
    pub sure: FxHashSet<Value>,
    /// For a check that any nest over some extent may assume: that extent, and the token before the check.
    pub implied: FxHashMap<Value, (Value, Value)>,
    pub used: FxHashSet<Value>,
    pub large_results: Vec<Tensor>,
    pub origin: Origin,
}

pub(crate) fn arrange(mut graph: Graph, request: &Request) -> Result<Order, Refusal> {
    let mut sizes = Sizes::of(&graph, &request.large);
    let large_results = copy_results(&mut graph, &mut sizes, request);
    let (used, ops) = (graph.use_counts().into_keys().collect::<FxHashSet<_>>(), std::mem::take(&mut graph.body.ops));
    let (nodes, makers, homes, implied) = Default::default();
    let (sure, frames) = ([graph.body.token].into_iter().collect(), vec![Frame::default()]);
    let (is_shared, origin) = (request.is_shared, request.origin.clone());
    let mut order =
        Order { graph, sizes, is_shared, nodes, makers, frames, homes, sure, implied, used, large_results, origin };
    ops.into_iter().try_for_each(|op| order.op(op)).map(|()| order)
}

/// Makes one map give all the fields of each result that has a large one, and lists those that are still large.
fn copy_results(graph: &mut Graph, sizes: &mut Sizes, request: &Request) -> Vec<Tensor> {
    let mut large = Vec::new();
    for tensor in &request.results {
        let [shape, fields] = [&tensor.extents, &tensor.fields].map(|slots| graph.results[slots.clone()].to_vec());
        if !fields.iter().any(|&field| sizes.grows(field)) {
            continue;
        }
        let copies: Vec<_> = fields.iter().map(|&field| graph.types.like(field)).collect();
        let mut emit = Emit { types: &mut graph.types, ops: &mut graph.body.ops };
        tabulate(&request.origin, &shape, &copies, graph.body.token, &mut emit, |index, token, emit| {
            fields.iter().map(|&field| emit.load(field, shape.clone(), index.to_vec(), token)).collect()
        });
        graph.results[tensor.fields.clone()].copy_from_slice(&copies);
        if shape.first().is_some_and(|&rows| sizes.grows(rows)) {
            copies.into_iter().for_each(|copy| sizes.mark(copy));
            large.push(tensor.clone());
        }
    }
    large
}

impl Order {
    pub fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a block is open")
    }

    pub fn level(&mut self, level: usize) -> &mut Level {
        let levels = &mut self.frame().levels;
        levels.resize_with(levels.len().max(level + 1), Level::default);
        &mut levels[level]
    }

    pub fn is_large(&self, value: Value) -> bool {
        self.graph.types.is_array(value) && self.sizes.grows(value)
    }

    /// The level of the open block from which all these values exist.
    pub fn ready(&self, values: impl IntoIterator<Item = Value>) -> usize {
        let homes = values.into_iter().filter_map(|value| self.homes.get(&value));
        homes.filter(|home| home.0 == self.depth()).map(|home| home.1).max().unwrap_or(0)
    }

    /// The level before which `op` may not run, whatever its operands.
    pub fn floor(&mut self, op: &Op) -> usize {
        let Frame { checked, printed, .. } = *self.frame();
        let is_arithmetic = matches!(op, Op::Scalar { .. } | Op::Check { .. });
        usize::max(if is_arithmetic { 0 } else { checked }, if op.prints() { printed } else { 0 })
    }

    /// Notes that `op` is over by `level`, and that `values` exist from there on.
    pub fn settle(&mut self, op: &Op, values: impl IntoIterator<Item = Value>, level: usize) {
        let (depth, frame) = (self.depth(), self.frame());
        let compares = |op: &Op| {
            matches!(op, Op::Check { fault, .. }
                if matches!(fault.kind, FaultKind::ShapeMismatch | FaultKind::SizeMismatch))
        };
        if !matches!(op, Op::Nest(_)) && op.any(compares) {
            frame.checked = frame.checked.max(level);
        }
        if op.prints() {
            frame.printed = level;
        }
        self.homes.extend(values.into_iter().map(|value| (value, (depth, level))));
    }

    fn op(&mut self, op: Op) -> Result<(), Refusal> {
        match op {
            _ if !self.sizes.touches(&op, &self.graph.types) => {
                self.whole(op);
                Ok(())
            }
            Op::Nest(nest) if self.sizes.is_split(&nest) => self.split(*nest),
            Op::If(_) | Op::Loop(_) => self.control(op),
            _ => self.fetch(op),
        }
    }

    pub fn whole(&mut self, op: Op) {
        match &op {
            Op::Const { result, value } => return self.sizes.constants.extend([(*result, *value)]),
            Op::Check { result, token, fault, .. } if fault.kind.always_fires() => {
                self.sure.extend(self.sure.contains(token).then_some(*result));
                if let (FaultKind::Empty | FaultKind::InvalidShape, &[extent]) = (&fault.kind, &fault.values[..]) {
                    self.implied.insert(*result, (extent, *token));
                }
            }
            Op::Scalar { result, op: ScalarOp::Binary(BinaryOp::And), operands, .. } => {
                self.sure.extend(operands.iter().all(|token| self.sure.contains(token)).then_some(*result))
            }
            _ => {}
        }
        let level = self.ready(op.free_values()).max(self.floor(&op));
        self.settle(&op, op.results(), level);
        self.level(level).whole.push(op);
    }

    /// Adds the whole operations that `write` makes.
    pub fn write<R>(&mut self, write: impl FnOnce(&mut Emit) -> R) -> R {
        let mut ops = Vec::new();
        let result = write(&mut Emit { types: &mut self.graph.types, ops: &mut ops });
        ops.into_iter().for_each(|op| self.whole(op));
        result
    }

    fn control(&mut self, op: Op) -> Result<(), Refusal> {
        let level = self.ready(op.free_values()).max(self.floor(&op));
        // An array that it computes again needs all that the array's node reads.
        let makers = op.free_values().into_iter().filter_map(|value| self.makers.get(&value));
        let own = makers.map(|&node| &self.nodes[node]).filter(|node| node.depth == self.depth());
        let level = own.fold(level, |level, node| level.max(node.level));
        self.settle(&op, op.results(), level + 1);
        let control = match op {
            Op::If(mut branch) => {
                self.open(&mut branch.then, [])?;
                let then = self.close();
                self.open(&mut branch.otherwise, [])?;
                Control::Branch(branch, [then, self.close()])
            }
            Op::Loop(repeated) => self.repetition(repeated)?,
            _ => unreachable!("it is a branch or a loop"),
        };
        self.level(level).controls.push(control);
        Ok(())
    }

    /// The body lies inside the test, even if there is none.
    fn repetition(&mut self, mut repeated: Box<Loop>) -> Result<Control, Refusal> {
        let Loop { origin, carried, repeat, body, .. } = &mut *repeated;
        let states = carried.iter().map(|field| field.state);
        let makes_pass = |op: &Op| op.any(|op| matches!(op, Op::Nest(nest) if self.sizes.is_split(nest)));
        match repeat {
            Repeat::Count { count, .. } if self.sizes.grows(*count) && !body.ops.iter().any(makes_pass) => {
                return refuse(origin, IN_TURN);
            }
            Repeat::Count { .. } => self.open(&mut Block { token: body.token, ops: Vec::new() }, states)?,
            Repeat::While { test, .. } => self.open(test, states)?,
        }
        self.open(body, [])?;
        Ok(Control::Repetition { body: self.close(), test: self.close(), repeated })
    }

    fn open(&mut self, block: &mut Block, bound: impl IntoIterator<Item = Value>) -> Result<(), Refusal> {
        self.frames.push(Frame::default());
        self.sure.insert(block.token);
        let home = (self.depth(), 0);
        self.homes.extend(bound.into_iter().map(|value| (value, home)));
        std::mem::take(&mut block.ops).into_iter().try_for_each(|op| self.op(op))
    }

    pub fn close(&mut self) -> Vec<Level> {
        self.frames.pop().expect("a block is open").levels
    }
}
