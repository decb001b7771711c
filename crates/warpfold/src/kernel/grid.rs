//! Launching a kernel.

use super::spread::spread;
use super::{Global, IntoPush, Within, len::Len};
use crate::{AnyInteger, Val, Vector, trace::Site};
use warpfold_ir::kernel::WARP;

const MAX_BLOCK_SIZE: u32 = 1024;

/// All the blocks of a kernel, and how they are launched.
///
/// By default the block size is the one that keeps the GPU fullest, and the grid is as large as the work. Neither
/// changes a result, since work that is wider than its level is taken in turns. The CPU ignores both.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Grid {
    pub(super) block_size: Option<u32>,
    pub(super) blocks: Option<u32>,
}

impl Grid {
    /// The default launch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Launches blocks of so many threads: a multiple of 32, up to 1024.
    pub fn block_size(self, threads: u32) -> Self {
        Self { block_size: Some(threads), ..self }
    }

    /// Launches at most so many blocks.
    pub fn blocks(self, most: u32) -> Self {
        Self { blocks: Some(most), ..self }
    }

    /// Runs a kernel that stores `source`.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let reversed = Device::auto()?.compile(|xs: Vector<i32>| Grid::new().block_size(64).launch(xs.pull().reverse()))?;
    /// assert_eq!(reversed.run(&[1, 2, 3])?.to_vec()?, [3, 2, 1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn launch<S: IntoPush<Self>>(self, source: S) -> Vector<S::Element> {
        let site = Site::here("launch");
        let source = S::into_push(source, site);
        let output = Global::unwritten(site, source.len);
        self.install(site);
        output.fill(site, source);
        output.vector(site)
    }

    /// Runs a kernel in which a thread, a warp or a block takes each index below `count`, for what it does to
    /// [`Global`] arrays.
    #[track_caller]
    pub fn for_each<K: Within<Self>>(self, count: impl AnyInteger, body: impl Fn(&mut K, Val<i64>)) {
        let site = Site::here("for_each");
        self.install(site);
        spread::<Self, K>(site, Len::clamped(site, count), &body);
    }

    fn install(self, site: Site) {
        site.record(|trace| {
            trace.kernels.grid = self;
            match (self.block_size, self.blocks) {
                (Some(size), _) if !(1..=MAX_BLOCK_SIZE).contains(&size) || size % WARP != 0 => trace.refuse(format!(
                    "needs a block size that is a multiple of {WARP} up to {MAX_BLOCK_SIZE}, not {size}"
                )),
                (_, Some(blocks)) if !(1..=i32::MAX as u32).contains(&blocks) => {
                    trace.refuse(format!("needs from 1 to {} blocks, not {blocks}", i32::MAX))
                }
                _ => {}
            }
        });
    }
}
