//! The struct sequences of `sys`.

use keelback_builtins::numbers::DEFAULT_MAX_STR_DIGITS;
use keelback_builtins::struct_sequence;
use keelback_core::prelude::*;
use keelback_numeric::hash;

use crate::Flags;

/// The release of Python whose language and library these are.
pub const VERSION: [i32; 3] = [3, 14, 6];
/// The least limit on digits that a program may set.
pub const LEAST_MAX_STR_DIGITS: usize = 640;

struct_sequence! {
    /// A version number, in parts.
    struct VersionInfo = "sys.version_info" { major, minor, micro, releaselevel, serial } sealed
}

struct_sequence! {
    /// What the command line and the environment asked for.
    struct FlagsRecord = "sys.flags" {
        debug, inspect, interactive, optimize, dont_write_bytecode, no_user_site, no_site, ignore_environment, verbose,
        bytes_warning, quiet, hash_randomization, isolated, dev_mode, utf8_mode, warn_default_encoding, safe_path,
        int_max_str_digits,
    } hidden { gil, thread_inherit_context, context_aware_warnings } sealed
}

struct_sequence! {
    /// The range and precision of floats.
    struct FloatInfo = "sys.float_info" {
        max, max_exp, max_10_exp, min, min_exp, min_10_exp, dig, mant_dig, epsilon, radix, rounds,
    }
}

struct_sequence! {
    /// The digits in which the sizes of integers are reported, and the limits on their text.
    struct IntInfo = "sys.int_info" { bits_per_digit, sizeof_digit, default_max_str_digits, str_digits_check_threshold }
}

struct_sequence! {
    /// The parameters of hashing.
    struct HashInfo = "sys.hash_info" { width, modulus, inf, nan, imag, algorithm, hash_bits, seed_bits, cutoff }
}

struct_sequence! {
    /// What threads are built on.
    struct ThreadInfo = "sys.thread_info" { name, lock, version }
}

struct_sequence! {
    /// What is called when an asynchronous generator starts, and when it is dropped unfinished.
    pub struct AsyncGeneratorHooks = "asyncgen_hooks" { firstiter, finalizer }
}

struct_sequence! {
    /// What sys.unraisablehook is given.
    pub struct UnraisableHookArgs = "UnraisableHookArgs" { exc_type, exc_value, exc_traceback, err_msg, object }
}

macro_rules! values {
    ($vm:expr; $($value:expr),* $(,)?) => { [$($value.into_value($vm)),*] };
}

/// `version_info` and `hexversion`.
pub fn version(vm: &Vm, [major, minor, micro]: [i32; 3]) -> (Value, Value) {
    let info = VersionInfo::make(vm, values![vm; major, minor, micro, "final", 0]);
    (info, Value::small(major << 24 | minor << 16 | micro << 8 | 0xf0))
}

pub fn flags(vm: &Vm, flags: &Flags) -> Value {
    let number = u32::from;
    let fields = values![vm;
        flags.debug,
        flags.inspect,
        flags.interactive,
        flags.optimize,
        number(flags.dont_write_bytecode),
        number(flags.no_user_site),
        number(flags.no_site),
        number(flags.ignore_environment),
        flags.verbose,
        flags.bytes_warning,
        flags.quiet,
        number(flags.hash_randomization),
        number(flags.isolated),
        flags.dev_mode,
        number(flags.utf8_mode),
        number(flags.warn_default_encoding),
        flags.safe_path,
        flags.int_max_str_digits.unwrap_or(DEFAULT_MAX_STR_DIGITS),
        1,
        number(flags.thread_inherit_context),
        number(flags.context_aware_warnings),
    ];
    FlagsRecord::make(vm, fields)
}

/// Adds the records that are the same in every run.
pub fn define_constants(vm: &Vm, sys: &Dict) {
    let floats = values![vm;
        f64::MAX, f64::MAX_EXP, f64::MAX_10_EXP, f64::MIN_POSITIVE, f64::MIN_EXP, f64::MIN_10_EXP, f64::DIGITS,
        f64::MANTISSA_DIGITS, f64::EPSILON, f64::RADIX, 1,
    ];
    let hashes = values![vm; 64, hash::MODULUS, hash::INFINITY, 0, hash::IMAGINARY, "siphash13", 64, 128, 0];
    sys.define(vm, "float_info", FloatInfo::make(vm, floats));
    sys.define(vm, "int_info", IntInfo::make(vm, values![vm; 30, 4, DEFAULT_MAX_STR_DIGITS, LEAST_MAX_STR_DIGITS]));
    sys.define(vm, "hash_info", HashInfo::make(vm, hashes));
    sys.define(vm, "thread_info", ThreadInfo::make(vm, values![vm; "pthread", "mutex+cond", ()]));
}
