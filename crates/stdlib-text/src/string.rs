//! `_string`: the parser of `str.format`, for `string.Formatter`.

use std::cell::Cell;

use keelback_core::CodePoint;
use keelback_core::prelude::*;
use keelback_text::format::braces::{self, Accessor, Key};

#[class("formatteriterator", methods = [pieces])]
#[derive(Trace)]
struct Cursor {
    text: Ref<Str>,
    /// How many bytes at the end are still to be read.
    unread: Cell<usize>,
}

#[class("fieldnameiterator", payload = Cursor, methods = [accessors])]
struct AccessorCursor;

impl Cursor {
    fn step<'a, T>(&'a self, vm: &Vm, parse: fn(&mut &'a Wtf8) -> keelback_text::Result<T>) -> PyResult<T> {
        let mut rest = &self.text.as_wtf8()[self.text.as_bytes().len() - self.unread.get()..];
        let result = parse(&mut rest);
        self.unread.set(rest.len());
        result.or_raise(vm)
    }
}

fn key_value(vm: &Vm, key: Key) -> Value {
    match key {
        Key::Index(index) => index.into_value(vm),
        Key::Name(name) => name.into_value(vm),
    }
}

#[methods(Cursor)]
mod pieces {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Cursor) -> PyResult<Option<Value>> {
        Ok(this.step(vm, braces::next_piece)?.map(|braces::Piece { literal, field }| {
            let conversion = field.and_then(|field| CodePoint::from_u32(field.conversion?)).map(|code| vm.char(code));
            (literal, field.map(|field| field.name), field.map(|field| field.spec), conversion).into_value(vm)
        }))
    }
}

#[methods(AccessorCursor)]
mod accessors {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Cursor) -> PyResult<Option<Value>> {
        Ok(this.step(vm, braces::next_accessor)?.map(|accessor| match accessor {
            Accessor::Attribute(name) => (true, name).into_value(vm),
            Accessor::Item(key) => (false, key_value(vm, key)).into_value(vm),
        }))
    }
}

fn text_of(vm: &Vm, value: Value) -> PyResult<Ref<Str>> {
    value.into_ref().map_err(|other| vm.type_error(format!("expected str, got {}", vm.type_name(&other))))
}

/// The parser of format strings.
#[module("_string")]
pub mod module {
    /// Iterate over a template as tuples of literal text, field name, format spec and conversion.
    #[function]
    fn formatter_parser(vm: &Vm, template: Value) -> PyResult<Ref<Cursor>> {
        text_of(vm, template).map(|text| vm.alloc(Cursor { unread: text.as_bytes().len().into(), text }))
    }

    /// The first part of a field name, and an iterator over the attributes and items that follow it.
    #[function]
    fn formatter_field_name_split(vm: &Vm, name: Value) -> PyResult<(Value, Ref<Cursor>)> {
        vm.ensure_copies(1, &name)?;
        let text = text_of(vm, name)?;
        let (first, rest) = braces::split_name(text.as_wtf8()).or_raise(vm)?;
        let rest = Cursor { text: text.clone(), unread: rest.len().into() };
        Ok((key_value(vm, first), vm.alloc_as(vm.class::<AccessorCursor>(), rest)?))
    }
}
