//! Loads, stores and atomics in CUDA.

use super::{Printer, name};
use warpfold_ir::kernel::{Access, Address, AtomicOp, Memory, Reg};
use warpfold_ir::{BinaryOp, ScalarType};

/// The suffix of a relaxed access to `count` global elements, and the constraint for their registers.
fn relaxed_form(element: ScalarType, count: usize) -> (String, char) {
    assert!(element.size() >= 4, "a relaxed pack has whole words");
    (format!("relaxed.gpu.global.v{count}.b{}", element.bits()), if element.size() == 8 { 'l' } else { 'r' })
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    /// An index is never negative, so it needs no sign extension.
    fn pointer(&self, Address { memory, index }: Address) -> String {
        let index = format!("({}){}", self.kernel.type_of(index).unsigned(), name(index));
        match memory {
            Memory::Global(param) => format!("(g{param} + {index})"),
            Memory::Shared(array) => format!("(s{array} + {index})"),
        }
    }

    pub(super) fn load(&mut self, results: &[Reg], from: Address, access: Access) {
        let (element, count, pointer) = (self.kernel.element(from.memory), results.len(), self.pointer(from));
        let pack = format!("p{}", results[0].0);
        match (access, results) {
            (Access::Relaxed, &[result]) => {
                return self.define(result, format_args!("*(volatile {element} *){pointer}"));
            }
            (Access::Streaming, _) if matches!(from.memory, Memory::Global(_)) && count * element.size() >= 4 => {
                let words = ["u32", "uint2", "uint4"][(count * element.size() / 4).ilog2() as usize];
                self.line(format_args!(
                    "const auto {pack} = wf_bits<wf_pack<{element}, {count}>>(__ldcs((const {words} *){pointer}));"
                ));
            }
            (_, &[result]) => return self.define(result, format_args!("*{pointer}")),
            (Access::Relaxed, _) => {
                let (form, constraint) = relaxed_form(element, count);
                let places = list((0..count).map(|place| format!("%{place}")));
                let outputs = list((0..count).map(|place| format!("\"={constraint}\"({pack}.at[{place}])")));
                self.line(format_args!("wf_pack<{element}, {count}> {pack};"));
                self.line(format_args!(
                    "asm volatile(\"ld.{form} {{{places}}}, [%{count}];\" : {outputs} : \"l\"{pointer} : \"memory\");"
                ));
            }
            _ => self.line(format_args!("const auto {pack} = *(const wf_pack<{element}, {count}> *){pointer};")),
        }
        results.iter().enumerate().for_each(|(place, &result)| self.define(result, format_args!("{pack}.at[{place}]")));
    }

    pub(super) fn store(&mut self, values: &[Reg], to: Address, access: Access) {
        let (element, count, pointer) = (self.kernel.element(to.memory), values.len(), self.pointer(to));
        let names = list(values.iter().map(|&value| name(value)));
        match (access, count) {
            (Access::Relaxed, 1) => self.line(format_args!("*(volatile {element} *){pointer} = {names};")),
            (_, 1) => self.line(format_args!("*{pointer} = {names};")),
            (Access::Relaxed, _) => {
                let (form, constraint) = relaxed_form(element, count);
                let places = list((1..=count).map(|place| format!("%{place}")));
                let inputs = list(values.iter().map(|&value| format!("\"{constraint}\"({})", name(value))));
                self.line(format_args!(
                    "asm volatile(\"st.{form} [%0], {{{places}}};\" :: \"l\"{pointer}, {inputs} : \"memory\");"
                ));
            }
            // Unless it indexes an array of packs, NVRTC 13.0 loses sight of the alignment in a row, and splits the store.
            _ if let Memory::Global(param) = to.memory => {
                let index = format!("({}){} / {count}", self.kernel.type_of(to.index).unsigned(), name(to.index));
                self.line(format_args!("((wf_pack<{element}, {count}> *)g{param})[{index}] = {{{{{names}}}}};"));
            }
            _ => self.line(format_args!("*(wf_pack<{element}, {count}> *){pointer} = {{{{{names}}}}};")),
        }
    }

    pub(super) fn copy_async(&mut self, from: Address, to: Address, count: u32) {
        self.line(format_args!("wf_copy_async<{count}>({}, {});", self.pointer(to), self.pointer(from)));
    }

    pub(super) fn atomic(&mut self, result: Reg, op: AtomicOp, to: Address, value: Reg) {
        let (element, pointer, value) = (self.kernel.element(to.memory), self.pointer(to), name(value));
        let bits = element.unsigned();
        let on_bits = |function: &str| format!("{function}(({bits} *){pointer}, ({bits}){value})");
        let call = match op {
            AtomicOp::Combine(BinaryOp::Add) if element.is_float() => format!("atomicAdd({pointer}, {value})"),
            AtomicOp::Combine(op @ (BinaryOp::Min | BinaryOp::Max)) => format!("atomic{op:?}({pointer}, {value})"),
            AtomicOp::Combine(op) => on_bits(&format!("atomic{op:?}")),
            AtomicOp::Exchange => on_bits("atomicExch"),
            AtomicOp::CompareExchange { expected } => {
                let [expected, value] = [name(expected), value].map(|operand| format!("wf_bits<{bits}>({operand})"));
                format!("wf_bits<{element}>(wf_swap(({bits} *){pointer}, {expected}, {value}))")
            }
        };
        self.define(result, call);
    }

    pub(super) fn prefetch(&mut self, address: Address) {
        self.line(format_args!("asm volatile(\"prefetch.global.L2 [%0];\" :: \"l\"{});", self.pointer(address)));
    }
}
