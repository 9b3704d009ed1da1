//! Routines for names, functions and imports.

use super::*;

pub fn load_locals(_: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    Ok(cx.namespace())
}

pub fn no_namespace(vm: &Vm, _: &mut Context, _: &[Value]) -> PyResult {
    Err(vm.system_error("no locals found"))
}

pub fn delete_name(vm: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    done(vm.del_item(&cx.namespace(), cx.name().as_value()).map_err(|_| globals::undefined(vm, cx.name())))
}

pub fn delete_global(vm: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    cx.fp().function().globals.remove_str(cx.name()).ok_or_else(|| globals::undefined(vm, cx.name()))
}

pub fn delete_cell(vm: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    cx.cell(vm)?.contents.take().ok_or_else(|| cx.unbound(vm))
}

pub fn delete_attribute(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    done(vm.del_attr(&operands[0], cx.name()))
}

pub fn load_from_mapping_or_cell(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    match vm.find_item(&operands[0], &cx.fp().code().local_names.items()[cx.arg as usize])? {
        Some(value) => Ok(value),
        None => cx.cell(vm)?.contents.get().ok_or_else(|| cx.unbound(vm)),
    }
}

pub fn load_from_mapping_or_globals(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    globals::find(vm, &operands[0], cx.name())?.map_or_else(|| globals::global_or_builtin(vm, cx.fp(), cx.name()), Ok)
}

pub fn set_up_annotations(vm: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    let (namespace, name) = (cx.namespace(), name!(vm, "__annotations__"));
    globals::find(vm, &namespace, name)?
        .map_or_else(|| done(vm.set_item(&namespace, name.as_value(), vm.new_dict().as_value())), Ok)
}

pub fn load_build_class(vm: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    let found = globals::find(vm, &cx.fp().function().builtins, name!(vm, "__build_class__"))?;
    found.ok_or_else(|| vm.raise::<exc::NameError>("__build_class__ not found"))
}

/// A built-in function, unless a program has replaced it. Compiled code only asks whether something is this.
fn original_builtin(vm: &Vm, name: &Ref<Str>) -> Value {
    let is_original = |native: &Ref<NativeFunction>| {
        native.def.name.as_bytes() == name.as_bytes() && native.receiver.is(vm.builtins().as_value())
    };
    vm.builtins()
        .dict()
        .get_str(name)
        .filter(|current| current.downcast().is_some_and(is_original))
        .unwrap_or(Word::UNBOUND.owned())
}

pub fn load_common_constant(vm: &Vm, cx: &mut Context, _: &[Value]) -> PyResult {
    use keelback_bytecode::CommonConstant as Common;
    Ok(match Common::from_arg(cx.arg) {
        Some(Common::AssertionError) => vm.class::<exc::AssertionError>().to_value(),
        Some(Common::NotImplementedError) => vm.class::<exc::NotImplementedError>().to_value(),
        Some(Common::Tuple) => vm.class::<Tuple>().to_value(),
        Some(Common::All) => original_builtin(vm, name!(vm, "all")),
        Some(Common::Any) => original_builtin(vm, name!(vm, "any")),
        None => return Err(vm.system_error("bad bytecode: no such constant")),
    })
}

pub fn make_function(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let outer = cx.fp().function();
    Ok(vm
        .function_with_builtins(
            expect::<Code>(vm, &operands[0])?.clone(),
            &outer.globals,
            vm.builtins_for(&outer.globals),
        )
        .into())
}

pub fn set_function_attribute(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let (value, function) = (&operands[0], expect::<Function>(vm, &operands[1])?);
    match FunctionAttribute::from_arg(cx.arg) {
        Some(FunctionAttribute::Defaults) => function.defaults.set(Some(expect::<Tuple>(vm, value)?.clone())),
        Some(FunctionAttribute::KeywordDefaults) => {
            function.keyword_defaults.set(Some(expect::<Dict>(vm, value)?.clone()))
        }
        Some(FunctionAttribute::Closure) => function.closure.set(Some(expect::<Tuple>(vm, value)?.clone())),
        Some(FunctionAttribute::Annotations) => function.annotations.set(Some(value.clone())),
        Some(FunctionAttribute::Annotate) => {
            if let Some(annotate) = value.downcast::<Function>() {
                annotate.qualname.set(vm.concat(&function.qualname.get(), name!(vm, ".__annotate__"))?);
            }
            function.annotate.set(Some(value.clone()));
        }
        None => return Err(vm.system_error("bad bytecode: no such function attribute")),
    }
    Ok(function.to_value())
}

/// Takes the level and the names to import.
pub fn import_name(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let function = cx.fp().function();
    let import = globals::find(vm, &function.builtins, name!(vm, "__import__"))?;
    let import = import.ok_or_else(|| vm.raise_with::<exc::ImportError>(&["__import__ not found".into_value(vm)]))?;
    let locals = if cx.fp().code().flags.contains(CodeFlags::OPTIMIZED) { Value::NONE } else { cx.namespace() };
    vm.call(
        &import,
        &[cx.name().to_value(), function.globals.to_value(), locals, operands[1].clone(), operands[0].clone()],
    )
}

pub fn import_from(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    (vm.hooks.service)(vm, Service::ImportFrom, &[operands[0].clone(), cx.name().to_value()])
}
