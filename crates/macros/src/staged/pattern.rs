//! What a pattern binds, and its description for matching a staged value.
//!
//! Names are told apart as Rust's style does: `binding`, `Variant` and `CONSTANT`.

use super::literal::exact;
use super::scope::Kind;
use super::{Rewriter, Support, syntax};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Member, Pat, PatIdent, RangeLimits, Token};

/// What is known of a pattern's variables from outside it.
#[derive(Clone, Copy, Default)]
pub(super) struct Declared {
    pub is_host: bool,
    /// Whether the value is a `&mut`.
    pub is_borrowed: bool,
}

impl Rewriter {
    /// For a pattern that cannot fail, in which any lone name is a variable.
    pub(super) fn declare_pattern(&mut self, pattern: &Pat, declared: Declared) {
        let is_borrowed = declared.is_borrowed && matches!(pattern, Pat::Ident(_));
        self.declare_bindings(names(pattern, |_| true), Declared { is_borrowed, ..declared });
    }

    pub(super) fn declare_bindings(&mut self, bindings: Vec<PatIdent>, declared: Declared) {
        for binding in bindings {
            let own = match (binding.by_ref, binding.mutability) {
                (_, None) if declared.is_borrowed => Kind::Borrowed,
                (_, None) => Kind::Fixed,
                (None, Some(_)) => Kind::Mutable,
                (Some(_), Some(_)) => Kind::Borrowed,
            };
            self.declare(&binding.ident, own.marked(declared.is_host));
        }
    }
}

fn is_binding(name: &PatIdent) -> bool {
    let is_marked = name.subpat.is_some() || name.mutability.is_some() || name.by_ref.is_some();
    is_marked || !syntax::is_capitalised(&name.ident.to_string())
}

fn each_part(pattern: &Pat, visit: impl FnMut(&Pat)) {
    struct Parts<F>(F);
    impl<F: FnMut(&Pat)> Visit<'_> for Parts<F> {
        fn visit_pat(&mut self, pattern: &Pat) {
            self.0(pattern);
            visit::visit_pat(self, pattern);
        }
    }
    Parts(visit).visit_pat(pattern);
}

/// Each variable once, in order.
pub(super) fn bindings(pattern: &Pat) -> Vec<PatIdent> {
    names(pattern, is_binding)
}

fn names(pattern: &Pat, counts: fn(&PatIdent) -> bool) -> Vec<PatIdent> {
    let mut found = Vec::<PatIdent>::new();
    each_part(pattern, |part| match part {
        Pat::Ident(name) if counts(name) && found.iter().all(|known| known.ident != name.ident) => {
            found.push(name.clone())
        }
        _ => {}
    });
    found
}

pub(super) fn binds_in_alternatives(pattern: &Pat) -> bool {
    let mut found = false;
    each_part(pattern, |part| found |= matches!(part, Pat::Or(_)) && !bindings(part).is_empty());
    found
}

/// Whether it names a struct that may stand for its staged twin.
pub(super) fn names_a_type(pattern: &Pat) -> bool {
    let mut found = false;
    each_part(pattern, |part| {
        if let Pat::Struct(syn::PatStruct { path, .. }) | Pat::TupleStruct(syn::PatTupleStruct { path, .. }) = part {
            found |= !path.is_ident("Self") && !syntax::last_name(path).ends_with("Exp");
        }
    });
    found
}

/// Takes `mut` from each of its variables that has one.
pub(super) fn take_mutable(pattern: &mut Pat) -> Vec<(Token![mut], Ident)> {
    struct Mutable(Vec<(Token![mut], Ident)>);
    impl VisitMut for Mutable {
        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            let keyword = binding.mutability.take_if(|_| binding.by_ref.is_none());
            self.0.extend(keyword.map(|keyword| (keyword, binding.ident.clone())));
            visit_mut::visit_pat_ident_mut(self, binding);
        }
    }
    let mut mutable = Mutable(Vec::new());
    mutable.visit_pat_mut(pattern);
    mutable.0
}

/// An expression of the library's type `Pattern`.
pub(super) fn describe(pattern: &Pat) -> syn::Result<TokenStream> {
    Describer(bindings(pattern)).pattern(pattern)
}

struct Describer(Vec<PatIdent>);

impl Describer {
    fn pattern(&self, pattern: &Pat) -> syn::Result<TokenStream> {
        let variant = match pattern {
            // No element is a string or a reference, so only the host can meet those.
            Pat::Wild(_) | Pat::Rest(_) | Pat::Reference(_) => quote!(Any),
            Pat::Lit(literal) => exact(&Expr::Lit(literal.clone()))
                .map_or(quote!(Any), |exact| quote!(Equal(#Support::Constant::Literal(#exact)))),
            Pat::Ident(binding) if is_binding(binding) => {
                let number = self.0.iter().position(|known| known.ident == binding.ident);
                let any = syn::parse_quote!(_);
                let inner = self.pattern(binding.subpat.as_ref().map_or(&any, |(_, inner)| inner))?;
                quote!(Bind(#number, ::std::boxed::Box::new(#inner)))
            }
            Pat::Ident(PatIdent { ident, .. }) => named(&ident.unraw().to_string(), ident),
            Pat::Path(path) => named(&syntax::last_name(&path.path), path),
            Pat::Paren(inner) => return self.pattern(&inner.pat),
            Pat::Or(or) => {
                let cases = or.cases.iter().map(|case| self.pattern(case)).collect::<syn::Result<Vec<_>>>()?;
                quote!(Or(::std::vec![#(#cases),*]))
            }
            Pat::Range(range) => {
                let is_closed = matches!(range.limits, RangeLimits::Closed(_));
                let (low, high) = (bound(range.start.as_deref(), true), bound(range.end.as_deref(), is_closed));
                quote!(Range(#low, #high))
            }
            Pat::Tuple(tuple) => self.sequence("", &tuple.elems)?,
            Pat::Slice(slice) => self.sequence("", &slice.elems)?,
            Pat::TupleStruct(variant) => self.sequence(&syntax::last_name(&variant.path), &variant.elems)?,
            Pat::Struct(record) => {
                let field = |field: &syn::FieldPat| {
                    let (name, pattern) = (member_name(&field.member), self.pattern(&field.pat)?);
                    Ok(quote!(#Support::Member::Named(#name, #pattern)))
                };
                let (name, fields) = (
                    syntax::last_name(&record.path),
                    record.fields.iter().map(field).collect::<syn::Result<Vec<_>>>()?,
                );
                quote!(Members(#name, ::std::vec![#(#fields),*]))
            }
            _ => {
                return Err(syn::Error::new_spanned(
                    pattern,
                    "`#[staged]` cannot read this pattern; `#[host]` leaves a `match` as it is",
                ));
            }
        };
        Ok(quote!(#Support::Pattern::#variant))
    }

    fn sequence<'a>(&self, name: &str, members: impl IntoIterator<Item = &'a Pat>) -> syn::Result<TokenStream> {
        let member = |member: &Pat| {
            let inner = if let Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) = member { inner } else { member };
            let (kind, pattern) =
                (if let Pat::Rest(_) = inner { quote!(Rest) } else { quote!(Next) }, self.pattern(member)?);
            Ok(quote!(#Support::Member::#kind(#pattern)))
        };
        let members = members.into_iter().map(member).collect::<syn::Result<Vec<_>>>()?;
        Ok(quote!(Members(#name, ::std::vec![#(#members),*])))
    }
}

pub(super) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

fn named(name: &str, path: impl ToTokens) -> TokenStream {
    if name.contains(char::is_lowercase) {
        return quote!(Unit(#name));
    }
    let constant = constant(path);
    quote!(Equal(#constant))
}

fn constant(path: impl ToTokens) -> TokenStream {
    quote!(#Support::Like::of(&#path).constant(#path))
}

fn bound(limit: Option<&Expr>, is_included: bool) -> TokenStream {
    let Some(limit) = limit else { return quote!(::core::ops::Bound::Unbounded) };
    let limit = exact(limit).map_or_else(|| constant(limit), |exact| quote!(#Support::Constant::Literal(#exact)));
    if is_included {
        quote!(::core::ops::Bound::Included(#limit))
    } else {
        quote!(::core::ops::Bound::Excluded(#limit))
    }
}
