//! How far an expression reaches, judged from the tokens alone.
//!
//! Each method takes the index of a token, and gives the index after the longest construct that starts there. What
//! is between brackets is stepped over unread.

use crate::tokenizer::{Token, TokenKind, TokenKind::*};

#[derive(Clone, Copy)]
pub struct Extents<'a> {
    pub tokens: &'a [Token],
    /// A token known to be wrong. The brackets around it cannot be stepped over.
    pub flaw: Option<usize>,
}

pub fn is_opening(kind: TokenKind) -> bool {
    matches!(kind, LeftParen | LeftBracket | LeftBrace | FStringStart | TStringStart)
}

pub fn is_closing(kind: TokenKind) -> bool {
    matches!(kind, RightParen | RightBracket | RightBrace | FStringEnd | TStringEnd)
}

pub fn is_layout(kind: TokenKind) -> bool {
    matches!(kind, Newline | Indent | Dedent)
}

pub fn is_arithmetic(kind: TokenKind) -> bool {
    matches!(kind, Plus | Minus | Star | Slash | DoubleSlash | Percent | At)
}

pub fn is_comparison(kind: TokenKind) -> bool {
    matches!(kind, EqualEqual | NotEqual | Less | LessEqual | Greater | GreaterEqual | In)
}

pub fn is_binary(kind: TokenKind) -> bool {
    is_arithmetic(kind) || matches!(kind, DoubleStar | LeftShift | RightShift | Ampersand | Caret | Bar)
}

impl Extents<'_> {
    /// Past the end, the last token repeats.
    pub fn token(&self, at: usize) -> Token {
        self.tokens[at.min(self.tokens.len() - 1)]
    }

    pub fn kind(&self, at: usize) -> TokenKind {
        self.token(at).kind
    }

    pub fn take(&self, at: usize, kind: TokenKind) -> Option<usize> {
        (self.kind(at) == kind).then_some(at + 1)
    }

    pub fn skip(&self, at: usize, kind: TokenKind) -> usize {
        self.take(at, kind).unwrap_or(at)
    }

    fn skip_all(&self, at: usize, kinds: &[TokenKind]) -> usize {
        repeat(at, |at| kinds.contains(&self.kind(at)).then_some(at + 1))
    }

    /// The index of the bracket that closes the one at `at`.
    pub fn closing(&self, at: usize) -> Option<usize> {
        let mut depth = 0;
        (at..self.tokens.len()).find(|&index| {
            depth += i32::from(is_opening(self.kind(index))) - i32::from(is_closing(self.kind(index)));
            depth == 0
        })
    }

    pub fn bracketed(&self, at: usize) -> Option<usize> {
        let closing = is_opening(self.kind(at)).then(|| self.closing(at))??;
        (!self.flaw.is_some_and(|flaw| at < flaw && flaw <= closing)).then_some(closing + 1)
    }

    pub fn string(&self, at: usize) -> Option<usize> {
        match self.kind(at) {
            Str => Some(at + 1),
            FStringStart | TStringStart => self.bracketed(at),
            _ => None,
        }
    }

    pub fn atom(&self, at: usize) -> Option<usize> {
        match self.kind(at) {
            Name | Number | True | False | NoneWord | Ellipsis => Some(at + 1),
            LeftParen | LeftBracket | LeftBrace => self.bracketed(at),
            _ => Some(repeat(self.string(at)?, |at| self.string(at))),
        }
    }

    /// An atom with its signs, attributes, calls and subscripts.
    fn operand(&self, at: usize) -> Option<usize> {
        let atom = self.atom(self.skip(self.skip_all(at, &[Plus, Minus, Tilde]), Await))?;
        Some(repeat(atom, |at| match self.kind(at) {
            Dot => self.take(at + 1, Name),
            LeftParen | LeftBracket => self.bracketed(at),
            _ => None,
        }))
    }

    /// Operands joined by arithmetic and bitwise operators.
    pub fn arithmetic(&self, at: usize) -> Option<usize> {
        Some(repeat(self.operand(at)?, |at| is_binary(self.kind(at)).then(|| self.operand(at + 1))?))
    }

    /// Comparisons, perhaps negated.
    pub fn inversion(&self, at: usize) -> Option<usize> {
        Some(repeat(self.arithmetic(self.skip_all(at, &[Not]))?, |at| {
            self.arithmetic(match self.kind(at) {
                kind if is_comparison(kind) => at + 1,
                Is => self.skip(at + 1, Not),
                _ => self.take(self.take(at, Not)?, In)?,
            })
        }))
    }

    pub fn disjunction(&self, at: usize) -> Option<usize> {
        Some(repeat(self.inversion(at)?, |at| matches!(self.kind(at), And | Or).then(|| self.inversion(at + 1))?))
    }

    /// The index of the colon of the lambda at `at`.
    pub fn lambda_colon(&self, mut at: usize) -> Option<usize> {
        self.take(at, Lambda)?;
        let mut open = 0;
        loop {
            match self.kind(at) {
                Lambda => open += 1,
                Colon if open == 1 => return Some(at),
                Colon => open -= 1,
                kind if is_opening(kind) => at = self.bracketed(at)? - 1,
                kind if is_closing(kind) || matches!(kind, Newline | End | Error) => return None,
                _ => {}
            }
            at += 1;
        }
    }

    pub fn expression(&self, mut at: usize) -> Option<usize> {
        let mut longest = None;
        loop {
            at = repeat(at, |at| Some(self.lambda_colon(at)? + 1));
            let Some(end) = self.disjunction(at) else { return longest };
            longest = Some(end);
            match self.take(end, If).and_then(|test| self.take(self.disjunction(test)?, Else)) {
                Some(alternative) => at = alternative,
                None => return longest,
            }
        }
    }

    /// An item of a tuple.
    pub fn item(&self, at: usize) -> Option<usize> {
        if self.kind(at) == Star { self.arithmetic(at + 1) } else { self.expression(at) }
    }

    /// One or more of something, separated by commas, and perhaps followed by one.
    pub fn separated(&self, at: usize, one: impl Fn(usize) -> Option<usize>) -> Option<usize> {
        Some(self.skip(repeat(one(at)?, |at| one(self.take(at, Comma)?)), Comma))
    }

    pub fn items(&self, at: usize) -> Option<usize> {
        self.separated(at, |at| self.item(at))
    }

    /// What can be on the right of an assignment.
    pub fn value(&self, at: usize) -> Option<usize> {
        let Some(at) = self.take(at, Yield) else { return self.items(at) };
        self.take(at, From).map_or_else(|| self.items(at), |at| self.expression(at)).or(Some(at))
    }

    /// The targets of a loop, or anything like them.
    pub fn loop_targets(&self, at: usize) -> Option<usize> {
        self.separated(at, |at| self.arithmetic(self.skip(at, Star)))
    }

    /// The `for` and `if` clauses of a comprehension.
    pub fn clauses(&self, at: usize) -> Option<usize> {
        let clause = |at| {
            let targets = self.loop_targets(self.take(self.skip(at, Async), For)?)?;
            Some(repeat(self.disjunction(self.take(targets, In)?)?, |at| self.disjunction(self.take(at, If)?)))
        };
        Some(repeat(clause(at)?, clause))
    }

    pub fn dotted_name(&self, at: usize) -> Option<usize> {
        Some(repeat(self.take(at, Name)?, |at| self.take(self.take(at, Dot)?, Name)))
    }
}

/// Takes `step` for as long as it can be taken.
pub fn repeat(mut at: usize, step: impl Fn(usize) -> Option<usize>) -> usize {
    while let Some(next) = step(at) {
        at = next;
    }
    at
}
