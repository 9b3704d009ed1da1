//! `slice`.

use keelback_core::objects::Slice;
use keelback_core::prelude::*;

/// The start, stop and step that `slice` selects from a sequence of any length.
pub(super) fn clip(vm: &Vm, slice: &Slice, length: &IBig) -> PyResult<[IBig; 3]> {
    let read = |bound: &Value| match bound.some() {
        None => Ok(None),
        Some(bound) if vm.has_slot(bound, Slot::Index) => keelback_core::native::receiver::<IBig>(vm, bound).map(Some),
        Some(bound) => vm.to_slice_bound(bound).map(|bound| Some(bound.into())),
    };
    let step = read(&slice.step)?.unwrap_or(IBig::ONE);
    if step.is_zero() {
        return Err(vm.value_error("slice step cannot be zero"));
    }
    let backwards = step < IBig::ZERO;
    let (lowest, highest) = if backwards { (IBig::NEG_ONE, length - 1) } else { (IBig::ZERO, length.clone()) };
    let clip = |bound: IBig| {
        if bound < IBig::ZERO { (bound + length).max(lowest.clone()) } else { bound.min(highest.clone()) }
    };
    let (start, stop) = (read(&slice.start)?.map(clip), read(&slice.stop)?.map(clip));
    let (first, last) = if backwards { (highest, lowest) } else { (lowest, highest) };
    Ok([start.unwrap_or(first), stop.unwrap_or(last), step])
}

fn parts(vm: &Vm, slice: &Slice) -> Value {
    (&slice.start, &slice.stop, &slice.step).into_value(vm)
}

#[methods(Slice)]
pub(super) mod methods {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, first: Value, stop: Option<Value>, step: Option<Value>) -> Ref<Slice> {
        let (start, stop) = match stop {
            Some(stop) => (first, stop),
            None => (Value::NONE, first),
        };
        vm.alloc(Slice { start, stop, step: step.unwrap_or_default() })
    }

    #[member]
    fn start(this: &Slice) -> &Value {
        &this.start
    }

    #[member]
    fn stop(this: &Slice) -> &Value {
        &this.stop
    }

    #[member]
    fn step(this: &Slice) -> &Value {
        &this.step
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Slice) -> PyResult<Ref<Str>> {
        let parts = vm.repr(&parts(vm, this))?;
        vm.concat(name!(vm, "slice"), &parts)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Slice, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Slice>() else { return Ok(Value::NOT_IMPLEMENTED) };
        vm.compare(op, &parts(vm, this), &parts(vm, other))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Slice) -> PyResult<i64> {
        vm.hash(&parts(vm, this))
    }

    /// The start, stop and step of the indices that the slice selects from a sequence of this length.
    #[method]
    fn indices(vm: &Vm, this: &Slice, length: IBig) -> PyResult<(IBig, IBig, IBig)> {
        if length < IBig::ZERO {
            return Err(vm.value_error("length should not be negative"));
        }
        clip(vm, this, &length).map(Into::into)
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Slice) -> Value {
        (vm.class::<Slice>(), parts(vm, this)).into_value(vm)
    }
}
