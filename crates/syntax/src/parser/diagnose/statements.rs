//! Mistakes in simple statements, in the headers of compound ones, and in how blocks fit together.

use super::targets::Usage;
use super::{Check, Doctor, Finding};
use crate::ErrorKind;
use crate::parser::Mode;
use crate::parser::extents::{is_layout, is_opening, repeat};
use crate::tokenizer::{TokenKind, TokenKind::*};

/// Blocks.
impl Doctor<'_> {
    /// The first of the indents and dedents before the flaw, or else the flaw.
    fn layout_start(&self) -> usize {
        self.tokens[..self.flaw].iter().rposition(|token| !matches!(token.kind, Indent | Dedent)).map_or(0, |at| at + 1)
    }

    fn indentation_error(&self, message: impl Into<String>, at: usize) -> Check {
        self.found_on(message, at).map_err(|finding| Finding { kind: ErrorKind::Indentation, reach: at, ..finding })
    }

    fn unexpected_indent(&self) -> Check {
        self.indentation_error("unexpected indent", self.layout_start())
    }

    /// Checks how the line of the flaw follows the one before.
    pub(super) fn block_structure(&self) -> Check {
        let at = self.layout_start();
        let Some(last) = at.checked_sub(2).filter(|_| self.source.options.mode != Mode::Eval) else {
            return if self.kind(at) == Indent { self.unexpected_indent() } else { Ok(()) };
        };
        let header = self.line_start(last);
        match self.kind(at) {
            Indent if self.kind(last) != Colon => self.unexpected_indent(),
            Indent => Ok(()),
            _ if self.kind(last) == Colon => self.missing_block(header, at),
            Dedent if self.kind(header) == At => self.indentation_error("unexpected unindent", at),
            _ if self.kind(self.flaw) == Elif && self.follows_else_of_if() => {
                self.found_on("'elif' block follows an 'else' block", self.flaw)
            }
            _ => Ok(()),
        }
    }

    fn missing_block(&self, header: usize, at: usize) -> Check {
        let keyword = self.skip(header, Async);
        let what = match self.kind(keyword) {
            Def => "function definition".into(),
            Class => "class definition".into(),
            Except if self.kind(keyword + 1) == Star => "'except*' statement".into(),
            _ => format!("'{}' statement", self.text(keyword)),
        };
        let line = self.token(keyword).span.line;
        self.indentation_error(format!("expected an indented block after {what} on line {line}"), at)
    }

    /// The start of the previous line that is indented like the one that starts at `at`.
    fn previous_clause(&self, at: usize) -> Option<usize> {
        let mut depth = 0;
        let start = (0..at).rev().find(|&index| {
            depth += i32::from(self.kind(index) == Dedent) - i32::from(self.kind(index) == Indent);
            depth < 0 || (depth == 0 && !is_layout(self.kind(index)))
        })?;
        (depth == 0).then(|| self.line_start(start))
    }

    fn follows_else_of_if(&self) -> bool {
        let before = self.previous_clause(self.flaw).filter(|&at| self.kind(at) == Else);
        before.and_then(|at| self.previous_clause(at)).is_some_and(|at| matches!(self.kind(at), If | Elif))
    }

    pub(super) fn unfinished_try(&self) -> Check {
        let Some(keyword) = (0..self.flaw).rev().find(|&at| self.kind(at) == Try && self.lacks_handler(at)) else {
            return Ok(());
        };
        self.found_on("expected 'except' or 'finally' block", self.clause_end(keyword))
    }

    fn lacks_handler(&self, keyword: usize) -> bool {
        !matches!(self.kind(self.clause_end(keyword)), Except | Finally)
    }

    /// The index after the clause whose header starts at `at`.
    fn clause_end(&self, at: usize) -> usize {
        let mut depth = 0;
        let last = (at..self.tokens.len()).find(|&index| {
            depth += i32::from(self.kind(index) == Indent) - i32::from(self.kind(index) == Dedent);
            depth == 0 && is_layout(self.kind(index)) && self.kind(index + 1) != Indent
        });
        last.map_or(self.tokens.len(), |last| last + 1)
    }

    pub(super) fn mixed_handlers(&self) -> Check {
        let starred = self.kind(self.flaw + 1) == Star;
        if self.handler(self.flaw + 1)?.is_none_or(|end| self.kind(end) != Colon) {
            return Ok(());
        }
        let message = "cannot have both 'except' and 'except*' on the same 'try'";
        self.found(message, self.flaw..self.flaw + 1 + usize::from(starred))
    }
}

/// Headers.
impl Doctor<'_> {
    pub(super) fn logical_line(&self) -> Check {
        if matches!(self.source.options.mode, Mode::Eval | Mode::FuncType) {
            return self.check_separated(self.line, |at| self.check_expression(at)).map(drop);
        }
        let mut at = self.header(self.line)?.unwrap_or(self.line);
        // The flaw is in the last of the statements that start before it.
        at =
            (at..self.flaw).rev().find(|&at| self.kind(at) == Semicolon && !self.is_nested(at)).map_or(at, |at| at + 1);
        self.simple_statement(at)
    }

    /// Checks the header of a compound statement, and gives the index after its colon.
    fn header(&self, start: usize) -> Check<Option<usize>> {
        let keyword = self.skip(start, Async);
        let at = keyword + 1;
        let end = match self.kind(keyword) {
            If | Elif | While => self.check_named(at)?,
            _ if self.flaw <= keyword => None,
            Else | Try | Finally => return self.required(at, Colon, "':'"),
            Def => return self.function_header(at),
            Class => self
                .take(at, Name)
                .and_then(|at| self.after_type_parameters(at))
                .and_then(|at| if self.kind(at) == LeftParen { self.bracketed(at) } else { Some(at) }),
            For => {
                self.loop_target(at)?;
                let iterable = self.loop_targets(at).and_then(|end| self.take(end, In));
                iterable.map(|at| self.check_items(at)).transpose()?.flatten()
            }
            With if self.kind(at) == LeftParen && self.bracketed(at).is_some_and(|at| self.ends_header(at)) => {
                self.with_items(at + 1)?;
                self.bracketed(at)
            }
            With => self.with_items(at)?.filter(|&end| self.kind(end - 1) != Comma),
            Except => self.handler(at)?,
            At => self.check_named(at)?.and(None),
            Name if self.text(keyword) == "match" => self.check_separated(at, |at| self.check_named_item(at))?,
            Name if self.is_case(keyword) => self.case(at)?,
            _ => None,
        };
        match end {
            Some(end) if self.kind(end) == Newline => self.found_on("expected ':'", end),
            _ => Ok(end.and_then(|end| self.take(end, Colon))),
        }
    }

    fn ends_header(&self, at: usize) -> bool {
        matches!(self.kind(at), Colon | Newline)
    }

    fn required(&self, at: usize, kind: TokenKind, written: &str) -> Check<Option<usize>> {
        if self.kind(at) == kind {
            Ok(Some(at + 1))
        } else {
            self.found_at(format!("expected {written}"), self.token(at).span, at)
        }
    }

    fn function_header(&self, name: usize) -> Check<Option<usize>> {
        let Some(after) = self.take(name, Name) else { return Ok(None) };
        let opening = self.after_type_parameters(after).unwrap_or(after);
        self.required(opening, LeftParen, "'('")?;
        let Some(mut end) = self.bracketed(opening) else { return Ok(None) };
        if self.kind(end) == Arrow {
            end = self.check_expression(end + 1)?.unwrap_or(end);
        }
        self.required(end, Colon, "':'")
    }

    pub(super) fn with_items(&self, start: usize) -> Check<Option<usize>> {
        self.check_separated(start, |at| {
            let Some(end) = self.check_expression(at)? else { return Ok(None) };
            let Some(target) = self.take(end, As) else { return Ok(Some(end)) };
            let Some(end) = self.check_expression(self.skip(target, Star))? else { return Ok(None) };
            if matches!(self.kind(end), Comma | RightParen | Colon) {
                self.target(target..end, Usage::Assign)?;
            }
            Ok(self.is_target(target..end).then_some(end))
        })
    }

    fn handler(&self, after_keyword: usize) -> Check<Option<usize>> {
        let start = self.skip(after_keyword, Star);
        let keyword = if start > after_keyword { "except*" } else { "except" };
        let Some(end) = self.check_separated(start, |at| self.check_expression(at))? else {
            if start > after_keyword && self.ends_header(start) && self.flaw >= start {
                return self.found_on("expected one or more exception types", start);
            }
            return Ok((start == after_keyword).then_some(start));
        };
        let several = self.expression(start) != Some(end);
        let Some(name) = self.take(end, As) else { return Ok((!several || self.kind(end) == Colon).then_some(end)) };
        let Some(name_end) = self.check_expression(name)? else { return Ok(None) };
        let is_name = self.take(name, Name) == Some(name_end);
        if self.kind(name_end) == Colon && several && is_name {
            return self.found_from("multiple exception types must be parenthesized when using 'as'", start, name_end);
        } else if self.kind(name_end) == Colon && !several && !is_name {
            self.blame(name..name_end, |what| format!("cannot use {keyword} statement with {what}"))
                .map_err(|finding| Finding { reach: self.clause_end(self.line), ..finding })?;
        }
        Ok((is_name && !several).then_some(name_end))
    }
}

/// The `match` statement.
impl Doctor<'_> {
    pub(super) fn opens_match_subject(&self, at: usize) -> bool {
        at == self.line + 1 && self.text(self.line) == "match" && self.bracketed(at).is_some()
    }

    /// Whether the line that starts at `at` is a case directly inside a `match`.
    fn is_case(&self, at: usize) -> bool {
        let first = repeat(at, |at| self.previous_clause(at));
        self.text(at) == "case" && first >= 2 && self.text(self.line_start(first - 2)) == "match"
    }

    /// The index of the guard, colon or newline after the patterns that start at `at`.
    fn patterns_end(&self, at: usize) -> usize {
        repeat(at, |at| match self.kind(at) {
            If | Colon | Newline | End | Error => None,
            kind if is_opening(kind) => Some(self.closing(at)? + 1),
            _ => Some(at + 1),
        })
    }

    pub(super) fn is_in_pattern(&self, at: usize) -> bool {
        self.is_case(self.line) && at < self.patterns_end(self.line)
    }

    fn case(&self, start: usize) -> Check<Option<usize>> {
        let end = self.patterns_end(start);
        for target in (start + 1..end).filter_map(|at| self.take(at, As)) {
            if self.text(target) == "_" {
                return self.found("cannot use '_' as a target", target..target + 1);
            } else if (self.kind(target) != Name || matches!(self.kind(target + 1), Dot | LeftParen | Equal))
                && let Some(end) = self.expression(target)
            {
                self.blame(target..end, |what| format!("cannot use {what} as pattern target"))?;
            }
        }
        match self.kind(end) {
            _ if self.flaw < end || end == start => Ok(None),
            If => self.check_named(end + 1),
            _ => Ok(Some(end)),
        }
    }

    pub(super) fn late_positional_patterns(&self, start: usize) -> Check {
        let pattern = |at: usize| {
            let end = repeat(at, |at| match self.kind(at) {
                Comma | RightParen | Equal | End | Error => None,
                _ => Some(self.closing(at)? + 1),
            });
            (end > at && self.kind(end) != Equal).then_some(end)
        };
        let end = repeat(pattern(start).unwrap_or(start + 1), |at| pattern(self.take(at, Comma)?));
        self.found("positional patterns follow keyword patterns", start..end)
    }
}

/// Simple statements.
impl Doctor<'_> {
    fn simple_statement(&self, start: usize) -> Check {
        let at = start + 1;
        let expression_after = |end: Option<usize>, kind| match end.and_then(|end| self.take(end, kind)) {
            Some(at) => self.check_expression(at).map(drop),
            None => Ok(()),
        };
        match self.kind(start) {
            Return => self.check_items(at).map(drop),
            Raise => expression_after(self.check_expression(at)?, From),
            Assert => expression_after(self.check_expression(at)?, Comma),
            Del => self.check_items(at)?.map_or(Ok(()), |end| self.target(at..end, Usage::Delete)),
            Import => self.import(at),
            From => self.import_from(at),
            Name if self.text(start) == "type" && self.kind(at) == Name => {
                expression_after(self.after_type_parameters(at + 1), Equal)
            }
            _ => self.assignment(start),
        }
    }

    fn import(&self, start: usize) -> Check {
        let names = self.separated(start, |at| self.dotted_name(at)).filter(|&end| self.kind(end - 1) != Comma);
        if let Some(end) = names.and_then(|end| self.dotted_name(self.take(end, From)?)) {
            return self.found_from("Did you mean to use 'from ... import ...' instead?", start - 1, end);
        }
        self.aliases(start, |at| self.dotted_name(at)).map(drop)
    }

    fn import_from(&self, start: usize) -> Check {
        let dots = repeat(start, |at| self.take(at, Dot).or(self.take(at, Ellipsis)));
        let module = self.dotted_name(dots).unwrap_or(dots);
        let Some(names) = self.take(module, Import).filter(|_| module > start) else { return Ok(()) };
        match self.aliases(self.skip(names, LeftParen), |at| self.take(at, Name))? {
            Some(end) if self.kind(end - 1) == Comma && self.kind(end) == Newline => {
                self.found_on("trailing comma not allowed without surrounding parentheses", end)
            }
            _ => Ok(()),
        }
    }

    fn aliases(&self, start: usize, name: impl Fn(usize) -> Option<usize>) -> Check<Option<usize>> {
        if self.kind(start) == Newline {
            return self.found_from("Expected one or more names after 'import'", start, start);
        }
        self.check_separated(start, |at| {
            let Some(target) = name(at).and_then(|end| self.take(end, As)) else { return Ok(name(at)) };
            if self.kind(target) == Name && matches!(self.kind(target + 1), Comma | RightParen | Semicolon | Newline) {
                return Ok(Some(target + 1));
            }
            let Some(end) = self.check_expression(target)? else { return Ok(None) };
            self.blame(target..end, |what| format!("cannot use {what} as import target")).map(|()| None)
        })
    }

    /// An assignment of any kind, or an expression.
    fn assignment(&self, start: usize) -> Check {
        let Some(end) = self.check_value(start)? else { return Ok(()) };
        let is_single = || matches!(self.describe(start..end).name, "name" | "attribute" | "subscript");
        let is_augmented =
            self.kind(end).is_operator() && self.kind(end) != ColonEqual && self.text(end).ends_with('=');
        match self.kind(end) {
            Equal => self.chained_assignment(start),
            _ if self.kind(start) == Yield
                || (self.kind(start) == Star && self.item(start) == Some(end) && !is_augmented) =>
            {
                Ok(())
            }
            Colon => {
                let Some(annotation_end) = self.check_expression(end + 1)? else { return Ok(()) };
                if !is_single() {
                    return self.annotated_target(start, end);
                }
                self.take(annotation_end, Equal).map_or(Ok(()), |value| self.check_value(value).map(drop))
            }
            _ if is_augmented && self.check_value(end + 1)?.is_some() && !is_single() => {
                self.blame(start..end, |what| format!("'{what}' is an illegal expression for augmented assignment"))
            }
            _ => self.check_separated(start, |at| self.check_named_item(at)).map(drop),
        }
    }

    fn annotated_target(&self, start: usize, end: usize) -> Check {
        let first_end = self.item(start).unwrap_or(end);
        self.blame(start..first_end, |what| match what {
            _ if first_end < end => "only single target (not tuple) can be annotated".into(),
            "list" | "tuple" => format!("only single target (not {what}) can be annotated"),
            _ => "illegal target for annotation".into(),
        })
    }

    fn chained_assignment(&self, start: usize) -> Check {
        let mut at = start;
        while let Some(end) = self.check_value(at)?.filter(|&end| self.kind(end) == Equal) {
            if !self.is_target(at..end) {
                self.check_separated(start, |at| self.check_named_item(at))?;
                if self.kind(at) == Yield {
                    self.blame(at..end, |_| "assignment to yield expression not possible".into())?;
                }
                return self.target(at..end, Usage::Assign);
            }
            at = end + 1;
        }
        Ok(())
    }
}
