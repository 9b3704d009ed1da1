//! The guard that keeps a deep tree from overflowing the native stack.

use crate::SyntaxError;

/// Room for the deepest run of frames between two checks, in an unoptimised build.
const RESERVE: usize = 128 * 1024;

/// A host that ends the run takes the same way out.
pub(crate) fn is_low() -> bool {
    stacker::remaining_stack().is_some_and(|left| left < RESERVE) || keelback_meter::is_cancelled()
}

/// Fails with a `RecursionError` when the stack is nearly used up. Every recursion over a tree calls this.
pub fn check_stack() -> Result<(), SyntaxError> {
    if is_low() { Err(SyntaxError::too_deep()) } else { Ok(()) }
}
