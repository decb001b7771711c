//! Runs a GPU kernel on the host, one thread at a time in a seeded hostile order, and reports what a GPU leaves
//! undefined: races, divergent barriers, deadlock, reads of unwritten memory and stray accesses.
//!
//! Memory is sequentially consistent here, so a load never gives a stale value. Instead, each access is checked against
//! the order that the kernel's barriers and fences promise, which finds a race whether or not it did harm in this run.

mod access;
mod arithmetic;
mod code;
mod execute;
mod launch;
mod meet;
mod memory;
mod order;
mod race;
mod report;
mod schedule;
mod slots;
#[cfg(test)]
mod tests;

pub use memory::Memory;
pub use report::{Party, Report, ReportKind};

use warpfold_ir::Scalar;
use warpfold_ir::kernel::Kernel;

/// The value of a kernel's parameter.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Scalar(Scalar),
    /// A position among the launch's memories. Two parameters may name one memory only if neither is mutable,
    /// or the kernel says that they may overlap.
    Buffer(usize),
}

/// A kernel that is prepared for running.
pub struct Simulation {
    program: code::Program,
}

impl Simulation {
    pub fn new(kernel: &Kernel) -> Self {
        Self { program: code::Program::new(kernel) }
    }

    /// Runs `grid` blocks of `block` threads, in an order that depends only on `seed`, and stops at the first fault.
    pub fn run(
        &self,
        grid: u32,
        block: u32,
        arguments: &[Argument],
        memories: &mut [&mut Memory],
        seed: u64,
    ) -> Result<(), Report> {
        launch::check(&self.program, block, arguments, memories.len())
            .and_then(|()| launch::Launch::new(&self.program, grid, block, arguments, memories, seed).run())
            .map_err(|report| report.in_kernel(&self.program.name))
    }
}
