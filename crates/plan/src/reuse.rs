//! Lets a step write its stores over arrays that it reads, if nothing can see those afterwards.
//!
//! That is safe when each element is read only by the lane that then replaces it, and visited once. So the nest must
//! use its index only to read and write at its own position, and a skeleton must heed [`Step::may_overwrite`].
//! Whether an array is dead is known only when the plan runs, so each kernel of such a step has a twin that allows
//! its buffers to overlap.

use crate::{Argument, Buffer, Host, Input, Instr, Register, Step, Target, Unsupported};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Flow, Nest, Op, Value};
use warpfold_ir::kernel::Kernel;

/// A shorter array saves little, and to overwrite it a step might have to wait for readers on other streams.
const MIN_LEN: i64 = 1 << 16;

/// Finds memory for the stores of `step`, unless it filters, and has `target` schedule it.
pub(crate) fn schedule(step: &mut Step, host: &Host, target: &dyn Target) -> Result<(), Unsupported> {
    let stores = step.nest.stores.iter().filter(|_| !matches!(step.nest.flow, Flow::Filter { .. }));
    let stores: Vec<_> = stores.map(|store| step.outputs[&store.result]).collect();
    let spares = set_aside(step, host, &stores);
    if spares.is_empty() {
        stores.into_iter().for_each(|buffer| host.allocate(buffer, host.value(step.size)));
        return target.schedule(step, host);
    }
    step.may_overwrite = true;
    let (overlaps, min_len) = (host.constant(false).register, target.tuning().get("reuse.min_len", MIN_LEN));
    for &buffer in &stores {
        let spares =
            spares.iter().copied().filter(|&spare| host.element_of(spare) == host.element_of(buffer)).collect();
        host.push(Instr::Reuse { buffer, len: step.size, min_len, spares, overlaps });
    }
    let (mut code, outcome) = host.nested(|| target.schedule(step, host));
    Twins { host, overlaps, buffers: [stores, spares].concat(), known: FxHashMap::default() }.choose(&mut code);
    code.into_iter().for_each(|instr| host.push(instr));
    outcome
}

/// Has the step read each array that `stores` may replace through a reference of its own, and gives those. If this is
/// the array's last use, it is released at once, and that reference is the only one.
fn set_aside(step: &mut Step, host: &Host, stores: &[Buffer]) -> Vec<Buffer> {
    let (arrays, mut spares) = (replaceable(step.nest), Vec::new());
    let read_first: Vec<_> = step.prologue.iter().flat_map(|op| op.free_values()).collect();
    for (array, input) in &mut step.inputs {
        if let Input::Array(buffer) = input
            && arrays.contains(array)
            && !read_first.contains(array)
            && stores.iter().any(|&store| host.element_of(store) == host.element_of(*buffer))
        {
            let spare = host.declare(host.element_of(*buffer));
            host.share(spare, std::mem::replace(buffer, spare));
            spares.push(spare);
        }
    }
    spares
}

/// The arrays that the stores of `nest` may replace.
fn replaceable(nest: &Nest) -> Vec<Value> {
    let is_plain = nest.flow == Flow::Parallel && nest.scatters.is_empty() && nest.stacks.is_empty();
    let is_in_order = nest.stores_in_order() && nest.scan().is_none_or(|scan| scan.axis.is_none());
    let mut is_safe = is_plain && is_in_order && !nest.index.is_empty();
    let (mut streamed, mut barred) = (Vec::new(), FxHashSet::default());
    let mut see = |op: &Op| match op {
        Op::Load(load) if nest.is_positional(load) => streamed.push(load.array),
        Op::Nest(_) => is_safe = false,
        Op::Loop(_) if op.any(|op| matches!(op, Op::Load(_))) => is_safe = false,
        _ => op.each_use(|value| _ = barred.insert(value)),
    };
    nest.ops().filter(|_| is_plain && !nest.index.is_empty()).for_each(|op| op.walk(&mut see));
    is_safe &= !nest.index.iter().any(|index| barred.contains(index));
    streamed.retain(|&array| is_safe && barred.insert(array));
    streamed
}

struct Twins<'a> {
    host: &'a Host,
    overlaps: Register,
    /// Those that may be one and the same.
    buffers: Vec<Buffer>,
    /// The twin of each kernel.
    known: FxHashMap<usize, usize>,
}

impl Twins<'_> {
    /// Makes each use of a kernel a choice between it and its twin.
    fn choose(&mut self, code: &mut [Instr]) {
        for instr in code {
            instr.lists_mut().for_each(|inner| self.choose(inner));
            let (Instr::Fit { kernel, arguments, .. } | Instr::Launch { kernel, arguments, .. }) = instr else {
                continue;
            };
            let may_overlap =
                |&position: &usize| matches!(arguments[position], Argument::Buffer(own) if self.buffers.contains(&own));
            let twin = *self.known.entry(*kernel).or_insert_with(|| {
                let overlapping = (0..arguments.len()).filter(may_overlap).collect();
                self.host.add_kernel(Kernel { overlapping, ..self.host.kernel(*kernel) })
            });
            let otherwise = vec![instr.clone()];
            if let Instr::Fit { kernel, .. } | Instr::Launch { kernel, .. } = instr {
                *kernel = twin;
            }
            *instr = Instr::If { condition: self.overlaps, then: vec![instr.clone()], otherwise };
        }
    }
}
