//! `Unpickler`, and the `Reader` that runs one pickle for it.

mod input;
mod instructions;
mod memo;
mod objects;
mod scalars;
mod stack;

use std::cell::{Cell, RefCell};

use keelback_builtins::runtime::audit;
use keelback_builtins::text::codecs::Name;
use keelback_core::prelude::*;

pub use self::input::Input;
use self::memo::{Memo, MemoProxy};
use self::stack::Stack;
use crate::names::{self, Renaming};
use crate::{UnpicklingError, overriding, raise_instead};

/// Reads pickles from a binary file.
#[class("_pickle.Unpickler", subclassable, methods = [methods])]
#[derive(Default, Trace)]
pub struct Unpickler {
    memo: RefCell<Memo>,
    /// Absent before `__init__`, and while a load has it.
    input: RefCell<Option<Input>>,
    /// An iterator over the out-of-band buffers.
    buffers: Field<Option<Value>>,
    /// What was assigned to the instance's `persistent_load`.
    persistent_load: Field<Option<Value>>,
    /// How Python 2's strings are decoded, if not as strict ASCII.
    encoding: Field<Option<Ref<Str>>>,
    errors: Field<Option<Ref<Str>>>,
    protocol: Cell<u8>,
    fix_imports: Cell<bool>,
    is_running: Cell<bool>,
}

impl Unpickler {
    pub fn configure(
        &self,
        vm: &Vm,
        fix_imports: bool,
        encoding: Option<Name>,
        errors: Option<Name>,
        buffers: Option<&Value>,
    ) -> PyResult<()> {
        self.buffers.set(buffers.and_then(Value::some).map(|buffers| vm.iter(buffers)).transpose()?);
        self.encoding.set(encoding.map(|name| vm.str(&*name)));
        self.errors.set(errors.map(|name| vm.str(&*name)));
        self.fix_imports.set(fix_imports);
        Ok(())
    }

    /// `instance` is this unpickler as Python sees it.
    pub fn read(&self, vm: &Vm, input: &mut Input, instance: Option<&Value>) -> PyResult {
        self.protocol.set(0);
        let result = Reader { vm, unpickler: self, instance, input, stack: Stack::default() }.run()?;
        input.settle(vm)?;
        Ok(result)
    }

    fn find_global(&self, vm: &Vm, module: &Value, name: &Value) -> PyResult {
        audit(vm, "pickle.find_class", &[module.clone(), name.clone()])?;
        let (module, name) = if self.protocol.get() < 3 && self.fix_imports.get() {
            Renaming::FromPython2.apply(vm, module, name)?
        } else {
            (module.clone(), name.clone())
        };
        let imported = names::import(vm, &module)?;
        if self.protocol.get() < 4 {
            return vm.get_attr(&imported, vm.attribute_name(&name)?);
        }
        let path = names::dotted_path(vm, &name)?;
        match names::follow(vm, &imported, &path) {
            Err(_) if path.len() > 1 && vm.is_raising::<exc::AttributeError>() => {
                Err(raise_instead(vm, |_| match vm.repr(&name).and_then(|name| Ok((name, vm.repr(&module)?))) {
                    Ok((name, module)) => vm.attribute_error(format!("Can't resolve path {name} on module {module}")),
                    Err(raised) => raised,
                }))
            }
            found => found,
        }
    }

    fn check_idle(&self, vm: &Vm) -> PyResult<()> {
        if self.is_running.get() { Err(vm.runtime_error("Unpickler object is already used")) } else { Ok(()) }
    }
}

struct Reader<'a> {
    vm: &'a Vm,
    unpickler: &'a Unpickler,
    instance: Option<&'a Value>,
    input: &'a mut Input,
    stack: Stack,
}

impl Reader<'_> {
    fn hook(&self, name: &Ref<Str>) -> PyResult<Option<Value>> {
        self.instance.map_or(Ok(None), |instance| overriding(self.vm, instance, name))
    }
}

#[cold]
fn malformed(vm: &Vm, message: impl IntoValue) -> Raised {
    vm.raise::<UnpicklingError>(message)
}

fn no_persistent_load(vm: &Vm) -> Raised {
    malformed(vm, "A load persistent id instruction was encountered, but no persistent_load function was specified.")
}

#[methods(Unpickler)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Unpickler>> {
        vm.alloc_as(class, Unpickler::default())
    }

    #[init("file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=()")]
    fn init(
        vm: &Vm,
        this: &Unpickler,
        file: &Value,
        fix_imports: bool,
        encoding: Option<Name>,
        errors: Option<Name>,
        buffers: Option<&Value>,
    ) -> PyResult<()> {
        this.check_idle(vm)?;
        if this.input.replace(Some(Input::of_file(vm, file)?)).is_some() {
            this.persistent_load.take();
        }
        this.memo.take();
        this.protocol.set(0);
        this.configure(vm, fix_imports, encoding, errors, buffers)
    }

    /// Read one object from the file. A pickle can run any code, so load only those that you trust.
    #[method]
    fn load(vm: &Vm, this: &Ref<Unpickler>) -> PyResult {
        this.check_idle(vm)?;
        let mut input = this.input.take().ok_or_else(|| {
            let kind = vm.type_name(this.as_value());
            malformed(vm, format!("Unpickler.__init__() was not called by {kind}.__init__()"))
        })?;
        this.is_running.set(true);
        let result = this.read(vm, &mut input, Some(this.as_value()));
        this.is_running.set(false);
        this.input.replace(Some(input));
        result
    }

    /// Import a module and get a global from it. A subclass may restrict what a pickle can reach.
    #[method]
    fn find_class(vm: &Vm, this: &Unpickler, module_name: &Value, global_name: &Value) -> PyResult {
        this.find_global(vm, module_name, global_name)
    }

    /// Raise UnpicklingError. A subclass may give the object that a persistent id stands for.
    #[method]
    fn persistent_load(vm: &Vm, _this: &Unpickler, _pid: &Value) -> PyResult {
        Err(no_persistent_load(vm))
    }

    #[getter]
    fn memo(vm: &Vm, this: &Ref<Unpickler>) -> Ref<MemoProxy> {
        vm.alloc(MemoProxy(this.clone()))
    }

    #[setter]
    fn set_memo(vm: &Vm, this: &Unpickler, memo: Option<&Value>) -> PyResult<()> {
        let memo = memo.ok_or_else(|| vm.type_error("attribute deletion is not supported"))?;
        this.memo.replace(Memo::from_value(vm, memo)?);
        Ok(())
    }

    #[slot(getattribute)]
    fn getattribute(vm: &Vm, this: &Ref<Unpickler>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        match this.persistent_load.get() {
            Some(assigned) if name.as_bytes() == b"persistent_load" => Ok(Some(assigned)),
            _ => vm.generic_get_attr(this.as_value(), name),
        }
    }

    #[slot(setattr)]
    fn setattr(vm: &Vm, this: &Ref<Unpickler>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        if name.as_bytes() != b"persistent_load" {
            return vm.generic_set_attr(this.as_value(), name, value);
        }
        this.persistent_load.set(value.cloned());
        Ok(())
    }
}
