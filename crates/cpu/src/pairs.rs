//! Maps whose elements all reduce over the same data: the lanes of a few vectors take an element each, and every staged
//! value of an item is broadcast to them all. Where elements are few, threads take a share of the items each.

use crate::Task;
use crate::walk::{Span, Walker};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Gang, Pairs, Side, Tiling};
use warpfold_plan::Unsupported;

/// Work is cut until there are this many pieces, which keeps any machine's threads evenly busy.
const PIECES: i64 = 64;
const MAX_TICKETS: i64 = 4096;
/// The cost of a piece that is worth waking a thread for.
const WORTHWHILE: i64 = 1 << 20;
/// What a thread stages at once, which stays in its second cache.
const TILE_BYTES: usize = 256 << 10;
/// The most totals that shares may keep only so that each is one tile.
const MAX_TOTALS: i64 = 1 << 23;
/// Longer rows of a few vectors of elements would not stay there.
const MAX_ROW_BYTES: i64 = 16 << 10;
/// The cost that all the copies of a pair's code may have together.
const UNROLLED_COST: usize = 400;

pub(crate) fn schedule(task: &Task, general: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    let Some(pairs) = Pairs::of(task.step) else { return general() };
    let (host, [elements, items]) = (task.host, abreast(task, &pairs));
    // A kernel may have fewer lanes than this, but no more.
    let most = elements * task.vector_bytes / 4;
    let row_bytes = pairs.own_bytes().on_host(pairs.width(host));
    let suits = pairs.suits(host, task.tuning, most) & row_bytes.le(MAX_ROW_BYTES);
    host.branch(suits, || in_tiles(task, &pairs, [elements, items], most as i64), general)
}

/// How many vectors of elements and how many items go abreast: enough chains of arithmetic to hide their latency, in
/// the registers that there are.
fn abreast(task: &Task, pairs: &Pairs) -> [usize; 2] {
    // A quarter of them are left for the arithmetic.
    let registers = if task.vector_bytes == 64 { 24 } else { 12 };
    let (elements, items) = match pairs.own_bytes().fixed {
        _ if pairs.has_rows() => (if pairs.cost().per_column > 2 { 2 } else { 3 }, 4),
        own @ ..=32 => ((8 / pairs.fields(1)).max((registers / (pairs.fields(1) + own / 4)).clamp(2, 4)), 1),
        _ => (3, 2),
    };
    let copies = (UNROLLED_COST / pairs.cost().at(1).max(1)).max(1);
    let elements = task.tuning.count("pairs.elements", elements.min(copies)).min(16);
    [elements, 1 << task.tuning.count("pairs.items", items.min(copies / elements)).min(16).ilog2()]
}

fn in_tiles<'h>(
    task: &Task<'h>,
    pairs: &Pairs<'h>,
    [elements, items]: [usize; 2],
    most: i64,
) -> Result<(), Unsupported> {
    let (&Task { step, host, tuning, .. }, width, len) = (task, pairs.width(task.host), pairs.len(task.host));
    let worthwhile = host.constant(tuning.count("cpu.chunk", WORTHWHILE as usize) as i64);
    let pairs_each = worthwhile.div_ceil(pairs.cost().on_host(width).max(1));
    let chunk = pairs_each.div_ceil(len).max(task.size / MAX_TICKETS).div_ceil(most) * most;
    let cells =
        Cells::new(step, host, [vec![Side::Fixed(1); step.nest.extents.len() - 1], vec![Side::Chosen(chunk)]].concat());
    let tile_bytes = host.constant(tuning.count("pairs.tile_bytes", TILE_BYTES) as i64);
    let fitting = (tile_bytes / pairs.item_bytes().on_host(width)).max(1);
    // A share that is one tile is staged once for all the elements, which matters if that takes scalar code.
    let for_tiles = len
        .div_ceil(fitting)
        .min(if pairs.has_rows() { MAX_TOTALS } else { 0 })
        .min(host.constant(MAX_TOTALS) / task.size);
    let shares =
        pairs.shares(host, (host.constant(PIECES) / cells.count).min(len * chunk / pairs_each).max(for_tiles), items);
    // An odd number of pairs of cache lines keeps the arrays of the fields in different sets.
    let tile = Side::Chosen(fitting.min(shares.span) / 64 * 64 + 96);
    let tiling = Tiling {
        elements,
        items,
        group: items,
        unroll: tuning.count("pairs.unroll", if pairs.has_rows() { 2 } else { 1 }).min(32) as u32,
        tile,
        width: None,
        keeps_neighbours: false,
    };
    let pieces = cells.count * shares.count;
    let each = pairs_each.div_ceil(chunk.min(pairs.line_len(host)) * shares.span).max(pieces.div_ceil(MAX_TICKETS));
    let kernel = task.kernel_within("pairs", task.vector_bytes / 4, |walker| {
        let (k, job) = (walker.k, walker.job);
        let (tiles, last) = (pairs.tiles(job, walker, tiling, Some(&shares)), job.nest.extents.len() - 1);
        walker.chunks_of(job.scalar(pieces), job.scalar(each), |_, span| {
            k.for_loop(span.start, span.end, 1, |piece| {
                let (share, cell) = job.divisor(cells.count).div_rem(piece);
                let origin = cells.origin(job, cell);
                k.for_loop(
                    origin[last],
                    origin[last] + cells.len(job, &origin, last),
                    elements * walker.lanes,
                    |first| {
                        tiles.run([&origin[..last], &[first]].concat(), share);
                    },
                );
            });
        });
    })?;
    kernel.launch(pieces.div_ceil(each).min(kernel.resident));
    let merge = || {
        let kernel = task.kernel("pairs_merge", |walker| {
            let job = walker.job;
            walker.walk(&job.nest.body, Span { start: job.size.like(0), end: job.size }, 1, |visit| {
                pairs.merge(job, &shares, visit.elements().remove(0));
            });
        })?;
        kernel.launch(host.constant(1i64));
        Ok(())
    };
    if pairs.can_share() { host.branch(shares.count.le(1), || Ok(()), merge) } else { Ok(()) }
}

impl<'k> Gang<'k> for Walker<'_, '_, 'k> {
    fn lanes(&self) -> usize {
        self.lanes
    }

    fn lane(&self) -> Val<'k> {
        self.k.special(Special::Thread, I64)
    }

    fn slot(&self, number: usize, _: usize) -> Val<'k> {
        self.lane() + number * self.lanes
    }

    fn spread(&self, count: Val<'k>, visit: &dyn Fn(Val<'k>)) {
        self.positions(Span { start: count.like(0), end: count }, visit);
    }

    fn spread_rows(&self, count: Val<'k>, width: Val<'k>, visit: &dyn Fn(Val<'k>, Val<'k>)) {
        self.spread(count, &|row| self.k.for_loop(0, width, 1, |column| visit(row, column)));
    }
}
