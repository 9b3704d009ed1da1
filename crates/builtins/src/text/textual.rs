//! What lets `str`, `bytes` and `bytearray` share their methods.

use std::borrow::Cow;
use std::ops::Deref;

use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_core::{CodePoint, Payload};
use keelback_text::ops::{self, Ends, Justify};
use keelback_text::{Buffer, Text};

use super::ByteArray;
use super::binary::byte_value;
use super::buffer::{Data, has_buffer};

pub(super) type Owned<T> = <<T as Textual>::Text as ToOwned>::Owned;

pub(super) trait Textual: Payload + NativeType + Sized {
    type Text: Text + ?Sized;
    type Held<'a>: Deref<Target = Self::Text>;
    const IMMUTABLE: bool = true;

    fn hold(&self) -> Self::Held<'_>;

    /// The contents of an argument. `str` words its complaint differently in each method, given the name of the type.
    fn operand<'a>(vm: &Vm, value: &'a Value, complaint: impl FnOnce(String) -> String) -> PyResult<Self::Held<'a>>;

    /// What `find` and its kin look for.
    fn needle<'a>(vm: &Vm, value: &'a Value, method: &str) -> PyResult<Self::Held<'a>>;

    /// The unit that `center` and its kin pad with.
    fn fill(vm: &Vm, value: &Value, method: &str) -> PyResult<u32>;

    /// A copy of a part of this text.
    fn copy(&self, vm: &Vm, part: &Self::Text) -> Value;

    fn adopt(vm: &Vm, text: Owned<Self>) -> Value;

    /// The string, if its indices are not its byte offsets.
    #[inline(always)]
    fn as_wide(&self) -> Option<&Str> {
        None
    }
}

impl Textual for Str {
    type Text = Wtf8;
    type Held<'a> = &'a Wtf8;

    #[inline(always)]
    fn hold(&self) -> &Wtf8 {
        self.as_wtf8()
    }

    #[inline(always)]
    fn operand<'a>(vm: &Vm, value: &'a Value, complaint: impl FnOnce(String) -> String) -> PyResult<&'a Wtf8> {
        value.downcast::<Self>().map(|text| text.as_wtf8()).ok_or_else(|| vm.type_error(complaint(vm.type_name(value))))
    }

    #[inline(always)]
    fn needle<'a>(vm: &Vm, value: &'a Value, method: &str) -> PyResult<&'a Wtf8> {
        Self::operand(vm, value, |kind| format!("{method}() argument 1 must be str, not {}", argument_kind(kind)))
    }

    fn fill(vm: &Vm, value: &Value, _: &str) -> PyResult<u32> {
        let text =
            Self::operand(vm, value, |kind| format!("The fill character must be a unicode character, not {kind}"))?;
        let mut units = text.units();
        let only = units.next().filter(|_| units.next().is_none());
        only.ok_or_else(|| vm.type_error("The fill character must be exactly one character long"))
    }

    #[inline(always)]
    fn copy(&self, vm: &Vm, part: &Wtf8) -> Value {
        vm.part_of(self, part).into()
    }

    #[inline(always)]
    fn adopt(vm: &Vm, text: Wtf8Buf) -> Value {
        vm.str_from(text).into()
    }

    #[inline(always)]
    fn as_wide(&self) -> Option<&Str> {
        (!self.is_ascii()).then_some(self)
    }
}

/// How the message for a wrong argument names its type.
pub(super) fn argument_kind(kind: String) -> String {
    if kind == "NoneType" { "None".into() } else { kind }
}

static EVERY_BYTE: [u8; 256] = {
    let (mut bytes, mut index) = ([0; 256], 0);
    while index < 256 {
        bytes[index] = index as u8;
        index += 1;
    }
    bytes
};

fn binary_needle<'a>(vm: &Vm, value: &'a Value) -> PyResult<Data<'a>> {
    if has_buffer(vm, value) {
        return Data::of(vm, value);
    } else if !vm.has_slot(value, Slot::Index) {
        let kind = vm.type_name(value);
        return Err(vm.type_error(format!("argument should be integer or bytes-like object, not '{kind}'")));
    }
    Ok(Data::Borrowed(std::slice::from_ref(&EVERY_BYTE[usize::from(byte_value(vm, value)?)])))
}

fn binary_fill(vm: &Vm, value: &Value, method: &str) -> PyResult<u32> {
    Err(vm.type_error(match Data::of_builtin(value).as_deref() {
        Some(&[byte]) => return Ok(byte.into()),
        Some(bytes) => format!(
            "{method}(): argument 2 must be a byte string of length 1, not a {} object of length {}",
            if value.is_a::<Bytes>() { "bytes" } else { "bytearray" },
            bytes.len()
        ),
        None => format!(
            "{method}() argument 2 must be a byte string of length 1, not {}",
            argument_kind(vm.type_name(value))
        ),
    }))
}

macro_rules! binary_textual {
    ($type:ty, immutable: $immutable:literal, hold: $hold:expr, copy: $copy:expr, new: $new:expr) => {
        impl Textual for $type {
            type Text = [u8];
            type Held<'a> = Data<'a>;
            const IMMUTABLE: bool = $immutable;

            #[inline(always)]
            fn hold(&self) -> Data<'_> {
                $hold(self)
            }

            #[inline(always)]
            fn operand<'a>(vm: &Vm, value: &'a Value, _: impl FnOnce(String) -> String) -> PyResult<Data<'a>> {
                Data::of(vm, value)
            }

            fn needle<'a>(vm: &Vm, value: &'a Value, _: &str) -> PyResult<Data<'a>> {
                binary_needle(vm, value)
            }

            fn fill(vm: &Vm, value: &Value, method: &str) -> PyResult<u32> {
                binary_fill(vm, value, method)
            }

            #[inline(always)]
            fn copy(&self, vm: &Vm, bytes: &[u8]) -> Value {
                $copy(vm, self, bytes).into()
            }

            #[inline]
            fn adopt(vm: &Vm, bytes: Vec<u8>) -> Value {
                $new(vm, bytes).into()
            }
        }
    };
}

#[inline(always)]
fn borrowed(bytes: &Bytes) -> Data<'_> {
    Data::Borrowed(bytes.as_slice())
}

#[inline(always)]
fn new_byte_array(vm: &Vm, bytes: impl Into<Vec<u8>>) -> Ref<ByteArray> {
    vm.alloc(ByteArray::new(bytes))
}

binary_textual!(Bytes, immutable: true, hold: borrowed, copy: Vm::part_of_bytes, new: Vm::bytes);
binary_textual!(ByteArray, immutable: false, hold: ByteArray::data, copy: |vm, _, part| new_byte_array(vm, part), new: new_byte_array);

/// A receiver and its contents. A `bytearray` keeps its size while the other arguments are converted.
pub(super) struct This<'a, T: Textual> {
    pub object: &'a Ref<T>,
    held: T::Held<'a>,
}

impl<'a, T: Textual> FromArg<'a> for This<'a, T> {
    #[inline(always)]
    fn from_arg(vm: &Vm, value: &'a Value, parameter: Parameter) -> PyResult<Self> {
        let object = <&Ref<T>>::from_arg(vm, value, parameter)?;
        Ok(Self { object, held: object.hold() })
    }
}

/// The `start` and `end` of a search.
pub(super) type Bounds = (Option<Clamped>, Option<Clamped>);

/// A negative count means no limit.
pub(super) fn limit(count: isize) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

impl<T: Textual> This<'_, T> {
    #[inline(always)]
    pub fn text(&self) -> &T::Text {
        &self.held
    }

    /// An object for a part of the text, which is the receiver itself where that is as good.
    #[inline(always)]
    pub fn part(&self, vm: &Vm, part: &T::Text) -> Value {
        if T::IMMUTABLE && part.raw().len() == self.text().raw().len() && self.object.as_value().is_exactly::<T>() {
            return self.object.to_value();
        }
        self.object.copy(vm, part)
    }

    #[inline]
    /// `part`, for one that is copied only if it is mutable.
    pub fn checked_part(&self, vm: &Vm, part: &T::Text) -> PyResult {
        let is_shared = T::IMMUTABLE && self.object.as_value().is_exactly::<T>();
        vm.ensure_room(if is_shared { 0 } else { part.raw().len() }).map(|()| self.part(vm, part))
    }

    pub fn edited(&self, vm: &Vm, result: keelback_text::Result<Cow<T::Text>>) -> PyResult {
        Ok(match result.or_raise(vm)? {
            Cow::Borrowed(same) => self.checked_part(vm, same)?,
            Cow::Owned(text) => T::adopt(vm, text),
        })
    }

    /// The text between the bounds, and its byte offset. `None` if they cross.
    #[inline(always)]
    fn window(&self, bounds: Bounds) -> Option<(&T::Text, usize)> {
        if let (None, None) = bounds {
            return Some((self.text(), 0));
        }
        let wide = self.object.as_wide();
        let len = wide.map_or(self.text().raw().len(), Str::len);
        let start = bounds.0.map_or(0, |start| if start.0 < 0 { start.within(len) } else { start.0 as usize });
        let end = Some(bounds.1.map_or(len, |end| end.within(len))).filter(|&end| start <= end)?;
        let [start, end] = [start, end].map(|index| wide.map_or(index, |text| text.byte_offset(index)));
        Some((&self.text()[start..end], start))
    }

    #[inline(always)]
    pub fn find(&self, vm: &Vm, method: &str, needle: &Value, bounds: Bounds) -> PyResult<Option<usize>> {
        let needle = T::needle(vm, needle, method)?;
        let Some((window, start)) = self.window(bounds) else { return Ok(None) };
        let search = if method.starts_with('r') { ops::rfind } else { ops::find };
        let offset = search(window.raw(), needle.raw()).map(|at| start + at);
        Ok(offset.map(|offset| self.object.as_wide().map_or(offset, |text| text.index_of_offset(offset))))
    }

    #[inline(always)]
    pub fn index(&self, vm: &Vm, method: &str, needle: &Value, bounds: Bounds) -> PyResult<usize> {
        let complaint = if T::Text::UNICODE { "substring not found" } else { "subsection not found" };
        self.find(vm, method, needle, bounds)?.ok_or_else(|| vm.value_error(complaint))
    }

    pub fn count(&self, vm: &Vm, needle: &Value, bounds: Bounds) -> PyResult<usize> {
        let needle = T::needle(vm, needle, "count")?;
        Ok(self.window(bounds).map_or(0, |(window, _)| ops::count(window, &needle)))
    }

    /// `startswith` and `endswith`.
    #[inline(always)]
    pub fn has_affix(&self, vm: &Vm, method: &str, affixes: &Value, bounds: Bounds) -> PyResult<bool> {
        let window = self.window(bounds).map(|(window, _)| window.raw());
        let matches = |affix: &[u8]| {
            window.is_some_and(
                |text| if method == "startswith" { has_prefix(text, affix) } else { has_suffix(text, affix) },
            )
        };
        if let Some(affixes) = affixes.downcast::<Tuple>() {
            for affix in affixes.items() {
                vm.check_limits()?;
                if matches(
                    T::operand(vm, affix, |kind| format!("tuple for {method} must only contain str, not {kind}"))?
                        .raw(),
                ) {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        match T::operand(vm, affixes, |kind| kind) {
            Ok(affix) => Ok(matches(affix.raw())),
            Err(raised) => Err(bad_affix(vm, raised, method, if T::Text::UNICODE { "str" } else { "bytes" }, affixes)),
        }
    }

    pub fn split(&self, vm: &Vm, separator: Option<&Value>, cuts: isize, from_right: bool) -> PyResult<Vec<Value>> {
        let operand = |separator| T::operand(vm, separator, |kind| format!("must be str or None, not {kind}"));
        let (separator, mut parts) = (
            separator.map(operand).transpose()?,
            Ok(Vec::with_capacity(self.text().raw().len().min(limit(cuts)).min(15) + 1)),
        );
        if from_right {
            ops::rsplit(self.text(), separator.as_deref(), limit(cuts), |part| self.gather(vm, &mut parts, part))
                .or_raise(vm)?;
            parts.iter_mut().for_each(|parts| parts.reverse());
        } else {
            ops::split(
                self.text(),
                separator.as_deref(),
                limit(cuts),
                #[inline(always)]
                |part| self.gather(vm, &mut parts, part),
            )
            .or_raise(vm)?;
        }
        parts
    }

    /// Adds to the parts of a split, or puts an error in their place.
    #[inline(always)]
    pub fn gather(&self, vm: &Vm, parts: &mut PyResult<Vec<Value>>, part: &T::Text) {
        let Ok(list) = parts else { return };
        match vm.check_memory().and_then(|()| list.make_room(vm, 1)).and_then(|()| vm.ensure_room(part.raw().len())) {
            Ok(()) => list.push(self.part(vm, part)),
            Err(raised) => *parts = Err(raised),
        }
    }

    pub fn recase(&self, vm: &Vm, how: ops::Recase) -> PyResult {
        vm.ensure_room(self.text().raw().len())?;
        match (self.object.as_value().downcast::<Str>().filter(|text| text.is_ascii()), how) {
            (Some(text), ops::Recase::Lower | ops::Recase::Fold) => {
                return vm.map_ascii(text, |byte| byte.to_ascii_lowercase()).map(Value::from);
            }
            (Some(text), ops::Recase::Upper) => {
                return vm.map_ascii(text, |byte| byte.to_ascii_uppercase()).map(Value::from);
            }
            _ => {}
        }
        // Beyond ASCII the result can outgrow its buffer.
        vm.ensure_room(self.object.as_wide().map_or(0, |text| 3 * text.as_bytes().len()))?;
        Ok(T::adopt(vm, ops::recase(self.text(), how)))
    }

    pub fn partition(&self, vm: &Vm, separator: &Value, from_right: bool) -> PyResult<Ref<Tuple>> {
        let separator = T::operand(vm, separator, |kind| format!("must be str, not {kind}"))?;
        let parts = if from_right { ops::rpartition } else { ops::partition }(self.text(), &separator).or_raise(vm)?;
        vm.ensure_room(self.text().raw().len())?;
        Ok(vm.tuple(parts.map(|part| self.part(vm, part))))
    }

    #[inline]
    pub fn strip(&self, vm: &Vm, method: &str, set: Option<&Value>, ends: Ends) -> PyResult {
        let set = set.map(|set| T::operand(vm, set, |_| format!("{method} arg must be None or str"))).transpose()?;
        let kept = ops::strip(self.text(), set.as_deref(), ends);
        if kept.raw().len() < self.text().raw().len() {
            vm.ensure_room(kept.raw().len())?;
        }
        self.checked_part(vm, kept)
    }

    pub fn remove_affix(&self, vm: &Vm, method: &str, affix: &Value) -> PyResult {
        let affix =
            T::operand(vm, affix, |kind| format!("{method}() argument must be str, not {}", argument_kind(kind)))?;
        let (text, affix) = (self.text(), affix.raw());
        vm.ensure_room(text.raw().len())?;
        Ok(self.part(
            vm,
            match method {
                "removeprefix" if has_prefix(text.raw(), affix) => &text[affix.len()..],
                "removesuffix" if has_suffix(text.raw(), affix) => &text[..text.raw().len() - affix.len()],
                _ => text,
            },
        ))
    }

    pub fn justify(&self, vm: &Vm, method: &str, width: isize, fill: Option<&Value>, how: Justify) -> PyResult {
        let fill = fill.map_or(Ok(b' '.into()), |fill| T::fill(vm, fill, method))?;
        let width = width.max(0) as usize;
        if let Some(text) = self.object.as_value().downcast::<Str>().filter(|text| text.len() < width)
            && let Some(fill) = CodePoint::from_u32(fill).map(|fill| vm.char(fill))
        {
            let (left, right) = how.margins(text.len(), width);
            return vm.repeat_each([(&fill, left), (text, 1), (&fill, right)]).map(Value::from);
        }
        self.edited(vm, ops::justify(self.text(), width, fill, how))
    }

    pub fn repeat(&self, vm: &Vm, times: &Value) -> PyResult {
        match vm.to_isize::<exc::OverflowError>(times)? {
            1 => self.checked_part(vm, self.text()),
            times @ ..0x1_0000 if let Some(text) = self.object.as_value().downcast::<Str>() => {
                vm.repeat(text, times.max(0) as usize).map(Value::from)
            }
            times => match ops::repeat(self.text(), times.max(0) as usize) {
                Err(_) if !T::IMMUTABLE => Err(vm.memory_error()),
                result => Ok(T::adopt(vm, result.or_raise(vm)?)),
            },
        }
    }

    pub fn join(&self, vm: &Vm, iterable: &Value) -> PyResult {
        if let Some(tuple) = iterable.downcast_exact::<Tuple>() {
            return self.join_items(vm, tuple.items(), None);
        }
        let list = iterable.downcast_exact::<List>();
        // Reading a string or bytes runs no Python code, so the list need not be copied.
        let is_inert = |list: &&Ref<List>| list.edit(|items| items.iter().all(Value::is_exactly::<Bytes>));
        if let Some(list) = list.filter(|list| T::Text::UNICODE || is_inert(list)) {
            return list.edit(|items| self.join_items(vm, items, None));
        } else if let Some(separator) = self.object.as_value().downcast::<Str>()
            && let Some(joined) = vm.with_lent_items(iterable, |items| vm.join(separator, items)).flatten()
        {
            return joined.map(Value::from);
        } else if !vm.is_iterable(iterable) {
            return Err(vm.type_error("can only join an iterable"));
        }
        self.join_items(vm, &vm.collect(iterable)?, list)
    }

    /// `source` is the list that the items came from.
    fn join_items(&self, vm: &Vm, items: &[Value], source: Option<&Ref<List>>) -> PyResult {
        if let [only] = items
            && T::IMMUTABLE
            && only.is_exactly::<T>()
        {
            return Ok(only.clone());
        }
        if let Some(joined) = self.object.as_value().downcast::<Str>().and_then(|separator| vm.join(separator, items)) {
            return joined.map(Value::from);
        }
        let separator = self.text();
        if self.object.as_value().is_a::<Bytes>()
            && let Some(joined) = join_bytes(vm, separator.raw(), items)
        {
            return joined.map(Value::from);
        }
        let known = items.iter().filter_map(Value::downcast::<T>).map(|item| item.hold().raw().len());
        let size =
            known.fold(separator.raw().len().saturating_mul(items.len().saturating_sub(1)), usize::saturating_add);
        let mut out = Owned::<T>::with_room(size).or_raise(vm)?;
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                out.push_text(separator);
            }
            if let Some(item) = item.downcast_exact::<T>() {
                out.push_text(&item.hold());
                continue;
            }
            let Ok(text) = T::operand(vm, item, |kind| kind) else {
                let (wanted, kind) =
                    (if T::Text::UNICODE { "str instance" } else { "a bytes-like object" }, vm.type_name(item));
                return Err(vm.type_error(format!("sequence item {index}: expected {wanted}, {kind} found")));
            };
            if source.is_some_and(|list| list.len() != items.len()) {
                return Err(vm.runtime_error("sequence changed size during iteration"));
            }
            out.push_text(&text);
        }
        Ok(T::adopt(vm, out))
    }
}

/// The items with `separator` between them, unless one is not exactly `bytes`.
fn join_bytes(vm: &Vm, separator: &[u8], items: &[Value]) -> Option<PyResult<Ref<Bytes>>> {
    let mut len = separator.len().saturating_mul(items.len().saturating_sub(1));
    for item in items {
        len = len.saturating_add(item.downcast_exact::<Bytes>()?.as_slice().len());
    }
    Some(vm.build_bytes(len, |room| {
        for (index, item) in items.iter().filter_map(Value::downcast::<Bytes>).enumerate() {
            if index > 0 {
                room.push(separator);
            }
            room.push(item.as_slice());
        }
    }))
}

// Most tests fail at the outermost byte, which is quicker to compare than to call `memcmp` for.
#[inline(always)]
fn has_prefix(text: &[u8], affix: &[u8]) -> bool {
    affix.is_empty() || text.first() == affix.first() && (affix.len() == 1 || text.starts_with(affix))
}

#[inline(always)]
fn has_suffix(text: &[u8], affix: &[u8]) -> bool {
    affix.is_empty() || text.last() == affix.last() && (affix.len() == 1 || text.ends_with(affix))
}

#[cold]
fn bad_affix(vm: &Vm, raised: Raised, method: &str, wanted: &str, affix: &Value) -> Raised {
    if !vm.is_raising::<exc::TypeError>() {
        return raised;
    }
    vm.type_error(format!("{method} first arg must be {wanted} or a tuple of {wanted}, not {}", vm.type_name(affix)))
}
