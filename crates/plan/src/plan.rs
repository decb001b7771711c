//! The Plan: plain data that says everything the host does in one call.

use crate::Parameter;
use std::sync::Arc;
use warpfold_ir::foreign::Routine;
use warpfold_ir::kernel::Kernel;
use warpfold_ir::message::{Line, MAX_SHOWN};
use warpfold_ir::{ArrayData, Fault, Origin, Scalar, ScalarOp, ScalarType};

/// The `u64`s in a failure record: [`Argument::FaultBase`] plus the fault's number (0 for none), then the bits of
/// its operands, of which an assertion may have the most.
pub const FAILURE_WORDS: usize = 1 + MAX_SHOWN;

/// The `u64`s in a slot of [`Argument::Log`]: the element's position, the line's number, then the bits of its values.
pub const LINE_WORDS: usize = 2 + MAX_SHOWN;

/// The `u32`s behind [`Argument::Counters`].
pub const COUNTERS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// What each register holds when a call starts.
    pub registers: Vec<Scalar>,
    pub tunables: Vec<Tunable>,
    /// The element type of each buffer.
    pub buffers: Vec<ScalarType>,
    /// For each buffer, whether it is a scalar that kernels only store and the host reads.
    pub for_host: Vec<bool>,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
    pub code: Vec<Instr>,
    /// Every version of every step. Only those that calls need are compiled.
    pub kernels: Vec<Kernel>,
    /// One for each kernel.
    pub efforts: Vec<Effort>,
    /// False if the steps are a chain, in which each needs the one before and only the last gives results.
    pub forks: bool,
    pub constants: Vec<ArrayData>,
    /// The checks that kernels make.
    pub faults: Vec<Fault<ScalarType>>,
    /// The lines that kernels print.
    pub lines: Vec<Line<ScalarType>>,
    /// For each step, which of the user's operations it performs and why it stores what it does.
    pub notes: Vec<String>,
}

/// An `i64` register that no instruction sets, and that may start a call with any valid value of its parameter.
#[derive(Clone, Copy, Debug)]
pub struct Tunable {
    pub parameter: &'static Parameter,
    pub register: Register,
}

/// What tells roughly how long a launch takes, and what for.
#[derive(Clone, Debug)]
pub struct Effort {
    /// The number of elements in its step, or in the longest of the fills that share it.
    pub size: Register,
    /// Whether one element may take any time.
    pub loops: bool,
    /// Whether the user wrote it by hand.
    pub is_placed: bool,
    /// The most elements of any one array that an element touches, if that is known.
    pub reach: Option<usize>,
    /// The user's operations that its step performs.
    pub origins: Arc<[Origin]>,
}

/// A mutable scalar on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub usize);

/// A counted reference to device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Buffer(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Register(Register),
    Buffer(Buffer),
}

impl Slot {
    pub(crate) fn register(&mut self) -> Option<&mut Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }

    pub(crate) fn buffers(slots: &[Self]) -> impl Iterator<Item = Buffer> {
        slots.iter().filter_map(|slot| if let Self::Buffer(buffer) = slot { Some(*buffer) } else { None })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Register(Register),
    Buffer(Buffer),
    /// [`COUNTERS`] words that start at zero. A GPU kernel must leave them at zero, so that no launch has to clear them.
    Counters,
    /// The call's failure record, which holds the first failure of the call or of those that made its arguments.
    Failure,
    /// A non-zero `u64` that tells this plan's faults from those of others.
    FaultBase,
    /// Zeroed `u64`s for one launch: a count of the lines that it prints, then slots for as many as a call may show.
    /// The host waits for the launch, and prints them.
    Log,
}

impl Argument {
    pub(crate) fn register(&mut self) -> Option<&mut Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }
}

#[derive(Clone, Debug)]
pub enum Instr {
    Const {
        result: Register,
        value: Scalar,
    },
    Compute {
        result: Register,
        op: ScalarOp,
        operands: Vec<Register>,
    },
    Copy {
        result: Register,
        source: Register,
    },
    /// Ends the call with `fault` unless `holds`.
    Check {
        holds: Register,
        fault: Fault<Register>,
    },
    Print(Line<Register>),
    If {
        condition: Register,
        then: Vec<Instr>,
        otherwise: Vec<Instr>,
    },
    /// Runs `body`, and again for as long as it leaves `again` true.
    Repeat {
        body: Vec<Instr>,
        again: Register,
    },
    Allocate {
        buffer: Buffer,
        len: Register,
        zeroed: bool,
    },
    /// Allocates unless the device has no room, or the block would take more than a quarter of its memory.
    TryAllocate {
        buffer: Buffer,
        len: Register,
        granted: Register,
    },
    /// Makes `buffer` a further reference to the first of `spares` that has `len` elements, and that nothing else refers
    /// to, and sets `overlaps`. If there is none, or `len` is below `min_len`, it allocates.
    Reuse {
        buffer: Buffer,
        len: Register,
        min_len: i64,
        spares: Vec<Buffer>,
        overlaps: Register,
    },
    /// Shortens a buffer that nothing else refers to. It keeps all its memory.
    Truncate {
        buffer: Buffer,
        len: Register,
    },
    /// How many elements a buffer has.
    Length {
        result: Register,
        buffer: Buffer,
    },
    Constant {
        buffer: Buffer,
        constant: usize,
    },
    /// Makes `buffer` a further reference to the memory of `source`.
    Share {
        buffer: Buffer,
        source: Buffer,
    },
    /// Like `Share`, and releases `source`.
    Move {
        buffer: Buffer,
        source: Buffer,
    },
    /// Makes a buffer safe to change: copies it unless this is the only reference.
    Own(Buffer),
    Release(Buffer),
    /// Waits for an element, or for the failure that spoilt it.
    Read {
        result: Register,
        buffer: Buffer,
        position: Register,
    },
    /// Picks a kernel's block size by occupancy, and says how many such blocks the device holds at once.
    /// Of `arguments`, only those that size shared memory need to be set.
    Fit {
        kernel: usize,
        arguments: Vec<Argument>,
        block: Register,
        resident: Register,
    },
    /// Does nothing if `grid` is zero.
    Launch {
        kernel: usize,
        arguments: Vec<Argument>,
        grid: Register,
        block: Register,
    },
    /// Ends the call if a check has failed so far. Otherwise it makes a callback, unless all the outputs are empty.
    Foreign(Box<ForeignCall>),
}

/// Each array comes with its shape. The outputs have been allocated.
#[derive(Clone, Debug)]
pub struct ForeignCall {
    pub routine: Arc<Routine>,
    pub at: warpfold_ir::Location,
    pub inputs: Vec<(Slot, Vec<Register>)>,
    pub outputs: Vec<(Buffer, Vec<Register>)>,
}
