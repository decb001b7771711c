//! Finds the tuning under which a program runs fastest on the user's data.

mod agreement;
mod bench;

use super::{Call, Untyped};
use crate::trace::Site;
use crate::{Argument, Device, Error, Function, IntoProgram, Tuning, Value};
use bench::Bench;
use std::{fmt, time::Duration};
use warpfold_ir::{interpret::Datum, signature::HostValue};
use warpfold_runtime::Array;

/// The arguments or the results of one call.
type Data = Vec<Datum<Array>>;

/// Searches the thresholds and sizes of one program on one device, from the tuning that the device was opened with.
///
/// It runs the program a few hundred times on each data set, and minimises the geometric mean of their times. It takes
/// a tuning only if that gives the results that the start does. The device should be otherwise idle.
///
/// ```
/// use warpfold::{Config, Tuner, prelude::*};
///
/// let sums = Program::trace(|m: Matrix<f32>| m.rows().sum())?;
/// let data = vec![1.0; 1 << 12];
/// let tuned = Tuner::new(&Device::auto()?, &sums)?
///     .data_set((&data, [1 << 8, 1 << 4]))?
///     .data_set((&data, [1 << 2, 1 << 10]))?
///     .progress(|progress| eprintln!("{progress}"))
///     .run()?;
/// let device = Device::open(&Config::default().tuned(&tuned.tuning))?; // or `tuned.tuning.save(path)`
/// assert_eq!(device.compile(sums)?.run((&data[..6], [2, 3]))?.to_vec()?, [3.0, 3.0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[must_use]
pub struct Tuner<'a, S> {
    function: Function<S>,
    data_sets: Vec<Data>,
    tolerance: f64,
    report: Box<dyn FnMut(&TunerProgress) + 'a>,
}

/// How far a [`Tuner`] has got. It prints as one line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TunerProgress {
    /// The tunings that have been run.
    pub tried: usize,
    /// Those that did something new, and so were timed.
    pub timed: usize,
    /// Those that were passed over because they failed, as for lack of memory.
    pub failed: usize,
    /// Those that were passed over because their results differed.
    pub disagreed: usize,
    /// How many times faster than the start the best that agrees is.
    pub speedup: f64,
}

/// What a [`Tuner`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The device's own tuning, with the changes that paid.
    pub tuning: Tuning,
    /// For each data set, the median time of a call at the start.
    pub before: Vec<Duration>,
    /// The same under [`tuning`](Self::tuning). Both are measured anew when the search has ended.
    pub after: Vec<Duration>,
    /// The counts of the whole search, and the speedup of `after` over `before`.
    pub progress: TunerProgress,
}

impl<'a, S> Tuner<'a, S> {
    /// Takes what [`Device::compile`] does.
    #[track_caller]
    pub fn new(device: &Device, program: impl IntoProgram<S>) -> Result<Self, Error> {
        Ok(Self {
            function: device.compile(program)?,
            data_sets: Vec::new(),
            tolerance: 1e-3,
            report: Box::new(|_| {}),
        })
    }

    /// Lets a float of a result differ by this share of its size plus its array's mean size. It is 0.001 unless set.
    ///
    /// A half may also differ in its last place. All else must be equal.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Calls `report` whenever the search has got further.
    pub fn progress(self, report: impl FnMut(&TunerProgress) + 'a) -> Self {
        Self { report: Box::new(report), ..self }
    }

    /// Searches. It is an error if there is no data set, or if the program fails on one.
    pub fn run(mut self) -> Result<Tuned, Error> {
        let refuse = |reason: &str| Err(Error::InvalidSetting { reason: reason.into() });
        if self.data_sets.is_empty() {
            return refuse("the tuner needs a data set");
        }
        if !(0.0..).contains(&self.tolerance) {
            return refuse("the tuner's tolerance must be 0 or more");
        }
        Bench::new(&self.function, &self.data_sets, self.tolerance, &mut *self.report)
            .and_then(Bench::tune)
            .map_err(Error::from_runtime)
    }

    #[track_caller]
    fn add<P: Value>(mut self, arguments: impl Argument<P>) -> Result<Self, Error> {
        self.data_sets.push(Call::flatten(Site::here("data_set"), &self.function.device, arguments)?);
        Ok(self)
    }
}

macro_rules! data_set {
    ($($V:ident $_other:ident $name:ident $_field:tt),*) => {
        impl<$($V: Value,)* R: Value> Tuner<'_, fn($($V),*) -> R> {
            /// Adds the arguments of one call, which stay on the device. [`Tuner`] has an example.
            #[track_caller]
            #[allow(clippy::too_many_arguments, reason = "as many as the user's closure has")]
            pub fn data_set(self, $($name: impl Argument<$V>),*) -> Result<Self, Error> {
                self.add::<($($V,)*)>(($($name,)*))
            }
        }
    };
}

for_each_tuple!(data_set);

#[doc(hidden)]
impl Tuner<'_, Untyped> {
    pub fn data_set(mut self, arguments: &[HostValue]) -> Result<Self, Error> {
        self.data_sets.push(self.function.upload(arguments)?.data);
        Ok(self)
    }
}

impl<S> fmt::Debug for Tuner<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tuner of {:?}, with {} data sets", self.function, self.data_sets.len())
    }
}

impl fmt::Display for TunerProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tried, timed, failed, disagreed, speedup } = self;
        write!(f, "{tried} tried, {timed} timed, {failed} failed, {disagreed} disagreed; {speedup:.2} times as fast")
    }
}
