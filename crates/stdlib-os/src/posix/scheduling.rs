//! Priorities, scheduling policies and the processors that a process may use.

use keelback_builtins::containers::structs::field;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

use crate::clock::Nanoseconds;
use crate::sys::{self, Errno, Status, c, constants, filled};

/// As many processors as Linux can be built for.
const MOST_PROCESSORS: usize = 8192;
type ProcessorMask = [u64; MOST_PROCESSORS / 64];

/// A scheduling priority.
#[class("posix.sched_param", base = Tuple, methods = [parameters])]
pub struct SchedParam;

#[methods(SchedParam)]
mod parameters {
    #[new("sched_priority")]
    pub(super) fn new(vm: &Vm, _class: &Value, priority: Value) -> Ref<Tuple> {
        vm.native_tuple(SchedParam::def(), vec![priority].drain(..))
    }

    #[getter]
    fn sched_priority(this: &Ref<Tuple>) -> Value {
        field(this, 0)
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Tuple>) -> (Value, (Value,)) {
        (vm.class::<SchedParam>().to_value(), (field(this, 0),))
    }

    #[method("*, sched_priority=?")]
    fn __replace__(vm: &Vm, this: &Ref<Tuple>, priority: Option<Value>) -> Ref<Tuple> {
        new(vm, this.as_value(), priority.unwrap_or_else(|| field(this, 0)))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Tuple>) -> PyResult<String> {
        Ok(format!("posix.sched_param(sched_priority={})", vm.repr(&field(this, 0))?))
    }
}

pub struct Priority(pub libc::sched_param);

impl FromArg<'_> for Priority {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        let given = value.downcast::<Tuple>().filter(|_| value.is_exactly::<SchedParam>());
        let priority =
            vm.to_i64(&field(given.ok_or_else(|| vm.type_error("must have a sched_param object"))?, 0), "long")?;
        let sched_priority = priority.try_into().map_err(|_| vm.overflow_error("sched_priority out of range"))?;
        Ok(Self(libc::sched_param { sched_priority }))
    }
}

/// For the calls whose -1 may be a result.
pub fn unless_errno_changes<T>(vm: &Vm, call: impl FnOnce() -> T) -> PyResult<T> {
    Errno::clear();
    let result = call();
    Errno::returned(Errno::last().0).or_raise(vm).map(|()| result)
}

#[functions("posix")]
pub mod functions {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict, PRIO_PROCESS PRIO_PGRP PRIO_USER SCHED_OTHER SCHED_NORMAL SCHED_FIFO SCHED_RR SCHED_BATCH);
        constants!(vm, dict, SCHED_IDLE SCHED_DEADLINE SCHED_RESET_ON_FORK);
        Ok(())
    }

    /// Add to this process's niceness, and return the new one.
    #[function]
    fn nice(vm: &Vm, increment: i32) -> PyResult<i32> {
        unless_errno_changes(vm, || c::nice(increment))
    }

    /// Return the niceness of a process, a process group or a user.
    #[function("which, who")]
    fn getpriority(vm: &Vm, which: i32, who: i32) -> PyResult<i32> {
        unless_errno_changes(vm, || c::getpriority(which, who))
    }

    /// Set the niceness of a process, a process group or a user.
    #[function("which, who, priority")]
    fn setpriority(vm: &Vm, which: i32, who: i32, priority: i32) -> PyResult<()> {
        c::setpriority(which, who, priority).done(vm)
    }

    /// Let other threads and processes run.
    #[function]
    fn sched_yield(vm: &Vm) -> PyResult<()> {
        sys::unlocked(vm, || c::sched_yield()).done(vm)
    }

    /// Return a policy's highest priority.
    #[function("policy")]
    fn sched_get_priority_max(vm: &Vm, policy: i32) -> PyResult<i32> {
        c::sched_get_priority_max(policy).or_os_error(vm)
    }

    /// Return a policy's lowest priority.
    #[function("policy")]
    fn sched_get_priority_min(vm: &Vm, policy: i32) -> PyResult<i32> {
        c::sched_get_priority_min(policy).or_os_error(vm)
    }

    /// Return a process's priority. 0 stands for this process.
    #[function]
    fn sched_getparam(vm: &Vm, pid: i32) -> PyResult<Ref<Tuple>> {
        let mut result = libc::sched_param { sched_priority: 0 };
        c::sched_getparam(pid, &mut result).done(vm)?;
        Ok(parameters::new(vm, Value::NONE_REF, Value::small(result.sched_priority)))
    }

    /// Set a process's priority.
    #[function]
    fn sched_setparam(vm: &Vm, pid: i32, param: Priority) -> PyResult<()> {
        c::sched_setparam(pid, &param.0).done(vm)
    }

    /// Return a process's policy.
    #[function]
    fn sched_getscheduler(vm: &Vm, pid: i32) -> PyResult<i32> {
        c::sched_getscheduler(pid).or_os_error(vm)
    }

    /// Set a process's policy and priority.
    #[function]
    fn sched_setscheduler(vm: &Vm, pid: i32, policy: i32, param: Priority) -> PyResult<()> {
        c::sched_setscheduler(pid, policy, &param.0).done(vm)
    }

    /// Return the seconds in one turn of a round-robin process.
    #[function]
    fn sched_rr_get_interval(vm: &Vm, pid: i32) -> PyResult<f64> {
        Ok(Nanoseconds::from(filled(|turn| c::sched_rr_get_interval(pid, turn)).or_raise(vm)?).seconds())
    }

    /// Return the set of processors that a process may use.
    #[function]
    fn sched_getaffinity(vm: &Vm, pid: i32) -> PyResult {
        let mut mask: ProcessorMask = [0; _];
        // SAFETY: the pointer and the size are those of an array.
        unsafe { libc::sched_getaffinity(pid, size_of_val(&mask), mask.as_mut_ptr().cast()) }.done(vm)?;
        let processors = (0..MOST_PROCESSORS).filter(|number| mask[number / 64] >> (number % 64) & 1 == 1);
        let processors: Vec<_> = processors.map(|number| number.into_value(vm)).collect();
        vm.call(vm.class::<Set>().as_value(), &[processors.into_value(vm)])
    }

    /// Restrict a process to some processors.
    #[function]
    fn sched_setaffinity(vm: &Vm, pid: i32, mask: &Value) -> PyResult<()> {
        let mut bits: ProcessorMask = [0; _];
        vm.for_each(mask, |number| {
            let not_int = || {
                vm.type_error(format!(
                    "expected an iterator of ints, but iterator yielded <class '{}'>",
                    vm.type_name(&number)
                ))
            };
            match number.as_int().ok_or_else(not_int)?.saturated() {
                ..0 => Err(vm.value_error("negative CPU number")),
                0x7fff_ffff.. => Err(vm.overflow_error("CPU number too large")),
                number => {
                    bits.get_mut(number as usize / 64).into_iter().for_each(|word| *word |= 1 << (number % 64));
                    Ok(())
                }
            }
        })?;
        // SAFETY: the pointer and the size are those of an array.
        unsafe { libc::sched_setaffinity(pid, size_of_val(&bits), bits.as_ptr().cast()) }.done(vm)
    }
}
