//! What the planner asks of a machine's skeletons, and what it tells them.

use crate::{Buffer, Host, HostVal, Register, Tuning, occupancy::Limits};
use rustc_hash::FxHashMap;
use warpfold_ir::graph::{Flow, Fold, Load, Nest, Op, Placed, Scatter, Thresholds, Types, Value};
use warpfold_ir::{Origin, Scalar, foreign::Language};

/// What skeletons need to know of a device.
#[derive(Clone, Copy, Debug)]
pub enum Machine {
    Gpu(Limits),
    Cpu { vector_bytes: usize },
}

impl Machine {
    pub fn language(self) -> Language {
        match self {
            Self::Gpu(_) => Language::Cuda,
            Self::Cpu { .. } => Language::C,
        }
    }
}

/// A kind of machine.
pub trait Target: Send + Sync {
    /// Writes the host code that runs `step`: the choice among its versions, their scratch space and their launches.
    fn schedule(&self, step: &Step, host: &Host) -> Result<(), Unsupported>;

    fn thresholds(&self) -> Thresholds;

    fn tuning(&self) -> &Tuning;

    /// Whether it would like to schedule this map together with the scatters that read each element where it is made.
    fn carries(&self, _: &Step) -> bool {
        false
    }

    /// Schedules its steps in one launch, or apart.
    fn schedule_convoy(&self, convoy: &Convoy, host: &Host) -> Result<(), Unsupported> {
        convoy.schedule_apart(self, host)
    }

    /// Schedules maps that store only scalars that the host has: in one launch, or `apart`. The first argument has the
    /// inputs and outputs of all, and the size of the longest.
    fn schedule_fills(
        &self,
        _joined: &Step,
        _fills: &[Step],
        _: &Host,
        apart: &dyn Fn() -> Result<(), Unsupported>,
    ) -> Result<(), Unsupported> {
        apart()
    }
}

/// A map that a target [`carries`](Target::carries), and then those scatters. The map's stores are not allocated yet.
pub struct Convoy<'a> {
    pub steps: &'a [Step<'a>],
    /// Those of the stores that more than the scatters read.
    pub kept: Vec<Value>,
}

impl Convoy<'_> {
    /// Allocates the map's stores. Those that are not `wanted` are empty.
    pub fn allocate(&self, host: &Host, wanted: impl Fn(&Value) -> bool) {
        let map = &self.steps[0];
        for array in map.nest.stores.iter().map(|store| &store.result) {
            host.allocate(map.outputs[array], if wanted(array) { host.value(map.size) } else { host.constant(0i64) });
        }
    }

    pub fn schedule_apart(&self, target: &(impl Target + ?Sized), host: &Host) -> Result<(), Unsupported> {
        self.allocate(host, |_| true);
        self.steps.iter().try_for_each(|step| target.schedule(step, host))
    }
}

/// One nest, with a place for everything that it reads and writes.
pub struct Step<'a> {
    pub types: &'a Types,
    pub nest: &'a Nest,
    /// Cheap scalar operations on earlier steps' totals, which each thread repeats before it starts on the nest.
    pub prologue: Vec<&'a Op>,
    /// Every value that the nest or the prologue takes from outside.
    pub inputs: Vec<(Value, Input)>,
    /// Allocated already, but for the stores of a filter or a [`Convoy`]. A scatter's holds its destination, and a
    /// total's has one element, if anything reads it.
    pub outputs: FxHashMap<Value, Buffer>,
    /// The number of indices to visit: zero if the nest is skipped.
    pub size: Register,
    /// Whether a store may replace an input. Then no lane may compute another's element, even to throw it away.
    pub may_overwrite: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Constant(Scalar),
    Register(Register),
    Array(Buffer),
    /// A scalar that is on the device, as the one element of a buffer.
    Cell(Buffer),
}

impl Input {
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Register(_))
    }
}

/// The hardest part of a nest, which picks its skeleton.
pub enum Work<'a> {
    /// Stores, stacks, and scatters that are plain.
    Map,
    /// It may also store.
    Reduce(&'a Fold),
    Scan,
    /// A scan of each line along this axis.
    ScanAlong(usize),
    Scatter(&'a Scatter),
    /// Scatters whose combiners have identities, with one another, a fold or stores.
    Histograms,
    /// Keeps the indices where this value is true.
    Filter(Value),
    /// Arranges the stores by these keys.
    Sort(&'a [Value]),
    Sequential,
    /// Runs the body once for each index, for what it prints or asserts.
    Visit,
    /// A user kernel.
    Placed(&'a Placed),
}

impl Step<'_> {
    /// The first of `steps`, with the inputs and the outputs of all, for a kernel that runs the others' nests too.
    pub fn joined(steps: &[Self]) -> Self {
        Self {
            prologue: steps.iter().flat_map(|step| step.prologue.clone()).collect(),
            inputs: steps.iter().flat_map(|step| step.inputs.clone()).collect(),
            outputs: steps.iter().flat_map(|step| step.outputs.clone()).collect(),
            ..steps[0]
        }
    }

    /// Whether `load` goes through neighbours as `along` counts up, from a start that a skeleton can work out for it:
    /// nothing else in its index `moves`, and the host knows its shape.
    pub fn reads_along(&self, load: &Load, along: Value, moves: impl Fn(&Value) -> bool) -> bool {
        let Some((&last, outer)) = load.index.split_last() else { return false };
        last == along && !outer.iter().any(moves) && load.shape[1..].iter().all(|&extent| self.is_on_host(extent))
    }

    pub fn work(&self) -> Work<'_> {
        match &self.nest.flow {
            Flow::Filter { keep } => return Work::Filter(*keep),
            Flow::Sort { keys } => return Work::Sort(keys),
            Flow::Sequential { .. } => return Work::Sequential,
            Flow::Visit => return Work::Visit,
            Flow::Placed(placed) => return Work::Placed(placed),
            Flow::Parallel | Flow::Segments { .. } => {}
        }
        match (&self.nest.fold, self.nest.scatters.as_slice()) {
            (Some(Fold { scan: Some(scan), .. }), scatters) if scatters.iter().all(Scatter::is_plain) => {
                scan.axis.map_or(Work::Scan, Work::ScanAlong)
            }
            (Some(fold), []) => Work::Reduce(fold),
            (None, scatters) if scatters.iter().all(Scatter::is_plain) => Work::Map,
            (None, [scatter]) if self.nest.stores.is_empty() => Work::Scatter(scatter),
            _ => Work::Histograms,
        }
    }

    /// The step that does only a `part` of this one's work.
    pub fn with_nest<'p>(&'p self, part: &'p Nest) -> Step<'p> {
        let (prologue, inputs, outputs) = (self.prologue.clone(), self.inputs.clone(), self.outputs.clone());
        Step { nest: part, prologue, inputs, outputs, ..*self }
    }

    /// The number of elements in a shape of the nest or of one of its scatters, which the host always knows.
    /// It is 0 if the step has no elements, because the shapes of a step that is skipped have passed no check.
    pub fn size_of<'h>(&self, shape: &[Value], host: &'h Host) -> HostVal<'h> {
        let on_host = |&extent| self.input(extent).and_then(|input| host.input(input)).expect("it is on the host");
        host.value(self.size).le(0).select(host.constant(0i64), host.product(shape.iter().map(on_host)))
    }

    /// The bytes of each field of the fold's items.
    pub fn item_sizes(&self) -> impl Iterator<Item = usize> {
        self.nest.fold.iter().flat_map(|fold| &fold.items).map(|&item| self.types.element(item).size())
    }

    /// Whether `value` is a scalar from outside that the host knows.
    pub fn is_on_host(&self, value: Value) -> bool {
        self.input(value).is_some_and(Input::is_on_host)
    }

    pub fn input(&self, value: Value) -> Option<Input> {
        self.inputs.iter().find(|input| input.0 == value).map(|input| input.1)
    }
}

/// A program that means something, but that this compiler cannot run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: `{}` {reason}", origin.at, origin.operation)]
pub struct Unsupported {
    pub origin: Origin,
    pub reason: String,
}
