//! Work that folds many lines of one length, each on its own: a reduction for each element of a map, or a scan along
//! an axis. Lines are numbered in row-major order.

use crate::stride::{Stride, strides};
use crate::{Element, Job, Nested, Operator, Partial, PartialBuffers, Traits};
use warpfold_ir::graph::{Fold, Value};
use warpfold_ir::kernel::Access;
use warpfold_ir::{BinaryOp, MAX_ELEMENTS};
use warpfold_kernel::Val;
use warpfold_plan::{Host, HostVal, Step};

#[derive(Clone, Copy)]
pub struct Lines<'h> {
    kind: Kind<'h>,
    step: &'h Step<'h>,
    /// Zero if the step is skipped.
    pub count: HostVal<'h>,
    /// Each run of so many lines differs only in the nest's last index.
    pub width: HostVal<'h>,
    pub len: HostVal<'h>,
}

#[derive(Clone, Copy)]
enum Kind<'h> {
    Reduced(Nested<'h>),
    /// `stride` is the distance between neighbours in a line.
    Scanned {
        axis: usize,
        stride: HostVal<'h>,
    },
}

/// A line that a lane has started on.
pub struct Line<'k> {
    /// The map's element, or the scan's first.
    element: Element<'k>,
    /// False if a failed check forbids its items.
    pub is_live: Val<'k>,
}

fn on_host<'h>(step: &Step, host: &'h Host, value: Value) -> Option<HostVal<'h>> {
    host.input(step.input(value)?)
}

impl<'h> Lines<'h> {
    /// The reductions of a map, if they have one length, which the host knows.
    pub fn reduced(step: &'h Step<'h>, host: &'h Host) -> Option<Self> {
        let nested = Nested::of(step)?;
        // The length of a reduction that is skipped has passed no check.
        let len = on_host(step, host, nested.inner.extents[0])?.max(0).min(MAX_ELEMENTS);
        Some(Self::new(step, host, Kind::Reduced(nested), host.value(step.size), len))
    }

    /// The lines of a scan along `axis`, which is not the last.
    pub fn scanned(step: &'h Step<'h>, host: &'h Host, axis: usize) -> Self {
        let extents = &step.nest.extents;
        let (len, stride) = (step.size_of(&extents[axis..=axis], host), step.size_of(&extents[axis + 1..], host));
        Self::new(step, host, Kind::Scanned { axis, stride }, host.value(step.size) / len.max(1), len)
    }

    fn new(step: &'h Step<'h>, host: &'h Host, kind: Kind<'h>, count: HostVal<'h>, len: HostVal<'h>) -> Self {
        let width = step.size_of(&step.nest.extents[step.nest.extents.len() - 1..], host).max(1);
        Self { kind, step, count, width, len }
    }

    pub fn is_scan(&self) -> bool {
        matches!(self.kind, Kind::Scanned { .. })
    }

    /// The reduction, if neighbouring lanes read memory better along one line than across several.
    pub fn best_along(&self) -> Option<Nested<'h>> {
        let Kind::Reduced(nested) = self.kind else { return None };
        let far = |pick: fn(&(Stride, Stride)) -> Stride| {
            self.strides(nested).iter().filter(|strides| pick(strides) == Stride::Far).count()
        };
        (far(|strides| strides.0) < far(|strides| strides.1)).then_some(nested)
    }

    /// Whether each line reads memory of its own.
    pub fn are_stored(&self) -> bool {
        let Kind::Reduced(nested) = self.kind else { return true };
        self.strides(nested).iter().any(|&(along, across)| along.min(across) > Stride::Zero)
    }

    /// Those of each of an item's loads, along a line and from line to line.
    fn strides(&self, nested: Nested) -> Vec<(Stride, Stride)> {
        let nest = self.step.nest;
        let across = strides(&nest.body.ops, nest.index[nest.index.len() - 1]);
        strides(&nested.inner.body.ops, nested.place).into_iter().map(|(load, along)| (along, across[&load])).collect()
    }

    /// Whether every line is whole packs of `pack` items, and starts on one in each of `nested`'s streams.
    pub fn are_aligned(&self, nested: Nested, host: &'h Host, pack: usize) -> HostVal<'h> {
        let widths = nested.streamed(self.step).into_iter().filter_map(|load| load.shape[1..].last());
        let widths = widths.map(|&width| on_host(self.step, host, width).expect("a stream's shape is known"));
        (widths.fold(self.len, |all, width| all.with(BinaryOp::Or, width)) & (pack as i64 - 1)).le(0)
    }

    pub fn fold(&self) -> &'h Fold {
        match self.kind {
            Kind::Reduced(nested) => nested.fold(),
            Kind::Scanned { .. } => self.step.nest.fold.as_ref().expect("it is a scan"),
        }
    }

    /// Those of one item, with the operator and whatever runs for each prefix.
    pub fn traits(&self) -> Traits {
        let nest = self.step.nest;
        match self.kind {
            Kind::Reduced(nested) => nested.traits(),
            Kind::Scanned { .. } => Traits::with_combiners(nest, &nest.body).and(Traits::of(nest, nest.sink_block())),
        }
    }

    pub fn declare_partials(&self, host: &Host) -> PartialBuffers {
        PartialBuffers::of(self.fold(), self.step, host)
    }

    pub fn operator<'j, 'k>(&self, job: &'j Job<'h, 'k>) -> Operator<'j, 'h, 'k> {
        Operator::new(job, self.fold())
    }

    /// Where the line with this number is.
    pub fn locate<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>) -> Element<'k> {
        let Kind::Scanned { stride, .. } = self.kind else { return job.element(number) };
        let stride = job.scalar(stride);
        job.element(number + number / stride * stride * (job.scalar(self.len) - 1))
    }

    /// Starts on the line that lies `offset` further along the last axis than `first`.
    pub fn enter<'k>(&self, job: &Job<'h, 'k>, first: &Element<'k>, offset: Val<'k>) -> Line<'k> {
        let element = moved(first, first.index.len() - 1, offset, offset);
        let is_live = match self.kind {
            Kind::Reduced(nested) => nested.enter(job, &element),
            Kind::Scanned { .. } => job.k.constant(true),
        };
        Line { element, is_live }
    }

    fn items<'k>(&self, job: &Job<'h, 'k>, line: &Line<'k>, places: &[Val<'k>]) -> Vec<Partial<'k>> {
        match self.kind {
            Kind::Reduced(nested) => nested.items(job, places, &[]),
            Kind::Scanned { axis, stride } => {
                let item =
                    |&place| Partial::of(job.item(&moved(&line.element, axis, place, place * job.scalar(stride))));
                places.iter().map(item).collect()
            }
        }
    }

    /// Combines the items at `places` in on the right of `total`. With `sinks`, a scan also runs those for each.
    pub fn advance<'k>(
        &self,
        job: &Job<'h, 'k>,
        line: &Line<'k>,
        places: &[Val<'k>],
        mut total: Partial<'k>,
        sinks: bool,
    ) -> Partial<'k> {
        let (operator, mut sunk) = (self.operator(job), Vec::new());
        for (&place, item) in places.iter().zip(self.items(job, line, places)) {
            let through = operator.combine(&total, &item);
            let before = std::mem::replace(&mut total, through);
            if let (Kind::Scanned { axis, stride }, Some(scan), true) = (self.kind, job.nest.scan(), sinks) {
                let mut element = moved(&line.element, axis, place, place * job.scalar(stride));
                let prefix = if scan.exclusive { before.values } else { total.values.clone() };
                element.given.extend(scan.prefixes.iter().copied().zip(prefix));
                sunk.push(vec![element]);
            }
        }
        if !sunk.is_empty() {
            job.sink(&sunk, Access::Plain);
        }
        total
    }

    /// Gives a reduction the total of its items.
    pub fn finish<'k>(&self, job: &Job<'h, 'k>, line: &Line<'k>, total: &Partial<'k>) {
        if let Kind::Reduced(nested) = self.kind {
            nested.finish(job, &line.element, total);
        }
    }
}

/// The element that lies `steps` further along `axis`, which is `distance` positions.
fn moved<'k>(element: &Element<'k>, axis: usize, steps: Val<'k>, distance: Val<'k>) -> Element<'k> {
    let mut moved = Element { position: element.position + distance, ..element.clone() };
    moved.index[axis] = moved.index[axis] + steps;
    moved
}
