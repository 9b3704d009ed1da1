//! `repr`, `str` and `format`.

use crate::{Class, PyResult, Ref, Slot, Str, Value, Vm, name};

/// Marks a container as being printed, so that a cycle shows as `...`.
pub struct ReprGuard<'a>(&'a Vm, usize);

impl Drop for ReprGuard<'_> {
    fn drop(&mut self) {
        let mut ids = self.0.thread.in_repr.borrow_mut();
        if let Some(position) = ids.iter().rposition(|&id| id == self.1) {
            ids.remove(position);
        }
    }
}

impl Vm {
    /// `None` if this container's `repr` is already under way.
    pub fn repr_guard(&self, container: &Value) -> Option<ReprGuard<'_>> {
        let mut ids = self.thread.in_repr.borrow_mut();
        (!ids.contains(&container.id())).then(|| {
            ids.push(container.id());
            ReprGuard(self, container.id())
        })
    }

    fn text_from_slot(&self, slot: Slot, value: &Value, activity: &str) -> PyResult<Ref<Str>> {
        self.check_stack(activity)?;
        let fallback = || Ok(self.str_from(format!("<{} object at {:#x}>", self.type_name(value), value.id())).into());
        self.try_unary_slot(slot, value).unwrap_or_else(fallback)?.into_ref().map_err(|other| {
            self.type_error(format!("{} returned non-string (type {})", slot.method(), self.type_name(&other)))
        })
    }

    pub fn repr(&self, value: &Value) -> PyResult<Ref<Str>> {
        let text = self.text_from_slot(Slot::Repr, value, " while getting the repr of an object")?;
        // Messages and other `repr`s take it in without asking.
        self.ensure_room(3 * text.as_bytes().len()).map(|()| text)
    }

    /// `str(value)`.
    #[inline]
    pub fn to_str(&self, value: &Value) -> PyResult<Ref<Str>> {
        match value.downcast_exact::<Str>() {
            Some(text) => Ok(text.clone()),
            None if let Some(number) = value.as_small_int() => Ok(self.decimal(number)),
            None => self.text_from_slot(Slot::Str, value, " while getting the str of an object"),
        }
    }

    pub fn ascii(&self, value: &Value) -> PyResult<Ref<Str>> {
        let text = self.repr(value)?;
        self.ensure_copies(if text.is_ascii() { 0 } else { 6 }, text.as_value())?;
        Ok(if text.is_ascii() { text } else { self.str_from(keelback_text::repr::escape_non_ascii(text.as_wtf8())) })
    }

    /// `format(value, spec)`.
    pub fn format(&self, value: &Value, spec: &Ref<Str>) -> PyResult<Ref<Str>> {
        if spec.is_empty() && (value.is_exactly::<Str>() || !value.word().is_object()) {
            return self.to_str(value);
        }
        self.ensure_copies(4, spec.as_value())?;
        let result = self.call_special(value, name!(self, "__format__"), std::slice::from_ref(spec.as_value()))?;
        let result = result
            .ok_or_else(|| self.type_error(format!("Type {} doesn't define __format__", self.type_name(value))))?;
        result
            .into_ref()
            .map_err(|other| self.type_error(format!("__format__ must return a str, not {}", self.type_name(&other))))
    }

    /// A class's `__qualname__`, after its module unless that is `builtins` or `__main__`.
    pub fn qualified_name(&self, class: &Class) -> String {
        let module = class.is_heap().then(|| class.dict().get_str(name!(self, "__module__"))).flatten();
        match module.as_ref().and_then(Value::downcast::<Str>) {
            Some(module) if !matches!(module.as_bytes(), b"builtins" | b"__main__") => {
                format!("{module}.{}", class.qualname.get())
            }
            _ if class.is_heap() => class.qualname.get().to_string(),
            _ => class.name(),
        }
    }

    pub fn qualified_type_name(&self, value: &Value) -> String {
        self.qualified_name(&self.type_of(value))
    }
}
