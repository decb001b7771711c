//! Variables, branches and loops.

use super::{Builder, Operand, Val};
use warpfold_ir::ScalarType;
use warpfold_ir::kernel::{Stmt, Var};

/// The mutable fields of one value.
#[derive(Clone)]
pub struct Variables<'k> {
    builder: &'k Builder,
    vars: Vec<(Var, ScalarType)>,
}

impl<'k> Variables<'k> {
    pub fn get(&self) -> Vec<Val<'k>> {
        self.vars.iter().map(|&(var, ty)| self.builder.define(ty, |result| Stmt::Get { result, var })).collect()
    }

    pub fn set(&self, values: &[Val<'k>]) {
        assert!(
            values.iter().map(|value| value.ty).eq(self.vars.iter().map(|var| var.1)),
            "variables keep their types"
        );
        for (&(var, _), value) in self.vars.iter().zip(values) {
            self.builder.push(Stmt::Set { var, value: value.reg });
        }
    }
}

impl Builder {
    pub fn variables<'k>(&'k self, initial: &[Val<'k>]) -> Variables<'k> {
        let declare = |value: &Val| {
            let var = Var(self.state.borrow().kernel.vars.len() as u32);
            self.state.borrow_mut().kernel.vars.push(value.ty);
            self.push(Stmt::Declare { var, value: value.reg });
            (var, value.ty)
        };
        Variables { builder: self, vars: initial.iter().map(declare).collect() }
    }

    pub fn when(&self, condition: Val, then: impl FnOnce()) {
        self.branch(condition, then, || ());
    }

    pub fn branch(&self, condition: Val, then: impl FnOnce(), otherwise: impl FnOnce()) {
        match condition.as_constant() {
            Some(known) if known.is_true() => then(),
            Some(_) => otherwise(),
            None => {
                let (then, otherwise) = (self.nested(then).0, self.nested(otherwise).0);
                self.push(Stmt::If { condition: condition.reg, then, otherwise });
            }
        }
    }

    /// The values of the branch that `condition` picks.
    pub fn if_else<'k>(
        &'k self,
        condition: Val<'k>,
        then: impl FnOnce() -> Vec<Val<'k>>,
        otherwise: impl FnOnce() -> Vec<Val<'k>>,
    ) -> Vec<Val<'k>> {
        if let Some(known) = condition.as_constant() {
            return if known.is_true() { then() } else { otherwise() };
        }
        let (then, otherwise) = (self.nested(then), self.nested(otherwise));
        let types: Vec<_> = then.1.iter().map(|value| value.ty).collect();
        let results = self.variables(&self.zeros(&types));
        let [then, otherwise] = [then, otherwise].map(|(mut stmts, values)| {
            stmts.extend(self.nested(|| results.set(&values)).0);
            stmts
        });
        self.push(Stmt::If { condition: condition.reg, then, otherwise });
        results.get()
    }

    /// The values of `then` where `condition` holds, and `fallback` elsewhere.
    pub fn update_if<'k>(
        &'k self,
        condition: Val<'k>,
        fallback: &[Val<'k>],
        then: impl FnOnce() -> Vec<Val<'k>>,
    ) -> Vec<Val<'k>> {
        if let Some(known) = condition.as_constant() {
            return if known.is_true() { then() } else { fallback.to_vec() };
        }
        let results = self.variables(fallback);
        self.when(condition, || results.set(&then()));
        results.get()
    }

    pub fn while_loop<'k>(&'k self, test: impl FnOnce() -> Val<'k>, body: impl FnOnce()) {
        let (test, condition) = self.nested(test);
        let body = self.nested(body).0;
        self.push(Stmt::While { test, condition: condition.reg, body });
    }

    /// Runs `body` for `start`, `start + step` and so on, below `end`.
    pub fn for_loop<'k>(
        &'k self,
        start: impl Operand<'k>,
        end: Val<'k>,
        step: impl Operand<'k>,
        body: impl FnOnce(Val<'k>),
    ) {
        self.for_unrolled(start, end, step, 0, body);
    }

    /// A [`Builder::for_loop`] that the compiler is asked to unroll `unroll` times.
    pub fn for_unrolled<'k>(
        &'k self,
        start: impl Operand<'k>,
        end: Val<'k>,
        step: impl Operand<'k>,
        unroll: u32,
        body: impl FnOnce(Val<'k>),
    ) {
        let (start, step, index) = (end.like(start), end.like(step), self.fresh(end.ty));
        assert!(start.ty == end.ty && step.ty == end.ty, "a loop's bounds and step have one type");
        let body = self.nested(|| body(index)).0;
        self.push(Stmt::For { index: index.reg, start: start.reg, end: end.reg, step: step.reg, unroll, body });
    }

    /// See [`Stmt::EachLane`].
    pub fn each_lane(&self, body: impl FnOnce()) {
        let body = self.nested(body).0;
        self.push(Stmt::EachLane(body));
    }
}
