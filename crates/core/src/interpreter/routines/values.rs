//! Routines that build, change and format values.

use super::super::handlers::items::{assign_plainly, plain_bounds, slice_plainly};
use super::*;

pub fn build_slice(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let (start, stop, step) = (operands[0].clone(), operands[1].clone(), operands.get(2).cloned().unwrap_or_default());
    Ok(vm.alloc(Slice { start, stop, step }).into())
}

pub fn get_slice(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    if let Some(bounds) = plain_bounds(&operands[1], &operands[2], Value::NONE_REF)
        && let Some(part) = slice_plainly(vm, &operands[0], bounds)
    {
        return Ok(part);
    }
    vm.get_item(&operands[0], &build_slice(vm, cx, &operands[1..])?)
}

pub fn set_slice(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    if let Some(bounds) = plain_bounds(&operands[2], &operands[3], Value::NONE_REF)
        && let Some(result) = assign_plainly(vm, &operands[1], bounds, &operands[0])
    {
        return done(result);
    }
    done(vm.set_item(&operands[1], &build_slice(vm, cx, &operands[2..])?, &operands[0]))
}

pub fn delete_item(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    done(vm.del_item(&operands[0], &operands[1]))
}

pub fn build_set(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let set = vm.alloc(Set::default());
    operands.iter().try_for_each(|item| set.add(vm, item)).map(|()| set.into())
}

pub fn build_map(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let dict = vm.dict_with_room(operands.len() / 2);
    operands.chunks_exact(2).try_for_each(|pair| dict.set(vm, &pair[0], pair[1].clone())).map(|()| dict.into())
}

pub fn build_string(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let joined = vm.join(vm.empty_str(), operands);
    joined.unwrap_or_else(|| Err(vm.system_error("bad bytecode: expected str"))).map(Value::from)
}

pub fn convert_value(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let convert = match Conversion::from_arg(cx.arg) {
        Some(Conversion::Repr) => Vm::repr,
        Some(Conversion::Ascii) => Vm::ascii,
        _ => Vm::to_str,
    };
    convert(vm, &operands[0]).map(Value::from)
}

pub fn format(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    vm.format(&operands[0], operands.get(1).map_or(Ok(vm.empty_str()), |spec| expect(vm, spec))?).map(Value::from)
}

pub fn build_class(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    (vm.hooks.service)(vm, Service::BuildClass, operands)
}

pub fn build_template(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    (vm.hooks.service)(vm, Service::BuildTemplate, operands)
}

pub fn build_interpolation(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let spec = operands.get(2).cloned().unwrap_or_else(|| vm.empty_str().to_value());
    (vm.hooks.service)(
        vm,
        Service::BuildInterpolation,
        &[operands[0].clone(), operands[1].clone(), (cx.arg >> 2).into_value(vm), spec],
    )
}

pub fn extend_list(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    if !vm.is_iterable(last(operands)) {
        return Err(vm.type_error(format!("Value after * must be an iterable, not {}", vm.type_name(last(operands)))));
    }
    done(expect::<List>(vm, &operands[0])?.extend(vm, last(operands)))
}

fn expect_set<'a>(vm: &Vm, operand: &'a Value) -> PyResult<&'a Ref<Set>> {
    operand.downcast_exact().ok_or_else(|| vm.system_error("bad bytecode: expected set"))
}

pub fn add_to_set(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    // A program can bind `__conditional_annotations__` to anything.
    let complain = || vm.type_error(format!("expected a set, not '{}'", vm.type_name(&operands[0])));
    done(operands[0].downcast_exact::<Set>().ok_or_else(complain)?.add(vm, last(operands)))
}

pub fn update_set(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    done(expect_set(vm, &operands[0])?.update(vm, last(operands)))
}

pub fn add_to_map(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    done(expect::<Dict>(vm, &operands[0])?.set(vm, &operands[operands.len() - 2], last(operands).clone()))
}

pub fn update_map(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let result = vm.catch::<exc::AttributeError, _>(expect::<Dict>(vm, &operands[0])?.update(vm, last(operands)))?;
    done(result.ok_or_else(|| vm.type_error(format!("'{}' object is not a mapping", vm.type_name(last(operands))))))
}

/// Takes a call's callable, spare register, arguments and keywords, and last the mapping to merge into those.
pub fn merge_keywords(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let (keywords, mapping) = (expect::<Dict>(vm, &operands[3])?, last(operands));
    let complain =
        |complaint: String| Err(vm.type_error(format!("{} {complaint}", vm.describe_callable(&operands[0])?)));
    if let Some(others) = vm.as_plain_dict(mapping).filter(|others| others.is_empty() || keywords.is_empty()) {
        return if others.is_empty() { Ok(Value::NONE) } else { done(keywords.update(vm, mapping)) };
    }
    let merged = vm.for_each_pair(mapping, |key, hash, value| match keywords.find(vm, key, hash)? {
        None => keywords.push_absent(vm, key, hash, value),
        Some(_) => complain(format!("got multiple values for keyword argument '{}'", vm.to_str(key)?)),
    });
    let not_a_mapping = || complain(format!("argument after ** must be a mapping, not {}", vm.type_name(mapping)));
    done(vm.catch::<exc::AttributeError, _>(merged)?.map_or_else(not_a_mapping, Ok))
}

pub fn length(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    Ok(vm.len(&operands[0])?.into_value(vm))
}

pub fn match_sequence(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    Ok(vm.shape_of(&operands[0]).class().flags().contains(Flags::SEQUENCE).into())
}

pub fn match_mapping(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    Ok(vm.shape_of(&operands[0]).class().flags().contains(Flags::MAPPING).into())
}

pub fn match_keys(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    (vm.hooks.service)(vm, Service::MatchKeys, operands)
}

pub fn match_class(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    (vm.hooks.service)(
        vm,
        Service::MatchClass,
        &[operands[0].clone(), operands[1].clone(), operands[2].clone(), cx.arg.into_value(vm)],
    )
}

pub fn intrinsic_1(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    match Intrinsic1::from_arg(cx.arg).unwrap_or(Intrinsic1::Invalid) {
        Intrinsic1::Invalid => Err(vm.system_error("Accessed invalid intrinsic function")),
        Intrinsic1::UnaryPositive => vm.unary(Slot::Pos, &operands[0]),
        Intrinsic1::ListToTuple => vm.to_tuple(&operands[0]).map(Value::from),
        Intrinsic1::AsyncGenWrap => Ok(vm.alloc(AsyncYield(operands[0].clone())).into()),
        Intrinsic1::StopIterationError => escaped_stop(vm, cx.fp().code().flags, &operands[0]),
        other => (vm.hooks.service)(vm, Service::Intrinsic1(other), operands),
    }
}

/// Turns a `StopIteration` that is leaving a generator into an error.
fn escaped_stop(vm: &Vm, flags: CodeFlags, exception: &Value) -> PyResult {
    let is_async = flags.contains(CodeFlags::ASYNC_GENERATOR);
    let stop = match exception {
        _ if vm.is_of::<exc::StopIteration>(exception) => "StopIteration",
        _ if is_async && vm.is_of::<exc::StopAsyncIteration>(exception) => "StopAsyncIteration",
        _ => return Ok(exception.clone()),
    };
    let kind = if is_async {
        "async generator"
    } else if flags.contains(CodeFlags::COROUTINE) {
        "coroutine"
    } else {
        "generator"
    };
    let error =
        vm.bare_exception(vm.class::<exc::RuntimeError>(), vm.tuple([format!("{kind} raised {stop}").into_value(vm)]));
    error.context.set(exception.downcast().cloned());
    error.set_cause(exception.downcast().cloned());
    Ok(error.into())
}

pub fn intrinsic_2(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    match Intrinsic2::from_arg(cx.arg).unwrap_or(Intrinsic2::Invalid) {
        Intrinsic2::Invalid => Err(vm.system_error("Accessed invalid intrinsic function")),
        Intrinsic2::SetFunctionTypeParams => {
            expect::<Function>(vm, &operands[0])?.type_params.set(Some(operands[1].clone()));
            Ok(operands[0].clone())
        }
        other => (vm.hooks.service)(vm, Service::Intrinsic2(other), operands),
    }
}
