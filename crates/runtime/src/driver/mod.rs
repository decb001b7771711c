//! The little that differs between devices: memory, streams, and building and launching a kernel.
//!
//! A driver trusts its callers in three things: that a kernel stays inside its buffers, that whatever writes a byte
//! is ordered with all else that uses it, and that lent memory is used only while the loan lasts. The compiler sees to
//! the first, the queue to the second, and `Arguments` or an `Owner` to the third.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod simulator;

mod c_compiler;
mod nvrtc;

use crate::{Error, queue::Uses};
use cudarc::driver::CudaStream;
use parking_lot::Mutex;
use std::{any::Any, sync::Arc, time::Instant};
use warpfold_ir::{Scalar, kernel::Kernel};
use warpfold_plan::occupancy::Fit;

pub use warpfold_plan::Machine;

/// The streams of a device that has any. It is as many as CUDA gives hardware queues of their own by default.
pub(crate) const STREAMS: usize = 8;

/// The events of each stream.
pub(crate) const EVENTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Device,
    /// Pinned memory, which the host reaches directly, and the device slowly.
    Host,
}

/// Memory of the driver that allocated it, which is freed when this is dropped.
pub(crate) struct Block {
    memory: Box<dyn Any + Send + Sync>,
    pub uses: Mutex<Uses>,
}

impl Block {
    pub fn new(memory: impl Any + Send + Sync) -> Arc<Self> {
        Arc::new(Self { memory: Box::new(memory), uses: Mutex::default() })
    }

    fn downcast<T: 'static>(&self) -> &T {
        self.memory.downcast_ref().expect("a block goes only to the driver that made it")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write to a block whose old contents mean nothing.
    Create,
    /// Atomic access to a failure record, which kernels may share while they run.
    Report,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand<M = Arc<Block>> {
    Scalar(Scalar),
    Memory(M, Access),
    /// Those of the stream.
    Counters,
}

pub(crate) enum Action {
    Launch {
        module: Arc<dyn Module>,
        grid: u32,
        block: u32,
        shared_bytes: u64,
    },
    /// Of the first operand.
    Zero {
        bytes: usize,
    },
    /// To the first operand, from the second.
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
}

pub(crate) struct Command {
    pub action: Action,
    pub operands: Vec<Operand>,
}

impl Command {
    fn block(&self, position: usize) -> &Block {
        let Operand::Memory(block, _) = &self.operands[position] else { unreachable!("the operand is memory") };
        block
    }
}

pub(crate) trait Driver: Send + Sync {
    fn name(&self) -> &str;

    fn machine(&self) -> Machine;

    /// `None` if a command has finished when `submit` returns, and all memory is the host's.
    fn streams(&self) -> Option<&dyn Streams>;

    /// Whether a block must have just the size that was asked for.
    fn is_exact(&self) -> bool {
        false
    }

    /// The bytes of memory that the device has in all.
    fn capacity(&self) -> usize;

    /// `None` if there is no room.
    fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Arc<Block>>, Error>;

    /// A block for reading `bytes` where they lie. Only a device with no streams may give one.
    fn lend(&self, _bytes: &[u8]) -> Option<Arc<Block>> {
        None
    }

    /// `None` if its memory has no addresses that other code could use.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Writes at once to a block in the host's memory. Threads may write different parts of one block.
    fn write(&self, to: &Block, offset: usize, bytes: &[u8]) -> Result<(), Error>;

    /// Reads at once from a block in the host's memory.
    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error>;

    /// The commands of one stream take effect in the order of submission.
    fn submit(&self, stream: usize, command: &Command) -> Result<(), Error>;

    /// Marks the moment when all that `stream` has been given is done.
    fn stamp(&self, _stream: usize) -> Result<Box<dyn Stamp>, Error> {
        Ok(Box::new(Instant::now()))
    }

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error>;

    /// How many kernels were compiled, and how many came from the disk cache.
    fn builds(&self) -> (u64, u64);
}

/// A device's memory and streams, as other code knows them.
pub(crate) trait Sharing {
    /// A block for reading `bytes` at `address`, which it does not free.
    fn adopt(&self, address: u64, bytes: usize) -> Arc<Block>;

    fn address(&self, block: &Block) -> u64;

    fn stream(&self, _number: usize) -> Option<&Arc<CudaStream>> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub stream: usize,
    pub slot: usize,
}

pub(crate) trait Streams {
    /// Makes `event` stand for all that has been submitted to its stream.
    fn record(&self, event: Event) -> Result<(), Error>;

    /// Holds back what `stream` gets from now on until `event`, as it is now, has happened.
    fn follow(&self, stream: usize, event: Event) -> Result<(), Error>;

    fn wait_for_event(&self, event: Event) -> Result<(), Error>;

    fn wait_for_stream(&self, stream: usize) -> Result<(), Error>;

    fn is_idle(&self, stream: usize) -> Result<bool, Error>;

    /// Prepares to submit runs like `commands` to `stream` in one go, if the driver can.
    fn capture(&self, stream: usize, commands: &[Command]) -> Option<Box<dyn Recording>>;

    /// The most bytes that one copy from or to pinned memory should take.
    fn chunk_bytes(&self) -> usize;
}

pub(crate) trait Recording: Send {
    /// Submits `commands`, which differ from those captured only in their operands and sizes. Gives false, having
    /// submitted nothing, if they differ too much for the driver.
    fn replay(&mut self, commands: &[Command]) -> Result<bool, Error>;
}

pub(crate) trait Stamp: Any + Send {
    fn has_passed(&self) -> bool;

    /// Both have passed, and come from one driver. It is negative if `other` is the later.
    fn micros_since(&self, other: &dyn Stamp) -> Result<f64, Error>;
}

impl dyn Stamp {
    fn downcast<T: Stamp>(&self) -> &T {
        (self as &dyn Any).downcast_ref().expect("a stamp goes only to the driver that made it")
    }
}

impl Stamp for Instant {
    fn has_passed(&self) -> bool {
        true
    }

    fn micros_since(&self, other: &dyn Stamp) -> Result<f64, Error> {
        let other: Self = *other.downcast();
        Ok(((*self - other).as_secs_f64() - (other - *self).as_secs_f64()) * 1e6)
    }
}

/// A kernel that is ready to launch.
pub(crate) trait Module: Any + Send + Sync {
    /// Picks among the block `sizes`, given the shared memory that each would need.
    fn fit(&self, sizes: &[u32], shared_bytes: &dyn Fn(u32) -> u64) -> Option<Fit>;
}

impl dyn Module {
    fn downcast<T: Module>(&self) -> &T {
        (self as &dyn Any).downcast_ref().expect("a module goes only to the driver that made it")
    }
}
