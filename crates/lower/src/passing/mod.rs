//! Arrays that pass through a branch or a loop inside a kernel.
//!
//! Such an array, and every one that it may be copied to or from, lies in a workspace with room for the longest of them.
//! A branch or a step ends by copying its arrays to the places of its results, unless they are there already: an update
//! takes over the memory of an array that is dead, so it costs only what it writes. Each array has a length, past which it
//! is neither read nor written, since after a failed check a shape may no longer fit its array.

mod survey;

use crate::Job;
use crate::job::Binding;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use survey::Survey;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Flow, Nest, Value};
use warpfold_kernel::Val;
use warpfold_plan::{Host, HostVal, Input, Step};

pub(crate) struct Passing<'h, 'k> {
    /// An array is missing if the host cannot tell how long one of its family may be.
    rooms: FxHashMap<Value, HostVal<'h>>,
    donors: FxHashMap<Value, Value>,
    /// Where each array that the lane has made lies, and how long it is.
    made: RefCell<FxHashMap<Value, (Place<'k>, Val<'k>)>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Place<'k> {
    binding: Binding<'k>,
    /// Tells workspaces apart.
    number: usize,
}

/// For each result of a branch or field of a loop: its place, if it is an array. That then travels as its length.
pub(crate) type Places<'k> = [Option<Place<'k>>];

impl<'h> Passing<'h, '_> {
    pub fn of(step: &'h Step, host: &'h Host) -> Self {
        let (survey, mut rooms) = (Survey::of(step.nest, step.types), FxHashMap::default());
        for family in survey.families() {
            let len = |array: &Value| match (step.input(*array), survey.shapes.get(array)) {
                (Some(Input::Array(buffer)), _) => Some(Some(host.length(buffer))),
                (_, Some(shape)) => Some(crate::sequential::room_for(shape, step, host)),
                _ => None,
            };
            let lens: Option<Vec<_>> = family.iter().filter_map(len).collect();
            if let Some(room) = lens.and_then(|lens| lens.into_iter().reduce(HostVal::max)) {
                rooms.extend(family.into_iter().map(|array| (array, room)));
            }
        }
        Self { rooms, donors: survey.donors, made: RefCell::default() }
    }

    pub fn has(&self, array: Value) -> bool {
        self.rooms.contains_key(&array)
    }
}

impl<'k> Job<'_, 'k> {
    fn new_place(&self, like: Value) -> Place<'k> {
        let number = self.workspaces.borrow().len();
        Place { binding: self.workspace_of(self.step.types.element(like), self.passing.rooms[&like]), number }
    }

    fn place(&self, array: Value) -> Place<'k> {
        let donor = self.passing.donors.get(&array);
        donor.map_or_else(|| self.new_place(array), |donor| self.passing.made.borrow()[donor].0)
    }

    fn settle(&self, array: Value, place: Place<'k>, len: Val<'k>) {
        self.bindings.borrow_mut().insert(array, place.binding);
        self.passing.made.borrow_mut().insert(array, (place, len));
    }

    /// Whether `position` lies within an array that the lane has made to pass on. Any other is as long as its shape.
    pub(crate) fn is_within(&self, array: Value, position: Val<'k>) -> Val<'k> {
        let made = self.passing.made.borrow();
        made.get(&array).map_or(self.k.constant(true), |&(_, len)| position.ge(0) & position.lt(len))
    }

    /// Where an array lies, which workspace that is, and its length.
    fn source(&self, array: Value) -> (Binding<'k>, Option<usize>, Val<'k>) {
        match (self.passing.made.borrow().get(&array), self.step.input(array)) {
            (Some(&(place, len)), _) => (place.binding, Some(place.number), len),
            (None, Some(Input::Array(buffer))) => {
                (self.bindings.borrow()[&array], None, self.scalar(self.host.length(buffer)))
            }
            _ => unreachable!("an array is made by the lane, or given to the step"),
        }
    }

    fn copy(&self, from: Binding<'k>, to: Binding<'k>, len: Val<'k>) {
        self.fill(len, &|position| {
            let ((source, from), (target, to)) = (from.locate(position), to.locate(position));
            target.store(to, source.load(from));
        });
    }

    pub(crate) fn places(&self, results: &[Value]) -> Vec<Option<Place<'k>>> {
        results.iter().map(|&result| self.step.types.is_array(result).then(|| self.place(result))).collect()
    }

    /// What `results` travel as where their operation is skipped.
    pub(crate) fn blanks(&self, results: &[Value]) -> Vec<Val<'k>> {
        let ty = |&result: &Value| if self.step.types.is_array(result) { I64 } else { self.step.types.element(result) };
        self.k.zeros(&results.iter().map(ty).collect::<Vec<_>>())
    }

    /// Moves the arrays among `values` to their places, all at once, and gives what the values travel as.
    pub(crate) fn send(&self, values: &[Value], places: &Places<'k>) -> Vec<Val<'k>> {
        let sources =
            values.iter().zip(places).filter_map(|(&array, place)| Some((array, (*place)?, self.source(array))));
        let mut moves: Vec<_> = sources.filter(|(_, place, (_, number, _))| *number != Some(place.number)).collect();
        let overwritten: Vec<_> = moves.iter().map(|(_, place, _)| Some(place.number)).collect();
        for (array, _, (from, _, len)) in moves.iter_mut().filter(|(.., (_, number, _))| overwritten.contains(number)) {
            let aside = self.new_place(*array).binding;
            self.copy(std::mem::replace(from, aside), aside, *len);
        }
        moves.into_iter().for_each(|(_, place, (from, _, len))| self.copy(from, place.binding, len));
        let travelling = |(&value, place): (&Value, &Option<_>)| {
            if place.is_some() { self.source(value).2 } else { self.get(value) }
        };
        values.iter().zip(places).map(travelling).collect()
    }

    pub(crate) fn receive(&self, results: &[Value], places: &Places<'k>, travelling: &[Val<'k>]) {
        for ((&result, place), &value) in results.iter().zip(places).zip(travelling) {
            match place {
                Some(place) => self.settle(result, *place, value),
                None => self.bind(&[result], &[value]),
            }
        }
    }

    /// Before an inner nest: places those of its arrays that are passed on, and starts each scatter's from its destination.
    pub(crate) fn place_passed(&self, nest: &Nest) {
        let scattered = nest.scatters.iter().flat_map(|scatter| scatter.results.iter().zip(&scatter.destinations));
        let (results, destinations): (Vec<Value>, Vec<Value>) =
            scattered.filter(|(result, _)| self.passing.has(**result)).unzip();
        let places = self.places(&results);
        self.receive(&results, &places, &self.send(&destinations, &places));
        let stored = nest.stores.iter().map(|store| (store.result, self.get_all(&nest.extents)));
        let stacked = nest.stacks.iter().map(|stack| (stack.result, vec![self.get(stack.total)]));
        for (array, shape) in stored.chain(stacked).filter(|(array, _)| self.passing.has(*array)) {
            let size = shape.into_iter().fold(self.k.constant(1i64), |size, extent| size * extent);
            self.settle(array, self.new_place(array), self.get(nest.token).select(size, 0));
        }
    }

    /// After an inner nest: a filter's arrays are only as long as its count.
    pub(crate) fn shorten_passed(&self, nest: &Nest) {
        if let (Flow::Filter { .. }, Some(count)) = (&nest.flow, nest.totals().next()) {
            let mut made = self.passing.made.borrow_mut();
            nest.stores.iter().for_each(|store| _ = made.entry(store.result).and_modify(|own| own.1 = self.get(count)));
        }
    }
}
