//! Opening a device, and what it does for the host.

use super::{Call, Results, eval::Recent, warn};
use crate::backend::{Backend, Kind, Settings};
use crate::trace::Site;
use crate::{Argument, Buffer, Config, DeviceKind, Element, Error, Function, IntoProgram, Tensor};
use std::{env, fmt, sync::Arc};
use warpfold_runtime::{Engine, find_gpu, gpu_after};

/// Something that runs programs: a GPU, the CPU, the interpreter or the simulator.
///
/// Clones are the same device. One that is opened again is another, with buffers of its own.
///
/// ```
/// # use warpfold::prelude::*;
/// let device = Device::auto()?;
/// let dot = device.compile(|xs: Vector<f32>, ys: Vector<f32>| (xs * ys).sum())?;
/// let xs = device.upload(&[1.0, 2.0, 3.0])?;
/// assert_eq!(dot.run(&xs, &xs)?, 14.0);
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    pub recent: Recent,
    pub backend: Backend,
}

/// What a device has done since it was opened. The interpreter counts nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Kernels launched.
    pub launches: u64,
    /// Kernels that a compiler built.
    pub compilations: u64,
    /// Kernels that came from the disk cache.
    pub cache_hits: u64,
    /// Bytes of device memory in use now. A slice that the CPU reads where it lies is not counted.
    pub live_bytes: u64,
    /// The most bytes in use at once, since the device was opened or [`Device::reset_peak`] was called.
    pub peak_bytes: u64,
    /// Bytes that are kept for reuse, pinned staging memory included, until [`Device::clear_caches`].
    pub pooled_bytes: u64,
    /// A GPU's streams that have had any work.
    #[doc(hidden)]
    pub streams: u64,
    /// Runs of kernels that were submitted as one graph.
    #[doc(hidden)]
    pub replays: u64,
}

impl Device {
    /// The [`DeviceKind`] that the variable `WARPFOLD_DEVICE` names, or else the first GPU, or else the CPU.
    ///
    /// If there is a GPU but no NVRTC to compile for it, this warns on standard error and takes the CPU.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::auto()?.eval(&[1, 2, 3], |xs| xs.sum())?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn auto() -> Result<Self, Error> {
        Self::open(&Config::default())
    }

    /// The NVIDIA GPU with this number, counting from 0. It needs the driver and NVRTC.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::cuda(1).or_else(|_| Device::cpu())?; // the second GPU, if there is one
    /// assert_eq!(device.eval(&[1, 2, 3], |xs| xs.sum())?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn cuda(ordinal: usize) -> Result<Self, Error> {
        Self::open(&Config::new(DeviceKind::Cuda(ordinal)))
    }

    /// Every core of this machine, with its vector instructions. It needs a C compiler.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::cpu()?.eval(&[1, 2, 3], |xs| xs.sum())?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn cpu() -> Result<Self, Error> {
        Self::open(&Config::new(DeviceKind::Cpu))
    }

    /// The reference, which defines what programs mean. It fuses nothing, needs nothing, and is slow.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::interpreter()?.eval(&[1, 2, 3], |xs| xs.sum())?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn interpreter() -> Result<Self, Error> {
        Self::open(&Config::new(DeviceKind::Interpreter))
    }

    /// Runs the GPU's kernels on the host, lane by lane, and reports races and stray accesses. It is for tests.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::simulator()?.eval(&[1, 2, 3], |xs| xs.sum())?, 6);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn simulator() -> Result<Self, Error> {
        Self::open(&Config::new(DeviceKind::Simulator))
    }

    /// The device that `config` describes.
    ///
    /// ```
    /// use warpfold::{Config, Device};
    ///
    /// let device = Device::open(&Config::new("cpu".parse()?).no_cache())?;
    /// assert_eq!(device.eval(&[1, 2, 3], |xs| xs.sum())?, 6);
    /// assert_eq!(device.statistics().cache_hits, 0);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn open(config: &Config) -> Result<Self, Error> {
        Self::open_for_rank(config, 0)
    }

    /// The ranks of one machine take its GPUs in turn, from the one that `config` names.
    pub(crate) fn open_for_rank(config: &Config, local_rank: usize) -> Result<Self, Error> {
        let settings = config.settings()?;
        let kind = match &config.gpu {
            Some(part) => DeviceKind::Cuda(find_gpu(part, local_rank).map_err(Error::from_runtime)?),
            None if config.kind == DeviceKind::Auto => kind_from_environment()?,
            None => config.kind,
        };
        let backend = match kind {
            DeviceKind::Auto => open_fastest(gpu_after(0, local_rank), settings),
            DeviceKind::Cuda(ordinal) if config.gpu.is_some() => Backend::open(Kind::Cuda(ordinal), settings),
            DeviceKind::Cuda(first) => Backend::open(Kind::Cuda(gpu_after(first, local_rank)), settings),
            DeviceKind::Cpu => Backend::open(Kind::Cpu, settings),
            DeviceKind::Interpreter => Backend::open(Kind::Interpreter, settings),
            DeviceKind::Simulator => Backend::open(Kind::Simulator, settings),
        };
        let backend = backend.map_err(Error::from_runtime)?;
        settings.check_folders(backend.kind)?;
        if matches!(backend.kind, Kind::Cpu | Kind::Cuda(_)) {
            settings.options.cache.as_deref().and_then(warpfold_runtime::distrust_cache).into_iter().for_each(warn);
        }
        Ok(Self { shared: Arc::new(Shared { recent: Recent::default(), backend }) })
    }

    /// What the device is, for people to read.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// assert_eq!(Device::interpreter()?.name(), "interpreter");
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn name(&self) -> &str {
        self.engine().name()
    }

    /// Compiles a [`Program`](crate::Program), or a closure, which is traced first.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// fn negate(xs: Vector<i32>) -> Vector<i32> {
    ///     -xs
    /// }
    /// assert_eq!(Device::auto()?.compile(negate)?.run(&[1, -2])?.to_vec()?, [-1, 2]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn compile<S>(&self, program: impl IntoProgram<S>) -> Result<Function<S>, Error> {
        let program = IntoProgram::into_program(program, "compile")?;
        let executable = self.shared.backend.compile(&program.trace).map_err(Error::from_runtime)?;
        Ok(Function::new(self.clone(), executable, program))
    }

    /// Copies an array to the device, so that many calls can use it. It takes whatever a tensor parameter does.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let matrix = Device::auto()?.upload((&[1, 2, 3, 4, 5, 6], [2, 3]))?;
    /// assert_eq!((matrix.shape(), matrix.len()), ([2, 3], 6));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn upload<T: Element, const D: usize>(&self, data: impl Argument<Tensor<T, D>>) -> Result<Buffer<T, D>, Error> {
        Ok(Results::new(self, Call::flatten(Site::here("upload"), self, data)?).buffer())
    }

    /// Waits until the device has finished every call so far. A failed check is reported by the call's own buffers.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::auto()?;
    /// let doubled = device.eval(&[1, 2], |xs| xs * 2)?;
    /// device.synchronize()?; // a timer would stop here
    /// assert_eq!(doubled.to_vec()?, [2, 4]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn synchronize(&self) -> Result<(), Error> {
        self.engine().synchronize().map_err(Error::from_runtime)
    }

    /// What the device has done so far.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::cpu()?;
    /// device.eval(&[1, 2], |xs| (xs * 2 + 1).reverse())?;
    /// assert_eq!(device.statistics().launches, 1);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn statistics(&self) -> Statistics {
        let warpfold_runtime::Statistics {
            launches,
            compilations,
            cache_hits,
            live_bytes,
            peak_bytes,
            pooled_bytes,
            streams,
            replays,
        } = self.engine().statistics();
        Statistics { launches, compilations, cache_hits, live_bytes, peak_bytes, pooled_bytes, streams, replays }
    }

    /// Lowers [`Statistics::peak_bytes`] to what is in use now.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::cpu()?;
    /// drop(device.upload(&[0u8; 4096])?);
    /// assert!(device.statistics().peak_bytes >= 4096);
    /// device.reset_peak();
    /// assert_eq!(device.statistics().peak_bytes, 0);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn reset_peak(&self) {
        self.engine().reset_peak();
    }

    /// Waits until the device is idle, and gives back all the memory that it keeps for reuse, with what
    /// [`eval`](Self::eval) keeps compiled. Buffers, functions and the cache folder stay as they are.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let device = Device::cpu()?;
    /// drop(device.upload(&[0u8; 4096])?);
    /// assert_eq!(device.statistics().pooled_bytes, 4096);
    /// device.clear_caches()?;
    /// assert_eq!(device.statistics().pooled_bytes, 0);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    pub fn clear_caches(&self) -> Result<(), Error> {
        self.shared.recent.clear();
        self.engine().empty_pools().map_err(Error::from_runtime)
    }

    pub(super) fn engine(&self) -> &Engine {
        self.shared.backend.engine()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

fn kind_from_environment() -> Result<DeviceKind, Error> {
    match env::var_os("WARPFOLD_DEVICE") {
        Some(name) if !name.is_empty() => name.to_string_lossy().parse(),
        _ => Ok(DeviceKind::Auto),
    }
}

fn open_fastest(gpu: usize, settings: &Settings) -> Result<Backend, warpfold_runtime::Error> {
    match Backend::open(Kind::Cuda(gpu), settings) {
        Err(warpfold_runtime::Error::NoGpu(_)) => {}
        Err(missing @ warpfold_runtime::Error::NoNvrtc(_)) => {
            warn(format!("running on the CPU, although there is a GPU: {missing}"))
        }
        opened => return opened,
    }
    Backend::open(Kind::Cpu, settings)
}
