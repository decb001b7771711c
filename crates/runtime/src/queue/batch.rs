//! Holds back the commands of a loop, and submits a run that has been seen before as one CUDA graph.
//!
//! The host still works out every command, so counters, swapping buffers, changing shapes and branches need no
//! thought: a recording is found by its sequence of kernels alone, and the driver updates whatever else differs.

use crate::Error;
use crate::driver::{Action, Command, Driver, Module, Recording, Streams};
use std::sync::Arc;

/// The runs that one stream remembers.
const REMEMBERED: usize = 8;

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

struct Run {
    kinds: Vec<Kind>,
    recording: Option<Box<dyn Recording>>,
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
            runs.push(Run { kinds: commands.iter().map(Kind::of).collect(), recording: None });
            return Ok(false);
        };
        runs[position..].rotate_left(1);
        let recording = &mut runs.last_mut().expect("it was found").recording;
        if recording.is_none() {
            *recording = streams.capture(stream, commands)?;
        }
        let replayed = recording.as_mut().map_or(Ok(false), |recording| recording.replay(commands))?;
        recording.take_if(|_| !replayed);
        Ok(replayed)
    }
}
