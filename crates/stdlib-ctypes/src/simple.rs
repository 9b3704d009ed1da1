//! `_SimpleCData`: numbers, characters and untyped pointers.

use keelback_core::native::NativeDef;
use keelback_core::objects::ClassMethodDescriptor;
use keelback_core::prelude::*;

use crate::argument::{Parameter, as_parameter};
use crate::data::{CData, fundamental};
use crate::info::{Kind, TypeInfo};
use crate::meta::CType;
use crate::scalar::{CODES, Scalar};

/// The metaclass of the simple types.
#[class("_ctypes.PyCSimpleType", base = CType, subclassable, methods = [metaclass])]
pub struct SimpleType;

/// The base of the simple types, each of which names its C type in `_type_`.
#[class("_ctypes._SimpleCData", base = CData, subclassable, methods = [methods])]
pub struct SimpleData;

fn declared_scalar(vm: &Vm, class: &Value) -> PyResult<Scalar> {
    let code = vm.find_attr(class, name!(vm, "_type_"))?;
    let code = code.ok_or_else(|| vm.attribute_error("class must define a '_type_' attribute"))?;
    let code = code.downcast::<Str>().ok_or_else(|| vm.type_error("class must define a '_type_' string attribute"))?;
    match *code.as_bytes() {
        [code] if CODES.as_bytes().contains(&code) => Ok(Scalar::native(code)),
        [_] => Err(vm.attribute_error(format!(
            "class must define a '_type_' attribute which must be\na single character string containing one of the\nsupported types: '{CODES}'."
        ))),
        _ => Err(vm.value_error("class must define a '_type_' attribute which must be a string of length 1")),
    }
}

fn describe(vm: &Vm, class: &Ref<Class>, scalar: Scalar) -> PyResult<()> {
    let info = TypeInfo::new(Kind::Simple(scalar), scalar.size(), scalar.part().size(), 0, Some(scalar.format()));
    info.install(vm, class).map(drop)
}

/// Makes the twin of a class in the other byte order.
fn add_swapped(vm: &Vm, class: &Ref<Class>, scalar: Scalar, parts: &[Value]) -> PyResult<()> {
    let [ours, other] = if cfg!(target_endian = "little") { ["le", "be"] } else { ["be", "le"] };
    let mut arguments = [&[vm.class::<SimpleType>().to_value()], parts].concat();
    if let Some(name) = arguments.get_mut(1) {
        *name = format!("{}_{other}", class.name()).into_value(vm);
    }
    let twin = vm.call_method(vm.class::<Class>().as_value(), name!(vm, "__new__"), &arguments)?;
    let twin: &Ref<Class> = keelback_core::native::receiver(vm, &twin)?;
    describe(vm, twin, Scalar { is_swapped: true, ..scalar })?;
    for each in [class, twin] {
        each.dict().define(vm, &format!("__ctype_{other}__"), twin);
        each.dict().define(vm, &format!("__ctype_{ours}__"), class);
    }
    Ok(())
}

static ADDRESS_FROM_PARAM: NativeDef = NativeDef {
    name: "from_param",
    doc: "Converts a value to an argument of this type.",
    text_signature: "($type, value, /)",
    call: |vm, class, args| match args.reject_keywords(vm, "from_param")? {
        [value] => address_parameter(vm, class, value),
        given => Err(vm.type_error(format!("from_param() takes exactly one argument ({} given)", given.len()))),
    },
};

/// `from_param` of `c_char_p`, `c_wchar_p` and `c_void_p`, which take most things that have an address.
fn address_parameter(vm: &Vm, class: &Value, value: &Value) -> PyResult {
    let (name, character) = match TypeInfo::require(vm, class)?.code() {
        Some(b'z') => ("c_char_p", Some(b'c')),
        Some(b'Z') => ("c_wchar_p", Some(b'u')),
        _ => ("c_void_p", None),
    };
    let (takes_any, takes) = (character.is_none(), |code| character.is_none() || character == code);
    let converted = |code| Parameter::convert(vm, Scalar::native(code), value).map(|ready| ready.into_value(vm));
    if value.is_a::<Bytes>() && takes(Some(b'c')) {
        return converted(b'z');
    } else if value.is_a::<Str>() && takes(Some(b'u')) {
        return converted(b'Z');
    } else if value.as_int().is_some() && takes_any {
        return converted(b'P');
    } else if value.is_none() || vm.is_instance(value, class)? {
        return Ok(value.clone());
    } else if let Some(data) = value.downcast::<CData>() {
        let is_address = data.info.kind == Kind::Function || matches!(data.info.code(), Some(b'z' | b'Z'));
        if matches!(data.info.kind, Kind::Array | Kind::Pointer) && takes(data.info.item_code()) {
            return Ok(value.clone());
        } else if is_address && takes_any {
            return Ok(Parameter::pointer(data.address().follow(), value).into_value(vm));
        }
    } else if let Some(reference) = value.downcast::<Parameter>()
        && reference.scalar == Scalar::POINTER
        && takes(reference.object.downcast::<CData>().and_then(|target| target.info.code()))
    {
        return Ok(value.clone());
    }
    let refusal = || vm.type_error(format!("'{}' object cannot be interpreted as ctypes.{name}", vm.type_name(value)));
    address_parameter(vm, class, &as_parameter(vm, value)?.ok_or_else(refusal)?)
}

#[methods(SimpleType)]
mod metaclass {
    #[init]
    fn init(vm: &Vm, this: &Ref<Class>, args: Args) -> PyResult<()> {
        if args.positional().len() != 3 {
            return Err(vm.type_error("type.__init__() takes 1 or 3 arguments"));
        }
        TypeInfo::check_vacant(vm, this)?;
        let scalar = declared_scalar(vm, this.as_value())?;
        describe(vm, this, scalar)?;
        if b"zZP".contains(&scalar.code) && this.base().is_some_and(|base| base.is(vm.class::<SimpleData>())) {
            let method = ClassMethodDescriptor::new(&ADDRESS_FROM_PARAM, this.clone());
            this.dict().define(vm, "from_param", vm.alloc(method));
        }
        if scalar.can_be_swapped() && vm.is_exactly::<SimpleType>(this.as_value()) {
            add_swapped(vm, this, scalar, args.positional())?;
        }
        Ok(())
    }

    /// Converts a value to an argument of this type.
    #[method]
    fn from_param(vm: &Vm, this: &Value, value: &Value) -> PyResult {
        if vm.is_instance(value, this)? {
            return Ok(value.clone());
        }
        let scalar = TypeInfo::require(vm, this)?.scalar().ok_or_else(|| vm.type_error("abstract class"))?;
        let refusal = match Parameter::convert(vm, Scalar::native(scalar.code), value) {
            Ok(ready) => return Ok(ready.into_value(vm)),
            Err(_) => vm.take_exception(),
        };
        from_param(vm, this, &as_parameter(vm, value)?.ok_or_else(|| vm.restore_exception(refusal))?)
    }
}

fn scalar_of(vm: &Vm, data: &CData) -> PyResult<Scalar> {
    data.info.scalar().ok_or_else(|| vm.type_error("abstract class"))
}

#[methods(SimpleData)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<CData>> {
        CData::zeroed(vm, class)
    }

    #[init]
    fn init(vm: &Vm, this: &CData, args: Args) -> PyResult<()> {
        match args.positional() {
            [] => Ok(()),
            [value] => set_value(vm, this, Some(value)),
            given => Err(vm.type_error(format!("__init__ expected at most 1 argument, got {}", given.len()))),
        }
    }

    /// The value, as Python has it.
    #[getter]
    fn value(vm: &Vm, this: &CData) -> PyResult {
        scalar_of(vm, this)?.get(vm, this.address())
    }

    #[setter]
    fn set_value(vm: &Vm, this: &CData, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete attribute"))?;
        let _memory = this.region();
        this.keep(vm, 0, scalar_of(vm, this)?.set(vm, this.address(), value)?)
    }

    #[slot(bool)]
    fn is_true(this: &CData) -> bool {
        (0..this.size()).any(|offset| this.address().plus(offset).read() != [0])
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<CData>) -> PyResult<String> {
        let class = vm.type_of(this.as_value());
        Ok(match fundamental(vm, &class, &this.info) {
            Some(scalar) => format!("{}({})", class.name(), vm.repr(&scalar.get(vm, this.address())?)?),
            None => format!("<{} object at {:#x}>", class.name(), this.as_value().id()),
        })
    }

    /// What a call gives for this output parameter.
    #[method]
    fn __ctypes_from_outparam__(vm: &Vm, this: &Ref<CData>) -> PyResult {
        let scalar = fundamental(vm, &vm.type_of(this.as_value()), &this.info);
        scalar.map_or_else(|| Ok(this.to_value()), |scalar| scalar.get(vm, this.address()))
    }
}
