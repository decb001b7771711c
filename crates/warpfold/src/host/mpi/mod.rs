//! Runs [split programs](crate::SplitFunction) on many GPUs and many machines, as one process for each device.
//!
//! Every process, or *rank*, runs the same code, and holds some consecutive rows of each large tensor: its *shard*.
//! Shards lie in the order of the ranks, and may have any lengths, 0 included. Start the ranks with `mpirun` or `srun`.
//! A process that is started alone is the only rank.
//!
//! ```no_run
//! use warpfold::{Config, NpyFile, mpi, prelude::*};
//!
//! mpi::run(|world| {
//!     let device = world.open(&Config::default())?; // this rank's GPU
//!     let shares = device.compile_split(|xs: Vector<f64>| xs / xs.sum(), &[0])?;
//!     let xs = world.load(&device, &NpyFile::open("xs.npy")?)?; // this rank's rows
//!     world.save_npy(&shares.call().on(world).run(&xs)?, "shares.npy")?;
//!     Ok(())
//! })?;
//! # Ok::<(), warpfold::Error>(())
//! ```
//!
//! # Failures
//!
//! Whatever is *collective* must be called by every rank, in the same order. It succeeds on all, or gives all the same
//! [`Error::MpiRank`], after which they can go on. If a rank leaves [`run`] early, by an error or a panic, the others
//! get its error from their next collective call, and from every later one.
//!
//! `docs/scaling.md` in the repository has the bytes that each operation exchanges.

mod link;
mod shards;

use crate::{Config, Device, Error};
use link::Link;
use mpi::traits::Communicator;
use mpi::{Threading, environment, topology::SimpleCommunicator};
use std::sync::{Mutex, TryLockError};
use std::{fmt, ops::Range};
use warpfold_stream::Peers;

/// MPI is called from one thread at a time.
static IN_USE: Mutex<()> = Mutex::new(());

/// Joins the other ranks, runs `work`, and waits until all have finished. If `work` fails or panics on any rank, every
/// rank gets the same [`Error::MpiRank`].
///
/// It initialises MPI and finalises it, which a process can do only once. If the `mpi` crate has initialised it already,
/// it is left so; call this on the thread that did that. Messages use a copy of `MPI_COMM_WORLD`, and so never meet yours.
pub fn run<T>(work: impl FnOnce(&World) -> Result<T, Box<dyn std::error::Error>>) -> Result<T, Error> {
    let refuse = |reason: &str| Err(Error::InvalidSetting { reason: reason.into() });
    let in_use = IN_USE.try_lock();
    if let Err(TryLockError::WouldBlock) = in_use {
        return refuse("`mpi::run` is running already; use the `World` that it gave");
    }
    if environment::is_finalized() {
        return refuse("MPI has been finalised, and cannot start again; do all the work in one `mpi::run`");
    }
    // It finalises MPI when it is dropped, after the world.
    let _universe = mpi::initialize_with_threading(Threading::Funneled);
    let ranks = SimpleCommunicator::world().duplicate();
    let local_rank = ranks.split_shared(ranks.rank()).rank() as usize;
    let world = World { link: Link::new(ranks), local_rank };
    world.link.until_leaving(|| {
        check_launch(world.ranks())?;
        work(&world)
    })
}

/// Slurm's tasks each take themselves for the only rank if it offers no interface that the MPI library knows.
fn check_launch(ranks: usize) -> Result<(), String> {
    match std::env::var("SLURM_STEP_NUM_TASKS").ok().and_then(|tasks| tasks.parse::<usize>().ok()) {
        Some(tasks @ 2..) if ranks == 1 && std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() => {
            Err(format!("Slurm started {tasks} tasks, but MPI has not joined them; try `srun --mpi=pmix`"))
        }
        _ => Ok(()),
    }
}

/// All the ranks, as one of them sees them. [`run`] lends it, and it stays on that thread.
pub struct World {
    link: Link,
    local_rank: usize,
}

impl World {
    /// This rank's number, counting from 0.
    pub fn rank(&self) -> usize {
        self.link.rank()
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> usize {
        self.link.count()
    }

    /// This rank's number among those on its machine.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// Like [`Device::open`], but the ranks of a machine take its GPUs in turn, starting from the one that `config`
    /// names. They share them if there are too few.
    pub fn open(&self, config: &Config) -> Result<Device, Error> {
        Device::open_for_rank(config, self.local_rank)
    }

    /// Which of `len` rows are this rank's, if they are shared evenly. Files are shared so.
    pub fn share(&self, len: usize) -> Range<usize> {
        super::share(len, self.rank(), self.ranks())
    }

    pub(super) fn peers(&self) -> &dyn Peers {
        &self.link
    }

    /// Runs `work` as one collective call.
    #[doc(hidden)]
    pub fn together<T>(
        &self,
        work: impl FnOnce(&dyn Peers) -> Result<T, Box<dyn std::error::Error>>,
    ) -> Result<T, Error> {
        self.link.together(|| work(&self.link))
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "World(rank {} of {})", self.rank(), self.ranks())
    }
}
