//! What a lane tells the host: the first failure of a call, and the lines that it prints.

use crate::Job;
use warpfold_ir::ScalarType::U64;
use warpfold_ir::graph::Value;
use warpfold_ir::message::{Line, MAX_LINES};
use warpfold_ir::{BinaryOp, Fault};
use warpfold_kernel::Val;
use warpfold_plan::{Argument, LINE_WORDS};

impl<'k> Job<'_, 'k> {
    pub(crate) fn has_failed(&self) -> Val<'k> {
        self.array_param(Argument::Failure, U64).load_relaxed(0).ne(0)
    }

    pub(crate) fn report(&self, fault: &Fault<Value>) {
        let (k, record) = (self.k, self.array_param(Argument::Failure, U64));
        let number = self.host.add_fault(fault.map(|&value| self.step.types.element(value)));
        k.when(!self.has_failed(), || {
            k.each_lane(|| {
                let claimed = record.compare_exchange(0, 0, self.scalar_param(Argument::FaultBase, U64) + number).eq(0);
                k.when(claimed, || {
                    fault.operands().enumerate().for_each(|(word, &value)| record.store(word + 1, self.word(value)));
                });
            });
        });
        self.halted.iter().for_each(|halted| halted.set(&[k.constant(true)]));
    }

    /// Adds a line to the launch's log, unless the call has failed, which may have spoilt its values.
    pub(crate) fn print(&self, line: &Line<Value>) {
        let (k, log) = (self.k, self.array_param(Argument::Log, U64));
        let number = self.host.add_line(line.map(|&value| self.step.types.element(value)));
        k.when(!self.has_failed(), || {
            let slot = log.atomic_combine(BinaryOp::Add, 0, 1);
            k.when(slot.lt(MAX_LINES), || {
                let position = self.position.get().map_or(k.constant(0u64), |position| position.cast(U64));
                let head = [position, k.constant(number as u64)];
                let words = head.into_iter().chain(line.values.iter().map(|&value| self.word(value)));
                words.enumerate().for_each(|(offset, word)| log.store(slot * LINE_WORDS + (1 + offset), word));
            });
        });
    }

    /// The bits of a scalar, as a `u64`.
    fn word(&self, value: Value) -> Val<'k> {
        let value = self.get(value);
        value.bitcast(value.ty().unsigned()).cast(U64)
    }
}
