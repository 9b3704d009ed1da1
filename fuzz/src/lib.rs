//! Hands each input to a function of `checks.py`, in an interpreter that lasts as long as the fuzzer.
//!
//! A panic, a signal or an exception that the function lets out is a finding.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use keelback_core::prelude::*;
use keelback_core::{Hooks, Interrupt, Termination};
use keelback_stdlib_runtime::{Settings, report};

/// How many polls an input may take. Counting them ends endless loops at the same place in every run.
const FUEL: u32 = 4000;
const LARGEST_BLOCK: usize = 32 << 20;

static HOOKS: Hooks = Hooks { unraisable: |_, _, _, _| (), signals: burn_fuel, ..keelback::internals::HOOKS };

thread_local! {
    static CHECKS: (&'static Vm, &'static Ref<Dict>) = {
        let vm = &*Box::leak(Vm::new(&HOOKS, (0, 0)));
        (vm, Box::leak(Box::new(expect(vm, load_checks(vm)))))
    };
}

#[derive(Default)]
struct Fuel(Cell<u32>);

fn burn_fuel(vm: &Vm) -> PyResult<()> {
    let Fuel(fuel) = vm.state();
    vm.interrupt(Interrupt::SIGNAL);
    fuel.set(fuel.get().checked_sub(1).ok_or_else(|| vm.terminate(Termination::Time))?);
    Ok(())
}

fn load_checks(vm: &Vm) -> PyResult<Ref<Dict>> {
    keelback_stdlib_runtime::start_sys(vm, &Settings::default())?;
    keelback_stdlib_runtime::start_importing(vm)?;
    let globals = vm.new_dict();
    globals.define(vm, "__name__", "checks");
    let source = include_str!("../checks.py").into_value(vm);
    vm.call(&vm.import_attr("builtins", "exec")?, &[source, globals.to_value()])?;
    Ok(globals)
}

fn expect<T>(vm: &Vm, result: PyResult<T>) -> T {
    result.unwrap_or_else(|_| {
        vm.state::<Fuel>().0.set(u32::MAX);
        report::display_plainly(vm, &vm.take_exception());
        panic!("the check raised an exception")
    })
}

pub fn check(name: &str, input: &[u8]) {
    CHECKS.with(|&(vm, checks)| {
        let function = checks.get_str(&vm.intern(name)).expect("each target has a check");
        vm.state::<Fuel>().0.set(FUEL);
        vm.interrupt(Interrupt::SIGNAL);
        let outcome = vm.call(&function, &[vm.bytes(input).into()]);
        if vm.termination().is_some() { vm.end_termination() } else { drop(expect(vm, outcome)) }
    });
}

/// Refuses large blocks, so that a size from the input that is not reserved fallibly is a finding.
struct Stingy;

#[global_allocator]
static ALLOCATOR: Stingy = Stingy;

// SAFETY: every block comes from the system's allocator, and goes back to it.
unsafe impl GlobalAlloc for Stingy {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        if layout.size() > LARGEST_BLOCK { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
