//! Joins the arrays that the units of one level make into a push array of a level above.
//!
//! A push array needs its length at once, so the code for one index is first traced on trial, and thrown away.

use super::len::{Len, calculate, offset};
use super::level::enter;
use super::spread::{is_below, sequence, spread, trace_index};
use super::{IntoPush, Level, Local, Push, Within};
use crate::control::branch;
use crate::trace::{Id, Site};
use crate::{AnyInteger, Element, Val, Value, val};
use warpfold_ir::BinaryOp::{And, Div, Mul, Rem};
use warpfold_ir::graph;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Each part is a run of neighbours.
    Runs,
    /// The parts take turns.
    Turns,
}

/// How an array was cut into parts.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub order: Order,
    pub count: Len,
    /// The distance between the starts of runs.
    pub size: Val<i64>,
    pub total: Len,
}

impl Cut {
    /// Where part `number` starts, and the step between its elements.
    pub fn place(self, site: Site, number: Val<i64>) -> (Val<i64>, Val<i64>) {
        match self.order {
            Order::Runs => (calculate(site, number, Mul, self.size), val(1)),
            Order::Turns => (number, self.count.0),
        }
    }
}

/// How long the result for a part is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    Known(i64),
    Fixed(Id),
    LikePart,
    Varies,
}

impl Measure {
    /// The values from `inner` on belong to the code for one part.
    fn of(site: Site, made: Len, part: Option<Len>, inner: usize) -> Self {
        match made.known() {
            Some(known) => Self::Known(known),
            None if made.id(site).index() < inner => Self::Fixed(made.id(site)),
            None if part.is_some_and(|part| part.is(site, made)) => Self::LikePart,
            None => Self::Varies,
        }
    }

    /// Measures what `make` gives for any index: the lengths of its result, and of the part that it took.
    pub fn trial(site: Site, make: impl FnOnce(Val<i64>) -> (Len, Option<Len>)) -> Self {
        let inner = site.record(|trace| trace.builder.types.count());
        let measure = |index| {
            let (made, part) = make(index);
            Self::of(site, made, part, inner)
        };
        trace_index(site, measure).3
    }

    /// Holds the code that is kept to what the trial found.
    pub fn confirm(self, site: Site, make: impl FnOnce() -> (Len, Option<Len>)) {
        let inner = site.record(|trace| trace.builder.types.count());
        let (made, part) = make();
        if Self::of(site, made, part, inner) != self {
            site.record(|trace| trace.refuse("has a closure that gives another length each time that it is traced"));
        }
    }

    /// How `count` results are laid out in this `order`, if the parts came from `source`.
    pub fn cut(self, site: Site, order: Order, count: Len, source: Option<Cut>) -> Cut {
        let each = match (self, source) {
            (Self::Known(known), _) => Len(val(known)),
            (Self::Fixed(id), _) => Len(site.assemble(&[id])),
            (Self::LikePart, Some(source)) if source.order == order => return source,
            _ => {
                let reason = "needs results of one length, which is known or comes from outside its closure, or else \
                              results that go back where their pieces came from; `pad` gives a piece a known length";
                site.record(|trace| trace.refuse(reason));
                Len(val(0))
            }
        };
        Cut { order, count, size: each.0, total: count.times(site, each) }
    }
}

/// What the code for one part gives: the state for the next, its result, and the length of the piece that it took.
pub(super) type Made<S, K, T> = (S, Push<K, T>, Option<Len>);

/// The state passes from part to part only if `K` is `L`.
pub(super) fn join<L: Level, K: Local, S: Value, T: Element>(
    own: Site,
    (order, count, source): (Order, Len, Option<Cut>),
    init: S,
    make: impl Fn(&mut K, S, Val<i64>) -> Made<S, K, T> + 'static,
) -> Push<L, T> {
    let measure = Measure::trial(own, |number| {
        let (_, result, part) = make(&mut enter(), init, number);
        (result.len, part)
    });
    let cut = measure.cut(own, order, count, source);
    Push::from_writer(own, cut.total, move |site, sink| {
        let step = |number, mut state| {
            measure.confirm(own, || {
                let (next, result, part) = make(&mut enter(), state, number);
                let (start, step) = cut.place(own, number);
                result.write_stepped(site, start, step, sink);
                state = next;
                (result.len, part)
            });
            state
        };
        if K::LEVEL == L::LEVEL {
            // A literal index would give each copy a length of its own.
            let is_even = measure != Measure::LikePart;
            sequence(site, count, is_even && K::LEVEL == Some(graph::Level::Thread), init, &step);
        } else {
            spread::<L, K>(site, count, &|_, number| _ = step(number, init));
        }
    })
}

impl<L: Level, T: Element> Push<L, T> {
    /// Lays end to end the arrays that `part` gives for each index below `count`. Units of a lower level make them side
    /// by side, and `L` itself makes them in turn.
    ///
    /// They must have one length, which is known or is worked out outside the closure.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let table = Device::auto()?.compile(|n: Val<i64>| {
    ///     Grid::new().launch(Push::concat(2, move |_: &mut Block, row| Pull::new(n, move |i| row * 10 + i)))
    /// })?;
    /// assert_eq!(table.run(3)?.to_vec()?, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn concat<K: Within<L>, R: IntoPush<K, Element = T>>(
        count: impl AnyInteger,
        part: impl Fn(&mut K, Val<i64>) -> R + 'static,
    ) -> Self {
        let site = Site::here("concat");
        let make = move |level: &mut K, (), number| ((), R::into_push(part(level, number), site), None);
        join(site, (Order::Runs, Len::checked(site, count), None), (), make)
    }

    /// A row-major matrix of `shape`, made of tiles. `tile` gets the row and the column at which one starts, and gives
    /// all its `size[0] * size[1]` elements, row by row. Those that fall outside the matrix are dropped.
    ///
    /// ```
    /// # use warpfold::{kernel::*, prelude::*};
    /// let corners = Device::auto()?.compile(|| {
    ///     let tile = |_: &mut Block, [row, column]: [Val<i64>; 2]| Pull::new(4, move |_| row * 10 + column);
    ///     Grid::new().launch(Push::tiles([3, 3], [2, 2], tile))
    /// })?;
    /// assert_eq!(corners.run()?.to_vec()?, [0, 0, 2, 0, 0, 2, 20, 20, 22]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    pub fn tiles<K: Within<L>, R: IntoPush<K, Element = T>>(
        shape: [impl AnyInteger; 2],
        size: [usize; 2],
        tile: impl Fn(&mut K, [Val<i64>; 2]) -> R + 'static,
    ) -> Self {
        let own = Site::here("tiles");
        if size.contains(&0) {
            own.record(|trace| trace.refuse("needs tiles that have elements"));
        }
        let [rows, columns] = shape.map(|extent| Len::checked(own, extent));
        let [height, width] = size.map(|extent| Len::checked(own, extent).max(own, Len(val(1))));
        let across = columns.div_ceil(own, width.0);
        let (len, count) = (rows.times(own, columns), rows.div_ceil(own, height.0).times(own, across));
        Self::from_writer(own, len, move |site, sink| {
            spread::<L, K>(site, count, &|level, number| {
                let split = |index, by| [Div, Rem].map(|op| calculate(own, index, op, by));
                let [down, along] = split(number, across.0);
                let corner = [(down, height), (along, width)].map(|(at, side)| calculate(own, at, Mul, side.0));
                let elements = R::into_push(tile(level, corner), own);
                elements.len.require(own, height.times(own, width));
                elements.write(site, &|index, fields| {
                    let within = split(index, width.0);
                    let [row, column] = [0, 1].map(|axis| offset(own, within[axis], val(1), corner[axis]));
                    let is_inside = is_below(own, row, rows.0).binary(own, And, is_below(own, column, columns.0));
                    branch(own, is_inside, || sink(offset(own, row, columns.0, column), fields), || ());
                });
            });
        })
    }
}
