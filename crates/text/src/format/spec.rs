//! Format specs: `[[fill]align][sign][z][#][0][width][grouping][.[precision][grouping]][type]`.

use crate::error::invalid;
use crate::{Buffer, Result, Text, Wtf8, Wtf8Buf, unicode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
    Center,
    AfterSign,
}

/// What stands before a number that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Minus,
    Plus,
    Space,
}

impl Sign {
    pub(super) fn text(self, negative: bool) -> &'static str {
        match self {
            _ if negative => "-",
            Self::Minus => "",
            Self::Plus => "+",
            Self::Space => " ",
        }
    }
}

/// How a number is punctuated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Locale<'a> {
    pub decimal_point: &'a str,
    pub separator: &'a str,
    /// Group sizes from the right, as in C's `lconv`: the last repeats, unless it is 127.
    pub grouping: &'a [u8],
}

impl Locale<'_> {
    pub const C: Self = Self { decimal_point: ".", separator: "", grouping: &[] };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec<'a> {
    pub fill: u32,
    pub align: Align,
    pub sign: Option<Sign>,
    pub no_negative_zero: bool,
    pub alternate: bool,
    pub width: usize,
    pub separator: Option<char>,
    pub precision: Option<usize>,
    pub fraction_separator: Option<char>,
    /// The presentation type, or 0.
    pub kind: u32,
    /// Used by type `n`, for which the caller puts the current locale here.
    pub locale: Locale<'a>,
    pub(super) type_name: &'a str,
}

struct Cursor<'a> {
    text: &'a Wtf8,
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn take<R>(&mut self, accept: impl Fn(u32) -> Option<R>) -> Option<R> {
        let (unit, size) = match *self.text.raw().get(self.at)? {
            byte @ ..0x80 => (byte.into(), 1),
            _ => self.wide_unit(),
        };
        accept(unit).inspect(|_| self.at += size)
    }

    #[cold]
    fn wide_unit(&self) -> (u32, usize) {
        self.text.unit_at(self.at)
    }

    #[inline(always)]
    fn eat(&mut self, wanted: char) -> bool {
        let is_next = self.text.raw().get(self.at).is_some_and(|&byte| char::from(byte) == wanted);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Option<usize>> {
        let mut total = None;
        while let Some(digit) = self.take(digit_of) {
            total = Some(push_digit(total.unwrap_or(0), digit)?);
        }
        Ok(total)
    }

    #[inline(always)]
    fn separator(&mut self) -> Result<Option<char>> {
        let (comma, underscore) = (self.eat(','), self.eat('_'));
        if underscore && (comma || self.eat(',')) {
            return invalid("Cannot specify both ',' and '_'.");
        }
        Ok(if comma { Some(',') } else { underscore.then_some('_') })
    }
}

pub(super) fn push_digit(total: usize, digit: u8) -> Result<usize> {
    match (total as isize).checked_mul(10).and_then(|total| total.checked_add(digit.into())) {
        Some(total) => Ok(total as usize),
        None => invalid("Too many decimal digits in format string"),
    }
}

#[inline(always)]
fn digit_of(unit: u32) -> Option<u8> {
    match u8::try_from(unit) {
        Ok(byte) => byte.is_ascii_digit().then(|| byte - b'0'),
        Err(_) => unicode::decimal_value(unit),
    }
}

fn align_of(unit: u32) -> Option<Align> {
    Some(match char::from_u32(unit)? {
        '<' => Align::Left,
        '>' => Align::Right,
        '^' => Align::Center,
        '=' => Align::AfterSign,
        _ => return None,
    })
}

fn sign_of(unit: u32) -> Option<Sign> {
    Some(match char::from_u32(unit)? {
        '-' => Sign::Minus,
        '+' => Sign::Plus,
        ' ' => Sign::Space,
        _ => return None,
    })
}

fn quoted_code(code: u32) -> String {
    if (33..128).contains(&code) { format!("'{}'", code as u8 as char) } else { format!("'\\x{code:x}'") }
}

impl<'a> Spec<'a> {
    /// `type_name` is that of the value, for messages.
    pub fn for_str(text: &Wtf8, type_name: &'a str) -> Result<Self> {
        Self::parse(text, type_name, 's', Align::Left)
    }

    pub fn for_int(text: &Wtf8, type_name: &'a str) -> Result<Self> {
        Self::parse(text, type_name, 'd', Align::Right)
    }

    /// For complex numbers too.
    pub fn for_float(text: &Wtf8, type_name: &'a str) -> Result<Self> {
        Self::parse(text, type_name, '\0', Align::Right)
    }

    fn parse(text: &Wtf8, type_name: &'a str, default_kind: char, default_align: Align) -> Result<Self> {
        let mut cursor = Cursor { text, at: 0 };
        let has_fill = text.len() > 1 && text.units().nth(1).and_then(align_of).is_some();
        let fill = if has_fill { cursor.take(Some) } else { None };
        let align = cursor.take(align_of);
        let (sign, no_negative_zero, alternate) = (cursor.take(sign_of), cursor.eat('z'), cursor.eat('#'));
        let zeros = !has_fill && cursor.eat('0');
        let (width, separator) = (cursor.number()?.unwrap_or(0), cursor.separator()?);
        let (mut precision, mut fraction_separator) = (None, None);
        if cursor.eat('.') {
            (precision, fraction_separator) = (cursor.number()?, cursor.separator()?);
            if precision.is_none() && fraction_separator.is_none() {
                return invalid("Format specifier missing precision");
            }
        }
        let kind = cursor.take(Some).unwrap_or(default_kind.into());
        if cursor.at < text.len() {
            return invalid(format!("Invalid format specifier '{text}' for object of type '{type_name}'"));
        }
        let misplaced = match char::from_u32(kind) {
            Some('d' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%' | '\0') => None,
            Some('b' | 'o' | 'x' | 'X') => separator.filter(|&separator| separator == ','),
            Some('n') => separator.or(fraction_separator),
            _ => separator,
        };
        if let Some(separator) = misplaced {
            return invalid(format!("Cannot specify '{separator}' with {}.", quoted_code(kind)));
        }
        Ok(Self {
            fill: fill.unwrap_or(if zeros { '0' } else { ' ' }.into()),
            align: align.unwrap_or(if zeros && default_align == Align::Right {
                Align::AfterSign
            } else {
                default_align
            }),
            sign,
            no_negative_zero,
            alternate,
            width,
            separator,
            precision,
            fraction_separator,
            kind,
            locale: Locale::C,
            type_name,
        })
    }

    /// The presentation type, with U+FFFD for a surrogate.
    #[inline]
    pub fn code(&self) -> char {
        char::from_u32(self.kind).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    pub(super) fn unknown_code<T>(&self) -> Result<T> {
        invalid(format!("Unknown format code {} for object of type '{}'", quoted_code(self.kind), self.type_name))
    }

    pub fn write_str(&self, out: &mut Wtf8Buf, text: &Wtf8) -> Result<()> {
        let refused = match self.sign {
            _ if self.code() != 's' => return self.unknown_code(),
            Some(Sign::Space) => "Space",
            Some(_) => "Sign",
            None if self.no_negative_zero => "Negative zero coercion (z)",
            None if self.alternate => "Alternate form (#)",
            None if self.align == Align::AfterSign => "'=' alignment",
            None => {
                let text = self.precision.map_or(text, |count| text.first_units(count));
                return self.write_padded(out, "", text);
            }
        };
        invalid(format!("{refused} not allowed in string format specifier"))
    }

    /// `lead` is a number's sign and prefix.
    pub(super) fn write_padded(&self, out: &mut Wtf8Buf, lead: &str, body: &Wtf8) -> Result<()> {
        let margin = if self.width == 0 { 0 } else { self.width.saturating_sub(lead.len() + body.count_units()) };
        let (before, between) = match self.align {
            Align::Left => (0, 0),
            Align::Right => (margin, 0),
            Align::Center => (margin / 2, 0),
            Align::AfterSign => (0, margin),
        };
        out.try_grow(margin + lead.len() + body.len())?;
        out.push_repeated(self.fill, before)?;
        out.push_text(Wtf8::new(lead));
        out.push_repeated(self.fill, between)?;
        out.push_text(body);
        out.push_repeated(self.fill, margin - before - between)
    }
}
