//! Reading numbers, text and buffers.

use keelback_builtins::text::MemoryView;
use keelback_builtins::text::buffer::{View, flags};
use keelback_builtins::text::codecs::decode;
use keelback_core::prelude::*;
use keelback_numeric::int::{self, Endian};

use super::input::truncated;
use super::{Reader, malformed};

fn decimal_int(vm: &Vm, digits: &[u8]) -> PyResult {
    match str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()) {
        Some(number) => Ok(vm.int(number)),
        None => vm.call(vm.class::<Int>().as_value(), &[decode(vm, digits, None, "replace")?.into()]),
    }
}

impl Reader<'_> {
    pub(super) fn filled_line(&mut self) -> PyResult<&[u8]> {
        Some(self.input.line(self.vm)?).filter(|line| !line.is_empty()).ok_or_else(|| truncated(self.vm))
    }

    pub(super) fn binary_int(&mut self, count: usize) -> PyResult {
        Ok(self.vm.big(int::from_bytes(self.input.take(self.vm, count)?, Endian::Little, true)))
    }

    pub(super) fn textual_int(&mut self) -> PyResult {
        let vm = self.vm;
        match self.filled_line()? {
            b"00" => Ok(Value::FALSE),
            b"01" => Ok(Value::TRUE),
            digits => decimal_int(vm, digits),
        }
    }

    pub(super) fn textual_long(&mut self) -> PyResult {
        let (vm, line) = (self.vm, self.filled_line()?);
        decimal_int(vm, line.strip_suffix(b"L").unwrap_or(line))
    }

    pub(super) fn textual_index(&mut self) -> PyResult<i64> {
        let vm = self.vm;
        vm.to_i64(&decimal_int(vm, self.filled_line()?)?, "ssize_t")
    }

    pub(super) fn textual_float(&mut self) -> PyResult {
        let (vm, line) = (self.vm, self.filled_line()?);
        match str::from_utf8(line).ok().and_then(|text| text.parse::<f64>().ok()) {
            Some(number) if number.is_infinite() && line.iter().any(u8::is_ascii_digit) => {
                Err(vm.overflow_error(format!("value too large to convert to float: '{}\n'", line.escape_ascii())))
            }
            Some(number) => Ok(vm.float(number)),
            None => Err(vm.value_error("could not convert string to float")),
        }
    }

    #[inline(always)]
    pub(super) fn text(&mut self, count: usize) -> PyResult {
        let data = self.input.take(self.vm, count)?;
        match self.vm.str_from_utf8(data) {
            Some(text) => Ok(text.into()),
            None => decode(self.vm, data, "utf-8", "surrogatepass").map(Value::from),
        }
    }

    pub(super) fn escaped_text(&mut self) -> PyResult {
        let line = self.input.line(self.vm)?;
        let encoding = if line.contains(&b'\\') { "raw-unicode-escape" } else { "latin-1" };
        decode(self.vm, line, encoding, None).map(Value::from)
    }

    pub(super) fn textual_id(&mut self) -> PyResult {
        match str::from_utf8(self.input.line(self.vm)?) {
            Ok(id) if id.is_ascii() => Ok(id.into_value(self.vm)),
            _ => Err(malformed(self.vm, "persistent IDs in protocol 0 must be ASCII strings")),
        }
    }

    /// Python 2's `str`.
    pub(super) fn old_string(&mut self, count: usize) -> PyResult {
        let bytes = self.input.take_bytes(self.vm, count)?;
        self.decode_old_string(bytes)
    }

    pub(super) fn quoted_old_string(&mut self) -> PyResult {
        let vm = self.vm;
        let ([b'\'', escaped @ .., b'\''] | [b'"', escaped @ .., b'"']) = self.input.line(vm)? else {
            return Err(malformed(vm, "the STRING opcode argument must be quoted"));
        };
        let (bytes, invalid) = keelback_text::codec::unescape_bytes(escaped, "strict").or_raise(vm)?;
        if let Some(invalid) = invalid {
            vm.warn::<exc::DeprecationWarning>(&invalid.warning("b"), 1)?;
        }
        self.decode_old_string(vm.bytes(bytes))
    }

    fn decode_old_string(&self, bytes: Ref<Bytes>) -> PyResult {
        let (encoding, errors) = (self.unpickler.encoding.get(), self.unpickler.errors.get());
        match encoding.as_ref().and_then(|name| name.as_str()).unwrap_or("ascii") {
            "bytes" => Ok(bytes.into()),
            name => Ok(decode(self.vm, bytes.as_slice(), name, errors.as_ref().and_then(|name| name.as_str()))?.into()),
        }
    }

    pub(super) fn next_buffer(&self) -> PyResult {
        let vm = self.vm;
        let buffers = self.unpickler.buffers.get().ok_or_else(|| {
            malformed(vm, "pickle stream refers to out-of-band data but no *buffers* argument was given")
        })?;
        vm.next(&buffers)?.ok_or_else(|| malformed(vm, "not enough out-of-band buffers"))
    }

    pub(super) fn read_only_buffer(&mut self) -> PyResult {
        let [buffer] = self.stack.pop(self.vm)?;
        let mut view = View::request(self.vm, &buffer, flags::FULL_RO)?;
        let was_read_only = std::mem::replace(&mut view.readonly, true);
        Ok(if was_read_only { buffer } else { self.vm.alloc(MemoryView::new(view)).into() })
    }
}
