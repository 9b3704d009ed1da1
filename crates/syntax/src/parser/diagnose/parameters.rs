//! Mistakes among the parameters of a function or lambda, and among type parameters.

use super::{Check, Doctor};
use crate::tokenizer::{TokenKind, TokenKind::*};

/// What a list of parameters has had so far.
#[derive(Default)]
struct Seen {
    default: bool,
    slash: bool,
    star: bool,
    double_star: bool,
}

impl Doctor<'_> {
    /// Whether the token before `at` is the name in a `def`, `class` or `type` statement.
    pub(super) fn follows_defined_name(&self, at: usize) -> bool {
        at >= self.line + 2
            && self.kind(at - 1) == Name
            && (matches!(self.kind(at - 2), Def | Class) || self.text(at - 2) == "type")
    }

    pub(super) fn opens_parameters(&self, at: usize) -> bool {
        self.take(self.skip(self.line, Async), Def).is_some_and(|name| self.after_type_parameters(name + 1) == Some(at))
    }

    pub(super) fn after_type_parameters(&self, at: usize) -> Option<usize> {
        if self.kind(at) == LeftBracket { self.bracketed(at) } else { Some(at) }
    }

    /// Checks the parameters that start at `start` and should end with `end`.
    pub(super) fn parameters(&self, start: usize, end: TokenKind) -> Check {
        let mut seen = Seen::default();
        let mut at = start;
        while let Some(next) = self.parameter(at, start, end, &mut seen)?.and_then(|at| self.take(at, Comma)) {
            at = next;
        }
        Ok(())
    }

    fn parameter(&self, at: usize, start: usize, end: TokenKind, seen: &mut Seen) -> Check<Option<usize>> {
        let here = |message: &str| self.found(message, at..at + 1);
        let is_last = |at| self.kind(at) == Comma || self.kind(at) == end;
        match self.kind(at) {
            Star | DoubleStar | Slash if seen.double_star => here(AFTER_VAR_KEYWORD),
            Slash if at == start && self.kind(at + 1) == Comma => here("at least one argument must precede /"),
            Slash if seen.star => here("/ must be ahead of *"),
            Slash if seen.slash => here("/ may appear only once"),
            Slash if at == start => Ok(None),
            Slash if self.kind(at + 1) == Star => self.found("expected comma between / and *", at + 1..at + 2),
            Slash => {
                seen.slash = true;
                Ok(Some(at + 1))
            }
            Star if seen.star => match self.named_parameter(at + 1, end)? {
                Some(after) if is_last(after) => here("* argument may appear only once"),
                None if self.kind(at + 1) == Comma => here("* argument may appear only once"),
                _ => Ok(None),
            },
            Star => {
                seen.star = true;
                self.bare_star(at, end)?;
                Ok(self.variadic(at + 1, end, "positional")?.or(Some(at + 1)))
            }
            DoubleStar => {
                seen.double_star = true;
                self.variadic(at + 1, end, "keyword")
            }
            LeftParen if !(seen.default || seen.slash || seen.star || seen.double_star) => self.parenthesised(at, end),
            _ => {
                let Some(after) = self.named_parameter(at, end)? else { return Ok(None) };
                if seen.double_star {
                    return self.found(AFTER_VAR_KEYWORD, at..after);
                } else if self.kind(after) == Equal {
                    seen.default = true;
                    return self.default(after);
                } else if seen.default && !seen.star && is_last(after) {
                    return self.found("parameter without a default follows parameter with a default", at..after);
                }
                Ok(Some(after))
            }
        }
    }

    /// Checks a name and, outside a lambda, its annotation.
    fn named_parameter(&self, at: usize, end: TokenKind) -> Check<Option<usize>> {
        match (self.kind(at), self.kind(at + 1)) {
            (Name, Colon) if end != Colon => Ok(self.check_expression(self.skip(at + 2, Star))?.or(Some(at + 1))),
            _ => Ok(self.take(at, Name)),
        }
    }

    fn default(&self, equals: usize) -> Check<Option<usize>> {
        if matches!(self.kind(equals + 1), Comma | RightParen) {
            return self.found("expected default value expression", equals..equals + 1);
        }
        self.check_expression(equals + 1)
    }

    fn bare_star(&self, star: usize, end: TokenKind) -> Check {
        let next = self.skip(star + 1, Comma);
        if self.kind(next) != end && (next == star + 1 || self.kind(next) != DoubleStar) {
            return Ok(());
        }
        self.found_on("named arguments must follow bare *", if end == Colon { next } else { star })
    }

    fn variadic(&self, name: usize, end: TokenKind, what: &str) -> Check<Option<usize>> {
        match self.named_parameter(name, end)? {
            Some(after) if self.kind(name + 2) == Star => Ok(Some(after)),
            Some(after) if self.kind(after) == Equal => {
                self.found(format!("var-{what} argument cannot have default value"), after..after + 1)
            }
            after => Ok(after),
        }
    }

    fn parenthesised(&self, at: usize, end: TokenKind) -> Check<Option<usize>> {
        let names = self.check_separated(at + 1, |at| self.named_parameter(at, end))?;
        let Some(after) = names.and_then(|at| self.take(at, RightParen)) else { return Ok(None) };
        let owner = if end == Colon { "Lambda expression" } else { "Function" };
        self.found(format!("{owner} parameters cannot be parenthesized"), at..after)
    }

    pub(super) fn type_parameters(&self, start: usize) -> Check {
        if self.kind(start) == RightBracket {
            return self.found_from("Type parameter list cannot be empty", start, start);
        }
        self.check_separated(start, |at| self.type_parameter(at)).map(drop)
    }

    fn type_parameter(&self, at: usize) -> Check<Option<usize>> {
        let variadic = match self.kind(at) {
            Star => Some("TypeVarTuple"),
            DoubleStar => Some("ParamSpec"),
            _ => None,
        };
        let Some(mut after) = self.take(at + usize::from(variadic.is_some()), Name) else { return Ok(None) };
        if self.kind(after) == Colon {
            let Some(end) = self.check_expression(after + 1)? else { return Ok(None) };
            if let Some(variadic) = variadic {
                let what = if self.describe(after + 1..end).name == "tuple" { "constraints" } else { "bound" };
                return self.found_from(format!("cannot use {what} with {variadic}"), after, end);
            }
            after = end;
        }
        self.take(after, Equal).map_or(Ok(Some(after)), |default| self.check_expression(self.skip(default, Star)))
    }
}

const AFTER_VAR_KEYWORD: &str = "arguments cannot follow var-keyword argument";
