//! The methods of `weakref.ref`.

use keelback_core::heap::weak::WeakRef;
use keelback_core::prelude::*;

use super::generic_alias;

/// The referent and the callback. Keywords are left for a subclass's `__init__`.
fn unpack<'a>(vm: &Vm, method: &str, args: Args<'a>) -> PyResult<(&'a Value, Option<&'a Value>)> {
    match args.positional() {
        [] => Err(vm.type_error(format!("{method} expected at least 1 argument, got 0"))),
        [referent] => Ok((referent, None)),
        [referent, callback] => Ok((referent, callback.some())),
        all => Err(vm.type_error(format!("{method} expected at most 2 arguments, got {}", all.len()))),
    }
}

#[methods(WeakRef)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult<Ref<WeakRef>> {
        let (referent, callback) = unpack(vm, "__new__", args)?;
        vm.weak_reference_as(class, referent, callback.cloned())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<WeakRef>) -> PyResult<String> {
        let address = this.as_value().id();
        let Some(referent) = this.get() else { return Ok(format!("<weakref at {address:#x}; dead>")) };
        let name = vm.catch::<exc::AttributeError, _>(vm.lookup_special(&referent, name!(vm, "__name__")))?.flatten();
        let name = name.as_ref().and_then(Value::downcast::<Str>).map(|name| format!(" ({name})")).unwrap_or_default();
        let kind = vm.qualified_type_name(&referent);
        Ok(format!("<weakref at {address:#x}; to '{kind}' at {:#x}{name}>", referent.id()))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &WeakRef) -> PyResult<i64> {
        if let Some(known) = this.hash.get() {
            return Ok(known);
        }
        vm.check_stack(" while hashing")?;
        let hash = vm.hash(&this.get().ok_or_else(|| vm.type_error("weak object has gone away"))?)?;
        this.hash.set(Some(hash));
        Ok(hash)
    }

    #[call]
    fn call(this: &WeakRef) -> Option<Value> {
        this.get()
    }

    /// Live references compare as their referents do. A dead one equals only itself.
    #[slot(compare)]
    fn compare(vm: &Vm, this: &Ref<WeakRef>, other: &Value, op: CompareOp) -> PyResult {
        let other = other.downcast::<WeakRef>().filter(|_| vm.is_of::<WeakRef>(other));
        let Some(other) = other.filter(|_| matches!(op, CompareOp::Eq | CompareOp::Ne)) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        match this.get().zip(other.get()) {
            Some((ours, theirs)) => vm.compare(op, &ours, &theirs),
            None => Ok(Value::bool(this.is(other) == (op == CompareOp::Eq))),
        }
    }

    #[init]
    fn init(vm: &Vm, _this: &Value, args: Args) -> PyResult<()> {
        args.reject_keywords(vm, "ref")?;
        unpack(vm, "__init__", args).map(drop)
    }

    /// A generic alias of this class.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }

    #[member]
    fn __callback__(this: &WeakRef) -> Option<Value> {
        this.callback.get()
    }
}
