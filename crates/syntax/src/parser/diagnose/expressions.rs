//! Mistakes in an expression, outside any brackets that it has.
//!
//! Each `check_` method gives where the construct ends, as its counterpart among the extents does.

use super::targets::Usage;
use super::{Check, Doctor};
use crate::check_stack;
use crate::literals::Quoted;
use crate::parser::extents::{is_arithmetic, repeat};
use crate::tokenizer::TokenKind::*;

pub(super) const MEANT_COMPARISON: &str = "invalid syntax. Maybe you meant '==' or ':=' instead of '='?";

impl Doctor<'_> {
    pub(super) fn check_expression(&self, start: usize) -> Check<Option<usize>> {
        let mut at = start;
        // Defaults of lambdas can nest without brackets.
        while check_stack().is_ok() {
            let next = if self.kind(at) == Lambda { self.lambda(at)? } else { self.conditional(at)? };
            let Some(next) = next else { break };
            at = next;
        }
        Ok(self.expression(start))
    }

    /// Checks the head of a lambda, and gives where its body starts.
    fn lambda(&self, at: usize) -> Check<Option<usize>> {
        self.parameters(at + 1, Colon)?;
        let Some(colon) = self.lambda_colon(at) else { return Ok(None) };
        let letter = match self.kind(colon + 1) {
            FStringMiddle => 'f',
            TStringMiddle => 't',
            _ => return Ok(Some(colon + 1)),
        };
        self.found(format!("{letter}-string: lambda expressions are not allowed without parentheses"), at..colon + 1)
    }

    /// Checks an expression up to its `else`, and gives what follows that.
    fn conditional(&self, at: usize) -> Check<Option<usize>> {
        self.broken_string(at)?;
        let is_statement = matches!(self.kind(at), Pass | Break | Continue);
        let Some(end) = (if is_statement { Some(at + 1) } else { self.check_disjunction(at)? }) else {
            return Ok(None);
        };
        if !is_statement {
            self.juxtaposition(at, end)?;
        }
        let Some(test_end) = self.take(end, If).map(|test| self.check_disjunction(test)).transpose()?.flatten() else {
            return Ok(None);
        };
        match self.kind(test_end) {
            Else if is_statement => self.found("expected expression before 'if', but statement is given", at..end),
            Else if self.check_first_operand(test_end + 1)? => Ok(Some(test_end + 1)),
            Else => self.found_on("expected expression after 'else', but statement is given", test_end + 1),
            kind if kind == Colon || is_statement => Ok(None),
            _ => self.blame_both("expected 'else' after 'if' expression", at..end, end + 1..test_end).map(|()| None),
        }
    }

    fn check_first_operand(&self, at: usize) -> Check<bool> {
        Ok(self.kind(at) == Lambda || self.check_disjunction(at)?.is_some())
    }

    pub(super) fn check_disjunction(&self, at: usize) -> Check<Option<usize>> {
        let end = self.disjunction(at);
        let stop = end.map_or(at, |end| end + usize::from(is_arithmetic(self.kind(end))));
        let word = repeat(stop, |at| matches!(self.kind(at), Plus | Minus | Tilde).then_some(at + 1));
        if self.kind(word) == Not
            && word > end.unwrap_or(at)
            && let Some(operand_end) = self.inversion(word + 1)
        {
            let span = self.token(word).span.to(self.describe(word + 1..operand_end).span);
            return self.found_at("'not' after an operator must be parenthesized", span, operand_end);
        }
        Ok(end)
    }

    /// `"a "quoted" word"`
    fn broken_string(&self, at: usize) -> Check {
        let word = |at| (self.kind(at) != Str).then(|| self.expression(at))?;
        let Some(first_end) = self.take(at, Str).and_then(word) else { return Ok(()) };
        let (mut last, mut end) = (at + 1, first_end);
        while let Some(next) = word(end) {
            (last, end) = (end, next);
        }
        if self.kind(end) != Str {
            return Ok(());
        }
        self.blame_both("invalid syntax. Is this intended to be part of the string?", at + 1..first_end, last..end)
    }

    /// A second expression straight after the one in `at..end`.
    fn juxtaposition(&self, at: usize, end: usize) -> Check {
        let word = if self.kind(at) == Name { self.text(at) } else { "" };
        let is_old_statement = matches!(word, "print" | "exec");
        let excused = matches!(word, "_" | "case" | "match" | "type")
            || (!word.is_empty() && self.kind(at + 1) == Str)
            || (is_old_statement && end == at + 1);
        if !excused
            && let Some(second_end) = self.expression(end)
            && self.is_nested(at)
            && let Some(second_end) = [second_end, end + 1].into_iter().find(|&last| self.is_sound(end..last))
        {
            self.blame_both("invalid syntax. Perhaps you forgot a comma?", at..end, end..second_end)?;
        }
        if self.kind(end) == Name && end == self.flaw && matches!(self.text(end), "print" | "exec") {
            self.juxtaposition(end, end + 1)?;
        }
        if is_old_statement
            && self.kind(at + 1) != LeftParen
            && (end == at + 1 || self.flaw >= end)
            && let Some(items_end) = self.check_items(at + 1)?
            && self.is_sound(at + 1..items_end)
        {
            let message = format!("Missing parentheses in call to '{word}'. Did you mean {word}(...)?");
            return self.blame_both(message, at..at + 1, at + 1..items_end);
        }
        Ok(())
    }

    /// Checks an expression in a place where `:=` is allowed, and so `=` may have been meant for it.
    pub(super) fn check_named(&self, at: usize) -> Check<Option<usize>> {
        if self.kind(at) == Name && self.kind(at + 1) == ColonEqual {
            return Ok(self.check_expression(at + 2)?.or(Some(at + 1)));
        }
        let end = self.check_expression(at)?;
        if let Some(end) = end
            && self.kind(end) == ColonEqual
            && self.check_expression(end + 1)?.is_some()
        {
            self.blame(at..end, |name| format!("cannot use assignment expressions with {name}"))?;
        }
        self.single_equals(at)?;
        Ok(end)
    }

    pub(super) fn single_equals(&self, at: usize) -> Check {
        let Some(value) = self.arithmetic(at).and_then(|end| self.take(end, Equal)) else { return Ok(()) };
        let Some(end) = self.arithmetic(value).filter(|&end| !matches!(self.kind(end), Equal | ColonEqual)) else {
            return Ok(());
        };
        if !self.is_sound(value..end) {
            return Ok(());
        } else if self.kind(at) == Name && value == at + 2 {
            return self.blame_both(MEANT_COMPARISON, at..at + 1, value..end);
        }
        let first = self.describe(at..self.atom(at).unwrap_or(value - 1));
        let is_own_bracket = first.span.column == self.token(at).span.column;
        if is_own_bracket && matches!(first.name, "list" | "tuple" | "generator expression" | "True" | "False" | "None")
        {
            return Ok(());
        }
        self.blame(at..value - 1, |name| format!("cannot assign to {name} here. Maybe you meant '==' instead of '='?"))
            .map_err(|finding| super::Finding { reach: end, ..finding })
    }

    /// Checks each of a run of things separated by commas.
    pub(super) fn check_separated(
        &self,
        mut at: usize,
        check: impl Fn(usize) -> Check<Option<usize>>,
    ) -> Check<Option<usize>> {
        let mut end = None;
        while let Some(next) = check(at)? {
            at = self.skip(next, Comma);
            end = Some(at);
            if at == next {
                break;
            }
        }
        Ok(end)
    }

    pub(super) fn check_items(&self, at: usize) -> Check<Option<usize>> {
        self.check_separated(at, |at| if self.kind(at) == Star { Ok(self.item(at)) } else { self.check_expression(at) })
    }

    pub(super) fn check_named_item(&self, at: usize) -> Check<Option<usize>> {
        if self.kind(at) == Star { Ok(self.item(at)) } else { self.check_named(at) }
    }

    pub(super) fn check_value(&self, at: usize) -> Check<Option<usize>> {
        match (self.kind(at), self.kind(at + 1)) {
            (Yield, From) => self.check_expression(at + 2)?,
            _ => self.check_items(self.skip(at, Yield))?,
        };
        Ok(self.value(at))
    }

    /// Checks the `for` and `if` clauses of a comprehension.
    pub(super) fn check_clauses(&self, start: usize) -> Check<Option<usize>> {
        let mut at = start;
        loop {
            at = match self.kind(self.skip(at, Async)) {
                For => {
                    let targets = self.skip(at, Async) + 1;
                    let Some(end) = self.loop_targets(targets) else { break };
                    if self.kind(end) != In && !(targets..end).any(|at| self.kind(at) == Star) {
                        return self.found_on("'in' expected after for-loop variables", end);
                    }
                    self.loop_target(targets)?;
                    self.skip(end, In)
                }
                If if at > start => at + 1,
                _ => break,
            };
            let Some(end) = self.check_disjunction(at)? else { break };
            at = end;
        }
        Ok(self.clauses(start))
    }

    /// Checks what follows a `for`.
    pub(super) fn loop_target(&self, at: usize) -> Check {
        match self.loop_targets(at) {
            Some(end) if self.kind(end) == In => self.target(at..end, Usage::Assign),
            _ => self.check_items(at)?.map_or(Ok(()), |end| self.target(at..end, Usage::Loop)),
        }
    }

    /// Adjacent strings of kinds that cannot be joined.
    pub(super) fn string_mixtures(&self) -> Check {
        let is_bytes = |at| self.kind(at) == Str && Quoted::new(self.text(at)).prefix.contains(['b', 'B']);
        let after = |at| if self.kind(at) == Str { Some(at + 1) } else { Some(self.closing(at)? + 1) };
        let is_string = |at| matches!(self.kind(at), Str | FStringStart | TStringStart);
        let last = repeat(self.flaw, |at| is_string(at).then(|| after(at))?);
        for first in (self.line..last).filter(|&at| is_string(at)) {
            let Some(second) = after(first).filter(|&at| is_string(at)) else { continue };
            let Some(end) = after(second) else { continue };
            if (self.kind(first) == TStringStart) != (self.kind(second) == TStringStart) {
                return self.found("cannot mix t-string literals with string or bytes literals", first..end);
            } else if is_bytes(first) != is_bytes(second) {
                let next = repeat(end, |at| is_string(at).then(|| after(at))?);
                return self.found_on("cannot mix bytes and nonbytes literals", next);
            }
        }
        Ok(())
    }
}
