//! `sys.monitoring`: the tools' settings.

use keelback_core::prelude::*;

use super::{CLAIMABLE_TOOLS, EVENTS, Event, Notes, Tool, Tools};
use crate::runtime::{audit, namespace};

fn valid_tool(vm: &Vm, id: i32) -> PyResult<(usize, &Tool)> {
    let index = usize::try_from(id).ok().filter(|&index| index < CLAIMABLE_TOOLS);
    let index = index.ok_or_else(|| vm.value_error(format!("invalid tool {id} (must be between 0 and 5)")))?;
    Ok((index, &Tools::of(vm).tools[index]))
}

fn check_claimed(vm: &Vm, index: usize, tool: &Tool) -> PyResult<()> {
    if tool.name.is_set() { Ok(()) } else { Err(vm.value_error(format!("tool {index} is not in use"))) }
}

/// A set of events with `BRANCH` spelled out, and without those that follow from `CALL`.
fn normalised(vm: &Vm, events: u32) -> PyResult<u32> {
    let followers = Event::NativeReturn.bit() | Event::NativeRaise.bit();
    if events & followers != 0 && !events & (followers | Event::Call.bit()) != 0 {
        return Err(vm.value_error("cannot set C_RETURN or C_RAISE events independently"));
    }
    let ways = if events & Event::Branch.bit() == 0 { 0 } else { Event::BranchLeft.bit() | Event::BranchRight.bit() };
    Ok(events & !(followers | Event::Branch.bit()) | ways)
}

fn code_argument<'a>(vm: &Vm, code: &'a Value) -> PyResult<&'a Ref<Code>> {
    code.downcast().ok_or_else(|| vm.type_error("code must be a code object"))
}

/// Lets debuggers, profilers and coverage tools hear of the events that they choose.
#[module("sys.monitoring")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let [disable, missing] = Tools::of(vm).sentinels(vm);
        dict.define(vm, "DISABLE", disable);
        dict.define(vm, "MISSING", missing);
        for (name, id) in [("DEBUGGER_ID", 0), ("COVERAGE_ID", 1), ("PROFILER_ID", 2), ("OPTIMIZER_ID", 5)] {
            dict.define(vm, name, id);
        }
        let events = EVENTS.iter().map(|&(event, name)| (name, event.bit().into_value(vm)));
        dict.define(vm, "events", namespace(vm, &events.chain([("NO_EVENTS", Value::small(0))]).collect::<Vec<_>>()));
        Ok(())
    }

    /// Claim a tool's number.
    #[function]
    fn use_tool_id(vm: &Vm, tool_id: i32, name: &Value) -> PyResult<()> {
        let (_, tool) = valid_tool(vm, tool_id)?;
        if !name.is_a::<Str>() {
            return Err(vm.value_error("tool name must be a str"));
        } else if tool.name.is_set() {
            return Err(vm.value_error(format!("tool {tool_id} is already in use")));
        }
        tool.name.set(Some(name.clone()));
        Ok(())
    }

    /// Remove a tool's events and callbacks.
    #[function]
    fn clear_tool_id(vm: &Vm, tool_id: i32) -> PyResult<()> {
        let (tools, (index, tool)) = (Tools::of(vm), valid_tool(vm, tool_id)?);
        if tool.name.is_set() {
            tool.callbacks.iter().for_each(|callback| callback.set(None));
            tools.set_events(vm, index, 0);
            tool.cleared_at.set(tools.tick(vm));
        }
        Ok(())
    }

    /// Clear a tool, and give up its number.
    #[function]
    fn free_tool_id(vm: &Vm, tool_id: i32) -> PyResult<()> {
        clear_tool_id(vm, tool_id)?;
        valid_tool(vm, tool_id).map(|(_, tool)| tool.name.set(None))
    }

    /// The name of the tool that has this number, or None.
    #[function]
    fn get_tool(vm: &Vm, tool_id: i32) -> PyResult<Option<Value>> {
        Ok(valid_tool(vm, tool_id)?.1.name.get())
    }

    /// Set a tool's function for one event, and return the one before.
    #[function]
    fn register_callback(vm: &Vm, tool_id: i32, event: i32, func: &Value) -> PyResult<Option<Value>> {
        let callbacks = &valid_tool(vm, tool_id)?.1.callbacks;
        if event.count_ones() != 1 {
            return Err(vm.value_error("The callback can only be set for one event at a time"));
        }
        let found = EVENTS.get(event.trailing_zeros() as usize);
        let &(event, _) = found.ok_or_else(|| vm.value_error(format!("invalid event {event}")))?;
        audit(vm, "sys.monitoring.register_callback", std::slice::from_ref(func))?;
        let set = |event: Event, func: Option<&Value>| callbacks[event as usize].replace(func.cloned());
        match event {
            Event::Branch => {
                [Event::BranchLeft, Event::BranchRight].into_iter().for_each(|way| _ = set(way, func.some()))
            }
            Event::BranchLeft | Event::BranchRight => drop(set(Event::Branch, None)),
            _ => {}
        }
        Ok(set(event, func.some()))
    }

    /// The events that a tool wants from all code.
    #[function]
    fn get_events(vm: &Vm, tool_id: i32) -> PyResult<u32> {
        Ok(valid_tool(vm, tool_id)?.1.events.get())
    }

    /// Choose the events that a tool wants from all code.
    #[function]
    fn set_events(vm: &Vm, tool_id: i32, event_set: i32) -> PyResult<()> {
        let (index, tool) = valid_tool(vm, tool_id)?;
        if event_set as u32 >> EVENTS.len() != 0 {
            return Err(vm.value_error(format!("invalid event set {event_set:#x}")));
        }
        let events = normalised(vm, event_set as u32)?;
        check_claimed(vm, index, tool).map(|()| Tools::of(vm).set_events(vm, index, events))
    }

    /// The events that a tool wants from one code object.
    #[function]
    fn get_local_events(vm: &Vm, tool_id: i32, code: &Value) -> PyResult<u32> {
        Ok(Tools::of(vm).local_events(Notes::of(code_argument(vm, code)?), valid_tool(vm, tool_id)?.0))
    }

    /// Choose the events that a tool wants from one code object.
    #[function]
    fn set_local_events(vm: &Vm, tool_id: i32, code: &Value, event_set: i32) -> PyResult<()> {
        let (code, (index, tool)) = (code_argument(vm, code)?, valid_tool(vm, tool_id)?);
        let (tools, notes, events) = (Tools::of(vm), Notes::of(code), normalised(vm, event_set as u32)?);
        if events >= Event::Raise.bit() {
            return Err(vm.value_error(format!("invalid local event set {events:#x}")));
        }
        check_claimed(vm, index, tool)?;
        let added = events & !tools.local_events(notes, index) & !tool.events.get();
        notes.disabled.borrow_mut().retain(|&(owner, event, _), _| owner != index || added & event.bit() == 0);
        notes.local_events[index].set((events, tools.tick(vm)));
        vm.watch_code(code, (0..CLAIMABLE_TOOLS).any(|index| tools.local_events(notes, index) != 0));
        Ok(())
    }

    /// Bring back the events that callbacks have disabled.
    #[function]
    fn restart_events(vm: &Vm) {
        let (tools, now) = (Tools::of(vm), Tools::of(vm).tick(vm));
        tools.tools.iter().flat_map(|tool| &tool.enabled_at).for_each(|time| time.set(now));
    }

    /// For each event that is wanted from all code, a bit for each tool that wants it.
    #[function]
    fn _all_events(vm: &Vm) -> Ref<Dict> {
        let all = vm.new_dict();
        for &(event, name) in EVENTS {
            let tools = Tools::of(vm).tools.iter().enumerate().filter(|(_, tool)| tool.events.get() & event.bit() != 0);
            if let bits @ 1.. = tools.map(|(index, _)| 1u32 << index).sum() {
                all.define(vm, name, bits);
            }
        }
        all
    }
}
