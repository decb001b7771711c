//! Compiles kernels with the system's C compiler, and compares what they do with the definitions.

mod control;
pub(crate) mod harness;
mod memory;
mod operations;
