//! Takes the operations of a block in order, but for three kinds that are better done at another time.
//!
//! - A read of an array that a scatter overwrites is made *early*, by the next step. Deferred, it would hold the array
//!   and force a copy.
//! - Arithmetic for which the host must wait is done *late*, when something needs it, so that the steps in between
//!   have started by then.
//! - A *fill* waits for the next use of any array, so that others may join it.

use super::{Home, Outcome, Planner};
use crate::Input;
use crate::placement::{always_fires, steers_arrays, walks_arrays};
use rustc_hash::FxHashSet;
use std::mem::take;
use warpfold_ir::graph::{Block, Op, Value};

impl<'a> Planner<'a> {
    pub(super) fn block(&mut self, block: &'a Block) -> Outcome {
        self.settle(block.token, Input::Constant(true.into()));
        let (mut early, mut late, mut awaited) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut fills = Vec::new();
        for op in self.form_convoys(&block.ops) {
            if self.joins_fills(op, &fills) {
                fills.push(op);
                continue;
            }
            let (operands, is_for_host) = (op.free_values(), self.is_for_host(op));
            let is_step =
                matches!(op, Op::Nest(_) | Op::Foreign(_)) || steers_arrays(op, &self.types) || walks_arrays(op);
            let uses_arrays = is_step || operands.iter().any(|&value| self.types.is_array(value));
            let is_arithmetic = !uses_arrays && !always_fires(op);
            if uses_arrays {
                self.fill(take(&mut fills))?;
            }
            let must_wait = |value: &Value| {
                awaited.contains(value) || matches!(self.homes[value.index()], Some(Home::Ready(Input::Cell(_))))
            };
            if is_for_host && is_arithmetic && operands.iter().any(must_wait) {
                awaited.extend(op.results());
                late.push(op);
                continue;
            }
            if operands.iter().any(|value| awaited.contains(value)) {
                awaited.clear();
                take(&mut late).into_iter().try_for_each(|op| self.op(op))?;
            }
            if is_step || operands.iter().any(|value| self.homes[value.index()].is_none()) {
                self.serial_step(&take(&mut early))?;
            }
            if !is_step && !is_for_host && operands.iter().any(|value| self.placement.overwritten[value.index()]) {
                early.push(op);
            } else {
                self.op(op)?;
            }
        }
        self.fill(fills)?;
        self.serial_step(&early)?;
        late.into_iter().try_for_each(|op| self.op(op))
    }
}
