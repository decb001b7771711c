//! Large histograms, with almost no atomics in global memory.
//!
//! The destination is cut into *buckets*, each as large as a table in shared memory. One kernel sorts each tile of the
//! source by bucket, and writes it to that tile's own place in scratch memory, so no block waits for another. A second
//! kernel takes a bucket at a time, and tallies its *run* from every tile.
//!
//! A long source goes in batches, which bounds the scratch memory. If even that is not free, another skeleton runs.

mod arrange;
mod collect;

use super::{Scattering, tally::Tally};
use crate::sweep::copies;
use warpfold_ir::ScalarType::{U16, U32};
use warpfold_ir::graph::{Op, Value};
use warpfold_ir::kernel::{ALIGNMENT, BlockShape, WARP};
use warpfold_ir::{BinaryOp, CompareOp};
use warpfold_lower::{PrivateField, Traits, keeps_columns};
use warpfold_plan::{Buffer, HostVal, Unsupported};

const SCRATCH_BYTES: i64 = 256 << 20;
/// Runs that are shorter than this on average would leave most of a warp idle.
const SHORTEST_RUN: u32 = 64;
/// A place in a tile, and the number of a tile in a batch, each fit in so many bits.
const HALF_WORD: u32 = 16;
/// A prime above any number of tiles.
const SCRAMBLER: i64 = 2_654_435_761;

/// The sizes that shape both kernels.
#[derive(Clone, Copy)]
struct Layout {
    /// Those of the block that arranges a tile.
    threads: u32,
    /// The updates for each of them: a power of two.
    items: u32,
    /// How many such blocks a multiprocessor must have registers for.
    resident: u32,
    /// A bucket has two to this power of bins.
    bin_bits: u32,
}

impl Layout {
    /// None if the elements are so wide, or so costly, that atomics are not what they wait for.
    fn new(Scattering { task, scatter, .. }: &Scattering, fields: &[PrivateField], varying: &[Value]) -> Option<Self> {
        let (nest, traits) = (task.step.nest, Traits::of(task.step.nest, &task.step.nest.body));
        // The atomics of a scatter that keeps its columns coalesce.
        let is_costly = traits.loops || copies(traits, 4) < 4 || nest.ops().any(Op::prints);
        if nest.extents.is_empty() || is_costly || keeps_columns(nest, scatter) {
            return None;
        }
        let threads = (task.tuning.count("scatter.partition_block", 512) as u32).next_power_of_two().clamp(WARP, 1024);
        let sizes = || varying.iter().map(|&value| task.step.types.element(value).size() as u32);
        let registers = 1 + sizes().map(|size| size.div_ceil(4)).sum::<u32>();
        let (resident, held) = if registers <= 2 { (2, 32) } else { (1, 64) };
        let resident = (task.limits.threads / threads).min(resident);
        let held = task.tuning.count("scatter.partition_registers", held) as u32 / registers;
        let padding = (Tally::extra_bytes(fields) + 4 * ALIGNMENT as usize) as u32;
        let room = (task.limits.shared_bytes_per_block as u32).checked_sub(padding)?;
        let fitting = room.checked_sub(arrange::COUNTERS * 4 * threads)? / threads / (2 + sizes().sum::<u32>());
        let items =
            1 << held.min(fitting).min((1 << (HALF_WORD - 1)) / threads).checked_ilog2().filter(|&bits| bits >= 2)?;
        let bins =
            task.tuning.count("scatter.bucket_bins", 1 << HALF_WORD).min(room as usize / Tally::slot_bytes(fields));
        Some(Self { threads, items, resident, bin_bits: bins.checked_ilog2()?.min(HALF_WORD) })
    }

    fn tile(self) -> u32 {
        self.threads * self.items
    }
}

/// What the two kernels share.
struct Partition<'s, 'h> {
    scattering: &'s Scattering<'s, 'h>,
    fields: &'s [PrivateField],
    layout: Layout,
    buckets: HostVal<'h>,
    /// The updates of a batch, by tile and then by bucket: each one's `u16` bin within its bucket, and then its
    /// `varying` values. A tile is padded to a whole pack.
    updates: Vec<Buffer>,
    varying: Vec<Value>,
    /// For each tile and bucket, where its run starts and ends in the tile, as the halves of a `u32`.
    runs: Buffer,
    /// For each batch and bucket, its number of updates.
    totals: Buffer,
    batch: Batch<'h>,
}

/// The registers that say which batch is running.
#[derive(Clone, Copy)]
struct Batch<'h> {
    number: HostVal<'h>,
    first_tile: HostVal<'h>,
    tiles: HostVal<'h>,
    /// It has no factor in common with `tiles`.
    stride: HostVal<'h>,
}

pub(super) fn schedule<'h>(
    scattering: &Scattering<'_, 'h>,
    fields: &[PrivateField],
    otherwise: impl FnOnce() -> Result<(), Unsupported>,
) -> Result<(), Unsupported> {
    let Scattering { task, scatter, bins } = *scattering;
    let (host, mut varying) = (task.host, Vec::new());
    for &value in scatter.values.iter().filter(|&&value| task.step.input(value).is_none()) {
        varying.extend((!varying.contains(&value)).then_some(value));
    }
    let Some(layout) = Layout::new(scattering, fields, &varying) else { return otherwise() };
    let types: Vec<_> = [U16].into_iter().chain(varying.iter().map(|&value| task.step.types.element(value))).collect();
    let [number, first_tile, tiles, stride] = [(); 4].map(|()| host.declare_size());
    let partition = Partition {
        scattering,
        fields,
        layout,
        buckets: bins.div_ceil(1i64 << layout.bin_bits),
        updates: types.iter().map(|&ty| host.declare(ty)).collect(),
        varying,
        runs: host.declare(U32),
        totals: host.declare(U32),
        batch: Batch { number, first_tile, tiles, stride },
    };

    let (tile, buckets) = (i64::from(layout.tile()), partition.buckets);
    let budget =
        task.tuning.get("scatter.scratch_bytes", SCRATCH_BYTES).min(task.tuning.get("workspace_bytes", i64::MAX));
    let most_tiles =
        (budget / tile / types.iter().map(|ty| ty.size() as i64).sum::<i64>()).clamp(1, (1 << HALF_WORD) - 1);
    let most_buckets =
        task.tuning.get("scatter.buckets", (layout.tile() / SHORTEST_RUN).into()).min(layout.threads.into());
    let is_long = task.tuned("scatter.partition_len", 1 << 22).with(CompareOp::Lt, task.size);
    let all_tiles = task.size.div_ceil(tile);
    let batches = all_tiles.div_ceil(most_tiles).max(1);
    let (batch_tiles, has_room) = (all_tiles.div_ceil(batches), host.constant(false));
    host.when(is_long & buckets.le(most_buckets) & host.constant(1i64).le(bins), || {
        let granted = partition.updates.iter().map(|&buffer| host.try_allocate(buffer, batch_tiles * tile));
        host.assign(
            has_room,
            granted.fold(host.try_allocate(partition.runs, batch_tiles * buckets), |all, one| all & one),
        );
    });
    host.branch(has_room, || partition.run(all_tiles, batches, batch_tiles), otherwise)
}

impl<'h> Partition<'_, 'h> {
    fn run(&self, all_tiles: HostVal<'h>, batches: HostVal<'h>, batch_tiles: HostVal<'h>) -> Result<(), Unsupported> {
        let (task, Layout { threads, resident, bin_bits, .. }) = (self.scattering.task, self.layout);
        let (host, Batch { number, first_tile, tiles, stride }) = (task.host, self.batch);
        // So that the lanes of a warp seldom meet, each bucket has as many counters as there is room for.
        let lanes = (0..WARP.ilog2()).fold(host.constant(1i64), |lanes, _| {
            ((self.buckets + 1) * lanes * 2).le(i64::from(arrange::COUNTERS * threads)).select(lanes * 2, lanes)
        });
        let shape = BlockShape { sizes: vec![threads], resident: Some(resident) };
        let arrange = task.kernel("scatter_arrange", shape, |job| arrange::write(self, job, lanes))?;
        let (slots, shape) = (
            self.scattering.bins.min(1i64 << bin_bits),
            BlockShape { sizes: vec![(2 * threads).min(1024)], resident: Some(1) },
        );
        let collect = task.kernel("scatter_collect", shape, |job| collect::write(self, job, slots))?;
        host.allocate_zeros(self.totals, batches * self.buckets);
        host.assign(number, host.constant(0i64));
        host.repeat(|| {
            host.assign(first_tile, number * batch_tiles);
            host.assign(tiles, batch_tiles.min(all_tiles - first_tile));
            host.assign(stride, host.constant(SCRAMBLER).with(BinaryOp::Rem, tiles));
            arrange.launch(tiles);
            collect.launch(collect.resident.min(tiles * self.buckets));
            host.assign(number, number + 1);
            (first_tile + tiles).with(CompareOp::Lt, all_tiles)
        });
        Ok(())
    }
}
