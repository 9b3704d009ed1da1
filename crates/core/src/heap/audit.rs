//! The stress build's last act: finding objects whose counts are too high.

use std::collections::{BTreeMap, HashSet};

use crate::{Str, Value, Vm};

impl Vm {
    /// Lets go of everything that the interpreter holds, and counts by class the objects that still survive a
    /// collection. The interpreter is of no use afterwards. While other threads exist, nothing can be said.
    pub fn find_leaks(&mut self) -> BTreeMap<String, usize> {
        let mut leaks = BTreeMap::new();
        if !self.lock.parked.borrow().is_empty() {
            return leaks;
        }
        self.let_go_of_everything();
        let lists = [self.collector.callbacks(self), self.collector.garbage(self)].map(Clone::clone);
        let mut pending: Vec<_> = self.classes.entries().map(|class| class.to_value()).collect();
        pending.extend(lists.into_iter().map(Value::from).chain([self.empty_tuple().to_value()]));
        let mut lasting = HashSet::new();
        while let Some(object) = pending.pop() {
            if lasting.insert(object.id()) {
                pending.extend(object.referents());
            }
        }
        let is_name = |object: &Value| object.downcast::<Str>().is_some_and(|text| text.is_interned());
        for object in self.all_objects().iter().filter(|object| !lasting.contains(&object.id()) && !is_name(object)) {
            *leaks.entry(self.type_name(object)).or_default() += 1;
        }
        leaks
    }

    fn all_objects(&self) -> Vec<Value> {
        let mut all = Vec::new();
        self.heap.pages.for_each_object(false, |object| all.push(object.to_value()));
        all
    }
}
