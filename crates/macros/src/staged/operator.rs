//! Operators, casts, ranges and method calls.

use super::literal::is_literal;
use super::scope::{Access, Kind};
use super::{Code, Rewriter, Support, bracket, site, syntax};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprMethodCall, ExprRange, Ident, RangeLimits, Type};

/// The methods of numbers whose arguments have the type of the receiver.
const ALIKE: &[&str] = &[
    "abs_diff",
    "atan2",
    "clamp",
    "copysign",
    "div_ceil",
    "div_euclid",
    "hypot",
    "log",
    "max",
    "midpoint",
    "min",
    "mul_add",
    "powf",
    "rem_euclid",
    "saturating_add",
    "saturating_sub",
    "wrapping_add",
    "wrapping_mul",
    "wrapping_sub",
];

impl Rewriter {
    pub(super) fn binary(&mut self, binary: &ExprBinary) -> Code {
        let ExprBinary { left, op, right, .. } = binary;
        let (method, relation) = match op {
            BinOp::And(_) | BinOp::Or(_) => {
                let (span, left) = (syntax::span_of(left), self.operand(left));
                return self.short_circuit(span, left, matches!(op, BinOp::Or(_)), |this| this.expression(right, None));
            }
            BinOp::Eq(_) => ("equality", quote!(Equal)),
            BinOp::Ne(_) => ("equality", quote!(Unequal)),
            BinOp::Lt(_) => ("order", quote!(Less)),
            BinOp::Le(_) => ("order", quote!(AtMost)),
            BinOp::Gt(_) => ("order", quote!(Greater)),
            BinOp::Ge(_) => ("order", quote!(AtLeast)),
            _ if op.to_token_stream().to_string().ends_with('=') => return self.compound_assignment(binary),
            _ => return self.arithmetic(binary).into(),
        };
        let (span, like, other) = (op.span(), self.fresh("like"), self.fresh("operand"));
        let method = Ident::new(method, span);
        let compare =
            |left, right| emit!(span=> #Support::Operands(#left, #right, #Support::Relation::#relation).#method());
        let (given, compared) = match (self.adapted(&like, left), self.adapted(&like, right)) {
            (None, Some(literal)) => (left, compare(quote!(#other), quote!(&#literal))),
            (Some(literal), None) => (right, compare(quote!(&#literal), quote!(#other))),
            _ => {
                let [left, right] = [left, right].map(|side| self.operand(side));
                return compare(quote!(&(#left)), quote!(&(#right))).into();
            }
        };
        let given = self.operand(given);
        emit!(span=> match &(#given) { #other => { let #like = #Support::Like::of(#other); #compared } }).into()
    }

    fn arithmetic(&mut self, ExprBinary { left, op, right, .. }: &ExprBinary) -> TokenStream {
        let (span, like, name) = (op.span(), self.fresh("like"), self.fresh("operand"));
        let other = bracket(span, &name);
        let (given, result) = match (op, self.adapted(&like, left), self.adapted(&like, right)) {
            (BinOp::Shl(_) | BinOp::Shr(_), ..) if !is_literal(right) => {
                let (bits, left, right) = (self.fresh("bits"), self.operand(left), self.operand(right));
                let shifted = bracket(span, emit!(span=> #like.shifted(#bits)));
                return emit!(span=> match (#left, #Support::Like::beside(#right)) { (#bits, (#name, #like)) => #shifted #op #other });
            }
            (BinOp::Shl(_) | BinOp::Shr(_), ..) | (_, None, None) | (_, Some(_), Some(_)) => {
                let (left, right) = (self.operand(left), self.operand(right));
                return quote!(#left #op #right);
            }
            (_, None, Some(literal)) => (left, quote!(#other #op #literal)),
            (_, Some(literal), None) => (right, quote!(#literal #op #other)),
        };
        let given = self.operand(given);
        emit!(span=> match #Support::Like::beside(#given) { (#name, #like) => #result })
    }

    pub(super) fn cast(&mut self, ExprCast { expr, as_token, ty, .. }: &ExprCast) -> TokenStream {
        let value = self.operand(expr);
        if is_literal(expr) || !matches!(**ty, Type::Path(_) | Type::Group(_)) {
            return quote!(#value #as_token #ty);
        }
        let (like, name) = (self.fresh("like"), self.fresh("value"));
        emit! {as_token.span=>
            match #Support::Like::beside(#value) {
                (#name, #like) => #like.cast(#name, #Support::Like::<#ty>::TYPE, |#name| #name as #ty),
            }
        }
    }

    pub(super) fn range(&mut self, ExprRange { start, limits, end, .. }: &ExprRange) -> TokenStream {
        let [start, end] = [start, end].map(|bound| bound.as_ref().map(|bound| self.operand(bound)));
        let method = if let RangeLimits::Closed(_) = limits { quote!(through) } else { quote!(until) };
        let site = site(limits.span(), "..");
        emit!(limits.span()=> #Support::Ends(#site, #start, #end).#method())
    }

    /// `(a..b).contains(&x)`, written as comparisons.
    pub(super) fn range_test(&mut self, call: &ExprMethodCall) -> Option<Expr> {
        let Expr::Range(ExprRange { start: Some(start), limits, end: Some(end), .. }) =
            syntax::without_brackets(&call.receiver)
        else {
            return None;
        };
        let item = call.args.first().filter(|_| call.method == "contains" && call.args.len() == 1)?;
        let (span, name, mut lets) = (call.method.span(), self.fresh("item"), TokenStream::new());
        let [start, end] = [start, end].map(|bound| {
            if is_literal(bound) {
                return bound.to_token_stream();
            }
            let name = self.fresh("bound");
            lets.extend(quote!(let #name = &(#bound);));
            quote!(*#name)
        });
        let below = if let RangeLimits::Closed(_) = limits { emit!(span=> <=) } else { emit!(span=> <) };
        Some(syn::parse_quote_spanned!(span=> { #lets let #name = #item; #start <= *#name && *#name #below #end }))
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> TokenStream {
        let (mut call, span, like, name) =
            (call.clone(), call.method.span(), self.fresh("like"), self.fresh("receiver"));
        let is_alike = ALIKE.iter().any(|method| call.method == method)
            && call.args.iter().any(|argument| self.adapted(&like, argument).is_some());
        let (mut indices, changes_item) = (TokenStream::new(), !is_alike && self.may_change_item(&call));
        let receiver = match changes_item {
            true => self.place(&call.receiver, Access::Lend, Some(&mut indices)),
            false => self.place(&call.receiver, Access::Lend, None),
        };
        for argument in &mut call.args {
            let literal = self.adapted(&like, argument).filter(|_| is_alike);
            *argument = Expr::Verbatim(literal.unwrap_or_else(|| self.operand(argument)));
        }
        *call.receiver = Expr::Verbatim(if is_alike { bracket(span, &name) } else { receiver.clone() });
        if is_alike {
            emit!(span=> match #Support::Like::beside(#receiver) { (#name, #like) => #call })
        } else if changes_item {
            // The `let` ends the statement, and so writes the item back.
            emit!(span=> { #indices let #name = #call; #name })
        } else {
            call.into_token_stream()
        }
    }

    /// Whether this is like `items[i].method()`, where the method could take `&mut self`.
    fn may_change_item(&self, call: &ExprMethodCall) -> bool {
        let Some((root, true)) = syntax::root(&call.receiver) else { return false };
        let is_mutable = self.binding(root).is_some_and(|binding| {
            matches!(binding.kind, Kind::Mutable | Kind::Borrowed | Kind::Host { is_mutable: true })
                && binding.frame == self.frames.len() - 1
        });
        is_mutable && !syntax::words(call.args.to_token_stream()).contains(root)
    }
}
