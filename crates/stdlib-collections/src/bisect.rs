//! `_bisect`.

use std::slice::from_ref;

use keelback_builtins::containers::sequence::is_less;
use keelback_core::prelude::*;

/// Where an item goes among those that equal it.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

struct Search<'a> {
    sequence: &'a Value,
    low: isize,
    high: Option<&'a Value>,
    key: Option<&'a Value>,
}

impl Search<'_> {
    fn bounds(&self, vm: &Vm) -> PyResult<(usize, usize)> {
        let high = match self.high {
            Some(high) if vm.has_slot(high, Slot::Index) => vm.to_isize::<exc::OverflowError>(high)?,
            Some(high) => {
                return Err(vm.type_error(format!("argument should be integer or None, not '{}'", vm.type_name(high))));
            }
            None => -1,
        };
        let low = usize::try_from(self.low).map_err(|_| vm.value_error("lo must be non-negative"))?;
        if self.sequence.is_exactly::<Dict>() {
            return Err(vm.type_error("dict is not a sequence"));
        }
        let high = if high == -1 { vm.len(self.sequence)? } else { high.max(0) as usize };
        if !vm.has_slot(self.sequence, Slot::GetItem) {
            return Err(vm.type_error(format!("'{}' object does not support indexing", vm.type_name(self.sequence))));
        }
        Ok((low, high))
    }

    #[inline(always)]
    fn find(&self, vm: &Vm, wanted: &Value, side: Side) -> PyResult<usize> {
        let ((mut low, mut high), list) = (self.bounds(vm)?, self.sequence.downcast_exact::<List>());
        while low < high {
            let middle = low.midpoint(high);
            let item = list.and_then(|list| list.get(middle));
            let mut item = item.map_or_else(|| vm.get_item(self.sequence, &middle.into_value(vm)), Ok)?;
            if let Some(key) = self.key {
                item = vm.call(key, from_ref(&item))?;
            }
            let is_before = if side == Side::Left { is_less(vm, &item, wanted)? } else { !is_less(vm, wanted, &item)? };
            (low, high) = std::hint::select_unpredictable(is_before, (middle + 1, high), (low, middle));
        }
        Ok(low)
    }

    fn insert(&self, vm: &Vm, item: &Value, side: Side) -> PyResult<()> {
        let wanted = self.key.map_or(Ok(item.clone()), |key| vm.call(key, from_ref(item)))?;
        let index = self.find(vm, &wanted, side)?;
        match self.sequence.downcast_exact::<List>() {
            Some(list) => list.insert(vm, index, item.clone()),
            None => vm.call_method(self.sequence, name!(vm, "insert"), &[index.into_value(vm), item.clone()]).map(drop),
        }
    }
}

macro_rules! searches {
    ($($(#[doc = $doc:tt])* $name:ident = $action:ident($side:ident) -> $result:ty;)*) => {
        /// Binary search in sorted sequences, between the indices lo and hi, optionally by a key function.
        #[module("_bisect")]
        pub mod module {$(
            $(#[doc = $doc])*
            #[function("a, x, lo=0, hi=None, *, key=None")]
            fn $name(vm: &Vm, a: &Value, x: &Value, lo: isize, hi: Option<&Value>, key: Option<&Value>) -> PyResult<$result> {
                Search { sequence: a, low: lo, high: hi, key }.$action(vm, x, Side::$side)
            }
        )*}
    };
}

searches! {
    /// The index at which x belongs in the sorted a, before any equal items.
    bisect_left = find(Left) -> usize;
    /// The index at which x belongs in the sorted a, after any equal items.
    bisect_right = find(Right) -> usize;
    /// Insert x into the sorted a, before any equal items.
    insort_left = insert(Left) -> ();
    /// Insert x into the sorted a, after any equal items.
    insort_right = insert(Right) -> ();
}
