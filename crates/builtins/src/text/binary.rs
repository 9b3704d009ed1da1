//! What `bytes` and `bytearray` share, and `str` lacks.

use std::ops::Deref;

use keelback_core::objects::SliceIndices;
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_text::binary::armor;
use keelback_text::{Buffer, ops};

use super::buffer::{Data, has_buffer};
use super::textual::{Textual, This, limit};
use super::{ByteArray, codecs, sys_flag};

#[inline]
pub(super) fn byte_value(vm: &Vm, value: &Value) -> PyResult<u8> {
    u8::try_from(vm.to_saturated(value)?).map_err(|_| vm.value_error("byte must be in range(0, 256)"))
}

/// Reports a mix-up of bytes and text, under the `-b` option.
pub(super) fn warn_of_mixing(vm: &Vm, message: &str) -> PyResult<()> {
    if sys_flag(vm, "bytes_warning") { vm.warn::<exc::BytesWarning>(message, 1) } else { Ok(()) }
}

/// The items, each of `size` bytes, that a slice selects.
#[inline]
pub fn gather(bytes: &[u8], slice: SliceIndices, size: usize) -> Vec<u8> {
    let (len, (adjusted, count)) = (bytes.len() / size, slice.adjust(bytes.len() / size));
    match (slice.step, size) {
        (1, _) => bytes[adjusted.start as usize * size..][..count * size].to_vec(),
        (-1, 1) => bytes[(adjusted.start + 1) as usize - count..][..count].iter().rev().copied().collect(),
        (_, 1) => slice.positions(len).map(|at| bytes[at]).collect(),
        (_, 2) => gather_items::<2>(bytes, slice),
        (_, 4) => gather_items::<4>(bytes, slice),
        (_, 8) => gather_items::<8>(bytes, slice),
        _ => slice.positions(len).flat_map(|at| &bytes[at * size..][..size]).copied().collect(),
    }
}

fn gather_items<const SIZE: usize>(bytes: &[u8], slice: SliceIndices) -> Vec<u8> {
    let items = bytes.as_chunks::<SIZE>().0;
    slice.positions(items.len()).map(|at| items[at]).collect::<Vec<_>>().into_flattened()
}

/// The inverse of [`gather`], for as many items as the slice selects.
pub fn scatter(bytes: &mut [u8], slice: SliceIndices, size: usize, items: &[u8]) {
    let positions = slice.positions(bytes.len() / size);
    if size == 1 {
        return positions.zip(items).for_each(|(at, &byte)| bytes[at] = byte);
    }
    positions.zip(items.chunks(size)).for_each(|(at, item)| bytes[at * size..][..size].copy_from_slice(item));
}

/// The `sep` of `hex` and `hexlify`.
pub struct HexSeparator(pub Option<u8>);

impl HexSeparator {
    pub fn new(vm: &Vm, separator: Option<&Value>) -> PyResult<Self> {
        let Some(separator) = separator else { return Ok(Self(None)) };
        if vm.len(separator)? != 1 {
            return Err(vm.value_error("sep must be length 1."));
        }
        let unit = match (separator.downcast::<Str>(), separator.downcast::<Bytes>()) {
            (Some(text), _) => text.as_wtf8().code_points().next().map_or(0, |first| first.to_u32()),
            (_, Some(bytes)) => bytes.as_slice().first().copied().unwrap_or(0).into(),
            _ => return Err(vm.type_error("sep must be str or bytes.")),
        };
        u8::try_from(unit).map(|byte| Self(Some(byte))).map_err(|_| vm.value_error("sep must be ASCII."))
    }
}

pub(super) fn hex_text(vm: &Vm, bytes: &[u8], separator: HexSeparator, group: i32) -> PyResult<Ref<Str>> {
    vm.ensure_room(2 * bytes.len() * (2 + usize::from(separator.0.is_some())))?;
    let text = vm.str_from_utf8(&armor::encode_hex(bytes, separator.0, group as isize));
    text.filter(|_| separator.0.is_none_or(|byte| byte.is_ascii())).ok_or_else(|| vm.value_error("sep must be ASCII."))
}

fn from_hex(vm: &Vm, text: &Value) -> PyResult<Vec<u8>> {
    let data = match text.downcast::<Str>() {
        Some(text)
            if !text.is_ascii()
                && let Some(at) = text.as_bytes().iter().position(|byte| !byte.is_ascii()) =>
        {
            return Err(vm.value_error(format!("non-hexadecimal number found in fromhex() arg at position {at}")));
        }
        Some(text) => Data::Borrowed(text.as_bytes()),
        None if has_buffer(vm, text) => Data::of(vm, text)?,
        None => {
            let kind = vm.qualified_type_name(text);
            return Err(vm.type_error(format!("fromhex() argument must be str or bytes-like, not {kind}")));
        }
    };
    armor::decode_spaced_hex(&data).map_err(|message| vm.value_error(message))
}

fn translate_bytes(vm: &Vm, bytes: &[u8], table: &Value, delete: Option<&Value>) -> PyResult<Vec<u8>> {
    let table: [u8; 256] = match table.some() {
        None => std::array::from_fn(|byte| byte as u8),
        Some(table) => Data::of(vm, table)?[..]
            .try_into()
            .map_err(|_| vm.value_error("translation table must be 256 characters long"))?,
    };
    vm.ensure_room(bytes.len())?;
    let translated = |&byte: &u8| table[usize::from(byte)];
    let Some(delete) = delete else { return Ok(bytes.iter().map(translated).collect()) };
    let (delete, mut kept) = (Data::of(vm, delete)?, [true; 256]);
    delete.iter().for_each(|&byte| kept[usize::from(byte)] = false);
    Ok(bytes.iter().filter(|&&byte| kept[usize::from(byte)]).map(translated).collect())
}

/// Lends the right operand of a concatenation.
#[inline(always)]
pub(super) fn with_addend(vm: &Vm, left: &Value, right: &Value, add: impl Fn(&[u8]) -> PyResult) -> PyResult {
    #[inline(never)]
    fn with_any(vm: &Vm, left: &Value, right: &Value, add: &dyn Fn(&[u8]) -> PyResult) -> PyResult {
        let refusal = |_| vm.type_error(format!("can't concat {} to {}", vm.type_name(right), vm.type_name(left)));
        add(&Data::of(vm, right).map_err(refusal)?)
    }
    match right.downcast_exact::<Bytes>() {
        Some(bytes) => add(bytes.as_slice()),
        None => with_any(vm, left, right, &add),
    }
}

pub(super) fn compare_bytes(op: CompareOp, left: &[u8], right: impl Deref<Target = [u8]>) -> Value {
    Value::bool(match op {
        CompareOp::Eq => *left == *right,
        CompareOp::Ne => *left != *right,
        _ => holds(op, Some(left.cmp(&right))),
    })
}

macro_rules! binary_methods {
    ($($module:ident for $type:ty;)*) => {$(#[methods($type)] pub(super) mod $module {
        type Me<'a> = This<'a, $type>;

        /// A copy with `new` in place of the first `count` occurrences of `old`, or of all of them.
        #[method("old, new, count=-1, /")]
        fn replace(vm: &Vm, this: Me, old: Data, new: Data, count: isize) -> PyResult {
            this.edited(vm, ops::replace(this.text(), &old, &new, limit(count)))
        }

        /// Whether every byte is below 128.
        #[method]
        fn isascii(this: Me) -> bool {
            this.text().is_ascii()
        }

        /// The text that these bytes stand for in `encoding`. `errors` names the handler of bad bytes.
        #[method("encoding='utf-8', errors='strict'")]
        fn decode(vm: &Vm, this: Me, encoding: Option<codecs::Name>, errors: Option<codecs::Name>) -> PyResult<Ref<Str>> {
            codecs::decode(vm, this.text(), encoding.as_deref(), errors.as_deref())
        }

        /// The bytes in hexadecimal, with `sep` between groups of `bytes_per_sep`, counted from the right if positive.
        ///
        /// >>> b'\x01\x02\xff'.hex(':', 2), bytearray(b'\x0a').hex()
        /// ('01:02ff', '0a')
        #[method("sep=?, bytes_per_sep=1")]
        fn hex(vm: &Vm, this: Me, sep: Option<&Value>, bytes_per_sep: i32) -> PyResult<Ref<Str>> {
            hex_text(vm, this.text(), HexSeparator::new(vm, sep)?, bytes_per_sep)
        }

        /// Read pairs of hexadecimal digits, which may have whitespace between them.
        #[classmethod]
        fn fromhex(vm: &Vm, class: &Ref<Class>, string: &Value) -> PyResult {
            let plain = <$type>::adopt(vm, from_hex(vm, string)?);
            if class.is(vm.class::<$type>()) { Ok(plain) } else { vm.call(class.as_value(), &[plain]) }
        }

        /// A copy without the bytes in `delete`, and with the others mapped through a `table` of 256 bytes.
        #[method("table, /, delete=b''")]
        fn translate(vm: &Vm, this: Me, table: &Value, delete: Option<&Value>) -> PyResult {
            let bytes = translate_bytes(vm, this.text(), table, delete)?;
            Ok(if bytes == this.text() { this.part(vm, this.text()) } else { <$type>::adopt(vm, bytes) })
        }

        /// A table for translate() that maps each byte of `frm` to the one at its place in `to`.
        #[staticmethod]
        fn maketrans(vm: &Vm, frm: Data, to: Data) -> PyResult<Vec<u8>> {
            if frm.len() != to.len() {
                return Err(vm.value_error("maketrans arguments must have same length"));
            }
            let mut table: Vec<u8> = (0..=u8::MAX).collect();
            frm.iter().zip(&*to).for_each(|(&from, &to)| table[usize::from(from)] = to);
            Ok(table)
        }

        #[slot(contains)]
        fn contains(vm: &Vm, this: Me, item: &Value) -> PyResult<bool> {
            if vm.has_slot(item, Slot::Index) && let Some(index) = vm.catch::<exc::Exception, _>(vm.index(item))? {
                return Ok(ops::find(this.text(), &[byte_value(vm, &index)?]).is_some());
            }
            Ok(ops::find(this.text(), &Data::of(vm, item)?).is_some())
        }

        #[slot(concat)]
        fn concat(vm: &Vm, this: Me, other: &Value) -> PyResult {
            with_addend(vm, this.object.as_value(), other, #[inline(always)] |other| joined(vm, &this, other))
        }

        #[inline(always)]
        fn joined(vm: &Vm, this: &Me, other: &[u8]) -> PyResult {
            if other.is_empty() {
                return this.checked_part(vm, this.text());
            }
            let parts = [this.text(), other];
            if <$type>::IMMUTABLE {
                return vm.concat_bytes(parts).map(Value::from);
            }
            let mut bytes = Vec::with_room(parts[0].len() + parts[1].len()).or_raise(vm)?;
            parts.into_iter().for_each(|part| bytes.extend_from_slice(part));
            Ok(<$type>::adopt(vm, bytes))
        }
    })*};
}

binary_methods! {
    of_bytes for Bytes;
    of_bytearray for ByteArray;
}
