//! Finding an exception's handler, and leaving frames.

use super::Frame;
use super::dispatch::{Handler, Resume, TO_NATIVE};
use super::handlers::{attributes, iteration};
use super::observe::Moment;
use super::op::Reg;
use super::stack::Fp;
use crate::objects::Traceback;
use crate::value::Word;
use crate::{Ref, Value, Vm};

/// The published instruction of `fp` has raised.
#[cold]
#[inline(never)]
pub(super) fn unwind(vm: &Vm, fp: Fp) -> Resume {
    unwind_from(vm, fp, Origin::Fresh)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Fresh,
    /// The exception has been through this frame before, at the given offset in code units if that is known.
    Again(Option<u32>),
}

#[inline(never)]
pub(super) fn unwind_from(vm: &Vm, mut fp: Fp, mut origin: Origin) -> Resume {
    loop {
        vm.thread.frame.set(Some(fp));
        let lowered = fp.code().executable.form_of(fp.header().ip.get());
        let site = lowered.site(fp.header().ip.get());
        if origin == Origin::Fresh {
            let frame = vm.frame_object_for_traceback(fp);
            drop(frame.take_operands());
            vm.extend_traceback(frame, site.offset);
        }
        if let Origin::Again(Some(offset)) = origin {
            vm.rewind(fp, offset);
        }
        vm.report_exception(fp, |exception| {
            if origin == Origin::Fresh { Moment::Raise(exception) } else { Moment::Reraise(exception) }
        });
        let offset = if let Origin::Again(Some(offset)) = origin { offset } else { site.offset };
        let handler = lowered.handler(site.offset).filter(|_| vm.termination().is_none());
        fp.code().profile().inspect(|profile| profile.note_raise(site.offset, handler.is_some()));
        match handler.map(|handler| handler.target_offset) {
            Some(target) => vm.report_exception(fp, |exception| Moment::Handled { exception, target }),
            None => vm.report_exception(fp, |exception| Moment::Unwind(exception)),
        }
        let exception = vm.take_exception();
        let (temps, kept) = (fp.window(Reg::temp(0)), handler.map_or(0, |handler| handler.depth));
        (kept..site.extent())
            .rev()
            .filter(|&depth| site.is_live(depth))
            .for_each(|depth| drop(temps.get(depth).owned()));
        if let Some(handler) = handler {
            (0..kept).filter(|&depth| !site.is_live(depth)).for_each(|depth| temps.set(depth, Word::UNBOUND));
            temps.set(kept, Word::small_int(offset.into()));
            temps.set(kept + usize::from(handler.push_lasti), Value::from(exception).into_word());
            vm.run_deferred();
            return Resume(lowered.at(handler.target), fp);
        }
        let (caller, then) = (fp.header().caller.get(), fp.header().continuation.get());
        leave(vm, fp, || offset, Vm::caller_object_for_traceback);
        let (raised, is) = (vm.restore_exception(exception), |known: Handler| std::ptr::fn_addr_eq(then, known));
        let Some(caller) = caller.filter(|_| !is(TO_NATIVE)) else { return Resume::with_error(fp) };
        (fp, origin) = (caller.filled(), Origin::Fresh);
        if is(attributes::op_after_getter) {
            attributes::after_failed_getter(vm, fp, raised);
        } else if is(iteration::op_after_next)
            && let Some(ended) = iteration::after_failed_next(vm, fp, raised)
        {
            return ended;
        }
    }
}

/// Ends a frame whose temporaries are dead, at an offset in code units. Afterwards its caller is the published frame.
#[inline(never)]
pub(super) fn leave(vm: &Vm, fp: Fp, offset: impl FnOnce() -> u32, object_of: impl FnOnce(&Vm, Fp) -> Ref<Frame>) {
    let caller = fp.header().caller.get();
    let (generator, locals, count) = (fp.generator(), fp.locals(), fp.code().executable.locals());
    let object = generator.map_or_else(|| fp.header().object.take(), |generator| generator.finish_running(vm));
    match &object {
        Some(object) if object.as_value().reference_count() > Some(1) => {
            // A generator has no one caller, and keeping the last would make cycles.
            let caller = caller.filter(|_| generator.is_none());
            object.outlive(locals, offset(), caller.map(|caller| object_of(vm, caller)));
        }
        _ => locals.release(count),
    }
    if generator.is_none() {
        drop(fp.header().function.get().owned());
    }
    drop(object);
    vm.thread.frames_left.set(vm.thread.frames_left.get() + 1);
    vm.thread.frame.set(caller);
    vm.run_deferred();
}

impl Vm {
    /// Adds an entry for an offset, in code units, to the exception that is on its way up.
    pub(super) fn extend_traceback(&self, frame: Ref<Frame>, offset: u32) {
        let exception = self.take_exception();
        let (next, lasti) = (exception.traceback.take().into(), 2 * offset as i32);
        exception.traceback.set(Some(self.alloc(Traceback { next, frame, lasti, chosen_line: None })));
        let _ = self.restore_exception(exception);
    }

    /// Gives the exception that was being handled before.
    pub(super) fn begin_handling(&self, exception: &Value) -> Value {
        self.thread.handled.replace(Some(exception.clone())).unwrap_or_default()
    }
}
