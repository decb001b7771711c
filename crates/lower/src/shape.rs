//! What a skeleton wants to know of a nest before it builds a kernel.

use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Block, Flow, Load, Nest, Op, Value};
use warpfold_plan::{Host, HostVal, Step};

/// The loads that `block` always makes at the nest's own position. A skeleton may make them for it, in bulk.
pub fn streams<'a>(nest: &'a Nest, block: &'a Block) -> impl Iterator<Item = &'a Load> {
    // An array that the block makes for itself does not exist until the block runs.
    let own: FxHashSet<_> = block.ops.iter().flat_map(Op::results).collect();
    let loads = block.ops.iter().filter_map(Op::as_load);
    loads.filter(move |load| load.token == block.token && nest.is_positional(load) && !own.contains(&load.array))
}

/// A value that the host has for sure, such as an extent of the step's nest.
pub(crate) fn on_host<'h>(step: &Step, host: &'h Host, value: Value) -> HostVal<'h> {
    step.input(value).and_then(|input| host.input(input)).expect("it is on the host")
}

/// The extents of the step's nest.
pub fn extents<'h>(step: &Step, host: &'h Host) -> Vec<HostVal<'h>> {
    step.nest.extents.iter().map(|&extent| on_host(step, host, extent)).collect()
}

/// How one block of a nest, with the sinks that name its values, behaves for each element.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// Roughly how many additions take as long; at least one.
    pub cost: usize,
    /// Whether it holds a loop, so that its cost is unknown.
    pub loops: bool,
    /// Whether it needs the index itself, and not just the position.
    pub uses_index: bool,
    /// Whether it holds arrays of its own, for which each lane needs a workspace.
    pub needs_workspace: bool,
}

impl Traits {
    pub fn of(nest: &Nest, block: &Block) -> Self {
        let mut uses_index = false;
        let mut see = |value: &Value| uses_index |= nest.index.contains(value);
        for op in &block.ops {
            op.walk(&mut |op| match op {
                Op::Load(load) if nest.is_positional(load) => {}
                _ => op.each_use(|value| see(&value)),
            });
        }
        if block.token == nest.body.token {
            nest.folds().flat_map(|fold| &fold.items).for_each(&mut see);
            if let Flow::Sort { keys } = &nest.flow {
                keys.iter().for_each(&mut see);
            }
        }
        if block.token == nest.sink_block().token {
            for store in &nest.stores {
                store.index.iter().filter(|_| store.index != nest.index).chain([&store.value]).for_each(&mut see);
            }
            nest.stacks.iter().flat_map(|stack| [&stack.start, &stack.len]).for_each(&mut see);
            nest.scatters.iter().flat_map(|scatter| scatter.index.iter().chain(&scatter.values)).for_each(&mut see);
        }
        let holds = |test: fn(&Op) -> bool| block.ops.iter().any(|op| op.any(test));
        Self {
            cost: block.ops.iter().map(Op::cost).sum::<usize>() + 1 + 1000 * nest.stacks.len(),
            loops: !nest.stacks.is_empty() || holds(|op| matches!(op, Op::Loop(_) | Op::Nest(_))),
            uses_index,
            needs_workspace: holds(|op| matches!(op, Op::Nest(inner) if inner.makes_arrays())),
        }
    }

    /// The same for a block and the combiners that run beside it.
    pub fn with_combiners(nest: &Nest, block: &Block) -> Self {
        nest.combiners().map(|combiner| Self::of(nest, &combiner.block)).fold(Self::of(nest, block), Self::and)
    }

    /// The same with another block that runs beside it.
    pub(crate) fn and(self, more: Self) -> Self {
        let (loops, needs_workspace) = (self.loops || more.loops, self.needs_workspace || more.needs_workspace);
        Self { cost: self.cost + more.cost - 1, loops, needs_workspace, ..self }
    }
}
