//! Expressions.

use ruff_python_ast as ruff;
use ruff_text_size::Ranged;

use super::{Converter, Result, too_complex};
use crate::ast::{BoolOp, CmpOp, Comprehension, Constant, Expr, ExprContext, ExprKind, Keyword, Operator, UnaryOp};
use crate::parser::{diagnose, extents::Extents};
use crate::tokenizer::TokenKind;
use crate::{Span, SyntaxError, literals, stack, validate};

/// Defines a function between two enums whose variants have the same names.
macro_rules! same_variants {
    ($visibility:vis fn $function:ident($ty:ident): $($variant:ident)*) => {
        $visibility fn $function(value: ruff::$ty) -> $ty {
            match value { $(ruff::$ty::$variant => $ty::$variant,)* }
        }
    };
}

same_variants!(pub fn operator(Operator): Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv);
same_variants!(fn boolean_operator(BoolOp): And Or);
same_variants!(fn unary_operator(UnaryOp): Invert Not UAdd USub);
same_variants!(fn comparison(CmpOp): Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn);

fn context(ctx: ruff::ExprContext) -> ExprContext {
    match ctx {
        ruff::ExprContext::Store => ExprContext::Store,
        ruff::ExprContext::Del => ExprContext::Del,
        ruff::ExprContext::Load | ruff::ExprContext::Invalid => ExprContext::Load,
    }
}

impl Converter<'_> {
    pub(super) fn boxed(&mut self, node: &ruff::Expr) -> Result<Box<Expr>> {
        self.expression(node).map(Box::new)
    }

    pub(super) fn optional(&mut self, node: &Option<Box<ruff::Expr>>) -> Result<Option<Box<Expr>>> {
        node.as_deref().map(|node| self.boxed(node)).transpose()
    }

    pub(super) fn expressions(&mut self, nodes: &[ruff::Expr]) -> Result<Vec<Expr>> {
        self.each(nodes, Self::expression)
    }

    pub fn expression(&mut self, node: &ruff::Expr) -> Result<Expr> {
        use ruff::Expr as In;
        if stack::is_low() {
            // CPython parses what nests to the left with a loop, and only fails later.
            let nests_left = matches!(node, In::Attribute(_) | In::Call(_) | In::Subscript(_))
                || matches!(node, In::BinOp(node) if !node.op.is_pow());
            return Err(if nests_left { SyntaxError::too_deep() } else { too_complex() });
        }
        let kind = match node {
            In::Name(node) => self.name(node),
            In::Attribute(node) => self.attribute(node),
            In::Call(node) => self.call(node),
            In::BinOp(node) => self.binary(node),
            In::Subscript(node) => self.subscript(node),
            In::StringLiteral(_) | In::BytesLiteral(_) | In::FString(_) | In::TString(_) => self.strings(node),
            In::NumberLiteral(_) | In::BooleanLiteral(_) | In::NoneLiteral(_) | In::EllipsisLiteral(_) => {
                self.constant(node).map(|value| ExprKind::Constant { value, kind: None })
            }
            _ if is_display(node) => self.display(node),
            _ => self.operation(node),
        };
        Ok(Expr { kind: kind?, span: self.span(node) })
    }

    fn constant(&self, node: &ruff::Expr) -> Result<Constant> {
        match node {
            ruff::Expr::BooleanLiteral(node) => Ok(Constant::Bool(node.value)),
            ruff::Expr::NoneLiteral(_) => Ok(Constant::None),
            ruff::Expr::EllipsisLiteral(_) => Ok(Constant::Ellipsis),
            _ => literals::number(&self.source.text()[node.range()], self.source.options.max_int_digits).map_err(
                // A row of thousands of carets would help nobody.
                |message| self.source.error(message, Span { column: -1, end_column: -1, ..self.span(node) }),
            ),
        }
    }

    /// Normalising can turn a name into `None`, `True` or `False`.
    fn name(&self, node: &ruff::ExprName) -> Result<ExprKind> {
        let id = self.identifier(node);
        validate::name(&id).map(|()| ExprKind::Name { id, ctx: context(node.ctx) })
    }

    fn attribute(&mut self, node: &ruff::ExprAttribute) -> Result<ExprKind> {
        let value = self.boxed(&node.value)?;
        Ok(ExprKind::Attribute { value, attr: self.identifier(&node.attr), ctx: context(node.ctx) })
    }

    fn subscript(&mut self, node: &ruff::ExprSubscript) -> Result<ExprKind> {
        let value = self.boxed(&node.value)?;
        Ok(ExprKind::Subscript { value, slice: self.boxed(&node.slice)?, ctx: context(node.ctx) })
    }

    fn binary(&mut self, node: &ruff::ExprBinOp) -> Result<ExprKind> {
        Ok(ExprKind::BinOp { left: self.boxed(&node.left)?, op: operator(node.op), right: self.boxed(&node.right)? })
    }

    fn call(&mut self, node: &ruff::ExprCall) -> Result<ExprKind> {
        let func = self.boxed(&node.func)?;
        let (mut args, keywords) = self.arguments(&node.arguments)?;
        if let [ruff::Expr::Generator(ruff::ExprGenerator { parenthesized: false, .. })] = &*node.arguments.args {
            args[0].span = self.span(&node.arguments);
        }
        Ok(ExprKind::Call { func, args, keywords })
    }

    pub(super) fn arguments(&mut self, node: &ruff::Arguments) -> Result<(Vec<Expr>, Vec<Keyword>)> {
        let keyword = |this: &mut Self, node: &ruff::Keyword| {
            if let Some(name) = node.arg.as_ref().filter(|name| name.start() != node.start()) {
                return this.invalid_after(name);
            }
            let arg = node.arg.as_ref().map(|name| this.identifier(name));
            Ok(Keyword { arg, value: this.expression(&node.value)?, span: this.span(node) })
        };
        Ok((self.expressions(&node.args)?, self.each(&node.keywords, keyword)?))
    }

    fn loops(&mut self, clauses: &[ruff::Comprehension]) -> Result<Vec<Comprehension>> {
        self.each(clauses, |this, clause| {
            let (target, iter) = (this.expression(&clause.target)?, this.expression(&clause.iter)?);
            Ok(Comprehension { target, iter, ifs: this.expressions(&clause.ifs)?, is_async: clause.is_async })
        })
    }

    /// What follows `**` in a dictionary binds as tightly as `|`, which Ruff does not always insist on.
    fn check_unpacked(&self, value: &ruff::Expr) -> Result<()> {
        let tokens = Extents { tokens: &self.source.tokens, flaw: None };
        let start = self.source.index_at(value.start());
        match tokens.arithmetic(start).unwrap_or(start) {
            end if tokens.kind(start - 1) == TokenKind::DoubleStar
                && tokens.token(end).start < value.end().to_u32() =>
            {
                Err(diagnose::at_token(self.source, end))
            }
            _ => Ok(()),
        }
    }

    fn display(&mut self, node: &ruff::Expr) -> Result<ExprKind> {
        use ruff::Expr as In;
        Ok(match node {
            In::Tuple(node) => ExprKind::Tuple { elts: self.expressions(&node.elts)?, ctx: context(node.ctx) },
            In::List(node) => ExprKind::List { elts: self.expressions(&node.elts)?, ctx: context(node.ctx) },
            In::Set(node) => ExprKind::Set { elts: self.expressions(&node.elts)? },
            In::Dict(node) => {
                let item = |this: &mut Self, item: &ruff::DictItem| {
                    if item.key.is_none() {
                        this.check_unpacked(&item.value)?;
                    }
                    Ok((item.key.as_ref().map(|key| this.expression(key)).transpose()?, this.expression(&item.value)?))
                };
                let (keys, values) = self.each(&node.items, item)?.into_iter().unzip();
                ExprKind::Dict { keys, values }
            }
            In::ListComp(node) => {
                ExprKind::ListComp { elt: self.boxed(&node.elt)?, generators: self.loops(&node.generators)? }
            }
            In::SetComp(node) => {
                ExprKind::SetComp { elt: self.boxed(&node.elt)?, generators: self.loops(&node.generators)? }
            }
            In::Generator(node) => {
                ExprKind::GeneratorExp { elt: self.boxed(&node.elt)?, generators: self.loops(&node.generators)? }
            }
            In::DictComp(ruff::ExprDictComp { key: Some(key), value, generators, .. }) => ExprKind::DictComp {
                key: self.boxed(key)?,
                value: self.boxed(value)?,
                generators: self.loops(generators)?,
            },
            _ => return self.invalid(node),
        })
    }

    fn operation(&mut self, node: &ruff::Expr) -> Result<ExprKind> {
        use ruff::Expr as In;
        Ok(match node {
            In::BoolOp(node) => {
                ExprKind::BoolOp { op: boolean_operator(node.op), values: self.expressions(&node.values)? }
            }
            In::UnaryOp(node) => ExprKind::UnaryOp { op: unary_operator(node.op), operand: self.boxed(&node.operand)? },
            In::Named(node) if node.target.start() != node.start() => return self.invalid_after(&*node.target),
            In::Named(node) => {
                ExprKind::NamedExpr { target: self.boxed(&node.target)?, value: self.boxed(&node.value)? }
            }
            In::Compare(node) => ExprKind::Compare {
                left: self.boxed(&node.left)?,
                ops: node.ops.iter().copied().map(comparison).collect(),
                comparators: self.expressions(&node.comparators)?,
            },
            In::If(node) => ExprKind::IfExp {
                body: self.boxed(&node.body)?,
                test: self.boxed(&node.test)?,
                orelse: self.boxed(&node.orelse)?,
            },
            In::Lambda(node) => ExprKind::Lambda {
                args: self.parameters(node.parameters.as_deref().unwrap_or(&Default::default()), false)?,
                body: self.boxed(&node.body)?,
            },
            In::Await(node) => ExprKind::Await { value: self.boxed(&node.value)? },
            In::Yield(node) => ExprKind::Yield { value: self.optional(&node.value)? },
            In::YieldFrom(node) => ExprKind::YieldFrom { value: self.boxed(&node.value)? },
            In::Starred(node) => ExprKind::Starred { value: self.boxed(&node.value)?, ctx: context(node.ctx) },
            In::Slice(node) => ExprKind::Slice {
                lower: self.optional(&node.lower)?,
                upper: self.optional(&node.upper)?,
                step: self.optional(&node.step)?,
            },
            _ => return self.invalid(node),
        })
    }
}

fn is_display(node: &ruff::Expr) -> bool {
    use ruff::Expr::*;
    matches!(node, Tuple(_) | List(_) | Set(_) | Dict(_) | ListComp(_) | SetComp(_) | DictComp(_) | Generator(_))
}
