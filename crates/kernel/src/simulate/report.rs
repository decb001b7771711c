//! What the simulator found, and which threads and source lines were involved.

use std::fmt;
use warpfold_ir::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportKind {
    /// Two conflicting accesses that nothing orders. The earlier one is the first party.
    Race,
    /// Threads that must meet at a barrier or a shuffle went different ways.
    Divergence,
    /// Every resident thread waits, and memory no longer changes.
    Deadlock,
    Unwritten,
    OutOfBounds,
    /// A pack that is misaligned, too wide, or not a power of two.
    BadPack,
    /// A counted loop whose step is not positive, or carries its index out of range.
    BadStep,
    /// A mutable buffer that is passed twice.
    Aliased,
    /// Arguments or a block size that the kernel does not take.
    BadLaunch,
}

/// A thread that is involved in a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    pub block: u32,
    pub thread: u32,
    /// What it did, as a verb.
    pub action: &'static str,
    /// The statement. A thread that exited has none, and one that spins has that of its latest access.
    pub at: Option<Location>,
}

/// The first fault of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub kind: ReportKind,
    /// Empty when the host is at fault.
    pub parties: Vec<Party>,
    message: String,
}

impl Report {
    pub(super) fn new(kind: ReportKind, message: impl Into<String>, parties: impl Into<Vec<Party>>) -> Self {
        Self { kind, parties: parties.into(), message: message.into() }
    }

    pub(super) fn in_kernel(self, name: &str) -> Self {
        Self { message: format!("kernel `{name}`: {}", self.message), ..self }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of block {} {}", self.thread, self.block, self.action)?;
        self.at.iter().try_for_each(|at| write!(f, " at {at}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.parties.iter().try_for_each(|party| write!(f, "\n  {party}"))
    }
}

impl std::error::Error for Report {}
