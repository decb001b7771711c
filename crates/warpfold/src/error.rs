//! What can go wrong, with the values, the user's line and a way out.

use std::fmt;
use warpfold_ir::{Failure, FaultKind, Origin, Scalar};
use warpfold_runtime::Error as Runtime;

/// A place in the source of the program that uses warpfold.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Location(pub(crate) warpfold_ir::Location);

impl Location {
    /// The path of the source file, as `file!()` gives it.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line, counting from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The column, counting from 1.
    pub fn column(&self) -> u32 {
        self.0.column
    }
}

impl From<&std::panic::Location<'_>> for Location {
    fn from(location: &std::panic::Location<'_>) -> Self {
        Self(location.into())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// Why a device could not be opened, or a program compiled or run. The device and its functions stay usable.
///
/// A call may return before the device has finished, so a failed check can also surface later, when a
/// [`Buffer`](crate::Buffer) that came from the call is read. Numbers that the program gave, in any integer type, are
/// reported as `i128`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An index lies outside its array.
    #[error(
        "{at}: `{operation}` got the index {index:?}, outside the shape {shape:?}; clamp it, or guard it with `cond` \
         or `then_some`"
    )]
    #[non_exhaustive]
    OutOfBounds {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The index, on each axis.
        index: Vec<i128>,
        /// The array's shape.
        shape: Vec<i64>,
    },

    /// An integer was divided by zero.
    #[error("{at}: `{operation}` divided {dividend} by zero; guard it with `cond` (`select` evaluates both sides)")]
    #[non_exhaustive]
    DivisionByZero {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// What was divided.
        dividend: i128,
    },

    /// Two arrays that are walked together differ in shape. For `matmul`, those are a row and a column.
    #[error("{at}: `{operation}` {}", describe_mismatch(operation, left, right))]
    #[non_exhaustive]
    ShapeMismatch {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The first array's shape.
        left: Vec<i64>,
        /// The second array's shape.
        right: Vec<i64>,
    },

    /// A shape has a negative extent, or is too large.
    #[error(
        "{at}: `{operation}` got the shape {shape:?}, but no extent may be negative, and neither an extent nor their \
         product may exceed 2^48"
    )]
    #[non_exhaustive]
    InvalidShape {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The shape that was asked for.
        shape: Vec<i128>,
    },

    /// An array, or data from the host, was given a shape with another number of elements.
    #[error(
        "{at}: `{operation}` cannot give the shape {to:?} to data of shape {from:?}; both must have the same number \
         of elements"
    )]
    #[non_exhaustive]
    SizeMismatch {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The shape that the data has.
        from: Vec<i64>,
        /// The shape that was asked for.
        to: Vec<i64>,
    },

    /// A reduction with no initial value met an empty array.
    #[error(
        "{at}: `{operation}` needs an element, but the shape is {shape:?}; `reduce` takes an initial value, and \
         gives it for an empty array"
    )]
    #[non_exhaustive]
    Empty {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The array's shape.
        shape: Vec<i64>,
    },

    /// A range does not lie within its axis, or has a step of zero.
    #[error(
        "{at}: `{operation}` got the range {start}..{end} with step {step}, on an axis of {extent}; it needs \
         0 <= start <= end <= extent and a step that is not zero (`take` and `skip` clamp instead)"
    )]
    #[non_exhaustive]
    InvalidSlice {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The range's first index.
        start: i128,
        /// The index past its last.
        end: i128,
        /// Its step.
        step: i128,
        /// The extent of the axis.
        extent: i64,
    },

    /// A segment goes backwards, or reaches outside the elements that are cut up.
    #[error(
        "{at}: `{operation}` got {start}..{end} for segment {segment}, among {len} elements; offsets may not go \
         backwards, and no segment may reach outside the elements"
    )]
    #[non_exhaustive]
    InvalidSegment {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The segment's number.
        segment: i64,
        /// Its first position.
        start: i128,
        /// The position past its last.
        end: i128,
        /// How many elements there are to cut up.
        len: i64,
    },

    /// A segment, or what an element expands to, was given a negative or an impossible length.
    #[error("{at}: `{operation}` got the length {length} at index {index}, but a length lies between 0 and 2^48")]
    #[non_exhaustive]
    InvalidLength {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// Which of the lengths it is.
        index: i64,
        /// The length.
        length: i128,
    },

    /// An assertion or a `panic!` in staged code failed.
    #[error("{at}: {message}")]
    #[non_exhaustive]
    AssertionFailed {
        /// Where it was written.
        at: Location,
        /// Its message, with the values that the device saw.
        message: String,
    },

    /// An axis does not exist, or is named twice.
    #[error("{at}: `{operation}` got the axes {axes:?}, but each must be below {rank}, and none may repeat")]
    #[non_exhaustive]
    InvalidAxis {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The axes that were named.
        axes: Vec<usize>,
        /// How many axes there are to choose from.
        rank: usize,
    },

    /// A staged value was used after the closure that made it had ended, or in another program.
    #[error(
        "{at}: `{operation}` got a staged value from a closure that has ended, or from another program; return the \
         value from its closure, or pass it as a parameter"
    )]
    #[non_exhaustive]
    Escaped {
        /// Where the value was used.
        at: Location,
        /// The operation that used it.
        operation: Box<str>,
    },

    /// Branches, loops and array operations are nested too deeply.
    #[error(
        "{at}: branches, loops and closures are nested more than {limit} deep; both sides of a branch are traced, so \
         write recursion as a loop, and a long run of `else if` or early returns as a `match`"
    )]
    #[non_exhaustive]
    TooDeep {
        /// Where the innermost was written.
        at: Location,
        /// The deepest nesting allowed.
        limit: usize,
    },

    /// The device cannot run an operation as it was written.
    #[error("{at}: `{operation}` {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// What stands in the way, and how to get round it.
        reason: String,
    },

    /// A [`Buffer`](crate::Buffer) was given to a device that did not make it.
    #[error("{at}: this buffer belongs to another device; download it with `to_vec`, and upload it to this one")]
    #[non_exhaustive]
    WrongDevice {
        /// Where it was given.
        at: Location,
    },

    /// A [foreign function](crate::foreign)'s source did not compile, or its callback failed or panicked.
    #[error("{at}: the foreign function `{name}` {reason}")]
    #[non_exhaustive]
    Foreign {
        /// Where the source's function was declared, or where the callback's was called.
        at: Location,
        /// Its name.
        name: Box<str>,
        /// What the compiler or the callback said.
        reason: String,
    },

    /// Memory could not be exchanged with cudarc or through DLPack.
    #[error("{at}: `{operation}` {reason}")]
    #[non_exhaustive]
    Unshareable {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// What does not fit.
        reason: String,
    },

    /// An array of dynamic rank was given for a tensor with another number of axes.
    #[error("{at}: `{operation}` needs an array of rank {rank}, but got rank {}, with shape {shape:?}", shape.len())]
    #[non_exhaustive]
    RankMismatch {
        /// Where it was given.
        at: Location,
        /// The operation that got it.
        operation: Box<str>,
        /// The array's shape.
        shape: Vec<usize>,
        /// The tensor's rank.
        rank: usize,
    },

    /// A [`Buffer`](crate::Buffer) was to be copied to a slice of another length, or an array of another shape.
    #[error("{at}: `{operation}` cannot fit a buffer of shape {shape:?} to a destination of shape {destination:?}")]
    #[non_exhaustive]
    DestinationMismatch {
        /// Where the operation was written.
        at: Location,
        /// Its name.
        operation: Box<str>,
        /// The buffer's shape.
        shape: Vec<usize>,
        /// The array's shape, or the slice's length.
        destination: Vec<usize>,
    },

    /// A file could not be read or written, or does not hold what was asked for.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    File {
        /// The path, as it was given.
        path: std::path::PathBuf,
        /// What the system reported, or `InvalidData` if the contents are at fault.
        kind: std::io::ErrorKind,
        /// What is wrong.
        reason: String,
    },

    /// An iterator of [`Chunks`](crate::Chunks) failed, or did not hold as many elements as its shape.
    #[error("{at}: {reason}")]
    #[non_exhaustive]
    Chunks {
        /// Where the `Chunks` were made.
        at: Location,
        /// What is wrong.
        reason: String,
    },

    /// A rank of an MPI job failed or panicked. Every rank gets the same error, which is that of the lowest that failed.
    #[error("rank {rank}: {message}")]
    #[non_exhaustive]
    MpiRank {
        /// The rank's number.
        rank: usize,
        /// What its own error said.
        message: String,
    },

    /// A [`Module`](crate::Module) has no entry point of the name that was asked for.
    #[error("there is no entry point called {name:?}, only {known:?}")]
    #[non_exhaustive]
    UnknownEntry {
        /// What was asked for.
        name: String,
        /// What there is.
        known: Vec<String>,
    },

    /// An entry point has another signature than the one that was asked for.
    #[error("the entry point `{name}` is a `{found}`, but a `{wanted}` is wanted")]
    #[non_exhaustive]
    SignatureMismatch {
        /// The entry point's name.
        name: Box<str>,
        /// Its signature.
        found: String,
        /// The one that was asked for.
        wanted: String,
    },

    /// Values whose types are known only when the program runs do not fit its parameters.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidArguments {
        /// What is wrong.
        reason: String,
    },

    /// A [`Config`](crate::Config), a [`Tuning`](crate::Tuning) or a [`Tuner`](crate::Tuner) was given something that it
    /// cannot take.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidSetting {
        /// What is wrong, and what would be valid.
        reason: String,
    },

    /// The device has too little memory.
    #[error(
        "out of memory: {requested} more bytes are needed, with {in_use} in use; drop some buffers, or use smaller \
         arrays"
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that could not be had.
        requested: u64,
        /// The bytes that the device's buffers held.
        in_use: u64,
    },

    /// A name, such as the value of `WARPFOLD_DEVICE`, is not that of a device.
    #[error(
        "{name:?} names no device; `WARPFOLD_DEVICE` and `DeviceKind` take auto, cuda, cuda:N, cpu, interpreter or \
         simulator"
    )]
    #[non_exhaustive]
    UnknownDevice {
        /// The name, as it was given.
        name: String,
    },

    /// There is no such NVIDIA GPU, or no driver for it.
    #[error("{message}")]
    #[non_exhaustive]
    NoGpu {
        /// What is missing, and how to get it.
        message: String,
    },

    /// NVRTC, which compiles kernels for the GPU, could not be loaded.
    #[error("{message}")]
    #[non_exhaustive]
    NoNvrtc {
        /// What is missing, and how to get it.
        message: String,
    },

    /// There is no C compiler to compile kernels for the CPU.
    #[error("{message}")]
    #[non_exhaustive]
    NoCompiler {
        /// What is missing, and how to get it.
        message: String,
    },

    /// The driver, the kernel compiler or the simulator reported a fault that is not the program's.
    #[error("{message}")]
    #[non_exhaustive]
    Device {
        /// The report.
        message: String,
    },
}

fn describe_mismatch(operation: &str, left: &[i64], right: &[i64]) -> String {
    let (needs, advice) = match operation {
        "matmul" => ("as many columns on the left as rows on the right", "`transpose` swaps a matrix's axes"),
        _ => ("equal shapes", "`zip_truncated` keeps the part they share, and `broadcast` repeats"),
    };
    format!("needs {needs}, but got {left:?} and {right:?}; {advice}")
}

impl Error {
    /// The place in the user's source that the error is about, if there is one.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let error = Device::auto()?.eval(&[1, 2], |xs| xs.get(2)).unwrap_err();
    /// assert_eq!(error.location().map(|at| at.line()), Some(line!() - 1));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::OutOfBounds { at, .. }
            | Self::DivisionByZero { at, .. }
            | Self::ShapeMismatch { at, .. }
            | Self::InvalidShape { at, .. }
            | Self::SizeMismatch { at, .. }
            | Self::Empty { at, .. }
            | Self::InvalidSlice { at, .. }
            | Self::InvalidSegment { at, .. }
            | Self::InvalidLength { at, .. }
            | Self::AssertionFailed { at, .. }
            | Self::InvalidAxis { at, .. }
            | Self::Escaped { at, .. }
            | Self::TooDeep { at, .. }
            | Self::Unsupported { at, .. }
            | Self::Foreign { at, .. }
            | Self::Unshareable { at, .. }
            | Self::RankMismatch { at, .. }
            | Self::DestinationMismatch { at, .. }
            | Self::Chunks { at, .. }
            | Self::WrongDevice { at } => Some(at),
            Self::File { .. }
            | Self::MpiRank { .. }
            | Self::UnknownEntry { .. }
            | Self::SignatureMismatch { .. }
            | Self::InvalidArguments { .. }
            | Self::InvalidSetting { .. }
            | Self::OutOfMemory { .. }
            | Self::UnknownDevice { .. }
            | Self::NoGpu { .. }
            | Self::NoNvrtc { .. }
            | Self::NoCompiler { .. }
            | Self::Device { .. } => None,
        }
    }

    /// Not a `From`, which would put the runtime's type in the public API.
    pub(crate) fn from_runtime(error: Runtime) -> Self {
        let message = error.to_string();
        match error {
            Runtime::Failed(failure) => Self::from_failure(failure),
            Runtime::Unsupported { origin: Origin { operation, at }, reason } => {
                Self::Unsupported { at: Location(at), operation: (*operation).into(), reason }
            }
            Runtime::Foreign { origin: Origin { operation, at }, reason } => {
                Self::Foreign { at: Location(at), name: (*operation).into(), reason }
            }
            Runtime::OutOfMemory { requested, in_use } => Self::OutOfMemory { requested, in_use },
            Runtime::File { path, kind, reason } => Self::File { path, kind, reason },
            Runtime::NoGpu(_) => Self::NoGpu { message },
            Runtime::NoNvrtc(_) => Self::NoNvrtc { message },
            Runtime::NoCompiler(_) => Self::NoCompiler { message },
            // The surface finds a foreign buffer first, where it knows the user's line.
            Runtime::ForeignBuffer | Runtime::Compiler(_) | Runtime::Driver(_) | Runtime::Simulator(_) => {
                Self::Device { message }
            }
        }
    }

    fn from_failure(Failure { kind, origin, values, against }: Failure) -> Self {
        let (at, operation) = (Location(origin.at), (*origin.operation).into());
        let numbers = |scalars: &[Scalar]| scalars.iter().map(|scalar| scalar.int()).collect();
        let shape = |scalars: &[Scalar]| scalars.iter().map(|scalar| scalar.int() as i64).collect();
        match kind {
            FaultKind::OutOfBounds | FaultKind::SliceOutOfBounds => {
                Self::OutOfBounds { at, operation, index: numbers(&values), shape: shape(&against) }
            }
            FaultKind::DivisionByZero => Self::DivisionByZero { at, operation, dividend: values[0].int() },
            FaultKind::ShapeMismatch => {
                Self::ShapeMismatch { at, operation, left: shape(&values), right: shape(&against) }
            }
            FaultKind::InvalidShape => Self::InvalidShape { at, operation, shape: numbers(&values) },
            FaultKind::SizeMismatch => Self::SizeMismatch { at, operation, from: shape(&against), to: shape(&values) },
            FaultKind::Empty => Self::Empty { at, operation, shape: shape(&values) },
            FaultKind::InvalidSlice => {
                let [start, end, step] = [0, 1, 2].map(|position| values[position].int());
                Self::InvalidSlice { at, operation, start, end, step, extent: against[0].int() as i64 }
            }
            FaultKind::InvalidSegment => {
                let [segment, start, end] = [0, 1, 2].map(|position| values[position].int());
                Self::InvalidSegment {
                    at,
                    operation,
                    segment: segment as i64,
                    start,
                    end,
                    len: against[0].int() as i64,
                }
            }
            FaultKind::InvalidLength => {
                Self::InvalidLength { at, operation, index: values[0].int() as i64, length: values[1].int() }
            }
            FaultKind::Assertion(template) => Self::AssertionFailed { at, message: template.render(&values) },
        }
    }
}
