//! `_ctypes`: C's data and functions, on libffi. All `unsafe` code is in `memory` and `ffi`.

#![deny(unsafe_code)]

mod argument;
mod array;
mod data;
#[expect(unsafe_code)]
mod ffi;
mod field;
mod function;
mod info;
#[expect(unsafe_code)]
mod memory;
mod meta;
mod pointer;
mod record;
#[expect(unsafe_code, reason = "it names two functions of the C maths library")]
mod scalar;
mod simple;

use std::ffi::CString;
use std::slice::from_ref;

use keelback_builtins::runtime::audit;
use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::fs_encode;
use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use crate::argument::Parameter;
use crate::data::CData;
use crate::field::CField;
use crate::function::Prototype;
use crate::info::TypeInfo;
use crate::memory::Address;

pub static MODULES: &[&ModuleDef] = &[&module::MODULE];

/// An argument of a C function could not be converted.
#[class("ctypes.ArgumentError", base = exc::Exception, subclassable, weakrefs)]
struct ArgumentError;

fn c_string(vm: &Vm, text: &[u8]) -> PyResult<CString> {
    CString::new(text).map_err(|_| vm.value_error("embedded null character"))
}

/// That of a class or of an instance.
fn type_info(vm: &Vm, object: &Value) -> Option<Ref<TypeInfo>> {
    TypeInfo::of(object).or_else(|| TypeInfo::of_instance(vm, object))
}

fn os_error(vm: &Vm, message: String) -> Raised {
    vm.raise_with::<exc::OSError>(&[message.into_value(vm)])
}

/// Makes and uses C data, and calls C functions.
#[module("_ctypes", classes = [ArgumentError, CField])]
mod module {
    #[setup]
    fn setup(vm: &Vm, module: &Ref<Dict>) -> PyResult<()> {
        for class in [
            vm.class_of_metaclass::<simple::SimpleData, simple::SimpleType>(),
            vm.class_of_metaclass::<array::Array, array::ArrayType>(),
            vm.class_of_metaclass::<pointer::Pointer, pointer::PointerType>(),
            vm.class_of_metaclass::<record::Structure, record::StructureType>(),
            vm.class_of_metaclass::<record::Union, record::UnionType>(),
            vm.class_of_metaclass::<function::FunctionPointer, function::FunctionType>(),
        ] {
            module.set_str(&class.name.get(), class.to_value());
        }
        for (name, number) in [
            ("FUNCFLAG_CDECL", function::CDECL),
            ("FUNCFLAG_PYTHONAPI", function::PYTHON_API),
            ("FUNCFLAG_USE_ERRNO", function::USE_ERRNO),
            ("FUNCFLAG_USE_LASTERROR", function::USE_LAST_ERROR),
            ("CTYPES_MAX_ARGCOUNT", function::MOST_ARGUMENTS as i32),
            ("RTLD_LOCAL", libc::RTLD_LOCAL),
            ("RTLD_GLOBAL", libc::RTLD_GLOBAL),
            ("SIZEOF_TIME_T", size_of::<libc::time_t>() as i32),
        ] {
            module.define(vm, name, number);
        }
        module.define(vm, "__version__", "1.1.0");
        function::helpers::define(vm, module)
    }

    /// The size in bytes of a C type or of an instance.
    #[function]
    fn sizeof(vm: &Vm, object: &Value) -> PyResult<usize> {
        let size =
            TypeInfo::of(object).map(|info| info.size.get()).or_else(|| Some(object.downcast::<CData>()?.size()));
        size.ok_or_else(|| vm.type_error("this type has no size"))
    }

    /// The alignment of a C type or of an instance.
    #[function]
    fn alignment(vm: &Vm, object: &Value) -> PyResult<usize> {
        type_info(vm, object).map(|info| info.alignment.get()).ok_or_else(|| vm.type_error("no alignment info"))
    }

    /// The format, the number of dimensions and the shape that a buffer of this type has.
    #[function]
    fn buffer_info(vm: &Vm, object: &Value) -> PyResult<(Option<String>, usize, Ref<Tuple>)> {
        let info = type_info(vm, object).ok_or_else(|| vm.type_error("not a ctypes type or object"))?;
        let shape = vm.tuple_from(info.shape.borrow().iter().map(|length| length.into_value(vm)).collect());
        Ok((info.format.borrow().clone(), shape.len(), shape))
    }

    /// The address of an instance's memory.
    #[function]
    fn addressof(vm: &Vm, object: &Ref<CData>) -> PyResult<Address> {
        audit(vm, "ctypes.addressof", from_ref(object.as_value())).map(|()| object.address())
    }

    /// A pointer into an instance, which serves only as an argument.
    #[function("obj, offset=0, /")]
    fn byref(object: &Ref<CData>, offset: isize) -> Parameter {
        Parameter::pointer(object.address().item(offset, 1), object.as_value())
    }

    /// Gives an instance more memory than its type needs.
    #[function]
    fn resize(vm: &Vm, object: &CData, size: isize) -> PyResult<()> {
        let least = object.info.size.get();
        if size < least as isize {
            return Err(vm.value_error(format!("minimum size is {least}")));
        } else if !object.owns_memory() {
            return Err(vm.value_error("Memory cannot be resized because this object doesn't own it"));
        }
        object.resize(vm, size as usize)
    }

    /// This thread's private copy of `errno`.
    #[function]
    fn get_errno(vm: &Vm) -> PyResult<i32> {
        audit(vm, "ctypes.get_errno", &[]).map(|()| ffi::SAVED_ERRNO.get())
    }

    /// Sets this thread's private copy of `errno`, and gives the old value.
    #[function]
    fn set_errno(vm: &Vm, number: i32) -> PyResult<i32> {
        audit(vm, "ctypes.set_errno", &[Value::small(number)]).map(|()| ffi::SAVED_ERRNO.replace(number))
    }

    /// Loads a shared library, and gives its handle.
    #[function("name, mode=0, /")]
    fn dlopen(vm: &Vm, name: &Value, mode: i32) -> PyResult<Address> {
        let path = name.some().map(|name| {
            let name = vm.call(&vm.import_attr("posix", "fspath")?, from_ref(name))?;
            match name.downcast::<Str>() {
                Some(text) => c_string(vm, &fs_encode(vm, text)?),
                None => c_string(vm, &Data::of(vm, &name)?),
            }
        });
        let path = path.transpose()?;
        audit(vm, "ctypes.dlopen", from_ref(name))?;
        ffi::open_library(path.as_deref(), mode | libc::RTLD_NOW).map_err(|message| os_error(vm, message))
    }

    /// Unloads a shared library.
    #[function]
    fn dlclose(vm: &Vm, handle: &Value) -> PyResult<()> {
        ffi::close_library(Address::from_int(vm, handle)?).map_err(|message| os_error(vm, message))
    }

    /// The address of a symbol in a shared library.
    #[function]
    fn dlsym(vm: &Vm, handle: &Value, name: &str) -> PyResult<Address> {
        audit(vm, "ctypes.dlsym/handle", &[handle.clone(), name.into_value(vm)])?;
        let symbol = ffi::find_symbol(Address::from_int(vm, handle)?, &c_string(vm, name.as_bytes())?, "symbol");
        symbol.map_err(|message| os_error(vm, message))
    }

    /// Calls the function at an address, which gives an `int`.
    #[function]
    #[function(name = "call_cdeclfunction")]
    fn call_function(vm: &Vm, address: &Value, arguments: &Tuple) -> PyResult {
        Prototype::plain().call(vm, Address::from_int(vm, address)?, arguments.items())
    }

    /// The object that has this `id`.
    #[function(name = "PyObj_FromPtr")]
    fn object_at(vm: &Vm, address: &Value) -> PyResult {
        let object = Address::from_int(vm, address)?.object().ok_or_else(|| vm.value_error("PyObject is NULL"))?;
        audit(vm, "ctypes.PyObj_FromPtr", from_ref(&object)).map(|()| object)
    }

    /// Adds a reference to an object.
    #[function(name = "Py_INCREF")]
    fn retain(object: &Value) -> &Value {
        Address::give_object(object.clone());
        object
    }

    /// Takes a reference away from an object.
    #[function(name = "Py_DECREF")]
    fn release(object: &Value) -> Option<Value> {
        Address(object.id()).adopt_object()
    }

    #[function]
    fn _unpickle(vm: &Vm, class: &Value, state: &Tuple) -> PyResult {
        let object = vm.call_method(class, name!(vm, "__new__"), from_ref(class))?;
        vm.call_method(&object, name!(vm, "__setstate__"), state.items()).map(|_| object)
    }
}
