//! From objects to JSON.

use keelback_builtins::containers::sort;
use keelback_builtins::numbers::digits;
use keelback_core::objects::{Integer, NativeFunction, TextBuilder};
use keelback_core::prelude::*;
use keelback_text::Text;

use super::find_special;

#[inline(always)]
pub fn write_quoted(vm: &Vm, out: &mut TextBuilder, text: &Str, ascii_only: bool) -> PyResult<()> {
    if text.is_tame() {
        out.push_all(vm, ["\"".as_ref(), text.as_wtf8(), "\"".as_ref()])
    } else {
        write_escaped(vm, out, text.as_wtf8(), ascii_only)
    }
}

#[inline(never)]
fn write_escaped(vm: &Vm, out: &mut TextBuilder, mut text: &Wtf8, ascii_only: bool) -> PyResult<()> {
    out.push(vm, "\"")?;
    while let Some(offset) = if ascii_only && text.as_bytes().first() > Some(&b'~') {
        Some(0)
    } else {
        find_special(text.as_bytes(), ascii_only)
    } {
        let (special, size) = text.unit_at(offset);
        if offset > 0 {
            out.push(vm, &text[..offset])?;
        }
        text = &text[offset + size..];
        match special {
            0x22 | 0x5c => out.push_ascii(vm, [b'\\', special as u8]),
            0x08..=0x0a | 0x0c | 0x0d => out.push_ascii(vm, [b'\\', b"btn fr"[special as usize - 0x08]]),
            0x1_0000.. => write_code_unit(vm, out, 0xd7c0 + (special >> 10))
                .and_then(|()| write_code_unit(vm, out, 0xdc00 | special & 0x3ff)),
            _ => write_code_unit(vm, out, special),
        }?;
    }
    out.push_all(vm, [text, "\"".as_ref()])
}

#[inline(always)]
fn write_code_unit(vm: &Vm, out: &mut TextBuilder, unit: u32) -> PyResult<()> {
    let digit = |shift: u32| b"0123456789abcdef"[(unit >> shift & 15) as usize];
    out.push_ascii(vm, [b'\\', b'u', digit(12), digit(8), digit(4), digit(0)])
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
    fn call(vm: &Vm, this: &Encoder, obj: &Value, level: isize) -> PyResult<(TextBuilder,)> {
        let not_text = || vm.type_error(format!("indent must be str or None, not {}", vm.type_name(&this.indent)));
        let indent = this.indent.some().map(|indent| indent.downcast::<Str>().ok_or_else(not_text)).transpose()?;
        let mut writer = Writer {
            vm,
            encoder: this,
            native_quoting: this.native_quoting(),
            indent: indent.map(|indent| indent.as_wtf8()),
            level: level.max(0) as usize,
            open: Vec::new(),
            out: TextBuilder::default(),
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
    out: TextBuilder,
}

impl Writer<'_> {
    #[inline(always)]
    fn value(&mut self, value: &Value) -> PyResult<()> {
        match value.downcast::<Str>() {
            Some(text) => self.string(text),
            None if Self::write_scalar(self.vm, self.encoder, &mut self.out, value)? => Ok(()),
            None => self.container(value),
        }
    }

    fn container(&mut self, value: &Value) -> PyResult<()> {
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

    #[inline(always)]
    fn string(&mut self, text: &Ref<Str>) -> PyResult<()> {
        let vm = self.vm;
        if let Some(ascii_only) = self.native_quoting {
            return write_quoted(vm, &mut self.out, text, ascii_only);
        }
        self.string_by_call(text)
    }

    #[inline(never)]
    fn string_by_call(&mut self, text: &Ref<Str>) -> PyResult<()> {
        let vm = self.vm;
        let quoted = vm.call(&self.encoder.encoder, &[text.to_value()])?.into_ref::<Str>();
        let quoted = quoted
            .map_err(|other| vm.type_error(format!("encoder() must return a string, not {}", vm.type_name(&other))))?;
        self.out.push(vm, quoted.as_wtf8())
    }

    /// Writes `None`, a bool or a number, and tells whether the value was one.
    #[inline(always)]
    fn write_scalar(vm: &Vm, encoder: &Encoder, out: &mut TextBuilder, value: &Value) -> PyResult<bool> {
        let mut buffer = itoa::Buffer::new();
        let text = match (value.as_bool(), value.as_int(), value.as_float()) {
            (Some(true), ..) => "true",
            (Some(false), ..) => "false",
            (_, Some(Integer::Small(number)), _) => buffer.format(number),
            (_, Some(big), _) => {
                let sign = if big.saturated() < 0 { "-" } else { "" };
                return out.push_all(vm, [sign.as_ref(), digits(vm, big, 10)?.as_str().as_ref()]).map(|()| true);
            }
            (.., Some(number)) if number.is_finite() => {
                return out.push(vm, &*keelback_text::float::repr(number)).map(|()| true);
            }
            (.., Some(_)) if !encoder.allow_nan => {
                let shown = vm.repr(value)?;
                return Err(vm.value_error(format!("Out of range float values are not JSON compliant: {shown}")));
            }
            (.., Some(number)) if number.is_nan() => "NaN",
            (.., Some(..0.0)) => "-Infinity",
            (.., Some(_)) => "Infinity",
            _ if value.is_none() => "null",
            _ => return Ok(false),
        };
        out.push(vm, text).map(|()| true)
    }

    #[inline(always)]
    fn break_line(&mut self) -> PyResult<()> {
        self.indent.map_or(Ok(()), |indent| self.indent_by(indent))
    }

    #[inline(never)]
    fn indent_by(&mut self, indent: &Wtf8) -> PyResult<()> {
        self.vm.ensure_room(indent.len().saturating_mul(self.level))?;
        self.out.push(self.vm, "\n")?;
        (0..if indent.is_empty() { 0 } else { self.level }).try_for_each(|_| self.out.push(self.vm, indent))
    }

    /// Starts a container's next item, when `count` have gone before.
    #[inline(always)]
    fn begin_item(&mut self, count: usize) -> PyResult<()> {
        match count {
            0 => self.level += 1,
            _ => self.out.push(self.vm, self.encoder.item_separator.as_wtf8())?,
        }
        self.break_line()
    }

    #[inline(always)]
    fn close(&mut self, count: usize, bracket: &str) -> PyResult<()> {
        if count > 0 {
            self.level -= 1;
            self.break_line()?;
        }
        self.out.push(self.vm, bracket)
    }

    fn array(&mut self, sequence: &Value) -> PyResult<()> {
        let (mut items, mut count) = (self.vm.iterate(sequence)?, 0);
        self.out.push(self.vm, "[")?;
        while let Some(item) = items.next(self.vm)? {
            self.begin_item(count)?;
            self.value(&item).map_err(|raised| self.explain(raised, sequence, &format!("item {count}")))?;
            count += 1;
        }
        self.close(count, "]")
    }

    fn object(&mut self, dict: &Ref<Dict>) -> PyResult<()> {
        let (vm, mut count) = (self.vm, 0);
        self.out.push(vm, "{")?;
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
    #[inline(always)]
    fn member(&mut self, dict: &Ref<Dict>, count: usize, key: &Value, value: &Value) -> PyResult<bool> {
        self.vm.poll()?;
        let spelled;
        let name = match key.downcast::<Str>() {
            Some(name) => name,
            None => {
                spelled = self.spell_key(key)?;
                let Some(name) = &spelled else { return Ok(false) };
                name
            }
        };
        self.begin_item(count)?;
        self.string(name)?;
        self.out.push(self.vm, self.encoder.key_separator.as_wtf8())?;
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

    /// The name of a key that is not a string.
    #[inline(never)]
    fn spell_key(&self, key: &Value) -> PyResult<Option<Ref<Str>>> {
        let mut name = TextBuilder::default();
        if let Some(number) = key.as_small_int() {
            return Ok(Some(self.vm.decimal(number)));
        } else if Self::write_scalar(self.vm, self.encoder, &mut name, key)? {
            return Ok(Some(name.finish(self.vm)));
        }
        let complaint = || format!("keys must be str, int, float, bool or None, not {}", self.vm.type_name(key));
        if self.encoder.skip_keys { Ok(None) } else { Err(self.vm.type_error(complaint())) }
    }
}
