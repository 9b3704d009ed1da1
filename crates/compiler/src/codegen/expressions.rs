//! The dispatch over expressions, and operators, attributes and subscripts.

use keelback_bytecode::{BinaryOp, Constant, Intrinsic1, Opcode::*};
use keelback_syntax::ast::{Expr, ExprContext, ExprKind, Identifier, Operator, UnaryOp};
use keelback_syntax::{Span, SyntaxError, check_stack};

use super::Generator;
use super::comprehensions::Element;
use super::displays::Display;
use super::generators::Awaited;
use crate::Result;

pub fn binary_op(op: Operator) -> BinaryOp {
    match op {
        Operator::Add => BinaryOp::Add,
        Operator::Sub => BinaryOp::Subtract,
        Operator::Mult => BinaryOp::Multiply,
        Operator::MatMult => BinaryOp::MatrixMultiply,
        Operator::Div => BinaryOp::TrueDivide,
        Operator::Mod => BinaryOp::Remainder,
        Operator::Pow => BinaryOp::Power,
        Operator::LShift => BinaryOp::Lshift,
        Operator::RShift => BinaryOp::Rshift,
        Operator::BitOr => BinaryOp::Or,
        Operator::BitXor => BinaryOp::Xor,
        Operator::BitAnd => BinaryOp::And,
        Operator::FloorDiv => BinaryOp::FloorDivide,
    }
}

/// Makes `span` start at the attribute's name if that is on a later line, so that a traceback through a long chain of
/// method calls shows the one that failed.
pub fn attribute_span(mut span: Span, attribute: Span, name: &str) -> Span {
    if span.line == attribute.end_line {
        return span;
    }
    span.line = attribute.end_line;
    span.column = attribute.end_column.saturating_sub_unsigned(name.chars().count() as u32);
    // A tree that a program made can have any positions.
    if span.column < 0 {
        (span.column, span.end_column) = (-1, -1);
    }
    if span.end_line <= span.line {
        (span.end_line, span.end_column) = (span.line, span.end_column.max(span.column));
    }
    span
}

pub fn as_constant(expr: &Expr) -> Option<&Constant> {
    if let ExprKind::Constant { value, .. } = &expr.kind { Some(value) } else { None }
}

type SliceParts<'a> = [Option<&'a Expr>; 3];

fn slice_parts(expr: &Expr) -> Option<SliceParts<'_>> {
    let ExprKind::Slice { lower, upper, step } = &expr.kind else { return None };
    Some([lower, upper, step].map(Option::as_deref))
}

fn constant_slice(parts: SliceParts) -> Option<Constant> {
    let [start, stop, step] = parts.map(|part| part.map_or(Some(&Constant::None), as_constant));
    Some(Constant::Slice(Box::new([start?, stop?, step?].map(Constant::clone))))
}

impl<'a> Generator<'a> {
    pub(super) fn expressions(&mut self, expressions: &'a [Expr]) -> Result<()> {
        expressions.iter().try_for_each(|expr| self.expression(expr))
    }

    pub(super) fn expression_or_none(&mut self, expr: Option<&'a Expr>, span: Span) -> Result<()> {
        match expr {
            Some(expr) => self.expression(expr)?,
            None => _ = self.at(span).none(),
        }
        Ok(())
    }

    /// Pushes the value of `expr`. If it is a target, stores the top of the stack in it, or deletes it.
    pub(super) fn expression(&mut self, expr: &'a Expr) -> Result<()> {
        check_stack()?;
        let span = expr.span;
        match &expr.kind {
            ExprKind::Name { id, ctx } => _ = self.at(span).variable(id, *ctx),
            ExprKind::Constant { value, .. } => _ = self.at(span).literal(value),
            ExprKind::Attribute { value, attr, ctx } => self.attribute(span, value, attr, *ctx)?,
            ExprKind::Subscript { value, slice, ctx } => self.subscript(span, value, slice, *ctx)?,
            ExprKind::Slice { lower, upper, step } => self.slice(span, [lower, upper, step].map(Option::as_deref))?,
            ExprKind::Call { func, args, keywords } => self.call(span, func, args, keywords)?,
            ExprKind::BinOp { left, op, right } => {
                self.expression(left)?;
                self.expression(right)?;
                self.at(span).binary(binary_op(*op));
            }
            ExprKind::UnaryOp { op, operand } => self.unary(span, *op, operand)?,
            ExprKind::BoolOp { op, values } => self.short_circuit(span, *op, values)?,
            ExprKind::Compare { left, ops, comparators } => self.comparison(span, left, ops, comparators)?,
            ExprKind::IfExp { test, body, orelse } => self.choose([test, body, orelse], Self::expression)?,
            ExprKind::NamedExpr { target, value } => {
                self.expression(value)?;
                self.at(span).copy(1);
                self.expression(target)?;
            }
            ExprKind::Lambda { args, body } => self.lambda(expr, args, body)?,
            ExprKind::List { elts, ctx: ExprContext::Load } => self.display(span, Display::List, 0, elts, None)?,
            ExprKind::Tuple { elts, ctx: ExprContext::Load } => self.display(span, Display::Tuple, 0, elts, None)?,
            ExprKind::List { elts, ctx } | ExprKind::Tuple { elts, ctx } => {
                if *ctx == ExprContext::Store {
                    self.unpack(span, elts)?
                } else {
                    self.expressions(elts)?
                }
            }
            ExprKind::Set { elts } => self.display(span, Display::Set, 0, elts, None)?,
            ExprKind::Dict { keys, values } => self.dict(span, keys, values)?,
            ExprKind::ListComp { elt, generators } => self.comprehension(expr, Element::List(elt), generators)?,
            ExprKind::SetComp { elt, generators } => self.comprehension(expr, Element::Set(elt), generators)?,
            ExprKind::DictComp { key, value, generators } => {
                self.comprehension(expr, Element::Dict(key, value), generators)?;
            }
            ExprKind::GeneratorExp { elt, generators } => self.comprehension(expr, Element::Yield(elt), generators)?,
            ExprKind::Yield { value } => self.yield_expression(span, value.as_deref())?,
            ExprKind::YieldFrom { value } => self.yield_from(span, value)?,
            ExprKind::Await { value } => {
                self.expression(value)?;
                self.at(span).await_value(Awaited::Expression);
            }
            ExprKind::JoinedStr { values } => self.joined_string(span, values)?,
            ExprKind::TemplateStr { values } => self.template(span, values)?,
            ExprKind::FormattedValue { value, conversion, format_spec } => {
                self.formatted_value(span, value, *conversion, format_spec.as_deref())?;
            }
            ExprKind::Interpolation { value, str, conversion, format_spec } => {
                self.interpolation(span, value, str, *conversion, format_spec.as_deref())?;
            }
            ExprKind::Starred { ctx: ExprContext::Store, .. } => {
                return Err(SyntaxError::new("starred assignment target must be in a list or tuple", span));
            }
            ExprKind::Starred { .. } => return Err(SyntaxError::new("can't use starred expression here", span)),
        }
        Ok(())
    }

    fn unary(&mut self, span: Span, op: UnaryOp, operand: &'a Expr) -> Result<()> {
        self.expression(operand)?;
        let emitter = self.at(span);
        match op {
            UnaryOp::Invert => emitter.op(UnaryInvert),
            UnaryOp::Not => emitter.op(ToBool).op(UnaryNot),
            UnaryOp::UAdd => emitter.intrinsic1(Intrinsic1::UnaryPositive),
            UnaryOp::USub => emitter.op(UnaryNegative),
        };
        Ok(())
    }

    fn attribute(&mut self, span: Span, owner: &'a Expr, name: &'a Identifier, context: ExprContext) -> Result<()> {
        let opcode = match context {
            ExprContext::Load => return self.load_attribute(span, owner, name, false),
            ExprContext::Store => {
                self.note_assigned_attribute(owner, name);
                StoreAttr
            }
            ExprContext::Del => DeleteAttr,
        };
        self.expression(owner)?;
        self.at(attribute_span(span, span, name)).name(opcode, name);
        Ok(())
    }

    fn subscript(&mut self, span: Span, container: &'a Expr, key: &'a Expr, context: ExprContext) -> Result<()> {
        if context == ExprContext::Load {
            self.lint_subscript(container, key);
        }
        self.expression(container)?;
        if context == ExprContext::Del {
            self.expression(key)?;
            self.at(span).op(DeleteSubscr);
            return Ok(());
        }
        match (self.bounds_or_key(key)?, context) {
            (true, ExprContext::Load) => self.at(span).op(BinarySlice),
            (true, _) => self.at(span).op(StoreSlice),
            (false, ExprContext::Load) => self.at(span).binary(BinaryOp::Subscr),
            (false, _) => self.at(span).op(StoreSubscr),
        };
        Ok(())
    }

    /// Pushes just the two bounds of a slice that has no step and is not constant, and tells whether `key` was one.
    pub(super) fn bounds_or_key(&mut self, key: &'a Expr) -> Result<bool> {
        match slice_parts(key) {
            Some(parts @ [start, stop, None]) if constant_slice(parts).is_none() => {
                self.expression_or_none(start, key.span)?;
                self.expression_or_none(stop, key.span).map(|()| true)
            }
            _ => self.expression(key).map(|()| false),
        }
    }

    fn slice(&mut self, span: Span, parts: SliceParts<'a>) -> Result<()> {
        if let Some(slice) = constant_slice(parts) {
            self.at(span).constant(slice);
            return Ok(());
        }
        let given = if parts[2].is_some() { &parts[..] } else { &parts[..2] };
        given.iter().try_for_each(|&part| self.expression_or_none(part, span))?;
        self.at(span).arg(BuildSlice, given.len());
        Ok(())
    }
}
