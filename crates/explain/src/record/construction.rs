//! The steps from the call of the metaclass to a finished class.

use keelback_core::class::{Event, classes};
use keelback_core::prelude::*;

use super::draft::{Difference, Draft};
use super::preparation::{method_of, say_with_namespace, spell_arguments};
use crate::story::{Kind, Mapping, Origin, Stage};
use crate::words::{class_name, class_names, definer, describe, join, key_name, layout_rows, slot_fields, slot_rows};

/// `type.__call__` on a metaclass.
pub fn call(vm: &Vm, draft: &mut Draft, metaclass: &Ref<Class>, args: Args) {
    draft.line = draft.story.line;
    if let (Origin::Call, [], [.., namespace]) = (draft.story.origin, &draft.story.steps[..], args.positional()) {
        let text = format!("`{}({})` is called, with no statement.", class_name(metaclass), spell_arguments(vm, args));
        say_with_namespace(vm, draft, namespace, Stage::Metaclass, Kind::MetaclassCall, text);
    }
    if draft.story.steps.last().is_some_and(|step| step.kind == Kind::MetaclassNew) {
        let text = format!("That makes the class by a call of its own, of `{}`.", class_name(metaclass));
        draft.say(Stage::Metaclass, Kind::MetaclassCall, text);
    }
    let text = format!("`type.__call__` runs `{}` first.", method_of(metaclass, vm.slot_name(Slot::New)));
    draft.say_of(vm, &[metaclass.as_value()], Stage::Metaclass, Kind::MetaclassNew, text);
}

/// `type.__new__`, which the metaclass may have given other arguments than it got.
pub fn begin(vm: &Vm, draft: &mut Draft, args: Args) {
    let Some(namespace) = args.positional().last().and_then(Value::downcast::<Dict>) else { return };
    let difference = Difference::take(vm, &mut draft.namespace, namespace);
    let Some(summary) = difference.summary() else { return };
    let text = format!("Before it reaches `type.__new__`, the program {summary} in the namespace.");
    draft.say(Stage::Metaclass, Kind::Store, text).changes = difference.into_changes(Mapping::Namespace);
}

pub fn hear(vm: &Vm, draft: &mut Draft, event: Event) {
    draft.line = draft.story.line;
    match event {
        Event::Allocated(class) => allocated(vm, draft, class),
        Event::AskingForOrder(class) => {
            let owner = definer(&vm.type_of(class.as_value()), name!(vm, "mro")).filter(|owner| owner.is_heap());
            if let Some(owner) = owner {
                let text = format!("`{}.mro` is asked for the method resolution order.", class_name(&owner));
                draft.say_of(vm, &[owner.as_value()], Stage::Construction, Kind::MroCall, text);
            }
        }
        Event::Merging { class, remaining, taken } => merge_round(vm, draft, class, remaining, taken),
        Event::Ordered(class) => {
            let Some(order) = class.mro() else { return };
            let is_merged = draft.story.steps.iter().any(|step| matches!(step.kind, Kind::MergeRound | Kind::MroCall));
            let how = if is_merged { "" } else { " With one base there is nothing to merge." };
            let text = format!("The method resolution order is `{}`.{how}", class_names(vm, order.items()));
            draft.say_of(vm, &order.items().iter().collect::<Vec<_>>(), Stage::Construction, Kind::Mro, text);
        }
        Event::Ready(class) => ready(vm, draft, class),
        Event::SettingName { class, name, attribute } if draft.has_room_for(Kind::SetName) => {
            draft.settle(vm, class.as_value());
            let (method, name) = (method_of(&vm.type_of(attribute), name!(vm, "__set_name__")), key_name(vm, name));
            let text = format!("`{method}` tells `{}` that it is called `{name}`.", describe(vm, attribute));
            draft.say(Stage::Completion, Kind::SetName, text);
            draft.credit_latest();
        }
        Event::SettingName { .. } => {
            draft.hook = None;
            draft.story.steps_left_out += 1;
        }
        Event::InitialisingSubclass { class, hook, keywords } => init_subclass(vm, draft, class, hook, keywords),
        Event::Initialising(class) => {
            draft.settle(vm, class);
            let metaclass = vm.type_of(class);
            let text = format!(
                "`type.__call__` then runs `{}` on the new class.",
                method_of(&metaclass, vm.slot_name(Slot::Init))
            );
            draft.say_of(vm, &[metaclass.as_value(), class], Stage::Metaclass, Kind::MetaclassInit, text);
            draft.credit_latest();
        }
        _ => {}
    }
}

fn generation(class: &Value) -> &'static str {
    class.generation().map_or("no generation", |number| {
        ["the youngest generation", "the middle generation", "the oldest generation"][number]
    })
}

fn allocated(vm: &Vm, draft: &mut Draft, class: &Ref<Class>) {
    let (count, generation) = (class.as_value().reference_count().unwrap_or_default(), generation(class.as_value()));
    let text = format!(
        "`type.__new__` allocates the class, an instance of `{}`. Its reference count is {count}, and the collector \
         tracks it in {generation}.",
        class_name(&vm.type_of(class.as_value()))
    );
    draft.diagram.add_subject(vm, &mut draft.story.diagram, class, draft.story.steps.len());
    draft.say_of(vm, &[class.as_value()], Stage::Construction, Kind::Allocation, text);
}

fn merge_round(vm: &Vm, draft: &mut Draft, class: &Class, remaining: &[&[Value]], taken: Option<&Value>) {
    let name = |class: &Value| class_names(vm, std::slice::from_ref(class));
    let heads = remaining.iter().filter_map(|order| order.first());
    let mut blocked: Vec<_> = heads.take_while(|head| !taken.is_some_and(|taken| taken.is(head))).map(name).collect();
    blocked.dedup();
    let blocked = join(blocked.iter().map(|name| format!("`{name}`")), 6);
    let text = match taken.map(name) {
        Some(taken) if blocked.is_empty() => {
            format!("C3 takes `{taken}`, the first head, since it is in no list's tail.")
        }
        Some(taken) => format!("C3 passes over {blocked}, still in a list's tail, and takes `{taken}`."),
        None => "C3 is stuck: every head is also in the tail of some list.".into(),
    };
    let bases = class.bases();
    let titles = classes(&bases).map(|base| format!("order of {}", class_name(base))).chain(["the bases".into()]);
    let rows = titles.zip(remaining).take(24).map(|(title, order)| vec![title, class_names(vm, order)]).collect();
    let step = draft.say_of(vm, taken.as_slice(), Stage::Construction, Kind::MergeRound, text);
    step.tabulate(&["list", "what remains"], rows);
}

fn ready(vm: &Vm, draft: &mut Draft, class: &Ref<Class>) {
    let summary = Difference::take(vm, &mut draft.namespace.clone(), class.dict()).summary();
    let text = format!(
        "The class's `__dict__` is a copy of the namespace{}.",
        summary.map(|it| format!(". There `type.__new__` {it}")).unwrap_or_default()
    );
    let changes = Difference::take(vm, &mut draft.class_dict, class.dict()).into_changes(Mapping::ClassDict);
    draft.say(Stage::Construction, Kind::ClassDict, text).changes = changes;

    let has_own = |slot: &&Slot| class.has(**slot) && class.dict().get_str(vm.slot_name(**slot)).is_some();
    let mut own: Vec<_> = Slot::ALL
        .iter()
        .filter(has_own)
        .flat_map(|&slot| slot_fields(class, slot))
        .map(|field| format!("`{field}`"))
        .collect();
    own.sort();
    own.dedup();
    let text = match own.is_empty() {
        true => "The class has no special method of its own, so it inherits every slot.".into(),
        false => format!("The class's own special methods fill {}. It inherits the other slots.", own.join(", ")),
    };
    draft.say(Stage::Construction, Kind::Slots, text).tabulate(&["slot", "methods", "from"], slot_rows(vm, class));

    let base = class.base().into_value(vm);
    let slots = class.slot_names().filter(|names| !names.is_empty());
    let slots = slots.map(|names| {
        format!(", and add the slots `{}`", join(names.items().iter().map(|name| key_name(vm, name)), 12))
    });
    let text = format!(
        "Instances are laid out as those of `{}`{}.",
        class_names(vm, std::slice::from_ref(&base)),
        slots.unwrap_or_default()
    );
    draft
        .say_of(vm, &[&base], Stage::Construction, Kind::Layout, text)
        .tabulate(&["part", "bytes"], layout_rows(class));

    let count = class.as_value().reference_count().unwrap_or_default();
    let text = format!(
        "The class now has {count} references, and is in {}. Its own `__mro__` holds one, so only the collector can \
         ever free it.",
        generation(class.as_value())
    );
    draft.say_of(vm, &[class.as_value()], Stage::Memory, Kind::References, text);
}

fn init_subclass(vm: &Vm, draft: &mut Draft, class: &Ref<Class>, hook: &Value, keywords: Args) {
    draft.settle(vm, class.as_value());
    let has_it =
        |each: &&Ref<Class>| each.dict().get_str(name!(vm, "__init_subclass__")).is_some_and(|own| own.is(hook));
    let Some(owner) = class.mro().and_then(|order| classes(&order).skip(1).find(has_it).cloned()) else { return };
    let is_idle = owner.is(vm.class::<Object>()) && keywords.is_empty();
    let text = format!(
        "`{}.__init_subclass__({})` is called on the new class{}.",
        class_name(&owner),
        spell_arguments(vm, keywords),
        if is_idle { ", and does nothing" } else { "" }
    );
    draft.say_of(vm, &[owner.as_value()], Stage::Completion, Kind::InitSubclass, text);
    draft.credit_latest();
}

/// `type.__new__` returns. What happens to the class until `__init__` is the doing of the `__new__` that called it.
pub fn end(vm: &Vm, draft: &mut Draft, class: &Value) {
    draft.settle(vm, class);
    let metaclass = vm.type_of(class);
    if !metaclass.shares_slot(vm.class::<Class>(), Slot::New) {
        let text = format!(
            "`type.__new__` returns the class to `{}`, which goes on.",
            method_of(&metaclass, vm.slot_name(Slot::New))
        );
        draft.say_of(vm, &[class], Stage::Metaclass, Kind::MetaclassNew, text);
        draft.credit_latest();
    }
}
