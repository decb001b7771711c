//! Where a device's time went.

mod report;

use crate::{Device, Error, Location};
use std::time::Duration;
use warpfold_runtime::profile::{self, Span, Total};

/// What a device did while it was [profiling](Device::start_profiling). It prints as a table.
#[derive(Clone, Debug)]
pub struct Profile {
    device: String,
    has_streams: bool,
    peak_bytes: u64,
    entries: Vec<ProfileEntry>,
    /// Their `total` is a position among the entries.
    spans: Vec<Span>,
}

/// All the runs of one kernel from the same lines, or all the copies of one kind.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileEntry {
    /// Whether it is a kernel, or which kind of copy.
    pub activity: Activity,
    /// The kernel's name, as [`Function::explain`](crate::Function::explain) gives it, or that of the activity.
    pub name: String,
    /// Each operation that was fused into the kernel, and where it was written.
    pub operations: Vec<(String, Location)>,
    /// How often it ran. A GPU's transfers count once for each chunk of pinned memory.
    pub runs: u64,
    /// The time of all its runs.
    pub total: Duration,
    /// What they read and wrote. For a kernel this is an estimate: each of its arrays counts once, and for no more
    /// elements than its indices could reach.
    pub bytes: u64,
}

/// What a [`ProfileEntry`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// A kernel, or a foreign function of arrays.
    Kernel,
    /// Copies from the host.
    Upload,
    /// Copies to the host.
    Download,
    /// Copies within the device, as of an array that is updated while something else holds it.
    Copy,
    /// Filling with zeros.
    Fill,
}

impl ProfileEntry {
    /// The time of one run, on average.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.runs.max(1) as f64)
    }

    /// Its bytes for each second that it ran.
    pub fn bandwidth(&self) -> f64 {
        if self.total.is_zero() { 0.0 } else { self.bytes as f64 / self.total.as_secs_f64() }
    }

    fn new(Total { subject, runs, micros, bytes }: Total) -> Self {
        let activity = match subject.activity {
            profile::Activity::Kernel => Activity::Kernel,
            profile::Activity::Upload => Activity::Upload,
            profile::Activity::Download => Activity::Download,
            profile::Activity::Copy => Activity::Copy,
            profile::Activity::Fill => Activity::Fill,
        };
        let operations = subject.origins.iter().map(|it| (it.operation.to_string(), Location(it.at.clone()))).collect();
        let total = Duration::from_secs_f64(micros.max(0.0) / 1e6);
        Self { activity, name: subject.name.to_string(), operations, runs, total, bytes }
    }
}

impl Profile {
    /// In the order in which they first ran.
    pub fn entries(&self) -> &[ProfileEntry] {
        &self.entries
    }

    /// [`Statistics::peak_bytes`](crate::Statistics::peak_bytes), when the profile was taken.
    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }
}

impl Device {
    /// Starts to time every kernel and copy, or resumes after [`pause_profiling`](Self::pause_profiling).
    ///
    /// A GPU times them with events, so no call waits for more than it would have. But a loop's kernels are launched
    /// one by one, and not as a graph. The interpreter records nothing.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::cpu()?;
    /// let xs = device.upload(&[1.0f32; 1000])?;
    /// device.start_profiling();
    /// xs.eval(|xs| xs * 2.0)?;
    /// device.pause_profiling();
    /// xs.eval(|xs| xs.sum())?;
    /// let profile = device.take_profile()?;
    /// let [map] = profile.entries() else { panic!("{profile}") };
    /// assert_eq!((map.runs, map.bytes), (1, 8000));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn start_profiling(&self) {
        self.engine().set_profiling(true);
    }

    /// Leaves what is submitted from now on out of the profile.
    pub fn pause_profiling(&self) {
        self.engine().set_profiling(false);
    }

    /// Waits until the device is idle, and gives what has been profiled since the last time. Profiling goes on.
    pub fn take_profile(&self) -> Result<Profile, Error> {
        let profile::Profile { totals, spans, has_streams } =
            self.engine().take_profile().map_err(Error::from_runtime)?;
        let (device, entries) = (self.name().into(), totals.into_iter().map(ProfileEntry::new).collect());
        Ok(Profile { device, has_streams, peak_bytes: self.statistics().peak_bytes, entries, spans })
    }
}
