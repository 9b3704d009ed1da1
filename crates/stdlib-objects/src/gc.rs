//! `gc`: Python's view of the cycle collector.

use keelback_builtins::runtime::audit;
use keelback_core::objects::{Generator, GeneratorState};
use keelback_core::prelude::*;

const GENERATIONS: usize = 3;
const DEBUG_FLAGS: [(&str, u32); 5] = [
    ("DEBUG_STATS", 1),
    ("DEBUG_COLLECTABLE", 2),
    ("DEBUG_UNCOLLECTABLE", 4),
    ("DEBUG_SAVEALL", 32),
    ("DEBUG_LEAK", 38),
];

/// The collector never sees the variables of a running generator, but a program that looks for a leak expects them.
fn referents(vm: &Vm, object: &Value) -> Vec<Value> {
    let running = object.downcast::<Generator>().filter(|generator| generator.state() == GeneratorState::Running);
    let mut all = object.referents();
    if let Some(frame) = running.and_then(|generator| generator.frame(vm)) {
        all.extend((0..frame.code().local_names.len()).filter_map(|index| frame.variable(index)));
    }
    all
}

/// Controls the collector that frees reference cycles, and shows what it sees.
#[module("gc")]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "garbage", vm.collector().garbage(vm));
        dict.define(vm, "callbacks", vm.collector().callbacks(vm));
        DEBUG_FLAGS.into_iter().for_each(|(name, flag)| dict.define(vm, name, flag));
        Ok(())
    }

    /// Turn automatic collection on.
    #[function]
    fn enable(vm: &Vm) {
        vm.collector().set_enabled(vm, true);
    }

    /// Turn automatic collection off.
    #[function]
    fn disable(vm: &Vm) {
        vm.collector().set_enabled(vm, false);
    }

    /// Whether automatic collection is on.
    #[function]
    fn isenabled(vm: &Vm) -> bool {
        vm.collector().is_enabled()
    }

    /// Collect a generation and the younger ones, and return how many objects were unreachable.
    #[function("generation=2")]
    fn collect(vm: &Vm, generation: i32) -> PyResult<usize> {
        let generation = usize::try_from(generation).ok().filter(|&generation| generation < GENERATIONS);
        Ok(vm.collector().collect(vm, generation.ok_or_else(|| vm.value_error("invalid generation"))?))
    }

    /// Set the DEBUG_ flags.
    #[function]
    fn set_debug(vm: &Vm, flags: i32) {
        vm.collector().debug.set(flags.cast_unsigned());
    }

    /// The DEBUG_ flags.
    #[function]
    fn get_debug(vm: &Vm) -> i32 {
        vm.collector().debug.get().cast_signed()
    }

    /// Set when each generation is collected. A first threshold of zero turns automatic collection off.
    #[function]
    fn set_threshold(vm: &Vm, thresholds: &[Value]) -> PyResult<()> {
        if !(1..=GENERATIONS).contains(&thresholds.len()) {
            return Err(vm.type_error("gc.set_threshold requires 1 to 3 arguments"));
        }
        let mut all = vm.collector().thresholds();
        for (threshold, given) in all.iter_mut().zip(thresholds) {
            *threshold = vm.to_i32(given)?.try_into().unwrap_or(0);
        }
        vm.collector().set_thresholds(vm, all);
        Ok(())
    }

    /// The threshold of each generation.
    #[function]
    fn get_threshold(vm: &Vm) -> (usize, usize, usize) {
        vm.collector().thresholds().into()
    }

    /// How far each generation has come towards its threshold.
    #[function]
    fn get_count(vm: &Vm) -> (usize, usize, usize) {
        vm.collector().counts(vm).into()
    }

    /// The tracked objects that refer directly to any of objs.
    #[function]
    fn get_referrers(vm: &Vm, objs: &[Value]) -> PyResult<Vec<Value>> {
        audit(vm, "gc.get_referrers", &[vm.tuple_cloned(objs).into()])?;
        let mut referrers = vm.collector().objects(vm, None);
        referrers.retain(|object| referents(vm, object).iter().any(|referent| objs.iter().any(|it| it.is(referent))));
        Ok(referrers)
    }

    /// The objects that any of objs refers to directly.
    #[function]
    fn get_referents(vm: &Vm, objs: &[Value]) -> PyResult<Vec<Value>> {
        objs.iter().try_for_each(|object| vm.ensure_copies(4, object))?;
        audit(vm, "gc.get_referents", &[vm.tuple_cloned(objs).into()])?;
        Ok(objs.iter().flat_map(Value::referents).collect())
    }

    /// The tracked objects of one generation, or of all.
    #[function("generation=None")]
    fn get_objects(vm: &Vm, generation: Option<isize>) -> PyResult<Vec<Value>> {
        audit(vm, "gc.get_objects", &[generation.unwrap_or(-1).into_value(vm)])?;
        match generation.filter(|&generation| generation != -1).map(usize::try_from).transpose() {
            Ok(Some(GENERATIONS..)) => Err(vm.value_error(format!(
                "generation parameter must be less than the number of available generations ({GENERATIONS})"
            ))),
            Ok(generation) => {
                let mut count = 0;
                vm.collector().any_object(vm, |_| {
                    count += 1;
                    false
                });
                // The list doubles as it grows.
                vm.ensure_room(3 * size_of::<Value>() * count).map(|()| vm.collector().objects(vm, generation))
            }
            Err(_) => Err(vm.value_error("generation parameter cannot be negative")),
        }
    }

    /// A dict of totals for each generation.
    #[function]
    fn get_stats(vm: &Vm) -> Vec<Value> {
        let describe = |totals: keelback_core::heap::Outcome| {
            let dict = vm.new_dict();
            dict.define(vm, "collections", totals.collections);
            dict.define(vm, "collected", totals.collected);
            dict.define(vm, "uncollectable", 0);
            Value::from(dict)
        };
        vm.collector().totals.get().map(describe).into()
    }

    /// Whether the collector is watching an object.
    #[function]
    fn is_tracked(obj: &Value) -> bool {
        obj.is_tracked()
    }

    /// Whether an object's finaliser has run.
    #[function]
    fn is_finalized(obj: &Value) -> bool {
        obj.is_finalized()
    }

    /// Leave every object that is tracked now out of future collections.
    #[function]
    fn freeze(vm: &Vm) {
        vm.collector().freeze(vm);
    }

    /// Return the frozen objects to the oldest generation.
    #[function]
    fn unfreeze(vm: &Vm) {
        vm.collector().unfreeze(vm);
    }

    /// How many objects are frozen.
    #[function]
    fn get_freeze_count(vm: &Vm) -> usize {
        vm.collector().frozen_count(vm)
    }
}
