//! Shares out the reductions of consecutive segments by their work, however uneven their lengths are.
//!
//! Elements and ends of segments lie on one path, on which an end counts as several elements. Each worker takes an
//! equal share of the path, and finishes the segments that end in it. The first of those may have begun in earlier
//! shares, so a second kernel finishes it, from what each of them had left over.
//!
//! Offsets that fail their checks stay harmless. The search gives results in the order of its keys whatever it
//! searches, so every segment still falls to one worker, which reports it; and every range is clamped.

use crate::{Element, Job, Nested, Partial, PartialArrays, PartialBuffers};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Flow, Op, Value};
use warpfold_ir::{BinaryOp, ScalarOp};
use warpfold_kernel::Val;
use warpfold_plan::{Buffer, Host, HostVal, Step};

/// How many elements take as long as the end of a segment: fewer, if each is a gather.
fn end_weight(nested: &Nested) -> i64 {
    if nested.gathers() { 8 } else { 16 }
}

pub struct Segments<'h> {
    pub nested: Nested<'h>,
    start: Value,
    end: Value,
    len: HostVal<'h>,
    /// The length of the whole path, and of each share.
    pub path: HostVal<'h>,
    share: HostVal<'h>,
    /// For each share: the segment that it leaves to the second kernel or -1, its part of that one, and its part of
    /// the segment that goes on after it.
    deferred: Buffer,
    heads: PartialBuffers,
    tails: PartialBuffers,
}

/// One segment, as a lane has entered it.
pub struct Segment<'k> {
    element: Element<'k>,
    pub start: Val<'k>,
    pub end: Val<'k>,
}

/// A worker's share: the segments that end in it, and the elements that lie in it and in any segment.
pub struct Share<'k> {
    pub number: Val<'k>,
    pub segments: std::ops::Range<Val<'k>>,
    pub elements: std::ops::Range<Val<'k>>,
}

impl<'h> Segments<'h> {
    /// The reduction of each segment, if its items and its operator depend on nothing but the elements' positions.
    pub fn of(step: &'h Step<'h>, host: &'h Host) -> Option<Self> {
        let (Flow::Segments { start, end, len }, mut nested) = (&step.nest.flow, Nested::of(step)?) else {
            return None;
        };
        let made_by = |ops: &[Op], op: BinaryOp, from: [Value; 2]| {
            ops.iter().find_map(|made| match made {
                Op::Scalar { result, op: own, operands, .. } if *own == ScalarOp::from(op) && *operands == from => {
                    Some(*result)
                }
                _ => None,
            })
        };
        let (inner, body) = (nested.inner, &nested.inner.body.ops);
        let position = made_by(body, BinaryOp::Add, [*start, nested.place]);
        let of_segment: Vec<_> = nested
            .before
            .iter()
            .flat_map(Op::results)
            .chain([nested.place, step.nest.index[0], step.nest.body.token])
            .collect();
        let mut used: Vec<_> = nested.fold().items.iter().chain(&nested.fold().combiner.results).copied().collect();
        for op in inner.ops().filter(|op| position.is_none_or(|position| op.results() != [position])) {
            op.walk(&mut |op| op.each_use(|value| used.push(value)));
        }
        let covers = made_by(nested.before, BinaryOp::Sub, [*end, *start]) == Some(inner.extents[0]);
        if !covers || used.iter().any(|value| of_segment.contains(value)) {
            return None;
        }
        nested.place = position.unwrap_or(nested.place);
        let (len, partials) = (step.size_of(&[*len], host), || PartialBuffers::of(nested.fold(), step, host));
        let (path, share) = (len + host.value(step.size) * end_weight(&nested), host.declare_size());
        let (deferred, heads, tails) = (host.declare(I64), partials(), partials());
        Some(Self { nested, start: *start, end: *end, len, path, share, deferred, heads, tails })
    }

    /// Cuts the path into `shares`, which is zero only if the path is empty.
    pub fn allocate(&self, host: &'h Host, shares: HostVal<'h>) {
        host.assign(self.share, self.path.div_ceil(shares.max(1)));
        host.allocate(self.deferred, shares);
        [&self.heads, &self.tails].iter().for_each(|partials| partials.allocate(host, shares));
    }

    pub fn enter<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>) -> Segment<'k> {
        let element = job.element(number);
        self.nested.enter(job, &element);
        let end = job.get(self.end).max(0).min(job.scalar(self.len));
        Segment { element, start: job.get(self.start).max(0).min(end), end }
    }

    /// The elements of `share` that lie in the segment that was entered last.
    pub fn within<'k>(&self, job: &Job<'h, 'k>, share: &Share<'k>) -> std::ops::Range<Val<'k>> {
        let (start, end, own) = (job.get(self.start), job.get(self.end), &share.elements);
        // A CPU predicts this branch, whereas the first load of every segment would wait for the clamps.
        let is_inside = own.start.le(start) & start.le(end) & end.le(own.end);
        let ends = job.k.update_if(!is_inside, &[start, end], || {
            let start = start.max(own.start).min(own.end);
            vec![start, end.min(own.end).max(start)]
        });
        ends[0]..ends[1]
    }

    /// How many segments end, and how many elements lie, before the share with this number.
    ///
    /// A team of `lanes` searches together: `lane` is this one's place in it, and `count` tells how many set a flag.
    pub fn search<'k>(
        &self,
        job: &Job<'h, 'k>,
        number: Val<'k>,
        (lane, lanes): (Val<'k>, u32),
        count: impl FnOnce(Val<'k>) -> Val<'k>,
    ) -> [Val<'k>; 2] {
        let (k, point) = (job.k, number * job.scalar(self.share));
        // The count lies between these bounds. Every team takes as many steps as the widest gap would need.
        let (bounds, gap) = (k.variables(&[point.like(0), job.size]), k.variables(&[job.size]));
        k.while_loop(
            || gap.get()[0].gt(0),
            || {
                let (least, most, step) = (bounds.get()[0], bounds.get()[1], gap.get()[0] / (lanes + 1) + 1);
                let through = least + (lane.cast(I64) + 1) * step;
                let end = self.enter(job, through.min(job.size) - 1).end;
                let least = least
                    + count(through.le(most) & (end + through * end_weight(&self.nested)).le(point)).cast(I64) * step;
                bounds.set(&[least, most.min(least + step - 1)]);
                gap.set(&[step - 1]);
            },
        );
        let ended = bounds.get()[0];
        let next = self.enter(job, ended.min(job.size - 1));
        [ended, (point - ended * end_weight(&self.nested)).max(next.start).min(next.end)]
    }

    /// The share between two results of [`Segments::search`].
    pub fn share<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>, from: [Val<'k>; 2], to: [Val<'k>; 2]) -> Share<'k> {
        // Only bad offsets give more elements than a share is long.
        let elements = from[1]..to[1].max(from[1]).min(from[1] + job.scalar(self.share));
        Share { number, segments: from[0]..to[0], elements }
    }

    /// Takes a share's part of the segment that was entered last, and that ends in it.
    pub fn end_segment<'k>(&self, job: &Job<'h, 'k>, share: &Share<'k>, segment: &Segment<'k>, part: &Partial<'k>) {
        job.k.branch(
            segment.element.position.eq(share.segments.start),
            || self.partials(job, &self.heads).store(share.number, part),
            || self.nested.finish(job, &segment.element, part),
        );
    }

    /// Takes a share's part of the segment that goes on after it.
    pub fn end_share<'k>(&self, job: &Job<'h, 'k>, share: &Share<'k>, tail: &Partial<'k>) {
        let ends_any = share.segments.start.lt(share.segments.end);
        job.buffer(self.deferred).store(share.number, ends_any.select(share.segments.start, -1));
        self.partials(job, &self.tails).store(share.number, tail);
    }

    /// The second kernel's work for a share, if it `exists`. Every lane calls `fold`, for the tails in a range.
    pub fn finish_deferred<'k>(
        &self,
        job: &Job<'h, 'k>,
        number: Val<'k>,
        exists: Val<'k>,
        fold: impl FnOnce(&PartialArrays<'k>, std::ops::Range<Val<'k>>) -> Partial<'k>,
    ) {
        let deferred = job.buffer(self.deferred).load(number);
        let (segment, is_wanted) = (self.enter(job, deferred.max(0)), exists & deferred.ge(0));
        let first = ((segment.start + deferred * end_weight(&self.nested)) / job.scalar(self.share)).min(number);
        let earlier = fold(&self.partials(job, &self.tails), is_wanted.select(first, number)..number);
        job.k.when(is_wanted, || {
            let total = self.nested.operator(job).combine(&earlier, &self.partials(job, &self.heads).load(number));
            self.nested.finish(job, &segment.element, &total);
        });
    }

    fn partials<'k>(&self, job: &Job<'h, 'k>, buffers: &PartialBuffers) -> PartialArrays<'k> {
        self.nested.operator(job).global(buffers)
    }
}
