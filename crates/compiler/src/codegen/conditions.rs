//! Tests and branches: `if`, `and`, `or` and comparisons.

use keelback_bytecode::{CompareOp, Opcode::*};
use keelback_syntax::ast::{BoolOp, CmpOp, Expr, ExprKind, Stmt, UnaryOp};
use keelback_syntax::{Span, check_stack};

use super::unit::Emitter;
use super::{Generator, malformed};
use crate::Result;
use crate::instruction::{Label, NOWHERE};

impl Emitter<'_, '_> {
    pub fn comparison(self, op: CmpOp) -> Self {
        match op {
            CmpOp::Eq => self.compare(CompareOp::Eq),
            CmpOp::NotEq => self.compare(CompareOp::Ne),
            CmpOp::Lt => self.compare(CompareOp::Lt),
            CmpOp::LtE => self.compare(CompareOp::Le),
            CmpOp::Gt => self.compare(CompareOp::Gt),
            CmpOp::GtE => self.compare(CompareOp::Ge),
            CmpOp::Is | CmpOp::IsNot => self.with(IsOp, op == CmpOp::IsNot),
            CmpOp::In | CmpOp::NotIn => self.with(ContainsOp, op == CmpOp::NotIn),
        }
    }

    /// Pops a value, and jumps if its truth is `truth`.
    pub fn branch(self, truth: bool, target: Label) -> Self {
        self.op(ToBool).jump(if truth { PopJumpIfTrue } else { PopJumpIfFalse }, target)
    }
}

fn split_operands(values: &[Expr]) -> Result<(&Expr, &[Expr])> {
    values.split_last().ok_or_else(|| malformed("BoolOp with no values"))
}

impl<'a> Generator<'a> {
    pub(super) fn if_statement(&mut self, test: &'a Expr, body: &'a [Stmt], orelse: &'a [Stmt]) -> Result<()> {
        let [otherwise, end] = self.labels();
        self.jump_if(test, false, otherwise)?;
        self.statements(body)?;
        if !orelse.is_empty() {
            self.implicit().jump(JumpNoInterrupt, end);
        }
        self.place(otherwise);
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }

    /// `body if test else orelse`, with each of the two compiled by `arm`.
    pub(super) fn choose(
        &mut self,
        [test, body, orelse]: [&'a Expr; 3],
        arm: impl Fn(&mut Self, &'a Expr) -> Result<()>,
    ) -> Result<()> {
        let [otherwise, end] = self.labels();
        self.jump_if(test, false, otherwise)?;
        arm(self, body)?;
        self.implicit().jump(JumpNoInterrupt, end).place(otherwise);
        arm(self, orelse)?;
        self.place(end);
        Ok(())
    }

    /// Jumps if the truth of `test` is `truth`, without making a value where the branches alone can decide.
    pub(super) fn jump_if(&mut self, test: &'a Expr, truth: bool, target: Label) -> Result<()> {
        check_stack()?;
        let span = test.span;
        match &test.kind {
            ExprKind::UnaryOp { op: UnaryOp::Not, operand } => self.jump_if(operand, !truth, target)?,
            ExprKind::IfExp { test, body, orelse } => {
                self.choose([test, body, orelse], |this, arm| this.jump_if(arm, truth, target))?;
            }
            ExprKind::BoolOp { op, values } => {
                let (last, others) = split_operands(values)?;
                let deciding_truth = *op == BoolOp::Or;
                let [end] = self.labels();
                for value in others {
                    self.jump_if(value, deciding_truth, if deciding_truth == truth { target } else { end })?;
                }
                self.jump_if(last, truth, target)?;
                self.place(end);
            }
            ExprKind::Compare { left, ops, comparators } if ops.len() > 1 => {
                let [failed, end] = self.labels();
                self.chain(span, left, ops, comparators, |link| _ = link.branch(false, failed))?;
                self.at(span).branch(truth, target).at(NOWHERE).jump(JumpNoInterrupt, end);
                self.at(span).place(failed).pop();
                if !truth {
                    self.implicit().jump(JumpNoInterrupt, target);
                }
                self.place(end);
            }
            _ => {
                self.expression(test)?;
                self.at(span).branch(truth, target);
            }
        }
        Ok(())
    }

    pub(super) fn short_circuit(&mut self, span: Span, op: BoolOp, values: &'a [Expr]) -> Result<()> {
        let (last, others) = split_operands(values)?;
        let [end] = self.labels();
        for value in others {
            self.expression(value)?;
            self.at(span).jump(if op == BoolOp::And { JumpIfFalse } else { JumpIfTrue }, end).pop();
        }
        self.expression(last)?;
        self.place(end);
        Ok(())
    }

    pub(super) fn comparison(&mut self, span: Span, left: &'a Expr, ops: &[CmpOp], rights: &'a [Expr]) -> Result<()> {
        let [failed, end] = self.labels();
        self.chain(span, left, ops, rights, |link| _ = link.copy(1).branch(false, failed).pop())?;
        if ops.len() > 1 {
            self.implicit().jump(JumpNoInterrupt, end).place(failed).at(span).swap(2).pop().place(end);
        }
        Ok(())
    }

    /// Makes each comparison in turn. `link` tests all but the last result, which lies above the next left operand.
    fn chain(
        &mut self,
        span: Span,
        left: &'a Expr,
        ops: &[CmpOp],
        rights: &'a [Expr],
        link: impl Fn(Emitter),
    ) -> Result<()> {
        self.lint_identity(span, left, ops, rights);
        self.expression(left)?;
        for (index, (&op, right)) in ops.iter().zip(rights).enumerate() {
            self.expression(right)?;
            if index + 1 < ops.len() {
                link(self.at(span).swap(2).copy(2).comparison(op));
            } else {
                self.at(span).comparison(op);
            }
        }
        Ok(())
    }
}
