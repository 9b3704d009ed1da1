//! Writing classes, functions and other objects that are pickled by name.

use keelback_core::prelude::*;

use super::Writer;
use crate::names::{self, Registries, Renaming};
use crate::opcode::*;

/// Looks through every module for an object that does not say where it lives.
fn search_modules(vm: &Vm, object: &Value, path: &[Ref<Str>]) -> PyResult {
    let modules = names::loaded_modules(vm)?;
    for name in vm.collect(&modules)? {
        let is_main =
            name.downcast::<Str>().is_some_and(|name| matches!(name.as_bytes(), b"__main__" | b"__mp_main__"));
        if let Some(module) = vm.find_item(&modules, &name)?.filter(|module| !is_main && !module.is_none())
            && vm
                .catch::<exc::AttributeError, _>(names::follow(vm, &module, path))?
                .is_some_and(|found| found.is(object))
        {
            return Ok(name);
        }
    }
    Ok(name!(vm, "__main__").to_value())
}

impl Writer<'_> {
    pub(super) fn save_class(&mut self, class: &Value) -> PyResult<()> {
        let vm = self.vm;
        let singletons = [Value::NONE, Value::ELLIPSIS, Value::NOT_IMPLEMENTED];
        match singletons.into_iter().find(|singleton| vm.type_of(singleton).as_value().is(class)) {
            Some(singleton) => self.save_call(vm.class::<Class>().as_value(), &vm.tuple([singleton]), class),
            None => self.save_global(class, None),
        }
    }

    /// The name of the module in which `name` leads to `object`.
    fn home_of(&self, object: &Value, name: &Value, path: &[Ref<Str>]) -> PyResult {
        let vm = self.vm;
        if path.iter().any(|part| part.as_bytes() == b"<locals>") {
            return Err(self.refuse(format!("Can't pickle local object {}", vm.repr(object)?)));
        }
        let stated = vm.find_attr(object, name!(vm, "__module__"))?.filter(|module| !module.is_none());
        let home = stated.map_or_else(|| search_modules(vm, object, path), Ok)?;
        let because = |reason: &str| Ok(format!("Can't pickle {}: {reason}", vm.repr(object)?));
        let placed = |fault| because(&format!("it's not {fault} as {}.{}", vm.to_str(&home)?, vm.to_str(name)?));
        let module = match names::import(vm, &home) {
            Err(_) if vm.is_raising::<exc::ImportError>() || vm.is_raising::<exc::ValueError>() => {
                return Err(self.refuse_instead(|cause| because(&vm.to_str(cause)?.to_string())));
            }
            imported => imported?,
        };
        match names::follow(vm, &module, path) {
            Ok(found) if found.is(object) => Ok(home),
            Ok(_) => Err(self.refuse(placed("the same object")?)),
            Err(_) if vm.is_raising::<exc::AttributeError>() => Err(self.refuse_instead(|_| placed("found"))),
            Err(raised) => Err(raised),
        }
    }

    pub(super) fn save_global(&mut self, object: &Value, name: Option<Value>) -> PyResult<()> {
        let vm = self.vm;
        let name = name.map_or_else(|| vm.find_attr(object, name!(vm, "__qualname__")), |name| Ok(Some(name)))?;
        let name = name.map_or_else(|| vm.get_attr(object, name!(vm, "__name__")), Ok)?;
        let path = names::dotted_path(vm, &name)?;
        let module = self.home_of(object, &name, &path)?;
        let codes = &Registries::get(vm)?.extension_codes;
        if self.protocol >= 2
            && !codes.is_empty()
            && let Some(code) = codes.get(vm, &(&module, &name).into_value(vm))?
        {
            return self.save_extension(vm.to_i64(&code, "long")?);
        }
        if self.protocol >= 4 {
            self.save(&module)?;
            self.save(&name)?;
            self.out.op(STACK_GLOBAL);
        } else {
            self.save_through_getattr(&module, &path)?;
        }
        self.memoise(object)
    }

    fn save_extension(&mut self, code: i64) -> PyResult<()> {
        match code {
            1..0x100 => self.out.op_with(EXT1, [code as u8]),
            0x100..0x1_0000 => self.out.op_with(EXT2, (code as u16).to_le_bytes()),
            0x1_0000..0x8000_0000 => self.out.op_with(EXT4, (code as u32).to_le_bytes()),
            _ => return Err(self.vm.runtime_error(format!("extension code {code} is out of range"))),
        }
        Ok(())
    }

    /// Old protocols know only top-level names, so the rest of the path becomes calls of `getattr`.
    fn save_through_getattr(&mut self, module: &Value, path: &[Ref<Str>]) -> PyResult<()> {
        let vm = self.vm;
        for _ in &path[1..] {
            self.save(&vm.get_attr(vm.builtins().as_value(), name!(vm, "getattr"))?)?;
            if self.protocol < 2 {
                self.out.op(MARK);
            }
        }
        let (module, name) = if self.pickler.fix_imports.get() {
            Renaming::ToPython2.apply(vm, module, path[0].as_value())?
        } else {
            (module.clone(), path[0].to_value())
        };
        let (module, name) = (self.identifier(&module, "module")?, self.identifier(&name, "global")?);
        self.out.line(vm, GLOBAL, &[module.as_slice(), name.as_slice()].join(&b'\n'))?;
        for attribute in &path[1..] {
            self.save(attribute.as_value())?;
            self.out.op_with(if self.protocol < 2 { TUPLE } else { TUPLE2 }, [REDUCE]);
        }
        Ok(())
    }

    fn identifier(&self, name: &Value, kind: &str) -> PyResult<Ref<Bytes>> {
        let (vm, protocol) = (self.vm, self.protocol);
        let text = name.downcast::<Str>().ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
        keelback_builtins::text::codecs::encode(vm, text, if protocol >= 3 { "utf-8" } else { "ascii" }, None).map_err(
            |_| {
                self.refuse_instead(|_| {
                    Ok(format!("can't pickle {kind} identifier {} using pickle protocol {protocol}", vm.repr(name)?))
                })
            },
        )
    }
}
