//! Runs kernels on an NVIDIA GPU, in streams of its primary context.

#![allow(unsafe_code, reason = "it calls the CUDA driver")]

mod allocation;
mod find;
mod function;
mod graph;
mod sharing;
mod staging;
mod stream;

pub use find::{find_gpu, gpu_after, gpu_names};

use super::{
    Block, Command, Driver, Event, Machine, Module, Place, Recording, STREAMS, Sharing, Stamp, Streams, nvrtc::Nvrtc,
};
use crate::{Error, Options, cache::Cache};
use allocation::Allocation;
use cudarc::driver::CudaContext;
use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use function::Function;
use graph::Graph;
use std::sync::Arc;
use stream::Stream;
use warpfold_ir::kernel::Kernel;
use warpfold_plan::occupancy::Limits;

/// The first version of the driver that has all the calls that update a graph.
const GRAPHS_SINCE: i32 = 12000;

/// Large enough to keep the bus busy where a call to the driver is slow, and small enough that several are pinned quickly.
const CHUNK_BYTES: usize = 8 << 20;

/// Kernels need the independent thread scheduling and the memory model that came with Volta.
const OLDEST_ARCHITECTURE: u32 = 70;

pub(crate) struct Cuda {
    name: String,
    limits: Limits,
    capacity: usize,
    context: Arc<CudaContext>,
    streams: Vec<Arc<Stream>>,
    has_graphs: bool,
    nvrtc: Nvrtc,
    cache: Cache,
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(format!("{error:?}"))
    }
}

impl Cuda {
    pub fn open(ordinal: usize, options: &Options) -> Result<Self, Error> {
        let count = find::count()?;
        if ordinal >= count {
            return Err(Error::NoGpu(format!("GPU {ordinal} was asked for, but there are {count}, numbered from 0")));
        }
        let context = CudaContext::new(ordinal)?;
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        let architecture = (10 * major + minor) as u32;
        if architecture < OLDEST_ARCHITECTURE {
            return Err(Error::NoGpu(format!(
                "{name} has compute capability {major}.{minor}, and 7.0 or later is needed"
            )));
        }
        let nvrtc = Nvrtc::find(architecture, options)?;
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
        Ok(Self {
            name: format!("cuda:{ordinal} ({name})"),
            limits: limits(&context, major)?,
            capacity: context.total_mem()?,
            streams: (0..STREAMS).map(|_| Stream::new(&context).map(Arc::new)).collect::<Result<_, _>>()?,
            has_graphs: version >= GRAPHS_SINCE,
            context,
            cache: Cache::new(options, nvrtc.identity().as_bytes()),
            nvrtc,
        })
    }
}

fn limits(context: &CudaContext, major: i32) -> Result<Limits, DriverError> {
    let get = |attribute| context.attribute(attribute).map(|value| value as u32);
    Ok(Limits {
        multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        blocks: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        registers: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        shared_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?.into(),
        shared_bytes_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.into(),
        reserved_shared_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?.into(),
        shared_unit: if major < 8 { 256 } else { 128 },
    })
}

impl Driver for Cuda {
    fn name(&self) -> &str {
        &self.name
    }

    fn machine(&self) -> Machine {
        Machine::Gpu(self.limits)
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Arc<Block>>, Error> {
        match Allocation::new(&self.context, bytes, place) {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            other => Ok(Some(Block::new(other?))),
        }
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn write(&self, to: &Block, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        to.downcast::<Allocation>().write(offset, bytes);
        Ok(())
    }

    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        from.downcast::<Allocation>().read(offset, into);
        Ok(())
    }

    fn submit(&self, stream: usize, command: &Command) -> Result<(), Error> {
        Ok(self.streams[stream].submit(command)?)
    }

    fn stamp(&self, stream: usize) -> Result<Box<dyn Stamp>, Error> {
        let event = self.context.new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))?;
        event.record(&self.streams[stream].handle)?;
        Ok(Box::new(event))
    }

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error> {
        self.nvrtc.module(&self.cache, kernel, |image| match Function::load(self, image, &kernel.name) {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::OutOfMemory { requested: image.len() as u64, in_use: 0 })
            }
            other => Ok(Arc::new(other?)),
        })
    }

    fn builds(&self) -> (u64, u64) {
        self.cache.builds()
    }
}

impl Streams for Cuda {
    fn record(&self, Event { stream, slot }: Event) -> Result<(), Error> {
        Ok(self.streams[stream].events[slot].record(&self.streams[stream].handle)?)
    }

    fn follow(&self, stream: usize, event: Event) -> Result<(), Error> {
        Ok(self.streams[stream].handle.wait(&self.streams[event.stream].events[event.slot])?)
    }

    fn wait_for_event(&self, Event { stream, slot }: Event) -> Result<(), Error> {
        Ok(self.streams[stream].events[slot].synchronize()?)
    }

    fn wait_for_stream(&self, stream: usize) -> Result<(), Error> {
        Ok(self.streams[stream].handle.synchronize()?)
    }

    fn is_idle(&self, stream: usize) -> Result<bool, Error> {
        Ok(self.streams[stream].is_idle()?)
    }

    fn capture(&self, stream: usize, commands: &[Command]) -> Option<Box<dyn Recording>> {
        if !self.has_graphs {
            return None;
        }
        // A graph takes memory, which may have run out. The commands can still go one by one.
        let graph = Graph::new(&self.streams[stream], commands);
        Some(Box::new(graph.inspect_err(|error| tracing::debug!(?error, "a graph could not be made")).ok()?))
    }

    fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES
    }
}
