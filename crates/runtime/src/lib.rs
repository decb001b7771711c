//! Runs a Plan on a device: one executor, queue, pool and cache, over a thin driver for CUDA, the CPU or the simulator.
//!
//! This crate is internal to `warpfold` and has no stable API.

mod arguments;
mod arithmetic;
mod array;
mod cache;
mod device;
mod driver;
mod engine;
mod error;
mod executable;
mod execute;
mod failure;
mod folders;
mod loaded;
mod log;
mod memory;
mod options;
mod pool;
pub mod profile;
mod queue;
mod share;
mod transfer;
mod waiters;

pub use arguments::Arguments;
pub use array::Array;
pub use cache::distrust_cache;
pub use driver::{
    Machine,
    cuda::{find_gpu, gpu_after, gpu_names},
};
pub use engine::{Engine, Statistics};
pub use error::Error;
pub use executable::Executable;
pub use folders::Folders;
pub use options::Options;
pub use share::{Loan, Owner};
pub use waiters::ready;

/// Where this user's compiled kernels are kept by default, if they have a cache folder.
pub fn default_cache() -> Option<std::path::PathBuf> {
    Some(dirs::cache_dir()?.join("warpfold"))
}
