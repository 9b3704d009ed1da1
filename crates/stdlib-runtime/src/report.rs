//! Reports exceptions that nothing caught.
//!
//! The library's `traceback` prints them, with carets and suggestions. When it cannot be imported, as at start-up, at
//! exit or with no stack left, the plainer printer here does.

use std::fmt::Write as _;
use std::io::Write as _;
use std::slice::from_ref;

use keelback_builtins::runtime::audit;
use keelback_core::objects::Traceback;
use keelback_core::prelude::*;

use crate::import::embedded_file;
use crate::sys::records::UnraisableHookArgs;

/// The result, with any exception dropped: a report has nowhere to report its own failure.
pub fn attempt<T>(vm: &Vm, result: PyResult<T>) -> Option<T> {
    result.map_err(|_| vm.take_exception()).ok()
}

/// Writes to `sys.stderr`, or failing that straight to the process's standard error.
pub fn write_error(vm: &Vm, text: impl IntoValue) {
    let text = text.into_value(vm);
    let stream = vm.sys_attr(name!(vm, "stderr")).filter(|stream| !stream.is_none());
    if stream.and_then(|stream| attempt(vm, write_to(vm, &stream, &text))).is_none() && !vm.is_supervised() {
        let _ = std::io::stderr().write_all(text.downcast::<Str>().map_or(&[], |text| text.as_bytes()));
    }
}

fn write_to(vm: &Vm, stream: &Value, text: &Value) -> PyResult<()> {
    vm.call_method(stream, name!(vm, "write"), from_ref(text))?;
    attempt(vm, vm.call_method(stream, name!(vm, "flush"), &[]));
    Ok(())
}

/// The class, the exception and its traceback.
pub fn exception_triple(vm: &Vm, exception: &Value) -> [Value; 3] {
    let traceback = exception.downcast::<Exception>().and_then(|exception| exception.traceback.get());
    [vm.type_of(exception).into(), exception.clone(), traceback.into_value(vm)]
}

/// Hands an uncaught exception to `sys.excepthook`. If that raises `SystemExit`, so does this.
pub fn uncaught(vm: &Vm, exception: &Value) -> PyResult<()> {
    let triple = exception_triple(vm, exception);
    vm.sys().dict().define(vm, "last_exc", exception);
    for (name, part) in ["last_type", "last_value", "last_traceback"].into_iter().zip(&triple) {
        vm.sys().dict().define(vm, name, part);
    }
    let hook = vm.sys_attr(name!(vm, "excepthook"));
    if let Err(raised) = audit(vm, "sys.excepthook", &[from_ref(&hook.clone().unwrap_or_default()), &triple].concat()) {
        let Err(raised) = vm.caught::<exc::RuntimeError>(raised) else { return Ok(()) };
        raised.ignore(vm, "in audit hook", None);
    }
    match hook.map(|hook| vm.call(&hook, &triple)) {
        Some(Ok(_)) => return Ok(()),
        Some(Err(raised)) if vm.is_raising::<exc::SystemExit>() => return Err(raised),
        Some(Err(_)) => {
            let failure = vm.take_exception();
            write_error(vm, "Error in sys.excepthook:\n");
            display(vm, failure.as_value());
            write_error(vm, "\nOriginal exception was:\n");
        }
        None => write_error(vm, "sys.excepthook is missing\n"),
    }
    display(vm, exception);
    Ok(())
}

/// Prints an exception with its traceback.
pub fn display(vm: &Vm, exception: &Value) {
    if vm.sys_attr(name!(vm, "stderr")).is_some_and(|stream| stream.is_none()) {
        return;
    }
    let Some(instance) = exception.downcast::<Exception>() else {
        let kind = vm.type_name(exception);
        return write_error(vm, format!("TypeError: print_exception(): Exception expected for value, {kind} found\n"));
    };
    // The library would take minutes over the frames of an endless recursion.
    const MOST_FRAMES: usize = 50_000;
    if std::iter::successors(instance.traceback.get(), |entry| entry.next.get()).nth(MOST_FRAMES).is_some() {
        return display_plainly(vm, instance);
    }
    let printer = vm.import_attr("traceback", "_print_exception_bltin");
    if attempt(vm, printer.and_then(|printer| vm.call(&printer, from_ref(exception)))).is_none() {
        display_plainly(vm, instance);
    }
}

/// Prints an exception and those that led to it, without importing anything.
pub fn display_plainly(vm: &Vm, exception: &Ref<Exception>) {
    write_error(vm, plain_report(vm, exception));
}

/// What `display_plainly` prints.
pub fn plain_report(vm: &Vm, exception: &Ref<Exception>) -> String {
    let mut chain = vec![(exception.clone(), "")];
    let mut seen = std::collections::HashSet::from([exception.as_value().id()]);
    while let Some(earlier) = chain.last().and_then(|(last, _)| predecessor(last))
        && seen.insert(earlier.0.as_value().id())
    {
        chain.push(earlier);
    }
    let mut text = String::new();
    for (exception, connection) in chain.iter().rev().take_while(|_| may_go_on(vm)) {
        append(vm, &mut text, &traceback_text(vm, exception.traceback.get()));
        append(vm, &mut text, &exception_text(vm, exception.as_value()));
        append(vm, &mut text, connection);
    }
    text
}

fn may_go_on(vm: &Vm) -> bool {
    attempt(vm, vm.check_limits()).is_some()
}

/// One long name or message can come up any number of times, so a report leaves out what memory cannot hold.
fn append(vm: &Vm, text: &mut String, more: &str) {
    attempt(vm, keelback_core::refusably(|| text.try_reserve(more.len())).or_raise(vm)).inspect(|()| *text += more);
}

/// A copy for a report, which will be copied a few times more.
pub fn quoted(vm: &Vm, text: &Str) -> String {
    attempt(vm, vm.ensure_room(4 * text.as_bytes().len())).map_or_else(|| "<too long>".into(), |()| text.to_string())
}

fn predecessor(exception: &Exception) -> Option<(Ref<Exception>, &'static str)> {
    match (exception.cause.get(), exception.context.get()) {
        (Some(cause), _) => Some((cause, "\nThe above exception was the direct cause of the following exception:\n\n")),
        (_, Some(context)) if !exception.suppress_context.get() => {
            Some((context, "\nDuring handling of the above exception, another exception occurred:\n\n"))
        }
        _ => None,
    }
}

/// A class as a traceback names it.
pub fn class_text(vm: &Vm, class: &Value) -> String {
    let attribute = |name| attempt(vm, vm.get_attr(class, name)).and_then(|text| text.into_ref::<Str>().ok());
    let [module, name] = [name!(vm, "__module__"), name!(vm, "__qualname__")]
        .map(|name| attribute(name).map_or_else(|| "<unknown>".into(), |text| quoted(vm, &text)));
    if module == "builtins" || module == "__main__" { name } else { format!("{module}.{name}") }
}

/// `str(exception)`, come what may.
pub fn message_of(vm: &Vm, exception: &Value) -> String {
    attempt(vm, vm.to_str(exception)).map_or_else(|| "<exception str() failed>".into(), |text| quoted(vm, &text))
}

fn exception_text(vm: &Vm, exception: &Value) -> String {
    let attribute = |name| attempt(vm, vm.find_attr(exception, name)).flatten().filter(|value| !value.is_none());
    let (mut text, mut message) = (String::new(), message_of(vm, exception));
    if vm.is_of::<exc::SyntaxError>(exception)
        && let Some(line) = attribute(name!(vm, "lineno"))
    {
        let file = attribute(name!(vm, "filename")).map_or_else(|| "<string>".into(), |file| message_of(vm, &file));
        let _ = writeln!(text, "  File \"{file}\", line {}", message_of(vm, &line));
        message = attribute(name!(vm, "msg")).map_or(message, |message| message_of(vm, &message));
    }
    let separator = if message.is_empty() { "" } else { ": " };
    let _ = writeln!(text, "{}{separator}{message}", class_text(vm, vm.type_of(exception).as_value()));
    let notes = attribute(name!(vm, "__notes__")).and_then(|notes| attempt(vm, vm.collect(&notes)));
    for note in notes.iter().flatten().take_while(|_| may_go_on(vm)) {
        append(vm, &mut text, &(message_of(vm, note) + "\n"));
    }
    text
}

fn source_line(vm: &Vm, file: &Str, line: i32) -> Option<String> {
    let is_readable = |path: &&str| vm.withheld("_io", Some("open")).is_none() && std::path::Path::new(path).is_file();
    let on_disk = || std::fs::read(file.as_str().filter(is_readable)?).ok();
    let source = embedded_file(vm, file).map(|file| file.contents()).or_else(on_disk)?;
    let text = String::from_utf8_lossy(&source);
    Some(text.trim_start_matches('\u{feff}').lines().nth(usize::try_from(line - 1).ok()?)?.trim().to_owned())
}

fn traceback_text(vm: &Vm, outermost: Option<Ref<Traceback>>) -> String {
    const REPEATS_SHOWN: usize = 3;
    let limit = vm.sys_attr(name!(vm, "tracebacklimit")).and_then(|limit| Some(limit.as_int()?.saturated()));
    let entries = std::iter::successors(outermost, |entry| entry.next.get());
    let places: Vec<_> = entries.map(|entry| (entry.frame.code().clone(), entry.line().unwrap_or(-1))).collect();
    let places = &places[places.len().saturating_sub(limit.unwrap_or(1000).max(0) as usize)..];
    let mut text = String::from(if places.is_empty() { "" } else { "Traceback (most recent call last):\n" });
    let runs = places.chunk_by(|(code, line), (other, other_line)| code.is(other) && line == other_line);
    for run in runs.take_while(|_| may_go_on(vm)) {
        let (code, line) = &run[0];
        let [file, function] = [&code.filename.get(), &code.name].map(|name| quoted(vm, name));
        let mut entry = format!("  File \"{file}\", line {line}, in {function}\n");
        if let Some(source) = source_line(vm, &code.filename.get(), *line).filter(|source| !source.is_empty()) {
            let _ = writeln!(entry, "    {source}");
        }
        run.iter().take(REPEATS_SHOWN).for_each(|_| append(vm, &mut text, &entry));
        if let more @ 1.. = run.len().saturating_sub(REPEATS_SHOWN) {
            let _ = writeln!(text, "  [Previous line repeated {more} more time{}]", if more == 1 { "" } else { "s" });
        }
    }
    text
}

/// Reports the exception on its way up as unraisable, naming `object` in the message.
pub fn ignore_describing(vm: &Vm, _: Raised, context: &str, object: &Value) {
    let exception = vm.take_exception();
    let context = attempt(vm, vm.repr(object)).map_or_else(|| context.into(), |text| format!("{context} {text}"));
    unraisable(vm, exception.into(), &context, None);
}

/// Hands an exception that has nowhere to go to `sys.unraisablehook`.
pub fn unraisable(vm: &Vm, exception: Value, context: &str, object: Option<&Value>) {
    if vm.termination().is_some() {
        return;
    }
    if let Some(exception) = exception.downcast::<Exception>().filter(|exception| !exception.traceback.is_set())
        && let Some(frame) = vm.current_frame()
    {
        let here = Traceback { next: Field::default(), lasti: frame.lasti(), chosen_line: None, frame };
        exception.traceback.set(Some(vm.alloc(here)));
    }
    let details = |exception: &Value, context: &str, object: Option<&Value>| {
        let message = (!context.is_empty()).then(|| format!("Exception ignored {context}"));
        let [class, exception, traceback] = exception_triple(vm, exception);
        [class, exception, traceback, message.into_value(vm), object.into_value(vm)]
    };
    let mut report = details(&exception, context, object);
    if let Some(hook) = vm.sys_attr(name!(vm, "unraisablehook")).filter(|hook| !hook.is_none()) {
        let arguments = UnraisableHookArgs::make(vm, report.clone());
        report = if audit(vm, "sys.unraisablehook", &[hook.clone(), arguments.clone()]).is_err() {
            details(vm.take_exception().as_value(), "in audit hook", None)
        } else if vm.call(&hook, &[arguments]).is_err() {
            details(vm.take_exception().as_value(), "in sys.unraisablehook", Some(&hook))
        } else {
            return;
        };
    }
    attempt(vm, print_unraisable(vm, &report));
}

/// The default `sys.unraisablehook`.
pub fn print_unraisable(vm: &Vm, [class, exception, traceback, message, object]: &[Value; 5]) -> PyResult<()> {
    let Some(stream) = vm.sys_attr(name!(vm, "stderr")).filter(|stream| !stream.is_none()) else { return Ok(()) };
    let message = message.some().map(|message| vm.to_str(message)).transpose()?.map(|message| message.to_string());
    let mut text = match object.some() {
        Some(object) => {
            let object = attempt(vm, vm.repr(object)).map(|text| text.to_string());
            let object = object.as_deref().unwrap_or("<object repr() failed>");
            format!("{}: {object}\n", message.as_deref().unwrap_or("Exception ignored in"))
        }
        None => message.map(|message| message + ":\n").unwrap_or_default(),
    };
    text += &traceback_text(vm, traceback.downcast().cloned());
    if !class.is_none() {
        let detail = exception.some().map(|exception| format!(": {}", message_of(vm, exception)));
        let _ = writeln!(text, "{}{}", class_text(vm, class), detail.unwrap_or_default());
    }
    write_to(vm, &stream, &text.into_value(vm))
}
