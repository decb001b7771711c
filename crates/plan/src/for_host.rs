//! Finds the scalars that a kernel stores only for the host to read. They go straight to its memory, with no copy.

use crate::{Argument, Instr, Plan, Slot};
use rustc_hash::FxHashSet;
use warpfold_ir::kernel::{Kernel, Memory, Stmt, walk};

/// For each buffer, whether it is such a scalar. The plan's constants must have become presets.
pub(crate) fn find(plan: &Plan) -> Vec<bool> {
    let (mut read, mut barred) = (FxHashSet::default(), Slot::buffers(&plan.results).collect::<FxHashSet<_>>());
    let mut computed = FxHashSet::default();
    Instr::walk(&plan.code, &mut |instr| computed.extend(instr.written()));
    Instr::walk(&plan.code, &mut |instr| match instr {
        Instr::Read { buffer, .. } => _ = read.insert(buffer.0),
        Instr::Allocate { len, zeroed: false, .. } if !computed.contains(len) && plan.registers[len.0].bits() == 1 => {}
        Instr::Launch { kernel, arguments, .. } => {
            for param in params_read_by(&plan.kernels[*kernel]) {
                if let Argument::Buffer(buffer) = arguments[param as usize] {
                    barred.insert(buffer);
                }
            }
        }
        Instr::Release(_) => {}
        other => barred.extend(other.buffers()),
    });
    barred.iter().for_each(|buffer| _ = read.remove(&buffer.0));
    (0..plan.buffers.len()).map(|buffer| read.contains(&buffer)).collect()
}

fn params_read_by(kernel: &Kernel) -> FxHashSet<u32> {
    let mut params = FxHashSet::default();
    walk(&kernel.body, &mut |stmt| {
        if let Stmt::Load { from: address, .. } | Stmt::Atomic { to: address, .. } = stmt
            && let Memory::Global(param) = address.memory
        {
            params.insert(param);
        }
    });
    params
}
