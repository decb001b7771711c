//! Runs a gang's tile of elements from start to end.
//!
//! A tile that would stick out of its line moves back to end with it, and stores only the elements that are its own.
//! So every lane always works on real pairs: no operator sees padding, and no error is invented.

use super::Pairs;
use super::batch::{Batch, Held, Scope, sizes};
use super::contest::Contest;
use super::row::Row;
use super::stage::{Gang, Stage, Tile};
use crate::{Element, Job, Partial, PartialBuffers, Side, Style};
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Load, Op};
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Val, Variables};
use warpfold_plan::{Host, HostVal};

#[derive(Clone, Copy)]
pub struct Tiling<'h> {
    /// How many elements a lane holds, and how many items it takes abreast. On a GPU both are powers of two.
    pub elements: usize,
    pub items: usize,
    /// How many steps of its innermost loop the compiler is to unroll.
    pub unroll: u32,
    /// How many items have their rows interleaved: a multiple of `items`.
    pub group: usize,
    /// The most items that are staged together: a multiple of `group`.
    pub tile: Side<'h>,
    /// That of the rows, if the kernel is for only one.
    pub width: Option<usize>,
    /// Whether a lane's elements are neighbours, rather than those of neighbouring lanes.
    pub keeps_neighbours: bool,
}

/// The items, cut into `count` shares of `span`. If there are several, each has its own totals, for a second kernel.
pub struct Shares<'h> {
    pub count: HostVal<'h>,
    pub span: HostVal<'h>,
    totals: PartialBuffers,
}

/// A kernel's shared memory, and what it knows of the contents.
pub struct Tiles<'a, 'h, 'k> {
    pairs: &'a Pairs<'h>,
    shares: Option<&'a Shares<'h>>,
    /// Each with the position of the line and the place from which its items were staged last.
    stages: Vec<(Stage<'a, 'h, 'k>, Variables<'k>)>,
}

impl<'h> Pairs<'h> {
    /// Cuts the items into `wanted` shares or fewer, none of them empty, and all but the last whole `units`.
    pub fn shares(&self, host: &'h Host, wanted: HostVal<'h>, unit: usize) -> Shares<'h> {
        let wanted = if self.can_share() { wanted.max(1) } else { host.constant(1i64) };
        let span = self.len(host).div_ceil(wanted * unit as i64) * unit as i64;
        let count = self.len(host).div_ceil(span);
        let totals = PartialBuffers::of(&self.reductions[0].tally.fold, self.step, host);
        totals.allocate(host, count.le(1).select(0, count * host.value(self.step.size)));
        Shares { count, span, totals }
    }

    /// Declares a kernel's shared memory. Without `shares`, each gang takes all the items.
    pub fn tiles<'a, 'k>(
        &'a self,
        job: &'a Job<'h, 'k>,
        gang: &'a dyn Gang<'k>,
        tiling: Tiling<'h>,
        shares: Option<&'a Shares<'h>>,
    ) -> Tiles<'a, 'h, 'k> {
        let width = tiling.width.map_or_else(|| Side::Chosen(self.width(job.host)), Side::Fixed);
        self.widths().filter(|_| tiling.width.is_some()).for_each(|known| job.bind(&[known], &[width.in_kernel(job)]));
        let stage =
            |reduction| (Stage::new(job, gang, tiling, reduction, width), job.k.variables(&[job.k.constant(-1i64); 2]));
        Tiles { pairs: self, shares, stages: self.reductions.iter().map(stage).collect() }
    }

    /// Finishes an element from the totals of its shares.
    pub fn merge<'k>(&self, job: &Job<'h, 'k>, shares: &Shares<'h>, mut element: Element<'k>) {
        let reduction = &self.reductions[0];
        let operator = reduction.tally.operator(job);
        run(job, reduction.before, &mut element);
        let (totals, total) = (operator.global(&shares.totals), operator.accumulator(operator.initial()));
        job.k.for_loop(0, job.scalar(shares.count), 1, |share| {
            total.add(totals.load(share * job.size + element.position));
        });
        self.store(job, &[self.results(job, &element, total.get())], element.position);
    }

    /// What an element stores, given the total of its last reduction.
    fn results<'k>(&self, job: &Job<'h, 'k>, element: &Element<'k>, total: Partial<'k>) -> Vec<Val<'k>> {
        job.run_ops(job.nest.body.token, [], element);
        job.bind(&self.reductions[self.reductions.len() - 1].tally.fold.totals, &total.values);
        job.sees_others.set(true);
        self.after.iter().for_each(|op| job.op(op));
        job.nest.stores.iter().map(|store| job.get(store.value)).collect()
    }

    /// Stores the results of neighbouring elements.
    fn store<'k>(&self, job: &Job<'h, 'k>, results: &[Vec<Val<'k>>], position: Val<'k>) {
        for (field, store) in job.nest.stores.iter().enumerate() {
            let values: Vec<_> = results.iter().map(|results| results[field]).collect();
            job.output(store.result).store_pack(position, &values, Access::Plain);
        }
    }
}

/// Runs operations of the map's body, and adds their values to those that `element` is given.
fn run<'k>(job: &Job<'_, 'k>, ops: &[Op], element: &mut Element<'k>) {
    job.run_ops(job.nest.body.token, [], element);
    job.sees_others.set(!element.given.is_empty());
    ops.iter().for_each(|op| job.op(op));
    element.given.extend(ops.iter().flat_map(Op::results).map(|value| (value, job.get(value))));
}

impl<'h, 'k> Tiles<'_, 'h, 'k> {
    /// Takes the tile of elements that starts at `index` through the share of the items with this number.
    pub fn run(&self, index: Vec<Val<'k>>, share: Val<'k>) {
        let (held, repeated, total) = self.totals(index, share);
        self.deliver(&self.stages[self.stages.len() - 1].0, &held, repeated, share, &total);
    }

    /// Takes the tile that starts at `position` through all the items, and stores nothing. Gives how far back the tile
    /// has moved, and for each of this lane's elements its slot and its results.
    pub fn results(&self, position: Val<'k>) -> (Val<'k>, Vec<(Val<'k>, Vec<Val<'k>>)>) {
        let (held, repeated, total) = self.totals(vec![position], position.like(0));
        (
            repeated,
            held.iter().enumerate().map(|(number, held)| (held.slot, self.finish(held, total(number)))).collect(),
        )
    }

    fn finish(&self, held: &Held<'k>, total: Partial<'k>) -> Vec<Val<'k>> {
        let Stage { job, reduction, .. } = self.stages[self.stages.len() - 1].0;
        let operator = reduction.tally.operator(job);
        job.run_ops(job.nest.body.token, [], &held.element);
        self.pairs.results(job, &held.element, operator.combine(&operator.initial(), &total))
    }

    /// This lane's elements, how far back the tile has moved, and each element's total in the last reduction.
    fn totals(
        &self,
        mut index: Vec<Val<'k>>,
        share: Val<'k>,
    ) -> (Vec<Held<'k>>, Val<'k>, impl Fn(usize) -> Partial<'k>) {
        let Stage { job, gang, tiling, .. } = self.stages[0].0;
        let last = index.len() - 1;
        let wanted = index[last];
        index[last] = wanted.min(job.get(job.nest.extents[last]) - tiling.elements * gang.lanes());
        let (repeated, first) = (wanted - index[last], job.element_at(index));
        let hold = |number: usize| {
            let slot = match tiling.keeps_neighbours {
                true => (gang.lane() * tiling.elements).cast(I64) + number,
                false => gang.slot(number, tiling.elements),
            };
            Held { element: first.further(slot), slot, rows: Vec::new() }
        };
        let mut held: Vec<_> = (0..tiling.elements).map(hold).collect();
        for (number, (stage, contents)) in self.stages.iter().enumerate() {
            let (tally, len) = (&stage.reduction.tally, job.get(stage.reduction.len));
            let span = self.shares.map_or(len, |shares| job.scalar(shares.span));
            let (start, end) = (share * span, (share * span + span).min(len));
            held.iter_mut().for_each(|held| run(job, stage.reduction.before, &mut held.element));
            let states = reduce(stage, contents, &first, &mut held, [start, end]);
            if number + 1 == self.stages.len() {
                return (held, repeated, move |number: usize| tally.total(&states[number], start));
            }
            for (Held { element, .. }, state) in held.iter_mut().zip(states) {
                job.run_ops(job.nest.body.token, [], element);
                let operator = tally.operator(job);
                let total = operator.combine(&operator.initial(), &tally.total(&state, start));
                element.given.extend(tally.fold.totals.iter().copied().zip(total.values));
            }
        }
        unreachable!("there is a reduction")
    }

    /// Finishes the elements that are not among the first `repeated`, or keeps their totals for a second kernel.
    fn deliver(
        &self,
        stage: &Stage<'_, 'h, 'k>,
        held: &[Held<'k>],
        repeated: Val<'k>,
        share: Val<'k>,
        total: &dyn Fn(usize) -> Partial<'k>,
    ) {
        let (job, k, operator) = (stage.job, stage.job.k, stage.reduction.tally.operator(stage.job));
        let position = |number: usize| held[number].element.position;
        let results = |number: usize| self.finish(&held[number], total(number));
        // A vector of 64-bit positions would halve a CPU's lanes.
        let is_wide = job.style == Style::Cpu && stage.reduction.tally.runs_backwards();
        let each_new = |deliver: &dyn Fn(usize)| {
            for (number, held) in held.iter().enumerate() {
                let is_new = held.slot.ge(repeated);
                k.when(is_new, || if is_wide { k.each_lane(|| deliver(number)) } else { deliver(number) });
            }
        };
        let finish = || {
            if is_wide {
                return each_new(&|number| self.pairs.store(job, &[results(number)], position(number)));
            }
            let results: Vec<_> = (0..held.len()).map(results).collect();
            let pack = if stage.tiling.keeps_neighbours { held.len() } else { 1 };
            let packs =
                || results.chunks(pack).enumerate().for_each(|(at, pack)| self.pairs.store(job, pack, position(at)));
            let singles = || each_new(&|number| self.pairs.store(job, &results[number..=number], position(number)));
            let is_aligned = if pack > 1 { (position(0) & (pack - 1)).eq(0) } else { k.constant(true) };
            k.branch(repeated.eq(0) & is_aligned, packs, singles);
        };
        let Some(shares) = self.shares.filter(|_| self.pairs.can_share()) else { return finish() };
        k.branch(job.scalar(shares.count).eq(1), finish, || {
            each_new(&|number| {
                operator.global(&shares.totals).store(share * job.size + position(number), &total(number))
            });
        });
    }
}

/// The state of each element's tally after the items from `start` to `end`.
fn reduce<'k>(
    stage: &Stage<'_, '_, 'k>,
    contents: &Variables<'k>,
    first: &Element<'k>,
    held: &mut [Held<'k>],
    [start, end]: [Val<'k>; 2],
) -> Vec<Vec<Val<'k>>> {
    let Stage { job, tiling, reduction, .. } = *stage;
    let (k, capacity) = (job.k, stage.capacity.cast(I64));
    stage.fill_own(first);
    for held in held.iter_mut() {
        let own_row = |row| tiling.width.map_or_else(Vec::new, |width| own_row(stage, row, &held.element, width));
        held.rows = reduction.rows().map(own_row).collect();
    }
    let states: Vec<_> = held.iter().map(|_| k.variables(&reduction.tally.empty(job))).collect();
    k.for_unrolled(0, end - start, capacity, 1, |done| {
        let count = (end - start - done).min(capacity);
        let start = if reduction.tally.runs_backwards() { end - done - count } else { start + done };
        let tile = Tile { start, count: count.cast(stage.capacity.ty()) };
        let (wanted, staged) = ([first.position - first.index[first.index.len() - 1], start], contents.get());
        let is_stale = wanted[0].ne(staged[0]) | wanted[1].ne(staged[1]);
        contents.set(&wanted);
        if stage.window.arrays.is_empty() {
            k.when(is_stale, || stage.replace(|| stage.fill_items(tile)));
        } else {
            stage.replace(|| {
                k.when(is_stale, || stage.fill_items(tile));
                stage.fill_window(first, tile);
            });
        }
        let mut from = tile.count.like(0);
        for size in sizes(tiling.items) {
            let (to, unrolls) =
                (tile.count / size * size, size == tiling.items && (stage.rows.is_empty() || tiling.width.is_some()));
            let contest = reduction.tally.contest(size).filter(|_| job.style == Style::Gpu && size == tiling.items);
            let open =
                |contest: Contest| states.iter().map(|own| k.variables(&contest.open(&own.get(), size))).collect();
            let running: Vec<_> = contest.map_or_else(|| states.clone(), open);
            k.for_unrolled(from, to, size, if unrolls { tiling.unroll } else { 1 }, |slot| {
                let mut next: Vec<_> = running.iter().map(Variables::get).collect();
                Batch::run(stage, held, (tile, slot, size), contest, &mut next);
                running.iter().zip(next).for_each(|(state, next)| state.set(&next));
            });
            if let Some(contest) = contest {
                states.iter().zip(running).for_each(|(state, running)| state.set(&contest.settle(&running.get())));
            }
            from = to;
        }
    });
    states.iter().map(Variables::get).collect()
}

/// An element's values for each column of a row. A whole row of an array is read in packs.
fn own_row<'k>(stage: &Stage<'_, '_, 'k>, row: &Row, element: &Element<'k>, width: usize) -> Vec<Scope<'k>> {
    let (job, pack) = (stage.job, 1 << width.trailing_zeros());
    job.run_ops(job.nest.body.token, [], element);
    stage.enter_column(row, stage.width.like(0));
    let read = |load: &Load| {
        let (array, start) = job.locate(load.array, job.position_of(&load.shape, &load.index));
        (
            load.result,
            (0..width).step_by(pack).flat_map(|at| array.load_pack(start + at, pack, Access::Plain)).collect(),
        )
    };
    let loaded: FxHashMap<_, Vec<_>> = row.whole.iter().map(read).collect();
    let column = |column: usize| {
        stage.enter_column(row, stage.width.like(column));
        for op in &row.own.ops {
            match op {
                Op::Load(load) if loaded.contains_key(&load.result) => {
                    job.bind(&[load.result], &[loaded[&load.result][column]])
                }
                _ => job.op(op),
            }
        }
        row.own.kept.iter().map(|&value| (value, job.get(value))).collect()
    };
    (0..width).map(column).collect()
}
