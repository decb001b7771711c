//! Finds accesses to one block that CUDA would be free to run at the same time, or the other way round.

use crate::driver::{Access, EVENTS, Event, STREAMS};
use crate::{Error, queue::Clock};

/// The latest command of each stream that accessed a block in each way.
#[derive(Default)]
pub(super) struct History {
    reads: Clock,
    reports: Clock,
    writes: Clock,
}

/// The commands that each stream, event and the host are sure to come after. A stream of `None` is the host.
#[derive(Default)]
pub(super) struct Order {
    streams: [Clock; STREAMS],
    events: [[Clock; EVENTS]; STREAMS],
    host: Clock,
}

impl Order {
    fn clock(&mut self, stream: Option<usize>) -> &mut Clock {
        stream.map_or(&mut self.host, |stream| &mut self.streams[stream])
    }

    /// Starts the next command of `stream`.
    pub fn start(&mut self, stream: usize) {
        self.streams[stream].join(&self.host);
        self.streams[stream][stream] += 1;
    }

    pub fn record(&mut self, event: Event) {
        self.events[event.stream][event.slot] = self.streams[event.stream];
    }

    pub fn follow(&mut self, stream: Option<usize>, event: Event) {
        let recorded = self.events[event.stream][event.slot];
        self.clock(stream).join(&recorded);
    }

    pub fn wait_for(&mut self, stream: usize) {
        self.host.join(&self.streams[stream]);
    }

    pub fn access(&mut self, stream: Option<usize>, history: &mut History, access: Access) -> Result<(), Error> {
        let (now, History { reads, reports, writes }) = (*self.clock(stream), history);
        let (own, conflicts) = match access {
            Access::Read => (reads, [*reports, *writes, *writes]),
            Access::Report => (reports, [*reads, *writes, *writes]),
            Access::Write | Access::Create => {
                let conflicts = [*reads, *reports, *writes];
                (writes, conflicts)
            }
        };
        if conflicts.iter().any(|earlier| earlier.lead(&now) > 0) {
            let who = stream.map_or("the host".into(), |stream| format!("stream {stream}"));
            return Err(Error::Simulator(format!("{who} does not wait for an earlier use of a block ({access:?})")));
        }
        stream.into_iter().for_each(|stream| own[stream] = now[stream]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_event_that_was_recorded_after_an_access_orders_it() {
        use Access::{Read, Report, Write};
        let event = Event { stream: 0, slot: 0 };
        let pairs = [(Read, Read), (Report, Report), (Write, Read), (Read, Write), (Report, Read), (Write, Write)];
        for (number, (first, second)) in pairs.into_iter().enumerate() {
            for (later, is_in_time) in [(Some(1), false), (Some(1), true), (None, false), (None, true)] {
                let (mut order, mut history) = (Order::default(), History::default());
                order.record(event);
                order.start(0);
                order.access(Some(0), &mut history, first).unwrap();
                if is_in_time {
                    order.record(event);
                }
                order.follow(later, event);
                assert_eq!(order.access(later, &mut history, second).is_ok(), is_in_time || number < 2);
            }
        }
    }
}
