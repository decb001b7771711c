//! Tuning parameters that force each version of each skeleton, on arrays small enough to simulate.

use rand::Rng;
use rand::rngs::SmallRng;
use warpfold::ParameterClass;

pub type Setting = (&'static str, i64);

const ANY: i64 = i64::MAX;

/// The most alternatives that one family of [`VERSIONS`] has.
pub const ROUNDS: usize = 6;

/// For each family of skeletons, the settings that lead to each of its versions.
#[rustfmt::skip]
const VERSIONS: &[&[&[Setting]]] = &[
    &[
        &[("rows.shortest", 1), ("distribute.stored_bytes", -1)],
        &[("rows.short", 0), ("rows.shortest", 1), ("rows.few", ANY), ("distribute.stored_bytes", -1)],
        &[("rows.short", 0), ("rows.widest", 0), ("rows.few", 0), ("rows.shortest", 1)],
        &[("rows.short", 0), ("rows.widest", 0), ("rows.warp_len", 0), ("rows.few", ANY)],
        &[("rows.short", 0), ("rows.shortest", ANY), ("rows.few", 0)],
        &[("rows.longest", 0), ("distribute.rows", ANY), ("distribute.work", 0)],
    ],
    &[&[], &[("lines.team_len", 0), ("lines.enough", 0)], &[("lines.enough", ANY), ("lines.thread_len", 4)]],
    &[
        &[],
        &[("scatter.private_bytes", 0), ("scatter.column_bytes", 0)],
        &[("scatter.private_bytes", 0), ("scatter.column_bytes", 0), ("scatter.partition_len", 0)],
    ],
    &[&[], &[("sort.small_len", 1), ("sort.survey_len", 0)], &[("sort.small_len", 1), ("sort.narrow_len", 0)]],
    &[
        &[("product.min_side", ANY), ("pairs.min_len", ANY)],
        &[("product.min_side", ANY), ("pairs.min_len", 1)],
        &[("product.min_side", 1), ("product.tile", 16), ("product.part_len", 16)],
        &[("product.min_side", 1), ("product.tile", 32)],
        &[("product.min_side", 1), ("product.tile", 128), ("pairs.min_len", 1)],
        &[("product.min_side", 2)],
    ],
    &[&[], &[("patch.min_size", 0), ("transpose.min_row", 1)]],
    &[&[], &[("filter.count_above", 0)]],
    &[&[], &[("reuse.min_len", 0)]],
    &[&[], &[("cpu.cached_bytes", 0)]],
    &[&[], &[("cpu.few_walks", 0), ("turns.shortest", 2)]],
    &[&[], &[], &[("deterministic", 1)]],
    &[&[], &[], &[("workspace_bytes", 1 << 16)]],
    &[&[], &[("grid.blocks", 1)], &[("grid.blocks", 5)]],
];

/// Sizes that shape kernels, made so small that short arrays take several tiles. Each line is taken or left as a whole.
#[rustfmt::skip]
const SHAPES: &[&[Setting]] = &[
    &[("map.block", 32), ("tile.block", 32), ("patch.block", 32)],
    &[("reduce.block", 64), ("reduce.items", 2)],
    &[("scan.block", 32), ("scan.items", 4)],
    &[("scan.items", 1)],
    &[("filter.warps", 2), ("filter.items", 4)],
    &[("scatter.block", 64), ("scatter.column_block", 32), ("scatter.cache_slots", 3)],
    &[("scatter.partition_block", 32), ("scatter.partition_registers", 12), ("scatter.scratch_bytes", 1)],
    &[("scatter.bucket_bins", 4), ("scatter.buckets", ANY)],
    &[("lines.items", 4), ("lines.block_len", 64), ("lines.width", 50), ("lines.batches", 1)],
    &[("segments.run_bytes", 16), ("segments.share", 50)],
    &[("ragged.part", 20), ("ragged.warps", 4), ("ragged.lane_len", 2)],
    &[("rows.unrolled", 1), ("rows.lane_bytes", 32)],
    &[("rows.held_bytes", 16), ("rows.held_block", 64), ("rows.lane_items", 4), ("rows.idle_warps", 0), ("rows.block", 64)],
    &[("loop.leap", 4), ("loop.run_up", 1)],
    &[("transpose.side", 16), ("cpu.transpose_read", 8), ("cpu.transpose_written", 16)],
    &[("sort.block", 256), ("sort.registers", 2), ("sort.count_bytes", 8192)],
    &[("sort.record_bytes", 1)],
    &[("pairs.block", 32), ("pairs.elements", 2), ("pairs.items", 2), ("pairs.tile_bytes", 1)],
    &[("pairs.blocks", 3), ("pairs.share_cost", 50), ("pairs.min_blocks", 0)],
    &[("pairs.rows_bytes", 2000), ("pairs.register_width", 4)],
    &[("product.min_area", 1), ("product.min_len", 1), ("distribute.product_side", 2)],
    &[("product.block", 64), ("product.register_tile", 4), ("product.depth", 4)],
    &[("cpu.product_rows", 2), ("cpu.product_vectors", 1), ("cpu.product_depth", 9), ("cpu.product_width", 24)],
    &[("cpu.product_block", 3), ("cpu.product_band", 12)],
    &[("cpu.tile", 32)],
    &[("cpu.chunk", 64)],
];

/// Tunings among which each version is forced at least once. They share their shapes, and so most of their kernels.
pub fn rounds(rng: &mut SmallRng) -> [Vec<Setting>; ROUNDS] {
    let share = [0.0, 0.5, 0.8, 0.8, 1.0][rng.random_range(0..5)];
    let shapes: Vec<_> = SHAPES.iter().filter(|_| rng.random_bool(share)).copied().collect();
    let mut shapes = shapes.concat();
    // Users may set these to any valid value.
    for parameter in warpfold::Tuning::parameters().filter(|parameter| parameter.class() != ParameterClass::Threshold) {
        let value = 1 << rng.random_range(0..11);
        shapes.extend((rng.random_bool(0.15) && parameter.allows(value)).then_some((parameter.name(), value)));
    }
    let starts: Vec<_> = VERSIONS.iter().map(|family| rng.random_range(0..family.len())).collect();
    std::array::from_fn(|round| {
        let versions = VERSIONS.iter().zip(&starts).map(|(family, start)| family[(start + round) % family.len()]);
        shapes.iter().chain(versions.flatten()).copied().collect()
    })
}
