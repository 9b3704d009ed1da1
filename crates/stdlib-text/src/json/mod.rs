//! `_json`.

mod decode;
mod encode;

use keelback_core::prelude::*;

fn first_argument<'a>(vm: &Vm, value: &'a Value) -> PyResult<&'a Ref<Str>> {
    value
        .downcast()
        .ok_or_else(|| vm.type_error(format!("first argument must be a string, not {}", vm.type_name(value))))
}

/// The index of the first quote, backslash or control character, or with `ascii_only` of anything past `~` too.
#[inline]
fn find_special(text: &[u8], ascii_only: bool) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    // A borrow or carry can only mark bytes after a true match, so the lowest mark is exact.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let first_in = |chunk: [u8; 8]| {
        let word = u64::from_le_bytes(chunk);
        let beyond = if ascii_only { word | word.wrapping_add(ONES) } else { 0 };
        let marks = (below(word, b' ') | equal(word, b'"') | equal(word, b'\\') | beyond) & ONES << 7;
        (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
    };
    let Some(&last) = text.last_chunk() else {
        return text.iter().position(|&byte| matches!(byte, ..b' ' | b'"' | b'\\') || ascii_only && byte > b'~');
    };
    let mut chunks = text.as_chunks().0.iter().enumerate();
    chunks
        .find_map(|(index, &chunk)| Some(index * 8 + first_in(chunk)?))
        .or_else(|| Some(text.len() - 8 + first_in(last)?))
}

/// The parts of `json` that are native code.
#[module("_json")]
pub mod module {
    #[setup]
    fn classes(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "make_scanner", vm.class::<decode::Scanner>());
        dict.define(vm, "make_encoder", vm.class::<encode::Encoder>());
        Ok(())
    }

    /// The JSON string whose opening quote comes just before the index end, and the index after its closing quote.
    #[function("string, end, strict=True, /")]
    fn scanstring(vm: &Vm, string: &Value, end: isize, strict: bool) -> PyResult<(Ref<Str>, usize)> {
        let document = first_argument(vm, string)?;
        let start = usize::try_from(end).ok().filter(|&end| end <= document.len());
        let mut reader =
            decode::Reader::new(vm, document, start.ok_or_else(|| vm.value_error("end is out of bounds"))?);
        Ok((reader.string(strict)?, reader.index()))
    }

    /// A string as JSON.
    #[function]
    fn encode_basestring(vm: &Vm, string: &Value) -> PyResult<Wtf8Buf> {
        quote(vm, string, false)
    }

    /// A string as JSON, in ASCII.
    #[function]
    fn encode_basestring_ascii(vm: &Vm, string: &Value) -> PyResult<Wtf8Buf> {
        quote(vm, string, true)
    }

    fn quote(vm: &Vm, string: &Value, ascii_only: bool) -> PyResult<Wtf8Buf> {
        let mut out = Wtf8Buf::new();
        encode::write_quoted(vm, &mut out, first_argument(vm, string)?.as_wtf8(), ascii_only).map(|()| out)
    }
}
