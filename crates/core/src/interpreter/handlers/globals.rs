//! Global and built-in names.
//!
//! A site remembers where the value is stored, and the versions of the keys of the dicts that it searched. At the top
//! level of a module the namespace is the globals, so `LOAD_NAME` and `STORE_NAME` use the same caches.

use std::ptr::NonNull;

use super::EMPTY_CACHE;
use super::prelude::*;
use crate::{Dict, Raised, exc};

const NAME: usize = 0;
const GLOBALS_VERSION: usize = 1;
const BUILTINS_VERSION: usize = 2;
const PLACE: usize = 3;
const WORDS: usize = 4;

/// `aux` for the instructions that look in the frame's namespace first.
pub const IN_NAMESPACE: u8 = 1;

pub fn words(name: Word) -> [u64; WORDS] {
    [name.0, EMPTY_CACHE, EMPTY_CACHE, 0]
}

#[inline(always)]
fn sees_same_globals<const NAMESPACE: bool>(ip: Ip, fp: Fp) -> bool {
    let globals = &fp.function().globals;
    globals.has_keys_version(ip.read(GLOBALS_VERSION))
        && (!NAMESPACE || fp.get(Reg::NAMESPACE) == globals.as_value().word())
}

#[inline(always)]
fn place<'a>(ip: Ip) -> &'a std::cell::Cell<Word> {
    // SAFETY: the versions match, so the place is still that of a dict's value.
    unsafe { ip.read::<NonNull<std::cell::Cell<Word>>>(PLACE).as_ref() }
}

fn op_load_global<const NAMESPACE: bool, const BUILTIN: bool, const M: u8>(
    vm: &Vm,
    ip: Ip,
    fp: Fp,
    _: Extra,
    _: Extra,
) -> Out {
    let sees_same_builtins = || {
        fp.function().builtins.word().exact(vm).is_some_and(|d: &Dict| d.has_keys_version(ip.read(BUILTINS_VERSION)))
    };
    if sees_same_globals::<NAMESPACE>(ip, fp) && (!BUILTIN || sees_same_builtins()) {
        return produce::<M>(vm, ip, fp, place(ip).get().retained(), Word::NONE, ip.after(WORDS));
    }
    slowly(op_load_name, vm, ip, fp)
}

/// Stores temporary `a`.
fn op_store_global<const NAMESPACE: bool>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if sees_same_globals::<NAMESPACE>(ip, fp) {
        return release_then(vm, ip, fp, place(ip).replace(fp.get(ip.a())), Word::NONE, ip.after(WORDS));
    }
    slowly(op_store_name, vm, ip, fp)
}

shims! {
    pub op_load_name = load_name;
    pub op_store_name = store_name;
}

#[cold]
pub fn name_error(vm: &Vm, message: String, name: &Ref<Str>) -> Raised {
    let error = vm.bare_exception(vm.class::<exc::NameError>(), vm.tuple([vm.str_from(message).into()]));
    error.as_value().set_slot(0, Some(name.to_value()));
    vm.raise_exception(error)
}

#[cold]
pub fn undefined(vm: &Vm, name: &Ref<Str>) -> Raised {
    name_error(vm, format!("name '{name}' is not defined"), name)
}

/// `mapping[name]`, with `None` in place of a `KeyError`.
#[inline]
pub fn find(vm: &Vm, mapping: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
    mapping
        .downcast_exact::<Dict>()
        .map_or_else(|| vm.find_item(mapping, name.as_value()), |dict| Ok(dict.get_str(name)))
}

pub fn search(vm: &Vm, globals: &Value, builtins: &Value, name: &Ref<Str>) -> PyResult {
    match find(vm, globals, name)? {
        Some(value) => Ok(value),
        None => find(vm, builtins, name)?.ok_or_else(|| undefined(vm, name)),
    }
}

pub fn global_or_builtin(vm: &Vm, fp: Fp, name: &Ref<Str>) -> PyResult {
    search(vm, fp.function().globals.as_value(), &fp.function().builtins, name)
}

/// The globals, if they are all that the instruction concerns and a cache can stand for them.
fn cacheable_globals<'a>(ip: Ip, fp: Fp) -> Option<&'a Dict> {
    let globals = fp.function().globals.as_value();
    let is_top_level = ip.aux() != IN_NAMESPACE || fp.get(Reg::NAMESPACE) == globals.word();
    globals.downcast_exact::<Dict>().filter(|dict| is_top_level && dict.watcher().is_none()).map(|dict| &**dict)
}

fn cache_load(vm: &Vm, ip: Ip, fp: Fp) -> Option<Value> {
    fn of<const NAMESPACE: bool, const BUILTIN: bool>(mode: u8) -> Handler {
        pick!(mode, M in [0, TO_LOCAL] => op_load_global::<NAMESPACE, BUILTIN, M>)
    }
    let (globals, name) = (cacheable_globals(ip, fp)?, ip.name(NAME));
    let global = globals.locate_str(name);
    let found = global.or_else(|| {
        let builtins = fp.function().builtins.downcast_exact::<Dict>()?;
        builtins.locate_str(name).inspect(|_| ip.write(BUILTINS_VERSION, builtins.keys_version(vm)))
    })?;
    ip.write(GLOBALS_VERSION, globals.keys_version(vm));
    ip.write(PLACE, found);
    let handlers = [[of::<false, false>, of::<false, true>], [of::<true, false>, of::<true, true>]];
    ip.rewrite(handlers[usize::from(ip.aux())][usize::from(global.is_none())](ip.mode()));
    Some(place(ip).get().retained().owned())
}

#[inline(never)]
fn load_name(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let name = ip.name(NAME);
    let search = || {
        if ip.aux() == IN_NAMESPACE
            && let Some(value) =
                find(vm, &fp.get(Reg::NAMESPACE).value(), name)?.or_else(|| fp.function().globals.get_str(name))
        {
            return Ok(value);
        }
        global_or_builtin(vm, fp, name)
    };
    finish(vm, ip, fp, WORDS, cache_load(vm, ip, fp).map_or_else(search, Ok))
}

#[inline(never)]
fn store_name(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (name, value) = (ip.name(NAME), fp.get(ip.a()).value());
    let globals = &fp.function().globals;
    let namespace = if ip.aux() == IN_NAMESPACE { fp.get(Reg::NAMESPACE) } else { globals.as_value().word() }.value();
    let plain = if ip.aux() == IN_NAMESPACE { namespace.downcast_exact::<Dict>() } else { Some(globals) };
    let Some(dict) = plain else {
        return finish(vm, ip, fp, WORDS, vm.set_item(&namespace, name.as_value(), &value).map(|()| Value::NONE));
    };
    let len = dict.len();
    dict.set_str(name, value.clone());
    // Most stores that add a name never run again.
    if dict.len() == len
        && let Some(found) = cacheable_globals(ip, fp).and_then(|globals| globals.locate_str(name))
    {
        ip.write(GLOBALS_VERSION, globals.keys_version(vm));
        ip.write(PLACE, found);
        ip.rewrite(if ip.aux() == IN_NAMESPACE { op_store_global::<true> } else { op_store_global::<false> });
    }
    finish(vm, ip, fp, WORDS, Ok(Value::NONE))
}
