//! Runs a Plan's instructions. It decides nothing: every choice is in the Plan.

mod foreign;
mod watch;

pub(crate) use watch::Trail;

use crate::arithmetic::compute;
use crate::array::{Array, Contents};
use crate::driver::{Access, Action, Operand};
use crate::memory::{Kind, Memory};
use crate::{Error, failure::Record, loaded::Loaded, log, queue::Course};
use std::ops::RangeInclusive;
use std::sync::{Arc, atomic::Ordering::Relaxed};
use warpfold_ir::{Scalar, interpret::Datum, message::Log};
use warpfold_plan::occupancy::Fit;
use warpfold_plan::{Argument, Buffer, Effort, Instr, Register, Slot};

/// So many elements take a GPU longer than the host takes to submit a step of a loop.
const LONG_LAUNCH: usize = 1 << 24;
/// A kernel that loops keeps pace with the host, so in a loop of fewer steps a batch of several would only delay it.
const FIRST_STEPS: u64 = 16;
/// A call of so many commands ends sooner if they go as one graph.
const SHORT_CHAIN: RangeInclusive<usize> = 2..=16;

impl Loaded {
    pub fn run(&self, arguments: Vec<Datum<Array>>, trail: Option<&mut Trail>) -> Result<Vec<Datum<Array>>, Error> {
        assert_eq!(arguments.len(), self.plan.params.len(), "there is an argument for each parameter");
        let mut call = Call {
            loaded: self,
            registers: self.plan.registers.clone(),
            course: Course::call(self.plan.forks),
            is_checked: false,
            has_looped: false,
            buffers: vec![None; self.plan.buffers.len()],
            inherited: vec![],
            own: None,
            log: Log::default(),
            trail,
        };
        self.plan.params.iter().zip(arguments).for_each(|(&slot, argument)| call.receive(slot, argument));
        self.anticipate(&call.registers);
        if self.is_short_chain.load(Relaxed) {
            call.course.hold_back();
            call.holding(|call| call.run(&self.plan.code))?;
        } else {
            call.run(&self.plan.code)?;
        }
        let is_short = !call.has_looped && SHORT_CHAIN.contains(&call.course.commands);
        self.is_short_chain.store(is_short && self.may_hold_back, Relaxed);
        let failure = call.doubt()?;
        // With no array to carry it, a failure must be reported now.
        if call.own.is_some() && self.plan.results.iter().all(|slot| matches!(slot, Slot::Register(_))) {
            failure.iter().try_for_each(|record| report(record))?;
        }
        let result = |&slot: &Slot| match slot {
            Slot::Register(register) => Datum::Scalar(call.registers[register.0]),
            Slot::Buffer(buffer) => {
                Datum::Array(Array(Contents::Device { memory: call.memory(buffer).clone(), failure: failure.clone() }))
            }
        };
        Ok(self.plan.results.iter().map(result).collect())
    }
}

struct Call<'a> {
    loaded: &'a Loaded,
    registers: Vec<Scalar>,
    buffers: Vec<Option<Arc<Memory>>>,
    /// The records of arguments that may yet turn out to have failed.
    inherited: Vec<Arc<Record>>,
    /// This call's record, once something has needed one. It includes the inherited ones.
    own: Option<Arc<Record>>,
    /// Whether the host has found that nothing so far has failed.
    is_checked: bool,
    /// A plan may have loops that this call never reaches.
    has_looped: bool,
    course: Course,
    log: Log,
    trail: Option<&'a mut Trail>,
}

impl Call<'_> {
    fn receive(&mut self, slot: Slot, argument: Datum<Array>) {
        match (slot, argument) {
            (Slot::Register(register), Datum::Scalar(value)) if value.ty() == self.registers[register.0].ty() => {
                self.registers[register.0] = value;
            }
            (Slot::Buffer(buffer), Datum::Array(Array(Contents::Device { memory, failure })))
                if memory.element == self.loaded.plan.buffers[buffer.0] =>
            {
                self.buffers[buffer.0] = Some(memory);
                let is_new = |record: &Arc<Record>| !self.inherited.iter().any(|known| Arc::ptr_eq(known, record));
                self.inherited.extend(failure.filter(|record| !record.is_known_good() && is_new(record)));
            }
            _ => panic!("an argument has the type of its parameter"),
        }
    }

    fn size(&self, register: Register) -> usize {
        self.registers[register.0].bits() as usize
    }

    fn memory(&self, buffer: Buffer) -> &Arc<Memory> {
        self.buffers[buffer.0].as_ref().expect("a buffer is used only while it holds memory")
    }

    /// Whether nothing else can see a buffer change.
    fn owns(&mut self, buffer: Buffer) -> bool {
        self.buffers[buffer.0].as_mut().and_then(Arc::get_mut).is_some_and(|memory| !memory.is_lent())
    }

    fn own_record(&mut self) -> Result<Arc<Record>, Error> {
        let Loaded { device, faults, .. } = self.loaded;
        if self.own.is_none() {
            self.own = Some(Record::new(device, &mut self.course, faults, &self.inherited)?);
        }
        Ok(self.own.clone().expect("it was just set"))
    }

    /// The record that tells whether the work so far went well, unless it is sure to have.
    fn doubt(&mut self) -> Result<Option<Arc<Record>>, Error> {
        let can_fail = self.own.is_some() && !self.loaded.plan.faults.is_empty();
        match self.inherited.as_slice() {
            _ if self.is_checked => Ok(None),
            [] if !can_fail => Ok(None),
            [only] if !can_fail => Ok(Some(only.clone())),
            _ => self.own_record().map(Some),
        }
    }

    fn run(&mut self, code: &[Instr]) -> Result<(), Error> {
        for instr in code {
            // Most instructions are arithmetic, which is kept apart from all that can fail.
            match instr {
                Instr::Const { result, value } => self.registers[result.0] = *value,
                Instr::Copy { result, source } => self.registers[result.0] = self.registers[source.0],
                Instr::Compute { result, op, operands } => {
                    self.registers[result.0] = compute(*op, operands, &self.registers)
                }
                _ => self.step(instr)?,
            }
        }
        Ok(())
    }

    fn step(&mut self, instr: &Instr) -> Result<(), Error> {
        let Loaded { plan, device, .. } = self.loaded;
        match instr {
            Instr::Const { .. } | Instr::Copy { .. } | Instr::Compute { .. } => unreachable!("`run` does arithmetic"),
            Instr::Check { holds, .. } if self.registers[holds.0].is_true() => {}
            Instr::Check { fault, .. } => return Err(Error::Failed(fault.map(|operand| self.registers[operand.0]))),
            Instr::Print(line) => self.log.print(line, |value| self.registers[value.0]),
            Instr::If { condition, then, otherwise } => {
                self.run(if self.registers[condition.0].is_true() { then } else { otherwise })?
            }
            Instr::Repeat { body, again } => {
                self.has_looped = true;
                let repeat = |call: &mut Self| call.repeat(body, *again);
                if self.course.enter_loop() { self.holding(repeat) } else { repeat(self) }?
            }
            Instr::Allocate { buffer, len, zeroed } => {
                let kind = match zeroed {
                    true => Kind::Zeroed,
                    false if plan.for_host[buffer.0] => Kind::Pinned,
                    false => Kind::Unwritten,
                };
                self.buffers[buffer.0] =
                    Some(Arc::new(Memory::new(device, plan.buffers[buffer.0], self.size(*len), kind)?));
            }
            Instr::Reuse { buffer, len, min_len, spares, overlaps } => {
                let len = self.size(*len);
                let is_free =
                    |spare: &&Buffer| len as i64 >= *min_len && self.owns(**spare) && self.memory(**spare).len == len;
                let memory = match spares.iter().find(is_free) {
                    Some(&spare) => {
                        self.registers[overlaps.0] = true.into();
                        self.memory(spare).clone()
                    }
                    None => Arc::new(Memory::new(device, plan.buffers[buffer.0], len, Kind::Unwritten)?),
                };
                self.buffers[buffer.0] = Some(memory);
            }
            Instr::TryAllocate { buffer, len, granted } => {
                self.buffers[buffer.0] =
                    Memory::reserve(device, plan.buffers[buffer.0], self.size(*len))?.map(Arc::new);
                self.registers[granted.0] = self.buffers[buffer.0].is_some().into();
            }
            Instr::Truncate { buffer, len } => {
                let len = self.size(*len);
                let memory = self.buffers[buffer.0].as_mut().and_then(Arc::get_mut).expect("nothing else refers to it");
                memory.len = memory.len.min(len);
            }
            Instr::Length { result, buffer } => self.registers[result.0] = (self.memory(*buffer).len as i64).into(),
            Instr::Constant { buffer, constant } => {
                self.buffers[buffer.0] = Some(self.loaded.constant(*constant)?.clone())
            }
            Instr::Share { buffer, source } => self.buffers[buffer.0] = Some(self.memory(*source).clone()),
            Instr::Move { buffer, source } => self.buffers[buffer.0] = self.buffers[source.0].take(),
            Instr::Own(buffer) => {
                if !self.owns(*buffer) {
                    let shared = self.memory(*buffer).clone();
                    self.buffers[buffer.0] = Some(Arc::new(shared.duplicate(&mut self.course)?));
                }
            }
            Instr::Release(buffer) => self.buffers[buffer.0] = None,
            Instr::Read { result, buffer, position } => self.registers[result.0] = self.read(*buffer, *position)?,
            Instr::Fit { kernel, arguments, block, resident } => {
                let fit = self.loaded.kernel(*kernel)?.fit.map_or_else(|| self.fit(*kernel, arguments), Ok)?;
                (self.registers[block.0], self.registers[resident.0]) =
                    (i64::from(fit.block).into(), i64::from(fit.resident).into());
            }
            Instr::Foreign(call) => self.call_back(call)?,
            Instr::Launch { grid, .. } if self.size(*grid) == 0 => {}
            Instr::Launch { kernel, arguments, grid, block } => self.launch(*kernel, arguments, *grid, *block)?,
        }
        Ok(())
    }

    /// Submits the commands that `work` has held back, even if it fails.
    fn holding(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        work(self).and(self.loaded.device.with_queue(|queue| queue.stop_holding(&mut self.course)))
    }

    fn repeat(&mut self, body: &[Instr], again: Register) -> Result<(), Error> {
        loop {
            self.run(body)?;
            if !self.registers[again.0].is_true() {
                return Ok(());
            }
            self.loaded.device.with_queue(|queue| queue.end_step(&mut self.course))?;
        }
    }

    fn read(&mut self, buffer: Buffer, position: Register) -> Result<Scalar, Error> {
        let (doubt, element, mut bytes) = (self.doubt()?, self.loaded.plan.buffers[buffer.0], [0; 8]);
        let (offset, size) = (self.size(position) * element.size(), element.size());
        // The element is asked for first, so that one wait serves for it and for the record.
        let fetch = self.memory(buffer).fetch(offset, size);
        doubt.iter().try_for_each(|record| report(record))?;
        fetch?.finish(&mut bytes[..size])?;
        self.is_checked = true;
        Ok(Scalar::read(element, &bytes))
    }

    fn fit(&self, kernel: usize, arguments: &[Argument]) -> Result<Fit, Error> {
        let shared_bytes = |threads| self.shared_bytes(kernel, arguments, threads);
        let sizes = &self.loaded.plan.kernels[kernel].shape.sizes;
        self.loaded.kernel(kernel)?.module.fit(sizes, &shared_bytes).ok_or_else(|| {
            let bytes = shared_bytes(sizes[0]);
            Error::Driver(format!(
                "a block needs {bytes} bytes of shared memory, more than it can have; use a narrower element"
            ))
        })
    }

    fn shared_bytes(&self, kernel: usize, arguments: &[Argument], threads: u32) -> u64 {
        self.loaded.plan.kernels[kernel].shared_bytes(threads, |param| match arguments[param as usize] {
            Argument::Register(register) => self.size(register) as u64,
            other => unreachable!("{other:?} is no length"),
        })
    }

    fn launch(&mut self, kernel: usize, arguments: &[Argument], grid: Register, block: Register) -> Result<(), Error> {
        let Loaded { plan, device, faults, .. } = self.loaded;
        let compiled = self.loaded.kernel(kernel)?;
        let record = if arguments.contains(&Argument::Failure) { Some(self.own_record()?) } else { None };
        let lines = arguments.contains(&Argument::Log).then(|| log::allocate(device)).transpose()?;
        let [grid, block] =
            [grid, block].map(|size| u32::try_from(self.size(size)).expect("skeletons cap their grids"));
        let shared_bytes = self.shared_bytes(kernel, arguments, block);
        let Effort { size, loops, .. } = plan.efforts[kernel];
        let ticks = 2 + (self.size(size) >> 18) as u64 + if loops { 1000 } else { 0 };
        self.course.has_long_launch |= self.size(size) >= if loops { LONG_LAUNCH / 16 } else { LONG_LAUNCH };
        self.course.has_long_launch |= loops && self.course.taken < FIRST_STEPS;
        if self.trail.is_some() || device.profiler.is_timing() {
            self.watch((kernel, compiled), arguments, [grid, block]);
        }
        let operand = |(argument, &access): (&Argument, &Access)| match *argument {
            Argument::Register(register) => Operand::Scalar(self.registers[register.0]),
            Argument::Buffer(buffer) => {
                Operand::Memory(self.buffers[buffer.0].as_deref().expect("it is allocated"), access)
            }
            Argument::Counters => Operand::Counters,
            Argument::Failure => Operand::Memory(&record.as_ref().expect("it was just made").memory, Access::Report),
            Argument::FaultBase => Operand::Scalar(faults.base.into()),
            Argument::Log => Operand::Memory(lines.as_ref().expect("it was just made"), access),
        };
        let operands: Vec<_> = arguments.iter().zip(&compiled.accesses).map(operand).collect();
        let action = Action::Launch { module: compiled.module.clone(), grid, block, shared_bytes };
        device.submit(&mut self.course, action, &operands, ticks)?;
        self.course.note = None;
        device.launches.fetch_add(1, Relaxed);
        lines.iter().try_for_each(|lines| log::drain(lines, &plan.lines, &mut self.log))?;
        if let Some(record) = record {
            self.is_checked = device.is_synchronous;
            if device.is_synchronous {
                report(&record)?;
            }
        }
        Ok(())
    }
}

fn report(record: &Record) -> Result<(), Error> {
    record.peek()?.map_or(Ok(()), |failure| Err(Error::Failed(failure)))
}
