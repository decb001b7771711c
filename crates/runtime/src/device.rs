//! A driver with its pools and its queue.

use crate::driver::{Action, Command, Driver, Module, Operand, Place};
use crate::queue::{Course, Queue, State};
use crate::{Error, Options, Statistics, memory::Memory, pool::Pool, profile::Profiler};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use warpfold_ir::kernel::Kernel;

pub(crate) struct Device {
    // These come first, so that they are dropped while the driver is still open.
    queue: Mutex<State>,
    pool: Mutex<Pool>,
    pinned: Mutex<Pool>,
    pub profiler: Profiler,
    /// The kernel that merges failure records.
    pub inherit: OnceLock<Arc<dyn Module>>,
    pub driver: Box<dyn Driver>,
    /// Whether a command has finished when it has been submitted.
    pub is_synchronous: bool,
    /// The bytes that its arrays may take in all.
    pub capacity: usize,
    pub launches: AtomicU64,
}

impl Device {
    pub fn new(driver: Box<dyn Driver>, options: &Options) -> Arc<Self> {
        let limit = options.memory_limit.unwrap_or(usize::MAX);
        let pool = || Pool::new(driver.is_exact(), driver.capacity());
        Arc::new(Self {
            queue: Mutex::default(),
            pool: Mutex::new(pool().limited_to(limit)),
            pinned: Mutex::new(pool().for_staging()),
            profiler: Profiler::new(options.logs_launches),
            capacity: driver.capacity().min(limit),
            inherit: OnceLock::new(),
            is_synchronous: driver.streams().is_none(),
            driver,
            launches: AtomicU64::new(0),
        })
    }

    pub fn pool(&self, place: Place) -> &Mutex<Pool> {
        if place == Place::Host && !self.is_synchronous { &self.pinned } else { &self.pool }
    }

    /// Holds the queue for `action`. A synchronous device has none, and needs nothing done.
    pub fn with_queue(&self, action: impl FnOnce(&mut Queue) -> Result<(), Error>) -> Result<(), Error> {
        Queue::lock(&self.queue, &*self.driver, &self.profiler)
            .map_or(Ok(()), |mut queue| queue.check().and_then(|()| action(&mut queue)))
    }

    /// Has the device run a command that should take about `ticks` microseconds.
    pub fn submit(
        &self,
        course: &mut Course,
        action: Action,
        operands: &[Operand<&Memory>],
        ticks: u64,
    ) -> Result<(), Error> {
        if !self.is_synchronous {
            return self.with_queue(|queue| queue.submit(course, action, operands, ticks));
        }
        let resolve = |operand: &Operand<&Memory>| match *operand {
            Operand::Scalar(value) => Operand::Scalar(value),
            Operand::Memory(memory, access) => Operand::Memory(memory.bound().clone(), access),
            Operand::Counters => Operand::Counters,
        };
        self.profiler.submit(
            &*self.driver,
            0,
            course,
            &Command { action, operands: operands.iter().map(resolve).collect() },
        )
    }

    /// A kernel's code takes device memory too, which the pool may be holding.
    pub fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error> {
        match self.driver.load(kernel) {
            Err(Error::OutOfMemory { .. }) => self.empty_pools(),
            other => return other,
        }
        self.driver.load(kernel).map_err(|mut error| {
            if let Error::OutOfMemory { in_use, .. } = &mut error {
                *in_use = self.pool.lock().live as u64;
            }
            error
        })
    }

    /// Frees the blocks that the pools are keeping, and the graphs.
    pub fn empty_pools(&self) {
        // If this fails, the queue tells its next user.
        _ = self.with_queue(|queue| queue.release());
        [&self.pool, &self.pinned].into_iter().for_each(|pool| pool.lock().empty());
    }

    pub fn statistics(&self) -> Statistics {
        let (streams, replays) =
            Queue::lock(&self.queue, &*self.driver, &self.profiler).map_or((0, 0), |queue| queue.statistics());
        let pinned_bytes = self.pinned.lock().free_bytes;
        let (pool, (compilations, cache_hits)) = (self.pool.lock(), self.driver.builds());
        let (launches, live_bytes, peak_bytes) = (self.launches.load(Relaxed), pool.live as u64, pool.peak as u64);
        let pooled_bytes = (pool.free_bytes + pinned_bytes) as u64;
        Statistics { launches, compilations, cache_hits, live_bytes, peak_bytes, pooled_bytes, streams, replays }
    }
}

impl Drop for Device {
    /// The log gets the commands that nothing has waited for. Freeing their memory would wait for them anyway.
    fn drop(&mut self) {
        if self.profiler.is_timing() {
            _ = self.with_queue(|queue| queue.wait_for_all());
        }
    }
}

/// What is in `slot`, which `make` fills the first time. If threads race, one's result is kept.
pub(crate) fn get_or_make<T>(slot: &OnceLock<T>, make: impl FnOnce() -> Result<T, Error>) -> Result<&T, Error> {
    match slot.get() {
        Some(made) => Ok(made),
        None => make().map(|made| slot.get_or_init(|| made)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{driver::simulator::Simulator, memory::Kind};
    use warpfold_ir::ScalarType;

    #[test]
    fn a_loop_learns_that_its_commands_failed_while_another_caller_submitted_them() {
        let options = Options::default();
        let device = Device::new(Box::new(Simulator::new(0, None, &options).unwrap()), &options);
        let [zeros, unwritten] =
            [Kind::Zeroed, Kind::Unwritten].map(|kind| Memory::new(&device, ScalarType::U8, 8, kind).unwrap());
        let mut course = Course::call(false);
        course.enter_loop();
        zeros.duplicate(&mut course).unwrap();
        device.with_queue(|queue| queue.end_step(&mut course)).unwrap();
        // The simulator will refuse the first of these, so the second never runs.
        let [_, copy] = [&unwritten, &zeros].map(|memory| memory.duplicate(&mut course).unwrap());
        let of_another = device.with_queue(|queue| queue.wait_for_all());
        for outcome in [of_another, device.with_queue(|queue| queue.stop_holding(&mut course)), copy.wait()] {
            assert!(matches!(outcome, Err(Error::Simulator(_))), "{outcome:?}");
        }
    }
}
