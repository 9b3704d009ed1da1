//! What a t-string evaluates to.

use keelback_core::prelude::*;

use crate::classes::generic_alias;

/// The text and the interpolations of a template string.
#[class("string.templatelib.Template", methods = [methods])]
#[derive(Trace)]
pub struct Template {
    /// One more than there are interpolations.
    pub strings: Ref<Tuple>,
    pub interpolations: Ref<Tuple>,
}

/// One replacement field of a template string.
#[class("string.templatelib.Interpolation", methods = [interpolation])]
#[derive(Trace)]
pub struct Interpolation {
    pub value: Value,
    pub expression: Value,
    pub conversion: Value,
    pub format_spec: Value,
}

#[class("string.templatelib.TemplateIter", methods = [template_iterator])]
#[derive(Trace)]
struct TemplateIterator(Value);

impl Template {
    /// Adjacent strings are joined.
    fn from_parts<'a>(vm: &Vm, parts: impl Iterator<Item = &'a Value>) -> PyResult<Ref<Self>> {
        let (mut strings, mut interpolations, mut last) = (Vec::new(), Vec::new(), vm.empty_str().clone());
        for part in parts {
            if let Some(text) = part.downcast::<Str>() {
                last = if last.is_empty() { text.clone() } else { vm.concat(&last, text)? };
            } else if part.is_a::<Interpolation>() {
                strings.push(std::mem::replace(&mut last, vm.empty_str().clone()).into());
                interpolations.push(part.clone());
            } else {
                let got = vm.qualified_type_name(part);
                return Err(vm.type_error(format!(
                    "Template.__new__ *args need to be of type 'str' or 'Interpolation', got {got}"
                )));
            }
        }
        strings.push(last.into());
        Ok(vm.alloc(Self { strings: vm.tuple_from(strings), interpolations: vm.tuple_from(interpolations) }))
    }

    /// The strings that are not empty and the interpolations, in order.
    fn parts(&self) -> impl Iterator<Item = &Value> {
        let strings = self.strings.items().iter().enumerate();
        let parts =
            strings.flat_map(|(index, text)| std::iter::once(text).chain(self.interpolations.items().get(index)));
        parts.filter(|part| !part.downcast::<Str>().is_some_and(|text| text.is_empty()))
    }
}

#[methods(Template)]
mod methods {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, args: Args) -> PyResult<Ref<Template>> {
        if args.has_keywords() {
            return Err(vm.type_error("Template.__new__ only accepts *args arguments"));
        }
        Template::from_parts(vm, args.values().iter())
    }

    /// The text around the interpolations.
    #[member]
    fn strings(this: &Template) -> &Ref<Tuple> {
        &this.strings
    }

    /// The replacement fields.
    #[member]
    fn interpolations(this: &Template) -> &Ref<Tuple> {
        &this.interpolations
    }

    /// The value of each interpolation.
    #[getter]
    fn values(vm: &Vm, this: &Template) -> Ref<Tuple> {
        let fields = this.interpolations.items().iter().filter_map(Value::downcast::<Interpolation>);
        vm.tuple_from(fields.map(|field| field.value.clone()).collect())
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Template) -> PyResult<Ref<TemplateIterator>> {
        Ok(vm.alloc(TemplateIterator(vm.iter(vm.tuple_from(this.parts().cloned().collect()).as_value())?)))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Template) -> PyResult<String> {
        let (strings, interpolations) = (vm.repr(this.strings.as_value())?, vm.repr(this.interpolations.as_value())?);
        Ok(format!("Template(strings={strings}, interpolations={interpolations})"))
    }

    #[slot(concat)]
    fn concat(vm: &Vm, this: &Template, other: &Value) -> PyResult<Ref<Template>> {
        let Some(other) = other.downcast::<Template>() else {
            let (class, got) = (Template::def().name, vm.qualified_type_name(other));
            return Err(vm.type_error(format!("can only concatenate {class} (not \"{got}\") to {class}")));
        };
        Template::from_parts(vm, this.parts().chain(other.parts()))
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Template) -> PyResult {
        let rebuild = vm.import_attr("string.templatelib", "_template_unpickle")?;
        Ok((rebuild, (&this.strings, &this.interpolations)).into_value(vm))
    }

    /// See PEP 585.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }
}

#[methods(TemplateIterator)]
mod template_iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &TemplateIterator) -> PyResult<Option<Value>> {
        vm.next(&this.0)
    }
}

impl Interpolation {
    fn fields(&self, vm: &Vm) -> Ref<Tuple> {
        vm.tuple([&self.value, &self.expression, &self.conversion, &self.format_spec].map(Value::clone))
    }
}

#[methods(Interpolation)]
mod interpolation {
    #[new("value, expression='', conversion=None, format_spec=''")]
    fn new(
        vm: &Vm,
        _class: &Ref<Class>,
        value: Value,
        expression: &Ref<Str>,
        conversion: Option<&Ref<Str>>,
        format_spec: &Ref<Str>,
    ) -> PyResult<Ref<Interpolation>> {
        if conversion.is_some_and(|letter| !matches!(letter.as_bytes(), b"a" | b"r" | b"s")) {
            return Err(vm.value_error("Interpolation() argument 'conversion' must be one of 's', 'a' or 'r'"));
        }
        let (expression, format_spec) = (expression.to_value(), format_spec.to_value());
        Ok(vm.alloc(Interpolation { value, expression, conversion: conversion.into_value(vm), format_spec }))
    }

    #[setup]
    fn match_args(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "__match_args__", ("value", "expression", "conversion", "format_spec"));
        Ok(())
    }

    /// What the expression evaluated to.
    #[member]
    fn value(this: &Interpolation) -> &Value {
        &this.value
    }

    /// The source of the expression.
    #[member]
    fn expression(this: &Interpolation) -> &Value {
        &this.expression
    }

    /// The letter after `!`, or `None`.
    #[member]
    fn conversion(this: &Interpolation) -> &Value {
        &this.conversion
    }

    /// The text after `:`.
    #[member]
    fn format_spec(this: &Interpolation) -> &Value {
        &this.format_spec
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Interpolation) -> PyResult<String> {
        Ok(format!("Interpolation{}", vm.repr(this.fields(vm).as_value())?))
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Interpolation) -> Value {
        (vm.class::<Interpolation>(), this.fields(vm)).into_value(vm)
    }

    /// See PEP 585.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }
}
