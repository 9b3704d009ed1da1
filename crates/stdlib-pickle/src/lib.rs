//! `_pickle`. It writes the very bytes that CPython writes.

#![forbid(unsafe_code)]

mod buffer;
mod names;
mod opcode;
mod read;
mod write;

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::Name;
use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use crate::buffer::PickleBuffer;
use crate::read::{Input, Unpickler};
use crate::write::Pickler;

pub static MODULES: &[&ModuleDef] = &[&module::MODULE];

const HIGHEST_PROTOCOL: u8 = 5;

/// The base of errors in pickling and unpickling.
#[class("_pickle.PickleError", base = exc::Exception, subclassable, weakrefs)]
struct PickleError;

/// An object cannot be pickled.
#[class("_pickle.PicklingError", base = PickleError, subclassable, weakrefs)]
struct PicklingError;

/// The data is not a valid pickle.
#[class("_pickle.UnpicklingError", base = PickleError, subclassable, weakrefs)]
struct UnpicklingError;

/// Raises a new exception whose context is the one being raised.
#[cold]
fn raise_instead(vm: &Vm, raise: impl FnOnce(&Ref<Exception>) -> Raised) -> Raised {
    let context = vm.take_exception();
    let _ = raise(&context);
    let exception = vm.take_exception();
    exception.chain_to(context);
    vm.restore_exception(exception)
}

/// The method that a subclass or an instance has put in place of the native `name`, if there is one.
fn overriding(vm: &Vm, this: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
    let is_own = |method: &Value| {
        method.downcast::<keelback_core::objects::NativeFunction>().is_some_and(|native| native.receiver.is(this))
    };
    Ok(vm.find_attr(this, name)?.filter(|method| !is_own(method)))
}

/// Turns objects into bytes and back, for the pickle module.
#[module("_pickle", classes = [Pickler, Unpickler, PickleBuffer, PickleError, PicklingError, UnpicklingError])]
mod module {
    /// Write the pickle of an object to a binary file.
    #[function("obj, file, protocol=None, *, fix_imports=True, buffer_callback=None")]
    fn dump(
        vm: &Vm,
        obj: &Value,
        file: &Value,
        protocol: Option<i64>,
        fix_imports: bool,
        buffer_callback: Option<Value>,
    ) -> PyResult<()> {
        let pickler = Pickler::default();
        pickler.configure(vm, Some(file), protocol, fix_imports, buffer_callback)?;
        pickler.write(vm, obj, None).map(drop)
    }

    /// The pickle of an object, as bytes.
    #[function("obj, protocol=None, *, fix_imports=True, buffer_callback=None")]
    fn dumps(
        vm: &Vm,
        obj: &Value,
        protocol: Option<i64>,
        fix_imports: bool,
        buffer_callback: Option<Value>,
    ) -> PyResult<Vec<u8>> {
        let pickler = Pickler::default();
        pickler.configure(vm, None, protocol, fix_imports, buffer_callback)?;
        pickler.write(vm, obj, None)
    }

    /// Read one pickled object from a binary file. A pickle can run any code, so load only those that you trust.
    #[function("file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=()")]
    fn load(
        vm: &Vm,
        file: &Value,
        fix_imports: bool,
        encoding: Option<Name>,
        errors: Option<Name>,
        buffers: Option<&Value>,
    ) -> PyResult {
        let (unpickler, mut input) = (Unpickler::default(), Input::of_file(vm, file)?);
        unpickler.configure(vm, fix_imports, encoding, errors, buffers)?;
        unpickler.read(vm, &mut input, None)
    }

    /// Read one pickled object from bytes. A pickle can run any code, so load only those that you trust.
    #[function("data, /, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=()")]
    fn loads(
        vm: &Vm,
        data: &Value,
        fix_imports: bool,
        encoding: Option<Name>,
        errors: Option<Name>,
        buffers: Option<&Value>,
    ) -> PyResult {
        let (unpickler, mut input) = (Unpickler::default(), Input::of_bytes(as_bytes(vm, data)?));
        unpickler.configure(vm, fix_imports, encoding, errors, buffers)?;
        unpickler.read(vm, &mut input, None)
    }
}

/// The contents of a bytes-like object, where nothing can change them.
fn as_bytes(vm: &Vm, data: &Value) -> PyResult<Ref<Bytes>> {
    match data.downcast_exact::<Bytes>() {
        Some(bytes) => Ok(bytes.clone()),
        None => Data::of(vm, data).and_then(|data| vm.ensure_room(data.len()).map(|()| vm.bytes(&*data))),
    }
}
