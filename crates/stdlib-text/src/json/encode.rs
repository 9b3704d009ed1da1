//! From objects to JSON.

use keelback_builtins::containers::sort;
use keelback_builtins::numbers::digits;
use keelback_core::objects::{Integer, NativeFunction};
use keelback_core::prelude::*;
use keelback_core::refusably;
use keelback_text::{Buffer, Text};

use super::find_special;

pub fn write_quoted(vm: &Vm, out: &mut Wtf8Buf, mut text: &Wtf8, ascii_only: bool) -> PyResult<()> {
    refusably(|| out.try_reserve(text.len() + 2)).or_raise(vm)?;
    out.push_str("\"");
    while let Some(offset) = if ascii_only && text.as_bytes().first() > Some(&b'~') {
        Some(0)
    } else {
        find_special(text.as_bytes(), ascii_only)
    } {
        let (special, size) = text.unit_at(offset);
        out.try_grow(text.len() + 12).or_raise(vm)?;
        out.push_text(&text[..offset]);
        text = &text[offset + size..];
        match char::from_u32(special) {
            Some('"') => out.push_str("\\\""),
            Some('\\') => out.push_str("\\\\"),
            Some('\u{8}') => out.push_str("\\b"),
            Some('\u{c}') => out.push_str("\\f"),
            Some('\n') => out.push_str("\\n"),
            Some('\r') => out.push_str("\\r"),
            Some('\t') => out.push_str("\\t"),
            Some(other @ '\u{10000}'..) => {
                other.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| write_code_unit(out, unit))
            }
            _ => write_code_unit(out, special as u16),
        }
    }
    out.push_wtf8(text);
    out.push_str("\"");
    Ok(())
}

#[inline(always)]
fn write_code_unit(out: &mut Wtf8Buf, unit: u16) {
    out.push_str("\\u");
    for shift in [12, 8, 4, 0] {
        out.push_unit(u32::from(b"0123456789abcdef"[usize::from(unit >> shift & 15)] & 0x7f));
    }
}

/// Turns an object into a tuple of pieces of JSON, as a JSONEncoder is set up to.
#[class("_json.Encoder", methods = [encoder])]
#[derive(Trace)]
pub struct Encoder {
    markers: Value,
    default: Value,
    encoder: Value,
    indent: Value,
    key_separator: Ref<Str>,
    item_separator: Ref<Str>,
    sort_keys: bool,
    skip_keys: bool,
    allow_nan: bool,
}

impl Encoder {
    /// If strings are encoded by one of this module's own functions, whether that is the one for ASCII.
    fn native_quoting(&self) -> Option<bool> {
        let function = self.encoder.downcast::<NativeFunction>()?;
        let is_ours = super::module::MEMBERS.members.iter().any(
            |member| matches!(member, keelback_core::native::Member::Function(def) if std::ptr::eq(def, function.def)),
        );
        function.def.name.strip_prefix("encode_basestring").filter(|_| is_ours).map(|suffix| !suffix.is_empty())
    }
}

#[methods(Encoder)]
mod encoder {
    #[new("markers, default, encoder, indent, key_separator, item_separator, sort_keys, skipkeys, allow_nan")]
    #[expect(clippy::too_many_arguments, reason = "`json` passes them all")]
    fn new(
        vm: &Vm,
        _class: &Value,
        markers: Value,
        default: Value,
        encoder: Value,
        indent: Value,
        key_separator: &Ref<Str>,
        item_separator: &Ref<Str>,
        sort_keys: bool,
        skip_keys: bool,
        allow_nan: bool,
    ) -> PyResult<Ref<Encoder>> {
        if !markers.is_none() && !markers.is_a::<Dict>() {
            let kind = vm.type_name(&markers);
            return Err(vm.type_error(format!("make_encoder() argument 1 must be dict or None, not {kind}")));
        }
        let (key_separator, item_separator) = (key_separator.clone(), item_separator.clone());
        Ok(vm.alloc(Encoder {
            markers,
            default,
            encoder,
            indent,
            key_separator,
            item_separator,
            sort_keys,
            skip_keys,
            allow_nan,
        }))
    }

    #[call("obj, _current_indent_level")]
    fn call(vm: &Vm, this: &Encoder, obj: &Value, level: isize) -> PyResult<(Wtf8Buf,)> {
        let not_text = || vm.type_error(format!("indent must be str or None, not {}", vm.type_name(&this.indent)));
        let indent = this.indent.some().map(|indent| indent.downcast::<Str>().ok_or_else(not_text)).transpose()?;
        let mut writer = Writer {
            vm,
            encoder: this,
            native_quoting: this.native_quoting(),
            indent: indent.map(|indent| indent.as_wtf8()),
            level: level.max(0) as usize,
            open: Vec::new(),
            out: Wtf8Buf::with_capacity(128),
        };
        writer.value(obj).map(|()| (writer.out,))
    }

    #[getter]
    fn markers(this: &Encoder) -> &Value {
        &this.markers
    }

    #[getter]
    fn default(this: &Encoder) -> &Value {
        &this.default
    }

    #[getter]
    fn encoder(this: &Encoder) -> &Value {
        &this.encoder
    }

    #[getter]
    fn indent(this: &Encoder) -> &Value {
        &this.indent
    }

    #[getter]
    fn key_separator(this: &Encoder) -> &Ref<Str> {
        &this.key_separator
    }

    #[getter]
    fn item_separator(this: &Encoder) -> &Ref<Str> {
        &this.item_separator
    }

    #[getter]
    fn sort_keys(this: &Encoder) -> bool {
        this.sort_keys
    }

    #[getter]
    fn skipkeys(this: &Encoder) -> bool {
        this.skip_keys
    }
}

struct Writer<'a> {
    vm: &'a Vm,
    encoder: &'a Encoder,
    native_quoting: Option<bool>,
    indent: Option<&'a Wtf8>,
    level: usize,
    /// The ids of the objects that are being written.
    open: Vec<usize>,
    out: Wtf8Buf,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) -> PyResult<()> {
        if let Some(text) = value.downcast::<Str>() {
            return self.string(text);
        }
        if self.scalar(value)? {
            return Ok(());
        }
        self.vm.check_stack(" while encoding a JSON object")?;
        let watches = !self.encoder.markers.is_none();
        if watches && self.open.contains(&value.id()) {
            return Err(self.vm.value_error("Circular reference detected"));
        }
        self.open.push(value.id());
        match value.downcast::<Dict>() {
            Some(dict) => self.object(dict)?,
            None if value.is_a::<List>() || value.is_a::<Tuple>() => self.array(value)?,
            None => {
                let substitute = self.vm.call(&self.encoder.default, std::slice::from_ref(value))?;
                self.value(&substitute).map_err(|raised| self.explain(raised, value, "object"))?;
            }
        }
        self.open.pop();
        Ok(())
    }

    #[cold]
    fn explain(&self, raised: Raised, container: &Value, part: &str) -> Raised {
        self.vm.add_note(raised, format!("when serializing {} {part}", self.vm.qualified_type_name(container)))
    }

    fn string(&mut self, text: &Ref<Str>) -> PyResult<()> {
        let vm = self.vm;
        if let Some(ascii_only) = self.native_quoting {
            return write_quoted(vm, &mut self.out, text.as_wtf8(), ascii_only);
        }
        let quoted = vm.call(&self.encoder.encoder, &[text.to_value()])?.into_ref::<Str>();
        let quoted = quoted
            .map_err(|other| vm.type_error(format!("encoder() must return a string, not {}", vm.type_name(&other))))?;
        self.out.push_wtf8(quoted.as_wtf8());
        Ok(())
    }

    /// Writes `None`, a bool or a number, and tells whether the value was one.
    #[inline]
    fn scalar(&mut self, value: &Value) -> PyResult<bool> {
        match (value.as_bool(), value.as_int(), value.as_float()) {
            (Some(flag), ..) => self.out.push_str(if flag { "true" } else { "false" }),
            (_, Some(Integer::Small(number)), _) => self.out.push_str(itoa::Buffer::new().format(number)),
            (_, Some(big), _) => {
                self.out.push_str(if big.saturated() < 0 { "-" } else { "" });
                self.out.push_str(&digits(self.vm, big, 10)?);
            }
            (.., Some(number)) if number.is_finite() => self.out.push_str(&keelback_text::float::repr(number)),
            (.., Some(_)) if !self.encoder.allow_nan => {
                let shown = self.vm.repr(value)?;
                return Err(self.vm.value_error(format!("Out of range float values are not JSON compliant: {shown}")));
            }
            (.., Some(number)) if number.is_nan() => self.out.push_str("NaN"),
            (.., Some(number)) => self.out.push_str(if number < 0.0 { "-Infinity" } else { "Infinity" }),
            _ if value.is_none() => self.out.push_str("null"),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn break_line(&mut self) -> PyResult<()> {
        if let Some(indent) = self.indent {
            refusably(|| self.out.try_reserve(indent.len().saturating_mul(self.level))).or_raise(self.vm)?;
            self.out.push_str("\n");
            (0..if indent.is_empty() { 0 } else { self.level }).for_each(|_| self.out.push_wtf8(indent));
        }
        Ok(())
    }

    /// Starts a container's next item, when `count` have gone before.
    #[inline]
    fn begin_item(&mut self, count: usize) -> PyResult<()> {
        refusably(|| self.out.try_reserve(64)).or_raise(self.vm)?;
        match count {
            0 => self.level += 1,
            _ => self.out.push_wtf8(self.encoder.item_separator.as_wtf8()),
        }
        self.break_line()
    }

    #[inline(always)]
    fn close(&mut self, count: usize, bracket: &str) -> PyResult<()> {
        if count > 0 {
            self.level -= 1;
            self.break_line()?;
        }
        self.out.push_str(bracket);
        Ok(())
    }

    fn array(&mut self, sequence: &Value) -> PyResult<()> {
        let (mut items, mut count) = (self.vm.iterate(sequence)?, 0);
        self.out.push_str("[");
        while let Some(item) = items.next(self.vm)? {
            self.begin_item(count)?;
            self.value(&item).map_err(|raised| self.explain(raised, sequence, &format!("item {count}")))?;
            count += 1;
        }
        self.close(count, "]")
    }

    fn object(&mut self, dict: &Ref<Dict>) -> PyResult<()> {
        let (vm, mut count) = (self.vm, 0);
        self.out.push_str("{");
        if dict.is_empty() || dict.as_value().is_exactly::<Dict>() && !self.encoder.sort_keys {
            for (key, value) in dict.iter() {
                count += usize::from(self.member(dict, count, &key, &value)?);
            }
        } else {
            let mut items = vm.mapping_list(dict.as_value(), name!(vm, "items"))?;
            if self.encoder.sort_keys {
                sort(vm, &mut items, None, false)?;
            }
            for item in &items {
                let Some([key, value]) = item.downcast::<Tuple>().map(|pair| pair.items()) else {
                    return Err(vm.value_error("items must return 2-tuples"));
                };
                count += usize::from(self.member(dict, count, key, value)?);
            }
        }
        self.close(count, "}")
    }

    /// Tells whether it wrote the member, which it does unless its key is skipped.
    fn member(&mut self, dict: &Ref<Dict>, count: usize, key: &Value, value: &Value) -> PyResult<bool> {
        self.vm.poll()?;
        let Some(name) = self.name_of(key)? else { return Ok(false) };
        self.begin_item(count)?;
        self.string(&name)?;
        self.out.push_wtf8(self.encoder.key_separator.as_wtf8());
        self.value(value).map(|()| true).map_err(|_| self.explain_member(dict, key))
    }

    #[cold]
    fn explain_member(&self, dict: &Ref<Dict>, key: &Value) -> Raised {
        let exception = self.vm.take_exception();
        match self.vm.repr(key) {
            Ok(key) => self.explain(self.vm.restore_exception(exception), dict.as_value(), &format!("item {key}")),
            Err(raised) => raised,
        }
    }

    #[inline(always)]
    fn name_of(&mut self, key: &Value) -> PyResult<Option<Ref<Str>>> {
        if let Some(name) = key.downcast::<Str>() {
            return Ok(Some(name.clone()));
        }
        let start = self.out.len();
        if self.scalar(key)? {
            let name = self.vm.str(&self.out[start..]);
            self.out.truncate(start);
            return Ok(Some(name));
        }
        let complaint = || format!("keys must be str, int, float, bool or None, not {}", self.vm.type_name(key));
        if self.encoder.skip_keys { Ok(None) } else { Err(self.vm.type_error(complaint())) }
    }
}
