//! Makes the node classes from the tree's description of itself, once for each interpreter.

use std::cell::OnceCell;
use std::ops::Index;

use keelback_builtins::classes::generic_alias;

use keelback_core::prelude::*;
use keelback_syntax::ast::{NODE_TYPES, Pattern, TypeParam};
use keelback_syntax::reflect::{self, FieldType, Form, NodeType};

use super::Node;

pub const SPAN_ATTRIBUTES: [&str; 4] = ["lineno", "col_offset", "end_lineno", "end_col_offset"];

/// By the index of the node type.
pub struct Classes {
    families: Vec<Family>,
    pub span_names: [Ref<Str>; 4],
}

/// The classes of one node type.
pub struct Family {
    pub base: Ref<Class>,
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub class: Ref<Class>,
    pub fields: Vec<Ref<Str>>,
    /// The instance that every tree shares, for an operator or context.
    pub singleton: Option<Value>,
}

impl Index<&NodeType> for Classes {
    type Output = Family;

    fn index(&self, ty: &NodeType) -> &Family {
        &self.families[ty.index]
    }
}

/// Whether a node of this type may leave out where it ends.
pub fn has_optional_end(ty: &NodeType) -> bool {
    ty.located && ![Pattern::NODE_TYPE.index, TypeParam::NODE_TYPE.index].contains(&ty.index)
}

impl Classes {
    pub fn of(vm: &Vm) -> PyResult<&Self> {
        let cell = vm.state::<OnceCell<Self>>();
        if let Some(classes) = cell.get() {
            return Ok(classes);
        }

        let families = NODE_TYPES.iter().map(|ty| Family::new(vm, ty)).collect::<PyResult<_>>()?;
        let classes = Self { families, span_names: SPAN_ATTRIBUTES.map(|name| vm.intern(name)) };
        classes.annotate(vm)?;
        Ok(cell.get_or_init(|| classes))
    }

    /// Gives each class the types of its fields, which takes all the classes to exist.
    fn annotate(&self, vm: &Vm) -> PyResult<()> {
        for ty in NODE_TYPES {
            for (described, made) in ty.classes.iter().zip(&self[ty].variants) {
                let types = vm.new_dict();
                for field in described.fields {
                    types.define(vm, field.name, self.annotation(vm, field.ty)?);
                }
                vm.set_attr(made.class.as_value(), name!(vm, "_field_types"), types.as_value())?;
                vm.set_attr(made.class.as_value(), name!(vm, "__annotations__"), types.as_value())?;
            }
        }
        Ok(())
    }

    fn annotation(&self, vm: &Vm, field: FieldType) -> PyResult {
        let class = match field.name {
            "identifier" | "string" => vm.class::<Str>(),
            "int" => vm.class::<Int>(),
            name => NODE_TYPES.iter().find(|ty| ty.name == name).map_or(vm.class::<Object>(), |ty| &self[ty].base),
        };
        match field {
            FieldType { list: true, .. } => generic_alias(vm, vm.class::<List>(), class.as_value()),
            FieldType { optional: true, .. } => vm.binary(BinaryOp::Or, class.as_value(), &Value::NONE),
            _ => Ok(class.to_value()),
        }
    }
}

impl Family {
    fn new(vm: &Vm, ty: &NodeType) -> PyResult<Self> {
        let is_product = ty.form == Form::Product;
        let namespace = match is_product {
            true => namespace(vm, ty.classes[0].fields, signature(&ty.classes[0])),
            false => namespace(vm, &[], sum_signature(ty)),
        };
        namespace.define(vm, "_attributes", names(vm, SPAN_ATTRIBUTES.into_iter().filter(|_| ty.located)));
        for name in SPAN_ATTRIBUTES[2..].iter().filter(|_| has_optional_end(ty)) {
            namespace.define(vm, name, ());
        }
        let base = new_class(vm, ty.name, vm.class::<Node>(), namespace)?;
        let variant = |described: &reflect::Class| {
            let class = match is_product {
                true => base.clone(),
                false => {
                    new_class(vm, described.name, &base, self::namespace(vm, described.fields, signature(described)))?
                }
            };
            let singleton = (ty.form == Form::Simple).then(|| super::node::blank(vm, &class)).transpose()?;
            Ok(Variant {
                class,
                fields: described.fields.iter().map(|field| vm.intern(field.name)).collect(),
                singleton,
            })
        };
        Ok(Self { variants: ty.classes.iter().map(variant).collect::<PyResult<_>>()?, base })
    }
}

fn names<'a>(vm: &Vm, names: impl Iterator<Item = &'a str>) -> Ref<Tuple> {
    vm.tuple_from(names.map(|name| vm.intern(name).into()).collect())
}

fn namespace(vm: &Vm, fields: &[reflect::Field], doc: String) -> Ref<Dict> {
    let dict = vm.new_dict();
    let names = names(vm, fields.iter().map(|field| field.name));
    dict.define(vm, "_fields", &names);
    dict.define(vm, "__match_args__", names);
    dict.define(vm, "__module__", "ast");
    dict.define(vm, "__doc__", doc);
    for field in fields.iter().filter(|field| field.ty.optional && !field.ty.list) {
        dict.define(vm, field.name, ());
    }
    dict
}

fn new_class(vm: &Vm, name: &str, base: &Ref<Class>, namespace: Ref<Dict>) -> PyResult<Ref<Class>> {
    let arguments = [vm.intern(name).into(), vm.tuple([base.to_value()]).into(), namespace.into()];
    let class = vm.call(vm.class::<Class>().as_value(), &arguments)?;
    class.into_ref().map_err(|_| vm.system_error("type() did not make a class"))
}

/// The class as the abstract grammar writes it.
fn signature(class: &reflect::Class) -> String {
    let field = |field: &reflect::Field| {
        let FieldType { name, optional, list } = field.ty;
        format!("{name}{}{} {}", if optional { "?" } else { "" }, if list { "*" } else { "" }, field.name)
    };
    match class.fields.iter().map(field).collect::<Vec<_>>().join(", ") {
        fields if fields.is_empty() => class.name.into(),
        fields => format!("{}({fields})", class.name),
    }
}

fn sum_signature(ty: &NodeType) -> String {
    let separator = if ty.form == Form::Simple { " | ".into() } else { format!("\n{} | ", " ".repeat(ty.name.len())) };
    format!("{} = {}", ty.name, ty.classes.iter().map(signature).collect::<Vec<_>>().join(&separator))
}
