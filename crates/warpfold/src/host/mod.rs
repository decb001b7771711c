//! The host's side: opening a device, compiling for it, and moving data in and out.

mod argument;
mod arrays;
mod buffer;
mod call;
mod config;
mod device;
mod eval;
mod file;
mod function;
mod large;
mod module;
#[cfg(feature = "mpi")]
pub mod mpi;
#[cfg(feature = "npy")]
mod npy;
mod print;
mod profile;
mod program;
#[cfg(feature = "save")]
mod saved;
mod sharing;
mod signature;
mod source;
mod split;
mod tuner;
mod tuning;
mod untyped;
mod warning;

pub use argument::Argument;
pub use buffer::Buffer;
pub use config::{Config, DeviceKind};
pub use device::{Device, Statistics};
pub use file::replace_file;
pub use function::Function;
pub use large::{Chunks, share};
#[cfg(feature = "npy")]
pub use large::{NpyFile, NpyReader, NpyWriter};
pub use module::Module;
pub use profile::{Activity, Profile, ProfileEntry};
pub use program::{IntoProgram, Program};
pub use sharing::{CudaLoan, Dlpack};
pub use signature::Signature;
pub use source::KernelSource;
pub use split::{Destination, Given, SplitCall, SplitFunction, SplitProgress};
pub use tuner::{Tuned, Tuner, TunerProgress};
pub use tuning::{ParameterClass, Tuning, TuningParameter};
pub use untyped::{Untyped, Values};

pub(crate) use call::{Call, Results};
use warning::warn;
