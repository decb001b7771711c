//! A map whose elements each run array operations of their own, as `rows().map` does. Such an element is a *row*.

mod crew;
mod window;

pub use crew::Crew;
pub use window::Window;

use crate::Job;
use crate::job::Binding;
use crate::sequential::room_for;
use crate::stride::{Stride, strides};
use warpfold_ir::graph::{Flow, Nest, Op, Value};
use warpfold_kernel::{Array, Val};
use warpfold_plan::{Host, HostVal, Step};

/// What stands for the length of rows that only the data decides.
const UNKNOWN_LEN: i64 = 256;

#[derive(Clone, Copy)]
pub struct Rows<'h> {
    /// The most indices that one of a row's nests has: the mean for segments, and a guess for other ragged rows.
    pub len: HostVal<'h>,
    /// Whether lanes that share a row would reach memory better than lanes with a row each.
    pub lie_along: bool,
    /// Whether some work on arrays would fall to one of those lanes, or there may be too little to share.
    pub leave_lanes_idle: bool,
    /// Whether the elements of a row's nests hold arrays in turn, or a sort needs room.
    pub hold_deeper_arrays: bool,
}

impl<'h> Rows<'h> {
    /// If lanes can share any of a row's work.
    pub fn of(step: &'h Step<'h>, host: &'h Host) -> Option<Self> {
        let nest = step.nest;
        if nest.extents.is_empty() || !nest.scatters.is_empty() || nest.ops().any(Op::prints) {
            return None;
        }
        let (mut shared, mut serial) = (Vec::new(), false);
        survey(&nest.body.ops, &mut shared, &mut serial);
        let mean = match nest.flow {
            Flow::Segments { len, .. } => Some(step.size_of(&[len], host) / host.value(step.size).max(1)),
            _ => None,
        };
        let lens: Vec<_> = shared.iter().map(|inner| room_for(&inner.extents, step, host).or(mean)).collect();
        let len = lens.iter().map(|len| len.unwrap_or_else(|| host.constant(UNKNOWN_LEN))).reduce(HostVal::max)?;

        let across = strides(&nest.body.ops, nest.index[nest.index.len() - 1]);
        let along = shared.iter().flat_map(|inner| strides(&inner.body.ops, inner.index[inner.index.len() - 1]));
        let is_far = |stride| i64::from(stride == Stride::Far);
        let gain: i64 = along.map(|(load, along)| is_far(across[&load]) - is_far(along)).sum();
        let makes_arrays = |op: &Op| op.any(|op| op.results().iter().any(|&result| step.types.is_array(result)));
        let is_deep = |op: &Op| matches!(op, Op::Nest(inner) if matches!(inner.flow, Flow::Sort { .. }) || inner.ops().any(makes_arrays));
        Some(Self {
            len,
            lie_along: gain + nest.stacks.len() as i64 > 0,
            leave_lanes_idle: serial || lens.iter().any(Option::is_none),
            hold_deeper_arrays: nest.ops().any(|op| op.any(is_deep)),
        })
    }
}

/// Whether lanes can take the indices of an inner nest between them.
fn can_share(nest: &Nest) -> bool {
    let is_parallel = matches!(nest.flow, Flow::Parallel | Flow::Segments { .. }) && nest.scatters.is_empty();
    is_parallel && !nest.extents.is_empty() && nest.scan().is_none_or(|scan| scan.axis.is_none())
}

/// Finds the nests among `ops`, or in their branches and loops, that lanes can share; and whether other work is long.
fn survey<'a>(ops: &'a [Op], shared: &mut Vec<&'a Nest>, serial: &mut bool) {
    for op in ops {
        match op {
            Op::Nest(nest) if can_share(nest) => shared.push(nest),
            Op::Nest(nest) => *serial |= !nest.extents.is_empty(),
            Op::Loop(_) if !op.any(|op| matches!(op, Op::Nest(nest) if !nest.extents.is_empty())) => {
                *serial |= op.any(|op| matches!(op, Op::Load(_)))
            }
            _ => op.lists().into_iter().for_each(|ops| survey(ops, shared, serial)),
        }
    }
}

impl<'k> Job<'_, 'k> {
    /// Binds what is `given`, and lowers `ops`, which may see the results of other lanes.
    pub fn run_given<'o>(&self, given: &[(Value, Val<'k>)], ops: impl IntoIterator<Item = &'o Op>) {
        given.iter().for_each(|&(value, scalar)| self.bind(&[value], &[scalar]));
        self.sees_others.set(true);
        ops.into_iter().for_each(|op| self.op(op));
    }

    /// Stores the scalars of the row that was lowered last.
    pub fn store_results(&self) {
        for store in &self.nest.stores {
            self.output(store.result).store(self.position_of(&self.nest.extents, &store.index), self.get(store.value));
        }
    }

    /// The memory that holds one of the step's arrays.
    pub fn memory(&self, array: Value) -> Array<'k> {
        self.locate(array, self.size).0
    }

    /// From now on, position 0 of `array` lies at `start` of `memory`.
    pub fn relocate(&self, array: Value, memory: Array<'k>, start: Val<'k>) {
        self.bindings.borrow_mut().insert(array, Binding::Workspace { array: memory, start, stride: start.like(1) });
    }
}
