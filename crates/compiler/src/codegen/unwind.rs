//! `return`, `break` and `continue`, which must undo whatever the statements around them have set up.

use keelback_bytecode::Opcode::*;
use keelback_syntax::ast::{Expr, ExprKind, Identifier, Stmt};
use keelback_syntax::{Span, SyntaxError};

use super::Generator;
use crate::Result;
use crate::instruction::{Label, NOWHERE};

/// CPython's limit on how deeply enclosures nest.
const MAX_ENCLOSURES: usize = 21;

/// A stretch of code that has a handler installed, or values on the stack.
#[derive(Clone, Copy)]
pub enum Enclosure<'a> {
    Loop {
        start: Label,
        end: Label,
        has_iterator: bool,
    },
    /// The body of a `try` that has `except` clauses.
    Try,
    /// The body of a `try` that has this `finally` block.
    TryFinally(&'a [Stmt]),
    /// A `finally` block that runs for an exception.
    FinallyRaising,
    /// A `finally` block that runs with a return value on the stack.
    FinallyReturning,
    /// The body of an `except` clause, which may have bound a name.
    Handler(Option<&'a Identifier>),
    /// The clauses of an `except*`.
    GroupHandlers,
    With {
        span: Span,
        is_async: bool,
    },
    /// A stretch that needs no undoing, but counts towards the limit.
    Counted,
}

impl<'a> Generator<'a> {
    pub(super) fn within(
        &mut self,
        span: Span,
        enclosure: Enclosure<'a>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.unit.enclosures.len() >= MAX_ENCLOSURES {
            return Err(SyntaxError::new("too many statically nested blocks", span));
        }
        self.unit.enclosures.push(enclosure);
        body(self)?;
        self.unit.enclosures.pop();
        Ok(())
    }

    pub(super) fn return_statement(&mut self, statement: Span, value: Option<&'a Expr>) -> Result<()> {
        let scope = self.unit.scope;
        if !scope.is_function_like() {
            return Err(SyntaxError::new("'return' outside function", statement));
        }
        if value.is_some() && scope.coroutine && scope.generator {
            return Err(SyntaxError::new("'return' with value in async generator", statement));
        }
        // A constant is loaded after the unwinding, which then has no value to carry along.
        let mut span = statement;
        let constant = match value {
            None => Some(&keelback_bytecode::Constant::None),
            Some(Expr { kind: ExprKind::Constant { value, .. }, span: constant_span }) => {
                span = *constant_span;
                self.at(span).op(Nop);
                Some(value)
            }
            Some(value) => self.expression(value).map(|()| None)?,
        };
        if value.is_none_or(|value| value.span.line != statement.line) {
            span = statement;
            self.at(span).op(Nop);
        }
        self.unwind(0, &mut span, constant.is_none())?;
        if let Some(constant) = constant {
            self.at(span).literal(constant);
        }
        self.at(span).op(ReturnValue);
        Ok(())
    }

    pub(super) fn break_statement(&mut self, mut span: Span) -> Result<()> {
        let (depth, _, end) = self.unwind_to_loop(&mut span, "'break' outside loop")?;
        self.undo(self.unit.enclosures[depth], &mut span, false)?;
        self.at(span).jump(Jump, end);
        Ok(())
    }

    pub(super) fn continue_statement(&mut self, mut span: Span) -> Result<()> {
        let (_, start, _) = self.unwind_to_loop(&mut span, "'continue' not properly in loop")?;
        self.at(span).jump(Jump, start);
        Ok(())
    }

    /// Leaves everything inside the nearest loop. Returns that loop's index, start and end.
    fn unwind_to_loop(&mut self, span: &mut Span, complaint: &str) -> Result<(usize, Label, Label)> {
        let statement = *span;
        let nearest = self.unit.enclosures.iter().enumerate().rev().find_map(|(depth, enclosure)| match *enclosure {
            Enclosure::Loop { start, end, .. } => Some((depth, start, end)),
            _ => None,
        });
        self.at(statement).op(Nop);
        self.unwind(nearest.map_or(0, |(depth, ..)| depth + 1), span, false)?;
        nearest.ok_or_else(|| SyntaxError::new(complaint, statement))
    }

    /// Emits the code that leaves all but the outermost `kept` enclosures.
    fn unwind(&mut self, kept: usize, span: &mut Span, has_value: bool) -> Result<()> {
        let enclosures = self.unit.enclosures[kept..].to_vec();
        for &enclosure in enclosures.iter().rev() {
            // A `finally` block is compiled here again, and is itself outside its `try`.
            self.unit.enclosures.pop();
            self.undo(enclosure, span, has_value)?;
        }
        self.unit.enclosures.extend(enclosures);
        Ok(())
    }

    /// Leaves one enclosure, keeping the value on top of the stack if `has_value`.
    ///
    /// Once code from other lines has run, `span` is cleared so that a debugger does not see the statement again.
    fn undo(&mut self, enclosure: Enclosure<'a>, span: &mut Span, has_value: bool) -> Result<()> {
        // Burying the value brings up what lay below it.
        let raise = |count: usize| if has_value { count + 1 } else { 0 };
        match enclosure {
            Enclosure::Counted | Enclosure::Loop { has_iterator: false, .. } => {}
            Enclosure::Loop { .. } | Enclosure::FinallyReturning => _ = self.at(*span).bury(raise(1)).pop(),
            Enclosure::Try => _ = self.at(*span).op(PopBlock),
            Enclosure::TryFinally(block) => {
                self.at(*span).op(PopBlock);
                if has_value {
                    self.within(*span, Enclosure::FinallyReturning, |this| this.statements(block))?;
                } else {
                    self.statements(block)?;
                }
                *span = NOWHERE;
            }
            Enclosure::FinallyRaising => {
                self.at(*span).bury(raise(1)).pop().bury(raise(1)).op(PopBlock).op(PopExcept);
            }
            Enclosure::Handler(name) => {
                if name.is_some() {
                    self.at(*span).op(PopBlock);
                }
                self.at(*span).bury(raise(1)).op(PopBlock).op(PopExcept).unbind(name);
            }
            Enclosure::With { span: manager, is_async } => {
                self.at(manager).op(PopBlock).bury(raise(2)).exit_normally(is_async);
                *span = NOWHERE;
            }
            Enclosure::GroupHandlers => {
                return Err(SyntaxError::new(
                    "'break', 'continue' and 'return' cannot appear in an except* block",
                    *span,
                ));
            }
        }
        Ok(())
    }
}
