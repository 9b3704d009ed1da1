//! The `builtins` module.

mod console;
mod evaluate;
mod iteration;
mod sum;

use keelback_core::CodePoint;
use keelback_core::prelude::*;
use keelback_numeric::int;

pub use builtins::MODULE as BUILTINS;
pub use evaluate::file_name;

use super::{audit, frame_locals};
use crate::classes::build_class;
use crate::containers::sort;
use crate::text::buffer::BytesLike;

fn in_radix(vm: &Vm, number: &Value, radix: u8, prefix: &str) -> PyResult<Ref<Str>> {
    let number = vm.index(number)?;
    let Some(small) = number.as_small_int() else {
        vm.ensure_copies(1 + 16 / radix.ilog2() as usize, &number)?;
        return Ok(vm.str_from(int::to_radix(&vm.copy_of_int(&number)?, radix, prefix)));
    };
    // Room for a sign, the prefix and 63 binary digits, written from the end.
    let (mut text, mut rest, bits) = ([b'-'; 66], small.unsigned_abs(), radix.ilog2());
    let first_digit = text.len() - (rest.max(1).ilog2() / bits + 1) as usize;
    for digit in text[first_digit..].iter_mut().rev() {
        *digit = b"0123456789abcdef"[(rest & u64::from(radix - 1)) as usize];
        rest >>= bits;
    }
    text[first_digit - 2..first_digit].copy_from_slice(prefix.as_bytes());
    Ok(vm.str(str::from_utf8(&text[first_digit - 2 - usize::from(small < 0)..]).unwrap_or_default()))
}

fn caller_locals(vm: &Vm) -> PyResult {
    frame_locals(vm, &vm.current_frame().ok_or_else(|| vm.system_error("frame does not exist"))?)
}

/// The functions, classes, exceptions and constants that every module sees without importing them.
#[module("builtins", parts = [build_class, console::functions, evaluate::functions, iteration::functions])]
pub mod builtins {
    #[setup]
    fn names(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let constants = [
            ("None", Value::NONE),
            ("Ellipsis", Value::ELLIPSIS),
            ("NotImplemented", Value::NOT_IMPLEMENTED),
            ("False", Value::FALSE),
            ("True", Value::TRUE),
        ];
        constants.into_iter().for_each(|(name, value)| dict.define(vm, name, value));
        let lists = [
            crate::classes::CLASSES,
            crate::containers::CLASSES,
            crate::numbers::CLASSES,
            crate::text::CLASSES,
            exc::ALL,
        ];
        lists.into_iter().flatten().for_each(|class| dict.define(vm, class().short_name(), vm.class_of_def(class())));
        ["EnvironmentError", "IOError"]
            .into_iter()
            .for_each(|alias| dict.define(vm, alias, vm.class::<exc::OSError>()));
        Ok(())
    }

    /// The absolute value of a number.
    #[function]
    fn abs(vm: &Vm, x: &Value) -> PyResult {
        match (x.as_small_int(), x.as_float()) {
            (Some(number), _) => Ok(vm.int(number.abs())),
            (_, Some(number)) if vm.is_exactly::<Float>(x) => Ok(vm.float(number.abs())),
            _ => vm.unary(Slot::Abs, x),
        }
    }

    /// Like `repr`, with escapes for all that is not ASCII.
    #[function]
    fn ascii(vm: &Vm, obj: &Value) -> PyResult<Ref<Str>> {
        vm.ascii(obj)
    }

    /// An integer in binary.
    ///
    /// >>> bin(10)
    /// '0b1010'
    #[function]
    fn bin(vm: &Vm, integer: &Value) -> PyResult<Ref<Str>> {
        in_radix(vm, integer, 2, "0b")
    }

    /// An integer in octal.
    ///
    /// >>> oct(64)
    /// '0o100'
    #[function]
    fn oct(vm: &Vm, integer: &Value) -> PyResult<Ref<Str>> {
        in_radix(vm, integer, 8, "0o")
    }

    /// An integer in hexadecimal.
    ///
    /// >>> hex(255)
    /// '0xff'
    #[function]
    fn hex(vm: &Vm, integer: &Value) -> PyResult<Ref<Str>> {
        in_radix(vm, integer, 16, "0x")
    }

    /// Whether the object can be called.
    #[function]
    fn callable(vm: &Vm, obj: &Value) -> bool {
        vm.is_callable(obj)
    }

    /// The string of the one character with this code point.
    #[function]
    fn chr(vm: &Vm, i: &Value) -> PyResult<Ref<Str>> {
        let code_point = u32::try_from(vm.to_saturated(i)?).ok().and_then(CodePoint::from_u32);
        Ok(vm.char(code_point.ok_or_else(|| vm.value_error("chr() arg not in range(0x110000)"))?))
    }

    /// The code point of a character, or the value of a byte.
    #[function]
    fn ord(vm: &Vm, character: &Value) -> PyResult<u32> {
        let (len, first) = if let Some(text) = character.downcast::<Str>() {
            (text.len(), text.as_wtf8().code_points().next().map(CodePoint::to_u32))
        } else if character.is_a::<Bytes>() || character.is_a::<crate::text::ByteArray>() {
            let bytes: BytesLike = keelback_core::native::receiver(vm, character)?;
            bytes.with(|bytes| (bytes.len(), bytes.first().copied().map(u32::from)))
        } else {
            return Err(
                vm.type_error(format!("ord() expected string of length 1, but {} found", vm.type_name(character)))
            );
        };
        let complaint = || format!("ord() expected a character, but string of length {len} found");
        first.filter(|_| len == 1).ok_or_else(|| vm.type_error(complaint()))
    }

    /// The attribute with this name, or the default if there is one and the attribute is missing.
    #[function]
    fn getattr(vm: &Vm, object: &Value, name: &Value, default: Option<&Value>) -> PyResult {
        let name = vm.attribute_name(name)?;
        match default {
            Some(default) => Ok(vm.find_attr(object, name)?.unwrap_or_else(|| default.clone())),
            None => vm.get_attr(object, name),
        }
    }

    /// Whether reading the attribute with this name raises no AttributeError.
    #[function]
    fn hasattr(vm: &Vm, obj: &Value, name: &Value) -> PyResult<bool> {
        Ok(vm.find_attr(obj, vm.attribute_name(name)?)?.is_some())
    }

    /// Assign to the attribute with this name.
    #[function]
    fn setattr(vm: &Vm, obj: &Value, name: &Value, value: &Value) -> PyResult<()> {
        vm.set_attr(obj, &vm.intern_str(vm.attribute_name(name)?), value)
    }

    /// Delete the attribute with this name.
    #[function]
    fn delattr(vm: &Vm, obj: &Value, name: &Value) -> PyResult<()> {
        vm.del_attr(obj, vm.attribute_name(name)?)
    }

    /// A sorted list of an object's attribute names, or with no argument of the local names.
    #[function]
    fn dir(vm: &Vm, object: Option<&Value>) -> PyResult<Vec<Value>> {
        let mut names = match object {
            Some(object) => {
                let names = vm.call_special(object, name!(vm, "__dir__"), &[])?;
                vm.collect(&names.ok_or_else(|| vm.type_error("object does not provide __dir__"))?)?
            }
            None => vm.mapping_list(&caller_locals(vm)?, name!(vm, "keys"))?,
        };
        sort(vm, &mut names, None, false).map(|()| names)
    }

    /// The pair `(x // y, x % y)`.
    #[function]
    fn divmod(vm: &Vm, x: &Value, y: &Value) -> PyResult {
        vm.divmod(x, y)
    }

    /// A value as text, in the way that a format specification asks.
    #[function("value, format_spec='', /")]
    fn format(vm: &Vm, value: &Value, spec: &Ref<Str>) -> PyResult<Ref<Str>> {
        vm.format(value, spec)
    }

    /// The dict of the caller's global names.
    #[function]
    fn globals(vm: &Vm) -> PyResult<Ref<Dict>> {
        vm.current_globals().ok_or_else(|| vm.system_error("frame does not exist"))
    }

    /// A mapping of the caller's local names. In a function it is a snapshot.
    #[function]
    fn locals(vm: &Vm) -> PyResult {
        caller_locals(vm)
    }

    /// An object's `__dict__`, or with no argument the local names.
    #[function]
    fn vars(vm: &Vm, object: Option<&Value>) -> PyResult {
        let Some(object) = object else { return caller_locals(vm) };
        vm.find_attr(object, name!(vm, "__dict__"))?
            .ok_or_else(|| vm.type_error("vars() argument must have __dict__ attribute"))
    }

    /// An object's hash. Objects that are equal have the same one.
    #[function]
    fn hash(vm: &Vm, obj: &Value) -> PyResult<i64> {
        vm.hash(obj)
    }

    /// A number that no other object has while this one lives.
    #[function]
    fn id(vm: &Vm, obj: &Value) -> PyResult {
        let id = obj.id().into_value(vm);
        audit(vm, "builtins.id", std::slice::from_ref(&id)).map(|()| id)
    }

    /// Whether the object is an instance of a class, of a subclass, or of any in a tuple.
    #[function]
    fn isinstance(vm: &Vm, obj: &Value, class_or_tuple: &Value) -> PyResult<bool> {
        vm.is_instance(obj, class_or_tuple)
    }

    /// Whether `cls` is a class, derives from it, or does either for any in a tuple.
    #[function]
    fn issubclass(vm: &Vm, cls: &Value, class_or_tuple: &Value) -> PyResult<bool> {
        vm.is_subclass(cls, class_or_tuple)
    }

    /// How many items an object holds.
    #[function]
    fn len(vm: &Vm, obj: &Value) -> PyResult<usize> {
        vm.len(obj)
    }

    /// `base ** exp`, or with a modulus `base ** exp % mod`, computed efficiently.
    #[function("base, exp, mod=None")]
    fn pow(vm: &Vm, base: &Value, exponent: &Value, modulus: &Value) -> PyResult {
        vm.power(base, exponent, modulus)
    }

    /// An object as text for programmers, which often evaluates to an equal one.
    #[function]
    fn repr(vm: &Vm, obj: &Value) -> PyResult<Ref<Str>> {
        vm.repr(obj)
    }

    /// A number rounded to some decimal places, or with none given to an integer. Ties go to the even digit.
    #[function("number, ndigits=None")]
    fn round(vm: &Vm, number: &Value, digits: Option<Value>) -> PyResult {
        let rounded = vm.call_special(number, name!(vm, "__round__"), digits.as_slice())?;
        rounded.ok_or_else(|| vm.type_error(format!("type {} doesn't define __round__ method", vm.type_name(number))))
    }

    /// Import a module as the `import` statement does. Programs should prefer `importlib.import_module`.
    #[function("name, globals=None, locals=None, fromlist=(), level=0")]
    fn __import__(vm: &Vm, name: &Value, globals: &Value, _locals: &Value, from_list: &Value, level: i32) -> PyResult {
        let name = name.downcast().ok_or_else(|| vm.type_error("module name must be a string"))?;
        let level = usize::try_from(level).map_err(|_| vm.value_error("level must be >= 0"))?;
        if level > 0 && !globals.is_none() && !globals.is_a::<Dict>() {
            return Err(vm.type_error("globals must be a dict"));
        }
        (vm.hooks.import)(vm, name, globals.downcast(), from_list, level)
    }
}
