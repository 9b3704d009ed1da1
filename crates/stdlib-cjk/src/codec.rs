//! The list of codecs, and the loops that run them. They know no objects.

use keelback_text::codec::{Decoder, Encoder, Fault, Stop};
use keelback_text::{Wtf8, Wtf8Buf};

use crate::iso2022::{self, Profile};
use crate::recipes::{self, Lazy};
use crate::table::{Meaning, THIRD_SET, Table};
use crate::{gb18030, hangul};

/// What a codec remembers between characters. Its layout is CPython's, since `getstate` shows it.
pub type State = [u8; 8];

/// Why no character could be read.
pub enum Flaw {
    /// This many bytes.
    Illegal(usize),
    Incomplete,
}

/// The length of what was read, and what it means if it is more than a change of state.
pub type Read = Result<(usize, Option<Meaning>), Flaw>;

/// How bytes group into codes.
#[derive(Clone, Copy)]
pub enum Form {
    /// A byte that means nothing alone begins a pair.
    Double,
    /// So do the bytes from 0x81 to 0x9F, and from 0xE0 to this one.
    Shifted(u8),
    EucJp,
    EucKr,
    Gb18030,
    Hz,
    Iso2022(&'static Profile),
}

pub struct Codec {
    pub name: &'static str,
    /// The end of the name of its module.
    pub family: &'static str,
    form: Form,
    table: &'static Lazy,
}

macro_rules! codecs {
    ($($family:literal $name:literal $table:ident $form:expr;)*) => {
        pub static CODECS: &[Codec] = &[$(Codec { name: $name, family: $family, form: $form, table: &recipes::$table }),*];
    };
}

codecs! {
    "cn" "gb2312" GB2312 Form::Double;
    "cn" "gbk" GBK Form::Double;
    "cn" "gb18030" GB18030 Form::Gb18030;
    "cn" "hz" GB2312 Form::Hz;
    "tw" "big5" BIG5 Form::Double;
    "tw" "cp950" CP950 Form::Double;
    "hk" "big5hkscs" BIG5_HKSCS Form::Double;
    "jp" "cp932" CP932 Form::Double;
    "jp" "shift_jis" SHIFT_JIS Form::Shifted(0xea);
    "jp" "shift_jis_2004" SHIFT_JIS_2004 Form::Shifted(0xfc);
    "jp" "shift_jisx0213" SHIFT_JIS_2000 Form::Shifted(0xfc);
    "jp" "euc_jp" EUC_JP Form::EucJp;
    "jp" "euc_jis_2004" EUC_JIS_2004 Form::EucJp;
    "jp" "euc_jisx0213" EUC_JIS_2000 Form::EucJp;
    "kr" "euc_kr" EUC_KR Form::EucKr;
    "kr" "cp949" CP949 Form::Double;
    "kr" "johab" JOHAB Form::Double;
    "iso2022" "iso2022_kr" EUC_KR Form::Iso2022(&iso2022::KR);
    "iso2022" "iso2022_jp" EUC_JP Form::Iso2022(&iso2022::JP);
    "iso2022" "iso2022_jp_1" EUC_JP Form::Iso2022(&iso2022::JP_1);
    "iso2022" "iso2022_jp_2" EUC_JP Form::Iso2022(&iso2022::JP_2);
    "iso2022" "iso2022_jp_2004" EUC_JIS_2004 Form::Iso2022(&iso2022::JP_2004);
    "iso2022" "iso2022_jp_3" EUC_JIS_2000 Form::Iso2022(&iso2022::JP_3);
    "iso2022" "iso2022_jp_ext" EUC_JP Form::Iso2022(&iso2022::JP_EXT);
}

/// A codec in the middle of some text.
#[derive(Clone, Copy)]
pub struct Coder {
    pub codec: &'static Codec,
    pub state: State,
}

impl Coder {
    pub fn new(codec: &'static Codec, decodes: bool) -> Self {
        Self {
            codec,
            state: if let Form::Iso2022(_) = codec.form { iso2022::initial(decodes) } else { State::default() },
        }
    }

    /// Goes back to ASCII, and writes whatever says so.
    pub fn reset(&mut self, out: &mut Vec<u8>) {
        match self.codec.form {
            Form::Iso2022(_) => iso2022::reset(&mut self.state, out),
            Form::Hz if std::mem::take(&mut self.state[0]) != 0 => out.extend(b"~}"),
            _ => {}
        }
    }

    /// The last character of `text`, if what follows it could change its code.
    pub fn undecided(&self, text: &Wtf8) -> Option<char> {
        let table = &**self.codec.table;
        let tail = text.code_points().rev().map_while(|it| it.to_char().filter(|&it| table.begins_pair(it)));
        let mut waiting = None;
        for char in tail.collect::<Vec<_>>().into_iter().rev() {
            waiting = Some(char).filter(|_| waiting.is_none_or(|first| table.pair(first, Some(char)).is_none()));
        }
        waiting
    }

    #[inline]
    fn read(&mut self, table: &Table, input: &[u8]) -> Read {
        let single = |char: Option<char>| char.map(|char| (char, None));
        let (len, meaning) = match (self.codec.form, input) {
            (Form::Iso2022(profile), _) => return profile.read(&mut self.state, input),
            (Form::Hz, _) => return self.read_hz(table, input),
            (_, &[lead, ..]) if let Some(meaning) = table.meanings.get(lead.into()) => (1, Some(meaning)),
            (Form::Shifted(last), &[lead, ..]) if !matches!(lead, 0x81..=0x9f) && !(0xe0..=last).contains(&lead) => {
                (1, None)
            }
            (Form::EucJp, [THIRD_SET, ..]) => match *input.first_chunk().ok_or(Flaw::Incomplete)? {
                [_, ..=0xa0, _] => (3, None),
                [lead, row, cell] => (3, table.meanings.get(u32::from_be_bytes([0, lead, row, cell]))),
            },
            (Form::EucKr, _) if input.starts_with(&hangul::SPELLING_START) => {
                (8, single(hangul::read(input.first_chunk().ok_or(Flaw::Incomplete)?)))
            }
            (Form::Gb18030, [_, b'0'..=b'9', ..]) => {
                (4, single(gb18030::decode(input.first_chunk().ok_or(Flaw::Incomplete)?)))
            }
            (_, &[lead, trail, ..]) => (2, table.meanings.get(u16::from_be_bytes([lead, trail]).into())),
            _ => return Err(Flaw::Incomplete),
        };
        meaning.map(|_| (len, meaning)).ok_or(Flaw::Illegal(1))
    }

    fn read_hz(&mut self, table: &Table, input: &[u8]) -> Read {
        match (self.state[0] != 0, input) {
            (false, [b'~', b'~', ..]) => Ok((2, Some(('~', None)))),
            (false, [b'~', b'\n', ..]) => Ok((2, None)),
            (is_chinese @ false, [b'~', b'{', ..]) | (is_chinese @ true, [b'~', b'}', ..]) => {
                self.state[0] = (!is_chinese).into();
                Ok((2, None))
            }
            (_, [b'~', _, ..] | [0x80..=0xff, ..]) => Err(Flaw::Illegal(1)),
            (false, &[byte, ..]) if byte != b'~' => Ok((1, Some((byte.into(), None)))),
            (true, &[row, cell, ..]) => {
                let meaning = table.meanings.get(u32::from(u16::from_be_bytes([row, cell])) ^ 0x8080);
                meaning.map(|_| (2, meaning)).ok_or(Flaw::Illegal(1))
            }
            _ => Err(Flaw::Incomplete),
        }
    }

    /// Tells whether the next character was used as well, or gives `None` if there is no code.
    #[inline]
    fn write(&mut self, table: &Table, char: char, next: Option<char>, out: &mut Vec<u8>) -> Option<bool> {
        let pair = table.pair(char, next);
        match (self.codec.form, pair.or_else(|| table.code(char))) {
            (Form::Iso2022(profile), _) => return profile.write(&mut self.state, char, next, out),
            (Form::Hz, Some(code @ ..0x80)) => {
                self.reset(out);
                out.extend(std::iter::repeat_n(code as u8, if char == '~' { 2 } else { 1 }));
            }
            (Form::Hz, Some(code)) => {
                if std::mem::replace(&mut self.state[0], 1) == 0 {
                    out.extend(b"~{");
                }
                out.extend((code as u16 ^ 0x8080).to_be_bytes());
            }
            (_, Some(code @ ..0x100)) => out.push(code as u8),
            (_, Some(code @ ..0x1_0000)) => out.extend_from_slice(&(code as u16).to_be_bytes()),
            (_, Some(code)) => out.extend_from_slice(&code.to_be_bytes()[1..]),
            (Form::EucKr, None) => out.extend(hangul::spell(char)?),
            (Form::Gb18030, None) => out.extend(gb18030::encode(char)?),
            (_, None) => return None,
        }
        Some(pair.is_some())
    }

    /// Whether every byte below 0x80 is always its ASCII character.
    fn is_ascii_plain(&self, table: &Table) -> bool {
        !matches!(self.codec.form, Form::Hz | Form::Iso2022(_)) && table.code('\\') == Some(0x5c)
    }

    fn fault<T, E>(&self, range: std::ops::Range<usize>, reason: &'static str) -> Result<T, Stop<E>> {
        Err(Stop::Fault(Fault { encoding: self.codec.name, range, reason }))
    }
}

const ILLEGAL: &str = "illegal multibyte sequence";

impl Coder {
    fn decode<E>(&mut self, input: &[u8], mut at: usize, last: bool, out: &mut String) -> Result<usize, Stop<E>> {
        let table = &**self.codec.table;
        let is_plain = self.is_ascii_plain(table);
        loop {
            if is_plain {
                at += table.decode_plain(&input[at..], out);
            }
            if at == input.len() {
                return Ok(at);
            }
            match self.read(table, &input[at..]) {
                Ok((len, meaning)) => {
                    at += len;
                    let Some((first, second)) = meaning else { continue };
                    out.push(first);
                    second.inspect(|&second| out.push(second));
                }
                Err(Flaw::Illegal(len)) => return self.fault(at..at + len.max(self.newer_code(&input[at..])), ILLEGAL),
                Err(Flaw::Incomplete) if last => return self.fault(at..input.len(), "incomplete multibyte sequence"),
                Err(Flaw::Incomplete) => return Ok(at),
            }
        }
    }

    /// The codecs of 2000 refuse a code that was added in 2004 as a whole. Gives its length, or 0.
    fn newer_code(&self, input: &[u8]) -> usize {
        let newer = match self.codec.name {
            "shift_jisx0213" => &recipes::SHIFT_JIS_2004,
            "euc_jisx0213" => &recipes::EUC_JIS_2004,
            _ => return 0,
        };
        input.first_chunk().and_then(|&code| newer.meanings.get(u16::from_be_bytes(code).into())).map_or(0, |_| 2)
    }
}

impl<E> Decoder<E> for Coder {
    fn run(&mut self, input: &[u8], at: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        // A `String` takes characters much faster. Only the first run reserves, since there is one for each fault.
        let mut text = String::with_capacity(if at == 0 { input.len() / 2 * 3 } else { 0 });
        let result = self.decode(input, at.min(input.len()), last, &mut text);
        if out.is_empty() {
            *out = text.into()
        } else {
            out.push_str(&text)
        }
        result
    }
}

impl<E> Encoder<E> for Coder {
    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>> {
        let (table, mut at) = (&**self.codec.table, 0);
        let is_plain = self.is_ascii_plain(table) && !table.has_pairs();
        loop {
            if is_plain {
                at += table.encode_plain(&text.as_bytes()[at..], out);
            }
            let mut points = text[at..].code_points();
            let Some(point) = points.next() else { return Ok(()) };
            let next = if table.has_pairs() { points.next().and_then(|next| next.to_char()) } else { None };
            at += match point.to_char().and_then(|char| self.write(table, char, next, out)) {
                None => return self.fault(at..at + point.len_wtf8(), ILLEGAL),
                Some(is_pair) => point.len_wtf8() + next.filter(|_| is_pair).map_or(0, char::len_utf8),
            };
        }
    }
}
