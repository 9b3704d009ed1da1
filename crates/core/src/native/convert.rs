//! Conversions between Python values and the Rust types that natives take and give.

use super::{Parameter, Payload};
use crate::objects::Integer;
use crate::{IBig, PyResult, Ref, Str, Value, Vm, Wtf8, Wtf8Buf, exc};

pub trait FromArg<'a>: Sized {
    fn from_arg(vm: &Vm, value: &'a Value, parameter: Parameter) -> PyResult<Self>;
}

#[inline(always)]
pub fn receiver<'a, T: FromArg<'a>>(vm: &Vm, value: &'a Value) -> PyResult<T> {
    T::from_arg(vm, value, Parameter::UNNAMED)
}

#[inline(always)]
pub fn optional<'a, T: FromArg<'a>>(vm: &Vm, value: Option<&'a Value>, parameter: Parameter) -> PyResult<Option<T>> {
    value.map(|value| T::from_arg(vm, value, parameter)).transpose()
}

#[inline]
pub fn not_deleted<'a>(vm: &Vm, value: Option<&'a Value>) -> PyResult<&'a Value> {
    value.ok_or_else(|| vm.raise::<exc::AttributeError>("cannot delete attribute"))
}

/// An argument or its default.
pub enum Given<'a> {
    Argument(&'a Value),
    Default(Value),
}

impl<'a> Given<'a> {
    #[inline(always)]
    pub fn or(argument: Option<&'a Value>, default: impl FnOnce() -> Value) -> Self {
        argument.map_or_else(|| Self::Default(default()), Self::Argument)
    }

    #[inline(always)]
    pub fn value(&self) -> &Value {
        match self {
            Self::Argument(value) => value,
            Self::Default(value) => value,
        }
    }
}

/// An integer that indexes a sequence, counting from its end when negative.
#[derive(Clone, Copy)]
pub struct Index(pub isize);

impl Index {
    #[inline(always)]
    pub fn within(self, len: usize) -> Option<usize> {
        let position = if self.0 < 0 { self.0.wrapping_add_unsigned(len) } else { self.0 };
        Some(position as usize).filter(|&position| position < len)
    }
}

/// An integer that bounds a range, like `start` in `list.index`. Huge ones saturate.
#[derive(Clone, Copy)]
pub struct Clamped(pub isize);

impl Clamped {
    /// Counts from the end when negative, and stays within `0..=len`.
    #[inline]
    pub fn within(self, len: usize) -> usize {
        if self.0 < 0 { len.saturating_add_signed(self.0) } else { len.min(self.0 as usize) }
    }
}

macro_rules! from_arg {
    ($($target:ty = |$vm:pat_param, $value:pat_param, $parameter:pat_param| $conversion:expr;)*) => {$(
        impl<'a> FromArg<'a> for $target {
            #[inline(always)]
            fn from_arg($vm: &Vm, $value: &'a Value, $parameter: Parameter) -> PyResult<Self> {
                $conversion
            }
        }
    )*};
}

from_arg! {
    &'a Value = |_, value, _| Ok(value);
    Value = |_, value, _| Ok(value.clone());
    bool = |vm, value, _| vm.is_true(value);
    f64 = |vm, value, _| vm.to_f64(value);
    i64 = |vm, value, _| vm.to_i64(value, "long");
    isize = |vm, value, _| Ok(vm.to_i64(value, "ssize_t")? as isize);
    i32 = |vm, value, _| vm.to_i32(value);
    usize = |vm, value, _| vm.to_usize(value);
    Index = |vm, value, _| Ok(Index(vm.to_i64(value, "ssize_t")? as isize));
    Clamped = |vm, value, _| vm.to_slice_bound(value).map(Clamped);
    IBig = |vm, value, _| vm.index(value).and_then(|number| vm.copy_of_int(&number));
    Integer<'a> = |vm, value, parameter| value.as_int().ok_or_else(|| parameter.mismatch(vm, "int", value));
    &'a Wtf8 = |vm, value, parameter| Ok(<&Ref<Str>>::from_arg(vm, value, parameter)?.as_wtf8());
    &'a str = |vm, value, parameter| name_or_option(vm, <&Ref<Str>>::from_arg(vm, value, parameter)?);
}

/// Such text is short in any sane program, so natives copy it and quote it in errors without asking.
#[inline(always)]
fn name_or_option<'a>(vm: &Vm, text: &'a Str) -> PyResult<&'a str> {
    vm.ensure_room(4 * text.as_bytes().len()).and_then(|()| text.to_utf8(vm))
}

impl<'a, T: Payload> FromArg<'a> for &'a Ref<T> {
    #[inline(always)]
    fn from_arg(vm: &Vm, value: &'a Value, parameter: Parameter) -> PyResult<Self> {
        value.downcast().ok_or_else(|| parameter.mismatch(vm, T::def().name, value))
    }
}

impl<'a, T: Payload> FromArg<'a> for &'a T {
    #[inline(always)]
    fn from_arg(vm: &Vm, value: &'a Value, parameter: Parameter) -> PyResult<Self> {
        <&Ref<T>>::from_arg(vm, value, parameter).map(|object| &**object)
    }
}

pub trait IntoValue {
    fn into_value(self, vm: &Vm) -> Value;
}

macro_rules! into_value {
    ($($($source:ty),* => |$this:pat_param, $vm:pat_param| $conversion:expr;)*) => {$($(
        impl IntoValue for $source {
            #[inline(always)]
            fn into_value(self, $vm: &Vm) -> Value {
                let $this = self;
                $conversion
            }
        }
    )*)*};
}

into_value! {
    Value => |value, _| value;
    &Value => |value, _| value.clone();
    () => |(), _| Value::NONE;
    bool => |flag, _| Value::bool(flag);
    i64 => |number, vm| vm.int(number);
    i8, i16, i32, u8, u16, u32 => |number, vm| vm.int(i64::from(number));
    isize => |number, vm| vm.int(number as i64);
    u64, usize, i128 => |number, vm| i64::try_from(number).map_or_else(|_| vm.big(number.into()), |n| vm.int(n));
    IBig => |number, vm| vm.big(number);
    f64 => |number, vm| vm.float(number);
    &str, &Wtf8 => |text, vm| vm.str(text).into();
    &String => |text, vm| vm.str(text.as_str()).into();
    String, Wtf8Buf => |text, vm| vm.str_from(text).into();
    &[u8] => |bytes, vm| vm.bytes(bytes).into();
    Vec<u8> => |bytes, vm| vm.bytes(bytes).into();
    Vec<Value> => |items, vm| vm.list(items).into();
}

impl<T> IntoValue for Ref<T> {
    #[inline(always)]
    fn into_value(self, _: &Vm) -> Value {
        self.into()
    }
}

impl<T> IntoValue for &Ref<T> {
    #[inline(always)]
    fn into_value(self, _: &Vm) -> Value {
        self.to_value()
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    #[inline(always)]
    fn into_value(self, vm: &Vm) -> Value {
        self.map_or(Value::NONE, |value| value.into_value(vm))
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item: IntoValue),*> IntoValue for ($($item,)*) {
            #[inline]
            fn into_value(self, vm: &Vm) -> Value {
                vm.tuple([$(self.$index.into_value(vm)),*]).into()
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

/// What a native may return: anything that converts to a value, plain or in a `PyResult`.
pub trait IntoResult {
    fn into_result(self, vm: &Vm) -> PyResult;
}

impl<T: IntoValue> IntoResult for T {
    #[inline(always)]
    fn into_result(self, vm: &Vm) -> PyResult {
        Ok(self.into_value(vm))
    }
}

impl<T: IntoValue> IntoResult for PyResult<T> {
    #[inline(always)]
    fn into_result(self, vm: &Vm) -> PyResult {
        self.map(|value| value.into_value(vm))
    }
}

/// What a typed slot or a setter may return: its type, plain or in a `PyResult`.
pub trait Returns<T> {
    fn get(self) -> PyResult<T>;
}

impl<T> Returns<T> for T {
    #[inline(always)]
    fn get(self) -> PyResult<T> {
        Ok(self)
    }
}

impl<T> Returns<T> for PyResult<T> {
    #[inline(always)]
    fn get(self) -> Self {
        self
    }
}
