//! Scatters rows into few bins with no atomics, which are slow for floats in shared memory.
//!
//! Each thread keeps to one column, and has a slot of its own for each bin. The row may be one of a matrix, or the like
//! fields of one element, which the block first turns in shared memory. Any other fields share a few copies of a table.

use super::atomic;
use crate::sweep::copies;
use crate::{Task, Thread};
use warpfold_ir::Scalar;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::{Nest, Op, Scatter};
use warpfold_ir::kernel::{ALIGNMENT, BlockShape, Length, Scope, Special, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, PrivateField, Traits, Update, Updates, extents, keeps_columns, private_fields};
use warpfold_plan::{HostVal, Step, Unsupported};

/// Fewer like fields are not worth turning.
const MIN_TURNED: usize = 4;
const TURNED_BATCH: usize = 8;
const SHARED_COPIES: usize = 4;
/// Where rows are known to divide a warp, a thread visits so many columns of one row, and so finds its bin only once.
/// The threads of as many rows swap their slots between visits.
const VISITS: usize = 4;

/// The tables of a nest that only scatters.
pub(crate) struct Tables<'h> {
    step: &'h Step<'h>,
    threads: usize,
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
    bins: HostVal<'h>,
    /// For each bin. They are the threads' own, if there are as many.
    slots: usize,
}

impl<'h> Tables<'h> {
    pub fn of(task: &Task<'h>, step: &'h Step<'h>, threads: usize) -> Option<Self> {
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
            (table.bins.min(1 << 30) * table.slots as i64 + turned as i64) * size + 3 * ALIGNMENT as i64
        };
        let bytes = tables.iter().map(bytes).reduce(|sum, more| sum + more)?;
        // With fewer than three blocks on a multiprocessor, too few loads would be in flight.
        let room = task.limits.shared_bytes_per_block as i64 / 3;
        let suits = bytes.le(task.tuning.get("scatter.column_bytes", room).min(room))
            & extents(step, host)[0].le(PrivateField::CAPACITY)
            & host.constant(1i64).le(host.value(step.size));
        Some(Self { step, threads, tables, bytes, suits })
    }

    fn nest(&self) -> &'h Nest {
        self.step.nest
    }

    /// Declares and clears them, for a block that takes the columns from `first_column`.
    pub fn open<'t, 'k>(&'t self, job: &'t Job<'h, 'k>, first_column: Val<'k>) -> Open<'t, 'h, 'k> {
        let (k, thread) = (job.k, Thread::new(job.k).id);
        let open = |table: &Table<'h>| {
            let len = job.scalar(table.bins * table.slots as i64);
            let array = k.shared_sized_by(table.form.identity.ty(), len);
            k.for_unrolled(thread, len.cast(U32), self.threads, 4, |slot| {
                array.store(slot, k.constant(table.form.identity))
            });
            array
        };
        let arrays = self.tables.iter().map(open).collect();
        k.barrier(Scope::Block);
        let width =
            self.nest().extents.get(1).map(|&width| (job.get(width) - first_column).min(self.threads).cast(U32));
        Open { tables: self, job, arrays, first_column, width: width.unwrap_or(thread.like(1)), thread }
    }
}

pub(crate) struct Open<'t, 'h, 'k> {
    tables: &'t Tables<'h>,
    job: &'t Job<'h, 'k>,
    arrays: Vec<Array<'k>>,
    first_column: Val<'k>,
    /// How many of the nest's columns the block takes, as a `u32`.
    width: Val<'k>,
    thread: Val<'k>,
}

impl<'k> Open<'_, '_, 'k> {
    /// For the whole block: makes the updates of `count` rows from `first`. `count` is a `u32`.
    pub fn add(&self, first: Val<'k>, count: Val<'k>) {
        let (k, nest, threads) = (self.job.k, self.tables.nest(), self.tables.threads);
        let is_shared_out = |width: Scalar| nest.index.len() == 2 && [4, 8, 16, 32].contains(&width.int());
        let visits = if self.width.as_constant().is_some_and(is_shared_out) { VISITS } else { 1 };
        let lanes = self.width / visits;
        let (abreast, own) = (lanes.like(threads) / lanes, self.thread / lanes);
        let column = |visit: usize| (self.thread + lanes * visit) % self.width;
        let index = |row: Val<'k>, visit| {
            [first + row, self.first_column + column(visit).cast(I64)][..nest.index.len()].to_vec()
        };
        let updates = Updates::new(self.job, nest);
        let fields: usize = nest.scatters.iter().map(|scatter| scatter.values.len()).sum();
        let loads = if nest.index.len() == 1 { 4 } else { 16 };
        let batch = (copies(Traits::of(nest, &nest.body), (loads / fields).max(1)) / visits).max(1);
        let whole = if batch > 1 { count / (abreast * batch) * (abreast * batch) } else { count.like(0) };
        let turned: Vec<_> = self.tables.tables.iter().map(|table| self.room_to_turn(table)).collect();
        let take = |rows: Vec<Val<'k>>, exists: Val<'k>| {
            let at = |visit| rows.iter().map(|&row| updates.at(&index(row, visit))).collect::<Vec<_>>();
            for (visit, rows) in (0..visits).map(at).collect::<Vec<_>>().iter().enumerate() {
                let place = if visit == 0 { self.thread } else { self.thread - column(0) + column(visit) };
                k.when(k.constant(visits > 1), || k.barrier(Scope::Warp));
                rows.iter().for_each(|updates| self.apply(updates, exists, place, &turned));
            }
        };
        // Only a matrix leaves threads idle, and only the fields of a vector need barriers.
        k.when(own.lt(abreast) | k.constant(nest.index.len() == 1), || {
            k.when(whole.ne(0), || {
                k.for_unrolled(0, whole, abreast * batch, 1, |row| {
                    let rows = (0..batch).map(|number| (row + own).cast(I64) + abreast.cast(I64) * number);
                    take(rows.collect(), k.constant(true));
                })
            });
            k.for_unrolled(whole, count, abreast, 1, |row| {
                take(vec![(row + own).min(count - 1).cast(I64)], (row + own).lt(count))
            });
            updates.report(|report| {
                k.for_unrolled(own.min(count - 1), count, abreast, 1, |row| {
                    (0..visits).for_each(|visit| report(&index(row.cast(I64), visit)))
                })
            });
        });
    }

    /// The distance between the runs of turned fields, which keeps a warp's reads in different banks.
    fn pitch(&self, table: &Table) -> usize {
        self.tables.threads + (WARP as usize).div_ceil(table.fields.len())
    }

    /// For the bins and for the values.
    fn room_to_turn(&self, table: &Table) -> Option<[Array<'k>; 2]> {
        let shared = |ty, len: usize| self.job.k.shared(ty, Length::Fixed(len as u32));
        let values = || shared(table.form.identity.ty(), self.pitch(table) * table.fields.len());
        (table.fields.len() > 1).then(|| [shared(U32, self.tables.threads), values()])
    }

    /// `place` is the slot that this thread has to itself in each bin.
    fn apply(&self, updates: &[Update<'k>], exists: Val<'k>, place: Val<'k>, turned: &[Option<[Array<'k>; 2]>]) {
        let (k, thread, threads) = (self.job.k, self.thread, self.tables.threads);
        for ((table, &array), turned) in self.tables.tables.iter().zip(&self.arrays).zip(turned) {
            let Update { wanted, position, values } = &updates[table.scatter];
            let wanted = *wanted & exists;
            let (op, value) = (table.form.op, |field: usize| values[field].cast(array.element()));
            let slot = |bin: Val<'k>| {
                bin.cast(U32) * table.slots + if table.slots < threads { thread % table.slots } else { place }
            };
            let add = |bin, value| array.store(slot(bin), array.load(slot(bin)).with(op, value));
            let Some([bins, fields]) = *turned else {
                k.when(wanted, || match table.slots < threads {
                    true => atomic::combine(op, array, slot(*position), value(table.fields[0])),
                    false => add(*position, value(table.fields[0])),
                });
                continue;
            };
            let (width, pitch) = (table.fields.len(), self.pitch(table));
            k.barrier(Scope::Block);
            bins.store(thread, wanted.select(position.cast(U32), u32::MAX));
            for (column, &field) in table.fields.iter().enumerate() {
                fields.store(thread.cast(I64) + column * pitch, value(field));
            }
            k.barrier(Scope::Block);
            let (abreast, column) = (threads / width, (thread % width * pitch).cast(I64));
            let end = (thread / width).lt(abreast).select(thread.like(threads), 0);
            k.for_unrolled(thread / width, end, abreast * TURNED_BATCH, 1, |first| {
                let read = |number: usize| {
                    let source = first.cast(I64) + number * abreast;
                    let is_inside = source.lt(threads) | k.constant(threads % (abreast * TURNED_BATCH) == 0);
                    let blank = [k.constant(u32::MAX), k.constant(table.form.identity)];
                    k.update_if(is_inside, &blank, || vec![bins.load(source), fields.load(column + source)])
                };
                // No load would be moved past a store to the table.
                for read in (0..TURNED_BATCH).map(read).collect::<Vec<_>>() {
                    k.when(read[0].ne(u32::MAX), || add(read[0], read[1]));
                }
            });
        }
    }

    /// For the whole block: merges the tables into the destinations.
    pub fn close(self) {
        let (job, k, nest) = (self.job, self.job.k, self.tables.nest());
        k.barrier(Scope::Block);
        for (table, array) in self.tables.tables.iter().zip(&self.arrays) {
            let (scatter, PrivateField { op, identity }) = (&nest.scatters[table.scatter], table.form);
            let (width, bins) = (self.width * table.fields.len(), job.scalar(table.bins).cast(U32));
            k.for_unrolled(self.thread, bins * width, self.tables.threads, 1, |number| {
                let (bin, column) = (number / width, number % width);
                let total = k.variables(&[k.constant(identity)]);
                k.for_unrolled(0, width.like(table.slots) / width, 1, 4, |copy| {
                    total.set(&[total.get()[0].with(op, array.load(bin * table.slots + copy * width + column))]);
                });
                let (total, bits) = (total.get()[0], |value: Val<'k>| value.bitcast(value.ty().unsigned()));
                // A column that the destination lacks was never wanted, and so still holds the identity.
                k.when(bits(total).ne(bits(k.constant(identity))), || self.merge(table, scatter, [bin, column], total));
            });
        }
    }

    fn merge(&self, table: &Table, scatter: &Scatter, [bin, column]: [Val<'k>; 2], total: Val<'k>) {
        let (job, destinations) = (self.job, self.job.destinations(scatter));
        let send = |field: usize, position| {
            atomic::combine(table.form.op, destinations[field], position, total.cast(destinations[field].element()));
        };
        if self.tables.nest().index.len() > 1 {
            let width = job.get(scatter.shape[scatter.shape.len() - 1]);
            return send(table.fields[0], bin.cast(I64) * width + self.first_column + column.cast(I64));
        }
        for (own, &field) in table.fields.iter().enumerate() {
            job.k.when(column.eq(own), || send(field, bin.cast(I64)));
        }
    }
}

pub(crate) fn schedule(task: &Task, general: impl FnOnce() -> Result<(), Unsupported>) -> Result<(), Unsupported> {
    let (&Task { step, host, tuning, .. }, extents) = (task, extents(task.step, task.host));
    let threads = tuning.count("scatter.column_block", 128).min(1024).next_multiple_of(WARP as usize);
    let has_own_slots = |tables: &Tables| tables.tables.iter().any(|table| table.slots > SHARED_COPIES);
    let Some(tables) = Tables::of(task, step, threads).filter(has_own_slots) else { return general() };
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
                    open.add(first, (rows - first).min(run).cast(U32));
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
