//! `type.__new__`: from a name, bases and a namespace to a finished class, in CPython's order of steps.

mod announcement;
pub mod layout;
pub mod metaclass;
mod namespace;
pub mod order;

use keelback_core::class::{Activity, ClassParts, Event, Flags, classes};
use keelback_core::prelude::*;

use self::layout::Additions;
pub use self::namespace::check_name;

/// `arguments` are those of `type.__new__`, after the metaclass.
pub fn new_class(vm: &Vm, proposed: &Ref<Class>, arguments: Args) -> PyResult {
    vm.during(Activity::Construction { args: arguments }, || construct(vm, proposed, arguments))
}

fn construct(vm: &Vm, proposed: &Ref<Class>, arguments: Args) -> PyResult {
    let (name, bases, namespace) = unpack(vm, arguments)?;
    refuse_unresolved_bases(vm, bases)?;
    let metaclass = metaclass::most_derived(vm, proposed, bases)?;
    if !metaclass.is(proposed) && !metaclass.shares_slot(vm.class::<Class>(), Slot::New) {
        let new = vm.get_attr(metaclass.as_value(), vm.slot_name(Slot::New))?;
        return vm.call_with_receiver(&new, metaclass.as_value(), arguments);
    }
    let bases = if bases.is_empty() { vm.tuple([vm.class::<Object>().to_value()]) } else { bases.clone() };
    let base = layout::best_base(vm, &bases)?;
    let dict = namespace::copy(vm, namespace)?;
    let additions = Additions::plan(vm, name, &base, &bases, &dict)?;
    check_name(vm, name)?;
    let qualname = namespace::adapt(vm, &dict)?.unwrap_or_else(|| name.clone());
    let Additions { slot_names, flags } = additions;
    let class = vm.allocate_class(
        &metaclass,
        ClassParts { name: name.clone(), qualname, base, bases, dict, slot_names, flags },
    )?;
    vm.tell(Event::Allocated(&class));
    namespace::fill_cells(vm, &class)?;
    order::compute(vm, &class)?;
    vm.tell(Event::Ordered(&class));
    layout::add_descriptors(vm, &class, flags);
    namespace::add_defaults(vm, &class);
    class.fill_slots();
    inherit_pattern_kind(&class);
    layout::reserve_attributes(vm, &class);
    vm.tell(Event::Ready(&class));
    announcement::set_names(vm, &class)?;
    announcement::init_subclass(vm, &class, arguments.skip(3))?;
    Ok(class.into())
}

fn unpack<'a>(vm: &Vm, arguments: Args<'a>) -> PyResult<(&'a Ref<Str>, &'a Ref<Tuple>, &'a Ref<Dict>)> {
    let [name, bases, namespace] = arguments.positional() else {
        let given = arguments.positional().len();
        return Err(vm.type_error(format!("type.__new__() takes exactly 3 arguments ({given} given)")));
    };
    let mismatch = |position: u8, expected: &str, value: &Value| {
        let kind = if value.is_none() { "None".into() } else { vm.type_name(value) };
        vm.type_error(format!("type.__new__() argument {position} must be {expected}, not {kind}"))
    };
    Ok((
        name.downcast().ok_or_else(|| mismatch(1, "str", name))?,
        bases.downcast().ok_or_else(|| mismatch(2, "tuple", bases))?,
        namespace.downcast().ok_or_else(|| mismatch(3, "dict", namespace))?,
    ))
}

/// Only a `class` statement asks a base for its `__mro_entries__`.
fn refuse_unresolved_bases(vm: &Vm, bases: &Tuple) -> PyResult<()> {
    for base in bases.items().iter().filter(|base| !base.is_a::<Class>()) {
        if vm.find_attr(base, name!(vm, "__mro_entries__"))?.is_some() {
            return Err(vm.type_error("type() doesn't support MRO entry resolution; use types.new_class()"));
        }
    }
    Ok(())
}

/// Instances match sequence or mapping patterns as those of the nearest ancestor that does either.
fn inherit_pattern_kind(class: &Class) {
    let either = Flags::SEQUENCE | Flags::MAPPING;
    if let Some(mro) = class.mro().filter(|_| class.bases().len() > 1)
        && let Some(kind) = classes(&mro).skip(1).map(|each| each.flags() & either).find(|kind| !kind.is_empty())
    {
        class.set_flags(either, false);
        class.set_flags(kind, true);
    }
}
