//! Removes the statements of a kernel that nothing with an effect depends on.
//!
//! Skeletons rely on it: they lower a whole block and keep only the values that they need there. Loops that hold no
//! effect go too, even if they might never end, just as an element that no result needs is never computed.

use warpfold_ir::kernel::{Access, Kernel, Stmt};

pub(crate) fn prune(kernel: &mut Kernel) {
    let mut uses = Uses {
        needs: vec![Vec::new(); kernel.regs.len() + kernel.vars.len()],
        regs: kernel.regs.len(),
        roots: Vec::new(),
    };
    let first_stmt = uses.needs.len();
    uses.record(&kernel.body, None);
    let mut live = vec![false; uses.needs.len()];
    while let Some(node) = uses.roots.pop() {
        if !std::mem::replace(&mut live[node], true) {
            uses.roots.append(&mut uses.needs[node]);
        }
    }
    sweep(&mut kernel.body, &mut live[first_stmt..].iter().copied());
}

/// A graph whose nodes are the registers, then the variables, then the statements in the order of a walk.
struct Uses {
    needs: Vec<Vec<usize>>,
    regs: usize,
    roots: Vec<usize>,
}

impl Uses {
    fn record(&mut self, stmts: &[Stmt], parent: Option<usize>) {
        for stmt in stmts {
            let node = self.needs.len();
            self.needs.push(stmt.operands().iter().map(|reg| reg.0 as usize).chain(parent).collect());
            stmt.results().iter().for_each(|reg| self.needs[reg.0 as usize].push(node));
            match stmt {
                Stmt::Get { var, .. } => self.needs[node].push(self.regs + var.0 as usize),
                Stmt::Declare { var, .. } | Stmt::Set { var, .. } => self.needs[self.regs + var.0 as usize].push(node),
                Stmt::Store { .. } | Stmt::Atomic { .. } | Stmt::Load { access: Access::Relaxed, .. } => {
                    self.roots.push(node)
                }
                Stmt::Prefetch(_) | Stmt::Barrier { .. } | Stmt::Fence(_) | Stmt::Pause => self.roots.push(node),
                Stmt::CopyAsync { .. } | Stmt::AwaitCopies => self.roots.push(node),
                Stmt::Const { .. }
                | Stmt::Compute { .. }
                | Stmt::Conceal { .. }
                | Stmt::Special { .. }
                | Stmt::Load { .. }
                | Stmt::Shuffle { .. }
                | Stmt::Ballot { .. }
                | Stmt::Peers { .. } => {}
                Stmt::If { .. } | Stmt::While { .. } | Stmt::For { .. } | Stmt::EachLane(_) => {}
            }
            stmt.children().for_each(|inner| self.record(inner, Some(node)));
        }
    }
}

fn sweep(stmts: &mut Vec<Stmt>, live: &mut impl Iterator<Item = bool>) {
    stmts.retain_mut(|stmt| {
        let keep = live.next() == Some(true);
        match stmt {
            Stmt::If { then: first, otherwise: second, .. } | Stmt::While { test: first, body: second, .. } => {
                sweep(first, live);
                sweep(second, live);
            }
            Stmt::For { body, .. } | Stmt::EachLane(body) => sweep(body, live),
            _ => {}
        }
        keep
    });
}
