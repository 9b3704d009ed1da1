//! `_locale`: the C library's locales.

use std::array::from_fn;
use std::ffi::c_char;

use keelback_builtins::locale::Locale;
use keelback_core::prelude::*;

use crate::arguments::CText;
use crate::sys::{Text, c, constants};

/// The encoding of the `LC_CTYPE` locale.
pub fn locale_encoding() -> String {
    match c::nl_langinfo(libc::CODESET).as_bytes() {
        [] => "utf-8".into(),
        name => String::from_utf8_lossy(name).into(),
    }
}

/// Takes the character type from the environment, as a command does when it starts. Gives that locale's name.
pub fn adopt_environment_locale() -> String {
    let name = c::setlocale(libc::LC_CTYPE, Some(Text::new(c"")));
    String::from_utf8_lossy(name.map_or(b"C", Text::as_bytes)).into()
}

/// Makes the character type UTF-8, here and in child processes, if the system has such a locale. Gives its name.
pub fn coerce_locale() -> Option<String> {
    let name = Text::new(c"C.UTF-8");
    c::setlocale(libc::LC_CTYPE, Some(name))?;
    // SAFETY: a command does this as it starts, before there is another thread.
    unsafe { std::env::set_var("LC_CTYPE", "C.UTF-8") };
    Some(String::from_utf8_lossy(name.as_bytes()).into())
}

#[class("locale.Error", base = exc::Exception, subclassable, weakrefs)]
pub struct Error;

/// The sizes of digit groups, with the mark that ends the list.
fn grouping(sizes: &[u8]) -> Vec<Value> {
    let end = sizes.iter().position(|&size| size == c_char::MAX as u8);
    let sizes = sizes[..end.map_or(sizes.len(), |end| end + 1)]
        .iter()
        .chain((end.is_none() && !sizes.is_empty()).then_some(&0));
    sizes.map(|&size| Value::small((size as c_char).into())).collect()
}

/// Tells number formats and regular expressions what the locale now is.
fn share_rules(vm: &Vm) {
    let rules = c::localeconv();
    // SAFETY: the structure's pointers are C strings, which last until the locale changes.
    let bytes = |pointer: *mut c_char| unsafe { Text::from_pointer(pointer) }.map_or(&[][..], Text::as_bytes);
    let locale = Locale {
        decimal_point: String::from_utf8_lossy(bytes(rules.decimal_point)).into(),
        separator: String::from_utf8_lossy(bytes(rules.thousands_sep)).into(),
        grouping: bytes(rules.grouping).into(),
        // SAFETY: these functions take any byte.
        lower: from_fn(|byte| unsafe { libc::tolower(byte as i32) } as u8),
        // SAFETY: as above.
        upper: from_fn(|byte| unsafe { libc::toupper(byte as i32) } as u8),
        // SAFETY: as above.
        alphanumeric: from_fn(|byte| unsafe { libc::isalnum(byte as i32) } != 0),
    };
    locale.install(vm);
}

fn wide(vm: &Vm, text: &Wtf8) -> PyResult<Vec<libc::wchar_t>> {
    if text.as_bytes().contains(&0) {
        return Err(vm.value_error("embedded null character"));
    }
    Ok(text.code_points().map(|code_point| code_point.to_u32() as libc::wchar_t).chain([0]).collect())
}

unsafe extern "C" {
    fn wcscoll(left: *const libc::wchar_t, right: *const libc::wchar_t) -> i32;
    fn wcsxfrm(result: *mut libc::wchar_t, text: *const libc::wchar_t, room: usize) -> usize;
}

fn information_keys(vm: &Vm) -> Ref<Dict> {
    let keys = vm.new_dict();
    constants!(vm, &keys,
        DAY_1 DAY_2 DAY_3 DAY_4 DAY_5 DAY_6 DAY_7 ABDAY_1 ABDAY_2 ABDAY_3 ABDAY_4 ABDAY_5 ABDAY_6 ABDAY_7 MON_1 MON_2 MON_3
        MON_4 MON_5 MON_6 MON_7 MON_8 MON_9 MON_10 MON_11 MON_12 ABMON_1 ABMON_2 ABMON_3 ABMON_4 ABMON_5 ABMON_6 ABMON_7
        ABMON_8 ABMON_9 ABMON_10 ABMON_11 ABMON_12 RADIXCHAR THOUSEP CRNCYSTR D_T_FMT D_FMT T_FMT AM_STR PM_STR CODESET
        T_FMT_AMPM ERA ERA_D_FMT ERA_D_T_FMT ERA_T_FMT ALT_DIGITS YESEXPR NOEXPR
    );
    keys
}

/// The C library's locales. The `locale` module is built on this.
#[module("_locale", classes = [Error])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict, LC_CTYPE LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_NUMERIC LC_ALL);
        dict.define(vm, "CHAR_MAX", c_char::MAX);
        dict.update(vm, information_keys(vm).as_value())
    }

    /// Set the locale of a category, or with no `locale` only ask. Return its name.
    #[function("category, locale=None, /")]
    fn setlocale(vm: &Vm, category: i32, locale: Option<CText>) -> PyResult<Text<'static>> {
        if locale.is_some() {
            vm.check_granted("_locale", "setlocale(name)")?;
        }
        let complaint = if locale.is_some() { "unsupported locale setting" } else { "locale query failed" };
        let name = c::setlocale(category, locale.as_ref().map(CText::c)).ok_or_else(|| vm.raise::<Error>(complaint))?;
        if locale.is_some() {
            share_rules(vm);
        }
        Ok(name)
    }

    /// Return the locale's rules for writing numbers and money.
    #[function]
    fn localeconv(vm: &Vm) -> Ref<Dict> {
        let (rules, dict) = (c::localeconv(), vm.new_dict());
        // SAFETY: the structure's pointers are C strings, which last until the locale changes.
        let text = |pointer: *mut c_char| unsafe { Text::from_pointer(pointer) };
        macro_rules! define {
            ($convert:expr => $($field:ident)*) => { $(dict.define(vm, stringify!($field), $convert(rules.$field));)* };
        }
        define!(text => int_curr_symbol currency_symbol mon_decimal_point mon_thousands_sep positive_sign negative_sign);
        define!(i32::from => int_frac_digits frac_digits p_cs_precedes p_sep_by_space n_cs_precedes n_sep_by_space);
        define!(i32::from => p_sign_posn n_sign_posn);
        define!(text => decimal_point thousands_sep);
        define!(|sizes| grouping(text(sizes).map_or(&[], Text::as_bytes)) => mon_grouping grouping);
        dict
    }

    /// Compare two strings in the locale's order.
    #[function]
    fn strcoll(vm: &Vm, os1: &Wtf8, os2: &Wtf8) -> PyResult<i32> {
        vm.ensure_room(8 * (os1.len() + os2.len()))?;
        let (left, right) = (wide(vm, os1)?, wide(vm, os2)?);
        // SAFETY: both end with a null.
        Ok(unsafe { wcscoll(left.as_ptr(), right.as_ptr()) })
    }

    /// Return a string that sorts as this one does in the locale's order.
    #[function]
    fn strxfrm(vm: &Vm, string: &Wtf8) -> PyResult<Wtf8Buf> {
        vm.ensure_room(32 * string.len())?;
        let text = wide(vm, string)?;
        // SAFETY: the text ends with a null, and the pointer and the length are those of a slice.
        let transform = |key: &mut [libc::wchar_t]| unsafe { wcsxfrm(key.as_mut_ptr(), text.as_ptr(), key.len()) };
        let mut key = vec![0; transform(&mut []) + 1];
        transform(&mut key);
        key.pop();
        let code_points = key.into_iter().map(|code| keelback_core::CodePoint::from_u32(code as u32));
        code_points.collect::<Option<_>>().ok_or_else(|| vm.value_error("character is not in range [U+0000; U+10ffff]"))
    }

    /// Return the item of locale data that a key stands for.
    #[function]
    fn nl_langinfo(vm: &Vm, key: i32) -> PyResult<Text<'static>> {
        // Other items are not strings.
        let is_known = information_keys(vm).iter().any(|(_, known)| known.is(&Value::small(key)));
        if is_known { Ok(c::nl_langinfo(key)) } else { Err(vm.value_error("unsupported langinfo constant")) }
    }

    /// Return the locale's encoding.
    #[function]
    fn getencoding() -> String {
        locale_encoding()
    }
}
