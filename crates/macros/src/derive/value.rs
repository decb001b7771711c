//! A struct of values has two twins: one for the host, and one for what `stack` makes of it, whose every field has a
//! type parameter of its own.

use super::{binding, bracketed, tuple, twin_name, twin_struct};
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Generics, Result, parse_quote};

pub(crate) fn value(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(DataStruct { fields, .. }) = &input.data else {
        let message = "only a struct can derive `Value`; an enum of plain numbers derives `Element`";
        return Err(Error::new(name.span(), message));
    };
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();

    // A parameter may stand for an element or for a value, so only the fields can be bounded.
    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        let predicates = &mut generics.make_where_clause().predicates;
        types.iter().for_each(|ty| predicates.push(parse_quote!(#ty: ::warpfold::Value)));
    }
    let data = twin_name(input, "Data");
    let outputs = types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as ::warpfold::Value>::Output));
    let data_declaration = twin_struct(input, &data, &generics, fields, outputs);

    let parameters = |prefix| (0..fields.len()).map(|field| format_ident!("{prefix}{field}")).collect::<Vec<_>>();
    let (own, stacked, joined) = (parameters("Field"), parameters("__Stacked"), parameters("__Joined"));
    let (stack, stack_generics): (_, Generics) = (twin_name(input, "Stack"), parse_quote!(<#(#own),*>));
    let stack_declaration = twin_struct(input, &stack, &stack_generics, fields, own.iter().map(|ty| quote!(#ty)));

    let data_doc = format!("What the host gives and gets for a [`{}`]: buffers and plain values.", name.unraw());
    let stack_doc = format!("What stacking a [`{}`] gives: the same fields, each with more axes.", name.unraw());
    let (header, (_, arguments, _)) =
        (bracketed(&generics, &types, quote!(::warpfold::Value)), generics.split_for_impl());
    let (members, bindings): (Vec<_>, Vec<_>) = fields.members().zip((0..).map(binding)).unzip();
    let tuples = [tuple(&bindings), tuple(&types), tuple(&own), tuple(&stacked), tuple(&joined)];
    Ok(quote! {
        #[doc = #data_doc]
        #data_declaration
        #[doc = #stack_doc]
        #[derive(Clone, Copy, Debug)]
        #stack_declaration
        ::warpfold::__private::derive::value! {
            #header #name #arguments => #data #arguments, #data, #stack
            { #(#members #bindings: #types, #own #stacked #joined;)* } #(#tuples)*
        }
    })
}
