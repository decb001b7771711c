//! Moves a counted loop out of the rows, for the host to run. The part of its state that differs among them is stored.

use super::rows::{Rows, Spread};
use rustc_hash::{FxHashMap, FxHashSet};
use std::mem::{replace, take};
use warpfold_ir::ScalarType;
use warpfold_ir::graph::{Block, Carried, Loop, Op, Repeat, Type, Value};

/// Whether a loop holds nests, and takes a number of steps that comes from `outside` the closure.
pub(super) fn may_move(repeated: &Loop, outside: &FxHashSet<Value>) -> bool {
    let holds_nests = |op: &Op| match op {
        Op::Loop(inner) => may_move(inner, outside),
        _ => matches!(op, Op::Nest(_)),
    };
    matches!(repeated.repeat, Repeat::Count { count, .. } if outside.contains(&count))
        && repeated.body.ops.iter().any(holds_nests)
}

impl Rows<'_> {
    pub fn repeat(&mut self, repeated: &Loop) -> Option<()> {
        let varying = self.varying_state(repeated);
        let (own, mut carried): (Vec<Carried>, Vec<_>) =
            repeated.carried.iter().partition(|field| varying.contains(&field.state));
        let initial = self.spread_all(own.iter().map(|field| field.initial).collect())?;
        // If the state holds sizes, then the shapes of its arrays may change, and are part of the state too.
        let may_change = carried.iter().any(|field| self.types.of(field.state) == Type::Scalar(ScalarType::I64));
        let states: Vec<_> = initial.iter().map(|spread| self.another(spread, may_change)).collect();
        self.varying.extend(varying);
        self.spread.extend(own.iter().map(|field| field.state).zip(states.iter().cloned()));

        let (before, token) = (take(&mut self.steps), replace(&mut self.token, repeated.body.token));
        let first_repeated = self.repeated.len();
        self.list(&repeated.body.ops)?;
        let next = self.spread_all(own.iter().map(|field| field.next).collect())?;
        self.check_each_row(first_repeated)?;
        self.repeated.truncate(first_repeated);
        let ops = replace(&mut self.steps, before);
        self.token = token;

        let mut unchanged = FxHashMap::default();
        for (field, ((initial, state), next)) in own.iter().zip(initial.iter().zip(&states).zip(&next)) {
            if next.shape.len() != state.shape.len() || !may_change && next.shape != state.shape {
                return None;
            }
            let mut result = self.another(state, may_change);
            carried.push(Carried {
                initial: initial.array,
                state: state.array,
                next: next.array,
                result: result.array,
            });
            for (axis, result) in result.shape.iter_mut().enumerate() {
                let [initial, state, next] = [initial, state, next].map(|spread| spread.shape[axis]);
                if next == initial || next == state {
                    unchanged.insert(state, initial);
                    *result = initial;
                } else {
                    carried.push(Carried { initial, state, next, result: *result });
                }
            }
            self.varying.insert(field.result);
            self.spread.insert(field.result, result);
        }
        let token =
            if repeated.token == self.nest.body.token { token } else { self.emit().all(&[token, repeated.token]) };
        let body = Block { token: repeated.body.token, ops };
        let mut op = Op::Loop(Box::new(Loop { token, carried, body, ..repeated.clone() }));
        op.substitute(&mut |value| unchanged.get(&value).copied().unwrap_or(value));
        self.steps.push(op);
        Some(())
    }

    /// The fields of the state that may differ from row to row.
    fn varying_state(&self, repeated: &Loop) -> FxHashSet<Value> {
        let (mut state, mut inner) = (FxHashSet::default(), FxHashSet::default());
        loop {
            let varies = |value: &Value, inner: &FxHashSet<_>| self.varying.contains(value) || inner.contains(value);
            for op in &repeated.body.ops {
                if op.free_values().iter().any(|value| varies(value, &inner)) {
                    inner.extend(op.results());
                }
            }
            let fields =
                repeated.carried.iter().filter(|field| varies(&field.initial, &inner) || varies(&field.next, &inner));
            let found: FxHashSet<_> = fields.map(|field| field.state).collect();
            if found.len() == state.len() {
                return state;
            }
            inner.extend(&found);
            state = found;
        }
    }

    /// Stores each of `values` for all rows, even if it is the same in all.
    fn spread_all(&mut self, values: Vec<Value>) -> Option<Vec<Spread>> {
        let scalars: Vec<_> = values.iter().copied().filter(|&value| !self.types.is_array(value)).collect();
        let mut stored = self.flush(&scalars)?.into_iter();
        let spread = |value| match self.spread.get(&value) {
            _ if !self.types.is_array(value) => Some(Spread { array: stored.next()?, shape: vec![] }),
            Some(spread) => Some(spread.clone()),
            None => {
                let shape = self.known.shapes.get(&value)?.clone();
                Some(Spread { array: self.copy(value, shape.clone(), self.nest.body.token, self.lie_across)?, shape })
            }
        };
        values.into_iter().map(spread).collect()
    }

    fn another(&mut self, model: &Spread, may_change: bool) -> Spread {
        let array = self.types.add(Type::Array(self.types.element(model.array)));
        Spread {
            array,
            shape: model
                .shape
                .iter()
                .map(|&extent| if may_change { self.types.like(extent) } else { extent })
                .collect(),
        }
    }
}
