//! The buffer of a new list or dict.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// `Vec::with_capacity`, whose result comes back through memory: moving it on at once would stall the processor.
#[inline(always)]
pub(super) fn room_for<T>(count: usize) -> Vec<T> {
    let Some(layout) = Layout::array::<T>(count).ok().filter(|layout| layout.size() > 0) else {
        return Vec::new();
    };
    // SAFETY: the layout is not empty, and is that of a vector with this capacity.
    unsafe {
        let first = NonNull::new(alloc::alloc(layout)).unwrap_or_else(|| alloc::handle_alloc_error(layout));
        Vec::from_raw_parts(first.cast().as_ptr(), 0, count)
    }
}
