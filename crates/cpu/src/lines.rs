//! Reductions and scans of many lines: the rows or columns of a matrix, or the reductions inside a map.
//!
//! The lanes go along a line or across lines, whichever is contiguous. Where lines are few, each is cut into parts,
//! whose totals a second kernel folds in order; a scan then reads its input again, to scan each part from its prefix.

use crate::range::fold_range;
use crate::walk::{Span, Walker};
use crate::{Task, map};
use warpfold_ir::kernel::Length;
use warpfold_kernel::Val;
use warpfold_lower::{Job, Line, Lines, Nested, Partial, PartialBuffers};
use warpfold_plan::{HostVal, Unsupported};

/// Lines are cut until there are this many pieces of work, which keeps any machine's threads evenly busy.
const PIECES: i64 = 64;
/// The most tickets in a launch.
const MAX_TICKETS: i64 = 4096;
/// The bytes of running totals that a thread keeps for lines side by side, which stay in its nearest cache.
const TILE_BYTES: usize = 16 << 10;
/// How many items of each line a thread reads before it moves on to the next lines, unless the lines are few.
const DEPTH: i64 = 8;

struct Cut<'t, 'h> {
    task: &'t Task<'h>,
    lines: Lines<'h>,
    /// A piece is one part of a tile: of one line, or of `width` side by side.
    width: HostVal<'h>,
    tiles: HostVal<'h>,
    parts: HostVal<'h>,
    /// The length of a part.
    span: HostVal<'h>,
    totals: PartialBuffers,
}

pub(crate) fn schedule<'h>(task: &Task<'h>, lines: Lines<'h>) -> Result<(), Unsupported> {
    if let Some(nested) = lines.best_along() {
        let cut = Cut::new(task, lines, task.host.constant(1i64), lines.count);
        return task.host.branch(
            cut.parts.le(1),
            || cut.along_whole(nested),
            || cut.along(nested).and_then(|()| cut.fold_parts()),
        );
    }
    let bytes: usize = lines.fold().items.iter().map(|&item| task.step.types.element(item).size()).sum();
    let widest = task.tuning.count("cpu.tile", TILE_BYTES / bytes).next_multiple_of(32) as i64;
    // Wide tiles read long runs of memory. Narrower ones spare a scan its second pass, and cost a computed line nothing.
    let most = task.tuning.read(task.host, "cpu.columns", widest).min(widest);
    let width = match (lines.are_stored(), lines.is_scan()) {
        (true, false) => most,
        (true, true) => ((lines.count / 256) * 32).max(256).min(most),
        (false, _) => task.host.constant(32i64),
    };
    let cut = Cut::new(task, lines, width.min(lines.width), lines.count / lines.width * lines.width.div_ceil(width));
    if !lines.is_scan() {
        // Running totals need no memory if each lane can take its line in one go.
        let is_plain = cut.parts.le(1) & lines.len.le(if lines.are_stored() { DEPTH } else { i64::MAX });
        let in_tiles = || cut.across(widest, false).and_then(|()| cut.unless_whole(|| cut.fold_parts()));
        return task.host.branch(is_plain, || map::schedule(task), in_tiles);
    }
    cut.unless_whole(|| cut.across(widest, false).and_then(|()| cut.fold_parts()))?;
    cut.across(widest, true)
}

impl<'t, 'h> Cut<'t, 'h> {
    fn new(task: &'t Task<'h>, lines: Lines<'h>, width: HostVal<'h>, tiles: HostVal<'h>) -> Self {
        let least = task.host.constant(task.worthwhile(lines.traits())).div_ceil(width);
        let wanted = task.host.constant(PIECES) / tiles.max(1);
        // One thread folds the parts at the end, so each must be far longer than its totals.
        let parts = wanted.min(lines.len / least.max(width.min(24 * DEPTH))).max(1);
        let parts = if lines.is_scan() { tiles.le(7).select(parts, 1) } else { parts };
        let totals = lines.declare_partials(task.host);
        totals.allocate(task.host, parts.le(1).select(0, parts * lines.count));
        Self { task, lines, width, tiles, parts, span: lines.len.div_ceil(parts), totals }
    }

    fn unless_whole(&self, schedule: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
        self.task.host.branch(self.parts.le(1), || Ok(()), schedule)
    }

    /// Launches a kernel that gives `visit` the number of each piece.
    fn launch(&self, name: &str, visit: impl for<'k> Fn(&Walker<'_, 'h, 'k>, Val<'k>)) -> Result<(), Unsupported> {
        let (task, pieces) = (self.task, self.tiles * self.parts);
        let worthwhile = task.host.constant(task.worthwhile(self.lines.traits())) / (self.span + DEPTH) / self.width;
        let batch = worthwhile.max(pieces.div_ceil(MAX_TICKETS)).max(1);
        let kernel = task.kernel(name, |walker| {
            walker.chunks_of(walker.job.scalar(pieces), walker.job.scalar(batch), |_, batch| {
                walker.k.for_loop(batch.start, batch.end, 1, |piece| visit(walker, piece));
            });
        })?;
        let grid = pieces.div_ceil(batch).min(kernel.resident);
        kernel.launch(grid);
        Ok(())
    }

    /// The same, with each piece's tile, its part, and that part's places.
    fn each_piece(
        &self,
        name: &str,
        visit: impl for<'k> Fn(&Walker<'_, 'h, 'k>, Val<'k>, Val<'k>, Span<'k>),
    ) -> Result<(), Unsupported> {
        self.launch(name, |walker, piece| {
            let [tiles, span, len] = [self.tiles, self.span, self.lines.len].map(|size| walker.job.scalar(size));
            let start = (piece / tiles * span).min(len);
            visit(walker, piece % tiles, piece / tiles, Span { start, end: (start + span).min(len) });
        })
    }

    fn place<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>, part: Val<'k>) -> Val<'k> {
        part * job.scalar(self.lines.count) + number
    }

    /// Keeps a part's total, or finishes the line with it if it has no other.
    fn deliver<'k>(&self, job: &Job<'h, 'k>, line: &Line<'k>, number: Val<'k>, part: Val<'k>, total: &Partial<'k>) {
        job.k.branch(
            job.scalar(self.parts).eq(1),
            || self.lines.finish(job, line, total),
            || self.lines.operator(job).global(&self.totals).store(self.place(job, number, part), total),
        );
    }

    /// Short lines cannot afford the arithmetic of parts.
    fn along_whole(&self, nested: Nested<'h>) -> Result<(), Unsupported> {
        self.launch("reduce_rows", |walker, number| {
            let (job, len) = (walker.job, walker.job.scalar(self.lines.len));
            let line = self.lines.enter(job, &self.lines.locate(job, number), number.like(0));
            self.lines.finish(job, &line, &fold_range(walker, nested, len.like(0)..line.is_live.select(len, 0)));
        })
    }

    fn along(&self, nested: Nested<'h>) -> Result<(), Unsupported> {
        self.each_piece("reduce_long_rows", |walker, number, part, Span { start, end }| {
            let line = self.lines.enter(walker.job, &self.lines.locate(walker.job, number), number.like(0));
            let total = fold_range(walker, nested, start..line.is_live.select(end, start));
            self.deliver(walker.job, &line, number, part, &total);
        })
    }

    /// Folds tiles of at most `widest` lines. With `sinks`, it scans each part from its prefix.
    fn across(&self, widest: i64, sinks: bool) -> Result<(), Unsupported> {
        let (lines, per_row) = (self.lines, self.lines.width.div_ceil(self.width));
        let depth = match lines.are_stored() {
            true => (self.task.host.constant(widest) / self.width).max(DEPTH),
            false => lines.len.max(1),
        };
        self.each_piece(if sinks { "scan_columns" } else { "reduce_columns" }, |walker, tile, part, places| {
            let (k, job, operator) = (walker.k, walker.job, lines.operator(walker.job));
            let [per_row, width, row_width, depth] =
                [per_row, self.width, lines.width, depth].map(|size| job.scalar(size));
            let column = tile % per_row * width;
            let (number, columns) =
                (tile / per_row * row_width + column, Span { start: tile.like(0), end: width.min(row_width - column) });
            let (first, running) = (lines.locate(job, number), operator.shared(Length::Fixed(widest as u32)));
            walker.positions(columns, |offset| {
                let earlier = || operator.global(&self.totals).load(self.place(job, number + offset, part - 1));
                let prefix = || operator.combine(&operator.initial(), &operator.make_if(part.gt(0), earlier));
                running.store(offset, &if sinks { prefix() } else { operator.empty() });
            });
            k.for_loop(places.start, places.end, depth, |start| {
                walker.positions(columns, |offset| {
                    let line = lines.enter(job, &first, offset);
                    k.when(line.is_live, || {
                        let total = operator.accumulator(running.load(offset));
                        k.for_loop(start, (start + depth).min(places.end), 1, |place| {
                            total.set(&lines.advance(job, &line, &[place], total.get(), sinks));
                        });
                        running.store(offset, &total.get());
                    });
                });
            });
            if !sinks {
                walker.positions(columns, |offset| {
                    self.deliver(job, &lines.enter(job, &first, offset), number + offset, part, &running.load(offset));
                });
            }
        })
    }

    /// Finishes each line from its parts' totals, or for a scan, turns those into running totals.
    fn fold_parts(&self) -> Result<(), Unsupported> {
        let kernel = self.task.kernel("fold_parts", |walker| {
            let (k, job, lines) = (walker.k, walker.job, self.lines);
            let (operator, width) = (lines.operator(job), job.scalar(lines.width));
            let totals = operator.global(&self.totals);
            k.for_loop(0, job.scalar(lines.count), width, |row| {
                let first = lines.locate(job, row);
                walker.positions(Span { start: row.like(0), end: width }, |offset| {
                    let (line, total) = (lines.enter(job, &first, offset), operator.accumulator(operator.empty()));
                    k.for_loop(0, job.scalar(self.parts), 1, |part| {
                        let place = self.place(job, row + offset, part);
                        let through = total.add(totals.load(place));
                        if lines.is_scan() {
                            totals.store(place, &through);
                        }
                    });
                    lines.finish(job, &line, &total.get());
                });
            });
        })?;
        kernel.launch(self.task.host.constant(1i64));
        Ok(())
    }
}
