//! Finds how each register and variable differs between lanes.
//!
//! Registers follow from their operands. Variables only ever move from uniform through linear to varying, so passes
//! over the kernel reach a fixed point. A variable that only some of its lanes assign is varying, unless the others
//! have left a loop for good and never read it again.

use rustc_hash::FxHashSet;
use warpfold_ir::kernel::{Kernel, Reg, Source, Special, Stmt, Var, walk};
use warpfold_ir::{BinaryOp, Scalar, ScalarOp, ScalarType, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// The same in all lanes, with the value if it is a constant.
    Uniform(Option<Scalar>),
    /// The integer `first + lane * stride`, wrapping, with those of the two that are constants.
    Linear {
        first: Option<Scalar>,
        stride: Option<Scalar>,
    },
    Varying,
}

impl Class {
    pub fn is_uniform(self) -> bool {
        matches!(self, Self::Uniform(_))
    }

    /// The stride if it is a constant, as a signed number.
    pub fn stride(self) -> Option<i128> {
        match self {
            Self::Linear { stride: Some(stride), .. } => {
                Some(Scalar::from_bits(stride.ty().signed(), stride.bits()).int())
            }
            _ => None,
        }
    }

    fn first(self) -> Option<Scalar> {
        match self {
            Self::Uniform(first) | Self::Linear { first, .. } => first,
            Self::Varying => None,
        }
    }

    /// The class of something that holds now a value of this class, and now one of the other.
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Varying, _) | (_, Self::Varying) => Self::Varying,
            (Self::Uniform(_), Self::Uniform(_)) => Self::Uniform(None),
            (Self::Linear { stride, .. }, Self::Linear { stride: same, .. }) if stride == same => {
                Self::Linear { first: None, stride }
            }
            _ => Self::Linear { first: None, stride: None },
        }
    }
}

/// The numbers of the variables that are declared `before` a loop, and not read `after` it.
pub fn dying_with_loop(before: &[Stmt], after: &[Stmt]) -> Vec<usize> {
    let mut read_later = FxHashSet::default();
    walk(after, &mut |stmt| {
        if let Stmt::Get { var, .. } = stmt {
            read_later.insert(*var);
        }
    });
    let dying = before.iter().filter_map(|stmt| match stmt {
        Stmt::Declare { var, .. } if !read_later.contains(var) => Some(var.0 as usize),
        _ => None,
    });
    dying.collect()
}

pub struct Uniformity<'a> {
    kernel: &'a Kernel,
    lanes: u32,
    regs: Vec<Class>,
    vars: Vec<Option<Class>>,
    /// How many divergent branches and loops lie around each variable's declaration.
    declared_at: Vec<u32>,
    changed: bool,
}

impl<'a> Uniformity<'a> {
    pub fn of(kernel: &'a Kernel, lanes: u32) -> Self {
        let (regs, vars) = (vec![Class::Uniform(None); kernel.regs.len()], vec![None; kernel.vars.len()]);
        let mut this = Self { kernel, lanes, regs, vars, declared_at: vec![0; kernel.vars.len()], changed: lanes > 1 };
        while std::mem::take(&mut this.changed) {
            this.visit(&kernel.body, 0);
        }
        this
    }

    pub fn reg(&self, reg: Reg) -> Class {
        self.regs[reg.0 as usize]
    }

    pub fn var(&self, var: Var) -> Class {
        self.vars[var.0 as usize].unwrap_or(Class::Uniform(None))
    }

    pub fn all_uniform(&self, regs: &[Reg]) -> bool {
        regs.iter().all(|&reg| self.reg(reg).is_uniform())
    }

    fn define(&mut self, reg: Reg, class: Class) {
        self.changed |= std::mem::replace(&mut self.regs[reg.0 as usize], class) != class;
    }

    fn assign(&mut self, var: Var, class: Class) {
        let slot = &mut self.vars[var.0 as usize];
        let joined = slot.unwrap_or(class).join(class);
        self.changed |= slot.replace(joined) != Some(joined);
    }

    fn visit(&mut self, stmts: &[Stmt], depth: u32) {
        for (position, stmt) in stmts.iter().enumerate() {
            let diverges = !self.all_uniform(&stmt.operands());
            match *stmt {
                Stmt::Const { result, value } => self.define(result, Class::Uniform(Some(value))),
                Stmt::Compute { result, op, ref operands } => self.define(result, self.compute(op, operands)),
                Stmt::Conceal { result, value } => self.define(result, self.reg(value)),
                Stmt::Special { result, which: Special::Thread } => {
                    let [first, stride] = [0, 1].map(|n| Some(Scalar::from_int(self.kernel.type_of(result), n)));
                    self.define(result, Class::Linear { first, stride });
                }
                Stmt::Declare { var, value } => {
                    self.declared_at[var.0 as usize] = depth;
                    self.assign(var, self.reg(value));
                }
                Stmt::Get { result, var } => self.define(result, self.var(var)),
                Stmt::Set { var, .. } if depth > self.declared_at[var.0 as usize] => self.assign(var, Class::Varying),
                Stmt::Set { var, value } => self.assign(var, self.reg(value)),
                Stmt::Load { .. } | Stmt::Atomic { .. } => {
                    self.define(stmt.results()[0], if diverges { Class::Varying } else { Class::Uniform(None) });
                }
                Stmt::Shuffle { result, value, source, .. } => self.define(result, self.shuffle(value, source)),
                Stmt::For { index, start, step, ref body, .. } => {
                    let start = self.reg(start);
                    self.define(index, if self.reg(step).is_uniform() { start.join(start) } else { Class::Varying });
                    self.visit(body, depth + u32::from(diverges));
                }
                Stmt::While { .. } if diverges => {
                    let dying = dying_with_loop(&stmts[..position], &stmts[position + 1..]);
                    dying.iter().for_each(|&var| self.declared_at[var] += 1);
                    stmt.children().for_each(|inner| self.visit(inner, depth + 1));
                    dying.iter().for_each(|&var| self.declared_at[var] -= 1);
                }
                Stmt::If { .. } | Stmt::While { .. } => {
                    stmt.children().for_each(|inner| self.visit(inner, depth + u32::from(diverges)));
                }
                // All that it defines is scalar, as registers and variables are to begin with.
                Stmt::EachLane(_) => {}
                Stmt::Special { .. } | Stmt::Ballot { .. } | Stmt::Store { .. } | Stmt::Prefetch(_) => {}
                Stmt::CopyAsync { .. } | Stmt::AwaitCopies => {}
                Stmt::Peers { .. } | Stmt::Barrier { .. } | Stmt::Fence(_) | Stmt::Pause => {}
            }
        }
    }

    /// Whether `source` names one lane that exists. A lane that is not a constant is taken modulo the width.
    pub fn is_broadcast(&self, source: Source) -> bool {
        matches!(source, Source::Lane(lane) if self.reg(lane).first().is_none_or(|lane| lane.bits() < self.lanes.into()))
    }

    fn shuffle(&self, value: Reg, source: Source) -> Class {
        if self.reg(value).is_uniform() || self.is_broadcast(source) { Class::Uniform(None) } else { Class::Varying }
    }

    fn compute(&self, op: ScalarOp, operands: &[Reg]) -> Class {
        if self.all_uniform(operands) {
            return Class::Uniform(None);
        }
        let ty = self.kernel.type_of(operands[0]);
        let classes: Vec<_> = operands.iter().map(|&reg| self.reg(reg)).collect();
        if !ty.is_integer() || classes.contains(&Class::Varying) {
            return Class::Varying;
        }
        let eval = |known: Vec<Option<Scalar>>| Some(op.eval(&known.into_iter().collect::<Option<Vec<_>>>()?));
        let first = || eval(classes.iter().map(|class| class.first()).collect());
        if let ScalarOp::Cast(to) = op
            && to.is_integer()
            && to.size() > ty.size()
        {
            let stride = self.exact_stride(classes[0], ty).map(|stride| Scalar::from_int(to, stride));
            return if stride.is_some() { Class::Linear { first: first(), stride } } else { Class::Varying };
        }
        let scales = match op {
            ScalarOp::Binary(BinaryOp::Add | BinaryOp::Sub) | ScalarOp::Unary(UnaryOp::Neg) => false,
            ScalarOp::Cast(to) | ScalarOp::Bitcast(to) if to.is_integer() => false,
            ScalarOp::Binary(BinaryOp::Mul) if classes[0].is_uniform() => true,
            ScalarOp::Binary(BinaryOp::Mul | BinaryOp::Shl) if classes[1].is_uniform() => true,
            _ => return Class::Varying,
        };
        let stride = |class: &Class| match *class {
            Class::Linear { stride, .. } => stride,
            _ if scales => class.first(),
            _ => Some(Scalar::zero(ty)),
        };
        Class::Linear { first: first(), stride: eval(classes.iter().map(stride).collect()) }
    }

    /// The stride of a linear value that is known not to wrap between its first lane and its last.
    fn exact_stride(&self, class: Class, ty: ScalarType) -> Option<i128> {
        let stride = class.stride()?;
        let last = class.first()?.int() + stride * i128::from(self.lanes - 1);
        (ty.range().0..=ty.range().1).contains(&last).then_some(stride)
    }
}
