//! Cuts the reductions of a product into parts, where it has too few tiles to keep the machine busy.
//!
//! The parts' totals go to memory, and a second kernel folds them in order. A loop is never cut.

use super::{Kind, Product};
use crate::{Element, Job};
use warpfold_kernel::Val;
use warpfold_plan::{Buffer, Host, HostVal};

pub struct Parts<'p, 'h> {
    product: &'p Product<'h>,
    pub count: HostVal<'h>,
    /// The length of each. The last takes what is left over too.
    span: HostVal<'h>,
    totals: Vec<Buffer>,
}

impl<'p, 'h> Parts<'p, 'h> {
    /// About as many as are `wanted`, each of whole runs of `unit` pairs.
    pub fn new(product: &'p Product<'h>, host: &'h Host, wanted: HostVal<'h>, unit: usize) -> Self {
        let units = (product.len / unit as i64).max(1);
        let wanted = if let Kind::Loop(_) = product.inner.kind { host.constant(1i64) } else { wanted.max(1) };
        let each = units.div_ceil(wanted);
        let totals = product.total_types().into_iter().map(|ty| host.declare(ty)).collect();
        Self { product, count: units.div_ceil(each), span: each * unit as i64, totals }
    }

    pub fn allocate(&self, host: &'h Host) {
        let len = self.count.le(1).select(0, self.count * host.value(self.product.step.size));
        self.totals.iter().for_each(|&buffer| host.allocate(buffer, len));
    }

    /// The first place of a part, and the one after its last.
    pub fn places<'k>(&self, job: &Job<'h, 'k>, part: Val<'k>) -> [Val<'k>; 2] {
        let (span, is_last) = (job.scalar(self.span), (part + 1).eq(job.scalar(self.count)));
        [part * span, is_last.select(job.scalar(self.product.len), part * span + span)]
    }

    /// Whether the elements are finished by the second kernel.
    pub fn are_several<'k>(&self, job: &Job<'h, 'k>) -> Val<'k> {
        if let Kind::Loop(_) = self.product.inner.kind { job.k.constant(false) } else { job.scalar(self.count).gt(1) }
    }

    pub fn keep<'k>(&self, job: &Job<'h, 'k>, part: Val<'k>, index: Vec<Val<'k>>, total: &[Val<'k>]) {
        let place = part * job.size + job.element_at(index).position;
        self.totals.iter().zip(total).for_each(|(&buffer, &value)| job.buffer(buffer).store(place, value));
    }

    /// Finishes an element from what was kept of it.
    pub fn fold<'k>(&self, job: &Job<'h, 'k>, element: Element<'k>) {
        let Kind::Reduction(fold) = self.product.inner.kind else { return };
        self.product.assume(job);
        let kept = |part: Val<'k>| -> Vec<_> {
            self.totals.iter().map(|&buffer| job.buffer(buffer).load(part * job.size + element.position)).collect()
        };
        let total = job.k.variables(&kept(job.size.like(0)));
        job.k.for_unrolled(1, job.scalar(self.count), 1, 8, |part| {
            total.set(&job.combine(&fold.combiner, &total.get(), &kept(part)));
        });
        self.product.finish(job, vec![(element.index, total.get())]);
    }
}
