//! Kernels whose work is placed by hand, on threads, warps and blocks. `docs/kernels.md` in the repository teaches them.
//!
//! A [`Pull`] array is a length and a way to read any element. A [`Push`] array is a length and a way to write them
//! all. Neither is stored, so they fuse. [`compute`](Pull::compute) puts either in the fast memory of a level, with the
//! barrier that the level needs, and [`Grid::launch`] makes a kernel of one and gives an ordinary [`Vector`].
//!
//! ```
//! use warpfold::{kernel::*, prelude::*};
//!
//! /// Sums 2^n elements as a tree, in a thread, a warp or a block.
//! fn tree<L: Local>(level: &mut L, mut xs: Pull<i32>) -> Pull<i32> {
//!     while xs.known_len() > Some(1) {
//!         let (left, right) = xs.halve();
//!         xs = left.zip(right).map(|(a, b)| a + b).compute(level);
//!     }
//!     xs
//! }
//!
//! let partial_sums = Device::auto()?.compile(|xs: Vector<i32>| {
//!     let chunks = (xs * xs).pull().chunks(256); // the product is never stored
//!     Grid::new().launch(chunks.concat(|block: &mut Block, chunk| tree(block, chunk.pad(256, 0))))
//! })?;
//! assert_eq!(partial_sums.run(&[2; 300])?.to_vec()?, [1024, 176]);
//! # Ok::<(), warpfold::Error>(())
//! ```
//!
//! The code of a warp or a block runs in all its threads, with the same values, so it may branch and loop around
//! barriers. Closures that an array keeps must be `move`, and may be called more than once while tracing.
//!
//! [`Vector`]: crate::Vector

mod atomic;
mod grid;
mod join;
mod lanes;
mod len;
mod level;
mod memory;
mod nesting;
mod pieces;
mod pull;
mod push;
mod spread;
mod state;

pub use atomic::Atomic;
pub use grid::Grid;
pub use lanes::Lanes;
pub use level::{Block, Level, Local, Thread, Warp, Within};
pub use memory::{Global, Mutable, Shared};
pub use pieces::Pieces;
pub use pull::Pull;
pub use push::{IntoPush, Push};

pub(crate) use nesting::check_nesting;
pub(crate) use state::State;
