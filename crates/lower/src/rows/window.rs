//! Finds the arrays of which each row reads, or writes, only a contiguous part of its own.

use crate::sequential::room_for;
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Flow, Op, Value};
use warpfold_plan::{Buffer, Host, HostVal, Input, Step};

/// An array in which the row at each position has the `len` elements from `position * len`.
#[derive(Clone, Copy)]
pub struct Window<'h> {
    pub array: Value,
    pub buffer: Buffer,
    pub len: HostVal<'h>,
    /// The value that `len` is, unless it is a product.
    pub extent: Option<Value>,
    pub is_written: bool,
}

impl<'h> Window<'h> {
    /// Those of a step. An array that is read may still be too short, if the loads of some rows are skipped.
    pub fn all(step: &Step, host: &'h Host) -> Vec<Self> {
        let (nest, rank) = (step.nest, step.nest.index.len());
        // For each array, the shape of a row's part, if every use so far agrees on one.
        let mut shapes = FxHashMap::<Value, Option<&[Value]>>::default();
        for op in nest.ops().chain(step.prologue.iter().copied()) {
            op.walk(&mut |op| match op {
                Op::Load(load) => {
                    let is_own = load.index.starts_with(&nest.index) && load.shape[1..rank] == nest.extents[1..];
                    let shape = is_own.then(|| &load.shape[rank..]).filter(|shape| !shape.is_empty());
                    shapes.entry(load.array).or_insert(shape).take_if(|known| Some(*known) != shape);
                }
                _ => op.each_use(|value| _ = shapes.insert(value, None)),
            });
        }
        shapes.extend(nest.stacks.iter().map(|stack| (stack.array, None)));
        let window = |array, buffer, shape: &[Value], is_written| {
            let extent = if let &[extent] = shape { Some(extent) } else { None };
            Some(Self { array, buffer, len: room_for(shape, step, host)?, extent, is_written })
        };
        let read = step.inputs.iter().filter_map(|&(array, input)| match input {
            Input::Array(buffer) => window(array, buffer, (*shapes.get(&array)?)?, false),
            _ => None,
        });
        let stacks = nest.stacks.iter().filter(|_| nest.flow == Flow::Parallel);
        let written = stacks.filter_map(|stack| window(stack.result, step.outputs[&stack.result], &[stack.len], true));
        read.chain(written).collect()
    }
}
