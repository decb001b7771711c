//! The printer's state, the C form of registers and variables, and the dispatch over statements.
//!
//! A uniform value `r1` is a C scalar, a linear one is the scalars `r1` and `r1_stride`, and a varying one is a vector.
//! A varying `Bool` is a `mask`, whose lanes are 0 or -1 and as wide as the kernel's widest vector element.

use super::scalar::{self, c_type};
use super::uniformity::{Class, Uniformity};
use std::cell::Cell;
use warpfold_ir::kernel::{Kernel, Reg, Special, Stmt, Var};
use warpfold_ir::{ScalarOp, ScalarType};

/// A register or a variable, as C holds it.
#[derive(Clone)]
pub struct Value {
    pub name: String,
    pub ty: ScalarType,
    pub class: Class,
}

impl Value {
    pub fn stride(&self) -> String {
        if self.class.is_uniform() { "0".into() } else { format!("{}_stride", self.name) }
    }

    /// The scalar in one lane.
    pub fn at(&self, lane: &str) -> String {
        let Self { name, ty, class } = self;
        match class {
            Class::Uniform(_) => name.clone(),
            Class::Linear { .. } => format!("({ty})((u64){name} + (u64){lane} * (u64){name}_stride)"),
            Class::Varying if *ty == ScalarType::Bool => format!("is_set({name}, {lane})"),
            Class::Varying => format!("element_{ty}({name}, {lane})"),
        }
    }
}

/// The C expressions for a [`Value`].
pub enum Text {
    Scalar(String),
    Linear { first: String, stride: String },
    Vector(String),
}

pub struct Printer<'a> {
    pub kernel: &'a Kernel,
    pub lanes: u32,
    pub classes: Uniformity<'a>,
    /// The mask of the active lanes, unless all are. The integer `<mask>_bits` has a bit for each of them.
    pub mask: Option<String>,
    /// For each variable, the mask outside which its lanes are never read again.
    pub live_under: Vec<Option<String>>,
    /// Whether this is scalar code for the lane that the C variable `lane` names.
    pub in_lane: bool,
    pub masks_named: u32,
    widest: Cell<usize>,
    text: String,
    indent: usize,
}

impl<'a> Printer<'a> {
    /// The kernel's statements, and the bytes of the widest element that they hold in a vector.
    pub fn run(kernel: &'a Kernel, lanes: u32) -> (String, usize) {
        let mut printer = Self {
            kernel,
            lanes,
            classes: Uniformity::of(kernel, lanes),
            mask: None,
            live_under: vec![None; kernel.vars.len()],
            in_lane: false,
            masks_named: 0,
            widest: Cell::new(1),
            text: String::new(),
            indent: 1,
        };
        printer.statements(&kernel.body);
        (printer.text, printer.widest.get())
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("  ", self.indent).chain([line.as_ref(), "\n"]));
    }

    /// Prints `head { .. }`.
    pub fn braces(&mut self, head: impl AsRef<str>, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        self.indent += 1;
        inside(self);
        self.indent -= 1;
        self.line("}");
    }

    pub fn reg(&self, reg: Reg) -> Value {
        self.as_seen_here(Value {
            name: format!("r{}", reg.0),
            ty: self.kernel.type_of(reg),
            class: self.classes.reg(reg),
        })
    }

    fn var(&self, var: Var) -> Value {
        let ty = self.kernel.vars[var.0 as usize];
        self.as_seen_here(Value { name: format!("v{}", var.0), ty, class: self.classes.var(var) })
    }

    /// Code for one lane sees just that lane of the values around it.
    fn as_seen_here(&self, value: Value) -> Value {
        if self.in_lane { Value { name: value.at("lane"), ty: value.ty, class: Class::Uniform(None) } } else { value }
    }

    pub fn vector_type(&self, ty: ScalarType) -> String {
        self.widest.set(self.widest.get().max(ty.size()));
        if ty == ScalarType::Bool { "mask".into() } else { format!("vec_{ty}") }
    }

    /// The value as a vector, whatever its class.
    pub fn vector(&self, value: &Value) -> String {
        let Value { name, ty, class } = value;
        self.widest.set(self.widest.get().max(ty.size()));
        match class {
            Class::Uniform(_) => format!("splat_{ty}({name})"),
            Class::Linear { .. } => format!("ramp_{ty}({name}, {name}_stride)"),
            Class::Varying => name.clone(),
        }
    }

    /// `value` in the form of `class`, which is at least as general as its own.
    pub fn text_as(&self, value: &Value, class: Class) -> Text {
        match class {
            Class::Uniform(_) => Text::Scalar(value.name.clone()),
            Class::Linear { .. } => Text::Linear { first: value.name.clone(), stride: value.stride() },
            Class::Varying => Text::Vector(self.vector(value)),
        }
    }

    pub fn declare(&mut self, Value { name, ty, .. }: &Value, text: Text) {
        self.line(match text {
            Text::Scalar(text) => format!("{} {name} = {text};", c_type(*ty)),
            Text::Linear { first, stride } => format!("{ty} {name} = {first}, {name}_stride = {stride};"),
            Text::Vector(text) => format!("{} {name} = {text};", self.vector_type(*ty)),
        });
    }

    pub fn assign(&mut self, Value { name, .. }: &Value, text: Text) {
        self.line(match text {
            Text::Scalar(text) | Text::Vector(text) => format!("{name} = {text};"),
            Text::Linear { first, stride } => format!("{name} = {first}, {name}_stride = {stride};"),
        });
    }

    pub fn compute(&self, op: ScalarOp, operands: &[Value], class: Class) -> Text {
        match class {
            Class::Uniform(_) => {
                let names: Vec<_> = operands.iter().map(|operand| operand.name.clone()).collect();
                Text::Scalar(scalar::compute(op, operands[0].ty, &names))
            }
            Class::Linear { stride, .. } => super::linear::compute(op, operands, stride),
            Class::Varying => Text::Vector(self.compute_vector(op, operands)),
        }
    }

    pub fn statements(&mut self, stmts: &[Stmt]) {
        for position in 0..stmts.len() {
            self.statement(&stmts[position], &stmts[..position], &stmts[position + 1..]);
        }
    }

    fn statement(&mut self, stmt: &Stmt, before: &[Stmt], after: &[Stmt]) {
        match *stmt {
            Stmt::Const { result, value } => self.declare(&self.reg(result), Text::Scalar(scalar::literal(value))),
            Stmt::Compute { result, op, ref operands } => {
                let (result, operands) = (self.reg(result), operands.iter().map(|&reg| self.reg(reg)));
                let picked = self.compare_and_pick(before.last(), stmt).map(Text::Vector);
                let computed = || self.compute(op, &operands.collect::<Vec<_>>(), result.class);
                self.declare(&result, picked.unwrap_or_else(computed));
            }
            Stmt::Conceal { result, value } if self.reg(value).class == Class::Varying => {
                let value = self.reg(value);
                self.declare(&self.reg(result), Text::Vector(format!("conceal_{}({})", value.ty, value.name)));
            }
            Stmt::Conceal { result, value } => self.copy(&self.reg(result), &self.reg(value)),
            Stmt::Special { result, which } => self.special(&self.reg(result), which),
            Stmt::Declare { var, value } => {
                self.live_under[var.0 as usize] = self.mask.clone();
                self.copy(&self.var(var), &self.reg(value));
            }
            Stmt::Get { result, var } => self.copy(&self.reg(result), &self.var(var)),
            Stmt::Set { var, value } => self.set(var, &self.reg(value)),
            Stmt::Load { ref results, from, access, .. } => self.load(only(results), from, access),
            Stmt::Store { ref values, to, access, .. } => self.store(only(values), to, access),
            Stmt::Atomic { result, op, to, value, .. } => self.atomic(result, op, to, value),
            Stmt::Prefetch(address) => self.prefetch(address),
            Stmt::Shuffle { result, value, source, .. } => {
                self.declare(&self.reg(result), self.shuffle(&self.reg(value), source));
            }
            Stmt::Ballot { result, flag, .. } => self.declare(&self.reg(result), self.ballot(&self.reg(flag))),
            Stmt::Peers { .. } => unreachable!("only a GPU finds peers"),
            Stmt::CopyAsync { .. } | Stmt::AwaitCopies => unreachable!("only a GPU copies asynchronously"),
            Stmt::Barrier { .. } => {}
            Stmt::Fence(_) => self.line("__atomic_thread_fence(__ATOMIC_ACQ_REL);"),
            Stmt::Pause => self.line("sched_yield();"),
            Stmt::If { condition, ref then, ref otherwise } => self.branch(&self.reg(condition), then, otherwise),
            Stmt::While { ref test, condition, ref body } => {
                self.while_loop(test, &self.reg(condition), body, [before, after]);
            }
            Stmt::For { index, start, end, step, unroll, ref body } => {
                self.for_loop([index, start, end, step].map(|reg| self.reg(reg)), unroll, body, [before, after]);
            }
            Stmt::EachLane(ref body) => self.each_lane(body),
        }
    }

    pub fn copy(&mut self, to: &Value, from: &Value) {
        self.declare(to, self.text_as(from, to.class));
    }

    fn special(&mut self, result: &Value, which: Special) {
        let text = match which {
            Special::Thread if self.in_lane => Text::Scalar("lane".into()),
            Special::Thread if result.class.is_uniform() => Text::Scalar("0".into()),
            Special::Thread => Text::Linear { first: "0".into(), stride: "1".into() },
            Special::BlockSize => Text::Scalar("LANES".into()),
            Special::Block => Text::Scalar("block".into()),
            Special::GridSize => Text::Scalar("grid".into()),
        };
        self.declare(result, text);
    }

    fn set(&mut self, var: Var, value: &Value) {
        let target = self.var(var);
        let text = match &self.mask {
            Some(mask) if self.mask != self.live_under[var.0 as usize] => {
                Text::Vector(format!("blend_{}({mask}, {}, {})", target.ty, self.vector(value), target.name))
            }
            _ => self.text_as(value, target.class),
        };
        self.assign(&target, text);
    }
}

fn only(pack: &[Reg]) -> Reg {
    assert!(pack.len() == 1, "only a GPU moves packs of elements");
    pack[0]
}
