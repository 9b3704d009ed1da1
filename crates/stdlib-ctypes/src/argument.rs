//! From Python values to the arguments of a C function.

use keelback_core::prelude::*;

use crate::data::CData;
use crate::ffi::Abi;
use crate::info::Kind;
use crate::memory::{Address, Region};
use crate::scalar::Scalar;

/// A value that is ready to be passed, as `byref` and `from_param` make it.
#[class("_ctypes.CArgObject", methods = [methods])]
#[derive(Trace)]
pub struct Parameter {
    pub scalar: Scalar,
    #[trace(skip)]
    bytes: [u8; 32],
    /// What the value depends on.
    pub object: Value,
}

impl Parameter {
    pub fn convert(vm: &Vm, scalar: Scalar, value: &Value) -> PyResult<Self> {
        let mut bytes = [0; 32];
        let object = scalar.set(vm, Address::of(bytes.as_mut_ptr()), value)?;
        Ok(Self { scalar, bytes, object })
    }

    pub fn pointer(target: Address, object: &Value) -> Self {
        let mut bytes = [0; 32];
        Address::of(bytes.as_mut_ptr()).point_to(target);
        Self { scalar: Scalar::POINTER, bytes, object: object.clone() }
    }

    fn address(&self) -> Address {
        Address::of(self.bytes.as_ptr())
    }
}

impl IntoValue for Parameter {
    fn into_value(self, vm: &Vm) -> Value {
        vm.alloc(self).into()
    }
}

#[methods(Parameter)]
mod methods {
    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Parameter>) -> PyResult<String> {
        let (code, at) = (char::from(this.scalar.code), this.address());
        let value = match (code, this.bytes[0]) {
            ('c', byte @ b' '..=b'~') if !b"\\'".contains(&byte) => format!("'{}'", char::from(byte)),
            ('c', byte) => format!("'\\x{byte:02x}'"),
            ('z' | 'Z' | 'P', _) if at.follow().is_null() => "(nil)".into(),
            ('z' | 'Z' | 'P', _) => format!("{:#x}", at.follow().0),
            _ if "bBhHiIlLqQfd".contains(code) => vm.repr(&this.scalar.get(vm, at)?)?.to_string(),
            _ => return Ok(format!("<cparam '{code}' at {:#x}>", this.as_value().id())),
        };
        Ok(format!("<cparam '{code}' ({value})>"))
    }

    /// The object that is passed.
    #[member]
    fn _obj(this: &Parameter) -> &Value {
        &this.object
    }
}

/// What an object wants to be passed as.
pub fn as_parameter(vm: &Vm, value: &Value) -> PyResult<Option<Value>> {
    vm.check_stack(" while processing _as_parameter_")?;
    vm.find_attr(value, name!(vm, "_as_parameter_"))
}

/// One argument of a call that is under way.
pub struct Argument {
    pub abi: Abi,
    pub address: Address,
    /// These own the memory at `address`, and whatever that points to.
    _owners: (Value, Option<Region>),
}

impl Argument {
    fn of_parameter(parameter: Ref<Parameter>) -> Self {
        Self { abi: parameter.scalar.abi(), address: parameter.address(), _owners: (parameter.into(), None) }
    }

    /// `position` counts from one.
    pub fn new(vm: &Vm, value: &Value, position: usize) -> PyResult<Self> {
        let converted = |code| Parameter::convert(vm, Scalar::native(code), value);
        let parameter = if let Some(parameter) = value.downcast::<Parameter>() {
            return Ok(Self::of_parameter(parameter.clone()));
        } else if let Some(data) = value.downcast::<CData>() {
            if data.info.kind != Kind::Array {
                let copy = Region::allocate(vm, data.size(), data.info.alignment.get())?;
                copy.address.copy_from(data.address(), data.size());
                return Ok(Self {
                    abi: data.info.abi(vm)?,
                    address: copy.address,
                    _owners: (value.clone(), Some(copy)),
                });
            }
            Parameter::pointer(data.address(), value)
        } else if value.as_int().is_some() {
            Address::from_int(vm, value).map_err(|_| vm.overflow_error("int too long to convert"))?;
            converted(b'i')?
        } else if value.is_none() || value.is_a::<Bytes>() {
            converted(b'z')?
        } else if value.is_a::<Str>() {
            converted(b'Z')?
        } else {
            let unknown = || vm.type_error(format!("Don't know how to convert parameter {position}"));
            let other = as_parameter(vm, value)?.ok_or_else(unknown)?;
            return Self::new(vm, &other, position);
        };
        Ok(Self::of_parameter(vm.alloc(parameter)))
    }
}
