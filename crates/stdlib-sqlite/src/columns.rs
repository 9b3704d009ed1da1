//! What a statement's columns are called, and which converters they ask for.

use keelback_core::prelude::*;

use crate::Settings;
use crate::engine::Lease;

// The bits of `detect_types`.
pub const PARSE_DECLTYPES: i32 = 1;
pub const PARSE_COLNAMES: i32 = 2;

/// Worked out once for each compilation of a statement.
#[class("sqlite3._Columns")]
#[derive(Trace)]
pub struct Columns {
    recompilations: i32,
    /// `Cursor.description`.
    pub description: Value,
    /// For each column, the names of the converters to try. It is empty when types are not detected.
    types: Vec<Vec<Value>>,
}

/// The key of a converter.
pub fn type_key(vm: &Vm, name: &Value) -> PyResult {
    vm.call_method(name, name!(vm, "upper"), &[])
}

impl Columns {
    #[inline]
    pub fn of(vm: &Vm, lease: &Lease, detect_types: i32) -> PyResult<Ref<Self>> {
        let known = lease.statement().columns.get().filter(|known| known.recompilations == lease.recompilations());
        known.map_or_else(|| Self::learn(vm, lease, detect_types), Ok)
    }

    fn learn(vm: &Vm, lease: &Lease, detect_types: i32) -> PyResult<Ref<Self>> {
        let (mut description, mut types) = (Vec::new(), Vec::new());
        for (name, declared) in lease.describe(vm) {
            let (shown, in_name) = match name.split_once('[').filter(|_| detect_types & PARSE_COLNAMES != 0) {
                Some((shown, rest)) => {
                    let in_name = rest.split_once(']').and_then(|(inside, _)| inside.rsplit('[').next());
                    (shown.strip_suffix(' ').unwrap_or(shown), in_name)
                }
                None => (name.as_str(), None),
            };
            let mut entry = [Value::NONE; 7];
            entry[0] = shown.into_value(vm);
            description.push(vm.tuple(entry).into());
            if detect_types != 0 {
                let declared = declared.as_deref().filter(|_| detect_types & PARSE_DECLTYPES != 0);
                let names = in_name.into_iter().chain(declared.and_then(|declared| declared.split([' ', '(']).next()));
                types.push(names.map(|name| type_key(vm, &name.into_value(vm))).collect::<PyResult<_>>()?);
            }
        }
        let description = if description.is_empty() { Value::NONE } else { vm.tuple_from(description).into() };
        let columns = vm.alloc(Self { recompilations: lease.recompilations(), description, types });
        lease.statement().columns.set(Some(columns.clone()));
        Ok(columns)
    }

    /// Each converter that is now registered for a column, with that column's position.
    #[inline]
    pub fn converters(&self, vm: &Vm) -> PyResult<Vec<(usize, Value)>> {
        let mut found = Vec::new();
        for (index, names) in self.types.iter().enumerate() {
            let converter = names.iter().find_map(|name| Settings::converters(vm).get(vm, name).transpose());
            found.extend(converter.transpose()?.filter(|it| !it.is_none()).map(|converter| (index, converter)));
        }
        Ok(found)
    }
}

/// The name in an entry of a description.
pub fn name_in(entry: &Value) -> Option<&Ref<Str>> {
    entry.downcast::<Tuple>()?.items().first()?.downcast()
}

/// The entries of a description.
pub fn entries(description: &Value) -> &[Value] {
    description.downcast::<Tuple>().map_or(&[], |entries| entries.items())
}
