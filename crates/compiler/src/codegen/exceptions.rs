//! `try` and `with`.
//!
//! A handler starts with the exception on the stack. `PUSH_EXC_INFO` makes it the one being handled and saves the
//! previous one below it, which every way out of the handler must restore.

use keelback_bytecode::{Intrinsic2, Opcode::*, SpecialMethod};
use keelback_syntax::ast::{ExceptHandler, ExprContext, Identifier, Stmt, WithItem};
use keelback_syntax::{Span, SyntaxError};

use super::Generator;
use super::generators::Awaited;
use super::unit::Emitter;
use super::unwind::Enclosure;
use crate::Result;
use crate::instruction::{Label, NOWHERE};

pub struct Try<'a> {
    pub span: Span,
    pub body: &'a [Stmt],
    pub handlers: &'a [ExceptHandler],
    pub orelse: &'a [Stmt],
    pub finalbody: &'a [Stmt],
    pub is_star: bool,
}

impl Emitter<'_, '_> {
    /// Starts handling the exception on the stack. If that raises in turn, `failed` runs.
    fn begin_handling(self, handler: Label, failed: Label) -> Self {
        self.place(handler).jump(SetupCleanup, failed).op(PushExcInfo)
    }

    /// Restores the exception that was being handled before, and lets the new one go on.
    fn handling_failed(self, failed: Label) -> Self {
        self.place(failed).copy(3).op(PopExcept).arg(Reraise, 1)
    }

    fn bind_or_pop(self, name: Option<&Identifier>) -> Self {
        match name {
            Some(name) => self.store(name),
            None => self.pop(),
        }
    }

    /// Deletes the name that an `except` clause bound, even if its body already has.
    pub fn unbind(self, name: Option<&Identifier>) -> Self {
        match name {
            Some(name) => self.none().store(name).variable(name, ExprContext::Del),
            None => self,
        }
    }

    fn await_if(self, is_async: bool, awaited: Awaited) -> Self {
        if is_async { self.await_value(awaited) } else { self }
    }

    /// Calls the `__exit__` on the stack with no exception.
    pub fn exit_normally(self, is_async: bool) -> Self {
        self.none().none().none().arg(Call, 3).await_if(is_async, Awaited::Exit).pop()
    }
}

impl<'a> Generator<'a> {
    pub(super) fn try_statement(&mut self, statement: &Try<'a>) -> Result<()> {
        let &Try { span, finalbody, .. } = statement;
        if finalbody.is_empty() {
            return self.try_without_finally(statement);
        }
        let [handler, failed, end] = self.labels();
        self.at(span).jump(SetupFinally, handler);
        self.within(span, Enclosure::TryFinally(finalbody), |this| this.try_without_finally(statement))?;
        self.implicit().op(PopBlock);
        self.statements(finalbody)?;
        self.implicit().jump(JumpNoInterrupt, end).begin_handling(handler, failed);
        // The first copy of the block has already given its warnings.
        let warning_count = self.warnings.len();
        self.within(NOWHERE, Enclosure::FinallyRaising, |this| this.statements(finalbody))?;
        self.warnings.truncate(warning_count);
        self.implicit().arg(Reraise, 0).handling_failed(failed).place(end);
        Ok(())
    }

    fn try_without_finally(&mut self, statement: &Try<'a>) -> Result<()> {
        let &Try { span, body, handlers, is_star, .. } = statement;
        if handlers.is_empty() {
            return self.statements(body);
        }
        let [handler] = self.labels();
        self.at(span).jump(SetupFinally, handler);
        self.within(span, Enclosure::Try, |this| this.statements(body))?;
        self.implicit().op(PopBlock);
        if is_star { self.group_handlers(statement, handler) } else { self.handlers(statement, handler) }
    }

    fn handlers(&mut self, &Try { span, handlers, orelse, .. }: &Try<'a>, start: Label) -> Result<()> {
        let [failed, end] = self.labels();
        self.statements(orelse)?;
        self.implicit().jump(JumpNoInterrupt, end).begin_handling(start, failed);
        self.within(span, Enclosure::Counted, |this| {
            for (index, clause) in handlers.iter().enumerate() {
                if clause.r#type.is_none() && index + 1 < handlers.len() {
                    return Err(SyntaxError::new("default 'except:' must be last", clause.span));
                }
                this.except_clause(clause, end)?;
            }
            Ok(())
        })?;
        self.implicit().arg(Reraise, 0).handling_failed(failed).place(end);
        Ok(())
    }

    /// Goes to `end` once the clause has handled the exception on the stack, or falls through if it does not match.
    fn except_clause(&mut self, clause: &'a ExceptHandler, end: Label) -> Result<()> {
        let (span, name) = (clause.span, clause.name.as_ref());
        let [no_match, raised] = self.labels();
        if let Some(class) = &clause.r#type {
            self.expression(class)?;
            self.at(span).op(CheckExcMatch).jump(PopJumpIfFalse, no_match);
        }
        self.at(span).bind_or_pop(name);
        if name.is_some() {
            self.at(span).jump(SetupCleanup, raised);
        }
        self.within(span, Enclosure::Handler(name), |this| this.statements(&clause.body))?;
        if name.is_some() {
            self.implicit().op(PopBlock);
        }
        self.implicit().op(PopBlock).op(PopExcept).unbind(name).jump(JumpNoInterrupt, end);
        if name.is_some() {
            self.implicit().place(raised).unbind(name).arg(Reraise, 1);
        }
        self.place(no_match);
        Ok(())
    }

    /// Each clause of an `except*` splits its part off the group. They share three values on the stack: the original
    /// exception, a list of what they raise, and the part that is still unhandled.
    fn group_handlers(&mut self, &Try { span, handlers, orelse, .. }: &Try<'a>, start: Label) -> Result<()> {
        let [no_exception, combine, reraise, failed, end] = self.labels();
        self.implicit().jump(JumpNoInterrupt, no_exception).begin_handling(start, failed);
        self.at(handlers[0].span).arg(BuildList, 0).copy(2);
        self.within(span, Enclosure::GroupHandlers, |this| {
            handlers.iter().try_for_each(|clause| this.group_clause(clause))
        })?;
        self.implicit().arg(ListAppend, 1).jump(JumpNoInterrupt, combine).place(combine);
        self.implicit().intrinsic2(Intrinsic2::PrepReraiseStar).copy(1).jump(PopJumpIfNotNone, reraise);
        self.implicit().pop().op(PopBlock).op(PopExcept).jump(JumpNoInterrupt, end);
        self.implicit().place(reraise).op(PopBlock).swap(2).op(PopExcept).arg(Reraise, 0);
        self.implicit().handling_failed(failed).place(no_exception);
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }

    fn group_clause(&mut self, clause: &'a ExceptHandler) -> Result<()> {
        let (span, name) = (clause.span, clause.name.as_ref());
        let [no_match, raised, handled, end] = self.labels();
        if let Some(class) = &clause.r#type {
            self.expression(class)?;
            self.at(span).op(CheckEgMatch).copy(1).jump(PopJumpIfNone, no_match);
        }
        self.at(span).bind_or_pop(name).jump(SetupCleanup, raised);
        self.within(span, Enclosure::Handler(name), |this| this.statements(&clause.body))?;
        self.implicit().op(PopBlock).unbind(name).jump(JumpNoInterrupt, handled);
        self.implicit().place(raised).unbind(name).arg(ListAppend, 3).pop().jump(JumpNoInterrupt, end);
        self.implicit().place(handled).op(Nop).jump(JumpNoInterrupt, end);
        self.at(span).place(no_match).pop().place(end);
        Ok(())
    }

    pub(super) fn with(&mut self, items: &'a [WithItem], body: &'a [Stmt], is_async: bool) -> Result<()> {
        use SpecialMethod::{Aenter, Aexit, Enter, Exit};
        let Some((item, inner_items)) = items.split_first() else { return self.statements(body) };
        let span = item.context_expr.span;
        let (enter, exit) = if is_async { (Aenter, Aexit) } else { (Enter, Exit) };
        let [handler, suppressed, failed, end] = self.labels();

        self.expression(&item.context_expr)?;
        self.at(span).copy(1).with(LoadSpecial, exit).swap(2).swap(3).with(LoadSpecial, enter).arg(Call, 0);
        self.at(span).await_if(is_async, Awaited::Enter).jump(SetupWith, handler);
        self.within(span, Enclosure::With { span, is_async }, |this| {
            match &item.optional_vars {
                Some(target) => this.expression(target)?,
                None => _ = this.at(span).pop(),
            }
            this.with(inner_items, body, is_async)
        })?;
        self.at(if is_async { span } else { NOWHERE }).op(PopBlock).at(span).exit_normally(is_async).jump(Jump, end);

        self.at(span).begin_handling(handler, failed).op(WithExceptStart).await_if(is_async, Awaited::Exit);
        self.implicit().branch(true, suppressed).arg(Reraise, 2);
        self.implicit().place(suppressed).pop().op(PopBlock).op(PopExcept).pop().pop().pop().jump(JumpNoInterrupt, end);
        self.implicit().handling_failed(failed).place(end);
        Ok(())
    }
}
