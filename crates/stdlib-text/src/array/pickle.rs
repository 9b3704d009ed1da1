//! Pickles of arrays, which name the machine format of their bytes so that any machine can read them.

use keelback_builtins::text::codecs;
use keelback_builtins::text::scalar::unpack;
use keelback_core::prelude::*;
use keelback_text::binary::{Kind, Scalar};
use keelback_text::codec::ByteOrder;

use super::Array;
use super::element::Element;

/// The standard `struct` code of each machine format, or `u` and `w` for UTF-16 and UTF-32. Those that come twice are
/// little-endian, then big-endian.
const MACHINE_FORMATS: &[u8] = b"BbHHhhIIiiQQqqffdduuww";

pub fn machine_format(element: Element) -> usize {
    let is_same = |scalar: Scalar| (scalar.kind, scalar.size) == (element.scalar.kind, element.scalar.size);
    let first = MACHINE_FORMATS.iter().position(|&code| match element.is_text() {
        true => code == b'w',
        false => Scalar::standard(code, ByteOrder::NATIVE).is_some_and(is_same),
    });
    first.unwrap_or_default() + usize::from(element.size() > 1 && ByteOrder::NATIVE == ByteOrder::Big)
}

pub fn reconstruct(vm: &Vm, class: &Value, typecode: u32, format: i32, items: &Value) -> PyResult<Ref<Array>> {
    let Some(class) = class.downcast::<Class>() else {
        return Err(vm.type_error(format!("first argument must be a type object, not {}", vm.type_name(class))));
    };
    if !class.is_subclass(vm.class::<Array>()) {
        return Err(vm.type_error(format!("{} is not a subtype of array.array", class.name())));
    }
    let element = Element::new(typecode).ok_or_else(|| vm.value_error("second argument must be a valid type code"))?;
    let Some(&code) = MACHINE_FORMATS.get(format as usize) else {
        return Err(vm.value_error("third argument must be a valid machine format code."));
    };
    let Some(bytes) = items.downcast::<Bytes>().map(|bytes| bytes.as_slice()) else {
        return Err(vm.type_error(format!("fourth argument should be bytes, not {}", vm.type_name(items))));
    };
    if format as usize == machine_format(element) {
        return Array::build(vm, class, element, Some(items));
    }
    let (order, suffix) = if format % 2 == 0 { (ByteOrder::Little, "le") } else { (ByteOrder::Big, "be") };
    let scalar = Scalar::standard(code, order);
    let size = scalar.map_or(if code == b'u' { 2 } else { 4 }, Scalar::size);
    if bytes.len() % size != 0 {
        return Err(vm.value_error("string length is not a multiple of itemsize"));
    }
    let Some(scalar) = scalar else {
        let text = codecs::decode(vm, bytes, &*format!("utf-{}-{suffix}", 8 * size), "surrogatepass")?;
        return Array::build(vm, class, element, Some(text.as_value()));
    };
    let items = bytes.chunks(size).map(|item| unpack(vm, scalar, item)).collect::<Vec<_>>().into_value(vm);
    // The type code's own size here may be too small for the integers.
    let fitting = Element::new(code.into()).filter(|_| scalar.kind != Kind::Float);
    Array::build(vm, class, fitting.unwrap_or(element), Some(&items))
}
