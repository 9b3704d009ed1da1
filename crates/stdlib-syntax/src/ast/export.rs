//! From our tree to Python's nodes.

use keelback_core::prelude::*;
use keelback_syntax::Span;
use keelback_syntax::ast::{Constant, Mod};
use keelback_syntax::reflect::{Exporter, NodeType, Reflect};

use super::{Classes, node};

pub fn export(vm: &Vm, tree: &Mod) -> PyResult {
    tree.export(&mut Builder { vm, classes: Classes::of(vm)? })
}

struct Builder<'a> {
    vm: &'a Vm,
    classes: &'a Classes,
}

impl Exporter for Builder<'_> {
    type Value = Value;
    type Error = Raised;

    fn descend(&mut self) -> PyResult<()> {
        self.vm.check_stack(" during ast construction")
    }

    fn int(&mut self, value: i32) -> Value {
        Value::small(value)
    }

    fn identifier(&mut self, name: &str) -> Value {
        self.vm.intern(name).into()
    }

    fn string(&mut self, text: &str) -> Value {
        self.vm.str(text).into()
    }

    fn constant(&mut self, value: &Constant) -> PyResult {
        self.vm.constant(value, self.vm.empty_str())
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        self.vm.list(items).into()
    }

    fn node(&mut self, ty: &NodeType, variant: usize, fields: Vec<Value>, span: Option<Span>) -> PyResult {
        let variant = &self.classes[ty].variants[variant];
        if let Some(singleton) = &variant.singleton {
            return Ok(singleton.clone());
        }
        let node = node::blank(self.vm, &variant.class)?;
        let place = span.into_iter().flat_map(|span| [span.line, span.column, span.end_line, span.end_column]);
        for (name, value) in
            variant.fields.iter().zip(fields).chain(self.classes.span_names.iter().zip(place.map(Value::small)))
        {
            self.vm.set_own_attribute(&node, name, value);
        }
        Ok(node)
    }
}
