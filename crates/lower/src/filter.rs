//! Finds room for what a filter keeps.

use warpfold_ir::graph::{Flow, Nest};
use warpfold_plan::{Host, Step, Target, Tuning, Unsupported};

/// Allocates a filter's stores for all its elements or, if those would not fit, has `target` count first.
pub fn make_room(step: &Step, host: &Host, target: &dyn Target, tuning: &Tuning) -> Result<(), Unsupported> {
    let (size, stores) = (host.value(step.size), || step.nest.stores.iter().map(|store| step.outputs[&store.result]));
    let is_modest = size.le(tuning.get("filter.count_above", i64::MAX));
    let fits = stores().fold(is_modest, |fits, buffer| fits & host.try_allocate(buffer, fits.select(size, 0)));
    host.branch(
        fits,
        || Ok(()),
        || {
            stores().for_each(|buffer| host.allocate(buffer, 0));
            let nest = &Nest { stores: Vec::new(), flow: Flow::Parallel, ..step.nest.clone() };
            let (prologue, inputs, outputs) = (step.prologue.clone(), step.inputs.clone(), step.outputs.clone());
            target.schedule(&Step { nest, prologue, inputs, outputs, ..*step }, host)?;
            let count = host.read(step.outputs[&nest.totals().next().expect("a filter counts")], 0);
            stores().for_each(|buffer| host.allocate(buffer, count));
            Ok(())
        },
    )
}
