//! `for`, `while` and `loop`.

use super::branch::has_let;
use super::exit::TargetKind;
use super::scope::Threading;
use super::{Code, Rewriter, Support, site, syntax};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Expr, ExprForLoop, ExprWhile, Ident, Label, Pat, RangeLimits, Stmt};

/// What decides whether there is another step.
enum Head<'a> {
    For {
        items: Ident,
        pattern: &'a Pat,
    },
    While(&'a Expr),
    /// The host runs it unless an exit is staged, or with `by_last_exit`, unless that one is.
    Endless {
        by_last_exit: bool,
    },
}

impl Rewriter {
    pub(super) fn for_loop(&mut self, repeated: &ExprForLoop) -> Code {
        let (span, items) = (repeated.for_token.span, self.fresh("items"));
        let (site, source, at) = (site(span, "for"), self.source(&repeated.expr), syntax::span_of(&repeated.expr));
        let head = Head::For { items: items.clone(), pattern: &repeated.pat };
        self.repeat(repeated.label.as_ref(), span, head, &repeated.body.stmts)
            .map(|run| emit!(at=> match #Support::Source(#site, #source).items() { mut #items => #run }))
    }

    /// A range, perhaps reversed or stepped, becomes the library's, which may have staged bounds.
    fn source(&mut self, source: &Expr) -> TokenStream {
        fn is_range(source: &Expr) -> bool {
            match syntax::without_brackets(source) {
                Expr::MethodCall(call) => {
                    (call.method == "rev" || call.method == "step_by") && is_range(&call.receiver)
                }
                other => matches!(other, Expr::Range(range) if range.start.is_some()),
            }
        }
        match syntax::without_brackets(source) {
            Expr::Range(syn::ExprRange { start: Some(start), limits, end, .. }) => {
                let (span, first) = (syntax::span_of(start), self.fresh("first"));
                let (site, start) = (site(span, "for"), self.operand(start));
                let Some(end) = end.as_ref().map(|end| self.operand(end)) else {
                    return emit!(span=> match #start { #first => #Support::Bounds(#site, #first, #first).onwards() });
                };
                let method = if let RangeLimits::Closed(_) = limits { quote!(through) } else { quote!(until) };
                emit!(span=> #Support::Bounds(#site, #start, #end).#method())
            }
            Expr::MethodCall(call) if is_range(source) => {
                let mut call = call.clone();
                *call.receiver = Expr::Verbatim(super::bracket(call.method.span(), self.source(&call.receiver)));
                call.args.iter_mut().for_each(|step| *step = Expr::Verbatim(self.operand(step)));
                quote!(#call)
            }
            _ => self.operand(source),
        }
    }

    pub(super) fn while_loop(&mut self, repeated: &ExprWhile) -> Code {
        let (label, span, ExprWhile { cond, body, .. }) =
            (repeated.label.as_ref(), repeated.while_token.span, repeated);
        if has_let(cond) {
            let step = syn::parse_quote_spanned!(span=> if #cond #body else { break });
            self.endless_loop(label, span, &[Stmt::Expr(step, None)], true)
        } else if matches!(&**cond, Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(truth), .. }) if truth.value) {
            self.endless_loop(label, span, &body.stmts, false)
        } else {
            self.repeat(label, span, Head::While(cond), &body.stmts)
        }
    }

    pub(super) fn endless_loop(
        &mut self,
        label: Option<&Label>,
        span: Span,
        body: &[Stmt],
        by_last_exit: bool,
    ) -> Code {
        self.repeat(label, span, Head::Endless { by_last_exit }, body)
    }

    fn repeat(&mut self, label: Option<&Label>, span: Span, head: Head, body: &[Stmt]) -> Code {
        let [repeated, item, test] = ["loop", "item", "test"].map(|role| self.fresh(role));
        let (mode, mark) = (self.mode(), self.mark());
        let condition = if let Head::While(condition) = head { self.operand(condition) } else { quote!() };
        let exit = self.open_target(TargetKind::Loop, label, None);
        let (mut flags, guard_mode) = (quote!(), self.mode());
        // A loop that the host runs takes each step only if no exit has been taken in an earlier one.
        let step = self.region(|this| {
            this.guard(span, &guard_mode, quote!(#test), |this| {
                let step = this.step(label, &head, &item, body);
                let (pending, pending_mode) = this.pending_since(mark);
                this.define_mode(&guard_mode, vec![pending_mode.clone()]);
                match head {
                    Head::Endless { by_last_exit: false } => this.define_mode(&mode, vec![pending_mode]),
                    Head::Endless { by_last_exit: true } => {
                        let modes = this.frame().jumps.last().map(|jump| jump.modes.clone()).unwrap_or_default();
                        this.define_mode(&mode, modes);
                    }
                    Head::For { .. } | Head::While(_) => {}
                }
                let fresh = this.rule_out_since(mark);
                flags = pending;
                quote!({ #fresh #step }).into()
            })
        });
        let has_exits = self.frame().jumps.len() > mark.jumps;
        let Threading { variables, hold, release } = self.threading(span, mark, &mode);
        let declaration = self.close_target();
        let begin = match &head {
            Head::For { items, .. } => emit! {span=>
                #mode.same_as(#items.mode());
                let ::core::option::Option::Some(#item) = #items.next(&mut #repeated) else { break };
            },
            Head::While(written) => emit! {syntax::span_of(written)=>
                let #test = #mode.condition(#condition);
                if !#repeated.test(#test, #has_exits, #variables) { break }
            },
            Head::Endless { .. } => emit!(span=> if !#repeated.test(::warpfold::val(true), true, #variables) { break }),
        };
        let (end, diverges) = self.after_loop(span, &head, declaration.is_some().then_some(&exit), mark);
        let name = match head {
            Head::For { .. } => "for",
            Head::While(_) => "while",
            Head::Endless { .. } => "loop",
        };
        let (site, step) = (site(span, name), step.tokens);
        let tokens = emit! {span=> {
            #declaration
            let mut #repeated = #Support::Loop::new(#site, #mode);
            #hold
            loop {
                #repeated.start(#variables);
                #begin
                let #test = #repeated.is_live(#flags);
                let _: ::core::option::Option<()> = #step;
                let #test = #flags;
                if #repeated.finish(#test, #variables) { break }
            }
            ::core::mem::drop(#repeated);
            #release #end
        }};
        Code { tokens, diverges }
    }

    /// One step, which `continue` leaves.
    fn step(&mut self, label: Option<&Label>, head: &Head, item: &Ident, body: &[Stmt]) -> TokenStream {
        self.open_target(TargetKind::Step, label, None);
        let step = self.region(|this| {
            let Head::For { pattern, .. } = head else { return this.block(body, None) };
            let mut pattern = (*pattern).clone();
            let destructure = this.parameter(&mut pattern, Default::default());
            this.block(body, None).map(|body| quote!({ let #pattern = #item; #destructure #body }))
        });
        let (declaration, step) = (self.close_target(), step.tokens);
        quote!(#declaration let _: ::core::option::Option<()> = #step;)
    }

    /// The loop's value, and whether it never has one. `own` is its exit, if it has a `break`.
    fn after_loop(
        &mut self,
        span: Span,
        head: &Head,
        own: Option<&Ident>,
        mark: super::scope::Mark,
    ) -> (TokenStream, bool) {
        let outer: Vec<_> = self.exits_since(mark).into_iter().map(|(exit, _)| exit).collect();
        let leave = self.leave_region(span);
        let pass_on = quote!(#(if #outer.is_certain() { #leave })*);
        match (head, own) {
            (Head::Endless { .. }, None) => (leave, true),
            (Head::Endless { .. }, Some(exit)) => {
                let value = self.or_leave(span, quote!(#exit.value()));
                (quote!(#pass_on #value), false)
            }
            (Head::For { .. } | Head::While(_), _) => (pass_on, false),
        }
    }
}
