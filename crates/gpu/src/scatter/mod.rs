//! Scatters whose elements may collide. Resident blocks sweep the source, in one of three ways:
//!
//! - **Private tables**, if the combiner has an identity and the destination fits in shared memory.
//! - **Direct**, if the hardware has an atomic for every field.
//! - **Cached**, otherwise. Compare-and-swap loops and locks collapse when many threads want one element, so each block
//!   first gathers what it can in a small table.
//!
//! Several histograms, and what rides on them, make one pass if all their tables fit.

mod atomic;
mod cached;
pub(crate) mod columns;
mod private;

pub(crate) use private::{Private, Shared};

use crate::{Task, scan, sweep::Sweep};
use warpfold_ir::graph::Scatter;
use warpfold_lower::{Job, PrivateField, Ready, Update, private_fields};
use warpfold_plan::{HostVal, Unsupported};

pub(crate) fn schedule(task: &Task, scatter: &Scatter) -> Result<(), Unsupported> {
    let bins = task.step.size_of(&scatter.shape, task.host);
    let scattering = Scattering { task, scatter, bins };
    let Some(fields) = private_fields(task.step, scatter) else { return cached::schedule(&scattering) };
    let shared = || {
        let has_atomic =
            |(field, &value): (&PrivateField, _)| atomic::is_native(field.op, task.step.types.element(value));
        if fields.iter().zip(&scatter.values).all(has_atomic) {
            direct(&scattering, &fields)
        } else {
            cached::schedule(&scattering)
        }
    };
    together(task, shared)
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

impl Scattering<'_, '_> {
    /// Has `apply` perform each update that is not dropped.
    fn each_update<'k>(&self, job: &Job<'_, 'k>, apply: impl Fn(&Update<'k>)) {
        sweep(self.task).run(job, |packs| {
            for element in packs.iter().flatten() {
                job.run(&job.nest.body, element);
                let update = job.update(self.scatter);
                job.k.when(update.wanted, || apply(&update));
            }
        });
    }
}

fn direct(scattering: &Scattering, fields: &[PrivateField]) -> Result<(), Unsupported> {
    let kernel = scattering.task.kernel("scatter_atomic", scattering.task.blocks("scatter.block", 256), |job| {
        let destinations = job.destinations(scattering.scatter);
        scattering.each_update(job, |update| {
            for ((field, &array), &value) in fields.iter().zip(&destinations).zip(&update.values) {
                atomic::combine(field.op, array, update.position, value);
            }
        });
    })?;
    kernel.launch(grid(scattering.task, &kernel));
    Ok(())
}
