//! Points in the work of all streams, and the points at which a block was used.

use crate::driver::{Access, STREAMS};
use std::ops::{Index, IndexMut};

/// For each stream, how far along it is: in *ticks*, the estimated microseconds of all the commands up to there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Clock([u64; STREAMS]);

impl Clock {
    /// Moves on to whichever is later, in each stream.
    pub fn join(&mut self, other: &Self) {
        for stream in 0..STREAMS {
            self.0[stream] = self.0[stream].max(other.0[stream]);
        }
    }

    /// The most ticks by which this is ahead of `other` in any stream.
    pub fn lead(&self, other: &Self) -> u64 {
        let mut lead = 0;
        for stream in 0..STREAMS {
            lead = lead.max(self.0[stream].saturating_sub(other.0[stream]));
        }
        lead
    }
}

impl Index<usize> for Clock {
    type Output = u64;

    fn index(&self, stream: usize) -> &u64 {
        &self.0[stream]
    }
}

impl IndexMut<usize> for Clock {
    fn index_mut(&mut self, stream: usize) -> &mut u64 {
        &mut self.0[stream]
    }
}

/// When a block was last used. It outlasts the array in the block, since the next one must wait for the last reader.
#[derive(Default)]
pub(crate) struct Uses {
    /// Whether the array that is now in it has been used at all.
    pub is_filled: bool,
    written: Clock,
    /// `written`, and the reports since.
    changed: Clock,
    any: Clock,
}

impl Uses {
    /// What must have finished before `access`.
    pub fn before(&self, access: Access) -> &Clock {
        match access {
            Access::Report => &self.written,
            Access::Read => &self.changed,
            Access::Write | Access::Create => &self.any,
        }
    }

    pub fn note(&mut self, access: Access, stream: usize, tick: u64) {
        self.any[stream] = tick;
        match access {
            Access::Read => {}
            Access::Report => self.changed[stream] = tick,
            Access::Write | Access::Create => {
                // A write comes after every earlier use, and so stands for them all.
                self.any = Clock::default();
                self.any[stream] = tick;
                (self.is_filled, self.written, self.changed) = (true, self.any, self.any);
            }
        }
    }
}
