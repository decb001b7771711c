//! Visits every element once, in no particular order, giving each thread a [`Patch`]: a few rows of one 16-byte pack.
//!
//! A warp whose patches all lie in the interior runs them with no test for an edge. Other warps run the same patch with
//! its tests, which they share as they share everything else. A patch that would stick out past the last row is moved
//! back, and keeps only its own rows.

use crate::Task;
use crate::sweep::{ACCESS_BYTES, pack_for};
use warpfold_ir::ScalarType::I64;
use warpfold_ir::graph::{Op, Value};
use warpfold_ir::kernel::{BlockShape, Scope, Special, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Cells, Element, Interior, Job, Patch, PatchLimits, Region, Side, extents};
use warpfold_plan::{HostVal, Unsupported};

/// Patches in shorter rows than this many would leave neighbouring lanes far apart.
const MIN_PATCHES_IN_ROW: i64 = 4;

pub(crate) struct Patches<'i, 'h> {
    patch: Patch,
    cells: Cells<'h>,
    interior: Option<&'i Interior>,
}

type Outcome = Result<(), Unsupported>;

/// Schedules the first version that fits, or else `general`: wide patches over arrays that turn out to have the nest's
/// own shape, wide patches over any arrays whose rows are aligned, and patches that are one element wide.
/// `general` is told if the array is too small for patches.
pub(crate) fn versions<'h>(
    task: &Task<'h>,
    schedule: &dyn Fn(&Patches<'_, 'h>) -> Outcome,
    general: &dyn Fn(bool) -> Outcome,
) -> Outcome {
    let (step, interior) = (task.step, Interior::of(task.step));
    if !Patch::suits(step, interior.as_ref()) {
        return general(false);
    }
    let sides = |pack| {
        let (elements, loads) = (task.tuning.count("patch.elements", 32), task.tuning.count("patch.loads", 160));
        // A patch of one row is never moved back.
        let elements = if step.may_overwrite { pack } else { elements.min(8 * pack) };
        Patch::best_sides(step, interior.as_ref(), PatchLimits { pack, elements, loads, waiting: usize::MAX })
    };
    let (wide, rivals) = (sides(ACCESS_BYTES / widest(task)), Patch::rival_extents(step));
    let mut versions = Vec::new();
    versions.extend((interior.is_some() && !rivals.is_empty()).then(|| (wide.clone(), &rivals[..])));
    // A sweep keeps its packs in rows of any length, if all else that it reads is fixed within a row.
    let has_packs = interior.is_none() && pack_for(step, &step.nest.body) > 1;
    let narrow = (wide.len() > 1 && wide[wide.len() - 1] > 1 && !has_packs).then(|| sides(1));
    versions.extend([wide].into_iter().chain(narrow).map(|sides| (sides, &[][..])));

    let choice = Choice { task, interior: interior.as_ref(), schedule, general };
    // A small array is done sooner by more threads.
    let is_small = task.size.le(task.tuned("patch.min_size", 1 << 18));
    task.host.branch(is_small, || general(true), || choice.first_that_fits(&versions))
}

/// The sides of a patch, and the pairs of extents that it takes to be equal.
type Version<'a> = (Vec<usize>, &'a [(Value, Value)]);

struct Choice<'a, 'h> {
    task: &'a Task<'h>,
    interior: Option<&'a Interior>,
    schedule: &'a dyn Fn(&Patches<'_, 'h>) -> Outcome,
    general: &'a dyn Fn(bool) -> Outcome,
}

impl Choice<'_, '_> {
    fn first_that_fits(&self, versions: &[Version]) -> Outcome {
        let Some(((sides, equals), rest)) = versions.split_first() else { return (self.general)(false) };
        let (&Task { step, host, .. }, interior) = (self.task, self.interior);
        let (patch, row) = (Patch::new(step, interior, sides.clone(), equals), extents(step, host)[sides.len() - 1]);
        let fits = patch.fits(step, host) & host.constant(MIN_PATCHES_IN_ROW * patch.pack() as i64).le(row);
        let schedule = || {
            let cells = Cells::new(step, host, sides.iter().map(|&side| Side::Fixed(side)).collect());
            (self.schedule)(&Patches { patch, cells, interior })
        };
        host.branch(fits, schedule, || self.first_that_fits(rest))
    }
}

/// The bytes of the widest element that the step loads or stores.
fn widest(task: &Task) -> usize {
    let nest = task.step.nest;
    let loaded = nest.body.ops.iter().filter_map(Op::as_load).map(|load| load.result);
    let values = loaded.chain(nest.stores.iter().map(|store| store.value));
    values.map(|value| task.step.types.element(value).size()).max().unwrap_or(4)
}

impl<'h> Patches<'_, 'h> {
    pub fn blocks(task: &Task) -> BlockShape {
        let threads = (task.tuning.count("patch.block", 128).min(1024) as u32).next_multiple_of(WARP);
        BlockShape { sizes: vec![threads], resident: None }
    }

    pub fn count(&self) -> HostVal<'h> {
        self.cells.count
    }

    /// Has the blocks take runs of patches in turn, for a grid of any size.
    pub fn run<'k>(&self, job: &Job<'_, 'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        let [block, blocks, threads] =
            [Special::Block, Special::GridSize, Special::BlockSize].map(|which| job.k.special(which, I64));
        job.k.for_unrolled(block * threads, job.scalar(self.count()), blocks * threads, 1, |first| {
            self.run_from(job, first, visit);
            job.k.barrier(Scope::Warp);
        });
    }

    /// For a grid that has a thread for every patch.
    pub fn run_once<'k>(&self, job: &Job<'_, 'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        self.run_from(job, job.k.special(Special::Block, I64) * job.k.special(Special::BlockSize, I64), visit);
    }

    fn run_from<'k>(&self, job: &Job<'_, 'k>, first: Val<'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        let number = first + job.k.special(Special::Thread, I64);
        job.k.when(number.lt(job.scalar(self.count())), || self.visit(job, number, visit));
    }

    /// Visits the packs of the patch with this number. The lanes of a warp have consecutive numbers.
    fn visit<'k>(&self, job: &Job<'_, 'k>, number: Val<'k>, visit: impl Fn(&[Vec<Element<'k>>])) {
        let (k, origin, pack) = (job.k, self.cells.origin(job, number), self.patch.pack());
        let packs = |region, origin: &[Val<'k>]| -> Vec<_> {
            self.patch.elements(job, region, origin).chunks(pack).map(<[_]>::to_vec).collect()
        };
        let extents = job.get_all(&job.nest.extents);
        let anywhere = || {
            let last = |axis: usize| extents[axis] - self.patch.sides[axis];
            let moves = |axis: usize| axis + 1 < origin.len() && self.patch.sides[axis] > 1;
            let moved: Vec<_> = (0..origin.len())
                .map(|axis| if moves(axis) { origin[axis].min(last(axis)) } else { origin[axis] })
                .collect();
            for pack in packs(Region::Anywhere, &moved) {
                let is_own =
                    (0..origin.len()).filter(|&axis| moves(axis)).map(|axis| pack[0].index[axis].ge(origin[axis]));
                k.when(is_own.fold(k.constant(true), |all, more| all & more), || visit(std::slice::from_ref(&pack)));
            }
        };
        // Only a vector may end within a pack.
        let at_edge = || match origin[..] {
            [first] if pack > 1 => k.branch((first + pack).le(job.size), anywhere, || {
                k.for_unrolled(first, job.size, 1, 1, |position| visit(&[vec![job.element(position)]]));
            }),
            _ => anywhere(),
        };
        k.branch(self.is_interior(job, &origin), || visit(&packs(Region::Interior, &origin)), at_edge);
    }

    /// Whether the patches of the whole warp lie in one row of the interior. Its lanes agree on that.
    fn is_interior<'k>(&self, job: &Job<'_, 'k>, origin: &[Val<'k>]) -> Val<'k> {
        let Some(interior) = self.interior else { return job.k.constant(false) };
        let lane = job.k.special(Special::Thread, I64) & (WARP - 1);
        let within = |(axis, (start, end)): (usize, (Val<'k>, Val<'k>))| {
            let (at, side) = (origin[axis], self.patch.sides[axis]);
            let (at, side) =
                if axis + 1 == origin.len() { (at - lane * side, side * WARP as usize) } else { (at, side) };
            at.ge(start) & (at + side).le(end)
        };
        interior
            .ranges(job)
            .into_iter()
            .enumerate()
            .map(within)
            .reduce(|all, more| all & more)
            .expect("a patch has an axis")
    }
}
