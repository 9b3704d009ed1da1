//! How the terminal story treats a program's own text.

use keelback_explain::render::terminal;
use keelback_explain::story::{Kind, Report, SourceLine, Stage, Step, Story, Table};

/// One class, with `name` in each place that a program can put text, and with one step.
fn report(name: &str, text: &str) -> Report {
    let rows = vec![vec![name.into(), "1".into()], vec!["ab".into(), "2".into()]];
    let step = Step {
        stage: Stage::Body,
        kind: Kind::Store,
        text: text.into(),
        line: None,
        at: None,
        changes: Vec::new(),
        table: Some(Table { columns: vec!["name", "value"], rows }),
        nodes: Vec::new(),
    };
    let source = vec![SourceLine { number: 1, text: name.into() }];
    let story = Story { name: name.into(), file: name.into(), source, steps: vec![step], ..Story::default() };
    Report { stories: vec![story], ..Report::default() }
}

#[test]
fn wide_characters_take_two_columns() {
    let story = terminal(&report("形状かな", ""), false);
    assert!(story.ends_with("        name      value\n        形状かな  1\n        ab        2\n"), "{story}");
}

#[test]
fn control_characters_are_spelled_out() {
    let name = "\x1b[2J\u{9b}\r\u{202e}";
    for colour in [false, true] {
        let story = terminal(&report(name, &format!("It is `{name}`.")), colour);
        assert_eq!(story.matches(r"\x1b[2J\x9b\r\u202e").count(), 5, "{story}");
        assert_eq!(story.contains('\x1b'), colour);
    }
}

#[test]
fn colour_replaces_the_backticks_around_code_only() {
    let report = report("A", "It stores `'a`b'` as `c`.");
    assert!(terminal(&report, false).contains("   1. It stores `'a`b'` as `c`.\n"));
    assert!(terminal(&report, true).contains("It stores \x1b[36m'a`b'\x1b[0m as \x1b[36mc\x1b[0m.\n"));
}

#[test]
fn what_is_left_out_is_counted() {
    let mut report = Report { classes_left_out: 7, ..report("A", "") };
    report.stories[0].steps_left_out = 1;
    let story = terminal(&report, false);
    assert!(story.contains("1 more step is left out") && story.contains("7 more classes are left out"), "{story}");
}
