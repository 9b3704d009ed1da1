//! `while`, `for` and `async for`.

use keelback_bytecode::{Opcode::*, ResumePoint};
use keelback_syntax::Span;
use keelback_syntax::ast::{Expr, Stmt};

use super::Generator;
use super::unit::Emitter;
use super::unwind::Enclosure;
use crate::Result;
use crate::instruction::{Label, NOWHERE};

impl Emitter<'_, '_> {
    /// Where `FOR_ITER` goes when its iterator is exhausted.
    pub fn end_for(self, exhausted: Label) -> Self {
        self.place(exhausted).at(NOWHERE).op(EndFor).op(PopIter)
    }

    /// Awaits an asynchronous iterator's next item. `END_ASYNC_FOR`, at `exhausted`, must name `send`.
    pub fn next_async(self, send: Label, exhausted: Label) -> Self {
        self.jump(SetupFinally, exhausted)
            .op(GetAnext)
            .none()
            .place(send)
            .delegate(ResumePoint::AfterAwait)
            .op(PopBlock)
    }
}

impl<'a> Generator<'a> {
    pub(super) fn while_loop(
        &mut self,
        span: Span,
        test: &'a Expr,
        body: &'a [Stmt],
        orelse: &'a [Stmt],
    ) -> Result<()> {
        let [start, otherwise, end] = self.labels();
        self.place(start);
        self.within(span, Enclosure::Loop { start, end, has_iterator: false }, |this| {
            this.jump_if(test, false, otherwise)?;
            this.statements(body)
        })?;
        self.implicit().jump(Jump, start).place(otherwise);
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }

    pub(super) fn for_loop(
        &mut self,
        span: Span,
        target: &'a Expr,
        iterable: &'a Expr,
        body: &'a [Stmt],
        orelse: &'a [Stmt],
    ) -> Result<()> {
        let [start, exhausted, end] = self.labels();
        self.within(span, Enclosure::Loop { start, end, has_iterator: true }, |this| {
            this.expression(iterable)?;
            this.at(iterable.span).op(GetIter).place(start).jump(ForIter, exhausted).at(target.span).op(Nop);
            this.expression(target)?;
            this.statements(body)
        })?;
        self.implicit().jump(Jump, start).end_for(exhausted);
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }

    pub(super) fn async_for_loop(
        &mut self,
        span: Span,
        target: &'a Expr,
        iterable: &'a Expr,
        body: &'a [Stmt],
        orelse: &'a [Stmt],
    ) -> Result<()> {
        let [start, send, exhausted, end] = self.labels();
        self.expression(iterable)?;
        self.at(iterable.span).op(GetAiter).place(start).at(span).next_async(send, exhausted).op(NotTaken);
        self.within(span, Enclosure::Loop { start, end, has_iterator: true }, |this| {
            this.expression(target)?;
            this.statements(body)
        })?;
        self.implicit().jump(Jump, start).place(exhausted).at(iterable.span).jump(EndAsyncFor, send);
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }
}
