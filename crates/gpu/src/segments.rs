//! Reduces consecutive segments of any lengths. Each warp walks its share of them a tile at a time, and never waits
//! for another.
//!
//! 1. The lanes take the segments that end in the tile in turn, and mark each one's last element.
//! 2. The warp stages the tile's items in shared memory, with coalesced loads.
//! 3. Each lane scans its own run of them in place, starting afresh after each mark. Shuffles give it what the segment
//!    that is open at the start of its run holds so far.
//! 4. The lanes take the same segments again, and find each one's total at its mark.

use crate::lines::team::{Pace, Team};
use crate::ragged::in_turn;
use crate::sweep::copies;
use crate::{Task, Thread};
use std::ops::Range;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::{Access, BlockShape, Length, Scope, Special, WARP};
use warpfold_ir::{BinaryOp, UnaryOp};
use warpfold_kernel::{Array, Val};
use warpfold_lower::{Job, Operator, Partial, PartialArrays, Segment, Segments, Share, fetch};
use warpfold_plan::Unsupported;

const WARPS: u32 = 4;
const HALF: u32 = WARP / 2;

pub(crate) fn schedule<'h>(task: &Task<'h>, segments: &Segments<'h>) -> Result<(), Unsupported> {
    let (nested, shares) = (segments.nested, task.host.declare_size());
    let bytes: usize = nested.fold().items.iter().map(|&item| task.step.types.element(item).size()).sum();
    // Shared memory is taken from the cache, which a gather needs.
    let run_bytes = if nested.gathers() { 48 } else { 80 };
    // A run has a bit for each item. It is `pack` times an odd number, so that the lanes' runs start in different banks.
    let room = (task.tuning.count("segments.run_bytes", run_bytes) / bytes).clamp(1, 28);
    let pack = if room >= 4 && copies(nested.traits(), 4) == 4 { 4 } else { 1 };
    let run = pack * ((room / pack - 1) | 1);
    let shape = || BlockShape { sizes: vec![WARPS * WARP], resident: None };
    let kernel = task.kernel("reduce_segments", shape(), |job| {
        let thread = Thread::new(job.k);
        let number = job.k.special(Special::Block, I64) * WARPS + thread.warp.cast(I64);
        job.k.when(number.lt(job.scalar(shares)), || {
            // Half of the warp looks for each end of the share.
            let (half, lane) = (thread.lane / HALF, thread.lane % HALF);
            let count =
                |flag| ((job.k.ballot(flag, U32) >> (half * HALF)) & ((1 << HALF) - 1)).apply(UnaryOp::CountOnes);
            let found = segments.search(job, number + half.cast(I64), (lane, HALF), count);
            let [from, to] = [0, HALF].map(|lane| found.map(|value| job.k.broadcast(&[value], lane)[0]));
            Walk::new(job, thread, segments, segments.share(job, number, from, to), run, pack).run();
        });
    })?;
    let least = task.tuning.count("segments.share", 2 * run * WARP as usize) as i64;
    let warps = kernel.resident * i64::from(WARPS);
    // Further waves even out the warps, but each share starts with a search.
    let most = warps * (segments.path / (warps * least * 2)).max(1).min(task.tuned("segments.waves", 3));
    task.host.assign(shares, segments.path.div_ceil(least).min(most));
    segments.allocate(task.host, shares);
    kernel.launch(shares.div_ceil(i64::from(WARPS)));
    let kernel = task.kernel("finish_segments", shape(), |job| {
        let (thread, last) = (Thread::new(job.k), job.scalar(shares) - 1);
        let number = job.k.special(Special::Block, I64) * (WARPS * WARP) + thread.id.cast(I64);
        segments.finish_deferred(job, number.min(last), number.le(last), |tails, range| {
            fold_tails(&nested.operator(job), thread.lane, tails, range)
        });
    })?;
    kernel.launch(shares.div_ceil(i64::from(WARPS * WARP)));
    Ok(())
}

/// Each lane folds a range of its own if that is short. The warp then takes the long ones together, in turn.
fn fold_tails<'k>(
    operator: &Operator<'_, '_, 'k>,
    lane: Val<'k>,
    tails: &PartialArrays<'k>,
    range: Range<Val<'k>>,
) -> Partial<'k> {
    let (k, is_long, total) =
        (lane.builder(), (range.end - range.start).gt(16), operator.accumulator(operator.empty()));
    k.for_unrolled(range.start, is_long.select(range.start, range.end), 1, 4, |share| _ = total.add(tails.load(share)));
    let team = Team { operator, size: lane.like(WARP), lane, pace: Pace { pack: 1, packs: 16, commutes: false } };
    in_turn(is_long, |owner| {
        let (ends, load) =
            (k.broadcast(&[range.start, range.end], owner), |shares: &[_], _: &[_]| vec![tails.load(shares[0])]);
        let folded = team.fold(ends[0]..ends[1], k.constant(true), &[], load).moved(|values| k.broadcast(values, 0));
        k.when(lane.eq(owner), || total.set(&folded));
    });
    total.get()
}

struct Walk<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    operator: Operator<'j, 'h, 'k>,
    thread: Thread<'k>,
    segments: &'j Segments<'h>,
    share: Share<'k>,
    run: usize,
    pack: usize,
    /// Each field of the items, a tile for each warp.
    items: Vec<Array<'k>>,
    /// For each lane: a bit for each item of its run that ends a segment, and what is open at the run's start.
    marks: Array<'k>,
    open: PartialArrays<'k>,
}

impl<'j, 'h, 'k> Walk<'j, 'h, 'k> {
    fn new(
        job: &'j Job<'h, 'k>,
        thread: Thread<'k>,
        segments: &'j Segments<'h>,
        share: Share<'k>,
        run: usize,
        pack: usize,
    ) -> Self {
        let (operator, threads) = (segments.nested.operator(job), WARPS * WARP);
        let items =
            operator.types().into_iter().map(|ty| job.k.shared(ty, Length::Fixed(threads * run as u32))).collect();
        let (marks, open) = (job.k.shared(U32, Length::Fixed(threads)), operator.shared(Length::Fixed(threads)));
        Self { job, operator, thread, segments, share, run, pack, items, marks, open }
    }

    fn tile_len(&self) -> usize {
        self.run * WARP as usize
    }

    /// The number in its block of the warp's first thread.
    fn first_thread(&self) -> Val<'k> {
        self.thread.warp * WARP
    }

    fn run(&self) {
        let (k, Share { segments, elements, .. }, lane) = (self.job.k, &self.share, self.thread.lane);
        let (next, carry) =
            (k.variables(&[segments.start + lane.cast(I64)]), self.operator.accumulator(self.operator.empty()));
        self.marks.store(self.thread.id, 0);
        // Even a share with no elements has a tile, in which its segments end.
        let first = elements.start & -(self.pack as i64 * i64::from(WARP));
        k.for_unrolled(first, elements.end.max(first + 1), self.tile_len(), 1, |tile| {
            k.barrier(Scope::Warp);
            self.each_ending(tile, next.get()[0], |_, _, has_items, last| {
                let (owner, bit) = (self.first_thread() + last / self.run, last.like(1) << (last % self.run));
                k.when(has_items, || _ = self.marks.atomic_combine(BinaryOp::Or, owner, bit));
            });
            self.stage(tile);
            k.barrier(Scope::Warp);
            carry.set(&self.scan(tile, self.operator.only_if(lane.eq(0), &carry.get())));
            k.barrier(Scope::Warp);
            next.set(&[self.finish_segments(tile, next.get()[0])]);
        });
        k.when(lane.eq(0), || self.segments.end_share(self.job, &self.share, &carry.get()));
    }

    /// Visits this lane's segments from `first` on that end in a tile, and gives the next. `visit` gets each one's
    /// start in the tile, whether it has items there, and the last of them.
    fn each_ending(
        &self,
        tile: Val<'k>,
        first: Val<'k>,
        visit: impl FnOnce(&Segment<'k>, Val<'k>, Val<'k>, Val<'k>),
    ) -> Val<'k> {
        let (k, elements) = (self.job.k, &self.share.elements);
        let state = k.variables(&[first, first.lt(self.share.segments.end)]);
        k.while_loop(
            || state.get()[1],
            || {
                let (number, segment) = (state.get()[0], self.segments.enter(self.job, state.get()[0]));
                let (start, end) = (segment.start.max(elements.start) - tile, segment.end.min(elements.end) - tile);
                let ends_here = end.le(self.tile_len());
                k.when(ends_here, || visit(&segment, start, start.max(0).lt(end), (end - 1).cast(U32)));
                let next = ends_here.select(number + WARP, number);
                state.set(&[next, ends_here & next.lt(self.share.segments.end)]);
            },
        );
        state.get()[0]
    }

    fn stage(&self, tile: Val<'k>) {
        let (job, k, nested, elements) = (self.job, self.job.k, self.segments.nested, &self.share.elements);
        let (streams, lane, first) = (nested.streams(job), self.thread.lane, self.first_thread() * self.run);
        let keep = |offset: Val<'k>, items: &[Partial<'k>]| {
            for (field, array) in self.items.iter().enumerate() {
                let values: Vec<_> = items.iter().map(|item| item.values[field]).collect();
                array.store_pack(first + offset, &values, Access::Plain);
            }
        };
        // `items` makes those of a batch from their places. All their loads are in flight together.
        let in_batches = |pack: usize, items: &dyn Fn(&[Val<'k>]) -> Vec<Partial<'k>>| {
            let (packs, step) = (self.run / pack, pack * WARP as usize);
            let batch = if copies(nested.traits(), 32) >= self.run { packs } else { 1 };
            k.for_unrolled(0, lane.like(self.tile_len()), batch * step, 1, |from| {
                let offsets: Vec<_> = (0..batch).map(|number| from + lane * pack + number * step).collect();
                let places = offsets.iter().flat_map(|offset| (0..pack).map(|within| tile + offset.cast(I64) + within));
                let items = items(&places.collect::<Vec<_>>());
                offsets.iter().zip(items.chunks(pack)).for_each(|(&offset, items)| keep(offset, items));
            });
        };
        let load = |places: &[Val<'k>], pack: usize| {
            let loaded: Vec<_> = places.iter().step_by(pack).flat_map(|&first| fetch(&streams, first, pack)).collect();
            nested.items(job, places, &loaded)
        };
        // Places outside the share repeat its nearest element, so that no branch parts one load from the next.
        let clamped = |places: &[Val<'k>]| {
            let nearest: Vec<_> = places.iter().map(|place| place.max(elements.start).min(elements.end - 1)).collect();
            let is_in = places.iter().zip(&nearest).map(|(place, &nearest)| place.eq(nearest));
            is_in.zip(load(&nearest, 1)).map(|(is_in, item)| self.operator.only_if(is_in, &item)).collect()
        };
        let nothing = |places: &[Val<'k>]| vec![self.operator.empty(); places.len()];
        let partial =
            || k.branch(elements.start.lt(elements.end), || in_batches(1, &clamped), || in_batches(1, &nothing));
        // A row of a matrix may start anywhere.
        let pack = self.pack.min(nested.pack(job.step, 16));
        let is_aligned = (streams.iter().fold(tile.like(0), |all, stream| all | stream.start) & (pack - 1)).eq(0);
        let is_whole = tile.ge(elements.start) & (tile + self.tile_len()).le(elements.end);
        k.branch(is_whole & is_aligned, || in_batches(pack, &|places| load(places, pack)), partial);
    }

    /// Scans the runs, of which the first follows `carry`. Gives what is open at the end of the tile.
    fn scan(&self, tile: Val<'k>, carry: Partial<'k>) -> Partial<'k> {
        let (k, operator, Thread { id, lane, .. }) = (self.job.k, &self.operator, self.thread);
        let (marks, running) = (self.marks.load(id), operator.accumulator(carry));
        self.marks.store(id, 0);
        let within_run =
            |position: Val<'k>| (position - tile - (lane * self.run).cast(I64)).max(0).min(self.run).cast(U32);
        let (from, to) = (within_run(self.share.elements.start), within_run(self.share.elements.end));
        let unroll = (copies(self.segments.nested.traits(), 32).min(self.run) / self.pack).max(1) as u32;
        k.for_unrolled(0, id.like(self.run), self.pack, unroll, |first| {
            let fields: Vec<_> = self
                .items
                .iter()
                .map(|field| field.load_pack(id * self.run + first, self.pack, Access::Plain))
                .collect();
            let step = |within: usize| {
                let (place, item) = (first + within, Partial::of(fields.iter().map(|field| field[within]).collect()));
                // What lies outside the share was staged as the identity, if there is one.
                let is_in = k.constant(operator.has_identity()) | (place.ge(from) & place.lt(to));
                let through = running.add(operator.only_if(is_in, &item));
                running.set(&operator.only_if(((marks >> place) & 1).eq(0), &through));
                through.values
            };
            let scanned: Vec<_> = (0..self.pack).map(step).collect();
            for (field, array) in self.items.iter().enumerate() {
                array.store_pack(
                    id * self.run + first,
                    &scanned.iter().map(|values| values[field]).collect::<Vec<_>>(),
                    Access::Plain,
                );
            }
        });
        // How many lanes back the open segment reaches: to the nearest with a mark, or else the first.
        let reach = ((k.ballot(marks.ne(0), U32) | 1) << (lane.like(WARP - 1) - lane)).apply(UnaryOp::LeadingZeros);
        let open = operator.scan_lanes(reach, WARP, running.get());
        self.open.store(id, &operator.only_if(lane.gt(0), &open.moved(|values| k.shuffle_from_lower(values, 1))));
        open.moved(|values| k.broadcast(values, WARP - 1))
    }

    fn finish_segments(&self, tile: Val<'k>, first: Val<'k>) -> Val<'k> {
        let operator = &self.operator;
        self.each_ending(tile, first, |segment, start, has_items, last| {
            let part = operator.make_if(has_items, || {
                let (owner, place) = (last / self.run, self.first_thread() * self.run + last);
                let earlier = self.open.load(self.first_thread() + owner);
                let earlier = operator.only_if(start.lt((owner * self.run).cast(I64)), &earlier);
                operator.combine(&earlier, &Partial::of(self.items.iter().map(|field| field.load(place)).collect()))
            });
            self.segments.end_segment(self.job, &self.share, segment, &part);
        })
    }
}
