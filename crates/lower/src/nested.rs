//! A map with one reduction inside, taken apart so that several lanes can share the reduction.
//!
//! Each lane that helps with an element runs what comes before the reduction. One that has the total runs the rest.

use crate::stride::{Stride, strides};
use crate::{Element, Job, Operator, Partial, Traits};
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Fold, Load, Nest, Op, Value};
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Array, Val};
use warpfold_plan::Step;

#[derive(Clone, Copy)]
pub struct Nested<'h> {
    pub(crate) before: &'h [Op],
    pub inner: &'h Nest,
    after: &'h [Op],
    /// The value that stands for an item's place: the inner index, or its position among the elements of segments.
    pub(crate) place: Value,
}

/// An array that the inner body reads at `start` plus the item's place. A skeleton may read it in bulk.
#[derive(Clone, Copy)]
pub struct Stream<'k> {
    pub array: Array<'k>,
    pub start: Val<'k>,
    access: Access,
}

impl<'h> Nested<'h> {
    pub(crate) fn of(step: &Step<'h>) -> Option<Self> {
        let (nest, ops) = (step.nest, &step.nest.body.ops);
        let repeats = |op: &Op| op.any(|op| matches!(op, Op::Loop(_) | Op::Nest(_)));
        let (before, rest) = ops.split_at(ops.iter().position(repeats)?);
        let (Op::Nest(inner), after) = rest.split_first()? else { return None };
        let only_stores = nest.fold.is_none() && nest.scatters.is_empty() && nest.stacks.is_empty();
        let suits = only_stores && !nest.extents.is_empty() && !Traits::of(nest, &nest.body).needs_workspace;
        let is_alone = !after.iter().any(|op| matches!(op, Op::Nest(_)));
        let &[place] = inner.index.as_slice() else { return None };
        (suits && is_alone && inner.is_reduction()).then_some(Self { before, inner, after, place })
    }

    pub fn fold(&self) -> &'h Fold {
        self.inner.fold.as_ref().expect("it is a reduction")
    }

    /// Those of one item, with the operator.
    pub fn traits(&self) -> Traits {
        Traits::with_combiners(self.inner, &self.inner.body)
    }

    pub(crate) fn streamed(&self, step: &Step) -> Vec<&'h Load> {
        let body = &self.inner.body;
        let own: FxHashSet<_> = body.ops.iter().flat_map(Op::results).chain([self.inner.index[0]]).collect();
        let is_stream =
            |load: &&Load| load.token == body.token && step.reads_along(load, self.place, |at| own.contains(at));
        body.ops.iter().filter_map(Op::as_load).filter(is_stream).collect()
    }

    /// How many neighbouring items make the widest stream's access `bytes` long; 1 if other loads would suffer.
    pub fn pack(&self, step: &Step, bytes: usize) -> usize {
        let (streamed, strides) = (self.streamed(step), strides(&self.inner.body.ops, self.inner.index[0]));
        let near = strides.values().filter(|&&stride| stride == Stride::Near).count();
        let widest = streamed.iter().map(|load| step.types.element(load.result).size()).max();
        widest.filter(|_| near <= streamed.len()).map_or(1, |size| bytes / size)
    }

    /// Whether all streams of an element start at the same position of their arrays.
    pub fn streams_start_alike(&self, step: &Step) -> bool {
        let start = |load: &'h Load| (&load.shape[1..], &load.index[..load.index.len() - 1]);
        self.streamed(step).windows(2).all(|pair| start(pair[0]) == start(pair[1]))
    }

    /// Whether neighbouring items read from places that lie far apart.
    pub fn gathers(&self) -> bool {
        strides(&self.inner.body.ops, self.inner.index[0]).values().any(|&stride| stride == Stride::Far)
    }

    pub fn operator<'j, 'k>(&self, job: &'j Job<'h, 'k>) -> Operator<'j, 'h, 'k> {
        Operator::new(job, self.fold())
    }

    /// Runs what comes before the reduction, and tells whether that is to run.
    pub fn enter<'k>(&self, job: &Job<'_, 'k>, element: &Element<'k>) -> Val<'k> {
        job.run_ops(job.nest.body.token, self.before, element);
        job.get(self.inner.token)
    }

    /// Those of the element that was entered last.
    pub fn streams<'k>(&self, job: &Job<'_, 'k>) -> Vec<Stream<'k>> {
        job.bind(&[self.place], &[job.k.constant(0i64)]);
        // What is gathered is worth more in the cache than what is read once.
        let access = if self.gathers() { Access::Streaming } else { Access::Plain };
        let stream = |load: &Load| {
            let (array, start) = job.locate(load.array, job.position_of(&load.shape, &load.index));
            Stream { array, start, access }
        };
        self.streamed(job.step).into_iter().map(stream).collect()
    }

    /// The items at `places`. `loaded` holds each one's element of each stream, or is empty.
    pub fn items<'k>(&self, job: &Job<'_, 'k>, places: &[Val<'k>], loaded: &[Val<'k>]) -> Vec<Partial<'k>> {
        let (ops, each) = (&self.inner.body.ops, loaded.len() / places.len());
        let streamed = self.streamed(job.step).into_iter().take(each).map(|load| load.result);
        let given: Vec<_> = [self.place, self.inner.body.token].into_iter().chain(streamed).collect();
        let is_given = |op: &Op| matches!(op, Op::Load(_) | Op::Scalar { .. }) && given.contains(&op.results()[0]);
        // A report is a branch, which no load is moved across. In straight code the reports can wait, in order.
        let (is_straight, mut checks) = (ops.iter().all(|op| op.count() == 1), Vec::new());
        job.sees_others.set(false);
        let item = |(number, &place): (usize, &Val<'k>)| {
            job.bind(&given, &[&[place, job.k.constant(true)], &loaded[number * each..][..each]].concat());
            for op in ops.iter().filter(|op| !is_given(op)) {
                match op {
                    Op::Check { result, token, holds, .. } if is_straight => {
                        checks.push((op, job.get_all(&op.free_values())));
                        job.bind(&[*result], &[job.get(*token) & job.get(*holds)]);
                    }
                    _ => job.op(op),
                }
            }
            Partial::of(job.get_all(&self.fold().items))
        };
        let items = places.iter().enumerate().map(item).collect();
        for (check, operands) in checks {
            job.bind(&check.free_values(), &operands);
            job.op(check);
        }
        items
    }

    pub fn item<'k>(&self, job: &Job<'_, 'k>, place: Val<'k>) -> Partial<'k> {
        self.items(job, &[place], &[]).remove(0)
    }

    /// Runs the rest of the element that was entered last, given the total of its items.
    pub fn finish<'k>(&self, job: &Job<'h, 'k>, element: &Element<'k>, total: &Partial<'k>) {
        let operator = self.operator(job);
        let initial = operator.initial();
        let total =
            job.k.update_if(job.get(self.inner.token), &initial.values, || operator.combine(&initial, total).values);
        job.bind(&self.fold().totals, &total);
        job.sees_others.set(true);
        self.after.iter().for_each(|op| job.op(op));
        for store in &job.nest.stores {
            job.output(store.result).store(element.position, job.get(store.value));
        }
    }
}

/// Loads `count` neighbours of each stream from `place`, which is aligned to them, and gives each item's share.
pub fn fetch<'k>(streams: &[Stream<'k>], place: Val<'k>, count: usize) -> Vec<Val<'k>> {
    let packs: Vec<_> =
        streams.iter().map(|stream| stream.array.load_pack(stream.start + place, count, stream.access)).collect();
    (0..count).flat_map(|offset| packs.iter().map(move |pack| pack[offset])).collect()
}
