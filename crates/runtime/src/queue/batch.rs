//! Holds back the commands of a loop or of a short call, and submits a run that has been seen before as one CUDA graph.
//!
//! The host still works out every command, so counters, swapping buffers, changing shapes and branches need no
//! thought: a recording is found by its sequence of kernels alone, and the driver updates whatever else differs.

use crate::Error;
use crate::driver::{Action, Block, Command, Driver, Module, Operand, Recording, Streams};
use std::sync::{Arc, Weak};

/// The runs that one stream remembers.
const REMEMBERED: usize = 16;

/// The most times that a run goes one command at a time before it is recorded again.
const LONGEST_REST: u32 = 1023;

/// What a recording cannot change of a command.
enum Kind {
    Launch(Arc<dyn Module>),
    Zero,
    Copy,
}

impl Kind {
    fn of(command: &Command) -> Self {
        match &command.action {
            Action::Launch { module, .. } => Self::Launch(module.clone()),
            Action::Zero { .. } => Self::Zero,
            Action::Copy { .. } => Self::Copy,
        }
    }

    fn fits(&self, command: &Command) -> bool {
        match (self, &command.action) {
            (Self::Launch(known), Action::Launch { module, .. }) => Arc::ptr_eq(known, module),
            (Self::Zero, Action::Zero { .. }) | (Self::Copy, Action::Copy { .. }) => true,
            _ => false,
        }
    }
}

/// The blocks that `commands` fill or copy. A driver looks those up, whereas a kernel's parameters are only numbers.
fn moved_blocks(commands: &[Command]) -> Vec<Weak<Block>> {
    let moves = commands.iter().filter(|command| !matches!(command.action, Action::Launch { .. }));
    let block =
        |operand: &Operand| if let Operand::Memory(block, _) = operand { Some(Arc::downgrade(block)) } else { None };
    moves.flat_map(|command| &command.operands).filter_map(block).collect()
}

/// A recording, which is of no use once a block that it was made with, or last used with, has been freed.
struct Recorded {
    recording: Box<dyn Recording>,
    first: Vec<Weak<Block>>,
    latest: Vec<Weak<Block>>,
}

impl Recorded {
    fn replay(&mut self, commands: &[Command]) -> Result<bool, Error> {
        let held: Option<Vec<_>> = self.first.iter().chain(&self.latest).map(Weak::upgrade).collect();
        self.latest = moved_blocks(commands);
        if held.is_some() { self.recording.replay(commands) } else { Ok(false) }
    }
}

struct Run {
    // This comes first, so that it is dropped while its kernels are still loaded.
    recorded: Option<Recorded>,
    kinds: Vec<Kind>,
    /// A recording that was of no use is made again only after a rest, which doubles each time.
    resting: u32,
    next_rest: u32,
}

#[derive(Default)]
pub(super) struct Batch {
    pub commands: Vec<Command>,
    /// The one that was seen longest ago comes first.
    runs: Vec<Run>,
    /// How many runs went as graphs.
    pub replays: u64,
}

impl Batch {
    pub fn flush(&mut self, driver: &dyn Driver, streams: &dyn Streams, stream: usize) -> Result<(), Error> {
        let outcome = match self.replay(streams, stream) {
            Ok(false) => self.commands.iter().try_for_each(|command| driver.submit(stream, command)),
            other => other.map(|_| self.replays += 1),
        };
        self.commands.clear();
        outcome
    }

    pub fn forget(&mut self) {
        self.runs.clear();
    }

    fn replay(&mut self, streams: &dyn Streams, stream: usize) -> Result<bool, Error> {
        let Self { commands, runs, .. } = self;
        if commands.len() == 1 {
            return Ok(false);
        }
        let is_same = |run: &Run| {
            run.kinds.len() == commands.len() && run.kinds.iter().zip(&*commands).all(|(kind, new)| kind.fits(new))
        };
        let Some(position) = runs.iter().rposition(is_same) else {
            runs.drain(..runs.len().saturating_sub(REMEMBERED - 1));
            runs.push(Run { recorded: None, resting: 0, next_rest: 0, kinds: commands.iter().map(Kind::of).collect() });
            return Ok(false);
        };
        runs[position..].rotate_left(1);
        let Run { recorded, resting, next_rest, .. } = runs.last_mut().expect("it was found");
        if *resting > 0 {
            *resting -= 1;
            return Ok(false);
        }
        if recorded.is_none() {
            let new = |recording| Recorded { recording, first: moved_blocks(commands), latest: Vec::new() };
            *recorded = streams.capture(stream, commands).map(new);
        }
        let replayed = recorded.as_mut().map_or(Ok(false), |recorded| recorded.replay(commands))?;
        if !replayed {
            (*recorded, *resting, *next_rest) = (None, *next_rest, (2 * *next_rest + 1).min(LONGEST_REST));
        }
        Ok(replayed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::{Access, Place, simulator::Simulator};

    #[test]
    fn a_run_whose_blocks_never_last_is_seldom_recorded() {
        let (driver, mut batch) = (Simulator::new(0, None, &Default::default()).unwrap(), Batch::default());
        for _ in 0..200 {
            let operands = vec![Operand::Memory(driver.allocate(8, Place::Device).unwrap().unwrap(), Access::Write)];
            batch
                .commands
                .extend([(); 2].map(|()| Command { action: Action::Zero { bytes: 8 }, operands: operands.clone() }));
            batch.flush(&driver, &driver, 0).unwrap();
        }
        assert_eq!(batch.replays, 8);
    }

    #[test]
    fn a_recording_is_made_anew_once_a_block_that_it_names_is_freed() {
        for (freed, expected) in [(0, 3), (1, 4), (2, 3)] {
            let (driver, mut batch) = (Simulator::new(0, None, &Default::default()).unwrap(), Batch::default());
            let mut blocks = Vec::from([(); 4].map(|()| driver.allocate(8, Place::Device).unwrap().unwrap()));
            let mut fill = |block: &Arc<Block>| {
                let operands = vec![Operand::Memory(block.clone(), Access::Write)];
                let zero = || Command { action: Action::Zero { bytes: 8 }, operands: operands.clone() };
                batch.commands.extend([zero(), zero()]);
                batch.flush(&driver, &driver, 0).unwrap();
                batch.replays
            };
            assert_eq!([0, 0, 1, 2].map(|position| fill(&blocks[position])), [0, 1, 2, 3]);
            blocks.remove(freed);
            assert_eq!([(); 2].map(|()| fill(&blocks[2])), [expected, expected + 1]);
        }
    }
}
