//! `break`, `continue` and `return`, and the functions and blocks that they leave.

use super::scope::Mark;
use super::{Code, Rewriter, Support, syntax};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr, ExprBlock, Ident, Lifetime, Stmt};

/// What an exit leaves.
#[derive(Clone)]
pub(super) struct Target {
    pub kind: TargetKind,
    pub label: Option<Lifetime>,
    /// The variable that holds the library's `Exit`.
    pub exit: Ident,
    pub mode: Ident,
    /// Stands for the declared type of its value, if there is one.
    like: Option<Ident>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TargetKind {
    Function,
    Block,
    Loop,
    /// One step of a loop, which `continue` leaves.
    Step,
}

pub(super) struct Jump {
    exit: Ident,
    pub span: Span,
    /// Those of the constructs between it and here.
    pub modes: Vec<Ident>,
}

impl Rewriter {
    pub(super) fn open_target(&mut self, kind: TargetKind, label: Option<&syn::Label>, like: Option<&Ident>) -> Ident {
        let (exit, mode) = (self.fresh("exit"), self.mode());
        let (label, like) = (label.map(|label| label.name.clone()), like.cloned());
        self.frame().targets.push(Target { kind, label, exit: exit.clone(), mode, like });
        exit
    }

    /// Gives the statement that declares the innermost target's exit, if anything takes it.
    pub(super) fn close_target(&mut self) -> Option<TokenStream> {
        let Target { exit, mode, .. } = self.frame().targets.pop().expect("a target is open");
        let own: Vec<_> = self.frame().jumps.extract_if(.., |jump| jump.exit == exit).collect();
        self.define_mode(&mode, own.iter().flat_map(|jump| jump.modes.clone()).collect());
        (!own.is_empty()).then(|| quote!(let mut #exit = #Support::Exit::untaken();))
    }

    /// The exits that may have been taken since `mark`, each with the first place that takes it.
    pub(super) fn exits_since(&mut self, mark: Mark) -> Vec<(Ident, Span)> {
        let mut exits = Vec::<(Ident, Span)>::new();
        for jump in &self.frame().jumps[mark.jumps..] {
            if exits.iter().all(|(exit, _)| *exit != jump.exit) {
                exits.push((jump.exit.clone(), jump.span));
            }
        }
        exits
    }

    /// Statements that make them plainly untaken, for the start of code that runs only if they are. Otherwise a flag
    /// could be staged where the modes say that the host knows it.
    pub(super) fn rule_out_since(&mut self, mark: Mark) -> TokenStream {
        self.exits_since(mark).into_iter().map(|(exit, _)| quote!(#exit.rule_out();)).collect()
    }

    /// Their flags, and a mode that is staged if one of them depends on a staged condition.
    pub(super) fn pending_since(&mut self, mark: Mark) -> (TokenStream, Ident) {
        let (exits, mode) = (self.exits_since(mark).into_iter().map(|(exit, _)| exit), self.mode());
        let modes = self.frame().jumps[mark.jumps..].iter().flat_map(|jump| jump.modes.clone()).collect();
        self.define_mode(&mode, modes);
        (quote!(&[#(#exits.taken()),*]), mode)
    }

    /// An expression that is `Some` of the body's value, or `None` if every path through it has left.
    pub(super) fn region(&mut self, body: impl FnOnce(&mut Self) -> Code) -> Code {
        let label = Lifetime { apostrophe: Span::mixed_site(), ident: self.fresh("region") };
        self.frame().regions.push(label.clone());
        let code = self.scoped(body);
        self.frame().regions.pop();
        code.map(|body| quote!(#label: { ::core::option::Option::Some(#body) }))
    }

    /// Jumps to the end of the innermost region.
    pub(super) fn leave_region(&mut self, span: Span) -> TokenStream {
        match self.frame().regions.last() {
            Some(label) => quote!(break #label ::core::option::Option::None),
            None => quote::quote_spanned!(span=> ::warpfold::__private::staged::no_value()),
        }
    }

    /// The value in an option, where there is none only if every path has left.
    pub(super) fn or_leave(&mut self, span: Span, option: TokenStream) -> TokenStream {
        let (value, leave) = (self.fresh("value"), self.leave_region(span));
        emit!(span=> match #option { ::core::option::Option::Some(#value) => #value, ::core::option::Option::None => #leave })
    }

    pub(super) fn exit(&mut self, exit: &Expr) -> Code {
        let (kinds, label, value): (&[_], _, _) = match exit {
            Expr::Return(exit) => (&[TargetKind::Function], &None, &exit.expr),
            Expr::Continue(exit) => (&[TargetKind::Step], &exit.label, &None),
            Expr::Break(exit) if exit.label.is_some() => {
                (&[TargetKind::Loop, TargetKind::Block], &exit.label, &exit.expr)
            }
            Expr::Break(exit) => (&[TargetKind::Loop], &None, &exit.expr),
            _ => unreachable!("it is an exit"),
        };
        let span = exit.span();
        if let Some(value) = value.as_deref().filter(|value| syntax::may_exit(value)) {
            let inside = self.exit_with(exit, value);
            return self.expression(&inside, None);
        }
        let is_named = |target: &&Target| {
            kinds.contains(&target.kind) && label.as_ref().is_none_or(|label| target.label.as_ref() == Some(label))
        };
        let Some(Target { exit, mode, like, .. }) = self.frame().targets.iter().rfind(is_named).cloned() else {
            return self.refuse(span, "this leaves no loop or block of the staged code").into();
        };
        let value = match (value, like) {
            (None, _) => quote!(()),
            (Some(value), Some(like)) => self.converted(&like, value).tokens,
            (Some(value), None) => {
                let value = self.expression(value, Some(&mode)).tokens;
                emit!(span=> #mode.output(#value))
            }
        };
        self.frame().jumps.push(Jump { exit: exit.clone(), span, modes: Vec::new() });
        let (name, leave) = (self.fresh("value"), self.leave_region(span));
        Code::diverging(emit!(span=> { let #name = #value; #exit.take(#name); #leave }))
    }

    /// Code that takes `exit` with `value`. It does so inside each arm, so that a branch merges only once.
    fn exit_with(&mut self, exit: &Expr, value: &Expr) -> Expr {
        let mut value = value.clone();
        match &mut value {
            Expr::Block(ExprBlock { label: None, attrs, block }) if attrs.is_empty() => {
                self.end_with(exit, &mut block.stmts)
            }
            Expr::If(syn::ExprIf { attrs, then_branch, else_branch: Some((_, otherwise)), .. }) if attrs.is_empty() => {
                self.end_with(exit, &mut then_branch.stmts);
                **otherwise = self.exit_with(exit, otherwise);
            }
            Expr::Match(matching) if matching.attrs.is_empty() => {
                matching.arms.iter_mut().for_each(|arm| *arm.body = self.exit_with(exit, &arm.body));
            }
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => {}
            Expr::Macro(call) if syntax::is_panic(&call.mac) => {}
            other if syntax::may_exit(&*other) => {
                let name = self.fresh("value");
                return syntax::with_let(&name, other, giving(exit, Some(syntax::variable(&name))));
            }
            _ => return giving(exit, Some(value)),
        }
        value
    }

    fn end_with(&mut self, exit: &Expr, statements: &mut Vec<Stmt>) {
        if syntax::ends_abruptly(statements) {
            return;
        }
        match statements.last_mut() {
            Some(Stmt::Expr(last, None)) => *last = self.exit_with(exit, last),
            _ => statements.push(Stmt::Expr(giving(exit, None), None)),
        }
    }

    /// The body of a function that has a `return`.
    pub(super) fn returning(&mut self, span: Span, like: Option<&Ident>, body: &Expr) -> TokenStream {
        let exit = self.open_target(TargetKind::Function, None, like);
        self.finish_target(span, &exit, &syn::parse_quote_spanned!(span=> return), body).tokens
    }

    pub(super) fn labelled_block(&mut self, block: &ExprBlock) -> Code {
        let (exit, label) = (self.open_target(TargetKind::Block, block.label.as_ref(), None), block.label.as_ref());
        let (span, label) = (label.span(), label.map(|label| &label.name));
        let body = syntax::block_of(block.block.stmts.clone());
        self.finish_target(span, &exit, &syn::parse_quote_spanned!(span=> break #label), &body)
    }

    /// Runs `body`, whose own end takes the exit too, as `leaving` does.
    fn finish_target(&mut self, span: Span, exit: &Ident, leaving: &Expr, body: &Expr) -> Code {
        let body = self.exit_with(leaving, body);
        let body = self.region(|this| this.expression(&body, None)).tokens;
        let run = quote!(let _: ::core::option::Option<()> = #body;);
        match self.close_target() {
            Some(declaration) => {
                let value = self.or_leave(span, quote!(#exit.value()));
                quote!({ #declaration #run #value }).into()
            }
            None => {
                let leave = self.leave_region(span);
                Code::diverging(quote!({ #run #leave }))
            }
        }
    }
}

fn giving(exit: &Expr, value: Option<Expr>) -> Expr {
    let mut exit = exit.clone();
    if let Expr::Return(syn::ExprReturn { expr, .. }) | Expr::Break(syn::ExprBreak { expr, .. }) = &mut exit {
        *expr = value.map(Box::new);
    }
    exit
}
