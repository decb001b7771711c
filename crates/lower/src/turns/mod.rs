//! Lets a GPU's thread walk a row of its own while its warp reaches memory coalesced.
//!
//! A loop that all lanes run alike goes a chunk at a time. During each, the warp copies the next piece of every lane's
//! row, one row after another, into a tile of shared memory; after it, the warp writes what it stacks likewise.
//! Lanes past the last row repeat that one, and write nothing but their own workspaces.

mod survey;

use crate::Job;
use crate::job::Binding;
use std::rc::Rc;
pub use survey::Turns;
use survey::{Walk, Way, length};
use warpfold_ir::ScalarType::{I64, U32, U64};
use warpfold_ir::graph::{Stack, Value};
use warpfold_ir::kernel::{Length, Scope, Special, WARP};
use warpfold_kernel::{Array, Val};

/// The distance between rows in a tile, which keeps both its rows and its columns in different banks.
const PITCH: u32 = WARP + 1;

const TILE: u32 = WARP * PITCH;
/// How many steps of a chunk, and rows of a tile, go together.
const UNROLL: u32 = 8;

/// What a kernel keeps while it lowers rows in this way.
pub(crate) struct Turning<'k> {
    turns: Turns,
    /// For each type, its tiles, and where the warp's first one starts.
    tiles: Vec<(Array<'k>, Val<'k>)>,
    lane: Val<'k>,
    /// How many of the warp's lanes have a row, as a `u32`.
    rows: Val<'k>,
}

/// The pieces of one array that pass through a tile, or if they are read, through two in turn.
struct Piece<'k> {
    memory: Array<'k>,
    tiles: Array<'k>,
    origin: Val<'k>,
    /// Where the lane's walk starts, and which way it goes.
    start: Val<'k>,
    step: i64,
}

impl<'k> Piece<'k> {
    /// Where the tile starts into which the chunk at this step is read.
    fn tile_for(&self, chunk: Val<'k>) -> Val<'k> {
        self.origin + ((chunk.cast(U32) / WARP) & 1) * TILE
    }
}

impl Turns {
    /// Runs the warp's rows, the `first` of which exists.
    pub fn run<'k>(&self, job: &Job<'_, 'k>, first: Val<'k>, warps: u32) {
        let (k, nest, thread) = (job.k, job.nest, job.k.special(Special::Thread, U32));
        let tiles =
            |(ty, count): (_, u32)| (k.shared(ty, Length::Fixed(warps * count * TILE)), thread / WARP * (count * TILE));
        let (tiles, lane) = (self.tiles(job.step).into_iter().map(tiles).collect(), thread % WARP);
        let rows = (job.size - first).min(WARP).cast(U32);
        let turning = Rc::new(Turning { turns: self.clone(), tiles, lane, rows });
        job.in_place.borrow_mut().retain(|array, _| self.writes_directly(*array));
        job.turning.replace(Some(turning.clone()));
        let element = job.element(first + lane.min(rows - 1).cast(I64));
        job.run(&nest.body, &element);
        k.when(lane.lt(rows), || {
            nest.stores.iter().for_each(|store| job.output(store.result).store(element.position, job.get(store.value)));
        });
        let in_place = job.in_place.borrow().clone();
        let is_written = |stack: &&Stack| in_place.get(&stack.array).is_some_and(|own| own.result == stack.result);
        nest.stacks.iter().filter(|stack| !is_written(stack)).for_each(|stack| turning.copy_out(job, stack));
    }
}

impl<'k> Turning<'k> {
    /// Whether the loop with this index is turned.
    pub(crate) fn takes(&self, index: Value) -> bool {
        self.turns.loops.contains_key(&index)
    }

    /// Runs `body` for each `index` below `count`.
    pub(crate) fn count(&self, job: &Job<'_, 'k>, count: Value, index: Value, body: impl FnOnce()) {
        let (k, count, mut free) = (job.k, job.get(count), self.tiles.clone());
        let mut piece = |walk: &Walk| {
            let term = |sum, &(value, factor): &(Value, i128)| sum + job.get(value) * factor as i64;
            let last = walk.first.terms().iter().fold(k.constant(walk.first.offset() as i64), term);
            let position = job.row_major(&job.get_all(&walk.shape), &[job.get_all(&walk.outer), vec![last]].concat());
            let (memory, start) = job.locate(walk.array, position);
            take_tiles(&mut free, walk.tiles(), memory, start, walk.step)
        };
        let pieces: Vec<_> = self.turns.loops[&index].iter().map(|walk| (walk, piece(walk))).collect();
        let (read, written): (Vec<_>, Vec<_>) = pieces.iter().partition(|(walk, _)| walk.way != Way::Write);
        let fetch = |chunk: Val<'k>| {
            k.when(chunk.lt(count), || read.iter().for_each(|(walk, piece)| self.fetch(job, walk.array, piece, chunk)));
        };
        fetch(count.like(0));
        self.chunks(count, |chunk, len| {
            k.await_copies();
            k.barrier(Scope::Warp);
            fetch(chunk + WARP);
            k.for_unrolled(0, len, 1, UNROLL, |offset| {
                let own = self.lane * PITCH + offset;
                job.bind(&[index], &[chunk + offset.cast(I64)]);
                for (walk, piece) in &pieces {
                    if let Way::Read(load) = walk.way {
                        job.turned.borrow_mut().insert(load, piece.tiles.load(piece.tile_for(chunk) + own));
                    } else {
                        // Whatever position the step writes, it lands here.
                        let (start, stride) = ((piece.origin + own).cast(I64), chunk.like(0));
                        job.bindings
                            .borrow_mut()
                            .insert(walk.array, Binding::Workspace { array: piece.tiles, start, stride });
                    }
                }
                body();
            });
            written.iter().for_each(|(_, piece)| self.write(piece, chunk, len));
        });
        job.turned.borrow_mut().clear();
    }

    /// `visit` gets each chunk's first step, and its length as a `u32`.
    fn chunks(&self, count: Val<'k>, visit: impl FnOnce(Val<'k>, Val<'k>)) {
        count.builder().for_unrolled(0, count, WARP, 1, |chunk| {
            visit(chunk, (count - chunk).min(WARP).cast(U32));
            count.builder().barrier(Scope::Warp);
        });
    }

    /// Where this lane's share of the chunk lies in the row of the lane `row`.
    fn position(&self, piece: &Piece<'k>, row: Val<'k>, chunk: Val<'k>) -> Val<'k> {
        row.builder().broadcast(&[piece.start], row)[0] + (chunk + self.lane.cast(I64)) * piece.step
    }

    /// Starts to read a chunk of `array`. A load may stand under any condition, so the array's ends bound the reads.
    fn fetch(&self, job: &Job<'_, 'k>, array: Value, piece: &Piece<'k>, chunk: Val<'k>) {
        let (k, last) = (job.k, job.scalar(length(job.step, job.host, array) - 1).cast(U64));
        k.for_unrolled(0, self.lane.like(WARP), 1, UNROLL, |row| {
            let position = self.position(piece, row, chunk).cast(U64).min(last);
            let slot = piece.tile_for(chunk) + row * PITCH + self.lane;
            match piece.tiles.element().size() {
                4.. => piece.tiles.copy_async(slot, piece.memory, position, 1),
                _ => piece.tiles.store(slot, piece.memory.load(position)),
            }
        });
    }

    fn write(&self, piece: &Piece<'k>, chunk: Val<'k>, len: Val<'k>) {
        let k = chunk.builder();
        k.barrier(Scope::Warp);
        k.for_unrolled(0, self.rows, 1, UNROLL, |row| {
            let (position, slot) = (self.position(piece, row, chunk), piece.origin + row * PITCH + self.lane);
            k.when(self.lane.lt(len), || piece.memory.store(position, piece.tiles.load(slot)));
        });
    }

    /// Stacks an array that the lanes have made in their workspaces.
    fn copy_out(&self, job: &Job<'_, 'k>, stack: &Stack) {
        let piece = take_tiles(&mut self.tiles.clone(), 1, job.output(stack.result), job.get(stack.start), 1);
        let is_made = job.is_made(stack);
        self.chunks(job.get(stack.len), |chunk, len| {
            job.k.for_unrolled(0, len, 1, UNROLL, |offset| {
                let read = || vec![job.read(stack.array, chunk + offset.cast(I64))];
                let value = job.k.update_if(is_made, &job.zeros(&[stack.array]), read)[0];
                piece.tiles.store(piece.origin + self.lane * PITCH + offset, value);
            });
            self.write(&piece, chunk, len);
        });
    }
}

/// Gives a walk through `memory` the next `count` of the `free` tiles.
fn take_tiles<'k>(
    free: &mut [(Array<'k>, Val<'k>)],
    count: u32,
    memory: Array<'k>,
    start: Val<'k>,
    step: i64,
) -> Piece<'k> {
    let (tiles, next) = free.iter_mut().find(|free| free.0.element() == memory.element()).expect("each type has tiles");
    Piece { memory, tiles: *tiles, origin: std::mem::replace(next, *next + count * TILE), start, step }
}
