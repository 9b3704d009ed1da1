//! `_imp`: what `importlib` needs of the interpreter.

use std::cell::{Cell, RefCell};
use std::hash::Hasher;
use std::sync::LazyLock;
use std::thread::{self, ThreadId};
use std::time::Duration;

use keelback_builtins::runtime::BUILTINS;
use keelback_builtins::text::buffer::BytesLike;
use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;
use siphasher::sip::SipHasher13;

use super::embedded::{Frozen, OnlyEssentials, frozen, frozen_code};
use super::{load_frozen, modules};
use crate::marshal::load_code;
use crate::sys::Started;

/// Begins a bytecode cache. It differs from build to build, so that none trusts another's.
pub static MAGIC: LazyLock<[u8; 4]> = LazyLock::new(|| {
    let [low, high, ..] = keelback_library::FINGERPRINT.to_le_bytes();
    [low, high, b'\r', b'\n']
});

#[derive(Default)]
struct State {
    lock_owner: Cell<Option<ThreadId>>,
    lock_depth: Cell<usize>,
    /// Native modules between their creation and their execution.
    unfilled: RefCell<Vec<(Ref<Module>, &'static ModuleDef)>>,
}

pub fn native_modules(vm: &Vm) -> impl Iterator<Item = &'static ModuleDef> + use<> {
    vm.hooks.modules.iter().flat_map(|list| list.iter().copied()).chain([&BUILTINS])
}

fn native_module(vm: &Vm, name: &[u8]) -> Option<&'static ModuleDef> {
    native_modules(vm).find(|def| def.name.as_bytes() == name).filter(|def| vm.withheld(def.name, None).is_none())
}

/// `sys` and `builtins`, of which an interpreter has one each.
fn unique_module<'a>(vm: &'a Vm, name: &[u8]) -> Option<&'a Ref<Module>> {
    match name {
        b"sys" => Some(vm.sys()),
        b"builtins" => Some(vm.builtins()),
        _ => None,
    }
}

/// Makes a native module without `importlib`.
pub fn load_native(vm: &Vm, name: &str) -> PyResult<()> {
    let def = native_module(vm, name.as_bytes()).ok_or_else(|| vm.system_error(format!("no native module {name}")))?;
    let name = vm.intern(name);
    let module = vm.new_module(&name);
    modules(vm).set_str(&name, module.to_value());
    vm.fill_module(&module, def)
}

pub fn forget_lock(vm: &Vm) {
    vm.state::<State>().lock_owner.set(None);
    vm.state::<State>().lock_depth.set(0);
}

fn rename_file(code: &Code, old: &Str, new: &Ref<Str>) {
    let mut pending = vec![code];
    while let Some(code) = pending.pop() {
        if *code.filename.get() == *old {
            code.filename.set(new.clone());
            pending.extend(code.constants.items().iter().filter_map(|constant| Some(&**constant.downcast::<Code>()?)));
        }
    }
}

fn hash(key: u64, data: &[u8]) -> [u8; 8] {
    let mut hasher = SipHasher13::new_with_keys(key, 0);
    hasher.write(data);
    hasher.finish().to_le_bytes()
}

/// A cache's header, which tools rewrite, is left out of its checksum.
const CACHE_HEADER_SIZE: usize = 16;
/// Follows the marshalled code in a cache, and is followed by that code's checksum.
const SEAL: &[u8] = b"checksum";

/// The primitives beneath importlib.
#[module("_imp")]
pub mod imp {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let checking = vm.state::<Started>().settings().check_hash_based_pycs.as_deref();
        dict.define(vm, "check_hash_based_pycs", checking.unwrap_or("default"));
        dict.define(vm, "pyc_magic_number_token", u32::from_le_bytes(*MAGIC));
        Ok(())
    }

    /// Take the import lock, which a thread may do many times over.
    #[function]
    fn acquire_lock(vm: &Vm) -> PyResult<()> {
        let (state, me) = (vm.state::<State>(), thread::current().id());
        while state.lock_owner.get().is_some_and(|owner| owner != me) {
            vm.check_limits()?;
            vm.blocking(|| thread::sleep(Duration::from_micros(100)));
        }
        state.lock_owner.set(Some(me));
        state.lock_depth.update(|depth| depth + 1);
        Ok(())
    }

    /// Undo one `acquire_lock`.
    #[function]
    fn release_lock(vm: &Vm) -> PyResult<()> {
        let state = vm.state::<State>();
        if state.lock_owner.get() != Some(thread::current().id()) {
            return Err(vm.runtime_error("not holding the import lock"));
        }
        state.lock_depth.update(|depth| depth - 1);
        if state.lock_depth.get() == 0 {
            state.lock_owner.set(None);
        }
        Ok(())
    }

    /// Whether any thread holds the import lock.
    #[function]
    fn lock_held(vm: &Vm) -> bool {
        vm.state::<State>().lock_owner.get().is_some()
    }

    /// 1 for a native module, -1 for one that cannot be made again, and otherwise 0.
    #[function]
    fn is_builtin(vm: &Vm, name: &Str) -> i32 {
        if unique_module(vm, name.as_bytes()).is_some() {
            -1
        } else {
            native_module(vm, name.as_bytes()).is_some().into()
        }
    }

    /// Make the native module that a spec names, still empty.
    #[function]
    fn create_builtin(vm: &Vm, spec: &Value) -> PyResult<Option<Ref<Module>>> {
        let name = vm.get_attr(spec, name!(vm, "name"))?.into_ref::<Str>();
        let name = name.map_err(|other| vm.type_error(format!("name must be string, not {}", vm.type_name(&other))))?;
        Ok(unique_module(vm, name.as_bytes()).cloned().or_else(|| {
            let (def, module) = (native_module(vm, name.as_bytes())?, vm.new_module(&name));
            vm.state::<State>().unfilled.borrow_mut().push((module.clone(), def));
            Some(module)
        }))
    }

    /// Fill a module that `create_builtin` made.
    #[function]
    #[function(name = "exec_dynamic")]
    fn exec_builtin(vm: &Vm, module: &Value) -> PyResult<i32> {
        let unfilled = &vm.state::<State>().unfilled;
        let found = unfilled.borrow_mut().extract_if(.., |(made, _)| made.as_value().is(module)).next();
        found.map_or(Ok(()), |(module, def)| vm.fill_module(&module, def)).map(|()| 0)
    }

    /// Refuse to load a C extension.
    #[function]
    fn create_dynamic(vm: &Vm, spec: &Value, _file: Option<&Value>) -> PyResult {
        let origin = vm.to_str(&vm.get_attr(spec, name!(vm, "origin"))?)?;
        let message = format!("{origin} is a C extension, which Keelback cannot load");
        Err(vm.raise_with::<exc::ImportError>(&[message.into_value(vm)]))
    }

    /// The endings of extension modules' files. Keelback loads none.
    #[function]
    fn extension_suffixes() -> Vec<Value> {
        Vec::new()
    }

    /// Whether there is a frozen module of this name.
    #[function]
    fn is_frozen(vm: &Vm, name: &Str) -> bool {
        Frozen::find(vm, name).is_some()
    }

    /// Whether a frozen module is a package.
    #[function]
    fn is_frozen_package(vm: &Vm, name: &Ref<Str>) -> PyResult<bool> {
        Ok(frozen(vm, name)?.is_package)
    }

    /// A frozen module's data, whether it is a package, and its source's name; or None.
    #[function("name, /, *, withdata=False")]
    fn find_frozen(vm: &Vm, name: &Str, withdata: bool) -> Option<(Option<&'static [u8]>, bool, &'static str)> {
        Frozen::find(vm, name).map(|found| (withdata.then(|| found.bytecode()), found.is_package, found.origin))
    }

    /// The code of a frozen module.
    #[function("name, data=None, /")]
    fn get_frozen_object(vm: &Vm, name: &Ref<Str>, data: Option<BytesLike>) -> PyResult<Ref<Code>> {
        let Some(data) = data else { return frozen_code(vm, frozen(vm, name)?.name) };
        vm.ensure_room(data.len() + 3 * name.as_bytes().len())?;
        load_code(vm, &data.to_vec(), None).map_err(|_| {
            vm.take_exception();
            vm.raise_with::<exc::ImportError>(&[format!("Frozen object named '{name}' is invalid").into_value(vm)])
        })
    }

    /// Run a frozen module, if there is one of this name.
    #[function]
    fn init_frozen(vm: &Vm, name: &Str) -> PyResult<Option<Ref<Module>>> {
        Frozen::find(vm, name).map(|found| load_frozen(vm, found.name)).transpose()
    }

    /// The names of the frozen modules.
    #[function]
    fn _frozen_module_names(vm: &Vm) -> Vec<Value> {
        Frozen::names(vm).map(|name| name.into_value(vm)).collect()
    }

    /// With a negative number, import all but the essential frozen modules through `sys.path`.
    #[function]
    fn _override_frozen_modules_for_tests(vm: &Vm, choice: i32) {
        vm.state::<OnlyEssentials>().0.set((choice != 0).then_some(choice < 0));
    }

    /// Give cached code the path that its source has now.
    #[function]
    fn _fix_co_filename(code: &Code, path: &Ref<Str>) {
        if *code.filename.get() != **path {
            rename_file(code, &code.filename.get(), path);
        }
    }

    /// The hash by which a cache is checked against its source.
    #[function("key, source")]
    fn source_hash(key: i64, source: BytesLike) -> Vec<u8> {
        source.with(|source| hash(key as u64, source)).to_vec()
    }

    /// A cache's contents, with a checksum after them. The checksum holds only for this build.
    #[function]
    fn _seal_cache(vm: &Vm, cache: BytesLike) -> PyResult<Vec<u8>> {
        vm.ensure_room(2 * cache.with(<[u8]>::len))?;
        cache.with(|cache| {
            let code = cache.get(CACHE_HEADER_SIZE..).unwrap_or_default();
            Ok([cache, SEAL, &hash(keelback_library::FINGERPRINT, code)].concat())
        })
    }

    /// Whether what follows a cache's header has a checksum that does not match it.
    #[function]
    fn _is_cache_damaged(body: BytesLike) -> bool {
        body.with(|body| {
            let sealed =
                body.split_last_chunk().and_then(|(rest, checksum)| Some((rest.strip_suffix(SEAL)?, checksum)));
            sealed.is_some_and(|(code, checksum)| hash(keelback_library::FINGERPRINT, code) != *checksum)
        })
    }
}
