//! Takes one reduction's body apart: into what runs for each item, for each place of a window, and for each pair.

use super::Amount;
use super::row::{Row, split_fields};
use super::tally::Tally;
use super::varies::{Apart, Costly, Survey, Varies};
use crate::stride::{Stride, strides};
use rustc_hash::FxHashSet;
use warpfold_ir::graph::{Flow, Op, Value};

pub(super) struct Reduction<'h> {
    /// What the element runs between the reduction before and this one.
    pub before: &'h [Op],
    /// All the element's operations so far that any lane can cheaply repeat.
    pub public: Vec<&'h Op>,
    pub len: Value,
    pub place: Value,
    pub body_token: Value,
    /// The host's tokens that it and its rows run under.
    pub tokens: Vec<Value>,
    pub items: Apart,
    pub window: Apart,
    /// Whether the window moves on with the place, as `i + j` does, rather than back, as `i - j` does.
    pub window_advances: bool,
    pub each: Vec<Work>,
    /// The element's values that the pairs read.
    pub own: Vec<Value>,
    pub tally: Tally,
}

pub(super) enum Work {
    Op(Op),
    Row(Box<Row>),
}

impl Work {
    pub fn reads(&self) -> Vec<Value> {
        match self {
            Self::Op(op) => op.free_values(),
            Self::Row(row) => row.reads.clone(),
        }
    }
}

impl<'h> Reduction<'h> {
    pub fn of(survey: &mut Survey<'h>, before: &'h [Op], op: &Op) -> Option<Self> {
        let Op::Nest(nest) = op else { return None };
        let (&[len], &[place], Flow::Parallel) = (&nest.extents[..], &nest.index[..], &nest.flow) else { return None };
        let fold = nest.fold.as_ref().filter(|fold| fold.scan.is_none())?;
        let mut tokens: Vec<_> =
            [nest.token].into_iter().filter(|&token| token != survey.step.nest.body.token).collect();
        if !survey.of_op(op).element || !tokens.iter().chain([&len]).all(|&value| survey.is_on_host(value)) {
            return None;
        }
        survey.enter(place);
        let (mut items, mut window, mut each) = (Apart::default(), Apart::default(), Vec::new());
        let (mut of_items, mut of_window, mut sliding) = (Costly::default(), Costly::default(), Sliding::default());
        let width = survey.width;
        let mut pending: Vec<_> = nest.body.ops.iter().rev().cloned().collect();
        while let Some(op) = pending.pop() {
            if let Some([of_item, of_pair]) = split_fields(survey, &op) {
                pending.extend([of_pair, of_item]);
                continue;
            }
            let (varies, slides) = (survey.of_op(&op), sliding.admits(survey, &op));
            survey.note(&op, Varies::ITEM);
            if !varies.element || slides {
                let (apart, costly) = if slides { (&mut window, &mut of_window) } else { (&mut items, &mut of_items) };
                apart.ops.push(op.clone());
                if !costly.admit(&op) {
                    window.ops.extend((!slides).then(|| op.clone()));
                    each.push(Work::Op(op));
                }
            } else if let Some((row, token)) = Row::of(survey, &op, nest.body.token) {
                tokens.extend(token);
                each.push(Work::Row(Box::new(row)));
            } else {
                each.push(Work::Op(op));
            }
        }
        let tally = Tally::new(survey.step, fold, &nest.body.ops, Some(place));
        let reads: Vec<_> = each.iter().flat_map(Work::reads).chain(tally.reads()).collect();
        (items.kept, window.kept) = (of_items.among(&reads), of_window.among(&reads));
        let is_own = |value: &Value| survey.of(*value).element && !survey.of(*value).item && *value != survey.index;
        let own = reads.into_iter().filter(is_own).collect::<FxHashSet<_>>().into_iter().collect();
        let (public, body_token, window_advances) = (survey.public.clone(), nest.body.token, sliding.sign != Some(-1));
        let reduction =
            Self { before, public, len, place, body_token, tokens, items, window, window_advances, each, own, tally };
        let suits = reduction.shares() && !reads_a_matrix(survey, &nest.body.ops, place);
        survey.width = if suits { survey.width } else { width };
        suits.then_some(reduction)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.each.iter().filter_map(|work| if let Work::Row(row) = work { Some(&**row) } else { None })
    }

    /// Whether anything is staged.
    fn shares(&self) -> bool {
        let mut aparts = [&self.items, &self.window].into_iter().chain(self.rows().map(|row| &row.items));
        aparts.any(|apart| !apart.kept.is_empty())
    }

    pub fn cost(&self) -> Amount {
        let of_op = |work: &Work| if let Work::Op(op) = work { op.cost() } else { 0 };
        Amount {
            fixed: self.each.iter().map(of_op).sum::<usize>() + self.tally.cost(),
            per_column: self.rows().map(Row::cost).sum(),
        }
    }
}

/// The values that depend on the two indices only through their sum, or only through their difference.
#[derive(Default)]
struct Sliding {
    sign: Option<i8>,
    values: FxHashSet<Value>,
}

impl Sliding {
    fn admits(&mut self, survey: &mut Survey, op: &Op) -> bool {
        let slides = match survey.slope(op).map(|[element, item]| element * item) {
            Some(sign @ (-1 | 1)) => *self.sign.get_or_insert(sign) == sign,
            _ => {
                let varies = |value: &Value| survey.of(*value).element || survey.of(*value).item;
                survey.of_op(op).element
                    && op.free_values().iter().filter(|value| varies(value)).all(|value| self.values.contains(value))
            }
        };
        self.values.extend(op.results().into_iter().filter(|_| slides));
        slides
    }
}

/// Whether a load has a place of its own for each pair, next to that of a neighbour. Memory then sets the pace.
fn reads_a_matrix(survey: &Survey, ops: &[Op], place: Value) -> bool {
    let across = strides(&survey.step.nest.body.ops, survey.index);
    strides(ops, place).into_iter().any(|(load, along)| {
        matches!((along, across[&load]), (Stride::Near, Stride::Far) | (Stride::Far, Stride::Near))
    })
}
