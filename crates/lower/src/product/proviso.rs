//! The conditions of a product's checks that the host can test for all elements at once.
//!
//! Tiles run only if those hold, and need not test them. Otherwise the call is likely to fail, and needs no speed.

use super::Inner;
use crate::{Job, shape::on_host};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Op, Value};
use warpfold_ir::{BinaryOp, CompareOp, ScalarOp};
use warpfold_plan::{Host, HostVal, Step};

pub(super) struct Proviso {
    /// Each is the host's own flag; or tests an index against a limit, and comes with the index's extent and the limit.
    assumed: Vec<(Value, Option<[Value; 2]>)>,
    /// The flags and tokens that are then true.
    sure: FxHashSet<Value>,
}

/// The two flags that the result of `op` is the conjunction of.
fn conjuncts(op: &Op) -> Option<(Value, [Value; 2])> {
    match op {
        Op::Check { result, token, holds, .. } => Some((*result, [*token, *holds])),
        Op::Scalar { result, op: ScalarOp::Binary(BinaryOp::And), operands, .. } => {
            Some((*result, [operands[0], operands[1]]))
        }
        _ => None,
    }
}

impl Proviso {
    pub fn of(step: &Step, before: &[Op], inner: Inner, after: &[Op]) -> Self {
        let ops = || before.iter().chain(&inner.body.ops).chain(after);
        let indices = step.nest.index.iter().chain(inner.index);
        let extents: FxHashMap<_, _> = indices.zip(step.nest.extents.iter().chain(inner.extents).copied()).collect();
        let is_known = |value: Value| step.is_on_host(value);
        let (mut wanted, mut assumed) = (FxHashSet::default(), Vec::new());
        let mut want = |flag: Value, wanted: &mut FxHashSet<Value>| {
            assumed.extend((wanted.insert(flag) && is_known(flag)).then_some((flag, None)));
        };
        want(inner.token, &mut wanted);
        for op in ops().rev() {
            let is_wanted = |found: &(Value, _)| matches!(op, Op::Check { .. }) || wanted.contains(&found.0);
            for flag in conjuncts(op).filter(is_wanted).into_iter().flat_map(|found| found.1) {
                want(flag, &mut wanted);
            }
        }
        for op in ops() {
            if let Op::Scalar { result, op: ScalarOp::Compare(CompareOp::InRange), operands, .. } = op
                && let Some(&extent) = extents.get(&operands[0])
                && wanted.contains(result)
                && is_known(operands[1])
            {
                assumed.push((*result, Some([extent, operands[1]])));
            }
        }
        let mut sure: FxHashSet<_> = assumed.iter().map(|test| test.0).chain([step.nest.body.token]).collect();
        let into_body = (inner.body.token, [inner.token; 2]);
        for (result, flags) in
            before.iter().filter_map(conjuncts).chain([into_body]).chain(inner.body.ops.iter().filter_map(conjuncts))
        {
            if flags.iter().all(|flag| sure.contains(flag)) {
                sure.insert(result);
            }
        }
        Self { assumed, sure }
    }

    pub fn holds<'h>(&self, step: &Step, host: &'h Host) -> HostVal<'h> {
        let known = |value| on_host(step, host, value);
        let test = |&(flag, range): &(Value, Option<[Value; 2]>)| {
            range.map_or_else(|| known(flag), |[extent, limit]| known(extent).le(known(limit)))
        };
        self.assumed.iter().map(test).fold(host.constant(true), |all, more| all & more)
    }

    pub fn is_sure(&self, flag: Value) -> bool {
        self.sure.contains(&flag)
    }

    pub fn assume(&self, job: &Job) {
        self.assumed.iter().for_each(|test| job.bind(&[test.0], &[job.k.constant(true)]));
    }

    /// `ops`, without the tests that are assumed.
    pub fn unsettled<'o>(&self, ops: impl IntoIterator<Item = &'o Op>) -> impl Iterator<Item = &'o Op> {
        let is_settled =
            |op: &Op| matches!(op, Op::Scalar { result, op: ScalarOp::Compare(_), .. } if self.is_sure(*result));
        ops.into_iter().filter(move |op| !is_settled(op))
    }
}
