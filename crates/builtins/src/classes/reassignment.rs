//! Assigning `__class__` and `__bases__`, which may not change what instances are made of.

use keelback_core::class::classes;
use keelback_core::prelude::*;

use super::creation::layout::{adds_fields, best_base, storage};
use super::creation::order;

/// The furthest class up the chain of best bases whose instances are made just as this one's are.
fn founder(class: &Ref<Class>) -> Ref<Class> {
    let is_same = |class: &Class, base: &Class| {
        !adds_fields(class, base) && storage(class) == storage(base) && class.is_collected() == base.is_collected()
    };
    let mut founder = class.clone();
    while let Some(base) = founder.base().filter(|base| is_same(&founder, base)) {
        founder = base;
    }
    founder
}

/// Whether two Python classes add the same things to the same base.
fn are_twins(a: &Class, b: &Class) -> bool {
    let slots = |class: &Class| class.slot_names().map(|names| names.items().iter().map(Value::id).collect::<Vec<_>>());
    a.is_heap()
        && b.is_heap()
        && a.base().zip(b.base()).is_some_and(|(a, b)| a.is(&b))
        && storage(a) == storage(b)
        && slots(a).unwrap_or_default() == slots(b).unwrap_or_default()
}

fn check_compatible(vm: &Vm, old: &Ref<Class>, new: &Ref<Class>, attribute: &str) -> PyResult<()> {
    if old.is_collected() != new.is_collected() {
        return Err(differs(vm, old, new, attribute, "deallocator"));
    }
    let (a, b) = (founder(old), founder(new));
    if a.is(&b) || are_twins(&a, &b) { Ok(()) } else { Err(differs(vm, old, new, attribute, "object layout")) }
}

fn differs(vm: &Vm, old: &Class, new: &Class, attribute: &str, part: &str) -> Raised {
    vm.type_error(format!("{attribute} assignment: '{}' {part} differs from '{}'", new.name(), old.name()))
}

pub fn assign_class(vm: &Vm, object: &Value, new: &Ref<Class>) -> PyResult<()> {
    let old = vm.type_of(object);
    let are_modules = [&old, new].iter().all(|class| class.is_subclass(vm.class::<Module>()));
    if !(are_modules || old.is_heap() && new.is_heap()) {
        return Err(vm.type_error("__class__ assignment only supported for mutable types or ModuleType subclasses"));
    }
    check_compatible(vm, &old, new, "__class__")?;
    if vm.set_class(object, new) { Ok(()) } else { Err(differs(vm, &old, new, "__class__", "object layout")) }
}

pub fn assign_bases(vm: &Vm, class: &Ref<Class>, bases: &Value) -> PyResult<()> {
    let bases = checked_bases(vm, class, bases)?;
    let base = best_base(vm, bases)?;
    let (old_base, old_bases) = (class.base().unwrap_or_else(|| base.clone()), class.bases());
    check_compatible(vm, &old_base, &base, "__bases__")?;
    class.set_bases(base, bases.clone());
    let mut changes = Vec::new();
    let result = reorder(vm, class, &mut changes);
    if result.is_err() {
        changes.into_iter().rev().for_each(Change::undo);
        // A metaclass's `mro` may have assigned bases meanwhile, and even made the old ones into descendants.
        if class.bases().is(bases) && !would_cycle(class, &old_bases) {
            class.set_bases(old_base, old_bases);
        }
    }
    class.with_descendants().iter().for_each(|class| class.refill_slots());
    result
}

fn checked_bases<'a>(vm: &Vm, class: &Ref<Class>, bases: &'a Value) -> PyResult<&'a Ref<Tuple>> {
    let name = class.name();
    Err(vm.type_error(match bases.downcast::<Tuple>() {
        None => format!("can only assign tuple to {name}.__bases__, not {}", vm.type_name(bases)),
        Some(bases) if bases.is_empty() => format!("can only assign non-empty tuple to {name}.__bases__, not ()"),
        Some(bases) if let Some(odd) = bases.items().iter().find(|base| !base.is_a::<Class>()) => {
            format!("{name}.__bases__ must be tuple of classes, not '{}'", vm.type_name(odd))
        }
        Some(bases) if would_cycle(class, bases) => "a __bases__ item causes an inheritance cycle".into(),
        Some(bases) => return Ok(bases),
    }))
}

fn would_cycle(class: &Class, bases: &Tuple) -> bool {
    class.with_descendants().iter().any(|descendant| classes(bases).any(|base| base.is(descendant)))
}

/// One class's change of order.
struct Change {
    class: Ref<Class>,
    old: Option<Ref<Tuple>>,
    new: Option<Ref<Tuple>>,
}

impl Change {
    fn undo(self) {
        if self.class.mro().zip(self.new).is_some_and(|(present, new)| present.is(&new)) {
            self.class.set_mro(self.old);
        }
    }
}

fn reorder(vm: &Vm, class: &Ref<Class>, changes: &mut Vec<Change>) -> PyResult<()> {
    vm.check_stack(" while calling a Python object")?;
    let old = class.mro();
    if !order::compute(vm, class)? {
        return Ok(());
    }
    changes.push(Change { class: class.clone(), old, new: class.mro() });
    class.subclasses().iter().try_for_each(|subclass| reorder(vm, subclass, changes))
}
