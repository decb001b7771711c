//! Runs a GPU's kernels on the simulator, posing as a small H100.

use super::{Block, Driver, Machine, Module, Operand, downcast, nvrtc::Nvrtc};
use crate::{Error, cache::Cache};
use parking_lot::Mutex;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpfold_ir::kernel::Kernel;
use warpfold_kernel::cuda;
use warpfold_kernel::simulate::{Argument, Memory, Report, Simulation};
use warpfold_plan::COUNTERS;
use warpfold_plan::occupancy::{self, Fit, Limits, Usage};

/// Few multiprocessors, so that small arrays already make resident grids loop.
const LIMITS: Limits = Limits { multiprocessors: 2, threads: 1024, ..Limits::H100 };

/// The largest array, in bytes. The simulator keeps several bytes of history for each.
const LARGEST: usize = 1 << 30;

type Cell = Mutex<Memory>;

pub(crate) struct Simulator {
    /// Each launch takes the next.
    seed: Arc<AtomicU64>,
    /// Compiles each kernel for a real GPU too, to show that its text is valid.
    witness: Option<(Cache, Nvrtc)>,
}

impl Simulator {
    pub fn new(seed: u64, architecture: Option<u32>, cache: Option<&Path>) -> Result<Self, Error> {
        let nvrtc = architecture.map(Nvrtc::find).transpose()?;
        let witness = nvrtc.map(|nvrtc| (Cache::new(cache, nvrtc.identity().as_bytes()), nvrtc));
        Ok(Self { seed: Arc::new(AtomicU64::new(seed)), witness })
    }
}

impl From<Report> for Error {
    fn from(report: Report) -> Self {
        Self::Simulator(report.to_string())
    }
}

impl Driver for Simulator {
    fn name(&self) -> &str {
        "simulator"
    }

    fn machine(&self) -> Machine {
        Machine::Gpu(LIMITS)
    }

    /// It is, but failures should take the path that they take on a GPU.
    fn is_synchronous(&self) -> bool {
        false
    }

    /// Exact, fresh memory lets no stray or early read go unseen.
    fn reuses_memory(&self) -> bool {
        false
    }

    fn capacity(&self) -> usize {
        LARGEST
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Block>, Error> {
        Ok((bytes <= LARGEST).then(|| Box::new(Cell::new(Memory::new(bytes))) as Block))
    }

    fn zero(&self, block: &Block, bytes: usize) -> Result<(), Error> {
        self.write(block, &vec![0; bytes])
    }

    fn copy(&self, to: &Block, from: &Block, _: usize) -> Result<(), Error> {
        let contents = downcast::<Cell>(from).lock().clone();
        *downcast::<Cell>(to).lock() = contents;
        Ok(())
    }

    fn write(&self, to: &Block, bytes: &[u8]) -> Result<(), Error> {
        downcast::<Cell>(to).lock().write(0, bytes);
        Ok(())
    }

    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        Ok(downcast::<Cell>(from).lock().read(offset, into)?)
    }

    fn synchronize(&self) -> Result<(), Error> {
        Ok(())
    }

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error> {
        let module = Arc::new(Simulated { simulation: Simulation::new(kernel), seed: self.seed.clone() });
        if let Some((cache, nvrtc)) = &self.witness {
            let text = cuda::print(kernel);
            cache.module(&text, || nvrtc.compile(&text), |_| Ok(module.clone()))?;
        }
        Ok(module)
    }

    fn builds(&self) -> (u64, u64) {
        self.witness.as_ref().map_or((0, 0), |(cache, _)| cache.builds())
    }
}

struct Simulated {
    simulation: Simulation,
    seed: Arc<AtomicU64>,
}

impl Module for Simulated {
    fn fit(&self, sizes: &[u32], shared_bytes: &dyn Fn(u32) -> u64) -> Option<Fit> {
        occupancy::choose(&LIMITS, Usage { registers_per_thread: 32, static_shared_bytes: 0 }, sizes, shared_bytes)
    }

    fn launch(&self, grid: u32, block: u32, _: u64, operands: &[Operand]) -> Result<(), Error> {
        let mut counted = [0; COUNTERS * size_of::<u32>()];
        let counters = Cell::new(Memory::new(counted.len()));
        counters.lock().write(0, &counted);
        let cell = |operand: &Operand| match *operand {
            Operand::Scalar(_) => None,
            Operand::Memory(block) => Some(std::ptr::from_ref(downcast::<Cell>(block))),
            Operand::Counters => Some(std::ptr::from_ref(&counters)),
        };
        // Locked in the order of their addresses, so that launches from several threads cannot deadlock.
        let blocks = operands.iter().filter_map(|operand| {
            if let Operand::Memory(block) = operand { Some(downcast::<Cell>(block)) } else { None }
        });
        let mut cells: Vec<&Cell> = blocks.chain([&counters]).collect();
        cells.sort_by_key(|&cell| std::ptr::from_ref(cell));
        cells.dedup_by_key(|cell| std::ptr::from_ref(*cell));
        let argument = |operand: &Operand| match operand {
            Operand::Scalar(value) => Argument::Scalar(*value),
            _ => Argument::Buffer(cells.partition_point(|&known| Some(std::ptr::from_ref(known)) < cell(operand))),
        };
        let arguments: Vec<_> = operands.iter().map(argument).collect();
        let mut guards: Vec<_> = cells.iter().map(|cell| cell.lock()).collect();
        let mut memories: Vec<_> = guards.iter_mut().map(|guard| &mut **guard).collect();
        self.simulation.run(grid, block, &arguments, &mut memories, self.seed.fetch_add(1, Relaxed))?;
        drop(guards);
        counters.lock().read(0, &mut counted)?;
        if counted.iter().any(|&byte| byte != 0) {
            return Err(Error::Simulator("a kernel did not leave its counters at zero".into()));
        }
        Ok(())
    }
}
