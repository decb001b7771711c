//! Decides which maps are stored. Those that it leaves `Undecided` are computed where they are read.
//!
//! A map is stored if something needs it whole, if it is costly and an element would be computed twice, or if it is a
//! kernel's worth of reductions, which have skeletons of their own. Readers
//! come after what they read, so one walk backwards knows every copy that would be made of a map when it reaches it.

mod reads;

use crate::MAX_KERNEL_OPS;
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::ScalarOp;
use warpfold_ir::graph::{Combiner, Graph, Load, Nest, Op, Part, Storage, Value};

/// The cost up to which computing an element again is cheaper than storing it and reading it back.
const CHEAP: usize = 12;
/// The same inside a nest, where storing needs a workspace for every thread.
const CHEAP_INSIDE: usize = 200;
/// The same where only a stencil reads it, since neighbouring elements then share most of their copies; and the cost
/// of all the copies for one element, which keeps a chain of stencils from growing.
const CHEAP_AROUND: usize = 40;
const ALL_AROUND: usize = 500;
/// The most maps in a row that one kernel takes, which bounds the depth to which fusion recurses.
const MAX_CHAIN: usize = 128;

pub(super) fn run(graph: &mut Graph) {
    let mut decider = Decider::default();
    decider.survey(&graph.body.ops, 0, false);
    graph.results.iter().for_each(|&result| decider.need_whole(result));
    decider.list(&graph.body.ops, &[]);
    let stored = decider.stored;
    record(&mut graph.body.ops, &stored);
}

fn record(ops: &mut [Op], stored: &FxHashMap<Value, Storage>) {
    for op in ops {
        if let Op::Nest(nest) = op {
            nest.storage = stored.get(&nest.body.token).copied().unwrap_or(Storage::Undecided);
        }
        op.each_list(|ops| record(ops, stored));
    }
}

/// One copy of a block in the fused program.
#[derive(Clone, Copy)]
struct Instance {
    kernel: usize,
    /// Copies with one path run at the same indices, so what they read there is computed once for all of them.
    path: usize,
    /// Whether it runs more than once for some index.
    repeats: bool,
    /// Whether it runs at the kernel's own index or at a stencil's fixed offset from it, in a kernel that shares those.
    is_near: bool,
    chain: usize,
}

struct Map {
    /// How many loops and nests lie around it.
    depth: usize,
    is_cheap: bool,
    cost: usize,
    /// Its extents depend on an element, so there is nowhere to store it.
    is_ragged: bool,
    is_whole: bool,
    copies: Vec<Instance>,
}

#[derive(Default)]
struct Decider<'a> {
    /// By the token of the body, which also names a map in `makers` and `stored`.
    maps: FxHashMap<Value, Map>,
    makers: FxHashMap<Value, Value>,
    stored: FxHashMap<Value, Storage>,
    arithmetic: FxHashMap<Value, &'a Op>,
    /// For a value that is one of two, the one that it is if its condition holds.
    choices: FxHashMap<Value, Value>,
    inside_nests: FxHashSet<Value>,
    /// The loops and nests around the walk, outermost first. A loop is `None`.
    around: Vec<Option<&'a Nest>>,
    paths: FxHashMap<(usize, Vec<Value>), usize>,
    kernel_ops: Vec<usize>,
    /// The kernels that the user wrote, and so chose how often each element is read.
    placed: FxHashSet<usize>,
}

impl<'a> Decider<'a> {
    /// Finds the maps and their costs.
    fn survey(&mut self, ops: &'a [Op], depth: usize, inside: bool) {
        for op in ops {
            let is_nest = matches!(op, Op::Nest(_));
            op.parts(&mut |part| match part {
                Part::Ops(ops) => self.survey(ops, depth + usize::from(!matches!(op, Op::If(_))), inside || is_nest),
                Part::Bind(&value) => self.inside_nests.extend((inside || is_nest).then_some(value)),
                Part::Define(&value) => self.inside_nests.extend(inside.then_some(value)),
                Part::Use(_) | Part::Open | Part::Close => {}
            });
            match op {
                Op::Scalar { result, op: ScalarOp::Select, operands, .. } => {
                    _ = self.choices.insert(*result, operands[1])
                }
                Op::If(branch) => self.choices.extend(branch.merges.iter().map(|merge| (merge.result, merge.then))),
                Op::Const { result, .. } | Op::Scalar { result, .. } => _ = self.arithmetic.insert(*result, op),
                Op::Nest(nest) if nest.is_map() => {
                    let only_moves = reads::only_moves(nest);
                    let cost = self.cost_of_sources(nest)
                        + if only_moves { 1 } else { nest.body.ops.iter().map(Op::cost).sum() };
                    let is_cheap = only_moves || cost <= if inside { CHEAP_INSIDE } else { CHEAP };
                    let is_ragged = nest.extents.iter().any(|extent| self.inside_nests.contains(extent));
                    self.maps.insert(
                        nest.body.token,
                        Map { depth, is_cheap, cost, is_ragged, is_whole: false, copies: vec![] },
                    );
                    self.makers.extend(nest.stores.iter().map(|store| (store.result, nest.body.token)));
                }
                _ => {}
            }
        }
    }

    /// What the cheap maps that one element reads add to its cost, since those come along wherever it goes.
    fn cost_of_sources(&self, nest: &Nest) -> usize {
        let mut cost = 0;
        for op in &nest.body.ops {
            op.walk(&mut |op| {
                if let Op::Load(load) = op
                    && let Some(map) =
                        self.makers.get(&load.array).map(|maker| &self.maps[maker]).filter(|map| map.is_cheap)
                {
                    cost = (cost + map.cost.saturating_sub(1)).min(MAX_KERNEL_OPS);
                }
            });
        }
        cost
    }

    fn map_of(&mut self, array: Value) -> Option<&mut Map> {
        self.maps.get_mut(self.makers.get(&array)?)
    }

    fn need_whole(&mut self, array: Value) {
        self.map_of(array).into_iter().for_each(|map| map.is_whole = true);
    }

    fn path(&mut self, from: usize, step: Vec<Value>) -> usize {
        let next = self.paths.len() + 1;
        *self.paths.entry((from, step)).or_insert(next)
    }

    /// `copies` of a block, or outside every nest, the one copy in a kernel of its own.
    fn or_new_kernel(&mut self, copies: &[Instance], is_near: bool) -> Vec<Instance> {
        if !copies.is_empty() {
            return copies.to_vec();
        }
        self.kernel_ops.push(0);
        vec![Instance { kernel: self.kernel_ops.len() - 1, path: 0, repeats: false, is_near, chain: 0 }]
    }

    fn list(&mut self, ops: &'a [Op], copies: &[Instance]) {
        for op in ops.iter().rev() {
            if let Op::Load(load) = op {
                self.load(load, copies);
                continue;
            }
            let (mut blocks, mut token) = (Vec::new(), None);
            op.parts(&mut |part| match part {
                Part::Use(&value) => self.need_whole(value),
                Part::Bind(&value) => token = Some(value),
                Part::Ops(ops) => blocks.push((token.expect("a block binds its token first"), ops)),
                Part::Open | Part::Close | Part::Define(_) => {}
            });
            let (depth, mut fused, mut copies) = (self.around.len(), false, copies.to_vec());
            match op {
                Op::Nest(nest) => {
                    let shares = nest.is_map() || nest.is_reduction() && nest.combiners().all(Combiner::may_reorder);
                    (fused, copies) = self
                        .decide(nest, op)
                        .map_or_else(|| (false, self.or_new_kernel(&copies, shares)), |copies| (true, copies));
                    self.placed.extend(nest.launch().map(|_| copies[0].kernel));
                    self.around.push(Some(nest));
                }
                Op::Loop(_) => self.around.push(None),
                _ => {}
            }
            for (token, ops) in blocks.into_iter().rev() {
                let fresh = |copy: &Instance| {
                    if fused { *copy } else { Instance { path: self.path(copy.path, vec![token]), ..*copy } }
                };
                let copies: Vec<_> = copies.iter().map(fresh).collect();
                self.list(ops, &copies);
            }
            self.around.truncate(depth);
        }
    }

    /// The copies that are made of `nest`, unless it stays.
    fn decide(&mut self, nest: &Nest, op: &Op) -> Option<Vec<Instance>> {
        let size = op.count();
        let storage = match self.maps.get_mut(&nest.body.token) {
            None => Storage::Dependent,
            Some(map) if nest.storage == Storage::Requested && !map.is_ragged => Storage::Requested,
            Some(map) if map.is_whole => Storage::NeededWhole,
            Some(_) if self.around.iter().all(Option::is_none) && nest.holds_reduction() => Storage::Reduced,
            Some(map) => {
                let copies = std::mem::take(&mut map.copies);
                // Inside a nest, a map is in the kernel whether or not it is stored.
                let grows = copies.len() > 1 || self.around.iter().all(Option::is_none);
                let overfull = |copy: &Instance| {
                    copy.chain > MAX_CHAIN
                        || grows && self.kernel_ops[copy.kernel] + size * copies.len().min(8) > MAX_KERNEL_OPS
                };
                let is_shared = copies.iter().all(|copy| copy.is_near && copy.kernel == copies[0].kernel);
                let is_input = self.around.iter().all(Option::is_none)
                    && copies.iter().all(|copy| copy.kernel == copies[0].kernel && self.placed.contains(&copy.kernel));
                let is_cheap = map.is_cheap
                    || is_input
                    || is_shared && map.cost <= CHEAP_AROUND && map.cost * copies.len() <= ALL_AROUND;
                if !is_cheap && !map.is_ragged && (copies.len() > 1 || copies.iter().any(|copy| copy.repeats)) {
                    Storage::Reused
                } else if copies.iter().any(overfull) {
                    Storage::KernelFull
                } else {
                    copies.iter().for_each(|copy| self.kernel_ops[copy.kernel] += size);
                    return Some(copies);
                }
            }
        };
        self.stored.insert(nest.body.token, storage);
        None
    }

    fn load(&mut self, load: &Load, readers: &[Instance]) {
        let Some(depth) = self.map_of(load.array).map(|map| map.depth) else { return };
        let reads_once = self.reads_each_element_once(load, depth);
        let aligned =
            matches!(self.around.last(), Some(Some(nest)) if load.index == nest.index && load.token == nest.body.token);
        let is_near = self.is_near(load, depth);
        for reader in self.or_new_kernel(readers, false) {
            let keeps_path = aligned && reader.path != 0;
            let path = if keeps_path {
                reader.path
            } else {
                self.path(reader.path, [&[load.token][..], &load.index].concat())
            };
            let copy = Instance {
                path,
                repeats: reader.repeats || !reads_once,
                is_near: reader.is_near && is_near,
                chain: reader.chain + 1,
                ..reader
            };
            let copies = &mut self.map_of(load.array).expect("it was found above").copies;
            // Readers that share a path are next to each other in the program, so a short search finds it.
            match copies.iter_mut().rev().take(MAX_CHAIN).find(|known| known.path == path) {
                Some(known) => {
                    *known = Instance {
                        repeats: known.repeats || copy.repeats,
                        is_near: known.is_near && copy.is_near,
                        chain: known.chain.max(copy.chain),
                        ..*known
                    }
                }
                None => copies.push(copy),
            }
        }
    }
}
