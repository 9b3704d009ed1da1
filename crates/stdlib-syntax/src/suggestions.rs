//! `_suggestions`: the "Did you mean" of `traceback`.

use keelback_core::ops::closest_name;
use keelback_core::prelude::*;

/// Finds the name that a misspelling is closest to.
#[module("_suggestions")]
pub mod module {
    /// The candidate that is nearest to `item`, or None if none is near.
    #[function]
    fn _generate_suggestions(vm: &Vm, candidates: &Value, item: &Str) -> PyResult<Option<Value>> {
        const TOO_MANY: usize = 750;
        let list = candidates.downcast_exact::<List>().ok_or_else(|| vm.type_error("candidates must be a list"))?;
        let names: Option<Vec<Ref<Str>>> = list.iter().map(|name| name.into_ref().ok()).collect();
        let names = names.ok_or_else(|| vm.type_error("all elements in 'candidates' must be strings"))?;
        if names.len() >= TOO_MANY {
            return Ok(None);
        }
        Ok(closest_name(item.as_bytes(), names.iter().map(|name| name.as_bytes())).map(|at| names[at].to_value()))
    }
}
