//! Gives each command a stream, and orders it after the commands that it depends on, whichever call they came from.
//!
//! Dependencies are found from the blocks that commands use. An array gets its block only with its first command, when
//! the pool can pick one whose earlier users that command follows anyway, so reuse ties no branches together.

mod batch;
mod clock;
mod course;
mod guest;
mod timeline;

pub(crate) use clock::{Clock, Uses};
pub(crate) use course::Course;

use crate::Error;
use crate::driver::{Access, Action, Block, Command, Driver, Event, Operand, STREAMS, Streams};
use crate::{memory::Memory, profile::Profiler};
use batch::Batch;
use parking_lot::{Mutex, MutexGuard};
use timeline::{PATIENCE, Timeline};

/// A loop's commands are submitted when it has this many, after a number of steps that buffers often cycle in.
const BATCH: usize = 48;
const CYCLE: u64 = 12;
const LARGEST_BATCH: usize = 512;

#[derive(Default)]
pub(crate) struct State {
    timeline: Timeline,
    batches: [Batch; STREAMS],
    /// Where the streams were when the latest course began. Anything up to there may be wanted on its own.
    exposed: Clock,
    /// Why commands that were held back never ran. Any thread may be relying on them, so nothing more is done.
    lost: Option<Error>,
}

/// The streams of a device, held by one thread.
pub(crate) struct Queue<'a> {
    state: MutexGuard<'a, State>,
    driver: &'a dyn Driver,
    streams: &'a dyn Streams,
    profiler: &'a Profiler,
}

impl<'a> Queue<'a> {
    pub fn lock(state: &'a Mutex<State>, driver: &'a dyn Driver, profiler: &'a Profiler) -> Option<Self> {
        driver.streams().map(|streams| Self { state: state.lock(), driver, streams, profiler })
    }

    /// Fails if commands have been lost.
    pub fn check(&self) -> Result<(), Error> {
        self.state.lost.clone().map_or(Ok(()), Err)
    }

    /// Adds a command that should take about `ticks` microseconds.
    pub fn submit(
        &mut self,
        course: &mut Course,
        action: Action,
        operands: &[Operand<&Memory>],
        ticks: u64,
    ) -> Result<(), Error> {
        let (stream, operands) = self.place(course, operands, ticks)?;
        self.push(course, stream, Command { action, operands }, ticks)?;
        // Whoever wants this copy's pinned memory can then wait for it alone, while later copies keep the bus busy.
        if course.transfer.is_some() && ticks > PATIENCE { self.mark(stream).map(drop) } else { Ok(()) }
    }

    /// Picks a stream for work on `operands`, makes that follow all that they depend on, and gives them their blocks.
    fn place(
        &mut self,
        course: &mut Course,
        operands: &[Operand<&Memory>],
        ticks: u64,
    ) -> Result<(usize, Vec<Operand>), Error> {
        if !std::mem::replace(&mut course.has_begun, true) {
            self.state.exposed = self.state.timeline.end_of_all();
        }
        let mut needs = Clock::default();
        for operand in operands {
            if let Operand::Memory(memory, access) = operand
                && let Some(block) = memory.block()
            {
                let uses = block.uses.lock();
                needs.join(uses.before(if uses.is_filled { *access } else { Access::Create }));
            }
        }
        let stream = course.stream.map_or_else(|| self.choose(&needs, course.transfer.is_some()), Ok)?;
        self.order(stream, &needs)?;
        if course.stream.is_none() && (ticks > PATIENCE || course.is_looping) {
            self.set_apart(stream, course.forks)?;
        }
        let operands =
            operands.iter().map(|operand| self.prepare(course, stream, operand)).collect::<Result<_, _>>()?;
        course.stream = course.is_looping.then_some(stream);
        Ok((stream, operands))
    }

    fn choose(&mut self, needs: &Clock, is_transfer: bool) -> Result<usize, Error> {
        if let (stream, true) = self.state.timeline.choose(needs, is_transfer) {
            return Ok(stream);
        }
        self.poll()?;
        Ok(self.state.timeline.choose(needs, is_transfer).0)
    }

    /// Gives an array its block and its zeros, if this is its first use.
    fn prepare(&mut self, course: &mut Course, stream: usize, operand: &Operand<&Memory>) -> Result<Operand, Error> {
        let (memory, access) = match *operand {
            Operand::Scalar(value) => return Ok(Operand::Scalar(value)),
            Operand::Counters => return Ok(Operand::Counters),
            Operand::Memory(memory, access) => (memory, access),
        };
        let block = match memory.block() {
            Some(block) if block.uses.lock().is_filled => return Ok(Operand::Memory(block.clone(), access)),
            Some(block) => block,
            None => self.bind(memory, self.state.timeline.known_to(stream))?,
        };
        let earlier = *block.uses.lock().before(Access::Create);
        self.order(stream, &earlier)?;
        let created = Operand::Memory(block.clone(), Access::Create);
        if !memory.starts_zeroed() {
            return Ok(created);
        }
        let zero = Command { action: Action::Zero { bytes: memory.bytes() }, operands: vec![created] };
        self.push(course, stream, zero, memory.ticks_to_move())?;
        Ok(Operand::Memory(block.clone(), access))
    }

    /// Gives `memory` a block: if that can be had, one whose uses all come before `known`.
    fn bind<'m>(&mut self, memory: &'m Memory, known: Clock) -> Result<&'m std::sync::Arc<Block>, Error> {
        let suits = |block: &Block| block.uses.lock().before(Access::Create).lead(&known) == 0;
        // Commands that are held back would keep the blocks that the pool lets go.
        memory.bind(suits, || self.flush_all())
    }

    /// Gives `memory` a block before its first command, which then follows that block's earlier uses.
    pub fn reserve(&mut self, memory: &Memory) -> Result<(), Error> {
        self.bind(memory, self.state.timeline.end_of_all()).map(drop)
    }

    /// Gives `memory` a block that the host may write.
    pub fn claim(&mut self, memory: &Memory) -> Result<(), Error> {
        let block = memory.block().map_or_else(|| self.bind(memory, self.state.timeline.done), Ok)?;
        let earlier = *block.uses.lock().before(Access::Create);
        self.wait(&earlier)?;
        block.uses.lock().is_filled = true;
        Ok(())
    }

    /// Makes `stream` wait for those of `needs` that it does not follow yet.
    fn order(&mut self, stream: usize, needs: &Clock) -> Result<(), Error> {
        for other in 0..STREAMS {
            let timeline = &self.state.timeline;
            if needs[other] > timeline.done[other].max(timeline.end(stream)[other]) {
                let (event, clock) =
                    timeline.event_after(other, needs[other]).copied().map_or_else(|| self.mark(other), Ok)?;
                self.flush(stream)?;
                self.streams.follow(stream, event)?;
                self.state.timeline.follow(stream, &clock);
            }
        }
        Ok(())
    }

    /// Before long work is added to `stream`, lets others wait for what is there without waiting for that too.
    fn set_apart(&mut self, stream: usize, forks: bool) -> Result<(), Error> {
        let State { timeline, exposed, .. } = &*self.state;
        let wanted = if forks { timeline.end(stream)[stream] } else { exposed[stream] };
        if wanted > timeline.done[stream] && timeline.event_after(stream, wanted).is_none() {
            self.mark(stream)?;
        }
        Ok(())
    }

    fn mark(&mut self, stream: usize) -> Result<(Event, Clock), Error> {
        self.flush(stream)?;
        let mark = self.state.timeline.mark(stream);
        self.streams.record(mark.0).map(|()| mark)
    }

    /// Makes work on `operands` the latest of `stream`.
    fn note(&mut self, stream: usize, operands: &[Operand], ticks: u64) {
        let tick = self.state.timeline.advance(stream, ticks);
        for operand in operands {
            if let Operand::Memory(block, access) = operand {
                block.uses.lock().note(*access, stream, tick);
            }
        }
    }

    fn push(&mut self, course: &mut Course, stream: usize, command: Command, ticks: u64) -> Result<(), Error> {
        course.commands += 1;
        self.note(stream, &command.operands, ticks);
        if course.steps.is_some() && !self.profiler.is_timing() {
            self.state.batches[stream].commands.push(command);
            return Ok(());
        }
        self.flush(stream)?;
        self.profiler.submit(self.driver, stream, course, &command)
    }

    fn flush(&mut self, stream: usize) -> Result<(), Error> {
        let State { batches, lost, .. } = &mut *self.state;
        if batches[stream].commands.is_empty() {
            return Ok(());
        }
        batches[stream].flush(self.driver, self.streams, stream).inspect_err(|error| *lost = Some(error.clone()))
    }

    fn flush_all(&mut self) -> Result<(), Error> {
        (0..STREAMS).try_for_each(|stream| self.flush(stream))
    }

    /// Lets go of the blocks of held commands, and of the graphs with their kernels.
    pub fn release(&mut self) -> Result<(), Error> {
        self.flush_all().map(|()| self.state.batches.iter_mut().for_each(Batch::forget))
    }

    /// Ends a step of a loop. The first goes to the device at once, to keep it busy while a batch fills. A long one is
    /// a batch of its own.
    pub fn end_step(&mut self, course: &mut Course) -> Result<(), Error> {
        let Some(stream) = course.stream else { return Ok(()) };
        let (steps, held) = (course.steps.map_or(0, |steps| steps + 1), self.state.batches[stream].commands.len());
        let is_long = std::mem::take(&mut course.has_long_launch);
        course.taken += 1;
        let is_full = is_long || held >= BATCH && steps.is_multiple_of(CYCLE) || held >= LARGEST_BATCH;
        course.steps = Some(if is_full { 0 } else { steps });
        if is_full { self.flush(stream) } else { Ok(()) }
    }

    /// Ends a loop, or a call that was held back as one.
    pub fn stop_holding(&mut self, course: &mut Course) -> Result<(), Error> {
        (course.is_looping, course.steps, course.taken) = (false, None, 0);
        course.stream.take().map_or(Ok(()), |stream| self.flush(stream))
    }

    /// Learns which streams have finished.
    pub fn poll(&mut self) -> Result<(), Error> {
        for stream in 0..STREAMS {
            let State { timeline, batches, .. } = &mut *self.state;
            if timeline.is_busy(stream) && batches[stream].commands.is_empty() && self.streams.is_idle(stream)? {
                timeline.done = timeline.known_to(stream);
            }
        }
        Ok(())
    }

    /// Waits until `needs` have finished. Other threads may submit meanwhile.
    pub fn wait(&mut self, needs: &Clock) -> Result<(), Error> {
        for stream in 0..STREAMS {
            if needs[stream] <= self.state.timeline.done[stream] {
                continue;
            }
            let (streams, mark) = (self.streams, self.state.timeline.event_after(stream, needs[stream]).copied());
            let reached = mark.map_or(*self.state.timeline.end(stream), |mark| mark.1);
            if mark.is_none() {
                self.flush(stream)?;
            }
            MutexGuard::unlocked(&mut self.state, || match mark {
                Some((event, _)) => streams.wait_for_event(event),
                None => streams.wait_for_stream(stream),
            })?;
            self.check()?;
            self.state.timeline.done.join(&reached);
        }
        if self.profiler.is_timing() { self.profiler.collect() } else { Ok(()) }
    }

    pub fn wait_for_all(&mut self) -> Result<(), Error> {
        self.wait(&self.state.timeline.end_of_all())
    }

    /// How many streams have been used, and how many runs of commands went as graphs.
    pub fn statistics(&self) -> (u64, u64) {
        let used = (0..STREAMS).filter(|&stream| self.state.timeline.end(stream)[stream] > 0).count();
        (used as u64, self.state.batches.iter().map(|batch| batch.replays).sum())
    }
}
