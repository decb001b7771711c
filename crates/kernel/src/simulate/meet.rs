//! Barriers, shuffles, ballots and the end of the kernel: the places where all threads of a warp or a block must meet.
//!
//! A block meets in two stages: first the lanes of each warp, then the warps, each through its last lane to arrive.
//! As exiting is a meeting too, a thread that goes its own way is always noticed, and none is left waiting for ever.

use super::code::Site;
use super::launch::Launch;
use super::slots::Slot;
use super::{Report, ReportKind};
use std::ops::Range;

use warpfold_ir::kernel::{Scope, Source, WARP};

const LANES: usize = WARP as usize;

fn ballot_of(flags: [bool; LANES]) -> u64 {
    flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(flag))
}

/// The lanes of a warp, or the warps of a block, that have stopped at one instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Meeting {
    first: usize,
    arrived: usize,
}

impl Meeting {
    /// Counts `thread` in, and gives the first to arrive.
    #[inline]
    fn join(&mut self, thread: usize) -> usize {
        if self.arrived == 0 {
            self.first = thread;
        }
        self.arrived += 1;
        self.first
    }
}

impl Launch<'_, '_> {
    pub fn barrier(&mut self, thread: usize, site: Site, scope: Scope) -> Result<(), Report> {
        self.threads[thread].site = Some(site);
        let met = match scope {
            Scope::Warp => self.meet_warp(thread)?,
            Scope::Block | Scope::Grid => self.meet_block(thread)?,
        };
        if let Some(threads) = met {
            self.history.barrier(scope, &mut self.views[threads.clone()]);
            self.scheduler.resume(threads);
        }
        Ok(())
    }

    pub fn shuffle(
        &mut self,
        thread: usize,
        site: Site,
        source: Source,
        value: Slot,
        result: Slot,
    ) -> Result<(), Report> {
        self.threads[thread].site = Some(site);
        let Some(lanes) = self.meet_warp(thread)? else { return Ok(()) };
        let values = self.gather(&lanes, value);
        let sources: [Option<usize>; LANES] = match source {
            Source::Lower(distance) => std::array::from_fn(|lane| lane.checked_sub(distance as usize)),
            Source::Higher(distance) => std::array::from_fn(|lane| lane.checked_add(distance as usize)),
            Source::Own(reg) => {
                self.gather(&lanes, self.program.slots.reg(reg)).map(|lane| Some(lane as usize % LANES))
            }
            Source::Lane(reg) => {
                let named = self.gather(&lanes, self.program.slots.reg(reg));
                if let Some(other) = named.iter().position(|&lane| lane != named[0]) {
                    let message = format!("one shuffle names both lane {} and lane {}", named[0], named[other]);
                    let parties = [self.party(lanes.start), self.party(lanes.start + other)];
                    return Err(Report::new(ReportKind::Divergence, message, parties));
                }
                [usize::try_from(named[0]).ok(); LANES]
            }
        };
        self.hand_out(lanes, result, |lane| values[sources[lane].filter(|&from| from < LANES).unwrap_or(lane)]);
        Ok(())
    }

    pub fn ballot(&mut self, thread: usize, site: Site, flag: Slot, result: Slot) -> Result<(), Report> {
        self.threads[thread].site = Some(site);
        let Some(lanes) = self.meet_warp(thread)? else { return Ok(()) };
        let bits = ballot_of(self.gather(&lanes, flag).map(|flag| flag != 0));
        self.hand_out(lanes, result, |_| bits);
        Ok(())
    }

    pub fn peers(&mut self, thread: usize, site: Site, value: Slot, result: Slot) -> Result<(), Report> {
        self.threads[thread].site = Some(site);
        let Some(lanes) = self.meet_warp(thread)? else { return Ok(()) };
        let bytes = self.gather(&lanes, value).map(|value| value as u8);
        self.hand_out(lanes, result, |lane| ballot_of(bytes.map(|byte| byte == bytes[lane])));
        Ok(())
    }

    fn gather(&self, lanes: &Range<usize>, slot: Slot) -> [u64; LANES] {
        std::array::from_fn(|lane| self.values[self.frame(lanes.start + lane).at(slot)])
    }

    /// Gives each lane of a warp that has met its `result`, and lets it go on.
    fn hand_out(&mut self, lanes: Range<usize>, result: Slot, value: impl Fn(usize) -> u64) {
        for lane in 0..LANES {
            let at = self.frame(lanes.start + lane).at(result);
            self.values[at] = value(lane);
        }
        self.scheduler.resume(lanes);
    }

    pub fn exit(&mut self, thread: usize) -> Result<(), Report> {
        self.threads[thread].site = None;
        self.scheduler.progress();
        if self.meet_block(thread)?.is_some() {
            self.start_block(self.views[thread].seat());
        }
        Ok(())
    }

    /// The threads of the warp, if this is the last of them to arrive.
    #[inline]
    fn meet_warp(&mut self, thread: usize) -> Result<Option<Range<usize>>, Report> {
        let warp = thread / LANES;
        let first = self.warps[warp].join(thread);
        self.agree(first, thread, "warp")?;
        if self.warps[warp].arrived < LANES {
            return Ok(None);
        }
        self.warps[warp] = Meeting::default();
        Ok(Some(warp * LANES..(warp + 1) * LANES))
    }

    /// The threads of the block, if this is the last of them to arrive.
    #[inline]
    fn meet_block(&mut self, thread: usize) -> Result<Option<Range<usize>>, Report> {
        if self.meet_warp(thread)?.is_none() {
            return Ok(None);
        }
        let seat = self.views[thread].seat();
        let first = self.seats[seat].meeting.join(thread);
        self.agree(first, thread, "block")?;
        if self.seats[seat].meeting.arrived * LANES < self.block_size {
            return Ok(None);
        }
        self.seats[seat].meeting = Meeting::default();
        Ok(Some(self.threads_of(seat)))
    }

    #[inline]
    fn agree(&self, first: usize, thread: usize, group: &str) -> Result<(), Report> {
        if self.threads[first].pc == self.threads[thread].pc {
            return Ok(());
        }
        let message = format!("the threads of a {group} must meet at one statement, but diverge");
        Err(Report::new(ReportKind::Divergence, message, [self.party(first), self.party(thread)]))
    }
}
