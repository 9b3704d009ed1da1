//! The embedded library: its files by path, and the frozen modules, which are imported ahead of `sys.path`.

use std::cell::Cell;

use keelback_builtins::runtime::{import_error, os_error};
use keelback_core::prelude::*;
use keelback_library::File;

use crate::marshal::load_code;
use crate::sys::Started;

pub struct Frozen {
    pub name: &'static str,
    /// The name of the module whose source it is.
    pub origin: &'static str,
    pub is_package: bool,
}

/// The modules that importing itself needs, and the prompt.
const ESSENTIAL: &str = "_frozen_importlib _frozen_importlib_external zipimport _startup _prompt";
/// CPython's other frozen modules, and those that it has always imported by the time a program could hide them.
const OTHERS: &str = "abc codecs encodings io _collections_abc _sitebuiltins genericpath linecache ntpath posixpath os \
                      site stat importlib.util importlib.machinery runpy __hello__ __phello__ __phello__.ham \
                      __phello__.ham.eggs __phello__.spam";

/// Overrides `Settings::thaws_modules`.
#[derive(Default)]
pub struct OnlyEssentials(pub Cell<Option<bool>>);

impl Frozen {
    pub fn names(vm: &Vm) -> impl Iterator<Item = &'static str> + use<> {
        let only_essentials = vm.state::<OnlyEssentials>().0.get();
        let others =
            if only_essentials.unwrap_or(vm.state::<Started>().settings().thaws_modules) { "" } else { OTHERS };
        ESSENTIAL.split_ascii_whitespace().chain(others.split_ascii_whitespace())
    }

    pub fn find(vm: &Vm, name: &Str) -> Option<Self> {
        let name = Self::names(vm).find(|known| known.as_bytes() == name.as_bytes())?;
        let origin = match name {
            "_frozen_importlib" => "importlib._bootstrap",
            "_frozen_importlib_external" => "importlib._bootstrap_external",
            _ => name,
        };
        Some(Self { name, origin, is_package: matches!(name, "encodings" | "__phello__" | "__phello__.ham") })
    }

    pub fn bytecode(&self) -> &'static [u8] {
        let path = self.origin.replace('.', "/") + if self.is_package { "/__init__.py" } else { ".py" };
        keelback_library::file(&path).and_then(File::bytecode).unwrap_or_default()
    }
}

pub fn frozen(vm: &Vm, name: &Ref<Str>) -> PyResult<Frozen> {
    vm.ensure_copies(3, name.as_value())?;
    Frozen::find(vm, name).ok_or_else(|| {
        let message = format!("No such frozen object named '{name}'").into_value(vm);
        import_error(vm, message, Some(name.as_value()), None, None)
    })
}

pub fn frozen_code(vm: &Vm, name: &str) -> PyResult<Ref<Code>> {
    let module = frozen(vm, &vm.str(name))?;
    load_code(vm, module.bytecode(), Some(vm.str_from(format!("<frozen {}>", module.origin))))
}

/// The part of a path that lies inside the library.
fn inside<'a>(vm: &Vm, path: &'a Str) -> Option<&'a str> {
    match path.as_bytes().strip_prefix(vm.state::<Started>().library_folder.get()?.as_bytes())? {
        [] => Some(""),
        [b'/', rest @ ..] => str::from_utf8(rest).ok().map(|rest| rest.trim_end_matches('/')),
        _ => None,
    }
}

pub fn embedded_file(vm: &Vm, path: &Str) -> Option<&'static File> {
    keelback_library::file(inside(vm, path)?)
}

/// About how many bytes of the library's bytecode are mapped.
#[derive(Default)]
struct Mapped(Cell<usize>);

fn note_reading(vm: &Vm, bytecode: &[u8]) {
    // The system maps this much around each fault.
    const WINDOW: usize = 64 << 10;
    let Mapped(mapped) = vm.state();
    mapped.update(|bytes| bytes + bytecode.len() + WINDOW);
    if let Some(unmap) = vm.state::<Started>().settings().unmap_bytecode.filter(|_| mapped.get() > 4 * WINDOW) {
        mapped.set(0);
        unmap();
    }
}

fn not_found(vm: &Vm, path: &Ref<Str>) -> Raised {
    const ENOENT: i32 = 2;
    os_error(vm, ENOENT, Some(path.as_value()), None)
}

/// The files of the library that is embedded in the interpreter. Their paths begin with `sys._stdlib_dir`.
#[module("_library")]
pub mod library {
    /// Whether there is an embedded file at `path`.
    #[function]
    fn is_file(vm: &Vm, path: &Str) -> bool {
        embedded_file(vm, path).is_some()
    }

    /// Whether there is an embedded folder at `path`.
    #[function]
    fn is_folder(vm: &Vm, path: &Str) -> bool {
        inside(vm, path).is_some_and(|folder| keelback_library::list(folder).next().is_some())
    }

    /// The names in an embedded folder; none if there is no such folder.
    #[function]
    fn list(vm: &Vm, path: &Str) -> Vec<Value> {
        inside(vm, path).into_iter().flat_map(keelback_library::list).map(|name| name.into_value(vm)).collect()
    }

    /// The contents of an embedded file.
    #[function]
    fn read(vm: &Vm, path: &Ref<Str>) -> PyResult<Vec<u8>> {
        embedded_file(vm, path).map(File::contents).ok_or_else(|| not_found(vm, path))
    }

    /// The compiled code of an embedded Python file.
    #[function]
    fn code(vm: &Vm, path: &Ref<Str>) -> PyResult<Ref<Code>> {
        let bytecode = embedded_file(vm, path).and_then(File::bytecode).ok_or_else(|| not_found(vm, path))?;
        load_code(vm, bytecode, Some(path.clone())).inspect(|_| note_reading(vm, bytecode))
    }
}
