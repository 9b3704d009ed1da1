//! What the matcher promises whatever its input. The meaning of patterns is tested from Python.

use keelback_regex::{Alphabet, Matcher, Mode, Query, Regex, Stop};

/// `(a|bc)*+(?<=c)(?(1)é|x)(?!\1)[^k-m]+?$`
const VARIED: &[u32] = &[
    14, 4, 0, 2, 4294967295, 28, 21, 0, 4294967295, 17, 0, 7, 5, 16, 97, 15, 9, 7, 16, 98, 16, 99, 15, 2, 0, 17, 1, 1,
    4, 5, 1, 16, 99, 1, 12, 0, 6, 16, 233, 15, 3, 16, 120, 5, 5, 0, 11, 0, 1, 26, 11, 1, 4294967295, 13, 6, 21, 22,
    107, 109, 0, 1, 6, 5, 1,
];
/// `(a+)+b`
const EXPONENTIAL: &[u32] =
    &[14, 4, 0, 2, 4294967295, 23, 14, 1, 4294967295, 17, 0, 24, 6, 1, 4294967295, 16, 97, 1, 17, 1, 18, 16, 98, 1];

fn search(subject: &str) -> Query<'_> {
    Query { subject: subject.as_bytes(), start: 0, mode: Mode::Search, must_advance: false }
}

#[test]
fn spans_are_byte_offsets() {
    let (regex, mut matcher) = (Regex::new(VARIED, 1, Alphabet::Text).unwrap(), Matcher::default());
    assert_eq!(matcher.run(&regex, search("€abcéz€"), &mut |_| true), Ok(true));
    assert_eq!((matcher.span(0), matcher.span(1)), (Some(3..12), Some(4..6)));
}

#[test]
fn damaged_code_is_refused_or_runs_without_panicking() {
    let mut refused = 0;
    for (index, word) in (0..VARIED.len()).flat_map(|i| (0..44).chain([u32::MAX]).map(move |word| (i, word))) {
        let mut code = VARIED.to_vec();
        code[index] = word;
        match Regex::new(&code, 1, Alphabet::Text) {
            Ok(regex) => _ = Matcher::default().run(&regex, search("€abcéz€"), &mut |_| false),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > VARIED.len());
}

#[test]
fn the_poll_stops_an_exponential_match() {
    let regex = Regex::new(EXPONENTIAL, 1, Alphabet::Text).unwrap();
    assert_eq!(Matcher::default().run(&regex, search(&"a".repeat(100)), &mut |_| false), Err(Stop::Interrupted));
}
