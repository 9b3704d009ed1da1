//! The functions of `sys`.

use std::cell::Cell;
use std::slice::from_ref;
use std::time::Duration;

use keelback_builtins::numbers::max_str_digits;
use keelback_builtins::runtime::{add_audit_hook, audit};
use keelback_builtins::text::codecs;
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use super::Started;
use super::records::{self, AsyncGeneratorHooks, LEAST_MAX_STR_DIGITS, UnraisableHookArgs};
use crate::{Flags, report};
use keelback_builtins::runtime::tracing;

/// The count that CPython reports for objects that are never freed.
const IMMORTAL: u32 = 3 << 30;

/// The flags for loading shared libraries, when they are not `RTLD_NOW`.
#[derive(Default)]
struct LoaderFlags(Cell<Option<i32>>);

fn frame_at(vm: &Vm, depth: i32) -> Option<Ref<Frame>> {
    (0..depth).try_fold(vm.current_frame()?, |frame, _| frame.back(vm))
}

fn by_thread(vm: &Vm, mut pairs: impl Iterator<Item = (usize, impl IntoValue)>) -> PyResult<Ref<Dict>> {
    let dict = vm.new_dict();
    pairs.try_for_each(|(thread, value)| dict.set(vm, &thread.into_value(vm), value.into_value(vm))).map(|()| dict)
}

/// Writes what a stream cannot encode as escapes.
fn write_escaped(vm: &Vm, stream: &Value, text: &Ref<Str>) -> PyResult<()> {
    let encoding = vm.to_str(&vm.get_attr(stream, name!(vm, "encoding"))?)?;
    let encoding = encoding.to_utf8(vm)?;
    let bytes = codecs::encode(vm, text, encoding, "backslashreplace")?;
    let (target, data): (Value, Value) = match vm.find_attr(stream, name!(vm, "buffer"))? {
        Some(buffer) => (buffer, bytes.into()),
        None => (stream.clone(), codecs::decode(vm, bytes.as_slice(), encoding, "strict")?.into()),
    };
    vm.call_method(&target, name!(vm, "write"), &[data]).map(drop)
}

/// `PYTHONBREAKPOINT`, which the program may have changed.
fn breakpoint_setting(vm: &Vm) -> String {
    let is_heeded = !vm.state::<Started>().settings().flags.ignore_environment;
    let chosen = std::env::var("PYTHONBREAKPOINT").ok().filter(|chosen| is_heeded && !chosen.is_empty());
    chosen.unwrap_or_else(|| "pdb.set_trace".into())
}

/// The interpreter's settings and state, and functions that work closely with it.
#[module("sys", parts = [tracing])]
pub mod module {
    /// Leave the program, by raising SystemExit.
    #[function("status=None, /")]
    fn exit(vm: &Vm, status: &Value) -> PyResult {
        let arguments = status.downcast::<Tuple>().map_or(from_ref(status), |arguments| arguments.items());
        Err(vm.raise_with::<exc::SystemExit>(if status.is_none() { &[] } else { arguments }))
    }

    /// The exception that is being handled, or None.
    #[function]
    fn exception(vm: &Vm) -> Option<Value> {
        vm.handled_exception()
    }

    /// The class, value and traceback of the exception that is being handled.
    #[function]
    fn exc_info(vm: &Vm) -> Ref<Tuple> {
        let handled = vm.handled_exception().filter(|handled| !handled.is_none());
        vm.tuple(handled.map(|handled| report::exception_triple(vm, &handled)).unwrap_or_default())
    }

    /// Print an exception and its traceback to sys.stderr.
    #[function]
    fn excepthook(vm: &Vm, _exctype: &Value, value: &Value, traceback: &Value) {
        if let Some(exception) = value.downcast::<Exception>().filter(|exception| !exception.traceback.is_set()) {
            exception.traceback.set(traceback.downcast().cloned());
        }
        report::display(vm, value);
    }

    /// Print an exception that could not be raised to sys.stderr.
    #[function]
    fn unraisablehook(vm: &Vm, unraisable: &Value) -> PyResult<()> {
        let details = unraisable.downcast::<Tuple>().filter(|_| vm.is_exactly::<UnraisableHookArgs>(unraisable));
        match details.and_then(|details| details.items().first_chunk()) {
            Some(details) => report::print_unraisable(vm, details),
            None => Err(vm.type_error("sys.unraisablehook argument type must be UnraisableHookArgs")),
        }
    }

    /// Print a result, unless it is None, and keep it in `builtins._`.
    #[function]
    fn displayhook(vm: &Vm, object: &Value) -> PyResult<()> {
        if object.is_none() {
            return Ok(());
        }
        vm.builtins().dict().set_str(name!(vm, "_"), Value::NONE);
        let stream = vm.sys_attr(name!(vm, "stdout")).filter(|stream| !stream.is_none());
        let (stream, text) = (stream.ok_or_else(|| vm.runtime_error("lost sys.stdout"))?, vm.repr(object)?);
        let write = |text: &Ref<Str>| vm.call_method(&stream, name!(vm, "write"), from_ref(text.as_value()));
        if vm.catch::<exc::UnicodeEncodeError, _>(write(&text))?.is_none() {
            write_escaped(vm, &stream, &text)?;
        }
        write(name!(vm, "\n"))?;
        vm.builtins().dict().set_str(name!(vm, "_"), object.clone());
        Ok(())
    }

    /// What `breakpoint()` calls: the function that PYTHONBREAKPOINT names, or else pdb's.
    #[function]
    fn breakpointhook(vm: &Vm, args: Args) -> PyResult {
        let setting = breakpoint_setting(vm);
        if setting == "0" {
            return Ok(Value::NONE);
        }
        let hook = match setting.rsplit_once('.').unwrap_or(("builtins", &setting)) {
            ("", _) => None,
            (module, name) => {
                let found = vm.catch::<exc::ImportError, _>(vm.import_attr(module, name));
                vm.catch::<exc::AttributeError, _>(found)?.flatten()
            }
        };
        let Some(hook) = hook else {
            let message = format!("Ignoring unimportable $PYTHONBREAKPOINT: \"{setting}\"");
            return vm.warn::<exc::RuntimeWarning>(&message, 1).map(|()| Value::NONE);
        };
        vm.call_with(&hook, args)
    }

    /// Give the plain interactive prompt.
    #[function]
    fn _baserepl(vm: &Vm) -> PyResult {
        vm.call(&vm.import_attr("_prompt", "plain")?, &[])
    }

    /// Report an exception as one that nothing caught, through sys.excepthook.
    #[function]
    fn _report_uncaught(vm: &Vm, exception: &Ref<Exception>) -> PyResult<()> {
        report::uncaught(vm, exception.as_value())
    }

    /// Have `hook` called with every audit event.
    #[function("hook")]
    fn addaudithook(vm: &Vm, hook: Value) -> PyResult<()> {
        add_audit_hook(vm, hook)
    }

    /// Pass an event to the audit hooks.
    #[function(name = "audit")]
    fn raise_event(vm: &Vm, event: &str, args: &[Value]) -> PyResult<()> {
        audit(vm, event, args)
    }

    /// The frame that is `depth` calls out from the caller's.
    #[function("depth=0, /")]
    fn _getframe(vm: &Vm, depth: i32) -> PyResult<Ref<Frame>> {
        let frame = frame_at(vm, depth).ok_or_else(|| vm.value_error("call stack is not deep enough"))?;
        audit(vm, "sys._getframe", from_ref(frame.as_value())).map(|()| frame)
    }

    /// The name of the module whose code runs `depth` calls out, or None.
    #[function("depth=0")]
    fn _getframemodulename(vm: &Vm, depth: i32) -> PyResult<Option<Value>> {
        audit(vm, "sys._getframemodulename", &[Value::small(depth)])?;
        Ok(frame_at(vm, depth).and_then(|frame| frame.globals().get_str(name!(vm, "__name__"))))
    }

    /// The innermost frame of each thread, by its identifier.
    #[function]
    fn _current_frames(vm: &Vm) -> PyResult<Ref<Dict>> {
        audit(vm, "sys._current_frames", &[])?;
        by_thread(vm, vm.thread_frames().into_iter().filter(|(_, frame)| frame.is_some()))
    }

    /// The exception that each thread is handling, by its identifier.
    #[function]
    fn _current_exceptions(vm: &Vm) -> PyResult<Ref<Dict>> {
        audit(vm, "sys._current_exceptions", &[])?;
        by_thread(vm, vm.thread_exceptions().into_iter())
    }

    /// How deep calls may nest.
    #[function]
    fn getrecursionlimit(vm: &Vm) -> i32 {
        vm.recursion_limit()
    }

    /// Set how deep calls may nest.
    #[function]
    fn setrecursionlimit(vm: &Vm, limit: i32) -> PyResult<()> {
        let depth = vm.recursion_depth();
        if limit < 1 {
            return Err(vm.value_error("recursion limit must be greater or equal than 1"));
        }
        if depth >= limit {
            return Err(vm.raise::<exc::RecursionError>(format!(
                "cannot set the recursion limit to {limit} at the recursion depth {depth}: the limit is too low"
            )));
        }
        vm.set_recursion_limit(limit);
        Ok(())
    }

    /// How many seconds a thread runs while others wait.
    #[function]
    fn getswitchinterval(vm: &Vm) -> f64 {
        vm.switch_interval().as_secs_f64()
    }

    /// Set how many seconds a thread runs while others wait.
    #[function]
    fn setswitchinterval(vm: &Vm, interval: f64) -> PyResult<()> {
        if interval <= 0.0 {
            return Err(vm.value_error("switch interval must be strictly positive"));
        }
        vm.set_switch_interval(Duration::from_micros(((interval * 1e6) as u64).max(1)));
        Ok(())
    }

    /// The most digits that an integer may have as decimal text; 0 for no limit.
    #[function]
    fn get_int_max_str_digits(vm: &Vm) -> usize {
        max_str_digits(vm).get()
    }

    /// Set the most digits that an integer may have as decimal text.
    #[function("maxdigits")]
    fn set_int_max_str_digits(vm: &Vm, maxdigits: i32) -> PyResult<()> {
        let limit = usize::try_from(maxdigits).ok().filter(|&limit| limit == 0 || limit >= LEAST_MAX_STR_DIGITS);
        let limit = limit
            .ok_or_else(|| vm.value_error(format!("maxdigits must be >= {LEAST_MAX_STR_DIGITS} or 0 for unlimited")))?;
        max_str_digits(vm).set(limit);
        let flags = Flags { int_max_str_digits: Some(limit), ..vm.state::<Started>().settings().flags };
        vm.sys().dict().define(vm, "flags", records::flags(vm, &flags));
        Ok(())
    }

    /// This thread's hooks for asynchronous generators.
    #[function]
    fn get_asyncgen_hooks(vm: &Vm) -> Value {
        let hooks = [&vm.thread().first_iteration_hook, &vm.thread().finalizer_hook];
        AsyncGeneratorHooks::make(vm, hooks.map(|hook| hook.get().unwrap_or_default()))
    }

    /// Set this thread's hooks for asynchronous generators.
    #[function("firstiter=?, finalizer=?")]
    fn set_asyncgen_hooks(vm: &Vm, firstiter: Option<&Value>, finalizer: Option<&Value>) -> PyResult<()> {
        let thread = vm.thread();
        let hooks =
            [("finalizer", finalizer, &thread.finalizer_hook), ("firstiter", firstiter, &thread.first_iteration_hook)];
        let given = || hooks.iter().filter_map(|&(name, hook, field)| Some((name, hook?, field)));
        if let Some((name, hook, _)) = given().find(|(_, hook, _)| !hook.is_none() && !vm.is_callable(hook)) {
            return Err(vm.type_error(format!("callable {name} expected, got {}", vm.type_name(hook))));
        }
        given().try_for_each(|(name, hook, field)| {
            audit(vm, &format!("sys.set_asyncgen_hooks_{name}"), &[]).map(|()| field.set(hook.some().cloned()))
        })
    }

    /// How many frames a new coroutine records in `cr_origin`.
    #[function]
    fn get_coroutine_origin_tracking_depth(vm: &Vm) -> i32 {
        vm.thread().coroutine_origin_depth.get()
    }

    /// Set how many frames a new coroutine records in `cr_origin`.
    #[function("depth")]
    fn set_coroutine_origin_tracking_depth(vm: &Vm, depth: i32) -> PyResult<()> {
        if depth < 0 {
            return Err(vm.value_error("depth must be >= 0"));
        }
        vm.thread().coroutine_origin_depth.set(depth);
        Ok(())
    }

    /// The one shared string that equals this one.
    #[function]
    fn intern(vm: &Vm, string: &Ref<Str>) -> PyResult<Ref<Str>> {
        if !vm.is_exactly::<Str>(string.as_value()) {
            return Err(vm.type_error(format!("can't intern subclass of string {}", vm.type_name(string.as_value()))));
        }
        Ok(vm.intern_str(string))
    }

    /// Whether this is the shared string of its value.
    #[function]
    fn _is_interned(string: &Str) -> bool {
        string.is_interned()
    }

    /// How many strings are interned.
    #[function]
    fn getunicodeinternedsize(vm: &Vm) -> usize {
        vm.interned_count()
    }

    /// How many references there are to an object.
    #[function]
    fn getrefcount(vm: &Vm, object: &Value) -> u32 {
        vm.rebuild_frames();
        object.reference_count().unwrap_or(IMMORTAL)
    }

    /// Whether a value has no reference count.
    #[function]
    fn _is_immortal(object: &Value) -> bool {
        object.reference_count().is_none()
    }

    /// An object's size in bytes, or `default` if it cannot tell.
    #[function("object, default=?")]
    fn getsizeof(vm: &Vm, object: &Value, default: Option<Value>) -> PyResult {
        let size = vm.call_special(object, name!(vm, "__sizeof__"), &[]).and_then(|size| {
            let size =
                size.ok_or_else(|| vm.type_error(format!("Type {} doesn't define __sizeof__", vm.type_name(object))))?;
            size.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
            let size = vm.to_i64(&size, "ssize_t")?;
            if size < 0 { Err(vm.value_error("__sizeof__() should return >= 0")) } else { Ok(vm.int(size)) }
        });
        match default {
            Some(default) => Ok(vm.catch::<exc::TypeError, _>(size)?.unwrap_or(default)),
            None => size,
        }
    }

    /// How many objects are alive.
    #[function]
    fn getallocatedblocks(vm: &Vm) -> usize {
        vm.count_objects()
    }

    /// Do nothing: Keelback's caches keep no object alive.
    #[function]
    fn _clear_internal_caches() {}

    /// The same as `_clear_internal_caches`.
    #[function]
    fn _clear_type_cache(vm: &Vm) -> PyResult<()> {
        let message = "sys._clear_type_cache() is deprecated and scheduled for removal in a future version. Use \
                       sys._clear_internal_caches() instead.";
        vm.warn::<exc::DeprecationWarning>(message, 1)
    }

    /// Take `__dict__` and `__weakref__` out of a class, so that they do not keep it alive.
    #[function]
    fn _clear_type_descriptors(vm: &Vm, r#type: &Class) -> PyResult<()> {
        if !r#type.is_heap() {
            return Err(vm.type_error("argument is immutable"));
        }
        r#type.dict().remove_str(name!(vm, "__dict__"));
        r#type.dict().remove_str(name!(vm, "__weakref__"));
        Ok(())
    }

    /// The encoding that `str.encode` and file names use.
    #[function]
    #[function(name = "getfilesystemencoding")]
    fn getdefaultencoding() -> &'static str {
        "utf-8"
    }

    /// The error handler that file names use.
    #[function]
    fn getfilesystemencodeerrors() -> &'static str {
        "surrogateescape"
    }

    /// The flags for loading shared libraries.
    #[function]
    fn getdlopenflags(vm: &Vm) -> i32 {
        const RTLD_NOW: i32 = 2;
        vm.state::<LoaderFlags>().0.get().unwrap_or(RTLD_NOW)
    }

    /// Set the flags for loading shared libraries.
    #[function]
    fn setdlopenflags(vm: &Vm, flags: i32) {
        vm.state::<LoaderFlags>().0.set(Some(flags));
    }

    /// Whether the interpreter is shutting down.
    #[function]
    fn is_finalizing(vm: &Vm) -> bool {
        vm.state::<Started>().is_finalising.get()
    }

    /// True: threads take turns.
    #[function]
    fn _is_gil_enabled() -> bool {
        true
    }

    /// False: Keelback does not have this feature.
    #[function]
    #[function(name = "is_stack_trampoline_active")]
    fn is_remote_debug_enabled() -> bool {
        false
    }

    /// Raise ValueError: Keelback has no trampolines for profilers.
    #[function]
    fn activate_stack_trampoline(vm: &Vm, _backend: &str) -> PyResult<()> {
        Err(vm.value_error("perf trampoline not available"))
    }

    /// Do nothing, since no trampoline can be active.
    #[function]
    fn deactivate_stack_trampoline() {}

    /// The number of processors that the command line claims, or -1.
    #[function]
    fn _get_cpu_count_config(vm: &Vm) -> isize {
        vm.state::<Started>().settings().cpu_count.map_or(-1, |count| count as isize)
    }
}
