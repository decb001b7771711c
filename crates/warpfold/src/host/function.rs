//! Compiled programs.

use super::{Call, Results, buffer::Loss};
use crate::trace::Site;
use crate::{Argument, Device, Error, Program, Value};
use std::{fmt, sync::Arc};
use warpfold_ir::interpret::Datum;
use warpfold_runtime::Executable;

/// A program compiled for one device, which runs at any size, from any thread.
///
/// `S` is its signature. Its `run` takes an [`Argument`] for each parameter, and gives plain values for scalar results
/// and [`Buffer`](crate::Buffer)s for tensors. When `run` returns it has finished with borrowed host data, but has
/// waited only for the scalars, so an error may instead come from reading a buffer.
///
/// ```
/// # use warpfold::prelude::*;
/// struct Scaler {
///     scale: Function<fn(Vector<f32>, Val<f32>) -> Vector<f32>>,
/// }
///
/// let scaler = Scaler { scale: Device::auto()?.compile(|xs: Vector<f32>, k: Val<f32>| xs * k)? };
/// assert_eq!(scaler.scale.run(&[1.0, 2.0], 3.0)?.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
///
/// # Stepping a state
///
/// If the result has the type of the first parameter, `update` replaces a state with its next value. The state's
/// buffers are given up as if they were passed by value, so their memory is reused unless they have clones.
///
/// ```
/// # use warpfold::prelude::*;
/// let device = Device::auto()?;
/// let record = device.compile(|(log, n): (Vector<f32>, Val<i64>), x: Val<f32>| (log.with(n, x), n + 1))?;
/// let mut state = (device.upload(&[0.0; 3])?, 0);
/// record.update(&mut state, 0.5)?;
/// record.update(&mut state, 2.0)?;
/// assert_eq!((state.0.to_vec()?, state.1), (vec![0.5, 2.0, 0.0], 2));
/// # Ok::<(), warpfold::Error>(())
/// ```
///
/// An argument that is refused, such as another device's buffer, leaves the state as it was. After any other error
/// the old elements are gone: the state keeps its scalars and shapes, and each of its buffers gives that error whenever
/// it is read or passed. As with `run`, a GPU may report the error only then, and by then the scalars have moved on. To
/// be able to go back, clone the state first.
pub struct Function<S> {
    pub(crate) device: Device,
    pub(crate) executable: Executable,
    pub(super) program: Program<S>,
}

impl<S> Function<S> {
    pub(super) fn new(device: Device, executable: Executable, program: Program<S>) -> Self {
        Self { device, executable, program }
    }

    /// The program that was compiled, which can be saved, or compiled for another device.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let total = Device::auto()?.compile(|xs: Vector<i32>| xs.sum())?;
    /// assert_eq!(Device::interpreter()?.compile(total.program())?.run(&[1, 2])?, 3);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn program(&self) -> &Program<S> {
        &self.program
    }

    /// Tells which lines became which kernel, and why each array that is stored has to be. The text is for people, and
    /// may change.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shares = Device::cpu()?.compile(|xs: Vector<f32>| xs / xs.sum())?;
    /// let steps = shares.explain();
    /// assert_eq!(steps.lines().filter(|line| line.starts_with("step")).count(), 2, "{steps}");
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn explain(&self) -> String {
        self.executable.explain()
    }

    /// The name of each kernel that calls have needed so far, which tells tests what versions have run.
    #[doc(hidden)]
    pub fn compiled_kernels(&self) -> Vec<&str> {
        self.executable.compiled_kernels()
    }

    /// Compiles now every kernel that any call could need, in parallel, so that no later call compiles.
    ///
    /// Otherwise a call compiles the versions that its sizes need, unless an earlier one has. This takes no
    /// shapes, since sizes that depend on the data, such as a filter's, pick versions too.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::auto()?;
    /// let total = device.compile(|xs: Vector<i32>| xs.sum())?;
    /// total.prepare()?;
    /// let compiled = device.statistics().compilations;
    /// assert_eq!((total.run(&[1, 2])?, device.statistics().compilations), (3, compiled));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn prepare(&self) -> Result<(), Error> {
        self.executable.prepare().map_err(Error::from_runtime)
    }

    #[track_caller]
    fn call<P: Value, R: Value>(&self, mut arguments: impl Argument<P>) -> Result<R::Output, Error> {
        let mut call = Call::new(Site::here("run"), &self.device);
        Argument::push_data(&mut arguments, &mut call)?;
        call.run::<R>(&self.executable)
    }

    #[track_caller]
    fn step<State, P: Value>(&self, state: &mut State::Output, mut others: impl Argument<P>) -> Result<(), Error>
    where
        State: Value<Output: Argument<State> + Clone>,
    {
        let mut call = Call::new(Site::here("update"), &self.device);
        let data = Call::flatten::<State>(call.site, &self.device, state.clone())?;
        let scalars: Vec<_> = data.iter().filter(|datum| matches!(datum, Datum::Scalar(_))).cloned().collect();
        data.into_iter().for_each(|datum| call.arguments.push(datum));
        Argument::push_data(&mut others, &mut call)?;
        let lost = |loss| State::take_output(&mut Results::lost(&self.device, scalars.clone(), loss));
        // The state lets go of its memory, so that the call can reuse it.
        *state = lost(Loss::Taken);
        let outcome = call.run::<State>(&self.executable).map(|next| *state = next);
        outcome.inspect_err(|error| *state = lost(Loss::Failed(Arc::new(error.clone()))))
    }
}

macro_rules! run {
    ($($V:ident $_other:ident $name:ident $_field:tt),*) => {
        impl<$($V: Value,)* R: Value> Function<fn($($V),*) -> R> {
            /// Runs the program on one [`Argument`] for each parameter. [`Function`] has an example.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn run(&self, $($name: impl Argument<$V>),*) -> Result<R::Output, Error> {
                self.call::<($($V,)*), R>(($($name,)*))
            }
        }
    };
}

for_each_tuple!(run);

macro_rules! update {
    () => {};
    ($State:ident $_first:ident $_name:ident $_place:tt $(, $V:ident $_other:ident $name:ident $_field:tt)*) => {
        impl<State: Value, $($V: Value),*> Function<fn(State, $($V),*) -> State>
        where
            State::Output: Argument<State> + Clone,
        {
            /// Runs a program whose result is the next value of its first parameter, and puts that in `state`. See
            /// [stepping a state](Function#stepping-a-state) for what an error leaves there.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn update(&self, state: &mut State::Output, $($name: impl Argument<$V>),*) -> Result<(), Error> {
                self.step::<State, ($($V,)*)>(state, ($($name,)*))
            }
        }
    };
}

for_each_tuple!(update);

impl<S> Clone for Function<S> {
    fn clone(&self) -> Self {
        Self::new(self.device.clone(), self.executable.clone(), self.program.clone())
    }
}

impl<S> fmt::Debug for Function<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function<{}> on {}", std::any::type_name::<S>(), self.device.name())
    }
}
