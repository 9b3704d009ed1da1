//! `PickleBuffer`: marks a buffer as one that may travel outside the pickle.

use std::cell::RefCell;

use keelback_builtins::text::MemoryView;
use keelback_builtins::text::buffer::{self, View, flags};
use keelback_core::prelude::*;

/// Wraps a buffer that protocol 5 may send out of band.
#[class("pickle.PickleBuffer", weakrefs, methods = [methods])]
#[derive(Trace)]
pub struct PickleBuffer(RefCell<Option<View>>);

impl PickleBuffer {
    pub fn view(&self, vm: &Vm) -> PyResult<View> {
        let view = self.0.borrow().clone();
        view.ok_or_else(|| vm.value_error("operation forbidden on released PickleBuffer object"))
    }
}

#[methods(PickleBuffer)]
mod methods {
    #[new("buffer, /")]
    fn new(vm: &Vm, class: &Ref<Class>, buffer: &Value) -> PyResult<Ref<PickleBuffer>> {
        vm.alloc_as(class, PickleBuffer(Some(View::request(vm, buffer, flags::FULL_RO)?).into()))
    }

    /// A flat memoryview of the bytes, which must be contiguous.
    #[method]
    fn raw(vm: &Vm, this: &PickleBuffer) -> PyResult {
        let view = this.view(vm)?;
        if !view.is_c_contiguous() {
            return Err(vm.raise::<exc::BufferError>("cannot extract raw buffer from non-contiguous buffer"));
        }
        vm.call_method(vm.alloc(MemoryView::new(view)).as_value(), name!(vm, "cast"), &[name!(vm, "B").to_value()])
    }

    /// Let go of the buffer.
    #[method]
    fn release(this: &PickleBuffer) {
        this.0.take();
    }

    #[slot(buffer)]
    fn export(vm: &Vm, this: &PickleBuffer, flags: &Value) -> PyResult {
        buffer::export(vm, this.view(vm)?, flags)
    }

    #[slot(release_buffer)]
    fn release_export(vm: &Vm, _this: &PickleBuffer, view: &Value) -> PyResult<()> {
        view.downcast::<MemoryView>().ok_or_else(|| vm.type_error("expected a memoryview object"))?.release(vm)
    }
}
