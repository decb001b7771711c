//! Prints a kernel as CUDA C++ that includes no header. The text depends on nothing but the kernel.

mod expression;
mod memory;

use crate::foreign::Calls;
use std::fmt::Write;
use warpfold_ir::foreign::Language;
use warpfold_ir::kernel::{ALIGNMENT, Kernel, Length, Param, Reg, Scope, Source, Special, Stmt, WARP};

pub const PRELUDE: &str = include_str!("prelude.cuh");

pub fn print(kernel: &Kernel) -> String {
    let calls = Calls::of([kernel], Language::Cuda);
    let mut text = [PRELUDE, &calls.declarations(), &function(kernel)].concat();
    calls.define(&mut text);
    text
}

/// The kernel alone, which needs [`PRELUDE`] before it, and its [`Calls`].
pub fn function(kernel: &Kernel) -> String {
    let mut printer = Printer { kernel, text: String::new(), depth: 0 };
    printer.signature();
    printer.nested(|printer| {
        printer.shared_arrays();
        printer.stmts(&kernel.body);
    });
    printer.line("}");
    printer.text
}

struct Printer<'a> {
    kernel: &'a Kernel,
    text: String,
    depth: usize,
}

fn name(reg: Reg) -> String {
    format!("r{}", reg.0)
}

impl Printer<'_> {
    fn line(&mut self, line: impl std::fmt::Display) {
        _ = writeln!(self.text, "{:1$}{line}", "", 2 * self.depth);
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }

    /// It is not `const`, or NVRTC would try to evaluate each integer's whole history, and take minutes on a long chain.
    fn define(&mut self, result: Reg, value: impl std::fmt::Display) {
        self.line(format_args!("{} {} = {value};", self.kernel.type_of(result), name(result)));
    }

    fn signature(&mut self) {
        let Kernel { params, overlapping, shape, name: entry, .. } = self.kernel;
        let mutable = self.kernel.mutable_params();
        let has_fence = self.kernel.has_fence();
        let param = |(position, param): (usize, &Param)| match *param {
            Param::Scalar(reg) => format!("{} {}", self.kernel.type_of(reg), name(reg)),
            Param::Buffer(element) if overlapping.contains(&position) => format!("{element} *g{position}"),
            Param::Buffer(element) if !mutable[position] => format!("const {element} *__restrict__ g{position}"),
            Param::Buffer(element) if has_fence => format!("{element} *g{position}"),
            Param::Buffer(element) => format!("{element} *__restrict__ g{position}"),
        };
        let params = params.iter().enumerate().map(param).collect::<Vec<_>>().join(", ");
        // Without a bound the compiler takes the registers that it likes, and the launch picks a block to suit.
        let bounds = match (shape.sizes.last(), shape.resident) {
            (Some(largest), Some(resident)) => format!("__launch_bounds__({largest}, {resident}) "),
            _ => String::new(),
        };
        self.line(format_args!("extern \"C\" __global__ void {bounds}{entry}({params}) {{"));
    }

    /// Arrays of fixed length come first, so that their addresses are constants.
    fn shared_arrays(&mut self) {
        let mut arrays: Vec<_> = self.kernel.shared.iter().enumerate().collect();
        arrays.sort_by_key(|(_, array)| !matches!(array.len, Length::Fixed(_)));
        let mut start = "wf_shared".to_string();
        for (number, array) in arrays {
            self.line(format_args!("{0} *const s{number} = ({0} *)({start});", array.element));
            let len = match array.len {
                Length::Fixed(len) => len.to_string(),
                Length::PerWarp(len) => format!("{len} * (blockDim.x / {WARP})"),
                Length::Param(position) => match self.kernel.params[position as usize] {
                    Param::Scalar(reg) => name(reg),
                    Param::Buffer(_) => unreachable!("a length is a scalar"),
                },
            };
            let (size, spare) = (array.element.size(), ALIGNMENT - 1);
            start = format!("(u8 *)s{number} + (((u32)({len}) * {size} + {spare}) & ~{spare}u)");
        }
    }

    fn stmts(&mut self, stmts: &[Stmt]) {
        stmts.iter().for_each(|stmt| self.stmt(stmt));
    }

    fn block(&mut self, head: impl std::fmt::Display, stmts: &[Stmt]) {
        self.line(format_args!("{head} {{"));
        self.nested(|printer| printer.stmts(stmts));
        self.line("}");
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Const { result, value } => self.define(*result, expression::constant(*value)),
            Stmt::Compute { result, op, operands } => {
                let names: Vec<_> = operands.iter().map(|&operand| name(operand)).collect();
                self.define(
                    *result,
                    expression::compute(*op, self.kernel.type_of(operands[0]), self.kernel.type_of(*result), &names),
                );
            }
            Stmt::Conceal { result, value } => self.define(*result, format_args!("wf_conceal({})", name(*value))),
            Stmt::Special { result, which } => self.define(
                *result,
                match which {
                    Special::Thread => "threadIdx.x",
                    Special::BlockSize => "blockDim.x",
                    Special::Block => "blockIdx.x",
                    Special::GridSize => "gridDim.x",
                },
            ),
            Stmt::Declare { var, value } => {
                self.line(format_args!("{} v{} = {};", self.kernel.type_of(*value), var.0, name(*value)))
            }
            Stmt::Get { result, var } => self.define(*result, format_args!("v{}", var.0)),
            Stmt::Set { var, value } => self.line(format_args!("v{} = {};", var.0, name(*value))),
            Stmt::Load { results, from, access, at: _ } => self.load(results, *from, *access),
            Stmt::Store { values, to, access, at: _ } => self.store(values, *to, *access),
            Stmt::Atomic { result, op, to, value, at: _ } => self.atomic(*result, *op, *to, *value),
            Stmt::CopyAsync { from, to, count, at: _ } => self.copy_async(*from, *to, *count),
            Stmt::AwaitCopies => self.line("wf_await_copies();"),
            Stmt::Prefetch(address) => self.prefetch(*address),
            Stmt::Shuffle { result, value, source, at: _ } => {
                let (function, lane) = match *source {
                    Source::Lower(distance) => ("__shfl_up_sync", distance.to_string()),
                    Source::Higher(distance) => ("__shfl_down_sync", distance.to_string()),
                    Source::Lane(lane) | Source::Own(lane) => ("__shfl_sync", name(lane)),
                };
                // The plus widens the types that have no shuffle of their own.
                self.define(*result, format_args!("{function}(0xffffffffu, +{}, {lane})", name(*value)));
            }
            Stmt::Ballot { result, flag, at: _ } => {
                self.define(*result, format_args!("__ballot_sync(0xffffffffu, {})", name(*flag)));
            }
            Stmt::Peers { result, value, at: _ } => self.define(*result, format_args!("wf_peers({})", name(*value))),
            Stmt::Barrier { scope, at: _ } => {
                self.line(if *scope == Scope::Warp { "__syncwarp();" } else { "__syncthreads();" })
            }
            Stmt::Fence(scope) => {
                let scope = if *scope == Scope::Grid { "gpu" } else { "cta" };
                self.line(format_args!("asm volatile(\"fence.acq_rel.{scope};\" ::: \"memory\");"));
            }
            // Backing off gains nothing.
            Stmt::Pause => {}
            Stmt::If { condition, then, otherwise } => {
                self.block(format_args!("if ({})", name(*condition)), then);
                if !otherwise.is_empty() {
                    self.block("else", otherwise);
                }
            }
            Stmt::While { test, condition, body } => {
                self.line("for (;;) {");
                self.nested(|printer| {
                    printer.stmts(test);
                    printer.line(format_args!("if (!{}) break;", name(*condition)));
                    printer.stmts(body);
                });
                self.line("}");
            }
            Stmt::For { index, start, end, step, unroll, body } => {
                if *unroll > 0 {
                    self.line(format_args!("#pragma unroll {unroll}"));
                }
                let (ty, [index, start, end, step]) =
                    (self.kernel.type_of(*index), [index, start, end, step].map(|&reg| name(reg)));
                self.block(format_args!("for ({ty} {index} = {start}; {index} < {end}; {index} += {step})"), body);
            }
            Stmt::EachLane(body) => self.stmts(body),
        }
    }
}
