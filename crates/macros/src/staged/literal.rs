//! Literals, which must take the type of the staged value beside them even where that is generic, and `None`.

use super::{Code, Rewriter, Support, bracket, syntax};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, Lit, Signature, UnOp};

/// Which literals may have to stand for a generic number. Those lose Rust's fallback to `f64` and `i32`.
#[derive(Clone, Copy, Default)]
pub(super) struct Generic {
    floats: bool,
    integers: bool,
}

impl Generic {
    pub fn of(outer: &TokenStream, signature: &Signature) -> Self {
        let bounds = &signature.generics.where_clause;
        let words: Vec<_> = syntax::words(quote!(#outer #signature #bounds)).iter().map(Ident::to_string).collect();
        let has = |bound: &str| words.iter().any(|word| word == bound);
        // A method does not see the bounds of its `impl`, but may show a parameter of it, as in `Val<T>`.
        let is_outer = |word: &String| {
            word.len() == 1
                && syntax::is_capitalised(word)
                && !signature.generics.type_params().any(|own| own.ident == word)
                && !signature.generics.const_params().any(|own| own.ident == word)
        };
        let floats = has("Float") || has("Number") || (outer.is_empty() && words.iter().any(is_outer));
        Self { floats, integers: has("Integer") || has("Number") }
    }
}

/// A literal, and whether it is negated.
fn signed(expr: &Expr) -> Option<(&Lit, bool)> {
    match syntax::without_brackets(expr) {
        Expr::Lit(literal) => Some((&literal.lit, false)),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            signed(expr).map(|(literal, negated)| (literal, !negated))
        }
        _ => None,
    }
}

pub(super) fn is_literal(expr: &Expr) -> bool {
    signed(expr).is_some()
}

/// An expression of the library's type `Literal`, for a literal of a primitive.
pub(super) fn exact(expr: &Expr) -> Option<TokenStream> {
    let (literal, negated) = signed(expr)?;
    let sign = negated.then(|| quote!(-));
    let float = |digits: &str| {
        let (single, double) = (digits.parse::<f32>().ok()?.to_bits(), digits.parse::<f64>().ok()?.to_bits());
        Some(quote!(#Support::Literal::Float(#sign f32::from_bits(#single), #sign f64::from_bits(#double))))
    };
    let number: i128 = match literal {
        Lit::Float(number) => return float(number.base10_digits()),
        Lit::Int(number) if number.suffix().starts_with('f') => return float(number.base10_digits()),
        Lit::Int(number) => number.base10_parse().ok()?,
        Lit::Bool(truth) => truth.value.into(),
        Lit::Byte(byte) => byte.value().into(),
        Lit::Char(character) => u32::from(character.value()).into(),
        _ => return None,
    };
    let number = if negated { -number } else { number };
    Some(quote!(#Support::Literal::Integer(#number)))
}

pub(super) fn is_mixed(array: &syn::ExprArray) -> bool {
    array.elems.iter().any(|item| exact(item).is_some()) && array.elems.iter().any(|item| exact(item).is_none())
}

/// Whether a number that has no suffix is a float.
fn is_open_float(expr: &Expr) -> Option<bool> {
    match signed(expr)?.0 {
        Lit::Float(number) if number.suffix().is_empty() => Some(true),
        Lit::Int(number) if number.suffix().is_empty() => Some(false),
        _ => None,
    }
}

impl Rewriter {
    /// A literal, or in generic code arithmetic on literals, in the type that `like` stands for if that is staged.
    pub(super) fn adapted(&self, like: &Ident, expr: &Expr) -> Option<TokenStream> {
        let span = expr.span();
        if let Expr::Binary(binary) = syntax::without_brackets(expr) {
            let is_arithmetic = matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_));
            if !is_arithmetic || !(self.generic.floats || self.generic.integers) {
                return None;
            }
            let (left, op, right) = (self.adapted(like, &binary.left)?, binary.op, self.adapted(like, &binary.right)?);
            return Some(bracket(span, quote!(#left #op #right)));
        }
        let method = Ident::new(if is_open_float(expr)? { "float" } else { "integer" }, span);
        let exact = exact(expr)?;
        Some(bracket(span, quote_spanned!(span=> #like.#method(#expr, #exact))))
    }

    /// `expr` in the type that `like` stands for, if that is staged.
    pub(super) fn converted(&mut self, like: &Ident, expr: &Expr) -> Code {
        let (span, mode) = (syntax::span_of(expr), self.fresh("mode"));
        let value = self.adapted(like, expr).map_or_else(|| self.expression(expr, Some(&mode)), Code::from);
        if value.diverges {
            return value;
        }
        value.map(|value| emit!(span=> match #like.mode() { #mode => #like.convert(#value) }))
    }

    /// An array that mixes literals with other items, whose type they take.
    pub(super) fn mixed_array(&mut self, array: &syn::ExprArray) -> TokenStream {
        let (like, name, mut first) = (self.fresh("like"), self.fresh("item"), None);
        let item = |item: &Expr| match first {
            _ if exact(item).is_some() => self.converted(&like, item).tokens,
            Some(_) => self.operand(item),
            None => {
                first = Some(self.operand(item));
                name.to_token_stream()
            }
        };
        let items: Vec<_> = array.elems.iter().map(item).collect();
        emit!(array.span()=> match #Support::Like::beside(#first) { (#name, #like) => [#(#items),*] })
    }

    /// A value whose `None`s and generic literals are written so that `mode` can stage it.
    pub(super) fn fit(&mut self, expr: &Expr, mode: &Ident) -> Option<TokenStream> {
        let (span, mut expr) = (syntax::span_of(expr), expr.clone());
        if let Some(is_float) = is_open_float(&expr) {
            let (is_generic, exact) =
                (if is_float { self.generic.floats } else { self.generic.integers }, exact(&expr)?);
            return is_generic.then(|| bracket(span, quote_spanned!(span=> #mode.literal(#expr, #exact))));
        }
        let members: Vec<_> = match &mut expr {
            Expr::Path(path) if path.path.is_ident("None") => return Some(bracket(span, emit!(span=> #mode.none()))),
            Expr::Tuple(tuple) => tuple.elems.iter_mut().collect(),
            Expr::Array(array) if !is_mixed(array) => array.elems.iter_mut().collect(),
            Expr::Repeat(repeat) => vec![&mut repeat.expr],
            Expr::Call(syn::ExprCall { func, args, .. }) if func.to_token_stream().to_string() == "Some" => {
                args.iter_mut().collect()
            }
            _ => return None,
        };
        members.into_iter().for_each(|member| *member = Expr::Verbatim(self.fitted_operand(member, Some(mode))));
        Some(expr.into_token_stream())
    }
}
