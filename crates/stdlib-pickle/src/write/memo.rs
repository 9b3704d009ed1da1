//! The objects that a pickler has written, by identity, and the proxy through which Python sees them.

use hashbrown::HashTable;
use keelback_core::Visitor;
use keelback_core::prelude::*;

use super::Pickler;

#[derive(Clone, Default)]
pub struct Memo(HashTable<(Value, usize)>);

#[inline(always)]
fn hash(object: &Value) -> u64 {
    let product = (object.id() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

impl Memo {
    #[inline(always)]
    pub fn get(&self, object: &Value) -> Option<usize> {
        self.0.find(hash(object), |(known, _)| known.is(object)).map(|&(_, index)| index)
    }

    /// Gives the next index to an object that has none.
    #[inline]
    pub fn add(&mut self, vm: &Vm, object: &Value) -> PyResult<usize> {
        let index = self.0.len();
        if index == self.0.capacity() {
            // Growing fourfold halves the work of moving entries.
            keelback_core::refusably(|| self.0.try_reserve((3 * index).max(24), |(known, _)| hash(known)))
                .map_err(|_| vm.memory_error())?;
        }
        self.insert(object.clone(), index);
        Ok(index)
    }

    #[inline]
    fn insert(&mut self, object: Value, index: usize) {
        self.0.insert_unique(hash(&object), (object, index), |(known, _)| hash(known));
    }

    /// What is assigned to `Pickler.memo`.
    pub fn from_value(vm: &Vm, value: &Value) -> PyResult<Self> {
        if let Some(proxy) = value.downcast::<MemoProxy>() {
            return Ok(proxy.0.memo.borrow().clone());
        }
        let dict = value.downcast::<Dict>().ok_or_else(|| {
            let kind = vm.type_name(value);
            vm.type_error(format!("'memo' attribute must be a PicklerMemoProxy object or dict, not {kind}"))
        })?;
        let mut memo = Self::default();
        for (_, entry) in dict.iter() {
            let Some([index, object]) = entry.downcast::<Tuple>().map(|entry| entry.items()) else {
                return Err(vm.type_error("'memo' values must be 2-item tuples"));
            };
            memo.insert(object.clone(), vm.to_usize(index)?);
        }
        Ok(memo)
    }
}

impl Trace for Memo {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.0.iter().for_each(|(object, _)| object.trace(visitor));
    }
}

#[class("_pickle.PicklerMemoProxy", methods = [proxy])]
#[derive(Trace)]
pub struct MemoProxy(pub Ref<Pickler>);

#[methods(MemoProxy)]
mod proxy {
    /// Forget every object.
    #[method]
    fn clear(this: &MemoProxy) {
        this.0.memo.take();
    }

    /// A dict from each object's id to its index and itself.
    #[method]
    fn copy(vm: &Vm, this: &MemoProxy) -> PyResult<Ref<Dict>> {
        let (dict, memo) = (vm.new_dict(), this.0.memo.borrow().clone());
        for (object, index) in memo.0 {
            dict.set(vm, &object.id().into_value(vm), (index, object).into_value(vm))?;
        }
        Ok(dict)
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &MemoProxy) -> PyResult {
        Ok((vm.class::<Dict>(), (copy(vm, this)?,)).into_value(vm))
    }
}
