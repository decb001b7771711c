//! Makes one pass of nests that have one index space, and of which neither needs all of the other's result.
//!
//! Each nest in turn tries to join one that came shortly before it in its block. [`rules`] says whether that pays,
//! [`tokens`] whether both run or neither does, and [`window`] whether any order of the block allows it.

mod code;
mod folds;
mod join;
mod rules;
mod tokens;
mod window;

use code::Code;
use rules::{Kind, Profile};
use tokens::Tokens;
use warpfold_ir::graph::{Graph, Nest, Op, Types};
use window::Window;

/// Joins only the reductions inside a nest.
pub(crate) fn inner_reductions(graph: &mut Graph) {
    run(graph, Reach::InnerReductions);
}

pub(crate) fn all(graph: &mut Graph) {
    run(graph, Reach::All);
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    InnerReductions,
    All,
}

fn run(graph: &mut Graph, reach: Reach) {
    let mut joiner = Joiner { tokens: Tokens::new(graph.body.token), types: &mut graph.types, reach };
    joiner.list(&mut graph.body.ops, false);
}

struct Joiner<'a> {
    types: &'a mut Types,
    tokens: Tokens,
    reach: Reach,
}

/// One nest that does the work of two, and the scalar operations that go around it.
struct Joined {
    before: Vec<Op>,
    nest: Nest,
    after: Vec<Op>,
}

impl Joiner<'_> {
    /// `inside` says whether a nest lies around `ops`.
    fn list(&mut self, ops: &mut Vec<Op>, inside: bool) {
        let (mut window, scope) = (Window::default(), self.tokens.scope());
        for mut op in std::mem::take(ops) {
            let (around, is_nest) = (self.tokens.enter(&op), matches!(op, Op::Nest(_)));
            op.each_list(|inner| self.list(inner, inside || is_nest));
            self.tokens.leave(around);
            self.tokens.pass(&op);
            match (self.candidate(&op, inside), op) {
                (Some(profile), Op::Nest(nest)) => {
                    if window.is_full() {
                        window.flush(ops);
                    }
                    self.offer(&mut window, *nest, profile, inside);
                }
                // A print keeps its place among the checks, and a scatter among the readers of its destination.
                (_, op) if op.prints() || op.any(|op| matches!(op, Op::Nest(nest) if !nest.scatters.is_empty())) => {
                    window.flush(ops);
                    ops.push(op);
                }
                (_, op) => window.add(op),
            }
        }
        window.flush(ops);
        self.tokens.leave(scope);
    }

    fn candidate(&self, op: &Op, inside: bool) -> Option<Profile> {
        let Op::Nest(nest) = op else { return None };
        let kind = Kind::of(nest).filter(|_| !op.prints())?;
        let is_wanted = if inside { kind == Kind::Reduction } else { self.reach == Reach::All };
        is_wanted.then(|| Profile::of(kind, nest))
    }

    fn offer(&mut self, window: &mut Window<Profile>, nest: Nest, profile: Profile, inside: bool) {
        for group in window.groups().rev() {
            let (earlier, known) = window.group(group);
            let Some(joined) = self.try_join((earlier, known), (&nest, &profile), inside) else { continue };
            let kind = Kind::of(&joined.nest).expect("joining keeps a nest's kind");
            if window.allows(group, &joined) {
                joined.before.iter().for_each(|op| self.tokens.pass(op));
                return window.replace(group, Profile::of(kind, &joined.nest), joined);
            }
        }
        window.open(nest, profile);
    }

    fn try_join(&mut self, earlier: (&Nest, &Profile), later: (&Nest, &Profile), inside: bool) -> Option<Joined> {
        let tokens = self.tokens.common(earlier.0, later.0)?;
        if !rules::pays(earlier.1, later.1, inside, self.types, self.tokens.constant_size(&earlier.0.extents)) {
            return None;
        }
        let mut joined = join::siblings(earlier.0.clone(), later.0.clone(), &tokens, Code::new(self.types))?;
        if earlier.1.kind == Kind::Lines {
            let around = self.tokens.enter(&Op::Nest(Box::new(joined.nest.clone())));
            self.list(&mut joined.nest.body.ops, true);
            self.tokens.leave(around);
            // Side by side, two reductions would lose the skeleton that each has alone.
            if rules::inner_nests(&joined.nest) > rules::inner_nests(earlier.0).max(rules::inner_nests(later.0)) {
                return None;
            }
        }
        Some(joined)
    }
}
