//! A team of lanes, a power of two up to a warp, that folds one range of items together.

use std::ops::Range;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::kernel::WARP;
use warpfold_ir::{BinaryOp, UnaryOp};
use warpfold_kernel::Val;
use warpfold_lower::{Operator, Partial, Stream, fetch};
use warpfold_plan::{Host, HostVal};

/// What a lane takes in one step: `packs` of `pack` neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub pack: usize,
    pub packs: usize,
    /// If so, the lanes' packs alternate. If not, each lane's are contiguous, and the team folds at every step.
    pub commutes: bool,
}

impl Pace {
    pub fn items(self) -> usize {
        self.pack * self.packs
    }
}

/// The smallest team that gives no lane more than `each` of `len` items, or else a warp.
pub(crate) fn team_for<'h>(host: &'h Host, len: HostVal<'h>, each: HostVal<'h>) -> HostVal<'h> {
    let lanes = len.div_ceil(each).max(1).min(i64::from(WARP));
    host.constant(1i64).with(BinaryOp::Shl, host.constant(64i64) - host.compute(UnaryOp::LeadingZeros, &[lanes - 1]))
}

pub(crate) struct Team<'o, 'j, 'h, 'k> {
    pub operator: &'o Operator<'j, 'h, 'k>,
    /// How many lanes it has, and which of them this is, as `u32`s.
    pub size: Val<'k>,
    pub lane: Val<'k>,
    pub pace: Pace,
}

impl<'k> Team<'_, '_, '_, 'k> {
    /// Gives the first lane the total of `range`, or nothing unless it `is_live`. The range is whole packs, and is the
    /// same throughout the warp. `items` gets places, and what `streams` hold there.
    pub fn fold(
        &self,
        range: Range<Val<'k>>,
        is_live: Val<'k>,
        streams: &[Stream<'k>],
        items: impl Fn(&[Val<'k>], &[Val<'k>]) -> Vec<Partial<'k>>,
    ) -> Partial<'k> {
        self.fold_turns(range, is_live.builder().constant(1i64), is_live, streams, items)
    }

    /// The same for the first step of `range`, and for one in every `turns` from there.
    pub fn fold_turns(
        &self,
        range: Range<Val<'k>>,
        turns: Val<'k>,
        is_live: Val<'k>,
        streams: &[Stream<'k>],
        items: impl Fn(&[Val<'k>], &[Val<'k>]) -> Vec<Partial<'k>>,
    ) -> Partial<'k> {
        let (k, operator, Pace { pack, packs, commutes }) = (self.lane.builder(), self.operator, self.pace);
        let (step, total) = (self.size * self.pace.items(), operator.accumulator(operator.empty()));
        let offset =
            |number: usize| if commutes { self.size * number + self.lane } else { self.lane * packs + number } * pack;
        k.for_unrolled(range.start, range.end, step.cast(I64) * turns, 1, |first| {
            let left = is_live.select((range.end - first).min(step.cast(I64)).cast(U32), 0);
            // All loads come first, so that they are in flight together.
            let fold = |is_in: &dyn Fn(usize) -> Val<'k>| {
                let place = |number| first + offset(number).cast(I64);
                let blank =
                    k.zeros(&streams.iter().map(|stream| stream.array.element()).collect::<Vec<_>>().repeat(pack));
                let loaded: Vec<_> = (0..packs)
                    .map(|number| k.update_if(is_in(number), &blank, || fetch(streams, place(number), pack)))
                    .collect();
                operator.total(loaded.iter().enumerate().map(|(number, loaded)| {
                    let places: Vec<_> = (0..pack).map(|within| place(number) + within).collect();
                    operator.make_if(is_in(number), || operator.total(items(&places, loaded)))
                }))
            };
            let own = operator.accumulator(operator.empty());
            let guarded = || own.set(&fold(&|number| offset(number).lt(left)));
            if packs == 1 {
                guarded()
            } else {
                k.branch(left.eq(step), || own.set(&fold(&|_| k.constant(true))), guarded)
            }
            if commutes {
                total.add(own.get());
            } else {
                let of_team = operator.fold_lanes(self.lane, self.size, own.get());
                k.when(self.lane.eq(0), || _ = total.add(of_team));
            }
        });
        if commutes { operator.fold_lanes(self.lane, self.size, total.get()) } else { total.get() }
    }
}
