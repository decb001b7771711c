//! Moves the prints of each nest into a twin that comes just before it, and that does nothing else.
//!
//! Fusion and the skeletons may compute an element twice, or never. They are left to do so with the nest itself, so
//! printing changes no result. The twin visits each index exactly once, and no pass moves, fuses or removes it. If
//! the indices pass on a state, or a combiner prints, the twin runs the whole nest in one lane.

use crate::fuse_producers::rename;
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Block, Flow, Graph, Nest, Op, Types};

pub(crate) fn run(graph: &mut Graph) {
    list(&mut graph.body.ops, &mut graph.types);
}

fn list(ops: &mut Vec<Op>, types: &mut Types) {
    for mut op in std::mem::take(ops) {
        match &op {
            Op::Nest(nest) if op.prints() => {
                let mut twin = Op::Nest(Box::new(twin(nest, types)));
                rename(&mut twin, &mut FxHashMap::default(), types);
                ops.push(twin);
                op.each_list(silence);
            }
            _ => op.each_list(|inner| list(inner, types)),
        }
        ops.push(op);
    }
}

fn twin(nest: &Nest, types: &mut Types) -> Nest {
    let is_ordered = matches!(nest.flow, Flow::Sequential { .. }) || nest.combiners().any(|combiner| combiner.prints());
    let (extents, index, body) = if is_ordered {
        let mut whole = Op::Nest(Box::new(nest.clone()));
        whole.each_list(|inner| list(inner, types));
        let token = types.scalar(ScalarType::Bool);
        whole.substitute(&mut |value| if value == nest.token { token } else { value });
        (Vec::new(), Vec::new(), Block { token, ops: vec![whole] })
    } else {
        let mut body = nest.body.clone();
        list(&mut body.ops, types);
        (nest.extents.clone(), nest.index.clone(), body)
    };
    Nest { flow: Flow::Print, ..Nest::new(nest.origins.clone(), nest.token, extents, index, body) }
}

fn silence(ops: &mut Vec<Op>) {
    ops.retain(|op| !matches!(op, Op::Print { .. }));
    ops.iter_mut().for_each(|op| op.each_list(silence));
}
