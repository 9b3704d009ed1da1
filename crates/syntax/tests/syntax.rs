//! The parser against answers recorded from CPython, and at its limits.

mod support;

use keelback_syntax::ast::Mod;
use keelback_syntax::source::{Decoded, decode};
use keelback_syntax::tokenizer::{TokenKind, Tokenizer, TokenizerOptions};
use keelback_syntax::{ErrorKind, Mode, ParseOptions, SyntaxError, parse, unparse, validate};
use support::dump;

fn parse_as(mode: Mode, source: &str) -> Result<Mod, SyntaxError> {
    parse(source, &ParseOptions { mode, ..ParseOptions::default() }, &mut Vec::new())
}

/// The sources in a data file, each with its answer.
fn cases(data: &str) -> impl Iterator<Item = (String, &str)> {
    data.trim_end().split("\n\n").skip(1).map(|case| {
        let (source, answer) = case.split_once('\n').unwrap();
        let parts: Vec<_> = source.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\t", "\t")).collect();
        (parts.join("\\"), answer)
    })
}

#[test]
fn trees_and_positions_are_cpythons() {
    for (source, expected) in cases(include_str!("data/trees.txt")) {
        let tree = parse_as(Mode::Exec, &source).unwrap();
        assert_eq!(dump(&tree, true), expected, "{source}");
        assert_eq!(validate(&tree), Ok(()), "{source}");
    }
}

#[test]
fn errors_are_worded_and_placed_as_cpythons() {
    for (source, expected) in cases(include_str!("data/errors.txt")) {
        let error = parse_as(Mode::Exec, &source).unwrap_err();
        let at = error.span.unwrap();
        let place = format!("{}:{}-{}:{}", at.line, at.column + 1, at.end_line, at.end_column + 1);
        assert_eq!(format!("{:?} {place} {}", error.kind, error.message), expected, "{source}");
    }
}

#[test]
fn damaged_source_never_panics() {
    let sources = cases(include_str!("data/trees.txt")).chain(cases(include_str!("data/errors.txt")));
    for (source, _) in sources {
        for (at, character) in source.char_indices() {
            let (before, after) = (&source[..at], &source[at + character.len_utf8()..]);
            for mode in [Mode::Exec, Mode::Eval, Mode::Single, Mode::FuncType] {
                for damaged in [before, after, &format!("{before}{after}")] {
                    assert_eq!(parse_as(mode, damaged).map_or(Ok(()), |tree| validate(&tree)), Ok(()), "{damaged}");
                }
            }
        }
    }
}

#[test]
fn input_is_incomplete_only_when_more_lines_could_mend_it() {
    let options =
        ParseOptions { mode: Mode::Single, allow_incomplete: true, dont_imply_dedent: true, ..Default::default() };
    let outcome = |source| parse(source, &options, &mut Vec::new()).err().map(|error| error.kind);
    for source in ["if a:", "if a:\n", "if a:\n  b", "(1,\n", "'''a\n", "a + \\\n", "@d\n", "try:\n  a\n"] {
        assert_eq!(outcome(source), Some(ErrorKind::IncompleteInput), "{source}");
    }
    for source in ["a b\n", "'a\n", "a\nb\n", "def f(:\n"] {
        assert_eq!(outcome(source), Some(ErrorKind::Syntax), "{source}");
    }
    assert_eq!(outcome("if a:\n  b\n"), None);
}

#[test]
fn deep_nesting_is_an_error_and_not_a_crash() {
    let kind = |source: String| parse_as(Mode::Exec, &source).unwrap_err().kind;
    assert_eq!(kind("-".repeat(30_000) + "x"), ErrorKind::Memory);
    assert_eq!(kind("x".to_owned() + &"+x".repeat(30_000)), ErrorKind::Recursion);
    assert_eq!(kind("x".to_owned() + &".x".repeat(30_000) + "() = 1"), ErrorKind::Syntax);
    assert_eq!(kind("lambda a=".repeat(30_000)), ErrorKind::Memory);
    assert_eq!(kind("(".repeat(30_000)), ErrorKind::Syntax);
}

#[test]
fn suspect_literals_are_warned_of() {
    let mut warnings = Vec::new();
    parse("1if a else '''\n\\d'''", &ParseOptions::default(), &mut warnings).unwrap();
    let found: Vec<_> = warnings.iter().map(|warning| (warning.span.line, &warning.message[..15])).collect();
    assert_eq!(found, [(1, "invalid decimal"), (2, "\"\\d\" is an inva")]);
}

#[test]
fn type_comments_are_kept_on_request() {
    let options = ParseOptions { type_comments: true, ..ParseOptions::default() };
    let tree = parse("a = 1 # type: int\nb # type: ignore[x]", &options, &mut Vec::new()).unwrap();
    let expected =
        "Module([Assign([Name(a, Store)], Constant(1, None), int), Expr(Name(b, Load))], [TypeIgnore(2, [x])])";
    assert_eq!(dump(&tree, false), expected);
    let signature = parse_as(Mode::FuncType, "(a, *b) -> c").unwrap();
    assert_eq!(dump(&signature, false), "FunctionType([Name(a, Load), Name(b, Load)], Name(c, Load))");
}

#[test]
fn unparsing_keeps_only_the_brackets_that_matter() {
    for source in [
        "(a + b) * c ** (-d) ** e",
        "a[b:c, *d][()]",
        "lambda a, /, b=1, *, c: (a, b)",
        "{a: b for a, c in d if not e}",
        "f(x for x in y)",
        "f'{a!r:>{b}}{{'",
        "1 .real + 1e309",
    ] {
        let Ok(Mod::Expression { body }) = parse_as(Mode::Eval, &format!("(({source}))")) else { panic!("{source}") };
        assert_eq!(unparse(&body).unwrap().to_string(), source);
    }
}

#[test]
fn files_are_decoded_as_they_declare() {
    let text = |bytes| match decode(bytes) {
        Ok(Decoded::Text(text)) => text.into_owned(),
        Ok(Decoded::Foreign(name)) => format!("in {name}"),
        Err(error) => error.message.clone(),
    };
    assert_eq!(text(b"\xef\xbb\xbfa"), "a");
    assert_eq!(text(b"#!x\r\n# coding: Latin_1\r\n\xe9"), "#!x\r\n# coding: Latin_1\r\n\u{e9}");
    assert_eq!(text(b"# vim: fileencoding=cp1252"), "in cp1252");
    assert_eq!(text(b"a\n# coding: cp1252"), "a\n# coding: cp1252");
    assert_eq!(text(b"\xef\xbb\xbf# coding: cp1252"), "encoding problem: cp1252 with BOM");
    assert!(text(b"\n'\xe9'").starts_with("Non-UTF-8 code starting with '\\xe9' on line 2"));
}

#[test]
fn the_tokenizer_reads_no_line_before_it_must() {
    let mut lines = ["a\n", "b\n"].into_iter();
    let mut tokenizer = Tokenizer::new(String::new(), TokenizerOptions::default());
    let mut next = || tokenizer.next(&mut |text| text.extend(lines.next())).unwrap().kind;
    assert_eq!([next(), next()], [TokenKind::Name, TokenKind::Newline]);
    assert_eq!(lines.len(), 1);
}
