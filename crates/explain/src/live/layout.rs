//! `explain.layout`: what a class is, and what its instances are made of.

use keelback_core::class::{Flags, classes};
use keelback_core::prelude::*;

use crate::words::{class_name, class_names, describe, slot_rows};

const FLAGS: [(Flags, &str); 7] = [
    (Flags::HEAP, "heap type"),
    (Flags::SUBCLASSABLE, "can be a base"),
    (Flags::ABSTRACT, "abstract"),
    (Flags::DICT, "instances have a __dict__"),
    (Flags::WEAKREFS, "instances can be weakly referenced"),
    (Flags::SEQUENCE, "matches as a sequence"),
    (Flags::MAPPING, "matches as a mapping"),
];

fn flags(class: &Class) -> String {
    let kinds = [
        (!class.is_heap(), "built-in and immutable"),
        (class.is_collected(), "instances are tracked by the collector"),
    ];
    let [immutable, tracked] = kinds.map(|(holds, words)| holds.then_some(words));
    let flags = FLAGS.iter().filter(|(flag, _)| class.flags().contains(*flag)).map(|&(_, words)| words);
    immutable.into_iter().chain(flags).chain(tracked).collect::<Vec<_>>().join("; ")
}

pub fn tell(vm: &Vm, class: &Ref<Class>) -> PyResult<Vec<String>> {
    // Through `type`'s own descriptors, which no metaclass can replace.
    let size = |name| {
        let size = vm.get_through(&vm.class::<Class>().lookup(name).unwrap_or_default(), class.as_value())?;
        Ok(describe(vm, &size))
    };
    let order = class.mro().unwrap_or_else(|| vm.empty_tuple().clone());
    let declared = classes(&order).rev().filter_map(|each| each.slot_names()).flat_map(|names| names.items().to_vec());
    let declared: Vec<_> = declared.map(|name| describe(vm, &name)).collect();
    let facts = [
        ("metaclass", class_name(&vm.type_of(class.as_value()))),
        ("order", class_names(vm, order.items())),
        ("extends", class.base().map_or_else(|| "nothing".into(), |base| class_name(&base))),
        ("flags", flags(class)),
        (
            "header",
            "16 bytes: reference count (4), collector's mark (4), pointer to the shape, which names the class (8)"
                .into(),
        ),
        ("fixed size", format!("{} bytes, with the header", size(name!(vm, "__basicsize__"))?)),
        ("per item", format!("{} bytes", size(name!(vm, "__itemsize__"))?)),
        ("__slots__", declared.join(", ")),
    ];
    let mut lines = vec![format!("The layout of {}", describe(vm, class.as_value()))];
    lines.extend(facts.iter().filter(|(_, fact)| !fact.is_empty()).map(|(label, fact)| format!("  {label:12}{fact}")));
    let mut slots = slot_rows(vm, class);
    for owner in classes(&order).map(|owner| class_name(owner)) {
        let own: Vec<_> = slots.extract_if(.., |row| row[2] == owner).collect();
        lines.extend(own.first().map(|_| format!("Slots from {owner}")));
        lines.extend(own.iter().map(|row| format!("  {:28}{}", row[0], row[1])));
    }
    Ok(lines)
}
