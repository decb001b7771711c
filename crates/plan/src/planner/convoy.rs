//! Finds the scatters that can *ride* on a map of reductions: each reads the map's results only at its own row.
//!
//! The map moves down to them, past what is cheap and needs none of them, and the target gets the convoy whole.

use super::{Outcome, Planner};
use crate::Convoy;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Flow, Nest, Op, Part, Value};

/// How many operations after a map are searched for riders.
const REACH: usize = 64;

impl<'a> Planner<'a> {
    /// `ops` in the order in which to take them.
    pub(super) fn form_convoys(&mut self, ops: &'a [Op]) -> Vec<&'a Op> {
        let (mut arranged, mut rest) = (Vec::new(), ops);
        while let Some((first, later)) = rest.split_first() {
            let rides = riders(first, &later[..later.len().min(REACH)]);
            let (passed, after) = later.split_at(rides.iter().rposition(|&rides| rides).map_or(0, |last| last + 1));
            let among =
                |wanted| passed.iter().zip(&rides).filter(move |(_, rides)| **rides == wanted).map(|(op, _)| op);
            let convoy: Vec<_> = [first].into_iter().chain(among(true)).collect();
            let token = |op: &&Op| if let Op::Nest(nest) = op { Some(nest.body.token) } else { None };
            self.followed.extend(convoy[..convoy.len() - 1].iter().filter_map(token));
            arranged.extend(among(false).chain(convoy));
            rest = after;
        }
        arranged
    }

    pub(super) fn schedule_convoy(&mut self) -> Outcome {
        self.schedule_waiting(|planner, steps, account| {
            let mut loads = FxHashMap::<_, usize>::default();
            for op in steps[1..].iter().flat_map(|rider| rider.nest.ops()) {
                op.walk(&mut |op| op.each_use(|value| *loads.entry(value).or_default() += 1));
            }
            let stored = steps[0].nest.stores.iter().map(|store| store.result);
            let kept = stored.filter(|array| planner.uses.get(array) != loads.get(array)).collect();
            planner
                .target
                .schedule_convoy(&Convoy { steps, kept }, planner.host)
                .map(|()| account(steps, steps[0].size))
        })
    }
}

/// For each operation up to the first that `op` cannot pass, whether it rides.
fn riders(op: &Op, later: &[Op]) -> Vec<bool> {
    let Op::Nest(map) = op else { return Vec::new() };
    if !map.is_map() || map.extents.len() != 1 || !map.holds_reduction() || op.prints() {
        return Vec::new();
    }
    let (results, mut scattered) = (op.results(), FxHashSet::default());
    let judge = |op: &Op| {
        let reads = op.free_values();
        if op.prints() || reads.iter().any(|value| scattered.contains(value)) {
            return None;
        }
        let needs_map = reads.iter().any(|value| results.contains(value));
        match op {
            Op::Nest(nest) if needs_map && can_ride(map, &results, nest) => {
                scattered.extend(op.results());
                Some(true)
            }
            Op::Nest(nest) if nest.is_map() && !nest.holds_reduction() && !needs_map => Some(false),
            Op::Const { .. } | Op::Scalar { .. } | Op::Check { .. } => Some(false),
            _ => None,
        }
    };
    later.iter().map_while(judge).collect()
}

fn can_ride(map: &Nest, results: &[Value], nest: &Nest) -> bool {
    let only_scatters = nest.flow == Flow::Parallel && nest.fold.is_none() && nest.stores.is_empty();
    let mut strays = nest.destinations().any(|array| results.contains(&array));
    for op in nest.ops() {
        op.walk(&mut |op| match op {
            Op::Load(load) if nest.index.get(..1) == Some(&load.index[..]) => {}
            _ => op.parts(&mut |part| strays |= matches!(part, Part::Use(value) if results.contains(value))),
        });
    }
    only_scatters && !nest.scatters.is_empty() && nest.extents.first() == map.extents.first() && !strays
}
