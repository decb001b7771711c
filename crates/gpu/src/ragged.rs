//! Reduces groups of any lengths: a lane takes a short one alone, and its warp takes the others together, in turn. A
//! long one is cut into parts, with a warp each.

use crate::lines::team::{Pace, Team};
use crate::sweep::copies;
use crate::{Task, Thread};
use std::ops::Range;
use warpfold_ir::ScalarType::{I64, U32};
use warpfold_ir::UnaryOp;
use warpfold_ir::kernel::{BlockShape, Special, WARP};
use warpfold_kernel::Val;
use warpfold_lower::{Job, Partial, Ragged};
use warpfold_plan::{HostVal, Unsupported};

const WARPS: u32 = 4;

pub(crate) fn of<'h>(task: &Task<'h>) -> Option<Ragged<'h>> {
    Ragged::of(task.step, task.host, |_| task.tuning.count("ragged.part", 4096))
}

pub(crate) fn schedule<'h>(task: &Task<'h>, ragged: &Ragged<'h>) -> Result<(), Unsupported> {
    // Few elements are spread over more warps.
    let resident = i64::from(task.limits.multiprocessors * task.limits.threads / WARP);
    let each =
        task.size.div_ceil(task.tuning.count("ragged.warps", resident as usize) as i64).max(1).min(i64::from(WARP));
    let first = || {
        each_warp(task, "reduce_ragged", task.size.div_ceil(each), |job, warp| {
            reduce_short(task, ragged, job, warp, job.scalar(each));
        })
    };
    ragged.schedule(task.host, first, |slots| {
        each_warp(task, "list_ragged_parts", task.size.div_ceil(i64::from(WARP)), |job, warp| {
            let (k, lane) = (job.k, Thread::new(job.k).lane.cast(I64));
            let number = warp * WARP + lane;
            let parts = number.lt(job.size).select(ragged.enter(job, number.min(job.size - 1)).parts, 0);
            let first = k.update_if(parts.gt(0), &[parts], || vec![ragged.claim(job, parts)])[0];
            in_turn(parts.gt(0), |owner| {
                let own = k.broadcast(&[number, first, parts], owner);
                k.for_loop(lane, own[2], WARP, |rank| ragged.assign(job, own[0], own[1], rank));
            });
        })?;
        each_warp(task, "reduce_ragged_parts", slots, |job, slot| {
            let total = fold_items(ragged, job, ragged.enter_part(job, slot), 16);
            job.k.when(Thread::new(job.k).lane.eq(0), || ragged.totals(job).store(slot, &total));
        })?;
        each_warp(task, "finish_ragged", slots, |job, slot| {
            ragged.at_first_slot(job, slot, |group| {
                let (lane, operator, totals) =
                    (Thread::new(job.k).lane, ragged.nested.operator(job), ragged.totals(job));
                let pace = Pace { pack: 1, packs: 8, commutes: false };
                let team = Team { operator: &operator, size: lane.like(WARP), lane, pace };
                let total =
                    team.fold(slot..slot + group.parts, job.k.constant(true), &[], |at, _| vec![totals.load(at[0])]);
                job.k.when(lane.eq(0), || ragged.nested.finish(job, &group.element, &total));
            });
        })
    })
}

/// Launches a kernel that gives `visit` the number of each of `count` warps.
fn each_warp<'h>(
    task: &Task<'h>,
    name: &str,
    count: HostVal<'h>,
    visit: impl for<'k> FnOnce(&Job<'h, 'k>, Val<'k>),
) -> Result<(), Unsupported> {
    let kernel = task.kernel(name, BlockShape { sizes: vec![WARPS * WARP], resident: None }, |job| {
        let number = job.k.special(Special::Block, I64) * WARPS + Thread::new(job.k).warp.cast(I64);
        job.k.when(number.lt(job.scalar(count)), || visit(job, number));
    })?;
    kernel.launch(count.div_ceil(i64::from(WARPS)));
    Ok(())
}

/// Has the whole warp `visit` each lane that `wants` it.
pub(crate) fn in_turn<'k>(wants: Val<'k>, visit: impl FnOnce(Val<'k>)) {
    let k = wants.builder();
    let waiting = k.variables(&[k.ballot(wants, U32)]);
    k.while_loop(
        || waiting.get()[0].ne(0),
        || {
            let lanes = waiting.get()[0];
            visit(lanes.apply(UnaryOp::TrailingZeros));
            waiting.set(&[lanes & (lanes - 1)]);
        },
    );
}

/// Gives the warp's first lane the total of some items of the element that was entered last.
fn fold_items<'h, 'k>(ragged: &Ragged<'h>, job: &Job<'h, 'k>, places: Range<Val<'k>>, most: usize) -> Partial<'k> {
    let (nested, lane) = (ragged.nested, Thread::new(job.k).lane);
    let pace = Pace { pack: 1, packs: copies(nested.traits(), most), commutes: nested.fold().combiner.may_reorder() };
    let team = Team { operator: &nested.operator(job), size: lane.like(WARP), lane, pace };
    team.fold(places, job.k.constant(true), &[], |places, _| nested.items(job, places, &[]))
}

fn reduce_short<'h, 'k>(task: &Task<'h>, ragged: &Ragged<'h>, job: &Job<'h, 'k>, warp: Val<'k>, each: Val<'k>) {
    let (k, lane, nested) = (job.k, Thread::new(job.k).lane, ragged.nested);
    let (operator, wanted) = (nested.operator(job), warp * each + lane.cast(I64));
    // Lanes with no element stay, to help the others.
    let (number, exists) = (wanted.min(job.size - 1), lane.cast(I64).lt(each) & wanted.lt(job.size));
    let group = ragged.enter(job, number);
    k.when(exists & group.parts.gt(0), || _ = ragged.claim(job, group.parts));
    let is_short = exists & group.parts.eq(0);
    let (len, least) = (is_short.select(group.len, 0), task.tuning.get("ragged.lane_len", 32));
    // Where most lanes are busy and read side by side, they gain nothing by sharing.
    let are_busy = k.ballot(len.gt(least), U32).apply(UnaryOp::CountOnes).ge(WARP * 3 / 4);
    let is_shared = len.gt((are_busy & k.constant(!ragged.lies_along(job.step))).select(len.like(least * 8), least));
    let total = operator.accumulator(operator.empty());
    let unroll = copies(nested.traits(), 4) as u32;
    k.for_unrolled(0, (!is_shared).select(len, 0).cast(U32), 1, unroll, |place| {
        _ = total.add(nested.item(job, place.cast(I64)))
    });
    in_turn(is_shared, |owner| {
        let len = ragged.enter(job, warp * each + owner.cast(I64)).len;
        let folded = fold_items(ragged, job, len.like(0)..len, 4).moved(|values| k.broadcast(values, 0));
        k.when(lane.eq(owner), || total.set(&folded));
    });
    k.when(is_short, || nested.finish(job, &ragged.enter(job, number).element, &total.get()));
}
