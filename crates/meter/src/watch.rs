//! Lets code that knows no interpreter ask whether its host wants it to end.

use std::cell::Cell;
use std::ptr;

type Check<'a> = &'a dyn Fn() -> bool;

thread_local! {
    static CHECK: Cell<*const Check<'static>> = const { Cell::new(ptr::null()) };
}

/// During `work`, `is_cancelled` asks `check`.
pub fn watching<R>(check: Check, work: impl FnOnce() -> R) -> R {
    struct Restore(*const Check<'static>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CHECK.set(self.0);
        }
    }

    let _outer = Restore(CHECK.replace(ptr::from_ref(&check).cast()));
    work()
}

#[inline]
pub fn is_cancelled() -> bool {
    // SAFETY: `watching` takes its check away before it ends.
    unsafe { CHECK.get().as_ref() }.is_some_and(|check| check())
}
