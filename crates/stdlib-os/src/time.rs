//! `time`: clocks, sleep, and the C library's calendar.

use std::ffi::CString;

use keelback_builtins::containers::structs::field;
use keelback_builtins::runtime::namespace;
use keelback_builtins::struct_sequence;
use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{OsText, Unsigned, audit};
use crate::clock::{Deadline, Nanoseconds, Rounding, to_timespec};
use crate::sys::{self, Errno, Status, Text, Zeroed, c, constants, filled};

struct_sequence! {
    /// A moment in parts, as `gmtime` and `localtime` give it.
    ///
    /// The year is in full. Months and days count from 1, and weekdays from 0 for Monday.
    pub struct StructTime = "time.struct_time" {
        tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, tm_yday, tm_isdst
    } hidden { tm_zone, tm_gmtoff }
}

type Calendar = for<'a> extern "C" fn(&i64, &'a mut libc::tm) -> Option<&'a libc::tm>;

fn read_clock(vm: &Vm, clock: i32) -> PyResult<Nanoseconds> {
    Nanoseconds::read(clock).or_raise(vm)
}

/// A timestamp, or now for `None`.
fn whole_seconds(vm: &Vm, seconds: &Value) -> PyResult<i64> {
    let now = || read_clock(vm, libc::CLOCK_REALTIME).map(Nanoseconds::timespec);
    Ok(seconds.some().map_or_else(now, |seconds| to_timespec(vm, seconds))?.tv_sec)
}

fn split(vm: &Vm, seconds: i64, calendar: Calendar) -> PyResult<libc::tm> {
    calendar(&seconds, &mut libc::tm::zeroed()).copied().ok_or_else(|| Errno::last().raise(vm))
}

fn zone_name(vm: &Vm, time: &libc::tm) -> Value {
    // SAFETY: the C library filled in the structure, and keeps the names of zones for good.
    unsafe { Text::from_pointer(time.tm_zone) }.into_value(vm)
}

fn struct_time(vm: &Vm, time: &libc::tm) -> Value {
    let year = vm.int(i64::from(time.tm_year) + 1900);
    let (month, weekday, day_of_year) = (time.tm_mon + 1, (time.tm_wday + 6) % 7, time.tm_yday + 1);
    let parts = [month, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec, weekday, day_of_year, time.tm_isdst];
    StructTime::make(
        vm,
        [year].into_iter().chain(parts.map(Value::small)).chain([zone_name(vm, time), vm.int(time.tm_gmtoff)]),
    )
}

/// A time tuple as C has it.
struct Parts {
    time: libc::tm,
    /// What `time.tm_zone` points to, unless that is the C library's own.
    _zone: Option<OsText>,
}

impl Parts {
    fn new(vm: &Vm, value: &Value, function: &str) -> PyResult<Self> {
        let tuple = value.downcast::<Tuple>().ok_or_else(|| vm.type_error("Tuple or struct_time argument required"))?;
        let numbers = tuple.items().iter().take(10).map(|item| vm.to_i32(item)).collect::<PyResult<Vec<_>>>();
        let [year, month, tm_mday, tm_hour, tm_min, tm_sec, weekday, day_of_year, tm_isdst] = numbers?[..] else {
            return Err(vm.type_error(format!("{function}(): illegal time tuple argument")));
        };
        let tm_year = year.checked_sub(1900).ok_or_else(|| vm.overflow_error("year out of range"))?;
        let (tm_mon, tm_wday, tm_yday) =
            (month.wrapping_sub(1), weekday.wrapping_add(1) % 7, day_of_year.wrapping_sub(1));
        let hidden =
            |index| Some(field(tuple, index)).filter(|field| value.is_exactly::<StructTime>() && !field.is_none());
        let zone = hidden(9).map(|zone| OsText::new(vm, &zone)).transpose()?;
        let tm_zone = zone.as_ref().map_or(std::ptr::null(), |zone| zone.0.as_ptr());
        let tm_gmtoff = hidden(10).map_or(Ok(0), |offset| vm.to_i64(&offset, "long"))?;
        let time = libc::tm {
            tm_sec,
            tm_min,
            tm_hour,
            tm_mday,
            tm_mon,
            tm_year,
            tm_wday,
            tm_yday,
            tm_isdst,
            tm_gmtoff,
            tm_zone,
        };
        Ok(Self { time, _zone: zone })
    }

    /// Parts that are safe to print: those given, or the local time now. Zero serves for a month or day that has none.
    fn printable(vm: &Vm, value: Option<&Value>, function: &str) -> PyResult<Self> {
        let Some(value) = value else {
            return Ok(Self { time: split(vm, whole_seconds(vm, &Value::NONE)?, c::localtime_r)?, _zone: None });
        };
        let mut parts = Self::new(vm, value, function)?;
        let time = &mut parts.time;
        let ranges = [
            (time.tm_mon, -1..=11, "month"),
            (time.tm_mday, 0..=31, "day of month"),
            (time.tm_hour, 0..=23, "hour"),
            (time.tm_min, 0..=59, "minute"),
            (time.tm_sec, 0..=61, "seconds"),
            (time.tm_wday, 0..=6, "day of week"),
            (time.tm_yday, -1..=365, "day of year"),
        ];
        if let Some((.., part)) = ranges.into_iter().find(|(number, range, _)| !range.contains(number)) {
            return Err(vm.value_error(format!("{part} out of range")));
        }
        (time.tm_mon, time.tm_mday, time.tm_yday) = (time.tm_mon.max(0), time.tm_mday.max(1), time.tm_yday.max(0));
        time.tm_isdst = time.tm_isdst.signum();
        Ok(parts)
    }

    /// `format` has no null character.
    fn format(&self, format: &[u8]) -> Vec<u8> {
        // The space at the end tells an empty result from a buffer that is too small.
        let format = CString::new([format, b" "].concat()).unwrap_or_default();
        let mut buffer = vec![0u8; 256];
        while buffer.len() <= 1024 * format.as_bytes().len() {
            // SAFETY: the buffer is a slice, the format a C string, and the zone's name is null or alive.
            match unsafe { libc::strftime(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), &self.time) } {
                0 => buffer.resize(2 * buffer.len(), 0),
                length => return buffer[..length - 1].to_vec(),
            }
        }
        Vec::new()
    }
}

fn traditional_text(time: &libc::tm) -> String {
    let name = |names: &'static str, index: i32| &names[3 * index as usize..][..3];
    let (weekday, month) =
        (name("SunMonTueWedThuFriSat", time.tm_wday), name("JanFebMarAprMayJunJulAugSepOctNovDec", time.tm_mon));
    let libc::tm { tm_mday, tm_hour, tm_min, tm_sec, .. } = time;
    format!("{weekday} {month}{tm_mday:3} {tm_hour:02}:{tm_min:02}:{tm_sec:02} {}", i64::from(time.tm_year) + 1900)
}

/// Defines `timezone` and its kin, from this year's January and July.
fn describe_zone(vm: &Vm, dict: &Dict) -> PyResult<()> {
    const YEAR: i64 = (365 * 24 + 6) * 3600;
    let new_year = whole_seconds(vm, &Value::NONE)? / YEAR * YEAR;
    let (january, july) = (split(vm, new_year, c::localtime_r)?, split(vm, new_year + YEAR / 2, c::localtime_r)?);
    let (standard, summer) = if january.tm_gmtoff > july.tm_gmtoff { (july, january) } else { (january, july) };
    dict.define(vm, "timezone", -standard.tm_gmtoff);
    dict.define(vm, "altzone", -summer.tm_gmtoff);
    dict.define(vm, "daylight", i32::from(standard.tm_gmtoff != summer.tm_gmtoff));
    dict.define(vm, "tzname", (zone_name(vm, &standard), zone_name(vm, &summer)));
    Ok(())
}

/// Clocks, sleep and calendar time.
///
/// A moment is a number of seconds since the start of 1970 in UTC, or a `struct_time` that has it in parts.
#[module("time", classes = [StructTime])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict, CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_MONOTONIC_RAW CLOCK_PROCESS_CPUTIME_ID);
        constants!(vm, dict, CLOCK_THREAD_CPUTIME_ID CLOCK_BOOTTIME CLOCK_TAI);
        dict.define(vm, "_STRUCT_TM_ITEMS", 11);
        describe_zone(vm, dict)
    }

    /// Return the seconds since the start of 1970 in UTC.
    #[function]
    fn time(vm: &Vm) -> PyResult<f64> {
        clock_gettime(vm, libc::CLOCK_REALTIME)
    }

    /// Like `time`, in whole nanoseconds.
    #[function]
    fn time_ns(vm: &Vm) -> PyResult<i64> {
        clock_gettime_ns(vm, libc::CLOCK_REALTIME)
    }

    /// Return the seconds on a precise clock that never goes back. Only differences have a meaning.
    #[function]
    #[function(name = "perf_counter")]
    fn monotonic() -> f64 {
        Nanoseconds::monotonic().seconds()
    }

    /// Like `monotonic`, in whole nanoseconds.
    #[function]
    #[function(name = "perf_counter_ns")]
    fn monotonic_ns() -> i64 {
        Nanoseconds::monotonic().0
    }

    /// Return the seconds of processor time that this process has used.
    #[function]
    fn process_time(vm: &Vm) -> PyResult<f64> {
        clock_gettime(vm, libc::CLOCK_PROCESS_CPUTIME_ID)
    }

    /// Like `process_time`, in whole nanoseconds.
    #[function]
    fn process_time_ns(vm: &Vm) -> PyResult<i64> {
        clock_gettime_ns(vm, libc::CLOCK_PROCESS_CPUTIME_ID)
    }

    /// Return the seconds of processor time that this thread has used.
    #[function]
    fn thread_time(vm: &Vm) -> PyResult<f64> {
        clock_gettime(vm, libc::CLOCK_THREAD_CPUTIME_ID)
    }

    /// Like `thread_time`, in whole nanoseconds.
    #[function]
    fn thread_time_ns(vm: &Vm) -> PyResult<i64> {
        clock_gettime_ns(vm, libc::CLOCK_THREAD_CPUTIME_ID)
    }

    /// Return a clock's time in seconds.
    #[function]
    fn clock_gettime(vm: &Vm, clk_id: i32) -> PyResult<f64> {
        read_clock(vm, clk_id).map(Nanoseconds::seconds)
    }

    /// Return a clock's time in whole nanoseconds.
    #[function]
    fn clock_gettime_ns(vm: &Vm, clk_id: i32) -> PyResult<i64> {
        Ok(read_clock(vm, clk_id)?.0)
    }

    /// Set a clock to a time in seconds.
    #[function]
    fn clock_settime(vm: &Vm, clk_id: i32, time: &Value) -> PyResult<()> {
        clock_settime_ns(vm, clk_id, Nanoseconds::from_seconds(vm, time, Rounding::Floor)?.0)
    }

    /// Set a clock to a time in nanoseconds.
    #[function]
    fn clock_settime_ns(vm: &Vm, clk_id: i32, time: i64) -> PyResult<()> {
        c::clock_settime(clk_id, &Nanoseconds(time).timespec()).done(vm)
    }

    /// Return the seconds between two ticks of a clock.
    #[function]
    fn clock_getres(vm: &Vm, clk_id: i32) -> PyResult<f64> {
        Ok(Nanoseconds::from(filled(|tick| c::clock_getres(clk_id, tick)).or_raise(vm)?).seconds())
    }

    /// Return the clock that measures a running thread's processor time.
    #[function]
    fn pthread_getcpuclockid(vm: &Vm, thread_id: Unsigned) -> PyResult<i32> {
        let mut clock = 0;
        let code = match crate::thread::is_running(vm, thread_id.0) {
            // SAFETY: the thread is running, and cannot finish while this one holds the interpreter's lock.
            true => unsafe { libc::pthread_getcpuclockid(thread_id.0, &mut clock) },
            false => libc::ESRCH,
        };
        Errno::returned(code).or_raise(vm).map(|()| clock)
    }

    /// Describe the clock behind one of this module's functions.
    #[function]
    fn get_clock_info(vm: &Vm, name: &str) -> PyResult {
        let (clock, suffix) = match name {
            "time" => (libc::CLOCK_REALTIME, "REALTIME"),
            "monotonic" | "perf_counter" => (libc::CLOCK_MONOTONIC, "MONOTONIC"),
            "process_time" => (libc::CLOCK_PROCESS_CPUTIME_ID, "PROCESS_CPUTIME_ID"),
            "thread_time" => (libc::CLOCK_THREAD_CPUTIME_ID, "THREAD_CPUTIME_ID"),
            _ => return Err(vm.value_error("unknown clock")),
        };
        let attributes = [
            ("implementation", format!("clock_gettime(CLOCK_{suffix})").into_value(vm)),
            ("monotonic", Value::bool(clock != libc::CLOCK_REALTIME)),
            ("adjustable", Value::bool(clock == libc::CLOCK_REALTIME)),
            ("resolution", vm.float(clock_getres(vm, clock)?)),
        ];
        Ok(namespace(vm, &attributes))
    }

    /// Wait for at least this many seconds, unless a signal's handler raises.
    #[function]
    fn sleep(vm: &Vm, seconds: &Value) -> PyResult<()> {
        audit!(vm, "time.sleep", seconds)?;
        let length = Nanoseconds::from_seconds(vm, seconds, Rounding::AwayFromZero)?;
        let (deadline, is_supervised) =
            (Deadline::after(Some(length).filter(|length| length.0 >= 0)), vm.is_supervised());
        let end = deadline.timespec().ok_or_else(|| vm.value_error("sleep length must be non-negative"))?;
        sys::blocking(vm, || {
            let slice = deadline.slice(is_supervised);
            Errno::returned(c::clock_nanosleep(
                libc::CLOCK_MONOTONIC,
                libc::TIMER_ABSTIME,
                &slice.unwrap_or(end),
                None,
            ))?;
            if slice.is_some() { Err(Errno(libc::EINTR)) } else { Ok(()) }
        })
    }

    /// Split a timestamp, or the time now, into its parts in UTC.
    #[function("seconds=None, /")]
    fn gmtime(vm: &Vm, seconds: &Value) -> PyResult {
        Ok(struct_time(vm, &split(vm, whole_seconds(vm, seconds)?, c::gmtime_r)?))
    }

    /// Split a timestamp, or the time now, into its parts in the local zone.
    #[function("seconds=None, /")]
    fn localtime(vm: &Vm, seconds: &Value) -> PyResult {
        Ok(struct_time(vm, &split(vm, whole_seconds(vm, seconds)?, c::localtime_r)?))
    }

    /// Return the timestamp of a time tuple in the local zone.
    #[function]
    fn mktime(vm: &Vm, tuple: &Value) -> PyResult<f64> {
        // Success overwrites the weekday, which tells a timestamp of -1 from failure.
        let mut time = libc::tm { tm_wday: -1, ..Parts::new(vm, tuple, "mktime")?.time };
        let seconds = c::mktime(&mut time);
        if time.tm_wday == -1 { Err(vm.overflow_error("mktime argument out of range")) } else { Ok(seconds as f64) }
    }

    /// Write a time tuple, or the time now, like 'Sat Jun  6 16:26:11 1998'.
    #[function]
    fn asctime(vm: &Vm, tuple: Option<&Value>) -> PyResult<String> {
        Ok(traditional_text(&Parts::printable(vm, tuple, "asctime")?.time))
    }

    /// Return `asctime(localtime(seconds))`.
    #[function("seconds=None, /")]
    fn ctime(vm: &Vm, seconds: &Value) -> PyResult<String> {
        Ok(traditional_text(&split(vm, whole_seconds(vm, seconds)?, c::localtime_r)?))
    }

    /// Write a time tuple, or the time now, by a format with codes such as %Y, %m, %d, %H, %M and %S.
    #[function]
    fn strftime(vm: &Vm, format: &Wtf8, tuple: Option<&Value>) -> PyResult<Wtf8Buf> {
        vm.ensure_room(8 * format.len())?;
        let parts = Parts::printable(vm, tuple, "strftime")?;
        let (mut result, mut rest) = (Wtf8Buf::new(), format);
        // C sees only runs of ASCII. What follows each, up to the next code, is copied.
        while !rest.is_empty() {
            let bytes = rest.as_bytes();
            let codes = bytes.iter().position(|byte| !(1..0x80).contains(byte)).unwrap_or(bytes.len());
            let next = memchr::memchr(b'%', &bytes[codes..]).map_or(bytes.len(), |at| codes + at);
            result.push_wtf8(keelback_builtins::text::codecs::fs_decode(vm, &parts.format(&bytes[..codes])).as_wtf8());
            result.push_wtf8(&rest[codes..next]);
            rest = &rest[next..];
        }
        Ok(result)
    }

    /// Read a `struct_time` from text, by a format like that of `strftime`.
    #[function]
    fn strptime(vm: &Vm, args: &[Value]) -> PyResult {
        vm.call(&vm.import_attr("_strptime", "_strptime_time")?, args)
    }

    /// Take the local zone from the TZ environment variable again.
    #[function]
    fn tzset(vm: &Vm) -> PyResult<()> {
        c::tzset();
        vm.import("time")?.downcast::<Module>().map_or(Ok(()), |module| describe_zone(vm, module.dict()))
    }
}
