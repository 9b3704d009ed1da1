//! `re.Match`.

use std::ops::Range;

use keelback_builtins::classes::generic_alias;
use keelback_core::prelude::*;

use super::pattern::Pattern;
use super::subject::{Output, Subject};
use super::template::Template;
use super::tuple_of_groups;

/// The result of a successful match. It is always true.
#[class("re.Match", methods = [methods])]
#[derive(Trace)]
pub(super) struct Match {
    pub pattern: Ref<Pattern>,
    pub string: Value,
    #[trace(skip)]
    pub bounds: Range<usize>,
    #[trace(skip)]
    pub whole: Range<usize>,
    #[trace(skip)]
    pub groups: Box<[Option<Range<usize>>]>,
    pub last_group: Option<usize>,
}

impl Match {
    #[inline]
    fn offsets(&self, group: usize) -> Option<Range<usize>> {
        group.checked_sub(1).map_or(Some(self.whole.clone()), |index| self.groups[index].clone())
    }

    #[inline]
    fn index(&self, offset: usize) -> i64 {
        self.string.downcast::<Str>().map_or(offset, |text| text.index_of_offset(offset)) as i64
    }

    #[inline]
    fn span(&self, group: usize) -> (i64, i64) {
        self.offsets(group).map_or((-1, -1), |span| (self.index(span.start), self.index(span.end)))
    }

    /// The number of the group that a number or a name stands for.
    #[inline]
    fn number(&self, vm: &Vm, group: &Value) -> PyResult<usize> {
        let number = match group.as_small_int() {
            Some(number) => Some(number),
            None if vm.has_slot(group, Slot::Index) => Some(vm.to_saturated(group)? as i64),
            None if self.pattern.numbers.is_empty() => None,
            None => self.pattern.numbers.get(vm, group)?.and_then(|number| number.as_small_int()),
        };
        let number = number.and_then(|number| usize::try_from(number).ok());
        number.filter(|&number| number <= self.groups.len()).ok_or_else(|| vm.index_error("no such group"))
    }

    #[inline]
    fn text(&self, vm: &Vm, group: usize, default: &Value) -> PyResult {
        self.offsets(group).map_or_else(
            || Ok(default.clone()),
            |span| vm.ensure_room(span.len()).and_then(|()| Ok(Subject::new(vm, &self.string)?.slice(vm, span))),
        )
    }
}

#[methods(Match)]
mod methods {
    /// The text of a group, by number or name, or a tuple for several. Group 0, the default, is the whole match.
    #[method]
    fn group(vm: &Vm, this: &Match, groups: &[Value]) -> PyResult {
        match groups {
            [] => this.text(vm, 0, &Value::NONE),
            [group] => getitem(vm, this, group),
            _ => {
                Ok(vm.tuple_from(groups.iter().map(|group| getitem(vm, this, group)).collect::<PyResult<_>>()?).into())
            }
        }
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Match, group: &Value) -> PyResult {
        this.text(vm, this.number(vm, group)?, &Value::NONE)
    }

    /// The text of every group from 1 up, with `default` for those that took no part.
    #[method("default=None")]
    fn groups(vm: &Vm, this: &Match, default: &Value) -> PyResult<Ref<Tuple>> {
        let subject = Subject::new(vm, &this.string)?;
        vm.ensure_room(this.offsets(0).map_or(0, |span| span.len()))?;
        let text = |group| this.offsets(group).map_or_else(|| default.clone(), |span| subject.slice(vm, span));
        Ok(tuple_of_groups(vm, this.groups.len(), text))
    }

    /// The text of every named group, by name, with `default` for those that took no part.
    #[method("default=None")]
    fn groupdict(vm: &Vm, this: &Match, default: &Value) -> PyResult<Ref<Dict>> {
        let dict = vm.new_dict();
        for (name, number) in this.pattern.numbers.iter() {
            dict.set(vm, &name, this.text(vm, this.number(vm, &number)?, default)?)?;
        }
        Ok(dict)
    }

    /// Where a group begins, or -1 if it took no part.
    #[method("group=0, /")]
    fn start(vm: &Vm, this: &Match, group: &Value) -> PyResult<i64> {
        Ok(this.offsets(this.number(vm, group)?).map_or(-1, |span| this.index(span.start)))
    }

    /// Where a group ends, or -1 if it took no part.
    #[method("group=0, /")]
    fn end(vm: &Vm, this: &Match, group: &Value) -> PyResult<i64> {
        Ok(this.offsets(this.number(vm, group)?).map_or(-1, |span| this.index(span.end)))
    }

    /// The start and end of a group.
    #[method("group=0, /")]
    fn span(vm: &Vm, this: &Match, group: &Value) -> PyResult<(i64, i64)> {
        Ok(this.span(this.number(vm, group)?))
    }

    /// `template` with its escapes and references to groups replaced, as sub() would.
    #[method("template")]
    fn expand(vm: &Vm, this: &Match, template: &Value) -> PyResult {
        let (template, subject) = (Template::compile(vm, &this.pattern, template)?, Subject::new(vm, &this.string)?);
        let mut out = Output::new(&subject);
        template.expand(vm, &mut out, this.groups.len(), |group| this.offsets(group))?;
        Ok(out.finish(vm))
    }

    /// The string that was searched.
    #[getter]
    fn string(this: &Match) -> &Value {
        &this.string
    }

    /// The pattern that matched.
    #[getter]
    fn re(this: &Match) -> &Ref<Pattern> {
        &this.pattern
    }

    /// Where the search began.
    #[getter]
    fn pos(this: &Match) -> i64 {
        this.index(this.bounds.start)
    }

    /// Where the search had to stop.
    #[getter]
    fn endpos(this: &Match) -> i64 {
        this.index(this.bounds.end)
    }

    /// The number of the group that closed last, or None.
    #[getter]
    fn lastindex(this: &Match) -> Option<usize> {
        this.last_group
    }

    /// The name of the group that closed last, or None.
    #[getter]
    fn lastgroup(this: &Match) -> Option<&Value> {
        this.pattern.names.items().get(this.last_group?)
    }

    /// The span of every group.
    #[getter]
    fn regs(vm: &Vm, this: &Match) -> Ref<Tuple> {
        vm.tuple_from((0..=this.groups.len()).map(|group| this.span(group).into_value(vm)).collect())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Match) -> PyResult<String> {
        let text = vm.repr(&this.text(vm, 0, &Value::NONE)?)?;
        Ok(format!("<re.Match object; span={:?}, match={text:.50}>", this.span(0)))
    }

    #[method]
    fn __copy__(this: &Value) -> &Value {
        this
    }

    #[method]
    fn __deepcopy__(this: Value, _memo: &Value) -> Value {
        this
    }

    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }
}
