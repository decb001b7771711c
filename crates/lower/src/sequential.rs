//! The general version of a nest inside a kernel: one lane runs it from start to end.

use crate::job::Binding;
use crate::{Job, Operator, Partial, Style};
use warpfold_ir::MAX_ELEMENTS;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Nest, Op, Scatter, Value};
use warpfold_ir::kernel::Special;
use warpfold_kernel::Val;

impl<'k> Job<'_, 'k> {
    pub(crate) fn inner_nest(&self, nest: &Nest) {
        let stored = nest.stores.iter().map(|store| (store.result, &nest.extents));
        let scattered =
            nest.scatters.iter().flat_map(|scatter| scatter.results.iter().map(|&result| (result, &scatter.shape)));
        if !stored.chain(scattered).all(|(array, shape)| self.give_workspace(array, shape)) {
            let reason = "must store an array whose size depends on the element; give it a size that does not, \
                          or use `fold`, which stores nothing";
            let op = Op::Nest(Box::new(nest.clone()));
            return self.refuse(op.origin().expect("a traced nest has one"), reason, &op.results());
        }
        let operator = nest.fold.as_ref().map(|fold| Operator::new(self, fold));
        let running = operator.as_ref().map(|operator| operator.accumulator(operator.initial()));
        self.k.when(self.get(nest.token), || {
            nest.scatters.iter().for_each(|scatter| self.copy_destinations(scatter));
            self.each_index(nest, &|| {
                self.block(&nest.body);
                if let (Some(fold), Some(running)) = (&nest.fold, &running) {
                    let before = running.get();
                    let after = running.add(Partial::of(self.get_all(&fold.items)));
                    if let Some(scan) = &fold.scan {
                        self.bind(&scan.prefixes, &if scan.exclusive { before } else { after }.values);
                        self.block(&scan.after);
                    }
                }
                for store in &nest.stores {
                    self.write(store.result, self.position_of(&nest.extents, &store.index), self.get(store.value));
                }
                nest.scatters.iter().for_each(|scatter| self.scatter_alone(scatter));
            });
        });
        if let (Some(fold), Some(running)) = (&nest.fold, running) {
            self.bind(&fold.totals, &running.get().values);
        }
    }

    fn each_index(&self, nest: &Nest, body: &dyn Fn()) {
        // An empty shape may have any number of rows.
        let rows_have_elements =
            nest.extents.iter().skip(1).fold(self.k.constant(true), |all, &extent| all & self.get(extent).gt(0));
        self.k.when(rows_have_elements, || self.each_index_from(nest, 0, body));
    }

    fn each_index_from(&self, nest: &Nest, axis: usize, body: &dyn Fn()) {
        match nest.extents.get(axis) {
            Some(&extent) => self.count(extent, nest.index[axis], || self.each_index_from(nest, axis + 1, body)),
            None => body(),
        }
    }

    /// Binds `array` to this lane's part of a new buffer, if the host knows `shape`.
    fn give_workspace(&self, array: Value, shape: &[Value]) -> bool {
        let extents = shape.iter().map(|&extent| self.host.input(self.step.input(extent)?)).collect::<Option<Vec<_>>>();
        let Some(extents) = extents else { return false };
        // The shape may be invalid if its check fails, or lies in a branch that is never taken.
        let len = extents.into_iter().fold(self.host.constant(1i64), |len, extent| len.saturating_mul(extent.max(0)));
        let len = len.le(MAX_ELEMENTS).select(len, 0);
        let buffer = self.host.declare(self.step.types.element(array));
        self.workspaces.borrow_mut().push((buffer, len));
        let special = |which| self.k.special(which, I64);
        let lane = special(Special::Block) * special(Special::BlockSize) + special(Special::Thread);
        // Neighbouring GPU lanes should touch neighbouring addresses; CPU threads should not.
        let (start, stride) = match self.style {
            Style::Gpu => (lane, special(Special::GridSize) * special(Special::BlockSize)),
            Style::Cpu => (lane * self.scalar(len), lane.like(1)),
        };
        self.bindings.borrow_mut().insert(array, Binding::Workspace { array: self.buffer(buffer), start, stride });
        true
    }

    fn read(&self, array: Value, position: Val<'k>) -> Val<'k> {
        let (array, index) = self.locate(array, position);
        array.load(index)
    }

    fn write(&self, array: Value, position: Val<'k>, value: Val<'k>) {
        let (array, index) = self.locate(array, position);
        array.store(index, value);
    }

    fn copy_destinations(&self, scatter: &Scatter) {
        let len = self.get_all(&scatter.shape).into_iter().fold(self.k.constant(1i64), |len, extent| len * extent);
        self.k.for_loop(0, len, 1, |position| {
            for (&result, &destination) in scatter.results.iter().zip(&scatter.destinations) {
                self.write(result, position, self.read(destination, position));
            }
        });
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
