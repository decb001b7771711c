//! The procedural macros of `warpfold`, which re-exports and documents them.
//!
//! They only parse and rearrange. What their output does is in `warpfold::__private`.
//!
//! This crate is internal to `warpfold` and has no stable API.

mod derive;
mod format;
mod staged;

use proc_macro::TokenStream;

/// A `Message`, from what `format!` takes.
#[proc_macro]
pub fn message(input: TokenStream) -> TokenStream {
    syn::parse::Parser::parse(format::parse, input).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_derive(Element)]
pub fn derive_element(input: TokenStream) -> TokenStream {
    derive::run(input, derive::element)
}

#[proc_macro_derive(Value)]
pub fn derive_value(input: TokenStream) -> TokenStream {
    derive::run(input, derive::value)
}

#[proc_macro_attribute]
pub fn staged(arguments: TokenStream, item: TokenStream) -> TokenStream {
    staged::item(arguments.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro]
pub fn stage(input: TokenStream) -> TokenStream {
    staged::closure(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
