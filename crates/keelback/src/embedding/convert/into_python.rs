//! Rust's own types as Python objects. Text and bytes are copied, so that a memory limit counts them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use keelback_builtins::text::codecs::fs_decode;
use keelback_core::objects::set::Set;
use keelback_core::{IBig, OrRaise, PyResult, Value, Vm};

use crate::{Error, Instance, Interpreter, IntoPython, Module, Object, Result};

macro_rules! into_python {
    ($([$($generics:tt)*] $source:ty: |$this:pat_param, $vm:pat_param| $conversion:expr;)*) => {$(
        impl<$($generics)*> IntoPython for $source {
            fn into_python(self, python: &Interpreter) -> Result<Object> {
                python.object(self)
            }

            #[inline]
            fn into_value(self, $vm: &Vm) -> PyResult {
                let $this = self;
                $conversion
            }
        }
    )*};
}

macro_rules! as_natives_do {
    ($($source:ty),*) => {
        into_python! { $([] $source: |value, vm| Ok(keelback_core::IntoValue::into_value(value, vm));)* }
    };
}

as_natives_do!((), bool, i8, i16, i32, i64, i128, isize, u16, u32, u64, usize, f64);

into_python! {
    [] u128: |number, vm| Ok(vm.big(IBig::from(number)));
    [] f32: |number, vm| Ok(vm.float(number.into()));
    [] char: |character, vm| Ok(vm.char(character.into()).into());
    [] &str: |text, vm| vm.ensure_room(text.len()).map(|()| vm.str(text).into());
    [] String: |text, vm| text.as_str().into_value(vm);
    [] &String: |text, vm| text.as_str().into_value(vm);
    [] Cow<'_, str>: |text, vm| (*text).into_value(vm);
    [] &Path: |path, vm| Ok(fs_decode(vm, path.as_os_str().as_encoded_bytes()).into());
    [] PathBuf: |path, vm| path.as_path().into_value(vm);
    [] &Object: |object, vm| object.value(vm).cloned();
    [] Object: |object, vm| object.value(vm).cloned();
    [] &Module: |module, vm| module.value(vm).cloned();
    [] Module: |module, vm| module.value(vm).cloned();
    [T] &Instance<T>: |instance, vm| instance.value(vm).cloned();
    [T] Instance<T>: |instance, vm| instance.value(vm).cloned();
    [T: IntoPython] Option<T>: |option, vm| option.map_or(Ok(Value::NONE), |value| value.into_value(vm));
    [T: IntoPython, E: Into<Error>] Result<T, E>: |result, vm| result.map_err(Into::<Error>::into).or_raise(vm)?.into_value(vm);
    [T: IntoPython] Vec<T>: |items, vm| T::all_into_value(items.into_iter(), vm);
    [T: IntoPython] VecDeque<T>: |items, vm| T::all_into_value(items.into_iter(), vm);
    [T: IntoPython, const N: usize] [T; N]: |items, vm| T::all_into_value(items.into_iter(), vm);
    [T: IntoPython + Clone] &[T]: |items, vm| T::all_into_value(items.iter().cloned(), vm);
    [T: IntoPython + Clone] &Vec<T>: |items, vm| items.as_slice().into_value(vm);
    [T: IntoPython + Clone, const N: usize] &[T; N]: |items, vm| items.as_slice().into_value(vm);
    [K: IntoPython, V: IntoPython, S] HashMap<K, V, S>: |pairs, vm| dict(vm, pairs);
    [K: IntoPython, V: IntoPython] BTreeMap<K, V>: |pairs, vm| dict(vm, pairs);
    [T: IntoPython, S] HashSet<T, S>: |items, vm| set(vm, items);
    [T: IntoPython] BTreeSet<T>: |items, vm| set(vm, items);
}

#[cfg(feature = "serde")]
into_python! {
    [T: serde::Serialize] crate::Serde<T>: |value, vm| super::serialise::to_value(vm, &value.0);
}

impl IntoPython for u8 {
    fn into_python(self, python: &Interpreter) -> Result<Object> {
        python.object(self)
    }

    #[inline]
    fn into_value(self, _: &Vm) -> PyResult {
        Ok(Value::small(self.into()))
    }

    fn all_into_value(items: impl ExactSizeIterator<Item = Self>, vm: &Vm) -> PyResult {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(items.len()).or_raise(vm)?;
        bytes.extend(items);
        Ok(vm.bytes(bytes).into())
    }
}

fn dict(vm: &Vm, pairs: impl IntoIterator<Item = (impl IntoPython, impl IntoPython)>) -> PyResult {
    let dict = vm.new_dict();
    for (key, value) in pairs {
        dict.set(vm, &key.into_value(vm)?, value.into_value(vm)?)?;
    }
    Ok(dict.into())
}

fn set(vm: &Vm, items: impl IntoIterator<Item: IntoPython>) -> PyResult {
    let set = vm.alloc(Set::default());
    items.into_iter().try_for_each(|item| set.add(vm, &item.into_value(vm)?))?;
    Ok(set.into())
}

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {
        into_python! { $(
            [$($item: IntoPython),*] ($($item,)*): |tuple, vm| Ok(vm.tuple([$(tuple.$index.into_value(vm)?),*]).into());
        )* }
    };
}

super::for_each_tuple!(tuples);
