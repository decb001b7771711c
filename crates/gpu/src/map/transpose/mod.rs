//! Maps that read across the rows that they write. A block turns one tile in shared memory, so both sides coalesce.
//!
//! Large planes have square tiles. For thin or small ones the host shapes a tile that wastes few threads, over a third
//! axis too. Very short rows need no tile: a warp then writes several at once, so it reads runs, and the first cache
//! turns those faster than shared memory would.

mod square;
mod thin;

use crate::Task;
use crate::sweep::copies;
use warpfold_ir::ScalarType::U32;
use warpfold_ir::kernel::{Access, BlockShape, Length, Scope};
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Crossing, Job, Traits, extents};
use warpfold_plan::Unsupported;

/// The most that a tile's elements take, without padding. A tile of wider elements has a shorter side.
const TILE_BYTES: usize = 24 << 10;
const MIN_SIDE: usize = 8;
/// A square tile is used if its padding is at most one part in this many, on each axis.
const MAX_WASTE: i64 = 8;

type Outcome = Result<(), Unsupported>;

struct Tiling<'t, 'h> {
    task: &'t Task<'h>,
    crossing: &'t Crossing<'h>,
    /// Of a square tile. No thin one has more elements.
    side: usize,
    last: usize,
}

pub(super) fn schedule<'h>(task: &Task<'h>, crossing: &Crossing<'h>, general: impl Fn() -> Outcome) -> Outcome {
    let fitting = (TILE_BYTES / crossing.bytes()).isqrt();
    if fitting < MIN_SIDE {
        return general();
    }
    let version = |side: usize| in_tiles(task, crossing, 1 << side.min(fitting).ilog2(), &general);
    task.tuning.versions(task.host, "transpose.side", 64, version)
}

fn in_tiles<'h>(task: &Task<'h>, crossing: &Crossing<'h>, side: usize, general: impl FnOnce() -> Outcome) -> Outcome {
    let (host, extents) = (task.host, extents(task.step, task.host));
    let last = extents.len() - 1;
    let tiling = Tiling { task, crossing, side, last };
    let padding = |axis: usize| (extents[axis] * -1) & (side as i64 - 1);
    let fills = |axis| (padding(axis) * MAX_WASTE).le(extents[axis]);
    let ragged = || {
        let (square, thin) = (|| square::ragged(&tiling), || thin::schedule(&tiling, general));
        host.branch(fills(crossing.axis) & fills(last), square, thin)
    };
    host.branch((padding(crossing.axis) + padding(last)).le(0), || square::exact(&tiling), ragged)
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Fill,
    Empty,
}

/// One thread's element in one round.
struct Place<'k> {
    /// If the element does not exist, that of the nearest one that does.
    index: Vec<Val<'k>>,
    slot: Val<'k>,
    exists: Val<'k>,
}

type Visit<'v, 'k> = &'v dyn Fn(Vec<Place<'k>>);

impl<'h> Tiling<'_, 'h> {
    /// A multiple of the side.
    fn threads(&self) -> usize {
        let items = self.task.tuning.count("transpose.items", if self.crossing.bytes() < 4 { 16 } else { 8 });
        (self.side * self.side / items.next_power_of_two()).clamp(64, 512)
    }

    fn launch(&self, name: &str, cells: &Cells<'h>, write: impl FnOnce(&Job<'h, '_>)) -> Outcome {
        let threads = self.threads() as u32;
        let shape = BlockShape { sizes: vec![threads], resident: Some(1024 / threads) };
        self.task.kernel(name, shape, write).map(|kernel| kernel.launch(cells.count))
    }

    /// The axis on which neighbouring threads are neighbours, and then the other.
    fn axes(&self, phase: Phase) -> [usize; 2] {
        if phase == Phase::Fill { [self.crossing.axis, self.last] } else { [self.last, self.crossing.axis] }
    }

    /// Takes a block's tile through so many `slots` of shared memory. `each_batch` shows the thread's elements.
    fn turn<'k>(&self, job: &Job<'h, 'k>, slots: usize, each_batch: impl Fn(Phase, Visit<'_, 'k>)) {
        let (crossing, k) = (self.crossing, job.k);
        let fields: Vec<_> = crossing.types.iter().map(|&ty| k.shared(ty, Length::Fixed(slots as u32))).collect();
        each_batch(Phase::Fill, &|places| {
            // No branch comes between the loads, so all of them are in flight at once.
            let staged: Vec<_> = places.iter().map(|place| crossing.stage(job, place.index.clone())).collect();
            for (place, values) in places.into_iter().zip(staged) {
                k.when(place.exists, || {
                    fields.iter().zip(values).for_each(|(field, value)| field.store(place.slot, value))
                });
            }
        });
        k.barrier(Scope::Block);
        each_batch(Phase::Empty, &|places| {
            for Place { index, slot, exists } in places {
                let held = fields.iter().map(|field| field.load(slot));
                k.when(exists, || job.sink(&[vec![crossing.resume(job, index, held)]], Access::Plain));
            }
        });
    }
}

/// Visits the place of each of `rounds`, at `most` so many at a time.
fn in_batches<'k>(
    job: &Job<'_, 'k>,
    [rounds, most]: [usize; 2],
    place: &dyn Fn(Val<'k>) -> Place<'k>,
    visit: Visit<'_, 'k>,
) {
    let worthwhile = copies(Traits::of(job.nest, &job.nest.body), most.next_power_of_two()).min(most);
    let batch = (1..=worthwhile).rfind(|&batch| rounds.is_multiple_of(batch)).expect("one divides it");
    let from = |first: Val<'k>| visit((0..batch).map(|round| place(first + round)).collect());
    if batch == rounds {
        from(job.k.int(U32, 0))
    } else {
        job.k.for_unrolled(0, job.k.int(U32, rounds as u64), batch, 1, from)
    }
}
