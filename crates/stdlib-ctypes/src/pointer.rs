//! `_Pointer`: the address of something of a known type.

use keelback_builtins::classes::generic_alias;
use keelback_core::objects::Slice;
use keelback_core::prelude::*;

use crate::argument::Parameter;
use crate::array::Items;
use crate::data::CData;
use crate::info::{Kind, TypeInfo};
use crate::memory::Address;
use crate::meta::{CType, instance_parameter};

/// The metaclass of the pointer types.
#[class("_ctypes.PyCPointerType", base = CType, subclassable, methods = [metaclass])]
pub struct PointerType;

/// The base of the pointer types, each of which points to its `_type_`.
#[class("_ctypes._Pointer", base = CData, subclassable, methods = [methods])]
pub struct Pointer;

fn set_target(vm: &Vm, class: &Ref<Class>, info: &TypeInfo, target: &Value) -> PyResult<()> {
    let target_class = target.downcast::<Class>().ok_or_else(|| vm.type_error("_type_ must be a type"))?;
    let Some(target) = TypeInfo::of(target) else {
        return Err(vm.type_error(format!("{} must have storage info", vm.repr(target)?)));
    };
    info.item.set(Some(target_class.clone()));
    if !target.pointer_type.is_set() {
        target.pointer_type.set(Some(class.to_value()));
    }
    let lengths: Vec<_> = target.shape.borrow().iter().map(usize::to_string).collect();
    let shape = if lengths.is_empty() { String::new() } else { format!("({})", lengths.join(",")) };
    let format = format!("&{shape}{}", target.format.borrow().as_deref().unwrap_or("B"));
    info.format.replace(Some(format));
    Ok(())
}

#[methods(PointerType)]
mod metaclass {
    #[init]
    fn init(vm: &Vm, this: &Ref<Class>, _args: Args) -> PyResult<()> {
        let info = TypeInfo::of_address(Kind::Pointer, None).install(vm, this)?;
        this.dict().get_str(name!(vm, "_type_")).map_or(Ok(()), |target| set_target(vm, this, &info, &target))
    }

    /// Completes a pointer type that was made before its target.
    #[method]
    fn set_type(vm: &Vm, this: &Ref<Class>, target: &Value) -> PyResult<()> {
        set_target(vm, this, &*TypeInfo::require(vm, this.as_value())?, target)?;
        this.dict().define(vm, "_type_", target);
        Ok(())
    }

    /// Converts a value to an argument of this type. An instance of the target is passed by reference.
    #[method]
    fn from_param(vm: &Vm, this: &Ref<Class>, value: &Value) -> PyResult {
        if value.is_none() {
            return Ok(Value::NONE);
        }
        let target = TypeInfo::require(vm, this.as_value())?.item.get();
        let target = target.ok_or_else(|| vm.type_error("cannot convert argument: POINTER _type_ type is unset."))?;
        if let Some(data) = value.downcast::<CData>() {
            if vm.is_instance(value, target.as_value())? {
                return Ok(Parameter::pointer(data.address(), value).into_value(vm));
            } else if let Some(item) = data.info.item.get()
                && vm.is_subclass(item.as_value(), target.as_value())?
            {
                return Ok(value.clone());
            }
        }
        instance_parameter(vm, this, value)
    }
}

fn targets<'a>(vm: &Vm, pointer: &'a Ref<CData>) -> PyResult<Items<'a>> {
    match pointer.address().follow() {
        Address::NULL => Err(vm.value_error("NULL pointer access")),
        start => Items::new(vm, pointer, start),
    }
}

/// A pointer has no length, so a slice's bounds mean just what they say.
fn slice_of(vm: &Vm, pointer: &Ref<CData>, slice: &Slice) -> PyResult {
    let bound = |bound: &Value| bound.some().map(|bound| vm.to_isize::<exc::ValueError>(bound)).transpose();
    let step = bound(&slice.step)?.unwrap_or(1);
    let start = match bound(&slice.start)? {
        _ if step == 0 => return Err(vm.value_error("slice step cannot be zero")),
        None if step < 0 => return Err(vm.value_error("slice start is required for step < 0")),
        start => start.unwrap_or(0),
    };
    let stop = bound(&slice.stop)?.ok_or_else(|| vm.value_error("slice stop is required"))?;
    let count = if (stop > start) == (step > 0) { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    let items = if count == 0 { Items::new(vm, pointer, pointer.address()) } else { targets(vm, pointer) };
    items?.slice(vm, start, step, count)
}

#[methods(Pointer)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<CData>> {
        if !TypeInfo::of(class.as_value()).is_some_and(|info| info.kind == Kind::Pointer && info.item.is_set()) {
            return Err(vm.type_error("Cannot create instance: has no _type_"));
        }
        CData::zeroed(vm, class)
    }

    #[init]
    fn init(vm: &Vm, this: &CData, args: Args) -> PyResult<()> {
        match args.positional() {
            [] => Ok(()),
            [target] => set_contents(vm, this, Some(target)),
            given => Err(vm.type_error(format!("POINTER expected at most 1 argument, got {}", given.len()))),
        }
    }

    /// What the pointer points to.
    #[getter]
    fn contents(vm: &Vm, this: &Ref<CData>) -> PyResult {
        targets(vm, this)?.at(0).share(vm)
    }

    #[setter]
    fn set_contents(vm: &Vm, this: &CData, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("Pointer does not support item deletion"))?;
        let class = this.info.item.get().ok_or_else(|| vm.type_error("Cannot set content: has no _type_"))?;
        let is_suitable = vm.is_instance(value, class.as_value())?;
        let wrong = || vm.type_error(format!("expected {} instead of {}", class.name(), vm.type_name(value)));
        let target = value.downcast::<CData>().filter(|_| is_suitable).ok_or_else(wrong)?;
        this.address().point_to(target.address());
        this.keep(vm, 1, value.clone())?;
        this.keep(vm, 0, target.kept(vm))
    }

    #[slot(bool)]
    fn is_true(this: &CData) -> bool {
        !this.address().follow().is_null()
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Ref<CData>, key: &Value) -> PyResult {
        if vm.has_slot(key, Slot::Index) {
            let index = vm.to_isize::<exc::IndexError>(key)?;
            return targets(vm, this)?.at(index).get(vm);
        }
        slice_of(vm, this, key.downcast::<Slice>().ok_or_else(|| vm.type_error("Pointer indices must be integer"))?)
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &Ref<CData>, key: &Value, value: &Value) -> PyResult<()> {
        if !vm.has_slot(key, Slot::Index) {
            return Err(vm.type_error(format!("sequence index must be integer, not '{}'", vm.type_name(key))));
        }
        let index = vm.to_isize::<exc::IndexError>(key)?;
        targets(vm, this)?.at(index).set(vm, value)
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, _this: &Value, _key: &Value) -> PyResult<()> {
        Err(vm.type_error("Pointer does not support item deletion"))
    }

    /// The class with the type of its target, for annotations.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }
}
