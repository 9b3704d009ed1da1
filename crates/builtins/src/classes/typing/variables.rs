//! `TypeVar`, `ParamSpec` and `TypeVarTuple`, which share one payload.

use keelback_core::prelude::*;

use super::deferred::Deferred;
use super::{call_typing, caller_module, checked_type, equality, no_default, starred, union};

#[derive(Clone, Copy, PartialEq)]
pub enum Variance {
    Invariant,
    Covariant,
    Contravariant,
    Inferred,
}

impl Variance {
    fn from_flags(vm: &Vm, covariant: bool, contravariant: bool, infer: bool) -> PyResult<Self> {
        match (covariant, contravariant, infer) {
            (false, false, false) => Ok(Self::Invariant),
            (true, false, false) => Ok(Self::Covariant),
            (false, true, false) => Ok(Self::Contravariant),
            (false, false, true) => Ok(Self::Inferred),
            (true, true, _) => Err(vm.value_error("Bivariant types are not supported.")),
            (.., true) => Err(vm.value_error("Variance cannot be specified with infer_variance.")),
        }
    }
}

/// A placeholder for a type, such as the T of `class Box[T]`.
#[class("typing.TypeVar", dict, weakrefs, methods = [type_var, type_var_basics, type_var_variance])]
#[derive(Trace)]
pub struct TypeVar {
    name: Ref<Str>,
    pub(super) bound: Deferred,
    pub(super) constraints: Deferred,
    pub(super) default: Deferred,
    #[trace(skip)]
    variance: Variance,
}

/// A placeholder for a callable's parameters, such as the P of `def wrap[**P]`.
#[class("typing.ParamSpec", payload = TypeVar, dict, weakrefs, methods = [param_spec, param_spec_basics, param_spec_variance])]
pub struct ParamSpec;

/// A placeholder for any number of types, such as the Ts of `class Row[*Ts]`.
#[class("typing.TypeVarTuple", payload = TypeVar, dict, weakrefs, methods = [type_var_tuple, type_var_tuple_basics])]
pub struct TypeVarTuple;

impl TypeVar {
    fn new(name: &Ref<Str>, variance: Variance) -> Self {
        let (bound, constraints, default) = Default::default();
        Self { name: name.clone(), bound, constraints, default, variance }
    }

    /// A type parameter in square brackets, of class `T`.
    pub(super) fn declare<T: NativeType>(vm: &Vm, name: &Ref<Str>) -> PyResult<Ref<Self>> {
        vm.alloc_as(vm.class::<T>(), Self::new(name, Variance::Inferred))
    }

    /// Finishes one that a program makes by calling its class.
    fn construct(self, vm: &Vm, class: &Ref<Class>, default: Option<Value>) -> PyResult<Ref<Self>> {
        self.default.set(default.unwrap_or_else(|| no_default(vm)));
        let variable = vm.alloc_as(class, self)?;
        vm.set_attr(variable.as_value(), name!(vm, "__module__"), &caller_module(vm))?;
        Ok(variable)
    }

    pub(super) fn has_default(&self, vm: &Vm) -> bool {
        self.default.is_lazy() || self.default.known().is_some_and(|default| !default.is(&no_default(vm)))
    }

    fn default(&self, vm: &Vm) -> PyResult {
        Ok(self.default.get(vm)?.unwrap_or_else(|| no_default(vm)))
    }
}

fn checked_bound(vm: &Vm, bound: Option<&Value>) -> PyResult<Deferred> {
    Ok(Deferred::of(bound.map(|bound| checked_type(vm, bound, "Bound must be a type.")).transpose()?))
}

fn refuse_subclass(vm: &Vm, instance: &Value) -> PyResult {
    Err(vm.type_error(format!("Cannot subclass an instance of {}", vm.type_of(instance).name.get())))
}

macro_rules! basics {
    ($($module:ident: $class:ident),*) => {$(
        #[methods($class)]
        mod $module {
            #[slot(repr)]
            fn repr(this: &TypeVar) -> String {
                let sign = match this.variance {
                    Variance::Invariant => "~",
                    Variance::Covariant => "+",
                    Variance::Contravariant => "-",
                    Variance::Inferred => "",
                };
                format!("{sign}{}", this.name)
            }

            #[member]
            #[method(name = "__reduce__")]
            fn __name__(this: &TypeVar) -> &Ref<Str> {
                &this.name
            }

            /// Whether there is a default.
            #[method]
            fn has_default(vm: &Vm, this: &TypeVar) -> bool {
                this.has_default(vm)
            }

            #[method]
            fn __mro_entries__(vm: &Vm, this: &Value, _object: &Value) -> PyResult {
                refuse_subclass(vm, this)
            }

            #[getter]
            fn __default__(vm: &Vm, this: &TypeVar) -> PyResult {
                this.default(vm)
            }

            #[getter]
            fn evaluate_default(vm: &Vm, this: &TypeVar) -> Option<Value> {
                this.default.evaluator(vm)
            }
        }
    )*};
}

basics!(type_var_basics: TypeVar, param_spec_basics: ParamSpec, type_var_tuple_basics: TypeVarTuple);

macro_rules! variance {
    ($($module:ident: $class:ident),*) => {$(
        #[methods($class)]
        mod $module {
            #[slot(or)]
            fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                union::of_pair(vm, left, right)
            }

            #[getter]
            fn __bound__(vm: &Vm, this: &TypeVar) -> PyResult<Option<Value>> {
                this.bound.get(vm)
            }

            #[member]
            fn __covariant__(this: &TypeVar) -> bool {
                this.variance == Variance::Covariant
            }

            #[member]
            fn __contravariant__(this: &TypeVar) -> bool {
                this.variance == Variance::Contravariant
            }

            #[member]
            fn __infer_variance__(this: &TypeVar) -> bool {
                this.variance == Variance::Inferred
            }
        }
    )*};
}

variance!(type_var_variance: TypeVar, param_spec_variance: ParamSpec);

#[methods(TypeVar)]
mod type_var {
    #[new("name, *constraints, bound=None, default=?, covariant=False, contravariant=False, infer_variance=False")]
    #[expect(clippy::too_many_arguments)]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        name: &Ref<Str>,
        constraints: &[Value],
        bound: Option<&Value>,
        default: Option<Value>,
        covariant: bool,
        contravariant: bool,
        infer: bool,
    ) -> PyResult<Ref<TypeVar>> {
        let variable = TypeVar::new(name, Variance::from_flags(vm, covariant, contravariant, infer)?);
        let variable = TypeVar { bound: checked_bound(vm, bound)?, ..variable };
        match constraints.len() {
            0 => {}
            1 => return Err(vm.type_error("A single constraint is not allowed")),
            _ if bound.is_some() => return Err(vm.type_error("Constraints cannot be combined with bound=...")),
            _ => variable.constraints.set(vm.tuple_cloned(constraints).into()),
        }
        variable.construct(vm, class, default)
    }

    #[method]
    fn __typing_subst__(vm: &Vm, this: Value, arg: Value) -> PyResult {
        call_typing(vm, "_typevar_subst", &[this, arg])
    }

    /// Supplies the default when the arguments stop just short of this variable.
    #[method]
    fn __typing_prepare_subst__(vm: &Vm, this: &Ref<TypeVar>, alias: &Value, args: &Value) -> PyResult {
        let parameters = vm.get_attr(alias, name!(vm, "__parameters__"))?;
        let position = vm.to_usize(&vm.call_method(&parameters, name!(vm, "index"), &[this.to_value()])?)?;
        let given = vm.len(args)?;
        if position < given {
            Ok(args.clone())
        } else if position == given && this.has_default(vm) {
            vm.binary(BinaryOp::Add, args, &(this.default(vm)?,).into_value(vm))
        } else {
            let (alias, least) = (vm.to_str(alias)?, position + 1);
            Err(vm.type_error(format!("Too few arguments for {alias}; actual {given}, expected at least {least}")))
        }
    }

    #[getter]
    fn __constraints__(vm: &Vm, this: &TypeVar) -> PyResult {
        Ok(this.constraints.get(vm)?.unwrap_or_else(|| vm.empty_tuple().to_value()))
    }

    #[getter]
    fn evaluate_bound(vm: &Vm, this: &TypeVar) -> Option<Value> {
        this.bound.evaluator(vm)
    }

    #[getter]
    fn evaluate_constraints(vm: &Vm, this: &TypeVar) -> Option<Value> {
        this.constraints.evaluator(vm)
    }
}

#[methods(ParamSpec)]
mod param_spec {
    #[new("name, *, bound=None, default=?, covariant=False, contravariant=False, infer_variance=False")]
    #[expect(clippy::too_many_arguments)]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        name: &Ref<Str>,
        bound: &Value,
        default: Option<Value>,
        covariant: bool,
        contravariant: bool,
        infer: bool,
    ) -> PyResult<Ref<TypeVar>> {
        let variable = TypeVar::new(name, Variance::from_flags(vm, covariant, contravariant, infer)?);
        TypeVar { bound: checked_bound(vm, Some(bound))?, ..variable }.construct(vm, class, default)
    }

    #[method]
    fn __typing_subst__(vm: &Vm, this: Value, arg: Value) -> PyResult {
        call_typing(vm, "_paramspec_subst", &[this, arg])
    }

    #[method]
    fn __typing_prepare_subst__(vm: &Vm, this: Value, alias: Value, args: Value) -> PyResult {
        call_typing(vm, "_paramspec_prepare_subst", &[this, alias, args])
    }

    /// The annotation for `*args`.
    #[getter]
    fn args(vm: &Vm, this: Value) -> Ref<ParamSpecArgs> {
        vm.alloc(ParamSpecArgs { origin: this })
    }

    /// The annotation for `**kwargs`.
    #[getter]
    fn kwargs(vm: &Vm, this: Value) -> PyResult<Ref<ParamSpecArgs>> {
        vm.alloc_as(vm.class::<ParamSpecKwargs>(), ParamSpecArgs { origin: this })
    }
}

#[methods(TypeVarTuple)]
mod type_var_tuple {
    #[new("name, *, default=?")]
    fn new(vm: &Vm, class: &Ref<Class>, name: &Ref<Str>, default: Option<Value>) -> PyResult<Ref<TypeVar>> {
        TypeVar::new(name, Variance::Inferred).construct(vm, class, default)
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Value) -> PyResult {
        vm.iter(&(starred(vm, this)?,).into_value(vm))
    }

    #[method]
    fn __typing_subst__(vm: &Vm, _this: &Value, _arg: &Value) -> PyResult {
        Err(vm.type_error("Substitution of bare TypeVarTuple is not supported"))
    }

    #[method]
    fn __typing_prepare_subst__(vm: &Vm, this: Value, alias: Value, args: Value) -> PyResult {
        call_typing(vm, "_typevartuple_prepare_subst", &[this, alias, args])
    }
}

/// The positional half of a ParamSpec: P.args.
#[class("typing.ParamSpecArgs", weakrefs, methods = [positional_half])]
#[derive(Trace)]
pub struct ParamSpecArgs {
    origin: Value,
}

/// The keyword half of a ParamSpec: P.kwargs.
#[class("typing.ParamSpecKwargs", payload = ParamSpecArgs, weakrefs, methods = [keyword_half])]
pub struct ParamSpecKwargs;

macro_rules! halves {
    ($($module:ident: $class:ident $attribute:literal),*) => {$(
        #[methods($class)]
        mod $module {
            #[new("origin")]
            fn new(vm: &Vm, class: &Ref<Class>, origin: Value) -> PyResult<Ref<ParamSpecArgs>> {
                vm.alloc_as(class, ParamSpecArgs { origin })
            }

            #[slot(repr)]
            fn repr(vm: &Vm, this: &ParamSpecArgs) -> PyResult<String> {
                let spec = this.origin.downcast::<TypeVar>().filter(|_| this.origin.is_exactly::<ParamSpec>());
                let origin = spec.map_or_else(|| vm.repr(&this.origin), |spec| Ok(spec.name.clone()))?;
                Ok(format!("{origin}.{}", $attribute))
            }

            #[slot(compare)]
            fn compare(vm: &Vm, this: &ParamSpecArgs, other: &Value, op: CompareOp) -> PyResult {
                match other.downcast::<ParamSpecArgs>().filter(|_| other.is_exactly::<$class>()) {
                    Some(other) => equality(op, || vm.equal(&this.origin, &other.origin)),
                    None => Ok(Value::NOT_IMPLEMENTED),
                }
            }

            #[method]
            fn __mro_entries__(vm: &Vm, this: &Value, _object: &Value) -> PyResult {
                refuse_subclass(vm, this)
            }

            #[member]
            fn __origin__(this: &ParamSpecArgs) -> &Value {
                &this.origin
            }
        }
    )*};
}

halves!(positional_half: ParamSpecArgs "args", keyword_half: ParamSpecKwargs "kwargs");
