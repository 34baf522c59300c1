//! Turns a closure that gives a value into one that gives a `Result`, so that `?` and `reject!`
//! work in it.

use std::mem;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::token::Brace;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ExprBlock, ExprClosure, ExprMacro, ExprTry, Item, Pat, ReturnType, Stmt, Token,
    Type,
};

use super::table::Value;
use crate::private::{Private, generated};
use crate::syntax::without_parentheses;

/// The closure that `argument` is, or ends with, as in `{ let seen = seen.clone(); move |x| .. }`.
pub(super) fn literal(argument: &mut Expr) -> Option<&mut ExprClosure> {
    match argument {
        Expr::Closure(closure) => Some(closure),
        Expr::Group(inner) => literal(&mut inner.expr),
        Expr::Paren(inner) => literal(&mut inner.expr),
        Expr::Block(block) => match block.block.stmts.last_mut()? {
            Stmt::Expr(tail, None) => literal(tail),
            _ => None,
        },
        _ => None,
    }
}

/// What the rewritten closure does with the value of the original.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Return(Value),
    /// Adds its items to a buffer, which is a new last parameter. The iterator never leaves the
    /// closure, so it may borrow from the record and from local variables.
    Extend,
}

pub(super) fn make_fallible(closure: &mut ExprClosure, ending: Ending, private: &Private) {
    let span = generated(closure.inputs_end.span);
    let written = match mem::replace(&mut closure.output, ReturnType::Default) {
        ReturnType::Type(_, ty) => ty.into_token_stream(),
        ReturnType::Default if ending == Ending::Return(Value::Bool) => {
            quote_spanned!(span=> ::core::primitive::bool)
        }
        ReturnType::Default => quote_spanned!(span=> _),
    };
    let success = match ending {
        Ending::Return(_) => written.clone(),
        Ending::Extend => {
            closure
                .inputs
                .push(Pat::Verbatim(buffer().into_token_stream()));
            quote_spanned!(span=> ())
        }
    };
    let failure = private.at(span);
    let result = quote_spanned!(span=> ::core::result::Result<#success, #failure::Failure>);
    closure.output = ReturnType::Type(Token![->](span), Box::new(Type::Verbatim(result)));

    let mut exits = Exits {
        ending,
        written,
        private,
    };
    let mut body = mem::replace(&mut *closure.body, Expr::PLACEHOLDER);
    let braces = body.span();
    exits.visit_expr_mut(&mut body);
    let (mut statements, tail) = split_tail(body);
    let end = match &tail {
        Expr::Return(_) => tail.into_token_stream(),
        _ => exits.finish(&tail),
    };
    statements.push(Stmt::Expr(Expr::Verbatim(end), None));
    // A real block. Around anything else syn prints braces of its own, and rustc then takes the
    // closure for generated code, whose captures it does not name.
    *closure.body = Expr::Block(ExprBlock {
        attrs: Vec::new(),
        label: None,
        block: Block {
            brace_token: Brace(braces),
            stmts: statements,
        },
    });
}

/// A body as its statements and the expression that gives its value.
fn split_tail(body: Expr) -> (Vec<Stmt>, Expr) {
    let mut block = match body {
        Expr::Block(block) if block.label.is_none() && block.attrs.is_empty() => block,
        other => return (Vec::new(), other),
    };
    let statements = &mut block.block.stmts;
    match statements.pop() {
        Some(Stmt::Expr(tail, None) | Stmt::Expr(tail @ Expr::Return(_), _))
            if !has_attribute(&tail) =>
        {
            (block.block.stmts, tail)
        }
        Some(Stmt::Macro(tail)) if tail.semi_token.is_none() => (
            block.block.stmts,
            Expr::Macro(ExprMacro {
                attrs: tail.attrs,
                mac: tail.mac,
            }),
        ),
        last => {
            statements.extend(last);
            (Vec::new(), Expr::Block(block))
        }
    }
}

/// An expression with `#[cfg(..)]` may only stand as a statement or a tail.
fn has_attribute(expr: &Expr) -> bool {
    let first = expr.to_token_stream().into_iter().next();
    matches!(first, Some(TokenTree::Punct(mark)) if mark.as_char() == '#')
}

fn buffer() -> Ident {
    Ident::new("out", Span::mixed_site())
}

/// Rewrites the ways out of one closure: its tail, each `return` and each `?`.
struct Exits<'a> {
    ending: Ending,
    /// The return type that the user wrote, or `_`.
    written: TokenStream,
    private: &'a Private,
}

impl Exits<'_> {
    /// `operand?`, with any error turned into a `Failure` that has the line of the `?`.
    fn attempt(&self, question: &ExprTry) -> Expr {
        // The user's own span, or `#[track_caller]` would see the line of the attribute.
        let span = question.question_token.span;
        let private = self.private.at(span);
        let (attributes, operand) = (&question.attrs, without_parentheses(&question.expr));
        if self.ending != Ending::Return(Value::OptionalRecord) {
            return Expr::Verbatim(
                quote_spanned!(span=> #(#attributes)* #private::attempt(#operand)?),
            );
        }
        // This closure returns an `Option`, so `?` on a `None` keeps its usual meaning.
        let attempt = quote_spanned!(span=> #private::attempt_or_none(#operand)?);
        Expr::Verbatim(quote_spanned! {generated(span)=>
            #(#attributes)*
            (match #attempt {
                ::core::option::Option::Some(value) => value,
                ::core::option::Option::None => {
                    return ::core::result::Result::Ok(::core::option::Option::None);
                }
            })
        })
    }

    /// The last statements of a block that ends the closure with `value`.
    fn finish(&self, value: &Expr) -> TokenStream {
        let span = generated(value.span());
        let written = &self.written;
        // The user's expression may never finish, as `reject!` does not.
        match self.ending {
            Ending::Return(_) => quote_spanned! {span=>
                #[allow(clippy::diverging_sub_expression)]
                let value: #written = #value;
                #[allow(unreachable_code)]
                ::core::result::Result::Ok(value)
            },
            Ending::Extend => {
                let out = buffer();
                quote_spanned! {span=>
                    #[allow(unreachable_code, clippy::diverging_sub_expression)]
                    #out.extend(::core::convert::identity::<#written>(#value));
                    #[allow(unreachable_code)]
                    ::core::result::Result::Ok(())
                }
            }
        }
    }
}

impl VisitMut for Exits<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // These have ways out of their own.
        if matches!(
            expr,
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) | Expr::TryBlock(_)
        ) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::Return(exit) => {
                let span = generated(exit.return_token.span);
                let unit = Expr::Verbatim(quote_spanned!(span=> ()));
                let end = self.finish(exit.expr.as_deref().unwrap_or(&unit));
                exit.expr = Some(Box::new(Expr::Verbatim(quote_spanned!(span=> { #end }))));
            }
            Expr::Try(question) => *expr = self.attempt(question),
            _ => {}
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
