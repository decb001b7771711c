//! Runs a Plan's instructions. It decides nothing: every choice is in the Plan.

use crate::Error;
use crate::array::{Array, Contents};
use crate::device::{Device, Memory};
use crate::driver::{Module, Operand};
use crate::failure::{FaultTable, Record};
use std::sync::{Arc, OnceLock, atomic::Ordering::Relaxed};
use warpfold_ir::{Scalar, interpret::Datum};
use warpfold_plan::{Argument, Buffer, Instr, Plan, Register, Slot};

/// A plan, with the kernels and constants that calls have needed so far.
pub(crate) struct Loaded {
    pub plan: Plan,
    modules: Vec<OnceLock<Arc<dyn Module>>>,
    constants: Vec<OnceLock<Arc<Memory>>>,
    faults: Arc<FaultTable>,
    device: Arc<Device>,
}

impl Loaded {
    pub fn new(device: Arc<Device>, plan: Plan) -> Self {
        let modules = plan.kernels.iter().map(|_| OnceLock::new()).collect();
        let constants = plan.constants.iter().map(|_| OnceLock::new()).collect();
        Self { modules, constants, faults: FaultTable::new(plan.faults.clone()), plan, device }
    }

    pub fn run(&self, arguments: Vec<Datum<Array>>) -> Result<Vec<Datum<Array>>, Error> {
        assert_eq!(arguments.len(), self.plan.params.len(), "there is an argument for each parameter");
        let registers = self.plan.registers.iter().map(|&ty| Scalar::zero(ty)).collect();
        let mut call = Call {
            loaded: self,
            registers,
            buffers: vec![None; self.plan.buffers.len()],
            inherited: vec![],
            own: None,
        };
        self.plan.params.iter().zip(arguments).for_each(|(&slot, argument)| call.receive(slot, argument));
        call.run(&self.plan.code)?;
        let failure = call.doubt()?;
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

    fn own_record(&mut self) -> Result<Arc<Record>, Error> {
        if self.own.is_none() {
            self.own = Some(Record::new(&self.loaded.device, &self.loaded.faults, &self.inherited)?);
        }
        Ok(self.own.clone().expect("it was just set"))
    }

    /// The record that tells whether the work so far went well, unless it is sure to have.
    fn doubt(&mut self) -> Result<Option<Arc<Record>>, Error> {
        let can_fail =
            self.own.is_some() && !self.loaded.plan.faults.is_empty() && !self.loaded.device.driver.is_synchronous();
        match self.inherited.as_slice() {
            [] if !can_fail => Ok(None),
            [only] if !can_fail => Ok(Some(only.clone())),
            _ => self.own_record().map(Some),
        }
    }

    fn run(&mut self, code: &[Instr]) -> Result<(), Error> {
        code.iter().try_for_each(|instr| self.step(instr))
    }

    fn step(&mut self, instr: &Instr) -> Result<(), Error> {
        let Loaded { plan, device, constants, .. } = self.loaded;
        match instr {
            Instr::Const { result, value } => self.registers[result.0] = *value,
            Instr::Copy { result, source } => self.registers[result.0] = self.registers[source.0],
            Instr::Compute { result, op, operands } => {
                let mut values = [false.into(); 3];
                operands.iter().zip(&mut values).for_each(|(operand, value)| *value = self.registers[operand.0]);
                self.registers[result.0] = op.eval(&values);
            }
            Instr::Check { holds, .. } if self.registers[holds.0].is_true() => {}
            Instr::Check { fault, .. } => return Err(Error::Failed(fault.map(|operand| self.registers[operand.0]))),
            Instr::If { condition, then, otherwise } => {
                self.run(if self.registers[condition.0].is_true() { then } else { otherwise })?
            }
            Instr::Repeat { body, again } => loop {
                self.run(body)?;
                if !self.registers[again.0].is_true() {
                    break;
                }
            },
            Instr::Allocate { buffer, len, zeroed } => {
                let allocate = if *zeroed { Device::zeros } else { Device::allocate };
                self.buffers[buffer.0] = Some(allocate(device, plan.buffers[buffer.0], self.size(*len))?);
            }
            Instr::TryAllocate { buffer, len, granted } => {
                self.buffers[buffer.0] = device.try_allocate(plan.buffers[buffer.0], self.size(*len))?;
                self.registers[granted.0] = self.buffers[buffer.0].is_some().into();
            }
            Instr::Truncate { buffer, len } => {
                let len = self.size(*len);
                let memory = self.buffers[buffer.0].as_mut().and_then(Arc::get_mut).expect("nothing else refers to it");
                memory.len = memory.len.min(len);
            }
            Instr::Constant { buffer, constant } => {
                let (slot, data) = (&constants[*constant], &plan.constants[*constant]);
                if slot.get().is_none() {
                    _ = slot.set(device.upload(data.element(), data.bytes())?);
                }
                self.buffers[buffer.0] = slot.get().cloned();
            }
            Instr::Share { buffer, source } => self.buffers[buffer.0] = Some(self.memory(*source).clone()),
            Instr::Move { buffer, source } => self.buffers[buffer.0] = self.buffers[source.0].take(),
            Instr::Own(buffer) => {
                if self.buffers[buffer.0].as_mut().and_then(Arc::get_mut).is_none() {
                    self.buffers[buffer.0] = Some(self.memory(*buffer).duplicate()?);
                }
            }
            Instr::Release(buffer) => self.buffers[buffer.0] = None,
            Instr::Read { result, buffer, position } => {
                self.doubt()?.iter().try_for_each(|record| report(record))?;
                let (element, mut bytes) = (plan.buffers[buffer.0], [0; 8]);
                self.memory(*buffer).read(self.size(*position), &mut bytes[..element.size()])?;
                self.registers[result.0] = Scalar::read(element, &bytes);
            }
            Instr::Fit { kernel, arguments, block, resident } => {
                let shared_bytes = |threads| self.shared_bytes(*kernel, arguments, threads);
                let sizes = &plan.kernels[*kernel].shape.sizes;
                let fit = self.module(*kernel)?.fit(sizes, &shared_bytes).ok_or_else(|| {
                    let bytes = shared_bytes(sizes[0]);
                    Error::Driver(format!(
                        "a block needs {bytes} bytes of shared memory, more than it can have; use a narrower element"
                    ))
                })?;
                (self.registers[block.0], self.registers[resident.0]) =
                    (i64::from(fit.block).into(), i64::from(fit.resident).into());
            }
            Instr::Launch { grid, .. } if self.size(*grid) == 0 => {}
            Instr::Launch { kernel, arguments, grid, block } => self.launch(*kernel, arguments, *grid, *block)?,
        }
        Ok(())
    }

    fn module(&self, kernel: usize) -> Result<&dyn Module, Error> {
        self.loaded.device.module(&self.loaded.modules[kernel], &self.loaded.plan.kernels[kernel])
    }

    fn shared_bytes(&self, kernel: usize, arguments: &[Argument], threads: u32) -> u64 {
        self.loaded.plan.kernels[kernel].shared_bytes(threads, |param| match arguments[param as usize] {
            Argument::Register(register) => self.size(register) as u64,
            other => unreachable!("{other:?} is no length"),
        })
    }

    fn launch(&mut self, kernel: usize, arguments: &[Argument], grid: Register, block: Register) -> Result<(), Error> {
        let record = arguments.contains(&Argument::Failure).then(|| self.own_record()).transpose()?;
        let operand = |argument: &Argument| match *argument {
            Argument::Register(register) => Operand::Scalar(self.registers[register.0]),
            Argument::Buffer(buffer) => Operand::Memory(self.memory(buffer).block()),
            Argument::Counters => Operand::Counters,
            Argument::Failure => Operand::Memory(record.as_ref().expect("it was just made").memory.block()),
            Argument::FaultBase => Operand::Scalar(self.loaded.faults.base.into()),
        };
        let operands: Vec<_> = arguments.iter().map(operand).collect();
        let [grid, block] =
            [grid, block].map(|size| u32::try_from(self.size(size)).expect("skeletons cap their grids"));
        self.module(kernel)?.launch(grid, block, self.shared_bytes(kernel, arguments, block), &operands)?;
        self.loaded.device.launches.fetch_add(1, Relaxed);
        record.filter(|_| self.loaded.device.driver.is_synchronous()).map_or(Ok(()), |record| report(&record))
    }
}

fn report(record: &Record) -> Result<(), Error> {
    record.peek()?.map_or(Ok(()), |failure| Err(Error::Failed(failure)))
}
