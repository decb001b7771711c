//! Struct expressions and tuple constructors, whose fields may be staged although the type is the plain one.

use super::pattern::member_name;
use super::{Rewriter, Support, site, syntax};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprStruct, Ident, Path};

/// A closure takes its parameters' types from the field, so it must stay there.
fn is_closure(value: &Expr) -> bool {
    matches!(value, Expr::Closure(_))
}

impl Rewriter {
    /// Whether it looks like `Meters(x)` or `Shape::Circle(r)`. An `Option` holds staged values as it is.
    pub(super) fn is_constructor(&self, call: &ExprCall) -> bool {
        let Expr::Path(syn::ExprPath { path, .. }) = &*call.func else { return false };
        let name = syntax::last_name(path);
        syntax::is_capitalised(&name)
            && !matches!(&*name, "Some" | "Ok" | "Err")
            && !call.args.iter().any(is_closure)
            && path.get_ident().is_none_or(|name| self.binding(name).is_none())
    }

    pub(super) fn constructor(&mut self, call: &ExprCall) -> TokenStream {
        let (Expr::Path(path), mut probe, mut made) = (&*call.func, call.clone(), call.clone()) else { unreachable!() };
        let (maker, mode) = (self.fresh("maker"), self.fresh("mode"));
        probe.args.iter_mut().for_each(|field| *field = anything());
        for (position, field) in made.args.iter_mut().enumerate() {
            *field = self.field(&maker, &mode, &position.to_string(), field);
        }
        making(&path.path, &maker, &mode, probe, made)
    }

    pub(super) fn struct_literal(&mut self, literal: &ExprStruct) -> TokenStream {
        let (mut probe, mut made) = (literal.clone(), literal.clone());
        let (maker, mode) = (self.fresh("maker"), self.fresh("mode"));
        for (blank, field) in probe.fields.iter_mut().zip(&mut made.fields) {
            self.take_host_mark(&mut field.attrs);
            let colon = Some(syn::Token![:](field.member.span()));
            (blank.attrs, blank.colon_token, blank.expr) = (Vec::new(), colon, anything());
            (field.colon_token, field.expr) =
                (colon, self.field(&maker, &mode, &member_name(&field.member), &field.expr));
        }
        if let (Some(blank), Some(base)) = (&mut probe.rest, &mut made.rest) {
            let (span, value) = (base.span(), self.operand(base));
            (**blank, **base) = (anything(), Expr::Verbatim(emit!(span=> #maker.base(#value))));
        }
        making(&literal.path, &maker, &mode, probe, made)
    }

    fn field(&mut self, maker: &Ident, mode: &Ident, name: &str, value: &Expr) -> Expr {
        let (span, code) = (syntax::span_of(value), self.fitted_operand(value, Some(mode)));
        Expr::Verbatim(if is_closure(value) { code } else { emit!(span=> #maker.field(#name, #code)) })
    }
}

fn anything() -> Expr {
    Expr::Verbatim(quote!(#Support::anything()))
}

fn making(path: &Path, maker: &Ident, mode: &Ident, probe: impl ToTokens, made: impl ToTokens) -> TokenStream {
    let (span, name) = (path.span(), syntax::last_name(path));
    let (site, value) = (site(span, &name), quote::format_ident!("{maker}_made", span = maker.span()));
    emit! {span=>
        match #Support::Made::by(#site, || #probe).maker() {
            mut #maker => {
                let #mode = #maker.mode();
                match (#made) { #value => #maker.finish(#name, #value) }
            }
        }
    }
}
