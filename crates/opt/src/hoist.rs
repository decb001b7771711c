//! Moves each operation out of the loops and nests that it does not depend on, unless it prints or has effects.
//!
//! An operation that holds a nest's or a counted loop's token gets a guard instead, which is true only if that has
//! something to visit, so no error is invented. One that holds a branch's token stays in the branch, unless it is a
//! nest that cannot go wrong. Outside nests, a blank array stays beside a scatter into it, which would else copy it.

use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Flow, Graph, Op, Part, Repeat, Types, Value};
use warpfold_ir::{BinaryOp, CompareOp, ScalarOp, ScalarType};

pub(crate) fn run(graph: &mut Graph) {
    let mut hoister =
        Hoister { levels: vec![0; graph.types.count()], types: &mut graph.types, frames: Vec::new(), nests: 0 };
    hoister.list(&mut graph.body.ops, graph.body.token, Exit::None);
}

/// What may stand for a block's token outside the block.
#[derive(Clone, Copy)]
enum Exit {
    None,
    Guard(Value),
    /// The token of the branch operation itself.
    Branch(Value),
}

struct Frame {
    ops: Vec<Op>,
    token: Value,
    exit: Exit,
}

struct Hoister<'a> {
    types: &'a mut Types,
    /// For each value, the frame that defines it.
    levels: Vec<usize>,
    frames: Vec<Frame>,
    /// How many of the frames belong to nests.
    nests: usize,
}

impl Hoister<'_> {
    fn list(&mut self, ops: &mut Vec<Op>, token: Value, exit: Exit) {
        self.frames.push(Frame { ops: Vec::new(), token, exit });
        let nests = ops.iter().filter_map(|op| if let Op::Nest(nest) = op { Some(nest) } else { None });
        let updated: FxHashSet<_> = nests.flat_map(|nest| nest.destinations()).collect();
        for mut op in std::mem::take(ops) {
            let is_nest = usize::from(matches!(op, Op::Nest(_)));
            self.nests += is_nest;
            let (exit, guarded) = self.exit(&op);
            let mut last_bound = token;
            op.parts_mut(&mut |part| match part {
                Part::Bind(value) => (self.levels[value.index()], last_bound) = (self.frames.len(), *value),
                Part::Ops(ops) => {
                    self.list(ops, last_bound, if guarded.contains(&last_bound) { exit } else { Exit::None })
                }
                Part::Use(_) | Part::Open | Part::Close | Part::Define(_) => {}
            });
            self.nests -= is_nest;
            let stays = self.nests == 0 && is_blank(&op) && op.results().iter().any(|array| updated.contains(array));
            self.place(op, stays);
        }
        *ops = self.frames.pop().expect("it was pushed above").ops;
    }

    /// The way out of `op`, and the tokens of the blocks that it serves.
    fn exit(&mut self, op: &Op) -> (Exit, Vec<Value>) {
        match op {
            // What follows a filter's scan runs only for the elements that it keeps.
            Op::Nest(nest) if matches!(nest.flow, Flow::Filter { .. }) => {
                (self.guard(nest.token, &nest.extents), vec![nest.body.token])
            }
            Op::Nest(nest) => (self.guard(nest.token, &nest.extents), vec![nest.body.token, nest.sink_block().token]),
            Op::Loop(repeated) => match repeated.repeat {
                Repeat::Count { count, .. } => (self.guard(repeated.token, &[count]), vec![repeated.body.token]),
                Repeat::While { .. } => (Exit::None, vec![]),
            },
            Op::If(branch) => (Exit::Branch(branch.token), vec![branch.then.token, branch.otherwise.token]),
            Op::Const { .. }
            | Op::ConstArray { .. }
            | Op::Scalar { .. }
            | Op::Check { .. }
            | Op::Print { .. }
            | Op::Effect(_)
            | Op::Foreign(_)
            | Op::Load(_) => (Exit::None, vec![]),
        }
    }

    fn guard(&mut self, token: Value, counts: &[Value]) -> Exit {
        let zero = self.add(ScalarType::I64, |result| Op::Const { result, value: 0i64.into() });
        let mut test = |op: ScalarOp, operands: [Value; 2]| {
            self.add(ScalarType::Bool, |result| Op::Scalar { result, op, operands: operands.into(), token: None })
        };
        Exit::Guard(counts.iter().fold(token, |guard, &count| {
            let positive = test(CompareOp::Lt.into(), [zero, count]);
            test(BinaryOp::And.into(), [guard, positive])
        }))
    }

    fn add(&mut self, ty: ScalarType, op: impl FnOnce(Value) -> Op) -> Value {
        let result = self.types.scalar(ty);
        self.levels.push(0);
        self.place(op(result), false);
        result
    }

    fn place(&mut self, mut op: Op, stays: bool) {
        let top = self.frames.len() - 1;
        let mut level = if stays || op.prints() || op.has_effects() { top } else { self.loosen(&mut op) };
        if self.frames[level + 1..].iter().all(|frame| matches!(frame.exit, Exit::Branch(_))) {
            // Nothing repeats between here and there, so moving would only compute it when it is not wanted.
            level = top;
        }
        op.results().iter().for_each(|result| self.levels[result.index()] = level);
        self.frames[level].ops.push(op);
    }

    /// Gives the outermost frame that `op` can go to, replacing the tokens that alone hold it back.
    fn loosen(&self, op: &mut Op) -> usize {
        loop {
            let free = op.free_values();
            let level = free.iter().map(|value| self.levels[value.index()]).max().unwrap_or(0);
            let Frame { token, exit, .. } = self.frames[level];
            let only_token = free.iter().all(|&value| value == token || self.levels[value.index()] < level);
            let outer = match exit {
                Exit::Guard(guard) if only_token => guard,
                Exit::Branch(outer) if only_token && is_harmless_nest(op) => outer,
                _ => return level,
            };
            op.substitute(&mut |value| if value == token { outer } else { value });
        }
    }
}

/// Whether `op` is a nest that neither fails nor runs for ever, and whose loads need no token from outside.
fn is_harmless_nest(op: &Op) -> bool {
    let Op::Nest(nest) = op else { return false };
    !op.any(|inner| match inner {
        Op::Check { .. } | Op::Print { .. } | Op::Loop(_) | Op::If(_) | Op::Effect(_) | Op::Foreign(_) => true,
        Op::Load(load) => load.token != nest.body.token,
        Op::Nest(other) => !std::ptr::eq(nest, other),
        Op::Const { .. } | Op::ConstArray { .. } | Op::Scalar { .. } => false,
    })
}

/// Whether `op` is a map that computes nothing, as `fill` is.
fn is_blank(op: &Op) -> bool {
    matches!(op, Op::Nest(nest) if nest.is_map() && nest.body.ops.is_empty())
}
