//! Replaces the few valid tokens that Ruff cannot parse by others of the same length.
//!
//! Conversion reads the real text, and so sees through them.

use std::borrow::Cow;

use super::{Result, Source};
use crate::tokenizer::{Token, TokenKind::*};

pub fn text_for_ruff(source: &Source) -> Result<Cow<'_, str>> {
    let mut text = Cow::Borrowed(source.text());
    let mut wants_diamonds = source.options.barry_as_flufl;
    let mut in_future_import = false;
    let kind = |at: Option<usize>| at.and_then(|at| source.tokens.get(at)).map_or(Newline, |token: &Token| token.kind);
    for (at, &token) in source.tokens.iter().enumerate() {
        let (before, after) = (kind(at.checked_sub(1)), kind(Some(at + 1)));
        in_future_import &= !matches!(token.kind, Newline | Semicolon);
        let disguise = match (token.kind, source.text_of(token)) {
            (Raise, _) if after == Semicolon => "break",
            (Name, "match") if matches!(before, Semicolon | Colon) => "MATCH",
            // It is a keyword only in Python 3.15.
            (Name, "lazy") => "LAZY",
            (NotEqual, "<>") if wants_diamonds => "!=",
            (NotEqual, _) if wants_diamonds => {
                return Err(source.error("with Barry as BDFL, use '<>' instead of '!='", token.span));
            }
            (_, word) => {
                in_future_import |= before == From && word == "__future__";
                wants_diamonds |= in_future_import && word == "barry_as_FLUFL";
                continue;
            }
        };
        text.to_mut().replace_range(token.start as usize..token.end as usize, disguise);
    }
    Ok(text)
}
