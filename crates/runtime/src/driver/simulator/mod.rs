//! Runs a GPU's kernels on the simulator, posing as a small H100.
//!
//! A command runs as it is submitted, but fails unless streams and events order it with the others that use its blocks.

mod order;

use super::{
    Access, Action, Block, Command, Driver, Event, Machine, Module, Operand, Place, Recording, Streams, nvrtc::Nvrtc,
};
use crate::{Error, Folders, Options, cache::Cache};
use order::{History, Order};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpfold_ir::kernel::Kernel;
use warpfold_kernel::cuda;
use warpfold_kernel::simulate::{Argument, Memory, Report, ReportKind, Simulation};
use warpfold_plan::COUNTERS;
use warpfold_plan::occupancy::{self, Fit, Limits, Usage};

/// Few multiprocessors, so that small arrays already make resident grids loop.
const LIMITS: Limits = Limits { multiprocessors: 2, threads: 1024, ..Limits::H100 };

/// Its memory, and the largest array, in bytes. The simulator keeps several bytes of history for each.
const LARGEST: usize = 1 << 30;

/// Small, so that tests see transfers of several chunks.
const CHUNK_BYTES: usize = 16 << 10;

struct Cell {
    memory: Mutex<Memory>,
    history: Mutex<History>,
    bytes: usize,
    place: Place,
}

pub(crate) struct Simulator {
    machinery: Arc<Machinery>,
    /// Compiles each kernel for a real GPU too, to show that its text is valid.
    witness: Option<(Cache, Nvrtc)>,
    source: Folders,
}

impl Simulator {
    pub fn new(seed: u64, architecture: Option<u32>, options: &Options) -> Result<Self, Error> {
        let nvrtc = architecture.map(|it| Nvrtc::find(it, options)).transpose()?.map(Nvrtc::hasty);
        let witness = nvrtc.map(|nvrtc| (Cache::new(options, nvrtc.identity().as_bytes()), nvrtc));
        let machinery = Arc::new(Machinery { seed: AtomicU64::new(seed), order: Mutex::default() });
        Ok(Self { machinery, witness, source: options.source.clone() })
    }
}

struct Machinery {
    /// Each launch takes the next.
    seed: AtomicU64,
    order: Mutex<Order>,
}

impl Machinery {
    fn run(&self, stream: usize, command: &Command) -> Result<(), Error> {
        let module = match &command.action {
            Action::Launch { module, .. } => Some(module.downcast::<Simulated>()),
            Action::Zero { .. } | Action::Copy { .. } => None,
        };
        self.order.lock().start(stream);
        for (position, operand) in command.operands.iter().enumerate() {
            let Operand::Memory(block, access) = operand else { continue };
            let (cell, writes) =
                (block.downcast::<Cell>(), module.map_or(position == 0, |module| module.writes[position]));
            let actual = if *access == Access::Report {
                *access
            } else if writes {
                Access::Write
            } else {
                Access::Read
            };
            self.order.lock().access(Some(stream), &mut cell.history.lock(), actual)?;
            if *access == Access::Create {
                *cell.memory.lock() = Memory::new(cell.bytes);
            }
        }
        let memory = |position| command.block(position).downcast::<Cell>().memory.lock();
        match command.action {
            Action::Launch { ref module, grid, block, .. } => module.downcast::<Simulated>().launch(
                grid,
                block,
                &command.operands,
                self.seed.fetch_add(1, Relaxed),
            )?,
            Action::Zero { bytes } => memory(0).write(0, &vec![0; bytes]),
            Action::Copy { to, from, bytes } => {
                let mut contents = vec![0; bytes];
                memory(1).read(from, &mut contents)?;
                memory(0).write(to, &contents);
            }
        }
        Ok(())
    }

    fn on_host<'b>(&self, block: &'b Block, access: Access) -> Result<&'b Mutex<Memory>, Error> {
        let cell = block.downcast::<Cell>();
        assert_eq!(cell.place, Place::Host, "the host reaches only pinned memory");
        self.order.lock().access(None, &mut cell.history.lock(), access).map(|()| &cell.memory)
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

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }

    /// That lets no stray access go unseen.
    fn is_exact(&self) -> bool {
        true
    }

    fn capacity(&self) -> usize {
        LARGEST
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Arc<Block>>, Error> {
        let cell = || Cell { memory: Mutex::new(Memory::new(bytes)), history: Mutex::default(), bytes, place };
        Ok((bytes <= LARGEST).then(|| Block::new(cell())))
    }

    fn write(&self, to: &Block, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        self.machinery.on_host(to, Access::Write).map(|memory| memory.lock().write(offset, bytes))
    }

    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        Ok(self.machinery.on_host(from, Access::Read)?.lock().read(offset, into)?)
    }

    fn submit(&self, stream: usize, command: &Command) -> Result<(), Error> {
        self.machinery.run(stream, command)
    }

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error> {
        let module = Arc::new(Simulated { simulation: Simulation::new(kernel), writes: kernel.mutable_params() });
        if let Some((cache, nvrtc)) = &self.witness {
            nvrtc.module(cache, kernel, |_| Ok(module.clone()))?;
        } else if self.source.is_used() {
            self.source.build((&kernel.name, "cu"), &cuda::print(kernel), |_| Ok(()))?;
        }
        Ok(module)
    }

    fn builds(&self) -> (u64, u64) {
        self.witness.as_ref().map_or((0, 0), |(cache, _)| cache.builds())
    }
}

impl Streams for Simulator {
    fn record(&self, event: Event) -> Result<(), Error> {
        self.machinery.order.lock().record(event);
        Ok(())
    }

    fn follow(&self, stream: usize, event: Event) -> Result<(), Error> {
        self.machinery.order.lock().follow(Some(stream), event);
        Ok(())
    }

    fn wait_for_event(&self, event: Event) -> Result<(), Error> {
        self.machinery.order.lock().follow(None, event);
        Ok(())
    }

    fn wait_for_stream(&self, stream: usize) -> Result<(), Error> {
        self.machinery.order.lock().wait_for(stream);
        Ok(())
    }

    /// Nothing finishes unless it is waited for.
    fn is_idle(&self, _: usize) -> Result<bool, Error> {
        Ok(false)
    }

    fn capture(&self, stream: usize, _: &[Command]) -> Option<Box<dyn Recording>> {
        Some(Box::new(Replayer { machinery: self.machinery.clone(), stream }))
    }

    fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES
    }
}

struct Replayer {
    machinery: Arc<Machinery>,
    stream: usize,
}

impl Recording for Replayer {
    fn replay(&mut self, commands: &[Command]) -> Result<bool, Error> {
        commands.iter().try_for_each(|command| self.machinery.run(self.stream, command)).map(|()| true)
    }
}

struct Simulated {
    simulation: Simulation,
    writes: Vec<bool>,
}

impl Module for Simulated {
    fn fit(&self, sizes: &[u32], shared_bytes: &dyn Fn(u32) -> u64) -> Option<Fit> {
        occupancy::choose(&LIMITS, Usage { registers_per_thread: 32, static_shared_bytes: 0 }, sizes, shared_bytes)
    }
}

impl Simulated {
    fn launch(&self, grid: u32, block: u32, operands: &[Operand], seed: u64) -> Result<(), Error> {
        let mut counted = [0; COUNTERS * size_of::<u32>()];
        let counters = Mutex::new(Memory::new(counted.len()));
        counters.lock().write(0, &counted);
        let (mut cells, mut arguments) = (Vec::<&Mutex<Memory>>::new(), Vec::new());
        for operand in operands {
            let cell = match operand {
                Operand::Scalar(value) => {
                    arguments.push(Argument::Scalar(*value));
                    continue;
                }
                Operand::Memory(block, _) => &block.downcast::<Cell>().memory,
                Operand::Counters => &counters,
            };
            let known = cells.iter().position(|&known| std::ptr::eq(known, cell));
            arguments.push(Argument::Buffer(known.unwrap_or(cells.len())));
            cells.extend(known.is_none().then_some(cell));
        }
        let mut guards: Vec<_> = cells.iter().map(|cell| cell.lock()).collect();
        let mut memories: Vec<_> = guards.iter_mut().map(|guard| &mut **guard).collect();
        let outcome = self.simulation.run(grid, block, &arguments, &mut memories, seed);
        let has_failed = operands.iter().zip(&arguments).any(|pair| {
            let (Operand::Memory(_, Access::Report), &Argument::Buffer(record)) = pair else { return false };
            let mut word = [0; size_of::<u64>()];
            memories[record].read(0, &mut word).is_ok() && word != [0; _]
        });
        match outcome {
            Err(report) if !has_failed || report.kind != ReportKind::Unwritten => return Err(report.into()),
            // After a failed check a user kernel may leave elements unwritten, and nothing that reads them is shown.
            _ if has_failed => memories.iter_mut().for_each(|memory| memory.excuse()),
            _ => {}
        }
        drop(guards);
        counters.lock().read(0, &mut counted)?;
        if counted.iter().any(|&byte| byte != 0) {
            return Err(Error::Simulator("a kernel did not leave its counters at zero".into()));
        }
        Ok(())
    }
}
