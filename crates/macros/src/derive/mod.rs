//! `#[derive(Element)]` and `#[derive(Value)]`. Each declares a twin of the user's type, and lists the fields to
//! declarative macros of `warpfold`, which write the impls.

mod element;
mod value;

pub(crate) use element::element;
pub(crate) use value::value;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, DeriveInput, Error, Field, Fields, Generics, Ident, Meta, PathSegment, Result, Type, parse_quote,
};

pub(crate) fn run(
    input: proc_macro::TokenStream,
    derive: fn(&DeriveInput) -> Result<TokenStream>,
) -> proc_macro::TokenStream {
    let expansion = syn::parse(input).and_then(|mut input: DeriveInput| {
        if let Some(lifetime) = input.generics.lifetimes().next() {
            let message = "a type that goes to a device cannot borrow, so it can have no lifetime parameter";
            return Err(Error::new_spanned(lifetime, message));
        }
        let (name, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
        let turbofish = arguments.as_turbofish();
        SpellOutSelf(parse_quote!(#name #turbofish)).visit_derive_input_mut(&mut input);
        derive(&input)
    });
    expansion.unwrap_or_else(Error::into_compile_error).into()
}

/// In a twin, `Self` would name the twin.
struct SpellOutSelf(PathSegment);

impl VisitMut for SpellOutSelf {
    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        if segment.ident == "Self" {
            *segment = self.0.clone();
        }
        visit_mut::visit_path_segment_mut(self, segment);
    }
}

/// A variable that the user's code cannot name.
fn binding(number: usize) -> Ident {
    format_ident!("field{number}", span = Span::mixed_site())
}

/// Pairs of pairs, since only short tuples have impls.
fn tuple(members: &[impl ToTokens]) -> TokenStream {
    if members.len() <= 2 {
        return quote!((#(#members,)*));
    }
    let halves = <[_; 2]>::from(members.split_at(members.len() / 2)).map(tuple);
    quote!((#(#halves),*))
}

/// `[parameters] [predicates]`, as the declarative macros take them.
///
/// The impls assume `bound` of each field, under a binder that keeps Rust from checking it there. So a field of the
/// wrong type is one error, in the twin, and not one for every use.
fn bracketed(generics: &Generics, fields: &[&Type], bound: TokenStream) -> TokenStream {
    let mut generics = generics.clone();
    generics.type_params_mut().for_each(|parameter| (parameter.eq_token, parameter.default) = (None, None));
    generics.const_params_mut().for_each(|parameter| (parameter.eq_token, parameter.default) = (None, None));
    let (parameters, predicates) =
        (generics.params.iter(), generics.where_clause.iter().flat_map(|clause| &clause.predicates));
    quote!([#(#parameters,)*] [#(#predicates,)* #(for<'any> #fields: #bound,)*])
}

/// The attributes that hold for a twin as they do for the original. A lint that is expected there may not fire here.
fn inherited(attributes: &[Attribute]) -> impl Iterator<Item = TokenStream> {
    attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => {
            let lints = &list.tokens;
            Some(quote!(#[allow(#lints)]))
        }
        meta => meta.path().is_ident("non_exhaustive").then(|| quote!(#attribute)),
    })
}

/// Declares a struct with the visibility and the fields of `input`, but other types.
fn twin_struct(
    input: &DeriveInput,
    name: &Ident,
    generics: &Generics,
    fields: &Fields,
    types: impl IntoIterator<Item = TokenStream>,
) -> TokenStream {
    let declared = fields.iter().zip(types).map(|(Field { attrs, vis, ident, colon_token, .. }, ty)| {
        let (docs, others) = (attrs.iter().filter(|attribute| attribute.path().is_ident("doc")), inherited(attrs));
        quote!(#(#docs)* #(#others)* #vis #ident #colon_token #ty)
    });
    let predicates = &generics.where_clause;
    let body = match fields {
        Fields::Named(_) => quote!(#predicates { #(#declared,)* }),
        Fields::Unnamed(_) => quote!((#(#declared,)*) #predicates;),
        Fields::Unit => quote!(#predicates;),
    };
    let (attributes, visibility) = (inherited(&input.attrs), &input.vis);
    quote!(#(#attributes)* #visibility struct #name #generics #body)
}

/// The name of a twin. Its span keeps lints about unused code off it.
fn twin_name(input: &DeriveInput, suffix: &str) -> Ident {
    format_ident!("{}{suffix}", input.ident, span = input.ident.span().located_at(Span::call_site()))
}
