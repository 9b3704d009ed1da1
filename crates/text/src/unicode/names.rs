//! Character names. Looking one up ignores its case.

/// Python reads these names, but never gives them.
const TANGUT: &str = "TANGUT IDEOGRAPH-";

fn is_tangut_ideograph(c: char) -> bool {
    matches!(c, '\u{17000}'..='\u{187f7}' | '\u{18d00}'..='\u{18d08}')
}

pub fn name(c: u32) -> Option<String> {
    unicode_names2::name(char::from_u32(c)?).map(|name| name.to_string())
}

/// The character with this name or alias.
pub fn character(name: &str) -> Option<char> {
    let name = name.to_ascii_uppercase();
    if let Some(hex) = name.strip_prefix(TANGUT) {
        let c = char::from_u32(u32::from_str_radix(hex, 16).ok()?)?;
        return (hex.len() == 5 && is_tangut_ideograph(c)).then_some(c);
    }
    unicode_names2::character(&name).filter(|_| !name.starts_with("CJK UNIFIED IDEOGRAPH-0"))
}

pub fn named_sequence(name: &str) -> Option<String> {
    let mut rows = include_str!("../../data/named-sequences.txt").lines().filter_map(|line| line.split_once(';'));
    let (_, code_points) = rows.find(|row| row.0.eq_ignore_ascii_case(name))?;
    code_points.split(' ').map(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?)).collect()
}
