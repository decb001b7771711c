//! The collectives that ranks make, and how a failure on one reaches all.
//!
//! Every collective starts with a *meeting*: each rank tells all the others which step it has come to, and whether it
//! has failed. A rank that fails goes straight to a meeting, which pairs with whichever the others come to next. So all
//! learn of it at the same meeting, give the same error, and are still in step afterwards. Data moves only once a
//! meeting has found all well, and nothing between the two can fail.

use crate::Error;
use mpi::request::scope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use mpi::{Count, datatype::PartitionMut};
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpfold_stream::{Failure, Peers};

/// The most bytes in one message. MPI counts in an `int`.
const LONGEST_MESSAGE: usize = 1 << 30;

/// The most characters of a failure's message that are passed on.
const LONGEST_REPORT: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Gather,
    Exchange,
    EndOfCall,
    /// The rank will come to no other meeting.
    Leave,
}

/// What each [`Step`] is, for a rank that finds another there.
const DOINGS: [&str; 4] = ["is gathering data", "is exchanging rows", "has ended a call", "has finished"];

/// What a rank brings to a meeting.
#[derive(Clone, Copy)]
struct Note {
    step: u64,
    /// The rank whose failure it reports.
    blamed: Option<usize>,
    /// Of its data, or of that failure's message.
    bytes: usize,
}

pub(super) struct Link {
    ranks: SimpleCommunicator,
    /// How many calls of [`Link::together`] are under way.
    depth: Cell<usize>,
    /// What all ranks know to have gone wrong in the outermost of them.
    failure: RefCell<Option<Error>>,
    /// Whether some rank has left, which makes the failure final.
    is_broken: Cell<bool>,
}

impl Link {
    pub fn new(ranks: SimpleCommunicator) -> Self {
        Self { ranks, depth: Cell::new(0), failure: RefCell::new(None), is_broken: Cell::new(false) }
    }

    /// Runs `work`, which every rank does. It succeeds on all, or gives all the same error.
    pub fn together<T>(&self, work: impl FnOnce() -> Result<T, Box<dyn std::error::Error>>) -> Result<T, Error> {
        self.depth.update(|depth| depth + 1);
        let outcome = self.conclude(Step::EndOfCall, work);
        self.depth.update(|depth| depth - 1);
        if self.depth.get() == 0 && !self.is_broken.get() {
            self.failure.take();
        }
        outcome
    }

    /// Like [`Link::together`], for all that a rank will ever do.
    pub fn until_leaving<T>(&self, work: impl FnOnce() -> Result<T, Box<dyn std::error::Error>>) -> Result<T, Error> {
        self.conclude(Step::Leave, work)
    }

    fn conclude<T>(
        &self,
        step: Step,
        work: impl FnOnce() -> Result<T, Box<dyn std::error::Error>>,
    ) -> Result<T, Error> {
        // The panic is not hidden, since it becomes an error.
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(format!("panicked: {}", text.unwrap_or("with no message")).into())
        });
        self.meet(step, outcome.as_ref().map(|_| 0).map_err(|error| &**error))?;
        Ok(outcome.expect("a meeting that hears of a failure fails"))
    }

    /// Gives the number of bytes that each rank brings.
    fn meet(&self, step: Step, own: Result<usize, &(dyn std::error::Error + 'static)>) -> Result<Vec<usize>, Error> {
        if let Some(known) = &*self.failure.borrow() {
            return Err(known.clone());
        }
        let (blamed, message) = match own.err().map(|error| (error, error.downcast_ref())) {
            None => (None, String::new()),
            Some((_, Some(Error::MpiRank { rank, message }))) => (Some(*rank), message.clone()),
            Some((error, _)) => (Some(self.rank()), error.to_string().chars().take(LONGEST_REPORT).collect()),
        };
        let notes = self.swap_notes(Note { step: step as u64, blamed, bytes: own.unwrap_or(message.len()) });
        let Some(error) = self.reported(&notes, message).or_else(|| out_of_step(&notes)) else {
            return Ok(notes.iter().map(|note| note.bytes).collect());
        };
        self.is_broken.set(notes.iter().any(|note| note.step == Step::Leave as u64));
        Err(self.failure.borrow_mut().insert(error).clone())
    }

    fn swap_notes(&self, Note { step, blamed, bytes }: Note) -> Vec<Note> {
        let mut words = vec![[0; 3]; self.count()];
        let own = [step, blamed.map_or(0, |rank| rank as u64 + 1), bytes as u64];
        self.ranks.all_gather_into(&own[..], words.as_flattened_mut());
        let note = |[step, blamed, bytes]: [u64; 3]| Note {
            step,
            blamed: (blamed as usize).checked_sub(1),
            bytes: bytes as usize,
        };
        words.into_iter().map(note).collect()
    }

    /// The failure of the lowest rank that has one.
    fn reported(&self, notes: &[Note], own: String) -> Option<Error> {
        let (reporter, rank) = notes.iter().enumerate().find_map(|(reporter, note)| Some((reporter, note.blamed?)))?;
        let mut message = own.into_bytes();
        message.resize(notes[reporter].bytes, 0);
        self.ranks.process_at_rank(reporter as i32).broadcast_into(&mut message[..]);
        Some(Error::MpiRank { rank, message: String::from_utf8_lossy(&message).into() })
    }

    /// Sends each rank its bytes, and takes from each as many as `lengths` says.
    fn pass<'a>(&self, to: impl Iterator<Item = &'a [u8]>, lengths: &[usize]) -> Vec<Vec<u8>> {
        let mut from: Vec<_> = lengths.iter().map(|&len| vec![0u8; len]).collect();
        let to: Vec<&[u8]> = to.collect();
        scope(|scope| {
            let mut requests = Vec::new();
            for (rank, (from, to)) in (0..).zip(from.iter_mut().zip(to)) {
                let other = self.ranks.process_at_rank(rank);
                // Messages between two ranks arrive in the order in which they were sent.
                requests
                    .extend(from.chunks_mut(LONGEST_MESSAGE).map(|piece| other.immediate_receive_into(scope, piece)));
                requests.extend(to.chunks(LONGEST_MESSAGE).map(|piece| other.immediate_send(scope, piece)));
            }
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
        from
    }

    fn log(&self, step: Step, sent: usize, received: &[Vec<u8>]) {
        let others = received.iter().enumerate().filter(|(rank, _)| *rank != self.rank());
        let received: usize = others.map(|(_, bytes)| bytes.len()).sum();
        tracing::debug!(target: "warpfold::mpi", rank = self.rank(), sent, received, "{step:?}");
    }
}

fn out_of_step(notes: &[Note]) -> Option<Error> {
    let rank = notes.iter().position(|note| note.step != notes[0].step)?;
    let [own, first] = [rank, 0].map(|rank| DOINGS[notes[rank].step as usize]);
    let advice = "all ranks must make the same calls, with the same arguments but for the large ones";
    Some(Error::MpiRank { rank, message: format!("it {own} while rank 0 {first}; {advice}") })
}

impl Peers for Link {
    fn rank(&self) -> usize {
        self.ranks.rank() as usize
    }

    fn count(&self) -> usize {
        self.ranks.size() as usize
    }

    fn all_gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>, Failure> {
        let lengths = self.meet(Step::Gather, Ok(own.len()))?;
        let parts = match lengths.iter().sum() {
            0 => vec![Vec::new(); self.count()],
            total @ ..=LONGEST_MESSAGE => {
                let counts: Vec<_> = lengths.iter().map(|&len| len as Count).collect();
                let starts: Vec<_> =
                    counts.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len))).collect();
                let mut all = vec![0u8; total];
                self.ranks.all_gather_varcount_into(own, &mut PartitionMut::new(&mut all[..], counts, &starts[..]));
                starts.iter().zip(lengths).map(|(&start, len)| all[start as usize..][..len].to_vec()).collect()
            }
            _ => self.pass(lengths.iter().map(|_| own), &lengths),
        };
        self.log(Step::Gather, own.len(), &parts);
        Ok(parts)
    }

    fn exchange(&self, to: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Failure> {
        assert_eq!(to.len(), self.count(), "there is a message for each rank");
        self.meet(Step::Exchange, Ok(0))?;
        let (sent, mut lengths) = (Vec::from_iter(to.iter().map(Vec::len)), vec![0; self.count()]);
        self.ranks.all_to_all_into(&sent[..], &mut lengths[..]);
        let from = self.pass(to.iter().map(Vec::as_slice), &lengths);
        self.log(Step::Exchange, sent.iter().sum::<usize>() - sent[self.rank()], &from);
        Ok(from)
    }
}
