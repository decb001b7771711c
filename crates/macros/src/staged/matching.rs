//! `match`, `if let`, and patterns that name a type. Every arm is tested first, and they then make a chain of branches.

use super::pattern::{bindings, describe};
use super::scope::Kind;
use super::{Code, Rewriter, Support, site, syntax};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, ExprMatch, Ident, Pat};

/// A long `match` is split in two, again and again, so that its branches do not nest deeply.
const LEAST_HALF: usize = 4;

struct Arm<'a> {
    pattern: &'a Pat,
    guard: Option<&'a Expr>,
    body: &'a Expr,
}

/// The variables that say whether an arm's pattern matched, and hold its bindings if so.
struct Tested {
    matches: Ident,
    bound: Ident,
}

impl Rewriter {
    pub(super) fn matching(&mut self, matching: &ExprMatch) -> Code {
        let mut arms = Vec::new();
        for arm in &matching.arms {
            self.take_host_mark(&mut arm.attrs.clone());
            let guard = arm.guard.as_ref().map(|(_, guard)| &**guard);
            if guard.is_some() && super::pattern::binds_in_alternatives(&arm.pat) {
                self.refuse(arm.pat.span(), "a guard would be tried for each alternative; give each an arm of its own");
            }
            arms.push(Arm { pattern: &arm.pat, guard, body: &arm.body });
        }
        self.choose(&matching.expr, &arms)
    }

    pub(super) fn if_let(&mut self, pattern: &Pat, value: &Expr, then: &Expr, otherwise: &Expr) -> Code {
        let any = syn::parse_quote!(_);
        self.choose(
            value,
            &[Arm { pattern, guard: None, body: then }, Arm { pattern: &any, guard: None, body: otherwise }],
        )
    }

    /// A pattern of plain tuples for the bindings of `pattern`, and an expression that takes them from `value`.
    pub(super) fn destructure(&mut self, pattern: &Pat, value: &Expr) -> (Pat, TokenStream) {
        let arm = Arm { pattern, guard: None, body: value };
        let code = self.with_tests(value, &[arm], |_, tested| {
            let bound = &tested[0].bound;
            quote!(#bound.unwrap()).into()
        });
        (nested(pattern), code.tokens)
    }

    fn choose(&mut self, value: &Expr, arms: &[Arm]) -> Code {
        let span = syntax::span_of(value);
        self.with_tests(value, arms, |this, tested| this.chain(span, arms, tested, None))
    }

    fn with_tests(&mut self, value: &Expr, arms: &[Arm], then: impl FnOnce(&mut Self, &[Tested]) -> Code) -> Code {
        let (span, [scrutinee, host, other]) =
            (syntax::span_of(value), ["scrutinee", "host", "other"].map(|role| self.fresh(role)));
        let (site, given, by_value) = (site(span, "match"), self.operand(value), self.is_taken_by_value(value, arms));
        let (given, seen, missed) = match by_value {
            true if self.is_borrowed_variable(value) => (quote!(#Support::Owned(&mut *#given)), quote!(#host), &other),
            true => (quote!(#Support::Owned(#given)), quote!(#host), &other),
            false => (quote!(&#given), quote!(*#host), &host),
        };
        let rest = if by_value { quote!(#other) } else { quote!(_) };
        let cases = arms.iter().map(|Arm { pattern, guard, .. }| {
            let guard = guard.map(|_| quote!(if false));
            quote!(#pattern #guard => (),)
        });
        let mut tests = emit! {span=>
            #[allow(unused_variables, unused_mut)]
            let () = #scrutinee.covered_by(|#host| match #seen { #(#cases)* });
        };
        let mut tested = Vec::new();
        for Arm { pattern, guard, .. } in arms {
            let (matches, bound, description) = (self.fresh("matches"), self.fresh("bound"), describe(pattern));
            let description = description.unwrap_or_else(|error| self.refuse(error.span(), &error.to_string()));
            let names = bindings(pattern).into_iter().rfold(quote!(()), |rest, binding| {
                let name = binding.ident;
                quote!((#name, #rest))
            });
            let fork = guard.map(|_| quote!(.fork()));
            tests.extend(emit! {pattern.span()=>
                #[allow(unused_mut, unreachable_patterns)]
                let (#matches, #bound) = #scrutinee #fork.arm(|| #description, |#host| match #seen {
                    #pattern => ::core::result::Result::Ok(#names),
                    #rest => ::core::result::Result::Err(#missed),
                });
            });
            tested.push(Tested { matches, bound });
        }
        then(self, &tested).map(|then| {
            emit!(span=> match #Support::Scrutinee(#site, #given).begin() { mut #scrutinee => { #tests #then } })
        })
    }

    /// Patterns are tried on a reference where they can be, since the value may be needed again.
    fn is_taken_by_value(&self, value: &Expr, arms: &[Arm]) -> bool {
        let bound: Vec<_> = arms.iter().flat_map(|arm| bindings(arm.pattern)).collect();
        let may_move = !bound.is_empty() && bound.iter().all(|binding| binding.by_ref.is_none());
        let is_part = matches!(syntax::without_brackets(value), Expr::Field(_) | Expr::Index(_) | Expr::Unary(_));
        may_move && !is_part && arms.iter().all(|arm| arm.guard.is_none())
    }

    fn is_borrowed_variable(&self, value: &Expr) -> bool {
        let name = if let Expr::Path(path) = value { path.path.get_ident() } else { None };
        name.and_then(|name| self.binding(name)).is_some_and(|binding| binding.kind == Kind::Borrowed)
    }

    /// The last arm needs no test, since Rust has checked that the arms cover every value.
    fn chain(&mut self, span: Span, arms: &[Arm], tested: &[Tested], mode: Option<&Ident>) -> Code {
        let half = arms.iter().take(arms.len() / 2).take_while(|arm| arm.guard.is_none()).count();
        if half >= LEAST_HALF {
            let matches = tested[..half].iter().map(|tested| &tested.matches);
            let first = |this: &mut Self, mode: &Ident| this.chain(span, &arms[..half], tested, Some(mode));
            return self.branch(span, quote!(#(#matches)|*), first, |this, mode| {
                this.chain(span, &arms[half..], &tested[half..], Some(mode))
            });
        }
        let ([arm, later @ ..], [Tested { matches, bound }, tested @ ..]) = (arms, tested) else {
            return Code::diverging(self.leave_region(span));
        };
        let with_bindings = |this: &mut Self, expr: &Expr, mode: Option<&Ident>, lints: TokenStream| {
            let names = nested(arm.pattern);
            this.scoped(|this| {
                this.declare_bindings(bindings(arm.pattern), Default::default());
                this.expression(expr, mode).map(|body| quote!({ #lints let #names = #bound.unwrap(); #body }))
            })
        };
        // A binding may be for the guard alone, or for the body alone.
        let lints = arm.guard.map(|_| quote!(#[allow(unused_variables, unused_mut)])).into_token_stream();
        let condition = match arm.guard {
            None if later.is_empty() => return with_bindings(self, arm.body, mode, lints),
            None => quote!(#matches),
            Some(guard) => self.without_exits(|this| {
                this.short_circuit(span, quote!(#matches), false, |this| {
                    with_bindings(this, guard, None, lints.clone())
                })
            }),
        };
        let then = |this: &mut Self, mode: &Ident| with_bindings(this, arm.body, Some(mode), lints);
        self.branch(syntax::span_of(arm.body), condition, then, |this, mode| {
            this.chain(span, later, tested, Some(mode))
        })
    }
}

/// `(a, (mut b, ()))`, for the bindings of `pattern`.
fn nested(pattern: &Pat) -> Pat {
    bindings(pattern).into_iter().rfold(syn::parse_quote!(()), |rest: Pat, binding| {
        let (keyword, name) = (binding.mutability.filter(|_| binding.by_ref.is_none()), binding.ident);
        syn::parse_quote!((#keyword #name, #rest))
    })
}
