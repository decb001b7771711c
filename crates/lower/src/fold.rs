//! Combining the items of a fold, in order, with an operator that may have no identity.
//!
//! A partial result carries a flag that says whether it holds anything, so the operator never sees padding. Where the
//! operator has an identity, or every lane is known to hold something, the flag is a constant and costs nothing.

use crate::Job;
use warpfold_ir::graph::{Combiner, Fold};
use warpfold_ir::kernel::{Length, WARP};
use warpfold_ir::{Scalar, ScalarType};
use warpfold_kernel::{Array, Operand, Val, Variables};
use warpfold_plan::{Buffer, Host, HostVal, Step};

/// The total of a run of items, which may be empty.
#[derive(Clone)]
pub struct Partial<'k> {
    pub present: Val<'k>,
    pub values: Vec<Val<'k>>,
}

impl<'k> Partial<'k> {
    pub fn of(values: Vec<Val<'k>>) -> Self {
        Self { present: values[0].builder().constant(true), values }
    }

    /// Moves the flag and the values alike, as a shuffle does.
    pub fn moved(&self, shuffle: impl Fn(&[Val<'k>]) -> Vec<Val<'k>>) -> Self {
        Self { present: shuffle(&[self.present])[0], values: shuffle(&self.values) }
    }

    fn is_sure(&self) -> bool {
        self.present.as_constant().is_some_and(Scalar::is_true)
    }
}

impl<'h, 'k> Job<'h, 'k> {
    pub(crate) fn combine(&self, combiner: &Combiner, left: &[Val<'k>], right: &[Val<'k>]) -> Vec<Val<'k>> {
        self.bind(&combiner.left, left);
        self.bind(&combiner.right, right);
        let saw_others = self.sees_others.replace(true);
        self.block(&combiner.block);
        self.sees_others.set(saw_others);
        self.get_all(&combiner.results)
    }

    /// The operator of the nest's own fold.
    pub fn operator(&self) -> Operator<'_, 'h, 'k> {
        Operator::new(self, self.nest.fold.as_ref().expect("the nest folds"))
    }

    pub fn side_operator(&self) -> Option<Operator<'_, 'h, 'k>> {
        self.nest.side.as_ref().map(|side| Operator::new(self, side))
    }
}

#[derive(Clone)]
pub struct Operator<'j, 'h, 'k> {
    pub job: &'j Job<'h, 'k>,
    fold: &'j Fold,
    identity: Option<Vec<Scalar>>,
}

impl<'j, 'h, 'k> Operator<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, fold: &'j Fold) -> Self {
        let identities = |ops: Vec<warpfold_ir::BinaryOp>| {
            ops.iter().zip(&fold.items).map(|(op, &item)| op.identity(job.step.types.element(item))).collect()
        };
        Self { job, fold, identity: fold.combiner.fieldwise().and_then(identities) }
    }

    pub fn commutes(&self) -> bool {
        self.fold.combiner.may_reorder()
    }

    /// The item of the element whose body was lowered last.
    pub fn item(&self) -> Partial<'k> {
        Partial::of(self.job.get_all(&self.fold.items))
    }

    pub fn types(&self) -> Vec<ScalarType> {
        self.fold.items.iter().map(|&item| self.job.step.types.element(item)).collect()
    }

    pub fn empty(&self) -> Partial<'k> {
        match &self.identity {
            Some(identity) => Partial::of(identity.iter().map(|&value| self.job.k.constant(value)).collect()),
            None => Partial { present: self.job.k.constant(false), values: self.job.zeros(&self.fold.items) },
        }
    }

    /// What comes before the first item.
    pub fn initial(&self) -> Partial<'k> {
        self.fold.initial.as_ref().map_or_else(|| self.empty(), |initial| Partial::of(self.job.get_all(initial)))
    }

    pub fn combine(&self, left: &Partial<'k>, right: &Partial<'k>) -> Partial<'k> {
        let either: Vec<_> = left.values.iter().zip(&right.values).map(|(&a, &b)| left.present.select(a, b)).collect();
        let both = || self.job.combine(&self.fold.combiner, &left.values, &right.values);
        Partial {
            values: self.job.k.update_if(left.present & right.present, &either, both),
            present: left.present | right.present,
        }
    }

    /// `partial` where `condition` holds, and nothing elsewhere.
    pub fn only_if(&self, condition: Val<'k>, partial: &Partial<'k>) -> Partial<'k> {
        if self.identity.is_none() {
            return Partial { present: condition & partial.present, values: partial.values.clone() };
        }
        Partial::of(
            partial
                .values
                .iter()
                .zip(self.empty().values)
                .map(|(&value, empty)| condition.select(value, empty))
                .collect(),
        )
    }

    /// What `make` gives where `condition` holds. Elsewhere it does not run, and there is nothing.
    pub fn make_if(&self, condition: Val<'k>, make: impl FnOnce() -> Partial<'k>) -> Partial<'k> {
        self.update_if(condition, &self.empty(), make)
    }

    /// A variable. If it starts out holding something, it must always do so.
    pub fn accumulator(&self, start: Partial<'k>) -> Accumulator<'j, 'h, 'k> {
        let present = (!start.is_sure()).then(|| self.job.k.variables(&[start.present]));
        Accumulator { operator: self.clone(), present, values: self.job.k.variables(&start.values) }
    }

    /// Folds each `width` lanes in order, and gives the total only to the first of them. `width` is a power of two.
    pub fn fold_lanes(&self, lane: Val<'k>, width: impl Operand<'k>, mut partial: Partial<'k>) -> Partial<'k> {
        // The other lanes' results are thrown away, so plain arithmetic may as well run on whatever they get.
        let is_harmless = self.fold.combiner.block.ops.iter().all(|op| op.is_arithmetic());
        let width = lane.like(width);
        for distance in distances(width.as_constant().map_or(WARP, |width| width.bits() as u32)) {
            let with_later = || {
                let later = partial.moved(|values| self.job.k.shuffle_from_higher(values, distance));
                let later = if is_harmless { later } else { self.only_if((lane & (2 * distance - 1)).eq(0), &later) };
                self.combine(&partial, &later)
            };
            partial = self.update_if(width.gt(distance), &partial, with_later);
        }
        partial
    }

    /// What `make` gives where `condition` holds, and `fallback` elsewhere. It holds something if `fallback` does.
    pub fn update_if(
        &self,
        condition: Val<'k>,
        fallback: &Partial<'k>,
        make: impl FnOnce() -> Partial<'k>,
    ) -> Partial<'k> {
        if condition.as_constant().is_some_and(Scalar::is_true) {
            return make();
        }
        let result = self.accumulator(fallback.clone());
        self.job.k.when(condition, || result.set(&make()));
        result.get()
    }

    /// The total of `items`, in order.
    pub fn total(&self, items: impl IntoIterator<Item = Partial<'k>>) -> Partial<'k> {
        items.into_iter().reduce(|left, right| self.combine(&left, &right)).unwrap_or_else(|| self.empty())
    }

    /// Whether [`Operator::empty`] has values that can be combined like any others.
    pub fn has_identity(&self) -> bool {
        self.identity.is_some()
    }

    /// Gives each of the first `width` lanes the total of the lanes up to and including itself.
    pub fn scan_lanes(&self, lane: Val<'k>, width: u32, mut partial: Partial<'k>) -> Partial<'k> {
        for distance in distances(width) {
            let earlier = partial.moved(|values| self.job.k.shuffle_from_lower(values, distance));
            partial = self.combine(&self.only_if(lane.ge(distance), &earlier), &partial);
        }
        partial
    }

    /// Stores the fields of the fold's total that anything reads.
    pub fn store_total(&self, total: &Partial<'k>) {
        for (result, &value) in self.fold.totals.iter().zip(&total.values) {
            self.job.step.outputs.get(result).into_iter().for_each(|&buffer| self.job.buffer(buffer).store(0, value));
        }
    }

    pub fn shared(&self, len: Length) -> PartialArrays<'k> {
        let array = |ty| self.job.k.shared(ty, len);
        PartialArrays {
            present: self.identity.is_none().then(|| array(ScalarType::Bool)),
            values: self.types().into_iter().map(array).collect(),
        }
    }

    pub fn global(&self, buffers: &PartialBuffers) -> PartialArrays<'k> {
        let values = buffers.values.iter().map(|&buffer| self.job.buffer(buffer)).collect();
        PartialArrays { present: buffers.present.map(|buffer| self.job.buffer(buffer)), values }
    }
}

/// 1, 2, 4 and so on, below `width`.
fn distances(width: u32) -> impl Iterator<Item = u32> {
    (0..).map(|step| 1 << step).take_while(move |&distance| distance < width)
}

pub struct Accumulator<'j, 'h, 'k> {
    operator: Operator<'j, 'h, 'k>,
    present: Option<Variables<'k>>,
    values: Variables<'k>,
}

impl<'k> Accumulator<'_, '_, 'k> {
    pub fn get(&self) -> Partial<'k> {
        let sure = Partial::of(self.values.get());
        Partial { present: self.present.as_ref().map_or(sure.present, |present| present.get()[0]), ..sure }
    }

    pub fn set(&self, partial: &Partial<'k>) {
        assert!(self.present.is_some() || partial.is_sure(), "an accumulator with no flag cannot become empty");
        self.present.iter().for_each(|present| present.set(&[partial.present]));
        self.values.set(&partial.values);
    }

    /// Combines in the item of the element whose body was lowered last.
    pub fn add_item(&self) {
        self.add(self.operator.item());
    }

    /// Combines `later` in on the right, and gives the new total.
    pub fn add(&self, later: Partial<'k>) -> Partial<'k> {
        let total = self.operator.combine(&self.get(), &later);
        self.set(&total);
        total
    }
}

/// Arrays of partial results.
pub struct PartialArrays<'k> {
    present: Option<Array<'k>>,
    values: Vec<Array<'k>>,
}

impl<'k> PartialArrays<'k> {
    #[track_caller]
    pub fn load(&self, index: impl Operand<'k>) -> Partial<'k> {
        let mut partial = Partial::of(self.values.iter().map(|array| array.load(index)).collect());
        if let Some(present) = self.present {
            partial.present = present.load(index);
        }
        partial
    }

    #[track_caller]
    pub fn store(&self, index: impl Operand<'k>, partial: &Partial<'k>) {
        for (array, &value) in
            self.values.iter().zip(&partial.values).chain(self.present.iter().zip([&partial.present]))
        {
            array.store(index, value);
        }
    }
}

/// Scratch buffers for the partial results of a step's fold.
pub struct PartialBuffers {
    present: Option<Buffer>,
    values: Vec<Buffer>,
}

impl PartialBuffers {
    pub fn declare(step: &Step, host: &Host) -> Self {
        Self::of(step.nest.fold.as_ref().expect("the nest folds"), step, host)
    }

    pub fn of(fold: &Fold, step: &Step, host: &Host) -> Self {
        let present = fold.combiner.fieldwise().is_none().then(|| host.declare(ScalarType::Bool));
        Self { present, values: fold.items.iter().map(|&item| host.declare(step.types.element(item))).collect() }
    }

    pub fn allocate<'h>(&self, host: &'h Host, len: HostVal<'h>) {
        self.values.iter().chain(&self.present).for_each(|&buffer| host.allocate(buffer, len));
    }
}
