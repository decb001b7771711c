//! What is known of the order of the streams' work, and so which stream a command should join. It calls no driver.
//!
//! A command stays behind what it depends on, where order costs nothing, unless other work there would hold it up for
//! long. Events are recorded only where they are wanted, so a command may have to wait for more than it depends on.

use super::clock::Clock;
use crate::driver::{EVENTS, Event, STREAMS};
use std::collections::VecDeque;

/// The ticks that a command would sooner wait than pay for events.
pub(super) const PATIENCE: u64 = 24;

/// No kernel runs here, so a transfer can always start.
const SPARE: usize = STREAMS - 1;

#[derive(Default)]
struct Stream {
    /// What has finished once its last command has.
    end: Clock,
    /// The latest events, oldest first, with what has finished once they have happened.
    marks: VecDeque<(Event, Clock)>,
    last_turn: u64,
}

#[derive(Default)]
pub(super) struct Timeline {
    streams: [Stream; STREAMS],
    /// What the host knows to have finished.
    pub done: Clock,
    turns: u64,
}

impl Timeline {
    pub fn end(&self, stream: usize) -> &Clock {
        &self.streams[stream].end
    }

    pub fn end_of_all(&self) -> Clock {
        let mut all = Clock::default();
        (0..STREAMS).for_each(|stream| all[stream] = self.end(stream)[stream]);
        all
    }

    pub fn is_busy(&self, stream: usize) -> bool {
        self.end(stream)[stream] > self.done[stream]
    }

    /// The first event at or after a tick of `stream`.
    pub fn event_after(&self, stream: usize, tick: u64) -> Option<&(Event, Clock)> {
        let marks = &self.streams[stream].marks;
        marks.get(marks.partition_point(|mark| mark.1[stream] < tick))
    }

    /// Takes an event for the present end of `stream`.
    pub fn mark(&mut self, stream: usize) -> (Event, Clock) {
        let Stream { end, marks, .. } = &mut self.streams[stream];
        let event = Event { stream, slot: marks.back().map_or(0, |last| (last.0.slot + 1) % EVENTS) };
        if marks.len() == EVENTS {
            marks.pop_front();
        }
        marks.push_back((event, *end));
        (event, *end)
    }

    /// What is sure to have finished when a command that is added to `stream` starts.
    pub fn known_to(&self, stream: usize) -> Clock {
        let mut known = self.done;
        known.join(self.end(stream));
        known
    }

    /// A stream for a command that depends on `needs`, and whether it starts there about as soon as it could anywhere.
    pub fn choose(&self, needs: &Clock, is_transfer: bool) -> (usize, bool) {
        let mut start = self.done;
        for stream in 0..STREAMS {
            if needs[stream] > self.done[stream] {
                start.join(self.event_after(stream, needs[stream]).map_or(self.end(stream), |mark| &mark.1));
            }
        }
        let rank = |stream: usize| {
            let overdue = self.end(stream).lead(&start).saturating_sub(PATIENCE);
            (overdue, needs[stream] <= self.done[stream], !self.streams[stream].last_turn)
        };
        let best = (0..SPARE).min_by_key(|&stream| rank(stream)).expect("there are streams");
        match rank(best).0 {
            0 => (best, true),
            _ if is_transfer => (SPARE, true),
            _ => (best, false),
        }
    }

    pub fn follow(&mut self, stream: usize, event: &Clock) {
        self.streams[stream].end.join(event);
    }

    /// Adds a command that takes `ticks`, and gives the tick at which it ends.
    pub fn advance(&mut self, stream: usize, ticks: u64) -> u64 {
        self.turns += 1;
        let Stream { end, last_turn, .. } = &mut self.streams[stream];
        (end[stream], *last_turn) = (end[stream] + ticks, self.turns);
        end[stream]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: u64 = 1000;

    /// Places a command that depends on the ends of `earlier` ones, and gives its own stream and end.
    fn add(timeline: &mut Timeline, earlier: &[(usize, u64)], ticks: u64) -> (usize, u64) {
        let mut needs = Clock::default();
        earlier.iter().for_each(|&(stream, tick)| needs[stream] = tick);
        let stream = timeline.choose(&needs, false).0;
        (stream, timeline.advance(stream, ticks))
    }

    #[test]
    fn a_chain_and_short_independent_commands_keep_to_one_stream() {
        let mut timeline = Timeline::default();
        let (first, second) = (add(&mut timeline, &[], 2), add(&mut timeline, &[], 2));
        let last = (0..50).fold(second, |before, _| add(&mut timeline, &[before], LONG));
        assert_eq!([second.0, last.0], [first.0; 2]);
    }

    #[test]
    fn branches_part_only_where_an_event_lets_them() {
        for is_marked in [false, true] {
            let mut timeline = Timeline::default();
            let root = add(&mut timeline, &[], LONG);
            if is_marked {
                timeline.mark(root.0);
            }
            let [left, right] = [(); 2].map(|()| add(&mut timeline, &[root], LONG));
            assert_eq!((left.0 == root.0, right.0 != root.0), (true, is_marked));
        }
    }

    #[test]
    fn a_transfer_starts_although_kernels_fill_the_reservoir() {
        let mut timeline = Timeline::default();
        let streams: Vec<_> = (0..2 * SPARE).map(|_| add(&mut timeline, &[], LONG).0).collect();
        assert!((0..SPARE).all(|stream| streams.iter().filter(|&&used| used == stream).count() == 2));
        assert_eq!(timeline.choose(&Clock::default(), true), (SPARE, true));
    }

    #[test]
    fn an_event_that_was_recorded_again_no_longer_stands_for_its_old_tick() {
        let mut timeline = Timeline::default();
        let marks: Vec<_> = (0..=EVENTS).map(|_| (timeline.advance(0, 1), timeline.mark(0))).collect();
        assert_eq!(marks[0].1.0, marks[EVENTS].1.0);
        assert_eq!(timeline.event_after(0, marks[0].0), Some(&marks[1].1));
    }
}
