//! Maps with an interior, such as stencils. A thread takes a band of a few rows, and walks its interior a [`Patch`] of
//! vectors at a time, with no test for an edge. The few elements outside the interior go one by one.

use super::{Version, by_access, line_len};
use crate::Task;
use crate::walk::{Span, Walker};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::kernel::{Access, Special};
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Interior, Patch, PatchLimits, Region, Side, extents};
use warpfold_plan::Unsupported;

/// Shorter rows have no room for vectors.
const MIN_ROW: i64 = 16;
/// Rows up to this long are asked for a band ahead, since the processor sees no pattern in several that share a page.
/// Longer ones are asked for a little further along.
const SHORT_ROW: i64 = 2048;
const ALONG: i64 = 128;

pub(super) fn schedule(task: &Task, interior: &Interior, general: Version) -> Result<(), Unsupported> {
    let (step, host, last) = (task.step, task.host, task.step.nest.index.len() - 1);
    // To load a neighbour again is quicker than to spill it. Machines with 64-byte vectors have twice the registers.
    let waiting = task.tuning.count("cpu.band_waiting", (task.vector_bytes / 2).max(16));
    let limits = PatchLimits { pack: 1, elements: task.tuning.count("cpu.band", 4), loads: 128, waiting };
    let patches = [Patch::best_sides(step, Some(interior), limits), vec![1; last + 1]];
    let [band, line] = patches.map(|sides| Patch::new(step, Some(interior), sides, &[]));
    let row = extents(step, host)[last];
    let in_bands = |access| {
        let sides = band.sides[..last].iter().map(|&side| Side::Fixed(side));
        let cells = Cells::new(step, host, sides.chain([Side::Chosen(task.chunk().min(row))]).collect());
        let ahead = row.le(SHORT_ROW).select(row * band.sides[last.saturating_sub(1)] as i64, ALONG);
        task.in_cells("map_bands", &cells, |walker, origin| {
            let job = walker.job;
            let interior = interior.ranges(job).into_iter().map(|(start, end)| Span { start, end }).collect();
            let columns = Span { start: origin[last], end: origin[last] + cells.len(job, &origin, last) };
            Band { walker, interior, columns, access, ahead: job.scalar(ahead) }.run(&origin[..last], &band, &line);
        })
    };
    let is_long = host.constant(MIN_ROW).le(row);
    host.branch(is_long, || by_access(task, band.cost(), &in_bands), || task.by_output_size(general))
}

struct Band<'w, 'j, 'h, 'k> {
    walker: &'w Walker<'j, 'h, 'k>,
    /// On each axis.
    interior: Vec<Span<'k>>,
    columns: Span<'k>,
    access: Access,
    /// How many elements ahead to ask for the inputs.
    ahead: Val<'k>,
}

impl<'k> Band<'_, '_, '_, 'k> {
    fn run(&self, first_row: &[Val<'k>], band: &Patch, line: &Patch) {
        let (k, job, sides) = (self.walker.k, self.walker.job, &band.sides[..first_row.len()]);
        let (rows, is_done) = (sides.iter().product::<usize>(), self.is_interior(first_row, band));
        k.when(is_done, || self.vectors(first_row, band));
        k.for_unrolled(0, k.constant(rows as i64), 1, 1, |mut number| {
            let mut row = first_row.to_vec();
            for (at, &side) in row.iter_mut().zip(sides).rev() {
                (*at, number) = (*at + number % side, number / side);
            }
            let extents = job.get_all(&job.nest.extents);
            let exists = row.iter().zip(extents).fold(k.constant(true), |all, (at, extent)| all & at.lt(extent));
            k.when(exists, || {
                let (is_interior, inner) = (self.is_interior(&row, line), self.inner_columns());
                let nothing = Span { end: inner.start, ..inner };
                k.when(k.constant(rows > 1) & is_interior & !is_done, || self.ends(&row, line, nothing));
                let done = Span { end: is_interior.select(inner.end, inner.start), ..inner };
                self.around(self.columns, done, 1, |column| {
                    job.sink(&[vec![job.element_at([&row[..], &[column]].concat())]], Access::Plain);
                });
            });
        });
    }

    fn inner_columns(&self) -> Span<'k> {
        let Span { start, end } = self.interior[self.interior.len() - 1];
        Span { start: start.max(self.columns.start), end: end.min(self.columns.end) }
    }

    /// Whether the rows of `patch` lie in the interior, with room for a vector.
    fn is_interior(&self, first_row: &[Val<'k>], patch: &Patch) -> Val<'k> {
        let (Span { start, end }, axes) =
            (self.inner_columns(), first_row.iter().zip(&patch.sides).zip(&self.interior));
        let has_room = (end - start).ge(self.walker.lanes);
        axes.fold(has_room, |all, ((&at, &side), span)| all & at.ge(span.start) & (at + side).le(span.end))
    }

    /// Steps through `all` but for `hole`, in one loop, so that the body is copied only once.
    fn around(&self, all: Span<'k>, hole: Span<'k>, step: usize, visit: impl FnOnce(Val<'k>)) {
        let skipped = hole.end - hole.start;
        let past_hole = |at: Val<'k>| visit(at.lt(hole.start).select(at, at + skipped));
        self.walker.k.for_unrolled(all.start, all.end - skipped, step, 1, past_hole);
    }

    /// Only whole cache lines that the ends of the row do not touch may be streamed.
    fn vectors(&self, first_row: &[Val<'k>], patch: &Patch) {
        let (&Walker { k, job, lanes, .. }, Span { start, end }) = (self.walker, self.inner_columns());
        let line = line_len(job.step).max(lanes);
        let start = (start + lanes - 1).div_ceil(line) * line;
        let middle = Span { start, end: ((end - lanes) / line * line).max(start) };
        self.ends(first_row, patch, middle);
        k.for_loop(middle.start, middle.end, lanes, |column| {
            patch.prefetch(job, &[first_row, &[column]].concat(), self.ahead);
            self.sink(first_row, patch, column, self.access);
        });
    }

    /// The vectors on either side of `middle`. The first and the last are moved inside, and repeat some elements.
    fn ends(&self, first_row: &[Val<'k>], patch: &Patch, middle: Span<'k>) {
        let (lanes, Span { start, end }) = (self.walker.lanes, self.inner_columns());
        self.around(Span { start: start - start % lanes, end }, middle, lanes, |column| {
            self.sink(first_row, patch, column.max(start).min(end - lanes), Access::Plain);
        });
    }

    fn sink(&self, first_row: &[Val<'k>], patch: &Patch, first_column: Val<'k>, access: Access) {
        let (job, column) = (self.walker.job, first_column + self.walker.k.special(Special::Thread, I64));
        let elements = patch.elements(job, Region::Interior, &[first_row, &[column]].concat());
        job.sink(&elements.into_iter().map(|element| vec![element]).collect::<Vec<_>>(), access);
    }
}
