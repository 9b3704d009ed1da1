//! From JSON to objects. It works in byte offsets, and speaks to Python in indices.

use std::collections::HashMap;
use std::rc::Rc;

use keelback_core::CodePoint;
use keelback_core::objects::{DictTemplate, TextBuilder};
use keelback_core::prelude::*;
use keelback_text::binary::armor::hex_pair;
use keelback_text::scan::same_bytes;

use super::recent::{RecentKeys, RecentRecords};
use super::{find_special, first_argument};

/// Reads one JSON value from a string at an index, as a JSONDecoder is set up to.
#[class("_json.Scanner", methods = [scanner])]
#[derive(Trace)]
pub struct Scanner {
    strict: bool,
    object_hook: Value,
    object_pairs_hook: Value,
    parse_float: Value,
    parse_int: Value,
    parse_constant: Value,
}

#[methods(Scanner)]
mod scanner {
    #[new("context")]
    fn new(vm: &Vm, _class: &Value, context: &Value) -> PyResult<Ref<Scanner>> {
        Ok(vm.alloc(Scanner {
            strict: vm.is_true(&vm.get_attr(context, name!(vm, "strict"))?)?,
            object_hook: vm.get_attr(context, name!(vm, "object_hook"))?,
            object_pairs_hook: vm.get_attr(context, name!(vm, "object_pairs_hook"))?,
            parse_float: vm.get_attr(context, name!(vm, "parse_float"))?,
            parse_int: vm.get_attr(context, name!(vm, "parse_int"))?,
            parse_constant: vm.get_attr(context, name!(vm, "parse_constant"))?,
        }))
    }

    #[call("string, idx")]
    fn call(vm: &Vm, this: &Scanner, string: &Value, idx: isize) -> PyResult<(Value, usize)> {
        let document = first_argument(vm, string)?;
        let start = usize::try_from(idx).map_err(|_| vm.value_error("idx cannot be negative"))?;
        if start >= document.len() {
            return Err(vm.raise_with::<exc::StopIteration>(&[start.into_value(vm)]));
        }
        let mut reader = Reader::new(vm, document, start);
        Ok((reader.value(this)?, reader.index()))
    }

    #[getter]
    fn strict(this: &Scanner) -> bool {
        this.strict
    }

    #[getter]
    fn object_hook(this: &Scanner) -> &Value {
        &this.object_hook
    }

    #[getter]
    fn object_pairs_hook(this: &Scanner) -> &Value {
        &this.object_pairs_hook
    }

    #[getter]
    fn parse_float(this: &Scanner) -> &Value {
        &this.parse_float
    }

    #[getter]
    fn parse_int(this: &Scanner) -> &Value {
        &this.parse_int
    }

    #[getter]
    fn parse_constant(this: &Scanner) -> &Value {
        &this.parse_constant
    }
}

#[inline(always)]
fn push<T>(vm: &Vm, stack: &mut Vec<T>, item: T) -> PyResult<()> {
    if stack.len() == stack.capacity() {
        stack.make_room(vm, 48)?;
    }
    stack.push(item);
    Ok(())
}

/// Digits and perhaps a sign, unless there are too many for a word.
#[inline(always)]
fn short_integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    (digits.len() <= 18).then(|| sign * digits.iter().fold(0, |total, digit| total * 10 + i64::from(digit - b'0')))
}

pub struct Reader<'a> {
    vm: &'a Vm,
    document: &'a Ref<Str>,
    bytes: &'a [u8],
    offset: usize,
    /// The keys so far, by their spelling, so that many objects share one string and its hash.
    keys: HashMap<&'a [u8], Ref<Str>, foldhash::fast::RandomState>,
    /// The values of the objects that are open, so that each dict can be made at its final size.
    values: Vec<Value>,
    /// Their keys, apart from those that were foreseen.
    names: Vec<Ref<Str>>,
}

impl<'a> Reader<'a> {
    pub fn new(vm: &'a Vm, document: &'a Ref<Str>, index: usize) -> Self {
        let (bytes, offset) = (document.as_bytes(), document.byte_offset(index));
        Self { vm, document, bytes, offset, keys: HashMap::default(), values: Vec::new(), names: Vec::new() }
    }

    pub fn index(&self) -> usize {
        self.document.index_of_offset(self.offset)
    }

    #[cold]
    fn fail(&self, message: &str, index: impl IntoValue) -> Raised {
        let vm = self.vm;
        match vm.import_attr("json.decoder", "JSONDecodeError") {
            Ok(class) => {
                vm.raise_class(&class, &[message.into_value(vm), self.document.to_value(), index.into_value(vm)])
            }
            Err(raised) => raised,
        }
    }

    #[cold]
    fn fail_at(&self, message: &str, offset: usize) -> Raised {
        self.fail(message, self.document.index_of_offset(offset))
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.offset).copied()
    }

    #[inline(always)]
    fn accept(&mut self, word: &str) -> bool {
        let is_next = self.bytes[self.offset..].starts_with(word.as_bytes());
        self.offset += if is_next { word.len() } else { 0 };
        is_next
    }

    /// Tells whether there were any such bytes.
    #[inline(always)]
    fn skip(&mut self, is_wanted: impl Fn(u8) -> bool) -> bool {
        let start = self.offset;
        while self.peek().is_some_and(&is_wanted) {
            self.offset += 1;
        }
        self.offset > start
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn since(&self, start: usize) -> &'a Wtf8 {
        &self.document.as_wtf8()[start..self.offset]
    }

    #[inline(always)]
    fn value(&mut self, scanner: &Scanner) -> PyResult {
        if self.accept("\"") { self.string(scanner.strict).map(Value::from) } else { self.other_value(scanner) }
    }

    fn other_value(&mut self, scanner: &Scanner) -> PyResult {
        let start = self.offset;
        if self.accept("{") {
            self.object(scanner)
        } else if self.accept("[") {
            self.array(scanner)
        } else if let Some(is_float) = self.skip_number() {
            self.number(scanner, start, is_float)
        } else if self.accept("null") {
            Ok(Value::NONE)
        } else if self.accept("true") {
            Ok(Value::TRUE)
        } else if self.accept("false") {
            Ok(Value::FALSE)
        } else if self.accept("NaN") || self.accept("Infinity") || self.accept("-Infinity") {
            self.vm.call(&scanner.parse_constant, &[self.since(start).into_value(self.vm)])
        } else {
            Err(self.vm.raise_with::<exc::StopIteration>(&[self.index().into_value(self.vm)]))
        }
    }

    /// Keeps what `step` reads only if it succeeds.
    #[inline(always)]
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> bool) -> bool {
        let start = self.offset;
        let has_succeeded = step(self);
        self.offset = if has_succeeded { self.offset } else { start };
        has_succeeded
    }

    /// Passes a number, if one is next, and tells whether it is a float.
    #[inline]
    fn skip_number(&mut self) -> Option<bool> {
        let digits = |this: &mut Self| this.skip(|byte| byte.is_ascii_digit());
        let has_whole = self.attempt(|this| {
            this.accept("-");
            this.accept("0") || digits(this)
        });
        has_whole.then(|| {
            let has_fraction = self.attempt(|this| this.accept(".") && digits(this));
            let has_exponent = self.attempt(|this| {
                let is_marked = this.accept("e") || this.accept("E");
                this.offset += usize::from(matches!(this.peek(), Some(b'+' | b'-')));
                is_marked && digits(this)
            });
            has_fraction || has_exponent
        })
    }

    fn number(&self, scanner: &Scanner, start: usize, is_float: bool) -> PyResult {
        let (vm, text) = (self.vm, self.since(start));
        let (parser, known) = if is_float {
            let is_usual = scanner.parse_float.is(vm.class::<Float>().as_value());
            (&scanner.parse_float, is_usual.then(|| Some(vm.float(text.as_str().ok()?.parse().ok()?))))
        } else {
            let is_usual = scanner.parse_int.is(vm.class::<Int>().as_value());
            (&scanner.parse_int, is_usual.then(|| short_integer(text.as_bytes()).map(|number| vm.int(number))))
        };
        known.flatten().map_or_else(|| vm.call(parser, &[text.into_value(vm)]), Ok)
    }

    /// Reads the items of an array or object, after its opening bracket.
    #[inline(always)]
    fn items(&mut self, closer: &str, kind: &str, mut read: impl FnMut(&mut Self) -> PyResult<()>) -> PyResult<()> {
        self.skip_space();
        if self.accept(closer) {
            return Ok(());
        }
        loop {
            self.vm.poll()?;
            read(self)?;
            self.skip_space();
            let comma = self.offset;
            if !self.accept(",") {
                return if self.accept(closer) { Ok(()) } else { Err(self.fail_at("Expecting ',' delimiter", comma)) };
            }
            self.skip_space();
            if self.accept(closer) {
                return Err(self.fail_at(&format!("Illegal trailing comma before end of {kind}"), comma));
            }
        }
    }

    #[inline(never)]
    fn array(&mut self, scanner: &Scanner) -> PyResult {
        let (vm, list) = (self.vm, List::default());
        vm.check_stack(" while decoding a JSON array from a unicode string")?;
        self.items("]", "array", |this| list.append(vm, this.value(scanner)?))?;
        Ok(vm.alloc(list).into())
    }

    #[inline(never)]
    fn object(&mut self, scanner: &Scanner) -> PyResult {
        let vm = self.vm;
        vm.check_stack(" while decoding a JSON object from a unicode string")?;
        let (first_value, first_name) = (self.values.len(), self.names.len());
        // The keys of the last object that began as this one does, and how many of them have come.
        let (mut record, mut foreseen) = (None::<Rc<DictTemplate>>, 0);
        self.items("}", "object", |this| {
            let count = this.values.len() - first_value;
            let expected = record.as_ref().filter(|_| foreseen == count).and_then(|record| record.name(count));
            if expected.is_some_and(|name| this.accept_tame(name)) {
                foreseen += 1;
            } else {
                let key = this.key(scanner.strict)?;
                if count == 0
                    && let Some(known) = vm.state::<RecentRecords>().beginning_with(&key)
                {
                    (record, foreseen) = (Some(known), 1);
                } else {
                    push(vm, &mut this.names, key)?;
                }
            }
            let value = this.colon().and_then(|()| this.value(scanner))?;
            push(vm, &mut this.values, value)
        })?;
        let (values, others) = (self.values.drain(first_value..), self.names.drain(first_name..));
        let is_foreseen = |record: &&DictTemplate| foreseen == values.len() && record.name(foreseen).is_none();
        let dict = match record.as_deref().filter(is_foreseen) {
            Some(record) if scanner.object_pairs_hook.is_none() => record.fill(vm, values),
            _ => {
                let (count, names) = (values.len(), (0..foreseen).filter_map(|at| record.as_ref()?.name(at).cloned()));
                let members = names.chain(others).zip(values);
                if let Some(hook) = scanner.object_pairs_hook.some() {
                    return vm
                        .call(hook, &[members.map(|pair| pair.into_value(vm)).collect::<Vec<_>>().into_value(vm)]);
                }
                let dict = vm.new_dict();
                dict.reserve(vm, count)?;
                dict.fill_with_names(members);
                vm.state::<RecentRecords>().note(&dict);
                dict
            }
        };
        match scanner.object_hook.some() {
            Some(hook) => vm.call(hook, &[dict.into()]),
            None => Ok(dict.into()),
        }
    }

    /// Passes a string with this text, which needs no escapes, if that is next.
    #[inline(always)]
    fn accept_tame(&mut self, text: &Str) -> bool {
        let size = text.as_bytes().len() + 2;
        let next = self.bytes[self.offset..].get(..size);
        let is_next = matches!(next, Some([b'"', inner @ .., b'"']) if same_bytes(inner, text.as_bytes()));
        self.offset += if is_next { size } else { 0 };
        is_next
    }

    #[inline(always)]
    fn key(&mut self, strict: bool) -> PyResult<Ref<Str>> {
        if !self.accept("\"") {
            return Err(self.fail_at("Expecting property name enclosed in double quotes", self.offset));
        }
        let (start, rest) = (self.offset, &self.bytes[self.offset..]);
        let plain = find_special(rest, false).filter(|&end| end <= RecentKeys::LONGEST && rest[end] == b'"');
        let recent = plain.map(|end| (&rest[..end], self.vm.state::<RecentKeys>().place(&rest[..end])));
        if let Some(key) = recent.and_then(|(text, place)| place.get().filter(|key| same_bytes(key.as_bytes(), text))) {
            self.offset += key.as_bytes().len() + 1;
            return Ok(key);
        }
        let key = self.string(strict)?;
        let key = self.keys.entry(&self.bytes[start..self.offset]).or_insert(key).clone();
        recent.inspect(|(_, place)| place.set(Some(key.clone())));
        Ok(key)
    }

    #[inline(always)]
    fn colon(&mut self) -> PyResult<()> {
        if !self.accept(": ") {
            self.skip_space();
            if !self.accept(":") {
                return Err(self.fail_at("Expecting ':' delimiter", self.offset));
            }
        }
        self.skip_space();
        Ok(())
    }

    /// Reads a string, after its opening quote.
    pub fn string(&mut self, strict: bool) -> PyResult<Ref<Str>> {
        let start = self.offset;
        self.offset += find_special(&self.bytes[start..], false).unwrap_or(0);
        let plain = self.since(start);
        self.vm.ensure_room(plain.len())?;
        if self.accept("\"") { Ok(self.vm.part_of(self.document, plain)) } else { self.rest_of_string(start, strict) }
    }

    /// Goes on with a string that has escapes, or a fault.
    #[inline(never)]
    fn rest_of_string(&mut self, start: usize, strict: bool) -> PyResult<Ref<Str>> {
        let (mut plain_from, mut text) = (start, TextBuilder::default());
        'string: while let Some(distance) = find_special(&self.bytes[self.offset..], false) {
            self.offset += distance;
            let plain = self.since(plain_from);
            if self.accept("\"") {
                return text.push(self.vm, plain).map(|()| text.finish(self.vm));
            } else if self.accept("\\") {
                text.push(self.vm, plain)?;
                // Text beyond ASCII is one escape after another.
                loop {
                    let Some(letter) = self.peek() else { break 'string };
                    text.push_code_point(self.vm, self.escape(letter)?)?;
                    if !self.accept("\\") {
                        break;
                    }
                }
                plain_from = self.offset;
            } else if strict {
                return Err(self.fail_at("Invalid control character at", self.offset));
            } else {
                self.offset += 1;
            }
        }
        Err(self.fail("Unterminated string starting at", self.document.index_of_offset(start) as isize - 1))
    }

    #[inline(always)]
    fn escape(&mut self, letter: u8) -> PyResult<CodePoint> {
        let byte = match letter {
            b'u' => return self.unicode_escape(),
            b'"' | b'\\' | b'/' => letter,
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            _ => return Err(self.fail_at("Invalid \\escape", self.offset - 1)),
        };
        self.offset += 1;
        Ok(char::from(byte).into())
    }

    /// Reads from the `u`. Two escapes that make a surrogate pair are one character.
    #[inline(always)]
    fn unicode_escape(&mut self) -> PyResult<CodePoint> {
        let unit = self.code_unit_at(self.offset)?;
        self.offset += 5;
        if (0xd800..0xdc00).contains(&unit)
            && self.bytes[self.offset..].starts_with(b"\\u")
            && let Some(Ok(pair)) = char::decode_utf16([unit, self.code_unit_at(self.offset + 1)?]).next()
        {
            self.offset += 6;
            return Ok(pair.into());
        }
        Ok(unit.into())
    }

    /// The four digits after the `u` at an offset. The string must go on after them.
    #[inline(always)]
    fn code_unit_at(&self, offset: usize) -> PyResult<u16> {
        let unit = match self.bytes.get(offset + 1..offset + 6) {
            Some(&[a, b, c, d, _]) => {
                hex_pair(a, b).zip(hex_pair(c, d)).map(|(high, low)| u16::from_be_bytes([high, low]))
            }
            _ => None,
        };
        unit.ok_or_else(|| self.fail_at("Invalid \\uXXXX escape", offset))
    }
}
