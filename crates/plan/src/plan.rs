//! The Plan: plain data that says everything the host does in one call.

use warpfold_ir::kernel::Kernel;
use warpfold_ir::{ArrayData, Fault, MAX_RANK, Scalar, ScalarOp, ScalarType};

/// The `u64`s in a failure record: [`Argument::FaultBase`] plus the fault's number (0 for none), then its operands.
pub const FAILURE_WORDS: usize = 1 + 2 * MAX_RANK;

/// The `u32`s behind [`Argument::Counters`].
pub const COUNTERS: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The type of each register.
    pub registers: Vec<ScalarType>,
    /// The element type of each buffer.
    pub buffers: Vec<ScalarType>,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
    pub code: Vec<Instr>,
    /// Every version of every step. A kernel is compiled when it is first needed.
    pub kernels: Vec<Kernel>,
    pub constants: Vec<ArrayData>,
    /// The checks that kernels make.
    pub faults: Vec<Fault<ScalarType>>,
    /// For each step, which of the user's operations it performs and why it stores what it does.
    pub notes: Vec<String>,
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
    /// Shortens a buffer that nothing else refers to. It keeps all its memory.
    Truncate {
        buffer: Buffer,
        len: Register,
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
}
