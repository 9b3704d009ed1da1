//! `_json`.

mod decode;
mod encode;
mod recent;

use keelback_core::objects::TextBuilder;
use keelback_core::prelude::*;
use keelback_text::scan::scan;

fn first_argument<'a>(vm: &Vm, value: &'a Value) -> PyResult<&'a Ref<Str>> {
    value
        .downcast()
        .ok_or_else(|| vm.type_error(format!("first argument must be a string, not {}", vm.type_name(value))))
}

/// The index of the first quote, backslash or control character, or with `ascii_only` of anything past `~` too.
#[inline(always)]
fn find_special(text: &[u8], ascii_only: bool) -> Option<usize> {
    let beyond = if ascii_only { u64::MAX } else { 0 };
    let found =
        scan(text, |lanes| lanes.below(b' ') | lanes.equal(b'"') | lanes.equal(b'\\') | lanes.above(b'~') & beyond);
    (found < text.len()).then_some(found)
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
    fn encode_basestring(vm: &Vm, string: &Value) -> PyResult<TextBuilder> {
        quote(vm, string, false)
    }

    /// A string as JSON, in ASCII.
    #[function]
    fn encode_basestring_ascii(vm: &Vm, string: &Value) -> PyResult<TextBuilder> {
        quote(vm, string, true)
    }

    fn quote(vm: &Vm, string: &Value, ascii_only: bool) -> PyResult<TextBuilder> {
        let mut out = TextBuilder::default();
        encode::write_quoted(vm, &mut out, first_argument(vm, string)?, ascii_only).map(|()| out)
    }
}
