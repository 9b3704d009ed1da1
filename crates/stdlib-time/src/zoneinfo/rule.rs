//! POSIX `TZ` strings, which say what a zone does after its last listed transition. Times are in seconds.

use crate::calendar::{DAY_SECONDS, Day, EPOCH};

const HOUR: i64 = 3600;

/// A name, and how far ahead of UTC it is.
pub type Named<'a> = (&'a str, i64);

#[derive(Clone, Copy)]
enum Date {
    /// From 1, never counting 29 February.
    Julian(i64),
    /// As in CPython, 1 is New Year's Day here too, where POSIX has 0.
    OfYear(i64),
    /// Week 5 is the last, and weekday 0 is Sunday.
    InMonth { month: i64, week: i64, weekday: i64 },
}

/// When clocks change each year, by the time that they show until then.
#[derive(Clone, Copy)]
struct Change {
    date: Date,
    time: i64,
}

impl Change {
    fn in_year(self, year: i32) -> i64 {
        let first_of =
            |month| Day { year: year + i32::from(month > 12), month: (month as u8 - 1) % 12 + 1, day: 1 }.ordinal();
        let ordinal = match self.date {
            Date::Julian(day @ 60..) => first_of(3) + day - 60,
            Date::Julian(day) | Date::OfYear(day) => first_of(1) + day - 1,
            Date::InMonth { month, week, weekday } => {
                let ordinal = first_of(month) + (weekday - first_of(month)).rem_euclid(7) + 7 * (week - 1);
                if ordinal < first_of(month + 1) { ordinal } else { ordinal - 7 }
            }
        };
        ordinal * DAY_SECONDS - EPOCH + self.time
    }
}

/// The part of each year that has daylight saving.
#[derive(Clone, Copy)]
pub struct Season {
    start: Change,
    end: Change,
    standard: i64,
    /// Negative where clocks go back for the season, as in Ireland.
    saving: i64,
}

fn is_between(start: i64, end: i64, time: i64) -> bool {
    if start < end { (start..end).contains(&time) } else { !(end..start).contains(&time) }
}

impl Season {
    pub fn holds_locally(&self, time: i64, year: i32, fold: bool) -> bool {
        let (start, end) = (self.start.in_year(year), self.end.in_year(year));
        if fold == (self.saving >= 0) {
            is_between(start, end - self.saving, time)
        } else {
            is_between(start + self.saving, end, time)
        }
    }

    /// Whether it holds at a time in UTC, and whether the clocks then show a time for the second time.
    pub fn holds_at(&self, time: i64, year: i32) -> (bool, bool) {
        let start = self.start.in_year(year) - self.standard;
        let end = self.end.in_year(year) - self.standard - self.saving;
        let set_back = if self.saving > 0 { end } else { start };
        (is_between(start, end, time), (set_back..set_back + self.saving.abs()).contains(&time))
    }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, wanted: char) -> bool {
        self.0.strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    fn run(&mut self, most: usize, accept: impl Fn(&u8) -> bool) -> &'a str {
        let (run, rest) = self.0.split_at(self.0.bytes().take(most).take_while(accept).count());
        self.0 = rest;
        run
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        Some(self.run(most, u8::is_ascii_digit)).filter(|digits| digits.len() >= fewest)?.parse().ok()
    }

    fn name(&mut self) -> Option<&'a str> {
        let name = if self.eat('<') {
            Some(self.run(usize::MAX, |byte| byte.is_ascii_alphanumeric() || b"+-".contains(byte)))
                .filter(|_| self.eat('>'))?
        } else {
            self.run(usize::MAX, u8::is_ascii_alphabetic)
        };
        Some(name).filter(|name| !name.is_empty())
    }

    fn time(&mut self, most_hours: i64) -> Option<i64> {
        let sign = if !self.eat('+') && self.eat('-') { -1 } else { 1 };
        let mut time = self.number(1, 3).filter(|&hours| hours <= most_hours)? * HOUR;
        for unit in [60, 1] {
            time += if self.eat(':') { self.number(2, 2)? * unit } else { 0 };
        }
        Some(sign * time)
    }

    fn field(&mut self) -> Option<i64> {
        self.eat('.').then(|| self.number(1, 1))?
    }

    fn change(&mut self) -> Option<Change> {
        let date = if self.eat('M') {
            Date::InMonth { month: self.number(1, 2)?, week: self.field()?, weekday: self.field()? }
        } else if self.eat('J') {
            Date::Julian(self.number(1, 3)?)
        } else {
            Date::OfYear(self.number(1, 3)?)
        };
        let (Date::Julian(1..=365)
        | Date::OfYear(..=365)
        | Date::InMonth { month: 1..=12, week: 1..=5, weekday: ..=6 }) = date
        else {
            return None;
        };
        Some(Change { date, time: if self.eat('/') { self.time(167)? } else { 2 * HOUR } })
    }
}

type Summer<'a> = (Named<'a>, Season);

/// Standard time, and daylight saving time if there is any. An error is the start of a message.
pub fn parse(text: &str) -> Result<(Named<'_>, Option<Summer<'_>>), &'static str> {
    let mut cursor = Cursor(text);
    let standard_name = cursor.name().ok_or("Invalid STD format in")?;
    let standard = -cursor.time(24).ok_or("Invalid STD offset in")?;
    if cursor.0.is_empty() {
        return Ok(((standard_name, standard), None));
    }
    let summer_name = cursor.name().ok_or("Invalid DST format in")?;
    let summer =
        if cursor.0.starts_with(',') { standard + HOUR } else { -cursor.time(24).ok_or("Invalid DST offset in")? };
    let mut change = || {
        cursor.eat(',').then_some(()).ok_or("Missing transition rules in TZ string:")?;
        cursor.change().ok_or("Malformed transition rule in TZ string:")
    };
    let season = Season { start: change()?, end: change()?, standard, saving: summer - standard };
    if !cursor.0.is_empty() {
        return Err("Extraneous characters at end of TZ string:");
    }
    Ok(((standard_name, standard), Some(((summer_name, summer), season))))
}
