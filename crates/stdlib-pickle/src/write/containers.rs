//! Writing tuples, lists, dicts and sets. Their items go in batches, which bounds the reader's stack.

use keelback_core::objects::set::{FrozenSet, Set};
use keelback_core::prelude::*;

use super::Writer;
use crate::opcode::*;

const BATCH: usize = 1000;

/// For a dict or set. As in CPython, a full batch is always followed by another.
fn batches(len: usize) -> usize {
    if len == 0 { 0 } else { len / BATCH + 1 }
}

impl Writer<'_> {
    #[inline(always)]
    fn save_item(&mut self, item: &Value, whole: &Value, index: usize) -> PyResult<()> {
        self.save(item).map_err(|raised| self.note(raised, whole, &format_args!("item {index}")))
    }

    #[inline(always)]
    fn save_entry(&mut self, key: &Value, value: &Value, whole: &Value) -> PyResult<()> {
        self.save(key)?;
        self.save(value).map_err(|_| self.note_key(key, whole))
    }

    #[cold]
    fn note_key(&self, key: &Value, whole: &Value) -> Raised {
        let exception = self.vm.take_exception();
        match self.vm.repr(key) {
            Ok(key) => self.note(self.vm.restore_exception(exception), whole, &format_args!("item {key}")),
            Err(raised) => raised,
        }
    }

    pub(super) fn save_tuple(&mut self, tuple: &Ref<Tuple>) -> PyResult<()> {
        let (object, len) = (tuple.as_value(), tuple.len());
        if len == 0 {
            return self.out.extend(self.vm, if self.protocol > 0 { &[EMPTY_TUPLE] } else { &[MARK, TUPLE] });
        }
        let is_short = len <= 3 && self.protocol >= 2;
        if !is_short {
            self.out.op(MARK);
        }
        for (index, item) in tuple.items().iter().enumerate() {
            self.save_item(item, object, index)?;
        }
        let Some(index) = self.index_of(object) else {
            self.out.op(if is_short { TUPLE1 + len as u8 - 1 } else { TUPLE });
            return self.memoise(object);
        };
        // One of its items holds it, and so has written it already.
        if !is_short && self.is_binary {
            self.out.op(POP_MARK);
        } else {
            (0..len + usize::from(!is_short)).for_each(|_| self.out.op(POP));
        }
        self.recall(index)
    }

    fn start(&mut self, container: &Value, empty: u8, from_mark: u8) -> PyResult<()> {
        if self.is_binary {
            self.out.op(empty)
        } else {
            self.out.op_with(MARK, [from_mark])
        }
        self.memoise(container)
    }

    pub(super) fn save_list(&mut self, list: &Ref<List>) -> PyResult<()> {
        let object = list.as_value();
        self.start(object, EMPTY_LIST, LIST)?;
        if self.protocol == 0 {
            return self.save_appends(&self.vm.iter(object)?, object);
        } else if let Some(only) = list.get(0).filter(|_| list.len() == 1) {
            self.save_item(&only, object, 0)?;
            self.out.op(APPEND);
            return Ok(());
        }
        let mut start = 0;
        while start < list.len() {
            self.out.op(MARK);
            for index in start..start + BATCH {
                let Some(item) = list.get(index) else { break };
                self.save_item(&item, object, index)?;
            }
            self.out.op(APPENDS);
            start += BATCH;
        }
        Ok(())
    }

    pub(super) fn save_dict(&mut self, dict: &Ref<Dict>) -> PyResult<()> {
        let (vm, object, len) = (self.vm, dict.as_value(), dict.len());
        self.start(object, EMPTY_DICT, DICT)?;
        if self.protocol == 0 {
            return self.save_assignments(&vm.iter(&vm.call_method(object, name!(vm, "items"), &[])?)?, object);
        }
        let mut entries = dict.iter();
        for _ in 0..batches(len) {
            if len > 1 {
                self.out.op(MARK);
            }
            for (key, value) in entries.by_ref().take(BATCH.min(len)) {
                self.save_entry(&key, &value, object)?;
            }
            self.out.op(if len > 1 { SETITEMS } else { SETITEM });
            if len > 1 && dict.len() != len {
                return Err(vm.runtime_error("dictionary changed size during iteration"));
            }
        }
        Ok(())
    }

    fn save_as_list<T: NativeType>(&mut self, set: &Ref<Set>) -> PyResult<()> {
        let arguments = self.vm.tuple([self.vm.list(set.iter().collect()).into()]);
        self.save_call(self.vm.class::<T>().as_value(), &arguments, set.as_value())
    }

    pub(super) fn save_set(&mut self, set: &Ref<Set>) -> PyResult<()> {
        if self.protocol < 4 {
            return self.save_as_list::<Set>(set);
        }
        self.out.op(EMPTY_SET);
        self.memoise(set.as_value())?;
        let (len, mut items) = (set.len(), set.iter());
        for _ in 0..batches(len) {
            self.out.op(MARK);
            items.by_ref().take(BATCH).try_for_each(|item| self.save_part(&item, set.as_value(), "element"))?;
            self.out.op(ADDITEMS);
            if set.len() != len {
                return Err(self.vm.runtime_error("set changed size during iteration"));
            }
        }
        Ok(())
    }

    pub(super) fn save_frozenset(&mut self, set: &Ref<Set>) -> PyResult<()> {
        if self.protocol < 4 {
            return self.save_as_list::<FrozenSet>(set);
        }
        self.out.op(MARK);
        set.iter().try_for_each(|item| self.save_part(&item, set.as_value(), "element"))?;
        if let Some(index) = self.index_of(set.as_value()) {
            self.out.op(POP_MARK);
            return self.recall(index);
        }
        self.out.op(FROZENSET);
        self.memoise(set.as_value())
    }

    pub(super) fn save_appends(&mut self, items: &Value, whole: &Value) -> PyResult<()> {
        self.save_batches(items, [APPEND, APPENDS], |writer, item, index| writer.save_item(item, whole, index))
    }

    pub(super) fn save_assignments(&mut self, pairs: &Value, whole: &Value) -> PyResult<()> {
        self.save_batches(pairs, [SETITEM, SETITEMS], |writer, pair, _| {
            let Some([key, value]) = pair.downcast::<Tuple>().map(|pair| pair.items()) else {
                return Err(writer.vm.type_error("dict items iterator must return 2-tuples"));
            };
            writer.save_entry(key, value, whole)
        })
    }

    fn save_batches(
        &mut self,
        iterator: &Value,
        [one, many]: [u8; 2],
        save: impl Fn(&mut Self, &Value, usize) -> PyResult<()>,
    ) -> PyResult<()> {
        let (vm, mut index) = (self.vm, 0);
        while let Some(first) = vm.next(iterator)? {
            let mut next = if self.protocol == 0 { None } else { vm.next(iterator)? };
            let has_many = next.is_some();
            if has_many {
                self.out.op(MARK);
            }
            save(self, &first, index)?;
            let mut count = 1;
            while let Some(item) = next {
                save(self, &item, index + count)?;
                count += 1;
                next = if count < BATCH { vm.next(iterator)? } else { None };
            }
            self.out.op(if has_many { many } else { one });
            if self.protocol > 0 && count < BATCH {
                break;
            }
            index += count;
        }
        Ok(())
    }
}
