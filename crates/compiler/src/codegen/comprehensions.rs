//! Comprehensions and generator expressions.
//!
//! Most comprehensions run inline in the code around them (PEP 709), with the outer values of their variables saved on
//! the stack. The rest, and generator expressions, are functions that take the first iterator as their argument.

use keelback_bytecode::Opcode::*;
use keelback_syntax::ast::{Comprehension, Expr, ExprKind, Identifier};
use keelback_syntax::{Span, check_stack};

use super::displays::starred;
use super::generators::Awaited;
use super::unit::{Emitter, Heading, UnitKind};
use super::unwind::Enclosure;
use super::{Generator, malformed};
use crate::Result;
use crate::instruction::NOWHERE;
use crate::scopes::{Flags, Key, Resolution, Scope, Symbol};
use crate::tables::Signature;

/// What the innermost loop does with which expressions.
#[derive(Clone, Copy)]
pub enum Element<'a> {
    List(&'a Expr),
    Set(&'a Expr),
    Dict(&'a Expr, &'a Expr),
    Yield(&'a Expr),
}

impl Element<'_> {
    fn code_name(self) -> &'static str {
        match self {
            Self::List(_) => "<listcomp>",
            Self::Set(_) => "<setcomp>",
            Self::Dict(..) => "<dictcomp>",
            Self::Yield(_) => "<genexpr>",
        }
    }

    fn first_span(self) -> Span {
        let (Self::List(first) | Self::Set(first) | Self::Dict(first, _) | Self::Yield(first)) = self;
        first.span
    }

    fn span(self) -> Span {
        if let Self::Dict(key, value) = self { key.span.to(value.span) } else { self.first_span() }
    }
}

impl Emitter<'_, '_> {
    fn empty_result(self, element: Element) -> Self {
        match element {
            Element::List(_) => self.op(BuildList),
            Element::Set(_) => self.op(BuildSet),
            Element::Dict(..) => self.op(BuildMap),
            Element::Yield(_) => self,
        }
    }

    /// Puts back the values of `saved`, which lie below the top of the stack.
    fn restore(self, saved: &[&Identifier]) -> Self {
        saved.iter().rev().fold(self.swap(saved.len() + 1), |emitter, name| emitter.local(StoreFastMaybeNull, name))
    }
}

/// Whether a comprehension binds this symbol for itself, and not by `:=` in the code around it.
fn is_own_variable(symbol: &Symbol) -> bool {
    symbol.flags.contains(Flags::LOCAL) && !symbol.flags.contains(Flags::NONLOCAL)
}

/// The `y` of `for x in [y]`, the idiom for a temporary variable, which needs no loop.
fn single_item(clause: &Comprehension) -> Option<&Expr> {
    let (ExprKind::List { elts, .. } | ExprKind::Tuple { elts, .. }) = &clause.iter.kind else { return None };
    elts.first().filter(|item| elts.len() == 1 && starred(item).is_none() && !clause.is_async)
}

impl<'a> Generator<'a> {
    pub(super) fn comprehension(
        &mut self,
        expr: &'a Expr,
        element: Element<'a>,
        clauses: &'a [Comprehension],
    ) -> Result<()> {
        let first = clauses.first().ok_or_else(|| malformed("comprehension with no generators"))?;
        let (span, scope) = (expr.span, self.scope(Key::expression(expr))?);
        if scope.inlined {
            self.iterator(first)?;
            return self.with_own_variables(span, scope, |this| {
                this.at(span).empty_result(element).swap(2);
                this.clause_loop(span, element, clauses, 0)
            });
        }
        let is_generator = matches!(element, Element::Yield(_));
        let heading = Heading::new(UnitKind::Comprehension, element.code_name(), scope, span.line);
        let code =
            self.nested(Heading { signature: Signature { either: 1, ..Signature::default() }, ..heading }, |this| {
                this.at(span).empty_result(element).arg(LoadFast, 0);
                this.clause_loop(span, element, clauses, 0)?;
                if is_generator {
                    this.guard_against_stop_iteration();
                } else {
                    this.at(span).op(ReturnValue);
                }
                this.implicit().none();
                Ok(())
            })?;
        self.at(span).function(code, &[]);
        self.iterator(first)?;
        self.at(span).arg(Call, 0);
        if scope.coroutine && !is_generator {
            self.at(span).await_value(Awaited::Expression);
        }
        Ok(())
    }

    fn iterator(&mut self, clause: &'a Comprehension) -> Result<()> {
        self.expression(&clause.iter)?;
        self.at(clause.iter.span).op(if clause.is_async { GetAiter } else { GetIter });
        Ok(())
    }

    /// Loops over the first clause's iterator, which is on the stack above those of `depth` outer loops.
    fn clause_loop(
        &mut self,
        span: Span,
        element: Element<'a>,
        clauses: &'a [Comprehension],
        depth: usize,
    ) -> Result<()> {
        let clause = &clauses[0];
        let [start, send, exhausted] = self.labels();
        let back_span = if clauses.len() == 1 { element.span() } else { element.first_span() };
        self.place(start);
        if clause.is_async {
            self.at(span).next_async(send, exhausted);
            self.within(span, Enclosure::Counted, |this| this.clause_body(span, element, clauses, depth + 1))?;
            self.at(back_span).jump(Jump, start).place(exhausted).at(span).jump(EndAsyncFor, send);
        } else {
            self.at(clause.iter.span).jump(ForIter, exhausted);
            self.clause_body(span, element, clauses, depth + 1)?;
            self.at(back_span).jump(Jump, start).end_for(exhausted);
        }
        Ok(())
    }

    /// Binds the item on the stack to the first clause's target and, if its conditions hold, runs what is inside it.
    fn clause_body(
        &mut self,
        span: Span,
        element: Element<'a>,
        clauses: &'a [Comprehension],
        depth: usize,
    ) -> Result<()> {
        check_stack()?;
        let (clause, inner) = (&clauses[0], &clauses[1..]);
        let [skipped] = self.labels();
        self.expression(&clause.target)?;
        clause.ifs.iter().try_for_each(|condition| self.jump_if(condition, false, skipped))?;
        match inner.first() {
            None => self.element(element, depth)?,
            Some(next) if let Some(item) = single_item(next) => {
                self.expression(item)?;
                self.clause_body(span, element, inner, depth)?;
            }
            Some(next) => {
                self.iterator(next)?;
                self.clause_loop(span, element, inner, depth)?;
            }
        }
        self.place(skipped);
        Ok(())
    }

    fn element(&mut self, element: Element<'a>, depth: usize) -> Result<()> {
        match element {
            Element::List(item) | Element::Set(item) | Element::Yield(item) => self.expression(item)?,
            Element::Dict(key, value) => [key, value].into_iter().try_for_each(|part| self.expression(part))?,
        }
        let emitter = self.at(element.span());
        match element {
            Element::List(_) => emitter.arg(ListAppend, depth + 1),
            Element::Set(_) => emitter.arg(SetAdd, depth + 1),
            Element::Dict(..) => emitter.arg(MapAdd, depth + 1),
            Element::Yield(_) => emitter.yield_value().pop(),
        };
        Ok(())
    }

    /// Runs `body`, which turns the iterator on the stack into a result, with names meaning what they do in `scope`.
    fn with_own_variables(
        &mut self,
        span: Span,
        scope: &'a Scope,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (shadow_count, hidden_count) = (self.unit.shadows.len(), self.unit.visible_hidden.len());
        self.shadow_names(scope);
        self.unit.inlined_depth += 1;

        let mut saved = Vec::new();
        for (name, symbol) in scope.symbols.iter().filter(|(_, symbol)| is_own_variable(symbol)) {
            let is_free_outside = self.unit.symbol(name).resolution == Some(Resolution::Free);
            let emitter = self.at(span).local(LoadFastAndClear, name);
            if symbol.resolution == Some(Resolution::Cell) {
                if is_free_outside {
                    emitter.free(MakeCell, name)
                } else {
                    emitter.cell(MakeCell, name)
                };
            }
            saved.push(name);
        }
        if saved.is_empty() {
            body(self)?;
        } else {
            let [raised, end] = self.labels();
            self.at(span).swap(saved.len() + 1).jump(SetupFinally, raised);
            body(self)?;
            self.implicit().op(PopBlock).jump(JumpNoInterrupt, end);
            self.implicit().place(raised).swap(2).pop().at(span).restore(&saved).at(NOWHERE).arg(Reraise, 0);
            self.at(span).place(end).restore(&saved);
        }

        self.unit.inlined_depth -= 1;
        self.unit.shadows.truncate(shadow_count);
        self.unit.visible_hidden.truncate(hidden_count);
        Ok(())
    }

    fn shadow_names(&mut self, scope: &Scope) {
        let unit = &mut self.unit;
        // None of a class's names are visible in a comprehension.
        let leaves_class = unit.kind == UnitKind::Class && unit.inlined_depth == 0;
        for (name, symbol) in &scope.symbols {
            let differs = match (symbol.resolution, unit.symbol(name).resolution) {
                // One slot cannot be both a cell and free, and the instructions are the same for either.
                (Some(Resolution::Free), _) | (Some(Resolution::Cell), Some(Resolution::Free)) => false,
                (inside, outside) => inside != outside,
            };
            if differs || leaves_class {
                unit.shadows.push((name.clone(), *symbol));
            }
            if (is_own_variable(symbol) || leaves_class) && !unit.scope.is_function_like() {
                unit.variables.hidden.intern(name);
                unit.visible_hidden.push(name.clone());
            }
        }
    }
}
