//! A thread's places in a row that is held in registers.
//!
//! They come in packs that are aligned in memory. If the row is not, its packs are *skewed*: the first starts before
//! the row and the last may end after it. Those two store their elements singly.

use super::gang::Gang;
use warpfold_ir::ScalarType::{I32, I64, U32};
use warpfold_ir::graph::Nest;
use warpfold_ir::kernel::Access;
use warpfold_kernel::{Array, Val};
use warpfold_lower::Job;

/// Each thread has `packs` of `pack` neighbours.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    pub pack: usize,
    pub packs: usize,
    pub is_skewed: bool,
}

impl Packing {
    /// This thread's in the row at `position`, which needs only so many as are `used`.
    pub fn packs<'k>(
        self,
        job: &Job<'_, 'k>,
        gang: Gang<'k>,
        used: Val<'k>,
        position: Val<'k>,
        stage: &Nest,
    ) -> Vec<Pack<'k>> {
        let Self { pack, packs, is_skewed } = self;
        let (extent, sure) = (job.get(stage.extents[0]), job.k.constant(true));
        let token = if job.step.is_on_host(stage.token) { sure } else { job.get(stage.token) };
        // After a shuffle the assembler must keep it. It would otherwise work it out again in every branch.
        let origin = gang.of_lane(gang.lane.like(0), &[position * extent.max(0)])[0];
        let (len, skew) = (extent.max(0).cast(I32), origin.cast(I32) & if is_skewed { pack - 1 } else { 0 });
        // Concealed, or the compiler would keep every place and every test of one from stage to stage.
        let start = job.k.conceal((gang.place(0, used) * pack).cast(I32) - skew);
        let locate = |number: usize| {
            let first = start + (gang.lanes * (number * pack)).cast(I32);
            let wide = |place: Val<'k>| place.cast(U32).cast(I64);
            let place = |offset| {
                let place: Val<'k> = first + offset;
                let nearest = if number == 0 { place.max(0) } else { place }.min(len - 1);
                if is_skewed {
                    (wide(nearest), place.cast(U32).lt(len.cast(U32)))
                } else {
                    (wide(first) + offset, sure)
                }
            };
            let places: Vec<_> = (0..pack).map(place).collect();
            let (is_in, is_whole) = (first.lt(len) & used.gt(number), places[0].1 & places[pack - 1].1);
            Pack {
                number,
                origin,
                first: if is_skewed { first.cast(I64) } else { wide(first) },
                places,
                is_in,
                is_whole,
                token,
            }
        };
        (0..packs).map(locate).collect()
    }
}

/// One of a thread's packs, in one stage.
pub(super) struct Pack<'k> {
    pub number: usize,
    /// Where the row starts in an array that is as wide as the stage, and where the pack starts in the row.
    pub origin: Val<'k>,
    pub first: Val<'k>,
    /// For each element: its place, or the nearest in the row; and whether that is its own.
    pub places: Vec<(Val<'k>, Val<'k>)>,
    /// Whether any of it lies within the row, whether all of it does, and whether the stage runs.
    pub is_in: Val<'k>,
    is_whole: Val<'k>,
    pub token: Val<'k>,
}

impl<'k> Pack<'k> {
    /// Elements of the rows beside it do no harm, so only the end of the array, at `size`, cuts a pack short.
    pub fn load(&self, array: Array<'k>, size: Val<'k>) -> Vec<Val<'k>> {
        let (start, count) = (self.origin + self.first, self.places.len());
        let singly = || self.places.iter().map(|&(place, _)| array.load(self.origin + place)).collect();
        let fits = if self.is_whole.as_constant().is_some() { self.is_whole } else { (start + count).le(size) };
        start.builder().if_else(fits, || array.load_pack(start, count, Access::Plain), singly)
    }

    pub fn store(&self, array: Array<'k>, values: &[Val<'k>]) {
        let k = self.first.builder();
        let singly = || {
            for (offset, (&(_, is_own), &value)) in self.places.iter().zip(values).enumerate() {
                k.when(is_own, || array.store(self.origin + self.first + offset, value));
            }
        };
        k.branch(self.is_whole, || array.store_pack(self.origin + self.first, values, Access::Plain), singly);
    }
}
