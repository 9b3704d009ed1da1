//! The built-in functions that talk to the user.

use std::slice::from_ref;

use keelback_core::prelude::*;

use crate::runtime::{audit, imported_module, required_sys_attr};

fn flush(vm: &Vm, file: &Value) -> PyResult<()> {
    vm.call_method(file, name!(vm, "flush"), &[]).map(drop)
}

/// A line from the editor, if the program has imported `readline` and the user is at a terminal.
fn edited_line(vm: &Vm, prompt: Option<&Value>) -> PyResult<Option<Value>> {
    let Some(module) = imported_module(vm, name!(vm, "readline"))? else { return Ok(None) };
    let Some(edit) = vm.find_attr(&module, name!(vm, "_edit_line"))? else { return Ok(None) };
    Ok(vm.call(&edit, prompt.map_or(&[], from_ref))?.into_ref::<Str>().ok().map(Into::into))
}

fn punctuation<'a>(vm: &'a Vm, value: &'a Value, name: &str, default: u8) -> PyResult<&'a Ref<Str>> {
    let Some(value) = value.some() else { return Ok(vm.latin1(default)) };
    value
        .downcast()
        .ok_or_else(|| vm.type_error(format!("{name} must be None or a string, not {}", vm.type_name(value))))
}

#[functions("builtins")]
pub mod functions {
    /// Write the values to `file`, or else to `sys.stdout`, with `sep` between them and `end` after them.
    #[function("*args, sep=' ', end='\\n', file=None, flush=False")]
    fn print(vm: &Vm, values: &[Value], sep: &Value, end: &Value, file: Option<Value>, flushes: bool) -> PyResult<()> {
        let file = file.map_or_else(|| required_sys_attr(vm, name!(vm, "stdout")), Ok)?;
        if file.is_none() {
            return Ok(());
        }
        let (sep, end) = (punctuation(vm, sep, "sep", b' ')?, punctuation(vm, end, "end", b'\n')?);
        let write = vm.get_attr(&file, name!(vm, "write"))?;
        let show = |value| vm.call(&write, from_ref(vm.to_str(value)?.as_value())).map(drop);
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                show(sep.as_value())?;
            }
            show(value)?;
        }
        show(end.as_value())?;
        if flushes { flush(vm, &file) } else { Ok(()) }
    }

    /// Show a prompt, and read a line from `sys.stdin` without its newline. At the end of input, raise EOFError.
    #[function("prompt='', /")]
    fn input(vm: &Vm, prompt: Option<&Value>) -> PyResult {
        let stream = |name| match required_sys_attr(vm, name)? {
            stream if stream.is_none() => Err(vm.runtime_error(format!("lost sys.{name}"))),
            stream => Ok(stream),
        };
        let (input, output, errors) =
            (stream(name!(vm, "stdin"))?, stream(name!(vm, "stdout"))?, stream(name!(vm, "stderr"))?);
        audit(vm, "builtins.input", &[prompt.into_value(vm)])?;
        vm.catch::<exc::Exception, _>(flush(vm, &errors))?;
        if let Some(line) = edited_line(vm, prompt)? {
            return Ok(line);
        }
        if let Some(prompt) = prompt {
            vm.call_method(&output, name!(vm, "write"), &[vm.to_str(prompt)?.into()])?;
        }
        vm.catch::<exc::Exception, _>(flush(vm, &output))?;
        let line = vm.call_method(&input, name!(vm, "readline"), &[])?;
        let (bytes, text) = match (line.downcast::<Str>(), line.downcast::<Bytes>()) {
            (Some(text), _) => (text.as_bytes(), Some(text.as_wtf8())),
            (_, Some(bytes)) => (bytes.as_slice(), None),
            _ => return Err(vm.type_error("object.readline() returned non-string")),
        };
        if bytes.is_empty() {
            return Err(vm.raise::<exc::EOFError>("EOF when reading a line"));
        }
        let kept = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        Ok(text.map_or_else(|| kept.into_value(vm), |text| text[..kept.len()].into_value(vm)))
    }

    /// Call `sys.breakpointhook`, which enters the debugger unless the program has replaced it.
    #[function]
    fn breakpoint(vm: &Vm, args: Args) -> PyResult {
        let hook = required_sys_attr(vm, name!(vm, "breakpointhook"))?;
        audit(vm, "builtins.breakpoint", from_ref(&hook))?;
        vm.call_with(&hook, args)
    }
}
