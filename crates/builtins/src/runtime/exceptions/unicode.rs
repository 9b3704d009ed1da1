//! The errors of encoding, decoding and translating, which point at a stretch of their subject.

use keelback_core::native::receiver;
use keelback_core::prelude::*;
use keelback_text::repr::push_hex_escape;

use super::{check_count, initialise, set_slots};
use crate::text::buffer::BytesLike;

const ENCODING: usize = 0;
const OBJECT: usize = 1;
const START: usize = 2;
const END: usize = 3;
const REASON: usize = 4;

/// Stores the arguments in the slots from `first` on. `object` checks and converts the subject.
fn read_arguments(
    vm: &Vm,
    this: &Ref<Exception>,
    args: Args,
    first: usize,
    object: impl Fn(usize, &Value) -> PyResult,
) -> PyResult<()> {
    let (arguments, count) = (initialise(vm, this, args)?, REASON + 1 - first);
    check_count(vm, "function", arguments.len(), count, count)?;
    let checked = arguments.iter().enumerate().map(|(position, value)| match first + position {
        OBJECT => object(position, value),
        START | END => vm.to_i64(value, "ssize_t").map(|bound| vm.int(bound)),
        _ => text_argument(vm, position, value),
    });
    set_slots(this, first, checked.collect::<PyResult<Vec<_>>>()?.iter().map(Some));
    Ok(())
}

fn text_argument(vm: &Vm, position: usize, value: &Value) -> PyResult {
    if value.is_a::<Str>() {
        return Ok(value.clone());
    }
    let got = if value.is_none() { "None".into() } else { vm.type_name(value) };
    Err(vm.type_error(format!("argument {} must be str, not {got}", position + 1)))
}

fn bound(this: &Value, index: usize) -> i64 {
    this.slot(index).and_then(|bound| bound.as_int()?.small()).unwrap_or(0)
}

fn set_bound(vm: &Vm, this: &Value, index: usize, value: Option<&Value>) -> PyResult<()> {
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    value.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
    this.set_slot(index, Some(vm.int(vm.to_i64(value, "ssize_t")?)));
    Ok(())
}

fn describe(vm: &Vm, this: &Value, verb: &str) -> PyResult<String> {
    if this.slot(OBJECT).is_none() {
        return Ok(String::new());
    }
    let text = |index| this.slot(index).map_or(Ok("<NULL>".into()), |part| Ok(vm.to_str(&part)?.to_string()));
    let reason: String = text(REASON)?;
    let codec = if verb == "translate" { String::new() } else { format!("'{}' codec ", text(ENCODING)?) };
    // Making those strings may have changed the subject.
    let object = this.slot(OBJECT).ok_or_else(|| vm.type_error("UnicodeError 'object' attribute is not set"))?;
    let (start, end) = (bound(this, START), bound(this, END));
    let only = usize::try_from(start).ok().filter(|_| start.checked_add(1) == Some(end));
    let wrong_type = |wanted| vm.type_error(format!("UnicodeError 'object' attribute must be a {wanted}"));
    let (unit, shown) = if verb == "decode" {
        let bytes = object.downcast::<Bytes>().ok_or_else(|| wrong_type("bytes"))?;
        ("byte", only.and_then(|at| bytes.as_slice().get(at)).map(|byte| format!("{byte:#04x}")))
    } else {
        let text = object.downcast::<Str>().ok_or_else(|| wrong_type("string"))?;
        let character =
            only.filter(|&at| at < text.len()).and_then(|at| text.substring(at..at + 1).code_points().next());
        let quoted = character.map(|character| {
            let mut quoted = String::from("'");
            push_hex_escape(&mut quoted, character.to_u32());
            quoted + "'"
        });
        ("character", quoted)
    };
    Ok(match shown {
        Some(shown) => format!("{codec}can't {verb} {unit} {shown} in position {start}: {reason}"),
        None => format!("{codec}can't {verb} {unit}s in position {start}-{}: {reason}", end.wrapping_sub(1)),
    })
}

fn bytes_argument(vm: &Vm, _position: usize, value: &Value) -> PyResult {
    if value.is_a::<Bytes>() {
        Ok(value.clone())
    } else {
        Ok(receiver::<BytesLike>(vm, value)?.to_vec().into_value(vm))
    }
}

macro_rules! unicode_errors {
    ($($module:ident: $class:ident, $verb:literal, $first:ident, $subject:ident;)*) => {$(
        #[methods(exc::$class)]
        pub mod $module {
            #[init]
            fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
                read_arguments(vm, this, args, $first, |position, value| $subject(vm, position, value))
            }

            #[slot(str)]
            fn str(vm: &Vm, this: &Value) -> PyResult<String> {
                describe(vm, this, $verb)
            }

            /// Where the trouble starts.
            #[getter]
            fn start(this: &Value) -> i64 {
                bound(this, START)
            }

            #[setter]
            fn set_start(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
                set_bound(vm, this, START, value)
            }

            /// Where the trouble ends.
            #[getter]
            fn end(this: &Value) -> i64 {
                bound(this, END)
            }

            #[setter]
            fn set_end(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
                set_bound(vm, this, END, value)
            }
        }
    )*};
}

unicode_errors! {
    decode_error: UnicodeDecodeError, "decode", ENCODING, bytes_argument;
    encode_error: UnicodeEncodeError, "encode", ENCODING, text_argument;
    translate_error: UnicodeTranslateError, "translate", OBJECT, text_argument;
}
