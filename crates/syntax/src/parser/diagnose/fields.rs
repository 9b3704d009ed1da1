//! Mistakes in a replacement field of an f-string or t-string.

use super::{Check, Doctor};
use crate::tokenizer::TokenKind::*;

impl Doctor<'_> {
    /// Checks the field whose brace is at `opening`.
    pub(super) fn field(&self, opening: usize, letter: char) -> Check {
        let first = opening + 1;
        let fail = |words: &str, at| self.found_on(format!("{letter}-string: {words}"), at);
        if matches!(self.kind(first), Equal | Exclamation | Colon | RightBrace) {
            return fail(&format!("valid expression required before '{}'", self.text(first)), first);
        }
        let Some(mut at) = self.check_value(first)? else {
            return fail("expecting a valid expression after '{'", first);
        };
        let mut expected = "'=', or '!', or ':', or '}'";
        if self.kind(at) == Equal {
            (at, expected) = (at + 1, "'!', or ':', or '}'");
        }
        let mark = at;
        if self.kind(mark) == Exclamation {
            match self.kind(mark + 1) {
                Colon | RightBrace => return fail("missing conversion character", mark + 1),
                Name => (at, expected) = (mark + 2, "':' or '}'"),
                _ => return fail("invalid conversion character", mark + 1),
            }
            self.conversion(mark, letter)?;
        }
        match self.kind(at) {
            RightBrace => Ok(()),
            Colon if self.flaw > at && self.kind(self.flaw) != RightBrace => {
                fail("expecting '}', or format specs", self.flaw)
            }
            Colon => Ok(()),
            FStringEnd | TStringEnd => fail("expecting '}'", at),
            _ => fail(&format!("expecting {expected}"), at),
        }
    }

    fn conversion(&self, mark: usize, letter: char) -> Check {
        let name = self.text(mark + 1);
        if self.token(mark).end != self.token(mark + 1).start {
            self.found(
                format!("{letter}-string: conversion type must come right after the exclamation mark"),
                mark..mark + 2,
            )
        } else if !matches!(name, "s" | "r" | "a") {
            self.found_on(
                format!("{letter}-string: invalid conversion character '{name}': expected 's', 'r', or 'a'"),
                mark + 1,
            )
        } else {
            Ok(())
        }
    }
}
