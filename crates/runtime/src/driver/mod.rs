//! The little that differs between devices: memory, copies, and building and launching a kernel.
//!
//! A driver trusts its callers in one thing: that a kernel stays inside its buffers, and that no thread uses a block
//! while another call writes to it. The compiler and the executor's reference counts see to both.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod simulator;

mod c_compiler;
mod nvrtc;

use crate::Error;
use std::{any::Any, sync::Arc};
use warpfold_ir::{Scalar, kernel::Kernel};
use warpfold_plan::occupancy::{Fit, Limits};

/// What skeletons need to know of a device.
#[derive(Clone, Copy, Debug)]
pub enum Machine {
    Gpu(Limits),
    Cpu { vector_bytes: usize },
}

/// Memory of the driver that allocated it, which is freed when this is dropped.
pub(crate) type Block = Box<dyn Any + Send + Sync>;

fn downcast<T: 'static>(block: &Block) -> &T {
    block.downcast_ref().expect("a block goes only to the driver that made it")
}

#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    Scalar(Scalar),
    Memory(&'a Block),
    Counters,
}

/// Work takes effect in the order of submission. Host memory is done with when a method returns.
pub(crate) trait Driver: Send + Sync {
    fn name(&self) -> &str;

    fn machine(&self) -> Machine;

    /// Whether a launch has finished when it returns, so that its failure costs nothing to learn.
    fn is_synchronous(&self) -> bool;

    /// Whether freed blocks are worth keeping, and may be larger than was asked.
    fn reuses_memory(&self) -> bool {
        true
    }

    /// The bytes of memory that the device has in all.
    fn capacity(&self) -> usize;

    /// `None` if there is no room.
    fn allocate(&self, bytes: usize) -> Result<Option<Block>, Error>;

    fn zero(&self, block: &Block, bytes: usize) -> Result<(), Error>;

    fn copy(&self, to: &Block, from: &Block, bytes: usize) -> Result<(), Error>;

    fn write(&self, to: &Block, bytes: &[u8]) -> Result<(), Error>;

    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error>;

    fn synchronize(&self) -> Result<(), Error>;

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error>;

    /// How many kernels were compiled, and how many came from the disk cache.
    fn builds(&self) -> (u64, u64);
}

/// A kernel that is ready to launch.
pub(crate) trait Module: Send + Sync {
    /// Picks among the block `sizes`, given the shared memory that each would need.
    fn fit(&self, sizes: &[u32], shared_bytes: &dyn Fn(u32) -> u64) -> Option<Fit>;

    fn launch(&self, grid: u32, block: u32, shared_bytes: u64, operands: &[Operand]) -> Result<(), Error>;
}
