//! Functions, methods and descriptors.

use std::cell::Cell;

use crate::native::{GetterDef, NativeDef, Setter, SlotFn};
use crate::{
    Args, Class, Code, CodeFlags, Dict, Field, Module, PyResult, Ref, Slot, Str, Trace, Tuple, Value, Vm, class, name,
};

#[class("function", core = Function, dict, weakrefs)]
/// A function, made from a code object and a dict of globals.
#[derive(Trace)]
pub struct Function {
    pub(crate) code: Field<Ref<Code>>,
    pub globals: Ref<Dict>,
    /// A dict, unless the program put some other mapping in `__builtins__`.
    pub builtins: Value,
    pub defaults: Field<Option<Ref<Tuple>>>,
    pub keyword_defaults: Field<Option<Ref<Dict>>>,
    /// A cell for each of the code's free variables.
    pub closure: Field<Option<Ref<Tuple>>>,
    pub name: Field<Ref<Str>>,
    pub qualname: Field<Ref<Str>>,
    pub module: Field,
    pub doc: Field,
    pub annotate: Field<Option<Value>>,
    pub annotations: Field<Option<Value>>,
    pub type_params: Field<Option<Value>>,
}

impl Function {
    pub fn code(&self) -> Ref<Code> {
        self.code.get()
    }

    pub fn set_code(&self, vm: &Vm, code: Ref<Code>) {
        // Running frames borrow their code from their function. A frame object keeps it for them.
        vm.distrust(&self.code());
        vm.pin_frames_running(&self.code());
        self.code.set(code);
    }
}

impl Vm {
    pub fn new_function(&self, code: Ref<Code>, globals: &Ref<Dict>) -> Ref<Function> {
        self.function_with_builtins(code, globals, self.builtins_for(globals))
    }

    #[inline]
    pub(crate) fn function_with_builtins(
        &self,
        code: Ref<Code>,
        globals: &Ref<Dict>,
        builtins: Value,
    ) -> Ref<Function> {
        let doc = code.constants.items().first().filter(|_| code.flags.contains(CodeFlags::HAS_DOCSTRING));
        self.alloc(Function {
            globals: globals.clone(),
            builtins,
            defaults: Field::default(),
            keyword_defaults: Field::default(),
            closure: Field::default(),
            name: code.name.clone().into(),
            qualname: code.qualname.clone().into(),
            module: globals.get_str(name!(self, "__name__")).unwrap_or_default().into(),
            doc: doc.cloned().unwrap_or_default().into(),
            annotate: Field::default(),
            annotations: Field::default(),
            type_params: Field::default(),
            code: code.into(),
        })
    }

    /// The builtins that code run with these globals sees.
    pub fn builtins_for(&self, globals: &Dict) -> Value {
        match globals.get_str(name!(self, "__builtins__")) {
            Some(chosen) => chosen.downcast::<Module>().map(|module| module.dict().to_value()).unwrap_or(chosen),
            None => self.current_builtins(),
        }
    }

    #[inline]
    pub fn bind_method(&self, function: Value, receiver: Value) -> Value {
        self.alloc(Method { function, receiver }).into()
    }
}

#[class("method", core = Method, weakrefs)]
/// A callable with its first argument bound.
#[derive(Trace)]
pub struct Method {
    pub function: Value,
    pub receiver: Value,
}

#[class("builtin_function_or_method", core = NativeFunction, weakrefs)]
#[derive(Trace)]
pub struct NativeFunction {
    pub def: &'static NativeDef,
    /// The module, the instance, or for class and static methods the class.
    pub receiver: Value,
    pub module: Field,
}

#[class("method_descriptor")]
#[derive(Trace)]
pub struct MethodDescriptor {
    pub def: &'static NativeDef,
    pub owner: Ref<Class>,
}

impl MethodDescriptor {
    #[inline(always)]
    pub fn call(&self, vm: &Vm, receiver: &Value, args: Args) -> PyResult {
        vm.check_receiver(receiver, &self.owner, self.def.name)?;
        (self.def.call)(vm, receiver, args)
    }
}

impl Vm {
    /// Refuses to apply a native descriptor to something that is no instance of its class.
    #[inline(always)]
    pub fn check_receiver(&self, receiver: &Value, owner: &Class, name: &str) -> PyResult<()> {
        if self.is_of_class(receiver, owner) { Ok(()) } else { Err(self.wrong_receiver(receiver, owner, name)) }
    }

    #[cold]
    fn wrong_receiver(&self, receiver: &Value, owner: &Class, name: &str) -> crate::Raised {
        let (owner, other) = (owner.name(), self.type_name(receiver));
        self.type_error(format!("descriptor '{name}' for '{owner}' objects doesn't apply to a '{other}' object"))
    }
}

#[class("classmethod_descriptor")]
#[derive(Trace)]
pub struct ClassMethodDescriptor {
    pub def: &'static NativeDef,
    pub owner: Ref<Class>,
    /// The method bound to its owner, once a cache has asked for it.
    bound: Field<Option<Value>>,
}

impl ClassMethodDescriptor {
    pub fn new(def: &'static NativeDef, owner: Ref<Class>) -> Self {
        Self { def, owner, bound: Field::default() }
    }

    /// The address of a word that holds the method bound to its owner, for as long as the descriptor lives.
    pub(crate) fn bound_place(&self, vm: &Vm) -> usize {
        if !self.bound.is_set() {
            self.bound.set(Some(vm.native_function(self.def, self.owner.to_value()).into()));
        }
        // SAFETY: the borrow ends at once.
        std::ptr::from_ref(unsafe { self.bound.peek() }) as usize
    }
}

#[class("wrapper_descriptor")]
#[derive(Trace)]
pub struct SlotWrapper {
    #[trace(skip)]
    pub slot: Slot,
    pub function: &'static SlotFn,
    pub owner: Ref<Class>,
}

#[class("method-wrapper")]
#[derive(Trace)]
pub struct MethodWrapper {
    pub wrapper: Ref<SlotWrapper>,
    pub receiver: Value,
}

#[class("getset_descriptor")]
#[derive(Trace)]
pub struct GetSet {
    pub def: &'static GetterDef,
    #[trace(skip)]
    pub set: Option<Setter>,
    pub owner: Ref<Class>,
}

/// One of a class's `__slots__`.
#[class("member_descriptor")]
#[derive(Trace)]
pub struct MemberDescriptor {
    pub name: Ref<Str>,
    pub owner: Ref<Class>,
    /// For `Value::slot`.
    pub index: usize,
    /// A native class's empty slot reads as `None`, where that of `__slots__` raises.
    pub defaults_to_none: bool,
    /// For a native's read-only field, which is in its payload. Then `index` is that of no slot.
    pub getter: Option<&'static GetterDef>,
}

#[class("property", subclassable)]
/// An attribute that calls fget, fset and fdel when it is read, assigned and deleted.
#[derive(Default, Trace)]
pub struct Property {
    pub getter: Field<Option<Value>>,
    pub setter: Field<Option<Value>>,
    pub deleter: Field<Option<Value>>,
    pub doc: Field<Option<Value>>,
    pub name: Field<Option<Value>>,
    pub doc_is_from_getter: Cell<bool>,
}

#[class("classmethod", subclassable, dict)]
/// Makes a function take its class, instead of an instance, as its first argument.
#[derive(Default, Trace)]
pub struct ClassMethod {
    pub function: Field,
}

#[class("staticmethod", subclassable, dict)]
/// Makes a function in a class take no implicit first argument.
#[derive(Default, Trace)]
pub struct StaticMethod {
    pub function: Field,
}

#[class("super", subclassable)]
/// super() -> the same as super(__class__, <first argument>)
/// super(type) -> an unbound super object
/// super(type, obj) -> finds attributes after `type` on the MRO of obj's class, or of obj if it is a class
#[derive(Default, Trace)]
pub struct Super {
    pub this_class: Field<Option<Ref<Class>>>,
    pub receiver: Field<Option<Value>>,
    pub receiver_class: Field<Option<Ref<Class>>>,
}
