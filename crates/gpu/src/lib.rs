//! The GPU skeletons: how an NVIDIA GPU runs each kind of step fast.
//!
//! Positions are 64 bits wide in every kernel. Each thread works out one and adds constants, so that costs little.
//! This crate is internal to `warpfold` and has no stable API.

mod blocks;
mod lines;
mod map;
mod nodes;
mod pairs;
mod patches;
mod placed;
mod product;
mod ragged;
mod reduce;
mod rows;
mod scan;
mod scatter;
mod segments;
mod sort;
mod sweep;

use blocks::Blocks;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Thresholds;
use warpfold_ir::kernel::{BlockShape, Special, WARP};
use warpfold_kernel::{Builder, Val};
use warpfold_lower::{Draft, Job, Lines, Pairs, Ready, Segments, Style, make_room, take_apart};
use warpfold_plan::occupancy::Limits;
use warpfold_plan::{Convoy, Host, HostVal, Step, Target, Tuning, Unsupported, Work};

const MAX_GRID: i64 = i32::MAX as i64;

pub struct Gpu {
    pub limits: Limits,
    pub tuning: Tuning,
}

impl Target for Gpu {
    fn schedule(&self, step: &Step, host: &Host) -> Result<(), Unsupported> {
        let task = self.task(step, host);
        match step.work() {
            Work::Map => match (Segments::of(step, host), ragged::of(&task)) {
                (Some(segments), _) => segments::schedule(&task, &segments),
                (None, Some(ragged)) => ragged::schedule(&task, &ragged),
                (None, None) => product::schedule(&task, || {
                    pairs::schedule(&task, || rows::schedule(&task, Lines::reduced(step, host)))
                }),
            },
            Work::Reduce(fold) => reduce::schedule(&task, fold),
            Work::Scan => scan::schedule(&task, None),
            Work::Scatter(scatter) => scatter::columns::schedule(&task, || scatter::schedule(&task, scatter)),
            Work::Histograms => {
                scatter::columns::schedule(&task, || scatter::together(&task, || take_apart(step, host, self)))
            }
            Work::Sequential => task.run_alone(),
            Work::Visit => map::visit(&task),
            Work::Placed(placed) => placed::schedule(&task, placed),
            Work::Sort(keys) => sort::schedule(&task, keys),
            Work::ScanAlong(axis) => lines::schedule(&task, Lines::scanned(step, host, axis)),
            Work::Filter(keep) => {
                make_room(step, host, self, &self.tuning).and_then(|()| scan::filter::schedule(&task, keep))
            }
        }
    }

    fn thresholds(&self) -> Thresholds {
        self.tuning.thresholds([32768, self.limits.multiprocessors.into(), 1 << 21])
    }

    fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    fn carries(&self, step: &Step) -> bool {
        Pairs::of(step).is_some()
    }

    fn schedule_convoy(&self, convoy: &Convoy, host: &Host) -> Result<(), Unsupported> {
        let step = &Step::joined(convoy.steps);
        let task = self.task(step, host);
        pairs::riders::schedule(&task, convoy, || convoy.schedule_apart(self, host))
    }

    fn schedule_fills(
        &self,
        joined: &Step,
        fills: &[Step],
        host: &Host,
        apart: &dyn Fn() -> Result<(), Unsupported>,
    ) -> Result<(), Unsupported> {
        map::fills::schedule(&self.task(joined, host), fills, apart)
    }
}

impl Gpu {
    fn task<'h>(&'h self, step: &'h Step, host: &'h Host) -> Task<'h> {
        Task { step, host, size: host.value(step.size), limits: &self.limits, tuning: &self.tuning }
    }
}

/// A step, and the GPU that it is to run on.
struct Task<'h> {
    step: &'h Step<'h>,
    host: &'h Host,
    size: HostVal<'h>,
    limits: &'h Limits,
    tuning: &'h Tuning,
}

impl<'h> Task<'h> {
    fn kernel(
        &self,
        name: &str,
        blocks: impl Into<Blocks>,
        write: impl FnOnce(&Job<'h, '_>),
    ) -> Result<Ready<'h>, Unsupported> {
        let Blocks { shape, parameter } = blocks.into();
        let largest = *shape.sizes.last().expect("it allows a size");
        let draft = Draft::new(self.step, self.host, Style::Gpu, self.tuning, name, shape, write)?;
        Ok(draft.fit_then(self.tuning, |block, resident| {
            parameter.into_iter().for_each(|name| self.tune_block(name, largest, block, resident))
        }))
    }

    /// A public tuning parameter.
    fn tuned(&self, name: &str, default: i64) -> HostVal<'h> {
        self.tuning.read(self.host, name, default)
    }

    fn run_alone(&self) -> Result<(), Unsupported> {
        let shape = BlockShape { sizes: vec![WARP], resident: None };
        let kernel =
            self.kernel("sequential", shape, |job| job.k.when(Thread::new(job.k).id.eq(0), || job.run_alone()))?;
        kernel.launch(self.host.constant(1i64));
        Ok(())
    }
}

/// Where a thread is in its block, as `u32`s.
#[derive(Clone, Copy)]
struct Thread<'k> {
    id: Val<'k>,
    lane: Val<'k>,
    warp: Val<'k>,
    block_size: Val<'k>,
}

impl<'k> Thread<'k> {
    fn new(k: &'k Builder) -> Self {
        let id = k.special(Special::Thread, U32);
        Self { id, lane: id % WARP, warp: id / WARP, block_size: k.special(Special::BlockSize, U32) }
    }
}

/// Where a thread is in the whole grid, as an `i64`.
fn place_in_grid(k: &Builder) -> Val<'_> {
    k.special(Special::Block, I64) * k.special(Special::BlockSize, I64) + k.special(Special::Thread, I64)
}

/// For a whole warp: the sum of `count` over the lanes up to and including this one.
fn sum_through<'k>(lane: Val<'k>, count: Val<'k>) -> Val<'k> {
    let k = lane.builder();
    let add = |sum, distance| sum + lane.ge(distance).select(k.shuffle_from_lower(&[sum], distance)[0], 0);
    (0..WARP.ilog2()).map(|step| 1u32 << step).fold(count, add)
}
