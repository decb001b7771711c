//! Copies a block for each element of a patch, and gives equal values one number.
//!
//! Sums of indices are kept as forms over the patch's first index, so `(i + 1) - 1` in one element is `i` in another.
//! Their loads are then one load, and all that is computed from those is shared too.

use crate::interior::input_form;
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::affine::Affine;
use warpfold_ir::graph::{Block, If, Op, Value};
use warpfold_ir::{CompareOp, Scalar, ScalarOp};
use warpfold_plan::{Input, Step};

/// The cost up to which both sides of a branch are computed, so that they can be shared.
const SPECULATED_COST: usize = 32;

/// A node's place in [`Numbering::nodes`]. Nodes refer only to earlier ones.
pub(super) type Number = usize;

type Names = Vec<(Value, Number)>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// An `i64`, in the host's values and the nest's indices, which stand for those of the patch's first element.
    Sum(Affine),
    Constant(Scalar),
    /// Any other value from outside the nest.
    Outside(Value),
    Scalar(ScalarOp, Vec<Number>),
    Load(Read),
    /// Lowers the operation at this place of [`Numbering::whole`].
    Whole(usize),
    /// A result of such an operation.
    Part(Number, Value),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Read {
    pub array: Value,
    pub token: Number,
    pub shape: Vec<Number>,
    pub index: Vec<Number>,
}

/// A check, a branch or a loop, as one element runs it.
pub(super) struct Whole {
    pub op: Op,
    pub element: usize,
    pub inputs: Names,
}

#[derive(Default)]
pub(super) struct Numbering {
    pub nodes: Vec<Node>,
    pub whole: Vec<Whole>,
    /// For each element, its index and the results of the block's operations.
    pub elements: Vec<(Vec<Number>, Names)>,
    /// For each element, the first node that it made.
    starts: Vec<Number>,
}

impl Numbering {
    /// For a patch with these `sides` that lies within the nest. Each input in `equals` is known to equal its partner.
    pub fn new(step: &Step, block: &Block, sides: &[usize], equals: &[(Value, Value)]) -> Self {
        let (numbering, known, checks, names) = Default::default();
        let mut copier = Copier { step, sides, equals, numbering, known, checks, names };
        let results: Vec<_> = block.ops.iter().flat_map(Op::results).collect();
        for mut rest in 0..sides.iter().product() {
            copier.numbering.starts.push(copier.numbering.nodes.len());
            for (&index, &side) in step.nest.index.iter().zip(sides).rev() {
                copier.define(index, Node::Sum(Affine::atom(index).plus((rest % side) as i128)));
                rest /= side;
            }
            copier.block(block);
            let index = step.nest.index.iter().map(|index| copier.names[index]).collect();
            copier
                .numbering
                .elements
                .push((index, results.iter().map(|&value| (value, copier.names[&value])).collect()));
        }
        copier.numbering
    }

    pub fn form(&self, number: Number) -> Option<&Affine> {
        if let Node::Sum(form) = &self.nodes[number] { Some(form) } else { None }
    }

    pub fn constant(&self, number: Number) -> Option<Scalar> {
        match &self.nodes[number] {
            Node::Sum(form) => form.as_constant().map(|constant| Scalar::from_int(I64, constant)),
            Node::Constant(value) => Some(*value),
            _ => None,
        }
    }

    pub fn is_true(&self, number: Number) -> bool {
        self.constant(number).is_some_and(Scalar::is_true)
    }

    pub fn reads(&self) -> impl Iterator<Item = (Number, &Read)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter_map(|(number, node)| if let Node::Load(read) = node { Some((number, read)) } else { None })
    }

    /// The most loads and results of arithmetic that wait, between two elements, for a later one.
    pub fn waiting(&self) -> usize {
        let mut last_use = vec![0; self.nodes.len()];
        for (number, node) in self.nodes.iter().enumerate() {
            if let Node::Scalar(_, operands) = node {
                operands.iter().for_each(|&operand| last_use[operand] = number);
            }
        }
        let is_made = |number: &Number| matches!(self.nodes[*number], Node::Load(_) | Node::Scalar(..));
        let waiting = |&start: &Number| (0..start).filter(is_made).filter(|&number| last_use[number] >= start).count();
        self.starts.iter().map(waiting).max().unwrap_or(0)
    }

    /// Roughly how many additions take as long, without the loads.
    pub fn cost(&self) -> usize {
        let cost = |node: &Node| match node {
            Node::Scalar(op, _) => op.cost(),
            Node::Whole(place) => self.whole[*place].op.cost(),
            Node::Sum(_) | Node::Constant(_) | Node::Outside(_) | Node::Load(_) | Node::Part(..) => 0,
        };
        self.nodes.iter().map(cost).sum()
    }
}

struct Copier<'a> {
    step: &'a Step<'a>,
    sides: &'a [usize],
    equals: &'a [(Value, Value)],
    numbering: Numbering,
    known: FxHashMap<Node, Number>,
    /// The result of each check, by its token and its condition.
    checks: FxHashMap<(Number, Number), Number>,
    /// What each value is in the element that is being copied.
    names: FxHashMap<Value, Number>,
}

impl Copier<'_> {
    fn add(&mut self, node: Node) -> Number {
        let node = match node {
            Node::Constant(value) if value.ty() == I64 => Node::Sum(Affine::constant(value.int())),
            node => node,
        };
        *self.known.entry(node).or_insert_with_key(|node| {
            self.numbering.nodes.push(node.clone());
            self.numbering.nodes.len() - 1
        })
    }

    fn define(&mut self, value: Value, node: Node) {
        let number = self.add(node);
        self.names.insert(value, number);
    }

    fn number(&mut self, value: Value) -> Number {
        if !self.names.contains_key(&value) {
            let same = self.equals.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
            let node = match self.step.input(same) {
                Some(Input::Constant(constant)) => Node::Constant(constant),
                _ => input_form(self.step, same).map_or(Node::Outside(same), Node::Sum),
            };
            self.define(value, node);
        }
        self.names[&value]
    }

    fn numbers(&mut self, values: &[Value]) -> Vec<Number> {
        values.iter().map(|&value| self.number(value)).collect()
    }

    fn block(&mut self, block: &Block) {
        self.define(block.token, Node::Constant(true.into()));
        block.ops.iter().for_each(|op| self.op(op));
    }

    fn op(&mut self, op: &Op) {
        match op {
            Op::Const { result, value } => self.define(*result, Node::Constant(*value)),
            Op::Scalar { result, op, operands, token: _ } => {
                let is_copy = *op == ScalarOp::Cast(self.step.types.element(operands[0]));
                let operands = self.numbers(operands);
                let number = if is_copy { operands[0] } else { self.scalar(*op, operands) };
                self.names.insert(*result, number);
            }
            Op::Load(load) => {
                let (token, shape, index) =
                    (self.number(load.token), self.numbers(&load.shape), self.numbers(&load.index));
                self.define(load.result, Node::Load(Read { array: load.array, token, shape, index }));
            }
            Op::Check { result, token, holds, .. } => {
                let key @ (token, holds) = (self.number(*token), self.number(*holds));
                if let Some(number) = self.numbering.is_true(holds).then_some(token).or(self.checks.get(&key).copied())
                {
                    self.names.insert(*result, number);
                } else {
                    self.whole(op);
                    self.checks.insert(key, self.names[result]);
                }
            }
            Op::If(branch) => self.branch(op, branch),
            Op::ConstArray { .. } | Op::Print { .. } | Op::Loop(_) | Op::Nest(_) | Op::Effect(_) | Op::Foreign(_) => {
                self.whole(op)
            }
        }
    }

    fn scalar(&mut self, op: ScalarOp, mut operands: Vec<Number>) -> Number {
        if op == ScalarOp::Fma || matches!(op, ScalarOp::Binary(op) if op.is_monoid()) {
            operands[..2].sort_unstable();
        }
        let constants: Vec<_> = operands.iter().map(|&operand| self.numbering.constant(operand)).collect();
        if let Some(operand) = op.forwarded_operand(&constants) {
            return operands[operand];
        }
        if let &[a, b] = operands.as_slice()
            && let (Some(form), Some(other)) = (self.numbering.form(a), self.numbering.form(b))
        {
            if let Some(sum) = Affine::apply(op, form, other) {
                return self.add(Node::Sum(sum));
            }
            if op == CompareOp::InRange.into() && self.is_within_patch(form.clone(), b) {
                return self.add(Node::Constant(true.into()));
            }
        }
        self.add(Node::Scalar(op, operands))
    }

    /// Whether `form` is an index of one of the patch's elements, on an axis whose extent is `limit`.
    fn is_within_patch(&mut self, form: Affine, limit: Number) -> bool {
        let nest = self.step.nest;
        let axis = nest.index.iter().position(|&index| form.terms() == [(index, 1)]);
        axis.is_some_and(|axis| {
            (0..self.sides[axis] as i128).contains(&form.offset()) && self.number(nest.extents[axis]) == limit
        })
    }

    fn branch(&mut self, op: &Op, branch: &If) {
        let (token, condition) = (self.number(branch.token), self.number(branch.condition));
        let is_taken = self.numbering.is_true(token) && self.numbering.is_true(condition);
        let mut inner = branch.then.ops.iter().chain(&branch.otherwise.ops);
        let is_arithmetic = inner.all(|op| op.is_arithmetic());
        if !(is_taken || is_arithmetic && self.numbering.is_true(token) && op.cost() <= SPECULATED_COST) {
            return self.whole(op);
        }
        self.block(&branch.then);
        if !is_taken {
            self.block(&branch.otherwise);
        }
        for merge in &branch.merges {
            let (then, otherwise) = (self.number(merge.then), (!is_taken).then(|| self.number(merge.otherwise)));
            let number = otherwise.map_or(then, |other| self.scalar(ScalarOp::Select, vec![condition, then, other]));
            self.names.insert(merge.result, number);
        }
    }

    fn whole(&mut self, op: &Op) {
        let scalars = op.free_values().into_iter().filter(|&value| !self.step.types.is_array(value));
        // What comes from outside is bound already, and must stay so for the code after the patch.
        let inputs = scalars.filter_map(|value| {
            let number = *self.names.get(&value).filter(|_| self.step.input(value).is_none())?;
            (self.numbering.nodes[number] != Node::Outside(value)).then_some((value, number))
        });
        let whole = Whole { op: op.clone(), element: self.numbering.elements.len(), inputs: inputs.collect() };
        self.numbering.whole.push(whole);
        let number = self.add(Node::Whole(self.numbering.whole.len() - 1));
        op.results().into_iter().for_each(|result| self.define(result, Node::Part(number, result)));
    }
}
