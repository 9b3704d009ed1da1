//! The heap on its own, with no built-in methods above it.

use keelback_core::prelude::*;
use keelback_core::{Hooks, Service};

static HOOKS: Hooks = Hooks {
    members: &[],
    modules: &[],
    compile: |vm, _, _, _, _, _, _| Err(vm.system_error("no compiler")),
    import: |vm, _, _, _, _| Err(vm.system_error("no importer")),
    warn: |_, _, _, _| Ok(()),
    unraisable: |_, exception, _, _| panic!("{exception:?} had nowhere to go"),
    signals: |_| Ok(()),
    numbers: |_| None,
    service: |vm, _: Service, _| Err(vm.system_error("no services")),
};

#[test]
fn the_audit_finds_a_forgotten_reference_and_not_a_cycle() {
    let mut vm = Vm::new(&HOOKS, (0, 0));
    let cycle = vm.list(Vec::new());
    cycle.push(cycle.to_value());
    drop(cycle);
    std::mem::forget(vm.tuple([vm.float(f64::NAN)]));
    let leaks: Vec<_> = vm.find_leaks().into_iter().collect();
    assert_eq!(leaks, [("float".into(), 1), ("tuple".into(), 1)]);
}

#[test]
fn a_million_nested_lists_are_freed_without_deep_recursion() {
    let vm = Vm::new(&HOOKS, (0, 0));
    let before = vm.count_objects();
    drop((0..1_000_000).fold(Value::NONE, |inner, _| vm.list(vec![inner]).into()));
    vm.run_deferred();
    assert_eq!(vm.count_objects(), before);
}

#[test]
fn arguments_with_keywords_keep_their_count_however_many_there_are() {
    let vm = Vm::new(&HOOKS, (0, 0));
    let names = vm.tuple([vm.intern("key").into()]);
    for count in [1, 2, 32_767, 32_768, 100_001] {
        let values: Vec<_> = (0..count).map(Value::small).collect();
        let args = Args::with_names(&values, Some(&names));
        assert_eq!(args.positional().len(), count as usize - 1);
        let keywords: Vec<_> =
            args.skip(1).keywords().map(|(name, value)| (name.to_string(), value.as_small_int())).collect();
        assert_eq!(keywords, [("key".into(), Some(i64::from(count) - 1))]);
    }
}
