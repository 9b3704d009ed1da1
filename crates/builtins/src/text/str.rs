//! `str`.

use keelback_core::CodePoint;
use keelback_core::native::{Owner, Parameter, Signature, optional};
use keelback_core::objects::{Slice, SliceIndices, TextBuilder};
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_text::format::Spec;
use keelback_text::ops::{self, Recase};
use keelback_text::{Buffer, Text, repr, unicode};

use super::buffer::{Data, has_buffer};
use super::codecs::{self, Name};
use super::format::Formatter;
use super::iterators::{AsciiIterator, StrIterator};
use super::textual::{Textual, This, limit};
use crate::containers::sequence::Subscript;

fn exact(vm: &Vm, text: &Ref<Str>) -> Ref<Str> {
    if text.as_value().is_exactly::<Str>() { text.clone() } else { vm.str(text.as_wtf8()) }
}

#[inline]
fn character_at(vm: &Vm, text: &Str, index: usize) -> Ref<Str> {
    vm.character_at(text.as_wtf8(), text.byte_offset(index)).0
}

fn slice_of(vm: &Vm, text: &Ref<Str>, slice: SliceIndices) -> PyResult<Ref<Str>> {
    let (SliceIndices { start, step, .. }, count) = slice.adjust(text.len());
    let (start, stride) = (start as usize, step.unsigned_abs());
    if step == 1 || count == 0 {
        return Ok(match count {
            0 => vm.empty_str().clone(),
            _ if count == text.len() => exact(vm, text),
            _ => vm.substring(text, start..start + count),
        });
    } else if step == -1 {
        return vm.reversed(text, start + 1 - count..start + 1);
    } else if text.is_ascii() {
        return Ok(vm.str_from(Wtf8::from_raw(super::binary::gather(text.as_bytes(), slice, 1))));
    }
    let mut out = TextBuilder::default();
    let push = |code_point| out.push_code_point(vm, code_point);
    if step > 0 {
        text.substring(start..text.len()).code_points().step_by(stride).take(count).try_for_each(push)?;
    } else {
        text.substring(0..start + 1).code_points().rev().step_by(stride).take(count).try_for_each(push)?;
    }
    Ok(out.finish(vm))
}

fn decoded(vm: &Vm, object: &Value, encoding: Option<Name>, errors: Option<Name>) -> PyResult<Ref<Str>> {
    let data = match Data::of_builtin(object) {
        Some(data) => data,
        None if object.is_a::<Str>() => return Err(vm.type_error("decoding str is not supported")),
        None if has_buffer(vm, object) => Data::of(vm, object)?,
        None => {
            let kind = vm.type_name(object);
            return Err(vm.type_error(format!("decoding to str: need a bytes-like object, {kind} found")));
        }
    };
    codecs::decode(vm, &data, encoding.as_deref(), errors.as_deref())
}

fn from_any_arguments(vm: &Vm, arguments: Args) -> PyResult<Ref<Str>> {
    static SIGNATURE: Signature = Signature {
        name: "",
        owner: Owner::Class(Str::def),
        parameters: &["object", "encoding", "errors"],
        positional_only: 0,
        positional: 3,
        required: 0,
        var_positional: false,
        var_keyword: false,
    };
    let [object, encoding, errors] = SIGNATURE.bind(vm, arguments)?;
    let name = |value, index| optional(vm, value, Parameter::new(&SIGNATURE, index));
    match (object, name(encoding, 1)?, name(errors, 2)?) {
        (None, ..) => Ok(vm.empty_str().clone()),
        (Some(object), None, None) => vm.to_str(object),
        (Some(object), encoding, errors) => decoded(vm, object, encoding, errors),
    }
}

#[methods(Str)]
pub(super) mod str_slots {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, arguments: Args) -> PyResult<Ref<Str>> {
        let text = match (arguments.values(), arguments.has_keywords()) {
            ([object], false) => vm.to_str(object)?,
            (values @ [_, _, _, _, ..], false) => {
                return Err(vm.type_error(format!("str expected at most 3 arguments, got {}", values.len())));
            }
            _ => from_any_arguments(vm, arguments)?,
        };
        if class.is(vm.class::<Str>()) {
            return Ok(text);
        }
        vm.ensure_room(text.as_bytes().len()).and_then(|()| vm.str_as(class, text.as_wtf8()))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Str) -> PyResult<Ref<Str>> {
        if this.is_tame() || repr::needs_no_escape(this.as_wtf8()) {
            return vm.concat_all([vm.latin1(b'\''), this, vm.latin1(b'\'')]);
        }
        vm.ensure_room(this.as_bytes().len()).map(|()| vm.str_from(repr::quote_str(this.as_wtf8())))
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Ref<Str>) -> Ref<Str> {
        exact(vm, this)
    }

    #[slot(hash)]
    fn hash(this: &Str) -> i64 {
        this.hash()
    }

    #[slot(len)]
    fn len(this: &Str) -> usize {
        this.len()
    }

    /// WTF-8 sorts as its code points do.
    #[slot(compare)]
    fn compare(this: &Str, other: &Value, op: CompareOp) -> Value {
        let ordering = other.downcast::<Str>().map(|other| this.as_bytes().cmp(other.as_bytes()));
        ordering.map_or(Value::NOT_IMPLEMENTED, |ordering| holds(op, Some(ordering)).into())
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Str, item: &Value) -> PyResult<bool> {
        let item = Str::operand(vm, item, |kind| format!("'in <string>' requires string as left operand, not {kind}"))?;
        Ok(ops::find(this.as_bytes(), item.as_bytes()).is_some())
    }

    #[slot(concat)]
    fn concat(vm: &Vm, this: &Ref<Str>, other: &Value) -> PyResult<Ref<Str>> {
        match other.downcast::<Str>() {
            Some(other) if other.is_empty() => Ok(exact(vm, this)),
            Some(other) if this.is_empty() => Ok(exact(vm, other)),
            Some(other) => vm.concat(this, other),
            None => Err(vm.type_error(format!("can only concatenate str (not \"{}\") to str", vm.type_name(other)))),
        }
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &Ref<Str>, key: &Value) -> PyResult<Ref<Str>> {
        if key.as_small_int().is_none() && !key.is_a::<Slice>() && !vm.has_slot(key, Slot::Index) {
            return Err(vm.type_error(format!("string indices must be integers, not '{}'", vm.type_name(key))));
        }
        match Subscript::of(vm, key, "string")?.with_room(vm, this.len(), 1)? {
            Subscript::Index(index) => match index.within(this.len()) {
                Some(index) => Ok(character_at(vm, this, index)),
                None => Err(vm.index_error("string index out of range")),
            },
            Subscript::Slice(slice) => slice_of(vm, this, slice),
        }
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Str>) -> PyResult<Ref<StrIterator>> {
        let class = if this.is_ascii() { vm.class::<AsciiIterator>() } else { vm.class::<StrIterator>() };
        vm.alloc_as(class, StrIterator::new(this))
    }
}

/// What a translation table makes of one character.
enum Translation {
    Unit(u32),
    Text(Ref<Str>),
}

fn translation(vm: &Vm, table: &Value, unit: u32) -> PyResult<Translation> {
    let found = vm.catch::<exc::LookupError, _>(vm.find_item(table, &Value::small(unit as i32)))?.flatten();
    let Some(found) = found else { return Ok(Translation::Unit(unit)) };
    if let Some(number) = found.as_int() {
        let unit = u32::try_from(number.saturated()).ok().and_then(CodePoint::from_u32);
        let unit = unit.ok_or_else(|| vm.value_error("character mapping must be in range(0x110000)"))?;
        return Ok(Translation::Unit(unit.to_u32()));
    }
    let text = if found.is_none() { Ok(vm.empty_str().clone()) } else { found.into_ref() };
    text.map(Translation::Text).map_err(|_| vm.type_error("character mapping must return integer, None or str"))
}

fn table_from_dict(vm: &Vm, mapping: &Value) -> PyResult<Ref<Dict>> {
    let refusal = || vm.type_error("if you give only one argument to maketrans it must be a dict");
    let (mapping, table) = (mapping.downcast::<Dict>().ok_or_else(refusal)?, vm.new_dict());
    for (key, value) in mapping.iter() {
        let key = match key.downcast::<Str>() {
            Some(text) if text.len() == 1 => text.as_wtf8().unit_at(0).0.into_value(vm),
            Some(_) => return Err(vm.value_error("string keys in translate table must be of length 1")),
            None if key.as_int().is_some() => key,
            None => return Err(vm.type_error("keys in translate table must be strings or integers")),
        };
        table.set(vm, &key, value)?;
    }
    Ok(table)
}

#[methods(Str)]
pub(super) mod str_methods {
    /// A copy with `new` in place of the first `count` occurrences of `old`, or of all of them.
    #[method("old, new, /, count=-1")]
    fn replace(vm: &Vm, this: This<Str>, old: &Wtf8, new: &Wtf8, count: isize) -> PyResult {
        /// Apart, since escaping mostly finds nothing to replace.
        #[inline(never)]
        fn edit(vm: &Vm, this: &This<Str>, old: &Wtf8, new: &Wtf8, count: isize) -> PyResult {
            match (old.as_bytes(), new.as_bytes()) {
                (&[old], &[new]) if count < 0 => {
                    vm.map_ascii(this.object, |byte| if byte == old { new } else { byte }).map(Value::from)
                }
                _ => this.edited(vm, ops::replace(this.text(), old, new, limit(count))),
            }
        }
        match old.as_bytes() {
            &[old] if ops::find(this.text().as_bytes(), &[old]).is_none() => Ok(exact(vm, this.object).into()),
            _ => edit(vm, &this, old, new, count),
        }
    }

    /// The bytes that stand for this text in `encoding`. `errors` names the handler of what it cannot hold.
    #[method("encoding='utf-8', errors='strict'")]
    fn encode(vm: &Vm, this: &Ref<Str>, encoding: Option<Name>, errors: Option<Name>) -> PyResult<Ref<Bytes>> {
        codecs::encode(vm, this, encoding.as_deref(), errors.as_deref())
    }

    /// A form for comparing without regard to case.
    #[method]
    fn casefold(vm: &Vm, this: This<Str>) -> PyResult {
        this.recase(vm, Recase::Fold)
    }

    /// Whether every character is below U+0080.
    #[method]
    fn isascii(this: &Str) -> bool {
        this.is_ascii()
    }

    /// Whether it is not empty, and all decimal digits.
    #[method]
    fn isdecimal(this: &Wtf8) -> bool {
        ops::is_class(this, ops::Class::Decimal)
    }

    /// Whether it is not empty, and every character has a numeric value.
    #[method]
    fn isnumeric(this: &Wtf8) -> bool {
        ops::is_class(this, ops::Class::Numeric)
    }

    /// Whether it is spelled like a Python name. Keywords are.
    #[method]
    fn isidentifier(this: &Str) -> bool {
        match this.as_bytes() {
            [first, ..] if this.is_ascii() => {
                let continues =
                    |byte: u8| ((byte | 0x20).wrapping_sub(b'a') < 26) | byte.is_ascii_digit() | (byte == b'_');
                !first.is_ascii_digit() && this.as_bytes().iter().all(|&byte| continues(byte))
            }
            _ => unicode::is_identifier(this.as_wtf8()),
        }
    }

    /// Whether repr() would show every character as it is.
    #[method]
    fn isprintable(this: &Wtf8) -> bool {
        this.units().all(unicode::is_printable)
    }

    /// A copy with each character replaced by `table[ord(character)]`, where there is one. None deletes it.
    #[method]
    fn translate(vm: &Vm, this: &Wtf8, table: &Value) -> PyResult<Wtf8Buf> {
        const UNKNOWN: u32 = u32::MAX;
        const DELETED: u32 = UNKNOWN - 1;
        vm.ensure_room(2 * this.len())?;
        let (mut out, mut known, mut at) = (Vec::with_capacity(this.len()), [UNKNOWN; 256], 0);
        loop {
            // First come whole words, and then single bytes, that are known to become other single bytes.
            for word in this.as_bytes()[at..].as_chunks::<8>().0 {
                let units = word.map(|byte| known[usize::from(byte)]);
                if units.iter().fold(0, |all, unit| all | unit) >= 0x80 {
                    break;
                }
                out.extend_from_slice(&units.map(|unit| unit as u8));
                at += 8;
            }
            while let Some(unit @ ..0x80) = this.as_bytes().get(at).map(|&byte| known[usize::from(byte)]) {
                out.push(unit as u8);
                at += 1;
            }
            if at == this.len() {
                return vm.ensure_room(out.len()).map(|()| Wtf8::from_raw(out));
            }
            let ((unit, size), mut beyond_ascii) = (this.unit_at(at), UNKNOWN);
            let known = known[..0x80].get_mut(unit as usize).unwrap_or(&mut beyond_ascii);
            if *known == UNKNOWN {
                match translation(vm, table, unit)? {
                    Translation::Unit(unit) => *known = unit,
                    Translation::Text(text) if text.is_empty() => *known = DELETED,
                    Translation::Text(text) => {
                        out.try_grow(text.as_bytes().len() + this.len() - at - size).or_raise(vm)?;
                        out.extend_from_slice(text.as_bytes());
                    }
                }
            }
            if let Some(code_point) = CodePoint::from_u32(*known) {
                out.make_room(vm, code_point.len_wtf8() + this.len() - at - size)?;
                out.push_text(code_point.encode_wtf8(&mut [0; 4]).as_bytes());
            }
            at += size;
        }
    }

    /// A table for translate(), from a dict, or from two strings to pair up and a third of characters to delete.
    #[staticmethod]
    fn maketrans(vm: &Vm, x: &Value, y: Option<&Str>, z: Option<&Wtf8>) -> PyResult<Ref<Dict>> {
        let Some(to) = y else { return table_from_dict(vm, x) };
        let from =
            Str::operand(vm, x, |_| "first maketrans argument must be a string if there is a second argument".into())?;
        if from.count_units() != to.len() {
            return Err(vm.value_error("the first two maketrans arguments must have equal length"));
        }
        let table = vm.new_dict();
        let deleted = z.unwrap_or_default().units().map(|unit| (unit, None));
        for (from, to) in from.units().zip(to.as_wtf8().units().map(Some)).chain(deleted) {
            table.set(vm, &from.into_value(vm), to.into_value(vm))?;
        }
        Ok(table)
    }

    /// The text with each {field} replaced by an argument.
    #[method]
    fn format(vm: &Vm, this: &Wtf8, arguments: Args) -> PyResult<Wtf8Buf> {
        vm.ensure_room(2 * this.len())?;
        Formatter::with_arguments(vm, arguments).render(this)
    }

    /// The text with each {field} replaced by an item of `mapping`.
    #[method]
    fn format_map(vm: &Vm, this: &Wtf8, mapping: &Value) -> PyResult<Wtf8Buf> {
        vm.ensure_room(2 * this.len())?;
        Formatter::with_mapping(vm, mapping).render(this)
    }

    /// The text laid out as `format_spec` says.
    #[method]
    fn __format__(vm: &Vm, this: &Ref<Str>, format_spec: &Wtf8) -> PyResult<Ref<Str>> {
        vm.ensure_room(4 * format_spec.len())?;
        if format_spec.is_empty() {
            return vm.to_str(this.as_value());
        }
        let kind = (!this.as_value().is_exactly::<Str>()).then(|| vm.type_name(this.as_value()));
        let (spec, mut out) =
            (Spec::for_str(format_spec, kind.as_deref().unwrap_or("str")).or_raise(vm)?, Wtf8Buf::new());
        spec.write_str(&mut out, this.as_wtf8()).or_raise(vm)?;
        Ok(if out.len() == this.as_bytes().len() && spec.precision.is_none() {
            exact(vm, this)
        } else {
            vm.str_from(out)
        })
    }

    #[method]
    fn __getnewargs__<'a>(vm: &Vm, this: &'a Wtf8) -> PyResult<(&'a Wtf8,)> {
        vm.ensure_room(this.len())?;
        Ok((this,))
    }

    /// The memory that the object takes, in bytes.
    #[method]
    fn __sizeof__(vm: &Vm, this: &Str) -> usize {
        vm.empty_str().as_value().block_size() + this.as_bytes().len()
    }
}
