//! The objects that a pickle has numbered, and the proxy through which Python sees them.

use std::collections::BTreeMap;

use keelback_core::Visitor;
use keelback_core::prelude::*;

use super::Unpickler;

/// Pickles count from zero. Any other index goes in a map, so that a short pickle cannot ask for a vast table.
#[derive(Clone, Default)]
pub struct Memo {
    dense: Vec<Value>,
    sparse: BTreeMap<usize, Value>,
}

impl Memo {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.dense.len() + self.sparse.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.dense.get(index).or_else(|| self.sparse.get(&index)).cloned()
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: Value) {
        if index == self.dense.len() && self.sparse.is_empty() {
            self.dense.push(value);
        } else if let Some(place) = self.dense.get_mut(index) {
            *place = value;
        } else {
            self.sparse.insert(index, value);
        }
    }

    /// What is assigned to `Unpickler.memo`.
    pub fn from_value(vm: &Vm, value: &Value) -> PyResult<Self> {
        if let Some(proxy) = value.downcast::<MemoProxy>() {
            return Ok(proxy.0.memo.borrow().clone());
        }
        let dict = value.downcast::<Dict>().ok_or_else(|| {
            let kind = vm.type_name(value);
            vm.type_error(format!("'memo' attribute must be an UnpicklerMemoProxy object or dict, not {kind}"))
        })?;
        let mut memo = Self::default();
        for (key, object) in dict.iter() {
            key.as_int().ok_or_else(|| vm.type_error("memo key must be integers"))?;
            let index = usize::try_from(vm.to_i64(&key, "ssize_t")?);
            memo.set(index.map_err(|_| vm.value_error("memo key must be positive integers."))?, object);
        }
        Ok(memo)
    }
}

impl Trace for Memo {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.dense.iter().chain(self.sparse.values()).for_each(|object| object.trace(visitor));
    }
}

#[class("_pickle.UnpicklerMemoProxy", methods = [proxy])]
#[derive(Trace)]
pub struct MemoProxy(pub Ref<Unpickler>);

#[methods(MemoProxy)]
mod proxy {
    /// Forget every object.
    #[method]
    fn clear(this: &MemoProxy) {
        this.0.memo.take();
    }

    /// A dict from each index to its object.
    #[method]
    fn copy(vm: &Vm, this: &MemoProxy) -> PyResult<Ref<Dict>> {
        let (dict, memo) = (vm.new_dict(), this.0.memo.borrow().clone());
        for (index, object) in memo.dense.into_iter().enumerate().chain(memo.sparse) {
            dict.set(vm, &index.into_value(vm), object)?;
        }
        Ok(dict)
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &MemoProxy) -> PyResult {
        Ok((vm.class::<Dict>(), (copy(vm, this)?,)).into_value(vm))
    }
}
