//! `if`, `&&` and `||`, and the two-armed branch that they, `match` and exits all become.

use super::scope::{Threading, located};
use super::{Code, Rewriter, Support, pattern, site, syntax};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, ExprIf, Ident, Lifetime};

impl Rewriter {
    pub(super) fn if_else(&mut self, branch: &ExprIf) -> Code {
        let then = syntax::block_of(branch.then_branch.stmts.clone());
        let otherwise = branch.else_branch.as_ref().map_or(syntax::block_of(Vec::new()), |(_, arm)| (**arm).clone());
        match &*branch.cond {
            Expr::Let(test) => self.if_let(&test.pat, &test.expr, &then, &otherwise),
            // A copy of this `else` would see the chain's bindings, so it goes after a block that the other arm leaves.
            Expr::Binary(chain) if may_shadow(&chain.left, &otherwise) => {
                let label = Lifetime { apostrophe: Span::mixed_site(), ident: self.fresh("chain") };
                let (span, tests) = (branch.if_token.span, &branch.cond);
                // The empty `else` keeps what follows it from becoming an arm again.
                let first = quote::quote_spanned!(span=> if #tests { break #label (#then) } else {});
                self.expression(&syn::parse_quote_spanned!(span=> #label: { #first; #otherwise }), None)
            }
            // In a chain with a `let`, each test is a branch of its own, with a copy of the `else`.
            Expr::Binary(chain) if matches!(chain.op, BinOp::And(_)) && has_let(&branch.cond) => {
                let inner = ExprIf { cond: chain.right.clone(), ..branch.clone() };
                let mut outer = ExprIf { cond: chain.left.clone(), ..branch.clone() };
                outer.then_branch.stmts = vec![syn::Stmt::Expr(Expr::If(inner), None)];
                self.if_else(&outer)
            }
            condition => {
                let (span, condition) = (syntax::span_of(condition), self.operand(condition));
                let then = |this: &mut Self, mode: &Ident| this.expression(&then, Some(mode));
                self.branch(span, condition, then, |this, mode| this.expression(&otherwise, Some(mode)))
            }
        }
    }

    /// `left && right`, or with `is_or`, `left || right`.
    pub(super) fn short_circuit(
        &mut self,
        span: Span,
        left: TokenStream,
        is_or: bool,
        right: impl FnOnce(&mut Self) -> Code,
    ) -> Code {
        match is_or {
            true => self.branch(span, left, |_, _| quote!(true).into(), |this, _| right(this)),
            false => self.branch(span, left, |this, _| right(this), |_, _| quote!(false).into()),
        }
    }

    /// A branch on a `bool` or a `Val<bool>`, whose arms are given its mode.
    pub(super) fn branch(
        &mut self,
        span: Span,
        condition: TokenStream,
        then: impl FnOnce(&mut Self, &Ident) -> Code,
        otherwise: impl FnOnce(&mut Self, &Ident) -> Code,
    ) -> Code {
        let mode = self.mode();
        let condition = emit!(span=> #mode.condition(#condition));
        self.arms(span, &mode, condition, |this| then(this, &mode), |this| otherwise(this, &mode))
    }

    /// Runs `body` if a `Val<bool>` holds. Where it does not, an exit has been taken.
    pub(super) fn guard(
        &mut self,
        span: Span,
        mode: &Ident,
        condition: TokenStream,
        body: impl FnOnce(&mut Self) -> Code,
    ) -> Code {
        self.arms(span, mode, condition, body, |this| Code::diverging(this.leave_region(span)))
    }

    fn arms(
        &mut self,
        span: Span,
        mode: &Ident,
        condition: TokenStream,
        then: impl FnOnce(&mut Self) -> Code,
        otherwise: impl FnOnce(&mut Self) -> Code,
    ) -> Code {
        let (mark, mode) = (self.mark(), &located(mode, span));
        let arms = [self.region(then), self.region(otherwise)];
        let Threading { variables, hold, release } = self.threading(span, mark, mode);
        let [test, branch, first, second] = ["test", "branch", "then", "otherwise"].map(|role| self.fresh(role));
        let diverges = arms.iter().all(|arm| arm.diverges);
        let annotation = diverges.then(|| quote!(: ::core::option::Option<()>));
        let arms = arms.iter().zip([&first, &second]).map(|(Code { tokens, .. }, value)| {
            emit! {span=>
                let #value #annotation = if #branch.enters() { #tokens } else { ::core::option::Option::None };
                #branch.leave(#mode, &#value, #variables);
            }
        });
        let result = match diverges {
            true => self.leave_region(span),
            false => self.or_leave(span, emit!(span=> #Support::Arms(#mode, #branch, #first, #second).join())),
        };
        let site = site(span, "if");
        let tokens = emit! {span=> {
            let #test = #condition;
            let mut #branch = #Support::Branch::new(#site, #test, #variables);
            #hold #(#arms)* #release #result
        }};
        Code { tokens, diverges }
    }
}

/// Whether `tests` bind a name that `code` may use, even in a format string.
fn may_shadow(tests: &Expr, code: &Expr) -> bool {
    match tests {
        Expr::Binary(chain) => may_shadow(&chain.left, code) || may_shadow(&chain.right, code),
        Expr::Let(test) => {
            let (bound, text) = (pattern::bindings(&test.pat), code.to_token_stream().to_string());
            let mut words = text.split(|letter: char| !letter.is_alphanumeric() && !"_#".contains(letter));
            words.any(|word| bound.iter().any(|binding| binding.ident == word))
        }
        _ => false,
    }
}

pub(super) fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(chain) => has_let(&chain.left) || has_let(&chain.right),
        _ => matches!(condition, Expr::Let(_)),
    }
}
