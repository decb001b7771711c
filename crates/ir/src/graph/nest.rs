//! The nest: the one parallel operation, which maps, reduces, scans, scatters, filters and sorts.

use super::{Block, Carried, Load, Op, Placed, Value};
use crate::{BinaryOp, Origin, ScalarOp};
use std::ops::Range;

/// Runs `body` at every index below `extents`, in row-major order as far as a fold can tell.
///
/// Stores and scatters name values of `body`, or of [`Scan::after`] if there is a scan. A reduction that has either
/// commutes.
#[derive(Clone, Debug, PartialEq)]
pub struct Nest {
    /// The user's operations that this nest performs: one in a trace, more after fusion.
    pub origins: Vec<Origin>,
    pub token: Value,
    pub extents: Vec<Value>,
    pub index: Vec<Value>,
    pub body: Block,
    pub fold: Option<Fold>,
    /// A reduction of all indices, which commutes, beside a scan or a filter. Only fusion makes one.
    pub side: Option<Fold>,
    pub stores: Vec<Store>,
    pub scatters: Vec<Scatter>,
    pub stacks: Vec<Stack>,
    pub flow: Flow,
    pub storage: Storage,
}

/// How the indices of a nest relate to one another. Only a `Parallel` one scatters, and only that or a filter scans.
#[derive(Clone, Debug, PartialEq)]
pub enum Flow {
    Parallel,
    /// The stores hold only the indices where `keep` is true, in order. The fold's first field counts those, in `i64`.
    ///
    /// If the fold scans, it takes only those indices. Its first prefix is then the number that were kept before, and
    /// [`Scan::after`] sees the values of the body too.
    Filter {
        keep: Value,
    },
    /// The stores come in the stable, ascending order of `keys`: unsigned integers, the most significant first.
    Sort {
        keys: Vec<Value>,
    },
    /// Each index passes a state to the next.
    Sequential {
        carried: Vec<Carried>,
    },
    /// Parallel, with a promise: each index stands for `start..end`, which lies in `0..len` and starts where the one
    /// before ends. That may be untrue only if a check of some index fails.
    Segments {
        start: Value,
        end: Value,
        len: Value,
    },
    /// Parallel, with no fold and no sinks: it is there for what it prints or asserts, so each index runs exactly once.
    Visit,
    /// A user kernel, or a part of one.
    Placed(Placed),
}

/// Fills a new array of `total` elements with an array from each index: its `len` elements go to `start`.
/// In a `Parallel` nest, `len` is the same for all, and `start` is the index's position times that.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    pub result: Value,
    /// It comes from outside the nest.
    pub total: Value,
    /// False if a check failed: `array` may then be unmade, or have another length, if nothing else reads it.
    pub token: Value,
    pub array: Value,
    pub start: Value,
    pub len: Value,
}

/// Why a nest's stores are in memory, rather than computed where they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Fusion has not looked yet.
    Undecided,
    /// The user called `materialize`.
    Requested,
    /// It is returned, scattered into, or passed through a branch or a loop.
    NeededWhole,
    /// It is costly, and some element would be computed more than once.
    Reused,
    /// Fusing it would make one kernel too large.
    KernelFull,
    /// Its elements cannot be computed one at a time, as a scan's cannot.
    Dependent,
    /// Each element is a reduction, whose skeleton a reader could not use.
    Reduced,
    /// It holds what a scatter reads of an array that is about to be overwritten.
    ReadFirst,
}

/// Combines the items of all indices, in order. With no items and no initial value, the totals are zeros.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    pub items: Vec<Value>,
    /// Applied once, on the left.
    pub initial: Option<Vec<Value>>,
    pub combiner: Combiner,
    pub totals: Vec<Value>,
    pub scan: Option<Scan>,
}

/// Makes a fold show its running total at each index.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// Whether the prefix leaves out the index's own item. If so, the fold has an initial value.
    pub exclusive: bool,
    /// If given, each line along this axis is scanned on its own, and nothing reads the fold's totals.
    pub axis: Option<usize>,
    pub prefixes: Vec<Value>,
    /// Sees the nest's index and the prefixes, but no value of the body.
    pub after: Block,
}

/// Fills a new array, whose shape is the nest's extents. `index` visits each element exactly once.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub result: Value,
    pub index: Vec<Value>,
    pub value: Value,
}

/// Makes copies of `destinations` with `values` sent to `index` wherever `token` is true, in any order.
#[derive(Clone, Debug, PartialEq)]
pub struct Scatter {
    pub destinations: Vec<Value>,
    pub shape: Vec<Value>,
    pub token: Value,
    pub index: Vec<Value>,
    pub values: Vec<Value>,
    /// Combines the old element, on the left, with the new one. Without it, one whole element wins a collision.
    pub combiner: Option<Combiner>,
    pub results: Vec<Value>,
}

/// An associative operator. It sees values from outside the nest, but none from inside.
#[derive(Clone, Debug, PartialEq)]
pub struct Combiner {
    pub left: Vec<Value>,
    pub right: Vec<Value>,
    pub block: Block,
    pub results: Vec<Value>,
    /// Whether the user declared that it commutes.
    pub commutes: bool,
}

impl Nest {
    /// A parallel nest that has no fold and no sinks yet.
    pub fn new(origins: Vec<Origin>, token: Value, extents: Vec<Value>, index: Vec<Value>, body: Block) -> Self {
        let (stores, scatters, stacks) = Default::default();
        let (flow, storage) = (Flow::Parallel, Storage::Undecided);
        Self { origins, token, extents, index, body, fold: None, side: None, stores, scatters, stacks, flow, storage }
    }

    /// The state of a sequential nest.
    pub fn carried(&self) -> &[Carried] {
        if let Flow::Sequential { carried } = &self.flow { carried } else { &[] }
    }

    pub fn folds(&self) -> impl Iterator<Item = &Fold> {
        self.fold.iter().chain(&self.side)
    }

    /// Its scalar results.
    pub fn totals(&self) -> impl Iterator<Item = Value> {
        let folded = self.folds().flat_map(|fold| fold.totals.iter().copied());
        folded.chain(self.carried().iter().map(|field| field.result))
    }

    /// The values that its stores and scatters take from the sink block, other than a store's index.
    pub fn sunk_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let scattered = self
            .scatters
            .iter_mut()
            .flat_map(|Scatter { token, index, values, .. }| index.iter_mut().chain(values).chain([token]));
        self.stores.iter_mut().map(|store| &mut store.value).chain(scattered)
    }

    /// The arrays that it scatters into, or updates as a kernel.
    pub fn destinations(&self) -> impl Iterator<Item = Value> {
        let updated = self.outputs().iter().filter_map(|output| output.initial);
        self.scatters.iter().flat_map(|scatter| scatter.destinations.iter().copied()).chain(updated)
    }

    /// The values from outside that it uses other than as destinations.
    pub fn reads(&self) -> Vec<Value> {
        let mut nest = Box::new(self.clone());
        nest.scatters.iter_mut().for_each(|scatter| scatter.destinations.clear());
        if let Flow::Placed(Placed { launch: Some(launch), .. }) = &mut nest.flow {
            launch.outputs.iter_mut().for_each(|output| output.initial = None);
        }
        Op::Nest(nest).free_values()
    }

    pub fn makes_arrays(&self) -> bool {
        !self.stores.is_empty() || !self.scatters.is_empty() || !self.stacks.is_empty() || !self.outputs().is_empty()
    }

    /// Whether it only reduces.
    pub fn is_reduction(&self) -> bool {
        self.fold.is_some() && !self.makes_arrays()
    }

    /// Whether its body always runs a reduction.
    pub fn holds_reduction(&self) -> bool {
        self.body.ops.iter().any(|op| matches!(op, Op::Nest(inner) if inner.is_reduction()))
    }

    pub fn scan(&self) -> Option<&Scan> {
        self.fold.as_ref()?.scan.as_ref()
    }

    /// The block whose values the stores and scatters name.
    pub fn sink_block(&self) -> &Block {
        self.scan().map_or(&self.body, |scan| &scan.after)
    }

    pub fn combiners(&self) -> impl Iterator<Item = &Combiner> {
        self.folds().map(|fold| &fold.combiner).chain(self.scatters.iter().flat_map(|scatter| &scatter.combiner))
    }

    /// The operations of all its blocks.
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        let blocks = self.combiners().map(|combiner| &combiner.block).chain([&self.body]);
        blocks.chain(self.scan().map(|scan| &scan.after)).flat_map(|block| &block.ops)
    }

    /// The extents of the arrays that it makes, and of the one that it cuts into segments.
    pub fn result_extents(&self) -> impl Iterator<Item = Value> {
        let stored = self.extents.iter().filter(|_| !self.stores.is_empty());
        let segmented = if let Flow::Segments { len, .. } = &self.flow { Some(len) } else { None };
        let stacked =
            self.stacks.iter().map(|stack| &stack.total).chain(self.outputs().iter().map(|output| &output.len));
        stored.chain(self.scatters.iter().flat_map(|scatter| &scatter.shape)).chain(stacked).chain(segmented).copied()
    }

    /// The same for the nests inside it, at any depth, whose arrays live in workspaces.
    pub fn workspace_extents(&self) -> Vec<Value> {
        let mut extents = Vec::new();
        for op in self.ops() {
            op.walk(&mut |op| {
                if let Op::Nest(inner) = op {
                    extents.extend(inner.result_extents());
                }
            });
        }
        extents
    }

    /// Whether `load` reads the element at the nest's own row-major position.
    pub fn is_positional(&self, load: &Load) -> bool {
        load.index == self.index && load.shape.get(1..) == self.extents.get(1..)
    }

    /// Whether each store writes at the nest's own index.
    pub fn stores_in_order(&self) -> bool {
        self.stores.iter().all(|store| store.index == self.index)
    }

    /// Whether each element of its results can be computed alone.
    pub fn is_map(&self) -> bool {
        let only_stores = self.fold.is_none() && self.scatters.is_empty() && self.stacks.is_empty();
        only_stores && matches!(self.flow, Flow::Parallel) && self.stores_in_order()
    }
}

impl Fold {
    /// The reduction of some fields, whose results must need no others.
    pub fn part(&self, fields: Range<usize>) -> Self {
        let (part, whole) = (|values: &Vec<Value>| values[fields.clone()].to_vec(), &self.combiner);
        let (left, right, mut block) = (part(&whole.left), part(&whole.right), whole.block.clone());
        let operands = whole.left.iter().chain(&whole.right).copied();
        block.drop_readers_of(operands.filter(|value| !left.contains(value) && !right.contains(value)));
        let combiner = Combiner { left, right, block, results: part(&whole.results), commutes: whole.commutes };
        let (items, totals) = (part(&self.items), part(&self.totals));
        Self { items, initial: self.initial.as_ref().map(part), combiner, totals, scan: None }
    }
}

impl Scatter {
    /// Whether a single store performs it: nothing is combined, and there are no fields to keep together.
    pub fn is_plain(&self) -> bool {
        self.combiner.is_none() && self.values.len() == 1
    }
}

impl Combiner {
    pub fn prints(&self) -> bool {
        self.block.ops.iter().any(Op::prints)
    }

    /// Whether the order of its operands is known not to matter.
    pub fn may_reorder(&self) -> bool {
        self.commutes || self.fieldwise().is_some()
    }

    /// The operation on each field, if the combiner is nothing but one that has an identity for each.
    pub fn fieldwise(&self) -> Option<Vec<BinaryOp>> {
        if self.block.ops.len() != self.results.len() {
            return None;
        }
        let field = |((&left, &right), wanted): ((&Value, &Value), &Value)| {
            self.block.ops.iter().find_map(|op| match op {
                Op::Scalar { result, op: ScalarOp::Binary(op), operands, .. } if result == wanted => {
                    (op.is_monoid() && (*operands == [left, right] || *operands == [right, left])).then_some(*op)
                }
                _ => None,
            })
        };
        self.left.iter().zip(&self.right).zip(&self.results).map(field).collect()
    }
}
