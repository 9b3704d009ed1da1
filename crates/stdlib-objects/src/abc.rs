//! `_abc`: abstract methods, virtual subclasses, and the remembered answers of `issubclass`.

use std::cell::{Cell, RefCell};
use std::slice::from_ref;

use foldhash::HashMap;
use keelback_builtins::classes::is_abstract;
use keelback_core::class::{Flags, classes};
use keelback_core::heap::weak::WeakRef;
use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

const PATTERN_KINDS: Flags = Flags::SEQUENCE.union(Flags::MAPPING);

/// How many registrations there have been. Each can turn any "no" into a "yes".
#[derive(Default)]
struct Registrations(Cell<u64>);

fn cache_token(vm: &Vm) -> u64 {
    vm.state::<Registrations>().0.get()
}

/// A set of classes that does not keep them alive. An address may be reused, so only a live entry counts.
#[derive(Default)]
struct WeakSet(RefCell<HashMap<usize, Ref<WeakRef>>>);

impl WeakSet {
    fn contains(&self, class: &Value) -> bool {
        self.0.borrow().get(&class.id()).is_some_and(|link| link.get().is_some())
    }

    fn add(&self, vm: &Vm, class: &Value) -> PyResult<()> {
        let (link, mut links) = (vm.weak_reference(class)?, self.0.borrow_mut());
        if links.len() == links.capacity() {
            links.retain(|_, link| link.get().is_some());
            let live = links.len();
            links.reserve(live);
        }
        links.insert(class.id(), link);
        Ok(())
    }

    fn clear(&self) {
        self.0.take();
    }

    fn links(&self) -> Vec<Ref<WeakRef>> {
        self.0.borrow().values().cloned().collect()
    }
}

/// What an abstract class knows about its subclasses.
#[class("_abc._abc_data")]
#[derive(Default, Trace)]
struct Knowledge {
    /// In order of registration.
    #[trace(skip)]
    registered: RefCell<Vec<Ref<WeakRef>>>,
    #[trace(skip)]
    subclasses: WeakSet,
    #[trace(skip)]
    strangers: WeakSet,
    /// The cache token for which `strangers` holds.
    token: Cell<u64>,
}

impl Knowledge {
    fn of(vm: &Vm, class: &Value) -> PyResult<Ref<Self>> {
        let name = name!(vm, "_abc_impl");
        let found = class.downcast::<Class>().and_then(|class| class.lookup(name));
        let found = found.map_or_else(|| vm.get_attr(class, name), Ok)?;
        found.into_ref().map_err(|_| vm.type_error("_abc_impl is set to a wrong type"))
    }

    fn recall(&self, vm: &Vm, candidate: &Value) -> Option<bool> {
        if self.subclasses.contains(candidate) {
            return Some(true);
        }
        let token = cache_token(vm);
        if self.token.replace(token) != token {
            self.strangers.clear();
        }
        self.strangers.contains(candidate).then_some(false)
    }

    fn registered(&self) -> Vec<Value> {
        self.registered.borrow().iter().filter_map(|link| link.get()).collect()
    }
}

/// The names that are abstract in a class's own body, and the inherited ones that it has not overridden.
fn abstract_names(vm: &Vm, class: &Ref<Class>) -> PyResult<Vec<Value>> {
    let mut names = Vec::new();
    for (name, value) in class.dict().iter().collect::<Vec<_>>() {
        if is_abstract(vm, &value)? {
            names.push(name);
        }
    }
    for base in classes(&class.bases()).filter(|base| base.is_heap()) {
        let Some(inherited) = vm.find_attr(base.as_value(), name!(vm, "__abstractmethods__"))? else { continue };
        vm.for_each(&inherited, |name| {
            if let Some(value) = vm.find_attr(class.as_value(), vm.attribute_name(&name)?)?
                && is_abstract(vm, &value)?
            {
                names.push(name);
            }
            Ok(())
        })?;
    }
    Ok(names)
}

/// `collections.abc` marks `Sequence` and `Mapping` for `match` with CPython's flag bits.
fn adopt_pattern_kind(vm: &Vm, class: &Class) -> PyResult<()> {
    let bits = class.is_heap().then(|| class.dict().remove_str(name!(vm, "__abc_tpflags__"))).flatten();
    match bits.and_then(|bits| bits.as_small_int()).map(|bits| bits >> 5 & 3) {
        Some(1) => class.set_flags(Flags::SEQUENCE, true),
        Some(2) => class.set_flags(Flags::MAPPING, true),
        Some(3) => {
            return Err(vm.type_error("__abc_tpflags__ cannot be both Py_TPFLAGS_SEQUENCE and Py_TPFLAGS_MAPPING"));
        }
        _ => {}
    }
    Ok(())
}

fn spread_pattern_kind(class: &Ref<Class>, kind: Flags) {
    let mut waiting = vec![class.clone()];
    while let Some(class) = waiting.pop() {
        if class.is_heap() && class.flags() & PATTERN_KINDS != kind {
            class.set_flags(PATTERN_KINDS, false);
            class.set_flags(kind, true);
            waiting.extend(class.subclasses());
        }
    }
}

/// Asks the class's hook, the candidate's MRO, the registered classes and the real subclasses, in that order.
fn investigate(vm: &Vm, class: &Value, knowledge: &Knowledge, candidate: &Ref<Class>) -> PyResult<bool> {
    let verdict = vm.call_method(class, name!(vm, "__subclasshook__"), from_ref(candidate.as_value()))?;
    if !verdict.is_not_implemented() {
        let complaint = "__subclasshook__ must return either False, True, or NotImplemented";
        return verdict.as_bool().ok_or_else(|| vm.raise::<exc::AssertionError>(complaint));
    }
    let derives_from_any = |parents: Vec<Value>| {
        parents.iter().try_fold(false, |found, parent| Ok(found || vm.is_subclass(candidate.as_value(), parent)?))
    };
    let registered = knowledge.registered();
    if class.downcast::<Class>().is_some_and(|class| candidate.is_subclass(class))
        || registered.iter().any(|each| each.is(candidate.as_value()))
        || derives_from_any(registered)?
    {
        return Ok(true);
    }
    let subclasses = vm.call_method(class, name!(vm, "__subclasses__"), &[])?.into_ref::<List>();
    derives_from_any(subclasses.map_err(|_| vm.type_error("__subclasses__() must return a list"))?.to_vec())
}

/// The workings of abc.ABCMeta.
#[module("_abc")]
pub mod module {
    /// A number that changes whenever a virtual subclass is registered.
    #[function]
    fn get_cache_token(vm: &Vm) -> u64 {
        cache_token(vm)
    }

    /// Prepare a new abstract class.
    #[function]
    fn _abc_init(vm: &Vm, class: &Ref<Class>) -> PyResult<()> {
        let names = vm.frozenset(&abstract_names(vm, class)?)?;
        vm.set_attr(class.as_value(), name!(vm, "__abstractmethods__"), names.as_value())?;
        let knowledge = vm.alloc(Knowledge { token: cache_token(vm).into(), ..Knowledge::default() });
        vm.set_attr(class.as_value(), name!(vm, "_abc_impl"), knowledge.as_value())?;
        adopt_pattern_kind(vm, class)
    }

    /// Make subclass a virtual subclass of an abstract class, and return it.
    #[function]
    fn _abc_register(vm: &Vm, class: &Value, subclass: Value) -> PyResult {
        let newcomer = subclass.downcast::<Class>().ok_or_else(|| vm.type_error("Can only register classes"))?;
        if vm.is_subclass(&subclass, class)? {
            return Ok(subclass);
        }
        if vm.is_subclass(class, &subclass)? {
            return Err(vm.runtime_error("Refusing to create an inheritance cycle"));
        }
        let (knowledge, link) = (Knowledge::of(vm, class)?, vm.weak_reference(&subclass)?);
        knowledge.registered.borrow_mut().retain(|link| link.get().is_some());
        knowledge.registered.borrow_mut().push(link);
        vm.state::<Registrations>().0.update(|count| count + 1);
        if let Some(class) = class.downcast::<Class>().filter(|class| class.flags().intersects(PATTERN_KINDS)) {
            spread_pattern_kind(newcomer, class.flags() & PATTERN_KINDS);
        }
        Ok(subclass)
    }

    /// isinstance(), for an abstract class.
    #[function]
    fn _abc_instancecheck(vm: &Vm, class: &Value, instance: &Value) -> PyResult {
        let (knowledge, real) = (Knowledge::of(vm, class)?, vm.type_of(instance));
        let claimed =
            if vm.tells_its_class(&real) { real.to_value() } else { vm.get_attr(instance, name!(vm, "__class__"))? };
        let is_honest = claimed.is(real.as_value());
        if let Some(answer) = knowledge.recall(vm, &claimed).filter(|&answer| answer || is_honest) {
            return Ok(answer.into());
        }
        let ask = |candidate| vm.call_method(class, name!(vm, "__subclasscheck__"), from_ref(candidate));
        let answer = ask(&claimed)?;
        if is_honest || vm.is_true(&answer)? { Ok(answer) } else { ask(real.as_value()) }
    }

    /// issubclass(), for an abstract class.
    #[function]
    fn _abc_subclasscheck(vm: &Vm, class: &Value, subclass: &Value) -> PyResult<bool> {
        let candidate = subclass.downcast().ok_or_else(|| vm.type_error("issubclass() arg 1 must be a class"))?;
        let knowledge = Knowledge::of(vm, class)?;
        if let Some(answer) = knowledge.recall(vm, subclass) {
            return Ok(answer);
        }
        let answer = investigate(vm, class, &knowledge, candidate)?;
        (if answer { &knowledge.subclasses } else { &knowledge.strangers }).add(vm, subclass)?;
        Ok(answer)
    }

    /// The registry, the cache and the negative cache as sets of weak references, and the negative cache's token.
    #[function]
    fn _get_dump(vm: &Vm, class: &Value) -> PyResult {
        let knowledge = Knowledge::of(vm, class)?;
        let set_of = |links: Vec<Ref<WeakRef>>| {
            let set = vm.alloc(Set::default());
            let mut live = links.iter().filter(|link| link.get().is_some());
            live.try_for_each(|link| set.add(vm, link.as_value()).map(drop)).map(|()| set)
        };
        let registered = knowledge.registered.borrow().clone();
        let (subclasses, strangers) = (knowledge.subclasses.links(), knowledge.strangers.links());
        Ok((set_of(registered)?, set_of(subclasses)?, set_of(strangers)?, knowledge.token.get()).into_value(vm))
    }

    /// Forget the virtual subclasses.
    #[function]
    fn _reset_registry(vm: &Vm, class: &Value) -> PyResult<()> {
        Knowledge::of(vm, class).map(|knowledge| knowledge.registered.borrow_mut().clear())
    }

    /// Forget the remembered answers.
    #[function]
    fn _reset_caches(vm: &Vm, class: &Value) -> PyResult<()> {
        let knowledge = Knowledge::of(vm, class)?;
        knowledge.subclasses.clear();
        knowledge.strangers.clear();
        Ok(())
    }
}
