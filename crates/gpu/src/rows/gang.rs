//! The threads that share a row: a power of two of a warp's lanes, or all the warps of a block.
//!
//! They take a row a *round* at a time. In each, a warp takes a contiguous span, and its lanes take turns within that.

use crate::Thread;
use warpfold_ir::kernel::{Length, Scope, WARP};
use warpfold_kernel::{Operand, Val};
use warpfold_lower::{Operator, Partial};

/// All are `u32`s.
#[derive(Clone, Copy)]
pub(super) struct Gang<'k> {
    /// How many lanes it has in each of its warps, and which of those this is.
    pub lanes: Val<'k>,
    pub lane: Val<'k>,
    pub warps: Val<'k>,
    pub warp: Val<'k>,
    thread: Thread<'k>,
}

impl<'k> Gang<'k> {
    /// The one that `thread` is in.
    pub fn new(thread: Thread<'k>, lanes: Val<'k>, warps: Val<'k>) -> Self {
        Self { lanes, lane: thread.id & (lanes - 1), warps, warp: warps.gt(1).select(thread.warp, 0), thread }
    }

    pub fn leads(self) -> Val<'k> {
        self.lane.eq(0) & self.warp.eq(0)
    }

    /// Where in a round this thread's part with this number lies, if each thread has `count` of them.
    pub fn place(self, number: usize, count: impl Operand<'k>) -> Val<'k> {
        self.warp * WARP * count + self.lane + self.lanes * number
    }

    pub fn meet(self) {
        let k = self.lane.builder();
        k.branch(self.warps.gt(1), || k.barrier(Scope::Block), || k.barrier(Scope::Warp));
    }

    /// What the gang's lane with this number has, in this thread's warp.
    pub fn of_lane(self, lane: Val<'k>, values: &[Val<'k>]) -> Vec<Val<'k>> {
        self.lane.builder().shuffle_from(values, self.thread.lane - self.lane + lane)
    }

    /// Gives all threads the total of a round, from that of each of their `parts`.
    pub fn total(self, operator: &Operator<'_, '_, 'k>, parts: Vec<Partial<'k>>) -> Partial<'k> {
        let parts = if operator.commutes() { vec![operator.total(parts)] } else { parts };
        let of_first = |part| {
            let total = operator.fold_lanes(self.lane, self.lanes, part);
            total.moved(|values| self.of_lane(self.lane.like(0), values))
        };
        let of_warp = operator.total(parts.into_iter().map(of_first));
        operator.update_if(self.warps.gt(1), &of_warp, || {
            let total = operator.fold_lanes(self.thread.lane, self.warps, self.of_warps(operator, &of_warp));
            total.moved(|values| self.lane.builder().broadcast(values, 0))
        })
    }

    /// Gives what comes before each of this thread's `parts`, from `start` on, and what comes after the round.
    pub fn prefixes(
        self,
        operator: &Operator<'_, '_, 'k>,
        start: &Partial<'k>,
        parts: Vec<Partial<'k>>,
    ) -> (Vec<Partial<'k>>, Partial<'k>) {
        let (k, mut of_warp) = (self.lane.builder(), operator.empty());
        let within_warp = |part| {
            let through = operator.scan_lanes(self.lane, WARP, part);
            let earlier = operator.only_if(self.lane.ge(1), &through.moved(|values| k.shuffle_from_lower(values, 1)));
            let before = operator.combine(&of_warp, &earlier);
            of_warp = operator.combine(&of_warp, &through.moved(|values| self.of_lane(self.lanes - 1, values)));
            before
        };
        let within_warp: Vec<_> = parts.into_iter().map(within_warp).collect();
        let (earlier, total) = (operator.accumulator(operator.empty()), operator.accumulator(of_warp.clone()));
        k.when(self.warps.gt(1), || {
            let through = operator.scan_lanes(self.thread.lane, WARP, self.of_warps(operator, &of_warp));
            let of = |warp: Val<'k>| through.moved(|values| k.broadcast(values, warp));
            earlier.set(&operator.only_if(self.warp.ge(1), &of(self.warp.max(1) - 1)));
            total.set(&of(self.warps - 1));
        });
        let earlier = operator.combine(start, &earlier.get());
        let prefixes = within_warp.iter().map(|before| operator.combine(&earlier, before)).collect();
        (prefixes, operator.combine(start, &total.get()))
    }

    /// For a whole block: gives each lane the total of the warp with its number. Before it does so again, they must
    /// meet.
    fn of_warps(self, operator: &Operator<'_, '_, 'k>, of_warp: &Partial<'k>) -> Partial<'k> {
        let (k, lane, totals) = (self.lane.builder(), self.thread.lane, operator.shared(Length::Fixed(WARP)));
        k.when(lane.eq(0), || totals.store(self.warp, of_warp));
        k.barrier(Scope::Block);
        operator.make_if(lane.lt(self.warps), || totals.load(lane))
    }
}
