//! Closures, traced.

use super::signature::describe;
use crate::seal::Seal;
use crate::trace::Site;
use crate::{Error, Value};
use std::{fmt, marker::PhantomData, sync::Arc};
use warpfold_ir::graph::Graph;
use warpfold_ir::signature::{Entry, Signature};

/// A traced closure, which belongs to no device. `S` is its signature, such as `fn(Vector<f32>) -> Val<f32>`.
///
/// It prints as the operations that were traced, before any is fused. That text is for people, and may change.
///
/// ```
/// # use warpfold::prelude::*;
/// let total = Program::trace(|xs: Vector<i32>| xs.sum())?;
/// for device in [Device::auto()?, Device::interpreter()?] {
///     assert_eq!(device.compile(&total)?.run(&[1, 2, 3])?, 6);
/// }
/// # Ok::<(), warpfold::Error>(())
/// ```
pub struct Program<S> {
    pub(crate) trace: Arc<Graph>,
    /// It describes the trace.
    pub(crate) signature: Arc<Signature>,
    types: PhantomData<S>,
}

impl<S> Program<S> {
    pub(super) fn new(trace: Arc<Graph>, signature: Arc<Signature>) -> Self {
        Self { trace, signature, types: PhantomData }
    }

    fn traced(trace: Graph, signature: Signature) -> Self {
        // Kernels trust the extents and the types, so a wrong `Element` implementation must stop here.
        assert!(signature.describes(&trace), "`{signature}` is not laid out as its staged form is");
        Self::new(trace.into(), signature.into())
    }

    pub(super) fn into_entry(self, name: &str) -> Entry {
        Entry { name: name.into(), signature: self.signature, trace: self.trace }
    }

    /// Calls `closure` once, with staged parameters, and records what it does with them.
    ///
    /// Whatever the closure captures from the host becomes a constant of the program.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert!(Program::trace(|m: Matrix<i32>| m.along(1).sum()).is_ok());
    /// assert!(Program::trace(|m: Matrix<i32>| m.along(2).sum()).is_err()); // found with no device
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn trace(closure: impl IntoProgram<S>) -> Result<Self, Error> {
        IntoProgram::into_program(closure, "trace")
    }
}

impl<S> Clone for Program<S> {
    fn clone(&self) -> Self {
        Self::new(self.trace.clone(), self.signature.clone())
    }
}

impl<S> fmt::Display for Program<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.trace, f)
    }
}

impl<S> fmt::Debug for Program<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program<{}>", std::any::type_name::<S>())
    }
}

/// A [`Program`], or a closure or function that takes up to 12 [`Value`]s and returns one. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be traced",
    note = "give each parameter a staged type, as in `|xs: Vector<f32>, k: Val<f32>|`, and return staged values",
    note = "`usize` and `String` are no elements, and a struct or an enum needs `#[derive(Clone, Copy, Element)]`"
)]
pub trait IntoProgram<S> {
    #[doc(hidden)]
    const SEAL: Seal;

    #[doc(hidden)]
    #[track_caller]
    fn into_program(source: Self, operation: &'static str) -> Result<Program<S>, Error>;
}

#[diagnostic::do_not_recommend]
impl<S> IntoProgram<S> for Program<S> {
    const SEAL: Seal = Seal;

    fn into_program(program: Self, _: &'static str) -> Result<Self, Error> {
        Ok(program)
    }
}

#[diagnostic::do_not_recommend]
impl<S> IntoProgram<S> for &Program<S> {
    const SEAL: Seal = Seal;

    fn into_program(program: Self, _: &'static str) -> Result<Program<S>, Error> {
        Ok(program.clone())
    }
}

macro_rules! closure_into_program {
    ($($V:ident $_other:ident $name:ident $_field:tt),*) => {
        impl<Closure, $($V: Value,)* R: Value> IntoProgram<fn($($V),*) -> R> for Closure
        where
            Closure: FnOnce($($V),*) -> R,
        {
            const SEAL: Seal = Seal;

            fn into_program(closure: Self, operation: &'static str) -> Result<Program<fn($($V),*) -> R>, Error> {
                let trace = Site::here(operation).trace(|($($name,)*): ($($V,)*)| closure($($name),*))?;
                Ok(Program::traced(trace, describe::<($($V,)*), R>()))
            }
        }
    };
}

for_each_tuple!(closure_into_program);
