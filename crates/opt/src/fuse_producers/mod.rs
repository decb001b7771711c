//! Computes the elements of a map where they are read, so that it is never stored.
//!
//! [`decide`] picks the maps. Here each load from one becomes a copy of its body at the load's index, made once for
//! each index and token, however many fields or readers ask for it.

mod decide;

use crate::emit::Emit;
use crate::sizes::Sizes;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use warpfold_ir::graph::{Graph, Load, Nest, Op, Part, Storage, Types, Value, rename};
use warpfold_ir::{BinaryOp, Origin, ScalarOp};

pub(crate) fn run(graph: &mut Graph) {
    decide::run(graph);
    let mut fuser = Fuser {
        sizes: Sizes::new(graph),
        types: &mut graph.types,
        producers: FxHashMap::default(),
        instances: FxHashMap::default(),
        scopes: Vec::new(),
        reshaped: FxHashMap::default(),
        origins: Vec::new(),
    };
    fuser.list(&mut graph.body.ops);
}

#[derive(Clone)]
struct Place {
    shape: Vec<Value>,
    index: Vec<Value>,
}

struct Fuser<'a> {
    types: &'a mut Types,
    sizes: Sizes,
    /// For each array that is not stored, its nest and its position among the nest's stores.
    producers: FxHashMap<Value, (Rc<Nest>, usize)>,
    /// The stored values of each copy of a body, by its nest, token, index and layout.
    instances: FxHashMap<Vec<Value>, Vec<Value>>,
    /// For each open scope, the copies to forget when it closes.
    scopes: Vec<Vec<Vec<Value>>>,
    /// For an index that was worked out to undo a reshape: its shape, and the place that it came from.
    reshaped: FxHashMap<Vec<Value>, (Vec<Value>, Place)>,
    /// What has been fused into the current outermost nest.
    origins: Vec<Origin>,
}

impl Fuser<'_> {
    fn list(&mut self, ops: &mut Vec<Op>) {
        for op in std::mem::take(ops) {
            self.op(op, ops);
        }
    }

    fn op(&mut self, mut op: Op, out: &mut Vec<Op>) {
        if let Op::Nest(nest) = op {
            if nest.storage == Storage::Undecided && nest.is_map() {
                let nest = Rc::new(*nest);
                return self.producers.extend(
                    nest.stores.iter().enumerate().map(|(field, store)| (store.result, (nest.clone(), field))),
                );
            }
            op = Op::Nest(nest);
        }
        let first_origin = self.origins.len();
        op.parts_mut(&mut |part| match part {
            Part::Open => self.scopes.push(Vec::new()),
            Part::Ops(ops) => self.list(ops),
            Part::Close => self.scopes.pop().into_iter().flatten().for_each(|key| _ = self.instances.remove(&key)),
            Part::Use(_) | Part::Bind(_) | Part::Define(_) => {}
        });
        if let Op::Nest(nest) = &mut op {
            self.origins.append(&mut nest.origins);
            for origin in &self.origins[first_origin..] {
                nest.origins.extend((!nest.origins.contains(origin)).then(|| origin.clone()));
            }
        }
        match op {
            Op::Load(load) => self.load(load, out),
            _ => {
                if self.scopes.is_empty() {
                    self.sizes.pass(&op);
                }
                out.push(op);
            }
        }
    }

    fn load(&mut self, mut load: Load, out: &mut Vec<Op>) {
        // Reading at the very position that a reshape was undone for needs no division after all.
        if let Some((shape, source)) = self.reshaped.get(&load.index).cloned()
            && self.sizes.same_layout(&shape, &load.shape)
        {
            (load.shape, load.index) = (source.shape, source.index);
        }
        let Some((nest, field)) = self.producers.get(&load.array).cloned() else { return out.push(Op::Load(load)) };
        let layout: Vec<_> = load.shape.iter().skip(1).map(|&extent| self.sizes.find(extent)).collect();
        let key = [&[nest.body.token, load.token][..], &load.index, &layout].concat();
        if !self.instances.contains_key(&key) {
            let values = self.instantiate(&nest, &load, out);
            self.scopes.last_mut().into_iter().for_each(|scope| scope.push(key.clone()));
            self.instances.insert(key.clone(), values);
        }
        // The copy holds the token, so that the load's check lives on even if the body has no use for it.
        let op = ScalarOp::Cast(self.types.element(load.result));
        out.push(Op::Scalar {
            result: load.result,
            op,
            operands: vec![self.instances[&key][field]],
            token: Some(load.token),
        });
    }

    fn instantiate(&mut self, nest: &Nest, load: &Load, out: &mut Vec<Op>) -> Vec<Value> {
        let index = self.reindex(load, nest.extents.clone(), out);
        let mut names: FxHashMap<_, _> =
            nest.index.iter().copied().zip(index).chain([(nest.body.token, load.token)]).collect();
        let mut implies_read: FxHashSet<_> = [nest.body.token].into_iter().collect();
        for op in &nest.body.ops {
            let mut copy = op.clone();
            // The token of a hoisted shape check, or a guard made from it, says nothing of whether this element is read.
            if let Some(token) = token_of(&mut copy).filter(|token| !implies_read.contains(token)) {
                let own = names.get(token).copied().unwrap_or(*token);
                let (result, operands) = (self.types.like(own), vec![load.token, own]);
                out.push(Op::Scalar { result, op: BinaryOp::And.into(), operands, token: None });
                *token = result;
            }
            if let Op::Check { result, .. } = op {
                implies_read.insert(*result);
            }
            rename(&mut copy, &mut names, self.types);
            self.op(copy, out);
        }
        self.origins.extend(nest.origins.iter().cloned());
        nest.stores.iter().map(|store| names.get(&store.value).copied().unwrap_or(store.value)).collect()
    }

    /// The index, in an array of shape `extents`, of the position that `load` reads.
    fn reindex(&mut self, load: &Load, extents: Vec<Value>, out: &mut Vec<Op>) -> Vec<Value> {
        if self.sizes.same_layout(&load.shape, &extents) {
            return load.index.clone();
        }
        let mut emit = Emit { types: self.types, ops: out };
        let mut position = emit.constant(0i64);
        for (&extent, &at) in load.shape.iter().zip(&load.index) {
            let scaled = emit.scalar(BinaryOp::Mul, &[position, extent]);
            position = emit.scalar(BinaryOp::Add, &[scaled, at]);
        }
        let index = emit.index(&extents, position);
        if !index.is_empty() {
            self.reshaped
                .insert(index.clone(), (extents, Place { shape: load.shape.clone(), index: load.index.clone() }));
        }
        index
    }
}

/// The token without which `op` does nothing.
fn token_of(op: &mut Op) -> Option<&mut Value> {
    match op {
        Op::Const { .. } | Op::ConstArray { .. } | Op::Scalar { .. } => None,
        Op::Check { token, .. } | Op::Print { token, .. } | Op::Load(Load { token, .. }) => Some(token),
        Op::Effect(effect) => Some(&mut effect.token),
        Op::If(branch) => Some(&mut branch.token),
        Op::Foreign(call) => Some(&mut call.token),
        Op::Loop(repeated) => Some(&mut repeated.token),
        Op::Nest(nest) => Some(&mut nest.token),
    }
}
