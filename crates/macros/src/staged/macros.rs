//! The standard macros that hold code. Any other macro is left as it is, and may change what it names.

use super::scope::Event;
use super::{Code, Rewriter, syntax};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, LitStr, Macro, Pat, Token};

/// What `format!` takes.
struct Message {
    format: LitStr,
    arguments: Vec<Expr>,
}

impl Message {
    /// `lead`, and then after a colon the message in `given`, if there is one.
    fn new(span: Span, lead: &str, given: &[Expr]) -> syn::Result<Self> {
        let Some((format, arguments)) = given.split_first() else {
            return Ok(Self { format: LitStr::new(lead, span), arguments: Vec::new() });
        };
        let mut format: LitStr = syn::parse2(format.to_token_stream())?;
        if !lead.is_empty() {
            format = LitStr::new(&format!("{lead}: {}", format.value()), format.span());
        }
        Ok(Self { format, arguments: arguments.to_vec() })
    }
}

impl Rewriter {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Code {
        self.known_macro(call).unwrap_or_else(|error| self.refuse(error.span(), &error.to_string()).into())
    }

    fn known_macro(&mut self, call: &Macro) -> syn::Result<Code> {
        let (name, span) = (syntax::last_name(&call.path), call.path.span());
        let arguments = || call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).map(Vec::from_iter);
        let too_few = || syn::Error::new(span, format!("`{name}!` needs more arguments"));
        let expr = match &*name {
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let arguments = arguments()?;
                let lead = match &*name {
                    "panic" if arguments.is_empty() => "explicit panic",
                    "panic" => "",
                    "unreachable" => "internal error: entered unreachable code",
                    "todo" => "not yet implemented",
                    _ => "not implemented",
                };
                return self.panic(span, Message::new(span, lead, &arguments)?);
            }
            "assert" => {
                let arguments = arguments()?;
                let (test, message) = arguments.split_first().ok_or_else(too_few)?;
                let written = test.to_token_stream().to_string().replace('{', "{{").replace('}', "}}");
                let lead = if message.is_empty() { format!("assertion failed: {written}") } else { String::new() };
                return self.assert(span, test, Message::new(span, &lead, message)?);
            }
            "assert_eq" | "assert_ne" => {
                let arguments = arguments()?;
                let [left, right, message @ ..] = &arguments[..] else { return Err(too_few()) };
                let (op, [a, b]) = (
                    if name == "assert_eq" { quote!(==) } else { quote!(!=) },
                    ["left", "right"].map(|side| self.fresh(side)),
                );
                let Message { format, arguments } =
                    Message::new(span, &format!("assertion `left {op} right` failed"), message)?;
                let format =
                    LitStr::new(&format!("{}\n  left: {{{a}:?}}\n right: {{{b}:?}}", format.value()), format.span());
                let assert = quote_spanned!(span=> assert!(*#a #op *#b, #format #(, #arguments)*, #a = #a, #b = #b));
                syn::parse2(quote!({ let #a = &(#left); let #b = &(#right); #assert; }))?
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let (assert, arguments) = (syn::Ident::new(&name["debug_".len()..], span), &call.tokens);
                syn::parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #assert!(#arguments); })
            }
            "matches" => {
                let Matches { value, pattern, guard } = call.parse_body()?;
                let guard = guard.map(|guard| quote!(if #guard));
                syn::parse_quote_spanned!(span=> match (#value) { #pattern #guard => true, _ => false })
            }
            "debug_print" => {
                let (path, mut arguments) = (&call.path, arguments()?);
                self.format_arguments(&mut arguments);
                return Ok(quote_spanned!(span=> #path!(#(#arguments),*)).into());
            }
            "vec" => {
                let (path, items) = (&call.path, &call.tokens);
                let items = self.plain(syn::parse2(quote_spanned!(span=> [#items]))?);
                return Ok(quote_spanned!(span=> #path!#items).into());
            }
            _ => return Ok(self.other_macro(call, &name).into()),
        };
        Ok(self.expression(&expr, None))
    }

    /// Its calls would not show the variables that it names itself.
    pub(super) fn macro_definition(&mut self, definition: &syn::ItemMacro) -> TokenStream {
        let words = syntax::words(definition.mac.tokens.clone());
        if let Some(name) = words.iter().find(|word| self.binding(word).is_some()) {
            self.refuse(
                name.span(),
                "`#[staged]` cannot see what this macro does to the variable; pass it as an argument",
            );
        }
        definition.to_token_stream()
    }

    fn other_macro(&mut self, call: &Macro, name: &str) -> TokenStream {
        if let Some(exit) = syntax::words(call.tokens.clone()).into_iter().find(syntax::is_exit_word) {
            return self.refuse(exit.span(), "`#[staged]` cannot see into this macro; move the exit out of it");
        }
        if matches!(name, "print" | "println" | "eprint" | "eprintln" | "dbg") {
            self.events.push(Event::Print(call.path.span()));
        } else {
            self.note_tokens(call.tokens.clone());
        }
        call.to_token_stream()
    }

    fn format_arguments(&mut self, arguments: &mut [Expr]) {
        for argument in arguments.iter_mut().filter(|argument| !matches!(argument, Expr::Lit(_))) {
            let value = if let Expr::Assign(named) = argument { &mut *named.right } else { argument };
            *value = Expr::Verbatim(self.operand(value));
        }
    }

    /// A closure that makes the message.
    fn message(&mut self, Message { format, mut arguments }: Message) -> syn::Result<TokenStream> {
        let regions = std::mem::take(&mut self.frame().regions);
        self.format_arguments(&mut arguments);
        self.frame().regions = regions;
        crate::format::message(&format, &arguments).map(|message| quote!(|| #message))
    }

    fn panic(&mut self, span: Span, message: Message) -> syn::Result<Code> {
        let (message, leave, frame) = (self.message(message)?, self.leave_region(span), self.frame().name.clone());
        let report = quote_spanned!(span=> #frame.panic(#message));
        Ok(Code::diverging(quote!({ #report; #leave })))
    }

    /// Arguments that could fail themselves are worked out only if the test does.
    fn assert(&mut self, span: Span, test: &Expr, message: Message) -> syn::Result<Code> {
        let (at, test, frame) = (syntax::span_of(test), self.operand(test), self.frame().name.clone());
        if message.arguments.iter().all(is_harmless) {
            let (mode, message) = (self.mode(), self.message(message)?);
            let test = emit!(at=> #mode.condition(#test));
            return Ok(quote_spanned!(span=> #frame.assert(#test, #message)).into());
        }
        let mut failure = Ok(());
        let otherwise = |this: &mut Self, _: &_| {
            this.panic(span, message).unwrap_or_else(|error| {
                failure = Err(error);
                quote!(()).into()
            })
        };
        let code = self.branch(at, test, |_, _| quote!(()).into(), otherwise);
        failure.map(|()| code)
    }
}

fn is_harmless(argument: &Expr) -> bool {
    match argument {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Assign(named) => is_harmless(&named.right),
        Expr::Field(field) => is_harmless(&field.base),
        Expr::MethodCall(call) => (call.method == "len" || call.method == "shape") && is_harmless(&call.receiver),
        _ => false,
    }
}

/// The arguments of `matches!`.
struct Matches {
    value: Expr,
    pattern: Pat,
    guard: Option<Expr>,
}

impl Parse for Matches {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (value, _, pattern) =
            (input.parse()?, input.parse::<Token![,]>()?, Pat::parse_multi_with_leading_vert(input)?);
        let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        Ok(Self { value, pattern, guard })
    }
}
