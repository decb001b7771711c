//! Shares out a reduction whose length each element of a map decides for itself.
//!
//! A first kernel finishes every element that is not long, and counts the parts of those that are. Only if there are
//! any does the host go on: one kernel gives each part a slot, another folds the parts, and a third finishes their
//! elements. The slots fall in any order, but an element's parts depend only on its length, so its grouping does too.

use crate::stride::{Stride, strides};
use crate::{Element, Job, Nested, PartialArrays, PartialBuffers};
use std::ops::Range;
use warpfold_ir::ScalarType::I64;
use warpfold_ir::{BinaryOp, MAX_ELEMENTS};
use warpfold_kernel::Val;
use warpfold_plan::{Buffer, Host, HostVal, Step, Unsupported};

/// Enough for one element to fill any device.
const MAX_PARTS: i64 = 8192;

pub struct Ragged<'h> {
    pub nested: Nested<'h>,
    /// The most items of an element that is not long, and of a part unless there would be too many.
    short: i64,
    /// How many slots have been claimed.
    claimed: Buffer,
    /// For each slot: its element, which of that one's parts it is, and its total.
    owners: Buffer,
    ranks: Buffer,
    totals: PartialBuffers,
}

/// An element that a lane has entered.
pub struct Group<'k> {
    pub element: Element<'k>,
    /// Zero if a failed check forbids its items.
    pub len: Val<'k>,
    /// Zero unless it is long.
    pub parts: Val<'k>,
}

impl<'h> Ragged<'h> {
    /// `short` gives the most items that one worker takes.
    pub fn of(step: &'h Step<'h>, host: &'h Host, short: impl FnOnce(&Nested) -> usize) -> Option<Self> {
        let is_known = |nested: &Nested| step.input(nested.inner.extents[0]).is_some_and(|len| len.is_on_host());
        let nested = Nested::of(step).filter(|nested| !is_known(nested))?;
        let [claimed, owners, ranks] = [I64; 3].map(|element| host.declare(element));
        let totals = PartialBuffers::of(nested.fold(), step, host);
        Some(Self { nested, short: short(&nested) as i64, claimed, owners, ranks, totals })
    }

    /// Whether lanes read memory better along one element's items than across neighbouring elements.
    pub fn lies_along(&self, step: &Step) -> bool {
        let across = strides(&step.nest.body.ops, step.nest.index[step.nest.index.len() - 1]);
        let along = strides(&self.nested.inner.body.ops, self.nested.place);
        along.iter().any(|(load, &along)| along == Stride::Near && across[load] == Stride::Far)
    }

    /// Runs `first`, and then `rest` with the number of slots, if any element is long.
    pub fn schedule(
        &self,
        host: &'h Host,
        first: impl FnOnce() -> Result<(), Unsupported>,
        rest: impl FnOnce(HostVal<'h>) -> Result<(), Unsupported>,
    ) -> Result<(), Unsupported> {
        host.allocate_zeros(self.claimed, 1);
        first()?;
        let slots = host.read(self.claimed, 0);
        let with_slots = || {
            host.allocate_zeros(self.claimed, 1);
            [self.owners, self.ranks].into_iter().for_each(|buffer| host.allocate(buffer, slots));
            self.totals.allocate(host, slots);
            rest(slots)
        };
        host.branch(slots.le(0), || Ok(()), with_slots)
    }

    pub fn enter<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>) -> Group<'k> {
        let element = job.element(number);
        let is_live = self.nested.enter(job, &element);
        let len = is_live.select(job.get(self.nested.inner.extents[0]).max(0).min(MAX_ELEMENTS), 0);
        let parts =
            job.k.update_if(len.gt(self.short), &[len.like(0)], || vec![len.div_ceil(self.short).min(MAX_PARTS)]);
        Group { element, len, parts: parts[0] }
    }

    /// Gives the first of so many new slots.
    pub fn claim<'k>(&self, job: &Job<'h, 'k>, parts: Val<'k>) -> Val<'k> {
        job.buffer(self.claimed).atomic_combine(BinaryOp::Add, 0, parts)
    }

    /// Gives the element with this `number` its slot that lies `rank` after its `first`.
    pub fn assign<'k>(&self, job: &Job<'h, 'k>, number: Val<'k>, first: Val<'k>, rank: Val<'k>) {
        job.buffer(self.owners).store(first + rank, number);
        job.buffer(self.ranks).store(first + rank, rank);
    }

    /// Enters the element of a slot, and gives the places of its part.
    pub fn enter_part<'k>(&self, job: &Job<'h, 'k>, slot: Val<'k>) -> Range<Val<'k>> {
        let Group { len, parts, .. } = self.enter(job, job.buffer(self.owners).load(slot));
        let span = len.div_ceil(parts.max(1) * 32) * 32;
        let start = (job.buffer(self.ranks).load(slot) * span).min(len);
        start..(start + span).min(len)
    }

    /// If a slot is its element's first, enters that and shows it to `finish`.
    pub fn at_first_slot<'k>(&self, job: &Job<'h, 'k>, slot: Val<'k>, finish: impl FnOnce(&Group<'k>)) {
        let is_first = job.buffer(self.ranks).load(slot).eq(0);
        job.k.when(is_first, || finish(&self.enter(job, job.buffer(self.owners).load(slot))));
    }

    pub fn totals<'k>(&self, job: &Job<'h, 'k>) -> PartialArrays<'k> {
        self.nested.operator(job).global(&self.totals)
    }
}
