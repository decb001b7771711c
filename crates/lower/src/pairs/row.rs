//! Takes apart a reduction or a counted loop that each pair runs over a row: into what depends on the item, what
//! depends on the element, and what needs both.

use super::tally::Tally;
use super::varies::{Apart, Costly, Survey, Varies};
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Carried, Flow, Load, Nest, Op, Repeat, Value};

pub(super) struct Row {
    pub column: Value,
    pub body_token: Value,
    pub items: Apart,
    pub own: Apart,
    /// Those of the element's loads that go along a row of an array, whose width the host knows.
    pub whole: Vec<Load>,
    pub each: Vec<Op>,
    pub carry: Carry,
    /// What the pairs' part reads, from inside the row and from outside.
    pub reads: Vec<Value>,
}

/// What goes from column to column.
pub(super) enum Carry {
    Fold(Box<Tally>),
    State(Vec<Carried>),
}

impl Row {
    /// Also gives the host's token that it runs under, unless that is `around`, the token of its block.
    pub fn of(survey: &mut Survey, op: &Op, around: Value) -> Option<(Self, Option<Value>)> {
        let (token, width, column, body, carry) = match op {
            Op::Nest(nest) if is_plain_reduction(nest) => {
                let tally = Tally::new(survey.step, nest.fold.as_ref()?, &nest.body.ops, None);
                (nest.token, nest.extents[0], nest.index[0], &nest.body, Carry::Fold(Box::new(tally)))
            }
            Op::Loop(repeated) => {
                let Repeat::Count { count, index } = repeated.repeat else { return None };
                (repeated.token, count, index, &repeated.body, Carry::State(repeated.carried.clone()))
            }
            _ => return None,
        };
        let token = (token != around).then_some(token);
        if !token.into_iter().chain([width]).all(|value| survey.is_on_host(value))
            || *survey.width.get_or_insert(width) != width
        {
            return None;
        }
        let mut reads = match &carry {
            Carry::Fold(tally) => tally.reads(),
            Carry::State(carried) => {
                survey.set(carried.iter().map(|field| field.state), Varies::PAIR);
                carried.iter().flat_map(|field| [field.initial, field.next]).collect()
            }
        };
        let (mut items, mut own, mut each, mut costly) =
            (Apart::default(), Apart::default(), vec![], Costly::default());
        for op in &body.ops {
            let Varies { element, item, is_private } = survey.note(op, Varies::default());
            let is_own = !item && !is_private;
            items.ops.extend((!element).then(|| op.clone()));
            own.ops.extend(is_own.then(|| op.clone()));
            if element && !is_own || !costly.admit(op) {
                reads.extend(op.free_values());
                each.push(op.clone());
            }
        }
        (own.kept, items.kept) = costly.among(&reads).into_iter().partition(|&value| survey.of(value).element);
        let inner: FxHashSet<_> = body.ops.iter().flat_map(Op::results).chain([column]).collect();
        let is_whole = |load: &Load| {
            let Some((&last, outer)) = load.index.split_last() else { return false };
            let is_fixed = !outer.iter().any(|at| inner.contains(at))
                && load.shape.iter().all(|&extent| survey.is_on_host(extent));
            load.token == body.token && last == column && is_fixed && survey.of(load.result).element
        };
        let loads = own.ops.iter().filter_map(|op| if let Op::Load(load) = op { Some(load.clone()) } else { None });
        let whole = loads.filter(is_whole).collect();
        Some((Self { column, body_token: body.token, items, own, whole, each, carry, reads }, token))
    }

    /// That of one column of one pair.
    pub fn cost(&self) -> usize {
        let carry = if let Carry::Fold(tally) = &self.carry { tally.cost() } else { 0 };
        (self.each.iter().map(Op::cost).sum::<usize>() + carry).max(1)
    }
}

fn is_plain_reduction(nest: &Nest) -> bool {
    nest.is_reduction() && nest.scan().is_none() && nest.extents.len() == 1 && nest.flow == Flow::Parallel
}

/// If `op` reduces some fields that depend on the element, and beside them some that do not: a nest for the latter,
/// and one for the former.
pub(super) fn split_fields(survey: &mut Survey, op: &Op) -> Option<[Op; 2]> {
    let Op::Nest(nest) = op else { return None };
    let fold = nest.fold.as_ref().filter(|fold| is_plain_reduction(nest) && fold.combiner.fieldwise().is_some())?;
    nest.body.ops.iter().for_each(|op| _ = survey.note(op, Varies::default()));
    let is_own = |field: usize| {
        let initial = fold.initial.iter().map(|initial| initial[field]);
        initial.chain([fold.items[field], nest.token, nest.extents[0]]).any(|value| survey.of(value).element)
    };
    let part = |own: bool| {
        let mut part = nest.clone();
        part.body.ops.retain(|op| own || !survey.of_op(op).element);
        let fold = part.fold.as_mut().expect("it is a reduction");
        let combiner = &mut fold.combiner;
        let lists = [&mut fold.items, &mut fold.totals, &mut combiner.left, &mut combiner.right, &mut combiner.results];
        for list in lists.into_iter().chain(&mut fold.initial) {
            *list =
                list.iter().enumerate().filter(|(field, _)| is_own(*field) == own).map(|(_, &value)| value).collect();
        }
        combiner.block.ops.retain(|op| combiner.results.contains(&op.results()[0]));
        Op::Nest(part)
    };
    (1..fold.items.len()).any(|field| is_own(field) != is_own(0)).then(|| [false, true].map(part))
}
