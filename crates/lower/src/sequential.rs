//! The general version of a nest inside a kernel: one lane runs it from start to end.

use crate::draft::Workspace;
use crate::job::Binding;
use crate::{Job, Operator, Partial, Style};
use warpfold_ir::ScalarType::{self, I64};
use warpfold_ir::graph::{Carried, Flow, Nest, Op, Scatter, Value};
use warpfold_ir::kernel::Special;
use warpfold_ir::{BinaryOp, MAX_ELEMENTS, ScalarOp};
use warpfold_kernel::Val;
use warpfold_plan::{Host, HostVal, Step};

/// The size of `shape`, if the host knows it.
pub(crate) fn room_for<'h>(shape: &[Value], step: &Step, host: &'h Host) -> Option<HostVal<'h>> {
    let extents = shape.iter().map(|&extent| host.input(step.input(extent)?)).collect::<Option<Vec<_>>>()?;
    // The shape may be invalid if its check fails, or lies in a branch that is never taken.
    let len = extents.into_iter().fold(host.constant(1i64), |len, extent| len.saturating_mul(extent.max(0)));
    Some(len.le(MAX_ELEMENTS).select(len, 0))
}

impl<'h, 'k> Job<'h, 'k> {
    /// Runs the step's own nest in this lane alone.
    pub fn run_alone(&self) {
        self.bind_outputs(self.nest.stores.iter().map(|store| store.result));
        self.run_in_order(self.nest);
        for total in self.nest.totals().filter(|total| self.step.outputs.contains_key(total)) {
            self.output(total).store(0, self.get(total));
        }
    }

    pub(crate) fn inner_nest(&self, nest: &Nest) {
        let stored = nest.stores.iter().map(|store| (store.result, nest.extents.as_slice()));
        let scattered =
            nest.scatters.iter().flat_map(|scatter| scatter.results.iter().map(|&result| (result, &scatter.shape[..])));
        let stacked = nest.stacks.iter().map(|stack| (stack.result, std::slice::from_ref(&stack.total)));
        self.place_passed(nest);
        let has_room =
            |(array, shape)| self.passing.has(array) || self.place_in_stack(array) || self.give_workspace(array, shape);
        let run = || match &nest.flow {
            Flow::Sort { keys } => self.sort_alone(nest, keys),
            _ => {
                self.start_stacks(nest);
                self.run_in_order(nest);
                true
            }
        };
        if !(stored.chain(scattered).chain(stacked).all(has_room) && self.run_inner(nest, run)) {
            let reason = "must store an array whose size depends on the element; give it a size that does not, \
                          or use `fold`, which stores nothing";
            let op = Op::Nest(Box::new(nest.clone()));
            self.refuse(op.origin().expect("a traced nest has one"), reason, &op.results());
        }
        self.shorten_passed(nest);
    }

    fn run_in_order(&self, nest: &Nest) {
        let carried = |pick: fn(&Carried) -> Value| nest.carried().iter().map(pick).collect::<Vec<_>>();
        let state = self.k.variables(&self.get_all(&carried(|field| field.initial)));
        let operator = nest.fold.as_ref().map(|fold| Operator::new(self, fold));
        let running = operator.as_ref().map(|operator| operator.accumulator(operator.initial()));
        let restart = || running.iter().zip(&operator).for_each(|(running, operator)| running.set(&operator.initial()));
        self.k.when(self.get(nest.token) & self.fits_stacks(nest), || {
            nest.scatters.iter().for_each(|scatter| self.copy_destinations(scatter));
            self.each_index(nest, &restart, &|| {
                self.bind(&carried(|field| field.state), &state.get());
                self.block(&nest.body);
                state.set(&self.get_all(&carried(|field| field.next)));
                let before = nest.fold.as_ref().zip(running.as_ref()).map(|(fold, running)| {
                    let (before, after) = (running.get(), running.add(Partial::of(self.get_all(&fold.items))));
                    if let Some(scan) = &fold.scan {
                        self.bind(&scan.prefixes, &if scan.exclusive { &before } else { &after }.values);
                        self.block(&scan.after);
                    }
                    before
                });
                for store in &nest.stores {
                    let write = |position| self.write(store.result, position, self.get(store.value));
                    match (&nest.flow, &before) {
                        (Flow::Filter { keep }, Some(kept)) => self.k.when(self.get(*keep), || write(kept.values[0])),
                        _ => write(self.position_of(&nest.extents, &store.index)),
                    }
                }
                self.finish_stacks(nest);
                nest.scatters.iter().for_each(|scatter| self.scatter_alone(scatter));
            });
        });
        self.bind(&carried(|field| field.result), &state.get());
        if let (Some(fold), Some(running)) = (&nest.fold, &running) {
            self.bind(&fold.totals, &running.get().values);
        }
    }

    /// Visits the indices in order; or, for a scan along an axis, line by line, with a `restart` before each.
    fn each_index(&self, nest: &Nest, restart: &dyn Fn(), body: &dyn Fn()) {
        let along = nest.scan().and_then(|scan| scan.axis);
        let axes: Vec<_> = (0..nest.extents.len()).filter(|&axis| Some(axis) != along).collect();
        // An empty shape may have any number of rows.
        let rows_have_elements = (0..nest.extents.len())
            .filter(|axis| Some(axis) != axes.first())
            .fold(self.k.constant(true), |all, axis| all & self.get(nest.extents[axis]).gt(0));
        let line = || {
            along.iter().for_each(|_| restart());
            self.each_index_of(nest, along.as_slice(), body);
        };
        self.k.when(rows_have_elements, || self.each_index_of(nest, &axes, &line));
    }

    fn each_index_of(&self, nest: &Nest, axes: &[usize], body: &dyn Fn()) {
        match axes.split_first() {
            Some((&axis, rest)) => {
                self.count(nest.extents[axis], nest.index[axis], || self.each_index_of(nest, rest, body))
            }
            None => body(),
        }
    }

    fn give_workspace(&self, array: Value, shape: &[Value]) -> bool {
        let workspace = self.workspace(self.step.types.element(array), shape, 1);
        workspace.map(|binding| self.bindings.borrow_mut().insert(array, binding)).is_some()
    }

    /// This lane's part, or its crew's, of a new buffer, with room for `copies` arrays of `shape`, if the host can tell how much.
    pub(crate) fn workspace(&self, element: ScalarType, shape: &[Value], copies: i64) -> Option<Binding<'k>> {
        match room_for(shape, self.step, self.host) {
            Some(len) => Some(self.workspace_of(element, len * copies)),
            None => self.segment_workspace(element, shape, copies),
        }
    }

    pub(crate) fn workspace_of(&self, element: ScalarType, len: HostVal<'h>) -> Binding<'k> {
        let buffer = self.host.declare(element);
        let crew = self.crew_size();
        self.workspaces.borrow_mut().push(Workspace { buffer, len, crew: crew.into() });
        let special = |which| self.k.special(which, I64);
        let (block, threads) = (special(Special::Block), special(Special::BlockSize));
        let lane = block * threads + special(Special::Thread);
        // Neighbouring GPU lanes should touch neighbouring addresses; CPU threads should not.
        let (start, stride) = match self.style {
            Style::Gpu if crew == 1 => (lane, special(Special::GridSize) * threads),
            Style::Cpu if crew > 1 => (block * self.scalar(len), lane.like(1)),
            _ => (lane / crew * self.scalar(len), lane.like(1)),
        };
        Binding::Workspace { array: self.buffer(buffer), start, stride }
    }

    /// An array as long as the lane's segment can lie in that segment's own range. Before a nest joins arrays, the host
    /// has waited for the checks of all segments, so no two ranges overlap.
    fn segment_workspace(&self, element: ScalarType, shape: &[Value], copies: i64) -> Option<Binding<'k>> {
        let &Flow::Segments { start, end, len } = &self.nest.flow else { return None };
        let is_length = |op: &Op| {
            matches!(op, Op::Scalar { result, op: ScalarOp::Binary(BinaryOp::Sub), operands, .. }
                if *shape == [*result] && *operands == [end, start])
        };
        (!self.nest.stacks.is_empty() && self.nest.body.ops.iter().any(is_length)).then(|| {
            let (buffer, start) = (self.host.declare(element), self.get(start));
            // After a failure the loop that fills it is skipped, but it may still be read.
            self.host.allocate_zeros(buffer, self.step.size_of(&[len], self.host) * copies);
            Binding::Workspace { array: self.buffer(buffer), start: start * copies, stride: start.like(1) }
        })
    }

    pub(crate) fn read(&self, array: Value, position: Val<'k>) -> Val<'k> {
        let load = || {
            let (array, index) = self.locate(array, position);
            vec![array.load(index)]
        };
        self.k.update_if(self.is_within(array, position), &self.zeros(&[array]), load)[0]
    }

    pub fn write(&self, array: Value, position: Val<'k>, value: Val<'k>) {
        self.k.when(self.is_within(array, position), || {
            let (array, index) = self.locate(array, position);
            array.store(index, value);
        });
    }

    fn copy_destinations(&self, scatter: &Scatter) {
        let len = self.get_all(&scatter.shape).into_iter().fold(self.k.constant(1i64), |len, extent| len * extent);
        let fields = scatter.results.iter().zip(&scatter.destinations);
        for (&result, &destination) in fields.filter(|(result, _)| !self.passing.has(**result)) {
            self.k.for_loop(0, len, 1, |position| self.write(result, position, self.read(destination, position)));
        }
    }

    fn scatter_alone(&self, scatter: &Scatter) {
        let update = self.update(scatter);
        self.k.when(update.wanted, || {
            let old: Vec<_> = scatter.results.iter().map(|&result| self.read(result, update.position)).collect();
            for (&result, value) in scatter.results.iter().zip(self.collide(scatter, &old, &update.values)) {
                self.write(result, update.position, value);
            }
        });
    }
}
