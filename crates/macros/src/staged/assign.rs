//! Places: reading, borrowing and assigning them, with or without indices.

use super::scope::Access;
use super::{Code, Rewriter, Support, bracket, site, syntax};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprIndex, UnOp};

impl Rewriter {
    /// A place expression. If it may be changed through, `indices` gets statements that work its indices out first.
    pub(super) fn place(&mut self, place: &Expr, access: Access, mut indices: Option<&mut TokenStream>) -> TokenStream {
        let (mut place, part) = (place.clone(), access.min(Access::Change));
        if syntax::attributes(&mut place).is_some_and(|attributes| !attributes.is_empty()) {
            return self.operand(&place);
        }
        match &mut place {
            Expr::Path(path) => self.note(&path.path, access),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                return bracket(expr.span(), self.place(expr, access, indices));
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: inner, .. }) => {
                **inner = Expr::Verbatim(self.place(inner, part, indices));
            }
            Expr::Index(ExprIndex { expr, bracket_token, index, .. }) => {
                let (span, is_changed) = (bracket_token.span.join(), indices.is_some() || access >= Access::Change);
                let base = self.place(expr, part, indices.as_deref_mut());
                let base = if is_changed { emit!(span=> #base.__warpfold_reborrow()) } else { emit!(span=> &#base) };
                let (mut index, method) = self.index(index);
                if let Some(indices) = indices {
                    let name = self.fresh("index");
                    indices.extend(quote!(let #name = #index;));
                    index = name.into_token_stream();
                }
                let site = site(span, "[]");
                return bracket(span, emit!(span=> #Support::Base(#site, #base).#method()[#index]));
            }
            _ => return self.operand(&place),
        }
        place.into_token_stream()
    }

    /// `[i, 0]` becomes a tuple, whose members may differ in type. Also gives the method that takes such an index.
    fn index(&mut self, index: &Expr) -> (TokenStream, TokenStream) {
        let (axes, written): (Vec<_>, _) = match index {
            Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                let axes: Vec<_> = elems.iter().map(|axis| self.operand(axis)).collect();
                (elems.iter().collect(), emit!(index.span()=> (#(#axes,)*)))
            }
            _ => (vec![index], self.operand(index)),
        };
        let is_range = |axis: &&Expr| match syntax::without_brackets(axis) {
            Expr::Call(call) => {
                matches!(&*call.func, Expr::Path(name) if matches!(&*syntax::last_name(&name.path), "span" | "strided"))
            }
            other => matches!(other, Expr::Range(_)),
        };
        (written, if axes.iter().any(is_range) { quote!(parts) } else { quote!(items) })
    }

    pub(super) fn assignment(&mut self, assignment: &ExprAssign) -> Code {
        let ExprAssign { left, right, .. } = assignment;
        if let Some(code) = self.exits_first(right, |right| Expr::Assign(ExprAssign { right, ..assignment.clone() })) {
            return code;
        }
        let (mut values, mut stores) = (TokenStream::new(), TokenStream::new());
        self.assign(left, right, &mut values, &mut stores);
        quote!({ #values #stores }).into()
    }

    /// All of `values` run before any of `stores`, as Rust has it.
    fn assign(&mut self, place: &Expr, value: &Expr, values: &mut TokenStream, stores: &mut TokenStream) {
        let (span, [name, like, lent]) =
            (syntax::span_of(value), ["value", "like", "place"].map(|role| self.fresh(role)));
        match (place, value) {
            (Expr::Tuple(places), Expr::Tuple(members)) if places.elems.len() == members.elems.len() => {
                places
                    .elems
                    .iter()
                    .zip(&members.elems)
                    .for_each(|(place, value)| self.assign(place, value, values, stores));
            }
            (Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }), _) => {
                let (value, names) =
                    (self.operand(value), elems.iter().map(|_| self.fresh("member")).collect::<Vec<_>>());
                let members = elems
                    .iter()
                    .zip(&names)
                    .map(|(place, name)| if let Expr::Range(_) = place { quote!(..) } else { quote!(#name) });
                let pattern =
                    if let Expr::Tuple(_) = place { quote!((#(#members,)*)) } else { quote!([#(#members),*]) };
                values.extend(emit!(span=> let #pattern = #value;));
                for (place, name) in elems.iter().zip(&names).filter(|(place, _)| !matches!(place, Expr::Range(_))) {
                    self.assign(place, &syntax::variable(name), values, stores);
                }
            }
            (Expr::Infer(_), _) => {
                let value = self.operand(value);
                values.extend(quote!(let _ = #value;));
            }
            (Expr::Struct(_) | Expr::Call(_), _) => {
                _ = self.refuse(place.span(), "`#[staged]` cannot assign to a struct's pattern; use `let`")
            }
            (Expr::Path(_), _) => {
                let (place, value) = (self.place(place, Access::Replace, None), self.converted(&like, value).tokens);
                values.extend(emit!(span=> let #like = #Support::Like::of(&#place); let #name = #value;));
                stores.extend(emit!(place.span()=> #place = #name;));
            }
            _ => {
                let (mode, literal) = (self.mode(), self.adapted(&like, value));
                if literal.is_none() {
                    let value = self.fitted_operand(value, Some(&mode));
                    values.extend(quote!(let #name = #value;));
                }
                let (value, place) =
                    (literal.unwrap_or(quote!(#name)), self.place(place, Access::Change, Some(stores)));
                stores.extend(emit! {span=>
                    match &mut #place {
                        #lent => {
                            let #like = #Support::Like::of(&*#lent);
                            #mode.same_as(#like.mode());
                            *#lent = #like.convert(#value);
                        }
                    };
                });
            }
        }
    }

    pub(super) fn compound_assignment(&mut self, assignment: &ExprBinary) -> Code {
        let ExprBinary { left, op, right, .. } = assignment;
        if let Some(code) = self.exits_first(right, |right| Expr::Binary(ExprBinary { right, ..assignment.clone() })) {
            return code;
        }
        let (span, [name, like, lent]) = (op.span(), ["value", "like", "place"].map(|role| self.fresh(role)));
        let literal = self.adapted(&like, right).filter(|_| !matches!(op, BinOp::ShlAssign(_) | BinOp::ShrAssign(_)));
        let (mut before, inside) = match literal {
            Some(literal) => (quote!(), quote!(let #like = #Support::Like::of(&*#lent); let #name = #literal;)),
            None => {
                let value = self.operand(right);
                (quote!(let #name = #value;), quote!())
            }
        };
        let (place, target, value) =
            (self.place(left, Access::Replace, Some(&mut before)), bracket(span, quote!(*#lent)), bracket(span, &name));
        emit!(span=> { #before match &mut #place { #lent => { #inside #target #op #value; } }; }).into()
    }

    /// If `value` may take an exit, works it out in a statement of its own, so that the exit skips `assignment`.
    fn exits_first(&mut self, value: &Expr, assignment: impl FnOnce(Box<Expr>) -> Expr) -> Option<Code> {
        syntax::may_exit(value).then(|| {
            let name = self.fresh("value");
            self.expression(&syntax::with_let(&name, value, assignment(Box::new(syntax::variable(&name)))), None)
        })
    }
}
