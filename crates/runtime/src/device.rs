//! A driver with its pool, and the memory that it hands out.

use crate::driver::{Block, Driver, Module};
use crate::{Error, Statistics, pool::Pool};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use warpfold_ir::ScalarType;
use warpfold_ir::kernel::Kernel;

pub(crate) struct Device {
    // These two come first, so that they are dropped while the driver is still open.
    pub pool: Mutex<Pool>,
    /// The kernel that merges failure records.
    pub inherit: OnceLock<Arc<dyn Module>>,
    pub driver: Box<dyn Driver>,
    pub launches: AtomicU64,
}

/// An array on a device. It returns to the pool when dropped.
pub(crate) struct Memory {
    /// Absent only while it is being dropped.
    block: Option<Block>,
    pub device: Arc<Device>,
    pub element: ScalarType,
    pub len: usize,
    /// The bytes that it took from the pool, which it keeps if it is shortened.
    taken: usize,
}

impl Device {
    pub fn new(driver: Box<dyn Driver>) -> Arc<Self> {
        let pool = Mutex::new(Pool::new(driver.reuses_memory()));
        Arc::new(Self { pool, inherit: OnceLock::new(), driver, launches: AtomicU64::new(0) })
    }

    pub fn allocate(self: &Arc<Self>, element: ScalarType, len: usize) -> Result<Arc<Memory>, Error> {
        let taken = len.saturating_mul(element.size());
        let block = self.pool.lock().take(taken, |bytes| self.driver.allocate(bytes))?;
        Ok(Arc::new(Memory { block: Some(block), device: self.clone(), element, len, taken }))
    }

    /// `None` if there is no room, or if it would leave too little for everything else.
    pub fn try_allocate(self: &Arc<Self>, element: ScalarType, len: usize) -> Result<Option<Arc<Memory>>, Error> {
        if len.saturating_mul(element.size()) > self.driver.capacity() / 4 {
            return Ok(None);
        }
        match self.allocate(element, len) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn zeros(self: &Arc<Self>, element: ScalarType, len: usize) -> Result<Arc<Memory>, Error> {
        let memory = self.allocate(element, len)?;
        self.driver.zero(memory.block(), memory.bytes())?;
        Ok(memory)
    }

    pub fn upload(self: &Arc<Self>, element: ScalarType, bytes: &[u8]) -> Result<Arc<Memory>, Error> {
        let memory = self.allocate(element, bytes.len() / element.size())?;
        self.driver.write(memory.block(), &bytes[..memory.bytes()])?;
        Ok(memory)
    }

    /// The module in `slot`, which is built from `kernel` the first time.
    pub fn module<'m>(&self, slot: &'m OnceLock<Arc<dyn Module>>, kernel: &Kernel) -> Result<&'m dyn Module, Error> {
        if slot.get().is_none() {
            // The driver builds each text once, so threads that race here get the same module.
            _ = slot.set(self.driver.load(kernel)?);
        }
        Ok(&**slot.get().expect("it was just set"))
    }

    pub fn statistics(&self) -> Statistics {
        let (pool, (compilations, cache_hits)) = (self.pool.lock(), self.driver.builds());
        let (live_bytes, peak_bytes) = (pool.live as u64, pool.peak as u64);
        Statistics { launches: self.launches.load(Relaxed), compilations, cache_hits, live_bytes, peak_bytes }
    }
}

impl Memory {
    pub fn block(&self) -> &Block {
        self.block.as_ref().expect("it is not being dropped")
    }

    pub fn bytes(&self) -> usize {
        self.len * self.element.size()
    }

    /// Waits for the elements from `position` on that fill `into`.
    pub fn read(&self, position: usize, into: &mut [u8]) -> Result<(), Error> {
        let offset = position * self.element.size();
        assert!(offset + into.len() <= self.bytes(), "a read lies inside its array");
        self.device.driver.read(self.block(), offset, into)
    }

    pub fn duplicate(&self) -> Result<Arc<Self>, Error> {
        let copy = self.device.allocate(self.element, self.len)?;
        self.device.driver.copy(copy.block(), self.block(), self.bytes())?;
        Ok(copy)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.device.pool.lock().give_back(block, self.taken);
        }
    }
}
