//! What can be told from the syntax alone.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, Ident, Macro, Path, Stmt};

/// The span of an expression's keyword or operator, or else of its start.
pub(super) fn span_of(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(binary) => span_of(&binary.left),
        Expr::Block(block) => block.block.brace_token.span.open(),
        Expr::If(branch) => branch.if_token.span,
        Expr::MethodCall(call) => call.method.span(),
        _ => expr.span(),
    }
}

pub(super) fn attributes(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    macro_rules! of {
        ($($kind:ident)*) => {
            match expr {
                $(Expr::$kind(inner) => Some(&mut inner.attrs),)*
                _ => None,
            }
        };
    }
    of!(Array Assign Async Await Binary Block Break Call Cast Closure Const Continue Field ForLoop Group If Index Lit Loop
        Macro Match MethodCall Paren Path Range Reference Repeat Return Struct Try Tuple Unary Unsafe While)
}

pub(super) fn without_brackets(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) if inner.attrs.is_empty() => without_brackets(&inner.expr),
        Expr::Group(inner) => without_brackets(&inner.expr),
        _ => expr,
    }
}

pub(super) fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| syn::ext::IdentExt::unraw(&segment.ident).to_string()).unwrap_or_default()
}

pub(super) fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// The identifiers in `tokens`, but for those of fields, methods, a macro's parameters and the later parts of paths.
pub(super) fn words(tokens: TokenStream) -> Vec<Ident> {
    let (mut found, mut marks) = (Vec::new(), String::new());
    for token in tokens {
        match token {
            TokenTree::Punct(mark) => {
                marks.push(mark.as_char());
                continue;
            }
            TokenTree::Ident(word) if marks != "." && marks != "::" && !marks.ends_with('$') => found.push(word),
            TokenTree::Group(group) => found.extend(words(group.stream())),
            TokenTree::Ident(_) | TokenTree::Literal(_) => {}
        }
        marks.clear();
    }
    found
}

pub(super) fn is_exit_word(word: &Ident) -> bool {
    ["break", "continue", "return"].iter().any(|exit| word == exit)
}

/// Whether it holds an exit, which may yet be one of a loop or a closure inside it.
pub(super) fn may_exit(code: impl ToTokens) -> bool {
    words(code.into_token_stream()).iter().any(is_exit_word)
}

pub(super) fn is_panic(call: &Macro) -> bool {
    matches!(&*last_name(&call.path), "panic" | "unreachable" | "todo" | "unimplemented")
}

/// Whether the last statement is plainly an exit or a panic.
pub(super) fn ends_abruptly(statements: &[Stmt]) -> bool {
    match statements.last() {
        Some(Stmt::Expr(Expr::Break(_) | Expr::Continue(_) | Expr::Return(_), _)) => true,
        Some(Stmt::Expr(Expr::Macro(call), _)) => is_panic(&call.mac),
        Some(Stmt::Macro(call)) => is_panic(&call.mac),
        _ => false,
    }
}

/// The variable that a place is a part of, and whether an index is on the way to it.
pub(super) fn root(place: &Expr) -> Option<(&Ident, bool)> {
    match without_brackets(place) {
        Expr::Path(path) => path.path.get_ident().map(|name| (name, false)),
        Expr::Field(field) => root(&field.base),
        Expr::Index(index) => root(&index.expr).map(|(name, _)| (name, true)),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => root(expr),
        _ => None,
    }
}

pub(super) fn block_of(statements: Vec<Stmt>) -> Expr {
    let block = syn::Block { brace_token: Default::default(), stmts: statements };
    Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block })
}

pub(super) fn variable(name: &Ident) -> Expr {
    Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() })
}

/// `{ let name = value; then }`, which gives the exits in `value` a statement of their own.
pub(super) fn with_let(name: &Ident, value: &Expr, then: Expr) -> Expr {
    let init = syn::LocalInit { eq_token: Default::default(), expr: Box::new(value.clone()), diverge: None };
    let (attrs, let_token, semi_token) = Default::default();
    let local = syn::Local { attrs, let_token, pat: syn::parse_quote!(#name), init: Some(init), semi_token };
    block_of(vec![Stmt::Local(local), Stmt::Expr(then, None)])
}
