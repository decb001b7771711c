//! Turns an optimised Graph into a [`Plan`]: host instructions that allocate buffers and launch kernels.
//!
//! This crate is internal to `warpfold` and has no stable API.

mod effort;
mod explain;
mod for_host;
mod forecast;
mod host;
pub mod occupancy;
mod placement;
mod plan;
mod planner;
mod registers;
mod release;
mod reuse;
mod target;
mod tuning;
mod visit;

pub use host::{Host, HostVal, Size};
pub use plan::{
    Argument, Buffer, COUNTERS, Effort, FAILURE_WORDS, ForeignCall, Instr, LINE_WORDS, Plan, Register, Slot, Tunable,
};
pub use planner::plan;
pub use target::{Convoy, Input, Machine, Step, Target, Unsupported, Work};
pub use tuning::{Class, PARAMETERS, Parameter, Tuning, search};
