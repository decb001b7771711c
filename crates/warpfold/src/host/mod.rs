//! The host's side: opening a device, compiling for it, and moving data in and out.

mod argument;
mod buffer;
mod config;
mod device;
mod function;
#[cfg(feature = "npy")]
mod npy;
mod program;

pub use argument::Argument;
pub use buffer::Buffer;
pub use config::{Config, DeviceKind};
pub use device::{Device, Statistics};
pub use function::Function;
pub use program::{IntoProgram, Program};

pub use {argument::Call, function::Results};
