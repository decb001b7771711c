//! Maps whose elements all reduce over the same data: each thread holds a few elements, and reads the items that its
//! block has staged in shared memory, four at a time. Where elements are few, blocks take a share of the items each,
//! and a second kernel folds the shares' totals in order.
//!
//! Rows of the commonest widths have a version each, in which an element's row lies in registers. Others are staged.

pub(crate) mod riders;

use crate::{MAX_GRID, Task, Thread, place_in_grid};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::kernel::{BlockShape, Special, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Gang, Pairs, Side, Tiling};
use warpfold_plan::{HostVal, Unsupported};

const WIDTHS: [usize; 6] = [2, 3, 4, 8, 16, 32];
/// The registers that a thread gives to its elements' own values.
const OWN_BYTES: usize = 512;
/// The shared memory for a tile of items, and the most items in one.
const TILE_BYTES: usize = 16 << 10;
const MAX_TILE: usize = 512;
/// The shared memory for staged rows of elements, if a thread is to hold several.
const ROWS_BYTES: i64 = 64 << 10;
/// The cost that all the copies of a pair's code may have together.
const UNROLLED_COST: usize = 2000;

type Outcome = Result<(), Unsupported>;

pub(crate) fn schedule(task: &Task, general: impl FnOnce() -> Outcome) -> Outcome {
    let Some(pairs) = Pairs::of(task.step) else { return general() };
    first_that_suits(&versions(task, &pairs), &Version::schedule, general)
}

fn first_that_suits<'t, 'h>(
    versions: &[Version<'t, 'h>],
    schedule: &dyn Fn(&Version<'t, 'h>) -> Outcome,
    general: impl FnOnce() -> Outcome,
) -> Outcome {
    let [first, rest @ ..] = versions else { return general() };
    first.task.host.branch(first.suits, || schedule(first), || first_that_suits(rest, schedule, general))
}

struct Version<'t, 'h> {
    task: &'t Task<'h>,
    pairs: &'t Pairs<'h>,
    name: &'static str,
    threads: usize,
    tiling: Tiling<'h>,
    suits: HostVal<'h>,
}

fn versions<'t, 'h>(task: &'t Task<'h>, pairs: &'t Pairs<'h>) -> Vec<Version<'t, 'h>> {
    let host = task.host;
    let widest = if pairs.has_rows() { task.tuning.get("pairs.register_width", 32).clamp(0, 64) as usize } else { 1 };
    let widths = pairs.known_width().map_or(WIDTHS.to_vec(), |known| vec![known]);
    let in_registers = |exact: usize| {
        let name = if pairs.has_rows() { "pairs_rows" } else { "pairs" };
        let elements = (OWN_BYTES / pairs.own_bytes().at(exact).max(1)).clamp(1, 4);
        let version =
            Version::new(task, pairs, name, Some(exact), [elements, if pairs.has_windows() { 16 } else { 4 }]);
        Version { suits: version.suits & pairs.has_width(host, exact), ..version }
    };
    let mut versions: Vec<_> =
        widths.into_iter().filter(|width| (1..=widest).contains(width)).map(in_registers).collect();
    if pairs.has_rows() {
        let narrow = Version::new(task, pairs, "pairs_staged_rows", None, [4, 8]);
        let fits = narrow.rows_bytes().le(task.tuning.get("pairs.rows_bytes", ROWS_BYTES));
        versions.push(Version { suits: narrow.suits & fits, ..narrow });
        versions.push(Version::new(task, pairs, "pairs_long_rows", None, [1, 32]));
    }
    versions
}

impl<'t, 'h> Version<'t, 'h> {
    /// With as many of `elements` and `items` abreast as the size of the code allows.
    fn new(
        task: &'t Task<'h>,
        pairs: &'t Pairs<'h>,
        name: &'static str,
        width: Option<usize>,
        [elements, items]: [usize; 2],
    ) -> Self {
        let Task { host, tuning, limits, .. } = *task;
        let power = |name: &str, default: usize| 1usize << tuning.count(name, default).min(32).ilog2();
        let copies = (UNROLLED_COST / pairs.cost().at(width.unwrap_or(1)).max(1)).max(1);
        let elements = power("pairs.elements", elements.min(copies));
        let items = power("pairs.items", items.min(copies / elements));
        let threads = tuning.count("pairs.block", 128).min(1024).next_multiple_of(WARP as usize);
        let (tile_bytes, item_bytes) = (tuning.count("pairs.tile_bytes", TILE_BYTES), pairs.item_bytes());
        let unit = items.max(16);
        // What rows leave of the shared memory is cache, which the elements' own rows need.
        let tile = if pairs.has_rows() {
            let fitting = host.constant(tile_bytes as i64) / item_bytes.on_host(pairs.width(host)).max(1);
            Side::Chosen((fitting / unit as i64).min(pairs.len(host).div_ceil(unit as i64)).max(1) * unit as i64)
        } else {
            Side::Fixed(((tile_bytes / item_bytes.fixed).min(MAX_TILE) / unit).max(1) * unit)
        };
        // Within a group, rows lie at constant offsets.
        let wanted = if pairs.has_rows() && width.is_some() { unit / items } else { 2 };
        let unroll = power("pairs.unroll", (copies / (elements * items)).min(wanted)) as u32;
        let tiling =
            Tiling { elements, items, group: unit, unroll, tile, width, keeps_neighbours: pairs.has_windows() };
        let mut version =
            Self { task, pairs, name, threads, tiling, suits: pairs.suits(host, tuning, elements * threads) };
        version.suits = version.suits & version.shared_bytes().le(limits.shared_bytes_per_block as i64 * 3 / 4);
        if !pairs.can_share() {
            let least = tuning.get("pairs.min_blocks", limits.multiprocessors.into()).min(1 << 30);
            version.suits = version.suits & host.constant(least * version.elements() as i64).le(task.size);
        }
        version
    }

    /// Those of a block.
    fn elements(&self) -> usize {
        self.threads * self.tiling.elements
    }

    fn rows_bytes(&self) -> HostVal<'h> {
        let per_column = if self.tiling.width.is_some() { 0 } else { self.pairs.own_bytes().per_column };
        self.pairs.width(self.task.host) * (per_column * self.elements()) as i64
    }

    /// No less than a block needs, but for the alignment of its arrays.
    fn shared_bytes(&self) -> HostVal<'h> {
        let (host, pairs) = (self.task.host, self.pairs);
        let window = if pairs.has_windows() { pairs.item_bytes().fixed * self.elements() } else { 0 };
        self.tiling.tile.on_host(host) * 2 * pairs.item_bytes().on_host(pairs.width(host))
            + self.rows_bytes()
            + window as i64
    }

    fn cells(&self) -> Cells<'h> {
        let Task { step, host, .. } = *self.task;
        let lines = vec![Side::Fixed(1); step.nest.extents.len() - 1];
        Cells::new(step, host, [lines, vec![Side::Fixed(self.elements())]].concat())
    }

    fn shape(&self) -> BlockShape {
        let Self { task, pairs, tiling, threads, .. } = *self;
        // Left to itself, the compiler takes too few registers to overlap the pairs of a batch.
        let registers = tiling.width.filter(|_| !pairs.has_windows()).map(|width| {
            let held = tiling.elements * (pairs.own_bytes().at(width) / 4 + pairs.fields(tiling.items));
            if pairs.has_rows() { held + 52 } else { held * 3 / 2 + 44 }
        });
        let fitting = registers.map(|each| (task.limits.registers as usize / (threads * each)).clamp(1, 6));
        let resident = task.tuning.get("pairs.resident", fitting.unwrap_or(0) as i64);
        BlockShape { sizes: vec![self.threads as u32], resident: (resident > 0).then_some(resident.min(32) as u32) }
    }

    /// How many shares the items should be cut into, for there to be enough blocks.
    fn shares_wanted(&self, cells: &Cells<'h>) -> HostVal<'h> {
        let Task { host, tuning, limits, .. } = *self.task;
        let blocks = i64::from(limits.multiprocessors) * tuning.count("pairs.blocks", 32).min(1 << 20) as i64;
        let cost = self.pairs.cost().on_host(self.pairs.width(host)).saturating_mul(self.pairs.len(host));
        (host.constant(blocks) / cells.count).min(cost / tuning.count("pairs.share_cost", 2048) as i64)
    }

    fn schedule(&self) -> Outcome {
        let (&Self { task, pairs, tiling, .. }, host, cells) = (self, self.task.host, self.cells());
        let shares = pairs.shares(host, self.shares_wanted(&cells), tiling.items);
        let pieces = cells.count * shares.count;
        let kernel = task.kernel(self.name, self.shape(), |job| {
            let (k, block) = (job.k, Block { thread: Thread::new(job.k).id, threads: self.threads });
            let tiles = pairs.tiles(job, &block, tiling, Some(&shares));
            k.for_unrolled(
                k.special(Special::Block, I64),
                job.scalar(pieces),
                k.special(Special::GridSize, I64),
                1,
                |piece| {
                    let (share, cell) = job.divisor(cells.count).div_rem(piece);
                    tiles.run(cells.origin(job, cell), share);
                },
            );
        })?;
        // Blocks that stay stage the items only once, if those are one tile.
        let stays = shares.count.le(1) & shares.span.le(tiling.tile.on_host(host));
        kernel.launch(pieces.min(stays.select(kernel.resident, MAX_GRID)));
        let merge = || {
            let kernel = task.kernel("pairs_merge", task.blocks("map.block", 128), |job| {
                let position = place_in_grid(job.k);
                job.k.when(position.lt(job.size), || pairs.merge(job, &shares, job.element(position)));
            })?;
            kernel.launch(task.size.div_ceil(kernel.block));
            Ok(())
        };
        if pairs.can_share() { host.branch(shares.count.le(1), || Ok(()), merge) } else { Ok(()) }
    }
}

struct Block<'k> {
    thread: Val<'k>,
    threads: usize,
}

impl<'k> Gang<'k> for Block<'k> {
    fn lanes(&self) -> usize {
        self.threads
    }

    fn lane(&self) -> Val<'k> {
        self.thread
    }

    /// Each warp has a run of its own, so that its riders need wait for no other.
    fn slot(&self, number: usize, count: usize) -> Val<'k> {
        (self.thread / WARP * WARP * count + self.thread % WARP).cast(I64) + number * WARP as usize
    }

    fn spread(&self, count: Val<'k>, visit: &dyn Fn(Val<'k>)) {
        let (k, whole) = (count.builder(), count / self.threads);
        // Steps that all threads take have no test between their loads.
        k.for_unrolled(0, whole, 1, 4, |step| visit(step * self.threads + self.thread));
        k.when(self.thread.lt(count % self.threads) & (count % self.threads).ne(0), || {
            visit(whole * self.threads + self.thread)
        });
    }

    fn spread_rows(&self, count: Val<'k>, width: Val<'k>, visit: &dyn Fn(Val<'k>, Val<'k>)) {
        let (k, stride) = (count.builder(), count.like(self.threads));
        let (at, step) = (k.variables(&[self.thread / width, self.thread % width]), [stride / width, stride % width]);
        self.spread(count * width, &|_| {
            let [row, column] = at.get()[..] else { unreachable!("it has two fields") };
            visit(row, column);
            let (row, column) = (row + step[0], column + step[1]);
            let wraps = column.ge(width);
            at.set(&[row + wraps.cast(row.ty()), wraps.select(column - width, column)]);
        });
    }
}
