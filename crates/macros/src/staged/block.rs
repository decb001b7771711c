//! Blocks and `let`. What follows a statement that may have taken an exit runs only if it did not.

use super::frame::is_borrowed;
use super::scope::Mark;
use super::{Code, Rewriter, Support, pattern, site, syntax};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, ExprIf, Ident, Item, Local, Pat, Stmt, Type};

impl Rewriter {
    pub(super) fn block(&mut self, statements: &[Stmt], mode: Option<&Ident>) -> Code {
        // Items come first, since the statements after them may move into an inner block.
        let (items, statements): (Vec<_>, Vec<_>) = statements
            .iter()
            .cloned()
            .partition(|statement| matches!(statement, Stmt::Item(item) if !matches!(item, Item::Macro(_))));
        self.scoped(|this| this.statements(&statements, mode)).map(|body| quote!({ #(#items)* #body }))
    }

    fn statements(&mut self, mut statements: &[Stmt], mode: Option<&Ident>) -> Code {
        let mut done = TokenStream::new();
        while let Some((statement, rest)) = statements.split_first() {
            let mark = self.mark();
            let (code, is_last) = match self.absorbing(statement, rest) {
                Some(code) => (code, true),
                None => (self.statement(statement, rest.is_empty().then_some(mode)), false),
            };
            done.extend(code.tokens);
            if is_last || code.diverges {
                return Code { tokens: done, diverges: code.diverges };
            }
            if !rest.is_empty() && self.frame().jumps.len() > mark.jumps {
                return self.guarded(statement.span(), mark, rest, mode).map(|rest| quote!(#done #rest));
            }
            statements = rest;
        }
        done.into()
    }

    /// The whole rest of the block, if this statement leaves it on one arm: the rest is then the other arm.
    fn absorbing(&mut self, statement: &Stmt, rest: &[Stmt]) -> Option<Code> {
        match statement {
            Stmt::Expr(Expr::If(branch @ ExprIf { else_branch: None, .. }), _)
                if !rest.is_empty() && branch.attrs.is_empty() && syntax::ends_abruptly(&branch.then_branch.stmts) =>
            {
                let else_branch = Some((Default::default(), Box::new(syntax::block_of(rest.to_vec()))));
                Some(self.if_else(&ExprIf { else_branch, ..branch.clone() }))
            }
            Stmt::Local(Local {
                attrs,
                pat,
                init: Some(syn::LocalInit { expr, diverge: Some((_, otherwise)), .. }),
                ..
            }) if attrs.is_empty() => Some(self.if_let(pat, expr, &syntax::block_of(rest.to_vec()), otherwise)),
            _ => None,
        }
    }

    fn guarded(&mut self, span: Span, mark: Mark, rest: &[Stmt], fit: Option<&Ident>) -> Code {
        let ((flags, mode), site) = (self.pending_since(mark), site(span, "if"));
        let condition = quote!(#Support::none_taken(#site, #flags));
        self.guard(span, &mode, condition, |this| {
            let inside = this.mark();
            let rest = this.block(rest, fit);
            let fresh = this.rule_out_since(inside);
            rest.map(|rest| quote!({ #fresh #rest }))
        })
    }

    /// `last` is given for a block's last statement, with the mode that its value must fit.
    fn statement(&mut self, statement: &Stmt, last: Option<Option<&Ident>>) -> Code {
        let (expr, is_value) = match statement {
            Stmt::Item(Item::Macro(definition)) => return self.macro_definition(definition).into(),
            Stmt::Item(item) => return item.to_token_stream().into(),
            Stmt::Local(local) => return self.local(local.clone()),
            Stmt::Expr(expr, semicolon) => (expr.clone(), semicolon.is_none()),
            Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                (Expr::Macro(syn::ExprMacro { attrs: attrs.clone(), mac: mac.clone() }), semi_token.is_none())
            }
        };
        match last {
            Some(mode) if is_value => self.expression(&expr, mode),
            _ => self.expression(&expr, None).map(|code| quote!(#code;)),
        }
    }

    fn local(&mut self, mut local: Local) -> Code {
        let (pattern, ty) = match local.pat.clone() {
            Pat::Type(typed) => (*typed.pat, Some(*typed.ty)),
            untyped => (untyped, None),
        };
        let lints: Vec<_> = local.attrs.iter().filter(|lint| !lint.path().is_ident("host")).cloned().collect();
        let is_host = self.take_host_mark(&mut local.attrs);
        let borrows = |init: &syn::LocalInit| matches!(&*init.expr, Expr::Reference(lent) if lent.mutability.is_some());
        let is_borrowed = ty.as_ref().is_some_and(is_borrowed) || local.init.as_ref().is_some_and(borrows);
        let declared = pattern::Declared { is_host, is_borrowed };
        if is_host {
            local.init.iter().for_each(|init| self.note_tokens(init.expr.to_token_stream()));
            self.declare_pattern(&pattern, declared);
            return quote!(#(#lints)* #local).into();
        }
        let Some(syn::LocalInit { expr: value, diverge: None, .. }) = &local.init else {
            let problem = "`#[staged]` needs a value here, as in `let x = if .. { a } else { b }`, or else `#[host]`";
            let value = self.refuse(local.let_token.span, problem);
            let keyword = matches!(&pattern, Pat::Ident(name) if name.mutability.is_none()).then(|| quote!(mut));
            return quote!(let #keyword #pattern = #value;).into();
        };
        let (mut first, mut annotation, span) = (pattern.clone(), None, local.let_token.span);
        let value = match &ty {
            _ if pattern::names_a_type(&pattern) => {
                let (bindings, value) = self.destructure(&pattern, value);
                first = bindings;
                value.into()
            }
            Some(ty) if names_staged_type(ty) => {
                let like = self.fresh("like");
                self.converted(&like, value)
                    .map(|value| emit!(span=> { let #like = #Support::Like::<#ty>::TYPE; #value }))
            }
            Some(ty) if may_be_element(ty) => self
                .expression(value, None)
                .map(|value| emit!(ty.span()=> #Support::Ascribed(#Support::Like::<#ty>::TYPE, #value).value())),
            Some(ty) => {
                annotation = Some(quote!(: #ty));
                self.expression(value, None)
            }
            None => self.first_value(&pattern, value),
        };
        let staged = pattern::take_mutable(&mut first).into_iter().map(|(keyword, name)| {
            emit!(name.span()=> #(#lints)* let #keyword #name = #Support::Like::of(&#name).variable(#name);)
        });
        let staged: TokenStream = staged.collect();
        self.declare_pattern(&pattern, declared);
        value.map(|value| emit!(span=> #(#lints)* let #first #annotation = #value; #staged))
    }

    /// The parts of `value` that start `mut` variables are fitted for staging.
    fn first_value(&mut self, pattern: &Pat, value: &Expr) -> Code {
        match (pattern, value) {
            (Pat::Ident(variable), _) if variable.mutability.is_some() && variable.by_ref.is_none() => {
                let mode = self.staged_mode();
                self.expression(value, Some(&mode))
            }
            (Pat::Tuple(patterns), Expr::Tuple(values))
                if patterns.elems.len() == values.elems.len() && !syntax::may_exit(values) =>
            {
                let members = patterns
                    .elems
                    .iter()
                    .zip(&values.elems)
                    .map(|(pattern, value)| self.first_value(pattern, value).tokens);
                let members: Vec<_> = members.collect();
                emit!(value.span()=> (#(#members,)*)).into()
            }
            _ => self.expression(value, None),
        }
    }
}

fn names_staged_type(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if matches!(&*syntax::last_name(&path.path), "Val" | "Exp" | "OptionExp"))
}

/// Whether a staged value might be annotated with it, as the same line of plain Rust would be.
fn may_be_element(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => may_be_element(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().all(may_be_element),
        Type::Group(group) => may_be_element(&group.elem),
        Type::Path(path) => {
            let is_bare = path.path.segments.iter().all(|segment| segment.arguments.is_none());
            is_bare || names_staged_type(ty) || matches!(&*syntax::last_name(&path.path), "Option" | "Complex")
        }
        _ => false,
    }
}
