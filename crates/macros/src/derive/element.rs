//! An element is a list of *columns*: a struct's fields, or an enum's tag and then the fields of each variant.

use super::{binding, bracketed, tuple, twin_name, twin_struct};
use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Expr, Fields, FieldsNamed, Ident, Member, Result, Type, parse_quote};

struct Columns {
    /// The twin's fields, before their types are staged.
    fields: Fields,
    /// For each column, an expression that takes it from `item`.
    picks: Vec<TokenStream>,
    /// The element that the columns' bindings make.
    join: TokenStream,
    layout: TokenStream,
}

pub(crate) fn element(input: &DeriveInput) -> Result<TokenStream> {
    let (name, twin) = (&input.ident, twin_name(input, "Exp"));
    let Columns { fields, picks, join, layout } = match &input.data {
        Data::Struct(data) => struct_columns(name, &data.fields),
        Data::Enum(data) if data.variants.is_empty() => {
            return Err(Error::new(name.span(), "an enum with no variants has no values, so it cannot be an element"));
        }
        Data::Enum(data) => enum_columns(name, data),
        Data::Union(data) => {
            let message = "a union cannot be an element, since it does not say which field it holds; use an enum";
            return Err(Error::new(data.union_token.span, message));
        }
    };

    let mut generics = input.generics.clone();
    for parameter in input.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: ::warpfold::Element));
    }
    let (parameters, arguments, predicates) = generics.split_for_impl();
    let doc = format!("A staged [`{}`]: `Exp<{0}>`.", name.unraw());
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let header = bracketed(&generics, &types, quote!(::warpfold::Element));
    let staged = types.iter().map(|ty| quote_spanned!(ty.span()=> ::warpfold::Exp<#ty>));
    let declaration = twin_struct(input, &twin, &generics, &fields, staged);
    let (members, bindings): (Vec<_>, Vec<_>) = fields.members().zip((0..).map(binding)).unzip();
    let tuple = tuple(&bindings);

    let sort_key = is_ordered_by_position(&input.data).then(|| {
        quote! {
            ::warpfold::__private::derive::sort_key! {
                #header #twin #arguments { #(#members #bindings: #types,)* } #tuple
            }
        }
    });
    let fieldless = match &input.data {
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) => {
            let variants = data.variants.iter().map(|variant| &variant.ident);
            quote! {
                impl #parameters ::warpfold::__private::Fieldless for #name #arguments #predicates {
                    const VARIANTS: &'static [Self] = &[#(Self::#variants {}),*];
                }
            }
        }
        _ => quote!(),
    };
    Ok(quote! {
        #[doc = #doc]
        #[must_use]
        #declaration
        ::warpfold::__private::derive::element! {
            #header #name #arguments => #twin #arguments { #(#members #bindings: #types = |item| #picks,)* }
            #tuple, join = #join, layout = #layout
        }
        ::warpfold::__private::derive::lift! {
            #header #name #arguments => #name #arguments,
            |item| #twin { #(#members: ::warpfold::val::<#types>(#picks),)* }
        }
        #sort_key
        #fieldless
    })
}

fn struct_columns(name: &Ident, fields: &Fields) -> Columns {
    let record = record(name, fields);
    Columns {
        fields: fields.clone(),
        picks: fields.members().map(|member| quote!(item.#member)).collect(),
        join: construct(quote!(#name), fields, 0),
        layout: quote!(::warpfold::__private::Layout::Struct(#record)),
    }
}

fn enum_columns(name: &Ident, data: &DataEnum) -> Columns {
    let tag: Type = match data.variants.len() {
        ..=0x100 => parse_quote!(::core::primitive::u8),
        0x101..=0x1_0000 => parse_quote!(::core::primitive::u16),
        _ => parse_quote!(::core::primitive::u32),
    };
    let (mut types, mut picks, mut tags, mut arms) = (vec![&tag], Vec::new(), Vec::new(), Vec::new());
    for (position, variant) in data.variants.iter().enumerate() {
        let (ident, number, own) = (&variant.ident, Literal::usize_unsuffixed(position), binding(0));
        let made = construct(quote!(#name::#ident), &variant.fields, types.len());
        tags.push(quote!(#name::#ident { .. } => #number));
        // A tag that no variant has gives the last.
        arms.push(if position + 1 < data.variants.len() { quote!(#number => #made) } else { quote!(_ => #made) });
        for (field, member) in variant.fields.iter().zip(variant.fields.members()) {
            types.push(&field.ty);
            picks.push(quote!(match *item {
                #name::#ident { #member: #own, .. } => #own,
                _ => ::warpfold::Element::BLANK,
            }));
        }
    }
    picks.insert(0, quote!(match *item { #(#tags,)* }));
    let (columns, position) = ((0..types.len()).map(|column| quote::format_ident!("__{column}")), binding(0));
    let fields: FieldsNamed = parse_quote!({ #(#columns: #types,)* });
    let records = data.variants.iter().map(|variant| record(&variant.ident, &variant.fields));
    Columns {
        fields: fields.into(),
        picks,
        join: quote!(match #position { #(#arms,)* }),
        layout: quote!(::warpfold::__private::derive::enum_layout::<#tag>(::std::vec![#(#records),*])),
    }
}

/// A struct or a variant, made of the bindings from `first` on.
fn construct(path: TokenStream, fields: &Fields, first: usize) -> TokenStream {
    let (members, bindings) = (fields.members(), (first..).map(binding));
    quote!(#path { #(#members: #bindings),* })
}

fn record(name: &Ident, fields: &Fields) -> TokenStream {
    let (name, types) = (name.unraw().to_string(), fields.iter().map(|field| &field.ty));
    let names = fields.members().map(|member| match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    });
    quote!(::warpfold::__private::Record {
        name: #name,
        fields: ::std::vec![#((#names, <#types as ::warpfold::Element>::layout())),*],
    })
}

/// Rust orders variants by their discriminants, and a sort sees only their positions.
fn is_ordered_by_position(data: &Data) -> bool {
    let Data::Enum(data) = data else { return true };
    let mut least = i128::MIN;
    data.variants.iter().enumerate().all(|(position, variant)| {
        let implied = if position == 0 { 0 } else { least };
        let discriminant = variant.discriminant.as_ref().map_or(Some(implied), |(_, value)| literal(value));
        discriminant.is_some_and(|value| value >= std::mem::replace(&mut least, value.saturating_add(1)))
    })
}

fn literal(value: &Expr) -> Option<i128> {
    syn::parse2::<syn::LitInt>(quote!(#value)).ok()?.base10_parse().ok()
}
