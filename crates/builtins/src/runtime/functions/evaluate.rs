//! `compile`, `eval` and `exec`.

use keelback_core::CodeFlags;
use keelback_core::native::receiver;
use keelback_core::objects::ClosureCell;
use keelback_core::prelude::*;

use super::caller_locals;
use crate::runtime::audit;
use crate::text::buffer::BytesLike;
use crate::text::codecs::fs_decode;

/// The flags of `compile` that are no features of `__future__`.
const ONLY_TREE: u32 = 0x400;
const OTHER_FLAGS: u32 = 0x10 | 0x200 | 0x1000 | 0x2000 | 0x4000 | 0x8000;

fn inherited_futures(vm: &Vm) -> u32 {
    vm.current_code().map_or(0, |code| (code.flags & CodeFlags::FUTURES).bits())
}

/// The name of a source file, from text, bytes or a path object.
pub fn file_name(vm: &Vm, name: &Value) -> PyResult<Ref<Str>> {
    let is_plain = name.is_a::<Str>() || name.is_a::<Bytes>();
    let path = if is_plain { Some(name.clone()) } else { vm.call_special(name, name!(vm, "__fspath__"), &[])? };
    let Some(path) = path else {
        return Err(vm.type_error(format!("expected str, bytes or os.PathLike object, not {}", vm.type_name(name))));
    };
    let text = path.downcast::<Str>().cloned().or_else(|| Some(fs_decode(vm, path.downcast::<Bytes>()?.as_slice())));
    let text = text.ok_or_else(|| {
        let (class, got) = (vm.type_name(name), vm.type_name(&path));
        vm.type_error(format!("expected {class}.__fspath__() to return str or bytes, not {got}"))
    })?;
    if text.as_bytes().contains(&0) { Err(vm.value_error("embedded null character")) } else { Ok(text) }
}

/// The code for the first argument of `eval` or `exec`, whose name is the mode.
fn compiled(vm: &Vm, source: &Value, mode: &str) -> PyResult<Ref<Code>> {
    if let Some(code) = source.downcast::<Code>() {
        return Ok(code.clone());
    }
    vm.ensure_copies(1, source)?;
    let indent = |text: &[u8]| text.iter().take_while(|&&byte| mode == "eval" && matches!(byte, b' ' | b'\t')).count();
    let source = match source.downcast::<Str>() {
        Some(text) if indent(text.as_bytes()) == 0 => source.clone(),
        Some(text) => text.as_wtf8()[indent(text.as_bytes())..].into_value(vm),
        None => match vm.catch::<exc::TypeError, _>(receiver::<BytesLike>(vm, source))? {
            Some(buffer) => buffer.with(|bytes| bytes[indent(bytes)..].into_value(vm)),
            None => return Err(vm.type_error(format!("{mode}() arg 1 must be a string, bytes or code object"))),
        },
    };
    let code = (vm.hooks.compile)(vm, &source, name!(vm, "<string>"), mode, inherited_futures(vm), -1, -1)?;
    receiver::<&Ref<Code>>(vm, &code).cloned()
}

/// The globals and locals to run in: those given, or else the caller's.
fn scopes(vm: &Vm, globals: Option<&Ref<Dict>>, locals: Option<&Value>) -> PyResult<(Ref<Dict>, Value)> {
    let locals = match (locals, globals) {
        (Some(locals), _) => locals.clone(),
        (None, Some(globals)) => globals.to_value(),
        (None, None) => caller_locals(vm)?,
    };
    let globals = globals.cloned().or_else(|| vm.current_globals());
    let globals = globals.ok_or_else(|| vm.system_error("globals and locals cannot be NULL"))?;
    let name = name!(vm, "__builtins__");
    if globals.get_str(name).is_none() {
        vm.set_item(globals.as_value(), name.as_value(), &vm.current_builtins())?;
    }
    Ok((globals, locals))
}

fn run(vm: &Vm, code: Ref<Code>, (globals, locals): (Ref<Dict>, Value), closure: Option<Ref<Tuple>>) -> PyResult {
    audit(vm, "exec", &[code.to_value()])?;
    let function = vm.new_function(code, &globals);
    function.closure.set(closure);
    vm.run_in_namespace(&function, &locals)
}

fn checked_closure(vm: &Vm, code: &Code, closure: Option<&Value>) -> PyResult<Option<Ref<Tuple>>> {
    let wanted = code.free_count();
    let fits = |cells: &&Ref<Tuple>| cells.len() == wanted && cells.items().iter().all(Value::is_a::<ClosureCell>);
    match (closure, closure.and_then(Value::downcast_exact).filter(fits)) {
        (None, _) if wanted == 0 => Ok(None),
        _ if wanted == 0 => Err(vm.type_error("cannot use a closure with this code object")),
        (_, Some(cells)) => Ok(Some(cells.clone())),
        (_, None) => Err(vm.type_error(format!("code object requires a closure of exactly length {wanted}"))),
    }
}

#[functions("builtins")]
pub mod functions {
    /// Compile source or a syntax tree to a code object, for `exec` or `eval` to run.
    ///
    /// The mode is 'exec' for a module, 'eval' for an expression and 'single' for an interactive statement.
    /// The caller's `__future__` features apply unless `dont_inherit` is true.
    #[function("source, filename, mode, flags=0, dont_inherit=False, optimize=-1, *, _feature_version=-1")]
    #[expect(clippy::too_many_arguments)]
    fn compile(
        vm: &Vm,
        source: &Value,
        filename: &Value,
        mode: &str,
        flags: i32,
        stands_alone: bool,
        optimize: i32,
        feature_version: i32,
    ) -> PyResult {
        let (filename, flags) = (file_name(vm, filename)?, flags as u32);
        let wants_tree = flags & ONLY_TREE != 0;
        Err(vm.value_error(match mode {
            _ if mode.contains('\0') => "embedded null character",
            _ if flags & !(CodeFlags::FUTURES.bits() | ONLY_TREE | OTHER_FLAGS) != 0 => "compile(): unrecognised flags",
            _ if !(-1..=2).contains(&optimize) => "compile(): invalid optimize value",
            "func_type" if !wants_tree => "compile() mode 'func_type' requires flag PyCF_ONLY_AST",
            "exec" | "eval" | "single" | "func_type" => {
                let flags = if stands_alone { flags } else { flags | inherited_futures(vm) };
                return (vm.hooks.compile)(vm, source, &filename, mode, flags, optimize, feature_version);
            }
            _ if wants_tree => "compile() mode must be 'exec', 'eval', 'single' or 'func_type'",
            _ => "compile() mode must be 'exec', 'eval' or 'single'",
        }))
    }

    /// The value of an expression, given as source or a code object. The names default to the caller's.
    #[function("source, /, globals=None, locals=None")]
    fn eval(vm: &Vm, source: &Value, globals: Option<&Value>, locals: Option<&Value>) -> PyResult {
        if locals.is_some_and(|locals| !vm.has_slot(locals, Slot::GetItem)) {
            return Err(vm.type_error("locals must be a mapping"));
        }
        if let Some(other) = globals.filter(|globals| !globals.is_a::<Dict>()) {
            return Err(vm.type_error(if vm.has_slot(other, Slot::GetItem) {
                "globals must be a real dict; try eval(expr, {}, mapping)"
            } else {
                "globals must be a dict"
            }));
        }
        let (scopes, code) = (scopes(vm, globals.and_then(Value::downcast), locals)?, compiled(vm, source, "eval")?);
        if code.free_count() > 0 {
            return Err(vm.type_error("code object passed to eval() may not contain free variables"));
        }
        run(vm, code, scopes, None)
    }

    /// Run statements, given as source or a code object. The names default to the caller's.
    #[function("source, /, globals=None, locals=None, *, closure=None")]
    fn exec(
        vm: &Vm,
        source: &Value,
        globals: Option<&Value>,
        locals: Option<&Value>,
        closure: Option<&Value>,
    ) -> PyResult<()> {
        if let Some(other) = globals.filter(|globals| !globals.is_a::<Dict>()) {
            return Err(vm.type_error(format!("exec() globals must be a dict, not {}", vm.type_name(other))));
        }
        if let Some(other) = locals.filter(|locals| !vm.has_slot(locals, Slot::GetItem)) {
            return Err(vm.type_error(format!("locals must be a mapping or None, not {}", vm.type_name(other))));
        }
        if closure.is_some() && !source.is_a::<Code>() {
            return Err(vm.type_error("closure can only be used when source is a code object"));
        }
        let (scopes, code) = (scopes(vm, globals.and_then(Value::downcast), locals)?, compiled(vm, source, "exec")?);
        let closure = checked_closure(vm, &code, closure)?;
        run(vm, code, scopes, closure).map(drop)
    }
}
