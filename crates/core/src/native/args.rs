//! The one calling convention.

use crate::{Dict, PyResult, Ref, Str, Tuple, Value, Vm};

/// A call's borrowed arguments: the positional values, then one value for each keyword name.
#[derive(Clone, Copy, Default)]
pub struct Args<'a> {
    values: &'a [Value],
    /// Distinct strings; never an empty tuple.
    names: Option<&'a Ref<Tuple>>,
}

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn new(values: &'a [Value]) -> Self {
        Self { values, names: None }
    }

    /// `names` belong to the last of `values`.
    #[inline(always)]
    pub fn with_names(values: &'a [Value], names: Option<&'a Ref<Tuple>>) -> Self {
        Self { values, names: names.filter(|names| !names.is_empty()) }
    }

    /// Positional and keyword values together.
    #[inline(always)]
    pub fn values(self) -> &'a [Value] {
        self.values
    }

    #[inline(always)]
    pub fn names(self) -> Option<&'a Ref<Tuple>> {
        self.names
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    #[inline(always)]
    pub fn has_keywords(self) -> bool {
        self.names.is_some()
    }

    #[inline(always)]
    pub fn positional(self) -> &'a [Value] {
        self.names.map_or(self.values, |names| &self.values[..self.values.len() - names.len()])
    }

    pub fn keywords(self) -> impl Iterator<Item = (&'a Ref<Str>, &'a Value)> + Clone {
        let names = self.names.map_or(&[][..], |names| names.items());
        names
            .iter()
            .zip(&self.values[self.positional().len()..])
            .filter_map(|(name, value)| Some((name.downcast()?, value)))
    }

    /// Without the first `count` positional arguments, or as many as there are.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self { values: &self.values[count.min(self.positional().len())..], names: self.names }
    }

    pub fn keywords_dict(self, vm: &Vm) -> Ref<Dict> {
        let dict = vm.new_dict();
        self.keywords().for_each(|(name, value)| dict.set_str(name, value.clone()));
        dict
    }

    /// Raises the error of a function called `name` that takes no keywords.
    #[inline]
    pub fn reject_keywords(self, vm: &Vm, name: &str) -> PyResult<&'a [Value]> {
        if self.has_keywords() {
            Err(vm.type_error(format!("{name}() takes no keyword arguments")))
        } else {
            Ok(self.values)
        }
    }
}

impl<'a> From<&'a [Value]> for Args<'a> {
    #[inline(always)]
    fn from(values: &'a [Value]) -> Self {
        Self::new(values)
    }
}
