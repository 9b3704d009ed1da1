//! ISO 8601, in the forms that `fromisoformat` reads and `isoformat` writes.

use keelback_text::scan::scan;

use crate::calendar::{Clock, Day, SECOND};

/// Why text is not a date or a time.
pub enum Fault {
    Malformed,
    /// It is well formed, but a field is out of range.
    Range(String),
}

impl From<String> for Fault {
    fn from(complaint: String) -> Self {
        Self::Range(complaint)
    }
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    fn digits(&mut self, count: usize) -> Result<i32, Fault> {
        let digits = self.0.split_off(..count).filter(|digits| digits.iter().all(u8::is_ascii_digit));
        Ok(digits.ok_or(Fault::Malformed)?.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
    }

    /// Separators are used throughout or not at all.
    fn separator(&mut self, byte: u8, wanted: bool) -> Result<(), Fault> {
        if self.eat(byte) == wanted { Ok(()) } else { Err(Fault::Malformed) }
    }

    fn end(&self) -> Result<(), Fault> {
        if self.0.is_empty() { Ok(()) } else { Err(Fault::Malformed) }
    }
}

#[inline(always)]
pub fn parse_day(text: &[u8]) -> Result<Day, Fault> {
    let mut text = Cursor(text);
    let (year, dashes, by_week) = (text.digits(4)?, text.eat(b'-'), text.eat(b'W'));
    let (month_or_week, mut day) = (text.digits(2)?, 1);
    if !by_week || !text.0.is_empty() {
        text.separator(b'-', dashes)?;
        day = text.digits(if by_week { 1 } else { 2 })?;
    }
    text.end()?;
    Ok(if by_week { Day::from_iso_week(year, month_or_week, day) } else { Day::new(year, month_or_week, day) }?)
}

/// Where the date ends. Any character may follow it, even a digit, so the forms with weeks take a guess.
pub fn day_length(text: &[u8]) -> usize {
    let length = match text.get(4..).unwrap_or_default() {
        [b'-', b'W', _, _, b'-', _, b'0'..=b'9', ..] => 8,
        [b'-', b'W', _, _, b'-', ..] => 10,
        [b'-', b'W', ..] => 8,
        [b'-', ..] => 10,
        [b'W', _, _, rest @ ..] => match rest.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            digits @ (0 | 1) => 7 + digits,
            digits => 8 - digits % 2,
        },
        _ => 8,
    };
    length.min(text.len())
}

/// Hours, minutes, seconds and microseconds, unchecked.
#[inline(always)]
fn parse_fields(text: &[u8]) -> Result<[i32; 4], Fault> {
    let mut text = Cursor(text);
    let mut fields = [text.digits(2)?, 0, 0, 0];
    let colons = text.0.starts_with(b":");
    for field in &mut fields[1..3] {
        if !text.0.is_empty() {
            text.separator(b':', colons)?;
            *field = text.digits(2)?;
        }
    }
    if text.eat(b'.') || text.eat(b',') {
        let kept = text.0.len().clamp(1, 6);
        fields[3] = text.digits(kept)? * 10i32.pow(6 - kept as u32);
        while !text.0.is_empty() {
            text.digits(1)?;
        }
    }
    text.end().map(|()| fields)
}

pub struct ParsedTime {
    pub clock: Clock,
    /// The text said 24:00.
    pub next_day: bool,
    pub offset: Option<i64>,
}

#[inline(always)]
pub fn parse_time(text: &[u8]) -> Result<ParsedTime, Fault> {
    let (clock, zone) = text.split_at(scan(text, |lanes| lanes.equal(b'Z') | lanes.equal(b'+') | lanes.equal(b'-')));
    let [hour, minute, second, microsecond] = parse_fields(clock)?;
    let offset = match zone {
        [] => None,
        b"Z" => Some(0),
        [b'Z', ..] => return Err(Fault::Malformed),
        [sign, fields @ ..] => {
            let [hours, minutes, seconds, microseconds] = parse_fields(fields)?.map(i64::from);
            Some(((hours * 3600 + minutes * 60 + seconds) * SECOND + microseconds) * if *sign == b'-' { -1 } else { 1 })
        }
    };
    let next_day = hour == 24;
    if next_day && [minute, second, microsecond] != [0; 3] {
        return Err(Fault::Range("minute, second, and microsecond must be 0 when hour is 24".into()));
    }
    Ok(ParsedTime {
        clock: Clock::new([if next_day { 0 } else { hour }, minute, second, microsecond, 0])?,
        next_day,
        offset,
    })
}

/// Writes the last `WIDTH` digits.
#[inline]
pub fn write_digits<const WIDTH: u32>(out: &mut String, number: u32) {
    (0..WIDTH).rev().for_each(|place| out.push(char::from(b'0' + (number / 10u32.pow(place) % 10) as u8)));
}

pub fn write_day(out: &mut String, day: Day) {
    write_digits::<4>(out, day.year.unsigned_abs());
    for field in [day.month, day.day] {
        out.push('-');
        write_digits::<2>(out, field.into());
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precision {
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
    Microseconds,
}

impl Precision {
    pub fn named(timespec: &str, clock: Clock) -> Option<Self> {
        Some(match timespec {
            "auto" if clock.microsecond == 0 => Self::Seconds,
            "hours" => Self::Hours,
            "minutes" => Self::Minutes,
            "seconds" => Self::Seconds,
            "milliseconds" => Self::Milliseconds,
            "auto" | "microseconds" => Self::Microseconds,
            _ => return None,
        })
    }
}

pub fn write_clock(out: &mut String, clock: Clock, precision: Precision, separator: &str) {
    write_digits::<2>(out, clock.hour.into());
    for (field, needs) in [(clock.minute, Precision::Minutes), (clock.second, Precision::Seconds)] {
        if precision >= needs {
            out.push_str(separator);
            write_digits::<2>(out, field.into());
        }
    }
    if precision > Precision::Seconds {
        out.push('.');
        if precision == Precision::Milliseconds {
            write_digits::<3>(out, clock.microsecond / 1000);
        } else {
            write_digits::<6>(out, clock.microsecond);
        }
    }
}

pub fn write_offset(out: &mut String, offset: i64, separator: &str) {
    out.push(if offset < 0 { '-' } else { '+' });
    let clock = Clock::from_microseconds(offset.abs());
    let precision = match (clock.second, clock.microsecond) {
        (0, 0) => Precision::Minutes,
        (_, 0) => Precision::Seconds,
        _ => Precision::Microseconds,
    };
    write_clock(out, clock, precision, separator);
}
