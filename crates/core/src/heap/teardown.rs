//! Freeing a whole interpreter.
//!
//! Most objects go the ordinary way, once the roots are dropped and cycles collected. What is left is mainly the native
//! classes and what they hold. Those are emptied in place, with counts so high that no release frees anything.

use super::Mark;
use super::weak::WeakRef;
use crate::object::Header;
use crate::{Class, Code, Vm};

impl Vm {
    /// Drops the roots and collects cycles, without running any Python code or finaliser.
    pub(super) fn let_go_of_everything(&mut self) {
        self.collector.unfreeze(self);
        self.collector.debug.set(0);
        self.watch_all(false);
        self.set_class_observer(None);
        let mut callbacks = Vec::new();
        self.heap.pages.for_each_object(false, |object| {
            object.mark.set(object.mark.get().with(Mark::FINALIZED));
            callbacks.extend(object.payload::<WeakRef>().and_then(|link| link.callback.take()));
        });
        drop(callbacks);
        for list in [self.collector.callbacks(self), self.collector.garbage(self)] {
            drop(list.replace_all(Vec::new()));
        }
        self.drop_roots();
        while self.collector.collect(self, 2) > 0 {}
    }
}

/// No thread that the interpreter started is still running, and no value is held outside it.
impl Drop for Vm {
    fn drop(&mut self) {
        self.let_go_of_everything();
        self.drop_roots();
        self.run_deferred();

        let (mut objects, mut shapes) = (Vec::new(), Vec::new());
        self.heap.pages.for_each_object(false, |object| {
            object.count.set(u32::MAX / 2);
            object.payload::<WeakRef>().inspect(|link| link.unlink());
            shapes.extend(object.payload::<Class>().map(Class::give_up_shapes));
            objects.push(std::ptr::from_ref(object));
        });
        // SAFETY: blocks stay until the heap is dropped, and shapes until this ends. Each object is emptied once.
        unsafe {
            // A generator looks at its code as it goes.
            let is_code = |object: &&*const Header| (***object).payload::<Code>().is_some();
            for &object in objects.iter().filter(|object| !is_code(object)).chain(objects.iter().filter(is_code)) {
                (*object).shape().drop_instance(&*object);
            }
        }
    }
}
