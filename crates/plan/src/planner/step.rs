//! Gives a nest its buffers and its inputs, and has the target schedule it.

use super::{Home, Outcome, Planner};
use crate::{Buffer, HostVal, Input, Instr, Step, explain};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Block, Flow, Nest, Op, Storage, Store, Type, Value};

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
        for store in &nest.stores {
            let buffer = output(self, store.result, Input::Array);
            if !filters {
                self.host.allocate(buffer, size);
            }
        }
        for stack in &nest.stacks {
            let len = size.le(0).select(0, self.on_host(stack.total));
            self.host.allocate(output(self, stack.result, Input::Array), len);
        }
        for total in nest.totals() {
            if filters || self.used.contains(&total) {
                self.host.allocate(output(self, total, Input::Cell), 1);
            }
        }
        for scatter in &nest.scatters {
            for (&result, &destination) in scatter.results.iter().zip(&scatter.destinations) {
                let buffer = output(self, result, Input::Array);
                // If this was the destination's last use, it is released between these two, and nothing is copied.
                self.host.push(Instr::Share { buffer, source: self.buffer(destination) });
                self.host.push(Instr::Own(buffer));
            }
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

    /// Has one thread of the device run a scalar operation, whose results stay there.
    pub(super) fn serial_step(&mut self, op: &Op) -> Outcome {
        let [token, inner] = [(); 2].map(|()| self.types.scalar(ScalarType::Bool));
        self.homes.resize(self.types.count(), None);
        // A loop that is kept only for its shape checks has no result to report them, so the host waits for a token.
        let results = op.results();
        let awaited = results.is_empty().then_some(inner);
        let (mut stores, mut outputs) = (Vec::new(), FxHashMap::default());
        for value in results.into_iter().chain(awaited) {
            let element = self.types.element(value);
            let (result, buffer) = (self.types.add(Type::Array(element)), self.host.declare(element));
            self.host.allocate(buffer, 1);
            self.settle(value, Input::Cell(buffer));
            stores.push(Store { result, index: vec![], value });
            outputs.insert(result, buffer);
        }
        self.settle(token, Input::Constant(true.into()));
        let mut origins = Vec::new();
        op.walk(&mut |inner| origins.extend(inner.origin().cloned()));
        origins.truncate(1);
        let body = Block { token: inner, ops: vec![op.clone()] };
        let nest = Nest { stores, storage: Storage::NeededWhole, ..Nest::new(origins, token, vec![], vec![], body) };
        self.schedule(&nest, outputs, self.host.constant(1i64))?;
        awaited.into_iter().for_each(|token| _ = self.on_host(token));
        Ok(())
    }

    fn schedule(&mut self, nest: &Nest, outputs: FxHashMap<Value, Buffer>, size: HostVal) -> Outcome {
        let (mut pending, mut seen) = (read_by(nest), FxHashSet::default());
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
        let prologue = positions.into_iter().map(|position| self.deferred[position]).collect();
        let step = Step { types: &self.types, nest, prologue, inputs, outputs, size: size.register };
        let first_kernel = self.host.kernel_count();
        self.target.schedule(&step, self.host)?;
        self.notes.push(explain::note(&step, self.host.kernel_names_from(first_kernel)));
        Ok(())
    }
}

/// What a nest's kernels read. They reach a destination through its result: as an input too, it would be held until
/// the launch, and so always be copied.
fn read_by(nest: &Nest) -> Vec<Value> {
    let mut nest = Box::new(nest.clone());
    nest.scatters.iter_mut().for_each(|scatter| scatter.destinations.clear());
    Op::Nest(nest).free_values()
}
