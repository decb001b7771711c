//! Chooses which block starts and which thread runs next: at random, unfairly, but so that every thread runs in the end.
//!
//! A thread is known by its position among the resident ones. One that pauses is rarely run while another has work,
//! so that a lock's holder is not lost in the crowd that waits for it.

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, RngCore, SeedableRng};
use std::collections::VecDeque;
use std::ops::Range;
use warpfold_ir::kernel::WARP;

/// The most blocks that run at once.
pub(super) const MOST_RESIDENT: usize = 8;

/// The most threads that run at once: more would only miss the host's caches.
const MOST_THREADS: usize = 4096;

/// Deadlock is declared when memory stays the same for this many turns of each paused thread, and a fixed number more.
/// That leaves room for a wait that gives up after so many tries.
const PATIENCE_EACH: usize = 64;
const PATIENCE: usize = 1 << 16;

pub(super) enum Turn {
    /// The thread runs until it waits, or has made this many accesses.
    Run {
        thread: usize,
        accesses: u32,
    },
    /// This thread is one of those that spin for ever.
    Deadlock {
        thread: usize,
    },
    Finished,
}

pub(super) struct Scheduler {
    random: SmallRng,
    block_size: usize,
    seats: usize,
    unstarted: Vec<u32>,
    ready: Vec<usize>,
    paused: VecDeque<usize>,
    /// The warp or block that is held back for now, and those of its threads that could run.
    victims: Range<usize>,
    starved: Vec<usize>,
    /// The turns until the victims and the two habits below change.
    phase: usize,
    slice_mask: u32,
    /// Whether paused threads get some turns while others have work. If they always did, deadlock might never show.
    rouses: bool,
    /// The turns that only paused threads could take since the last progress.
    idle: usize,
}

impl Scheduler {
    pub fn new(grid: u32, block_size: usize, seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut unstarted: Vec<_> = (0..grid).collect();
        unstarted.shuffle(&mut random);
        let seats = random.random_range(1..=(MOST_THREADS / block_size).clamp(1, MOST_RESIDENT)).min(unstarted.len());
        let (ready, paused, starved) = Default::default();
        Self {
            random,
            block_size,
            seats,
            unstarted,
            ready,
            paused,
            victims: 0..0,
            starved,
            phase: 0,
            slice_mask: 0,
            rouses: false,
            idle: 0,
        }
    }

    /// How many blocks are resident at once.
    pub fn seats(&self) -> usize {
        self.seats
    }

    pub fn next_block(&mut self) -> Option<u32> {
        self.unstarted.pop()
    }

    pub fn resume(&mut self, threads: Range<usize>) {
        self.ready.extend(threads);
    }

    pub fn pause(&mut self, thread: usize) {
        self.paused.push_back(thread);
    }

    /// Notes that memory changed or a thread ended.
    #[inline]
    pub fn progress(&mut self) {
        self.idle = 0;
    }

    pub fn next(&mut self) -> Turn {
        loop {
            if self.phase == 0 || (self.ready.is_empty() && !self.starved.is_empty()) {
                self.start_phase();
            }
            self.phase -= 1;
            // One draw serves three choices: the low half picks the thread, and the high half has the other two.
            let draw = self.random.next_u64();
            let (accesses, rouse) = (1 + ((draw >> 32) as u32 & self.slice_mask), self.rouses && draw >> 58 == 0);
            if (rouse || self.ready.is_empty())
                && let Some(thread) = self.paused.pop_front()
            {
                self.idle += usize::from(self.ready.is_empty());
                if self.idle > PATIENCE + PATIENCE_EACH * self.paused.len() {
                    return Turn::Deadlock { thread };
                }
                return Turn::Run { thread, accesses };
            }
            if self.ready.is_empty() {
                return Turn::Finished;
            }
            let thread = self.ready.swap_remove(((u64::from(draw as u32) * self.ready.len() as u64) >> 32) as usize);
            if !self.victims.contains(&thread) {
                return Turn::Run { thread, accesses };
            }
            self.starved.push(thread);
        }
    }

    fn start_phase(&mut self) {
        self.ready.append(&mut self.starved);
        let threads = (self.seats * self.block_size).max(1);
        let group = [0, 0, WARP as usize, self.block_size][self.random.random_range(0..4)];
        let first = self.random.random_range(0..threads) / group.max(1) * group;
        self.victims = first..first + group;
        self.phase = threads << self.random.random_range(0..6);
        self.rouses = self.random.random();
        self.slice_mask = [0, 1, 3, 15, 63, 255][self.random.random_range(0..6)];
    }
}
