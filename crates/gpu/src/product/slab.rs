//! One side's operands in shared memory: two buffers, each with a row for every place of a slab.
//!
//! Threads read along whichever way memory is contiguous. A field that is just what a load gives is copied without
//! passing through registers; the others wait there, and are computed and stored once the slab before is used up.

use super::shape::{PACK, Shape};
use crate::{Task, Thread};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::kernel::{Access, Length};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Element, Factor, Fetched, Job, Product};

/// How many threads read one line of a slab side by side, if each loads single elements: they fill a sector.
const RUN: usize = 8;

pub(super) struct Slabs<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    factor: &'j Factor<'h>,
    fields: Vec<Array<'k>>,
    depth: usize,
    pitch: usize,
    runs: Vec<Run<'k>>,
    /// The fewest bytes that are worth a copy of their own.
    least_copy: usize,
}

/// Neighbours that a thread loads together.
struct Run<'k> {
    /// Each with its step within the slab.
    elements: Vec<(Element<'k>, Val<'k>)>,
    /// Where the first lies in a buffer.
    slot: Val<'k>,
}

impl<'j, 'h, 'k> Slabs<'j, 'h, 'k> {
    /// `index` gives the element of the tile that lies so far along this side: the sum of a `u32` and a constant.
    pub fn new(
        task: &Task,
        job: &'j Job<'h, 'k>,
        product: &'j Product<'h>,
        (shape, side): (Shape, usize),
        is_aligned: bool,
        index: impl Fn(Val<'k>, usize) -> Vec<Val<'k>>,
    ) -> Self {
        let (factor, threads, id) = (&product.factors[side], shape.threads(), Thread::new(job.k).id);
        let (len, depth, turns) = (shape.side(side), shape.depth, factor.runs_along_fold);
        let pitch = if turns { len + PACK } else { len };
        let [lines, width] = if turns { [len, depth] } else { [depth, len] };
        let pack = if is_aligned && !shape.may_stick_out {
            factor.pack(task.step, 16).min(PACK).min(width).min(len * depth / threads)
        } else {
            1
        };
        // Single loads are many. Those in one line differ by constants, so fewer lines need fewer addresses.
        let abreast = if pack == 1 { RUN.max(threads / lines) } else { threads }.min(width / pack);
        let (line, along) = (id / abreast, id % abreast * pack);
        let (at, place) = if turns { (line, along) } else { (along, line) };
        let mut entered = std::collections::BTreeMap::new();
        let mut run = |line: usize, along: usize| {
            let within = |offset: usize| if turns { [line, along + offset] } else { [along + offset, line] };
            let element = |[further, later]: [usize; 2]| {
                let element = entered.entry(further).or_insert_with(|| product.enter(job, index(at, further)));
                (element.clone(), place.cast(I64) + later)
            };
            let slot = (place * pitch + at).cast(I64) + (within(0)[1] * pitch + within(0)[0]);
            Run { elements: (0..pack).map(within).map(element).collect(), slot }
        };
        let starts = (0..lines)
            .step_by(threads / abreast)
            .flat_map(|line| (0..width).step_by(abreast * pack).map(move |along| (line, along)));
        let runs = starts.map(|(line, along)| run(line, along)).collect();
        let buffers = if shape.is_shallow { 1 } else { 2 };
        let fields =
            factor.types.iter().map(|&ty| job.k.shared(ty, Length::Fixed((buffers * depth * pitch) as u32))).collect();
        // Where a slab's arithmetic is long enough to hide its loads, narrow copies are slower than loads and stores.
        let least_copy = task.tuning.count("product.copy_bytes", if shape.may_stick_out { 4 } else { 16 }).max(4);
        Self { job, factor, fields, depth, pitch, runs, least_copy }
    }

    /// Slots are `i64`s, since a sum of `u32`s might wrap, and so could not leave its constant to the instruction.
    fn start_of(&self, buffer: Val<'k>) -> Val<'k> {
        (buffer * (self.depth * self.pitch)).cast(I64)
    }

    /// Starts to fill `buffer` with a slab, whose steps are at `place`. What it gives is for [`Slabs::complete`].
    pub fn fetch(&self, buffer: Val<'k>, place: &dyn Fn(Val<'k>) -> Val<'k>) -> Vec<Fetched<'k>> {
        let fetch = |run: &Run<'k>| {
            let elements: Vec<_> = run.elements.iter().map(|(element, step)| (element, place(*step))).collect();
            let mut fetched = self.factor.fetch(self.job, &elements);
            for (field, source) in self.fields.iter().zip(&mut fetched.sources) {
                let is_whole = !self.factor.runs_along_fold || elements.len() == 1;
                source.take_if(|_| !is_whole || elements.len() * field.element().size() < self.least_copy);
                if let Some((array, position)) = *source {
                    field.copy_async(self.start_of(buffer) + run.slot, array, position, elements.len());
                }
            }
            fetched
        };
        self.runs.iter().map(fetch).collect()
    }

    /// Stores what was not copied. The copies must be awaited.
    pub fn complete(&self, buffer: Val<'k>, fetched: &[Fetched<'k>]) {
        for (run, fetched) in self.runs.iter().zip(fetched) {
            let (slot, produced) = (self.start_of(buffer) + run.slot, self.factor.produce(self.job, fetched));
            for ((field, values), _) in
                self.fields.iter().zip(produced).zip(&fetched.sources).filter(|field| field.1.is_none())
            {
                let together = if self.factor.runs_along_fold { 1 } else { values.len() };
                for (number, values) in values.chunks(together).enumerate() {
                    field.store_pack(slot + number * self.pitch, values, Access::Plain);
                }
            }
        }
    }

    /// The fields of each of `count` neighbouring operands from `at`, at one `step` of the slab in `buffer`.
    pub fn read(&self, buffer: Val<'k>, step: Val<'k>, at: Val<'k>, count: usize) -> Vec<Vec<Val<'k>>> {
        let slot = self.start_of(buffer) + at + step.cast(I64) * self.pitch;
        let packs: Vec<_> = self.fields.iter().map(|field| field.load_pack(slot, count, Access::Plain)).collect();
        (0..count).map(|offset| packs.iter().map(|pack| pack[offset]).collect()).collect()
    }
}
