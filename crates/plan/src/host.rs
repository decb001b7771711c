//! Builds a Plan's host code from ordinary Rust expressions and closures.

use crate::{Argument, Buffer, Input, Instr, Parameter, Plan, Register, Tunable};
use std::cell::RefCell;
use warpfold_ir::kernel::Kernel;
use warpfold_ir::{ArrayData, BinaryOp, CompareOp, Fault, Scalar, ScalarOp, ScalarType, message::Line};

#[derive(Default)]
pub struct Host {
    /// Its `code` is the innermost list of instructions that is being written.
    plan: RefCell<Plan>,
}

/// A register, with arithmetic for sizes.
#[derive(Clone, Copy)]
pub struct HostVal<'h> {
    host: &'h Host,
    pub register: Register,
}

/// A [`HostVal`], or an `i64` that is known already.
pub trait Size<'h>: Copy {
    fn on(self, host: &'h Host) -> HostVal<'h>;
}

impl<'h> Size<'h> for HostVal<'h> {
    fn on(self, _: &'h Host) -> HostVal<'h> {
        self
    }
}

impl<'h> Size<'h> for i64 {
    fn on(self, host: &'h Host) -> HostVal<'h> {
        host.constant(self)
    }
}

impl Host {
    pub(crate) fn finish(self) -> Plan {
        self.plan.into_inner()
    }

    pub(crate) fn push(&self, instr: Instr) {
        self.plan.borrow_mut().code.push(instr);
    }

    /// Runs `write`, and takes the instructions that it adds.
    pub(crate) fn nested<R>(&self, write: impl FnOnce() -> R) -> (Vec<Instr>, R) {
        let outer = std::mem::take(&mut self.plan.borrow_mut().code);
        let result = write();
        (std::mem::replace(&mut self.plan.borrow_mut().code, outer), result)
    }

    pub(crate) fn new_register(&self, ty: ScalarType) -> Register {
        Register(append(&mut self.plan.borrow_mut().registers, Scalar::zero(ty)))
    }

    /// A register for `parameter` that starts as `value`.
    pub(crate) fn tunable(&self, parameter: &'static Parameter, value: i64) -> HostVal<'_> {
        let Plan { registers, tunables, .. } = &mut *self.plan.borrow_mut();
        let is_same =
            |known: &&Tunable| known.parameter == parameter && registers[known.register.0].int() == value.into();
        if let Some(known) = tunables.iter().find(is_same) {
            return self.value(known.register);
        }
        let register = Register(append(registers, value.into()));
        tunables.push(Tunable { parameter, register });
        self.value(register)
    }

    pub(crate) fn constant_array(&self, data: ArrayData) -> Buffer {
        let buffer = self.declare(data.element());
        let constant = append(&mut self.plan.borrow_mut().constants, data);
        self.push(Instr::Constant { buffer, constant });
        buffer
    }

    pub(crate) fn kernel_names_from(&self, first: usize) -> Vec<String> {
        self.plan.borrow().kernels[first..].iter().map(|kernel| kernel.name.clone()).collect()
    }

    pub(crate) fn kernel(&self, number: usize) -> Kernel {
        self.plan.borrow().kernels[number].clone()
    }

    pub(crate) fn kernel_count(&self) -> usize {
        self.plan.borrow().kernels.len()
    }

    pub fn type_of(&self, register: Register) -> ScalarType {
        self.plan.borrow().registers[register.0].ty()
    }

    pub fn element_of(&self, buffer: Buffer) -> ScalarType {
        self.plan.borrow().buffers[buffer.0]
    }

    pub fn value(&self, register: Register) -> HostVal<'_> {
        HostVal { host: self, register }
    }

    /// The value of an input, if the host has it.
    pub fn input(&self, input: Input) -> Option<HostVal<'_>> {
        match input {
            Input::Constant(value) => Some(self.constant(value)),
            Input::Register(register) => Some(self.value(register)),
            Input::Array(_) | Input::Cell(_) => None,
        }
    }

    pub fn constant(&self, value: impl Into<Scalar>) -> HostVal<'_> {
        let value = value.into();
        let result = self.new_register(value.ty());
        self.push(Instr::Const { result, value });
        self.value(result)
    }

    pub fn compute(&self, op: impl Into<ScalarOp>, operands: &[HostVal]) -> HostVal<'_> {
        let (op, operands): (_, Vec<_>) = (op.into(), operands.iter().map(|operand| operand.register).collect());
        let types: Vec<_> = operands.iter().map(|&operand| self.type_of(operand)).collect();
        let result =
            self.new_register(op.result_type(&types).unwrap_or_else(|| panic!("`{op}` does not apply to {types:?}")));
        self.push(Instr::Compute { result, op, operands });
        self.value(result)
    }

    pub fn product<'h>(&'h self, factors: impl IntoIterator<Item = HostVal<'h>>) -> HostVal<'h> {
        factors.into_iter().reduce(|left, right| left * right).unwrap_or_else(|| self.constant(1i64))
    }

    /// Picks between two pieces of host code when the plan runs.
    pub fn branch<E>(
        &self,
        condition: HostVal,
        then: impl FnOnce() -> Result<(), E>,
        otherwise: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let (then, otherwise) = (self.nested(then), self.nested(otherwise));
        self.push(Instr::If { condition: condition.register, then: then.0, otherwise: otherwise.0 });
        then.1.and(otherwise.1)
    }

    /// Runs a piece of host code only if `condition` holds when the plan runs.
    pub fn when(&self, condition: HostVal, then: impl FnOnce()) {
        let then = self.nested(then).0;
        self.push(Instr::If { condition: condition.register, then, otherwise: vec![] });
    }

    /// Runs a piece of host code, and again for as long as the condition that it gives holds.
    pub fn repeat<'h>(&'h self, body: impl FnOnce() -> HostVal<'h>) {
        let (body, again) = self.nested(body);
        self.push(Instr::Repeat { body, again: again.register });
    }

    /// A reference that holds nothing until [`Host::allocate`]; kernels can name it before its length is known.
    pub fn declare(&self, element: ScalarType) -> Buffer {
        Buffer(append(&mut self.plan.borrow_mut().buffers, element))
    }

    pub fn allocate<'h>(&'h self, buffer: Buffer, len: impl Size<'h>) {
        self.push(Instr::Allocate { buffer, len: len.on(self).register, zeroed: false });
    }

    pub fn allocate_zeros<'h>(&'h self, buffer: Buffer, len: impl Size<'h>) {
        self.push(Instr::Allocate { buffer, len: len.on(self).register, zeroed: true });
    }

    /// See [`Instr::TryAllocate`]. Gives whether it allocated.
    pub fn try_allocate<'h>(&'h self, buffer: Buffer, len: impl Size<'h>) -> HostVal<'h> {
        let granted = self.new_register(ScalarType::Bool);
        self.push(Instr::TryAllocate { buffer, len: len.on(self).register, granted });
        self.value(granted)
    }

    /// See [`Instr::Truncate`].
    pub fn truncate<'h>(&'h self, buffer: Buffer, len: impl Size<'h>) {
        self.push(Instr::Truncate { buffer, len: len.on(self).register });
    }

    pub fn length(&self, buffer: Buffer) -> HostVal<'_> {
        let result = self.new_register(ScalarType::I64);
        self.push(Instr::Length { result, buffer });
        self.value(result)
    }

    /// See [`Instr::Share`].
    pub fn share(&self, buffer: Buffer, source: Buffer) {
        self.push(Instr::Share { buffer, source });
    }

    /// See [`Instr::Move`].
    pub fn hand_over(&self, buffer: Buffer, source: Buffer) {
        self.push(Instr::Move { buffer, source });
    }

    /// See [`Instr::Read`].
    pub fn read<'h>(&'h self, buffer: Buffer, position: impl Size<'h>) -> HostVal<'h> {
        let result = self.new_register(self.element_of(buffer));
        self.push(Instr::Read { result, buffer, position: position.on(self).register });
        self.value(result)
    }

    /// An `i64` register that kernels can name before [`Host::assign`] sets it.
    pub fn declare_size(&self) -> HostVal<'_> {
        self.value(self.new_register(ScalarType::I64))
    }

    pub fn assign(&self, target: HostVal, source: HostVal) {
        self.push(Instr::Copy { result: target.register, source: source.register });
    }

    /// Records a check that a kernel makes, and gives its number.
    pub fn add_fault(&self, fault: Fault<ScalarType>) -> usize {
        append(&mut self.plan.borrow_mut().faults, fault)
    }

    /// Records a line that a kernel prints, and gives its number.
    pub fn add_line(&self, line: Line<ScalarType>) -> usize {
        append(&mut self.plan.borrow_mut().lines, line)
    }

    pub fn add_kernel(&self, kernel: Kernel) -> usize {
        append(&mut self.plan.borrow_mut().kernels, kernel)
    }

    /// See [`Instr::Fit`]. Gives the block size, then the resident blocks.
    pub fn fit(&self, kernel: usize, arguments: &[Argument]) -> (HostVal<'_>, HostVal<'_>) {
        let (block, resident) = (self.declare_size(), self.declare_size());
        self.push(Instr::Fit {
            kernel,
            arguments: arguments.to_vec(),
            block: block.register,
            resident: resident.register,
        });
        (block, resident)
    }

    pub fn launch(&self, kernel: usize, arguments: Vec<Argument>, grid: HostVal, block: HostVal) {
        self.push(Instr::Launch { kernel, arguments, grid: grid.register, block: block.register });
    }
}

fn append<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

impl<'h> HostVal<'h> {
    pub fn with(self, op: impl Into<ScalarOp>, other: impl Size<'h>) -> Self {
        self.host.compute(op, &[self, other.on(self.host)])
    }

    pub fn min(self, other: impl Size<'h>) -> Self {
        self.with(BinaryOp::Min, other)
    }

    pub fn max(self, other: impl Size<'h>) -> Self {
        self.with(BinaryOp::Max, other)
    }

    pub fn le(self, other: impl Size<'h>) -> Self {
        self.with(CompareOp::Le, other)
    }

    pub fn select(self, then: impl Size<'h>, otherwise: impl Size<'h>) -> Self {
        self.host.compute(ScalarOp::Select, &[self, then.on(self.host), otherwise.on(self.host)])
    }

    /// For factors that are not negative.
    pub fn saturating_mul(self, factor: Self) -> Self {
        self.le(self.host.constant(i64::MAX) / factor.max(1)).select(self * factor, i64::MAX)
    }

    pub fn div_ceil(self, divisor: impl Size<'h>) -> Self {
        (self + divisor - 1) / divisor
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident => $op:ident),*) => {$(
        impl<'h, S: Size<'h>> std::ops::$trait<S> for HostVal<'h> {
            type Output = Self;

            fn $method(self, other: S) -> Self {
                self.with(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add => Add, Sub sub => Sub, Mul mul => Mul, Div div => Div, BitAnd bitand => And);
