//! `_local`: an object whose attributes differ in each thread.

use std::cell::RefCell;
use std::collections::HashMap;

use keelback_core::heap::weak::WeakRef;
use keelback_core::prelude::*;

use super::ident;

/// An object whose attributes belong to the thread that set them.
#[class("_thread._local", subclassable, weakrefs, methods = [methods])]
#[derive(Trace)]
pub struct Local {
    /// Each thread's attributes, by its identifier.
    dicts: Ref<Dict>,
    /// What `__init__` is called with in each thread.
    positional: Ref<Tuple>,
    keywords: Ref<Dict>,
}

/// The locals in which each thread has attributes, to be cleared when it ends.
#[derive(Default)]
struct Visited(RefCell<HashMap<u64, Vec<Ref<WeakRef>>>>);

pub fn forget_threads(vm: &Vm, is_gone: impl Fn(u64) -> bool) {
    loop {
        let gone: Vec<_> = vm.state::<Visited>().0.borrow_mut().extract_if(|&thread, _| is_gone(thread)).collect();
        if gone.is_empty() {
            return;
        }
        for (thread, locals) in gone {
            for local in locals.iter().filter_map(|local| local.get()?.into_ref::<Local>().ok()) {
                drop(local.dicts.remove(vm, &thread.into_value(vm)));
            }
        }
        // A finaliser may give the dying thread new attributes.
        vm.run_deferred();
    }
}

fn add_dict(vm: &Vm, this: &Ref<Local>) -> PyResult<Ref<Dict>> {
    let (dict, link) = (vm.new_dict(), vm.weak_reference(this.as_value())?);
    this.dicts.set(vm, &ident().into_value(vm), dict.to_value())?;
    let mut visited = vm.state::<Visited>().0.borrow_mut();
    let locals = visited.entry(ident()).or_default();
    if locals.len() == locals.capacity() {
        locals.retain(|local| local.get().is_some());
        locals.reserve(locals.len());
    }
    locals.push(link);
    Ok(dict)
}

fn own_dict(vm: &Vm, this: &Ref<Local>) -> PyResult<Ref<Dict>> {
    let thread = ident().into_value(vm);
    if let Some(Ok(dict)) = this.dicts.get(vm, &thread)?.map(Value::into_ref) {
        return Ok(dict);
    }
    let dict = add_dict(vm, this)?;
    if let Some(init) = vm.lookup_special(this.as_value(), name!(vm, "__init__"))?
        && let Err(raised) = vm.call_with_dict(&init, this.positional.items(), Some(&this.keywords))
    {
        drop(this.dicts.remove(vm, &thread));
        return Err(raised);
    }
    Ok(dict)
}

#[methods(Local)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, arguments: Args) -> PyResult<Ref<Local>> {
        let init = |class: &Class| class.lookup(name!(vm, "__init__")).unwrap_or_default();
        if !arguments.is_empty() && init(class).is(&init(vm.class::<Object>())) {
            return Err(vm.type_error("Initialization arguments are not supported"));
        }
        let (positional, keywords) = (vm.tuple_cloned(arguments.positional()), arguments.keywords_dict(vm));
        let this = vm.alloc_as(class, Local { dicts: vm.new_dict(), positional, keywords })?;
        add_dict(vm, &this).map(|_| this)
    }

    #[slot(getattribute)]
    fn get(vm: &Vm, this: &Ref<Local>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        let dict = own_dict(vm, this)?;
        if name.as_bytes() == b"__dict__" {
            return Ok(Some(dict.into()));
        }
        let inherited = vm.type_of(this.as_value()).lookup(name);
        match dict.get_str(name) {
            Some(own) if !inherited.as_ref().is_some_and(|found| vm.overrides_instances(found)) => Ok(Some(own)),
            _ => inherited.map(|found| vm.get_through(&found, this.as_value())).transpose(),
        }
    }

    #[slot(setattr)]
    fn set(vm: &Vm, this: &Ref<Local>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        let (dict, this) = (own_dict(vm, this)?, this.as_value());
        if name.as_bytes() == b"__dict__" {
            return Err(
                vm.attribute_error(format!("'{}' object attribute '__dict__' is read-only", vm.type_name(this)))
            );
        }
        vm.set_through_descriptor(this, name, value).unwrap_or_else(|| match value {
            Some(value) => dict.set(vm, name.as_value(), value.clone()),
            None => dict.remove_str(name).map(drop).ok_or_else(|| vm.no_attribute(this, name)),
        })
    }
}
