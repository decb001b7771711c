//! Finds a map that reads across the rows that it writes, as a transpose does, and what a tile of it must hold.
//!
//! A tile is filled along the rows that are read, and emptied along those that are written.

use crate::{Element, Job, Traits};
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Op, Value};
use warpfold_kernel::Val;
use warpfold_plan::Step;

pub struct Crossing<'h> {
    /// The axis of the nest along which the loads are contiguous. It is not the last.
    pub axis: usize,
    /// What the tile holds of each element.
    pub values: Vec<Value>,
    pub types: Vec<ScalarType>,
    /// The first operations of the body, which give those.
    ops: &'h [Op],
}

impl<'h> Crossing<'h> {
    pub fn of(step: &'h Step) -> Option<Self> {
        let (nest, body) = (step.nest, &step.nest.body.ops);
        if !nest.is_map() || nest.index.len() < 2 || Traits::of(nest, &nest.body).loops {
            return None;
        }
        // For each value, a bit for each axis that it depends on.
        let mut axes: FxHashMap<_, u32> =
            nest.index.iter().enumerate().map(|(axis, &index)| (index, 1 << axis)).collect();
        let (last, mut crossing, mut reads_straight) = (1 << (nest.index.len() - 1), Vec::new(), false);
        for (place, op) in body.iter().enumerate() {
            op.walk(&mut |inner| {
                let of = |values: &[Value]| {
                    values.iter().filter_map(|value| axes.get(value)).fold(0, |all, more| all | more)
                };
                if let Op::Load(load) = inner
                    && let Some((&column, outer)) = load.index.split_last()
                {
                    let along = of(&[column]);
                    reads_straight |= along == last && of(outer) != 0;
                    if along.is_power_of_two() && along != last && of(outer) & last != 0 {
                        crossing.push((along, place));
                    }
                }
                let all = of(&inner.free_values());
                axes.extend(inner.results().into_iter().map(|result| (result, all)));
            });
        }
        let along = crossing.first()?.0;
        crossing.retain(|load| load.0 == along);
        crossing.dedup();
        let bytes = |values: &[Value]| values.iter().map(|&value| step.types.element(value).size()).sum::<usize>();
        let loaded: Vec<_> = crossing.iter().flat_map(|&(_, place)| body[place].results()).collect();
        let is_stored = |value: &Value| nest.stores.iter().any(|store| store.value == *value);
        let stored: Vec<_> = body.iter().flat_map(Op::results).filter(is_stored).collect();
        let (values, ops) = match reads_straight || bytes(&loaded) < bytes(&stored) {
            true => (loaded, &body[..=crossing[crossing.len() - 1].1]),
            false => (stored, &body[..]),
        };
        let types = values.iter().map(|&value| step.types.element(value)).collect();
        let is_scalar = ops.iter().flat_map(Op::results).all(|result| !step.types.is_array(result));
        (is_scalar && !values.is_empty()).then_some(Self { axis: along.ilog2() as usize, values, types, ops })
    }

    /// The bytes that the tile holds of each element.
    pub fn bytes(&self) -> usize {
        self.types.iter().map(|ty| ty.size()).sum()
    }

    /// What the tile is to hold of the element at `index`.
    pub fn stage<'k>(&self, job: &Job<'_, 'k>, index: Vec<Val<'k>>) -> Vec<Val<'k>> {
        job.run_ops(job.nest.body.token, self.ops, &job.element_at(index));
        job.get_all(&self.values)
    }

    /// The element at `index`, given what the tile holds of it.
    pub fn resume<'k>(
        &self,
        job: &Job<'_, 'k>,
        index: Vec<Val<'k>>,
        held: impl Iterator<Item = Val<'k>>,
    ) -> Element<'k> {
        Element { given: self.values.iter().copied().zip(held).collect(), ..job.element_at(index) }
    }
}
