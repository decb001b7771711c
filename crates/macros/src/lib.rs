//! The procedural macros of `warpfold`, which re-exports and documents them.
//!
//! They only parse and rearrange. What their output does is in `warpfold::__private`.

mod format;

/// A `Message`, from what `format!` takes.
#[proc_macro]
pub fn message(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse::Parser::parse(format::parse, input).unwrap_or_else(syn::Error::into_compile_error).into()
}
