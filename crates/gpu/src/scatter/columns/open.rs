//! One block's tables: it clears them, makes updates in them, and merges them into the destinations.

use super::{Table, Tables};
use crate::Thread;
use crate::scatter::atomic;
use crate::sweep::copies;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::graph::Scatter;
use warpfold_ir::kernel::{Access, Length, Scope, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, PrivateField, Traits, Update, Updates};

const TURNED_BATCH: usize = 8;

impl<'h> Tables<'h> {
    /// Declares and clears them, for a block that takes the columns from `first_column`.
    pub fn open<'t, 'k>(&'t self, job: &'t Job<'h, 'k>, first_column: Val<'k>) -> Open<'t, 'h, 'k> {
        let (k, thread) = (job.k, Thread::new(job.k).id);
        let open = |table: &Table<'h>| {
            let len = job.scalar((table.bins + 1) * table.slots as i64);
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
        let (team, member) =
            if self.team < self.threads { (thread / self.team, thread % self.team) } else { (thread.like(0), thread) };
        Open { tables: self, job, arrays, first_column, width: width.unwrap_or(thread.like(1)), thread, team, member }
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
    /// The number of this thread's team, and its own within that.
    team: Val<'k>,
    member: Val<'k>,
}

fn only_if<'k>(condition: Val<'k>, mut updates: Vec<Update<'k>>) -> Vec<Update<'k>> {
    updates.iter_mut().for_each(|update| update.wanted = update.wanted & condition);
    updates
}

impl<'k> Open<'_, '_, 'k> {
    /// For a whole team: makes the updates of `count` rows from `first`, but for the first `skipped`. Both are `u32`s.
    ///
    /// If `count` is a constant, a barrier must come between one call and the next.
    pub fn add(&self, first: Val<'k>, [skipped, count]: [Val<'k>; 2]) {
        let (k, nest) = (self.job.k, self.tables.nest());
        let (abreast, own) = (self.width.like(self.tables.team) / self.width, self.member / self.width);
        let column = self.first_column + (self.member % self.width).cast(I64);
        let index = |row: Val<'k>| [first + row, column][..nest.index.len()].to_vec();
        let updates = Updates::new(self.job, nest);
        let at = |row: Val<'k>| only_if(row.cast(U32).ge(skipped), updates.at(&index(row)));
        let fields: usize = nest.scatters.iter().map(|scatter| scatter.values.len()).sum();
        let loads = if nest.index.len() == 1 { 4 } else { 16 };
        let batch = copies(Traits::of(nest, &nest.body), (loads / fields).max(1));
        let constant = |value: Val<'k>| value.as_constant().map(|value| value.int() as usize);
        let known = constant(count).zip(constant(abreast).filter(|&abreast| abreast > 0));
        let batch = known.map_or(batch, |(most, abreast)| batch.min(1 << (most / abreast).max(1).ilog2()));
        let whole = if batch > 1 { count / (abreast * batch) * (abreast * batch) } else { count.like(0) };
        let turned: Vec<_> = self.tables.tables.iter().map(|table| self.room_to_turn(table)).collect();
        let finds_bins = known.is_some() && batch >= 4 && updates.has_row_bins();
        let bins =
            constant(whole).filter(|_| finds_bins).map(|rows| self.find_bins(first, skipped, rows, abreast, batch));
        // Only a matrix leaves threads idle, and only the fields of a vector need barriers.
        k.when(own.lt(abreast) | k.constant(nest.index.len() == 1), || {
            k.when(whole.ne(0), || {
                k.for_unrolled(0, whole, abreast * batch, 1, |row| {
                    let rows = (0..batch).map(|number| (row + own).cast(I64) + abreast.cast(I64) * number);
                    let Some(bins) = &bins else {
                        let all: Vec<_> = rows.map(at).collect();
                        return all.iter().for_each(|updates| self.apply(updates, &turned));
                    };
                    let values: Vec<_> = rows.map(|row| updates.values_at(&index(row))).collect();
                    for (table, &array) in self.tables.tables.iter().zip(&self.arrays) {
                        let bins =
                            bins[table.scatter].load_pack(self.team * whole + row + own * batch, batch, Access::Plain);
                        let values = values.iter().map(|values| values[table.scatter][table.fields[0]]);
                        self.add_own(table, array, &bins.into_iter().zip(values).collect::<Vec<_>>());
                    }
                })
            });
            k.for_unrolled(whole, count, abreast, 1, |row| {
                self.apply(&only_if((row + own).lt(count), at((row + own).min(count - 1).cast(I64))), &turned);
            });
            updates.report(|visit| {
                k.for_unrolled(own.min(count - 1), count, abreast, 1, |row| visit(&index(row.cast(I64))))
            });
        });
    }

    /// For a whole team: finds each row's bin once, rather than once for each column. For each scatter it gives those
    /// of `count` rows, team after team, arranged so that the `batch` that a thread takes at once are neighbours.
    fn find_bins(
        &self,
        first: Val<'k>,
        skipped: Val<'k>,
        count: usize,
        abreast: Val<'k>,
        batch: usize,
    ) -> Vec<Array<'k>> {
        let (k, &Tables { threads, team, scope, .. }) = (self.job.k, self.tables);
        let scatters = 0..self.tables.nest().scatters.len();
        let bins: Vec<_> = scatters.map(|_| k.shared(U32, Length::Fixed((threads / team * count) as u32))).collect();
        let index = |row: Val<'k>| [first + row.min(count - 1).cast(I64), self.first_column];
        let rows: Vec<_> = (0..count).step_by(team).map(|row| self.member + row).collect();
        let updates = Updates::new(self.job, self.tables.nest());
        let found: Vec<_> = rows.iter().map(|&row| only_if(row.ge(skipped), updates.at(&index(row)))).collect();
        for (&row, found) in rows.iter().zip(found) {
            let within = row % (abreast * batch);
            let place = self.team * count + row - within + within % abreast * batch + within / abreast;
            for (number, (bins, update)) in bins.iter().zip(found).enumerate() {
                let table = self.tables.tables.iter().find(|table| table.scatter == number).expect("each has one");
                k.when(row.lt(count), || bins.store(place, self.bin(table, &update)));
            }
        }
        updates.report(|visit| k.for_unrolled(self.member, self.member + count, team, 1, |row| visit(&index(row))));
        k.barrier(scope);
        bins
    }

    /// As a `u32`. It is the spare one if the update is not wanted.
    fn bin(&self, table: &Table, update: &Update<'k>) -> Val<'k> {
        update.wanted.select(update.position.cast(U32), self.job.scalar(table.bins).cast(U32))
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

    /// Adds values to this thread's own slots of their bins.
    ///
    /// A read must wait for the write before it, which may be to the same slot. So two slots are read at once, and
    /// the first total is handed on if the bins are one.
    fn add_own(&self, table: &Table, array: Array<'k>, updates: &[(Val<'k>, Val<'k>)]) {
        let slot = |bin: Val<'k>| self.thread.cast(I64) + bin.cast(I64) * table.slots;
        for pair in updates.chunks(2) {
            let (olds, mut latest): (Vec<_>, _) = (pair.iter().map(|&(bin, _)| array.load(slot(bin))).collect(), None);
            for (&(bin, value), old) in pair.iter().zip(olds) {
                let old = latest.map_or(old, |total| bin.eq(pair[0].0).select(total, old));
                array.store(slot(bin), *latest.insert(old.with(table.form.op, value.cast(array.element()))));
            }
        }
    }

    fn apply(&self, updates: &[Update<'k>], turned: &[Option<[Array<'k>; 2]>]) {
        let (k, &Self { thread, member, .. }, &Tables { threads, team, scope, .. }) = (self.job.k, self, self.tables);
        for ((table, &array), turned) in self.tables.tables.iter().zip(&self.arrays).zip(turned) {
            let Update { wanted, position, values } = &updates[table.scatter];
            let (op, value) = (table.form.op, |field: usize| values[field].cast(array.element()));
            let (bin, spare) = (position.cast(U32), self.job.scalar(table.bins).cast(U32));
            let Some([bins, fields]) = *turned else {
                k.when(*wanted, || match table.slots < threads {
                    true => {
                        let slot = (thread % table.slots).cast(I64) + bin.cast(I64) * table.slots;
                        atomic::combine(op, array, slot, value(table.fields[0]))
                    }
                    false => self.add_own(table, array, &[(bin, value(table.fields[0]))]),
                });
                continue;
            };
            let (width, pitch) = (table.fields.len(), self.pitch(table));
            k.barrier(scope);
            bins.store(thread, self.bin(table, &updates[table.scatter]));
            for (column, &field) in table.fields.iter().enumerate() {
                fields.store(thread.cast(I64) + column * pitch, value(field));
            }
            k.barrier(scope);
            let (abreast, column, start) =
                (team / width, (member % width * pitch).cast(I64), (thread - member).cast(I64));
            let end = (member / width).lt(abreast).select(thread.like(team), 0);
            k.for_unrolled(member / width, end, abreast * TURNED_BATCH, 1, |first| {
                let read = |number: usize| {
                    let source = first.cast(I64) + number * abreast;
                    let is_inside = source.lt(team) | k.constant(team % (abreast * TURNED_BATCH) == 0);
                    let blank = [spare, k.constant(table.form.identity)];
                    let read = k.update_if(is_inside, &blank, || {
                        vec![bins.load(start + source), fields.load(start + column + source)]
                    });
                    (read[0], read[1])
                };
                // No load would be moved past a store to the table.
                self.add_own(table, array, &(0..TURNED_BATCH).map(read).collect::<Vec<_>>());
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
                let team = self.tables.team.min(table.slots);
                k.for_unrolled(bin * table.slots, (bin + 1) * table.slots, team, 4, |start| {
                    k.for_unrolled(0, width.like(team) / width, 1, 4, |copy| {
                        total.set(&[total.get()[0].with(op, array.load(start + copy * width + column))]);
                    })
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
