//! The methods that `str`, `bytes` and `bytearray` all have.

use keelback_core::prelude::*;
use keelback_text::ops::{self, Ends, Justify, Recase};

use super::ByteArray;
use super::format::{fill_only_gap, interpolate};
use super::textual::{Textual, This};

macro_rules! shared_methods {
    ($($module:ident for $type:ty, $padding:tt;)*) => {$(#[methods($type)] pub(super) mod $module {
        type Me<'a> = This<'a, $type>;

        /// The index of the first `sub` within [start:end], or -1.
        #[method("sub, start=None, end=None, /")]
        fn find(vm: &Vm, this: Me, sub: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<isize> {
            Ok(this.find(vm, "find", sub, (start, end))?.map_or(-1, |index| index as isize))
        }

        /// The index of the last `sub` within [start:end], or -1.
        #[method("sub, start=None, end=None, /")]
        fn rfind(vm: &Vm, this: Me, sub: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<isize> {
            Ok(this.find(vm, "rfind", sub, (start, end))?.map_or(-1, |index| index as isize))
        }

        /// The index of the first `sub` within [start:end]. Raises ValueError if there is none.
        #[method("sub, start=None, end=None, /")]
        fn index(vm: &Vm, this: Me, sub: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<usize> {
            this.index(vm, "index", sub, (start, end))
        }

        /// The index of the last `sub` within [start:end]. Raises ValueError if there is none.
        #[method("sub, start=None, end=None, /")]
        fn rindex(vm: &Vm, this: Me, sub: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<usize> {
            this.index(vm, "rindex", sub, (start, end))
        }

        /// How many times `sub` occurs within [start:end], without overlapping.
        #[method("sub, start=None, end=None, /")]
        fn count(vm: &Vm, this: Me, sub: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<usize> {
            this.count(vm, sub, (start, end))
        }

        /// Whether [start:end] begins with `prefix`, or with any in a tuple of them.
        #[method("prefix, start=None, end=None, /")]
        fn startswith(vm: &Vm, this: Me, prefix: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<bool> {
            this.has_affix(vm, "startswith", prefix, (start, end))
        }

        /// A copy without `prefix`, if it is there.
        #[method]
        fn removeprefix(vm: &Vm, this: Me, prefix: &Value) -> PyResult {
            this.remove_affix(vm, "removeprefix", prefix)
        }

        /// Whether [start:end] ends with `suffix`, or with any in a tuple of them.
        #[method("suffix, start=None, end=None, /")]
        fn endswith(vm: &Vm, this: Me, suffix: &Value, start: Option<Clamped>, end: Option<Clamped>) -> PyResult<bool> {
            this.has_affix(vm, "endswith", suffix, (start, end))
        }

        /// A copy without `suffix`, if it is there.
        #[method]
        fn removesuffix(vm: &Vm, this: Me, suffix: &Value) -> PyResult {
            this.remove_affix(vm, "removesuffix", suffix)
        }

        /// The parts between each `sep` or run of whitespace, cutting at most `maxsplit` times from the left.
        #[method("sep=None, maxsplit=-1")]
        fn split(vm: &Vm, this: Me, sep: Option<&Value>, maxsplit: isize) -> PyResult<Vec<Value>> {
            this.split(vm, sep, maxsplit, false)
        }

        /// What comes before the first `sep`, that separator, and what comes after it.
        #[method]
        fn partition(vm: &Vm, this: Me, sep: &Value) -> PyResult<Ref<Tuple>> {
            this.partition(vm, sep, false)
        }

        /// The parts between each `sep` or run of whitespace, cutting at most `maxsplit` times from the right.
        #[method("sep=None, maxsplit=-1")]
        fn rsplit(vm: &Vm, this: Me, sep: Option<&Value>, maxsplit: isize) -> PyResult<Vec<Value>> {
            this.split(vm, sep, maxsplit, true)
        }

        /// What comes before the last `sep`, that separator, and what comes after it.
        #[method]
        fn rpartition(vm: &Vm, this: Me, sep: &Value) -> PyResult<Ref<Tuple>> {
            this.partition(vm, sep, true)
        }

        /// The lines, with their endings if `keepends`.
        #[method("keepends=False")]
        fn splitlines(vm: &Vm, this: Me, keepends: bool) -> PyResult<Vec<Value>> {
            let mut lines = Ok(Vec::new());
            ops::split_lines(this.text(), keepends, |line| this.gather(vm, &mut lines, line));
            lines
        }

        /// A copy without whitespace, or any of `chars`, at either end.
        #[method("chars=None, /")]
        fn strip(vm: &Vm, this: Me, chars: Option<&Value>) -> PyResult {
            this.strip(vm, "strip", chars, Ends::Both)
        }

        /// A copy without whitespace, or any of `chars`, at the start.
        #[method("chars=None, /")]
        fn lstrip(vm: &Vm, this: Me, chars: Option<&Value>) -> PyResult {
            this.strip(vm, "lstrip", chars, Ends::Left)
        }

        /// A copy without whitespace, or any of `chars`, at the end.
        #[method("chars=None, /")]
        fn rstrip(vm: &Vm, this: Me, chars: Option<&Value>) -> PyResult {
            this.strip(vm, "rstrip", chars, Ends::Right)
        }

        /// A copy padded on both sides to `width`.
        #[method($padding)]
        fn center(vm: &Vm, this: Me, width: isize, fillchar: Option<&Value>) -> PyResult {
            this.justify(vm, "center", width, fillchar, Justify::Center)
        }

        /// A copy padded on the right to `width`.
        #[method($padding)]
        fn ljust(vm: &Vm, this: Me, width: isize, fillchar: Option<&Value>) -> PyResult {
            this.justify(vm, "ljust", width, fillchar, Justify::Left)
        }

        /// A copy padded on the left to `width`.
        #[method($padding)]
        fn rjust(vm: &Vm, this: Me, width: isize, fillchar: Option<&Value>) -> PyResult {
            this.justify(vm, "rjust", width, fillchar, Justify::Right)
        }

        /// A copy padded to `width` with zeros, after any sign.
        #[method]
        fn zfill(vm: &Vm, this: Me, width: isize) -> PyResult {
            this.edited(vm, ops::zero_fill(this.text(), width.max(0) as usize))
        }

        /// A copy with spaces in place of tabs.
        #[method("tabsize=8")]
        fn expandtabs(vm: &Vm, this: Me, tabsize: i32) -> PyResult {
            this.edited(vm, ops::expand_tabs(this.text(), tabsize.max(0) as usize))
        }

        /// The items of `iterable`, with this between them.
        #[method]
        fn join(vm: &Vm, this: Me, iterable: &Value) -> PyResult {
            this.join(vm, iterable)
        }

        /// A copy in lower case.
        #[method]
        fn lower(vm: &Vm, this: Me) -> PyResult {
            this.recase(vm, Recase::Lower)
        }

        /// A copy in upper case.
        #[method]
        fn upper(vm: &Vm, this: Me) -> PyResult {
            this.recase(vm, Recase::Upper)
        }

        /// A copy with the cases exchanged.
        #[method]
        fn swapcase(vm: &Vm, this: Me) -> PyResult {
            this.recase(vm, Recase::Swap)
        }

        /// A copy with a capital at the start and lower case after it.
        #[method]
        fn capitalize(vm: &Vm, this: Me) -> PyResult {
            this.recase(vm, Recase::Capitalize)
        }

        /// A copy with a capital at the start of each word and lower case elsewhere.
        #[method]
        fn title(vm: &Vm, this: Me) -> PyResult {
            this.recase(vm, Recase::Title)
        }

        /// Whether it is not empty, and all letters and digits.
        #[method]
        fn isalnum(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Alnum)
        }

        /// Whether it is not empty, and all letters.
        #[method]
        fn isalpha(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Alpha)
        }

        /// Whether it is not empty, and all digits.
        #[method]
        fn isdigit(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Digit)
        }

        /// Whether it is not empty, and all whitespace.
        #[method]
        fn isspace(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Space)
        }

        /// Whether it has cased letters, all in lower case.
        #[method]
        fn islower(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Lower)
        }

        /// Whether it has cased letters, all in upper case.
        #[method]
        fn isupper(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Upper)
        }

        /// Whether it has cased letters, with a capital at the start of each word and nowhere else.
        #[method]
        fn istitle(this: Me) -> bool {
            ops::is_class(this.text(), ops::Class::Title)
        }

        #[slot(repeat)]
        fn repeat(vm: &Vm, this: Me, times: &Value) -> PyResult {
            this.repeat(vm, times)
        }

        #[slot(mod_)]
        fn modulo(vm: &Vm, template: &Value, arguments: &Value) -> PyResult {
            let Some(template) = template.downcast::<$type>() else { return Ok(Value::NOT_IMPLEMENTED) };
            if let Some(filled) = fill_only_gap(vm, template.as_value(), arguments) {
                return filled.map(Value::from);
            }
            Ok(<$type>::adopt(vm, interpolate(vm, &*template.hold(), arguments)?))
        }
    })*};
}

shared_methods! {
    of_str for Str, "width, fillchar=' ', /";
    of_bytes for Bytes, "width, fillchar=b' ', /";
    of_bytearray for ByteArray, "width, fillchar=b' ', /";
}
