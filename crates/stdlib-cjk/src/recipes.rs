//! Each codec's table: one of the web's, or another of these, with a few rules and then `differences.txt` applied.
//! A table is built when it is first used.

use std::sync::LazyLock;

use encoding_rs::Encoding;

use crate::hangul;
use crate::table::{Meanings, THIRD_SET, Table};

pub type Lazy = LazyLock<Table>;

macro_rules! tables {
    ($($table:ident $name:literal = $base:expr;)*) => {
        $(pub static $table: Lazy = LazyLock::new(|| corrected($name, $base));)*
    };
}

tables! {
    GBK "gbk" = retained(web(encoding_rs::GBK), |_, char| !('\u{e000}'..='\u{f8ff}').contains(&char));
    GB2312 "gb2312" = retained(GBK.meanings.clone(), is_euc);
    GB18030 "gb18030" = web(encoding_rs::GBK);
    BIG5 "big5" = web(encoding_rs::BIG5);
    CP950 "cp950" = BIG5.meanings.clone();
    BIG5_HKSCS "big5hkscs" = web(encoding_rs::BIG5);
    EUC_JP "euc_jp" = web(encoding_rs::EUC_JP);
    EUC_JIS_2004 "euc_jis_2004" = EUC_JP.meanings.clone();
    EUC_JIS_2000 "euc_jisx0213" = EUC_JIS_2004.meanings.clone();
    CP932 "cp932" = web(encoding_rs::SHIFT_JIS);
    SHIFT_JIS "shift_jis" = shifted(&EUC_JP.meanings);
    SHIFT_JIS_2004 "shift_jis_2004" = shifted(&EUC_JIS_2004.meanings);
    SHIFT_JIS_2000 "shift_jisx0213" = SHIFT_JIS_2004.meanings.clone();
    CP949 "cp949" = web(encoding_rs::EUC_KR);
    EUC_KR "euc_kr" = retained(CP949.meanings.clone(), is_euc);
    JOHAB "johab" = johab();
}

fn web(encoding: &'static Encoding) -> Meanings {
    let (mut meanings, mut units) = (Meanings::ascii(), [0; 8]);
    let mut learn = |bytes: &[u8]| {
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let (result, _, len) = decoder.decode_to_utf16_without_replacement(bytes, &mut units, true);
        let mut chars = char::decode_utf16(units[..len].iter().copied()).flatten();
        let meaning =
            chars.next().filter(|_| result == encoding_rs::DecoderResult::InputEmpty).map(|it| (it, chars.next()));
        meaning
            .inspect(|_| meanings.set(bytes.iter().fold(0, |code, &byte| code << 8 | u32::from(byte)), meaning))
            .is_some()
    };
    for lead in 0x80..=0xff {
        if !learn(&[lead]) {
            (0x40..=0xfe).for_each(|trail| _ = learn(&[lead, trail]));
        }
        if encoding == encoding_rs::EUC_JP {
            (0xa1..=0xfe).for_each(|trail| _ = learn(&[THIRD_SET, lead, trail]));
        }
    }
    meanings
}

fn is_euc(code: u32, _: char) -> bool {
    code < 0x80 || code >> 8 > 0xa0 && code & 0xff > 0xa0
}

fn retained(mut meanings: Meanings, is_kept: fn(u32, char) -> bool) -> Meanings {
    let dropped: Vec<_> = meanings.iter().filter(|&(code, (char, _))| !is_kept(code, char)).collect();
    dropped.into_iter().for_each(|(code, _)| meanings.set(code, None));
    meanings
}

/// From 1, in a code of EUC.
fn row_and_cell(code: u32) -> (u32, u32) {
    ((code >> 8 & 0xff).saturating_sub(0xa0), (code & 0xff).saturating_sub(0xa0))
}

/// Whether a code of EUC is in JIS X 0212. The second plane of JIS X 0213 has the rows that it leaves free.
pub fn is_jis_x_0212(code: u32) -> bool {
    code > 0xffff && !matches!(row_and_cell(code).0, 1 | 3..=5 | 8 | 12..=15 | 78..)
}

/// Shift JIS folds two rows into each first byte.
fn shifted(euc: &Meanings) -> Meanings {
    let mut meanings = Meanings::ascii();
    for (code, meaning) in euc.iter().filter(|&(code, _)| code >= 0x80 && !is_jis_x_0212(code)) {
        let (row, cell) = row_and_cell(code);
        let lead = match (code > 0xffff, row) {
            (false, ..63) => (row + 0x101) / 2,
            (false, _) => (row + 0x181) / 2,
            (true, ..78) => (row + 0x1df) / 2 - row / 8 * 3,
            (true, _) => (row + 0x19b) / 2,
        };
        let trail = if row % 2 == 0 { cell + 0x9e } else { cell + 0x3f + u32::from(cell >= 64) };
        let is_half_width = code >> 8 == 0x8e;
        meanings.set(if is_half_width { code & 0xff } else { lead << 8 | trail }, Some(meaning));
    }
    meanings
}

/// Johab spells each syllable in three fields of five bits, and folds the other rows of KS X 1001 in pairs.
fn johab() -> Meanings {
    const VOWELS: [u32; 21] = [3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 18, 19, 20, 21, 22, 23, 26, 27, 28, 29];
    let mut meanings = Meanings::ascii();
    for (syllable, [first, vowel, last]) in hangul::SYLLABLES.filter_map(|it| Some((it, hangul::parts(it)?))) {
        let code = 0x8000 | (first as u32 + 2) << 10 | VOWELS[vowel] << 5 | (last as u32 + 1 + u32::from(last > 16));
        meanings.set(code, Some((syllable, None)));
    }
    for (code, meaning) in
        EUC_KR.meanings.iter().filter(|(code, _)| matches!(code, 0xa1a1..0xa4a1 | 0xa4d4..0xad00 | 0xca00..))
    {
        let (row, cell) = row_and_cell(code);
        let half = row + if row <= 12 { 0x1b1 } else { 0x196 };
        let trail = cell - 1 + 94 * (half & 1);
        meanings.set(half >> 1 << 8 | (trail + if trail < 0x4e { 0x31 } else { 0x43 }), Some(meaning));
    }
    meanings
}

fn corrected(name: &str, mut meanings: Meanings) -> Table {
    const MALFORMED: &str = "differences.txt follows the rules at its top";
    let number = |digits: &str| u32::from_str_radix(digits, 16).expect(MALFORMED);
    let char = |digits: &str| char::from_u32(number(digits)).expect(MALFORMED);
    let codes = |range: &str| {
        range.split_once("..").map_or_else(|| number(range)..=number(range), |(a, b)| number(a)..=number(b))
    };
    let section = include_str!("differences.txt").split("\n[").find_map(|it| it.strip_prefix(name)?.strip_prefix(']'));
    let mut preferences = Vec::new();
    for word in section.unwrap_or_default().split_ascii_whitespace() {
        let at = word.find(['-', '=', ':', '>']).expect(MALFORMED);
        match (&word[..at], &word[at..=at], &word[at + 1..]) {
            (_, "-", range) => codes(range).for_each(|code| meanings.set(code, None)),
            (code, ":", chars) => {
                (number(code)..).zip(chars.chars()).for_each(|(code, it)| meanings.set(code, Some((it, None))))
            }
            (from, ">", code) => preferences.push((char(from), (!code.is_empty()).then(|| number(code)))),
            (code, _, pair) if let Some((first, second)) = pair.split_once('+') => {
                meanings.set(number(code), Some((char(first), Some(char(second)))));
            }
            (range, _, first) => {
                codes(range).zip(char(first)..).for_each(|(code, it)| meanings.set(code, Some((it, None))))
            }
        }
    }
    Table::new(meanings, is_jis_x_0212, &preferences)
}
