//! An open device or the interpreter.

use crate::array::{Array, Contents};
use crate::device::Device;
use crate::driver::{Machine, Place, cpu::Cpu, cuda::Cuda, simulator::Simulator};
use crate::{Error, Options, memory::Memory, profile::Profile};
use std::{ops::Range, sync::Arc};
use warpfold_ir::{ArrayData, ScalarType};

#[derive(Clone)]
pub struct Engine {
    /// `None` for the interpreter.
    pub(crate) device: Option<Arc<Device>>,
}

/// What an engine has done since it was opened. The interpreter counts nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub launches: u64,
    /// Kernels that a compiler built.
    pub compilations: u64,
    /// Kernels that came from the disk cache.
    pub cache_hits: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    /// Kept for reuse, on the device and pinned.
    pub pooled_bytes: u64,
    /// Streams that have had any work.
    pub streams: u64,
    /// Runs of commands that were submitted as one graph.
    pub replays: u64,
}

impl Engine {
    pub fn interpreter() -> Self {
        Self { device: None }
    }

    pub fn cpu(options: &Options) -> Result<Self, Error> {
        Ok(Self { device: Some(Device::new(Box::new(Cpu::open(options)?), options)) })
    }

    pub fn cuda(ordinal: usize, options: &Options) -> Result<Self, Error> {
        Ok(Self { device: Some(Device::new(Box::new(Cuda::open(ordinal, options)?), options)) })
    }

    /// Given an `architecture`, it also has NVRTC compile each kernel for that.
    pub fn simulator(seed: u64, architecture: Option<u32>, options: &Options) -> Result<Self, Error> {
        Ok(Self { device: Some(Device::new(Box::new(Simulator::new(seed, architecture, options)?), options)) })
    }

    pub fn name(&self) -> &str {
        self.device.as_ref().map_or("interpreter", |device| device.driver.name())
    }

    /// What skeletons need to know of the device. The interpreter has none.
    pub fn machine(&self) -> Option<Machine> {
        self.device.as_ref().map(|device| device.driver.machine())
    }

    pub fn upload(&self, element: ScalarType, bytes: &[u8]) -> Result<Array, Error> {
        Ok(Array(match &self.device {
            Some(device) => {
                Contents::Device { memory: Arc::new(Memory::upload(device, element, bytes)?), failure: None }
            }
            None => Contents::Interpreter(ArrayData::from_bytes(element, bytes.to_vec())),
        }))
    }

    /// One array of these parts of its own arrays, end to end. It reports a failure of the calls that they came from.
    pub fn join(&self, element: ScalarType, parts: &[(Array, Range<usize>)]) -> Result<Array, Error> {
        let (mut bytes, mut memories) = (Vec::new(), Vec::new());
        for (array, part) in parts {
            assert!(self.owns(array) && array.element() == element, "the parts belong together");
            let part = part.start * element.size()..part.end * element.size();
            match &array.0 {
                Contents::Interpreter(data) => bytes.extend(&data.bytes()[part]),
                Contents::Device { memory, failure } => {
                    failure.iter().try_for_each(|record| record.settle())?;
                    memories.push((&**memory, part));
                }
            }
        }
        Ok(Array(match &self.device {
            Some(device) => {
                Contents::Device { memory: Arc::new(Memory::join(device, element, &memories)?), failure: None }
            }
            None => Contents::Interpreter(ArrayData::from_bytes(element, bytes)),
        }))
    }

    /// The bytes that its arrays may take in all.
    pub fn capacity(&self) -> usize {
        self.device.as_ref().map_or(usize::MAX, |device| device.capacity)
    }

    pub fn owns(&self, array: &Array) -> bool {
        match (&self.device, &array.0) {
            (Some(device), Contents::Device { memory, .. }) => Arc::ptr_eq(device, &memory.device),
            (None, Contents::Interpreter(_)) => true,
            _ => false,
        }
    }

    /// Waits until the device is idle.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.device.as_ref().map_or(Ok(()), |device| device.with_queue(|queue| queue.wait_for_all()))
    }

    pub fn statistics(&self) -> Statistics {
        self.device.as_ref().map(|device| device.statistics()).unwrap_or_default()
    }

    /// Lowers `peak_bytes` to what is live now.
    pub fn reset_peak(&self) {
        self.device.iter().for_each(|device| device.pool(Place::Device).lock().reset_peak());
    }

    /// Waits until the device is idle, and frees the memory that is kept for reuse.
    pub fn empty_pools(&self) -> Result<(), Error> {
        self.synchronize().map(|()| self.device.iter().for_each(|device| device.empty_pools()))
    }

    pub fn set_profiling(&self, is_on: bool) {
        self.device.iter().for_each(|device| device.profiler.switch(is_on));
    }

    /// Waits until the device is idle, and gives what has been profiled since the last time.
    pub fn take_profile(&self) -> Result<Profile, Error> {
        self.synchronize()?;
        self.device.as_ref().map_or(Ok(Profile::default()), |device| device.profiler.take(!device.is_synchronous))
    }
}
