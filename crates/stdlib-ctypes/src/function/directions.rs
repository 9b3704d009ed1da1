//! `paramflags`, which gives a C function's parameters names, defaults and directions.

use keelback_core::prelude::*;

use crate::info::{Kind, TypeInfo};

const IN: i64 = 1;
const OUT: i64 = 2;
/// An input that the caller never gives.
const FIXED: i64 = 4;

struct Direction<'a> {
    flags: i64,
    name: Option<&'a Ref<Str>>,
    default: Option<&'a Value>,
}

impl<'a> Direction<'a> {
    fn parse(vm: &Vm, item: &'a Value) -> PyResult<Self> {
        let parse = || {
            let items = item.downcast::<Tuple>()?.items();
            let name = items.get(1).and_then(Value::some).map(|name| name.downcast().ok_or(())).transpose().ok()?;
            let flags = items.first()?.as_int()?.saturated() & (IN | OUT | FIXED);
            (items.len() <= 3).then(|| Self { flags, name, default: items.get(2) })
        };
        parse().ok_or_else(|| vm.type_error("paramflags must be a sequence of (int [,string [,value]]) tuples"))
    }
}

pub fn check(vm: &Vm, directions: &Value, types: Option<Ref<Tuple>>) -> PyResult<Ref<Tuple>> {
    let directions =
        directions.downcast::<Tuple>().ok_or_else(|| vm.type_error("paramflags must be a tuple or None"))?;
    let Some(types) = types else { return Ok(directions.clone()) };
    if types.len() != directions.len() {
        return Err(vm.value_error("paramflags must have the same length as argtypes"));
    }
    for (position, (direction, class)) in (1..).zip(directions.items().iter().zip(types.items())) {
        let is_pointer = TypeInfo::of(class).is_some_and(|info| {
            matches!(info.kind, Kind::Pointer | Kind::Array) || matches!(info.code(), Some(b'P' | b'z' | b'Z'))
        });
        match Direction::parse(vm, direction)?.flags {
            OUT if !is_pointer => {
                let name = class.downcast::<Class>().map_or_else(|| vm.type_name(class), |class| class.name());
                return Err(vm.type_error(format!("'out' parameter {position} must be a pointer type, not {name}")));
            }
            flags if flags & FIXED != 0 && flags != FIXED | IN => {
                return Err(vm.type_error(format!("paramflag value {flags} not supported")));
            }
            _ => {}
        }
    }
    Ok(directions.clone())
}

/// The arguments of one call.
pub struct Bound {
    pub values: Vec<Value>,
    flags: Vec<i64>,
}

/// Somewhere for the function to write an output.
fn receptacle(vm: &Vm, class: &Value) -> PyResult {
    let info = TypeInfo::require(vm, class)?;
    match (info.kind, info.item.get()) {
        (Kind::Array, _) => vm.call(class, &[]),
        (_, Some(target)) => vm.call(target.as_value(), &[]),
        _ => {
            let name = class.downcast::<Class>().map(|class| class.name()).unwrap_or_default();
            Err(vm.type_error(format!("{name} 'out' parameter must be passed as default value")))
        }
    }
}

/// `None` when the function has no `argtypes` for the directions to describe.
pub fn bind(vm: &Vm, directions: &Tuple, types: Option<Ref<Tuple>>, args: Args) -> PyResult<Option<Bound>> {
    let Some(types) = types.filter(|types| !types.is_empty()) else { return Ok(None) };
    let (mut bound, mut used) = (Bound { values: Vec::new(), flags: Vec::new() }, 0);
    for (direction, class) in directions.items().iter().zip(types.items()) {
        let Direction { flags, name, default } = Direction::parse(vm, direction)?;
        let by_name = || args.keywords().find(|&(given, _)| name.is_some_and(|name| **name == **given));
        let value = if flags & FIXED != 0 {
            default.cloned().unwrap_or(Value::small(0))
        } else if flags == OUT {
            default.cloned().map_or_else(|| receptacle(vm, class), Ok)?
        } else if let Some(value) = args.positional().get(used).or_else(|| by_name().map(|(_, value)| value)) {
            used += 1;
            value.clone()
        } else {
            let missing =
                name.map_or("not enough arguments".into(), |name| format!("required argument '{name}' missing"));
            default.cloned().ok_or_else(|| vm.type_error(missing))?
        };
        bound.values.push(value);
        bound.flags.push(flags);
    }
    if used != args.values().len() {
        return Err(vm.type_error(format!("call takes exactly {used} arguments ({} given)", args.values().len())));
    }
    Ok(Some(bound))
}

impl Bound {
    /// What the call gives: its outputs, or the function's result if it has none.
    pub fn outputs(&self, vm: &Vm, result: &Value) -> PyResult {
        let outputs = self.values.iter().zip(&self.flags).filter(|&(_, flags)| flags & OUT != 0);
        let outputs = outputs.map(|(value, &flags)| match flags {
            OUT => vm.call_method(value, name!(vm, "__ctypes_from_outparam__"), &[]),
            _ => Ok(value.clone()),
        });
        Ok(match &outputs.collect::<PyResult<Vec<_>>>()?[..] {
            [] => result.clone(),
            [only] => only.clone(),
            several => vm.tuple_cloned(several).into(),
        })
    }
}
