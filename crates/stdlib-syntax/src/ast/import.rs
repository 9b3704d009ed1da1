//! From Python's nodes to our tree.

use keelback_core::objects::Complex;
use keelback_core::objects::set::FrozenSet;
use keelback_core::prelude::*;
use keelback_syntax::ast::{Constant, Expr, Identifier, Mod, Stmt};
use keelback_syntax::reflect::{self, Form, Importer, NodeType, Reflect};
use keelback_syntax::{Mode, Span};

use super::Classes;
use super::classes::has_optional_end;

/// Reads a tree, whose root must suit `mode`.
pub fn import(vm: &Vm, root: &Value, mode: Mode) -> PyResult<Mod> {
    let classes = Classes::of(vm)?;
    let wanted = match mode {
        Mode::Exec => "Module",
        Mode::Eval => "Expression",
        Mode::Single => "Interactive",
        Mode::FuncType => "FunctionType",
    };
    for (described, made) in Mod::NODE_TYPE.classes.iter().zip(&classes[Mod::NODE_TYPE].variants) {
        if described.name == wanted && !vm.is_instance(root, made.class.as_value())? {
            return Err(vm.type_error(format!("expected {wanted} node, got {}", vm.type_name(root))));
        }
    }
    Mod::import(&mut Reader { vm, classes }, root)
}

struct Reader<'a> {
    vm: &'a Vm,
    classes: &'a Classes,
}

impl Reader<'_> {
    fn missing(&self, field: &str, owner: &str) -> Raised {
        self.vm.type_error(format!("required field \"{field}\" missing from {owner}"))
    }

    fn text<'a>(&self, value: &'a Value, what: &str) -> PyResult<&'a str> {
        let text = value.downcast_exact::<Str>();
        text.ok_or_else(|| self.vm.type_error(format!("AST {what} must be of type str")))?.to_utf8(self.vm)
    }

    fn constants(&mut self, items: &[Value]) -> PyResult<Vec<Constant>> {
        self.vm.check_stack(" during compilation")?;
        items.iter().map(|item| self.constant(item)).collect()
    }

    /// `None` is refused here, where it is known whose field it is.
    fn check_present(&self, value: &Value, class: &reflect::Class, field: &reflect::Field) -> PyResult<()> {
        let ty = field.ty;
        let message = match value.downcast::<List>().filter(|_| ty.list) {
            _ if ty.optional => return Ok(()),
            Some(list) if !list.iter().any(|item| item.is_none()) => return Ok(()),
            Some(_) if ty.name == Stmt::NODE_TYPE.name => "None disallowed in statement list".into(),
            Some(_) if ty.name == Expr::NODE_TYPE.name => "None disallowed in expression list".into(),
            None if value.is_none() && matches!(ty.name, "expr" | "pattern" | "identifier" | "string") => {
                format!("field '{}' is required for {}", field.name, class.name)
            }
            _ => return Ok(()),
        };
        Err(self.vm.value_error(message))
    }
}

impl Importer for Reader<'_> {
    type Value = Value;
    type Error = Raised;

    fn is_none(&self, value: &Value) -> bool {
        value.is_none()
    }

    fn int(&mut self, value: &Value) -> PyResult<i32> {
        match value.as_int() {
            Some(_) => self.vm.to_i32(value),
            None => Err(self.vm.value_error(format!("invalid integer value: {}", self.vm.repr(value)?))),
        }
    }

    fn identifier(&mut self, value: &Value) -> PyResult<Identifier> {
        self.text(value, "identifier").map(Identifier::from)
    }

    fn string(&mut self, value: &Value) -> PyResult<String> {
        self.text(value, "string").map(String::from)
    }

    fn constant(&mut self, value: &Value) -> PyResult<Constant> {
        let vm = self.vm;
        Ok(if value.is_none() {
            Constant::None
        } else if value.is(&Value::ELLIPSIS) {
            Constant::Ellipsis
        } else if let Some(flag) = value.as_bool() {
            Constant::Bool(flag)
        } else if let Some(number) = value.as_int().filter(|_| vm.is_exactly::<Int>(value)) {
            Constant::Int(number.to_big())
        } else if let Some(number) = value.as_float().filter(|_| vm.is_exactly::<Float>(value)) {
            Constant::Float(number)
        } else if let Some(number) = value.downcast_exact::<Complex>() {
            Constant::Complex(number.0.re, number.0.im)
        } else if let Some(text) = value.downcast_exact::<Str>() {
            Constant::Str(text.as_wtf8().to_owned())
        } else if let Some(bytes) = value.downcast_exact::<Bytes>() {
            Constant::Bytes(bytes.as_slice().into())
        } else if let Some(tuple) = value.downcast_exact::<Tuple>() {
            Constant::Tuple(self.constants(tuple.items())?)
        } else if vm.is_exactly::<FrozenSet>(value) {
            Constant::FrozenSet(self.constants(&vm.collect(value)?)?)
        } else {
            return Err(vm.type_error(format!("got an invalid type in Constant: {}", vm.type_name(value))));
        })
    }

    fn items(&mut self, list: &Value) -> PyResult<Vec<Value>> {
        Ok(list.downcast::<List>().map_or_else(Vec::new, |list| list.to_vec()))
    }

    fn variant(&mut self, node: &Value, ty: &NodeType) -> PyResult<usize> {
        let vm = self.vm;
        // Nodes can be shared, so a small tree can stand for a vast one.
        vm.check_memory()?;
        if keelback_syntax::check_stack().is_err() {
            let message = format!("maximum recursion depth exceeded while traversing '{}' node", ty.name);
            return Err(vm.raise::<exc::RecursionError>(message));
        }
        let (variants, class) = (&self.classes[ty].variants, vm.type_of(node));
        if let Some(index) = variants.iter().position(|variant| ty.form == Form::Product || variant.class.is(&class)) {
            return Ok(index);
        }
        for (index, variant) in variants.iter().enumerate() {
            if vm.is_instance(node, variant.class.as_value())? {
                return Ok(index);
            }
        }
        Err(vm.type_error(format!("expected some sort of {}, but got {}", ty.name, vm.repr(node)?)))
    }

    fn span(&mut self, node: &Value, ty: &NodeType) -> PyResult<Span> {
        let mut numbers = [0; 4];
        for (index, name) in self.classes.span_names.iter().enumerate() {
            numbers[index] = match self.vm.find_attr(node, name)? {
                end if index >= 2 && has_optional_end(ty) && end.as_ref().is_none_or(Value::is_none) => {
                    numbers[index - 2]
                }
                Some(number) => self.int(&number)?,
                None => return Err(self.missing(&name.to_string(), ty.name)),
            };
        }
        let [line, column, end_line, end_column] = numbers;
        Ok(Span { line, column, end_line, end_column })
    }

    fn field(&mut self, node: &Value, class: &reflect::Class, field: &reflect::Field) -> PyResult {
        let vm = self.vm;
        let Some(value) = vm.find_attr(node, &vm.intern(field.name))? else {
            return if field.ty.list || field.ty.optional {
                Ok(Value::NONE)
            } else {
                Err(self.missing(field.name, class.name))
            };
        };
        if field.ty.list && !value.is_a::<List>() {
            let found = vm.type_name(&value);
            return Err(vm.type_error(format!("{} field \"{}\" must be a list, not a {found}", class.name, field.name)));
        }
        self.check_present(&value, class, field).map(|()| value)
    }
}
