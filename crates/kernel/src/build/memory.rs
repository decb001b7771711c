//! Global and shared arrays, and the ways to access them.

use super::{Builder, Operand, Val};
use std::panic::Location;
use warpfold_ir::kernel::{Access, Address, AtomicOp, Length, Memory, Param, SharedArray, Stmt};
use warpfold_ir::{BinaryOp, ScalarType};

/// The most bytes that one access moves.
const WIDEST_ACCESS: usize = 16;

#[derive(Clone, Copy)]
pub struct Array<'k> {
    builder: &'k Builder,
    memory: Memory,
    element: ScalarType,
}

impl Builder {
    pub fn buffer_param(&self, element: ScalarType) -> Array<'_> {
        Array { builder: self, memory: Memory::Global(self.param(Param::Buffer(element))), element }
    }

    pub fn shared(&self, element: ScalarType, len: Length) -> Array<'_> {
        let shared = &mut self.state.borrow_mut().kernel.shared;
        shared.push(SharedArray { element, len });
        Array { builder: self, memory: Memory::Shared(shared.len() as u32 - 1), element }
    }

    pub fn await_copies(&self) {
        self.push(Stmt::AwaitCopies);
    }

    /// A shared array whose length is the scalar parameter `len`.
    pub fn shared_sized_by(&self, element: ScalarType, len: Val) -> Array<'_> {
        let is_len = |param: &Param| matches!(param, Param::Scalar(reg) if *reg == len.reg);
        let position = self.state.borrow().kernel.params.iter().position(is_len).expect("the length is a parameter");
        self.shared(element, Length::Param(position as u32))
    }
}

impl<'k> Array<'k> {
    pub fn element(self) -> ScalarType {
        self.element
    }

    pub fn is_shared(self) -> bool {
        matches!(self.memory, Memory::Shared(_))
    }

    fn address(self, index: impl Operand<'k>) -> Address {
        let index = index.to_val(self.builder, ScalarType::U32).narrowest();
        assert!(index.ty.is_integer(), "an index is an integer");
        Address { memory: self.memory, index: index.reg }
    }

    fn element_of(self, value: impl Operand<'k>) -> Val<'k> {
        let value = value.to_val(self.builder, self.element);
        assert_eq!(value.ty, self.element, "an array holds one type");
        value
    }

    #[track_caller]
    pub fn load(self, index: impl Operand<'k>) -> Val<'k> {
        self.load_pack(index, 1, Access::Plain)[0]
    }

    #[track_caller]
    pub fn store(self, index: impl Operand<'k>, value: impl Operand<'k>) {
        self.store_pack(index, &[self.element_of(value)], Access::Plain);
    }

    #[track_caller]
    pub fn load_relaxed(self, index: impl Operand<'k>) -> Val<'k> {
        self.load_pack(index, 1, Access::Relaxed)[0]
    }

    #[track_caller]
    pub fn store_relaxed(self, index: impl Operand<'k>, value: impl Operand<'k>) {
        self.store_pack(index, &[self.element_of(value)], Access::Relaxed);
    }

    /// Reads `count` neighbours, a power of two that divides `index`, in as few accesses as possible.
    #[track_caller]
    pub fn load_pack(self, index: impl Operand<'k>, count: usize, access: Access) -> Vec<Val<'k>> {
        let index = index.to_val(self.builder, ScalarType::U32);
        let values: Vec<_> = (0..count).map(|_| self.builder.fresh(self.element)).collect();
        let each = WIDEST_ACCESS / self.element.size();
        for (number, pack) in values.chunks(each).enumerate() {
            let (results, from) = (pack.iter().map(|value| value.reg).collect(), self.address(index + number * each));
            self.builder.push(Stmt::Load { results, from, access, at: Location::caller().into() });
        }
        values
    }

    /// Writes neighbours, as many as a power of two that divides `index`, in as few accesses as possible.
    #[track_caller]
    pub fn store_pack(self, index: impl Operand<'k>, values: &[Val<'k>], access: Access) {
        let index = index.to_val(self.builder, ScalarType::U32);
        let each = WIDEST_ACCESS / self.element.size();
        for (number, pack) in values.chunks(each).enumerate() {
            let values = pack.iter().map(|&value| self.element_of(value).reg).collect();
            let to = self.address(index + number * each);
            self.builder.push(Stmt::Store { values, to, access, at: Location::caller().into() });
        }
    }

    /// See [`Stmt::CopyAsync`]. This is the shared array.
    #[track_caller]
    pub fn copy_async(self, index: impl Operand<'k>, source: Self, position: impl Operand<'k>, count: usize) {
        assert!(self.is_shared() && !source.is_shared(), "a copy goes from global to shared memory");
        let is_whole = self.element == source.element && [4, 8, 16].contains(&(count * self.element.size()));
        assert!(is_whole, "a copy takes 4, 8 or 16 bytes of one type");
        let (from, to, at) = (source.address(position), self.address(index), Location::caller().into());
        self.builder.push(Stmt::CopyAsync { from, to, count: count as u32, at });
    }

    #[track_caller]
    fn atomic(self, op: AtomicOp, index: impl Operand<'k>, value: impl Operand<'k>) -> Val<'k> {
        let (to, value, at) = (self.address(index), self.element_of(value).reg, Location::caller().into());
        self.builder.define(self.element, |result| Stmt::Atomic { result, op, to, value, at })
    }

    /// Gives the old value. [`AtomicOp::Combine`] lists the operations that there are.
    #[track_caller]
    pub fn atomic_combine(self, op: BinaryOp, index: impl Operand<'k>, value: impl Operand<'k>) -> Val<'k> {
        self.atomic(AtomicOp::Combine(op), index, value)
    }

    #[track_caller]
    pub fn exchange(self, index: impl Operand<'k>, value: impl Operand<'k>) -> Val<'k> {
        self.atomic(AtomicOp::Exchange, index, value)
    }

    #[track_caller]
    pub fn compare_exchange(
        self,
        index: impl Operand<'k>,
        expected: impl Operand<'k>,
        value: impl Operand<'k>,
    ) -> Val<'k> {
        self.atomic(AtomicOp::CompareExchange { expected: self.element_of(expected).reg }, index, value)
    }

    /// The index need not be in bounds.
    pub fn prefetch(self, index: Val<'k>) {
        self.builder.push(Stmt::Prefetch(self.address(index)));
    }
}
