//! The general version of a row that several lanes share.
//!
//! All of them run the row's scalar operations, branches and loops, with the same values. They take the indices of each
//! nest between them, and one of them alone runs a nest that has an order of its own. The row's arrays lie in one
//! workspace, and the lanes meet before and after they write there.

use super::can_share;
use crate::{Element, Job, Operator, Partial, Traits};
use std::rc::Rc;
use warpfold_ir::graph::Nest;
use warpfold_kernel::Val;

/// Lanes that work on one row. All of them make each call together.
pub trait Crew<'k> {
    /// How many neighbouring threads of a block it is.
    fn size(&self) -> u32;

    /// True in one lane.
    fn leads(&self) -> Val<'k>;

    /// Gives all lanes the leader's `values`.
    fn share(&self, values: &[Val<'k>]) -> Vec<Val<'k>>;

    /// Orders memory among the lanes.
    fn meet(&self);

    /// Visits each place below `len` once, in any order.
    fn each(&self, job: &Job<'_, 'k>, len: Val<'k>, visit: &dyn Fn(Val<'k>));

    /// Gives all lanes the total of the items below `len`.
    fn fold(
        &self,
        operator: &Operator<'_, '_, 'k>,
        traits: Traits,
        len: Val<'k>,
        item: &dyn Fn(Val<'k>) -> Partial<'k>,
    ) -> Partial<'k>;

    /// The same after the operator's initial value. `sink` gets each place, with the totals before and through it.
    fn scan(
        &self,
        operator: &Operator<'_, '_, 'k>,
        traits: Traits,
        len: Val<'k>,
        item: &dyn Fn(Val<'k>) -> Partial<'k>,
        sink: &dyn Fn(Val<'k>, [&Partial<'k>; 2]),
    ) -> Partial<'k>;
}

impl<'k> Job<'_, 'k> {
    /// Runs the body and the sinks for one element, with all the lanes of `crew`.
    pub fn run_together(&self, crew: impl Crew<'k> + 'k, element: &Element<'k>) {
        let leads = crew.leads();
        self.crew.replace(Some(Rc::new(crew)));
        self.run_ops(self.nest.body.token, [], element);
        self.run_given(&[], &self.nest.body.ops);
        self.finish_stacks(self.nest);
        self.crew.take();
        self.k.when(leads, || self.store_results());
    }

    /// Lowers code that each lane runs for itself. It gets the crew, if there is one.
    pub(crate) fn apart<R>(&self, lower: impl FnOnce(Option<&dyn Crew<'k>>) -> R) -> R {
        let crew = self.crew.take();
        let result = lower(crew.as_deref());
        self.crew.replace(crew);
        result
    }

    /// How many lanes run the code that is being lowered as one.
    pub(crate) fn crew_size(&self) -> u32 {
        self.crew.borrow().as_ref().map_or(1, |crew| crew.size())
    }

    /// A value on which the lanes of a crew might differ, made the same for all.
    pub(crate) fn agreed(&self, value: Val<'k>) -> Val<'k> {
        self.crew.borrow().as_ref().map_or(value, |crew| crew.share(&[value])[0])
    }

    /// Has `write` fill each position below `len` of some array.
    pub(crate) fn fill(&self, len: Val<'k>, write: &dyn Fn(Val<'k>)) {
        self.apart(|crew| {
            let Some(crew) = crew else { return self.k.for_loop(0, len, 1, write) };
            crew.meet();
            crew.each(self, len, write);
            crew.meet();
        });
    }

    /// Runs an inner nest whose arrays have their places. `alone` does that in one lane, if it has room to.
    pub(crate) fn run_inner(&self, nest: &Nest, alone: impl FnOnce() -> bool) -> bool {
        let is_live = self.get(nest.token) & self.fits_stacks(nest);
        let is_shared = self.crew.borrow().is_some() && can_share(nest);
        let is_ragged = !nest.extents.iter().all(|&extent| self.step.is_on_host(extent));
        let is_live = if is_shared && is_ragged { is_live & !self.must_stop() } else { is_live };
        self.apart(|crew| {
            let Some(crew) = crew else { return alone() };
            let (totals, mut has_room): (Vec<_>, _) = (nest.totals().collect(), true);
            let meet = || nest.makes_arrays().then(|| crew.meet());
            meet();
            let values = if is_shared {
                self.share_nest(crew, nest, is_live)
            } else {
                crew.share(&self.k.update_if(crew.leads(), &self.zeros(&totals), || {
                    has_room = alone();
                    self.get_all(&totals)
                }))
            };
            self.bind(&totals, &values);
            meet();
            has_room
        })
    }

    /// Gives the totals.
    fn share_nest(&self, crew: &dyn Crew<'k>, nest: &Nest, is_live: Val<'k>) -> Vec<Val<'k>> {
        let extents = self.get_all(&nest.extents);
        let len = is_live.select(extents.iter().fold(self.k.constant(1i64), |len, &extent| len * extent), 0);
        let enter = |place| self.bind(&nest.index, &self.index_at(&nest.extents, place));
        let sink = || {
            for store in &nest.stores {
                self.write(store.result, self.position_of(&nest.extents, &store.index), self.get(store.value));
            }
            self.finish_stacks(nest);
        };
        self.start_stacks(nest);
        let Some(fold) = &nest.fold else {
            crew.each(self, len, &|place| {
                enter(place);
                self.block(&nest.body);
                sink();
            });
            return Vec::new();
        };
        let (operator, traits) = (Operator::new(self, fold), Traits::with_combiners(nest, &nest.body));
        let item = |place| {
            enter(place);
            self.block(&nest.body);
            if fold.scan.is_none() {
                sink();
            }
            Partial::of(self.get_all(&fold.items))
        };
        let Some(scan) = &fold.scan else {
            return operator.combine(&operator.initial(), &crew.fold(&operator, traits, len, &item)).values;
        };
        let sink = |place, [before, through]: [&Partial<'k>; 2]| {
            enter(place);
            self.bind(&scan.prefixes, &if scan.exclusive { before } else { through }.values);
            self.block(&scan.after);
            sink();
        };
        crew.scan(&operator, traits.and(Traits::of(nest, &scan.after)), len, &item, &sink).values
    }
}
