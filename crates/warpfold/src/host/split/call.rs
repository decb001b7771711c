//! One call of a split function.

use super::destination::{Outlet, Sealed};
use super::{AnyProgram, Compiled, Destination, SplitFunction, Streamed, error_of, tensors};
use crate::host::{Call, Results};
use crate::trace::Site;
use crate::{Argument, Device, Error, Value};
use std::{fmt, marker::PhantomData};
use warpfold_ir::{interpret::Datum, signature::ValueType};
use warpfold_stream::{Array, Options, Peers, Progress, Target};

/// A call of a [`SplitFunction`] that is being set up. Its `run` takes the arguments.
///
/// ```
/// # use warpfold::prelude::*;
/// let peaks = |xs: Vector<i32>| (xs.filter(|x| x.gt(0)).scan(|a, b| a.max(b)), xs.sum());
/// let peaks = Device::auto()?.compile_split(peaks, &[0])?;
/// let mut so_far = Vec::<i32>::new();
/// let (written, total) = peaks
///     .call()
///     .output(0, &mut so_far)
///     .progress(|progress| eprintln!("{} of {} rows", progress.rows_done, progress.rows))
///     .run(&[2, -7, 1, 5])?;
/// assert_eq!((so_far, written.len(), total), (vec![2, 2, 5], 3, 1));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[must_use]
pub struct SplitCall<'a, S> {
    pub(super) setup: Setup<'a>,
    types: PhantomData<S>,
}

pub(super) struct Setup<'a> {
    device: &'a Device,
    program: AnyProgram,
    compiled: &'a Compiled,
    /// Each with its number among the tensors, or else among all the parts of the result.
    pub outlets: Vec<(usize, Box<dyn Outlet + 'a>)>,
    pub counts_scalars: bool,
    pub report: Option<Box<dyn FnMut(Progress) + 'a>>,
    pub peers: Option<&'a dyn Peers>,
    pub chunk_rows: Option<usize>,
    #[cfg(feature = "mpi")]
    world: Option<&'a crate::mpi::World>,
}

/// How far a [`SplitCall`] has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SplitProgress {
    /// The passes over large arrays that it has finished before this one.
    pub pass: usize,
    /// How many there will be, unless a loop or a branch decides that.
    pub passes: Option<usize>,
    /// The rows of this pass that it has computed.
    pub rows_done: usize,
    /// The rows of this pass.
    pub rows: usize,
}

impl<S> SplitFunction<S> {
    /// Starts a call that can have destinations for its results, and report its progress. [`SplitCall`] has an example.
    pub fn call(&self) -> SplitCall<'_, S> {
        let (device, program, compiled) = (&self.device, self.program.untyped(), &*self.compiled);
        let (outlets, counts_scalars, report, peers, chunk_rows) = Default::default();
        let setup = Setup {
            device,
            program,
            compiled,
            outlets,
            counts_scalars,
            report,
            peers,
            chunk_rows,
            #[cfg(feature = "mpi")]
            world: None,
        };
        SplitCall { setup, types: PhantomData }
    }
}

impl<'a, S> SplitCall<'a, S> {
    /// Writes one tensor of the result to `destination`, a chunk at a time. `tensor` counts from 0, and counts only the
    /// result's tensors. Its [`Buffer`](crate::Buffer) then has the shape, but no elements to read.
    ///
    /// A tensor with no destination is put together on the device, which takes twice its size there.
    #[track_caller]
    pub fn output(mut self, tensor: usize, destination: impl Destination<'a>) -> Self {
        self.setup.outlets.push((tensor, Sealed::outlet(destination, self.setup.device, Site::here("output"))));
        self
    }

    /// Has the calling thread tell `report` when a pass starts, and after each chunk.
    pub fn progress(mut self, mut report: impl FnMut(&SplitProgress) + 'a) -> Self {
        self.setup.report = Some(Box::new(move |Progress { pass, passes, rows_done, rows }| {
            report(&SplitProgress { pass, passes, rows_done, rows })
        }));
        self
    }

    /// Runs on all the ranks of `world` as one program. It is [collective](crate::mpi#failures).
    ///
    /// A large argument is this rank's rows, or else an [`NpyFile`](crate::NpyFile), of which each rank reads its share.
    /// The others must be the same on every rank. A result is whole on every rank, unless it is as long as a large
    /// argument or is filtered from one: then it is this rank's rows, and can be given to the next call as it is.
    #[cfg(feature = "mpi")]
    pub fn on(mut self, world: &'a crate::mpi::World) -> Self {
        (self.setup.world, self.setup.peers) = (Some(world), Some(world.peers()));
        self
    }

    #[doc(hidden)]
    pub fn chunk_rows(mut self, rows: usize) -> Self {
        self.setup.chunk_rows = Some(rows);
        self
    }

    #[doc(hidden)]
    pub fn peers(mut self, peers: &'a dyn Peers) -> Self {
        self.setup.peers = Some(peers);
        self
    }

    fn finish<P: Value, R: Value>(self, site: Site, mut arguments: impl Argument<P>) -> Result<R::Output, Error> {
        let device = self.setup.device;
        let results = self.setup.run(site, |call| Argument::push_data(&mut arguments, call))?;
        let data = results.into_iter().map(|result| result.unwrap_or(Datum::Scalar(false.into())));
        Ok(R::take_output(&mut Results::new(device, data.collect())))
    }
}

impl<'a> Setup<'a> {
    /// Gives each result of the Graph, unless an outlet took it. `push` adds the arguments.
    pub fn run<'c>(
        mut self,
        site: Site,
        push: impl FnOnce(&mut Call<'c>) -> Result<(), Error>,
    ) -> Result<Vec<Option<Datum<Array>>>, Error>
    where
        'a: 'c,
    {
        #[cfg(feature = "mpi")]
        if let Some(world) = self.world.take() {
            return world.together(|_| Ok(self.run(site, push)?));
        }
        let share = self.peers.map(|peers| (peers.rank(), peers.count()));
        let program = self.compiled.program(self.device, &self.program, share.is_some_and(|share| share.1 > 1))?;
        let mut call = Call::new(site, self.device);
        call.streamed = Some(Box::new(Streamed { schedule: &program.schedule, share, sources: Vec::new() }));
        push(&mut call)?;
        self.run_on(program, call)
    }

    fn run_on(&mut self, program: &warpfold_stream::Program, call: Call) -> Result<Vec<Option<Datum<Array>>>, Error> {
        let Call { site, arguments, streamed, .. } = call;
        let sources = streamed.map(|streamed| streamed.sources).unwrap_or_default();
        let data = arguments.into_owned().map_err(Error::from_runtime)?;
        let mut arguments: Vec<_> = data.into_iter().map(warpfold_stream::Argument::Datum).collect();
        for (slots, source) in &sources {
            let fields = arguments[slots.clone()].iter_mut().enumerate();
            fields.for_each(|(field, argument)| *argument = warpfold_stream::Argument::Source(&**source, field));
        }

        let mut parts = tensors::parts(&self.program.signature.result, &mut 0);
        parts.retain(|part| self.counts_scalars || matches!(part.ty, ValueType::Tensor { .. }));
        let mut targets = Vec::<Target>::new();
        for (number, outlet) in &mut self.outlets {
            let fault = match parts.get(*number) {
                None => format!("the result has only {} tensors, counting from 0", parts.len()),
                Some(part) if part.slots.fields.is_empty() => "its elements hold no data".into(),
                Some(part) if targets.iter().any(|target| target.tensor == part.slots) => "it has one already".into(),
                Some(part) => {
                    outlet.open(&part.ty, self.peers)?;
                    targets.push(Target { tensor: part.slots.clone(), sink: &mut **outlet });
                    continue;
                }
            };
            let reason = format!("{}: tensor {number} cannot have a destination: {fault}", site.at);
            return Err(Error::InvalidArguments { reason });
        }

        let progress = self.report.as_mut().map(|report| &mut **report as _);
        let options = Options { peers: self.peers, chunk_rows: self.chunk_rows, progress };
        let results = program.run(arguments, targets, options).map_err(error_of)?;
        self.outlets.iter_mut().try_for_each(|(_, outlet)| outlet.commit(self.peers)).map(|()| results)
    }
}

macro_rules! run {
    ($($V:ident $_other:ident $name:ident $_field:tt),*) => {
        impl<$($V: Value,)* R: Value> SplitFunction<fn($($V),*) -> R> {
            /// Runs the program on one [`Argument`] for each parameter, and waits for it. [`SplitFunction`] has an
            /// example.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn run(&self, $($name: impl Argument<$V>),*) -> Result<R::Output, Error> {
                self.call().run($($name),*)
            }
        }

        impl<$($V: Value,)* R: Value> SplitCall<'_, fn($($V),*) -> R> {
            /// Runs the program on one [`Argument`] for each parameter, and waits for it. [`SplitCall`] has an example.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn run(self, $($name: impl Argument<$V>),*) -> Result<R::Output, Error> {
                self.finish::<($($V,)*), R>(Site::here("run"), ($($name,)*))
            }
        }
    };
}

for_each_tuple!(run);

impl<S> fmt::Debug for SplitCall<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SplitCall<{}> on {}", std::any::type_name::<S>(), self.setup.device.name())
    }
}
