//! Hands out chunks to threads, and walks a chunk a vector at a time.

use warpfold_ir::BinaryOp;
use warpfold_ir::ScalarType::{I32, I64};
use warpfold_ir::graph::Block;
use warpfold_ir::kernel::Special;
use warpfold_kernel::{Array, Builder, Val};
use warpfold_lower::{Element, Interior, Job, Patch, Region, Traits};

pub(crate) struct Walker<'j, 'h, 'k> {
    pub job: &'j Job<'h, 'k>,
    pub k: &'k Builder,
    pub lanes: usize,
    /// As an `i32`.
    pub lane: Val<'k>,
    /// How many bytes ahead to ask for the arrays that are read in order.
    prefetch: usize,
}

/// A range of positions.
#[derive(Clone, Copy)]
pub(crate) struct Span<'k> {
    pub start: Val<'k>,
    pub end: Val<'k>,
}

/// A row of the nest: its index on the other axes, the position of its first element, and the part to be visited.
struct Row<'k> {
    index: Vec<Val<'k>>,
    start: Val<'k>,
    span: Span<'k>,
}

impl<'k> Row<'k> {
    fn element(&self, position: Val<'k>) -> Element<'k> {
        Element { position, index: [&self.index[..], &[position - self.start]].concat(), given: vec![] }
    }
}

/// What one step of a walk visits.
#[derive(Clone)]
pub(crate) enum Visit<'k> {
    /// A vector of neighbours from each part.
    Vectors(Vec<Element<'k>>),
    /// One element, the same in every lane.
    Single(Element<'k>),
}

impl<'k> Visit<'k> {
    pub fn first(&self) -> &Element<'k> {
        match self {
            Self::Vectors(elements) => &elements[0],
            Self::Single(element) => element,
        }
    }

    pub fn elements(self) -> Vec<Element<'k>> {
        match self {
            Self::Vectors(elements) => elements,
            Self::Single(element) => vec![element],
        }
    }
}

impl<'j, 'h, 'k> Walker<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, lanes: usize, prefetch: usize) -> Self {
        Self { job, k: job.k, lanes, lane: job.k.special(Special::Thread, I32), prefetch }
    }

    /// Takes chunks of `len` elements, in ascending order, until none is left. `visit` gets each one's number too.
    pub fn chunks(&self, len: Val<'k>, visit: impl FnOnce(Val<'k>, Span<'k>)) {
        self.chunks_of(self.job.size, len, visit);
    }

    /// The same for `size` things other than the nest's elements.
    pub fn chunks_of(&self, size: Val<'k>, len: Val<'k>, visit: impl FnOnce(Val<'k>, Span<'k>)) {
        let k = self.k;
        let taken = k.variables(&[len]);
        let take = || {
            taken.set(&[self.job.counters().atomic_combine(BinaryOp::Add, 0, 1).cast(I64)]);
            (taken.get()[0] * len).lt(size)
        };
        k.while_loop(take, || {
            let number = taken.get()[0];
            visit(number, Span { start: number * len, end: (number * len + len).min(size) });
        });
    }

    /// This block's equal share of `0..len`.
    pub fn share(&self, len: Val<'k>) -> Span<'k> {
        let each = len.div_ceil(self.k.special(Special::GridSize, I64));
        let start = (self.k.special(Special::Block, I64) * each).min(len);
        Span { start, end: (start + each).min(len) }
    }

    /// Walks `span` in order, or as up to `parts` side by side; row by row if `block` needs an index of several axes.
    pub fn walk(&self, block: &Block, span: Span<'k>, parts: usize, visit: impl Fn(Visit<'k>)) {
        let (job, traits) = (self.job, Traits::of(self.job.nest, block));
        let streams: Vec<_> = job.streams(block).into_iter().map(|stream| stream.1).collect();
        let may_split = block.token == job.nest.body.token && !traits.loops && self.lanes > 1;
        if let Some(interior) = Interior::of(job.step).filter(|inner| may_split && Patch::suits(job.step, Some(inner)))
        {
            return self.walk_around(&interior, span, visit);
        }
        if job.nest.extents.len() < 2 || !traits.uses_index {
            return self.line(span, parts, &streams, |position| job.element(position), visit);
        }
        self.rows(span, |row| self.line(row.span, 1, &streams, |position| row.element(position), visit));
    }

    /// Walks `span` of the body, `count` neighbouring vectors at a time for as far as they fit.
    pub fn walk_abreast(&self, span: Span<'k>, count: usize, visit: impl Fn(Visit<'k>)) {
        let (k, job, width) = (self.k, self.job, count * self.lanes);
        let line = |span: Span<'k>, element: &dyn Fn(Val<'k>) -> Element<'k>| {
            let rest = span.start + (span.end - span.start) / width * width;
            k.for_loop(span.start, rest, width, |first| {
                let first = first + k.special(Special::Thread, I64);
                visit(Visit::Vectors((0..count).map(|number| element(first + number * self.lanes)).collect()));
            });
            self.line(Span { start: rest, ..span }, 1, &[], element, &visit);
        };
        if job.nest.extents.len() < 2 || !Traits::of(job.nest, &job.nest.body).uses_index {
            return line(span, &|position| job.element(position));
        }
        self.rows(span, |row| line(row.span, &|position| row.element(position)));
    }

    /// Walks `span` in order, with vectors only in the interior, where they need no test for an edge.
    fn walk_around(&self, interior: &Interior, span: Span<'k>, visit: impl Fn(Visit<'k>)) {
        let (k, job, ranges) = (self.k, self.job, interior.ranges(self.job));
        let patch = Patch::new(job.step, Some(interior), vec![1; ranges.len()], &[]);
        self.rows(span, |row| {
            let outer = row.index.iter().zip(&ranges);
            let is_inner = outer.fold(k.constant(true), |all, (at, &(start, end))| all & at.ge(start) & at.lt(end));
            let within = |column| (row.start + column).max(row.span.start).min(row.span.end);
            let (start, end) = ranges[ranges.len() - 1];
            let (start, end) = (within(start), within(is_inner.select(end, start)));
            let singles =
                |start, end| k.for_loop(start, end, 1, |position| visit(Visit::Single(row.element(position))));
            singles(row.span.start, start);
            let inner = |position| patch.elements(job, Region::Interior, &row.element(position).index).remove(0);
            singles(self.vectors(Span { start, end }, 1, &[], inner, &visit), row.span.end);
        });
    }

    /// Visits the part of each row that lies in `span`.
    fn rows(&self, span: Span<'k>, visit: impl FnOnce(&Row<'k>)) {
        let (k, job) = (self.k, self.job);
        let first = job.element(span.start);
        let (&column, row) = first.index.split_last().expect("there is an axis");
        let width = job.get(job.nest.extents[row.len()]);
        let (row, row_start) = (k.variables(row), k.variables(&[span.start - column]));
        k.while_loop(
            || row_start.get()[0].max(span.start).lt(span.end),
            || {
                let (index, start) = (row.get(), row_start.get()[0]);
                let end = start + width;
                visit(&Row {
                    index: index.clone(),
                    start,
                    span: Span { start: start.max(span.start), end: end.min(span.end) },
                });
                // Counting on spares short rows a division each.
                row.set(&job.successor(&index));
                row_start.set(&[end]);
            },
        );
    }

    /// Visits a range of some other array than the nest's, a vector at a time.
    pub fn positions(&self, span: Span<'k>, visit: impl Fn(Val<'k>)) {
        self.walk_positions(span, |step| visit(step.first().position));
    }

    /// The same, for a caller that must tell vectors from single elements.
    pub fn walk_positions(&self, span: Span<'k>, visit: impl Fn(Visit<'k>)) {
        self.line(span, 1, &[], |position| Element { position, index: vec![], given: vec![] }, visit);
    }

    /// Asks for what lies some way past `position`, in an array that is read in order.
    pub fn prefetch(&self, array: Array<'k>, position: Val<'k>) {
        if self.prefetch > 0 {
            array.prefetch(position + self.prefetch / array.element().size());
        }
    }

    fn line(
        &self,
        span: Span<'k>,
        parts: usize,
        streams: &[Array<'k>],
        element: impl Fn(Val<'k>) -> Element<'k>,
        visit: impl Fn(Visit<'k>),
    ) {
        let rest = self.vectors(span, parts, streams, &element, &visit);
        self.k.for_loop(rest, span.end, 1, |position| visit(Visit::Single(element(position))));
    }

    /// Visits as much of `span` as whole vectors cover, and gives the position at which the rest starts.
    fn vectors(
        &self,
        span: Span<'k>,
        parts: usize,
        streams: &[Array<'k>],
        element: impl Fn(Val<'k>) -> Element<'k>,
        visit: impl Fn(Visit<'k>),
    ) -> Val<'k> {
        let (k, mut rest) = (self.k, span.start);
        if self.lanes > 1 {
            let part = (span.end - span.start) / (parts * self.lanes) * self.lanes;
            rest = span.start + part * parts;
            k.for_loop(span.start, span.start + part, self.lanes, |first| {
                // Several parts keep the processor's own prefetcher busy, and asking as well only slows it.
                streams.iter().filter(|_| parts == 1).for_each(|&array| self.prefetch(array, first));
                let first = first + k.special(Special::Thread, I64);
                visit(Visit::Vectors((0..parts).map(|number| element(first + part * number)).collect()));
            });
        }
        rest
    }
}
