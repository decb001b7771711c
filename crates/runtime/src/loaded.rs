//! A plan on a device, with the kernels and constants that calls have needed so far.

use crate::device::{Device, get_or_make};
use crate::driver::{Access, Machine, Module};
use crate::failure::{FaultTable, inherit_module};
use crate::{Error, memory::Memory};
use parking_lot::Mutex;
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{iter::from_fn, thread};
use warpfold_ir::kernel::{Kernel, Length};
use warpfold_ir::{Origin, Scalar};
use warpfold_kernel::foreign::Calls;
use warpfold_plan::Plan;
use warpfold_plan::occupancy::Fit;

pub(crate) struct Loaded {
    pub plan: Plan,
    kernels: Vec<OnceLock<Compiled>>,
    /// For each kernel, whether it has been asked for, and not just foreseen.
    is_needed: Vec<AtomicBool>,
    constants: Vec<OnceLock<Arc<Memory>>>,
    has_run: AtomicBool,
    /// Not if its steps could run side by side. Nor with a hand-placed kernel: the simulator may find fault with that,
    /// and a fault among held commands ends the use of the device.
    pub may_hold_back: bool,
    /// Whether it may, and the latest call was a few commands with no loop.
    pub is_short_chain: AtomicBool,
    pub faults: Arc<FaultTable>,
    pub device: Arc<Device>,
}

pub(crate) struct Compiled {
    pub module: Arc<dyn Module>,
    /// What it does with each parameter that is a buffer.
    pub accesses: Vec<Access>,
    /// Its block size, unless that depends on its arguments or, on the CPU, on the caller's pool of threads.
    pub fit: Option<Fit>,
}

impl Loaded {
    pub fn new(device: Arc<Device>, plan: Plan) -> Self {
        let kernels = plan.kernels.iter().map(|_| OnceLock::new()).collect();
        let is_needed = plan.kernels.iter().map(|_| false.into()).collect();
        let constants = plan.constants.iter().map(|_| OnceLock::new()).collect();
        Self {
            kernels,
            is_needed,
            constants,
            has_run: false.into(),
            may_hold_back: !plan.forks && !plan.efforts.iter().any(|effort| effort.is_placed),
            is_short_chain: false.into(),
            faults: FaultTable::new(plan.faults.clone()),
            plan,
            device,
        }
    }

    /// Does now what calls would do when they first needed it.
    pub fn prepare(&self) -> Result<(), Error> {
        (0..self.kernels.len()).into_par_iter().try_for_each(|number| self.kernel(number).map(drop))?;
        (0..self.constants.len()).try_for_each(|number| self.constant(number).map(drop))?;
        // On a synchronous device a call reports its own failure, so there is none to inherit.
        if self.device.is_synchronous { Ok(()) } else { inherit_module(&self.device).map(drop) }
    }

    /// Compiles side by side what the first call is going to need. A kernel that fails is left for the call to report.
    pub fn anticipate(&self, registers: &[Scalar]) {
        if self.has_run.load(Relaxed) || self.has_run.swap(true, Relaxed) {
            return;
        }
        let wanted = self.plan.forecast(registers);
        if wanted.len() < 2 {
            return;
        }
        let threads = wanted.len().min(thread::available_parallelism().map_or(1, usize::from));
        let wanted = Mutex::new(wanted);
        let next = || wanted.lock().pop_first();
        let work = || from_fn(next).for_each(|number| _ = self.build(number));
        // Not rayon's threads, which may all be waiting for this call.
        thread::scope(|scope| {
            (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
            work();
        });
    }

    /// The names of the kernels that have been needed so far.
    pub fn compiled(&self) -> impl Iterator<Item = &str> {
        let kernels = self.plan.kernels.iter().zip(&self.is_needed);
        kernels.filter(|(_, is_needed)| is_needed.load(Relaxed)).map(|(kernel, _)| kernel.name.as_str())
    }

    /// The text that is generated for a kernel.
    pub fn source(&self, number: usize) -> String {
        match self.device.driver.machine() {
            Machine::Gpu(_) => warpfold_kernel::cuda::print(&self.plan.kernels[number]),
            Machine::Cpu { .. } => warpfold_kernel::c::print(&self.plan.kernels[number]),
        }
    }

    pub fn kernel(&self, number: usize) -> Result<&Compiled, Error> {
        self.build(number).inspect(|_| self.is_needed[number].store(true, Relaxed))
    }

    fn build(&self, number: usize) -> Result<&Compiled, Error> {
        get_or_make(&self.kernels[number], || self.compile(&self.plan.kernels[number]))
    }

    fn compile(&self, kernel: &Kernel) -> Result<Compiled, Error> {
        let module = self.device.load(kernel).map_err(|error| self.blame(kernel, error))?;
        let access = |writes| if writes { Access::Write } else { Access::Read };
        let is_fixed =
            !self.device.is_synchronous && !kernel.shared.iter().any(|array| matches!(array.len, Length::Param(_)));
        let fit = || module.fit(&kernel.shape.sizes, &|threads| kernel.shared_bytes(threads, |_| 0));
        let fit = is_fixed.then(fit).flatten();
        Ok(Compiled { module, accesses: kernel.mutable_params().into_iter().map(access).collect(), fit })
    }

    /// Our own text compiles, so if a kernel has foreign source, that is at fault.
    fn blame(&self, kernel: &Kernel, error: Error) -> Error {
        let Error::Compiler(complaint) = &error else { return error };
        let calls = Calls::of([kernel], self.device.driver.machine().language());
        let Some((applied, source)) = calls.blame(complaint) else { return error };
        let origin = Origin { operation: source.name.clone(), at: applied.function().at.clone() };
        Error::Foreign { origin, reason: format!("did not compile: {complaint}") }
    }

    pub fn constant(&self, number: usize) -> Result<&Arc<Memory>, Error> {
        let data = &self.plan.constants[number];
        get_or_make(&self.constants[number], || {
            Memory::upload(&self.device, data.element(), data.bytes()).map(Arc::new)
        })
    }
}
