//! `CFuncPtr`: C functions that Python calls, and Python functions that C calls.

mod callback;
mod directions;
pub mod helpers;

use std::slice::from_ref;

use keelback_builtins::runtime::audit;
use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use crate::argument::Argument;
use crate::data::{CData, fundamental, restate};
use crate::ffi::{self, Abi, Signature};
use crate::info::{Kind, TypeInfo};
use crate::memory::{Address, Block};
use crate::meta::{CType, handle_of};
use crate::scalar::Scalar;
use crate::{ArgumentError, c_string};

pub const CDECL: i32 = 1;
/// The function uses the interpreter, so it is called with the lock held.
pub const PYTHON_API: i32 = 4;
pub const USE_ERRNO: i32 = 8;
pub const USE_LAST_ERROR: i32 = 16;
pub const MOST_ARGUMENTS: usize = 1024;

/// The metaclass of the function pointer types.
#[class("_ctypes.PyCFuncPtrType", base = CType, subclassable, methods = [metaclass])]
pub struct FunctionType;

/// The base of the function pointer types.
#[class("_ctypes.CFuncPtr", base = CData, subclassable, slots = [".prototype"], methods = [methods])]
pub struct FunctionPointer;

/// How a function is called. An instance has that of its class until one of these is assigned.
#[class("_ctypes.Prototype")]
#[derive(Clone, Default, Trace)]
pub struct Prototype {
    flags: i32,
    /// `argtypes`, and the `from_param` of each.
    parameters: Option<(Value, Ref<Tuple>)>,
    /// `restype`, and its `_check_retval_`.
    result: Option<(Value, Option<Value>)>,
    errcheck: Option<Value>,
    /// `paramflags`.
    directions: Option<Ref<Tuple>>,
}

fn parameters_of(vm: &Vm, types: &Value) -> PyResult<(Value, Ref<Tuple>)> {
    let classes = vm.to_tuple(types).map_err(|_| vm.type_error("_argtypes_ must be a sequence of types"))?;
    if classes.len() > MOST_ARGUMENTS {
        let message = format!("_argtypes_ has too many arguments ({}), maximum is {MOST_ARGUMENTS}", classes.len());
        return Err(vm.raise::<ArgumentError>(message));
    }
    let converters = (1..).zip(classes.items()).map(|(position, class)| {
        let missing = || vm.type_error(format!("item {position} in _argtypes_ has no from_param method"));
        vm.find_attr(class, name!(vm, "from_param"))?.ok_or_else(missing)
    });
    Ok((types.clone(), vm.tuple_from(converters.collect::<PyResult<_>>()?)))
}

fn result_of(vm: &Vm, class: &Value, attribute: &str) -> PyResult<(Value, Option<Value>)> {
    if !class.is_none() && !vm.is_callable(class) {
        return Err(vm.type_error(format!("{attribute} must be a type, a callable, or None")));
    }
    Ok((class.clone(), vm.find_attr(class, name!(vm, "_check_retval_"))?))
}

impl Prototype {
    /// Takes any arguments, and gives an `int`.
    pub fn plain() -> Self {
        Self { flags: CDECL, ..Self::default() }
    }

    fn of_class(vm: &Vm, info: &TypeInfo) -> PyResult<Ref<Self>> {
        info.prototype.get().and_then(|own| own.into_ref().ok()).ok_or_else(|| vm.type_error("abstract class"))
    }

    fn of(vm: &Vm, function: &Ref<CData>) -> PyResult<Ref<Self>> {
        let own = function.as_value().slot(0).and_then(|own| own.into_ref().ok());
        own.map_or_else(|| Self::of_class(vm, &function.info), Ok)
    }

    fn amend(vm: &Vm, function: &Ref<CData>, change: impl FnOnce(&mut Self, &Self)) -> PyResult<()> {
        let mut prototype = Self::clone(&*Self::of(vm, function)?);
        change(&mut prototype, &*Self::of_class(vm, &function.info)?);
        function.as_value().set_slot(0, Some(vm.alloc(prototype).into()));
        Ok(())
    }

    fn parameter_types(&self, vm: &Vm) -> PyResult<Option<Ref<Tuple>>> {
        self.parameters.as_ref().map(|(types, _)| vm.to_tuple(types)).transpose()
    }

    fn converters(&self) -> &[Value] {
        self.parameters.as_ref().map_or(&[], |(_, converters)| converters.items())
    }

    fn convert(&self, vm: &Vm, values: &[Value]) -> PyResult<Vec<Argument>> {
        let (given, needed) = (values.len(), self.converters().len());
        if given < needed || given > needed && needed > 0 && self.flags & CDECL == 0 {
            let least = if self.flags & CDECL == 0 { "" } else { "at least " };
            let plural = if needed == 1 { "" } else { "s" };
            return Err(vm.type_error(format!("this function takes {least}{needed} argument{plural} ({given} given)")));
        }
        check_count(vm, given)?;
        let convert = |(index, value)| {
            let argument = match self.converters().get(index) {
                Some(converter) => {
                    vm.call(converter, from_ref(value)).and_then(|ready| Argument::new(vm, &ready, index + 1))
                }
                None => Argument::new(vm, value, index + 1),
            };
            argument.map_err(|raised| restate::<ArgumentError>(vm, raised, &format!("argument {}: ", index + 1)))
        };
        values.iter().enumerate().map(convert).collect()
    }

    pub fn call(&self, vm: &Vm, function: Address, values: &[Value]) -> PyResult {
        audit(vm, "ctypes.call_function", &[function.into_value(vm), vm.tuple_cloned(values).into()])?;
        let arguments = self.convert(vm, values)?;
        let class = self.result.as_ref().map(|(class, _)| class);
        let info = class.and_then(TypeInfo::of);
        let abi = match &info {
            Some(info) => info.abi(vm)?,
            None if class.is_some_and(Value::is_none) => Abi::Void,
            None => Scalar::INT.abi(),
        };
        let fixed = if self.converters().is_empty() { arguments.len() } else { self.converters().len() };
        let signature = Signature::new(vm, arguments.iter().map(|argument| &argument.abi), fixed, &abi)?;
        let room = Block::new(vm, info.as_ref().map_or(0, |info| info.size.get()), 0)?;
        let mut addresses: Vec<_> = arguments.iter().map(|argument| argument.address).collect();
        let (result, swaps_errno) = (room.address(), self.flags & USE_ERRNO != 0);
        let mut call = || signature.call(function, &mut addresses, result, swaps_errno);
        if self.flags & PYTHON_API == 0 {
            vm.blocking(call);
        } else {
            call();
            helpers::raise_pending(vm)?;
        }
        self.read_result(vm, result)
    }

    fn read_result(&self, vm: &Vm, at: Address) -> PyResult {
        let Some((class, checker)) = &self.result else { return Scalar::INT.get(vm, at) };
        let result = match class.downcast::<Class>().zip(TypeInfo::of(class)) {
            None if class.is_none() => return Ok(Value::NONE),
            None => return vm.call(class, &[Scalar::INT.get(vm, at)?]),
            Some((class, info)) => match fundamental(vm, class, &info) {
                Some(Scalar::OBJECT) => at.follow().adopt_object().ok_or_else(|| vm.value_error("PyObject is NULL"))?,
                Some(scalar) => scalar.get(vm, at)?,
                None => instance_from(vm, class, at)?,
            },
        };
        checker.as_ref().map_or_else(|| Ok(result.clone()), |checker| vm.call(checker, from_ref(&result)))
    }
}

fn check_count(vm: &Vm, count: usize) -> PyResult<()> {
    if count > MOST_ARGUMENTS {
        return Err(vm.raise::<ArgumentError>(format!("too many arguments ({count}), maximum is {MOST_ARGUMENTS}")));
    }
    Ok(())
}

/// Calls a class, and fills the instance with what C has passed.
fn instance_from(vm: &Vm, class: &Ref<Class>, source: Address) -> PyResult {
    let size = TypeInfo::require(vm, class.as_value())?.size.get();
    let instance = vm.call(class.as_value(), &[])?;
    let unexpected = || vm.type_error(format!("{}.__new__ returned unexpected object", class.name()));
    let data = instance.downcast::<CData>().ok_or_else(unexpected)?;
    data.address().copy_from(source, size.min(data.size()));
    Ok(instance)
}

#[methods(FunctionType)]
mod metaclass {
    #[init]
    fn init(vm: &Vm, this: &Ref<Class>, _args: Args) -> PyResult<()> {
        TypeInfo::check_vacant(vm, this)?;
        let own = |name| this.dict().get_str(name);
        let flags = own(name!(vm, "_flags_")).and_then(|flags| Some(flags.as_int()?.saturated() as i32));
        let flags = flags.ok_or_else(|| vm.type_error("class must define _flags_ which must be an integer"))?;
        let parameters = own(name!(vm, "_argtypes_")).map(|types| parameters_of(vm, &types)).transpose()?;
        let result = own(name!(vm, "_restype_")).map(|class| result_of(vm, &class, "_restype_")).transpose()?;
        let info = TypeInfo::of_address(Kind::Function, Some("X{}".into()));
        info.prototype.set(Some(vm.alloc(Prototype { flags, parameters, result, ..Prototype::default() }).into()));
        info.install(vm, this).map(drop)
    }
}

/// `location` is a name and a library.
fn exported(vm: &Vm, class: &Ref<Class>, location: &Tuple, directions: Option<&Value>) -> PyResult<Ref<CData>> {
    let [name, library] = location.items() else { return Err(vm.type_error("illegal func_spec argument")) };
    let text = name.downcast::<Str>().map(|text| Data::Borrowed(text.as_bytes())).or_else(|| Data::of_builtin(name));
    let text = text.ok_or_else(|| vm.type_error("function name must be string, bytes object or integer"))?;
    audit(vm, "ctypes.dlsym", &[library.clone(), name.clone()])?;
    let address = ffi::find_symbol(handle_of(vm, library)?, &c_string(vm, &text)?, "function");
    let this = CData::zeroed(vm, class)?;
    this.address().point_to(address.map_err(|message| vm.attribute_error(message))?);
    if let Some(directions) = directions.and_then(Value::some) {
        let directions = directions::check(vm, directions, Prototype::of(vm, &this)?.parameter_types(vm)?)?;
        Prototype::amend(vm, &this, |own, _| own.directions = Some(directions))?;
    }
    this.keep(vm, 0, library.clone()).map(|()| this)
}

#[methods(FunctionPointer)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult<Ref<CData>> {
        if let [location, rest @ ..] = args.positional()
            && let Some(location) = location.downcast::<Tuple>().filter(|_| rest.len() <= 1)
        {
            return exported(vm, class, location, rest.first());
        }
        let this = CData::zeroed(vm, class)?;
        let prototype = Prototype::of(vm, &this)?;
        match args.positional() {
            [] => {}
            [address] if address.as_int().is_some() => this.address().point_to(Address::from_int(vm, address)?),
            [callable] if vm.is_callable(callable) => {
                let (address, thunk) = callback::wrap(vm, callable, &prototype)?;
                this.address().point_to(address);
                this.keep(vm, 0, thunk)?;
            }
            [_] => return Err(vm.type_error("argument must be callable or integer function address")),
            given => return Err(vm.type_error(format!("function takes exactly 1 argument ({} given)", given.len()))),
        }
        Ok(this)
    }

    #[call]
    fn call(vm: &Vm, this: &Ref<CData>, args: Args) -> PyResult {
        let prototype = Prototype::of(vm, this)?;
        let bound = match &prototype.directions {
            Some(directions) => directions::bind(vm, directions, prototype.parameter_types(vm)?, args)?,
            None => None,
        };
        let values = bound.as_ref().map_or(args.positional(), |bound| &bound.values);
        let result = prototype.call(vm, this.address().follow(), values)?;
        if let Some(errcheck) = &prototype.errcheck {
            let values = Value::from(vm.tuple_cloned(values));
            let verdict = vm.call(errcheck, &[result.clone(), this.to_value(), values.clone()])?;
            if !verdict.is(&values) {
                return Ok(verdict);
            }
        }
        bound.map_or_else(|| Ok(result.clone()), |bound| bound.outputs(vm, &result))
    }

    #[slot(bool)]
    fn is_true(this: &CData) -> bool {
        !this.address().follow().is_null()
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> String {
        format!("<{} object at {:#x}>", vm.type_name(this), this.id())
    }

    /// The types of the parameters.
    #[getter]
    fn argtypes(vm: &Vm, this: &Ref<CData>) -> PyResult<Option<Value>> {
        Ok(Prototype::of(vm, this)?.parameters.clone().map(|(types, _)| types))
    }

    #[setter]
    fn set_argtypes(vm: &Vm, this: &Ref<CData>, types: Option<&Value>) -> PyResult<()> {
        let parameters = types.and_then(Value::some).map(|types| parameters_of(vm, types)).transpose()?;
        Prototype::amend(vm, this, |own, inherited| {
            own.parameters = parameters.or_else(|| inherited.parameters.clone())
        })
    }

    /// The type of the result.
    #[getter]
    fn restype(vm: &Vm, this: &Ref<CData>) -> PyResult<Option<Value>> {
        Ok(Prototype::of(vm, this)?.result.clone().map(|(class, _)| class))
    }

    #[setter]
    fn set_restype(vm: &Vm, this: &Ref<CData>, class: Option<&Value>) -> PyResult<()> {
        let result = class.map(|class| result_of(vm, class, "restype")).transpose()?;
        Prototype::amend(vm, this, |own, inherited| own.result = result.or_else(|| inherited.result.clone()))
    }

    /// Gets the result, the function and the arguments after each call.
    #[getter]
    fn errcheck(vm: &Vm, this: &Ref<CData>) -> PyResult<Option<Value>> {
        Ok(Prototype::of(vm, this)?.errcheck.clone())
    }

    #[setter]
    fn set_errcheck(vm: &Vm, this: &Ref<CData>, check: Option<&Value>) -> PyResult<()> {
        if check.is_some_and(|check| !vm.is_callable(check)) {
            return Err(vm.type_error("the errcheck attribute must be callable"));
        }
        Prototype::amend(vm, this, |own, _| own.errcheck = check.cloned())
    }
}
