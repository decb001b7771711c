//! Memory on the GPU, or pinned memory of the host, which has the same address on both.

use super::staging::copy_past_cache;
use crate::driver::Place;
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::{CudaContext, sys};
use std::sync::Arc;

pub(super) struct Allocation {
    address: sys::CUdeviceptr,
    bytes: usize,
    place: Place,
    is_borrowed: bool,
    context: Arc<CudaContext>,
}

impl Allocation {
    pub fn new(context: &Arc<CudaContext>, bytes: usize, place: Place) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // SAFETY: the context is current, and memory is written before anything reads it.
        let address = unsafe {
            match place {
                Place::Device => result::malloc_sync(bytes)?,
                Place::Host => result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP)?.expose_provenance() as u64,
            }
        };
        Ok(Self { address, bytes, place, is_borrowed: false, context: context.clone() })
    }

    /// Memory on the GPU that something else frees.
    pub fn borrowed(context: &Arc<CudaContext>, address: sys::CUdeviceptr, bytes: usize) -> Self {
        Self { address, bytes, place: Place::Device, is_borrowed: true, context: context.clone() }
    }

    /// The address of `len` bytes from `offset`, which must lie in the allocation.
    pub fn span(&self, offset: usize, len: usize) -> sys::CUdeviceptr {
        assert!(offset <= self.bytes && len <= self.bytes - offset, "an access lies inside its block");
        self.address + offset as u64
    }

    fn on_host(&self, offset: usize, len: usize) -> *mut u8 {
        assert_eq!(self.place, Place::Host, "the host reaches only pinned memory");
        std::ptr::with_exposed_provenance_mut(self.span(offset, len) as usize)
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the range is checked, and nothing else is using it.
        let to = unsafe { std::slice::from_raw_parts_mut(self.on_host(offset, bytes.len()).cast(), bytes.len()) };
        copy_past_cache(to, bytes);
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: the range is checked, and whatever wrote the block has finished.
        unsafe { self.on_host(offset, into.len()).copy_to(into.as_mut_ptr(), into.len()) };
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.is_borrowed {
            return;
        }
        // SAFETY: this is the only owner, and every stream has finished with the memory.
        _ = self.context.synchronize().and_then(|()| unsafe {
            match self.place {
                Place::Device => result::free_sync(self.address),
                Place::Host => result::free_host(self.on_host(0, 0).cast()),
            }
        });
    }
}
