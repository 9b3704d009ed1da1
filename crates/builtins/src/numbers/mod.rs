//! `int`, `bool`, `float`, `complex`, `range` and `slice`.

mod complex;
mod float;
mod int;
mod int_operators;
mod int_text;
mod range;
mod slice;

pub use complex::to_complex;
pub use float::format_float;
pub use int::to_int;
pub use int_operators::{can_allocate, paced};
pub use int_text::{DEFAULT_MAX_STR_DIGITS, digits, format_int, max_str_digits};
use keelback_core::native::{Members, TypeDef};
use keelback_core::objects::{Bool, Complex, Slice};
use keelback_core::prelude::*;
use keelback_text::format::{self, Spec};
pub use range::Range;

use crate::locale::Locale;

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[
    &int::methods::MEMBERS,
    &int_operators::int::MEMBERS,
    &int_operators::boolean::MEMBERS,
    &float::methods::MEMBERS,
    &float::operators::MEMBERS,
    &complex::methods::MEMBERS,
    &range::iterator::MEMBERS,
    &slice::methods::MEMBERS,
];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] =
    &[Int::def, Bool::def, Float::def, Complex::def, Range::def, Slice::def];

/// What an alternative constructor gives: `value`, which is an exact `T`, converted by `class` if that is a subclass.
fn construct<T: NativeType>(vm: &Vm, class: &Ref<Class>, value: Value) -> PyResult {
    if class.is(vm.class::<T>()) { Ok(value) } else { vm.call(class.as_value(), &[value]) }
}

/// Gives `parse` the text of a `str` or a bytes-like object, in ASCII. `None` for other objects.
fn parse_text<R>(vm: &Vm, value: &Value, parse: impl FnOnce(&[u8]) -> R) -> PyResult<Option<R>> {
    vm.ensure_copies(2, value)?;
    Ok(match value.downcast::<Str>() {
        Some(text) if text.is_ascii() => Some(parse(text.as_bytes())),
        Some(text) => Some(parse(&keelback_text::unicode::number_to_ascii(text.as_wtf8()))),
        None if vm.has_slot(value, Slot::Buffer) => Some(parse(&crate::text::buffer::Data::of(vm, value)?)),
        None => None,
    })
}

/// Lends a spec where it was parsed, since moving a fresh one stalls the processor.
#[inline(always)]
fn parsed<'a>(vm: &Vm, result: &'a keelback_text::Result<Spec>) -> PyResult<&'a Spec<'a>> {
    result.as_ref().map_err(Clone::clone).or_raise(vm)
}

/// Runs `write` with the spec, which for type `n` takes the current locale's punctuation.
#[inline]
fn localised<R>(vm: &Vm, spec: &Spec, write: impl FnOnce(&Spec) -> R) -> R {
    let Some(locale) = (spec.code() == 'n').then(|| Locale::current(vm)).flatten() else { return write(spec) };
    let Locale { decimal_point, separator, grouping, .. } = &*locale;
    let mut spec = *spec;
    spec.locale = format::Locale { decimal_point, separator, grouping };
    write(&spec)
}

/// `__format__` for a number, which an empty spec turns into `str`.
fn format_with<T: NativeType>(
    vm: &Vm,
    this: &Value,
    spec: &Wtf8,
    write: impl FnOnce(&mut Wtf8Buf, &str) -> PyResult<()>,
) -> PyResult<Ref<Str>> {
    if spec.is_empty() {
        return vm.to_str(this);
    }
    vm.ensure_room(4 * spec.len())?;
    let mut text = Wtf8Buf::with_capacity(32);
    let subclass = (!vm.is_exactly::<T>(this)).then(|| vm.type_name(this));
    write(&mut text, subclass.as_deref().unwrap_or(T::def().name))?;
    Ok(vm.str_from(text))
}
