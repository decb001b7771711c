//! Turns a format string and its arguments into a `Message`.
//!
//! Rust's own `format_args!` does the formatting, and reports mistakes in the string. This only wraps each argument,
//! so that a staged one leaves a hole; to wrap those that the string captures, it must find their names.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, Ident, LitStr, Token, ext::IdentExt, spanned::Spanned};

/// Takes what `format!` does, and gives its [`message`].
pub(crate) fn parse(input: ParseStream) -> syn::Result<TokenStream> {
    let format = input.parse()?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    message(&format, &Vec::from_iter(input.parse_terminated(Expr::parse, Token![,])?))
}

/// An expression of type `warpfold::__private::Message`. Named arguments are assignments.
pub(crate) fn message(format: &LitStr, arguments: &[Expr]) -> syn::Result<TokenStream> {
    let (mut names, mut wrapped) = (Vec::new(), Vec::new());
    for argument in arguments {
        wrapped.push(match argument {
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                names.push(syn::parse2::<Ident>(quote!(#left))?.unraw());
                let value = wrap(right);
                quote!(#left = #value)
            }
            _ => wrap(argument),
        });
    }
    let wanted = Wanted::by(&format.value());
    // The captured names are passed after the others, where they must not stand in for a missing one.
    if wanted.positions > arguments.len() {
        let problem = format!("this takes {} positional arguments, but has {}", wanted.positions, arguments.len());
        return Err(syn::Error::new(format.span(), problem));
    }
    for mut name in wanted.names {
        if !names.contains(&name) {
            name.set_span(format.span());
            let value = wrap(&name);
            wrapped.push(quote!(#name = #value));
            names.push(name);
        }
    }
    Ok(quote_spanned! {format.span()=> {
        #[allow(unused_imports)]
        use ::warpfold::__private::FromHost as _;
        ::warpfold::__private::Message::new(::core::format_args!(#format #(, #wrapped)*))
    }})
}

fn wrap(value: &(impl Spanned + quote::ToTokens)) -> TokenStream {
    let borrowed = quote!(&(#value));
    quote_spanned!(value.span()=> ::warpfold::__private::Shown::new(#borrowed).in_message())
}

/// The arguments that a format string's placeholders show.
#[derive(Default)]
struct Wanted {
    positions: usize,
    names: Vec<Ident>,
}

impl Wanted {
    fn by(mut text: &str) -> Self {
        let (mut wanted, mut next) = (Self::default(), 0);
        while let Some((_, rest)) = text.split_once('{') {
            if let Some(rest) = rest.strip_prefix('{') {
                text = rest;
                continue;
            }
            let (argument, mut rest) = rest.split_at(rest.find([':', '}']).unwrap_or(rest.len()));
            // A fill may be a brace.
            if let Some((at, '<' | '^' | '>')) = rest.char_indices().nth(2).filter(|_| rest.starts_with(':')) {
                rest = &rest[at..];
            }
            let Some((style, rest)) = rest.split_once('}') else { break };
            let argument = argument.trim();
            next += usize::from(style.contains(".*")) + usize::from(argument.is_empty());
            let numbered = argument.parse::<u16>().map_or(0, |position| usize::from(position) + 1);
            wanted.positions = wanted.positions.max(next).max(numbered);
            wanted.names.extend(Ident::parse_any.parse_str(argument));
            text = rest;
        }
        wanted
    }
}
