//! `yield`, `yield from` and `await`.

use keelback_bytecode::{Intrinsic1, Opcode::*, ResumePoint};
use keelback_syntax::ast::Expr;
use keelback_syntax::{Span, SyntaxError};

use super::Generator;
use super::unit::{Emitter, UnitKind};
use crate::Result;
use crate::instruction::{Instruction, Item, NOWHERE};

/// Where an awaited value comes from. It picks the words of the error if the value cannot be awaited.
#[derive(Clone, Copy)]
pub enum Awaited {
    Expression,
    Enter,
    Exit,
}

impl Emitter<'_, '_> {
    pub fn yield_value(self) -> Self {
        let is_async = self.unit.scope.generator && self.unit.scope.coroutine;
        let emitter = if is_async { self.intrinsic1(Intrinsic1::AsyncGenWrap) } else { self };
        emitter.arg(YieldValue, 0).with(Resume, ResumePoint::AfterYield)
    }

    /// Sends the top value to the iterator below it, and goes on passing values both ways until that returns.
    pub fn delegate(self, resume: ResumePoint) -> Self {
        let [send, thrown, done] = std::array::from_fn(|_| self.unit.new_label());
        let span = self.span;
        // An exception that is thrown in can end the iterator too, which shows here as a `StopIteration`.
        let emitter = self.place(send).jump(Send, done).jump(SetupFinally, thrown).arg(YieldValue, 1);
        let emitter = emitter.at(NOWHERE).op(PopBlock).at(span).with(Resume, resume).jump(JumpNoInterrupt, send);
        emitter.place(thrown).op(CleanupThrow).place(done).op(EndSend)
    }

    pub fn await_value(self, awaited: Awaited) -> Self {
        self.arg(GetAwaitable, awaited as usize).none().delegate(ResumePoint::AfterAwait)
    }
}

impl<'a> Generator<'a> {
    pub(super) fn yield_expression(&mut self, span: Span, value: Option<&'a Expr>) -> Result<()> {
        if !self.unit.scope.is_function_like() {
            return Err(SyntaxError::new("'yield' outside function", span));
        }
        self.expression_or_none(value, span)?;
        self.at(span).yield_value();
        Ok(())
    }

    pub(super) fn yield_from(&mut self, span: Span, value: &'a Expr) -> Result<()> {
        if !self.unit.scope.is_function_like() {
            return Err(SyntaxError::new("'yield from' outside function", span));
        }
        if self.unit.kind == UnitKind::AsyncFunction {
            return Err(SyntaxError::new("'yield from' inside async function", span));
        }
        self.expression(value)?;
        self.at(span).op(GetYieldFromIter).none().delegate(ResumePoint::AfterYieldFrom);
        Ok(())
    }

    /// Ends a generator's code, and turns a `StopIteration` from anywhere in it into a `RuntimeError` (PEP 479).
    pub(super) fn guard_against_stop_iteration(&mut self) {
        let [handler] = self.labels();
        self.unit.items.insert(0, Item::Instruction(Instruction::new(SetupCleanup, handler.0, NOWHERE)));
        self.implicit()
            .none()
            .op(ReturnValue)
            .place(handler)
            .intrinsic1(Intrinsic1::StopIterationError)
            .arg(Reraise, 1);
    }
}
