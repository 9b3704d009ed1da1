//! A program's own text, made fit to show.

/// Spells out the characters that a terminal would obey, and those that reorder or break the text around them.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => shown += "\\t",
            '\n' => shown += "\\n",
            '\r' => shown += "\\r",
            _ if character.is_control() => shown += &format!("\\x{:02x}", u32::from(character)),
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown += &format!("\\u{:04x}", u32::from(character));
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// A line of source, in which a tab is layout.
pub fn visible_source(line: &str) -> String {
    visible(&line.trim_end().replace('\t', "    "))
}

/// Cuts a step's text at its backticks. The pieces at even places are prose, and the others are code.
///
/// A value can hold a backtick too, so code ends only at one that ends a word.
pub fn spans(text: &str) -> Vec<&str> {
    let (mut spans, mut rest) = (Vec::new(), text);
    while let Some((prose, after)) = rest.split_once('`') {
        let ends_word = |&at: &usize| after[at + 1..].chars().next().is_none_or(|next| " .,:;)".contains(next));
        let Some(end) = after.match_indices('`').map(|(at, _)| at).find(ends_word) else { break };
        spans.extend([prose, &after[..end]]);
        rest = &after[end + 1..];
    }
    spans.push(rest);
    spans
}
