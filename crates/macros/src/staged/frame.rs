//! Functions and closures.

use super::exit::{Jump, Target};
use super::literal::Generic;
use super::pattern::{Declared, names_a_type};
use super::scope::{Access, Kind, Mention};
use super::{Rewriter, Support, bracket, site, syntax};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, FnArg, Ident, Lifetime, Pat, ReturnType, Signature, Stmt, Type};

pub(super) struct Frame {
    /// The variable that holds the library's `Frame`.
    pub name: Ident,
    modes: Vec<Ident>,
    /// Statements that define some modes by others.
    equations: TokenStream,
    pub targets: Vec<Target>,
    pub regions: Vec<Lifetime>,
    /// The exits so far whose targets are still open.
    pub jumps: Vec<Jump>,
}

impl Rewriter {
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("all code is in a function or a closure")
    }

    /// A mode that is yet to be inferred. All are declared first, so that any code can name any.
    pub(super) fn mode(&mut self) -> Ident {
        let mode = self.fresh("mode");
        self.frame().modes.push(mode.clone());
        mode
    }

    pub(super) fn staged_mode(&mut self) -> Ident {
        let mode = self.mode();
        self.frame().equations.extend(quote!(#mode.same_as(#Support::ModeOf::<#Support::Staged>::INFERRED);));
        mode
    }

    /// Makes `mode` staged if one of `others` is.
    pub(super) fn define_mode(&mut self, mode: &Ident, mut others: Vec<Ident>) {
        others.sort();
        others.dedup();
        let equation = quote!(#mode.same_as(#Support::ModeOf::<#Support::Host>::INFERRED #(.or(#others))*););
        self.frame().equations.extend(equation);
    }

    /// `outer` is the generics of the `impl` block, if that is what is staged.
    pub(super) fn function(&mut self, outer: &TokenStream, signature: &mut Signature, body: &mut syn::Block) {
        if let Some(keyword) = signature.constness.map(|word| word.span).or(signature.asyncness.map(|word| word.span)) {
            self.refuse(keyword, "a `#[staged]` function is traced, so it can be neither `const` nor `async`");
            return;
        }
        self.generic = Generic::of(outer, signature);
        let code = self.framed(&signature.output.clone(), &body.stmts, |this| {
            let parameter = |parameter: &mut FnArg| match parameter {
                FnArg::Receiver(receiver) => {
                    let kind = match receiver.mutability {
                        _ if is_borrowed(&receiver.ty) => Kind::Borrowed,
                        Some(_) => Kind::Mutable,
                        None => Kind::Fixed,
                    };
                    let kind = kind.marked(this.take_host_mark(&mut receiver.attrs));
                    this.declare(&Ident::new("self", receiver.self_token.span), kind);
                    TokenStream::new()
                }
                FnArg::Typed(typed) => this.typed_parameter(typed),
            };
            signature.inputs.iter_mut().map(parameter).collect()
        });
        body.stmts = vec![Stmt::Expr(Expr::Verbatim(with_fallbacks(code)), None)];
    }

    /// The closure in `stage!`, whose body is called through another that can change nothing outside it.
    pub(super) fn outermost_closure(&mut self, closure: &ExprClosure) -> TokenStream {
        let (mut outer, mut patterns) = (closure.clone(), Vec::new());
        let names: Vec<_> = closure.inputs.iter().map(|_| self.fresh("parameter")).collect();
        let body = self.closure_body(&mut outer);
        for (input, name) in outer.inputs.iter_mut().zip(&names) {
            let pattern = if let Pat::Type(typed) = input { &mut *typed.pat } else { input };
            patterns.push(std::mem::replace(pattern, Pat::Verbatim(name.to_token_stream())));
        }
        let body = with_fallbacks(body);
        *outer.body = Expr::Verbatim(quote!({ #Support::sealed((#(#names,)*), |(#(#patterns,)*)| { #body }) }));
        outer.into_token_stream()
    }

    /// A closure that an operation calls must leave the variables outside it as they were.
    pub(super) fn inner_closure(&mut self, closure: &ExprClosure) -> TokenStream {
        let (mut closure, mark) = (closure.clone(), self.mark());
        let mut body = self.closure_body(&mut closure);
        for (Mention { binding, name, access }, _) in self.mentions(mark).into_iter().filter(|(_, changes)| *changes) {
            let (before, result) = (self.fresh("before"), self.fresh("result"));
            let (binding, site) = (&self.bindings[binding], site(name.span(), "closure"));
            let place = if binding.kind == Kind::Mutable { quote!(&#name) } else { quote!(&*#name) };
            let contents = emit!(name.span()=> #Support::Like::of(#place).contents(#site, #place));
            let (frame, text, is_lent) = (&self.frames[binding.frame].name, name.to_string(), access > Access::Read);
            body = emit! {name.span()=>
                let #before = if #frame.is_in_operation() { ::core::option::Option::Some(#contents) } else { ::core::option::Option::None };
                let #result = { #body };
                if let ::core::option::Option::Some(#before) = #before {
                    #Support::Frame::forbid_change(#site, #text, #is_lent, [#before, #contents]);
                }
                #result
            };
        }
        *closure.body = Expr::Verbatim(quote!({ #body }));
        closure.into_token_stream()
    }

    fn closure_body(&mut self, closure: &mut ExprClosure) -> TokenStream {
        let ExprClosure { inputs, output, body, .. } = closure;
        let statements = match &**body {
            Expr::Block(block) if block.label.is_none() && block.attrs.is_empty() => block.block.stmts.clone(),
            other => vec![Stmt::Expr(other.clone(), None)],
        };
        self.framed(output, &statements, |this| {
            let parameter = |input: &mut Pat| match input {
                Pat::Type(typed) => this.typed_parameter(typed),
                untyped => this.parameter(untyped, Declared::default()),
            };
            inputs.iter_mut().map(parameter).collect()
        })
    }

    fn typed_parameter(&mut self, typed: &mut syn::PatType) -> TokenStream {
        let is_host = self.take_host_mark(&mut typed.attrs);
        self.parameter(&mut typed.pat, Declared { is_host, is_borrowed: is_borrowed(&typed.ty) })
    }

    /// Declares a parameter's variables. A pattern that may name an element's plain type becomes a statement.
    pub(super) fn parameter(&mut self, pattern: &mut Pat, declared: Declared) -> TokenStream {
        let mut statement = TokenStream::new();
        let original = pattern.clone();
        if !declared.is_host && names_a_type(pattern) {
            let name = self.fresh("parameter");
            let (bindings, value) = self.destructure(&original, &syntax::variable(&name));
            (statement, *pattern) = (quote!(let #bindings = #value;), Pat::Verbatim(name.into_token_stream()));
        }
        self.declare_pattern(&original, declared);
        statement
    }

    /// The statements of a function or a closure, whose `parameters` declares its variables.
    fn framed(
        &mut self,
        output: &ReturnType,
        body: &[Stmt],
        parameters: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let (name, result) = (self.fresh("frame"), self.fresh("result"));
        let (modes, equations, targets, regions, jumps) = Default::default();
        self.frames.push(Frame { name, modes, equations, targets, regions, jumps });
        let (span, declared) = match output {
            ReturnType::Type(_, ty) if is_nameable(ty) => {
                (ty.span(), Some(quote!(let #result = #Support::Like::<#ty>::TYPE;)))
            }
            _ => (Span::call_site(), None),
        };
        let like = declared.is_some().then_some(&result);
        let (parameters, body) = self.scoped(|this| {
            let (parameters, body) = (parameters(this), syntax::block_of(body.to_vec()));
            let returns = syntax::words(body.to_token_stream()).iter().any(|word| word == "return");
            let body = match like {
                _ if returns => this.returning(span, like, &body),
                Some(like) => this.converted(like, &body).tokens,
                None => this.expression(&body, None).tokens,
            };
            (parameters, bracket(span, body))
        });
        let Frame { name, modes, equations, .. } = self.frames.pop().expect("it was pushed above");
        let inferred = quote!(#Support::ModeOf::INFERRED);
        quote! {
            let #name = #Support::Frame::enter();
            #(let #modes = #inferred;)*
            #equations #declared #parameters #body
        }
    }
}

fn with_fallbacks(statements: TokenStream) -> TokenStream {
    quote! {
        #[allow(unused_imports)]
        use #Support::fallbacks::*;
        #[allow(unreachable_code, unused_braces, unused_parens, clippy::diverging_sub_expression, clippy::double_parens)]
        { #statements }
    }
}

pub(super) fn is_borrowed(ty: &Type) -> bool {
    matches!(ty, Type::Reference(reference) if reference.mutability.is_some())
}

fn is_nameable(ty: &Type) -> bool {
    !matches!(ty, Type::Never(_)) && !syntax::words(ty.to_token_stream()).iter().any(|word| word == "impl")
}
