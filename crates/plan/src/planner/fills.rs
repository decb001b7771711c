//! Hands the target neighbouring *fills* together: maps that store only scalars that the host has.

use super::{Home, Outcome, Planner};
use crate::{HostVal, Step};
use warpfold_ir::graph::{Op, Value};

/// The most arrays that are filled together, since each is a parameter of one kernel.
const MAX_ARRAYS: usize = 32;

impl<'a> Planner<'a> {
    /// Whether `op` is a fill that can go with `earlier` ones.
    pub(super) fn joins_fills(&self, op: &Op, earlier: &[&Op]) -> bool {
        let Op::Nest(nest) = op else { return false };
        let is_on_host =
            |value: Value| matches!(self.homes[value.index()], Some(Home::Ready(input)) if input.is_on_host());
        nest.is_map()
            && nest.body.ops.is_empty()
            && nest.stores.iter().map(|store| store.value).chain(op.free_values()).all(is_on_host)
            && earlier.iter().chain([&op]).map(|fill| fill.results().len()).sum::<usize>() <= MAX_ARRAYS
    }

    pub(super) fn fill(&mut self, fills: Vec<&'a Op>) -> Outcome {
        self.gathers_fills = fills.len() > 1;
        fills.into_iter().try_for_each(|fill| self.op(fill))?;
        if !std::mem::take(&mut self.gathers_fills) {
            return Ok(());
        }
        self.schedule_waiting(|Self { host, target, .. }, fills, account| {
            for fill in fills {
                fill.nest
                    .stores
                    .iter()
                    .for_each(|store| host.allocate(fill.outputs[&store.result], host.value(fill.size)));
            }
            let longest =
                fills.iter().map(|fill| host.value(fill.size)).reduce(HostVal::max).expect("there are several");
            let apart = || {
                account(fills, longest.register);
                fills.chunks(1).try_for_each(|own| target.schedule(&own[0], host).map(|()| account(own, own[0].size)))
            };
            let joined = Step { size: longest.register, ..Step::joined(fills) };
            target.schedule_fills(&joined, fills, host, &apart).map(|()| account(fills, longest.register))
        })
    }
}
