//! Follows streams through a function's body, and hands over each method call on one.

use std::mem;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ExprIf, ExprMatch, ExprMethodCall, FnArg, Item, ItemFn, Macro, ReceiverKind,
    Signature, Stmt, Token,
};

use super::call::Rewriter;
use super::closure;
use super::scope::{Kind, Scope};
use crate::private::Private;

/// Rewrites every operator call in `function`.
pub(crate) fn function(function: &mut ItemFn, private: &Private) {
    let mut follower = Follower {
        rewriter: Rewriter::new(function.sig.ident.unraw().to_string(), private),
        scope: parameters(&function.sig),
        broken_with: Kind::Plain,
    };
    follower.block(&mut function.block);
    let traits = syn::parse_quote!(use #private::{Sound as _, Unsound as _};);
    function.block.stmts.insert(0, traits);
}

fn parameters(signature: &Signature) -> Scope {
    let mut scope = Scope::default();
    let mut takes_stream = false;
    for input in &signature.inputs {
        if let FnArg::Typed(parameter) = input {
            let kind = Kind::of_type(&parameter.ty);
            takes_stream |= kind.has_stream();
            scope.bind(&parameter.pat, kind);
        }
    }
    if let Some(receiver) = signature.receiver() {
        // The type of `self` is out of sight. With no other stream, this is an extension trait.
        let kind = match &receiver.kind {
            ReceiverKind::Typed(_, ty) => Kind::of_type(ty),
            ReceiverKind::Value if !takes_stream => Kind::Stream,
            _ => Kind::Plain,
        };
        scope.declare(receiver.self_token.into(), kind);
    }
    scope
}

struct Follower<'a> {
    rewriter: Rewriter<'a>,
    scope: Scope,
    /// What the `break`s of the innermost `loop` or labelled block have carried so far.
    broken_with: Kind,
}

impl Follower<'_> {
    /// Rewrites the operator calls in `expr`, and says what its value is taken for.
    fn expr(&mut self, expr: &mut Expr) -> Kind {
        match expr {
            Expr::Path(path) => {
                let variable = path.path.get_ident().and_then(|name| self.scope.get(name));
                variable.cloned().unwrap_or_default()
            }
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Call(call) => {
                self.expr(&mut call.func);
                let argument = self.any_of(&mut call.args);
                match &*call.func {
                    Expr::Path(f) if f.path.is_ident("Some") || f.path.is_ident("Ok") => {
                        argument.held()
                    }
                    _ => result_of_call(&argument),
                }
            }
            Expr::Paren(inner) => self.expr(&mut inner.expr),
            Expr::Group(inner) => self.expr(&mut inner.expr),
            Expr::Reference(inner) => self.expr(&mut inner.expr),
            Expr::Unary(inner) => self.expr(&mut inner.expr),
            Expr::Try(inner) => self.expr(&mut inner.expr).content(),
            Expr::Field(field) => self.expr(&mut field.base).field(&field.member),
            Expr::Index(index) => {
                self.expr(&mut index.index);
                self.expr(&mut index.expr).content()
            }
            Expr::Tuple(tuple) => {
                Kind::Tuple(tuple.elems.iter_mut().map(|e| self.expr(e)).collect())
            }
            Expr::Array(array) => self.any_of(&mut array.elems).held(),
            Expr::Macro(call) => self.macro_call(&mut call.mac),
            Expr::Block(block) if block.label.is_some() => self.breakable(&mut block.block),
            Expr::Block(block) => self.block(&mut block.block),
            Expr::Unsafe(block) => self.block(&mut block.block),
            Expr::Loop(repeated) => self.breakable(&mut repeated.body),
            Expr::If(branch) => self.branch(branch),
            Expr::Match(choice) => self.choice(choice),
            _ => {
                self.without_stream_value(expr);
                Kind::Plain
            }
        }
    }

    /// Follows an expression that may bind or use streams, but is not one.
    fn without_stream_value(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Let(condition) => {
                let kind = self.expr(&mut condition.expr);
                self.scope.bind(&condition.pat, kind);
            }
            Expr::Assign(assignment) => {
                let kind = self.expr(&mut assignment.right);
                self.assign(&assignment.left, kind);
            }
            Expr::Break(exit) => {
                let kind = self.any_of(exit.expr.as_deref_mut());
                self.broken_with = mem::take(&mut self.broken_with).or(kind);
            }
            Expr::ForLoop(repeated) => self.scoped(|this| {
                let kind = this.expr(&mut repeated.expr).content();
                this.scope.bind(&repeated.pat, kind);
                this.block(&mut repeated.body);
            }),
            Expr::While(repeated) => self.scoped(|this| {
                this.expr(&mut repeated.cond);
                this.block(&mut repeated.body);
            }),
            Expr::Closure(closure) => self.scoped(|this| {
                for parameter in &closure.inputs {
                    this.scope.bind(parameter, Kind::Plain);
                }
                this.expr(&mut closure.body);
            }),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn method_call(&mut self, call: &mut ExprMethodCall) -> Kind {
        let receiver = self.expr(&mut call.receiver);
        let method = call.method.to_string();
        if let Kind::Stream = receiver
            && let Some(treatment) = super::table::treatment(&method)
        {
            // The site comes first, as it quotes the arguments as the user wrote them.
            let site = self.rewriter.site(call);
            for argument in &mut call.args {
                if closure::literal(argument).is_none() {
                    self.expr(argument);
                }
            }
            self.rewriter.rewrite(call, treatment, &site, &self.scope);
            return Kind::Stream;
        }
        let argument = self.any_of(&mut call.args);
        match (receiver, method.as_str()) {
            (Kind::Plain | Kind::Collection, _) => result_of_call(&argument),
            (receiver, "iter" | "iter_mut" | "into_iter") => receiver.content().held(),
            (receiver, "unwrap" | "expect") => receiver.content(),
            (receiver, "clone") | (receiver @ Kind::Stream, _) => receiver,
            _ => result_of_call(&argument),
        }
    }

    /// Looks into `vec![a, b]`. What other macros do with their tokens is unknown.
    fn macro_call(&mut self, call: &mut Macro) -> Kind {
        if call.path.is_ident("vec")
            && let Ok(mut items) =
                call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        {
            let kind = self.any_of(&mut items);
            call.tokens = items.into_token_stream();
            return kind.held();
        }
        Kind::Plain
    }

    fn block(&mut self, block: &mut Block) -> Kind {
        self.scoped(|this| {
            let kinds = block
                .stmts
                .iter_mut()
                .map(|statement| this.statement(statement));
            kinds.fold(Kind::Plain, |_, last| last)
        })
    }

    fn statement(&mut self, statement: &mut Stmt) -> Kind {
        match statement {
            Stmt::Expr(tail, None) => return self.expr(tail),
            Stmt::Expr(expr, Some(_)) => drop(self.expr(expr)),
            Stmt::Local(local) => {
                let kind = local.init.as_mut().map(|init| {
                    self.any_of(init.diverge.as_mut().map(|(_, otherwise)| &mut **otherwise));
                    self.expr(&mut init.expr).or_collection(&init.expr)
                });
                self.scope.bind(&local.pat, kind.unwrap_or_default());
            }
            Stmt::Item(_) | Stmt::Macro(_) => {}
        }
        Kind::Plain
    }

    fn breakable(&mut self, block: &mut Block) -> Kind {
        let outer = mem::take(&mut self.broken_with);
        let tail = self.block(block);
        tail.or(mem::replace(&mut self.broken_with, outer))
    }

    fn branch(&mut self, branch: &mut ExprIf) -> Kind {
        let then = self.scoped(|this| {
            this.expr(&mut branch.cond);
            this.block(&mut branch.then_branch)
        });
        then.or(self.any_of(
            branch
                .else_branch
                .as_mut()
                .map(|(_, otherwise)| &mut **otherwise),
        ))
    }

    fn choice(&mut self, choice: &mut ExprMatch) -> Kind {
        let matched = self.expr(&mut choice.expr);
        let arms = choice.arms.iter_mut().map(|arm| {
            self.scoped(|this| {
                this.scope.bind(&arm.pat, matched.clone());
                this.visit_pat_mut(&mut arm.pat);
                this.expr(&mut arm.body)
            })
        });
        arms.fold(Kind::Plain, Kind::or)
    }

    fn assign(&mut self, target: &Expr, kind: Kind) {
        match target {
            Expr::Path(path) if let Some(name) = path.path.get_ident() => {
                self.scope.assign(name, kind)
            }
            Expr::Tuple(tuple) => {
                for (position, part) in tuple.elems.iter().enumerate() {
                    self.assign(part, kind.field(&position.into()));
                }
            }
            _ => {}
        }
    }

    /// Follows all of `exprs`, and gives the kind of one that has a stream.
    fn any_of<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> Kind {
        exprs
            .into_iter()
            .map(|expr| self.expr(expr))
            .fold(Kind::Plain, Kind::or)
    }

    fn scoped<R>(&mut self, follow: impl FnOnce(&mut Self) -> R) -> R {
        let depth = self.scope.depth();
        let result = follow(self);
        self.scope.leave(depth);
        result
    }
}

/// A call that takes a stream is presumed to return one.
fn result_of_call(argument: &Kind) -> Kind {
    if argument.has_stream() {
        Kind::Stream
    } else {
        Kind::Plain
    }
}

/// The walk through every kind of expression that has no rule of its own.
impl VisitMut for Follower<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.expr(expr);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
