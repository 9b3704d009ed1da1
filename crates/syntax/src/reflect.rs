//! The tree as data: a description of each node, and conversion to and from any other representation.
//!
//! The `_ast` module is built on this, and lists no node itself.

use crate::ast::{Constant, Identifier, Span};

/// A type of the abstract grammar, such as `stmt` or `arguments`.
#[derive(Debug)]
pub struct NodeType {
    /// Its place in [`NODE_TYPES`](crate::ast::NODE_TYPES).
    pub index: usize,
    pub name: &'static str,
    pub form: Form,
    /// Whether its nodes have a span.
    pub located: bool,
    pub classes: &'static [Class],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// An abstract class, with a subclass for each variant.
    Sum,
    /// A sum whose variants have no fields.
    Simple,
    /// One class.
    Product,
}

#[derive(Debug)]
pub struct Class {
    pub name: &'static str,
    pub fields: &'static [Field],
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub ty: FieldType,
}

impl Field {
    pub(crate) const fn new(name: &'static str, ty: FieldType) -> Self {
        let name = if let [b'r', b'#', ..] = name.as_bytes() { name.split_at(2).1 } else { name };
        Self { name, ty }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FieldType {
    /// The name of a [`NodeType`], or `identifier`, `string`, `int` or `constant`.
    pub name: &'static str,
    /// Whether the value, or each item of a list, may be `None`.
    pub optional: bool,
    pub list: bool,
}

impl FieldType {
    pub(crate) const fn named(name: &'static str) -> Self {
        Self { name, optional: false, list: false }
    }
}

/// Builds another representation of a tree, from the leaves up.
pub trait Exporter {
    type Value;
    type Error;

    /// Called before each step down, to fail if the tree is too deep.
    fn descend(&mut self) -> Result<(), Self::Error>;
    fn int(&mut self, value: i32) -> Self::Value;
    fn identifier(&mut self, name: &str) -> Self::Value;
    fn string(&mut self, text: &str) -> Self::Value;
    fn constant(&mut self, value: &Constant) -> Result<Self::Value, Self::Error>;
    fn list(&mut self, items: Vec<Self::Value>) -> Self::Value;
    fn node(
        &mut self,
        ty: &'static NodeType,
        variant: usize,
        fields: Vec<Self::Value>,
        span: Option<Span>,
    ) -> Result<Self::Value, Self::Error>;
}

/// Reads another representation of a tree, from the root down.
pub trait Importer {
    type Value;
    type Error;

    fn is_none(&self, value: &Self::Value) -> bool;
    fn int(&mut self, value: &Self::Value) -> Result<i32, Self::Error>;
    fn identifier(&mut self, value: &Self::Value) -> Result<Identifier, Self::Error>;
    fn string(&mut self, value: &Self::Value) -> Result<String, Self::Error>;
    fn constant(&mut self, value: &Self::Value) -> Result<Constant, Self::Error>;
    /// The items of a list that [`field`](Self::field) gave.
    fn items(&mut self, list: &Self::Value) -> Result<Vec<Self::Value>, Self::Error>;
    /// Which of the classes of `ty` the node has. It fails if the tree is too deep.
    fn variant(&mut self, node: &Self::Value, ty: &'static NodeType) -> Result<usize, Self::Error>;
    fn span(&mut self, node: &Self::Value, ty: &'static NodeType) -> Result<Span, Self::Error>;
    fn field(
        &mut self,
        node: &Self::Value,
        class: &'static Class,
        field: &'static Field,
    ) -> Result<Self::Value, Self::Error>;
}

/// A node, or a field of one.
pub trait Reflect: Sized {
    const TYPE: FieldType;

    fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error>;
    fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error>;

    fn export_into<E: Exporter>(&self, values: &mut Vec<E::Value>, out: &mut E) -> Result<(), E::Error> {
        values.push(self.export(out)?);
        Ok(())
    }
}

/// Imports the fields of one node, in order.
pub(crate) struct Fields<'a, V> {
    node: &'a V,
    class: &'static Class,
    next: usize,
}

impl<'a, V> Fields<'a, V> {
    pub fn new(node: &'a V, class: &'static Class) -> Self {
        Self { node, class, next: 0 }
    }

    pub fn next<T: Reflect, I: Importer<Value = V>>(&mut self, from: &mut I) -> Result<T, I::Error> {
        let value = from.field(self.node, self.class, &self.class.fields[self.next])?;
        self.next += 1;
        T::import(from, &value)
    }
}

macro_rules! leaf {
    ($ty:ty as $name:literal, |$this:ident, $out:ident| $export:expr, |$from:ident, $value:ident| $import:expr) => {
        impl Reflect for $ty {
            const TYPE: FieldType = FieldType::named($name);

            fn export<E: Exporter>(&self, $out: &mut E) -> Result<E::Value, E::Error> {
                let $this = self;
                $export
            }

            fn import<I: Importer>($from: &mut I, $value: &I::Value) -> Result<Self, I::Error> {
                $import
            }
        }
    };
}

leaf!(Identifier as "identifier", |name, out| Ok(out.identifier(name)), |from, value| from.identifier(value));
leaf!(String as "string", |text, out| Ok(out.string(text)), |from, value| from.string(value));
leaf!(Constant as "constant", |constant, out| out.constant(constant), |from, value| from.constant(value));
leaf!(i32 as "int", |number, out| Ok(out.int(*number)), |from, value| from.int(value));
leaf!(bool as "int", |flag, out| Ok(out.int((*flag).into())), |from, value| Ok(from.int(value)? != 0));

impl<T: Reflect> Reflect for Box<T> {
    const TYPE: FieldType = T::TYPE;

    fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
        T::export(self, out)
    }

    fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
        T::import(from, value).map(Box::new)
    }
}

impl<T: Reflect> Reflect for Option<T> {
    const TYPE: FieldType = FieldType { optional: true, ..T::TYPE };

    fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
        match self {
            Some(value) => value.export(out),
            None => out.constant(&Constant::None),
        }
    }

    fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
        if from.is_none(value) { Ok(None) } else { T::import(from, value).map(Some) }
    }
}

impl<T: Reflect> Reflect for Vec<T> {
    const TYPE: FieldType = FieldType { list: true, ..T::TYPE };

    fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
        let mut items = Vec::with_capacity(self.len());
        for item in self {
            item.export_into(&mut items, out)?;
        }
        Ok(out.list(items))
    }

    fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
        from.items(value)?.iter().map(|item| T::import(from, item)).collect()
    }
}
