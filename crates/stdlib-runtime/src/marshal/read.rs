//! Makes objects from marshalled data, which may be damaged: no length in it is trusted before the data bears it out.

use std::vec::Drain;

use keelback_builtins::text::buffer::BytesLike;
use keelback_builtins::text::codecs;
use keelback_core::CodeFlags;
use keelback_core::objects::set::Set;
use keelback_core::objects::{CodeParts, Complex, Slice};
use keelback_core::prelude::*;
use keelback_marshal::{DIGIT_BITS, REMEMBER, int_from_digits, tag};
use keelback_numeric::complex;

use super::MAX_DEPTH;

pub trait Source {
    /// The next `len` bytes, or `None` if there are fewer.
    fn take(&mut self, vm: &Vm, len: usize) -> PyResult<Option<&[u8]>>;
}

impl Source for &[u8] {
    #[inline]
    fn take(&mut self, _: &Vm, len: usize) -> PyResult<Option<&[u8]>> {
        Ok(self.split_off(..len))
    }
}

pub struct Stream<'a> {
    file: &'a Value,
    last_read: Vec<u8>,
}

impl<'a> Stream<'a> {
    pub fn new(file: &'a Value) -> Self {
        Self { file, last_read: Vec::new() }
    }
}

impl Source for Stream<'_> {
    fn take(&mut self, vm: &Vm, len: usize) -> PyResult<Option<&[u8]>> {
        let builtin = |name| vm.get_attr(vm.builtins().as_value(), name);
        let buffer = vm.call(&builtin(name!(vm, "bytearray"))?, &[len.into_value(vm)])?;
        let view = vm.call(&builtin(name!(vm, "memoryview"))?, &[buffer])?;
        let count = vm.call_method(self.file, name!(vm, "readinto"), std::slice::from_ref(&view))?;
        let count = vm.to_isize::<exc::ValueError>(&count)?;
        if count > len as isize {
            let message = format!("read() returned too much data: {len} bytes requested, {count} returned");
            return Err(vm.value_error(message));
        }
        vm.ensure_room(len)?;
        self.last_read = BytesLike::new(vm, &view)?.to_vec();
        Ok((count == len as isize && self.last_read.len() == len).then_some(&self.last_read))
    }
}

pub struct Reader<'a, S> {
    vm: &'a Vm,
    source: S,
    /// An immutable item's place is empty until all that it holds is read.
    remembered: Vec<Option<Value>>,
    /// The items of the containers that are open.
    pending: Vec<Value>,
    depth: usize,
    allows_code: bool,
    filename: Option<Ref<Str>>,
}

impl<'a, S: Source> Reader<'a, S> {
    pub fn new(vm: &'a Vm, source: S, allows_code: bool, filename: Option<Ref<Str>>) -> Self {
        Self { vm, source, remembered: Vec::new(), pending: Vec::new(), depth: 0, allows_code, filename }
    }

    #[cold]
    fn damaged(&self, how: &str) -> Raised {
        self.vm.value_error(format!("bad marshal data ({how})"))
    }

    #[inline]
    fn take(&mut self, len: usize) -> PyResult<&[u8]> {
        let vm = self.vm;
        let bytes = self.source.take(vm, len)?.ok_or_else(|| vm.raise::<exc::EOFError>("marshal data too short"))?;
        // Whatever is taken is copied.
        vm.ensure_room(len).map(|()| bytes)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> PyResult<[u8; N]> {
        let bytes = self.take(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    #[inline]
    fn word(&mut self) -> PyResult<i32> {
        self.array().map(i32::from_le_bytes)
    }

    fn short_size(&mut self) -> PyResult<usize> {
        self.array().map(|[size]| size.into())
    }

    fn size(&mut self, of: &str) -> PyResult<usize> {
        usize::try_from(self.word()?).map_err(|_| self.damaged(&format!("{of} size out of range")))
    }

    #[inline(never)]
    pub fn object(&mut self) -> PyResult {
        self.required("object")
    }

    #[inline(always)]
    fn required(&mut self, within: &str) -> PyResult {
        self.item()?.ok_or_else(|| self.vm.type_error(format!("NULL object in marshal data for {within}")))
    }

    fn items(&mut self, count: usize, within: &str) -> PyResult<Drain<'_, Value>> {
        let start = self.pending.len();
        for _ in 0..count {
            let item = self.required(within)?;
            self.pending.make_room(self.vm, 1).map(|()| self.pending.push(item))?;
        }
        // A container is a copy of them.
        self.vm.ensure_room(size_of_val(&self.pending[start..])).map(|()| self.pending.drain(start..))
    }

    /// The next object, or `None` at the mark that ends a dict.
    #[inline(always)]
    fn item(&mut self) -> PyResult<Option<Value>> {
        let vm = self.vm;
        let Some(&[tag]) = self.source.take(vm, 1)? else {
            return Err(vm.raise::<exc::EOFError>("EOF read where object expected"));
        };
        let plain = match tag & !REMEMBER {
            tag::NULL => return Ok(None),
            tag::NONE => Value::NONE,
            tag::FALSE => Value::FALSE,
            tag::TRUE => Value::TRUE,
            tag::ELLIPSIS => Value::ELLIPSIS,
            tag::STOP_ITERATION => vm.class::<exc::StopIteration>().to_value(),
            tag::REFERENCE => {
                let number = self.word()? as usize;
                self.remembered.get(number).cloned().flatten().ok_or_else(|| self.damaged("invalid reference"))?
            }
            _ => self.memorable(tag)?,
        };
        Ok(Some(plain))
    }

    #[inline(never)]
    fn memorable(&mut self, tag: u8) -> PyResult {
        self.depth += 1;
        self.vm.check_stack(" while unmarshalling")?;
        if self.depth > MAX_DEPTH {
            return Err(self.vm.value_error("recursion limit exceeded"));
        }
        self.remembered.make_room(self.vm, 1)?;
        let number = (tag & REMEMBER != 0).then(|| {
            self.remembered.push(None);
            self.remembered.len() - 1
        });
        let object = match tag & !REMEMBER {
            tag @ (tag::LIST | tag::DICT | tag::SET) => self.mutable(tag, number),
            tag => self.immutable(tag),
        }?;
        self.remember(number, &object);
        self.depth -= 1;
        Ok(object)
    }

    fn remember(&mut self, number: Option<usize>, object: &Value) {
        if let Some(number) = number {
            self.remembered[number] = Some(object.clone());
        }
    }

    /// These are remembered first, since they may hold themselves.
    #[inline(never)]
    fn mutable(&mut self, tag: u8, number: Option<usize>) -> PyResult {
        let vm = self.vm;
        match tag {
            tag::LIST => {
                let (list, len) = (vm.list(Vec::new()), self.size("list")?);
                self.remember(number, list.as_value());
                list.replace_all(self.items(len, "list")?.collect());
                Ok(list.into())
            }
            tag::SET => {
                let (set, len) = (vm.alloc(Set::default()), self.size("set")?);
                self.remember(number, set.as_value());
                (0..len).try_for_each(|_| set.add(vm, &self.required("set")?))?;
                Ok(set.into())
            }
            _ => {
                let dict = vm.new_dict();
                self.remember(number, dict.as_value());
                while let Some(key) = self.item()?
                    && let Some(value) = self.item()?
                {
                    dict.set(vm, &key, value)?;
                }
                Ok(dict.into())
            }
        }
    }

    fn immutable(&mut self, tag: u8) -> PyResult {
        let vm = self.vm;
        match tag {
            tag::SHORT_ASCII | tag::SHORT_ASCII_INTERNED => self.short_size().and_then(|len| self.text(tag, len)),
            tag::ASCII | tag::ASCII_INTERNED | tag::STR | tag::INTERNED => {
                self.size("string").and_then(|len| self.text(tag, len))
            }
            tag::BYTES => self.size("bytes object").and_then(|len| Ok(self.take(len)?.into_value(vm))),
            tag::SHORT_TUPLE | tag::TUPLE => {
                let len = if tag == tag::TUPLE { self.size("tuple") } else { self.short_size() }?;
                Ok(vm.tuple_drained(self.items(len, "tuple")?).into())
            }
            tag::FROZENSET => {
                self.size("set").and_then(|len| Ok(vm.frozenset(self.items(len, "set")?.as_slice())?.into()))
            }
            tag::SLICE => {
                Ok(vm.alloc(Slice { start: self.object()?, stop: self.object()?, step: self.object()? }).into())
            }
            tag::CODE => self.code(),
            _ => self.number(tag),
        }
    }

    #[inline(never)]
    fn number(&mut self, tag: u8) -> PyResult {
        let vm = self.vm;
        Ok(match tag {
            tag::INT => Value::small(self.word()?),
            tag::INT64 => vm.int(i64::from_le_bytes(self.array()?)),
            tag::LONG => vm.big(self.long()?),
            tag::FLOAT | tag::TEXT_FLOAT => vm.float(self.float(tag == tag::FLOAT)?),
            tag::COMPLEX | tag::TEXT_COMPLEX => {
                let is_binary = tag == tag::COMPLEX;
                vm.alloc(Complex(complex::Complex::new(self.float(is_binary)?, self.float(is_binary)?))).into()
            }
            _ => return Err(self.damaged("unknown type code")),
        })
    }

    fn long(&mut self) -> PyResult<IBig> {
        let size = self.word()?;
        let len = size.checked_abs().ok_or_else(|| self.damaged("long size out of range"))? as usize;
        let digits: Vec<_> = self.take(2 * len)?.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
        if digits.iter().any(|digit| digit >> DIGIT_BITS != 0) {
            return Err(self.damaged("digit out of range in long"));
        }
        if digits.last() == Some(&0) {
            return Err(self.damaged("unnormalized long data"));
        }
        self.vm.ensure_room(3 * size_of_val(&digits[..])).map(|()| int_from_digits(size < 0, &digits))
    }

    fn float(&mut self, is_binary: bool) -> PyResult<f64> {
        if is_binary {
            return self.array().map(f64::from_le_bytes);
        }
        let len = self.short_size()?;
        keelback_text::float::parse(self.take(len)?).ok_or_else(|| self.damaged("malformed float"))
    }

    #[inline(never)]
    fn text(&mut self, tag: u8, len: usize) -> PyResult {
        let (vm, bytes) = (self.vm, self.take(len)?);
        let is_interned = matches!(tag, tag::SHORT_ASCII_INTERNED | tag::ASCII_INTERNED | tag::INTERNED);
        if let Some(text) = if is_interned { vm.intern_utf8(bytes) } else { vm.str_from_utf8(bytes) } {
            return Ok(text.into());
        }
        let text = codecs::decode(vm, bytes, "utf-8", "surrogatepass")?;
        Ok(if is_interned { vm.intern_str(&text) } else { text }.into())
    }

    fn part<T: keelback_core::Payload>(&mut self) -> PyResult<Ref<T>> {
        self.object()?.into_ref().map_err(|_| self.vm.system_error("bad argument to internal function"))
    }

    fn count(&mut self) -> PyResult<u32> {
        u32::try_from(self.word()?).map_err(|_| self.vm.system_error("bad argument to internal function"))
    }

    #[inline(never)]
    fn code(&mut self) -> PyResult {
        if !self.allows_code {
            return Err(self.vm.value_error("unmarshalling code objects is disallowed"));
        }
        let filename;
        // Fields are evaluated in the order written, which is that of the data.
        let parts = CodeParts {
            arg_count: self.count()?,
            positional_only_count: self.count()?,
            keyword_only_count: self.count()?,
            stack_size: self.count()?,
            flags: CodeFlags::from_bits_retain(self.count()?),
            bytecode: self.part()?,
            constants: self.part()?,
            names: self.part()?,
            local_names: self.part()?,
            local_kinds: self.part()?,
            name: {
                filename = self.part()?;
                self.part()?
            },
            qualname: self.part()?,
            first_line: self.word()?,
            line_table: self.part()?,
            exception_table: self.part()?,
        };
        Ok(self.vm.new_code(parts, self.filename.clone().unwrap_or(filename))?.into())
    }
}
