//! Tracing, profiling and `sys.monitoring`. The interpreter reports no events, so asking for some is an error.

use std::cell::RefCell;

use keelback_builtins::runtime::{audit, namespace};
use keelback_core::prelude::*;

fn refuse_if(vm: &Vm, wants_events: bool, what: &str) -> PyResult<()> {
    if wants_events {
        Err(vm.raise::<exc::NotImplementedError>(format!("Keelback does not support {what}")))
    } else {
        Ok(())
    }
}

#[functions("sys")]
pub mod tracing {
    /// Accept None. Keelback does not support trace functions.
    #[function]
    #[function(name = "_settraceallthreads")]
    fn settrace(vm: &Vm, function: &Value) -> PyResult<()> {
        audit(vm, "sys.settrace", &[])?;
        refuse_if(vm, !function.is_none(), "trace functions")
    }

    /// Accept None. Keelback does not support profile functions.
    #[function]
    #[function(name = "_setprofileallthreads")]
    fn setprofile(vm: &Vm, function: &Value) -> PyResult<()> {
        audit(vm, "sys.setprofile", &[])?;
        refuse_if(vm, !function.is_none(), "profile functions")
    }

    /// None, since no such function can be set.
    #[function]
    #[function(name = "getprofile")]
    fn gettrace() {}

    /// Call `func(*args)`.
    #[function]
    fn call_tracing(vm: &Vm, func: &Value, args: &Tuple) -> PyResult {
        vm.call(func, args.items())
    }
}

const EVENTS: &str = "PY_START PY_RESUME PY_RETURN PY_YIELD CALL LINE INSTRUCTION JUMP BRANCH_LEFT BRANCH_RIGHT \
                      STOP_ITERATION RAISE EXCEPTION_HANDLED PY_UNWIND PY_THROW RERAISE C_RETURN C_RAISE BRANCH";

#[derive(Default)]
struct Tools([RefCell<Option<Value>>; 6]);

fn tool(vm: &Vm, id: i32) -> PyResult<&RefCell<Option<Value>>> {
    let found = vm.state::<Tools>().0.get(id as usize);
    found.ok_or_else(|| vm.value_error(format!("invalid tool {id} (must be between 0 and 5)")))
}

/// Lets debuggers and profilers claim an identity. Keelback sends them no events.
#[module("sys.monitoring")]
pub mod monitoring {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let events = EVENTS.split(' ').zip(0..).map(|(name, bit)| (name, Value::small(1 << bit)));
        dict.define(vm, "events", namespace(vm, &events.chain([("NO_EVENTS", Value::small(0))]).collect::<Vec<_>>()));
        for (name, id) in [("DEBUGGER_ID", 0), ("COVERAGE_ID", 1), ("PROFILER_ID", 2), ("OPTIMIZER_ID", 5)] {
            dict.define(vm, name, id);
        }
        for name in ["DISABLE", "MISSING"] {
            dict.define(vm, name, vm.alloc_plain(vm.class::<Object>())?);
        }
        Ok(())
    }

    /// Claim an identity under a name.
    #[function]
    fn use_tool_id(vm: &Vm, tool_id: i32, name: &Value) -> PyResult<()> {
        let tool = tool(vm, tool_id)?;
        if !name.is_a::<Str>() {
            return Err(vm.value_error("tool name must be a str"));
        }
        if tool.borrow().is_some() {
            return Err(vm.value_error(format!("tool {tool_id} is already in use")));
        }
        tool.replace(Some(name.clone()));
        Ok(())
    }

    /// Give an identity up.
    #[function]
    fn free_tool_id(vm: &Vm, tool_id: i32) -> PyResult<()> {
        tool(vm, tool_id).map(|tool| drop(tool.take()))
    }

    /// Remove a tool's events and callbacks.
    #[function]
    fn clear_tool_id(vm: &Vm, tool_id: i32) -> PyResult<()> {
        tool(vm, tool_id).map(drop)
    }

    /// The name under which an identity is claimed, or None.
    #[function]
    fn get_tool(vm: &Vm, tool_id: i32) -> PyResult<Option<Value>> {
        Ok(tool(vm, tool_id)?.borrow().clone())
    }

    /// Accept None. Keelback does not support callbacks.
    #[function]
    fn register_callback(vm: &Vm, tool_id: i32, _event: i32, func: &Value) -> PyResult<()> {
        tool(vm, tool_id)?;
        refuse_if(vm, !func.is_none(), "monitoring callbacks")
    }

    /// Accept the empty set of events.
    #[function]
    fn set_events(vm: &Vm, tool_id: i32, event_set: i32) -> PyResult<()> {
        tool(vm, tool_id)?;
        refuse_if(vm, event_set != 0, "monitoring events")
    }

    /// Accept the empty set of events.
    #[function]
    fn set_local_events(vm: &Vm, tool_id: i32, _code: &Code, event_set: i32) -> PyResult<()> {
        set_events(vm, tool_id, event_set)
    }

    /// The empty set of events.
    #[function]
    fn get_events(vm: &Vm, tool_id: i32) -> PyResult<i32> {
        tool(vm, tool_id).map(|_| 0)
    }

    /// The empty set of events.
    #[function]
    fn get_local_events(vm: &Vm, tool_id: i32, _code: &Code) -> PyResult<i32> {
        get_events(vm, tool_id)
    }

    /// Do nothing, since no event has been disabled.
    #[function]
    fn restart_events() {}
}
