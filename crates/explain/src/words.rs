//! Short descriptions of a program's objects, made without running any of its code.

use keelback_core::class::{Flags, classes};
use keelback_core::objects::{
    ClassMethod, ClosureCell, GetSet, MemberDescriptor, Method, MethodDescriptor, NativeFunction, Property,
    SlotWrapper, StaticMethod,
};
use keelback_core::prelude::*;

const LONGEST_TEXT: usize = 60;
const MOST_ITEMS: usize = 6;
const DEEPEST: usize = 3;

/// Like `repr` for plain data, and like `<Kind object>` for the rest. The result is short, and has no addresses.
pub fn describe(vm: &Vm, value: &Value) -> String {
    describe_within(vm, value, DEEPEST)
}

/// A class's `__name__`.
pub fn class_name(class: &Class) -> String {
    shorten(class.name.get().as_wtf8())
}

/// A key of a namespace: a string as it is, anything else described.
pub fn key_name(vm: &Vm, key: &Value) -> String {
    key.downcast::<Str>().map_or_else(|| describe(vm, key), |name| shorten(name.as_wtf8()))
}

/// Some classes by name, with commas.
pub fn class_names(vm: &Vm, classes: &[Value]) -> String {
    let name = |each: &Value| each.downcast::<Class>().map_or_else(|| describe(vm, each), |class| class_name(class));
    join(classes.iter().map(name), 4 * MOST_ITEMS)
}

/// The first class on the MRO whose dict has `name`.
pub fn definer(class: &Class, name: &Ref<Str>) -> Option<Ref<Class>> {
    classes(&*class.mro()?).find(|each| each.dict().get_str(name).is_some()).cloned()
}

/// For each slot that the class has: CPython's name for it, its special methods, and the class that they come from.
pub fn slot_rows(vm: &Vm, class: &Class) -> Vec<Vec<String>> {
    let mut rows: Vec<[String; 3]> = Vec::new();
    for &slot in Slot::ALL.iter().filter(|&&slot| class.has(slot)) {
        let Some(owner) = definer(class, vm.slot_name(slot)) else { continue };
        let source = class_name(&owner);
        for name in slot_fields(&owner, slot) {
            match rows.iter_mut().find(|[field, _, known]| field == name && *known == source) {
                Some([_, methods, _]) => *methods += &format!(" {}", slot.method()),
                None => rows.push([name.into(), slot.method().into(), source.clone()]),
            }
        }
    }
    rows.into_iter().map(Vec::from).collect()
}

/// CPython's names for a slot that `owner` fills. A Python method serves both mappings and sequences.
pub fn slot_fields(owner: &Class, slot: Slot) -> impl Iterator<Item = &'static str> + use<> {
    let sequence_field = match slot {
        Slot::Len => Some("sq_length"),
        Slot::GetItem => Some("sq_item"),
        Slot::SetItem | Slot::DelItem => Some("sq_ass_item"),
        _ => None,
    };
    [slot.c_name()]
        .into_iter()
        .chain(sequence_field.filter(|_| owner.is_heap() || owner.flags().contains(Flags::SEQUENCE)))
}

/// The parts of an instance in their order, and the bytes of each.
pub fn layout_rows(class: &Class) -> Vec<Vec<String>> {
    const HEADER: usize = 16;
    const WORD: usize = 8;
    let (has_dict, has_weak) = (class.flags().contains(Flags::DICT), class.flags().contains(Flags::WEAKREFS));
    let (slots, extra) = (WORD * class.slot_count(), WORD * usize::from(has_dict || has_weak));
    let uses = [("__dict__", has_dict), ("weak references", has_weak)].into_iter().filter(|(_, has)| *has);
    let uses: Vec<_> = uses.map(|(name, _)| name).collect();
    let has_inline = has_dict && !std::ptr::eq(class.payload_def(), Tuple::def());
    let parts = [
        ("header: count, mark and class".into(), HEADER),
        (format!("the data of {}", class.payload_def().name), class.basic_size() - HEADER - slots - extra),
        ("__slots__".into(), slots),
        (format!("link to {}", uses.join(" and ")), extra),
        ("room for attributes".into(), WORD * class.expected_attributes() * usize::from(has_inline)),
    ];
    parts.into_iter().filter(|(_, size)| *size > 0).map(|(part, size)| vec![part, size.to_string()]).collect()
}

pub fn shorten(text: &Wtf8) -> String {
    let mut characters = text.code_points().map(|each| each.to_char_lossy());
    let short: String = characters.by_ref().take(LONGEST_TEXT).collect();
    if characters.next().is_some() { short + "..." } else { short }
}

/// The first `most` items, with commas.
pub fn join(items: impl Iterator<Item = String>, most: usize) -> String {
    let mut items: Vec<_> = items.take(most + 1).collect();
    items.iter_mut().skip(most).for_each(|extra| *extra = "...".into());
    items.join(", ")
}

fn describe_within(vm: &Vm, value: &Value, depth: usize) -> String {
    let Some(deeper) = depth.checked_sub(1) else { return "...".into() };
    let inner = |value: &Value| describe_within(vm, value, deeper);
    if let Some(text) = value.downcast_exact::<Str>() {
        keelback_text::repr::quote_str(shorten(text.as_wtf8()).as_str().as_ref())
    } else if let Some(bytes) = value.downcast_exact::<Bytes>().filter(|it| it.as_slice().len() <= LONGEST_TEXT) {
        keelback_text::repr::quote_bytes(bytes.as_slice())
    } else if value.reference_count().is_none() || value.is_exactly::<Float>() {
        // The `repr` of these is native, and cannot fail.
        vm.catch::<exc::BaseException, _>(vm.repr(value))
            .ok()
            .flatten()
            .map(|text| text.to_string())
            .unwrap_or_default()
    } else if let Some(tuple) = value.downcast_exact::<Tuple>() {
        format!("({}{})", join(tuple.items().iter().map(inner), MOST_ITEMS), if tuple.len() == 1 { "," } else { "" })
    } else if let Some(list) = value.downcast_exact::<List>() {
        format!("[{}]", join(list.iter().map(|item| inner(&item)), MOST_ITEMS))
    } else if let Some(dict) = value.downcast_exact::<Dict>() {
        let pairs = dict.iter().map(|(key, value)| format!("{}: {}", inner(&key), inner(&value)));
        format!("{{{}}}", join(pairs, MOST_ITEMS))
    } else {
        format!("<{}>", describe_object(vm, value, inner))
    }
}

fn describe_object(vm: &Vm, value: &Value, inner: impl Fn(&Value) -> String) -> String {
    let text = |text: &Str| shorten(text.as_wtf8());
    match value {
        _ if let Some(class) = value.downcast::<Class>() => format!("class {}", class_name(class)),
        _ if let Some(function) = value.downcast::<Function>() => {
            format!("function {}", text(&function.qualname.get()))
        }
        _ if let Some(code) = value.downcast::<Code>() => format!("code {}", text(&code.name)),
        _ if let Some(native) = value.downcast::<NativeFunction>() => format!("built-in function {}", native.def.name),
        _ if let Some(method) = value.downcast::<Method>() => format!("method of {}", inner(&method.function)),
        _ if let Some(it) = value.downcast::<ClassMethod>() => format!("classmethod of {}", inner(&it.function.get())),
        _ if let Some(it) = value.downcast::<StaticMethod>() => {
            format!("staticmethod of {}", inner(&it.function.get()))
        }
        _ if let Some(it) = value.downcast::<MethodDescriptor>() => {
            format!("method {}.{}", it.owner.name(), it.def.name)
        }
        _ if let Some(it) = value.downcast::<SlotWrapper>() => {
            format!("slot wrapper {}.{}", it.owner.name(), it.slot.method())
        }
        _ if let Some(descriptor) = value.downcast::<GetSet>() => format!("descriptor {}", descriptor.def.name),
        _ if let Some(descriptor) = value.downcast::<MemberDescriptor>() => {
            format!("member {}", text(&descriptor.name))
        }
        _ if let Some(module) = value.downcast::<Module>() => {
            format!("module {}", key_name_or_nothing(module.dict().get_str(name!(vm, "__name__"))))
        }
        _ if value.is_exactly::<Property>() => "property".into(),
        _ if value.is_exactly::<ClosureCell>() => "cell".into(),
        _ => format!("{} object", class_name(&vm.type_of(value))),
    }
}

fn key_name_or_nothing(name: Option<Value>) -> String {
    name.as_ref().and_then(Value::downcast::<Str>).map_or_else(|| "?".into(), |name| shorten(name.as_wtf8()))
}
