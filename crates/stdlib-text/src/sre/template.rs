//! Replacement strings that refer to groups. The `re` module parses and caches them.

use std::ops::Range;

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_core::prelude::*;

use super::pattern::Pattern;
use super::subject::Output;

#[class("_sre.SRE_Template")]
#[derive(Trace)]
pub(super) struct Template {
    head: Value,
    /// Each group, and the text that follows it.
    rest: Vec<(usize, Value)>,
}

impl Template {
    pub fn new(vm: &Vm, items: &[Value]) -> PyResult<Self> {
        let invalid = || vm.type_error("invalid template");
        let (head, rest) = items.split_first().ok_or_else(invalid)?;
        let (pairs, []) = rest.as_chunks() else { return Err(invalid()) };
        let read = |[group, text]: &[Value; 2]| {
            let group = group.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
            Ok((usize::try_from(group.saturated()).map_err(|_| invalid())?, text.clone()))
        };
        Ok(Self { head: head.clone(), rest: pairs.iter().map(read).collect::<PyResult<_>>()? })
    }

    pub fn compile(vm: &Vm, pattern: &Ref<Pattern>, source: &Value) -> PyResult<Ref<Self>> {
        // The cache needs a hashable key.
        let source = match source.downcast::<Str>() {
            Some(text) if !source.is_exactly::<Str>() => vm.str(text.as_wtf8()).into(),
            None if has_buffer(vm, source) => Data::of(vm, source)?.into_value(vm),
            _ => source.clone(),
        };
        let compiler = &vm.state::<Compiler>().0;
        let compile = compiler.get().map_or_else(|| vm.import_attr("re", "_compile_template"), Ok)?;
        compiler.set(Some(compile.clone()));
        vm.call(&compile, &[pattern.to_value(), source])?.into_ref().map_err(|other| {
            vm.runtime_error(format!("the result of compiling a replacement string is {}", vm.type_name(&other)))
        })
    }

    /// `span` is asked only about groups up to `groups`.
    pub fn expand(
        &self,
        vm: &Vm,
        out: &mut Output,
        groups: usize,
        span: impl Fn(usize) -> Option<Range<usize>>,
    ) -> PyResult<()> {
        out.push(vm, &self.head)?;
        for (group, text) in &self.rest {
            if *group > groups {
                return Err(vm.index_error("no such group"));
            }
            span(*group).map_or(Ok(()), |span| out.push_span(vm, span))?;
            out.push(vm, text)?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Compiler(Field<Option<Value>>);
