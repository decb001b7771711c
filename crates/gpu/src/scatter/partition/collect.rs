//! Tallies the runs of each bucket in shared memory, and merges the table into the destination.
//!
//! The buckets' costs lie end to end, and each block takes an equal share, so a popular bucket gets many blocks. They
//! split its tiles evenly, in a scrambled order, since in a sorted source its updates would lie in a few neighbours.

use super::{HALF_WORD, Partition};
use crate::Thread;
use crate::scatter::tally::Tally;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Value;
use warpfold_ir::kernel::{Access, Scope, Special, WARP};
use warpfold_kernel::Val;
use warpfold_lower::Job;
use warpfold_plan::HostVal;

/// Finding a run costs as much as so many updates.
const RUN_COST: i64 = 64;
/// The neighbours that a lane loads at once.
const PACK: u32 = 4;
/// The packs that a lane has under way, by the number of fields that vary.
const PACKS: [u32; 4] = [5, 3, 2, 1];

/// A table has so many `slots`.
pub(super) fn write<'k>(partition: &Partition, job: &Job<'_, 'k>, slots: HostVal) {
    let (k, tally) = (job.k, Tally::cleared(job, partition.fields, slots));
    let (buckets, tiles) = (job.scalar(partition.buckets), job.scalar(partition.batch.tiles));
    let cost_of = |bucket: Val<'k>| {
        let total = job.buffer(partition.totals).load(job.scalar(partition.batch.number) * buckets + bucket).cast(I64);
        total.ne(0).select(total + tiles * RUN_COST, 0)
    };
    let sum = k.variables(&k.zeros(&[I64]));
    k.for_unrolled(0, buckets, 1, 8, |bucket| sum.set(&[sum.get()[0] + cost_of(bucket)]));
    let share = sum.get()[0].div_ceil(k.special(Special::GridSize, I64));
    // Where the block's share starts, from the start of the next bucket.
    let ahead = k.variables(&[k.special(Special::Block, I64) * share]);
    k.barrier(Scope::Block);
    k.for_unrolled(0, buckets, 1, 1, |bucket| {
        let (cost, offset) = (cost_of(bucket), ahead.get()[0]);
        ahead.set(&[offset - cost]);
        let [from, to] = [offset, offset + share].map(|edge| edge.max(0).min(cost));
        k.when(from.lt(to), || {
            let turns = [from, to].map(|edge| (edge * tiles / cost).cast(U32));
            each_run(partition, job, bucket.cast(U32), turns, |start, end| add_run(partition, job, &tally, start, end));
            let first = bucket << partition.layout.bin_bits;
            tally.drain(&job.destinations(partition.scattering.scatter), |slot| first + slot.cast(I64));
        });
    });
}

/// Shows one warp the start and the end of each of the bucket's runs whose turn is in the range.
fn each_run<'k>(
    partition: &Partition,
    job: &Job<'_, 'k>,
    bucket: Val<'k>,
    [from, to]: [Val<'k>; 2],
    visit: impl FnOnce(Val<'k>, Val<'k>),
) {
    let (k, thread) = (job.k, Thread::new(job.k));
    let [buckets, tiles, stride] =
        [partition.buckets, partition.batch.tiles, partition.batch.stride].map(|size| job.scalar(size).cast(U32));
    let warps = thread.block_size / WARP;
    k.for_unrolled(from + thread.warp, to, thread.block_size, 1, |first| {
        // Each lane looks up one of the warp's next runs.
        let tile = (first + thread.lane * warps).min(to - 1) * stride % tiles;
        let (run, start) = (job.buffer(partition.runs).load(tile * buckets + bucket), tile * partition.layout.tile());
        let edges = [start + (run & ((1u32 << HALF_WORD) - 1)), start + (run >> HALF_WORD)];
        k.for_unrolled(0, (to - first).div_ceil(warps).min(WARP), 1, 1, |lane| {
            let edges = k.broadcast(&edges, lane);
            k.when(edges[0].ne(edges[1]), || visit(edges[0], edges[1]));
        });
    });
}

/// For a warp. It loads whole packs, several at a time, and skips what lies outside the run.
fn add_run<'k>(partition: &Partition, job: &Job<'_, 'k>, tally: &Tally<'k>, start: Val<'k>, end: Val<'k>) {
    let (k, lane) = (job.k, Thread::new(job.k).lane);
    let packs = PACKS[partition.varying.len().min(PACKS.len() - 1)];
    let next = k.variables(&[start / PACK * PACK]);
    let step = |packs: u32| {
        let first = next.get()[0];
        let place = |pack: u32| first + (lane + pack * WARP) * PACK;
        let load = |pack| {
            let at = place(pack).min((end - 1) / PACK * PACK);
            partition
                .updates
                .iter()
                .map(|&field| job.buffer(field).load_pack(at, PACK as usize, Access::Plain))
                .collect()
        };
        let loaded: Vec<Vec<_>> = (0..packs).map(load).collect();
        for (pack, fields) in (0..packs).zip(&loaded) {
            for (item, bin) in fields[0].iter().enumerate() {
                let value = |value: &Value| match partition.varying.iter().position(|varying| varying == value) {
                    Some(field) => fields[1 + field][item],
                    None => job.get(*value),
                };
                let values: Vec<_> = partition.scattering.scatter.values.iter().map(value).collect();
                tally.add_if((place(pack) + item - start).lt(end - start), bin.cast(U32), &values);
            }
        }
        next.set(&[first + packs * WARP * PACK]);
        k.barrier(Scope::Warp);
    };
    if packs > 1 {
        k.while_loop(|| (next.get()[0] + packs / 2 * WARP * PACK).lt(end), || step(packs));
    }
    k.while_loop(|| next.get()[0].lt(end), || step(1));
}
