//! Consecutive runs of a vector, and what is done with each.

use crate::control::branch;
use crate::tensor::scan::{Side, Start};
use crate::tensor::{nest, stack};
use crate::trace::{Id, Parts, Site};
use crate::{Element, Exp, Stack, Tensor, Val, Vector, val};
use std::fmt;
use warpfold_ir::graph::{self, Flow, Nest, Op};
use warpfold_ir::{BinaryOp, FaultKind};

/// Consecutive runs of a vector (`D` is 1), or the same runs of each row of a matrix (`D` is 2).
///
/// [`segments`](Vector::segments), [`segments_at`](Vector::segments_at), [`split`](Vector::split) and
/// [`chunk_by`](Vector::chunk_by) give them. Reductions and scans share out their work by elements, so the lengths may
/// be as uneven as they like. A reduction gives one element for each segment; a scan leaves out the elements that lie
/// in no segment.
///
/// ```
/// # use warpfold::prelude::*;
/// let totals = Device::auto()?.compile(|xs: Vector<i32>, lengths: Vector<u8>| {
///     let segments = xs.segments(lengths);
///     (segments.sum(), segments.scan(|a, b| a + b))
/// })?;
/// let (sums, running) = totals.run(&[1, 2, 3, 4, 5], &[2, 0, 3])?;
/// assert_eq!((sums.to_vec()?, running.to_vec()?), (vec![3, 0, 12], vec![1, 3, 3, 7, 12]));
/// # Ok::<(), warpfold::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Segments<T, const D: usize> {
    pub(super) items: Vector<T>,
    pub(super) bounds: Bounds,
    /// That of a reduction's result. Only its last axis counts segments.
    pub(super) shape: [Val<i64>; D],
    /// How many elements of a row lie in segments, if that is known already.
    pub(super) covered: Option<Val<i64>>,
}

/// Offsets into `len` elements. They are checked where they are used, so that nothing has to wait for them.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// The operation that was given them, to which their faults belong.
    pub site: Site,
    pub offsets: Vector<i64>,
    pub len: Val<i64>,
    pub starts_at_zero: bool,
}

impl Bounds {
    pub fn count(self) -> Val<i64> {
        self.offsets.extents(self.site)[0] - 1
    }

    /// The checked start and end of a segment.
    fn of(self, segment: Val<i64>) -> (Val<i64>, Val<i64>) {
        let [start, end] = [segment, segment + 1].map(|index| self.offsets.read(self.site, [index]));
        self.check(segment, start, end);
        (start, end)
    }

    fn check(self, segment: Val<i64>, start: Val<i64>, end: Val<i64>) {
        let holds = start.ge(0) & start.le(end) & end.le(self.len);
        self.site.check(holds, FaultKind::InvalidSegment, (segment, start, end), self.len);
    }

    fn lengths(self) -> Vector<i64> {
        Vector::from_fn(self.site, [self.count()], |[segment]| {
            let (start, end) = self.of(segment);
            end - start
        })
    }

    /// Where the first segment starts, and how many elements all have, once every one has passed its check.
    pub fn span(self) -> (Val<i64>, Val<i64>) {
        let covered = self.lengths().reduce_by(self.site, Some(0i64), BinaryOp::Add, |length| length);
        let first = match self.starts_at_zero {
            true => val(0),
            false => self.count().gt(0).select(self.offsets.read(self.site, [val(0)]), 0),
        };
        // A lane that has failed a check carries on, so its loads need this one too.
        self.check(val(0), first, first + covered);
        (first, covered)
    }
}

impl<T: Element, const D: usize> Segments<T, D> {
    /// The number of elements in each segment.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let runs = Device::auto()?.compile(|xs: Vector<char>| xs.chunk_by(|x| x).lengths())?;
    /// assert_eq!(runs.run(&['a', 'a', 'b'])?.to_vec()?, [2, 1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn lengths(self) -> Tensor<i64, D> {
        self.bounds.lengths().with_shape(Site::here("lengths"), self.shape)
    }

    /// Applies `f` to each segment. Scalars give one element for each; vectors, of any lengths, are laid end to end.
    ///
    /// A closure that only reduces its segment is balanced as [`reduce`](Self::reduce) is. Otherwise one thread takes
    /// each segment. If `f` gives a vector it is traced twice, first for the length alone.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let centre = Device::auto()?.compile(|xs: Vector<i32>, lengths: Vector<i32>| {
    ///     xs.segments(lengths).map(|segment| (segment - segment.min(), segment.min()))
    /// })?;
    /// let (offsets, least) = centre.run(&[5, 3, 9, 8, 7], &[2, 3])?;
    /// assert_eq!((offsets.to_vec()?, least.to_vec()?), (vec![2, 0, 2, 1, 0], vec![3, 7]));
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn map<R: Stack<D>>(self, f: impl Fn(Vector<T>) -> R) -> R::Joined {
        let site = Site::here("map");
        let size = |part: &Parts| site.record(|trace| trace.builder.size(&part.shape));
        let (nest, (given, sizes)) = self.over(site, |_, segment| {
            let given = stack::parts_of(site, || f(segment));
            let sizes: Vec<_> = given.iter().filter(|part| !part.shape.is_empty()).map(size).collect();
            (given, sizes)
        });
        if sizes.is_empty() {
            return stack::assemble(site, &self.finish(site, nest, given, Vec::new()));
        }
        let lengths = self.finish(
            site,
            nest,
            sizes.iter().map(|&size| Parts { shape: vec![], fields: vec![size] }).collect(),
            vec![],
        );
        let offsets = |part: Parts| {
            site.record(|trace| Tensor::<i64, D>::from_parts(trace, part)).flatten().offsets_of_lengths(site)
        };
        let offsets: Vec<_> = lengths.into_iter().map(offsets).collect();
        let total = |offsets: &Vector<i64>| nest::checked_shape(site, offsets.read(site, [self.bounds.count()]))[0];
        let totals: Vec<_> = offsets.iter().map(total).collect();

        let (nest, (given, stacks)) = self.over(site, |number, segment| {
            let range = |offsets: &Vector<i64>| [number, number + 1].map(|index| offsets.read(site, [index]));
            let ranges: Vec<_> = offsets.iter().map(range).collect();
            let given = stack::parts_of(site, || f(segment));
            let tensors = given.iter().filter(|part| !part.shape.is_empty()).zip(ranges).zip(&totals);
            let stacks =
                tensors.map(|((part, [start, end]), &total)| join(site, part, start, end - start, total)).collect();
            (given, stacks)
        });
        stack::assemble(site, &self.finish(site, nest, given, stacks))
    }

    /// A nest over the segments, whose body gets each one's number and elements.
    fn over<R>(self, site: Site, body: impl FnOnce(Val<i64>, Vector<T>) -> R) -> (Nest, R) {
        let (mut nest, (bounds, result)) = nest::over(site, &site.flatten(self.bounds.count()), |index| {
            let number = site.assemble(index);
            let (start, end) = self.bounds.of(number);
            let segment = Vector::from_fn(site, [end - start], |[offset]| self.items.read(site, [start + offset]));
            (site.flatten([start, end]), body(number, segment))
        });
        nest.flow = Flow::Segments { start: bounds[0], end: bounds[1], len: site.flatten(self.bounds.len)[0] };
        (nest, result)
    }

    /// Has `nest` store each scalar of `given`, and join each tensor by the next of `stacks`.
    fn finish(self, site: Site, mut nest: Nest, given: Vec<Parts>, stacks: Vec<(Id, Vec<graph::Stack>)>) -> Vec<Parts> {
        site.record(|trace| {
            let (index, shape, mut stacks) = (nest.index.clone(), trace.flatten(self.shape), stacks.into_iter());
            let sink = |part: Parts| {
                if part.shape.is_empty() {
                    return Parts {
                        shape: shape.clone(),
                        fields: nest::add_stores(trace, &mut nest, &index, &part.fields),
                    };
                }
                let (total, fields) = stacks.next().expect("each tensor is joined");
                nest.stacks.extend(fields.iter().cloned());
                Parts { shape: vec![total], fields: fields.iter().map(|stack| stack.result).collect() }
            };
            let parts = given.into_iter().map(sink).collect();
            // Arrays that are made together are all left unmade by any of their checks.
            if let Some(token) = nest.stacks.last().map(|last| last.token) {
                nest.stacks.iter_mut().for_each(|stack| stack.token = token);
            }
            trace.builder.push(Op::Nest(Box::new(nest)));
            parts
        })
    }

    pub(super) fn each<U: Element>(self, site: Site, f: impl FnOnce(Vector<T>) -> Exp<U>) -> Tensor<U, D> {
        let (nest, fields) = self.over(site, |_, segment| site.call(|| f(segment)));
        stack::assemble(site, &self.finish(site, nest, vec![Parts { shape: Vec::new(), fields }], Vec::new()))
    }

    /// One scan of all the segments, which starts afresh at flags.
    pub(super) fn scan_each(
        self,
        site: Site,
        side: Side,
        start: Start<Exp<T>>,
        op: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
    ) -> Tensor<T, D> {
        let (first, covered) = if self.covered.is_some() { (val(0), self.items.len()) } else { self.bounds.span() };
        let (grows, mut shape) = (matches!(start, Start::Item(_)), self.shape);
        let grown = |len: Val<i64>, segments| if grows { len + segments } else { len };
        shape[D - 1] = grown(self.covered.unwrap_or(covered), shape[D - 1]);
        let flags = Vector::<Option<i64>>::from_fn(site, [self.bounds.count()], |[segment]| {
            let (start, end) = self.bounds.of(segment);
            let (start, end) = (grown(start - first, segment), grown(end - first, segment + 1));
            start.lt(end).then_some(if side == Side::Left { start } else { end - 1 })
        });
        let restarts = Vector::<bool>::generate_at(site, grown(covered, self.bounds.count()), |_| val(false));
        let restarts = restarts.scatter_at(site, flags, None, |at| (at, val(true)));
        let added = grows.then(|| restarts.map_at::<i64>(site, Val::cast).scan_left(site, |a, b| a + b));
        let items = Vector::from_fn(site, restarts.extents(site), |[position]| {
            let (Start::Item(init) | Start::Exclusive(init)) = start else {
                return self.items.read(site, [first + position]);
            };
            let shift =
                added.map_or(val(if side == Side::Left { 1 } else { -1 }), |added| added.read(site, [position]));
            branch(site, restarts.read(site, [position]), || init, || self.items.get_at(site, first + position - shift))
        });
        items.scan_restarting(site, side, restarts, op).with_shape(site, shape)
    }
}

/// Sends the elements of `part` to their place in a vector of `total`.
fn join(site: Site, part: &Parts, start: Val<i64>, len: Val<i64>, total: Id) -> (Id, Vec<graph::Stack>) {
    // Nothing else reads this copy, so it can be made in its final place, or not at all if it does not fit there.
    let copy = nest::rearrange(site, part, part.shape.clone(), <[Id]>::to_vec);
    site.record(|trace| {
        let (start, len, size) = (start.id(trace), len.id(trace), trace.builder.size(&part.shape));
        // A closure with a state of its own could give another length when it is traced again.
        trace.builder.check_same_shape(&[size], &[len], site.origin());
        let token = trace.builder.token();
        let stack = |array| graph::Stack { result: trace.builder.types.like(array), total, token, array, start, len };
        (total, copy.fields.into_iter().map(stack).collect())
    })
}

impl<T, const D: usize> fmt::Debug for Segments<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Segments<{}, {D}>", std::any::type_name::<T>())
    }
}
