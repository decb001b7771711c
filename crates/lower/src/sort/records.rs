//! Chooses what travels through a sort's passes: a *record* of fields for each element.
//!
//! The stored values travel, and so does a key unless a little exact arithmetic gets it back from them. If that makes
//! too wide a record, only the keys and the element's position travel, and the rest is gathered at the end.

use crate::Job;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::ScalarOp;
use warpfold_ir::ScalarType::{self, U32, U64};
use warpfold_ir::graph::{Nest, Op, Value};
use warpfold_kernel::Val;
use warpfold_plan::Step;

pub(super) const DIGIT_BITS: u32 = u8::BITS;
/// How many values a digit can have.
pub const DIGITS: u32 = 1 << DIGIT_BITS;

/// The cost of the arithmetic that is worth repeating whenever a key is needed.
const REPEATED_COST: usize = 16;

pub struct Records<'n> {
    pub(super) keys: &'n [Value],
    pub(super) key_types: Vec<ScalarType>,
    /// The values that travel. If any are `gathered`, the position follows them.
    pub(super) fields: Vec<Value>,
    pub(super) gathered: Vec<Value>,
    /// The type of each field, and then of any position.
    pub types: Vec<ScalarType>,
    /// The operations that make the keys from the fields, and the fields that they read.
    derivation: Vec<&'n Op>,
    sources: FxHashSet<Value>,
}

impl<'n> Records<'n> {
    /// Stored values travel if a record then takes at most `most_bytes`. A position has the type `position`.
    pub fn new(step: &Step, nest: &'n Nest, keys: &'n [Value], most_bytes: usize, position: ScalarType) -> Self {
        let types = step.types;
        let stored = distinct(nest.stores.iter().map(|store| store.value));
        let makers = nest.body.ops.iter().flat_map(|op| op.results().into_iter().map(move |result| (result, op)));
        let body = Body { step, nest, makers: makers.collect() };
        // The index is as good as the position, which is narrower.
        let payload: Vec<_> = stored.iter().copied().filter(|value| !nest.index.contains(value)).collect();
        let underived = keys.iter().copied().filter(|&key| body.derive(key, &payload).is_none());
        let mut fields = distinct(payload.iter().copied().chain(underived));
        if fields.iter().map(|&field| types.element(field).size()).sum::<usize>() > most_bytes {
            fields = distinct(keys.iter().copied());
        }
        let used: FxHashSet<_> = keys.iter().flat_map(|&key| body.derive(key, &fields).expect("it was kept")).collect();
        let is_repeated =
            |op: &&Op| op.results().iter().any(|result| used.contains(result) && !fields.contains(result));
        let gathered: Vec<_> = stored.into_iter().filter(|value| !fields.contains(value)).collect();
        let position = (!gathered.is_empty()).then_some(position);
        Self {
            keys,
            key_types: keys.iter().map(|&key| types.element(key)).collect(),
            types: fields.iter().map(|&field| types.element(field)).chain(position).collect(),
            derivation: nest.body.ops.iter().filter(is_repeated).collect(),
            sources: used,
            fields,
            gathered,
        }
    }

    pub fn bytes(&self) -> usize {
        self.types.iter().map(|ty| ty.size()).sum()
    }

    /// One for each digit of the keys.
    pub fn passes(&self) -> u32 {
        self.key_types.iter().map(|ty| ty.bits() / DIGIT_BITS).sum()
    }

    /// The record of the element at `position`, whose body was lowered last.
    pub(super) fn of<'k>(&self, job: &Job<'_, 'k>, position: Val<'k>) -> Vec<Val<'k>> {
        let position = self.types.get(self.fields.len()).map(|&ty| position.cast(ty));
        job.get_all(&self.fields).into_iter().chain(position).collect()
    }

    pub fn keys<'k>(&self, job: &Job<'_, 'k>, record: &[Val<'k>]) -> Vec<Val<'k>> {
        for (field, value) in self.fields.iter().zip(record).filter(|(field, _)| self.sources.contains(field)) {
            job.bind(&[*field], &[*value]);
        }
        self.derivation.iter().for_each(|op| job.op(op));
        job.get_all(self.keys)
    }

    /// The digit that orders a record in `pass`. Both are `u32`s.
    pub fn digit<'k>(&self, job: &Job<'_, 'k>, record: &[Val<'k>], pass: Val<'k>) -> Val<'k> {
        let (mut digit, mut first_pass) = (None, 0);
        for key in self.keys(job, record).into_iter().rev() {
            let word = widened(key);
            let own = (word >> ((pass - first_pass) * DIGIT_BITS).cast(word.ty())).cast(U32);
            digit = Some(digit.map_or(own, |lower| pass.ge(first_pass).select(own, lower)));
            first_pass += key.ty().bits() / DIGIT_BITS;
        }
        digit.expect("a sort has a key") & (DIGITS - 1)
    }

    /// The digit of every pass in turn.
    pub fn digits<'k>(&self, job: &Job<'_, 'k>, record: &[Val<'k>]) -> Vec<Val<'k>> {
        let of_key = |key: Val<'k>| {
            let shifts = (0..key.ty().bits()).step_by(DIGIT_BITS as usize);
            shifts.map(move |shift| (widened(key) >> shift).cast(U32) & (DIGITS - 1))
        };
        self.keys(job, record).into_iter().rev().flat_map(of_key).collect()
    }

    /// What a record gives the store of `value`, unless that has to be fetched from the record's position.
    pub(super) fn value<'k>(&self, nest: &Nest, record: &[Val<'k>], value: Value) -> Option<Val<'k>> {
        match self.fields.iter().position(|&field| field == value) {
            Some(field) => Some(record[field]),
            None => nest.index.contains(&value).then(|| record[self.fields.len()].cast(ScalarType::I64)),
        }
    }
}

fn widened(key: Val<'_>) -> Val<'_> {
    key.cast(if key.ty() == U64 { U64 } else { U32 })
}

fn distinct(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    values.filter(|&value| seen.insert(value)).collect()
}

struct Body<'n> {
    step: &'n Step<'n>,
    nest: &'n Nest,
    makers: FxHashMap<Value, &'n Op>,
}

impl Body<'_> {
    /// The values of the body that it takes to get `key` from `known` ones, if that is cheap and exact.
    fn derive(&self, key: Value, known: &[Value]) -> Option<FxHashSet<Value>> {
        let (mut used, mut pending, mut cost) = (FxHashSet::default(), vec![key], 0);
        while let Some(value) = pending.pop() {
            let Some(&op) = self.makers.get(&value) else {
                // Each kernel repeats the prologue, in floats too.
                let is_repeated = self.step.prologue.iter().any(|op| op.results().contains(&value));
                let is_bound = self.nest.index.contains(&value) || value == self.nest.body.token;
                if (is_repeated || is_bound) && !known.contains(&value) {
                    return None;
                }
                continue;
            };
            if !used.insert(value) || known.contains(&value) {
                continue;
            }
            match op {
                Op::Const { .. } => {}
                Op::Scalar { op, operands, .. }
                    if matches!(op, ScalarOp::Bitcast(_)) || !self.step.types.element(value).is_float() =>
                {
                    cost += op.cost();
                    pending.extend(operands);
                }
                _ => return None,
            }
        }
        (cost <= REPEATED_COST).then_some(used)
    }
}
