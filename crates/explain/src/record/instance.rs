//! The steps of a class's first instance.

use keelback_core::prelude::*;

use super::draft::Draft;
use super::preparation::{method_of, spell_arguments};
use crate::story::{Change, Kind, Mapping, Role, Stage};
use crate::words::{class_name, describe, key_name, layout_rows};

const MOST_ATTRIBUTES: usize = 50;

pub fn call(vm: &Vm, draft: &mut Draft, class: &Ref<Class>, args: Args) {
    draft.line = None;
    let (metaclass, name) = (vm.type_of(class.as_value()), vm.slot_name(Slot::Call));
    let route = match metaclass.shares_slot(vm.class::<Class>(), Slot::Call) {
        true => "runs `type.__call__`".into(),
        false => format!("runs `{}`, which passes it on to `type.__call__`", method_of(&metaclass, name)),
    };
    let text = format!("The call `{}({})` {route}.", class_name(class), spell_arguments(vm, args));
    draft.say_of(vm, &[class.as_value(), metaclass.as_value()], Stage::Instance, Kind::InstanceCall, text);
    let text = format!("`{}` is asked for a new object.", method_of(class, vm.slot_name(Slot::New)));
    draft.say_of(vm, &[class.as_value()], Stage::Instance, Kind::InstanceNew, text);
}

pub fn allocate(vm: &Vm, draft: &mut Draft, class: &Ref<Class>, is_called: bool) {
    if instance_node(draft).is_some() {
        return;
    }
    let node = draft.diagram.add_instance(vm, &mut draft.story.diagram, class, draft.story.steps.len());
    let how = if is_called { "" } else { " The program asked `__new__` directly, without calling the class." };
    let text = format!("The first instance is allocated. It holds a reference to `{}`.{how}", class_name(class));
    let step = draft.say(Stage::Instance, Kind::InstanceAllocation, text);
    step.nodes.extend(node);
    step.tabulate(&["part", "bytes"], layout_rows(class));
}

fn instance_node(draft: &Draft) -> Option<usize> {
    draft.story.diagram.iter().position(|node| node.role == Role::Instance)
}

pub fn initialise(vm: &Vm, draft: &mut Draft, object: &Value) {
    let (node, method) = (instance_node(draft), method_of(&vm.type_of(object), vm.slot_name(Slot::Init)));
    let text = format!("`{method}` is called on it, with the same arguments.");
    draft.say(Stage::Instance, Kind::InstanceInit, text).nodes.extend(node);
}

/// The call of the class with the serial number `serial` returns.
pub fn end(vm: &Vm, draft: &mut Draft, serial: u64, is_initialised: bool, object: &Value) {
    let order = vm.type_of(object).mro();
    if !order.is_some_and(|order| keelback_core::class::classes(&order).any(|class| class.serial() == serial)) {
        let text =
            format!("It gives `{}`, which is no instance of the class, so no `__init__` runs.", describe(vm, object));
        draft.say(Stage::Instance, Kind::InstanceNew, text);
        return;
    }
    if !is_initialised {
        draft.say(Stage::Instance, Kind::InstanceInit, "`object.__init__` has nothing to do.");
    }
    let change = |(name, value): (Value, Value)| Change {
        mapping: Mapping::Instance,
        name: key_name(vm, &name),
        value: Some(describe(vm, &value)),
    };
    let attributes = object.own_attributes().into_iter().take(MOST_ATTRIBUTES).map(change);
    if let Some(step) = draft.story.steps.last_mut() {
        step.changes.extend(attributes);
    }
}

pub fn fail(vm: &Vm, draft: &mut Draft, exception: &Value) {
    draft.say(Stage::Instance, Kind::Failure, format!("The call raises `{}`.", vm.type_name(exception)));
}
