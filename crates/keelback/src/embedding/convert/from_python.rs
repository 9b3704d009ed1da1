//! Python objects as Rust's own types.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::hash::{BuildHasher, Hash};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use keelback_builtins::runtime::file_name;
use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_builtins::text::codecs::fs_encode;
use keelback_core::native::{Parameter, receiver};
use keelback_core::{IBig, PyResult, Raised, Ref, Str, Value, Vm};

use super::{export, room_to_grow};
use crate::{FromPython, HostClass, Instance, Module, Object, Result};

macro_rules! from_python {
    ($([$($generics:tt)*] $target:ty: |$vm:pat_param, $value:pat_param| $conversion:expr $(, { $($more:tt)* })?;)*) => {$(
        impl<$($generics)*> FromPython for $target {
            fn from_python(object: &Object) -> Result<Self> {
                object.extract()
            }

            #[inline]
            fn from_value($vm: &Vm, $value: &Value) -> PyResult<Self> {
                $conversion
            }

            $($($more)*)?
        }
    )*};
}

#[inline(always)]
fn integer<T: TryFrom<i64> + TryFrom<IBig>>(vm: &Vm, value: &Value) -> PyResult<T> {
    #[cold]
    fn slowly<T: TryFrom<IBig>>(vm: &Vm, value: &Value) -> PyResult<T> {
        let complaint = |_| vm.overflow_error(format!("int does not fit in {}", std::any::type_name::<T>()));
        T::try_from(receiver(vm, value)?).map_err(complaint)
    }
    value.as_small_int().and_then(|number| T::try_from(number).ok()).map_or_else(|| slowly(vm, value), Ok)
}

macro_rules! integers {
    ($($target:ty),*) => { from_python! { $([] $target: |vm, value| integer(vm, value);)* } };
}

integers!(i8, i16, i32, i64, i128, isize, u16, u32, u64, u128, usize);

from_python! {
    [] (): |_, _| Ok(());
    [] bool: |vm, value| value.as_bool().ok_or_else(|| mismatch(vm, "bool", value));
    [] f64: |vm, value| vm.to_f64(value);
    [] f32: |vm, value| Ok(vm.to_f64(value)? as Self);
    [] char: |vm, value| receiver::<&str>(vm, value)?.parse().map_err(|_| vm.type_error("expected a single character"));
    [] String: |vm, value| receiver::<&Str>(vm, value)?.to_utf8(vm).and_then(|text| export(vm, text.len(), || text.into()));
    [] PathBuf: |vm, value| Ok(OsString::from_vec(fs_encode(vm, &*file_name(vm, value)?)?).into());
    [] Object: |vm, value| Ok(Self::new(vm, value.clone()));
    [] Module: |vm, value| receiver::<&Ref<keelback_core::Module>>(vm, value).map(|_| Self(Object::new(vm, value.clone())));
    [T: HostClass] Instance<T>: |vm, value| Ok(Self::new(vm, receiver(vm, value)?));
    [T: FromPython] Vec<T>: |vm, value| T::all_from_value(vm, value);
    [T: FromPython] VecDeque<T>: |vm, value| T::all_from_value(vm, value).map(Self::from);
    [T: FromPython, const N: usize] [T; N]: |vm, value| {
        T::all_from_value(vm, value)?.try_into().map_err(|items: Vec<T>| wrong_length(vm, N, items.len()))
    };
    [T: FromPython + Eq + Hash, S: BuildHasher + Default] HashSet<T, S>: |vm, value| {
        collect(vm, value, Self::default(), |set, item| _ = set.insert(item))
    };
    [T: FromPython + Ord] BTreeSet<T>: |vm, value| collect(vm, value, Self::new(), |set, item| _ = set.insert(item));
    [K: FromPython + Eq + Hash, V: FromPython, S: BuildHasher + Default] HashMap<K, V, S>: |vm, value| map(vm, value);
    [K: FromPython + Ord, V: FromPython] BTreeMap<K, V>: |vm, value| map(vm, value);
    [T: FromPython] Option<T>: |vm, value| value.some().map(|value| T::from_value(vm, value)).transpose(), {
        #[inline(always)]
        fn absent() -> Option<Self> {
            Some(None)
        }
    };
    [] u8: |vm, value| integer(vm, value), {
        fn all_from_value(vm: &Vm, value: &Value) -> PyResult<Vec<Self>> {
            if !has_buffer(vm, value) {
                return collect(vm, value, Vec::new(), Vec::push);
            }
            Data::of(vm, value).and_then(|bytes| export(vm, bytes.len(), || bytes.to_vec()))
        }
    };
}

#[cfg(feature = "serde")]
from_python! {
    [T: serde::de::DeserializeOwned] crate::Serde<T>: |vm, value| super::deserialise::from_value(vm, value).map(Self);
}

#[cold]
pub(super) fn mismatch(vm: &Vm, expected: &str, got: &Value) -> Raised {
    Parameter::UNNAMED.mismatch(vm, expected, got)
}

#[cold]
fn wrong_length(vm: &Vm, expected: usize, got: usize) -> Raised {
    vm.value_error(format!("expected {expected} items, not {got}"))
}

pub(super) fn collect<T: FromPython, C>(vm: &Vm, iterable: &Value, mut all: C, add: impl Fn(&mut C, T)) -> PyResult<C> {
    if iterable.is_a::<Str>() {
        return Err(mismatch(vm, "a collection", iterable));
    }
    vm.check_stack(" while converting a value")?;
    let mut count = 0;
    vm.for_each(iterable, |item| {
        room_to_grow::<T>(vm, count)?;
        count += 1;
        T::from_value(vm, &item).and_then(|item| export(vm, size_of::<T>(), || add(&mut all, item)))
    })?;
    Ok(all)
}

fn map<K: FromPython, V: FromPython, M: Default + Extend<(K, V)>>(vm: &Vm, mapping: &Value) -> PyResult<M> {
    if vm.find_attr(mapping, keelback_core::name!(vm, "keys"))?.is_none() {
        return Err(mismatch(vm, "a mapping", mapping));
    }
    vm.check_stack(" while converting a value")?;
    let mut all = M::default();
    vm.for_each_pair(mapping, |key, _, value| {
        vm.check_limits()?;
        let pair = (K::from_value(vm, key)?, V::from_value(vm, &value)?);
        export(vm, 2 * size_of::<(K, V)>(), || all.extend([pair]))
    })?;
    Ok(all)
}

/// The items of a tuple or a list, of which there must be `count`.
fn items(vm: &Vm, value: &Value, count: usize) -> PyResult<Ref<keelback_core::Tuple>> {
    if !value.is_a::<keelback_core::Tuple>() && !value.is_a::<keelback_core::List>() {
        return Err(mismatch(vm, "tuple", value));
    }
    let tuple = vm.to_tuple(value)?;
    if tuple.len() == count { Ok(tuple) } else { Err(wrong_length(vm, count, tuple.len())) }
}

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {
        from_python! { $(
            [$($item: FromPython),*] ($($item,)*): |vm, value| {
                let tuple = items(vm, value, [$($index),*].len())?;
                Ok(($($item::from_value(vm, &tuple.items()[$index])?,)*))
            };
        )* }
    };
}

super::for_each_tuple!(tuples);
