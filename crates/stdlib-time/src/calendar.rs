//! The proleptic Gregorian calendar, and the time of day. Constructors give CPython's complaint as their error.

use std::ops::RangeInclusive;

pub const YEARS: RangeInclusive<i32> = 1..=9999;
pub const SECOND: i64 = 1_000_000;
pub const DAY_SECONDS: i64 = 86_400;
pub const DAY: i64 = DAY_SECONDS * SECOND;
const LAST_ORDINAL: i64 = 3_652_059;
/// The start of 1970, in seconds.
pub const EPOCH: i64 = 719_163 * DAY_SECONDS;

const DAYS_IN_400_YEARS: i64 = 146_097;
/// Counting years from March puts the leap day last. This is the ordinal of 1 March in year 0.
const FIRST_MARCH: i64 = -305;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

fn days_in_month(year: i32, month: i32) -> i32 {
    match month {
        2 => 28 + i32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[inline]
fn within(name: &str, value: i32, range: RangeInclusive<i32>) -> Result<i32, String> {
    if range.contains(&value) { Ok(value) } else { Err(outside(name, value.into(), range)) }
}

#[cold]
fn outside(name: &str, value: i64, range: RangeInclusive<i32>) -> String {
    format!("{name} must be in {}..{}, not {value}", range.start(), range.end())
}

impl Day {
    pub const FIRST: Self = Self { year: 1, month: 1, day: 1 };
    pub const LAST: Self = Self { year: 9999, month: 12, day: 31 };

    #[inline]
    pub fn new(year: i32, month: i32, day: i32) -> Result<Self, String> {
        let last = days_in_month(within("year", year, YEARS)?, within("month", month, 1..=12)?);
        if !(1..=last).contains(&day) {
            return Err(format!("day {day} must be in range 1..{last} for month {month} in year {year}"));
        }
        Ok(Self { year, month: month as u8, day: day as u8 })
    }

    #[inline(always)]
    pub fn from_ordinal(ordinal: i64) -> Result<Self, String> {
        if !(1..=LAST_ORDINAL).contains(&ordinal) {
            let days = ordinal - FIRST_MARCH;
            let of_era = Self::after_first_march(days.rem_euclid(DAYS_IN_400_YEARS) as u32);
            return Err(outside("year", days.div_euclid(DAYS_IN_400_YEARS) * 400 + i64::from(of_era.year), YEARS));
        }
        Ok(Self::after_first_march((ordinal - FIRST_MARCH) as u32))
    }

    /// Counts in quarter days, which spreads the leap days evenly (Neri and Schneider, 2022).
    #[inline(always)]
    fn after_first_march(days: u32) -> Self {
        let (century, of_century) = ((4 * days + 3) / 146_097, ((4 * days + 3) % 146_097) | 3);
        let (year, of_year) = (100 * century + of_century / 1461, of_century % 1461 / 4);
        let month = (5 * of_year + 2) / 153;
        Self {
            year: (year + u32::from(month >= 10)) as i32,
            month: if month >= 10 { month - 9 } else { month + 3 } as u8,
            day: (of_year - (153 * month + 2) / 5 + 1) as u8,
        }
    }

    pub fn from_iso_week(year: i32, week: i32, weekday: i32) -> Result<Self, String> {
        let first = first_iso_monday(within("year", year, YEARS)?);
        if !(1..=(first_iso_monday(year + 1) - first) / 7).contains(&week.into()) {
            return Err(format!("Invalid week: {week}"));
        }
        if !(1..=7).contains(&weekday) {
            return Err(format!("Invalid weekday: {weekday} (range is [1, 7])"));
        }
        Self::from_ordinal(first + i64::from((week - 1) * 7 + weekday - 1))
    }

    #[inline]
    pub fn ordinal(self) -> i64 {
        // One more cycle of 400 years keeps the arithmetic unsigned.
        let (year, month) = ((self.year + 400) as u32 - u32::from(self.month < 3), (u32::from(self.month) + 9) % 12);
        let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + u32::from(self.day);
        FIRST_MARCH - DAYS_IN_400_YEARS - 1 + i64::from(days)
    }

    /// Monday is 0.
    pub fn weekday(self) -> i64 {
        (self.ordinal() + 6).rem_euclid(7)
    }

    pub fn day_of_year(self) -> i64 {
        self.ordinal() - Self { month: 1, day: 0, ..self }.ordinal()
    }

    /// The ISO year, week and weekday.
    pub fn iso_week(self) -> [i64; 3] {
        let ordinal = self.ordinal();
        let year = self.year + i32::from(ordinal >= first_iso_monday(self.year + 1))
            - i32::from(ordinal < first_iso_monday(self.year));
        [year.into(), (ordinal - first_iso_monday(year)) / 7 + 1, self.weekday() + 1]
    }

    pub fn to_state(self) -> [u8; 4] {
        [(self.year >> 8) as u8, self.year as u8, self.month, self.day]
    }

    /// Like CPython, this trusts a pickle. No method panics on a day that does not exist.
    pub fn from_state([high, low, month, day]: [u8; 4]) -> Self {
        Self { year: u16::from_be_bytes([high, low]).into(), month, day }
    }
}

/// Week 1 is the one with 4 January in it.
fn first_iso_monday(year: i32) -> i64 {
    let fourth = Day { year, month: 1, day: 4 };
    fourth.ordinal() - fourth.weekday()
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Clock {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    pub microsecond: u32,
    /// This is the second time that the clock shows this today.
    pub fold: bool,
}

impl Clock {
    pub const LAST: Self = Self { hour: 23, minute: 59, second: 59, microsecond: 999_999, fold: false };

    #[inline]
    pub fn new([hour, minute, second, microsecond, fold]: [i32; 5]) -> Result<Self, String> {
        Ok(Self {
            hour: within("hour", hour, 0..=23)? as u8,
            minute: within("minute", minute, 0..=59)? as u8,
            second: within("second", second, 0..=59)? as u8,
            microsecond: within("microsecond", microsecond, 0..=999_999)? as u32,
            fold: if matches!(fold, 0 | 1) {
                fold == 1
            } else {
                Err(format!("fold must be either 0 or 1, not {fold}"))?
            },
        })
    }

    /// What `new` takes.
    pub fn fields(self) -> [i32; 5] {
        [self.hour.into(), self.minute.into(), self.second.into(), self.microsecond as i32, self.fold.into()]
    }

    /// `microseconds` is less than a day.
    #[inline(always)]
    pub fn from_microseconds(microseconds: i64) -> Self {
        let (seconds, microsecond) = ((microseconds / SECOND) as u32, (microseconds % SECOND) as u32);
        let (hour, minute, second) = ((seconds / 3600) as u8, (seconds / 60 % 60) as u8, (seconds % 60) as u8);
        Self { hour, minute, second, microsecond, fold: false }
    }

    #[inline]
    pub fn microseconds(self) -> i64 {
        let seconds = i64::from(self.hour) * 3600 + i64::from(self.minute) * 60 + i64::from(self.second);
        seconds * SECOND + i64::from(self.microsecond)
    }

    pub fn to_state(self) -> [u8; 6] {
        let [_, high, middle, low] = self.microsecond.to_be_bytes();
        [self.hour, self.minute, self.second, high, middle, low]
    }

    pub fn from_state([hour, minute, second, high, middle, low]: [u8; 6], fold: bool) -> Self {
        Self { hour, minute, second, microsecond: u32::from_be_bytes([0, high, middle, low]), fold }
    }
}
