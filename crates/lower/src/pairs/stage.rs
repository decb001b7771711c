//! Fills shared memory with what many pairs read.
//!
//! Each value has an array of its own, in which neighbouring items are neighbours, so that a GPU's lane reads several
//! at once. For a row's value, a group of items has such a run for each column, so that a batch reads one stream.

use super::reduction::Reduction;
use super::row::Row;
use super::tile::Tiling;
use super::varies::Apart;
use crate::{Element, Job, Side, Style};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Op, Value};
use warpfold_ir::kernel::{Length, Scope};
use warpfold_kernel::{Array, Val};

/// The lanes that work on a tile together: a GPU's block, or a CPU's vector.
pub trait Gang<'k> {
    fn lanes(&self) -> usize;

    /// Which of them this is, in the type that the machine likes for indexing shared memory.
    fn lane(&self) -> Val<'k>;

    /// Where in the tile this lane's element with that `number` lies, if each lane has `count`: an `i64`.
    fn slot(&self, number: usize, count: usize) -> Val<'k>;

    /// Has some lane visit each number below `count`, which has that type.
    fn spread(&self, count: Val<'k>, visit: &dyn Fn(Val<'k>));

    /// The same for each column of each of `count` rows.
    fn spread_rows(&self, count: Val<'k>, width: Val<'k>, visit: &dyn Fn(Val<'k>, Val<'k>));
}

/// The arrays for some values.
pub(super) struct Sheet<'k> {
    pub arrays: Vec<(Value, Array<'k>)>,
    /// How many slots have their runs together, and the distance between those runs.
    group: usize,
    stride: usize,
}

impl<'k> Sheet<'k> {
    pub fn array(&self, value: Value) -> Option<Array<'k>> {
        self.arrays.iter().find(|known| known.0 == value).map(|known| known.1)
    }

    /// As an `i64`, to which a GPU adds constants for nothing.
    pub fn index(&self, start: Val<'k>, column: Val<'k>) -> Val<'k> {
        start.cast(I64) + column.cast(I64) * self.stride
    }

    /// Where the first column of `slot` lies.
    pub fn start(&self, slot: Val<'k>, width: Val<'k>) -> Val<'k> {
        slot / self.group * width * self.stride + slot % self.group
    }

    /// Runs the operations of `apart`, and stores what is kept of them.
    fn fill(&self, job: &Job<'_, 'k>, apart: &Apart, index: Val<'k>) {
        apart.ops.iter().for_each(|op| job.op(op));
        self.arrays.iter().for_each(|&(value, array)| array.store(index, job.get(value)));
    }
}

/// The items that are staged together.
#[derive(Clone, Copy)]
pub(super) struct Tile<'k> {
    /// The lowest place, as an `i64`.
    pub start: Val<'k>,
    /// In the gang's type, as slots are.
    pub count: Val<'k>,
}

/// One reduction's shared memory.
pub(super) struct Stage<'a, 'h, 'k> {
    pub job: &'a Job<'h, 'k>,
    pub gang: &'a dyn Gang<'k>,
    pub tiling: Tiling<'h>,
    pub reduction: &'a Reduction<'h>,
    pub items: Sheet<'k>,
    pub window: Sheet<'k>,
    /// For each row, the items' part and the elements'. The latter has no arrays if it is in registers.
    pub rows: Vec<[Sheet<'k>; 2]>,
    /// The rows' width and the most items in a tile, in the gang's type.
    pub width: Val<'k>,
    pub capacity: Val<'k>,
}

impl<'a, 'h, 'k> Stage<'a, 'h, 'k> {
    pub fn new(
        job: &'a Job<'h, 'k>,
        gang: &'a dyn Gang<'k>,
        tiling: Tiling<'h>,
        reduction: &'a Reduction<'h>,
        width: Side<'h>,
    ) -> Self {
        let (k, host, elements) = (job.k, job.host, tiling.elements * gang.lanes());
        let narrow = |side: Side| side.in_kernel(job).cast(gang.lane().ty());
        let sheet = |kept: &[Value], len: Side<'h>, group: usize, stride: usize| {
            let array = |&value: &Value| match (job.step.types.element(value), len) {
                (ty, Side::Fixed(len)) => k.shared(ty, Length::Fixed(len as u32)),
                (ty, Side::Chosen(len)) => k.shared_sized_by(ty, job.scalar(len)),
            };
            Sheet { arrays: kept.iter().map(|value| (*value, array(value))).collect(), group, stride }
        };
        let of_rows = |kept: &[Value], slots: Side<'h>, group: usize, padding: usize| {
            // A GPU's lanes write along a row, and so need padding to meet different banks.
            let stride = group + if job.style == Style::Gpu { padding } else { 0 };
            let len = match (slots, width) {
                (Side::Fixed(slots), Side::Fixed(width)) => Side::Fixed(slots / group * width * stride),
                _ => Side::Chosen(slots.on_host(host) / group as i64 * width.on_host(host) * stride as i64),
            };
            sheet(kept, len, group, stride)
        };
        let row = |row: &Row| {
            let own = if tiling.width.is_some() { &[] } else { &row.own.kept[..] };
            let narrowest = row.items.kept.iter().map(|&value| job.step.types.element(value).size()).min();
            let items = of_rows(&row.items.kept, tiling.tile, tiling.group, 16 / narrowest.unwrap_or(4));
            [items, of_rows(own, Side::Fixed(elements), elements, 1)]
        };
        let window = match tiling.tile {
            Side::Fixed(len) => Side::Fixed(len + elements),
            Side::Chosen(len) => Side::Chosen(len + elements as i64),
        };
        let (items, window) =
            (sheet(&reduction.items.kept, tiling.tile, 1, 1), sheet(&reduction.window.kept, window, 1, 1));
        let (rows, width, capacity) = (reduction.rows().map(row).collect(), narrow(width), narrow(tiling.tile));
        Self { job, gang, tiling, reduction, items, window, rows, width, capacity }
    }

    /// Whether a value that another lane staged may have been spoilt by a failed check.
    pub fn may_be_spoilt(&self) -> bool {
        let Reduction { items, window, public, .. } = self.reduction;
        let aparts = self.reduction.rows().flat_map(|row| [&row.items, &row.own]).chain([items, window]);
        let mut ops = aparts.flat_map(|apart| &apart.ops).chain(public.iter().copied());
        ops.any(|op| op.any(|op| matches!(op, Op::Check { .. })))
    }

    /// The place of the item in `slot`. Slots are in the order in which the items are taken.
    pub fn place(&self, tile: Tile<'k>, slot: Val<'k>) -> Val<'k> {
        let (last, slot) = (tile.start + tile.count.cast(I64) - 1, slot.cast(I64));
        if self.reduction.tally.runs_backwards() { last - slot } else { tile.start + slot }
    }

    /// Whether later slots read later parts of the window.
    pub fn window_ascends(&self) -> bool {
        self.reduction.window_advances != self.reduction.tally.runs_backwards()
    }

    pub fn enter_item(&self, place: Val<'k>) {
        let Self { job, reduction, .. } = *self;
        job.bind(&[job.nest.body.token, reduction.body_token], &[job.k.constant(true); 2]);
        job.bind(&[reduction.place], &[place]);
    }

    pub fn enter_column(&self, row: &Row, column: Val<'k>) {
        self.job.bind(&[row.column, row.body_token], &[column.cast(I64), self.job.k.constant(true)]);
    }

    /// Starts on the element that lies `slot` after `first`, whichever lane that belongs to.
    fn enter_element(&self, first: &Element<'k>, slot: Val<'k>) {
        self.job.run_ops(
            self.job.nest.body.token,
            self.reduction.public.iter().copied(),
            &first.further(slot.cast(I64)),
        );
    }

    /// Runs `fill` once all lanes have read what was there, and waits for all to finish it.
    pub fn replace(&self, fill: impl FnOnce()) {
        self.job.k.barrier(Scope::Block);
        fill();
        self.job.k.barrier(Scope::Block);
    }

    pub fn fill_items(&self, tile: Tile<'k>) {
        let Self { job, gang, reduction, .. } = *self;
        gang.spread(tile.count, &|slot| {
            self.enter_item(self.place(tile, slot));
            self.items.fill(job, &reduction.items, slot);
        });
        for (row, [sheet, _]) in reduction.rows().zip(&self.rows) {
            let fill = |slot: Val<'k>, column: Val<'k>| {
                self.enter_item(self.place(tile, slot));
                reduction.items.ops.iter().for_each(|op| job.op(op));
                self.enter_column(row, column);
                sheet.fill(job, &row.items, sheet.index(sheet.start(slot, self.width), column));
            };
            match job.style {
                Style::Gpu => gang.spread_rows(tile.count, self.width, &fill),
                // A vector would be contiguous neither where it is read nor where it is written.
                Style::Cpu => job
                    .k
                    .for_loop(0, tile.count, 1, |slot| job.k.for_loop(0, self.width, 1, |column| fill(slot, column))),
            }
        }
    }

    /// Computes each value of the window for one of the pairs that read it.
    pub fn fill_window(&self, first: &Element<'k>, tile: Tile<'k>) {
        let Self { job, gang, .. } = *self;
        let elements = tile.count.like(self.tiling.elements * gang.lanes());
        let start = if self.window_ascends() { elements.like(0) } else { self.capacity - tile.count };
        let fill = |element: Val<'k>, step: Val<'k>| {
            self.enter_element(first, element);
            self.enter_item(self.place(tile, if self.window_ascends() { step } else { tile.count - 1 - step }));
            self.window.fill(job, &self.reduction.window, start + element + step);
        };
        gang.spread(elements, &|element| fill(element, element.like(0)));
        gang.spread(tile.count - 1, &|step| fill(elements - 1, step + 1));
        // The last pack has one value that no pair uses.
        gang.spread(elements.like(1), &|_| {
            for &(value, array) in &self.window.arrays {
                array.store(start + elements + tile.count - 1, job.zeros(&[value])[0]);
            }
        });
    }

    /// Stages the elements' part of the rows, unless that is in registers.
    pub fn fill_own(&self, first: &Element<'k>) {
        let count = self.width.like(self.tiling.elements * self.gang.lanes());
        for (row, [_, sheet]) in self.reduction.rows().zip(&self.rows).filter(|(_, [_, own])| !own.arrays.is_empty()) {
            self.replace(|| {
                self.gang.spread_rows(count, self.width, &|slot, column| {
                    self.enter_element(first, slot);
                    self.enter_column(row, column);
                    sheet.fill(self.job, &row.own, sheet.index(slot, column));
                });
            });
        }
    }
}
