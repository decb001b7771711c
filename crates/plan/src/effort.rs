//! Sums up a step for the queue and the profiler.

use crate::{Effort, Register, Step};
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Flow, Op};

impl Effort {
    /// Of the kernels that run `steps`: one, a convoy or some fills.
    pub(crate) fn of(steps: &[Step], size: Register) -> Self {
        let (nest, mut loads) = (steps[0].nest, FxHashMap::default());
        let is_loop = |op: &Op| op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_)));
        let loops = matches!(nest.flow, Flow::Sequential { .. }) || nest.ops().any(is_loop);
        for op in nest.ops() {
            op.walk(&mut |op| {
                if let Op::Load(load) = op {
                    *loads.entry(load.array).or_insert(0) += 1;
                }
            });
        }
        let reach = (!loops).then(|| loads.into_values().max().unwrap_or(1));
        let origins = steps.iter().flat_map(|step| step.nest.origins.iter().cloned()).collect();
        Self { size, loops, is_placed: nest.placed().is_some(), reach, origins }
    }
}
