//! The latest operations of a block, whose order is still open.
//!
//! Each nest that others may join is a *group*, with a bit of its own, and each value knows the groups that it comes
//! from. A joined nest takes the place of its last member; whatever needed the first member by then pulls it up.

use super::Joined;
use rustc_hash::FxHashMap;
use std::ops::Range;
use warpfold_ir::FaultKind;
use warpfold_ir::graph::{Nest, Op, Value};

/// A bit for each group.
type Groups = u64;

struct Node {
    op: Op,
    /// Its operands, and the latest check of two shapes: equal sizes stand for one another after that.
    needs: Vec<Value>,
}

struct Group<P> {
    node: usize,
    /// The groups that it reads, itself or through operations that are in no group.
    follows: Groups,
    profile: P,
}

pub(super) struct Window<P> {
    nodes: Vec<Option<Node>>,
    /// For each result: its node, and the nearest groups that it comes from.
    makers: FxHashMap<Value, (usize, Groups)>,
    groups: Vec<Group<P>>,
    shape_check: Option<Value>,
}

impl<P> Default for Window<P> {
    fn default() -> Self {
        Self { nodes: Vec::new(), makers: FxHashMap::default(), groups: Vec::new(), shape_check: None }
    }
}

impl<P> Window<P> {
    pub fn is_full(&self) -> bool {
        self.groups.len() == Groups::BITS as usize
    }

    pub fn groups(&self) -> Range<usize> {
        0..self.groups.len()
    }

    pub fn group(&self, number: usize) -> (&Nest, &P) {
        let Group { node, profile, .. } = &self.groups[number];
        let Some(Node { op: Op::Nest(nest), .. }) = &self.nodes[*node] else { unreachable!("a group is a nest") };
        (nest, profile)
    }

    fn needs(&self, op: &Op) -> Vec<Value> {
        op.free_values().into_iter().chain(self.shape_check).collect()
    }

    fn sources(&self, values: &[Value]) -> Groups {
        values.iter().filter_map(|value| self.makers.get(value)).fold(0, |groups, maker| groups | maker.1)
    }

    /// Adds a node whose results come from `own`, or else from whatever it reads. Gives what it reads.
    fn push(&mut self, op: Op, own: Option<usize>) -> Groups {
        let (node, needs) = (self.nodes.len(), self.needs(&op));
        let follows = self.sources(&needs);
        let sources = own.map_or(follows, |group| 1 << group);
        self.makers.extend(op.results().into_iter().map(|result| (result, (node, sources))));
        if let Op::Check { result, fault, .. } = &op
            && fault.kind == FaultKind::ShapeMismatch
        {
            self.shape_check = Some(*result);
        }
        self.nodes.push(Some(Node { op, needs }));
        follows
    }

    pub fn add(&mut self, op: Op) {
        self.push(op, None);
    }

    pub fn open(&mut self, nest: Nest, profile: P) {
        let (node, follows) = (self.nodes.len(), self.push(Op::Nest(Box::new(nest)), Some(self.groups.len())));
        self.groups.push(Group { node, follows, profile });
    }

    /// Whether `joined` needs nothing that comes from `group`, whose place it would take.
    pub fn allows(&self, group: usize, joined: &Joined) -> bool {
        let nest = Op::Nest(Box::new(joined.nest.clone()));
        let mut pending = joined.before.iter().chain([&nest]).fold(0, |all, op| all | self.sources(&self.needs(op)));
        let mut reached: Groups = 0;
        while pending != 0 {
            let next = pending.trailing_zeros() as usize;
            reached |= 1 << next;
            pending = (pending | self.groups[next].follows) & !reached;
        }
        reached & 1 << group == 0
    }

    pub fn replace(&mut self, group: usize, profile: P, joined: Joined) {
        self.nodes[self.groups[group].node] = None;
        joined.before.into_iter().for_each(|op| self.add(op));
        let (node, follows) = (self.nodes.len(), self.push(Op::Nest(Box::new(joined.nest)), Some(group)));
        self.groups[group] = Group { node, follows, profile };
        joined.after.into_iter().for_each(|op| self.add(op));
    }

    /// Moves all operations to `out`, each after those that it needs.
    pub fn flush(&mut self, out: &mut Vec<Op>) {
        let Self { mut nodes, makers, .. } = std::mem::take(self);
        let mut pending: Vec<_> = (0..nodes.len()).rev().collect();
        while let Some(position) = pending.pop() {
            let Some(node) = &mut nodes[position] else { continue };
            if node.needs.is_empty() {
                out.extend(nodes[position].take().map(|node| node.op));
            } else {
                pending.push(position);
                pending.extend(node.needs.drain(..).rev().filter_map(|value| Some(makers.get(&value)?.0)));
            }
        }
    }
}
