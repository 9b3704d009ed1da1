//! Mistakes directly between a pair of brackets: in calls, subscripts, displays and comprehensions.

use super::expressions::MEANT_COMPARISON;
use super::{Check, Doctor};
use crate::parser::extents::is_closing;
use crate::tokenizer::TokenKind::*;

impl Doctor<'_> {
    /// Checks what follows the opening bracket at `at`.
    pub(super) fn bracket(&self, at: usize) -> Check {
        let inside = at + 1;
        let follows_operand = at > self.line && self.ends_operand(at - 1) && !self.opens_match_subject(at);
        match self.kind(at) {
            _ if self.is_in_pattern(at) => Ok(()),
            LeftBracket if self.follows_defined_name(at) => self.type_parameters(inside),
            LeftParen if self.opens_parameters(at) => self.parameters(inside, RightParen),
            LeftParen if follows_operand => self.arguments(inside),
            LeftBracket if follows_operand => self.subscript(inside),
            LeftParen if at > self.line && self.kind(at - 1) == Import => Ok(()),
            LeftParen if at > self.line && self.kind(at - 1) == With => {
                self.with_items(inside)?;
                self.display(at)
            }
            LeftBrace if self.is_dictionary(inside) => self.dictionary(inside),
            _ => self.display(at),
        }
    }

    fn ends_operand(&self, at: usize) -> bool {
        is_closing(self.kind(at)) || matches!(self.kind(at), Name | Number | Str | True | False | NoneWord | Ellipsis)
    }

    /// A tuple, list or set, or an expression in parentheses.
    fn display(&self, opening: usize) -> Check {
        let first = opening + 1;
        let parenthesised = self.kind(opening) == LeftParen;
        if parenthesised && self.kind(first) == Yield {
            return self.check_value(first).map(drop);
        }
        let alone = |at| parenthesised && self.expression(at).is_some_and(|end| self.kind(end) == RightParen);
        match self.kind(first) {
            Star if alone(first + 1) => self.blame(first..self.expression(first + 1).unwrap_or(first), |_| {
                "cannot use starred expression here".into()
            })?,
            DoubleStar if alone(first + 1) => {
                self.found("cannot use double starred expression here", first..first + 1)?
            }
            Star => drop(self.check_starred(first)?),
            _ => {}
        }
        let Some(first_end) = self.check_named_item(first)? else { return Ok(()) };
        let end = self.check_separated(first, |at| self.check_named_item(at))?.unwrap_or(first_end);
        if end == first_end {
            self.check_clauses(end)?;
        } else if !parenthesised && self.check_clauses(end)?.is_some() {
            let last = if self.kind(end - 1) == Comma && end > first_end + 1 { end - 1 } else { end };
            let span = self.describe(first..first_end).span.to(self.token(last - 1).span);
            return self.found_at("did you forget parentheses around the comprehension target?", span, end);
        }
        Ok(())
    }

    /// Checks `*expression` as an argument, a subscript or the first item of a display.
    fn check_starred(&self, at: usize) -> Check<Option<usize>> {
        let Some(end) = self.check_expression(at + 1)? else {
            return self.found_on("Invalid star expression", self.flaw.max(at + 1));
        };
        self.assigned_unpacking(at, end, "iterable")?;
        if matches!(self.kind(at - 1), LeftParen | LeftBracket | LeftBrace) && self.check_clauses(end)?.is_some() {
            return self.found("iterable unpacking cannot be used in comprehension", at..end);
        }
        Ok(Some(end))
    }

    fn assigned_unpacking(&self, at: usize, end: usize, what: &str) -> Check {
        match self.take(end, Equal).and_then(|value| self.expression(value)) {
            Some(end) => self.found(format!("cannot assign to {what} argument unpacking"), at..end),
            None => Ok(()),
        }
    }

    fn subscript(&self, start: usize) -> Check {
        let slice = |start: usize| {
            if self.kind(start) == Star {
                return self.check_starred(start);
            }
            let mut at = self.check_named(start)?.unwrap_or(start);
            for _ in 0..2 {
                let Some(bound) = self.take(at, Colon) else { break };
                at = self.check_expression(bound)?.unwrap_or(bound);
            }
            Ok((at > start).then_some(at))
        };
        self.check_separated(start, slice).map(drop)
    }

    fn is_dictionary(&self, first: usize) -> bool {
        self.kind(first) == DoubleStar || self.expression(first).is_some_and(|end| self.kind(end) == Colon)
    }

    fn dictionary(&self, first: usize) -> Check {
        let Some(first_end) = self.check_entry(first)? else { return Ok(()) };
        if self.kind(first_end) == Comma {
            return self.check_separated(first_end + 1, |at| self.check_entry(at)).map(drop);
        }
        match self.check_clauses(first_end)? {
            Some(end) if self.kind(first) == DoubleStar && self.kind(end) == RightBrace => {
                self.found("dict unpacking cannot be used in dict comprehension", first..first + 1)
            }
            _ => Ok(()),
        }
    }

    fn check_entry(&self, at: usize) -> Check<Option<usize>> {
        if self.kind(at) == DoubleStar {
            return Ok(self.arithmetic(at + 1));
        }
        let Some(colon) = self.expression(at) else { return self.check_expression(at) };
        if self.kind(colon) != Colon {
            let key = self.describe(at..colon).span;
            let span = crate::Span { column: key.end_column - 1, end_column: -1, ..key };
            return self.found_at("':' expected after dictionary key", span, colon);
        }
        match (self.kind(colon + 1), self.item(colon + 1)) {
            (Star, Some(end)) => {
                self.found_from("cannot use a starred expression in a dictionary value", colon + 1, end)
            }
            (Comma | RightBrace, _) => self.found("expression expected after dictionary key and ':'", colon..colon + 1),
            _ => self.check_expression(colon + 1),
        }
    }

    fn arguments(&self, start: usize) -> Check {
        let (mut keywords, mut unpacked) = (false, false);
        let mut misplaced = None;
        let mut at = start;
        while let Some(end) = self.check_argument(at, start)? {
            match self.kind(at) {
                Star if unpacked && misplaced.is_none() => {
                    let end = self.separated(at, |at| self.expression(self.take(at, Star)?)).unwrap_or(end);
                    return self.found_from(
                        "iterable argument unpacking follows keyword argument unpacking",
                        at - 1,
                        end,
                    );
                }
                Star => {}
                DoubleStar => unpacked = true,
                Name if self.kind(at + 1) == Equal => keywords = true,
                LeftParen if (unpacked || keywords) && misplaced.is_none() && !self.is_sound(at..end) => return Ok(()),
                _ if unpacked => misplaced = misplaced.or(Some(" unpacking")),
                _ if keywords => misplaced = misplaced.or(Some("")),
                _ => {}
            }
            at = self.skip(end, Comma);
            if at == end {
                break;
            }
        }
        misplaced
            .map_or(Ok(()), |what| self.found_on(format!("positional argument follows keyword argument{what}"), at))
    }

    fn check_argument(&self, at: usize, first: usize) -> Check<Option<usize>> {
        match (self.kind(at), self.kind(at + 1)) {
            (Star, _) => self.check_starred(at),
            (DoubleStar, _) => {
                let end = self.check_expression(at + 1)?;
                end.map_or(Ok(()), |end| self.assigned_unpacking(at, end, "keyword")).map(|()| end)
            }
            (True | False | NoneWord, Equal) => self.found(format!("cannot assign to {}", self.text(at)), at..at + 2),
            (Name, Equal) if matches!(self.kind(at + 2), Comma | RightParen) => {
                self.found("expected argument value expression", at..at + 2)
            }
            (Name, Equal) => match self.check_expression(at + 2)? {
                Some(end) if self.check_clauses(end)?.is_some() => self.found(MEANT_COMPARISON, at..at + 2),
                end => Ok(end),
            },
            _ => self.check_positional(at, first),
        }
    }

    fn check_positional(&self, at: usize, first: usize) -> Check<Option<usize>> {
        let value = self.take(at, Name).and_then(|at| self.take(at, ColonEqual)).unwrap_or(at);
        let Some(end) = self.check_expression(value)? else { return Ok(None) };
        if self.kind(end) == Equal && value == at {
            let span = self.describe(at..end).span.to(self.token(end).span);
            return self.found_at("expression cannot contain assignment, perhaps you meant \"==\"?", span, end);
        }
        match self.check_clauses(end)? {
            Some(last) if at > first || self.kind(last) == Comma => {
                let span = self.describe(at..end).span.to(self.token(last - 1).span);
                self.found_at("Generator expression must be parenthesized", span, last)
            }
            _ => Ok(Some(end)),
        }
    }
}
