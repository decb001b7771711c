//! The operands on one side of a product: how they lie in memory, and how a lane makes a run of them.

use super::{Inner, Proviso, survey::Side};
use crate::stride::{Stride, strides};
use crate::{Element, Job, shape::on_host};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Load, Op, Value};
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Array, Val};
use warpfold_plan::{Host, HostVal, Step};

pub struct Factor<'h> {
    /// The axis of the nest that they vary along.
    pub axis: usize,
    pub types: Vec<ScalarType>,
    /// Whether they are read best along the fold, rather than along their axis. That is the way that a *run* goes.
    pub runs_along_fold: bool,
    pub(super) values: Vec<Value>,
    inner: Inner<'h>,
    ops: Vec<&'h Op>,
    /// The loads that are always made.
    unguarded: Vec<&'h Load>,
    /// Those of them that read neighbours along a run; none if other loads would suffer from packs.
    streams: Vec<&'h Load>,
}

/// A run of operands whose loads are under way.
pub struct Fetched<'k> {
    /// Each is given the results of all but plain arithmetic.
    elements: Vec<Element<'k>>,
    /// For each field that is just what a load gives, where its run starts in memory.
    pub sources: Vec<Option<(Array<'k>, Val<'k>)>>,
}

impl<'h> Factor<'h> {
    pub(super) fn new(step: &Step, inner: Inner<'h>, proviso: &Proviso, Side { axis, values, ops }: Side<'h>) -> Self {
        let ops: Vec<_> = proviso.unsettled(ops).collect();
        let (nest, place, mut loads) = (step.nest, inner.index[inner.index.len() - 1], Vec::new());
        ops.iter().for_each(|op| op.walk(&mut |op| loads.extend(op.as_load())));
        let [by_axis, by_place] = [nest.index[axis], place].map(|index| strides(&nest.body.ops, index));
        let count =
            |of: &FxHashMap<Value, Stride>, stride| loads.iter().filter(|load| of[&load.result] == stride).count();
        let runs_along_fold = count(&by_place, Stride::Far) < count(&by_axis, Stride::Far);
        let (along, strides) = if runs_along_fold { (place, by_place) } else { (nest.index[axis], by_axis) };

        let unguarded = ops.iter().copied().filter_map(Op::as_load).filter(|load| proviso.is_sure(load.token));
        let (unguarded, mut moving): (Vec<_>, _) = (unguarded.collect(), FxHashSet::from_iter([along]));
        for op in nest.body.ops.iter().chain(&inner.body.ops) {
            if op.free_values().iter().any(|value| moving.contains(value)) {
                moving.extend(op.results());
            }
        }
        let is_stream = |load: &&Load| step.reads_along(load, along, |at| moving.contains(at));
        let mut streams: Vec<_> = unguarded.iter().copied().filter(is_stream).collect();
        if streams.len() < count(&strides, Stride::Near) {
            streams.clear();
        }
        let types = values.iter().map(|&value| step.types.element(value)).collect();
        Self { axis, types, runs_along_fold, values, inner, ops, unguarded, streams }
    }

    /// The bytes of one operand.
    pub fn bytes(&self) -> usize {
        self.types.iter().map(|ty| ty.size()).sum()
    }

    /// How many neighbours make the widest stream's access `bytes` long.
    pub fn pack(&self, step: &Step, bytes: usize) -> usize {
        self.streams.iter().map(|load| bytes / step.types.element(load.result).size()).min().unwrap_or(1)
    }

    /// The sizes that a pack must divide for runs to be loaded in bulk.
    pub fn widths<'o>(&self, step: &Step, host: &'o Host) -> Vec<HostVal<'o>> {
        let run = if self.runs_along_fold {
            self.inner.extents[self.inner.extents.len() - 1]
        } else {
            step.nest.extents[self.axis]
        };
        let widths = self.streams.iter().flat_map(|load| load.shape[1..].last().copied().into_iter().chain([run]));
        widths.map(|width| on_host(step, host, width)).collect()
    }

    /// Starts on a run: each element has been entered, and comes with its place. A run of several is an aligned pack.
    pub fn fetch<'k>(&self, job: &Job<'_, 'k>, run: &[(&Element<'k>, Val<'k>)]) -> Fetched<'k> {
        let mut packs = FxHashMap::default();
        let mut fetched = Fetched { elements: Vec::new(), sources: Vec::new() };
        for (offset, &(element, place)) in run.iter().enumerate() {
            let mut element = element.clone();
            element.given.extend(self.inner.index.iter().copied().zip(job.index_at(self.inner.extents, place)));
            job.run_ops(job.nest.body.token, [], &element);
            job.bind(&[self.inner.body.token], &[job.get(self.inner.token)]);
            let locate = |load: &Load| job.locate(load.array, job.position_of(&load.shape, &load.index));
            for op in &self.ops {
                match op {
                    Op::Load(load) if self.streams.contains(&load) => {
                        let pack = packs.entry(load.result).or_insert_with(|| {
                            let (array, position) = locate(load);
                            array.load_pack(position, run.len(), Access::Plain)
                        });
                        job.bind(&[load.result], &[pack[offset]]);
                    }
                    _ => job.op(op),
                }
            }
            let costly = self.ops.iter().filter(|op| !op.is_arithmetic()).flat_map(|op| op.results());
            element.given.extend(costly.chain([self.inner.body.token]).map(|value| (value, job.get(value))));
            fetched.elements.push(element);
            if offset == 0 {
                let whole = if run.len() == 1 { &self.unguarded } else { &self.streams };
                let source = |value: &Value| whole.iter().find(|load| load.result == *value).map(|load| locate(load));
                fetched.sources = self.values.iter().map(source).collect();
            }
        }
        fetched
    }

    /// Does the arithmetic that waits for the loads, and gives each field's run.
    pub fn produce<'k>(&self, job: &Job<'_, 'k>, fetched: &Fetched<'k>) -> Vec<Vec<Val<'k>>> {
        let mut fields = vec![Vec::new(); self.values.len()];
        for element in &fetched.elements {
            job.run_ops(job.nest.body.token, self.ops.iter().copied().filter(|op| op.is_arithmetic()), element);
            fields.iter_mut().zip(&self.values).for_each(|(field, &value)| field.push(job.get(value)));
        }
        fields
    }
}
