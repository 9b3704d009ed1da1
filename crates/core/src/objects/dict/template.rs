//! Making many dicts with the same keys, such as records and the attributes of one class's instances.

use super::Dict;
use super::table::Table;
use crate::{Ref, Str, Value, Vm};

/// Distinct names that are indexed once. A dict that is made from it copies the index, and searches for nothing.
pub struct DictTemplate(Table);

impl DictTemplate {
    pub fn new(distinct: impl ExactSizeIterator<Item = Ref<Str>>) -> Self {
        let mut table = Table::default();
        table.prepare(distinct.len());
        distinct.for_each(|name| table.push_name(name, Value::NONE));
        Self(table)
    }

    #[inline(always)]
    pub fn name(&self, position: usize) -> Option<&Ref<Str>> {
        self.0.entries.get(position)?.key.as_ref()?.downcast()
    }

    /// Takes one value for each name.
    #[inline(always)]
    pub fn fill(&self, vm: &Vm, values: impl Iterator<Item = Value>) -> Ref<Dict> {
        let dict = vm.new_dict();
        dict.with(
            #[inline(always)]
            |table| table.imitate(&self.0, values),
        );
        dict
    }
}
