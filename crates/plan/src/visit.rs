//! What each instruction holds, reads and sets.

use crate::{Argument, Buffer, Instr, Register, Slot};

/// Up to two references, as mutable as `$instr` is.
macro_rules! written {
    ($instr:expr) => {
        match $instr {
            Self::Const { result, .. } | Self::Compute { result, .. } | Self::Copy { result, .. } => {
                [Some(result), None]
            }
            Self::Length { result, .. } | Self::Read { result, .. } => [Some(result), None],
            Self::TryAllocate { granted: flag, .. } | Self::Reuse { overlaps: flag, .. } => [Some(flag), None],
            Self::Fit { block, resident, .. } => [Some(block), Some(resident)],
            Self::Check { .. } | Self::If { .. } | Self::Repeat { .. } | Self::Launch { .. } => [None, None],
            Self::Print(_) | Self::Allocate { .. } | Self::Truncate { .. } | Self::Constant { .. } => [None, None],
            Self::Share { .. } | Self::Move { .. } | Self::Own(_) | Self::Release(_) | Self::Foreign(_) => [None, None],
        }
    };
}

impl Instr {
    /// The lists of instructions directly inside this one.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &Vec<Self>> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Repeat { body, .. } => vec![body],
            _ => vec![],
        }
        .into_iter()
    }

    pub(crate) fn lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<Self>> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Repeat { body, .. } => vec![body],
            _ => vec![],
        }
        .into_iter()
    }

    /// Shows each instruction to `see`, before those inside it.
    pub(crate) fn walk(code: &[Self], see: &mut dyn FnMut(&Self)) {
        for instr in code {
            see(instr);
            instr.lists().for_each(|inner| Self::walk(inner, see));
        }
    }

    pub(crate) fn walk_mut(code: &mut [Self], see: &mut dyn FnMut(&mut Self)) {
        for instr in code {
            see(instr);
            instr.lists_mut().for_each(|inner| Self::walk_mut(inner, see));
        }
    }

    /// The buffers that this instruction itself uses.
    pub(crate) fn buffers(&self) -> Vec<Buffer> {
        match self {
            Self::Allocate { buffer, .. } | Self::TryAllocate { buffer, .. } | Self::Constant { buffer, .. } => {
                vec![*buffer]
            }
            Self::Length { buffer, .. }
            | Self::Truncate { buffer, .. }
            | Self::Read { buffer, .. }
            | Self::Own(buffer)
            | Self::Release(buffer) => {
                vec![*buffer]
            }
            Self::Share { buffer, source } | Self::Move { buffer, source } => vec![*buffer, *source],
            Self::Reuse { buffer, spares, .. } => [&[*buffer], &spares[..]].concat(),
            Self::Foreign(call) => {
                let inputs: Vec<_> = call.inputs.iter().map(|input| input.0).collect();
                Slot::buffers(&inputs).chain(call.outputs.iter().map(|output| output.0)).collect()
            }
            Self::Launch { arguments, .. } => arguments
                .iter()
                .filter_map(|argument| if let Argument::Buffer(buffer) = argument { Some(*buffer) } else { None })
                .collect(),
            Self::Const { .. } | Self::Compute { .. } | Self::Copy { .. } | Self::Check { .. } => vec![],
            Self::Print(_) | Self::If { .. } | Self::Repeat { .. } | Self::Fit { .. } => vec![],
        }
    }

    /// Shows the registers that this instruction itself reads.
    pub(crate) fn each_read(&mut self, see: &mut dyn FnMut(&mut Register)) {
        match self {
            Self::Compute { operands, .. } => operands.iter_mut().for_each(see),
            Self::Check { holds, fault } => {
                fault.values.iter_mut().chain(&mut fault.against).chain([holds]).for_each(see)
            }
            Self::Print(line) => line.values.iter_mut().for_each(see),
            Self::Copy { source: read, .. } | Self::Read { position: read, .. } => see(read),
            Self::If { condition: read, .. } | Self::Repeat { again: read, .. } => see(read),
            Self::Allocate { len, .. } | Self::TryAllocate { len, .. } => see(len),
            Self::Reuse { len, .. } | Self::Truncate { len, .. } => see(len),
            Self::Fit { arguments, .. } => arguments.iter_mut().filter_map(Argument::register).for_each(see),
            Self::Launch { arguments, grid, block, .. } => {
                arguments.iter_mut().filter_map(Argument::register).chain([grid, block]).for_each(see)
            }
            Self::Foreign(call) => {
                for (slot, shape) in &mut call.inputs {
                    slot.register().into_iter().chain(shape).for_each(&mut *see);
                }
                call.outputs.iter_mut().flat_map(|output| &mut output.1).for_each(see);
            }
            Self::Const { .. } | Self::Length { .. } | Self::Constant { .. } | Self::Share { .. } => {}
            Self::Move { .. } | Self::Own(_) | Self::Release(_) => {}
        }
    }

    /// Shows those of [`Instr::written`].
    pub(crate) fn each_written(&mut self, see: &mut dyn FnMut(&mut Register)) {
        written!(self).into_iter().flatten().for_each(see);
    }

    /// The registers that this instruction itself sets.
    pub(crate) fn written(&self) -> impl Iterator<Item = Register> + use<> {
        written!(self).map(Option::<&Register>::copied).into_iter().flatten()
    }
}
