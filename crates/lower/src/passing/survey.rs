//! Finds the arrays that pass through a kernel's branches and loops, and which may take over another's memory.

use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Nest, Op, Repeat, Types, Value, last_uses};

type Set = FxHashSet<Value>;

pub(super) struct Survey<'a> {
    types: &'a Types,
    /// For each array, those whose elements may be copied to it or from it.
    links: FxHashMap<Value, Vec<Value>>,
    /// The arrays that branches give, and that loops carry.
    passed: Vec<Value>,
    /// The shape of each array that a nest stores or stacks.
    pub shapes: FxHashMap<Value, Vec<Value>>,
    /// For an array, a dead one of the lane's own whose memory it takes.
    pub donors: FxHashMap<Value, Value>,
}

impl<'a> Survey<'a> {
    pub fn of(nest: &Nest, types: &'a Types) -> Self {
        let (links, passed, shapes, donors) = Default::default();
        let mut survey = Self { types, links, passed, shapes, donors };
        let passes =
            |op: &Op| matches!(op, Op::If(_) | Op::Loop(_)) && op.results().iter().any(|&own| types.is_array(own));
        if nest.ops().any(|op| op.any(passes)) {
            survey.inside(&Op::Nest(Box::new(nest.clone())));
        }
        survey
    }

    /// The sets of linked arrays that hold a passed one.
    pub fn families(&self) -> Vec<Vec<Value>> {
        let mut seen = Set::default();
        let family = |&first: &Value| {
            let (mut family, mut pending) = (Vec::new(), vec![first]);
            while let Some(array) = pending.pop() {
                if seen.insert(array) {
                    family.push(array);
                    pending.extend(&self.links[&array]);
                }
            }
            family
        };
        self.passed.iter().map(family).filter(|family| !family.is_empty()).collect()
    }

    fn link(&mut self, array: Value, others: &[Value]) {
        for &other in others {
            self.links.entry(array).or_default().push(other);
            self.links.entry(other).or_default().push(array);
        }
    }

    /// The blocks of a nest, which own nothing from outside and keep whatever its other parts use.
    fn inside(&mut self, op: &Op) {
        let mut used = Set::default();
        op.each_use(|value| _ = used.insert(value));
        for ops in op.lists().into_iter().rev() {
            self.list(ops, Set::default(), &used);
            used.extend(ops.iter().flat_map(Op::free_values));
        }
    }

    /// The list may overwrite the arrays that it makes and those in `owned`, unless they are `kept` for later.
    fn list(&mut self, ops: &[Op], mut owned: Set, kept: &Set) {
        let uses: Vec<_> = ops.iter().map(Op::free_values).collect();
        let last_use = last_uses(&uses);
        for (position, (op, uses)) in ops.iter().zip(&uses).enumerate() {
            let is_spent =
                |value: &Value| owned.contains(value) && !kept.contains(value) && last_use[value] == position;
            self.op(op, uses.iter().copied().filter(is_spent).collect());
            owned.extend(op.results().into_iter().filter(|&result| self.types.is_array(result)));
        }
    }

    /// Nothing needs the arrays in `spent` after `op`.
    fn op(&mut self, op: &Op, mut spent: Set) {
        let types = self.types;
        match op {
            Op::Nest(nest) => {
                self.shapes.extend(nest.stores.iter().map(|store| (store.result, nest.extents.clone())));
                self.shapes.extend(nest.stacks.iter().map(|stack| (stack.result, vec![stack.total])));
                nest.reads().iter().for_each(|read| _ = spent.remove(read));
                for scatter in &nest.scatters {
                    for (&result, &destination) in scatter.results.iter().zip(&scatter.destinations) {
                        self.link(result, &[destination]);
                        self.donors.extend(spent.take(&destination).map(|donor| (result, donor)));
                    }
                }
                self.inside(op);
            }
            Op::If(branch) => {
                self.list(&branch.then.ops, spent.clone(), &branch.merges.iter().map(|merge| merge.then).collect());
                self.list(
                    &branch.otherwise.ops,
                    spent.clone(),
                    &branch.merges.iter().map(|merge| merge.otherwise).collect(),
                );
                for merge in branch.merges.iter().filter(|merge| types.is_array(merge.result)) {
                    self.link(merge.result, &[merge.then, merge.otherwise]);
                    self.passed.push(merge.result);
                    let donor =
                        [merge.then, merge.otherwise].into_iter().find_map(|given| self.take_origin(given, &mut spent));
                    self.donors.extend(donor.map(|donor| (merge.result, donor)));
                }
            }
            Op::Loop(repeated) => {
                let test = if let Repeat::While { test, .. } = &repeated.repeat { &test.ops[..] } else { &[] };
                let nexts: Set = repeated.carried.iter().map(|field| field.next).collect();
                let in_body: Set = repeated.body.ops.iter().flat_map(Op::free_values).chain(nexts.clone()).collect();
                test.iter().flat_map(Op::free_values).chain(in_body.clone()).for_each(|used| _ = spent.remove(&used));
                let fields: Vec<_> = repeated.carried.iter().filter(|field| types.is_array(field.state)).collect();
                for field in &fields {
                    self.link(field.state, &[field.initial, field.next, field.result]);
                    self.passed.push(field.state);
                    self.donors.extend(spent.take(&field.initial).map(|donor| (field.state, donor)));
                    self.donors.insert(field.result, field.state);
                }
                self.list(test, Set::default(), &in_body);
                self.list(&repeated.body.ops, fields.iter().map(|field| field.state).collect(), &nexts);
            }
            Op::Const { .. }
            | Op::ConstArray { .. }
            | Op::Scalar { .. }
            | Op::Check { .. }
            | Op::Print { .. }
            | Op::Effect(_)
            | Op::Foreign(_)
            | Op::Load(_) => {}
        }
    }

    /// The one of `spent` in whose memory `array` lies.
    fn take_origin(&self, array: Value, spent: &mut Set) -> Option<Value> {
        std::iter::successors(Some(array), |array| self.donors.get(array).copied()).find(|array| spent.remove(array))
    }
}
