//! A data-parallel array language embedded in Rust. Write a closure over whole arrays, and warpfold fuses its maps,
//! reductions, scans, stencils, filters and scatters into a few kernels for an NVIDIA GPU, or for every core of the CPU.
//!
//! ```
//! use warpfold::prelude::*;
//!
//! let device = Device::auto()?; // the GPU if there is one, else every CPU core
//! let dot = device.compile(|xs: Vector<f32>, ys: Vector<f32>| (xs * ys).sum())?;
//! let total: f32 = dot.run(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0])?; // compiled once, runs at any size
//! assert_eq!(total, 32.0);
//!
//! /// The steps that each number takes to reach 1.
//! #[staged]
//! fn collatz(starts: Vector<u64>) -> Vector<i32> {
//!     starts.map(|mut n| {
//!         let mut steps = 0;
//!         while n > 1 {
//!             n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
//!             steps += 1;
//!         }
//!         steps
//!     })
//! }
//! assert_eq!(device.compile(collatz)?.run(&[1, 6, 27])?.to_vec()?, [0, 8, 111]);
//! # Ok::<(), warpfold::Error>(())
//! ```
//!
//! `docs/guide.md` in the repository teaches the language from the start.
//!
//! # Two stages
//!
//! [`Device::compile`] calls the closure once, with *staged* values that stand for what the program will compute, and
//! records what is done with them. Plain Rust in the closure, such as an `if` on a captured value, runs then and
//! shapes the program. To compare, branch or loop on staged values with Rust's own syntax, put
//! [`#[staged]`](macro@staged) on a function or [`stage!`] around a closure. [`cond`], [`while_loop`] and [`for_loop`]
//! do the same with no macro.
//!
//! | | Staged | On the host |
//! |---|---|---|
//! | A primitive, [`f16`](struct@f16) and [`bf16`] included | [`Val<T>`] | `T` |
//! | A tuple, a small array, an `Option`, a [`Complex`] | [`Exp<T>`] | `T` |
//! | A struct or an enum that derives [`Element`](macro@Element) | `BodyExp`, which is `Exp<Body>` | `Body` |
//! | An array | [`Tensor<T, D>`], [`Vector`], [`Matrix`], [`Volume`] | [`Buffer<T, D>`], slices, [`ndarray`] |
//! | A struct of arrays that derives [`Value`](macro@Value) | `Solver` | `SolverData` |
//! | A program | a closure, [`Program`] | [`Function`] |
//!
//! [`Tensor`] has the array operations, [`Argument`] lists what a call takes, [`Rng`] draws random numbers, and
//! [`debug_print!`] prints from a running program.
//!
//! # What programs mean
//!
//! - Integers wrap, and [`cast`](Val::cast) is `as`.
//! - Devices agree to the bit on integers and on `+ - * /` and `sqrt`. A float product whose only use is one sum is
//!   fused with it and rounded once, alike on every device. Other float functions are within 4 ulp.
//! - The operator of a reduction or a scan must be associative, but need not commute.
//! - An index out of bounds, an integer division by zero and a mismatch of shapes are [`Error`]s that give the values
//!   and the line. Shape errors always fire; an element's error may vanish if no result needs that element.
//!
//! # Stability
//!
//! What these pages show follows semantic versioning, and later versions read the saved programs and the tuning files
//! of earlier ones. Hidden items and the `warpfold-*` crates are not API. The types of [`cudarc`], [`half`],
//! [`ndarray`] and [`num_complex`] are, so take them from here. `docs/limits.md` in the repository has the details.
//!
//! # Features
//!
//! These are on by default.
//!
//! - `npy` loads and saves NumPy's files.
//! - `save` saves and loads a [`Program`], or a [`Module`] of several.
//! - `cuda-13000` picks cudarc's bindings. Turn it off if you depend on cudarc yourself and have picked another.
//!
//! These are off, and each adds the module of its name.
//!
//! - `export` writes programs out as a C library.
//! - `mpi` runs a [`SplitFunction`] on many GPUs and machines. It needs an MPI library and libclang to build.

#![warn(missing_docs)]

// The macros name this crate, and it uses them too.
extern crate self as warpfold;

#[macro_use]
mod tuples;

#[cfg(feature = "export")]
pub mod export;
pub mod kernel;

pub mod foreign;

mod backend;
mod control;
mod derive;
mod element;
mod error;
mod host;
mod index;
mod message;
mod random;
mod scalar;
mod seal;
mod staged;
mod tensor;
mod trace;
mod value;

pub use control::{cond, for_loop, while_loop};
pub use derive::{Element, Value};
pub use element::{ArrayArithmetic, ArrayIndex, ComplexExp, Components};
pub use element::{Element, Exp, Float, Integer, Lift, Number, Operand, OptionExp, Primitive, lit, val};
pub use error::{Error, Location};
#[cfg(feature = "npy")]
pub use host::NpyFile;
#[cfg(feature = "mpi")]
pub use host::mpi;
pub use host::{Activity, KernelSource, Profile, ProfileEntry};
pub use host::{Argument, Buffer, Config, Device, DeviceKind, Function, IntoProgram, Program, Statistics};
pub use host::{Chunks, Destination, SplitCall, SplitFunction, SplitProgress};
pub use host::{CudaLoan, Dlpack};
pub use host::{Module, Signature};
pub use host::{ParameterClass, Tuned, Tuner, TunerProgress, Tuning, TuningParameter};
pub use index::{AnyInteger, Coordinates, ScatterIndex, Span, span};
pub use random::Rng;
pub use scalar::Val;
pub use staged::{stage, staged, unroll};
pub use tensor::{AxisRange, AxisSlice, Slices, Strided, strided};
pub use tensor::{Boundary, Lines, Neighbours, Segments, SortKey, Stack, stack};
pub use tensor::{ComplexSum, Matrix, Tensor, ToTensor, Vector, Volume};
pub use value::Value;

#[doc(no_inline)]
pub use cudarc;
#[doc(no_inline)]
pub use half::{self, bf16, f16};
#[doc(no_inline)]
pub use ndarray;
#[doc(no_inline)]
pub use num_complex::{self, Complex};

/// The names that most programs need: `use warpfold::prelude::*`.
pub mod prelude {
    pub use crate::{ArrayArithmetic, ArrayIndex};
    pub use crate::{Boundary, Exp, Matrix, OptionExp, Rng, Tensor, Val, Vector, Volume};
    pub use crate::{Buffer, Device, Function, Program};
    pub use crate::{Complex, ComplexExp, ComplexSum, bf16, f16};
    pub use crate::{Element, Float, Integer, Lift, Number, Operand, ToTensor, Value};
    pub use crate::{cond, debug_print, for_loop, lit, span, stack, stage, strided, unroll, val, while_loop};
    // `crate::staged` would also name the private module, and export that.
    pub use crate::staged::staged;
}

/// What the macros expand to, and what warpfold's own tools use. None of it is public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::derive::{Fieldless, support as derive};
    pub use crate::element::{Layout, Record};
    pub use crate::host::{Given, Untyped, Values, replace_file, share};
    #[cfg(feature = "npy")]
    pub use crate::host::{NpyReader, NpyWriter};
    pub use crate::message::{FromHost, Message, Shown, check, debug, print};
    pub use crate::staged::support as staged;
    pub use crate::value::Stage;
    pub use warpfold_ir::message::capture;
    pub use warpfold_macros::message;
    pub use warpfold_stream as stream;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct GuideExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/interop.md")]
struct InteropExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/kernels.md")]
struct KernelExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/command.md")]
struct CommandExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/scaling.md")]
struct ScalingExamples;

#[cfg(all(doctest, feature = "npy"))]
#[doc = include_str!("../docs/tuning.md")]
struct TuningExamples;

#[cfg(all(doctest, feature = "export"))]
#[doc = include_str!("../docs/export.md")]
struct ExportExamples;
