//! Statements, and the parts of definitions.

use ruff_python_ast as ruff;
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::expressions::operator;
use super::{Converter, Result, too_complex};
use crate::ast::{
    Alias, Arg, Arguments, ExceptHandler, Expr, MatchCase, Stmt, StmtKind, TypeParam, TypeParamKind, WithItem,
};
use crate::parser::versions;
use crate::tokenizer::TokenKind;
use crate::{Span, stack};

impl Converter<'_> {
    pub(super) fn block(&mut self, body: &[ruff::Stmt]) -> Result<Vec<Stmt>> {
        self.each(body, Self::statement)
    }

    fn statement(&mut self, node: &ruff::Stmt) -> Result<Stmt> {
        use ruff::Stmt as In;
        if stack::is_low() {
            return Err(too_complex());
        }
        let (start, kind) = match node {
            In::FunctionDef(node) => (self.keyword_before(&node.name, node.is_async), self.function(node)?),
            In::ClassDef(node) => (self.keyword_before(&node.name, false), self.class(node)?),
            In::If(node) => (node.start(), self.conditional(&node.test, &node.body, &node.elif_else_clauses)?),
            In::For(node) => (node.start(), self.for_loop(node)?),
            In::While(node) => (node.start(), self.while_loop(node)?),
            In::With(node) => (node.start(), self.with(node)?),
            In::Try(node) => (node.start(), self.try_statement(node)?),
            In::Match(node) => (node.start(), self.match_statement(node)?),
            _ => return self.simple_statement(node).map(|kind| Stmt { span: self.simple_span(node, &kind), kind }),
        };
        Ok(Stmt { kind, span: self.compound_span(start, node.end()) })
    }

    /// A definition starts at its keyword, after any decorators.
    fn keyword_before(&self, name: &ruff::Identifier, is_async: bool) -> TextSize {
        self.source.tokens[self.source.index_at(name.start()) - 1 - usize::from(is_async)].start.into()
    }

    /// An assignment includes its type comment.
    fn simple_span(&self, node: &ruff::Stmt, kind: &StmtKind) -> Span {
        match kind {
            StmtKind::Assign { type_comment: Some(_), .. } => {
                self.span(node).to(self.span(TextRange::empty((self.source.token_at(node.end()).end - 1).into())))
            }
            _ => self.span(node),
        }
    }

    /// A statement with a body includes the semicolon that ends the body.
    fn compound_span(&self, start: TextSize, end: TextSize) -> Span {
        let next = self.source.token_at(end);
        self.span(TextRange::new(start, if next.kind == TokenKind::Semicolon { next.end.into() } else { end }))
    }

    fn simple_statement(&mut self, node: &ruff::Stmt) -> Result<StmtKind> {
        use ruff::Stmt as In;
        let names = |names: &[ruff::Identifier]| names.iter().map(|name| self.identifier(name)).collect();
        Ok(match node {
            In::Expr(node) => StmtKind::Expr { value: self.boxed(&node.value)? },
            In::Return(node) => StmtKind::Return { value: self.optional(&node.value)? },
            In::Delete(node) => StmtKind::Delete { targets: self.expressions(&node.targets)? },
            In::Assign(node) => StmtKind::Assign {
                targets: self.expressions(&node.targets)?,
                value: self.boxed(&node.value)?,
                type_comment: self.type_comment(node.end(), &[]),
            },
            In::AugAssign(node) => StmtKind::AugAssign {
                target: self.boxed(&node.target)?,
                op: operator(node.op),
                value: self.boxed(&node.value)?,
            },
            In::AnnAssign(node) => StmtKind::AnnAssign {
                target: self.boxed(&node.target)?,
                annotation: self.boxed(&node.annotation)?,
                value: self.optional(&node.value)?,
                simple: node.simple,
            },
            In::TypeAlias(node) => StmtKind::TypeAlias {
                name: self.boxed(&node.name)?,
                type_params: self.type_params(node.type_params.as_deref())?,
                value: self.boxed(&node.value)?,
            },
            In::Raise(node) => StmtKind::Raise { exc: self.optional(&node.exc)?, cause: self.optional(&node.cause)? },
            In::Assert(node) => StmtKind::Assert { test: self.boxed(&node.test)?, msg: self.optional(&node.msg)? },
            In::Import(node) => StmtKind::Import { names: self.aliases(&node.names) },
            In::ImportFrom(node) => StmtKind::ImportFrom {
                module: node.module.as_ref().map(|name| self.dotted_name(name)),
                names: self.aliases(&node.names),
                level: Some(node.level as i32),
            },
            In::Global(node) => StmtKind::Global { names: names(&node.names) },
            In::Nonlocal(node) => StmtKind::Nonlocal { names: names(&node.names) },
            In::Pass(_) => StmtKind::Pass,
            In::Break(node) if self.source.token_at(node.start()).kind == TokenKind::Raise => {
                StmtKind::Raise { exc: None, cause: None }
            }
            In::Break(_) => StmtKind::Break,
            In::Continue(_) => StmtKind::Continue,
            _ => return self.invalid(node),
        })
    }

    fn aliases(&self, aliases: &[ruff::Alias]) -> Vec<Alias> {
        let convert = |alias: &ruff::Alias| Alias {
            name: self.dotted_name(&alias.name),
            asname: alias.asname.as_ref().map(|name| self.identifier(name)),
            span: self.span(alias),
        };
        aliases.iter().map(convert).collect()
    }

    /// Takes the type comment after the colon of a header, whose last part ends at `offset`.
    fn header_comment(&mut self, offset: TextSize) -> Option<String> {
        self.type_comment(offset, &[TokenKind::RightParen, TokenKind::Comma, TokenKind::Colon])
    }

    fn decorators(&mut self, decorators: &[ruff::Decorator]) -> Result<Vec<Expr>> {
        self.each(decorators, |this, decorator| this.expression(&decorator.expression))
    }

    fn function(&mut self, node: &ruff::StmtFunctionDef) -> Result<StmtKind> {
        let name = self.identifier(&node.name);
        let decorator_list = self.decorators(&node.decorator_list)?;
        let type_params = self.type_params(node.type_params.as_deref())?;
        let args = self.parameters(&node.parameters, true)?;
        let returns = self.optional(&node.returns)?;
        let type_comment = self.signature_comment(node)?;
        let body = self.block(&node.body)?;
        Ok(match node.is_async {
            true => StmtKind::AsyncFunctionDef { name, args, body, decorator_list, returns, type_comment, type_params },
            false => StmtKind::FunctionDef { name, args, body, decorator_list, returns, type_comment, type_params },
        })
    }

    /// A function's type comment may also be on the line below its header.
    fn signature_comment(&mut self, node: &ruff::StmtFunctionDef) -> Result<Option<String>> {
        let offset = node.returns.as_ref().map_or(node.parameters.end(), |returns| returns.end());
        let skipped = [TokenKind::RightParen, TokenKind::Colon, TokenKind::Newline];
        let comment = self.type_comment(offset, &skipped);
        if comment.is_some() && self.type_comment(offset, &skipped).is_some() {
            return Err(self.source.error("Cannot have two type comments on def", self.span(&node.body[0])));
        }
        Ok(comment)
    }

    /// The parameters of a `def` can have type comments, and those of a lambda cannot.
    pub(super) fn parameters(&mut self, node: &ruff::Parameters, commented: bool) -> Result<Box<Arguments>> {
        let parameter = |this: &mut Self, parameter: &ruff::Parameter, end: TextSize| {
            let skipped = [TokenKind::Comma];
            Ok(Arg {
                arg: this.identifier(&parameter.name),
                annotation: this.optional(&parameter.annotation)?,
                type_comment: commented.then(|| this.type_comment(end, &skipped)).flatten(),
                span: this.span(TextRange::new(parameter.name.start(), parameter.end())),
            })
        };
        let named = |this: &mut Self, node: &ruff::ParameterWithDefault| parameter(this, &node.parameter, node.end());
        let starred = |this: &mut Self, node: Option<&ruff::Parameter>| {
            node.map(|node| parameter(this, node, node.end())).transpose()
        };
        let defaults = node.posonlyargs.iter().chain(&node.args).filter_map(|parameter| parameter.default());
        Ok(Box::new(Arguments {
            posonlyargs: self.each(&node.posonlyargs, named)?,
            args: self.each(&node.args, named)?,
            defaults: self.each(defaults, Self::expression)?,
            vararg: starred(self, node.vararg.as_deref())?,
            kwonlyargs: self.each(&node.kwonlyargs, named)?,
            kw_defaults: self
                .each(&node.kwonlyargs, |this, node| node.default().map(|e| this.expression(e)).transpose())?,
            kwarg: starred(self, node.kwarg.as_deref())?,
        }))
    }

    fn type_params(&mut self, node: Option<&ruff::TypeParams>) -> Result<Vec<TypeParam>> {
        self.each(node.into_iter().flat_map(|node| &node.type_params), |this, node| {
            if node.default().is_some() {
                versions::require(this.source, ("Type parameter defaults are", 13), this.span(node))?;
            }
            let name = this.identifier(node.name());
            let kind = match node {
                ruff::TypeParam::TypeVar(node) => {
                    let bound = this.optional(&node.bound)?;
                    TypeParamKind::TypeVar { name, bound, default_value: this.optional(&node.default)? }
                }
                ruff::TypeParam::TypeVarTuple(node) => {
                    TypeParamKind::TypeVarTuple { name, default_value: this.optional(&node.default)? }
                }
                ruff::TypeParam::ParamSpec(node) => {
                    TypeParamKind::ParamSpec { name, default_value: this.optional(&node.default)? }
                }
            };
            Ok(TypeParam { kind, span: this.span(node) })
        })
    }

    fn class(&mut self, node: &ruff::StmtClassDef) -> Result<StmtKind> {
        let decorator_list = self.decorators(&node.decorator_list)?;
        let type_params = self.type_params(node.type_params.as_deref())?;
        let (bases, keywords) =
            node.arguments.as_deref().map(|node| self.arguments(node)).transpose()?.unwrap_or_default();
        let body = self.block(&node.body)?;
        Ok(StmtKind::ClassDef { name: self.identifier(&node.name), bases, keywords, body, decorator_list, type_params })
    }

    /// Each `elif` becomes an `if` inside the `else` of the one before.
    fn conditional(
        &mut self,
        test: &ruff::Expr,
        body: &[ruff::Stmt],
        rest: &[ruff::ElifElseClause],
    ) -> Result<StmtKind> {
        let (test, body) = (self.boxed(test)?, self.block(body)?);
        let orelse = match rest {
            [] => Vec::new(),
            [ruff::ElifElseClause { test: None, body, .. }, ..] => self.block(body)?,
            [clause @ ruff::ElifElseClause { test: Some(test), body, .. }, after @ ..] => {
                let span = self.compound_span(clause.start(), after.last().unwrap_or(clause).end());
                vec![Stmt { kind: self.conditional(test, body, after)?, span }]
            }
        };
        Ok(StmtKind::If { test, body, orelse })
    }

    fn while_loop(&mut self, node: &ruff::StmtWhile) -> Result<StmtKind> {
        let test = self.boxed(&node.test)?;
        Ok(StmtKind::While { test, body: self.block(&node.body)?, orelse: self.block(&node.orelse)? })
    }

    fn for_loop(&mut self, node: &ruff::StmtFor) -> Result<StmtKind> {
        let (target, iter) = (self.boxed(&node.target)?, self.boxed(&node.iter)?);
        let type_comment = self.header_comment(node.iter.end());
        let (body, orelse) = (self.block(&node.body)?, self.block(&node.orelse)?);
        Ok(match node.is_async {
            true => StmtKind::AsyncFor { target, iter, body, orelse, type_comment },
            false => StmtKind::For { target, iter, body, orelse, type_comment },
        })
    }

    fn with(&mut self, node: &ruff::StmtWith) -> Result<StmtKind> {
        let items = self.each(&node.items, |this, item| {
            let context_expr = this.expression(&item.context_expr)?;
            Ok(WithItem { context_expr, optional_vars: this.optional(&item.optional_vars)? })
        })?;
        let type_comment = node.items.last().and_then(|last| self.header_comment(last.end()));
        let body = self.block(&node.body)?;
        Ok(match node.is_async {
            true => StmtKind::AsyncWith { items, body, type_comment },
            false => StmtKind::With { items, body, type_comment },
        })
    }

    fn try_statement(&mut self, node: &ruff::StmtTry) -> Result<StmtKind> {
        let body = self.block(&node.body)?;
        let handlers = self.each(&node.handlers, |this, ruff::ExceptHandler::ExceptHandler(handler)| {
            Ok(ExceptHandler {
                r#type: this.optional(&handler.type_)?,
                name: handler.name.as_ref().map(|name| this.identifier(name)),
                body: this.block(&handler.body)?,
                span: this.compound_span(handler.start(), handler.end()),
            })
        })?;
        let (orelse, finalbody) = (self.block(&node.orelse)?, self.block(&node.finalbody)?);
        Ok(match node.is_star {
            true => StmtKind::TryStar { body, handlers, orelse, finalbody },
            false => StmtKind::Try { body, handlers, orelse, finalbody },
        })
    }

    fn match_statement(&mut self, node: &ruff::StmtMatch) -> Result<StmtKind> {
        let subject = self.boxed(&node.subject)?;
        let cases = self.each(&node.cases, |this, case| {
            let pattern = this.pattern(&case.pattern)?;
            Ok(MatchCase { pattern, guard: this.optional(&case.guard)?, body: this.block(&case.body)? })
        })?;
        Ok(StmtKind::Match { subject, cases })
    }
}
