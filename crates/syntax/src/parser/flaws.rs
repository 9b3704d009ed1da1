//! Finds the first token at which the source stops being Python.
//!
//! Ruff reads on through many mistakes and blames a whole node for them, where CPython blames the token that it
//! could not go on with. That token is what the rules for wording errors start from.

use ruff_python_ast as ruff;
use ruff_python_parser::{LexicalErrorType, ParseError, ParseErrorType, Parsed, UnsupportedSyntaxErrorKind};

use super::extents::{Extents, is_binary, is_comparison, repeat};
use super::{Mode, Source};
use crate::tokenizer::TokenKind::*;

#[derive(Clone, Copy)]
pub struct Flaw {
    /// The index of the token.
    pub at: usize,
    pub hint: Hint,
}

/// What Ruff knows that the tokens do not show.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    Nothing,
    /// What is assigned to is a good expression, but no target.
    Target,
    UnfinishedTry,
    MixedHandlers,
    /// The index where positional patterns start again after keyword ones.
    LatePositional(usize),
    /// The index of a number in a complex literal, and what kind it should be.
    Number(usize, &'static str),
}

impl Flaw {
    pub fn at(at: usize) -> Self {
        Self { at, hint: Hint::Nothing }
    }
}

pub fn first(source: &Source, parsed: &Parsed<ruff::Mod>) -> Option<Flaw> {
    // Later errors are mostly echoes of the first few.
    let errors = parsed.errors().iter().filter_map(|error| locate(source, error)).take(50);
    // Ruff parses what only Python 3.15 has.
    let newer = parsed
        .unsupported_syntax_errors()
        .iter()
        .filter(|error| matches!(error.kind, UnsupportedSyntaxErrorKind::UnpackingInComprehension(_)));
    let newer = newer.map(|error| source.index_at(error.range.end()));
    errors.chain(newer.chain(overlooked(source)).map(Flaw::at)).min_by_key(|flaw| flaw.at)
}

/// Finds the bad tokens that Ruff may let pass.
fn overlooked(source: &Source) -> Option<usize> {
    let tokens = Extents { tokens: &source.tokens, flaw: None };
    (0..source.tokens.len()).find_map(|at| match tokens.kind(at) {
        Error => Some(at),
        Indent if at == 0 || source.options.mode == Mode::Eval => Some(at + 1),
        // A `yield` is never an operand.
        Yield if tokens.continues_expression(at + 1) => Some(at + 1),
        Yield => tokens.value(at).filter(|&end| matches!(tokens.kind(end), For | Async)),
        _ => None,
    })
}

fn locate(source: &Source, error: &ParseError) -> Option<Flaw> {
    use LexicalErrorType::{InvalidByteLiteral, MissingUnicodeLbrace, MissingUnicodeRbrace, UnicodeError};
    use ParseErrorType::*;
    let tokens = Extents { tokens: &source.tokens, flaw: None };
    let start = source.index_covering(error.location.start());
    let end = source.index_at(error.location.end()).max(start);
    let after_first = |end_of: Option<usize>| end_of.unwrap_or(start);
    let flaw = |at: usize, hint| Some(Flaw { at: at.min(source.tokens.len() - 1), hint });
    let at = match &error.error {
        // Conversion decodes literals again, and has the right words for these.
        Lexical(UnicodeError | MissingUnicodeLbrace | MissingUnicodeRbrace | InvalidByteLiteral) => return None,
        InvalidAssignmentTarget
        | InvalidAnnotatedAssignmentTarget
        | InvalidAugmentedAssignmentTarget
        | InvalidDeleteTarget => return flaw(end, Hint::Target),
        ExpectedRealNumber if tokens.take(tokens.skip(start, Minus), Number) == Some(end) => {
            return flaw(end, Hint::Number(end - 1, "real"));
        }
        ExpectedImaginaryNumber if tokens.take(start, Number) == Some(end) => {
            return flaw(start, Hint::Number(start, "imaginary"));
        }
        ExpectedImaginaryNumber => tokens.skip(start, Number),
        ExpectedRealNumber | InvalidStarPatternUsage | InvalidNamedAssignmentTarget => end,
        PositionalAfterKeywordArgument | PositionalAfterKeywordUnpacking => {
            // The argument may start at a parenthesis, which Ruff leaves out.
            tokens.skip((1..=start).rev().find(|&at| tokens.kind(at - 1) != LeftParen).unwrap_or(start), Name)
        }
        NonDefaultParamAfterDefaultParam => end,
        InvalidStarredExpressionUsage | IterableUnpackingInComprehension if tokens.allows_star(start) => {
            after_first(tokens.item(start))
        }
        // Ruff also says this of a generator that is cut short by a mistake inside it.
        UnparenthesizedGeneratorExpression if !matches!(tokens.kind(end), Comma | RightParen) => end,
        UnparenthesizedTupleExpression | UnparenthesizedGeneratorExpression | UnparenthesizedNamedExpression => {
            after_first(tokens.expression(start))
        }
        ExpectedKeywordParam => tokens.skip(start + 1, Comma),
        OtherError(words) => match words.as_str() {
            "Expected `except` or `finally` after `try` block" => return flaw(start, Hint::UnfinishedTry),
            "Cannot have both 'except' and 'except*' on the same 'try'" => return flaw(start, Hint::MixedHandlers),
            "Positional patterns cannot follow keyword patterns" if tokens.kind(end + 1) == Error => return None,
            "Positional patterns cannot follow keyword patterns" => return flaw(end, Hint::LatePositional(start)),
            "Trailing comma not allowed" => start + 1,
            "Invalid mapping pattern key" if tokens.string(start) == Some(end) => return None,
            words if words.starts_with("Only single target") => return flaw(end, Hint::Target),
            words if words.starts_with("Multiple exception types") => end,
            words if words.starts_with("Expected an indented block") && tokens.kind(start) == Newline => {
                source.index_at(tokens.token(start).end.into()).max(start + 1)
            }
            _ => start,
        },
        _ => start,
    };
    let after_text = repeat(at, |at| tokens.take(at, FStringMiddle).or(tokens.take(at, TStringMiddle)));
    flaw(if tokens.kind(after_text) == Error { after_text } else { at }, Hint::Nothing)
}

impl Extents<'_> {
    /// Whether the token at `at` can only come after an operand.
    fn continues_expression(&self, at: usize) -> bool {
        let kind = self.kind(at);
        (is_binary(kind) && !matches!(kind, Plus | Minus | Star))
            || is_comparison(kind)
            || matches!(kind, Is | And | Or | If | Dot | Comma)
    }

    /// Whether an item that starts at `at` could be starred, to judge by what comes before.
    fn allows_star(&self, at: usize) -> bool {
        at == 0 || matches!(self.kind(at - 1), LeftParen | LeftBracket | LeftBrace | Comma | Newline | Indent | Dedent)
    }
}
