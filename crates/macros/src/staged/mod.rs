//! `#[staged]`: rewrites Rust's control flow and operators as calls that work on staged and on host values alike.
//!
//! Code stays inline, and in order, so that Rust infers and borrows as it would have. Each construct has a *mode*, a type
//! that its condition decides. A staged one passes through itself the variables that it may change. `break`, `continue`
//! and `return` set an *exit* and jump to the end of the innermost *region*: an arm, a loop's body or a function's.

/// `quote!`, placed at `span` for error messages, but with the macro's hygiene, which also keeps lints away.
macro_rules! emit {
    ($span:expr => $($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site().located_at($span) => $($tokens)*)
    };
}

mod assign;
mod block;
mod branch;
mod construct;
mod exit;
mod frame;
mod literal;
mod macros;
mod matching;
mod operator;
mod pattern;
mod repeat;
mod scope;
mod syntax;

use frame::Frame;
use literal::Generic;
use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use scope::{Access, Binding, Event};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, ImplItem, Item};

pub(crate) fn item(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !arguments.is_empty() {
        return Err(syn::Error::new_spanned(arguments, "`#[staged]` takes no arguments"));
    }
    let (mut item, mut rewriter) = (syn::parse2(item)?, Rewriter::default());
    match &mut item {
        Item::Fn(function) => rewriter.function(&TokenStream::new(), &mut function.sig, &mut function.block),
        Item::Impl(block) => {
            let (parameters, bounds) = (&block.generics, &block.generics.where_clause);
            let outer = quote!(#parameters #bounds);
            for member in &mut block.items {
                if let ImplItem::Fn(method) = member {
                    method.attrs.retain(|attribute| !attribute.path().is_ident("staged"));
                    rewriter.function(&outer, &mut method.sig, &mut method.block);
                }
            }
        }
        _ => return Err(syn::Error::new_spanned(item, "`#[staged]` goes on a function or an `impl` block")),
    }
    // The item is kept beside its errors, so that its callers add none.
    let errors = rewriter.errors.iter().map(syn::Error::to_compile_error);
    Ok(quote!(#item #(#errors)*))
}

pub(crate) fn closure(input: TokenStream) -> syn::Result<TokenStream> {
    let mut rewriter = Rewriter::default();
    let closure = match syn::parse2(input)? {
        Expr::Closure(closure) => rewriter.outermost_closure(&closure),
        other => return Err(syn::Error::new_spanned(other, "`stage!` goes around a closure")),
    };
    let errors = rewriter.errors.iter().map(syn::Error::to_compile_error);
    Ok(if rewriter.errors.is_empty() { closure } else { quote!({ #(#errors)* #closure }) })
}

#[derive(Default)]
struct Rewriter {
    generic: Generic,
    /// The variables in scope, innermost last.
    bindings: Vec<Binding>,
    events: Vec<Event>,
    /// The function, and the closures inside it that are being rewritten.
    frames: Vec<Frame>,
    names_made: usize,
    errors: Vec<syn::Error>,
}

/// A rewritten expression.
struct Code {
    tokens: TokenStream,
    /// Whether every path through it leaves by an exit or a panic.
    diverges: bool,
}

impl From<TokenStream> for Code {
    fn from(tokens: TokenStream) -> Self {
        Self { tokens, diverges: false }
    }
}

impl Code {
    fn diverging(tokens: TokenStream) -> Self {
        Self { tokens, diverges: true }
    }

    fn map(self, surround: impl FnOnce(TokenStream) -> TokenStream) -> Self {
        Self { tokens: surround(self.tokens), ..self }
    }
}

/// The path of the library's half.
struct Support;

impl ToTokens for Support {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(quote!(::warpfold::__private::staged));
    }
}

/// An operation's name and place. Only a call that is wholly at the user's span has the user's line as its caller.
fn site(span: Span, operation: &str) -> TokenStream {
    quote_spanned!(span=> ::warpfold::__private::staged::Site::here(#operation))
}

/// Brackets at the user's span, so that an operator beside them is still on the user's line.
fn bracket(span: Span, tokens: impl ToTokens) -> TokenStream {
    let mut group = Group::new(Delimiter::Parenthesis, tokens.into_token_stream());
    group.set_span(span);
    group.into_token_stream()
}

impl Rewriter {
    fn fresh(&mut self, role: &str) -> Ident {
        self.names_made += 1;
        Ident::new(&format!("__{role}{}", self.names_made), Span::mixed_site())
    }

    fn refuse(&mut self, span: Span, problem: &str) -> TokenStream {
        self.errors.push(syn::Error::new(span, problem));
        emit!(span=> #Support::anything())
    }

    /// An expression that more of its statement follows, so that no exit may leave it.
    fn operand(&mut self, expr: &Expr) -> TokenStream {
        self.fitted_operand(expr, None)
    }

    fn fitted_operand(&mut self, expr: &Expr, mode: Option<&Ident>) -> TokenStream {
        self.without_exits(|this| this.expression(expr, mode))
    }

    fn without_exits(&mut self, rewrite: impl FnOnce(&mut Self) -> Code) -> TokenStream {
        let mark = self.mark();
        let code = rewrite(self);
        if let Some(jump) = self.frame().jumps.split_off(mark.jumps).first() {
            let problem = "`#[staged]` cannot leave from inside a larger expression; give this part a `let` of its own";
            self.refuse(jump.span, problem);
        }
        code.tokens
    }

    /// An expression that may take exits. If it is a value that `mode` may stage, its literals are made to fit.
    fn expression(&mut self, expr: &Expr, mode: Option<&Ident>) -> Code {
        let mut expr = expr.clone();
        let span = syntax::span_of(&expr);
        if syntax::attributes(&mut expr).is_some_and(|attributes| self.take_host_mark(attributes)) {
            self.note_tokens(expr.to_token_stream());
            return bracket(span, expr).into();
        }
        if let Some(fitted) = mode.and_then(|mode| self.fit(&expr, mode)) {
            return fitted.into();
        }
        let code = match &expr {
            Expr::Array(array) if literal::is_mixed(array) => self.mixed_array(array).into(),
            Expr::Assign(assignment) => self.assignment(assignment),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Block(block) if block.label.is_some() => self.labelled_block(block),
            Expr::Block(block) => self.block(&block.block.stmts, mode),
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => self.exit(&expr),
            Expr::Call(call) if self.is_constructor(call) => self.constructor(call).into(),
            Expr::Cast(cast) => self.cast(cast).into(),
            Expr::Closure(closure) => return self.inner_closure(closure).into(),
            Expr::ForLoop(repeated) => self.for_loop(repeated),
            Expr::Group(group) => self.expression(&group.expr, mode),
            Expr::If(branch) => self.if_else(branch),
            Expr::Index(_) => return self.place(&expr, Access::Read, None).into(),
            Expr::Loop(repeated) => self.endless_loop(repeated.label.as_ref(), span, &repeated.body.stmts, false),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Match(matching) => self.matching(matching),
            Expr::MethodCall(call) if let Some(test) = self.range_test(call) => self.expression(&test, None),
            Expr::MethodCall(call) => self.method_call(call).into(),
            Expr::Paren(inner) => self.expression(&inner.expr, mode),
            Expr::Range(range) if range.start.is_some() && range.end.is_some() => self.range(range).into(),
            Expr::Struct(literal) => self.struct_literal(literal).into(),
            Expr::Unsafe(block) => self.block(&block.block.stmts, mode).map(|body| emit!(span=> unsafe #body)),
            Expr::While(repeated) => self.while_loop(repeated),
            Expr::Async(_) | Expr::Await(_) | Expr::Let(_) | Expr::TryBlock(_) | Expr::Yield(_) => {
                self.refuse(span, "`#[staged]` cannot stage this; `#[host]` leaves an expression as it is").into()
            }
            _ => return self.plain(expr).into(),
        };
        code.map(|tokens| bracket(span, tokens))
    }

    /// An expression that stays as it is, but for its parts.
    fn plain(&mut self, mut expr: Expr) -> TokenStream {
        match &mut expr {
            Expr::Path(path) => self.note(&path.path, Access::Read),
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Reference(reference) if reference.mutability.is_some() => {
                *reference.expr = Expr::Verbatim(self.place(&reference.expr, Access::Replace, None));
            }
            Expr::Call(call) => {
                *call.func = Expr::Verbatim(self.place(&call.func, Access::Lend, None));
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            _ => visit_mut::visit_expr_mut(self, &mut expr),
        }
        expr.into_token_stream()
    }

    /// Removes the attributes, and tells whether `#[host]` was among them.
    fn take_host_mark(&mut self, attributes: &mut Vec<syn::Attribute>) -> bool {
        let attributes = std::mem::take(attributes);
        if let Some(condition) = attributes.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            self.refuse(condition.span(), "`#[staged]` cannot tell whether this is compiled; write `if cfg!(..)`");
        }
        attributes.iter().any(|attribute| attribute.path().is_ident("host"))
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        *expr = Expr::Verbatim(self.operand(expr));
    }

    // Expressions in these are constants.
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}
