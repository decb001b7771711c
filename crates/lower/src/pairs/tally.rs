//! One lane's running total of a fold, in the cheapest form that its operator allows.
//!
//! A product that feeds a sum of floats is a fused multiply-add. The position of the best item needs one comparison and
//! no 64-bit value if the items come last first: each that is no worse takes over, which a NaN never does.

use super::contest::Contest;
use crate::{Job, Operator, Partial};
use rustc_hash::FxHashMap;
use warpfold_ir::ScalarType::{I32, I64};
use warpfold_ir::graph::{Fold, Op, Value};
use warpfold_ir::{BinaryOp, CompareOp, Scalar, ScalarOp};
use warpfold_kernel::Val;
use warpfold_plan::{Input, Step};

pub(super) struct Tally {
    pub fold: Fold,
    /// One for each field, if all have such a form. If not, the state is a flag and then the fields.
    terms: Option<Vec<Term>>,
}

#[derive(Clone, Copy)]
enum Term {
    Monoid(BinaryOp, Value),
    Products(Value, Value),
    /// The least candidate, or the greatest.
    Best {
        candidate: Value,
        is_least: bool,
        worst: Scalar,
    },
    /// Where the field `of` was found, or -1. A NaN's position counts as `skipped` higher.
    Place {
        of: usize,
        skipped: i64,
    },
}

impl Tally {
    /// `body` makes the items. They may come last first if `place`, their index, is given.
    pub fn new(step: &Step, fold: &Fold, body: &[Op], place: Option<Value>) -> Self {
        let arithmetic = body.iter().chain(&fold.combiner.block.ops).filter_map(|op| match op {
            Op::Scalar { result, op, operands, .. } => Some((*result, (*op, &operands[..]))),
            _ => None,
        });
        let forms = Forms { step, fold, arithmetic: arithmetic.collect() };
        let fields = 0..fold.items.len();
        let mut terms: Vec<_> = fields.clone().map(|field| forms.monoid(field)).collect();
        for (position, value) in fields.clone().flat_map(|position| fields.clone().map(move |value| (position, value)))
        {
            if let Some(found) = place.and_then(|place| forms.ranking(place, position, value)) {
                [terms[position], terms[value]] = found.map(Some);
            }
        }
        let is_pure = fold.combiner.block.ops.iter().all(Op::is_arithmetic);
        Self { fold: fold.clone(), terms: terms.into_iter().collect::<Option<_>>().filter(|_| is_pure) }
    }

    /// Whether it must be given the items last first.
    pub fn runs_backwards(&self) -> bool {
        self.terms.iter().flatten().any(|term| matches!(term, Term::Place { .. }))
    }

    /// The form for batches of `count`, if they are worth the registers and the fold is nothing but the position of the best float.
    pub fn contest(&self, count: usize) -> Option<Contest> {
        let terms = self.terms.as_ref().filter(|terms| terms.len() == 2 && count == 4)?;
        let position = terms.iter().position(|term| matches!(term, Term::Place { .. }))?;
        let Term::Best { candidate, is_least, worst } = terms[1 - position] else { return None };
        worst.ty().is_float().then_some(Contest { position, value: 1 - position, candidate, is_least })
    }

    pub fn cost(&self) -> usize {
        self.terms.as_ref().map_or_else(|| self.fold.combiner.block.ops.iter().map(Op::cost).sum(), Vec::len)
    }

    /// The values that it needs bound.
    pub fn reads(&self) -> Vec<Value> {
        let combiner = &self.fold.combiner;
        let of_term = |term: &Term| match *term {
            Term::Monoid(_, item) | Term::Best { candidate: item, .. } => vec![item],
            Term::Products(a, b) => vec![a, b],
            Term::Place { .. } => vec![],
        };
        let mut reads = match &self.terms {
            Some(terms) => terms.iter().flat_map(of_term).collect(),
            None => {
                let operands = combiner.block.ops.iter().flat_map(Op::free_values);
                self.fold.items.iter().chain(&combiner.results).copied().chain(operands).collect::<Vec<_>>()
            }
        };
        reads.extend(self.fold.initial.iter().flatten());
        reads
    }

    pub fn operator<'j, 'h, 'k>(&'j self, job: &'j Job<'h, 'k>) -> Operator<'j, 'h, 'k> {
        Operator::new(job, &self.fold)
    }

    /// The state before any item.
    pub fn empty<'k>(&self, job: &Job<'_, 'k>) -> Vec<Val<'k>> {
        let Some(terms) = &self.terms else { return flat(self.operator(job).empty()) };
        let identity = |op: BinaryOp, item| op.identity(job.step.types.element(item)).expect("it is a monoid");
        let start = |term: &Term| match *term {
            Term::Monoid(op, item) => identity(op, item),
            Term::Products(factor, _) => identity(BinaryOp::Add, factor),
            Term::Best { worst, .. } => worst,
            Term::Place { .. } => (-1i32).into(),
        };
        terms.iter().map(|term| job.k.constant(start(term))).collect()
    }

    /// The state that holds the fold's initial value, for items that come in order.
    pub fn initial<'k>(&self, job: &Job<'_, 'k>) -> Vec<Val<'k>> {
        match (&self.fold.initial, &self.terms) {
            (None, _) => self.empty(job),
            (Some(initial), Some(_)) => job.get_all(initial),
            (Some(_), None) => flat(self.operator(job).initial()),
        }
    }

    /// Takes in the item that was lowered last.
    pub fn add<'k>(&self, job: &Job<'_, 'k>, state: &[Val<'k>], place: Val<'k>) -> Vec<Val<'k>> {
        let Some(terms) = &self.terms else {
            let item = Partial::of(job.get_all(&self.fold.items));
            return flat(self.operator(job).combine(&self.total(state, place), &item));
        };
        let takes_over = |field: usize| match terms[field] {
            Term::Best { candidate, is_least: true, .. } => job.get(candidate).le(state[field]),
            Term::Best { candidate, .. } => job.get(candidate).ge(state[field]),
            _ => unreachable!("a place belongs to a best value"),
        };
        let next = |(field, term): (usize, &Term)| match *term {
            Term::Monoid(op, item) => state[field].with(op, job.get(item)),
            Term::Products(a, b) => job.get(a).fma(job.get(b), state[field]),
            Term::Best { candidate, .. } => takes_over(field).select(job.get(candidate), state[field]),
            Term::Place { of, .. } => takes_over(of).select(place.cast(I32), state[field]),
        };
        terms.iter().enumerate().map(next).collect()
    }

    /// What `state` stands for, once it has taken in some items, of which the lowest place is `first`.
    pub fn total<'k>(&self, state: &[Val<'k>], first: Val<'k>) -> Partial<'k> {
        let Some(terms) = &self.terms else { return Partial { present: state[0], values: state[1..].to_vec() } };
        let value = |(term, &held): (&Term, &Val<'k>)| match *term {
            Term::Place { skipped, .. } => held.lt(0).select(first + skipped, held.cast(I64)),
            _ => held,
        };
        Partial::of(terms.iter().zip(state).map(value).collect())
    }
}

fn flat(partial: Partial) -> Vec<Val> {
    [vec![partial.present], partial.values].concat()
}

/// Recognises the forms of a fold's fields.
struct Forms<'a> {
    step: &'a Step<'a>,
    fold: &'a Fold,
    arithmetic: FxHashMap<Value, (ScalarOp, &'a [Value])>,
}

impl Forms<'_> {
    fn operands<const N: usize>(&self, value: Value, wanted: impl Into<ScalarOp>) -> Option<[Value; N]> {
        let &(op, operands) = self.arithmetic.get(&value)?;
        operands.try_into().ok().filter(|_| op == wanted.into())
    }

    fn constant(&self, value: Value) -> Option<Scalar> {
        if let Input::Constant(constant) = self.step.input(value)? { Some(constant) } else { None }
    }

    /// The field's old value, its new one, and what the operator makes of them.
    fn field(&self, field: usize) -> [Value; 3] {
        let combiner = &self.fold.combiner;
        [combiner.left[field], combiner.right[field], combiner.results[field]]
    }

    fn monoid(&self, field: usize) -> Option<Term> {
        let ([left, right, result], item) = (self.field(field), self.fold.items[field]);
        let &(ScalarOp::Binary(op), operands) = self.arithmetic.get(&result)? else { return None };
        let sums_floats = op == BinaryOp::Add && self.step.types.element(item).is_float();
        let factors = self.operands(item, BinaryOp::Mul).filter(|_| sums_floats);
        (op.is_monoid() && (operands == [left, right] || operands == [right, left]))
            .then(|| factors.map_or(Term::Monoid(op, item), |[a, b]| Term::Products(a, b)))
    }

    /// The terms of two fields, if they are those of `argmin` or `argmax`.
    fn ranking(&self, place: Value, position: usize, value: usize) -> Option<[Term; 2]> {
        let ([old_at, new_at, at], [old, new, best]) = (self.field(position), self.field(value));
        let [wins, ..] = self.operands::<3>(at, ScalarOp::Select)?;
        let [beats, ties] = self.operands(wins, BinaryOp::Or)?;
        let [is_equal, is_earlier] = self.operands(ties, BinaryOp::And)?;
        let compared = self.operands(beats, CompareOp::Lt).filter(|&pair| pair == [new, old] || pair == [old, new])?;
        let ranks = self.operands(at, ScalarOp::Select)? == [wins, new_at, old_at]
            && self.operands(best, ScalarOp::Select)? == [wins, new, old]
            && self.operands(is_equal, CompareOp::Eq)? == [new, old]
            && self.operands(is_earlier, CompareOp::Lt)? == [new_at, old_at];
        let (is_least, ty) = (compared == [new, old], self.step.types.element(old));
        let (item_at, item) = (self.fold.items[position], self.fold.items[value]);
        let (candidate, worst, skipped) = if ty.is_float() {
            let [is_number, candidate, fallback] = self.operands(item, ScalarOp::Select)?;
            let [.., moved] = self.operands::<3>(item_at, ScalarOp::Select)?;
            let [from, skipped] = self.operands(moved, BinaryOp::Add)?;
            let worst = Scalar::from_float(ty, if is_least { f64::INFINITY } else { f64::NEG_INFINITY });
            let skips = self.operands(item_at, ScalarOp::Select)? == [is_number, place, moved]
                && self.operands(is_number, CompareOp::Eq)? == [candidate; 2]
                && (from, self.constant(fallback)?) == (place, worst);
            let skipped = self.constant(skipped)?.int();
            (candidate, worst, (skips && (1 << 31..=1 << 62).contains(&skipped)).then_some(skipped as i64)?)
        } else {
            let worst = if is_least { BinaryOp::Min } else { BinaryOp::Max }.identity(ty)?;
            (item, worst, (item_at == place && ty.is_integer()).then_some(0)?)
        };
        ranks.then_some([Term::Place { of: value, skipped }, Term::Best { candidate, is_least, worst }])
    }
}
