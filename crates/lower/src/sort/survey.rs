//! Finds the bits in which a sort's keys differ, so that the host can skip the passes that would move nothing.

use super::records::{DIGIT_BITS, DIGITS, Records};
use crate::Job;
use warpfold_ir::ScalarType::{self, U64};
use warpfold_ir::{BinaryOp, CompareOp};
use warpfold_kernel::{Val, Variables};
use warpfold_plan::{Buffer, Host, HostVal};

/// For each key, a word of the bits that are set in some element, and then one of those that are clear in some.
pub struct Survey<'h> {
    host: &'h Host,
    types: Vec<ScalarType>,
    words: Buffer,
}

/// What one lane has seen so far.
pub struct Seen<'k>(Variables<'k>);

impl<'k> Seen<'k> {
    pub fn add(&self, keys: &[Val<'k>]) {
        let bits = keys.iter().flat_map(|&key| [key, !key]);
        self.0.set(&self.0.get().into_iter().zip(bits).map(|(seen, bits)| seen | bits).collect::<Vec<_>>());
    }
}

impl<'h> Survey<'h> {
    pub fn allocate(host: &'h Host, records: &Records) -> Self {
        let (types, words): (Vec<_>, _) =
            (records.key_types.iter().flat_map(|&ty| [ty; 2]).collect(), host.declare(U64));
        host.allocate_zeros(words, types.len() as i64);
        Self { host, types, words }
    }

    pub fn start<'k>(&self, job: &Job<'_, 'k>) -> Seen<'k> {
        Seen(job.k.variables(&job.k.zeros(&self.types)))
    }

    /// Adds what a warp or a vector of `lanes` has seen. `leads` holds in one of them, or in all alike on a CPU.
    pub fn report<'k>(&self, job: &Job<'_, 'k>, seen: Seen<'k>, lanes: u32, leads: Val<'k>) {
        let merge = |own: Vec<Val<'k>>, step: u32| {
            let higher = job.k.shuffle_from_higher(&own, 1 << step);
            own.into_iter().zip(higher).map(|(own, higher)| own | higher).collect()
        };
        let merged = job.k.broadcast(&(0..lanes.ilog2()).fold(seen.0.get(), merge), 0);
        job.k.when(leads, || {
            for (word, bits) in merged.into_iter().enumerate() {
                job.buffer(self.words).atomic_combine(BinaryOp::Or, word, bits.cast(U64));
            }
        });
    }

    /// Waits for the reports, and tells for each pass whether its digit differs between any two elements.
    pub fn read(&self) -> Vec<HostVal<'h>> {
        let host = self.host;
        let of_key = |word: usize| {
            let differing = host.read(self.words, word as i64) & host.read(self.words, word as i64 + 1);
            (0..self.types[word].bits()).step_by(DIGIT_BITS as usize).map(move |shift| {
                (differing & host.constant(u64::from(DIGITS - 1) << shift)).with(CompareOp::Ne, host.constant(0u64))
            })
        };
        (0..self.types.len()).step_by(2).rev().flat_map(of_key).collect()
    }
}
