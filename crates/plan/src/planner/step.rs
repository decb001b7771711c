//! Gives a nest its buffers and its inputs, and has the target schedule it.

use super::{Home, Outcome, Planner};
use crate::{Buffer, Effort, HostVal, Input, Instr, Register, Step, Unsupported, explain, reuse};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::RefCell, mem::take};
use warpfold_ir::graph::{Block, Flow, Nest, Op, Storage, Store, Type, Value};
use warpfold_ir::{Origin, ScalarType};

/// A [`Step`] that the target is to get together with later ones.
pub(super) struct Waiting<'a> {
    nest: Nest,
    prologue: Vec<&'a Op>,
    inputs: Vec<(Value, Input)>,
    outputs: FxHashMap<Value, Buffer>,
    size: Register,
}

impl<'a> Planner<'a> {
    pub(super) fn step(&mut self, nest: &Nest) -> Outcome {
        if self.share_cells(nest) {
            return Ok(());
        }
        let mut size = self.host.product(self.all_on_host(&nest.extents));
        if !self.is_true(nest.token) {
            size = self.on_host(nest.token).select(size, 0);
        }
        for extent in nest.workspace_extents() {
            // One that has no home depends on the element, and the target refuses it.
            if self.homes[extent.index()].is_some() {
                self.on_host(extent);
            }
        }
        let mut outputs = FxHashMap::default();
        let mut output = |planner: &mut Self, value: Value, input: fn(Buffer) -> Input| {
            let buffer = planner.host.declare(planner.types.element(value));
            planner.settle(value, input(buffer));
            outputs.insert(value, buffer);
            buffer
        };
        let filters = matches!(nest.flow, Flow::Filter { .. });
        self.all_on_host(&nest.result_extents().collect::<Vec<_>>());
        nest.stores.iter().for_each(|store| _ = output(self, store.result, Input::Array));
        for stack in &nest.stacks {
            let len = size.le(0).select(0, self.on_host(stack.total));
            self.host.allocate(output(self, stack.result, Input::Array), len);
        }
        for total in nest.totals() {
            if filters || self.uses.contains_key(&total) {
                self.host.allocate(output(self, total, Input::Cell), 1);
            }
        }
        for fresh in nest.outputs().iter().filter(|output| output.initial.is_none()) {
            let len = self.on_host(nest.token).select(self.on_host(fresh.len), 0);
            self.host.allocate(output(self, fresh.result, Input::Array), len);
        }
        let scattered = nest.scatters.iter().flat_map(|scatter| scatter.results.iter().copied());
        let updated = nest.outputs().iter().filter_map(|output| output.initial.map(|_| output.result));
        for (result, destination) in scattered.chain(updated).zip(nest.destinations()) {
            let buffer = output(self, result, Input::Array);
            // If this was the destination's last use, it is released between these two, and nothing is copied.
            self.host.share(buffer, self.buffer(destination));
            self.host.push(Instr::Own(buffer));
        }
        self.schedule(nest, outputs, size)?;
        if let Some(count) = nest.totals().next().filter(|_| filters) {
            let count = self.on_host(count);
            nest.stores.iter().for_each(|store| self.host.truncate(self.buffer(store.result), count));
        }
        Ok(())
    }

    /// A rank-0 array of totals that are still on the device is those very totals.
    fn share_cells(&mut self, nest: &Nest) -> bool {
        let cell = |store: &Store| match self.homes[store.value.index()] {
            Some(Home::Ready(Input::Cell(buffer))) => Some((store.result, buffer)),
            _ => None,
        };
        let cells: Option<Vec<_>> = nest.stores.iter().map(cell).collect();
        let Some(cells) = cells.filter(|_| nest.extents.is_empty() && nest.is_map()) else { return false };
        cells.into_iter().for_each(|(array, buffer)| self.settle(array, Input::Array(buffer)));
        true
    }

    /// Has one thread of the device run scalar operations, whose results stay there.
    pub(super) fn serial_step(&mut self, ops: &[&Op]) -> Outcome {
        if ops.is_empty() {
            return Ok(());
        }
        let mut origins = Vec::new();
        ops.iter().for_each(|op| op.walk(&mut |inner| origins.extend(inner.origin().cloned())));
        origins.truncate(1);
        let results: Vec<_> = ops.iter().flat_map(|op| op.results()).collect();
        // A loop that is kept only for its checks or prints has no result to report them, so the host waits for a token.
        let awaited = results.is_empty().then(|| self.new_token());
        let values: Vec<_> = results.into_iter().chain(awaited).collect();
        let cells = self.store_cells(origins, ops, &values)?;
        values.into_iter().zip(cells).for_each(|(value, cell)| self.settle(value, Input::Cell(cell)));
        awaited.into_iter().for_each(|token| _ = self.on_host(token));
        Ok(())
    }

    fn new_token(&mut self) -> Value {
        let token = self.types.scalar(ScalarType::Bool);
        self.homes.resize(self.types.count(), None);
        self.settle(token, Input::Constant(true.into()));
        token
    }

    /// Has one thread of the device run `ops`, and then store each of `values` in a buffer of its own.
    pub(super) fn store_cells(
        &mut self,
        origins: Vec<Origin>,
        ops: &[&Op],
        values: &[Value],
    ) -> Result<Vec<Buffer>, Unsupported> {
        let (mut stores, mut cells) = (Vec::new(), Vec::new());
        for &value in values {
            let element = self.types.element(value);
            stores.push(Store { result: self.types.add(Type::Array(element)), index: vec![], value });
            cells.push(self.host.declare(element));
        }
        let outputs = stores.iter().map(|store| store.result).zip(cells.iter().copied()).collect();
        let (token, body) =
            (self.new_token(), Block { token: self.new_token(), ops: ops.iter().map(|&op| op.clone()).collect() });
        let nest = Nest { stores, storage: Storage::NeededWhole, ..Nest::new(origins, token, vec![], vec![], body) };
        self.schedule(&nest, outputs, self.host.constant(1i64)).map(|()| cells)
    }

    fn schedule(&mut self, nest: &Nest, outputs: FxHashMap<Value, Buffer>, size: HostVal) -> Outcome {
        // Kernels reach a destination through its result: as an input too, it would be held, and so always be copied.
        let (mut pending, mut seen) = (nest.reads(), FxHashSet::default());
        let (mut inputs, mut positions) = (Vec::new(), Vec::new());
        pending.reverse();
        while let Some(value) = pending.pop() {
            match self.home(value) {
                _ if !seen.insert(value) => {}
                Home::Ready(input) => inputs.push((value, input)),
                Home::Deferred { position, .. } => {
                    positions.push(position);
                    pending.extend(self.deferred[position].free_values());
                }
            }
        }
        positions.sort_unstable();
        positions.dedup();
        let prologue: Vec<_> = positions.into_iter().map(|position| self.deferred[position]).collect();
        let destinations = nest.destinations();
        let mut taken =
            inputs.iter().map(|input| input.1).chain(destinations.map(|array| Input::Array(self.buffer(array))));
        let follows = taken
            .any(|input| matches!(input, Input::Array(buffer) | Input::Cell(buffer) if self.latest.contains(&buffer)));
        let shares_launch = self.gathers_fills && !self.waiting.is_empty();
        self.forks |= !follows && !shares_launch && !self.latest.is_empty();
        self.latest = outputs.values().copied().collect();
        let mut step = Step {
            types: &self.types,
            nest,
            prologue: prologue.clone(),
            inputs,
            outputs,
            size: size.register,
            may_overwrite: false,
        };
        let (first_kernel, is_followed) = (self.host.kernel_count(), self.followed.contains(&nest.body.token));
        let rides = !self.waiting.is_empty() && !nest.scatters.is_empty();
        if self.gathers_fills || rides || is_followed && self.target.carries(&step) {
            let Step { inputs, outputs, size, .. } = step;
            self.waiting.push(Waiting { nest: nest.clone(), prologue, inputs, outputs, size });
            return if rides && !is_followed { self.schedule_convoy() } else { Ok(()) };
        }
        reuse::schedule(&mut step, self.host, self.target)?;
        self.efforts.resize(self.host.kernel_count(), Effort::of(std::slice::from_ref(&step), step.size));
        self.notes.push(explain::note(&step, self.host, first_kernel));
        Ok(())
    }

    /// `schedule` is also given a way to say which steps the kernels so far are for, and of what size.
    pub(super) fn schedule_waiting(
        &mut self,
        schedule: impl FnOnce(&Self, &[Step], &dyn Fn(&[Step], Register)) -> Outcome,
    ) -> Outcome {
        let (waiting, first_kernel) = (take(&mut self.waiting), self.host.kernel_count());
        let steps = waiting.iter().map(|Waiting { nest, prologue, inputs, outputs, size }| {
            let (prologue, inputs, outputs) = (prologue.clone(), inputs.clone(), outputs.clone());
            Step { types: &self.types, nest, prologue, inputs, outputs, size: *size, may_overwrite: false }
        });
        let (steps, efforts): (Vec<_>, _) = (steps.collect(), RefCell::new(take(&mut self.efforts)));
        schedule(self, &steps, &|steps, size| {
            efforts.borrow_mut().resize(self.host.kernel_count(), Effort::of(steps, size))
        })?;
        self.efforts = efforts.into_inner();
        self.notes.extend(steps.iter().map(|step| explain::note(step, self.host, first_kernel)));
        self.latest = steps.iter().flat_map(|step| step.outputs.values().copied()).collect();
        Ok(())
    }
}
