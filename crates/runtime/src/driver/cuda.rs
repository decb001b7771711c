//! Runs kernels on an NVIDIA GPU, in one stream of its primary context.

#![allow(unsafe_code, reason = "it calls the CUDA driver")]

use super::{Block, Driver, Machine, Module, Operand, downcast, nvrtc::Nvrtc};
use crate::{Error, cache::Cache};
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute as FunctionAttribute};
use cudarc::driver::{CudaContext, CudaStream};
use std::ffi::{CString, c_void};
use std::{path::Path, sync::Arc};
use warpfold_ir::kernel::Kernel;
use warpfold_kernel::cuda;
use warpfold_plan::COUNTERS;
use warpfold_plan::occupancy::{self, Fit, Limits, Usage};

/// Kernels need the independent thread scheduling and the memory model that came with Volta.
const OLDEST_ARCHITECTURE: u32 = 70;

pub(crate) struct Cuda {
    name: String,
    limits: Limits,
    capacity: usize,
    queue: Arc<Queue>,
    nvrtc: Nvrtc,
    cache: Cache,
}

/// A stream, with the counters that its kernels share.
struct Queue {
    counters: Allocation,
    stream: Arc<CudaStream>,
}

struct Allocation {
    address: sys::CUdeviceptr,
    bytes: usize,
    stream: Arc<CudaStream>,
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(format!("{error:?}"))
    }
}

/// Makes the stream's context current on this thread, as every call to the driver needs.
fn enter(stream: &CudaStream) -> Result<sys::CUstream, DriverError> {
    stream.context().bind_to_thread().map(|()| stream.cu_stream())
}

impl Allocation {
    fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self, DriverError> {
        enter(stream)?;
        // SAFETY: the context is current, and kernels write memory before anything reads it.
        Ok(Self { address: unsafe { result::malloc_sync(bytes) }?, bytes, stream: stream.clone() })
    }

    /// The address of `len` bytes from `offset`, which must lie in the allocation.
    fn span(&self, offset: usize, len: usize) -> sys::CUdeviceptr {
        assert!(offset <= self.bytes && len <= self.bytes - offset, "an access lies inside its block");
        self.address + offset as u64
    }

    fn zero(&self, bytes: usize) -> Result<(), DriverError> {
        // SAFETY: `span` checks the range.
        unsafe { result::memset_d8_async(self.span(0, bytes), 0, bytes, enter(&self.stream)?) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the stream has finished with the memory.
        _ = self.stream.synchronize().and_then(|()| unsafe { result::free_sync(self.address) });
    }
}

impl Cuda {
    pub fn open(ordinal: usize, cache: Option<&Path>) -> Result<Self, Error> {
        // SAFETY: it loads NVIDIA's library, whose initialisers are sound to run.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoGpu("libcuda was not found; install NVIDIA's driver (nvidia.com/drivers)".into()));
        }
        let no_start =
            |error| Error::NoGpu(format!("NVIDIA's driver did not start ({error:?}); see what `nvidia-smi` says"));
        let count = CudaContext::device_count().map_err(no_start)? as usize;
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
        let nvrtc = Nvrtc::find(architecture)?;
        let stream = context.new_stream()?;
        let counters = Allocation::new(&stream, COUNTERS * size_of::<u32>())?;
        counters.zero(counters.bytes)?;
        Ok(Self {
            name: format!("cuda:{ordinal} ({name})"),
            limits: limits(&context, major)?,
            capacity: context.total_mem()?,
            queue: Arc::new(Queue { counters, stream }),
            cache: Cache::new(cache, nvrtc.identity().as_bytes()),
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

fn span(block: &Block, offset: usize, len: usize) -> sys::CUdeviceptr {
    downcast::<Allocation>(block).span(offset, len)
}

impl Driver for Cuda {
    fn name(&self) -> &str {
        &self.name
    }

    fn machine(&self) -> Machine {
        Machine::Gpu(self.limits)
    }

    fn is_synchronous(&self) -> bool {
        false
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Block>, Error> {
        match Allocation::new(&self.queue.stream, bytes) {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            other => Ok(Some(Box::new(other?))),
        }
    }

    fn zero(&self, block: &Block, bytes: usize) -> Result<(), Error> {
        Ok(downcast::<Allocation>(block).zero(bytes)?)
    }

    fn copy(&self, to: &Block, from: &Block, bytes: usize) -> Result<(), Error> {
        // SAFETY: `span` checks the ranges.
        Ok(unsafe {
            result::memcpy_dtod_async(span(to, 0, bytes), span(from, 0, bytes), bytes, enter(&self.queue.stream)?)
        }?)
    }

    fn write(&self, to: &Block, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: `span` checks the range. The caller's memory may be pinned, so the wait keeps it borrowed until read.
        unsafe { result::memcpy_htod_async(span(to, 0, bytes.len()), bytes, enter(&self.queue.stream)?) }?;
        self.synchronize()
    }

    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        let address = span(from, offset, into.len());
        // SAFETY: `span` checks the range, and `into` stays borrowed until the copy has finished.
        unsafe { result::memcpy_dtoh_async(into, address, enter(&self.queue.stream)?) }?;
        self.synchronize()
    }

    fn synchronize(&self) -> Result<(), Error> {
        Ok(self.queue.stream.synchronize()?)
    }

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error> {
        let text = cuda::print(kernel);
        self.cache.module(
            &text,
            || self.nvrtc.compile(&text),
            |cubin| Ok(Arc::new(Function::load(self, cubin, &kernel.name)?)),
        )
    }

    fn builds(&self) -> (u64, u64) {
        self.cache.builds()
    }
}

struct Function {
    module: sys::CUmodule,
    function: sys::CUfunction,
    usage: Usage,
    limits: Limits,
    queue: Arc<Queue>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Function {}
// SAFETY: as for `Send`; nothing changes a function once it is loaded.
unsafe impl Sync for Function {}

impl Function {
    fn load(cuda: &Cuda, cubin: &[u8], name: &str) -> Result<Self, DriverError> {
        enter(&cuda.queue.stream)?;
        // SAFETY: the image is a whole cubin from NVRTC, and the handles come from the module that is loaded here.
        unsafe {
            let module = result::module::load_data(cubin.as_ptr().cast())?;
            let function = result::module::get_function(module, CString::new(name).expect("it is an identifier"))?;
            let get = |attribute| result::function::get_function_attribute(function, attribute);
            let usage = Usage {
                registers_per_thread: get(FunctionAttribute::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
                static_shared_bytes: get(FunctionAttribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as u64,
            };
            // Raised once, before anything can launch it, so that threads never race to set it.
            let most = (cuda.limits.shared_bytes_per_block - usage.static_shared_bytes) as i32;
            result::function::set_function_attribute(
                function,
                FunctionAttribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                most,
            )?;
            tracing::debug!(name, ?usage, "loaded a kernel");
            Ok(Self { module, function, usage, limits: cuda.limits, queue: cuda.queue.clone() })
        }
    }
}

impl Module for Function {
    fn fit(&self, sizes: &[u32], shared_bytes: &dyn Fn(u32) -> u64) -> Option<Fit> {
        occupancy::choose(&self.limits, self.usage, sizes, shared_bytes)
    }

    fn launch(&self, grid: u32, block: u32, shared_bytes: u64, operands: &[Operand]) -> Result<(), Error> {
        let word = |operand: &Operand| match *operand {
            Operand::Scalar(value) => value.bits(),
            Operand::Memory(block) => span(block, 0, 0),
            Operand::Counters => self.queue.counters.address,
        };
        // A narrower parameter is read from the low bytes of its word.
        let mut words: Vec<u64> = operands.iter().map(word).collect();
        let mut pointers: Vec<*mut c_void> = words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        let stream = enter(&self.queue.stream)?;
        // SAFETY: the plan gives the kernel the arguments that it was built for, and memory is freed only after a wait.
        Ok(unsafe {
            result::launch_kernel(
                self.function,
                (grid, 1, 1),
                (block, 1, 1),
                shared_bytes as u32,
                stream,
                &mut pointers,
            )
        }?)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the stream has finished with the code.
        _ = self.queue.stream.synchronize().and_then(|()| unsafe { result::module::unload(self.module) });
    }
}
