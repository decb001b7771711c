//! The reduction beside a scan or a filter. Threads fold its items as they first read them, and the tiles' totals meet
//! in a tree of their own, after the block has stored its results, so it holds nothing up.

use super::look_back::{LookBack, Tree};
use crate::Thread;
use warpfold_ir::kernel::{Length, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Accumulator, Job, Operator, PartialArrays};

pub(super) struct Side<'j, 'h, 'k> {
    job: &'j Job<'h, 'k>,
    thread: Thread<'k>,
    operator: Operator<'j, 'h, 'k>,
    tree: &'j Tree,
    warps: u32,
    of_thread: Accumulator<'j, 'h, 'k>,
    of_warps: PartialArrays<'k>,
}

impl<'j, 'h, 'k> Side<'j, 'h, 'k> {
    pub fn new(job: &'j Job<'h, 'k>, thread: Thread<'k>, tree: &'j Tree, warps: u32) -> Self {
        let operator = job.side_operator().expect("there is a tree for it");
        let (of_thread, of_warps) = (operator.accumulator(operator.empty()), operator.shared(Length::Fixed(warps)));
        Self { job, thread, operator, tree, warps, of_thread, of_warps }
    }

    /// Takes in the element whose body was lowered last.
    pub fn add_item(&self) {
        self.of_thread.add_item();
    }

    /// For the whole warp, after its last item. A barrier of the block must follow.
    pub fn fold_warp(&self) {
        let of_warp = self.operator.fold_lanes(self.thread.lane, WARP, self.of_thread.get());
        self.job.k.when(self.thread.lane.eq(0), || self.of_warps.store(self.thread.warp, &of_warp));
    }

    /// For the whole block.
    pub fn finish(&self, tile: Val<'k>) {
        let Self { job, thread, operator, warps, .. } = self;
        let total = operator.make_if(thread.warp.eq(0), || {
            let of_warp = operator.make_if(thread.lane.lt(*warps), || self.of_warps.load(thread.lane));
            operator.fold_lanes(thread.lane, warps.next_power_of_two(), of_warp)
        });
        LookBack::with(job, operator.clone(), *thread, self.tree, tile).reduce(*warps, &total);
    }
}
