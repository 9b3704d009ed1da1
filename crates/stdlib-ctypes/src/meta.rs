//! What the metaclasses share.

use std::slice::from_ref;

use keelback_builtins::runtime::audit;
use keelback_builtins::text::MemoryView;
use keelback_builtins::text::buffer::Data;
use keelback_core::heap::weak::WeakRef;
use keelback_core::prelude::*;

use crate::argument::{Parameter, as_parameter};
use crate::array::{Array, ArrayType};
use crate::data::CData;
use crate::info::TypeInfo;
use crate::memory::Address;
use crate::{c_string, ffi};

/// The base of the metaclasses of C types.
#[class("_ctypes.CType_Type", base = Class, subclassable, slots = [".info"], methods = [methods])]
pub struct CType;

/// What `from_param` does for a class that takes only its own instances.
pub fn instance_parameter(vm: &Vm, class: &Ref<Class>, value: &Value) -> PyResult {
    if vm.is_instance(value, class.as_value())? {
        return Ok(value.clone());
    }
    let found = if let Some(reference) = value.downcast::<Parameter>() {
        if let Some(item) = TypeInfo::of(class.as_value()).and_then(|info| info.item.get())
            && vm.is_instance(&reference.object, item.as_value())?
        {
            return Ok(value.clone());
        }
        format!("pointer to {}", vm.type_name(&reference.object))
    } else if let Some(other) = as_parameter(vm, value)? {
        return instance_parameter(vm, class, &other);
    } else {
        vm.type_name(value)
    };
    Err(vm.type_error(format!("expected {} instance instead of {found}", class.name())))
}

/// The handle of a loaded library.
pub fn handle_of(vm: &Vm, library: &Value) -> PyResult<Address> {
    let handle = vm.get_attr(library, name!(vm, "_handle"))?;
    if handle.as_int().is_none() {
        return Err(vm.type_error("the _handle attribute of the DLL object must be an integer"));
    }
    Address::from_int(vm, &handle)
}

/// Checks that an instance fits in a buffer at an offset.
fn place_in_buffer(vm: &Vm, info: &TypeInfo, address: Address, len: usize, offset: isize) -> PyResult<Address> {
    let start = usize::try_from(offset).map_err(|_| vm.value_error("offset cannot be negative"))?;
    let end = start + info.size.get();
    if end > len {
        return Err(vm.value_error(format!("Buffer size too small ({len} instead of at least {end} bytes)")));
    }
    audit(vm, "ctypes.cdata/buffer", &[address.into_value(vm), len.into_value(vm), offset.into_value(vm)])?;
    Ok(address.plus(start))
}

fn at_address(vm: &Vm, class: &Ref<Class>, address: Address) -> PyResult<Ref<CData>> {
    audit(vm, "ctypes.cdata", &[address.into_value(vm)])?;
    CData::at(vm, class, address, None)
}

fn require_storage(vm: &Vm, class: &Value) -> PyResult<Ref<TypeInfo>> {
    TypeInfo::of(class).map_or_else(|| Err(vm.type_error(format!("{} must have storage info", vm.repr(class)?))), Ok)
}

#[methods(CType)]
mod methods {
    #[slot(repeat)]
    fn array_of(vm: &Vm, this: &Ref<Class>, length: &Value) -> PyResult {
        let count = vm.to_isize::<exc::OverflowError>(length)?;
        if count < 0 {
            return Err(vm.value_error(format!("Array length must be >= 0, not {count}")));
        }
        let info = TypeInfo::of(this.as_value()).ok_or_else(|| vm.type_error("_type_ must have storage info"))?;
        let (known, length) = (info.arrays.get().unwrap_or_else(|| vm.new_dict()), count.into_value(vm));
        let referent = |reference: Value| reference.downcast::<WeakRef>()?.get();
        if let Some(class) = known.get(vm, &length)?.and_then(referent) {
            return Ok(class);
        }
        let (name, namespace) = (format!("{}_Array_{count}", this.name()), vm.new_dict());
        namespace.define(vm, "_length_", &length);
        namespace.define(vm, "_type_", this);
        let parts = [name.into_value(vm), (vm.class::<Array>(),).into_value(vm), namespace.into()];
        let class = vm.call(vm.class::<ArrayType>().as_value(), &parts)?;
        if known.len().is_power_of_two() {
            let dead: Vec<_> = known.iter().filter(|(_, reference)| referent(reference.clone()).is_none()).collect();
            dead.iter().try_for_each(|(length, _)| known.remove(vm, length).map(drop))?;
        }
        known.set(vm, &length, vm.weak_reference(&class)?.into())?;
        info.arrays.set(Some(known));
        Ok(class)
    }

    /// The class of pointers to this type, once there is one.
    #[getter]
    fn __pointer_type__(vm: &Vm, this: &Value) -> PyResult {
        let missing = || Err(vm.attribute_error(format!("{} has no attribute '__pointer_type__'", vm.repr(this)?)));
        require_storage(vm, this)?.pointer_type.get().map_or_else(missing, Ok)
    }

    #[setter(name = "__pointer_type__")]
    fn set_pointer_type(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        require_storage(vm, this).map(|info| info.pointer_type.set(value.cloned()))
    }

    /// Converts a value to an argument of this type.
    #[method]
    fn from_param(vm: &Vm, this: &Ref<Class>, value: &Value) -> PyResult {
        instance_parameter(vm, this, value)
    }

    /// The instance that lies at an address.
    #[method]
    fn from_address(vm: &Vm, this: &Ref<Class>, value: &Value) -> PyResult<Ref<CData>> {
        if value.as_int().is_none() {
            return Err(vm.type_error("integer expected"));
        }
        at_address(vm, this, Address::from_int(vm, value)?)
    }

    /// An instance that shares the memory of a writable buffer.
    #[method("obj, offset=0, /")]
    fn from_buffer(vm: &Vm, this: &Ref<Class>, object: &Value, offset: isize) -> PyResult<Ref<CData>> {
        let info = TypeInfo::require(vm, this.as_value())?;
        let memory = vm.call(vm.class::<MemoryView>().as_value(), from_ref(object))?;
        let view = keelback_core::native::receiver::<&MemoryView>(vm, &memory)?.view(vm)?;
        if view.readonly {
            return Err(vm.type_error("underlying buffer is not writable"));
        } else if !view.is_c_contiguous() {
            return Err(vm.type_error("underlying buffer is not C contiguous"));
        }
        let address = place_in_buffer(vm, &info, Address(view.address()), view.byte_count(), offset)?;
        let instance = CData::at(vm, this, address, Some(view))?;
        instance.keep(vm, -1, memory).map(|()| instance)
    }

    /// An instance with a copy of a buffer's bytes.
    #[method("buffer, offset=0, /")]
    fn from_buffer_copy(vm: &Vm, this: &Ref<Class>, data: Data, offset: isize) -> PyResult<Ref<CData>> {
        let info = TypeInfo::require(vm, this.as_value())?;
        info.is_final.set(true);
        CData::copied(vm, this, place_in_buffer(vm, &info, Address::of(data.as_ptr()), data.len(), offset)?)
    }

    /// The instance that a library exports under a name.
    #[method]
    fn in_dll(vm: &Vm, this: &Ref<Class>, library: &Value, name: &str) -> PyResult<Ref<CData>> {
        audit(vm, "ctypes.dlsym", &[library.clone(), name.into_value(vm)])?;
        let symbol = ffi::find_symbol(handle_of(vm, library)?, &c_string(vm, name.as_bytes())?, "symbol");
        at_address(vm, this, symbol.map_err(|message| vm.value_error(message))?)
    }
}
