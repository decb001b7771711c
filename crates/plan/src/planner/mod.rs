//! Gives each value outside the nests a home, and hands each nest to the target.
//!
//! A scalar lives on the host if the host needs it or has its operands. Otherwise it depends on a total that is still
//! on the device, and is *deferred*: the kernels that use it compute it themselves, so the host never waits for it.

mod block;
mod control;
mod convoy;
mod fills;
mod foreign;
mod step;

use crate::placement::{Placement, always_fires, steers_arrays, walks_arrays};
use crate::tuning::THRESHOLDS;
use crate::{
    Buffer, Effort, Host, HostVal, Input, Instr, Plan, Slot, Target, Unsupported, for_host, registers, release,
};
use rustc_hash::{FxHashMap, FxHashSet};
use warpfold_ir::graph::{Graph, Load, Op, Type, Types, Value};
use warpfold_ir::{BinaryOp, Scalar, ScalarOp, UnaryOp};

/// The most operations that a kernel repeats to get one deferred scalar. More become a step of their own.
const MAX_DEFERRED: usize = 64;

type Outcome = Result<(), Unsupported>;

/// Plans a graph that has been optimised, and so ends its parameters with the tunable thresholds.
pub fn plan(graph: &Graph, target: &dyn Target) -> Result<Plan, Unsupported> {
    let host = Host::default();
    let mut planner = Planner::new(graph, &host, target);
    let (params, thresholds) = graph.params.split_at(graph.params.len() - THRESHOLDS.len());
    let params = params.iter().map(|&param| planner.bind(param)).collect();
    for ((&param, name), value) in thresholds.iter().zip(THRESHOLDS).zip(target.thresholds().tunable) {
        if planner.uses.contains_key(&param) {
            planner.settle(param, Input::Register(target.tuning().read(&host, name, value).register));
        }
    }
    planner.block(&graph.body)?;
    let results: Vec<_> = graph.results.iter().map(|&result| planner.slot(result)).collect();
    let Planner { notes, efforts, latest, forks, .. } = planner;
    let forks = forks || Slot::buffers(&results).any(|result| !latest.contains(&result));
    let mut plan = Plan { params, results, notes, efforts, forks, ..host.finish() };
    registers::presets::extract(&mut plan);
    plan.for_host = for_host::find(&plan);
    registers::tidy(&mut plan);
    release::insert(&mut plan);
    Ok(plan)
}

#[derive(Clone, Copy)]
enum Home {
    Ready(Input),
    /// Its operation's position in [`Planner::deferred`], and how many operations it takes in all.
    Deferred {
        position: usize,
        weight: usize,
    },
}

struct Planner<'a> {
    host: &'a Host,
    target: &'a dyn Target,
    types: Types,
    homes: Vec<Option<Home>>,
    placement: Placement,
    uses: FxHashMap<Value, usize>,
    deferred: Vec<&'a Op>,
    /// Cells that were read into registers, which hold them only until the branch that read them ends.
    fetched: Vec<(Value, Buffer)>,
    notes: Vec<String>,
    efforts: Vec<Effort>,
    /// The outputs of the latest step.
    latest: Vec<Buffer>,
    forks: bool,
    /// The nests that the next one rides with, by the tokens of their bodies.
    followed: FxHashSet<Value>,
    /// Whether the nests that are being taken are fills that go together.
    gathers_fills: bool,
    /// The steps so far of a convoy, or of such fills.
    waiting: Vec<step::Waiting<'a>>,
}

impl<'a> Planner<'a> {
    fn new(graph: &Graph, host: &'a Host, target: &'a dyn Target) -> Self {
        Self {
            host,
            target,
            types: graph.types.clone(),
            homes: vec![None; graph.types.count()],
            placement: Placement::of(graph),
            uses: graph.use_counts(),
            deferred: Vec::new(),
            fetched: Vec::new(),
            notes: Vec::new(),
            efforts: Vec::new(),
            latest: Vec::new(),
            forks: false,
            followed: FxHashSet::default(),
            gathers_fills: false,
            waiting: Vec::new(),
        }
    }

    fn home(&self, value: Value) -> Home {
        self.homes[value.index()].expect("a value is defined before it is used")
    }

    fn settle(&mut self, value: Value, input: Input) {
        self.homes[value.index()] = Some(Home::Ready(input));
    }

    fn new_slot(&self, model: Value) -> Slot {
        match self.types.of(model) {
            Type::Scalar(ty) if self.placement.stays[model.index()] => Slot::Buffer(self.host.declare(ty)),
            Type::Scalar(ty) => Slot::Register(self.host.new_register(ty)),
            Type::Array(element) => Slot::Buffer(self.host.declare(element)),
        }
    }

    /// Makes a new slot the home of `value`.
    fn bind(&mut self, value: Value) -> Slot {
        let slot = self.new_slot(value);
        let input = match slot {
            Slot::Register(register) => Input::Register(register),
            Slot::Buffer(buffer) if self.types.is_array(value) => Input::Array(buffer),
            Slot::Buffer(buffer) => Input::Cell(buffer),
        };
        self.settle(value, input);
        slot
    }

    fn slot(&mut self, value: Value) -> Slot {
        if self.types.is_array(value) {
            Slot::Buffer(self.buffer(value))
        } else {
            Slot::Register(self.on_host(value).register)
        }
    }

    fn buffer(&self, array: Value) -> Buffer {
        let Home::Ready(Input::Array(buffer)) = self.home(array) else { unreachable!("{array} is an array") };
        buffer
    }

    fn on_host(&mut self, value: Value) -> HostVal<'a> {
        let Home::Ready(input) = self.home(value) else {
            unreachable!("the host needs {value}, so it is not deferred")
        };
        if let Input::Cell(buffer) = input {
            let read = self.host.read(buffer, 0);
            self.settle(value, Input::Register(read.register));
            self.fetched.push((value, buffer));
            return read;
        }
        self.host.input(input).expect("it is a scalar")
    }

    fn all_on_host(&mut self, values: &[Value]) -> Vec<HostVal<'a>> {
        values.iter().map(|&value| self.on_host(value)).collect()
    }

    fn is_true(&self, token: Value) -> bool {
        matches!(self.home(token), Home::Ready(Input::Constant(value)) if value.is_true())
    }

    fn is_for_host(&self, op: &Op) -> bool {
        always_fires(op) || op.results().iter().any(|result| self.placement.wanted[result.index()])
    }

    fn op(&mut self, op: &'a Op) -> Outcome {
        if matches!(op, Op::Nest(_) | Op::Foreign(_) | Op::Const { .. } | Op::ConstArray { .. })
            || steers_arrays(op, &self.types)
        {
            return self.run_on_host(op);
        }
        if walks_arrays(op) {
            return self.serial_step(&[op]);
        }
        let (operands, results) = (op.free_values(), op.results());
        let host_has = |&value: &Value| matches!(self.home(value), Home::Ready(input) if input.is_on_host());
        if self.is_for_host(op) || operands.iter().all(host_has) {
            return self.run_on_host(op);
        }
        let mut weight = 0;
        op.walk(&mut |inner| weight += if matches!(inner, Op::Loop(_)) { MAX_DEFERRED + 1 } else { 1 });
        for &operand in &operands {
            if let Home::Deferred { weight: more, .. } = self.home(operand) {
                weight += more;
            }
        }
        if weight > MAX_DEFERRED {
            return self.serial_step(&[op]);
        }
        let home = Home::Deferred { position: self.deferred.len(), weight };
        results.iter().for_each(|result| self.homes[result.index()] = Some(home));
        self.deferred.push(op);
        Ok(())
    }

    fn run_on_host(&mut self, op: &'a Op) -> Outcome {
        match op {
            Op::Const { result, value } => self.settle(*result, Input::Constant(*value)),
            Op::ConstArray { result, data } => {
                self.settle(*result, Input::Array(self.host.constant_array(data.clone())))
            }
            Op::Scalar { result, op: ScalarOp::Foreign(applied), operands, token: _ } => {
                let value = self.fallback(*applied, operands)?;
                self.settle(*result, Input::Register(value.register));
            }
            Op::Scalar { result, op, operands, token: _ } => {
                let operands = self.all_on_host(operands);
                self.settle(*result, Input::Register(self.host.compute(*op, &operands).register));
            }
            Op::Check { result, token, holds, fault } => {
                let mut holds = self.on_host(*holds);
                if !self.is_true(*token) {
                    holds = holds.with(BinaryOp::Or, self.host.compute(UnaryOp::Not, &[self.on_host(*token)]));
                }
                let fault = fault.map(|&value| self.on_host(value).register);
                self.host.push(Instr::Check { holds: holds.register, fault });
                // A failure on the host ends the call, so past the check its token is as good as the one before.
                self.homes[result.index()] = Some(self.home(*token));
            }
            Op::Print { token, line } => {
                let (token, line) = (self.on_host(*token), line.map(|&value| self.on_host(value).register));
                self.host.when(token, || self.host.push(Instr::Print(line)));
            }
            Op::Load(load) => self.load(load),
            Op::If(branch) => self.branch(branch)?,
            Op::Loop(repeated) => self.repeat(repeated)?,
            Op::Nest(nest) => self.step(nest)?,
            Op::Foreign(call) => self.callback(call)?,
            Op::Effect(_) => unreachable!("an effect stays in its kernel"),
        }
        Ok(())
    }

    fn load(&mut self, load: &Load) {
        let (shape, index) = (self.all_on_host(&load.shape), self.all_on_host(&load.index));
        let position = shape
            .into_iter()
            .zip(index)
            .fold(self.host.constant(0i64), |position, (extent, at)| position * extent + at);
        let (token, result) =
            (self.on_host(load.token), self.host.constant(Scalar::zero(self.types.element(load.result))));
        let read =
            Instr::Read { result: result.register, buffer: self.buffer(load.array), position: position.register };
        self.host.push(Instr::If { condition: token.register, then: vec![read], otherwise: vec![] });
        self.settle(load.result, Input::Register(result.register));
    }
}
