//! A frame's variables as a mapping: the snapshot that `locals()` gives, and the proxy that writes through.

use keelback_bytecode::LocalKind;
use keelback_core::CodeFlags;
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use super::equality;

/// A mapping that reads and writes the variables of a frame.
#[class("FrameLocalsProxy", mapping, methods = [proxy])]
#[derive(Trace)]
struct LocalsProxy {
    frame: Ref<Frame>,
}

/// The mapping that holds a frame's names, unless it is a function or is in the middle of a comprehension.
fn own_namespace(frame: &Frame) -> Option<Value> {
    let mut variables = frame.code().variables().enumerate();
    let has_variables = frame.code().flags.contains(CodeFlags::OPTIMIZED)
        || variables.any(|(index, (_, kind))| kind.contains(LocalKind::HIDDEN) && frame.variable(index).is_some());
    if has_variables { None } else { frame.namespace() }
}

/// `frame.f_locals`.
pub fn live_locals(vm: &Vm, frame: &Ref<Frame>) -> Value {
    own_namespace(frame).unwrap_or_else(|| vm.alloc(LocalsProxy { frame: frame.clone() }).into())
}

/// What `locals()` gives in this frame.
pub fn frame_locals(vm: &Vm, frame: &Ref<Frame>) -> PyResult {
    own_namespace(frame).map_or_else(|| snapshot(vm, frame).map(Value::from), Ok)
}

fn pairs(frame: &Frame) -> Vec<(Value, Value)> {
    let variables = frame.code().variables().enumerate();
    let mut pairs: Vec<_> =
        variables.filter_map(|(index, (name, _))| Some((name.to_value(), frame.variable(index)?))).collect();
    pairs.extend(frame.extra_locals.get().iter().flat_map(|extra| extra.iter()));
    pairs
}

fn snapshot(vm: &Vm, frame: &Frame) -> PyResult<Ref<Dict>> {
    let dict = vm.new_dict();
    pairs(frame).into_iter().try_for_each(|(name, value)| dict.set(vm, &name, value))?;
    Ok(dict)
}

impl LocalsProxy {
    /// The index of the first variable that `key` names and `is_usable` accepts.
    fn find(&self, vm: &Vm, key: &Value, is_usable: impl Fn(usize, LocalKind) -> bool) -> PyResult<Option<usize>> {
        let hash = vm.hash(key)?;
        for (index, (name, kind)) in self.frame.code().variables().enumerate() {
            if name.hash() == hash && vm.equal(name.as_value(), key)? && is_usable(index, kind) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn find_writable(&self, vm: &Vm, key: &Value) -> PyResult<Option<usize>> {
        self.find(vm, key, |_, kind| !kind.contains(LocalKind::HIDDEN))
    }

    fn get(&self, vm: &Vm, key: &Value) -> PyResult<Option<Value>> {
        match self.find(vm, key, |index, _| self.frame.variable(index).is_some())? {
            Some(index) => Ok(self.frame.variable(index)),
            None => self.frame.extra_locals.get().map_or(Ok(None), |extra| extra.get(vm, key)),
        }
    }

    fn set(&self, vm: &Vm, key: &Value, value: &Value) -> PyResult<()> {
        if let Some(index) = self.find_writable(vm, key)? {
            self.frame.set_variable(index, value.clone());
            return Ok(());
        }
        let extra = self.frame.extra_locals.get().unwrap_or_else(|| vm.new_dict());
        self.frame.extra_locals.set(Some(extra.clone()));
        extra.set(vm, key, value.clone())
    }

    fn remove(&self, vm: &Vm, key: &Value) -> PyResult<Option<Value>> {
        if self.find_writable(vm, key)?.is_some() {
            return Err(vm.value_error("cannot remove local variables from FrameLocalsProxy"));
        }
        self.frame.extra_locals.get().map_or(Ok(None), |extra| extra.remove(vm, key))
    }

    fn merge(&self, vm: &Vm, other: &Value) -> PyResult<()> {
        vm.for_each_pair(other, |key, _, value| self.set(vm, key, &value))
    }
}

fn can_merge(value: &Value) -> bool {
    value.is_a::<Dict>() || value.is_a::<LocalsProxy>()
}

#[methods(LocalsProxy)]
mod proxy {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, frame: &Value) -> PyResult<Ref<LocalsProxy>> {
        let complaint = || format!("expect frame, not {}", vm.qualified_type_name(frame));
        let frame = frame.downcast().cloned().ok_or_else(|| vm.type_error(complaint()))?;
        Ok(vm.alloc(LocalsProxy { frame }))
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &LocalsProxy, key: &Value) -> PyResult {
        match this.get(vm, key)? {
            Some(value) => Ok(value),
            None => Err(vm.key_error(format!("local variable '{}' is not defined", vm.repr(key)?))),
        }
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &LocalsProxy, key: &Value, value: &Value) -> PyResult<()> {
        this.set(vm, key, value)
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, this: &LocalsProxy, key: &Value) -> PyResult<()> {
        pop(vm, this, key, None).map(drop)
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &LocalsProxy, key: &Value) -> PyResult<bool> {
        Ok(this.get(vm, key)?.is_some())
    }

    #[slot(len)]
    fn len(this: &LocalsProxy) -> usize {
        pairs(&this.frame).len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &LocalsProxy) -> PyResult {
        vm.iter(vm.list(keys(this)).as_value())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<LocalsProxy>) -> PyResult<Ref<Str>> {
        let Some(_guard) = vm.repr_guard(this.as_value()) else { return Ok(vm.str("{...}")) };
        vm.repr(copy(vm, this)?.as_value())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &LocalsProxy, other: &Value, op: CompareOp) -> PyResult {
        equality(op, || match other.downcast::<LocalsProxy>() {
            Some(other) => Some(Ok(this.frame.is(&other.frame))),
            None => other.is_a::<Dict>().then(|| vm.equal(copy(vm, this)?.as_value(), other)),
        })
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        if !can_merge(left) || !can_merge(right) {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        let union = vm.new_dict();
        union.update(vm, left)?;
        union.update(vm, right).map(|()| union.into())
    }

    #[slot(ior)]
    fn ior(vm: &Vm, this: &Ref<LocalsProxy>, other: &Value) -> PyResult {
        if can_merge(other) { this.merge(vm, other).map(|()| this.to_value()) } else { Ok(Value::NOT_IMPLEMENTED) }
    }

    /// Set the names that a dict or another proxy has.
    #[method]
    fn update(vm: &Vm, this: &LocalsProxy, other: &Value) -> PyResult<()> {
        if !can_merge(other) {
            return Err(vm.type_error("update() argument must be dict or another FrameLocalsProxy"));
        }
        this.merge(vm, other)
    }

    /// A list of the names.
    #[method]
    fn keys(this: &LocalsProxy) -> Vec<Value> {
        pairs(&this.frame).into_iter().map(|(name, _)| name).collect()
    }

    /// A list of the values.
    #[method]
    fn values(this: &LocalsProxy) -> Vec<Value> {
        pairs(&this.frame).into_iter().map(|(_, value)| value).collect()
    }

    /// A list of the pairs of name and value.
    #[method]
    fn items(vm: &Vm, this: &LocalsProxy) -> Vec<Value> {
        pairs(&this.frame).into_iter().map(|pair| pair.into_value(vm)).collect()
    }

    /// A list of the names, last first.
    #[method]
    fn __reversed__(this: &LocalsProxy) -> Vec<Value> {
        keys(this).into_iter().rev().collect()
    }

    /// A dict of the names and their present values.
    #[method]
    fn copy(vm: &Vm, this: &LocalsProxy) -> PyResult<Ref<Dict>> {
        snapshot(vm, &this.frame)
    }

    /// The value of a name, or else the default.
    #[method("key, default=None, /")]
    fn get(vm: &Vm, this: &LocalsProxy, key: &Value, default: Value) -> PyResult {
        Ok(this.get(vm, key)?.unwrap_or(default))
    }

    /// The value of a name, after giving it the default if it has none.
    #[method("key, default=None, /")]
    fn setdefault(vm: &Vm, this: &LocalsProxy, key: &Value, default: Value) -> PyResult {
        this.get(vm, key)?.map_or_else(|| this.set(vm, key, &default).map(|()| default), Ok)
    }

    /// Remove a name that is no variable of the code, and return its value.
    #[method]
    fn pop(vm: &Vm, this: &LocalsProxy, key: &Value, default: Option<Value>) -> PyResult {
        this.remove(vm, key)?.or(default).ok_or_else(|| vm.key_error(key))
    }
}
