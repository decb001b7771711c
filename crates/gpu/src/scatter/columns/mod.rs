//! Scatters rows into few bins with no atomics, which are slow for floats in shared memory.
//!
//! Each thread keeps to one column, and has a slot of its own for each bin. The row may be one of a matrix, or the like
//! fields of one element, which the threads first turn in shared memory. Any other fields share a few copies of a table.

mod open;

use crate::Task;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::{Nest, Op};
use warpfold_ir::kernel::{ALIGNMENT, BlockShape, Scope, Special, WARP};
use warpfold_lower::{PrivateField, Traits, extents, keeps_columns, private_fields};
use warpfold_plan::{HostVal, Step, Unsupported};

/// Fewer like fields are not worth turning.
const MIN_TURNED: usize = 4;
const SHARED_COPIES: usize = 4;

/// The tables of a nest that only scatters.
pub(crate) struct Tables<'h> {
    step: &'h Step<'h>,
    threads: usize,
    /// The threads that take a run of rows together, and how many those are.
    scope: Scope,
    team: usize,
    tables: Vec<Table<'h>>,
    pub bytes: HostVal<'h>,
    /// Whether they fit, and their counters cannot wrap.
    pub suits: HostVal<'h>,
}

struct Table<'h> {
    /// The position of its scatter in the nest, and of its fields in that: several only if they are turned.
    scatter: usize,
    fields: Vec<usize>,
    form: PrivateField,
    /// A spare one follows them, for updates that are not wanted.
    bins: HostVal<'h>,
    /// For each bin. They are the threads' own, if there are as many.
    slots: usize,
}

impl<'h> Tables<'h> {
    pub fn of(task: &Task<'h>, step: &'h Step<'h>, threads: usize, scope: Scope) -> Option<Self> {
        let team = if scope == Scope::Warp { WARP as usize } else { threads };
        let (host, nest, mut tables) = (task.host, step.nest, Vec::new());
        let is_matrix = nest.scatters.iter().all(|scatter| keeps_columns(nest, scatter));
        let only_scatters = nest.fold.is_none() && nest.stores.is_empty() && nest.stacks.is_empty();
        if !only_scatters
            || !is_matrix && nest.extents.len() != 1
            || Traits::of(nest, &nest.body).loops
            || nest.ops().any(Op::prints)
        {
            return None;
        }
        for (number, scatter) in nest.scatters.iter().enumerate() {
            let bins = step.size_of(&scatter.shape[..scatter.shape.len() - usize::from(is_matrix)], host);
            let forms = private_fields(step, scatter)?;
            for (field, &form) in forms.iter().enumerate() {
                let is_like = |other: &usize| (forms[*other].op, forms[*other].identity) == (form.op, form.identity);
                let like: Vec<_> = (0..forms.len()).filter(is_like).collect();
                let turns = !is_matrix && form.identity.ty().is_float() && (MIN_TURNED..=threads).contains(&like.len());
                if turns && like.len() > team {
                    return None;
                }
                let slots = if is_matrix || turns { threads } else { SHARED_COPIES };
                if !turns || like[0] == field {
                    tables.push(Table {
                        scatter: number,
                        fields: if turns { like } else { vec![field] },
                        form,
                        bins,
                        slots,
                    });
                }
            }
        }
        let bytes = |table: &Table<'h>| {
            let turned = if table.fields.len() > 1 { (table.fields.len() + 1) * (threads + WARP as usize) } else { 0 };
            let size = table.form.identity.ty().size() as i64;
            ((table.bins.min(1 << 30) + 1) * table.slots as i64 + turned as i64) * size + 3 * ALIGNMENT as i64
        };
        let bytes = tables.iter().map(bytes).reduce(|sum, more| sum + more)?;
        // With fewer than three blocks on a multiprocessor, too few loads would be in flight.
        let room = task.limits.shared_bytes_per_block as i64 / 3;
        let suits = bytes.le(task.tuning.get("scatter.column_bytes", room).min(room))
            & extents(step, host)[0].le(PrivateField::CAPACITY)
            & host.constant(1i64).le(host.value(step.size));
        Some(Self { step, threads, scope, team, tables, bytes, suits })
    }

    fn nest(&self) -> &'h Nest {
        self.step.nest
    }
}

pub(crate) fn schedule(task: &Task, general: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    let (&Task { step, host, tuning, .. }, extents) = (task, extents(task.step, task.host));
    let threads = tuning.count("scatter.column_block", 128).min(1024).next_multiple_of(WARP as usize);
    let has_own_slots = |tables: &Tables| tables.tables.iter().any(|table| table.slots > SHARED_COPIES);
    let Some(tables) = Tables::of(task, step, threads, Scope::Block).filter(has_own_slots) else { return general() };
    let width = extents.get(1).copied().unwrap_or(host.constant(1i64));
    let in_tables = || {
        // A block takes a strip of the columns, and a run of rows at a time.
        let (strips, run) =
            (width.div_ceil(threads as i64), host.constant(threads as i64) / width.min(threads as i64) * 16);
        let kernel =
            task.kernel("scatter_columns", BlockShape { sizes: vec![threads as u32], resident: None }, |job| {
                let (k, [strips, run, rows]) = (job.k, [strips, run, extents[0]].map(|size| job.scalar(size)));
                let (block, grid) = (k.special(Special::Block, I64), k.special(Special::GridSize, I64));
                let open = tables.open(job, block % strips * threads);
                k.for_unrolled(block / strips * run, rows, grid / strips * run, 1, |first| {
                    open.add(first, [k.int(U32, 0), (rows - first).min(run).cast(U32)]);
                });
                open.close();
            })?;
        kernel.launch(extents[0].div_ceil(run * 4).min(kernel.resident / strips).max(1) * strips);
        Ok(())
    };
    // Clearing and merging the tables must not cost more than the updates.
    let bins = tables.tables.iter().map(|table| table.bins).reduce(HostVal::max).expect("there is a table");
    host.branch(tables.suits & bins.le(extents[0]) & width.le(1 << 30), in_tables, general)
}
