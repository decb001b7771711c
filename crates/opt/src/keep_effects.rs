//! Gives a nest a twin that visits each index once, if it prints, or if it asserts and no result needs it.
//!
//! Fusion and the skeletons may compute an element twice, or never. They are left to do so with the nest itself, which
//! loses its prints, so printing changes no result. The twin comes just before it, and no pass fuses or removes that.
//! If the indices pass on a state, or a combiner prints, the twin runs the whole nest in one lane.

use crate::prune::Live;
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Block, Combiner, Flow, Graph, Nest, Op, Types, rename};

pub(crate) fn run(graph: &mut Graph) {
    Twins { live: Live::of(graph), types: &mut graph.types }.list(&mut graph.body.ops);
}

struct Twins<'a> {
    live: Live,
    types: &'a mut Types,
}

impl Twins<'_> {
    fn list(&mut self, ops: &mut Vec<Op>) {
        for mut op in std::mem::take(ops) {
            match &op {
                // A user kernel runs each index once as it is.
                Op::Nest(nest) if nest.placed().is_some() => op.each_list(|inner| self.list(inner)),
                Op::Nest(nest)
                    if op.prints() || !self.live.has(nest.body.token) && nest.body.ops.iter().any(Op::asserts) =>
                {
                    let mut twin = Op::Nest(Box::new(self.twin(nest)));
                    rename(&mut twin, &mut FxHashMap::default(), self.types);
                    ops.push(twin);
                    op.each_list(silence);
                }
                _ => op.each_list(|inner| self.list(inner)),
            }
            ops.push(op);
        }
    }

    fn twin(&mut self, nest: &Nest) -> Nest {
        let is_ordered = matches!(nest.flow, Flow::Sequential { .. }) || nest.combiners().any(Combiner::prints);
        let (extents, index, body) = if is_ordered {
            let (mut whole, token) = (Op::Nest(Box::new(nest.clone())), self.types.scalar(ScalarType::Bool));
            whole.each_list(|inner| self.list(inner));
            whole.substitute(&mut |value| if value == nest.token { token } else { value });
            (Vec::new(), Vec::new(), Block { token, ops: vec![whole] })
        } else {
            let mut body = nest.body.clone();
            self.list(&mut body.ops);
            (nest.extents.clone(), nest.index.clone(), body)
        };
        Nest { flow: Flow::Visit, ..Nest::new(nest.origins.clone(), nest.token, extents, index, body) }
    }
}

fn silence(ops: &mut Vec<Op>) {
    ops.retain(|op| !matches!(op, Op::Print { .. }));
    ops.iter_mut().for_each(|op| op.each_list(silence));
}
