//! Writing numbers, text and bytes.

use std::io::Write;

use keelback_builtins::numbers::digits;
use keelback_builtins::text::ByteArray;
use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::decode;
use keelback_core::objects::Integer;
use keelback_core::prelude::*;
use keelback_numeric::int::{self, Endian};

use super::Writer;
use crate::buffer::PickleBuffer;
use crate::opcode::*;

/// Drops the high bytes of a two's complement number that only repeat its sign.
fn shortest(mut bytes: &[u8]) -> &[u8] {
    while let [.., 0..=0x7f, 0] | [.., 0x80..=0xff, 0xff] = bytes {
        bytes = &bytes[..bytes.len() - 1];
    }
    bytes
}

/// Raw-unicode-escape, less the characters that would end or garble a line.
fn escaped_line(text: &Wtf8) -> Vec<u8> {
    let mut line = Vec::with_capacity(text.len());
    for code in text.code_points().map(|code_point| code_point.to_u32()) {
        // Writing to a vector cannot fail.
        let _ = match code {
            0x1_0000.. => write!(line, "\\U{code:08x}"),
            0x100.. | 0 | 0x0a | 0x0d | 0x1a | 0x5c => write!(line, "\\u{code:04x}"),
            _ => line.write_all(&[code as u8]),
        };
    }
    line
}

impl Writer<'_> {
    pub(super) fn save_bool(&mut self, flag: bool) -> PyResult<()> {
        if self.protocol < 2 {
            return self.out.line(self.vm, INT, if flag { b"01" } else { b"00" });
        }
        self.out.op(if flag { NEWTRUE } else { NEWFALSE });
        Ok(())
    }

    #[inline]
    pub(super) fn save_small_int(&mut self, number: i64) -> PyResult<()> {
        match i32::try_from(number) {
            Ok(_) if !self.is_binary => self.out.line(self.vm, INT, number.to_string().as_bytes())?,
            Ok(0..0x100) => self.out.op_with(BININT1, [number as u8]),
            Ok(0x100..0x1_0000) => self.out.op_with(BININT2, (number as u16).to_le_bytes()),
            Ok(number) => self.out.op_with(BININT, number.to_le_bytes()),
            Err(_) if self.protocol < 2 => self.out.line(self.vm, LONG, format!("{number}L").as_bytes())?,
            Err(_) => self.out.counted::<1>(self.vm, LONG1, shortest(&number.to_le_bytes()), None)?,
        }
        Ok(())
    }

    pub(super) fn save_int(&mut self, number: Integer) -> PyResult<()> {
        let vm = self.vm;
        if let Some(number) = number.small() {
            return self.save_small_int(number);
        } else if self.protocol < 2 {
            let sign = if number.saturated() < 0 { "-" } else { "" };
            return self.out.line(vm, LONG, [sign, &digits(vm, number, 10)?, "L"].concat().as_bytes());
        }
        let number = number.as_big();
        vm.ensure_room(3 * int::heap_size(&number))?;
        let mut bytes = vec![0; int::bit_length(&number) / 8 + 1];
        int::write_bytes(&number, &mut bytes, Endian::Little, true).or_raise(vm)?;
        let bytes = shortest(&bytes);
        match i32::try_from(bytes.len()) {
            Ok(..0x100) => self.out.op_with(LONG1, [bytes.len() as u8]),
            Ok(count) => self.out.op_with(LONG4, count.to_le_bytes()),
            Err(_) => return Err(vm.overflow_error("int too large to pickle")),
        }
        self.out.extend(vm, bytes)
    }

    pub(super) fn save_float(&mut self, number: f64) -> PyResult<()> {
        if !self.is_binary {
            return self.out.line(self.vm, FLOAT, keelback_text::float::repr(number).as_bytes());
        }
        self.out.op_with(BINFLOAT, number.to_be_bytes());
        Ok(())
    }

    /// WTF-8 is what the format asks for: UTF-8 that lets surrogates pass.
    #[inline]
    pub(super) fn save_str(&mut self, text: &Ref<Str>) -> PyResult<()> {
        let (vm, data) = (self.vm, text.as_bytes());
        match data.len() {
            ..0x100 if self.protocol >= 4 && self.is_binary => self.out.counted::<1>(vm, SHORT_BINUNICODE, data, None),
            len if !self.is_binary => {
                vm.ensure_room(8 * len).and_then(|()| self.out.line(vm, UNICODE, &escaped_line(text.as_wtf8())))
            }
            _ => self.save_long_data([BINUNICODE, BINUNICODE8], data, None, "string"),
        }?;
        self.memoise(text.as_value())
    }

    fn save_long_data(&mut self, opcodes: [u8; 2], data: &[u8], owner: Option<&Value>, kind: &str) -> PyResult<()> {
        match u32::try_from(data.len()) {
            Ok(_) => self.out.counted::<4>(self.vm, opcodes[0], data, owner),
            Err(_) if self.protocol >= 4 => self.out.counted::<8>(self.vm, opcodes[1], data, owner),
            Err(_) => Err(self.vm.overflow_error(format!(
                "serializing a {kind} larger than 4 GiB requires pickle protocol 4 or higher"
            ))),
        }
    }

    pub(super) fn save_bytes(&mut self, bytes: &Ref<Bytes>) -> PyResult<()> {
        let (vm, data, object) = (self.vm, bytes.as_slice(), bytes.as_value());
        if self.protocol >= 3 {
            self.save_frozen_data(data, object)
        } else if data.is_empty() {
            self.save_call(vm.class::<Bytes>().as_value(), vm.empty_tuple(), object)
        } else {
            let arguments = vm.tuple([decode(vm, data, "latin-1", None)?.into(), name!(vm, "latin1").to_value()]);
            self.save_call(&vm.import_attr("codecs", "encode")?, &arguments, object)
        }
    }

    fn save_frozen_data(&mut self, data: &[u8], owner: &Value) -> PyResult<()> {
        match data.len() {
            ..0x100 => self.out.counted::<1>(self.vm, SHORT_BINBYTES, data, None),
            _ => self.save_long_data([BINBYTES, BINBYTES8], data, Some(owner), "bytes object"),
        }?;
        self.memoise(owner)
    }

    fn save_mutable_data(&mut self, data: &[u8], owner: &Value) -> PyResult<()> {
        self.out.counted::<8>(self.vm, BYTEARRAY8, data, Some(owner))?;
        self.memoise(owner)
    }

    pub(super) fn save_bytearray(&mut self, array: &Ref<ByteArray>) -> PyResult<()> {
        let (vm, data) = (self.vm, array.data());
        if self.protocol >= 5 {
            return self.save_mutable_data(&data, array.as_value());
        }
        let arguments = if data.is_empty() { vm.tuple([]) } else { vm.tuple([vm.bytes(&*data).into()]) };
        self.save_call(vm.class::<ByteArray>().as_value(), &arguments, array.as_value())
    }

    pub(super) fn save_buffer(&mut self, buffer: &Ref<PickleBuffer>) -> PyResult<()> {
        if self.protocol < 5 {
            return Err(self.refuse("PickleBuffer can only be pickled with protocol >= 5"));
        }
        let (vm, view) = (self.vm, buffer.view(self.vm)?);
        if !view.is_c_contiguous() {
            return Err(self.refuse("PickleBuffer can not be pickled when pointing to a non-contiguous buffer"));
        }
        // The callback may release the buffer.
        let data = Data::of(vm, buffer.as_value())?;
        let is_in_band = match self.pickler.buffer_callback.get() {
            Some(callback) => vm.is_true(&vm.call(&callback, &[buffer.to_value()])?)?,
            None => true,
        };
        if is_in_band {
            let save = if view.readonly { Self::save_frozen_data } else { Self::save_mutable_data };
            return save(self, &data, buffer.as_value());
        }
        self.out.op(NEXT_BUFFER);
        if view.readonly {
            self.out.op(READONLY_BUFFER);
        }
        Ok(())
    }
}
