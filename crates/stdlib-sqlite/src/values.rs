//! Values on their way to and from SQLite: adapting them, and binding parameters.

use std::ffi::CString;
use std::slice::from_ref;

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_core::native::{FromArg, Parameter};
use keelback_core::objects::NoneType;
use keelback_core::prelude::*;

use crate::Settings;
use crate::engine::{Lease, Sql};
use crate::errors::ProgrammingError;

/// The protocol to which objects adapt themselves, in the manner of PEP 246.
#[class("sqlite3.PrepareProtocol", methods = [protocol])]
pub struct PrepareProtocol;

#[methods(PrepareProtocol)]
mod protocol {
    #[init]
    fn init(_: &Value, _: Args) {}
}

/// An argument that is text without a null character.
pub struct CText(pub CString);

impl FromArg<'_> for CText {
    fn from_arg(vm: &Vm, value: &Value, parameter: Parameter) -> PyResult<Self> {
        let text = <&str>::from_arg(vm, value, parameter)?;
        CString::new(text).map(Self).map_err(|_| vm.value_error("embedded null character"))
    }
}

#[inline]
pub fn to_python(vm: &Vm, value: Sql) -> PyResult {
    Ok(match value {
        Sql::Null => Value::NONE,
        Sql::Integer(number) => vm.int(number),
        Sql::Real(number) => vm.float(number),
        Sql::Blob(blob) => blob.into_value(vm),
        Sql::Text(text) => match str::from_utf8(text) {
            Ok(text) => text.into_value(vm),
            Err(_) => vm.call_method(&text.into_value(vm), name!(vm, "decode"), &[])?,
        },
    })
}

/// Shows a value as SQLite would have it. `None` is for a type that it has no counterpart of.
#[inline]
pub fn with_sql<R>(vm: &Vm, value: &Value, work: impl FnOnce(Sql) -> PyResult<R>) -> PyResult<Option<R>> {
    let data;
    let value = if let Some(number) = value.as_small_int() {
        Sql::Integer(number)
    } else if let Some(text) = value.downcast::<Str>() {
        Sql::Text(text.to_utf8(vm)?.as_bytes())
    } else if value.is_none() {
        Sql::Null
    } else if let Some(number) = value.as_float() {
        Sql::Real(number)
    } else if let Some(number) = value.as_int() {
        let number = i64::try_from(&*number.as_big());
        Sql::Integer(number.map_err(|_| vm.overflow_error("Python int too large to convert to SQLite INTEGER"))?)
    } else if has_buffer(vm, value) {
        data = Data::of(vm, value)?;
        Sql::Blob(&data)
    } else {
        return Ok(None);
    };
    work(value).map(Some)
}

/// Whether values of a class skip adaptation, as they do until the program registers an adapter for one such class.
pub fn is_plain(vm: &Vm, class: &Value) -> bool {
    let plain =
        [vm.class::<Int>(), vm.class::<Float>(), vm.class::<Str>(), vm.class::<Bytes>(), vm.class::<NoneType>()];
    plain.iter().any(|plain| plain.as_value().is(class))
}

/// Asks the registered adapter, then the protocol, then the value itself.
pub fn adapt(vm: &Vm, value: &Value, protocol: &Value) -> PyResult<Option<Value>> {
    let key = (vm.type_of(value), protocol).into_value(vm);
    if let Some(adapter) = Settings::adapters(vm).get(vm, &key)? {
        return vm.call(&adapter, from_ref(value)).map(Some);
    }
    for (asked, method, other) in
        [(protocol, name!(vm, "__adapt__"), value), (value, name!(vm, "__conform__"), protocol)]
    {
        if let Some(method) = vm.find_attr(asked, method)?
            && let Some(adapted) = vm.catch::<exc::TypeError, _>(vm.call(&method, from_ref(other)))?
            && !adapted.is_none()
        {
            return Ok(Some(adapted));
        }
    }
    Ok(None)
}

#[inline]
fn bind_one(vm: &Vm, lease: &mut Lease, index: usize, value: &Value, settings: &Settings) -> PyResult<()> {
    let is_plain =
        value.as_small_int().is_some() || value.is_exactly::<Str>() || is_plain(vm, vm.type_of(value).as_value());
    let skips = is_plain && !settings.adapts_plain_values.get();
    let adapted = if skips { None } else { adapt(vm, value, vm.class::<PrepareProtocol>().as_value())? };
    let value = adapted.as_ref().unwrap_or(value);
    with_sql(vm, value, |value| lease.bind(vm, index, value))?.ok_or_else(|| {
        let (number, class) = (index + 1, vm.type_name(value));
        vm.raise::<ProgrammingError>(format!("Error binding parameter {number}: type '{class}' is not supported"))
    })
}

/// Gives a statement its parameters, from a sequence or a dict.
pub fn bind(vm: &Vm, lease: &mut Lease, parameters: &Value) -> PyResult<()> {
    let (statement, settings) = (lease.statement().clone(), vm.state::<Settings>());
    let wrong = |message: String| vm.raise::<ProgrammingError>(message);
    let (names, tuple) = (&statement.parameters, parameters.downcast_exact::<Tuple>());
    if tuple.is_none() && parameters.is_a::<Dict>() {
        return names.iter().enumerate().try_for_each(|(index, name)| {
            let Some((_, key)) = name else {
                let number = index + 1;
                return Err(wrong(format!(
                    "Binding {number} has no name, but you supplied a dictionary (which has only names)."
                )));
            };
            match vm.find_item(parameters, key)? {
                Some(value) => bind_one(vm, lease, index, &value, settings),
                None => Err(wrong(format!("You did not supply a value for binding parameter :{}.", vm.to_str(key)?))),
            }
        });
    }
    let given = match tuple {
        Some(tuple) => tuple.len(),
        None if vm.is_sequence(parameters) => vm.len(parameters)?,
        None => return Err(wrong("parameters are of unsupported type".into())),
    };
    if given != names.len() {
        let used = names.len();
        return Err(wrong(format!(
            "Incorrect number of bindings supplied. The current statement uses {used}, and there are {given} supplied."
        )));
    }
    names.iter().enumerate().try_for_each(|(index, name)| match (name, tuple) {
        (Some((name, _)), _) if !name.starts_with('?') => Err(wrong(format!(
            "Binding {} ('{name}') is a named parameter, but you supplied a sequence which requires nameless (qmark) \
             placeholders.",
            index + 1
        ))),
        (_, Some(tuple)) => bind_one(vm, lease, index, &tuple.items()[index], settings),
        (_, None) => bind_one(vm, lease, index, &vm.get_item(parameters, &index.into_value(vm))?, settings),
    })
}
