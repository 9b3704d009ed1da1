//! `_struct`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use keelback_builtins::numbers::to_complex;
use keelback_builtins::text::buffer::{BytesLike, Data, WritableBuffer};
use keelback_builtins::text::codecs;
use keelback_builtins::text::scalar::{self, wide_index};
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_text::Buffer;
use keelback_text::binary::{Kind, Layout, Scalar};
use keelback_text::codec::ByteOrder;
use keelback_text::scan::same_bytes;

const CACHE_SIZE: usize = 128;

#[class("struct.error", base = exc::Exception, subclassable, weakrefs)]
/// A format is wrong, or the data does not fit it.
struct Error;

#[cold]
fn error(vm: &Vm, message: impl IntoValue) -> Raised {
    vm.raise::<Error>(message)
}

/// A format string and its layout.
struct Format {
    text: Box<[u8]>,
    layout: Layout,
}

impl Format {
    fn compile(vm: &Vm, format: &Value) -> PyResult<Rc<Self>> {
        let text = match (format.downcast::<Str>(), format.downcast::<Bytes>()) {
            (Some(text), _) => codecs::encode(vm, text, "ascii", None)?,
            (_, Some(bytes)) => bytes.clone(),
            _ => {
                let kind = vm.type_name(format);
                return Err(vm.type_error(format!("Struct() argument 1 must be a str or bytes object, not {kind}")));
            }
        };
        vm.ensure_copies(64, text.as_value())?;
        let layout = Layout::parse(text.as_slice()).map_err(|message| error(vm, message))?;
        Ok(Rc::new(Self { text: text.as_slice().into(), layout }))
    }

    /// Through the cache.
    fn of(vm: &Vm, format: &Value) -> PyResult<Rc<Self>> {
        let key = match (format.downcast::<Str>(), format.downcast::<Bytes>()) {
            (Some(text), _) => (text.as_bytes(), text.hash()),
            (_, Some(bytes)) => (bytes.as_slice(), bytes.hash(vm)),
            _ => return Self::compile(vm, format),
        };
        let entry = &vm.state::<Cache>().0[key.1 as usize % CACHE_SIZE];
        let known = entry.take().filter(|known| same_bytes(&known.text, key.0));
        known.map_or_else(|| Self::compile(vm, format), Ok).inspect(|format| entry.set(Some(format.clone())))
    }

    fn check_count(&self, vm: &Vm, function: &str, got: isize) -> PyResult<()> {
        match self.layout.field_count {
            count if count as isize == got => Ok(()),
            count => Err(error(vm, format!("{function} expected {count} items for packing (got {got})"))),
        }
    }

    fn pack(&self, vm: &Vm, values: &[Value]) -> PyResult<Ref<Bytes>> {
        self.check_count(vm, "pack", values.len() as isize)?;
        if let ([number], Some(field)) = (values, self.layout.fields().next())
            && field.size == self.layout.size
            && matches!(field.scalar.kind, Kind::Signed | Kind::Unsigned)
        {
            return Ok(vm.bytes_of_word(field.scalar.bytes_of(integer_bits(vm, field.scalar, number)?), field.size));
        }
        if let Some(record) = [0; 64].get_mut(..self.layout.size) {
            return self.write(vm, values, record).map(|()| vm.bytes(&*record));
        }
        let mut record = Vec::with_room(self.layout.size).or_raise(vm)?;
        record.resize(self.layout.size, 0);
        self.write(vm, values, &mut record).map(|()| vm.bytes(record))
    }

    fn write(&self, vm: &Vm, values: &[Value], record: &mut [u8]) -> PyResult<()> {
        for (field, value) in self.layout.fields().zip(values) {
            pack_field(vm, field.scalar, value, &mut record[field.offset..][..field.size])?;
        }
        Ok(())
    }

    fn pack_into(&self, vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        let [buffer, offset, values @ ..] = arguments else {
            let missing = if arguments.is_empty() { "buffer" } else { "offset" };
            return Err(error(vm, format!("pack_into expected {missing} argument")));
        };
        self.check_count(vm, "pack_into", values.len() as isize)?;
        let buffer = WritableBuffer::new(vm, buffer).map_err(|_| {
            vm.type_error(format!("argument must be read-write bytes-like object, not {}", vm.type_name(buffer)))
        })?;
        let start = self.start(vm, vm.to_isize::<exc::IndexError>(offset)?, buffer.len(), true)?;
        let record = self.pack(vm, values)?;
        buffer.with_mut(|bytes| bytes[start..][..self.layout.size].copy_from_slice(record.as_slice()));
        Ok(())
    }

    /// Where a record starts in a buffer that must have room for it.
    fn start(&self, vm: &Vm, offset: isize, len: usize, packing: bool) -> PyResult<usize> {
        let size = self.layout.size;
        let (function, verb, lack) =
            if packing { ("pack_into", "pack", "no space") } else { ("unpack_from", "unpack", "not enough data") };
        let complaint = match usize::try_from(offset).ok().or(len.checked_add_signed(offset)) {
            _ if offset < 0 && offset.unsigned_abs() < size => {
                format!("{lack} to {verb} {size} bytes at offset {offset}")
            }
            None => format!("offset {offset} out of range for {len}-byte buffer"),
            Some(start) if start + size <= len => return Ok(start),
            Some(start) => format!(
                "{function} requires a buffer of at least {} bytes for {verb}ing {size} bytes at offset {start} \
                 (actual buffer size is {len})",
                start + size
            ),
        };
        Err(error(vm, complaint))
    }

    /// `bytes` start with a whole record.
    fn read(&self, vm: &Vm, bytes: &[u8]) -> PyResult<Ref<Tuple>> {
        vm.ensure_room(bytes.len())?;
        let mut values =
            self.layout.fields().map(|field| scalar::unpack(vm, field.scalar, &bytes[field.offset..][..field.size]));
        let mut next = |_| values.next().unwrap_or_default();
        Ok(match self.layout.field_count {
            1 => vm.tuple::<1>(std::array::from_fn(next)),
            2 => vm.tuple::<2>(std::array::from_fn(next)),
            3 => vm.tuple::<3>(std::array::from_fn(next)),
            4 => vm.tuple::<4>(std::array::from_fn(next)),
            count => {
                let mut items = Vec::new();
                items.make_exact_room(vm, count).and_then(|()| vm.ensure_room(size_of::<Value>() * count))?;
                items.extend((0..count).map(&mut next));
                vm.tuple_from(items)
            }
        })
    }

    fn unpack(&self, vm: &Vm, bytes: &[u8]) -> PyResult<Ref<Tuple>> {
        if bytes.len() != self.layout.size {
            return Err(error(vm, format!("unpack requires a buffer of {} bytes", self.layout.size)));
        }
        self.read(vm, bytes)
    }

    fn unpack_from(&self, vm: &Vm, bytes: &[u8], offset: isize) -> PyResult<Ref<Tuple>> {
        self.read(vm, &bytes[self.start(vm, offset, bytes.len(), false)?..])
    }

    fn iter_unpack(self: Rc<Self>, vm: &Vm, buffer: &Value) -> PyResult<Ref<Records>> {
        let size = self.layout.size;
        if size == 0 {
            return Err(error(vm, "cannot iteratively unpack with a struct of length 0"));
        }
        let buffer = BytesLike::new(vm, buffer)?;
        if buffer.len() % size != 0 {
            return Err(error(vm, format!("iterative unpacking requires a buffer of a multiple of {size} bytes")));
        }
        Ok(vm.alloc(Records { format: self, buffer: RefCell::new(Some(buffer)), offset: Cell::new(0) }))
    }
}

/// Formats by their hash.
struct Cache([Cell<Option<Rc<Format>>>; CACHE_SIZE]);

impl Default for Cache {
    fn default() -> Self {
        Self([const { Cell::new(None) }; CACHE_SIZE])
    }
}

#[inline]
fn pack_field(vm: &Vm, scalar: Scalar, value: &Value, out: &mut [u8]) -> PyResult<()> {
    let code = char::from(scalar.code);
    match scalar.kind {
        Kind::Signed | Kind::Unsigned => scalar.write_bits(out, integer_bits(vm, scalar, value)?),
        Kind::Float => {
            let number = vm.to_f64(value).map_err(|_| error(vm, "required argument is not a float"))?;
            match scalar.float_bits(number) {
                (bits, false) => scalar.write_bits(out, bits),
                _ if value.as_int().is_some() => return Err(error(vm, "int too large to convert")),
                _ => return Err(too_large(vm, code)),
            }
        }
        Kind::Complex => {
            let number = to_complex(vm, value).map_err(|_| error(vm, "required argument is not a complex"))?;
            let part = scalar.part();
            for (half, out) in [number.re, number.im].into_iter().zip(out.chunks_mut(part.size())) {
                match part.float_bits(half) {
                    (_, true) if part.order != ByteOrder::NATIVE => return Err(too_large(vm, 'f')),
                    (bits, _) => part.write_bits(out, bits),
                }
            }
        }
        Kind::Bool => out[0] = vm.is_true(value)?.into(),
        Kind::Char => match value.downcast::<Bytes>().map(|bytes| bytes.as_slice()) {
            Some(&[byte]) => out[0] = byte,
            _ => return Err(error(vm, "char format requires a bytes object of length 1")),
        },
        Kind::Bytes | Kind::Pascal | Kind::Padding => {
            let refusal = || error(vm, format!("argument for '{code}' must be a bytes object"));
            let data = Data::of_builtin(value).ok_or_else(refusal)?;
            let (prefix, body) = out.split_at_mut(usize::from(scalar.kind == Kind::Pascal).min(out.len()));
            let len = data.len().min(body.len());
            prefix.fill(len.min(255) as u8);
            body[..len].copy_from_slice(&data[..len]);
        }
    }
    Ok(())
}

fn too_large(vm: &Vm, code: char) -> Raised {
    vm.overflow_error(format!("float too large to pack with {code} format"))
}

#[inline]
fn integer_bits(vm: &Vm, scalar: Scalar, value: &Value) -> PyResult<u64> {
    if value.as_small_int().is_none() && !vm.has_slot(value, Slot::Index) {
        return Err(error(vm, "required argument is not an integer"));
    }
    let (number, range) = (wide_index(vm, value)?, scalar.range());
    match scalar.code {
        _ if range.contains(&number) => Ok(number as u64),
        b'P' => {
            isize::try_from(number).map(|pointer| pointer as u64).map_err(|_| error(vm, "int too large to convert"))
        }
        code => {
            let (code, least, most) = (char::from(code), range.start(), range.end());
            Err(error(vm, format!("'{code}' format requires {least} <= number <= {most}")))
        }
    }
}

#[class("_struct.unpack_iterator", methods = [records])]
#[derive(Trace)]
struct Records {
    #[trace(skip)]
    format: Rc<Format>,
    /// Dropped at the end.
    buffer: RefCell<Option<BytesLike>>,
    offset: Cell<usize>,
}

#[methods(Records)]
mod records {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Records) -> PyResult<Option<Value>> {
        if __length_hint__(this) == 0 {
            return Ok(this.buffer.take().and(None));
        }
        let offset = this.offset.replace(this.offset.get() + this.format.layout.size);
        let read = |buffer: &BytesLike| this.format.read(vm, &buffer.data()[offset..]).map(Value::from);
        this.buffer.borrow().as_ref().map(read).transpose()
    }

    /// How many records are left.
    #[method]
    fn __length_hint__(this: &Records) -> usize {
        this.buffer.borrow().as_ref().map_or(0, |buffer| (buffer.len() - this.offset.get()) / this.format.layout.size)
    }
}

#[class("_struct.Struct", subclassable, weakrefs, methods = [compiled])]
/// A compiled format string.
#[derive(Default, Trace)]
struct Struct(#[trace(skip)] RefCell<Option<Rc<Format>>>);

/// The format of a `Struct` that has been initialised. It stays whole if `__init__` runs again meanwhile.
struct Compiled(Rc<Format>);

impl FromArg<'_> for Compiled {
    #[inline]
    fn from_arg(vm: &Vm, value: &Value, parameter: Parameter) -> PyResult<Self> {
        let format = <&Struct>::from_arg(vm, value, parameter)?.0.borrow().clone();
        format.map(Self).ok_or_else(|| vm.runtime_error("Struct object is not initialized"))
    }
}

#[methods(Struct)]
mod compiled {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<Struct>> {
        vm.alloc_as(class, Struct::default())
    }

    #[init("format")]
    fn init(vm: &Vm, this: &Struct, format: &Value) -> PyResult<()> {
        Format::compile(vm, format).map(|format| drop(this.0.replace(Some(format))))
    }

    /// The format string.
    #[getter]
    fn format(this: Compiled) -> String {
        String::from_utf8_lossy(&this.0.text).into_owned()
    }

    /// The size of a record, in bytes.
    #[getter]
    fn size(this: &Struct) -> isize {
        this.0.borrow().as_ref().map_or(-1, |format| format.layout.size as isize)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> PyResult<String> {
        let text = format(Compiled::from_arg(vm, this, Parameter::UNNAMED)?).into_value(vm);
        Ok(format!("{}({})", vm.type_of(this).name.get(), vm.repr(&text)?))
    }

    /// The memory that the object takes, in bytes.
    #[method]
    fn __sizeof__(this: Compiled) -> usize {
        size_of::<Struct>() + size_of::<Format>() + this.0.text.len()
    }

    /// The bytes of a record with these values.
    #[method]
    fn pack(vm: &Vm, this: Compiled, values: &[Value]) -> PyResult<Ref<Bytes>> {
        this.0.pack(vm, values)
    }

    /// pack_into(buffer, offset, *values) writes a record with these values at `offset`.
    #[method]
    fn pack_into(vm: &Vm, this: Compiled, args: &[Value]) -> PyResult<()> {
        this.0.pack_into(vm, args)
    }

    /// The values of the record that fills `buffer`.
    #[method]
    fn unpack(vm: &Vm, this: Compiled, buffer: Data) -> PyResult<Ref<Tuple>> {
        this.0.unpack(vm, &buffer)
    }

    /// The values of the record at `offset`.
    #[method("buffer, offset=0")]
    fn unpack_from(vm: &Vm, this: Compiled, buffer: Data, offset: isize) -> PyResult<Ref<Tuple>> {
        this.0.unpack_from(vm, &buffer, offset)
    }

    /// Iterate over the records that fill `buffer`.
    #[method]
    fn iter_unpack(vm: &Vm, this: Compiled, buffer: &Value) -> PyResult<Ref<Records>> {
        this.0.iter_unpack(vm, buffer)
    }
}

fn split_format<'a>(vm: &Vm, arguments: &'a [Value]) -> PyResult<(Rc<Format>, &'a [Value])> {
    let (format, rest) = arguments.split_first().ok_or_else(|| vm.type_error("missing format argument"))?;
    Ok((Format::of(vm, format)?, rest))
}

/// Conversions between Python values and C structs.
///
/// A format may begin with '@' (native size and alignment, the default), '=' (native order), '<' (little-endian), or
/// '>' or '!' (big-endian). Type codes follow, each with an optional count:
///
///   x padding    c char    ? bool    s bytes    p Pascal string
///   b h i l q n    signed char, short, int, long, long long and ssize_t; capitals are unsigned
///   e f d    floats of 2, 4 and 8 bytes    F D    complex    P pointer
#[module("_struct", classes = [Struct, Error])]
pub mod module {
    /// The size of a record, in bytes.
    #[function]
    fn calcsize(vm: &Vm, format: &Value) -> PyResult<usize> {
        Ok(Format::of(vm, format)?.layout.size)
    }

    /// pack(format, *values) gives the bytes of a record with these values.
    #[function]
    fn pack(vm: &Vm, args: &[Value]) -> PyResult<Ref<Bytes>> {
        split_format(vm, args).and_then(|(format, values)| format.pack(vm, values))
    }

    /// pack_into(format, buffer, offset, *values) writes a record with these values at `offset`.
    #[function]
    fn pack_into(vm: &Vm, args: &[Value]) -> PyResult<()> {
        split_format(vm, args).and_then(|(format, rest)| format.pack_into(vm, rest))
    }

    /// The values of the record that fills `buffer`.
    #[function]
    fn unpack(vm: &Vm, format: &Value, buffer: Data) -> PyResult<Ref<Tuple>> {
        Format::of(vm, format)?.unpack(vm, &buffer)
    }

    /// The values of the record at `offset`.
    #[function("format, /, buffer, offset=0")]
    fn unpack_from(vm: &Vm, format: &Value, buffer: Data, offset: isize) -> PyResult<Ref<Tuple>> {
        Format::of(vm, format)?.unpack_from(vm, &buffer, offset)
    }

    /// Iterate over the records that fill `buffer`.
    #[function]
    fn iter_unpack(vm: &Vm, format: &Value, buffer: &Value) -> PyResult<Ref<Records>> {
        Format::of(vm, format)?.iter_unpack(vm, buffer)
    }

    /// Forget the formats that have been compiled.
    #[function]
    fn _clearcache(vm: &Vm) {
        vm.state::<Cache>().0.iter().for_each(|entry| entry.set(None));
    }
}
