//! Python objects in `serde`'s data model.

use std::fmt::Display;

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_core::ops::Iter;
use keelback_core::{Dict, OrRaise, PyResult, Str, Value, Vm};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::from_python::mismatch;
use super::serialise::caught;
use super::{export, room_to_grow};
use crate::{Error, FromPython, Result};

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new("ValueError", message)
    }

    fn invalid_type(got: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::new("TypeError", format_args!("expected {expected}, not {got}"))
    }
}

pub(super) fn from_value<T: DeserializeOwned>(vm: &Vm, value: &Value) -> PyResult<T> {
    T::deserialize(Deserialiser(vm, value)).or_raise(vm)
}

#[derive(Clone, Copy)]
struct Deserialiser<'a>(&'a Vm, &'a Value);

impl Deserialiser<'_> {
    /// Data can be endlessly deep.
    fn descend(self) -> Result<()> {
        caught(self.0, self.0.check_stack(" while converting a value").and_then(|()| self.0.check_limits()))
    }

    fn extract<T: FromPython>(self) -> Result<T> {
        caught(self.0, T::from_value(self.0, self.1))
    }

    /// Runs a step that allocates about `bytes` for the host, and no Python code.
    fn leaf<T>(self, bytes: usize, step: impl FnOnce() -> Result<T>) -> Result<T> {
        caught(self.0, export(self.0, bytes, step))?
    }
}

impl<'de> de::Deserializer<'de> for Deserialiser<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self(vm, value) = self;
        self.descend()?;
        if value.is_none() {
            visitor.visit_unit()
        } else if let Some(flag) = value.as_bool() {
            visitor.visit_bool(flag)
        } else if let Some(number) = value.as_int() {
            match number.small() {
                Some(number) => visitor.visit_i64(number),
                None if let Ok(number) = u64::try_from(&*number.as_big()) => visitor.visit_u64(number),
                None if number.saturated() > 0 => visitor.visit_u128(self.extract()?),
                None => visitor.visit_i128(self.extract()?),
            }
        } else if let Some(number) = value.as_float() {
            visitor.visit_f64(number)
        } else if let Some(text) = value.downcast::<Str>() {
            let text = caught(vm, text.to_utf8(vm))?;
            self.leaf(text.len(), || visitor.visit_str(text))
        } else if let Some(dict) = value.downcast::<Dict>() {
            visitor.visit_map(Pairs { vm, pairs: dict.iter(), value: Value::NONE })
        } else if has_buffer(vm, value) {
            let bytes = caught(vm, Data::of(vm, value))?;
            self.leaf(bytes.len(), || visitor.visit_bytes(&bytes))
        } else if vm.is_iterable(value) {
            self.deserialize_seq(visitor)
        } else {
            caught(vm, Err(mismatch(vm, "plain data", value)))
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self(vm, value) = self;
        if value.is_a::<Str>() || value.is_a::<Dict>() || !vm.is_iterable(value) {
            return caught(vm, Err(mismatch(vm, "a sequence", value)));
        }
        self.descend()?;
        let mut items = Items(vm, caught(vm, vm.iterate(value))?, 0);
        let result = visitor.visit_seq(&mut items)?;
        if caught(vm, items.1.next(vm))?.is_some() { Err(de::Error::custom("too many items")) } else { Ok(result) }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.1.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let Self(vm, value) = self;
        if value.is_a::<Dict>()
            || !vm.type_of(value).is_heap() && !value.is_a::<keelback_builtins::runtime::SimpleNamespace>()
        {
            return self.deserialize_any(visitor);
        }
        self.descend()?;
        let mut pairs = Vec::new();
        for name in fields.iter().map(|&name| vm.intern(name)) {
            pairs.extend(caught(vm, vm.find_attr(value, &name))?.map(|attribute| (name.into(), attribute)));
        }
        visitor.visit_map(Pairs { vm, pairs: pairs.into_iter(), value: Value::NONE })
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let Self(vm, value) = self;
        self.descend()?;
        match value.downcast::<Dict>().filter(|dict| dict.len() == 1) {
            Some(dict) => {
                visitor.visit_enum(MapAccessDeserializer::new(Pairs { vm, pairs: dict.iter(), value: Value::NONE }))
            }
            None => visitor.visit_enum(self.extract::<String>()?.into_deserializer()),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct tuple
        tuple_struct map identifier
    }
}

/// With the number taken so far.
struct Items<'a>(&'a Vm, Iter, usize);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        caught(self.0, room_to_grow::<T::Value>(self.0, self.2))?;
        self.2 += 1;
        caught(self.0, self.1.next(self.0))?.map(|item| seed.deserialize(Deserialiser(self.0, &item))).transpose()
    }
}

struct Pairs<'a, I> {
    vm: &'a Vm,
    pairs: I,
    /// Goes with the last key.
    value: Value,
}

impl<'de, I: Iterator<Item = (Value, Value)>> de::MapAccess<'de> for Pairs<'_, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some((key, value)) = self.pairs.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(Deserialiser(self.vm, &key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(Deserialiser(self.vm, &self.value))
    }
}
