//! Takes a lane's elements through a few staged items. Each operation is lowered for all those pairs before the next,
//! so that their chains of arithmetic overlap and a staged value dies soon after it is read.

use super::contest::Contest;
use super::reduction::Work;
use super::row::{Carry, Row};
use super::stage::{Sheet, Stage, Tile};
use crate::{Element, Style};
use rustc_hash::FxHashMap;
use std::iter::successors;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Op, Value};
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Array, Val};

/// The most neighbours that a GPU's lane reads from a window at once.
pub(super) const PACK: usize = 4;

pub(super) type Scope<'k> = FxHashMap<Value, Val<'k>>;

/// One of a lane's elements.
pub(super) struct Held<'k> {
    pub element: Element<'k>,
    /// Its place in the gang's tile, as an `i64`.
    pub slot: Val<'k>,
    /// For each row that is in registers, the values of each column.
    pub rows: Vec<Vec<Scope<'k>>>,
}

pub(super) struct Batch<'s, 'a, 'h, 'k> {
    stage: &'s Stage<'a, 'h, 'k>,
    held: &'s [Held<'k>],
    /// The slot of the first item.
    first: Val<'k>,
    elements: Vec<Scope<'k>>,
    items: Vec<Scope<'k>>,
    /// Item by item.
    pairs: Vec<Scope<'k>>,
}

impl<'s, 'a, 'h, 'k> Batch<'s, 'a, 'h, 'k> {
    /// Adds the `count` items from the slot `first`, which `count` divides, to each element's state.
    pub fn run(
        stage: &'s Stage<'a, 'h, 'k>,
        held: &'s [Held<'k>],
        (tile, first, count): (Tile<'k>, Val<'k>, usize),
        contest: Option<Contest>,
        states: &mut [Vec<Val<'k>>],
    ) {
        let (job, reduction) = (stage.job, stage.reduction);
        let places: Vec<_> = (0..count).map(|offset| stage.place(tile, first.cast(I64) + offset)).collect();
        let scope = |Held { element, .. }: &Held<'k>| {
            job.nest
                .index
                .iter()
                .copied()
                .zip(element.index.iter().copied())
                .chain(element.given.iter().copied())
                .collect()
        };
        let items = places.iter().map(|&place| [(reduction.place, place)].into_iter().collect()).collect();
        let (elements, pairs) = (held.iter().map(scope).collect(), vec![Scope::default(); count * held.len()]);
        let mut batch = Self { stage, held, first, elements, items, pairs };
        stage.enter_item(places[0]);
        job.sees_others.set(stage.may_be_spoilt());
        let mut rows = 0..;
        for work in &reduction.each {
            batch.fetch(&work.reads());
            match work {
                Work::Op(op) => batch.op(op),
                Work::Row(row) => batch.row(row, rows.next().expect("the range is endless")),
            }
        }
        let reads = reduction.tally.reads();
        batch.fetch(&reads);
        if let Some(contest) = contest {
            for (element, state) in states.iter_mut().enumerate() {
                let candidate = |item: usize| {
                    batch.enter(item * held.len() + element, &reads);
                    job.get(contest.candidate)
                };
                *state = contest.add(state, &(0..count).map(candidate).collect::<Vec<_>>(), places[0]);
            }
            return;
        }
        for pair in 0..batch.pairs.len() {
            batch.enter(pair, &reads);
            let state = &mut states[pair % held.len()];
            *state = reduction.tally.add(job, state, places[pair / held.len()]);
        }
    }

    /// Binds those of `values` that differ between pairs.
    fn enter(&self, pair: usize, values: &[Value]) {
        let (job, element, item) = (self.stage.job, pair % self.held.len(), pair / self.held.len());
        job.position.set(Some(self.held[element].element.position));
        for value in values {
            let scopes = [&self.pairs[pair], &self.items[item], &self.elements[element]];
            scopes.iter().find_map(|scope| scope.get(value)).inspect(|&&scalar| job.bind(&[*value], &[scalar]));
        }
    }

    fn op(&mut self, op: &Op) {
        let (job, reads, results) = (self.stage.job, op.free_values(), op.results());
        for pair in 0..self.pairs.len() {
            self.enter(pair, &reads);
            job.op(op);
            self.pairs[pair].extend(results.iter().map(|&result| (result, job.get(result))));
        }
    }

    /// Reads `count` neighbours from `index`, which they are aligned to.
    fn neighbours(&self, array: Array<'k>, index: Val<'k>, count: usize) -> Vec<Val<'k>> {
        match self.stage.job.style {
            Style::Gpu => array.load_pack(index, count, Access::Plain),
            Style::Cpu => (0..count).map(|offset| array.load(index + offset)).collect(),
        }
    }

    fn read_items(&mut self, value: Value, array: Array<'k>, index: Val<'k>) {
        let loaded = self.neighbours(array, index, self.items.len());
        self.items.iter_mut().zip(loaded).for_each(|(scope, scalar)| _ = scope.insert(value, scalar));
    }

    /// Reads those of `values` that are staged, and have not been read yet.
    fn fetch(&mut self, values: &[Value]) {
        for &value in values {
            if let Some(array) = self.stage.items.array(value).filter(|_| !self.items[0].contains_key(&value)) {
                self.read_items(value, array, self.first.cast(I64));
            }
            if let Some(array) = self.stage.window.array(value).filter(|_| !self.pairs[0].contains_key(&value)) {
                self.read_window(value, array);
            }
        }
    }

    fn read_window(&mut self, value: Value, array: Array<'k>) {
        let (stage, elements, items) = (self.stage, self.held.len(), self.items.len());
        let start = if stage.window_ascends() { self.first } else { stage.capacity - items - self.first }.cast(I64);
        let step = |pair: usize| if stage.window_ascends() { pair / elements } else { items - 1 - pair / elements };
        let loaded: Vec<_> = if stage.tiling.keeps_neighbours {
            // Neighbouring elements read the same values, one step apart.
            let pack = elements.min(items).min(PACK);
            let packs = (0..elements + items - 1).step_by(pack);
            let run: Vec<_> =
                packs.flat_map(|at| self.neighbours(array, start + self.held[0].slot + at, pack)).collect();
            (0..self.pairs.len()).map(|pair| run[pair % elements + step(pair)]).collect()
        } else {
            (0..self.pairs.len()).map(|pair| array.load(start + self.held[pair % elements].slot + step(pair))).collect()
        };
        self.pairs.iter_mut().zip(loaded).for_each(|(scope, scalar)| _ = scope.insert(value, scalar));
    }

    fn row(&mut self, row: &Row, number: usize) {
        let (stage, job, k) = (self.stage, self.stage.job, self.stage.job.k);
        let start = |pair| {
            self.enter(pair, &row.reads);
            match &row.carry {
                Carry::Fold(tally) => tally.initial(job),
                Carry::State(carried) => carried.iter().map(|field| job.get(field.initial)).collect(),
            }
        };
        let mut states: Vec<_> = (0..self.pairs.len()).map(start).collect();
        let [items, own] = &stage.rows[number];
        let items = (items, items.start(self.first, stage.width));
        if let Some(width) = stage.tiling.width {
            for column in 0..width {
                let values = self.held.iter().map(|held| held.rows[number][column].clone());
                self.elements.iter_mut().zip(values).for_each(|(scope, values)| scope.extend(values));
                self.column(row, items, stage.width.like(column), &mut states);
            }
        } else {
            let variables: Vec<_> = states.iter().map(|state| k.variables(state)).collect();
            k.for_unrolled(0, stage.width.cast(I64), 1, stage.tiling.unroll, |column| {
                for (scope, held) in self.elements.iter_mut().zip(self.held) {
                    for &(value, array) in &own.arrays {
                        let loaded = array.load(own.index(held.slot, column));
                        // A C compiler would load it again for each item.
                        let is_reloaded = job.style == Style::Cpu && loaded.ty().size() >= 4;
                        scope.insert(value, if is_reloaded { k.conceal(loaded) } else { loaded });
                    }
                }
                let mut states: Vec<_> = variables.iter().map(|state| state.get()).collect();
                self.column(row, items, column, &mut states);
                variables.iter().zip(states).for_each(|(variables, state)| variables.set(&state));
            });
            states = variables.iter().map(|state| state.get()).collect();
        }
        for (scope, state) in self.pairs.iter_mut().zip(states) {
            match &row.carry {
                Carry::Fold(tally) => {
                    scope.extend(tally.fold.totals.iter().copied().zip(tally.total(&state, self.first).values))
                }
                Carry::State(carried) => scope.extend(carried.iter().map(|field| field.result).zip(state)),
            }
        }
    }

    fn column(
        &mut self,
        row: &Row,
        (items, start): (&Sheet<'k>, Val<'k>),
        column: Val<'k>,
        states: &mut [Vec<Val<'k>>],
    ) {
        let job = self.stage.job;
        self.stage.enter_column(row, column);
        items.arrays.iter().for_each(|&(value, array)| self.read_items(value, array, items.index(start, column)));
        if let Carry::State(carried) = &row.carry {
            for (scope, state) in self.pairs.iter_mut().zip(&*states) {
                scope.extend(carried.iter().map(|field| field.state).zip(state.iter().copied()));
            }
        }
        row.each.iter().for_each(|op| self.op(op));
        let (elements, items) = (self.held.len(), self.items.len());
        for step in 0..states.len() {
            // A GPU goes back and forth, so that each pair has an operand of the last, which takes no register's port.
            let (element, item) = (step / items, step % items);
            let item = if element % 2 == 1 { items - 1 - item } else { item };
            let pair = if job.style == Style::Gpu { item * elements + element } else { step };
            let state = &mut states[pair];
            self.enter(pair, &row.reads);
            *state = match &row.carry {
                Carry::Fold(tally) => tally.add(job, state, column),
                Carry::State(carried) => carried.iter().map(|field| job.get(field.next)).collect(),
            };
        }
    }
}

/// The sizes of the batches that take a tile: `most` for as long as they fit, and then smaller ones.
pub(super) fn sizes(most: usize) -> impl Iterator<Item = usize> {
    successors(Some(most), |&size| (size > 1).then_some(if size > PACK { PACK } else { 1 }))
}
