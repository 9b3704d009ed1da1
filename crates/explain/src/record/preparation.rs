//! The steps of `__build_class__`, around the body.

use keelback_core::class::{Event, MetaclassSource};
use keelback_core::prelude::*;

use super::draft::{Difference, Draft};
use crate::story::{Kind, Mapping, Stage};
use crate::words::{class_name, class_names, definer, describe, join, key_name};

/// Arguments as a call would spell them.
pub fn spell_arguments(vm: &Vm, args: Args) -> String {
    let positional = args.positional().iter().map(|value| describe(vm, value));
    let keywords =
        args.keywords().map(|(name, value)| format!("{}={}", key_name(vm, name.as_value()), describe(vm, value)));
    join(positional.chain(keywords), 12)
}

/// The method that `class` has under `name`, as `Owner.name`.
pub fn method_of(class: &Class, name: &Ref<Str>) -> String {
    format!("{}.{name}", class_name(&definer(class, name).unwrap_or_else(|| class.to_ref())))
}

pub fn begin(vm: &Vm, draft: &mut Draft, args: Args) {
    draft.line = draft.story.line;
    let text = format!("`__build_class__({})` takes over. The body has not run yet.", spell_arguments(vm, args));
    draft.say(Stage::Preparation, Kind::BuildClass, text);
}

pub fn hear(vm: &Vm, draft: &mut Draft, event: Event) {
    draft.line = draft.story.line;
    match event {
        Event::Entries { base, entries } => {
            let (base, entries) = (describe(vm, base), describe(vm, entries));
            let text = format!("`{base}` is no class, so its `__mro_entries__` is asked, and gives `{entries}`.");
            draft.say(Stage::Preparation, Kind::MroEntries, text);
        }
        Event::BasesResolved(bases) => {
            let text = match bases.items() {
                [] => "There are no bases, so the class will derive from `object`.".into(),
                [_] => format!("The base is `{}`.", class_names(vm, bases.items())),
                all => format!("The bases are `{}`.", class_names(vm, all)),
            };
            draft.say_of(vm, &bases.items().iter().collect::<Vec<_>>(), Stage::Preparation, Kind::Bases, text);
        }
        Event::MetaclassChosen { named, bases, chosen } => {
            let (name, reason) = (class_names(vm, std::slice::from_ref(chosen)), why_chosen(vm, named, bases, chosen));
            draft.say_of(
                vm,
                &[chosen],
                Stage::Preparation,
                Kind::Metaclass,
                format!("The metaclass is `{name}`, {reason}."),
            );
        }
        Event::MetaclassFound { chosen, source } => {
            let reason = match source {
                MetaclassSource::Body => "the body set `__metaclass__`",
                MetaclassSource::FirstBase => "it is the class of the first base, and the body set no `__metaclass__`",
                MetaclassSource::Module => "there is no base, and the module has a `__metaclass__`",
                MetaclassSource::Default => "there is no base, and no `__metaclass__` in the body or the module",
            };
            let text =
                format!("The metaclass is `{}`, because {reason}.", class_names(vm, std::slice::from_ref(chosen)));
            draft.say_of(vm, &[chosen], Stage::Preparation, Kind::Metaclass, text);
        }
        Event::Prepared { metaclass, namespace } => {
            let made = match namespace.downcast_exact::<Dict>() {
                Some(dict) if dict.is_empty() => "an empty dict".into(),
                _ => format!("`{}`", describe(vm, namespace)),
            };
            let text = match metaclass.downcast::<Class>().and_then(|class| definer(class, name!(vm, "__prepare__"))) {
                Some(owner) => {
                    format!("`{}.__prepare__` gives the namespace for the body: {made}.", class_name(&owner))
                }
                None => format!("The namespace for the body is {made}."),
            };
            say_with_namespace(vm, draft, namespace, Stage::Preparation, Kind::Prepare, text);
        }
        Event::CallingMetaclass { metaclass, namespace } => {
            let name = class_names(vm, std::slice::from_ref(metaclass));
            let mut text =
                format!("The body is done, and `{name}` is called with the name, the bases and the namespace.");
            if metaclass.is_a::<Class>() {
                text += &format!(" That runs `{}`.", method_of(&vm.type_of(metaclass), vm.slot_name(Slot::Call)));
            }
            say_with_namespace(vm, draft, namespace, Stage::Metaclass, Kind::MetaclassCall, text);
        }
        _ => {}
    }
}

/// A step that also shows what has happened to the namespace without a store by the body.
pub fn say_with_namespace(vm: &Vm, draft: &mut Draft, namespace: &Value, stage: Stage, kind: Kind, text: String) {
    let difference = namespace.downcast::<Dict>().map(|dict| Difference::take(vm, &mut draft.namespace, dict));
    draft.say(stage, kind, text).changes = difference.unwrap_or_default().into_changes(Mapping::Namespace);
}

fn why_chosen(vm: &Vm, named: Option<&Value>, bases: &Tuple, chosen: &Value) -> String {
    let source = bases.items().iter().position(|base| vm.type_of(base).as_value().is(chosen));
    let base = |index: usize| class_names(vm, &bases.items()[index..=index]);
    match (named, source) {
        (Some(named), _) if named.is(chosen) => "because the `metaclass` keyword says so".into(),
        (Some(named), Some(index)) => {
            let named = class_names(vm, std::slice::from_ref(named));
            format!(
                "because it is the class of the base `{}`, and derives from the `{named}` that was asked for",
                base(index)
            )
        }
        (None, Some(0)) => format!("because it is the class of the first base, `{}`", base(0)),
        (None, Some(index)) => {
            format!("because it is the class of the base `{}`, and the most derived of the bases' classes", base(index))
        }
        (_, None) => "because there is no `metaclass` keyword and no base".into(),
    }
}
