//! Turns an optimised Graph into a [`Plan`]: host instructions that allocate buffers and launch kernels.
//!
//! This crate is internal to `warpfold` and has no stable API.

mod explain;
mod for_host;
mod host;
pub mod occupancy;
mod placement;
mod plan;
mod planner;
mod presets;
mod release;
mod reuse;
mod target;

pub use host::{Host, HostVal, Size};
pub use plan::{Argument, Buffer, COUNTERS, Effort, FAILURE_WORDS, Instr, LINE_WORDS, Plan, Register, Slot};
pub use planner::plan;
pub use target::{Input, Step, Target, Tuning, Unsupported, Work};
