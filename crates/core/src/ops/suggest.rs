//! "Did you mean": the name that a misspelling is closest to.

const EDIT: usize = 2;
const CASE: usize = 1;
const LONGEST_DIFFERENCE: usize = 40;

/// The position of the candidate that is nearest to `name`, if any is near enough.
pub fn closest_name<'a>(name: &[u8], candidates: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    let others = candidates.enumerate().filter(|(_, candidate)| *candidate != name);
    let near = others.filter_map(|(position, candidate)| {
        // No more than a third of the characters may need a change.
        let allowed = (name.len() + candidate.len() + 3) * EDIT / 6;
        Some((distance(name, candidate).filter(|&cost| cost <= allowed)?, position))
    });
    near.min().map(|(_, position)| position)
}

fn distance(mut from: &[u8], mut to: &[u8]) -> Option<usize> {
    while let ([a, rest_from @ ..], [b, rest_to @ ..]) = (from, to)
        && a == b
    {
        (from, to) = (rest_from, rest_to);
    }
    while let ([rest_from @ .., a], [rest_to @ .., b]) = (from, to)
        && a == b
    {
        (from, to) = (rest_from, rest_to);
    }
    if from.len().min(to.len()) > 0 && from.len().max(to.len()) > LONGEST_DIFFERENCE {
        return None;
    }
    let mut row: Vec<_> = (0..=to.len()).map(|count| count * EDIT).collect();
    for a in from {
        let mut diagonal = row[0];
        row[0] += EDIT;
        for (at, b) in to.iter().enumerate() {
            let change = if a == b {
                0
            } else if a.eq_ignore_ascii_case(b) {
                CASE
            } else {
                EDIT
            };
            let best = (diagonal + change).min(row[at].min(row[at + 1]) + EDIT);
            diagonal = std::mem::replace(&mut row[at + 1], best);
        }
    }
    row.pop()
}
