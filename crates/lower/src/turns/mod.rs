//! Lets a GPU's thread walk a row of its own while its warp reaches memory coalesced.
//!
//! A loop that all lanes run alike goes a chunk at a time. Before each, the warp reads the next piece of every lane's
//! row, one row after another, into a tile of shared memory; after it, the warp writes the rows that it stacks likewise.
//! Lanes past the last row repeat that one, and write nothing but their own workspaces.

mod survey;

use crate::Job;
use crate::job::Binding;
use std::rc::Rc;
pub use survey::Turns;
use survey::{Walk, Way};
use warpfold_ir::ScalarType::{I64, U32, U64};
use warpfold_ir::graph::{Stack, Value};
use warpfold_ir::kernel::{Length, Scope, Special, WARP};
use warpfold_kernel::{Array, Val};
use warpfold_plan::Input;

/// The distance between rows in a tile, which keeps both its rows and its columns in different banks.
const PITCH: u32 = WARP + 1;

/// What a kernel keeps while it lowers rows in this way.
pub(crate) struct Turning<'k> {
    turns: Turns,
    /// For each type, as many tiles as any one loop needs.
    tiles: Vec<Array<'k>>,
    lane: Val<'k>,
    /// Where the warp's tile starts.
    origin: Val<'k>,
    /// How many of the warp's lanes have a row, as a `u32`.
    rows: Val<'k>,
}

/// The pieces of one array that pass through a tile.
struct Piece<'k> {
    memory: Array<'k>,
    tile: Array<'k>,
    /// Where the lane's walk starts, and which way it goes.
    start: Val<'k>,
    step: i64,
}

impl Turns {
    /// Runs the warp's rows, the `first` of which exists.
    pub fn run<'k>(&self, job: &Job<'_, 'k>, first: Val<'k>, warps: u32) {
        let (k, nest, thread) = (job.k, job.nest, job.k.special(Special::Thread, U32));
        let tiles =
            self.tiles(job.step).into_iter().map(|ty| k.shared(ty, Length::Fixed(warps * WARP * PITCH))).collect();
        let (lane, origin, rows) =
            (thread % WARP, thread / WARP * (WARP * PITCH), (job.size - first).min(WARP).cast(U32));
        let turning = Rc::new(Turning { turns: self.clone(), tiles, lane, origin, rows });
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
        let walks = &self.turns.loops[&index];
        let mut free = self.tiles.clone();
        let mut piece = |walk: &Walk| {
            let ty = job.step.types.element(walk.array);
            let tile = free.remove(free.iter().position(|tile| tile.element() == ty).expect("there are enough"));
            let term = |sum, &(value, factor): &(Value, i128)| sum + job.get(value) * factor as i64;
            let last = walk.first.terms().iter().fold(job.k.constant(walk.first.offset() as i64), term);
            let position = job.row_major(&job.get_all(&walk.shape), &[job.get_all(&walk.outer), vec![last]].concat());
            let (memory, start) = job.locate(walk.array, position);
            Piece { memory, tile, start, step: walk.step }
        };
        let pieces: Vec<_> = walks.iter().map(|walk| (walk, piece(walk))).collect();
        let (read, written): (Vec<_>, Vec<_>) = pieces.iter().partition(|(walk, _)| matches!(walk.way, Way::Read(_)));
        self.chunks(job, job.get(count), |chunk, len| {
            self.read(job, &read, chunk, len);
            job.k.for_unrolled(0, len, 1, self.turns.unroll, |offset| {
                let (at, own) = (chunk + offset.cast(I64), self.origin + self.lane * PITCH + offset);
                job.bind(&[index], &[at]);
                for (walk, piece) in &pieces {
                    match walk.way {
                        Way::Read(load) => _ = job.turned.borrow_mut().insert(load, piece.tile.load(own)),
                        Way::Write => {
                            let binding =
                                Binding::Workspace { array: piece.tile, start: own.cast(I64), stride: at.like(0) };
                            job.bindings.borrow_mut().insert(walk.array, binding);
                        }
                    }
                }
                body();
            });
            job.k.barrier(Scope::Warp);
            written.iter().for_each(|(_, piece)| self.write(piece, chunk, len));
        });
        job.turned.borrow_mut().clear();
    }

    /// `visit` gets each chunk's first step, and its length as a `u32`.
    fn chunks(&self, job: &Job<'_, 'k>, count: Val<'k>, visit: impl FnOnce(Val<'k>, Val<'k>)) {
        job.k.for_unrolled(0, count, WARP, 1, |chunk| {
            visit(chunk, (count - chunk).min(WARP).cast(U32));
            job.k.barrier(Scope::Warp);
        });
    }

    /// Where this lane's share of the chunk lies in the row of the lane `row`.
    fn position(&self, piece: &Piece<'k>, row: Val<'k>, chunk: Val<'k>) -> Val<'k> {
        row.builder().broadcast(&[piece.start], row)[0] + (chunk + self.lane.cast(I64)) * piece.step
    }

    /// A load may stand under any condition, so only the ends of its array bound what is read for it.
    fn read(&self, job: &Job<'_, 'k>, pieces: &[&(&Walk, Piece<'k>)], chunk: Val<'k>, len: Val<'k>) {
        let (k, batch) = (job.k, WARP / (pieces.len() as u32).next_power_of_two().min(8));
        let limit = |walk: &Walk| {
            let Some(Input::Array(buffer)) = job.step.input(walk.array) else { unreachable!("it is an input") };
            self.lane.lt(len).select(job.scalar(job.host.length(buffer)).cast(U64), 0)
        };
        let limits: Vec<_> = pieces.iter().map(|(walk, _)| limit(walk)).collect();
        k.for_unrolled(0, self.lane.like(WARP), batch, 1, |first| {
            // All the loads of a batch are in flight together.
            let mut loaded = Vec::new();
            for (row, ((_, piece), &limit)) in
                (0..batch).flat_map(|row| pieces.iter().zip(&limits).map(move |piece| (row, piece)))
            {
                let (position, blank) = (self.position(piece, first + row, chunk), k.zeros(&[piece.tile.element()]));
                let value = k.update_if(position.cast(U64).lt(limit), &blank, || vec![piece.memory.load(position)]);
                loaded.push((piece.tile, row, value[0]));
            }
            let own = self.origin + first * PITCH + self.lane;
            loaded.into_iter().for_each(|(tile, row, value)| tile.store(own + row * PITCH, value));
        });
        for (_, piece) in pieces.iter().filter(|_| self.turns.ahead > 0) {
            piece
                .memory
                .prefetch(piece.start + (chunk + self.turns.ahead / piece.memory.element().size()) * piece.step);
        }
        k.barrier(Scope::Warp);
    }

    fn write(&self, piece: &Piece<'k>, chunk: Val<'k>, len: Val<'k>) {
        let k = chunk.builder();
        k.for_unrolled(0, self.rows, 1, 8, |row| {
            let position = self.position(piece, row, chunk);
            k.when(self.lane.lt(len), || {
                piece.memory.store(position, piece.tile.load(self.origin + row * PITCH + self.lane))
            });
        });
    }

    /// Stacks an array that the lanes have made in their workspaces.
    fn copy_out(&self, job: &Job<'_, 'k>, stack: &Stack) {
        let ty = job.step.types.element(stack.array);
        let tile = *self.tiles.iter().find(|tile| tile.element() == ty).expect("there is one");
        let piece = Piece { memory: job.output(stack.result), tile, start: job.get(stack.start), step: 1 };
        let is_made = job.is_made(stack);
        self.chunks(job, job.get(stack.len), |chunk, len| {
            job.k.for_unrolled(0, len, 1, 8, |offset| {
                let read = || vec![job.read(stack.array, chunk + offset.cast(I64))];
                let value = job.k.update_if(is_made, &job.zeros(&[stack.array]), read)[0];
                tile.store(self.origin + self.lane * PITCH + offset, value);
            });
            job.k.barrier(Scope::Warp);
            self.write(&piece, chunk, len);
        });
    }
}
