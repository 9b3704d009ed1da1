//! The macros that turn the table of nodes into types, walks and reflection.
//!
//! An entry of the table has one of five forms:
//! - `choice`: an enum of nodes.
//! - `located`: a struct that pairs such an enum with a span.
//! - `simple`: an enum with no fields.
//! - `record`: a struct, perhaps with a span.
//! - `variant`: a record that Python sees as the only variant of an abstract class.

macro_rules! tree {
    ($($form:ident $name:ident $(($extra:ident))? as $python:ident $body:tt)*) => {
        use $crate::derive::{class, entry, import_fields, node_type, struct_entry, variants};
        use $crate::reflect::{Class, Exporter, Field, FieldType, Form, Importer, NodeType, Reflect};
        use $crate::visit::{Visit, Visitor, VisitorMut};
        use $crate::SyntaxError;

        enum TypeIndex { $($name),* }

        /// Every type of node, in the order of their indexes.
        pub const NODE_TYPES: &[&NodeType] = &[$($name::NODE_TYPE),*];

        $(entry!($form $name $(($extra))? as $python $body);)*
    };
}

macro_rules! entry {
    (choice $name:ident as $python:ident $variants:tt) => {
        variants!($name of $name as $python, located: false, $variants);

        impl Reflect for $name {
            const TYPE: FieldType = FieldType::named(stringify!($python));

            fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
                self.export_at(None, out)
            }

            fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
                let variant = from.variant(value, Self::NODE_TYPE)?;
                Self::import_variant(variant, from, value)
            }
        }
    };

    (located $name:ident($kind:ident) as $python:ident $variants:tt) => {
        #[derive(Clone, Debug)]
        pub struct $name {
            pub kind: $kind,
            pub span: Span,
        }

        variants!($kind of $name as $python, located: true, $variants);

        impl Visit for $name {
            fn visit<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) -> Result<(), SyntaxError> {
                $crate::check_stack()?;
                visitor.$python(self)
            }

            fn visit_mut<V: VisitorMut>(&mut self, visitor: &mut V) -> Result<(), SyntaxError> {
                $crate::check_stack()?;
                visitor.$python(self)
            }
        }

        impl Reflect for $name {
            const TYPE: FieldType = FieldType::named(stringify!($python));

            fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
                self.kind.export_at(Some(self.span), out)
            }

            fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
                let span = from.span(value, Self::NODE_TYPE)?;
                let variant = from.variant(value, Self::NODE_TYPE)?;
                Ok(Self { kind: $kind::import_variant(variant, from, value)?, span })
            }
        }
    };

    (simple $name:ident as $python:ident { $($variant:ident),* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        node_type!($name as $python, Simple, false, [$(class!($variant)),*]);

        impl Visit for $name {}

        impl Reflect for $name {
            const TYPE: FieldType = FieldType::named(stringify!($python));

            fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
                out.node(Self::NODE_TYPE, *self as usize, Vec::new(), None)
            }

            fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
                Ok([$(Self::$variant),*][from.variant(value, Self::NODE_TYPE)?])
            }
        }
    };

    (record $name:ident $(($span:ident))? as $python:ident $fields:tt) => {
        struct_entry!($name $(($span))? as $python, Product, $python $fields);
    };

    (variant $name:ident $(($span:ident))? as $python:ident $fields:tt) => {
        struct_entry!($name $(($span))? as $python, Sum, $name $fields);
    };
}

macro_rules! struct_entry {
    ($name:ident $(($span:ident))? as $python:ident, $form:ident, $class:ident { $($field:ident: $ty:ty),* }) => {
        #[derive(Clone, Debug)]
        pub struct $name {
            $(pub $field: $ty,)*
            $(pub $span: Span,)?
        }

        node_type!($name as $python, $form, !stringify!($($span)?).is_empty(), [class!($class $($field: $ty),*)]);

        impl Visit for $name {
            fn visit<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) -> Result<(), SyntaxError> {
                $(self.$field.visit(visitor)?;)*
                Ok(())
            }

            fn visit_mut<V: VisitorMut>(&mut self, visitor: &mut V) -> Result<(), SyntaxError> {
                $(self.$field.visit_mut(visitor)?;)*
                Ok(())
            }
        }

        impl Reflect for $name {
            const TYPE: FieldType = FieldType::named(stringify!($python));

            fn export<E: Exporter>(&self, out: &mut E) -> Result<E::Value, E::Error> {
                let fields = vec![$(self.$field.export(out)?),*];
                out.node(Self::NODE_TYPE, 0, fields, None$(.or(Some(self.$span)))?)
            }

            fn import<I: Importer>(from: &mut I, value: &I::Value) -> Result<Self, I::Error> {
                let class = &Self::NODE_TYPE.classes[from.variant(value, Self::NODE_TYPE)?];
                import_fields!(from, value, class, $($field)*);
                Ok(Self { $($field,)* $($span: from.span(value, Self::NODE_TYPE)?)? })
            }
        }
    };
}

macro_rules! variants {
    ($kind:ident of $name:ident as $python:ident, located: $located:literal,
        { $($variant:ident $({ $($field:ident: $ty:ty),* })?,)* }) => {
        #[derive(Clone, Debug)]
        pub enum $kind { $($variant $({ $($field: $ty),* })?,)* }

        node_type!($name as $python, Sum, $located, [$(class!($variant $($($field: $ty),*)?)),*]);

        impl Visit for $kind {
            fn visit<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) -> Result<(), SyntaxError> {
                match self { $(Self::$variant $({ $($field),* })? => { $($($field.visit(visitor)?;)*)? })* }
                Ok(())
            }

            fn visit_mut<V: VisitorMut>(&mut self, visitor: &mut V) -> Result<(), SyntaxError> {
                match self { $(Self::$variant $({ $($field),* })? => { $($($field.visit_mut(visitor)?;)*)? })* }
                Ok(())
            }
        }

        const _: () = {
            #[allow(clippy::enum_variant_names, reason = "the names are Python's")]
            enum Index { $($variant),* }

            impl $kind {
                /// The node's class in Python.
                pub fn class(&self) -> &'static Class {
                    &$name::NODE_TYPE.classes[self.index()]
                }

                fn index(&self) -> usize {
                    match self { $(Self::$variant { .. } => Index::$variant as usize,)* }
                }

                fn export_at<E: Exporter>(&self, span: Option<Span>, out: &mut E) -> Result<E::Value, E::Error> {
                    out.descend()?;
                    let mut fields = Vec::with_capacity(self.class().fields.len());
                    match self {
                        $(Self::$variant $({ $($field),* })? => { $($($field.export_into(&mut fields, out)?;)*)? })*
                    }
                    out.node($name::NODE_TYPE, self.index(), fields, span)
                }

                fn import_variant<I: Importer>(index: usize, from: &mut I, node: &I::Value) -> Result<Self, I::Error> {
                    // A function for each variant keeps the frames of this recursion small.
                    type Import<I> = fn(&mut I, &<I as Importer>::Value) -> Result<$kind, <I as Importer>::Error>;
                    let imports: &[Import<I>] = &[$(|_from, _node| {
                        $(import_fields!(_from, _node, &$name::NODE_TYPE.classes[Index::$variant as usize], $($field)*);)?
                        Ok(Self::$variant $({ $($field),* })?)
                    }),*];
                    imports[index](from, node)
                }
            }
        };
    };
}

macro_rules! import_fields {
    ($from:ident, $node:ident, $class:expr, $($field:ident)*) => {
        let mut fields = $crate::reflect::Fields::new($node, $class);
        $(let $field = fields.next($from)?;)*
    };
}

macro_rules! node_type {
    ($name:ident as $python:ident, $form:ident, $located:expr, $classes:expr) => {
        impl $name {
            pub const NODE_TYPE: &'static NodeType = &NodeType {
                index: TypeIndex::$name as usize,
                name: stringify!($python),
                form: Form::$form,
                located: $located,
                classes: &$classes,
            };
        }
    };
}

macro_rules! class {
    ($name:ident $($field:ident: $ty:ty),*) => {
        Class { name: stringify!($name), fields: &[$(Field::new(stringify!($field), <$ty>::TYPE)),*] }
    };
}

pub(crate) use {class, entry, import_fields, node_type, struct_entry, tree, variants};
