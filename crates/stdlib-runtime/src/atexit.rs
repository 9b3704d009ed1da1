//! `atexit`.

use std::cell::RefCell;
use std::rc::Rc;

use keelback_core::prelude::*;

struct Call {
    function: Value,
    arguments: Vec<Value>,
    keywords: Ref<Dict>,
}

#[derive(Default)]
struct Registered(RefCell<Vec<Rc<Call>>>);

fn registered(vm: &Vm) -> &RefCell<Vec<Rc<Call>>> {
    &vm.state::<Registered>().0
}

/// Calls what is registered, last first, and forgets it.
pub fn run_exit_functions(vm: &Vm) {
    let calls = registered(vm).borrow().clone();
    for call in calls.iter().rev() {
        if let Err(raised) = vm.call_with_dict(&call.function, &call.arguments, Some(&call.keywords)) {
            crate::report::ignore_describing(vm, raised, "in atexit callback", &call.function);
        }
    }
    registered(vm).take();
}

/// Functions to call when the program ends.
#[module("atexit")]
#[expect(clippy::module_inception)]
pub mod atexit {
    /// Have `func` called with these arguments at exit, and return it.
    #[function]
    fn register(vm: &Vm, args: Args) -> PyResult {
        let Some((function, arguments)) = args.positional().split_first() else {
            return Err(vm.type_error("register() takes at least 1 argument (0 given)"));
        };
        if !vm.is_callable(function) {
            return Err(vm.type_error("the first argument must be callable"));
        }
        let call = Call { function: function.clone(), arguments: arguments.to_vec(), keywords: args.keywords_dict(vm) };
        registered(vm).borrow_mut().push(Rc::new(call));
        Ok(function.clone())
    }

    /// Forget every registration of `func`.
    #[function]
    fn unregister(vm: &Vm, func: &Value) -> PyResult<()> {
        let calls = registered(vm).borrow().clone();
        for call in calls {
            if vm.equal(func, &call.function)? {
                registered(vm).borrow_mut().retain(|other| !Rc::ptr_eq(other, &call));
            }
        }
        Ok(())
    }

    /// Call the registered functions now, and forget them.
    #[function]
    fn _run_exitfuncs(vm: &Vm) {
        run_exit_functions(vm);
    }

    /// Forget the registered functions.
    #[function]
    fn _clear(vm: &Vm) {
        registered(vm).take();
    }

    /// How many functions are registered.
    #[function]
    fn _ncallbacks(vm: &Vm) -> usize {
        registered(vm).borrow().len()
    }
}
