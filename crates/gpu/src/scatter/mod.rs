//! Scatters whose elements may collide. They go in one of four ways:
//!
//! - **Private tables**, if the combiner has an identity and the destination fits in shared memory.
//! - **Partitioned**, if the combiner has an identity, the source is long, and a few such tables cover the destination.
//! - **Direct**, if the hardware has an atomic for every field.
//! - **Cached**, otherwise. Compare-and-swap loops and locks collapse when many threads want one element, so each block
//!   first gathers what it can in a small table.
//!
//! Several histograms, and what rides on them, make one pass if all their tables fit.

mod atomic;
mod cached;
pub(crate) mod columns;
mod direct;
mod partition;
mod private;
mod tally;

pub(crate) use private::{Private, Shared};

use crate::{Task, scan, sweep::Sweep};
use warpfold_ir::graph::Scatter;
use warpfold_lower::{PrivateField, Ready, private_fields};
use warpfold_plan::{HostVal, Unsupported};

pub(crate) fn schedule(task: &Task, scatter: &Scatter) -> Result<(), Unsupported> {
    let bins = task.step.size_of(&scatter.shape, task.host);
    let scattering = Scattering { task, scatter, bins };
    let Some(fields) = private_fields(task.step, scatter) else { return cached::schedule(&scattering) };
    let shared = || {
        let has_atomic =
            |(field, &value): (&PrivateField, _)| atomic::is_native(field.op, task.step.types.element(value));
        if fields.iter().zip(&scatter.values).all(has_atomic) {
            direct::schedule(&scattering, &fields)
        } else {
            cached::schedule(&scattering)
        }
    };
    together(task, || partition::schedule(&scattering, &fields, shared))
}

/// Runs all of a step in one pass with private tables, if they suit it, and `otherwise` if not.
pub(crate) fn together(task: &Task, otherwise: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    let private = Private::new(task);
    let in_one_pass = || match task.step.nest.scan() {
        Some(_) => scan::schedule(task, Some(&private)),
        None => private::schedule(task, &private),
    };
    task.host.branch(private.suits(task), in_one_pass, otherwise)
}

fn sweep(task: &Task) -> Sweep {
    Sweep::new(task.step, task.tuning.count("scatter.items", 8))
}

/// The resident blocks, or as many as have work.
fn grid<'h>(task: &Task<'h>, kernel: &Ready<'h>) -> HostVal<'h> {
    task.size.div_ceil(kernel.block * sweep(task).per_thread()).min(kernel.resident)
}

struct Scattering<'t, 'h> {
    task: &'t Task<'h>,
    scatter: &'t Scatter,
    /// The number of elements in the destination.
    bins: HostVal<'h>,
}
