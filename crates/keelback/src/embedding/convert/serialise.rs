//! `serde`'s data model as Python objects.
//!
//! A host's `Serialize` sees the results and errors here, and could keep them. So they are handles, not values.

use std::fmt::Display;

use keelback_core::{OrRaise, PyResult, Value, Vm};
use serde::ser::{self, Serialize};

use crate::{Error, IntoPython, Object, Result};

impl ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new("ValueError", message)
    }
}

/// Takes the exception out of the thread, since `serde` may drop an error and carry on.
pub(super) fn caught<T>(vm: &Vm, result: PyResult<T>) -> Result<T> {
    result.map_err(|_| Error::describe(vm, &vm.take_exception()))
}

pub(super) fn to_value(vm: &Vm, value: &(impl Serialize + ?Sized)) -> PyResult {
    vm.check_stack(" while converting a value")?;
    vm.check_limits()?;
    value.serialize(Serialiser(vm)).or_raise(vm)?.value(vm).cloned()
}

struct Serialiser<'a>(&'a Vm);

/// A container that is being filled, and the variant whose data it is.
struct Parts<'a> {
    vm: &'a Vm,
    variant: Option<&'static str>,
    items: Vec<Value>,
}

impl<'a> Serialiser<'a> {
    fn give(self, value: impl IntoPython) -> Result<Object> {
        caught(self.0, value.into_value(self.0)).map(|value| Object::new(self.0, value))
    }

    fn start(self, variant: Option<&'static str>) -> Result<Parts<'a>> {
        Ok(Parts { vm: self.0, variant, items: Vec::new() })
    }
}

impl Parts<'_> {
    fn add(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        caught(self.vm, to_value(self.vm, value)).map(|value| self.items.push(value))
    }

    fn finish(self, make: fn(&Vm, Vec<Value>) -> PyResult) -> Result<Object> {
        let (vm, data) = (self.vm, caught(self.vm, make(self.vm, self.items))?);
        let Some(variant) = self.variant else { return Ok(Object::new(vm, data)) };
        let tagged = vm.new_dict();
        tagged.define(vm, variant, data);
        Ok(Object::new(vm, tagged.into()))
    }
}

fn list(vm: &Vm, items: Vec<Value>) -> PyResult {
    Ok(vm.list(items).into())
}

fn tuple(vm: &Vm, items: Vec<Value>) -> PyResult {
    Ok(vm.tuple_from(items).into())
}

/// Keys and values alternate.
fn dict(vm: &Vm, items: Vec<Value>) -> PyResult {
    let dict = vm.new_dict();
    items.as_chunks().0.iter().try_for_each(|[key, value]| dict.set(vm, key, value.clone()))?;
    Ok(dict.into())
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result<Object> {
            self.give(value)
        }
    )*};
}

impl<'a> ser::Serializer for Serialiser<'a> {
    type Ok = Object;
    type Error = Error;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    scalars!(
        serialize_bool: bool, serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_i128: i128, serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_u128: u128, serialize_f32: f32, serialize_f64: f64, serialize_char: char, serialize_str: &str,
        serialize_bytes: &[u8]
    );

    fn serialize_none(self) -> Result<Object> {
        self.give(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Object> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<Object> {
        self.give(())
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Object> {
        self.give(())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<Object> {
        self.give(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Object> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<Object> {
        let mut parts = self.start(None)?;
        parts.add(variant)?;
        parts.add(value)?;
        parts.finish(dict)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>> {
        self.start(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>> {
        self.start(None)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Parts<'a>> {
        self.start(None)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Parts<'a>> {
        self.start(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>> {
        self.start(None)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Parts<'a>> {
        self.start(None)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Parts<'a>> {
        self.start(Some(variant))
    }
}

macro_rules! containers {
    ($($trait:ident makes $make:ident: $($method:ident($($key:ident)?)),*;)*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = Object;
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<()> {
                $(self.items.push(self.vm.intern($key).into());)?
                self.add(value)
            })*

            fn end(self) -> Result<Object> {
                self.finish($make)
            }
        }
    )*};
}

containers! {
    SerializeSeq makes list: serialize_element();
    SerializeTuple makes tuple: serialize_element();
    SerializeTupleStruct makes tuple: serialize_field();
    SerializeTupleVariant makes tuple: serialize_field();
    SerializeMap makes dict: serialize_key(), serialize_value();
    SerializeStruct makes dict: serialize_field(key);
    SerializeStructVariant makes dict: serialize_field(key);
}
