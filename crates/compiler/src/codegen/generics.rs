//! Type parameters and type aliases (PEP 695).

use keelback_bytecode::{CodeData, Constant, FunctionAttribute, Intrinsic1, Intrinsic2, Opcode::*};
use keelback_syntax::ast::{Expr, ExprKind, Stmt, TypeParam, TypeParamKind};
use keelback_syntax::{Span, SyntaxError};

use super::unit::{Heading, UnitKind};
use super::{Generator, malformed};
use crate::Result;
use crate::scopes::Key;
use crate::tables::Signature;

impl<'a> Generator<'a> {
    /// Compiles the function in which the type parameters of `statement` are visible.
    pub(super) fn generic(
        &mut self,
        statement: &Stmt,
        name: &str,
        first_line: i32,
        signature: Signature,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Box<CodeData>> {
        let name = format!("<generic parameters of {name}>");
        let heading = Heading::new(UnitKind::Annotations, &name, self.scope(Key::type_params(statement))?, first_line);
        self.nested(Heading { signature, ..heading }, body)
    }

    /// Makes and binds each parameter, and pushes a tuple of them.
    pub(super) fn type_parameters(&mut self, parameters: &'a [TypeParam]) -> Result<()> {
        let mut has_seen_default = false;
        for parameter in parameters {
            let (span, name) = (parameter.span, parameter.name());
            self.at(span).constant(&**name);
            match &parameter.kind {
                TypeParamKind::TypeVar { bound: Some(bound), .. } => {
                    self.evaluator(bound.span, name, Key::bound(parameter), |this| this.expression(bound))?;
                    self.at(span).intrinsic2(match bound.kind {
                        ExprKind::Tuple { .. } => Intrinsic2::TypeVarWithConstraints,
                        _ => Intrinsic2::TypeVarWithBound,
                    })
                }
                TypeParamKind::TypeVar { .. } => self.at(span).intrinsic1(Intrinsic1::TypeVar),
                TypeParamKind::TypeVarTuple { .. } => self.at(span).intrinsic1(Intrinsic1::TypeVarTuple),
                TypeParamKind::ParamSpec { .. } => self.at(span).intrinsic1(Intrinsic1::ParamSpec),
            };
            if let Some(default) = parameter.default_value() {
                self.evaluator(default.span, name, Key::default(parameter), |this| match parameter.kind {
                    TypeParamKind::TypeVarTuple { .. } => this.type_expression(default.span, default),
                    _ => this.expression(default),
                })?;
                self.at(span).intrinsic2(Intrinsic2::SetTypeParamDefault);
                has_seen_default = true;
            } else if has_seen_default {
                let message = format!("non-default type parameter '{name}' follows default type parameter");
                return Err(SyntaxError::new(message, span));
            }
            self.at(span).copy(1).store(name);
        }
        self.at(parameters[0].span).arg(BuildTuple, parameters.len());
        Ok(())
    }

    /// Pushes a function that evaluates a bound, a default or an alias. Its format defaults to `Format.VALUE`.
    fn evaluator(
        &mut self,
        span: Span,
        name: &str,
        key: Key,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.at(span).constant(Constant::Tuple(vec![1.into()]));
        let code = self.lazy_value(span, name, self.scope(key)?, body)?;
        self.at(span).function(code, &[FunctionAttribute::Defaults]);
        Ok(())
    }

    pub(super) fn type_alias(
        &mut self,
        statement: &'a Stmt,
        target: &'a Expr,
        parameters: &'a [TypeParam],
        value: &'a Expr,
    ) -> Result<()> {
        let ExprKind::Name { id: name, .. } = &target.kind else {
            return Err(malformed("TypeAlias with non-Name name"));
        };
        let span = statement.span;
        let make_alias = |this: &mut Self| {
            this.at(span).constant(&**name);
            if parameters.is_empty() {
                this.at(span).none();
            } else {
                this.type_parameters(parameters)?;
            }
            this.evaluator(span, name, Key::statement(statement), |this| this.expression(value))?;
            this.at(span).arg(BuildTuple, 3).intrinsic1(Intrinsic1::TypeAlias);
            Ok(())
        };
        if parameters.is_empty() {
            make_alias(self)?;
        } else {
            let code = self.generic(statement, name, span.line, Signature::default(), make_alias)?;
            self.at(span).function(code, &[]).op(PushNull).arg(Call, 0);
        }
        self.at(span).store(name);
        Ok(())
    }
}
