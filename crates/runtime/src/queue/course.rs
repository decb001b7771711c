//! What the queue remembers of one call or transfer.

use crate::profile::{Activity, Note};

#[derive(Default)]
pub(crate) struct Course {
    /// Whether a command may be wanted by others than the next.
    pub(super) forks: bool,
    /// Which way it goes, if it is a transfer.
    pub transfer: Option<Activity>,
    /// What the launch that is being submitted is for, if anyone wants to know.
    pub note: Option<Box<Note>>,
    pub(super) has_begun: bool,
    /// A loop, or a call that is held back as one, keeps to the stream that its first command took.
    pub(super) is_looping: bool,
    pub(super) stream: Option<usize>,
    /// The steps that loops have taken since the last batch, if commands are being held back.
    pub(super) steps: Option<u64>,
    /// The steps that loops have taken since the outermost began.
    pub taken: u64,
    /// Whether the current step has a launch that would lose more by waiting for later steps than a batch saves.
    pub has_long_launch: bool,
    /// How many the queue has been given.
    pub commands: usize,
}

impl Course {
    pub fn call(forks: bool) -> Self {
        Self { forks, ..Self::default() }
    }

    pub fn transfer(way: Activity) -> Self {
        Self { transfer: Some(way), ..Self::default() }
    }

    /// Treats all that follows as the step of a loop that is already under way.
    pub fn hold_back(&mut self) {
        (self.is_looping, self.steps) = (true, Some(0));
    }

    /// False if a loop is under way already.
    pub fn enter_loop(&mut self) -> bool {
        !std::mem::replace(&mut self.is_looping, true)
    }
}
