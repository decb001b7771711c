//! A branch whose arms are traced where they stand, one after the other.
//!
//! If its condition is known, only that arm is entered, and the trace is not touched.

use super::mode::{Mode, ModeOf, Yields};
use super::variable::{Snapshot, Variables, ids_of};
use super::{OpenBlock, Stage};
use crate::trace::{Id, Site, Trace};
use crate::{Val, Value};
use warpfold_ir::UnaryOp;
use warpfold_ir::graph::{Block, If, Merge, Op};

pub struct Branch {
    site: Site,
    known: Option<bool>,
    arms_met: usize,
    traced: Option<Traced>,
}

struct Traced {
    token: Id,
    condition: Id,
    before: Snapshot,
    open: Option<OpenBlock>,
    arms: Vec<Arm>,
    /// The merged value, once both arms are done, if either has one.
    value: Option<Vec<Id>>,
}

struct Arm {
    block: Block,
    variables: Vec<Id>,
    value: Option<Vec<Id>>,
    /// What `false` and `true` are called in it.
    truths: [Id; 2],
}

impl Branch {
    pub fn new(site: Site, condition: Val<bool>, variables: Variables) -> Self {
        let known = condition.known();
        let begin = |trace: &mut Trace| {
            let (condition, before) = (condition.id(trace), Snapshot::of(trace, variables));
            Traced { token: trace.builder.token(), condition, before, open: None, arms: Vec::new(), value: None }
        };
        Self { site, known, arms_met: 0, traced: known.is_none().then(|| site.record(begin)) }
    }

    /// Whether to run the next arm. After a mistake none is run, which ends endless recursion.
    pub fn enters(&mut self) -> bool {
        self.arms_met += 1;
        let Some(traced) = &mut self.traced else { return self.known == Some(self.arms_met == 1) };
        traced.open = Some(OpenBlock::new(self.site));
        !self.site.has_failed()
    }

    /// Ends an arm, which has no value if every path through it left by an exit.
    pub fn leave<M: Mode + Yields<A>, A>(&mut self, _: ModeOf<M>, value: &Option<A>, variables: Variables) {
        if self.traced.is_some() {
            self.end_arm(value.as_ref().map(|value| M::ids(value, self.site)), variables);
        }
    }

    pub(super) fn end_arm(&mut self, value: Option<Vec<Id>>, variables: Variables) {
        let Some(traced) = &mut self.traced else { return };
        let (ids, truths) =
            self.site.record(|trace| (ids_of(trace, variables), [false, true].map(|truth| trace.literal(truth))));
        let block = traced.open.take().expect("the arm was entered").close();
        traced.arms.push(Arm { block, variables: ids, value, truths });
        self.site.record(|trace| {
            let ids = if traced.arms.len() == 1 { traced.before.ids.clone() } else { traced.merge(trace, self.site) };
            traced.before.update(trace, variables, &ids);
        });
    }

    /// The value of a traced branch: placeholders, if a mistake kept its arms from being run.
    pub(super) fn merged<V: Value>(&self) -> Option<V> {
        let value = self.traced.as_ref()?.value.clone();
        let failed = || self.site.has_failed().then(|| self.site.record(|trace| trace.declare::<V>()));
        value.or_else(failed).map(|ids| self.site.assemble(&ids))
    }
}

impl Traced {
    /// Records the branch, and gives what the variables hold after it.
    fn merge(&mut self, trace: &mut Trace, site: Site) -> Vec<Id> {
        let Ok([then, otherwise]) = <[Arm; 2]>::try_from(std::mem::take(&mut self.arms)) else { unreachable!() };
        let mut merges = Vec::new();
        let mut merge = |trace: &mut Trace, (a, b): (Id, Id)| {
            if a == b {
                a
            } else if [a, b] == [then.truths[1], otherwise.truths[0]] {
                self.condition
            } else if [a, b] == [then.truths[0], otherwise.truths[1]] {
                trace.builder.scalar(UnaryOp::Not, &[self.condition])
            } else {
                let result = trace.builder.types.like(a);
                merges.push(Merge { then: a, otherwise: b, result });
                result
            }
        };
        let mut merge_all = |trace: &mut Trace, a: &[Id], b: &[Id]| -> Vec<Id> {
            a.iter().zip(b).map(|(&a, &b)| merge(trace, (a, b))).collect()
        };
        let after = merge_all(trace, &then.variables, &otherwise.variables);
        if let Some(model) = then.value.as_ref().or(otherwise.value.as_ref()) {
            let [a, b] = [&then.value, &otherwise.value].map(|value| {
                value
                    .clone()
                    .unwrap_or_else(|| model.iter().map(|&id| trace.blank(trace.builder.types.of(id))).collect())
            });
            self.value = Some(merge_all(trace, &a, &b));
        }
        let (token, condition, then, otherwise) = (self.token, self.condition, then.block, otherwise.block);
        trace.builder.push(Op::If(Box::new(If { origin: site.origin(), token, condition, then, otherwise, merges })));
        after
    }
}

/// A finished branch, and what its arms gave. Its own `join` applies if they have one type, and else that of [`Mixed`].
pub struct Arms<M, A, B>(pub ModeOf<M>, pub Branch, pub Option<A>, pub Option<B>);

impl<M, A> Arms<M, A, A> {
    pub fn join(self) -> Option<M::Output>
    where
        M: Yields<A>,
    {
        let Self(_, branch, then, otherwise) = self;
        match branch.traced {
            None => then.or(otherwise).map(M::output),
            Some(_) => M::merged(&branch),
        }
    }
}

pub trait Mixed<A, B> {
    fn join(self) -> Option<A::Staged>
    where
        A: Stage,
        B: Stage<Staged = A::Staged>;
}

impl<M, A, B> Mixed<A, B> for Arms<M, A, B> {
    fn join(self) -> Option<A::Staged>
    where
        A: Stage,
        B: Stage<Staged = A::Staged>,
    {
        let Self(_, branch, then, otherwise) = self;
        match branch.traced {
            None => then.map(A::stage).or(otherwise.map(B::stage)),
            Some(_) => branch.merged(),
        }
    }
}
