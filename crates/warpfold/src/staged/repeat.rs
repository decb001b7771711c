//! A loop whose body is traced where it stands: once if it is staged, and for each step if the host runs it.
//!
//! Each pass calls `start`, then `test` or `count`, runs the body, and calls `finish`. The plain cases become the
//! Graph's own loops. One that can be left early, or whose test changes a variable, carries a flag for going on.

use super::mode::{Mode, ModeOf};
use super::variable::{Snapshot, Variables, ids_of, none_taken};
use super::{Branch, OpenBlock};
use crate::trace::{Id, Site, Trace};
use crate::{Val, val};
use warpfold_ir::graph::{self, Block, Carried, Op, Repeat};
use warpfold_ir::{BinaryOp, CompareOp, ScalarType};

/// The most steps that the host takes while only the device knows whether the loop has ended.
const MAX_UNDECIDED_STEPS: usize = 1 << 14;

pub struct Loop {
    site: Site,
    is_staged: bool,
    undecided_steps: usize,
    traced: Option<Traced>,
}

struct Traced {
    /// First, so that an abandoned loop closes its blocks from the inside.
    form: Form,
    open: OpenBlock,
    token: Id,
    before: Snapshot,
    state: Vec<Id>,
}

enum Form {
    Undecided,
    Count {
        count: Id,
        index: Id,
    },
    While {
        test: Block,
        condition: Id,
    },
    /// The test is the start of the body, whose rest is a branch on it.
    Flagged(Branch),
}

impl Loop {
    pub fn new<M: Mode>(site: Site, _: ModeOf<M>) -> Self {
        Self { site, is_staged: M::IS_STAGED, undecided_steps: 0, traced: None }
    }

    pub fn start(&mut self, variables: Variables) {
        if !self.is_staged {
            return;
        }
        let (before, token) = self.site.record(|trace| (Snapshot::of(trace, variables), trace.builder.token()));
        let open = OpenBlock::repeated(self.site);
        let state = self.site.record(|trace| {
            let state: Vec<_> = before.ids.iter().map(|&id| trace.builder.types.like(id)).collect();
            before.update(trace, variables, &state);
            state
        });
        self.traced = Some(Traced { form: Form::Undecided, open, token, before, state });
    }

    /// Whether to run the body of a `while`.
    pub fn test(&mut self, condition: Val<bool>, has_exits: bool, variables: Variables) -> bool {
        let site = self.site;
        let Some(mut traced) = self.traced.take() else { return condition.known() == Some(true) };
        if site.has_failed() {
            return false;
        }
        if has_exits || site.record(|trace| ids_of(trace, variables)) != traced.state {
            // Not as a literal, so that the branch is traced whatever it is.
            let mut rest = Branch::new(site, site.assemble(&site.flatten(condition)), variables);
            rest.enters();
            traced.form = Form::Flagged(rest);
        } else {
            let condition = site.flatten(condition)[0];
            traced.form = Form::While { test: traced.open.close(), condition };
            traced.open = OpenBlock::repeated(site);
            site.record(|trace| traced.before.update(trace, variables, &traced.state));
        }
        self.traced = Some(traced);
        true
    }

    /// The index of a staged `for`, whose `count` was worked out before it started. Nothing, after a mistake.
    pub(super) fn count(&mut self, count: Id) -> Option<Val<i64>> {
        let index = self.site.record(|trace| trace.builder.types.scalar(ScalarType::I64));
        self.traced.as_mut().expect("the loop is staged, and has started").form = Form::Count { count, index };
        (!self.site.has_failed()).then(|| self.site.assemble(&[index]))
    }

    /// Whether this step is taken. A staged loop has tested its exits already.
    pub fn is_live(&self, exits: &[Val<bool>]) -> Val<bool> {
        if self.is_staged { val(true) } else { none_taken(self.site, exits) }
    }

    /// Whether the loop is over.
    pub fn finish(&mut self, exits: &[Val<bool>], variables: Variables) -> bool {
        let (site, goes_on) = (self.site, none_taken(self.site, exits));
        match self.traced.take() {
            Some(traced) => traced.finish(site, goes_on, variables),
            None if goes_on.known().is_some() => return goes_on.known() == Some(false),
            None => {
                self.undecided_steps += 1;
                if self.undecided_steps > MAX_UNDECIDED_STEPS {
                    let reason = format!(
                        "runs on the host, but after {MAX_UNDECIDED_STEPS} steps only a staged exit can have ended it; \
                         write it as `loop`, or over a range"
                    );
                    site.record(|trace| trace.refuse(reason));
                }
                return site.has_failed();
            }
        }
        true
    }
}

impl Traced {
    fn finish(self, site: Site, mut goes_on: Val<bool>, variables: Variables) {
        let Self { mut form, open, token, before, state } = self;
        if let Form::Flagged(rest) = &mut form {
            rest.end_arm(Some(site.flatten(goes_on)), variables);
            rest.enters();
            rest.end_arm(Some(site.flatten(val(false))), variables);
            goes_on = rest.merged().expect("both arms have a value");
        }
        let is_counted = matches!(form, Form::Count { .. }) && goes_on.known() == Some(true);
        let (next, flag, counter) = site.record(|trace| {
            let one = trace.literal(1i64);
            let counter = match form {
                Form::Count { index, .. } if !is_counted => Some(trace.builder.scalar(BinaryOp::Add, &[index, one])),
                _ => None,
            };
            (ids_of(trace, variables), goes_on.id(trace), counter)
        });
        let body = open.close();
        site.record(|trace| {
            let mut carried = Vec::new();
            let mut carry = |trace: &mut Trace, initial: Id, state: Id, next: Id| {
                let result = trace.builder.types.like(state);
                carried.push(Carried { initial, state, next, result });
                if next == state { initial } else { result }
            };
            let after: Vec<_> = (0..next.len()).map(|at| carry(trace, before.ids[at], state[at], next[at])).collect();
            let repeat = match form {
                Form::While { test, condition } => Repeat::While { test, condition },
                Form::Count { count, index } if is_counted => Repeat::Count { count, index },
                _ => {
                    let (mut condition, yes) = (trace.builder.types.scalar(ScalarType::Bool), trace.literal(true));
                    carry(trace, yes, condition, flag);
                    let zero = trace.literal(0i64);
                    trace.builder.open();
                    if let (Form::Count { count, index }, Some(next)) = (form, counter) {
                        carry(trace, zero, index, next);
                        let remains = trace.builder.scalar(CompareOp::Lt, &[index, count]);
                        condition = trace.builder.scalar(BinaryOp::And, &[condition, remains]);
                    }
                    Repeat::While { test: trace.builder.close(), condition }
                }
            };
            trace.builder.push(Op::Loop(Box::new(graph::Loop { origin: site.origin(), token, carried, repeat, body })));
            before.update(trace, variables, &after);
        });
    }
}
