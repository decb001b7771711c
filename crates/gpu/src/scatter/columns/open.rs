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

impl<'k> Open<'_, '_, 'k> {
    /// For a whole team: makes the updates of `count` rows from `first`. `count` is a `u32`.
    ///
    /// If it has a bound, a barrier must come between one call and the next.
    pub fn add(&self, first: Val<'k>, count: Val<'k>, most: Option<usize>) {
        let (k, nest) = (self.job.k, self.tables.nest());
        let (abreast, own) = (self.width.like(self.tables.team) / self.width, self.member / self.width);
        let column = self.first_column + (self.member % self.width).cast(I64);
        let index = |row: Val<'k>| [first + row, column][..nest.index.len()].to_vec();
        let updates = Updates::new(self.job, nest);
        let at = |row: Val<'k>| updates.at(&index(row));
        let fields: usize = nest.scatters.iter().map(|scatter| scatter.values.len()).sum();
        let loads = if nest.index.len() == 1 { 4 } else { 16 };
        let batch = copies(Traits::of(nest, &nest.body), (loads / fields).max(1));
        let known =
            most.zip(abreast.as_constant().map(|abreast| abreast.int() as usize).filter(|&abreast| abreast > 0));
        let batch = known.map_or(batch, |(most, abreast)| batch.min(1 << (most / abreast).max(1).ilog2()));
        let whole = if batch > 1 { count / (abreast * batch) * (abreast * batch) } else { count.like(0) };
        let turned: Vec<_> = self.tables.tables.iter().map(|table| self.room_to_turn(table)).collect();
        let most = known.filter(|_| batch >= 4 && updates.has_row_bins()).map(|known| known.0);
        let bins =
            most.map(|most| (self.find_bins(first, whole, most, [abreast, whole.like(batch)]), self.team * most));
        // Only a matrix leaves threads idle, and only the fields of a vector need barriers.
        k.when(own.lt(abreast) | k.constant(nest.index.len() == 1), || {
            k.when(whole.ne(0), || {
                k.for_unrolled(0, whole, abreast * batch, 1, |row| {
                    let rows = (0..batch).map(|number| (row + own).cast(I64) + abreast.cast(I64) * number);
                    let all: Vec<_> = match &bins {
                        Some((bins, start)) => {
                            let found =
                                |bins: &Array<'k>| bins.load_pack(*start + row + own * batch, batch, Access::Plain);
                            let found: Vec<_> = bins.iter().map(found).collect();
                            let with_bin = |(number, row)| {
                                let values = updates.values_at(&index(row)).into_iter().zip(&found);
                                let wanted = k.constant(true);
                                values.map(|(values, bins)| Update { wanted, position: bins[number], values }).collect()
                            };
                            rows.enumerate().map(with_bin).collect()
                        }
                        None => rows.map(at).collect(),
                    };
                    all.iter().for_each(|updates| self.apply(updates, &turned));
                })
            });
            k.for_unrolled(whole, count, abreast, 1, |row| {
                let mut last = at((row + own).min(count - 1).cast(I64));
                last.iter_mut().for_each(|update| update.wanted = update.wanted & (row + own).lt(count));
                self.apply(&last, &turned);
            });
            updates.report(|visit| {
                k.for_unrolled(own.min(count - 1), count, abreast, 1, |row| visit(&index(row.cast(I64))))
            });
        });
    }

    /// For a whole team: finds each row's bin once, rather than once for each column. For each scatter it gives those
    /// of `count` rows, in the team's run of `most`, so that the `batch` that a thread takes at once are neighbours.
    fn find_bins(&self, first: Val<'k>, count: Val<'k>, most: usize, [abreast, batch]: [Val<'k>; 2]) -> Vec<Array<'k>> {
        let (k, &Tables { threads, team, scope, .. }) = (self.job.k, self.tables);
        let scatters = 0..self.tables.nest().scatters.len();
        let bins: Vec<_> = scatters.map(|_| k.shared(U32, Length::Fixed((threads / team * most) as u32))).collect();
        let index = |row: Val<'k>| [first + row.cast(I64), self.first_column];
        k.when(count.ne(0), || {
            let rows: Vec<_> = (0..most).step_by(team).map(|row| self.member + row).collect();
            let updates = Updates::new(self.job, self.tables.nest());
            let found: Vec<_> = rows.iter().map(|row| updates.at(&index(row.min(count - 1)))).collect();
            for (&row, found) in rows.iter().zip(found) {
                let within = row % (abreast * batch);
                let place = self.team * most + row - within + within % abreast * batch + within / abreast;
                for (number, (bins, update)) in bins.iter().zip(found).enumerate() {
                    let table = self.tables.tables.iter().find(|table| table.scatter == number).expect("each has one");
                    let bin = update.wanted.select(update.position.cast(U32), self.job.scalar(table.bins).cast(U32));
                    k.when(row.lt(count), || bins.store(place, bin));
                }
            }
            updates
                .report(|visit| k.for_unrolled(self.member.min(count - 1), count, team, 1, |row| visit(&index(row))));
        });
        k.barrier(scope);
        bins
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

    fn apply(&self, updates: &[Update<'k>], turned: &[Option<[Array<'k>; 2]>]) {
        let (k, &Self { thread, member, .. }, &Tables { threads, team, scope, .. }) = (self.job.k, self, self.tables);
        for ((table, &array), turned) in self.tables.tables.iter().zip(&self.arrays).zip(turned) {
            let Update { wanted, position, values } = &updates[table.scatter];
            let (op, value) = (table.form.op, |field: usize| values[field].cast(array.element()));
            let slot = |bin: Val<'k>| {
                let own = if table.slots < threads { thread % table.slots } else { thread };
                own.cast(I64) + bin.cast(U32).cast(I64) * table.slots
            };
            let add = |bin, value| array.store(slot(bin), array.load(slot(bin)).with(op, value));
            let Some([bins, fields]) = *turned else {
                k.when(*wanted, || match table.slots < threads {
                    true => atomic::combine(op, array, slot(*position), value(table.fields[0])),
                    false => add(*position, value(table.fields[0])),
                });
                continue;
            };
            let (width, pitch) = (table.fields.len(), self.pitch(table));
            k.barrier(scope);
            bins.store(thread, wanted.select(position.cast(U32), u32::MAX));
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
                    let blank = [k.constant(u32::MAX), k.constant(table.form.identity)];
                    k.update_if(is_inside, &blank, || {
                        vec![bins.load(start + source), fields.load(start + column + source)]
                    })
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
