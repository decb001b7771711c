//! Makes a step of a nest that still names the closure's values.

use super::rows::{Rows, Spread};
use crate::emit::Emit;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Block, Flow, Load, Nest, Op, Store, Type, Value, rename};

impl Rows<'_> {
    /// Ends the row step that is pending. Gives an array for each of `wanted`.
    pub fn flush(&mut self, wanted: &[Value]) -> Option<Vec<Value>> {
        let ops = std::mem::take(&mut self.pending);
        let own: Vec<_> = ops.iter().flat_map(Op::results).filter(|value| !self.recipes.contains_key(value)).collect();
        let is_new = |value: &&Value| !own.contains(value) && !self.spread.contains_key(value);
        let values: Vec<_> = own.iter().chain(wanted.iter().filter(is_new)).copied().collect();
        let mut arrays = FxHashMap::default();
        if !values.is_empty() {
            let mut step = self.over_rows(ops);
            // Only the skeleton of a reduction has a use for segments.
            step.flow = if step.holds_reduction() { self.nest.flow.clone() } else { Flow::Parallel };
            step.stores = values.iter().map(|&value| self.store(&step, value)).collect();
            arrays.extend(values.into_iter().zip(self.add_step(step)?));
        }
        self.spread.extend(own.into_iter().map(|value| (value, Spread { array: arrays[&value], shape: vec![] })));
        Some(
            wanted.iter().map(|value| arrays.get(value).copied().unwrap_or_else(|| self.spread[value].array)).collect(),
        )
    }

    /// A shape check must fire even if no element of its row is read, so those from the `first` of the repeated
    /// operations on get a step of their own.
    pub fn check_each_row(&mut self, first: usize) -> Option<()> {
        let fires = |op: &Op| op.any(|op| matches!(op, Op::Check { fault, .. } if fault.kind.always_fires()));
        if let Some(last) = self.repeated[first..].iter().rposition(fires) {
            let step = self.over_rows(self.repeated[first..=first + last].to_vec());
            self.add_step(Nest { flow: Flow::Visit, ..step })?;
        }
        Some(())
    }

    fn over_rows(&self, ops: Vec<Op>) -> Nest {
        let Nest { origins, extents, index, body, storage, .. } = self.nest;
        let body = Block { token: body.token, ops };
        Nest { storage: *storage, ..Nest::new(origins.clone(), self.token, extents.clone(), index.clone(), body) }
    }

    pub fn store(&mut self, nest: &Nest, value: Value) -> Store {
        Store { result: self.types.add(Type::Array(self.types.element(value))), index: nest.index.clone(), value }
    }

    /// Adds `step`, with all that it needs of the closure, and gives its results.
    pub fn add_step(&mut self, step: Nest) -> Option<Vec<Value>> {
        let mut op = Op::Nest(Box::new(step));
        let first = self.ingredients(op.free_values());
        let Op::Nest(step) = &mut op else { unreachable!("it was made above") };
        let after = step.fold.as_mut().and_then(|fold| fold.scan.as_mut()).map(|scan| &mut scan.after);
        for block in [&mut step.body].into_iter().chain(after) {
            block.ops.splice(..0, first.clone());
            self.redirect(&mut block.ops);
            let (old, new) = (self.nest.body.token, block.token);
            block.ops.iter_mut().for_each(|op| op.substitute(&mut |value| if value == old { new } else { value }));
        }
        if self.varies(&op.free_values()) {
            return None;
        }
        rename(&mut op, &mut FxHashMap::default(), self.types);
        let results = op.results();
        self.steps.push(op);
        Some(results)
    }

    /// The operations that give those of `needed` that are scalars of earlier steps.
    fn ingredients(&self, mut needed: Vec<Value>) -> Vec<Op> {
        let (mut seen, mut positions, mut ops) = (FxHashSet::default(), Vec::new(), Vec::new());
        while let Some(result) = needed.pop() {
            if !seen.insert(result) || self.types.is_array(result) {
                continue;
            }
            if let Some(&(position, _)) = self.recipes.get(&result) {
                positions.push(position);
                needed.extend(self.repeated[position].free_values());
            } else if let Some(&Spread { array, .. }) = self.spread.get(&result) {
                let (token, shape, index) = (self.nest.body.token, self.nest.extents.clone(), self.nest.index.clone());
                ops.push(Op::Load(Load { result, token, array, shape, index }));
            }
        }
        positions.sort_unstable();
        positions.dedup();
        ops.extend(positions.into_iter().map(|position| self.repeated[position].clone()));
        ops
    }

    /// Has the loads from a row's own arrays read that row's part of the arrays of all rows.
    fn redirect(&mut self, ops: &mut Vec<Op>) {
        for mut op in std::mem::take(ops) {
            op.each_list(|inner| self.redirect(inner));
            if let Op::Load(load) = &mut op
                && let Some(spread) = self.spread.get(&load.array).cloned()
            {
                (load.shape, load.index) = self.place(&spread.shape, &load.shape, &load.index, ops);
                load.array = spread.array;
            }
            ops.push(op);
        }
    }

    /// The shape and the index, among all rows, of the place `index` of `shape` in a row that was made as `made`.
    fn place(
        &mut self,
        made: &[Value],
        shape: &[Value],
        index: &[Value],
        ops: &mut Vec<Op>,
    ) -> (Vec<Value>, Vec<Value>) {
        let (made, index) = if made.len() == shape.len() && made.get(1..) == shape.get(1..) {
            (made.to_vec(), index.to_vec())
        } else {
            (vec![self.emit().size(made)], vec![Emit { types: self.types, ops }.position(shape, index)])
        };
        (arrange(&self.extents, &made, self.lie_across), arrange(&self.nest.index, &index, self.lie_across))
    }
}

/// Joins the axes of the rows and those of one row.
pub(super) fn arrange(rows: &[Value], own: &[Value], lie_across: bool) -> Vec<Value> {
    let (before, after) = rows.split_at(rows.len() - usize::from(lie_across));
    [before, own, after].concat()
}
