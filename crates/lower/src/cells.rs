//! Cuts a nest's indices into equal boxes, numbered in row-major order. Those at the far ends may stick out.

use crate::{Job, extents};
use warpfold_kernel::Val;
use warpfold_plan::{Host, HostVal, Step};

/// The positive length of a box on one axis.
#[derive(Clone, Copy)]
pub enum Side<'h> {
    Fixed(usize),
    Chosen(HostVal<'h>),
}

impl<'h> Side<'h> {
    pub fn on_host(self, host: &'h Host) -> HostVal<'h> {
        match self {
            Self::Fixed(len) => host.constant(len as i64),
            Self::Chosen(len) => len,
        }
    }

    pub fn in_kernel<'k>(self, job: &Job<'_, 'k>) -> Val<'k> {
        match self {
            Self::Fixed(len) => job.k.constant(len as i64),
            Self::Chosen(len) => job.scalar(len),
        }
    }
}

pub struct Cells<'h> {
    pub sides: Vec<Side<'h>>,
    /// How many there are: none if the step is skipped.
    pub count: HostVal<'h>,
    counts: Vec<HostVal<'h>>,
}

impl<'h> Cells<'h> {
    pub fn new(step: &Step, host: &'h Host, sides: Vec<Side<'h>>) -> Self {
        Self::covering(step, host, extents(step, host), sides)
    }

    /// Those of a space that is no smaller than the nest's.
    pub fn covering(step: &Step, host: &'h Host, extents: Vec<HostVal<'h>>, sides: Vec<Side<'h>>) -> Self {
        let count = |(extent, side): (HostVal<'h>, &Side<'h>)| match side {
            Side::Fixed(1) => extent,
            _ => extent.div_ceil(side.on_host(host)),
        };
        let counts: Vec<_> = extents.into_iter().zip(&sides).map(count).collect();
        let count = host.value(step.size).min(1) * host.product(counts.iter().copied());
        Self { sides, count, counts }
    }

    /// The first index of the box with this number.
    pub fn origin<'k>(&self, job: &Job<'_, 'k>, number: Val<'k>) -> Vec<Val<'k>> {
        let mut cell = vec![number; self.counts.len()];
        for axis in (1..cell.len()).rev() {
            (cell[axis - 1], cell[axis]) = job.divisor(self.counts[axis]).div_rem(cell[axis]);
        }
        cell.into_iter().zip(&self.sides).map(|(cell, side)| cell * side.in_kernel(job)).collect()
    }

    /// How much of the box at `origin` lies within the nest, on `axis`.
    pub fn len<'k>(&self, job: &Job<'_, 'k>, origin: &[Val<'k>], axis: usize) -> Val<'k> {
        (job.get(job.nest.extents[axis]) - origin[axis]).min(self.sides[axis].in_kernel(job))
    }
}
