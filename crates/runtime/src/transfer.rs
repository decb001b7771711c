//! Moves data between the host and a device, through pinned memory, a chunk at a time.
//!
//! The host's threads fill or empty the pieces of a chunk, in order, while the device copies other chunks. An upload waits
//! for no kernel, and returns once the caller's data has been read. A download waits only for the commands that wrote
//! its array.

use crate::driver::{Access, Action, Operand};
use crate::memory::{Kind, Memory};
use crate::profile::{Activity, Note};
use crate::{Error, device::Device, queue::Course};
use rayon::prelude::*;
use std::{collections::VecDeque, iter, ops::Range, sync::Arc};
use warpfold_ir::ScalarType;

/// The pieces of a whole chunk.
const PIECES: usize = 16;
/// So many pieces are left to the caller's thread: others would gain little, and may all be busy.
const FEW_PIECES: usize = 4;
/// The chunks that a download asks for before it needs them.
const AHEAD: usize = 2;

/// Roughly the microseconds that `bytes` take over the bus.
fn ticks(bytes: usize) -> u64 {
    2 + (bytes >> 15) as u64
}

/// A part of an array that is on its way to the host.
pub(crate) enum Fetch<'m> {
    InPlace(&'m Memory, usize),
    Staged(Memory),
}

impl Fetch<'_> {
    pub fn finish(self, into: &mut [u8]) -> Result<(), Error> {
        self.wait()?;
        self.read(0, into)
    }

    fn source(&self) -> (&Memory, usize) {
        match self {
            Self::InPlace(memory, offset) => (memory, *offset),
            Self::Staged(memory) => (memory, 0),
        }
    }

    fn wait(&self) -> Result<(), Error> {
        self.source().0.wait()
    }

    fn read(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        let (memory, start) = self.source();
        memory.device.driver.read(memory.bound(), start + offset, into)
    }
}

/// Has the host's threads `work` on the numbered pieces of each chunk, and `close` the chunk after its last.
///
/// One thread at a time advances `chunks`. If each had a chunk of its own, they would all queue for the driver.
fn share_pieces<Chunk: Send + Sync, Piece: Send>(
    count: usize,
    chunks: impl Iterator<Item = Result<(Chunk, Vec<Piece>), Error>> + Send,
    work: impl Fn(&Chunk, usize, Piece) -> Result<(), Error> + Sync,
    close: impl Fn(Chunk) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let mut pieces = chunks.flat_map(|opened| match opened {
        Ok((chunk, pieces)) => {
            iter::repeat_n(Arc::new(chunk), pieces.len()).zip(pieces.into_iter().enumerate()).map(Ok).collect()
        }
        Err(error) => vec![Err(error)],
    });
    let run = |taken: Result<(Arc<Chunk>, _), Error>| {
        let (chunk, (number, piece)) = taken?;
        work(&chunk, number, piece)?;
        Arc::into_inner(chunk).map_or(Ok(()), &close)
    };
    if count <= FEW_PIECES { pieces.try_for_each(run) } else { pieces.par_bridge().try_for_each(run) }
}

impl Memory {
    pub fn upload(device: &Arc<Device>, element: ScalarType, bytes: &[u8]) -> Result<Self, Error> {
        let memory = Self::new(device, element, bytes.len() / element.size(), Kind::Unwritten)?;
        let bytes = &bytes[..memory.bytes()];
        let Some(streams) = device.driver.streams() else {
            let (note, write) =
                (|| Note::of(Activity::Upload, bytes.len()), || device.driver.write(memory.bound(), 0, bytes));
            return device.profiler.time(&*device.driver, 0, note, write).map(|()| memory);
        };
        device.with_queue(|queue| queue.poll())?;
        let (most, piece) = (streams.chunk_bytes(), streams.chunk_bytes() / PIECES);
        let chunks = bytes.chunks(most).enumerate().map(|(number, chunk)| {
            let stage = Self::new(device, ScalarType::U8, chunk.len(), Kind::Pinned)?;
            device.with_queue(|queue| queue.claim(&stage))?;
            Ok(((stage, number * most), chunk.chunks(piece).collect()))
        });
        let fill = |(stage, _): &(Self, _), number, part| device.driver.write(stage.bound(), number * piece, part);
        share_pieces(bytes.len().div_ceil(piece), chunks, fill, |(stage, to)| {
            let operands = [Operand::Memory(&memory, Access::Write), Operand::Memory(&stage, Access::Read)];
            let copy = Action::Copy { to, from: 0, bytes: stage.len };
            device.submit(&mut Course::transfer(Activity::Upload), copy, &operands, ticks(stage.len))
        })?;
        Ok(memory)
    }

    /// A copy of some bytes of each array, end to end.
    pub fn join(device: &Arc<Device>, element: ScalarType, parts: &[(&Self, Range<usize>)]) -> Result<Self, Error> {
        let len = parts.iter().map(|part| part.1.len()).sum::<usize>() / element.size();
        let (joined, mut course, mut to) = (Self::new(device, element, len, Kind::Unwritten)?, Course::default(), 0);
        for (source, part) in parts.iter().filter(|part| !part.1.is_empty()) {
            assert!(part.end <= source.bytes(), "a part lies inside its array");
            let operands = [Operand::Memory(&joined, Access::Write), Operand::Memory(*source, Access::Read)];
            let copy = Action::Copy { to, from: part.start, bytes: part.len() };
            device.submit(&mut course, copy, &operands, 2 + (part.len() >> 20) as u64)?;
            to += part.len();
        }
        Ok(joined)
    }

    /// Starts to bring `bytes` from `offset` on to the host.
    pub fn fetch(&self, offset: usize, bytes: usize) -> Result<Fetch<'_>, Error> {
        assert!(offset + bytes <= self.bytes(), "a read lies inside its array");
        if self.is_on_host() {
            return Ok(Fetch::InPlace(self, offset));
        }
        let stage = Self::new(&self.device, ScalarType::U8, bytes, Kind::Pinned)?;
        let operands = [Operand::Memory(&stage, Access::Write), Operand::Memory(self, Access::Read)];
        self.device.submit(
            &mut Course::transfer(Activity::Download),
            Action::Copy { to: 0, from: offset, bytes },
            &operands,
            ticks(bytes),
        )?;
        Ok(Fetch::Staged(stage))
    }

    /// Copies the bytes from `offset` on to `into`.
    pub fn download(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        let Device { driver, profiler, .. } = &*self.device;
        let Some(most) = driver.streams().map(|streams| streams.chunk_bytes()) else {
            let bytes = into.len();
            let read = || self.fetch(offset, bytes)?.finish(into);
            return profiler.time(&**driver, 0, || Note::of(Activity::Download, bytes), read);
        };
        // Otherwise the copies would wait in a stream that other transfers may need.
        self.wait()?;
        let (piece, count) = (most / PIECES, into.len().div_ceil(most / PIECES));
        let (mut wanted, mut under_way) = (into.chunks_mut(most).enumerate(), VecDeque::new());
        let chunks = iter::from_fn(|| {
            let next = wanted.by_ref().take(1 + AHEAD - under_way.len());
            under_way.extend(next.map(|(number, chunk)| (self.fetch(offset + number * most, chunk.len()), chunk)));
            under_way.pop_front()
        });
        let arrived = chunks.map(|(fetch, chunk)| {
            fetch.and_then(|fetch| fetch.wait().map(|()| (fetch, chunk.chunks_mut(piece).collect())))
        });
        share_pieces(count, arrived, |fetch, number, part| fetch.read(number * piece, part), |_| Ok(()))
    }
}
