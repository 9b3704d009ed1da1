//! The loop over a pickle's instructions.

use keelback_builtins::text::ByteArray;
use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

use super::{Reader, malformed};
use crate::HIGHEST_PROTOCOL;
use crate::opcode::*;

impl Reader<'_> {
    pub(super) fn run(&mut self) -> PyResult {
        let vm = self.vm;
        loop {
            for _ in 0..4096 {
                match self.input.opcode(vm)? {
                    STOP => return self.stack.pop(vm).map(|[result]| result),
                    opcode => self.step(opcode)?,
                }
            }
            vm.poll()?;
        }
    }

    #[inline(always)]
    fn step(&mut self, opcode: u8) -> PyResult<()> {
        let vm = self.vm;
        let value = match opcode {
            NONE => Value::NONE,
            NEWTRUE => Value::TRUE,
            NEWFALSE => Value::FALSE,
            BININT1 => Value::small(self.input.number::<1>(vm)? as i32),
            BININT2 => Value::small(self.input.number::<2>(vm)? as i32),
            BININT => Value::small(self.input.number::<4>(vm)? as i32),
            BINFLOAT => vm.float(f64::from_bits(self.input.number::<8>(vm)?.swap_bytes())),
            LONG1 => self.count::<1>("LONG").and_then(|count| self.binary_int(count))?,
            LONG4 => self.signed_count("LONG").and_then(|count| self.binary_int(count))?,
            INT => self.textual_int()?,
            LONG => self.textual_long()?,
            FLOAT => self.textual_float()?,

            SHORT_BINUNICODE => self.count::<1>("BINUNICODE").and_then(|count| self.text(count))?,
            BINUNICODE => self.count::<4>("BINUNICODE").and_then(|count| self.text(count))?,
            BINUNICODE8 => self.count::<8>("BINUNICODE").and_then(|count| self.text(count))?,
            UNICODE => self.escaped_text()?,
            SHORT_BINBYTES => self.count::<1>("BINBYTES").and_then(|count| self.input.take_bytes(vm, count))?.into(),
            BINBYTES => self.count::<4>("BINBYTES").and_then(|count| self.input.take_bytes(vm, count))?.into(),
            BINBYTES8 => self.count::<8>("BINBYTES").and_then(|count| self.input.take_bytes(vm, count))?.into(),
            BYTEARRAY8 => {
                let count = self.count::<8>("BYTEARRAY8")?;
                vm.alloc(ByteArray::new(self.input.take(vm, count)?)).into()
            }
            SHORT_BINSTRING => self.count::<1>("BINSTRING").and_then(|count| self.old_string(count))?,
            BINSTRING => self.signed_count("BINSTRING").and_then(|count| self.old_string(count))?,
            STRING => self.quoted_old_string()?,
            NEXT_BUFFER => self.next_buffer()?,
            READONLY_BUFFER => self.read_only_buffer()?,

            EMPTY_TUPLE => vm.empty_tuple().to_value(),
            TUPLE1 => vm.tuple(self.stack.pop::<1>(vm)?).into(),
            TUPLE2 => vm.tuple(self.stack.pop::<2>(vm)?).into(),
            TUPLE3 => vm.tuple(self.stack.pop::<3>(vm)?).into(),
            TUPLE => {
                let items = self.stack.pop_marked(vm)?;
                vm.ensure_room(size_of_val(&items[..])).map(|()| vm.tuple_from(items))?.into()
            }
            EMPTY_LIST => vm.list(Vec::new()).into(),
            LIST => vm.list(self.stack.pop_marked(vm)?).into(),
            EMPTY_DICT => vm.new_dict().into(),
            DICT => self.marked_dict()?,
            EMPTY_SET => vm.alloc(Set::default()).into(),
            FROZENSET => vm.frozenset(&self.stack.pop_marked(vm)?)?.into(),
            APPEND => return self.append(1),
            APPENDS => return self.stack.unmark(vm).and_then(|count| self.append(count)),
            SETITEM => return self.assign(2),
            SETITEMS => return self.stack.unmark(vm).and_then(|count| self.assign(count)),
            ADDITEMS => return self.add_items(),

            GLOBAL => self.global_in_lines(None)?,
            STACK_GLOBAL => self.global_on_stack()?,
            EXT1 => self.input.number::<1>(vm).and_then(|code| self.extension(code as i32))?,
            EXT2 => self.input.number::<2>(vm).and_then(|code| self.extension(code as i32))?,
            EXT4 => self.input.number::<4>(vm).and_then(|code| self.extension(code as i32))?,
            REDUCE => self.call()?,
            NEWOBJ => self.stack.pop(vm).and_then(|[class, args]| self.new_object(&class, &args, None))?,
            NEWOBJ_EX => {
                self.stack.pop(vm).and_then(|[class, args, more]| self.new_object(&class, &args, Some(&more)))?
            }
            INST => self.old_instance_by_name()?,
            OBJ => self.old_instance()?,
            BUILD => return self.build(),
            PERSID => self.textual_id().and_then(|id| self.persistent(id))?,
            BINPERSID => self.stack.pop(vm).and_then(|[id]| self.persistent(id))?,

            BINGET => self.count::<1>("GET").and_then(|index| self.recall(index as i64))?,
            LONG_BINGET => self.count::<4>("GET").and_then(|index| self.recall(index as i64))?,
            GET => self.textual_index().and_then(|index| self.recall(index))?,
            MEMOIZE => return self.memoise(None),
            BINPUT => return self.count::<1>("PUT").and_then(|index| self.memoise(Some(index))),
            LONG_BINPUT => return self.count::<4>("PUT").and_then(|index| self.memoise(Some(index))),
            PUT => {
                let index = usize::try_from(self.textual_index()?);
                return self.memoise(Some(index.map_err(|_| vm.value_error("negative PUT argument"))?));
            }

            MARK => {
                self.stack.mark();
                return Ok(());
            }
            DUP => self.stack.top(vm)?.clone(),
            POP => return self.stack.discard(vm),
            POP_MARK => return self.stack.pop_marked(vm).map(drop),
            FRAME => return self.count::<8>("FRAME length").and_then(|count| self.input.enter_frame(vm, count)),
            PROTO => return self.protocol(),
            b' '..=b'~' if !b"'\\".contains(&opcode) => {
                return Err(malformed(vm, format!("invalid load key, '{}'.", opcode as char)));
            }
            _ => return Err(malformed(vm, format!("invalid load key, '\\x{opcode:02x}'."))),
        };
        self.stack.push(value);
        Ok(())
    }

    #[inline(always)]
    fn count<const N: usize>(&mut self, subject: &str) -> PyResult<usize> {
        let count = isize::try_from(self.input.number::<N>(self.vm)?);
        count.map(isize::cast_unsigned).map_err(|_| {
            self.vm.overflow_error(format!("{subject} exceeds system's maximum size of {} bytes", isize::MAX))
        })
    }

    fn signed_count(&mut self, subject: &str) -> PyResult<usize> {
        usize::try_from(self.input.number::<4>(self.vm)? as i32)
            .map_err(|_| malformed(self.vm, format!("{subject} pickle has negative byte count")))
    }

    fn protocol(&mut self) -> PyResult<()> {
        let protocol = self.input.number::<1>(self.vm)? as u8;
        if protocol > HIGHEST_PROTOCOL {
            return Err(self.vm.value_error(format!("unsupported pickle protocol: {protocol}")));
        }
        self.unpickler.protocol.set(protocol);
        Ok(())
    }

    #[inline(always)]
    fn recall(&self, index: i64) -> PyResult {
        let found = self.unpickler.memo.borrow().get(index as usize);
        found.ok_or_else(|| malformed(self.vm, format!("Memo value not found at index {index}")))
    }

    /// Numbers the top value, by default with the next index.
    #[inline(always)]
    fn memoise(&self, index: Option<usize>) -> PyResult<()> {
        let value = self.stack.top(self.vm)?.clone();
        let mut memo = self.unpickler.memo.borrow_mut();
        let index = index.unwrap_or(memo.len());
        memo.set(index, value);
        Ok(())
    }
}
