//! A map whose elements all reduce over the same data, so that each *pair* of an element and an item costs arithmetic
//! and no trip to memory: n-body, the nearest centre, a correlation.
//!
//! The elements that differ only in their last index share their items. What depends on the item alone is *staged*: a
//! gang of lanes computes it once, for a tile of items, into shared memory. So is what depends only on the sum or the
//! difference of the two indices, a *window*. Each lane then takes several elements through several items abreast.
//!
//! A pair may itself loop over a *row*, such as a point's coordinates. The item's part of that is staged as well, and
//! the element's part is computed once: into registers if the kernel is built for one width, or else staged.

mod batch;
mod contest;
mod reduction;
mod row;
mod stage;
mod tally;
mod tile;
mod varies;

pub use stage::Gang;
pub use tile::{Shares, Tiles, Tiling};

use crate::shape::on_host;
use crate::{Traits, extents};
use reduction::Reduction;
use tally::Tally;
use varies::Survey;
use warpfold_ir::CompareOp;
use warpfold_ir::graph::{Op, Value};
use warpfold_plan::{Host, HostVal, Input, Step, Tuning};

/// Lengths and places within a reduction fit an `i32`.
const MAX_LEN: i64 = 1 << 30;
/// The longest nest, other than one as short as a row, that a lane should run alone.
const MAX_ALONE: i64 = 64;

pub struct Pairs<'h> {
    step: &'h Step<'h>,
    reductions: Vec<Reduction<'h>>,
    /// What follows the last reduction.
    after: &'h [Op],
    /// The length of every row.
    width: Option<Value>,
    /// Those of the nests that an element runs alone.
    other_shapes: Vec<&'h [Value]>,
}

/// An amount that is `fixed`, and `per_column` more for each unit of the rows' width.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub fixed: usize,
    pub per_column: usize,
}

impl Amount {
    pub fn at(self, width: usize) -> usize {
        self.fixed + self.per_column * width
    }

    pub fn on_host(self, width: HostVal) -> HostVal {
        width * self.per_column as i64 + self.fixed as i64
    }
}

impl<'h> Pairs<'h> {
    pub fn of(step: &'h Step<'h>) -> Option<Self> {
        let (nest, ops) = (step.nest, &step.nest.body.ops[..]);
        let makes_arrays = |op: &Op| op.results().iter().any(|&result| step.types.is_array(result));
        let is_odd = |op: &Op| op.prints() || op.any(makes_arrays);
        if !nest.is_map() || !Traits::of(nest, &nest.body).loops || ops.iter().any(is_odd) {
            return None;
        }
        let (mut survey, mut reductions, mut done) = (Survey::new(step, *nest.index.last()?), Vec::new(), 0);
        let mut others = Vec::new();
        for (position, op) in ops.iter().enumerate() {
            match Reduction::of(&mut survey, &ops[done..position], op) {
                Some(reduction) => {
                    reductions.push(reduction);
                    done = position + 1;
                }
                None => others.push(op),
            }
            survey.pass(op);
        }
        let mut other_shapes = Vec::new();
        for op in others {
            op.walk(&mut |op| {
                other_shapes.extend(if let Op::Nest(inner) = op { Some(&inner.extents[..]) } else { None })
            });
        }
        let is_known = |extents: &&[Value]| extents.iter().all(|&extent| survey.is_on_host(extent));
        let suits = !reductions.is_empty() && other_shapes.iter().all(is_known);
        suits.then(|| Self { step, reductions, after: &ops[done..], width: survey.width, other_shapes })
    }

    /// Whether this call can go in tiles of so many `elements`, and has enough items for that to pay.
    pub fn suits(&self, host: &'h Host, tuning: &Tuning, elements: usize) -> HostVal<'h> {
        let least = tuning.read(host, "pairs.min_len", if self.has_rows() { 1 } else { 8 });
        let is_within = |len: HostVal<'h>, least: HostVal<'h>| least.le(len) & len.le(MAX_LEN);
        let mut suits = host.constant(elements as i64).le(self.line_len(host).min(host.value(self.step.size)));
        for reduction in &self.reductions {
            suits = suits & is_within(on_host(self.step, host, reduction.len), least);
            suits = reduction.tokens.iter().fold(suits, |all, &token| all & on_host(self.step, host, token));
        }
        let is_short = |shape: &&[Value]| self.step.size_of(shape, host).le(self.width(host).max(MAX_ALONE));
        self.other_shapes
            .iter()
            .map(is_short)
            .fold(suits & is_within(self.width(host), host.constant(1i64)), |all, more| all & more)
    }

    /// How many elements share their items.
    pub fn line_len(&self, host: &'h Host) -> HostVal<'h> {
        extents(self.step, host).pop().expect("there is an axis")
    }

    /// The items of the longest reduction.
    pub fn len(&self, host: &'h Host) -> HostVal<'h> {
        let lens = self.reductions.iter().map(|reduction| on_host(self.step, host, reduction.len));
        lens.reduce(HostVal::max).expect("there is a reduction")
    }

    /// Whether several gangs can take a share of the items each.
    pub fn can_share(&self) -> bool {
        self.reductions.len() == 1
    }

    pub fn has_rows(&self) -> bool {
        self.width.is_some()
    }

    pub fn has_windows(&self) -> bool {
        self.reductions.iter().any(|reduction| !reduction.window.kept.is_empty())
    }

    /// That of the rows, or 1 if there are none.
    pub fn width(&self, host: &'h Host) -> HostVal<'h> {
        self.width.map_or_else(|| host.constant(1i64), |width| on_host(self.step, host, width))
    }

    /// The same, if it is known already.
    pub fn known_width(&self) -> Option<usize> {
        match self.width.map(|width| self.step.input(width)) {
            None => Some(1),
            Some(Some(Input::Constant(width))) => width.int().try_into().ok(),
            Some(_) => None,
        }
    }

    /// Whether this call can use a kernel that is built for rows of `width`.
    pub fn has_width(&self, host: &'h Host, width: usize) -> HostVal<'h> {
        let is_equal = |known| on_host(self.step, host, known).with(CompareOp::Eq, width as i64);
        self.widths().map(is_equal).fold(host.constant(true), |all, more| all & more)
    }

    /// That of the rows, and those of the arrays that the elements' rows come from.
    fn widths(&self) -> impl Iterator<Item = Value> {
        let loads = self.reductions.iter().flat_map(Reduction::rows).flat_map(|row| &row.whole);
        loads.filter_map(|load| load.shape.last().copied()).chain(self.width)
    }

    /// Roughly how many additions one pair takes as long as.
    pub fn cost(&self) -> Amount {
        self.sum(Reduction::cost)
    }

    /// The bytes that are staged for each item.
    pub fn item_bytes(&self) -> Amount {
        self.sum(|reduction| Amount {
            fixed: self.bytes(&reduction.items.kept) + self.bytes(&reduction.window.kept),
            per_column: reduction.rows().map(|row| self.bytes(&row.items.kept)).sum(),
        })
    }

    /// The bytes that an element brings to each of its pairs, beside its totals.
    pub fn own_bytes(&self) -> Amount {
        self.sum(|reduction| Amount {
            fixed: self.bytes(&reduction.own),
            per_column: reduction.rows().map(|row| self.bytes(&row.own.kept)).sum(),
        })
    }

    /// The most values that a reduction keeps for each element, with so many `items` abreast.
    pub fn fields(&self, items: usize) -> usize {
        let runners_up = |tally: &Tally| tally.contest(items).map_or(0, |_| items - 1);
        let fields = |Reduction { tally, .. }: &Reduction| tally.fold.items.len() + runners_up(tally);
        self.reductions.iter().map(fields).max().unwrap_or(1)
    }

    fn bytes(&self, values: &[Value]) -> usize {
        values.iter().map(|&value| self.step.types.element(value).size()).sum()
    }

    fn sum(&self, amount: impl Fn(&Reduction<'h>) -> Amount) -> Amount {
        self.reductions.iter().map(amount).fold(Amount::default(), |sum, more| Amount {
            fixed: sum.fixed + more.fixed,
            per_column: sum.per_column + more.per_column,
        })
    }
}
