//! The dispatch over statements, and the simple ones.

use keelback_bytecode::{CommonConstant, Intrinsic1, Opcode::*};
use keelback_syntax::ast::{Alias, Expr, ExprKind, Identifier, Stmt, StmtKind};
use keelback_syntax::{Span, check_stack};

use super::Generator;
use super::classes::Class;
use super::exceptions::Try;
use super::functions::Function;
use crate::Result;
use crate::instruction::NOWHERE;

impl<'a> Generator<'a> {
    pub(super) fn statements(&mut self, body: &'a [Stmt]) -> Result<()> {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &'a Stmt) -> Result<()> {
        check_stack()?;
        let span = statement.span;
        match &statement.kind {
            StmtKind::FunctionDef { name, args, body, decorator_list, returns, type_params, .. }
            | StmtKind::AsyncFunctionDef { name, args, body, decorator_list, returns, type_params, .. } => {
                let function = Function { statement, name, args, body, returns: returns.as_deref(), type_params };
                self.decorated(span, name, decorator_list, |this, first_line| this.function(&function, first_line))
            }
            StmtKind::ClassDef { name, bases, keywords, body, decorator_list, type_params } => {
                let class = Class { statement, name, bases, keywords, body, type_params };
                self.decorated(span, name, decorator_list, |this, first_line| this.class(&class, first_line))
            }
            StmtKind::TypeAlias { name, type_params, value } => self.type_alias(statement, name, type_params, value),
            StmtKind::Assign { targets, value, .. } => self.assign(span, targets, value),
            StmtKind::AugAssign { target, op, value } => self.augmented_assign(span, target, *op, value),
            StmtKind::AnnAssign { target, annotation, value, simple } => {
                self.annotated_assign(span, target, annotation, value.as_deref(), *simple)
            }
            StmtKind::Delete { targets } => self.expressions(targets),
            StmtKind::Return { value } => self.return_statement(span, value.as_deref()),
            StmtKind::Break => self.break_statement(span),
            StmtKind::Continue => self.continue_statement(span),
            StmtKind::Raise { exc, cause } => self.raise(span, exc.as_deref(), cause.as_deref()),
            StmtKind::Assert { test, msg } => self.assert(span, test, msg.as_deref()),
            StmtKind::Import { names } => {
                names.iter().for_each(|alias| self.import(span, alias));
                Ok(())
            }
            StmtKind::ImportFrom { module, names, level } => {
                self.import_from(span, module.as_ref(), names, level.unwrap_or(0));
                Ok(())
            }
            StmtKind::Expr { value } => self.expression_statement(span, value),
            StmtKind::Pass => {
                self.at(span).op(Nop);
                Ok(())
            }
            StmtKind::Global { .. } | StmtKind::Nonlocal { .. } => Ok(()),
            StmtKind::If { test, body, orelse } => self.conditionally(|this| this.if_statement(test, body, orelse)),
            StmtKind::While { test, body, orelse } => {
                self.conditionally(|this| this.while_loop(span, test, body, orelse))
            }
            StmtKind::For { target, iter, body, orelse, .. } => {
                self.conditionally(|this| this.for_loop(span, target, iter, body, orelse))
            }
            StmtKind::AsyncFor { target, iter, body, orelse, .. } => {
                self.conditionally(|this| this.async_for_loop(span, target, iter, body, orelse))
            }
            StmtKind::With { items, body, .. } => self.conditionally(|this| this.with(items, body, false)),
            StmtKind::AsyncWith { items, body, .. } => self.conditionally(|this| this.with(items, body, true)),
            StmtKind::Match { subject, cases } => self.conditionally(|this| this.match_statement(subject, cases)),
            StmtKind::Try { body, handlers, orelse, finalbody }
            | StmtKind::TryStar { body, handlers, orelse, finalbody } => {
                let is_star = matches!(statement.kind, StmtKind::TryStar { .. });
                self.conditionally(|this| this.try_statement(&Try { span, body, handlers, orelse, finalbody, is_star }))
            }
        }
    }

    /// Compiles a statement whose body may not run, or not to its end.
    fn conditionally(&mut self, compile: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.unit.conditional_depth += 1;
        compile(self)?;
        self.unit.conditional_depth -= 1;
        Ok(())
    }

    /// Binds `name` to the function or class that `define` makes. That is given the line of the first decorator.
    fn decorated(
        &mut self,
        span: Span,
        name: &Identifier,
        decorators: &'a [Expr],
        define: impl FnOnce(&mut Self, i32) -> Result<()>,
    ) -> Result<()> {
        self.expressions(decorators)?;
        define(self, decorators.first().map_or(span.line, |first| first.span.line))?;
        for decorator in decorators.iter().rev() {
            self.at(decorator.span).arg(Call, 0);
        }
        self.at(span).store(name);
        Ok(())
    }

    fn expression_statement(&mut self, span: Span, value: &'a Expr) -> Result<()> {
        if self.is_interactive && self.outer.is_empty() {
            self.expression(value)?;
            self.at(span).intrinsic1(Intrinsic1::Print).at(NOWHERE).pop();
        } else if let ExprKind::Constant { .. } = value.kind {
            self.at(span).op(Nop);
        } else {
            self.expression(value)?;
            self.implicit().pop();
        }
        Ok(())
    }

    fn raise(&mut self, span: Span, exception: Option<&'a Expr>, cause: Option<&'a Expr>) -> Result<()> {
        let operands = || [exception, cause].into_iter().map_while(|operand| operand);
        operands().try_for_each(|operand| self.expression(operand))?;
        self.at(span).arg(RaiseVarargs, operands().count());
        Ok(())
    }

    fn assert(&mut self, span: Span, test: &'a Expr, message: Option<&'a Expr>) -> Result<()> {
        self.lint_assertion(span, test);
        if !self.settings.keep_asserts {
            return Ok(());
        }
        let [end] = self.labels();
        self.jump_if(test, true, end)?;
        self.at(span).with(LoadCommonConstant, CommonConstant::AssertionError);
        if let Some(message) = message {
            self.expression(message)?;
            self.at(span).arg(Call, 0);
        }
        self.at(test.span).arg(RaiseVarargs, 1).place(end);
        Ok(())
    }

    /// Importing `a.b.c` gives the package `a`. An alias needs `c`, so that is fetched from it step by step.
    fn import(&mut self, span: Span, Alias { name, asname, .. }: &Alias) {
        let emitter = self.at(span).number(0).none().name(ImportName, name);
        match (name.split_once('.'), asname) {
            (None, _) => emitter.store(asname.as_ref().unwrap_or(name)),
            (Some((package, _)), None) => emitter.store(&package.into()),
            (Some((_, path)), Some(alias)) => {
                let descend = path.split('.').enumerate().fold(emitter, |emitter, (depth, part)| {
                    let emitter = if depth > 0 { emitter.swap(2).pop() } else { emitter };
                    emitter.unmangled(ImportFrom, &part.into(), 0, 0)
                });
                descend.store(alias).pop()
            }
        };
    }

    fn import_from(&mut self, span: Span, module: Option<&Identifier>, names: &[Alias], level: i32) {
        let emitter = self.at(span).constant(i64::from(level)).strings(names.iter().map(|alias| &*alias.name));
        emitter.name(ImportName, &module.cloned().unwrap_or_default());
        if names.first().is_some_and(|first| first.name.starts_with('*')) {
            self.at(span).intrinsic1(Intrinsic1::ImportStar).at(NOWHERE).pop();
            return;
        }
        for Alias { name, asname, .. } in names {
            self.at(span).name(ImportFrom, name).store(asname.as_ref().unwrap_or(name));
        }
        self.at(span).pop();
    }
}
