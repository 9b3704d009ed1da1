//! Modules whose source the host supplies.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use keelback_core::{PyResult, Ref, Value, Vm, name};

use super::class::Hosted;
use crate::{Instance, Module, Object, Result, Trace, class, keyword, methods};

/// Finds and loads the modules that the host has supplied.
#[class("keelback.SourceImporter")]
#[derive(Default, Trace)]
struct Importer(BTreeMap<String, String>);

#[derive(Default)]
struct Installed(OnceCell<Ref<Hosted<Importer>>>);

pub fn add(vm: &Vm, name: &str, source: String) -> PyResult<()> {
    let installed = &vm.state::<Installed>().0;
    let importer = installed.get_or_init(|| vm.alloc(Hosted::new(vm, Some(Importer::default()))));
    importer.borrow_mut(vm)?.0.insert(name.into(), source);
    let finders = vm.import_attr("sys", "meta_path")?;
    if !vm.contains(&finders, importer.as_value())? {
        vm.call_method(&finders, name!(vm, "insert"), &[Value::small(0), importer.to_value()])?;
    }
    Ok(())
}

#[methods]
impl Importer {
    #[method]
    fn is_package(&self, name: &str) -> bool {
        let prefix = format!("{name}.");
        self.0.range(prefix.clone()..).next().is_some_and(|(child, _)| child.starts_with(&prefix))
    }

    #[method]
    fn get_source(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| self.is_package(name).then(String::new))
    }

    #[method]
    fn get_filename(&self, name: &str) -> String {
        format!("<host>/{}{}.py", name.replace('.', "/"), if self.is_package(name) { "/__init__" } else { "" })
    }

    #[method]
    fn get_code(this: Instance<Self>, name: &str) -> Result<Object> {
        let (source, file) = this.with(|this| (this.get_source(name), this.get_filename(name)))?;
        let compile = this.interpreter().import("builtins")?.get("compile")?;
        compile.call((source, file, "exec", keyword("dont_inherit", true)))
    }

    #[method]
    fn find_spec(
        this: Instance<Self>,
        name: &str,
        _path: Option<Object>,
        _target: Option<Object>,
    ) -> Result<Option<Object>> {
        let (is_package, file) = this.with(|this| (this.is_package(name), this.get_filename(name)))?;
        if !is_package && !this.with(|this| this.0.contains_key(name))? {
            return Ok(None);
        }
        let class = this.interpreter().import("_frozen_importlib")?.get("ModuleSpec")?;
        let spec: Object = class.call((name, &this, keyword("origin", file), keyword("is_package", is_package)))?;
        spec.set("has_location", true).map(|()| Some(spec))
    }

    #[method]
    fn create_module(&self, _spec: Object) {}

    /// The code that runs may supply more modules, so the importer is not borrowed meanwhile.
    #[method]
    fn exec_module(this: Instance<Self>, module: Module) -> Result<()> {
        let code = Self::get_code(this, &module.get("__spec__")?.get("name")?.extract::<String>()?)?;
        let importlib = module.interpreter().import("_frozen_importlib")?;
        let exec = module.interpreter().import("builtins")?.get("exec")?;
        importlib.call_method("_call_with_frames_removed", (exec, code, module.get("__dict__")?))
    }
}
